//! Record values on standard output: one a line, or for protobuf each behind its length as a varint.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;

use async_trait::async_trait;

use super::records::{RecordHeader, RecordSink, Transport};
use super::{Capabilities, OpenSink, Result, SinkError, SinkFactory, SinkSettings, SinkStart};
use crate::preflight::Preflight;
use crate::state::{Acknowledged, Checkpoint};
use towpath_core::format::{Record, Records};

/// Protobuf's own limit for a message.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
/// The longest varint.
const MAX_FRAME_BYTES: usize = 10;

pub struct StdoutFactory<'a>(pub &'a SinkSettings);

#[async_trait(?Send)]
impl SinkFactory for StdoutFactory<'_> {
    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities {
            may_rewind: true,
            runs_ddl: false,
            cascades: false,
            commits_before_large_transactions: false,
            is_pulled: false,
            extra_table: None,
            writes_to_stdout: true,
            topics: None,
        }
    }

    fn open(&self, start: SinkStart) -> Result<OpenSink> {
        Ok(RecordSink::opener(self.0, start, Stdout::open))
    }

    async fn check(&self, preflight: &mut Preflight<'_>) {
        preflight.read_store().await;
    }
}

struct Stdout {
    /// Not `io::Stdout`, which searches everything for line ends.
    out: BufWriter<File>,
    is_text: bool,
    max_record_bytes: usize,
    acknowledged: Acknowledged,
}

impl Stdout {
    fn open(settings: &SinkSettings, acknowledged: Acknowledged) -> Result<Self> {
        let descriptor = io::stdout()
            .as_fd()
            .try_clone_to_owned()
            .map_err(SinkError::Stdout)?;
        Ok(Self {
            out: BufWriter::with_capacity(crate::memory::share(256 << 10), descriptor.into()),
            is_text: settings.output.kind.is_text(),
            max_record_bytes: settings.max_message_bytes.unwrap_or(MAX_MESSAGE_BYTES),
            acknowledged,
        })
    }

    /// Pipelines share stdout, so bytes leave the buffer only under its lock, and only as whole records.
    fn write_whole(&mut self, value: &[u8]) -> io::Result<()> {
        if self.out.buffer().len() + value.len() + MAX_FRAME_BYTES < self.out.capacity() {
            return self.write(value);
        }
        let _turn = io::stdout().lock();
        self.write(value)?;
        self.out.flush()
    }

    fn write(&mut self, value: &[u8]) -> io::Result<()> {
        if self.is_text {
            self.out.write_all(value)?;
            return self.out.write_all(b"\n");
        }
        let mut length = [0; MAX_FRAME_BYTES];
        prost::encoding::encode_varint(value.len() as u64, &mut &mut length[..]);
        self.out
            .write_all(&length[..prost::length_delimiter_len(value.len())])?;
        self.out.write_all(value)
    }
}

impl Transport for Stdout {
    fn max_record_bytes(&self) -> usize {
        self.max_record_bytes
    }

    fn send(&mut self, records: &Records, record: &Record, _: RecordHeader<'_>) -> Result<()> {
        // After a restart that did not wait for a blocked stdout, another sink sends these records again.
        if self.acknowledged.is_revoked() {
            return Err(SinkError::NoSession);
        }
        // A tombstone only tells Kafka to forget a key.
        records
            .slice(&record.value)
            .map_or(Ok(()), |value| self.write_whole(value))
            .map_err(SinkError::Stdout)
    }

    fn mark(&mut self, checkpoint: Checkpoint) -> Result<()> {
        self.flush()?;
        self.acknowledged.publish(checkpoint);
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if self.out.buffer().is_empty() {
            return Ok(());
        }
        let _turn = io::stdout().lock();
        self.out.flush().map_err(SinkError::Stdout)
    }
}
