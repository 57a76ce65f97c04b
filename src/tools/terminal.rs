//! Buffered standard output. Callers must escape text that comes from a log; JSON is escaped here.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::escape;

pub struct Terminal {
    /// Not `io::Stdout`, which searches everything for line ends.
    out: BufWriter<File>,
    time_zone: TimeZone,
    /// Whether `--json` is given.
    pub as_json: bool,
    json: Vec<u8>,
}

impl Terminal {
    pub fn open(time_zone: TimeZone, as_json: bool) -> io::Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned()?;
        Ok(Self {
            out: BufWriter::with_capacity(256 << 10, stdout.into()),
            time_zone,
            as_json,
            json: Vec::new(),
        })
    }

    /// In RFC 3339, with a fraction only if there is one.
    pub fn time(&self, micros: u64) -> String {
        let time = i64::try_from(micros).ok();
        let time = time.and_then(|micros| Timestamp::from_microsecond(micros).ok());
        let time = time.unwrap_or_default();
        let is_whole = micros.is_multiple_of(1_000_000);
        let digits = if is_whole { 0 } else { 6 };
        match self.time_zone.to_offset(time) {
            offset if offset.is_zero() => format!("{time:.digits$}"),
            offset => format!("{:.digits$}", time.display_with_offset(offset)),
        }
    }

    pub fn json_line(&mut self, json: &[u8]) -> io::Result<()> {
        escape::write_json(&mut self.out, json)?;
        self.out.write_all(b"\n")
    }

    pub fn serialize(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut json = std::mem::take(&mut self.json);
        json.clear();
        serde_json::to_writer(&mut json, value)?;
        let written = self.json_line(&json);
        self.json = json;
        written
    }
}

impl Write for Terminal {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
