//! Bytes at any offset of a file. What comes from a pipe is kept until it is released, so it can be read again too.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use tempfile::SpooledTempFile;

/// Reads of this size keep the kernel reading ahead. Only a larger event is skipped with a seek.
const READ_BYTES: usize = 128 << 10;
const PIPE_MEMORY_BYTES: usize = 16 << 20;
const RELEASE_BYTES: u64 = 4 << 20;

pub struct Window {
    source: Source,
    /// The first `filled` of `bytes` are those at `start`.
    start: u64,
    filled: usize,
    bytes: Vec<u8>,
}

enum Source {
    File(File),
    Pipe(PipeBuffer),
}

/// A pipe, with its bytes from `start` to `end`.
struct PipeBuffer {
    pipe: Box<dyn Read>,
    bytes: SpooledTempFile,
    start: u64,
    end: u64,
}

impl Window {
    pub fn over(file: File) -> io::Result<Self> {
        Ok(match file.metadata()?.is_file() {
            true => Self::of(Source::File(file)),
            false => Self::over_pipe(Box::new(file)),
        })
    }

    pub fn over_pipe(pipe: Box<dyn Read>) -> Self {
        Self::of(Source::Pipe(PipeBuffer {
            pipe,
            bytes: SpooledTempFile::new(PIPE_MEMORY_BYTES),
            start: 0,
            end: 0,
        }))
    }

    fn of(source: Source) -> Self {
        Self {
            source,
            start: 0,
            filled: 0,
            bytes: Vec::new(),
        }
    }

    pub fn is_pipe(&self) -> bool {
        matches!(self.source, Source::Pipe(_))
    }

    /// Whether reading at `offset` may have to wait for the writer.
    pub fn may_wait_at(&self, offset: u64) -> bool {
        matches!(&self.source, Source::Pipe(kept) if offset >= kept.end)
    }

    /// Returns fewer than `length` bytes only at the end of the file.
    #[inline]
    pub fn get(&mut self, offset: u64, length: usize) -> io::Result<&[u8]> {
        if offset < self.start || offset + length as u64 > self.start + self.filled as u64 {
            self.load(offset, length)?;
        }
        let from = (offset - self.start) as usize;
        Ok(&self.bytes[from..self.filled.min(from + length)])
    }

    fn load(&mut self, offset: u64, length: usize) -> io::Result<()> {
        self.bytes.resize(length.max(READ_BYTES), 0);
        (self.start, self.filled) = (offset, 0);
        while self.filled < length {
            let (room, at) = (&mut self.bytes[self.filled..], offset + self.filled as u64);
            let read = match &mut self.source {
                Source::File(file) => file.read_at(room, at),
                Source::Pipe(kept) => kept.read_at(room, at),
            };
            match read {
                Ok(0) => break,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => self.filled += read?,
            }
        }
        Ok(())
    }

    /// Nothing before `offset` will be asked for again.
    pub fn release(&mut self, offset: u64) -> io::Result<()> {
        if let Source::Pipe(kept) = &mut self.source
            && (kept.start + RELEASE_BYTES..=kept.end).contains(&offset)
        {
            let mut rest = SpooledTempFile::new(PIPE_MEMORY_BYTES);
            kept.bytes.seek(SeekFrom::Start(offset - kept.start))?;
            io::copy(&mut kept.bytes, &mut rest)?;
            (kept.bytes, kept.start) = (rest, offset);
        }
        Ok(())
    }

    /// Reads the file once more from its start.
    pub fn into_reader(self) -> io::Result<Box<dyn Read>> {
        Ok(match self.source {
            Source::File(mut file) => Box::new(file.rewind().map(|()| file)?),
            Source::Pipe(mut kept) => {
                Box::new(kept.bytes.rewind().map(|()| kept.bytes)?.chain(kept.pipe))
            }
        })
    }
}

impl PipeBuffer {
    fn read_at(&mut self, room: &mut [u8], offset: u64) -> io::Result<usize> {
        while self.end <= offset {
            let count = self.pipe.read(room)?;
            if count == 0 {
                return Ok(0);
            }
            self.bytes.seek(SeekFrom::End(0))?;
            self.bytes.write_all(&room[..count]).map_err(|error| {
                io::Error::other(format!(
                    "a large transaction from a pipe or a server needs room in TMPDIR: {error}"
                ))
            })?;
            self.end += count as u64;
        }
        let within = offset.checked_sub(self.start);
        let within = within.ok_or(io::ErrorKind::NotSeekable)?;
        self.bytes.seek(SeekFrom::Start(within))?;
        self.bytes.read(room)
    }
}
