//! The queue between one source's reader and the merger.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::Instant;

use super::order::Commit;
use super::watermark::Probes;
use crate::error::PipelineError;
use crate::monitor::Live;
use crate::sink::{self, Batch, Item, SinkError};
use crate::state::Checkpoint;
use crate::stream::sink_worker::SinkQueue;
use towpath_core::model::Transaction;

/// With the batch that is being filled and the one that is being moved, this bounds a source's share of the memory.
const QUEUED_BATCHES: usize = 2;

pub(super) enum Request {
    /// With the moment by which all of it had been read.
    Send(Box<Batch>, Instant),
    Drain(oneshot::Sender<()>),
    /// The reader has ended.
    End(Result<(), Box<PipelineError>>),
}

/// The reader's end. The merger notices a failure of the real sink, and then drops the readers.
#[derive(Clone)]
pub struct SourceQueue {
    requests: mpsc::Sender<Request>,
    wake_merger: Rc<Notify>,
    pub probes: Rc<Probes>,
}

impl SourceQueue {
    async fn request(&self, request: Request) {
        _ = self.requests.send(request).await;
        self.wake_merger.notify_one();
    }

    pub async fn end(&self, outcome: Result<(), PipelineError>) {
        self.request(Request::End(outcome.map_err(Box::new))).await;
    }
}

#[async_trait(?Send)]
impl SinkQueue for SourceQueue {
    async fn send(&mut self, batch: Batch) -> sink::Result<()> {
        if let Some(checkpoint) = &batch.checkpoint {
            self.probes.follow(&checkpoint.progress.source);
        }
        self.request(Request::Send(Box::new(batch), Instant::now()))
            .await;
        Ok(())
    }

    async fn drain(&mut self) -> sink::Result<()> {
        let (done, drained) = oneshot::channel();
        self.request(Request::Drain(done)).await;
        drained.await.map_err(SinkError::defect)
    }

    async fn failed(&mut self) -> SinkError {
        std::future::pending().await
    }
}

/// The merger's end.
pub struct Input<'a> {
    pub(super) name: Arc<str>,
    pub(super) live: &'a Live,
    pub(super) requests: mpsc::Receiver<Request>,
    pub(super) probes: Rc<Probes>,
    /// As of the last transaction that was moved.
    pub(super) state: Box<Checkpoint>,
    /// Whether the merged checkpoint has yet to get `state`, and how many late transactions it has yet to count.
    pub(super) is_changed: bool,
    pub(super) late: u64,
    /// For a source that is retiring: when the merger may next report that it is quiet.
    pub report_quiet_at: Option<Instant>,
    /// Of the batch that is being moved.
    pub(super) received: Instant,
    pub(super) has_ddl: bool,
    pub(super) bytes: Vec<u8>,
    items: VecDeque<Item>,
    /// The indexes of those that are left.
    left: Range<usize>,
    commits: VecDeque<(usize, Box<Checkpoint>)>,
    last_state: Option<Checkpoint>,
}

impl<'a> Input<'a> {
    pub fn new(
        name: Arc<str>,
        live: &'a Live,
        state: Checkpoint,
        wake_merger: &Rc<Notify>,
    ) -> (Self, SourceQueue) {
        let (sender, requests) = mpsc::channel(QUEUED_BATCHES);
        let probes = Rc::new(Probes::new(
            state.progress.source.clone(),
            wake_merger.clone(),
        ));
        let queue = SourceQueue {
            requests: sender,
            wake_merger: wake_merger.clone(),
            probes: probes.clone(),
        };
        let input = Self {
            name,
            live,
            requests,
            probes,
            state: Box::new(state),
            is_changed: false,
            late: 0,
            report_quiet_at: None,
            received: Instant::now(),
            has_ddl: false,
            bytes: Vec::new(),
            items: VecDeque::new(),
            left: 0..0,
            commits: VecDeque::new(),
            last_state: None,
        };
        (input, queue)
    }

    /// Call this once the previous batch is used up.
    pub(super) fn load(&mut self, batch: Batch, received: Instant) {
        self.has_ddl = batch.items.iter().any(Item::is_ddl);
        self.left = 0..batch.items.len();
        (self.items, self.commits) = (batch.items.into(), batch.commits.into());
        (self.bytes, self.last_state, self.received) = (batch.bytes, batch.checkpoint, received);
        self.take_last_state();
    }

    /// Between transactions: the next one in this batch.
    pub(super) fn next_transaction(&self) -> Option<&Arc<Transaction>> {
        match self.items.front()? {
            Item::Begin(transaction) => Some(transaction),
            _ => None,
        }
    }

    /// `None` for copied rows.
    pub(super) fn commit_of(&self, transaction: &Transaction) -> Option<Commit> {
        let (is_exact, clock) = (transaction.commit_micros.is_some(), self.probes.clock());
        let commit = || Commit::new(transaction.micros(), is_exact, self.received, clock);
        transaction.copy.is_none().then(commit)
    }

    /// `state` moves with each `Item::Commit`. The reader gives a checkpoint for each.
    pub(super) fn take_item(&mut self) -> Option<Item> {
        let (item, index) = (self.items.pop_front()?, self.left.next()?);
        if let Some((_, state)) = self.commits.pop_front_if(|(at, _)| *at == index) {
            (self.state, self.is_changed) = (state, true);
        }
        self.take_last_state();
        Some(item)
    }

    fn take_last_state(&mut self) {
        if let Some(state) = self.last_state.take_if(|_| self.items.is_empty()) {
            (*self.state, self.is_changed) = (state, true);
        }
    }
}
