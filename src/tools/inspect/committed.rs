//! Finds the rows that a transaction commits: its own, or for XA those of an earlier prepare.

use std::collections::BTreeMap;

use super::Result;
use super::log::{Bodies, Log, ReadCursor};
use super::scan::{Scan, Scanned};
use towpath_core::binlog::{self, Event};
use towpath_core::transaction::Outcome;

/// A transaction that is no XA PREPARE.
pub struct Ended {
    pub last: Scanned,
    pub prepared: Option<Scanned>,
}

impl Ended {
    /// The part of the log that has the rows, if they were committed and can be read.
    pub fn rows(&self) -> Option<&Scanned> {
        match self.last.group.outcome {
            Outcome::Commit => Some(&self.last),
            Outcome::XaCommit(_) => self.prepared.as_ref(),
            Outcome::Rollback | Outcome::XaRollback(_) | Outcome::XaPrepare(_) => None,
        }
    }

    /// Describes an XA transaction that was prepared before the first file.
    pub fn missing_rows(&self) -> Option<String> {
        let (Outcome::XaCommit(id), None) = (&self.last.group.outcome, &self.prepared) else {
            return None;
        };
        let position = &self.last.group.transaction.start;
        Some(format!(
            "XA transaction {id} commits at {position}, but its rows are in an earlier file; give that one too, or for a server an earlier --from"
        ))
    }
}

/// The XA transactions that are prepared, by their ids.
#[derive(Default)]
pub struct Prepared(BTreeMap<String, Scanned>);

impl Prepared {
    pub fn next(&mut self, scan: &mut Scan) -> Result<Option<Ended>> {
        loop {
            scan.looks_back = !self.0.is_empty();
            let Some(last) = scan.next()? else {
                return Ok(None);
            };
            let prepared = match &last.group.outcome {
                Outcome::XaPrepare(id) => {
                    self.0.insert(id.clone(), last);
                    continue;
                }
                Outcome::XaCommit(id) | Outcome::XaRollback(id) => self.0.remove(id),
                Outcome::Commit | Outcome::Rollback => None,
            };
            return Ok(Some(Ended { last, prepared }));
        }
    }

    pub fn warn_of_undecided(&self) {
        for (id, logged) in self.0.iter().filter(|(_, logged)| logged.is_selected) {
            let position = &logged.group.transaction.start;
            tracing::warn!(
                "XA transaction {id} at {position} is still prepared at the end, so its rows are left out"
            );
        }
    }
}

/// Reads a transaction again, without the rows that a savepoint rolled back.
pub fn replay(
    log: &mut Log,
    rows: &Scanned,
    mut visit: impl FnMut(&Event<'_>, &ReadCursor) -> Result<()>,
) -> Result<()> {
    let (mut undone, mut number) = (rows.group.undone.as_slice(), 0);
    log.replay(&rows.extent, Bodies::Read, |event, place| {
        if binlog::is_rows_event(event.header.kind) {
            undone = &undone[undone.partition_point(|range| range.end <= number)..];
            let is_undone = undone.first().is_some_and(|range| range.contains(&number));
            number += 1;
            if is_undone {
                return Ok(());
            }
        }
        visit(event, place)
    })
}
