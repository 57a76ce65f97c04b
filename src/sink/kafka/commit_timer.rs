//! When a Kafka transaction is due to be committed, and whose fault it is if it runs out of time.

use std::time::{Duration, Instant};

/// How long a change waits for others to share its commit.
const LIVE_INTERVAL: Duration = Duration::from_millis(25);
/// A commit waits for all queued records. During a backlog latency does not matter, so commits are rarer.
const BACKLOG_INTERVAL: Duration = Duration::from_secs(1);
/// A batch is sent at once unless more of the log is waiting, so large ones show a backlog.
const BACKLOG_BYTES_PER_MARK: usize = 32 << 10;
/// A longer time without any delivery is an outage or a pause, not work.
const STALL: Duration = Duration::from_secs(2);

/// So many stalls in one transaction mean a quota, which would slow another attempt too.
const THROTTLED_STALLS: u32 = 10;
/// Reading the clock for each record is slow.
const RECORDS_BETWEEN_CHECKS: u32 = 64;

/// One open Kafka transaction.
pub struct CommitTimer {
    began: Instant,
    timeout: Duration,
    pub bytes: usize,
    pub marks: usize,
    /// The count of deliveries when it was last seen to change.
    progress: (u64, Instant),
    stalled: Duration,
    stalls: u32,
    records: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Overrun {
    /// Kafka took records throughout, so another try would end the same way.
    Steady,
    /// Mostly work, but it might have fitted without the stalls.
    Stalling,
    Outage,
}

impl CommitTimer {
    pub fn new(now: Instant, deliveries: u64, timeout: Duration) -> Self {
        Self {
            began: now,
            timeout,
            bytes: 0,
            marks: 0,
            progress: (deliveries, now),
            stalled: Duration::ZERO,
            stalls: 0,
            records: 0,
        }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        let has_backlog = self.bytes / self.marks.max(1) >= BACKLOG_BYTES_PER_MARK;
        now - self.began
            >= match has_backlog {
                true => BACKLOG_INTERVAL.min(self.timeout / 10),
                false => LIVE_INTERVAL,
            }
    }

    /// Whether `overrun` need not be called for this record.
    pub fn may_skip_check(&mut self, deliveries: u64) -> bool {
        self.records = (self.records + 1) % RECORDS_BETWEEN_CHECKS;
        self.records != 0 && deliveries == self.progress.0
    }

    /// To be called often while sending, as it also measures the stalls.
    pub fn overrun(&mut self, now: Instant, deliveries: u64) -> Option<Overrun> {
        let silence = now - self.progress.1;
        let stalled = self.stalled
            + if silence > STALL {
                silence
            } else {
                Duration::ZERO
            };
        if deliveries != self.progress.0 {
            (self.progress, self.stalled) = ((deliveries, now), stalled);
            self.stalls += u32::from(silence > STALL);
        }
        let age = now - self.began;
        (age >= self.timeout).then(|| match stalled {
            _ if stalled < age / 10 => Overrun::Steady,
            _ if stalled < age / 2 || self.stalls >= THROTTLED_STALLS => Overrun::Stalling,
            _ => Overrun::Outage,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The result of a timeout of 100 s, with a delivery each second except in `outage`.
    fn overrun_with(outage: std::ops::Range<u64>) -> (u64, Overrun) {
        let start = Instant::now();
        let mut timer = CommitTimer::new(start, 0, Duration::from_secs(100));
        let mut seconds = (1..1000).filter(|second| !outage.contains(second));
        let overrun = seconds.find_map(|second| {
            let now = start + Duration::from_secs(second);
            Some((second, timer.overrun(now, second)?))
        });
        overrun.unwrap()
    }

    #[test]
    fn an_outage_is_not_blamed_on_the_transaction() {
        assert_eq!(overrun_with(0..0), (100, Overrun::Steady));
        assert_eq!(overrun_with(10..15), (100, Overrun::Steady));
        assert_eq!(overrun_with(10..40), (100, Overrun::Stalling));
        assert_eq!(overrun_with(10..90), (100, Overrun::Outage));
        assert_eq!(overrun_with(10..500), (500, Overrun::Outage));
    }

    #[test]
    fn a_throttled_broker_is_no_outage() {
        let start = Instant::now();
        let mut timer = CommitTimer::new(start, 0, Duration::from_secs(100));
        let overrun =
            (1..).find_map(|step| timer.overrun(start + Duration::from_secs(5 * step), step));
        assert_eq!(overrun, Some(Overrun::Stalling));
    }

    #[test]
    fn commits_are_rarer_with_a_backlog() {
        let start = Instant::now();
        let mut timer = CommitTimer::new(start, 0, Duration::from_secs(100));
        (timer.bytes, timer.marks) = (200_000, 40);
        assert!(!timer.is_due(start + LIVE_INTERVAL / 2) && timer.is_due(start + LIVE_INTERVAL));
        timer.bytes = 10_000_000;
        assert!(!timer.is_due(start + LIVE_INTERVAL) && timer.is_due(start + BACKLOG_INTERVAL));
    }
}
