//! Buffers a transaction's raw events: in memory up to a budget, and in an unnamed temporary file beyond it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::binlog::Event;

/// Once there is a file, memory is only a write buffer of this size.
const WRITE_BYTES: usize = 256 << 10;
const PREFIX_LENGTH: usize = 29;

#[derive(Clone, Debug)]
pub struct Spill {
    pub directory: PathBuf,
    pub after_bytes: usize,
}

/// The fields that are stored with an event's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredEvent {
    pub kind: u8,
    pub offset: u64,
    pub seconds: u32,
    pub server_id: u32,
    pub length: u32,
    pub body_length: u32,
    /// For rows: which of the group's table maps describes them.
    pub table: u32,
}

impl StoredEvent {
    pub fn of(event: &Event<'_>, table: u32) -> Self {
        Self {
            kind: event.header.kind,
            offset: event.offset,
            seconds: event.header.seconds,
            server_id: event.header.server_id,
            length: event.header.length,
            body_length: event.body.len() as u32,
            table,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.kind);
        out.extend(self.offset.to_le_bytes());
        out.extend(self.seconds.to_le_bytes());
        out.extend(self.server_id.to_le_bytes());
        out.extend(self.length.to_le_bytes());
        out.extend(self.body_length.to_le_bytes());
        out.extend(self.table.to_le_bytes());
    }

    fn read(prefix: &[u8; PREFIX_LENGTH]) -> Self {
        let field = |at: usize| {
            u32::from_le_bytes([prefix[at], prefix[at + 1], prefix[at + 2], prefix[at + 3]])
        };
        let offset = u64::from(field(1)) | u64::from(field(5)) << 32;
        Self {
            kind: prefix[0],
            offset,
            seconds: field(9),
            server_id: field(13),
            length: field(17),
            body_length: field(21),
            table: field(25),
        }
    }
}

/// The events are the first `spilled` bytes of `file`, then `memory`.
#[derive(Debug, Default)]
pub struct EventBuffer {
    file: Option<File>,
    spilled: u64,
    memory: Vec<u8>,
}

impl EventBuffer {
    pub fn len(&self) -> u64 {
        self.spilled + self.memory.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory.capacity()
    }

    pub fn push(&mut self, event: &StoredEvent, body: &[u8], spill: &Spill) -> io::Result<()> {
        if self.memory.capacity() == 0 {
            self.memory.reserve(4 << 10);
        }
        event.write(&mut self.memory);
        let limit = if self.file.is_some() {
            WRITE_BYTES
        } else {
            spill.after_bytes
        };
        if self.memory.len() + body.len() <= limit {
            self.memory.extend_from_slice(body);
            return Ok(());
        }
        self.write_out(body, spill)?;
        self.memory.shrink_to(2 * WRITE_BYTES);
        Ok(())
    }

    /// Moves everything to the file.
    pub fn spill(&mut self, spill: &Spill) -> io::Result<()> {
        self.write_out(&[], spill)?;
        self.memory = Vec::new();
        Ok(())
    }

    fn write_out(&mut self, tail: &[u8], spill: &Spill) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&spill.directory)?),
        };
        for part in [&self.memory, tail] {
            file.write_all_at(part, self.spilled)?;
            self.spilled += part.len() as u64;
        }
        self.memory.clear();
        Ok(())
    }

    /// Truncates the buffer to an earlier value of `len`.
    pub fn truncate(&mut self, length: u64) {
        self.spilled = self.spilled.min(length);
        self.memory.truncate((length - self.spilled) as usize);
    }

    pub fn replay(self) -> io::Result<Replay> {
        let remaining = self.len();
        let memory = Cursor::new(self.memory);
        let source = match self.file {
            None => Source::Memory(memory),
            Some(mut file) => {
                file.rewind()?;
                let events = file.take(self.spilled).chain(memory);
                Source::Spilled(BufReader::with_capacity(WRITE_BYTES, events))
            }
        };
        Ok(Replay { source, remaining })
    }
}

enum Source {
    Memory(Cursor<Vec<u8>>),
    Spilled(BufReader<io::Chain<io::Take<File>, Cursor<Vec<u8>>>>),
}

pub struct Replay {
    source: Source,
    remaining: u64,
}

impl Replay {
    /// Appends the next event's body to `out`.
    pub fn next_into(&mut self, out: &mut Vec<u8>) -> io::Result<Option<StoredEvent>> {
        if self.remaining == 0 {
            return Ok(None);
        }
        let source: &mut dyn BufRead = match &mut self.source {
            Source::Memory(memory) => memory,
            Source::Spilled(file) => file,
        };
        let mut prefix = [0; PREFIX_LENGTH];
        source.read_exact(&mut prefix)?;
        let event = StoredEvent::read(&prefix);
        let stored = PREFIX_LENGTH as u64 + u64::from(event.body_length);
        let remaining = self.remaining.checked_sub(stored);
        self.remaining = remaining.ok_or(io::ErrorKind::InvalidData)?;
        let (start, length) = (out.len(), event.body_length as usize);
        // Reading into `out` would first fill it with zeros.
        if let Some(body) = source.fill_buf()?.get(..length) {
            out.extend_from_slice(body);
            source.consume(length);
        } else {
            out.resize(start + length, 0);
            source.read_exact(&mut out[start..])?;
        }
        Ok(Some(event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pushes_and_truncations_agree_with_a_list_across_the_spill() {
        let directory = tempfile::tempdir().unwrap();
        let mut random = fastrand::Rng::with_seed(2);
        for after_bytes in [0, 700, 5_000, 1 << 20] {
            let spill = Spill {
                directory: directory.path().into(),
                after_bytes,
            };
            let (mut buffer, mut expected) = (EventBuffer::default(), Vec::new());
            for step in 0..400 {
                if step % 37 == 36 {
                    let kept = random.usize(..expected.len());
                    let (length, _, _) = expected[kept];
                    buffer.truncate(length);
                    expected.truncate(kept);
                }
                let body = vec![
                    step as u8;
                    if step % 100 == 50 {
                        WRITE_BYTES
                    } else {
                        random.usize(..300)
                    }
                ];
                let event = StoredEvent {
                    kind: 30,
                    offset: step << 31,
                    seconds: 1,
                    server_id: 2,
                    length: 3,
                    body_length: body.len() as u32,
                    table: 4,
                };
                let before = buffer.len();
                buffer.push(&event, &body, &spill).unwrap();
                expected.push((before, event, body));
            }
            let mut replay = buffer.replay().unwrap();
            for (_, event, body) in expected {
                let mut read = Vec::new();
                assert_eq!(replay.next_into(&mut read).unwrap(), Some(event));
                assert!(read == body);
            }
            assert_eq!(replay.next_into(&mut Vec::new()).unwrap(), None);
        }
    }
}
