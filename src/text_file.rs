//! Reads the text files that people write, as editors on any system save them.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, GBK, UTF_8};

use crate::error_code::{Coded, ErrorCode};

const MAX_FILE_MIB: u64 = 16;
const NOT_UTF8: &str = "it is not UTF-8 text; save it as UTF-8";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TextFileError(String);

fn error(path: &Path, why: &str) -> TextFileError {
    TextFileError(format!("cannot read {}: {why}", path.display()))
}

/// Removes a byte order mark, and converts UTF-16 that has one to UTF-8. Other bytes are not checked.
pub fn read_bytes(path: &Path, max_mib: u64) -> Result<Vec<u8>, TextFileError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take((max_mib << 20) + 1).read_to_end(&mut bytes))
        .map_err(|why| error(path, &format!("{why}; check the path and its permissions")))?;
    if bytes.len() as u64 > max_mib << 20 {
        let why = format!("it is over the limit of {max_mib} MiB; check the path");
        return Err(error(path, &why));
    }
    match Encoding::for_bom(&bytes) {
        None => Ok(bytes),
        Some((encoding, mark)) if encoding == UTF_8 => Ok(bytes.split_off(mark)),
        Some((utf16, _)) => match utf16.decode_with_bom_removal(&bytes) {
            (text, false) => Ok(text.into_owned().into()),
            (_, true) => Err(error(path, NOT_UTF8)),
        },
    }
}

/// Reads UTF-8, or UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> Result<String, TextFileError> {
    String::from_utf8(read_bytes(path, MAX_FILE_MIB)?).map_err(|_| error(path, NOT_UTF8))
}

/// Like `read_text`, but reads a line that is not UTF-8 as GBK, because one Canal file often has both.
/// Bytes that are neither become U+FFFD, and every line end becomes `\n`.
pub fn read_text_or_gbk(path: &Path) -> Result<String, TextFileError> {
    let bytes = read_bytes(path, MAX_FILE_MIB)?;
    if bytes.contains(&0) {
        return Err(error(path, NOT_UTF8));
    }
    let gbk = |line| GBK.decode_without_bom_handling(line).0;
    let lines = bytes.split_inclusive(|byte| b"\r\n".contains(byte));
    let text: String = lines
        .map(|line| str::from_utf8(line).map_or_else(|_| gbk(line), Into::into))
        .collect();
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

impl Coded for TextFileError {
    fn code(&self) -> ErrorCode {
        ErrorCode::UnreadableFile
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(bytes: &[u8]) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        file
    }

    #[test]
    fn encodings_and_line_ends_may_be_mixed() {
        let decode = |bytes| read_text_or_gbk(file(bytes).path()).unwrap();
        let mixed: &[u8] = b"\xef\xbb\xbfa=\xe8\xae\xa2\r\nb=\xb6\xa9\rc\n";
        assert_eq!(decode(mixed), "a=订\nb=订\nc\n");
        assert_eq!(decode(b"\xff\xfea\0\r\0\n\0"), "a\n");
        assert_eq!(decode(b"\xfe\xff\0a\x8b\xa2"), "a订");
        assert_eq!(decode(b"# caf\xe9\na"), "# caf\u{fffd}\na");
    }

    #[test]
    fn other_encodings_are_not_guessed() {
        let (gbk, unmarked, cut) = (file(b"\xb6\xa9"), file(b"a\0"), file(b"\xff\xfea\0b"));
        for result in [
            read_text(gbk.path()),
            read_text(cut.path()),
            read_text_or_gbk(unmarked.path()),
        ] {
            assert!(result.unwrap_err().0.ends_with("save it as UTF-8"));
        }
    }

    #[test]
    fn bytes_are_kept_up_to_the_limit() {
        let marked = file(b"\xef\xbb\xbf\xe9\r\n");
        assert_eq!(read_bytes(marked.path(), 1).unwrap(), b"\xe9\r\n");
        assert!(read_bytes(file(&vec![b'a'; 1 << 20]).path(), 1).is_ok());
        assert!(read_bytes(file(&vec![b'a'; (1 << 20) + 1]).path(), 1).is_err());
    }
}
