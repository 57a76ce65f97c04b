//! The sink's thread, behind a queue that is bounded in bytes.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::memory;
use crate::sink::{Batch, OpenSink, Result, Sink, SinkError};

const QUEUE_BYTES: usize = 4 << 20;
/// The least weight of a batch in the queue, so that idle checkpoints cannot pile up either.
const SMALLEST_BATCH: usize = 16 << 10;
const TICK: Duration = Duration::from_millis(200);
/// The first tick after a batch, at which exactly-once delivery commits the end of a burst.
const FIRST_TICK: Duration = Duration::from_millis(20);

/// The reader's way to a sink that works beside it.
#[async_trait(?Send)]
pub trait SinkQueue {
    /// Waits while the queue is full.
    async fn send(&mut self, batch: Batch) -> Result<()>;

    /// Waits until all that was sent is durable.
    async fn drain(&mut self) -> Result<()>;

    /// Waits until the sink fails. Nothing is lost if it is cancelled.
    async fn failed(&mut self) -> SinkError;
}

enum Request {
    Send(Box<Batch>, OwnedSemaphorePermit),
    Flush(oneshot::Sender<()>),
}

pub struct SinkWorker {
    requests: mpsc::Sender<Request>,
    room: Arc<Semaphore>,
    failure: Option<oneshot::Receiver<SinkError>>,
}

impl SinkWorker {
    pub fn start(open: OpenSink) -> Result<Self> {
        let (requests, queue) = mpsc::channel();
        let (report, failure) = oneshot::channel();
        let work = move || {
            if let Err(error) = open().and_then(|mut sink| serve(&mut *sink, &queue)) {
                _ = report.send(error);
            }
        };
        crate::threads::spawn("sink", work).map_err(SinkError::no_resources)?;
        Ok(Self {
            requests,
            room: Arc::new(Semaphore::new(memory::share(QUEUE_BYTES))),
            failure: Some(failure),
        })
    }
}

#[async_trait(?Send)]
impl SinkQueue for SinkWorker {
    /// A batch larger than the whole queue travels alone.
    async fn send(&mut self, batch: Batch) -> Result<()> {
        let weight = batch
            .weight()
            .clamp(SMALLEST_BATCH, memory::share(QUEUE_BYTES)) as u32;
        let permit = self.room.clone().acquire_many_owned(weight).await;
        match permit.map(|permit| self.requests.send(Request::Send(Box::new(batch), permit))) {
            Ok(Ok(())) => Ok(()),
            _ => Err(self.failed().await),
        }
    }

    async fn drain(&mut self) -> Result<()> {
        let (done, flushed) = oneshot::channel();
        _ = self.requests.send(Request::Flush(done));
        match flushed.await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.failed().await),
        }
    }

    async fn failed(&mut self) -> SinkError {
        let error = match &mut self.failure {
            Some(failure) => failure.await.ok(),
            None => None,
        };
        self.failure = None;
        error.unwrap_or_else(|| SinkError::defect("its thread ended"))
    }
}

fn serve(sink: &mut dyn Sink, queue: &mpsc::Receiver<Request>) -> Result<()> {
    let (mut wait, mut has_worked) = (TICK, true);
    loop {
        let request = match queue.try_recv() {
            Ok(request) => Ok(request),
            Err(_) if sink.advance()? => continue,
            Err(_) => queue.recv_timeout(wait),
        };
        if request.is_err() && wait == TICK && std::mem::take(&mut has_worked) {
            memory::release_unused();
        }
        has_worked |= matches!(&request, Ok(Request::Send(batch, _)) if !batch.items.is_empty());
        wait = if request.is_ok() { FIRST_TICK } else { TICK };
        match request {
            Ok(Request::Send(batch, _room)) => sink.send(*batch)?,
            Ok(Request::Flush(done)) => {
                sink.flush()?;
                _ = done.send(());
            }
            Err(mpsc::RecvTimeoutError::Timeout) => sink.tick()?,
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
