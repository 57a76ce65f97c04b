//! Packet framing over a socket. Payloads are borrowed from the read buffer, not copied.

use std::future::poll_fn;
use std::io;
use std::ops::Range;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::{MysqlError, Result};
use towpath_core::binlog::MAX_EVENT_BYTES;

pub const HEADER: usize = 4;
/// A packet of exactly this length continues in the next one.
const FULL_PACKET: usize = 0xff_ffff;
const BUFFER_BYTES: usize = 512 << 10;
/// How long the server may be silent. A dump sends a heartbeat every second.
pub const READ_TIMEOUT: Duration = Duration::from_secs(20);

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// A batch holds no more than one read, and small batches do not tell the sink of a backlog.
fn buffer_bytes() -> usize {
    crate::memory::share(BUFFER_BYTES).max(96 << 10)
}

pub fn frame(payload: &[u8], sequence: &mut u8, out: &mut Vec<u8>) {
    let closing = payload.len().is_multiple_of(FULL_PACKET).then_some(&[][..]);
    for part in payload.chunks(FULL_PACKET).chain(closing) {
        out.extend((part.len() as u32 | u32::from(*sequence) << 24).to_le_bytes());
        out.extend(part);
        *sequence = sequence.wrapping_add(1);
    }
}

pub struct Packets {
    socket: Box<dyn Socket>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    sequence: u8,
    pub timeout: Duration,
}

impl Packets {
    pub fn new(socket: Box<dyn Socket>) -> Self {
        Self {
            socket,
            buffer: vec![0; buffer_bytes()],
            unread: 0..0,
            sequence: 0,
            timeout: READ_TIMEOUT,
        }
    }

