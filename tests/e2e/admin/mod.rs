//! Watching and steering a running process.

mod console;
mod deploy;
mod http;
mod many;
mod pause;
mod several;
mod sinks;
mod status;
mod terminal;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::{DEADLINE, Pipeline, Running, wait_for};

pub const LISTEN: [&str; 2] = ["--listen", "127.0.0.1:0"];

#[track_caller]
pub fn status_when(pipeline: &Pipeline, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    wait_for(what, || Some(pipeline.status()).filter(&holds))
}

/// The HTTP server of a process that was given `LISTEN`.
pub struct Http(u16);

impl Http {
    #[track_caller]
    pub fn of(running: &mut Running) -> Self {
        const BEFORE: &str = "listening on http://127.0.0.1:";
        running.wait_for_stderr(BEFORE);
        let log = running.stderr();
        let (_, rest) = log.split_once(BEFORE).unwrap();
        let digits: String = rest.chars().take_while(char::is_ascii_digit).collect();
        Self(digits.parse().unwrap())
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.0)).unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        stream
    }

    /// The status code and the body.
    fn exchange(&self, request: &str) -> (u16, String) {
        let (mut stream, mut response) = (self.connect(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.into())
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        self.exchange(&format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n"))
    }

    /// `series` is a name with its labels, in alphabetical order.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (_, text) = self.get("/metrics");
        let value = text.lines().find_map(|line| line.strip_prefix(series));
        Some(value?.trim().parse().unwrap())
    }
}
