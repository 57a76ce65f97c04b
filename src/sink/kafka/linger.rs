//! Full batches under load, and no waiting under light traffic.
//!
//! An idempotent librdkafka keeps one request in flight for a partition, and its broker thread spins for as long as
//! other records there have waited longer than `linger.ms`. With a short linger that is the whole of every round trip. So the
//! linger is long, and is cut short here whenever no more records can be expected.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::thread::JoinHandle;

use rdkafka::producer::{BaseProducer, Producer};

use super::context::DeliveryContext;

/// How long one request lasts, unless all is delivered sooner.
const FLUSH_MILLIS: i32 = 20;

/// librdkafka ignores the linger only while some thread is inside its flush call. This is that thread, so that the
/// sender can go on with the next records.
pub struct Flusher(Option<(SyncSender<()>, JoinHandle<()>)>);

impl Flusher {
    pub fn start(producer: Arc<BaseProducer<DeliveryContext>>) -> io::Result<Self> {
        let (requests, queue) = mpsc::sync_channel(1);
        let work = move || queue.iter().for_each(|()| flush(&producer));
        let thread = crate::threads::spawn("flush", work)?;
        Ok(Self(Some((requests, thread))))
    }

    /// A flush begins after this call, at once or when the present one ends.
    pub fn request(&self) {
        if let Some((requests, _)) = &self.0 {
            _ = requests.try_send(());
        }
    }
}

impl Drop for Flusher {
    /// The producer must be closed when its sink is.
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.0.take() {
            drop(requests);
            _ = thread.join();
        }
    }
}

/// The crate's `flush` returns from librdkafka's call at once.
#[expect(
    unsafe_code,
    reason = "a long linger saves a third of the CPU time of catching up into Kafka"
)]
fn flush(producer: &BaseProducer<DeliveryContext>) {
    // SAFETY: the handle lives as long as `producer`, and librdkafka allows this call from any thread.
    unsafe { rdkafka::bindings::rd_kafka_flush(producer.client().native_ptr(), FLUSH_MILLIS) };
}
