//! Divides the rest of a table's key into ranges, so that several connections can read it at once.
//!
//! Each range begins after the very value at which the one before it ends, and the server does all comparing. So the
//! ranges cover the key once, wherever their bounds are. A bad bound costs time, and never a row.
//!
//! The server finds a bound by skipping rows in the index, which works for every key that `Method` trusts. That work is
//! saved while an integer key is evenly spaced, as the next bound can then be computed.

use std::sync::Arc;

use bumpalo::Bump;

use super::job::{Job, Range, limit_for};
use towpath_core::copied::PackedRow;
use towpath_core::model::{Table, Value};

/// Keys are evenly spaced if their spacing in two ranges in a row differs by no more than this part.
const EVEN: f64 = 0.1;

enum Search {
    Idle,
    Running,
    /// The end of the next range, if that is not the last, and how many rows it has.
    Found(Option<PackedRow>, usize),
}

pub struct Splitter {
    pub table: Arc<Table>,
    index: String,
    last: PackedRow,
    /// Where the ranges that were handed out end. `None` once they reach `last`.
    frontier: Option<PackedRow>,
    search: Search,
    /// The average distance between two keys in the latest range.
    spacing: f64,
    is_even: bool,
}

impl Splitter {
    pub fn new(table: Arc<Table>, index: String, after: PackedRow, last: PackedRow) -> Self {
        Self {
            table,
            index,
            last,
            frontier: Some(after),
            search: Search::Idle,
            spacing: f64::NAN,
            is_even: false,
        }
    }

    pub fn frontier(&self) -> Option<&PackedRow> {
        self.frontier.as_ref()
    }

    /// The next range of about `rows` rows, or the search for its end. `None` during a search, and after the last range.
    pub fn next(&mut self, rows: usize, counts: bool) -> Option<Job> {
        let after = self.frontier.clone()?;
        let (until, rows) = match std::mem::replace(&mut self.search, Search::Running) {
            Search::Running => return None,
            Search::Found(until, rows) => (until, rows),
            Search::Idle if self.is_even => (self.compute_bound(&after, rows), rows),
            Search::Idle => {
                return Some(Job::Split {
                    table: self.table.clone(),
                    index: self.index.clone(),
                    after,
                    last: self.last.clone(),
                    rows,
                });
            }
        };
        (self.search, self.frontier) = (Search::Idle, until.clone());
        Some(Job::Range(Range {
            table: self.table.clone(),
            after: Some(after),
            until,
            last: Some(self.last.clone()),
            limit: limit_for(rows),
            counts,
        }))
    }

    /// Takes the result of a `Job::Split`. If that failed, or a damaged index gave the key before it, one range gets
    /// all the rest. Its LIMIT ends it early.
    pub fn found(&mut self, bound: Option<PackedRow>, rows: usize) {
        self.search = Search::Found(bound.filter(|it| Some(it) != self.frontier()), rows);
    }

    /// Learns from a range that was read to its end.
    pub fn measure(&mut self, range: &Range, rows: usize) {
        let [after, until] = [&range.after, &range.until].map(|it| integer(it.as_ref()?));
        if let Some((after, until)) = after.zip(until) {
            let spacing = (until - after) as f64 / rows as f64;
            self.is_even = (spacing / self.spacing - 1.0).abs() <= EVEN;
            self.spacing = spacing;
        }
    }

    fn compute_bound(&self, after: &PackedRow, rows: usize) -> Option<PackedRow> {
        let width = (self.spacing * rows as f64) as i128;
        let bound = integer(after)?.saturating_add(width.max(1));
        let value = match self.last.values(&Bump::new()).ok()? {
            [Value::Int(last)] => Value::Int(bound.try_into().ok().filter(|it| it < last)?),
            [Value::UInt(last)] => Value::UInt(bound.try_into().ok().filter(|it| it < last)?),
            _ => return None,
        };
        Some(PackedRow::new([value]))
    }
}

fn integer(key: &PackedRow) -> Option<i128> {
    match key.values(&Bump::new()).ok()? {
        [Value::Int(number)] => Some((*number).into()),
        [Value::UInt(number)] => Some((*number).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use towpath_core::format::testing::orders;

    const ROWS: usize = 20;

    /// Splits these sorted keys as a server would. Returns the keys in each range, and the number of searches.
    fn split(keys: &[i128], is_signed: bool) -> (Vec<Vec<i128>>, usize) {
        let pack = |key: &i128| {
            PackedRow::new([match is_signed {
                true => Value::Int((*key).try_into().unwrap()),
                false => Value::UInt((*key).try_into().unwrap()),
            }])
        };
        let within = |after: &PackedRow, until: &PackedRow| -> Vec<i128> {
            let bounds = integer(after).unwrap() + 1..=integer(until).unwrap();
            (keys.iter().copied().filter(|it| bounds.contains(it))).collect()
        };
        let (first, last) = (pack(&keys[0]), pack(&keys[keys.len() - 1]));
        let mut splitter = Splitter::new(orders(), "i".into(), first, last.clone());
        let (mut ranges, mut searches) = (Vec::new(), 0);
        while let Some(job) = splitter.next(ROWS, false) {
            match job {
                Job::Split { after, rows, .. } => {
                    assert!(splitter.next(ROWS, false).is_none());
                    splitter.found(within(&after, &last).get(rows - 1).map(pack), rows);
                    searches += 1;
                }
                Job::Range(range) => {
                    let until = range.until.as_ref().unwrap_or(&last);
                    let found = within(range.after.as_ref().unwrap(), until);
                    splitter.measure(&range, found.len());
                    ranges.push(found);
                }
                _ => unreachable!(),
            }
        }
        (ranges, searches)
    }

    #[test]
    fn ranges_cover_skewed_and_sparse_keys_once_and_are_few() {
        let mut rng = Rng::with_seed(1);
        for round in 0..300 {
            let is_signed = round % 2 == 0;
            let lowest = if is_signed { i64::MIN.into() } else { 0 };
            let mut keys = vec![lowest];
            let runs = rng.usize(1..6);
            for _ in 0..runs {
                let (step, jitter) = (1 << rng.u32(..52), rng.i128(1..4));
                for _ in 0..rng.usize(..200) {
                    keys.push(keys[keys.len() - 1] + step * rng.i128(1..=jitter));
                }
            }
            keys.extend(rng.bool().then_some(lowest + i128::from(u64::MAX)));
            let (ranges, _) = split(&keys, is_signed);
            assert_eq!(ranges.concat(), keys[1..], "round {round}");
            assert!(ranges.len() <= 2 * (keys.len() / ROWS + runs + 1));
        }
    }

    #[test]
    fn evenly_spaced_keys_need_only_two_searches() {
        let keys = Vec::from_iter((0..=1000).map(|n| 7 * n - 3000));
        let (ranges, searches) = split(&keys, true);
        assert_eq!(searches, 2);
        assert!(ranges.iter().all(|it| it.len() == ROWS));
    }
}
