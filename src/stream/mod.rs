//! From the binlog stream to batches for the sink.

mod backfill;
mod batcher;
mod ddl_copies;
mod emitter;
mod interpreter;
pub mod merge;
mod replicator;
mod silence;
mod sink_worker;
mod timed_sink;

pub use batcher::Batcher;
pub use emitter::{Context, Emitter};
pub use replicator::{Ending, Replicator};
pub use sink_worker::{SinkQueue, SinkWorker};
pub use timed_sink::TimedSink;
