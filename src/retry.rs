//! How long to wait between attempts, and how often to report that they fail.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::error_code::ErrorCode;

const REPORT_INTERVAL: Duration = Duration::from_secs(30);

/// Delays that double. Jitter keeps the pipelines that failed together from retrying together.
pub struct Backoff {
    delays: ExponentialBackoff,
    longest: Duration,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        // Jitter adds up to as much again.
        let builder = (ExponentialBuilder::new().with_jitter().without_max_times())
            .with_min_delay(first)
            .with_max_delay(longest / 2);
        Self {
            delays: builder.build(),
            longest,
        }
    }

    pub fn next_delay(&mut self) -> Duration {
        self.delays.next().unwrap_or(self.longest)
    }
}

/// Says when to report a wait that goes on, so that it is neither silent nor floods the log.
pub struct Reminder(Instant);

impl Reminder {
    pub fn after(delay: Duration) -> Self {
        Self(Instant::now() + delay)
    }

    pub fn is_due(&mut self) -> bool {
        let is_due = Instant::now() >= self.0;
        if is_due {
            *self = Self::after(REPORT_INTERVAL);
        }
        is_due
    }
}

/// Reports a failure at once if it is new, and otherwise now and then.
#[derive(Default)]
pub struct FailureLog(Option<(String, Reminder)>);

impl FailureLog {
    pub fn report(&mut self, code: ErrorCode, failure: String) {
        if let Some((last, reminder)) = &mut self.0
            && *last == failure
            && !reminder.is_due()
        {
            return;
        }
        crate::logging::transient!(code, "{failure}");
        self.0 = Some((failure, Reminder::after(REPORT_INTERVAL)));
    }

    /// Returns whether a failure had been reported.
    pub fn clear(&mut self) -> bool {
        self.0.take().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_their_limit_and_differ() {
        let (first, longest) = (Duration::from_millis(100), Duration::from_secs(5));
        let mut backoff = Backoff::new(first, longest);

        let delays: Vec<_> = (0..100).map(|_| backoff.next_delay()).collect();
        assert!((first..=2 * first).contains(&delays[0]), "{delays:?}");
        assert!(
            delays[6..]
                .iter()
                .all(|it| (longest / 2..=longest).contains(it))
        );
        assert!(delays[6..].iter().any(|it| *it != delays[6]));
    }
}
