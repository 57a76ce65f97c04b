//! The last hour of lag, rates and latency, in about 12 kB.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

pub const STEP: Duration = Duration::from_secs(5);
pub const SPAN: Duration = Duration::from_secs(3600);
const MAX_SAMPLES: usize = (SPAN.as_secs() / STEP.as_secs()) as usize;
const TREND_POINTS: usize = 30;

/// NaN means unknown. It takes half the memory of an `Option`, and JSON shows it as `null`.
#[derive(Clone, Copy)]
pub struct Sample {
    /// In seconds, like `latency`.
    pub lag: f32,
    /// In rows a second, like `copied`.
    pub changed: f32,
    pub copied: f32,
    pub latency: f32,
}

impl Sample {
    pub const UNKNOWN: Self = Self {
        lag: f32::NAN,
        changed: f32::NAN,
        copied: f32::NAN,
        latency: f32::NAN,
    };

    /// For several pipelines: the sums of the rates, and the worst times.
    pub fn combine(self, other: Self) -> Self {
        // `max` returns the number that is not NaN.
        let sum = |a: f32, b: f32| (a + b).max(a).max(b);
        Self {
            lag: self.lag.max(other.lag),
            changed: sum(self.changed, other.changed),
            copied: sum(self.copied, other.copied),
            latency: self.latency.max(other.latency),
        }
    }
}

/// Oldest first, `STEP` apart.
#[derive(Default)]
pub struct History(VecDeque<Sample>);

#[derive(Serialize)]
pub struct Samples {
    /// The Unix time of the last sample.
    end: i64,
    step: u64,
    lag: Vec<f32>,
    changed: Vec<f32>,
    copied: Vec<f32>,
    latency: Vec<f32>,
}

impl History {
    /// The sample comes this many `steps` after the last one. There are several if the process was frozen.
    pub fn push(&mut self, sample: Sample, steps: usize) {
        let missed = std::iter::repeat_n(Sample::UNKNOWN, steps.clamp(1, MAX_SAMPLES) - 1);
        self.0.reserve_exact(MAX_SAMPLES - self.0.len());
        for sample in missed.chain([sample]) {
            if self.0.len() == MAX_SAMPLES {
                self.0.pop_front();
            }
            self.0.push_back(sample);
        }
    }

    pub fn newest(&self) -> Sample {
        self.0.back().copied().unwrap_or(Sample::UNKNOWN)
    }

    pub fn samples(&self, end: i64) -> Samples {
        let series = |value: fn(&Sample) -> f32, precision: f32| {
            let rounded = |sample| (value(sample) * precision).round() / precision;
            self.0.iter().map(rounded).collect()
        };
        Samples {
            end,
            step: STEP.as_secs(),
            lag: series(|it| it.lag, 1e3),
            changed: series(|it| it.changed, 10.0),
            copied: series(|it| it.copied, 10.0),
            latency: series(|it| it.latency, 1e5),
        }
    }

    /// The lag in a few points, each the highest of its time.
    pub fn trend(&self) -> Vec<f32> {
        let lags = Vec::from_iter(self.0.iter().map(|it| it.lag));
        let chunks = lags.chunks(lags.len().div_ceil(TREND_POINTS).max(1));
        (chunks.map(|chunk| chunk.iter().copied().fold(f32::NAN, f32::max))).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lag(lag: f32) -> Sample {
        Sample {
            lag,
            ..Sample::UNKNOWN
        }
    }

    #[test]
    fn it_keeps_one_hour_and_leaves_a_hole_for_missed_steps() {
        let mut history = History::default();
        assert!(history.trend().is_empty());
        (0..2000).for_each(|step| history.push(lag(step as f32), 1));
        history.push(lag(0.5), 3);
        let lags = json!(history.samples(0))["lag"].take();
        let lags = lags.as_array().unwrap();
        assert_eq!(json!(lags[716..]), json!([1999.0, null, null, 0.5]));
        assert_eq!(history.0.capacity(), MAX_SAMPLES);
        let trend = history.trend();
        assert_eq!((trend.len(), trend[TREND_POINTS - 1]), (30, 1999.0));

        history.push(lag(7.0), usize::MAX);
        assert_eq!(history.0.iter().filter(|it| !it.lag.is_nan()).count(), 1);
    }

    #[test]
    fn an_unknown_pipeline_does_not_hide_the_others() {
        let busy = |lag, changed| Sample {
            lag,
            changed,
            ..Sample::UNKNOWN
        };
        let all = [busy(1.0, 10.0), Sample::UNKNOWN, busy(3.0, 5.0)];
        let all = all.into_iter().fold(Sample::UNKNOWN, Sample::combine);
        assert_eq!((all.lag, all.changed), (3.0, 15.0));
        assert!(all.latency.is_nan());
    }
}
