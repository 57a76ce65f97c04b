//! How long the sink takes to acknowledge a batch, and how long the reader waits for the sink.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use prometheus::{Histogram, HistogramOpts};

use crate::state::Progress;
use towpath_core::model::Position;

pub const LATENCY_METRIC: &str = "towpath_sink_latency_seconds";
const BUCKETS: [f64; 15] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0,
];
/// Batches beyond this many are not timed.
const MAX_PENDING: usize = 4096;

/// A batch that is not yet acknowledged.
struct Pending {
    position: Position,
    /// A copy leaves the position where it is.
    rows_copied: u64,
    handed_over: Instant,
}

impl Pending {
    fn is_within(&self, progress: &Progress) -> bool {
        self.position <= progress.cursor.position
            && self.rows_copied <= progress.backfill.rows_copied
    }
}

#[derive(Default)]
struct Times {
    pending: VecDeque<Pending>,
    waited: Duration,
    waiting_since: Option<Instant>,
}

pub struct SinkTimer {
    pub latency: Histogram,
    times: Mutex<Times>,
}

impl Default for SinkTimer {
    fn default() -> Self {
        Self::new("")
    }
}

impl SinkTimer {
    pub fn new(pipeline: &str) -> Self {
        let help = "The time from handing a batch to the sink until the sink acknowledges it.";
        let options = HistogramOpts::new(LATENCY_METRIC, help).buckets(BUCKETS.into());
        let latency = Histogram::with_opts(options.const_label("pipeline", pipeline));
        Self {
            latency: latency.expect("the name and the buckets are valid"),
            times: Mutex::default(),
        }
    }

    fn times(&self) -> MutexGuard<'_, Times> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `after` is the state after the batch.
    pub fn hand_over(&self, after: &Progress) {
        let pending = &mut self.times().pending;
        // After a failover, no later checkpoint would cover the positions of the old server.
        while pending.pop_back_if(|it| !it.is_within(after)).is_some() {}
        if pending.len() < MAX_PENDING {
            pending.push_back(Pending {
                position: after.cursor.position.clone(),
                rows_copied: after.backfill.rows_copied,
                handed_over: Instant::now(),
            });
        }
    }

    pub fn acknowledge(&self, progress: &Progress) {
        let pending = &mut self.times().pending;
        while let Some(batch) = pending.pop_front_if(|it| it.is_within(progress)) {
            (self.latency).observe(batch.handed_over.elapsed().as_secs_f64());
        }
    }

    /// For a sink that is closed. Another instance may send its batches again.
    pub fn forget_pending(&self) {
        self.times().pending.clear();
    }

    /// The age of the oldest batch that is not yet acknowledged.
    pub fn oldest_pending(&self) -> Option<Duration> {
        Some(self.times().pending.front()?.handed_over.elapsed())
    }

    /// Counts the time until the result is dropped as a wait for the sink.
    pub fn wait(&self) -> Wait<'_> {
        self.times().waiting_since = Some(Instant::now());
        Wait(self)
    }

    /// All waits together, with one that has not ended.
    pub fn waited(&self) -> Duration {
        let times = self.times();
        times.waited + (times.waiting_since).map_or(Duration::ZERO, |since| since.elapsed())
    }
}

pub struct Wait<'a>(&'a SinkTimer);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let mut times = self.0.times();
        if let Some(since) = times.waiting_since.take() {
            times.waited += since.elapsed();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::testing::progress_at;
    use towpath_core::model::Cursor;

    fn at(position: &str, rows_copied: u64) -> Progress {
        let mut progress = progress_at(Cursor::at(position.parse().unwrap()));
        progress.backfill.rows_copied = rows_copied;
        progress
    }

    #[test]
    fn a_batch_is_timed_once_when_a_checkpoint_covers_it() {
        let timer = SinkTimer::default();
        let timed_after = |position, rows_copied| {
            timer.acknowledge(&at(position, rows_copied));
            timer.latency.get_sample_count()
        };
        for (position, rows_copied) in [("log.1:10", 0), ("log.1:20", 0), ("log.1:20", 5)] {
            timer.hand_over(&at(position, rows_copied));
        }
        assert_eq!(timed_after("log.1:4", 0), 0);
        assert_eq!(timed_after("log.1:20", 0), 2);
        assert_eq!(timed_after("log.1:20", 0), 2);
        assert_eq!(timed_after("log.2:4", 5), 3);

        timer.hand_over(&at("log.2:90", 5));
        timer.hand_over(&at("other.1:10", 5));
        assert_eq!(timed_after("other.1:10", 5), 4);
        assert_eq!(timer.oldest_pending(), None);
    }
}
