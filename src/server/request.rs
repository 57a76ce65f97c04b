//! The requests of the control socket, and the queue that takes them to the run loop.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, oneshot};

const MAX_WAITING_CALLS: usize = 16;

/// `Backfill` and `Retire` go to the run loop, as a `Call`. The others are answered in any state.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Status,
    Pause,
    Resume,
    /// Digests of settings, by name. The answer lists the names for which the pipeline has another value.
    Compare(BTreeMap<String, String>),
    /// Replaces the given limits of backfills. The answer is whether any has changed.
    Throttle {
        rows_per_second: Option<NonZeroU32>,
        busy_threads: Option<u32>,
    },
    Backfill(crate::backfill::BackfillCommand),
    Retire {
        source: String,
        now: bool,
    },
}

impl Request {
    /// For logs. The whole request must not be logged, because it can contain the keys of rows.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Compare(_) => "compare",
            Self::Throttle { .. } => "throttle",
            Self::Backfill(_) => "backfill",
            Self::Retire { .. } => "retire",
        }
    }
}

/// The result, or why the request was refused.
pub type Answer = Result<Value, String>;

/// A request that the run loop takes between two transactions.
pub struct Call {
    pub request: Request,
    pub reply: oneshot::Sender<Answer>,
}

pub struct Calls {
    sender: mpsc::Sender<Call>,
    receiver: Mutex<mpsc::Receiver<Call>>,
    /// Each caller holds a clone until it has its answer, or gives up.
    callers: Arc<()>,
}

impl Default for Calls {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(MAX_WAITING_CALLS);
        Self {
            sender,
            receiver: Mutex::new(receiver),
            callers: Arc::default(),
        }
    }
}

impl Calls {
    /// Returns the next call whose client is still waiting. This is cancel-safe.
    pub async fn next(&self) -> Call {
        let mut receiver = self.receiver.lock().await;
        loop {
            match receiver.recv().await {
                Some(call) if !call.reply.is_closed() => return call,
                Some(_) => {}
                None => std::future::pending().await,
            }
        }
    }

    pub fn try_next(&self) -> Option<Call> {
        let mut receiver = self.receiver.try_lock().ok()?;
        std::iter::from_fn(|| receiver.try_recv().ok()).find(|call| !call.reply.is_closed())
    }

    pub fn is_anyone_waiting(&self) -> bool {
        Arc::strong_count(&self.callers) > 1
    }

    /// `None` if the run loop was interrupted before it answered.
    pub(super) async fn make(&self, request: Request) -> Option<Answer> {
        let _waiting = self.callers.clone();
        let (reply, answer) = oneshot::channel();
        _ = self.sender.send(Call { request, reply }).await;
        answer.await.ok()
    }
}
