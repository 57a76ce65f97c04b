//! Which transactions are shown. A bound never splits one.

use jiff::Timestamp;

use super::log::{Extent, FileOffset, Log};
use super::{InspectError, Result};
use towpath_core::model::{Gtid, GtidSet, Position};
use towpath_core::transaction::Group;

#[derive(Clone)]
pub enum Bound {
    /// In the first file for a start, and in the last for an end.
    Offset(u64),
    Position(Position),
    Time(Timestamp),
    /// Only for a start: these transactions are skipped.
    Gtids(GtidSet),
}

#[derive(Clone)]
pub struct Bounds {
    pub from: Option<Bound>,
    pub until: Option<Bound>,
    /// If there are any, only the transactions that they list.
    pub gtids: Vec<GtidSet>,
}

/// Bounds whose positions are resolved to the given files.
pub struct ResolvedBounds {
    bounds: Bounds,
    pub first: FileOffset,
    pub last: FileOffset,
}

/// Where a transaction lies, seen from the range between `from` and `until`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    Inside,
    After,
}

impl Bounds {
    pub(super) fn lists(&self, gtid: &Gtid) -> bool {
        self.gtids.iter().any(|set| set.names(gtid))
    }

    /// A bound in a file that is not given.
    pub(super) fn outside_of(&self, log: &Log) -> Option<&Position> {
        let mut edges = self.from.iter().chain(&self.until);
        edges.find_map(|edge| match edge {
            Bound::Position(it) if log.names().all(|name| *name != it.file) => Some(it),
            _ => None,
        })
    }

    pub(super) fn resolve(&self, log: &Log) -> Result<ResolvedBounds> {
        let last_file = log.names().count().saturating_sub(1);
        let mark = |edge: &Option<Bound>, file, open| match edge {
            Some(Bound::Offset(offset)) => Ok((file, *offset)),
            Some(Bound::Position(position)) => find(position, log),
            _ => Ok((file, open)),
        };
        Ok(ResolvedBounds {
            first: mark(&self.from, 0, 0)?,
            last: mark(&self.until, last_file, u64::MAX)?.min((last_file, log.last_length())),
            bounds: self.clone(),
        })
    }
}

/// A position in a file that is not given lies between those that are.
fn find(position: &Position, log: &Log) -> Result<FileOffset> {
    let mut mark = None;
    for (index, name) in log.names().enumerate() {
        match name.partial_cmp(&position.file) {
            Some(order) if order.is_eq() => return Ok((index, position.offset)),
            Some(order) if order.is_gt() => return Ok((index, 0)),
            Some(_) => mark = Some((index, u64::MAX)),
            None => {}
        }
    }
    mark.ok_or_else(|| {
        InspectError::Usage(format!(
            "{position} is not in the log of the given files; use one of their names, or the offset alone"
        ))
    })
}

impl ResolvedBounds {
    /// Times do not always rise along a log, so this compares each transaction's own time.
    pub fn side(&self, group: &Group, extent: &Extent) -> Side {
        let Bounds { from, until, .. } = &self.bounds;
        let gtid = group.transaction.gtid.as_ref();
        let is_before =
            |time: &Timestamp| i128::from(group.micros()) < time.as_microsecond().into();
        let is_early = match from {
            Some(Bound::Time(time)) => is_before(time),
            Some(Bound::Gtids(set)) => gtid.is_some_and(|gtid| set.contains(gtid)),
            _ => extent.end <= self.first,
        };
        let is_late = match until {
            Some(Bound::Time(time)) => !is_before(time),
            _ => extent.end > self.last,
        };
        match (is_early, is_late) {
            (true, _) => Side::Before,
            (false, false) => Side::Inside,
            (false, true) => Side::After,
        }
    }

    /// Whether `--gtids` lets the transaction through.
    pub fn admits(&self, group: &Group) -> bool {
        let gtid = group.transaction.gtid.as_ref();
        self.bounds.gtids.is_empty() || gtid.is_some_and(|gtid| self.bounds.lists(gtid))
    }
}
