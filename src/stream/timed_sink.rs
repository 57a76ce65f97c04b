//! Times any sink from outside. It costs a little for each batch, and nothing for each record.

use std::sync::Arc;

use async_trait::async_trait;

use super::sink_worker::SinkQueue;
use crate::monitor::SinkTimer;
use crate::sink::{Batch, Result, SinkError};

pub struct TimedSink {
    pub sink: Box<dyn SinkQueue>,
    pub timer: Arc<SinkTimer>,
}

#[async_trait(?Send)]
impl SinkQueue for TimedSink {
    /// A transaction of several batches is acknowledged as a whole, so only its last batch is timed.
    async fn send(&mut self, batch: Batch) -> Result<()> {
        if let Some(checkpoint) = &batch.checkpoint
            && !batch.items.is_empty()
        {
            self.timer.hand_over(&checkpoint.progress);
        }
        let _wait = self.timer.wait();
        self.sink.send(batch).await
    }

    async fn drain(&mut self) -> Result<()> {
        let _wait = self.timer.wait();
        self.sink.drain().await
    }

    async fn failed(&mut self) -> SinkError {
        self.sink.failed().await
    }
}

impl Drop for TimedSink {
    fn drop(&mut self) {
        self.timer.forget_pending();
    }
}
