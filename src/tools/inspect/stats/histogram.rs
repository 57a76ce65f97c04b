//! Totals over time, in buckets that grow wider to keep their number small.

use std::collections::BTreeMap;

use super::summary::{Bucket, Buckets, Totals};
use crate::tools::terminal::Terminal;

const MAX_BUCKETS: usize = 40;
/// In seconds. Each is a multiple of the one before, and beyond the last they double.
const STEPS: [u64; 11] = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 6 * 3600, 86_400];

pub struct Histogram {
    step: u64,
    buckets: BTreeMap<u64, Totals>,
}

impl Default for Histogram {
    fn default() -> Self {
        Self {
            step: 1,
            buckets: BTreeMap::new(),
        }
    }
}

impl Histogram {
    pub fn add(&mut self, second: u64, totals: Totals) {
        *self.buckets.entry(second - second % self.step).or_default() += totals;
        while self.buckets.len() > MAX_BUCKETS {
            let wider = STEPS.into_iter().find(|step| *step > self.step);
            self.step = wider.unwrap_or(self.step * 2);
            for (second, totals) in std::mem::take(&mut self.buckets) {
                *self.buckets.entry(second - second % self.step).or_default() += totals;
            }
        }
    }

    pub fn finish(self, out: &Terminal) -> Buckets {
        let mut expected = None;
        let buckets = self.buckets.into_iter().map(|(second, totals)| Bucket {
            start: out.time(second * 1_000_000),
            follows_gap: (expected.replace(second + self.step))
                .is_some_and(|start| start != second),
            totals,
        });
        Buckets {
            seconds: self.step,
            buckets: buckets.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widening_keeps_each_count_in_its_step() {
        let mut histogram = Histogram::default();
        let one = Totals {
            transactions: 1,
            ..Totals::default()
        };
        (0..7200).for_each(|second| histogram.add(second, one));
        assert_eq!((histogram.step, histogram.buckets.len()), (300, 24));
        assert!(
            histogram
                .buckets
                .values()
                .all(|totals| totals.transactions == 300)
        );
    }
}