    /// Wraps the socket in a layer such as TLS. Any unread bytes are dropped.
    pub async fn wrap<S: Socket + 'static, F: Future<Output = io::Result<S>>>(
        self,
        layer: impl FnOnce(Box<dyn Socket>) -> F,
    ) -> io::Result<Self> {
        let socket = tokio::time::timeout(self.timeout, layer(self.socket)).await??;
        Ok(Self {
            socket: Box::new(socket),
            unread: 0..0,
            ..self
        })
    }

    pub fn unread_bytes(&self) -> usize {
        self.unread.len()
    }

    pub async fn send_command(&mut self, payload: &[u8]) -> Result<()> {
        self.sequence = 0;
        self.send(payload).await
    }

    /// Sends a short command if the socket takes it at once, and hangs up.
    pub fn send_last(mut self, payload: &[u8]) {
        let mut framed = Vec::new();
        frame(payload, &mut 0, &mut framed);
        _ = self.socket.write_all(&framed).now_or_never();
    }

    pub async fn send(&mut self, payload: &[u8]) -> Result<()> {
        let mut framed = Vec::with_capacity(payload.len() + HEADER);
        frame(payload, &mut self.sequence, &mut framed);
        self.send_framed(&framed).await
    }

    pub async fn send_framed(&mut self, framed: &[u8]) -> Result<()> {
        let write = async {
            self.socket.write_all(framed).await?;
            self.socket.flush().await
        };
        let outcome = tokio::time::timeout(self.timeout, write).await;
        Ok(outcome.map_err(io::Error::from)??)
    }

    pub async fn receive(&mut self) -> Result<&[u8]> {
        loop {
            if let Some(payload) = self.take_payload()? {
                return Ok(&self.buffer[payload]);
            }
            self.fill().await?;
        }
    }

    /// Returns the next payload if it is complete.
    #[inline]
    pub fn buffered(&mut self) -> Result<Option<&[u8]>> {
        Ok(self.take_payload()?.map(|payload| &self.buffer[payload]))
    }

    /// Frees the room that a payload of several packets took, without waiting for the next read.
    #[inline]
    pub fn release(&mut self) {
        if self.unread.start > FULL_PACKET {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        self.buffer = self.buffer[self.unread.clone()].to_vec();
        self.unread = 0..self.buffer.len();
        self.buffer.resize(self.unread.end.max(buffer_bytes()), 0);
    }

    fn take_payload(&mut self) -> Result<Option<Range<usize>>> {
        self.release();
        let (mut end, mut parts) = (self.unread.start, 0);
        loop {
            let Some(&[a, b, c, sequence]) = self.buffer[end..self.unread.end].first_chunk() else {
                return Ok(None);
            };
            let length = u32::from_le_bytes([a, b, c, 0]) as usize;
            end += HEADER + length;
            parts += 1;
            if end - self.unread.start > MAX_EVENT_BYTES {
                return Err(MysqlError::Protocol(
                    "a packet is over the limit of 1 GiB".into(),
                ));
            }
            if end > self.unread.end {
                return Ok(None);
            }
            if length < FULL_PACKET {
                self.sequence = sequence.wrapping_add(1);
                break;
            }
        }
        // Remove the headers of the later parts, so that the payload is contiguous.
        let start = self.unread.start + HEADER;
        for part in 1..parts {
            let from = start + part * (FULL_PACKET + HEADER);
            let bytes = from..end.min(from + FULL_PACKET);
            self.buffer.copy_within(bytes, start + part * FULL_PACKET);
        }
        self.unread.start = end;
        Ok(Some(start..end - (parts - 1) * HEADER))
    }

    /// Waits for more bytes, then reads all that are available. It is safe to cancel.
    pub async fn fill(&mut self) -> Result<()> {
        self.make_room();
        let before = self.unread.end;
        let read = poll_fn(|context| {
            while self.unread.end < self.buffer.len() {
                let mut space = ReadBuf::new(&mut self.buffer[self.unread.end..]);
                let outcome = match Pin::new(&mut self.socket).poll_read(context, &mut space) {
                    Poll::Ready(Ok(())) if !space.filled().is_empty() => {
                        self.unread.end += space.filled().len();
                        continue;
                    }
                    Poll::Ready(Ok(())) => Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into())),
                    other => other,
                };
                // Return the bytes that came before a failure first, because they may be the server's error.
                return if self.unread.end > before {
                    Poll::Ready(Ok(()))
                } else {
                    outcome
                };
            }
            Poll::Ready(Ok(()))
        });
        let cause = match tokio::time::timeout(self.timeout, read).await {
            Ok(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                "the server closed the connection".into()
            }
            Ok(outcome) => return Ok(outcome?),
            Err(_) => format!("the server was silent for {} s", self.timeout.as_secs()),
        };
        Err(io::Error::other(cause).into())
    }

    /// The buffer grows with a large packet as it arrives, and shrinks after it.
    fn make_room(&mut self) {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
            if self.unread.end < buffer_bytes() && self.buffer.len() > buffer_bytes() {
                self.buffer.truncate(buffer_bytes());
                self.buffer.shrink_to_fit();
            }
        }
        if self.unread.end == self.buffer.len() {
            self.buffer.resize(self.buffer.len() + BUFFER_BYTES, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn payloads_around_the_packet_limit_arrive_whole() {
        let (near, far) = tokio::io::duplex(1 << 20);
        let (mut sender, mut receiver) =
            (Packets::new(Box::new(near)), Packets::new(Box::new(far)));
        let pattern = (0..=250).collect::<Vec<u8>>().repeat(2 * FULL_PACKET / 250);
        let lengths = [0, FULL_PACKET - 1, FULL_PACKET, 3, 2 * FULL_PACKET + 5, 1];
        let send = async {
            for length in lengths {
                sender.send(&pattern[..length]).await.unwrap();
            }
        };
        let receive = async {
            for length in lengths {
                assert!(
                    receiver.receive().await.unwrap() == &pattern[..length],
                    "{length} bytes"
                );
            }
        };
        tokio::join!(send, receive);
    }
}
