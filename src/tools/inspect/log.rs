//! Events from a list of files. A position is a file's own name and offset, also in a relay log or a renamed copy.

use super::error::reading;
use super::inputs::{BINLOG_MAGIC, ENCRYPTED, Input};
use super::{InspectError, Result};
use towpath_core::binlog::{
    self, DecodeError, Event, Framer, HEADER_LENGTH, Header, MAX_EVENT_BYTES, Payload, Reader, kind,
};
use towpath_core::model::{FIRST_EVENT_OFFSET, LogFile, Position, ServerVersion};

const MAX_UNVERIFIED_BYTES: usize = 1 << 20;

/// Whether to read the bodies of rows events. A skipped event may have an empty body, and then its CRC is not checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bodies {
    Read,
    Skipped,
}

/// The index of a file, and an offset in it.
pub type FileOffset = (usize, u64);

/// Everything that is needed to continue reading between two events.
#[derive(Clone)]
pub struct ReadCursor {
    pub input: usize,
    pub offset: u64,
    pub framer: Framer,
    pub is_relay: bool,
    /// In a relay log: the source's file.
    pub source_file: Option<LogFile>,
    /// The next offset according to the last event's header. In a partial copy it differs from `offset`.
    stated_offset: u32,
}

impl ReadCursor {
    pub fn file_offset(&self) -> FileOffset {
        (self.input, self.offset)
    }

    pub fn position(&self) -> Position {
        self.framer.file().at(self.offset)
    }
}

/// Where a transaction lies. In a relay log it can continue in the next file.
pub struct Extent {
    pub start: ReadCursor,
    pub end: FileOffset,
}

pub enum Step<'a> {
    Event(Event<'a>),
    EndOfFile,
    /// The file ends inside an event.
    Cut,
}

pub struct Log {
    inputs: Vec<Input>,
    open: usize,
}

impl Log {
    pub fn new(inputs: Vec<Input>) -> Self {
        Self { inputs, open: 0 }
    }

    pub fn names(&self) -> impl Iterator<Item = &LogFile> {
        self.inputs.iter().map(|input| &input.name)
    }

    /// How much of the last file may be read.
    pub fn last_length(&self) -> u64 {
        (self.inputs.last().and_then(|input| input.length)).unwrap_or(u64::MAX)
    }

    /// `None` after the last file.
    pub fn start_of(&self, input: usize) -> Option<ReadCursor> {
        let name = &self.inputs.get(input)?.name;
        Some(ReadCursor {
            input,
            offset: FIRST_EVENT_OFFSET,
            framer: Framer::new(name.start(), ServerVersion::parse("")),
            is_relay: false,
            source_file: None,
            stated_offset: 0,
        })
    }

    #[inline]
    pub fn input(&mut self, input: usize) -> &mut Input {
        if input != self.open {
            self.inputs[self.open].close();
            self.open = input;
        }
        &mut self.inputs[input]
    }

