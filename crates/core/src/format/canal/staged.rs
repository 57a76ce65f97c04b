//! The rows of one event, encoded but not yet in messages.

use std::ops::Range;

use crate::format::encode::event::oversized_row;
use crate::format::{Oversized, Result};
use crate::large;
use crate::model::{Change, Operation};
use crate::route::{Partition, Partitioner, Route};

#[derive(Default)]
pub struct Staged {
    pub data: Vec<u8>,
    /// Used by `canal-json` only.
    pub old: Vec<u8>,
    pub rows: Vec<StagedRow>,
    /// Whether a key may move to another partition within these rows. If so, the rows keep their order, so that the
    /// records' sequence numbers show it.
    pub has_move: bool,
}

pub struct StagedRow {
    pub operation: Operation,
    pub partition: Partition,
    pub data: Range<usize>,
    pub old: Range<usize>,
    /// Set where the row may not fit a message even on its own.
    pub oversized: Option<Box<Oversized>>,
}

impl Staged {
    pub fn clear(&mut self) {
        large::clear(&mut self.data);
        large::clear(&mut self.old);
        self.rows.clear();
        self.has_move = false;
    }

    /// `write` appends to `data` and `old`. `room` is the number of bytes that a message has for both.
    pub fn add(
        &mut self,
        route: &Route,
        change: Change<'_>,
        partition: Partition,
        room: usize,
        write: impl FnOnce(&mut Vec<u8>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (data_start, old_start) = (self.data.len(), self.old.len());
        write(&mut self.data, &mut self.old)?;
        let (data, old) = (data_start..self.data.len(), old_start..self.old.len());
        // A row filter can turn one event's updates into a delete and an insert of the same key.
        let follows_other = |last: &StagedRow| last.operation != change.operation();
        self.has_move |= route.row_filter.is_some()
            && route.hashes_rows_as_canal()
            && self.rows.last().is_some_and(follows_other);
        self.has_move = self.has_move || is_move(route, change);
        self.rows.push(StagedRow {
            operation: change.operation(),
            partition,
            oversized: (data.len() + old.len() > room).then(|| oversized_row(route, change.row())),
            data,
            old,
        });
        Ok(())
    }

    /// Keeps the order within each partition.
    pub fn group_by_partition(&mut self) {
        if self.has_move {
            return;
        }
        self.rows.sort_unstable_by_key(|row| {
            let (Partition::Fixed(number) | Partition::Hashed(number)) = row.partition;
            (number, row.data.start)
        });
    }
}

/// The columns that choose a row's partition under Canal's hash.
pub fn hashed_columns(route: &Route) -> impl Iterator<Item = &usize> {
    let columns = match &route.partitioner {
        Partitioner::Canal { columns, .. } => &columns[..],
        _ => &[],
    };
    columns.iter().chain(&route.partition_columns)
}

fn is_move(route: &Route, change: Change<'_>) -> bool {
    let Change::Update { before, after } = change else {
        return false;
    };
    let mut placing = hashed_columns(route).chain(&route.primary_key);
    route.hashes_rows_as_canal() && placing.any(|at| before[*at] != after[*at])
}
