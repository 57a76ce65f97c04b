//! Updates the copy from the stream's transactions. Each transaction passes through here before it is sent.

use std::sync::Arc;

use tokio::time::Instant;

use super::{Copier, audit};
use crate::backfill::query::row_key;
use crate::backfill::schedule;
use crate::backfill::window::{self, is_partial};
use crate::state::{Backfill, TableCopy};
use towpath_core::binlog::{DecodeError, RowPlan, Rows};
use towpath_core::copied::PackedRow;
use towpath_core::model::{Change, Statement, Table, overlay, same_name};

/// Above these limits the copy starts again, because the checkpoint must stay small.
const MAX_MOVED_KEYS: usize = 5000;
const MAX_MOVED_BYTES: usize = 256 << 10;
const MAX_XA_IDS: usize = 256;

impl Copier<'_> {
    pub fn observe_xa_commit(&mut self, id: &str) {
        if self.xa_ids.len() == MAX_XA_IDS {
            self.xa_ids.drain(..MAX_XA_IDS / 2);
        }
        self.xa_ids.push((id.to_owned(), Instant::now()));
    }

    pub fn observe_statement(&mut self, statement: &Statement, backfill: &mut Backfill) {
        for target in &statement.targets {
            if schedule::is_harmless(statement.kind, target) {
                continue;
            }
            schedule::follow_ddl(backfill, statement.kind, target);
            self.has_seen_ddl = true;
            for read in self.pending.iter_mut().chain(&mut self.ahead) {
                if schedule::concerns(target, read.job.name()) {
                    read.window.invalidate();
                }
            }
            if (self.splitter.as_ref()).is_some_and(|it| schedule::concerns(target, &it.table.name))
            {
                self.forget_ranges();
            }
            if (self.open_snapshot.as_ref())
                .is_some_and(|(it, _)| schedule::concerns(target, &it.name))
            {
                self.abandon();
            }
        }
    }

    /// Does not report an event that cannot be decoded, because the sink does.
    pub fn observe_rows(&mut self, plan: &RowPlan, kind: u8, body: &[u8], backfill: &mut Backfill) {
        let logged = plan.table();
        let reads = self.pending.iter_mut().chain(&mut self.ahead);
        let mut reads = reads.filter(|it| *it.job.name() == logged.name).peekable();
        let mut copy = (backfill.current.as_mut()).filter(|it| it.table == logged.name);
        if reads.peek().is_none() && copy.is_none() {
            return;
        }
        // Decoded text does not always encode back to the bytes that find the row.
        let stored = plan.with_stored_text();
        let Ok(rows) = Rows::new(&stored, kind, body) else {
            return reads.for_each(|it| it.window.invalidate());
        };
        if let Some(copy) = &mut copy {
            audit::count_arrivals(copy, &rows, &mut self.arena);
        }
        if let Some(copy) = copy.take_if(|it| it.is_announced && rows.is_partial_update()) {
            let key = row_key(logged);
            _ = rows.peek(&mut self.arena, |change| {
                note_move(copy, change, &key);
                Ok::<_, DecodeError>(())
            });
            if !copy.is_announced {
                return reads.for_each(|it| it.window.invalidate());
            }
        }
        let mut used = 0;
        for read in reads {
            let window = &mut read.window;
            // Or else a huge row would be copied once for each read.
            used += window.bytes() + body.len();
            if read.is_ahead && used > window::MAX_BYTES {
                window.invalidate();
            }
            let Some(table) = read.job.table().filter(|_| !window.is_invalid()) else {
                continue;
            };
            if !Arc::ptr_eq(table, logged) && !has_same_columns(table, logged) {
                if !read.is_ahead {
                    self.needs_definition = Some(logged.name.clone());
                }
                window.invalidate();
            } else if (rows.peek(&mut self.arena, |change| window.record(change))).is_err() {
                window.invalidate();
            }
        }
        let in_turn = (self.pending.as_ref().map(|it| &it.window))
            .or(self.open_snapshot.as_ref().map(|(_, window)| window));
        window::share_budget(in_turn, self.ahead.iter_mut().map(|it| &mut it.window));
    }
}

fn has_same_columns(a: &Table, b: &Table) -> bool {
    let mut pairs = a.columns.iter().zip(&b.columns);
    a.columns.len() == b.columns.len() && pairs.all(|(a, b)| same_name(&a.name, &b.name))
}

/// Records the new key of a partly logged row, because the row may have left the range that is still to be read.
fn note_move(copy: &mut TableCopy, change: Change<'_>, key: &[usize]) {
    let Change::Update { before, after } = change else {
        return;
    };
    let after = overlay(before, after);
    let [old, new] = [before, &after].map(|row| PackedRow::key_of(row, key));
    let is_sent = || copy.is_scanned && !copy.moved.contains(&old);
    if old == new || !is_partial(&after) || !copy.is_announced || is_sent() {
        return;
    }
    let moved = Arc::make_mut(&mut copy.moved);
    moved.push(new);
    let bytes: usize = moved.iter().map(|key| key.as_bytes().len()).sum();
    if moved.len() > MAX_MOVED_KEYS || bytes > MAX_MOVED_BYTES {
        tracing::warn!(
            "copying {} again, as many keys changed and the log does not hold whole rows; set binlog_row_image=FULL",
            copy.table
        );
        *copy = TableCopy::new(copy.table.clone());
    }
}
