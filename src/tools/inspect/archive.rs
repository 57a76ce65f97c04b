//! `inspect rows` on the segments of the file sink.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::archive_filter::ArchiveFilter;
use super::error::reading;
use super::inputs::SegmentInput;
use super::{InspectError, Result};
use crate::sink::file::{FrameError, Frames};
use crate::tools::terminal::Terminal;
use towpath_core::format::decode::Unreadable;
use towpath_core::format::{Decoder, FormatKind, Output};

pub fn print(
    parts: Vec<SegmentInput>,
    filter: Option<ArchiveFilter<'_>>,
    output: &Output,
    out: &mut Terminal,
) -> Result<()> {
    let mut printer = Printer {
        filter,
        output,
        out,
        lines: Vec::new(),
    };
    for part in parts.into_iter().filter(|part| part.length > 0) {
        let path = part.input.path.clone();
        let mut source =
            BufReader::with_capacity(128 << 10, part.input.into_reader()?.take(part.length));
        let printed = if part.is_text {
            printer.print_lines(&mut source, &path, part.format)?
        } else {
            printer.print_messages(&mut source)?
        };
        let missing = source.get_ref().limit();
        match printed {
            Err(FrameError::Io(cause)) => return Err(reading(&path)(cause)),
            Ok(()) | Err(FrameError::Cut(_)) if part.length != u64::MAX && missing > 0 => {
                let why =
                    format!("lacks {missing} bytes that were synced to it; restore it from a copy");
                return Err(InspectError::bad_file(&path, why));
            }
            Ok(()) => {}
            Err(cut @ FrameError::Cut(_)) => {
                let path = path.display();
                tracing::warn!("{path} {cut}, because it is cut or still being written")
            }
            Err(fault) => return Err(InspectError::bad_file(&path, fault)),
        }
    }
    printer.filter.map_or(Ok(()), ArchiveFilter::finish)
}

/// The inner error is a defect in the segment.
type Printed = Result<Result<(), FrameError>>;

struct Printer<'a, 'f> {
    filter: Option<ArchiveFilter<'f>>,
    output: &'a Output,
    out: &'a mut Terminal,
    lines: Vec<u8>,
}

impl Printer<'_, '_> {
    fn decoder(&self, kind: FormatKind) -> Box<dyn Decoder> {
        let output = Output {
            kind,
            schema_registry: self.output.schema_registry.clone(),
            ..Output::default()
        };
        output.decoder()
    }

    fn print_selected(
        &mut self,
        decoder: &dyn Decoder,
        value: &[u8],
    ) -> Result<Result<(), Unreadable>> {
        self.lines.clear();
        let decoded = match &mut self.filter {
            Some(filter) => {
                decoder.write_selected(value, &mut |it| filter.selects(it), &mut self.lines)
            }
            None => decoder.write_json_lines(value, &mut self.lines),
        };
        if let (Ok(()), Some(lines)) = (&decoded, self.lines.strip_suffix(b"\n")) {
            self.out.json_line(lines)?;
        }
        Ok(decoded)
    }

    fn print_lines(
        &mut self,
        source: &mut impl BufRead,
        path: &Path,
        format: Option<FormatKind>,
    ) -> Printed {
        let kind = format.unwrap_or(self.output.kind);
        let (decoder, mut line, mut offset) = (self.decoder(kind), Vec::new(), 0);
        loop {
            line.clear();
            let length = source.read_until(b'\n', &mut line).map_err(reading(path))?;
            match line.strip_suffix(b"\n") {
                Some(json) if !is_plain(json) => return Ok(Err(FrameError::Damaged(offset))),
                Some(json) if self.filter.is_none() => self.out.json_line(json)?,
                Some(json) => match self.print_selected(&*decoder, json)? {
                    Ok(()) => {}
                    Err(Unreadable) if format.is_none() && offset == 0 => {
                        let why =
                            format!("is not in {kind}; a filter needs the archive's --format");
                        return Err(InspectError::bad_file(path, why));
                    }
                    Err(Unreadable) => return Ok(Err(FrameError::Damaged(offset))),
                },
                None if length == 0 => return Ok(Ok(())),
                None => return Ok(Err(FrameError::Cut(offset))),
            }
            offset += length as u64;
        }
    }

    fn print_messages(&mut self, source: &mut impl Read) -> Printed {
        let mut frames = match Frames::open(source) {
            Ok(frames) => frames,
            Err(fault) => return Ok(Err(fault)),
        };
        let (kind, decoder) = (frames.format, self.decoder(frames.format));
        loop {
            let (offset, message) = match frames.next_message() {
                Ok(Some(found)) => found,
                other => return Ok(other.map(drop)),
            };
            if self.print_selected(&*decoder, message)?.is_err() {
                return match decoder.failure() {
                    Some(error) => Err(InspectError::Registry(error)),
                    // The checksum has shown that the record is as it was written.
                    None if kind == FormatKind::DebeziumAvro => Err(InspectError::Usage(
                        "the schema registry lacks a schema of this archive; give the --schema-registry that it was written with".into(),
                    )),
                    None => Ok(Err(FrameError::Damaged(offset))),
                };
            }
        }
    }
}

/// Lines have no checksum, but the sink never writes a control character or invalid UTF-8.
fn is_plain(line: &[u8]) -> bool {
    let has_control = line.iter().fold(false, |any, byte| any | (*byte < b' '));
    !has_control && simdutf8::basic::from_utf8(line).is_ok()
}
