//! The segments of the protobuf formats. This is stored data.
//!
//! A segment that is not empty starts with `MAGIC`, a version byte, and the format's name behind its length in one
//! byte. Each record is its length, a CRC-32 of that length and the message, then the message; numbers are 32-bit and
//! little-endian.

use std::io::{self, Read};

use super::error::VERSION;
use towpath_core::format::FormatKind;

pub const MAGIC: &[u8; 8] = b"\x89towpath";
/// Protobuf's own limit for a message.
pub const MAX_RECORD_BYTES: usize = i32::MAX as usize;

pub fn segment_header(format: FormatKind) -> Vec<u8> {
    let name = format.name().as_bytes();
    [MAGIC, &[VERSION as u8, name.len() as u8][..], name].concat()
}

pub fn record_header(message: &[u8]) -> [u8; 8] {
    let length = message.len() as u32;
    let mut crc = crc32fast::Hasher::new();
    crc.update(&length.to_le_bytes());
    crc.update(message);
    (u64::from(crc.finalize()) << 32 | u64::from(length)).to_le_bytes()
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("ends inside the record at offset {0}")]
    Cut(u64),
    #[error("is damaged at offset {0}; restore it from a copy")]
    Damaged(u64),
    #[error(
        "has format version {0}, and this towpath reads up to {VERSION}; run the newer towpath that wrote it"
    )]
    Newer(u8),
}

/// Reads a segment's messages back.
pub struct Frames<R> {
    source: R,
    pub format: FormatKind,
    /// Where the next record starts.
    offset: u64,
    bytes: Vec<u8>,
}

impl<R: Read> Frames<R> {
    pub fn open(source: R) -> Result<Self, FrameError> {
        let mut frames = Self {
            source,
            format: FormatKind::default(),
            offset: 0,
            bytes: Vec::new(),
        };
        let name_length = match frames.take(MAGIC.len() + 2)?.strip_prefix(MAGIC) {
            Some(&[version, _]) if u64::from(version) > VERSION => {
                return Err(FrameError::Newer(version));
            }
            Some(&[1, name_length]) => name_length,
            _ => return Err(FrameError::Damaged(0)),
        };
        let name = String::from_utf8_lossy(frames.take(name_length.into())?);
        // Parsing forgives another letter case, which here is damage.
        let format = name
            .parse()
            .ok()
            .filter(|it: &FormatKind| it.name() == name);
        frames.format = format.ok_or(FrameError::Damaged(0))?;
        frames.offset = segment_header(frames.format).len() as u64;
        Ok(frames)
    }

    /// With the offset of its record.
    pub fn next_message(&mut self) -> Result<Option<(u64, &[u8])>, FrameError> {
        let offset = self.offset;
        let header: [u8; 8] = match self.take(8) {
            Ok(header) => header.try_into().map_err(|_| FrameError::Cut(offset))?,
            Err(error) => {
                let is_end = matches!(error, FrameError::Cut(_)) && self.bytes.is_empty();
                return if is_end { Ok(None) } else { Err(error) };
            }
        };
        let length = u64::from_le_bytes(header) as u32 as usize;
        if length > MAX_RECORD_BYTES || record_header(self.take(length)?) != header {
            return Err(FrameError::Damaged(offset));
        }
        self.offset += 8 + length as u64;
        Ok(Some((offset, &self.bytes)))
    }

    /// The buffer grows with the bytes that are read, because a damaged header can claim any length.
    fn take(&mut self, length: usize) -> Result<&[u8], FrameError> {
        self.bytes.clear();
        let mut wanted = self.source.by_ref().take(length as u64);
        if wanted.read_to_end(&mut self.bytes)? < length {
            return Err(FrameError::Cut(self.offset));
        }
        Ok(&self.bytes)
    }
}
