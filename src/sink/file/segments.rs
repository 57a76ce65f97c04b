//! Appends records to the newest segment, and syncs, rotates and checkpoints it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use super::error::at;
use super::{Archive, ArchiveError, FileSettings, frame};
use crate::sink::records::{RecordHeader, Transport};
use crate::sink::{Result, SinkError, SinkSettings};
use crate::state::{Acknowledged, ArchiveEnd, Checkpoint};

use towpath_core::format::{FormatKind, Record, Records};

const SYNC_INTERVAL: Duration = Duration::from_millis(500);
const WRITE_BYTES: usize = 256 << 10;

pub struct Segments {
    settings: FileSettings,
    format: FormatKind,
    max_record_bytes: usize,
    archive: Archive,
    file: File,
    /// Not a `BufWriter`, which would write once more after the tail is cut.
    buffer: Vec<u8>,
    /// After the last record, buffered or not.
    end: ArchiveEnd,
    /// The inode and the end of each earlier segment that no checkpoint has finished yet.
    rotated: Vec<(u64, ArchiveEnd)>,
    /// The newest transaction boundary, and whether it is saved.
    marked: Checkpoint,
    is_saved: bool,
    synced_at: Instant,
    acknowledged: Acknowledged,
}

impl Segments {
    pub fn open(
        archive: Archive,
        settings: FileSettings,
        sink: &SinkSettings,
        acknowledged: Acknowledged,
    ) -> Result<Self> {
        let marked = archive.checkpoint().cloned().ok_or(SinkError::NoSession)?;
        let end = archive.end();
        let path = archive.path_of(end.segment);
        Ok(Self {
            settings,
            format: sink.output.kind,
            max_record_bytes: sink.max_message_bytes.unwrap_or(frame::MAX_RECORD_BYTES),
            file: File::options()
                .append(true)
                .open(&path)
                .map_err(at(&path))?,
            archive,
            buffer: Vec::with_capacity(crate::memory::share(WRITE_BYTES)),
            end,
            rotated: Vec::new(),
            marked,
            is_saved: true,
            synced_at: Instant::now(),
            acknowledged,
        })
    }

    fn io_error(&self, cause: io::Error) -> ArchiveError {
        at(&self.archive.path_of(self.end.segment))(cause)
    }

    fn append(&mut self, value: &[u8]) -> io::Result<()> {
        if self.end.length == 0 {
            self.end.begun_millis = now_millis();
        }
        if self.format.is_text() {
            self.put(value)?;
            return self.put(b"\n");
        }
        if self.end.length == 0 {
            self.put(&frame::segment_header(self.format))?;
        }
        self.put(&frame::record_header(value))?;
        self.put(value)
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.end.length += bytes.len() as u64;
        if self.buffer.len() + bytes.len() > self.buffer.capacity() {
            self.write_out()?;
        }
        if bytes.len() > self.buffer.capacity() {
            return self.file.write_all(bytes);
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn write_out(&mut self) -> io::Result<()> {
        self.file.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    fn sync(&mut self) -> Result<(), ArchiveError> {
        let synced = self.write_out().and_then(|()| self.file.sync_data());
        synced.map_err(|cause| self.io_error(cause))
    }

    fn inode(&self) -> Result<u64, ArchiveError> {
        let file = self.file.metadata().map_err(|cause| self.io_error(cause))?;
        Ok(file.ino())
    }

    /// Writes to a file that has lost its name still succeed, so the names are checked before each checkpoint.
    fn check_names(&self) -> Result<(), ArchiveError> {
        let written = ArchiveEnd {
            length: self.end.length - self.buffer.len() as u64,
            ..self.end
        };
        for &(inode, end) in self.rotated.iter().chain([&(self.inode()?, written)]) {
            let path = self.archive.path_of(end.segment);
            let what = match fs::metadata(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => "removed",
                Err(error) => return Err(at(&path)(error)),
                Ok(found) if found.ino() != inode => "replaced",
                Ok(found) if found.len() < end.length => "truncated",
                Ok(found) if found.len() > end.length => "added to",
                Ok(_) => continue,
            };
            return Err(ArchiveError::Disturbed { path, what });
        }
        Ok(())
    }

    fn is_due_to_rotate(&self) -> bool {
        let is_over = |age: Duration| {
            u128::from(now_millis().abs_diff(self.end.begun_millis)) >= age.as_millis()
        };
        self.end.length >= self.settings.segment_bytes
            || self.end.length > 0 && self.settings.segment_age.is_some_and(is_over)
    }

    /// Only between transactions.
    fn rotate_if_due(&mut self) -> Result<(), ArchiveError> {
        if self.is_due_to_rotate() {
            self.sync()?;
            self.rotated.push((self.inode()?, self.end));
            self.end = ArchiveEnd::start_of(self.end.segment + 1);
            let path = self.archive.path_of(self.end.segment);
            self.file = File::create(&path).map_err(at(&path))?;
        }
        Ok(())
    }

    fn mark_here(&mut self) -> Result<(), ArchiveError> {
        self.rotate_if_due()?;
        self.marked.progress.archive = Some(self.end);
        self.is_saved = false;
        // Readers of the newest segment need not wait for the sync.
        self.write_out().map_err(|cause| self.io_error(cause))
    }

    fn save(&mut self) -> Result<(), ArchiveError> {
        if self.is_saved {
            return self.check_names();
        }
        if self.marked.progress.archive != Some(self.archive.end()) {
            self.sync()?;
        }
        self.check_names()?;
        self.archive.save(self.marked.clone())?;
        let newest = self.archive.end().segment;
        self.rotated.retain(|(_, end)| end.segment >= newest);
        self.acknowledged.publish(self.marked.clone());
        (self.is_saved, self.synced_at) = (true, Instant::now());
        Ok(())
    }

    fn sync_if_due(&mut self) -> Result<(), ArchiveError> {
        self.archive.expire_if_due();
        if self.synced_at.elapsed() >= SYNC_INTERVAL {
            self.save()?;
        }
        Ok(())
    }
}

impl Transport for Segments {
    fn max_record_bytes(&self) -> usize {
        self.max_record_bytes
    }

    fn send(&mut self, records: &Records, record: &Record, header: RecordHeader<'_>) -> Result<()> {
        if header.sequence == 0 {
            self.rotate_if_due()?;
        }
        // A tombstone only tells Kafka to forget a key.
        if let Some(value) = records.slice(&record.value) {
            self.append(value).map_err(|cause| self.io_error(cause))?;
        }
        Ok(())
    }

    fn mark(&mut self, checkpoint: Checkpoint) -> Result<()> {
        self.marked = checkpoint;
        self.mark_here()?;
        Ok(self.sync_if_due()?)
    }

    fn tick(&mut self) -> Result<()> {
        // A segment can also reach its age limit while the source is down.
        if self.marked.progress.archive == Some(self.end) && self.is_due_to_rotate() {
            self.mark_here()?;
        }
        Ok(self.sync_if_due()?)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(self.save()?)
    }
}

impl Drop for Segments {
    /// Leaves whole transactions only. If this fails, the next start tries again.
    fn drop(&mut self) {
        _ = self.archive.recover();
    }
}

fn now_millis() -> u64 {
    u64::try_from(jiff::Timestamp::now().as_millisecond()).unwrap_or(0)
}
