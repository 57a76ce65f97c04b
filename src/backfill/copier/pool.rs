//! The connections of a copy, and the reads that run on them.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::thread::ReadingThread;
use crate::backfill::job::{ChunkRead, Job, ReadResult, Reply};
use crate::backfill::reader::TableReader;
use crate::backfill::window::Window;
use crate::mysql::MysqlError;
use towpath_core::model::Position;

/// After a connection has failed, one more is tried this much later.
const GROW_AFTER: Duration = Duration::from_secs(30);

pub type Outcome = Result<Reply, MysqlError>;

pub struct Read {
    pub job: Arc<Job>,
    pub condition: Option<Arc<str>>,
    pub window: Window,
    pub started: Instant,
    /// Whether it began before its turn. If it fails in any way, it is only repeated in its turn.
    pub is_ahead: bool,
    /// Contains one task, and cancels it when dropped.
    task: JoinSet<(TableReader, Outcome)>,
    pub outcome: Option<Outcome>,
}

impl Read {
    pub fn is_running(&self) -> bool {
        self.outcome.is_none()
    }

    /// Whether it has ended, and a stream at this position has passed its high watermark.
    pub fn is_ready(&self, position: &Position) -> bool {
        match &self.outcome {
            Some(Ok(reply)) => *position >= reply.high,
            other => other.is_some(),
        }
    }

    pub fn found(&self) -> Option<&ReadResult> {
        self.outcome.as_ref()?.as_ref().ok()?.found.as_ref().ok()
    }
}

async fn connected(task: Option<JoinSet<TableReader>>) -> Option<TableReader> {
    task?.join_next().await?.ok()
}

pub struct Pool {
    unconnected: TableReader,
    idle: Vec<TableReader>,
    /// Each contains one task, which opens a connection that no read has used yet.
    connecting: Vec<JoinSet<TableReader>>,
    /// The connection whose snapshot has more rows.
    held: Option<TableReader>,
    thread: Option<ReadingThread>,
    most: usize,
    /// Below `most` after failures.
    allowed: usize,
    changed: Instant,
}

impl Pool {
    pub fn new(unconnected: TableReader, most: usize) -> Self {
        Self {
            unconnected,
            idle: Vec::new(),
            connecting: Vec::new(),
            held: None,
            thread: None,
            most,
            allowed: most,
            changed: Instant::now(),
        }
    }

    /// How many reads may run at once.
    pub fn capacity(&self) -> usize {
        self.allowed - usize::from(self.held.is_some())
    }

    pub fn has_idle(&self) -> bool {
        !self.idle.is_empty()
    }

    fn thread(&mut self) -> io::Result<Handle> {
        let thread = match &mut self.thread {
            Some(thread) => thread,
            none => none.insert(ReadingThread::start()?),
        };
        Ok(thread.handle.clone())
    }

    /// A login takes many round trips, so all begin together. Call this while no read runs.
    pub fn connect_all(&mut self) -> io::Result<()> {
        for _ in self.idle.len() + self.connecting.len()..self.capacity() {
            let (mut reader, mut task) = (self.unconnected.another(), JoinSet::new());
            let connect = async move {
                // After a failure, the first read tries again and reports it.
                _ = reader.server().await;
                reader
            };
            task.spawn_on(connect, &self.thread()?);
            self.connecting.push(task);
        }
        Ok(())
    }

    pub fn start(&mut self, read: ChunkRead, window: Window) -> io::Result<Read> {
        let (job, condition, is_ahead) = (read.job.clone(), read.condition.clone(), read.is_ahead);
        let held = self.held.take_if(|_| matches!(*job, Job::More(_)));
        let open = held.or_else(|| self.idle.pop());
        let connecting = open.is_none().then(|| self.connecting.pop()).flatten();
        let reader = open.unwrap_or_else(|| self.unconnected.another());
        let mut task = JoinSet::new();
        let work = async move {
            let mut reader = connected(connecting).await.unwrap_or(reader);
            let outcome = read.run(&mut reader).await;
            (reader, outcome)
        };
        task.spawn_on(work, &self.thread()?);
        Ok(Read {
            job,
            condition,
            window,
            started: Instant::now(),
            is_ahead,
            task,
            outcome: None,
        })
    }

    /// Returns whether the read has ended just now.
    pub fn poll(&mut self, read: &mut Read, context: &mut Context<'_>) -> bool {
        let (reader, outcome) = match read.task.poll_join_next(context) {
            Poll::Ready(Some(Ok(finished))) => finished,
            Poll::Ready(Some(Err(error))) => std::panic::resume_unwind(error.into_panic()),
            Poll::Ready(None) | Poll::Pending => return false,
        };
        match &outcome {
            Err(error) => self.shrink(error),
            Ok(_) if reader.has_open_result() => self.held = Some(reader),
            Ok(_) if reader.is_connected() => self.idle.push(reader),
            Ok(_) => {}
        }
        if self.allowed < self.most && self.changed.elapsed() >= GROW_AFTER {
            (self.allowed, self.changed) = (self.allowed + 1, Instant::now());
        }
        read.outcome = Some(outcome);
        true
    }

    /// The server may have no room for one more connection. The read may also have needed connections of its own, so
    /// idle ones beyond the new number are closed.
    fn shrink(&mut self, error: &MysqlError) {
        if self.allowed == self.most && self.most > 1 {
            tracing::warn!("the copy goes on with fewer connections, as one has failed: {error}");
        }
        (self.allowed, self.changed) = ((self.allowed - 1).max(1), Instant::now());
        self.close_idle(self.allowed);
    }

    pub fn discard_snapshot(&mut self) {
        self.held = None;
    }

    pub fn close_idle(&mut self, keep: usize) {
        if let Some(thread) = &self.thread {
            for reader in self.idle.drain(keep.min(self.idle.len())..) {
                thread.handle.spawn(reader.close());
            }
            for task in self.connecting.drain(..) {
                thread.handle.spawn(async move {
                    if let Some(reader) = connected(Some(task)).await {
                        reader.close().await;
                    }
                });
            }
        }
    }
}
