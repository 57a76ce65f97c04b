//! Samples every pipeline, so that the charts are full when a page opens. It reads only memory.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};

use super::history::{History, STEP, Sample};
use crate::monitor::{Live, Pipelines, Status};

/// A pipeline's totals at one moment.
#[derive(Clone, Copy)]
struct Totals {
    changed: u64,
    /// Unknown unless this instance reads the log. Until then another one may be adding to it, as to `undelivered`.
    copied: Option<u64>,
    undelivered: Option<u64>,
    batches: u64,
    latency: f64,
    waited: Duration,
}

impl Totals {
    fn of(live: &Live, status: &Status) -> Self {
        let (timer, is_current) = (live.sink_timer(), status.acknowledged_position.is_some());
        Self {
            changed: live.rows_changed(),
            copied: is_current.then_some(status.rows_copied),
            undelivered: is_current.then(|| status.skip_count.saturating_add(status.dead_letters)),
            batches: timer.latency.get_sample_count(),
            latency: timer.latency.get_sample_sum(),
            waited: timer.waited(),
        }
    }
}

/// What has been seen of one pipeline.
#[derive(Default)]
pub struct Track {
    pub history: History,
    /// The share of the last step that the reader spent waiting for the sink.
    pub waiting_share: Option<f64>,
    /// When a skip or a dead letter was last seen to be added. The state does not keep their times.
    pub skipped_at: Option<Instant>,
    last: Option<Totals>,
}

impl Track {
    fn measure(&mut self, live: &Live, elapsed: Duration) -> Sample {
        let status = Status::in_memory(live);
        let (now, mut sample) = (Totals::of(live, &status), Sample::UNKNOWN);
        sample.lag = status.lag_seconds.unwrap_or(f64::NAN) as f32;
        let Some(last) = self.last.replace(now) else {
            return sample;
        };
        // The totals start again at zero when a pipeline is restarted.
        let growth = |total: fn(&Totals) -> Option<u64>| total(&now)?.checked_sub(total(&last)?);
        let rate = |total| growth(total).map_or(f32::NAN, |it| it as f32 / elapsed.as_secs_f32());
        (sample.changed, sample.copied) = (rate(|it| Some(it.changed)), rate(|it| it.copied));
        sample.latency = match growth(|it| Some(it.batches)) {
            Some(batches @ 1..) => ((now.latency - last.latency) / batches as f64).max(0.0) as f32,
            _ => (live.sink_timer().oldest_pending()).map_or(f32::NAN, |age| age.as_secs_f32()),
        };
        let waited = now.waited.checked_sub(last.waited);
        self.waiting_share = waited.map(|it| it.div_duration_f64(elapsed).min(1.0));
        if growth(|it| it.undelivered) > Some(0) {
            self.skipped_at = Some(Instant::now());
        }
        sample
    }
}

#[derive(Default)]
pub struct Recording {
    /// The Unix time of the newest samples.
    pub end: i64,
    pub of_all: History,
    tracks: HashMap<String, Track>,
    /// For a pipeline that was added after the newest samples.
    empty: Track,
}

impl Recording {
    pub fn track(&self, name: &str) -> &Track {
        self.tracks.get(name).unwrap_or(&self.empty)
    }

    /// Forgets any pipeline that is not among these.
    fn add(&mut self, pipelines: &[Arc<Live>], elapsed: Duration) {
        let steps = elapsed.div_duration_f64(STEP).round() as usize;
        let (mut earlier, mut all) = (std::mem::take(&mut self.tracks), Sample::UNKNOWN);
        for live in pipelines {
            let mut track = earlier.remove(&live.name).unwrap_or_default();
            let sample = track.measure(live, elapsed);
            track.history.push(sample, steps);
            all = all.combine(sample);
            self.tracks.insert(live.name.clone(), track);
        }
        self.of_all.push(all, steps);
        self.end = jiff::Timestamp::now().as_second();
    }
}

#[derive(Default)]
pub struct Recorder(Mutex<Recording>);

impl Recorder {
    pub fn recording(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn run(&self, pipelines: &Pipelines) -> Infallible {
        let (mut ticks, mut last) = (tokio::time::interval(STEP), Instant::now());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
            self.recording().add(&pipelines.all(), elapsed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_is_recorded_only_while_the_process_has_it() {
        let pipeline = |name: &str| {
            let mut live = Live::default();
            live.name = name.into();
            Arc::new(live)
        };
        let (mut recording, [a, b]) = (Recording::default(), ["a", "b"].map(pipeline));
        recording.add(&[a.clone(), b.clone()], STEP);
        a.sink_timer().latency.observe(0.25);
        a.sink_timer().latency.observe(0.75);
        recording.add(&[a, b.clone()], STEP);
        assert_eq!(recording.track("a").history.newest().latency, 0.5);
        assert!(recording.track("b").history.newest().latency.is_nan());

        recording.add(&[b], STEP);
        let samples = ["a", "b"].map(|name| recording.track(name).history.trend().len());
        assert_eq!(samples, [0, 3]);
    }
}