    /// Moves `place` past the event.
    pub fn next(&mut self, place: &mut ReadCursor, bodies: Bodies) -> Result<Step<'_>> {
        let (input, offset) = (self.input(place.input), place.offset);
        let is_first = offset == FIRST_EVENT_OFFSET;
        if is_first {
            input.check_signature()?;
        }
        let (window, path) = input.window()?;
        let damaged = |place: &ReadCursor, cause| InspectError::Damaged(place.position(), cause);
        let header = match window.get(offset, HEADER_LENGTH).map_err(reading(path))? {
            [] if !is_first => return Ok(Step::EndOfFile),
            bytes if bytes.len() < HEADER_LENGTH => return Ok(Step::Cut),
            bytes => Header::read(&mut Reader::new(bytes))?,
        };
        let stated_length = header.next.wrapping_sub(place.stated_offset);
        let is_in_doubt = header.next != 0 && stated_length != header.length;
        if is_in_doubt && header.seconds.to_le_bytes() == *BINLOG_MAGIC {
            let why = "holds several binlogs, one after the other; give each as a file of its own";
            return Err(InspectError::bad_file(path, why));
        }
        let (length, end) = (header.length as usize, offset + u64::from(header.length));
        let impossible = || DecodeError::new("an event has an impossible length");
        if !(HEADER_LENGTH..=MAX_EVENT_BYTES).contains(&length) {
            return Err(damaged(place, impossible()));
        }
        if is_first && header.kind != kind::FORMAT_DESCRIPTION {
            let cause = DecodeError::new("it does not begin with a format description");
            return Err(damaged(place, cause));
        }
        // This event's length is needed to find its checksum flag, so no checksum can verify that length.
        if is_first && header.next != 0 && u64::from(header.next) != end {
            return Err(damaged(place, impossible()));
        }
        // A damaged length would put the next read at a wrong offset, so the CRC must verify a doubtful one.
        let is_wanted =
            bodies == Bodies::Read || is_in_doubt || !binlog::is_rows_event(header.kind);
        // The last byte of a long event is read first, so that a false length in a header cannot allocate memory.
        let reads_whole = is_wanted && length <= MAX_UNVERIFIED_BYTES;
        let probed = if reads_whole { length } else { 1 };
        let tail = window.get(end - probed as u64, probed);
        if tail.map_err(reading(path))?.len() < probed {
            let can_tell = !place.is_relay && header.next != 0 && place.stated_offset != 0;
            // A partial copy leaves events out, so the step may be longer than the event, but never shorter.
            if can_tell && stated_length < header.length {
                return Err(damaged(place, impossible()));
            }
            return Ok(Step::Cut);
        }
        let mut event = Event {
            header,
            body: &[],
            offset,
            end_offset: end,
        };
        if is_wanted {
            let bytes = window.get(offset, length).map_err(reading(path))?;
            event.body = match header.kind {
                kind::ROTATE => rotation(place, bytes),
                _ => place.framer.accept(bytes).map(|event| event.body),
            }
            .map_err(|cause| damaged(place, cause))?;
        }
        // A server that decrypts its log for a reader passes the event on, marked as ignorable.
        if header.kind == kind::MARIADB_START_ENCRYPTION && !header.is_ignorable() {
            return Err(InspectError::bad_file(path, ENCRYPTED));
        }
        place.is_relay |= is_first && header.is_relay_log_own();
        (place.offset, place.stated_offset) = (end, header.next);
        Ok(Step::Event(event))
    }

    /// Reads a transaction again, compressed or not. The visitor also gets the place after each event.
    pub fn replay(
        &mut self,
        extent: &Extent,
        bodies: Bodies,
        mut visit: impl FnMut(&Event<'_>, &ReadCursor) -> Result<()>,
    ) -> Result<()> {
        let mut place = extent.start.clone();
        while place.file_offset() < extent.end {
            let event = match self.next(&mut place, bodies)? {
                Step::Event(event) => event,
                Step::EndOfFile if place.input < extent.end.0 => {
                    place = self.start_of(place.input + 1).unwrap_or(place);
                    continue;
                }
                Step::EndOfFile | Step::Cut => {
                    let why = "changed while it was being read; try again";
                    return Err(InspectError::bad_file(&self.input(place.input).path, why));
                }
            };
            let mut visit_all = || {
                if event.header.kind != kind::TRANSACTION_PAYLOAD {
                    return visit(&event, &place);
                }
                let mut payload = Payload::open(&event)?;
                while let Some(inner) = payload.next_event()? {
                    visit(&inner, &place)?;
                }
                Ok(())
            };
            visit_all().map_err(|error| error.at(|| place.framer.file().at(event.offset)))?;
        }
        Ok(())
    }
}

/// The list of files, not the event, says which comes next. In a relay log it may name the source's file.
fn rotation<'a>(place: &mut ReadCursor, bytes: &'a [u8]) -> Result<&'a [u8], DecodeError> {
    let mut rotated = place.framer.clone();
    let event = rotated.accept(bytes)?;
    if place.is_relay && !event.header.is_relay_log_own() {
        place.source_file = Some(rotated.file().clone());
    }
    Ok(event.body)
}
