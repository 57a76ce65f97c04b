//! Decides how many rows to read at a time, and when.

use std::time::Duration;

use tokio::time::Instant;

use super::reader::{Limit, MAX_ROWS};
use super::{Settings, Throttle};

const FIRST_ROWS: usize = 1000;
const MAX_KEYS: usize = 500;
/// A rate limit is spread over this many reads of each connection, so that the load is even.
const CHUNKS_PER_SECOND: usize = 4;
/// The reads before their turn share the memory of this many chunks.
const CHUNKS_AHEAD: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Pace {
    settings: Settings,
    rows: usize,
    keys: usize,
    /// Whether one row is larger than a chunk should be.
    has_huge_rows: bool,
    /// The wait after each read while the source is busy or failing. Otherwise zero.
    pause: Duration,
    pub not_before: Instant,
    /// When the throttle last changed.
    throttled_at: Option<Instant>,
}

impl Pace {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            rows: FIRST_ROWS,
            keys: MAX_KEYS,
            has_huge_rows: false,
            pause: Duration::ZERO,
            not_before: Instant::now(),
            throttled_at: None,
        }
    }

    pub fn set_throttle(&mut self, throttle: Throttle) {
        if throttle != self.settings.throttle() {
            self.settings.rows_per_second = throttle.rows_per_second;
            self.settings.busy_threads = throttle.busy_threads;
            self.not_before = Instant::now();
            self.throttled_at = Some(self.not_before);
        }
    }

    pub fn start_table(&mut self) {
        (self.rows, self.keys, self.has_huge_rows) = (FIRST_ROWS, MAX_KEYS, false);
    }

    pub fn connections(&self) -> usize {
        self.settings.connections
    }

    pub fn allows_read_ahead(&self) -> bool {
        !self.is_backing_off() && !self.has_huge_rows
    }

    /// The size that `rows()` aims for.
    pub fn chunk_bytes(&self) -> usize {
        self.settings.chunk_bytes * CHUNKS_AHEAD / (self.connections() - 1).max(CHUNKS_AHEAD)
    }

    /// For a table whose rows have an unknown size.
    pub fn first_rows(&self) -> usize {
        FIRST_ROWS.min(self.most_rows())
    }

    pub fn rows(&self) -> usize {
        self.rows.min(self.most_rows())
    }

    pub fn keys(&self) -> usize {
        self.keys.min(self.rows())
    }

    fn most_rows(&self) -> usize {
        let reads = CHUNKS_PER_SECOND * self.connections();
        let share = |rate| (u32::from(rate) as usize / reads).max(1);
        self.settings.rows_per_second.map_or(usize::MAX, share)
    }

    /// The size at which a read is cut off. Only the read whose turn it is takes a row of any size.
    pub fn limit(&self, is_ahead: bool) -> Limit {
        let ahead = self.chunk_bytes() * 3 / 2;
        let (bytes, row_bytes) = match is_ahead {
            true => (ahead, ahead),
            false => (2 * self.settings.chunk_bytes, usize::MAX),
        };
        Limit {
            bytes,
            rows: self.most_rows(),
            row_bytes,
        }
    }

    /// Halves the number of keys per read, after the rows of `keys` keys exceeded the limit.
    pub fn too_many_keys(&mut self, keys: usize) {
        self.keys = (keys / 2).max(1);
    }

    pub fn record_size(&mut self, rows: usize, bytes: usize) {
        if let Some(row_bytes) = bytes.checked_div(rows) {
            self.rows = (self.chunk_bytes() / row_bytes.max(1)).clamp(1, MAX_ROWS);
            self.has_huge_rows = row_bytes > self.chunk_bytes();
        }
    }

    /// Reads that overlap are paid for one after another, so the rate limit applies to their sum.
    pub fn record_rows(&mut self, rows: usize, started: Instant) {
        // A read that was sized for an earlier, higher limit would stop the copy for a long time.
        let is_current = self.throttled_at.is_none_or(|change| started >= change);
        if let Some(rate) = self.settings.rows_per_second.filter(|_| is_current) {
            let cost = Duration::from_secs_f64(rows as f64 / f64::from(rate.get()));
            self.not_before = self.not_before.max(started) + cost;
        }
    }

    pub fn record_load(&mut self, threads_running: u32) {
        if threads_running <= self.settings.busy_threads {
            self.pause = Duration::ZERO;
            return;
        }
        if self.pause.is_zero() {
            tracing::info!(
                "the source is busy, with {threads_running} threads running; copying slowly"
            );
        }
        self.back_off();
    }

    pub fn back_off(&mut self) {
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.not_before = self.not_before.max(Instant::now() + self.pause);
    }

    pub fn is_backing_off(&self) -> bool {
        !self.pause.is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(rows_per_second: u32) -> Pace {
        pace_of(1, rows_per_second)
    }

    fn pace_of(connections: usize, rows_per_second: u32) -> Pace {
        Pace::new(Settings {
            at_start: false,
            connections,
            chunk_bytes: 1_000_000,
            rows_per_second: rows_per_second.try_into().ok(),
            busy_threads: 10,
        })
    }

    #[test]
    fn chunks_are_sized_in_bytes() {
        let mut pace = pace(0);
        for (row_bytes, rows) in [(100, 10_000), (50_000, 20), (5_000_000, 1), (5, MAX_ROWS)] {
            pace.record_size(4, 4 * row_bytes);
            assert_eq!(pace.rows(), rows);
        }
    }

    #[test]
    fn a_rate_limit_spaces_small_chunks() {
        let mut pace = pace(200);
        let started = Instant::now();
        assert_eq!(pace.rows(), 50);
        pace.record_rows(50, started);
        assert_eq!(pace.not_before - started, Duration::from_millis(250));
    }

    #[test]
    fn connections_share_the_rate_and_the_memory() {
        let mut pace = pace_of(5, 200);
        let started = Instant::now();
        (0..5).for_each(|_| pace.record_rows(pace.rows(), started));
        assert_eq!(pace.not_before - started, Duration::from_millis(250));
        for connections in 1..=super::super::MAX_CONNECTIONS {
            let limit = pace_of(connections, 0).limit(true);
            assert!(connections * limit.bytes.max(limit.row_bytes) <= 6_000_000);
        }
    }

    #[test]
    fn a_busy_source_gets_longer_pauses_until_it_is_calm() {
        let mut pace = pace(0);
        let pauses = [11, 11, 50, 11, 11, 11, 11, 11, 10].map(|threads| {
            pace.record_load(threads);
            assert_eq!(pace.allows_read_ahead(), threads == 10);
            pace.pause.as_millis()
        });
        assert_eq!(pauses, [100, 200, 400, 800, 1600, 3200, 5000, 5000, 0]);
    }
}
