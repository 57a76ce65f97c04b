//! Turns a finished read into batches for the sink, and updates the progress for each.

use std::sync::Arc;

use bumpalo::Bump;

use super::job::{Job, MAX_COUNTED_ROWS, ReadResult};
use super::query::{describe_key, row_key};
use super::reader::{Chunk, Description};
use super::window::Window;
use crate::sink::CopyStart;
use crate::state::{Backfill, TableCopy};
use towpath_core::binlog::Result;
use towpath_core::copied::{CopyPlan, PackedRow, Piece};
use towpath_core::format::Output;
use towpath_core::model::{CopyKind, Table};

/// One transaction for the sink, small enough for one batch.
pub struct BackfillBatch {
    pub kind: CopyKind,
    pub content: Content,
    /// The progress to save in the checkpoint after this batch.
    pub progress: Backfill,
}

pub enum Content {
    Start(Box<CopyStart>),
    Rows(Arc<CopyPlan>, Piece),
    End(Arc<Table>),
}

pub struct BatchBuilder<'a> {
    pub window: &'a Window,
    pub output: &'a Output,
    /// Of the copy's batches. Those of a repair have their own.
    pub kind: CopyKind,
    pub progress: Backfill,
    pub batches: Vec<BackfillBatch>,
}

impl BatchBuilder<'_> {
    pub fn pack(&mut self, job: &Job, found: ReadResult) -> Result<()> {
        let Some(table) = job.table() else {
            return Ok(());
        };
        let examined = found.examined() as u64;
        if let Some(description) = found.description {
            self.start(table, description);
        }
        let Some(chunk) = found.chunk else {
            return Ok(());
        };
        if self.kind == CopyKind::Conditional {
            self.update(|copy| *copy.examined.get_or_insert(0) += examined);
        }
        let ends_result = chunk.ends_result;
        match job {
            Job::Repair {
                rows,
                former_shard: Some(shard),
                end,
                ..
            } => {
                self.delete_all(chunk.plan.of_former_shard(shard), rows, *end);
                return Ok(());
            }
            Job::Repair {
                rows,
                topic_key,
                end,
                ..
            } => return self.repair(chunk, rows, topic_key, *end),
            Job::Announce { .. } | Job::Range(_) => {
                self.update(|copy| copy.last = found.last);
                self.rows(chunk, Some(&row_key(table)))?;
                let until = match job {
                    Job::Range(range) => found.bound.or_else(|| range.until.clone()),
                    _ => found.bound,
                };
                self.update(|copy| match until {
                    _ if !found.is_complete => {}
                    Some(until) => copy.after = Some(until),
                    None => copy.is_scanned = true,
                });
            }
            Job::Moved(_, keys) => {
                self.rows(chunk, None)?;
                self.update(|copy| drop(Arc::make_mut(&mut copy.moved).drain(..keys.len())));
            }
            _ => {
                self.rows(chunk, None)?;
                self.update(|copy| copy.is_scanned = ends_result);
            }
        }
        let is_done = |copy: &TableCopy| copy.is_scanned && copy.moved.is_empty();
        if self.progress.current.as_ref().is_some_and(is_done)
            && let Some(done) = self.progress.end_current()
        {
            tracing::info!("copied {} rows of {}", done.rows, done.table);
            self.add(self.kind, Content::End(table.clone()));
        }
        Ok(())
    }

    fn start(&mut self, table: &Arc<Table>, description: Description) {
        let estimated_rows = description.estimated_rows;
        if let Some(earlier) = self.progress.current.as_ref().filter(|it| it.rows > 0) {
            tracing::warn!(
                "the copy of {} restarts, so {} rows that were sent will be repeated",
                table.name,
                earlier.rows
            );
        }
        let is_whole = self.kind == CopyKind::Backfill;
        let what = if is_whole {
            ""
        } else {
            "the matching rows of "
        };
        tracing::info!(
            "copying {what}{}, of about {estimated_rows} rows",
            table.name
        );
        self.progress.current = Some(TableCopy {
            is_announced: true,
            key: describe_key(table),
            estimated_rows,
            arrivals: (is_whole && estimated_rows <= MAX_COUNTED_ROWS).then_some(0),
            examined: (!is_whole).then_some(0),
            ..TableCopy::new(table.name.clone())
        });
        let start = CopyStart {
            table: table.clone(),
            create_table: description.create_table,
        };
        self.add(self.kind, Content::Start(Box::new(start)));
    }

    /// If `key` is given, the rows are sorted by it, and a restart can resume after any piece.
    fn rows(&mut self, chunk: Chunk, key: Option<&[usize]>) -> Result<()> {
        for piece in chunk.pieces {
            if let Some((key, last)) = key.zip(piece.entries().last()) {
                let after = chunk.plan.bookmark(last, key)?;
                self.update(|copy| copy.after = Some(after));
            }
            let piece = self.window.reconcile(&chunk.plan, piece)?;
            self.update(|copy| {
                copy.rows += piece.rows as u64;
                copy.arrivals.take_if(|_| copy.rows > MAX_COUNTED_ROWS);
            });
            self.progress.rows_copied += piece.rows as u64;
            self.add(self.kind, Content::Rows(chunk.plan.clone(), piece));
        }
        Ok(())
    }

    /// Sends deletes first, because a consumer that ignores case may treat a deleted key as equal to an existing one.
    fn repair(
        &mut self,
        chunk: Chunk,
        wanted: &[PackedRow],
        topic_key: &[usize],
        end: u64,
    ) -> Result<()> {
        let (Chunk { plan, pieces, .. }, window) = (chunk, self.window);
        let pieces = self.published(&plan, pieces)?;
        let deletes = window.deletes(&plan, &pieces, wanted, topic_key);
        let upserts = pieces.into_iter().map(|it| window.reconcile(&plan, it));
        for piece in std::iter::once(deletes).chain(upserts) {
            self.add(CopyKind::Repair, Content::Rows(plan.clone(), piece?));
        }
        self.advance_repair(end);
        Ok(())
    }

    fn delete_all(&mut self, plan: CopyPlan, rows: &[PackedRow], end: u64) {
        let mut deletes = Piece::default();
        rows.iter().for_each(|row| deletes.push_delete(row));
        self.add(CopyKind::Repair, Content::Rows(plan.into(), deletes));
        self.advance_repair(end);
    }

    fn advance_repair(&mut self, end: u64) {
        if let Some(repair) = &mut self.progress.repair {
            repair.offset = end;
        }
    }

    /// For a repair, a row that the row filter leaves out does not exist. The encoder reports a row that it fails for.
    fn published(&self, plan: &CopyPlan, pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        let router = self.output.router().ok();
        let Some(filter) = router.and_then(|it| it.row_filter(plan.table())) else {
            return Ok(pieces);
        };
        let mut arena = Bump::new();
        let filter_piece = |piece: Piece| {
            let mut kept = Piece::default();
            for entry in piece.entries() {
                arena.reset();
                if filter
                    .accepts(plan.decode(entry, &arena)?.row())
                    .unwrap_or(true)
                {
                    kept.push(entry);
                }
            }
            Ok(kept)
        };
        pieces.into_iter().map(filter_piece).collect()
    }

    fn update(&mut self, change: impl FnOnce(&mut TableCopy)) {
        self.progress.current.as_mut().map(change);
    }

    fn add(&mut self, kind: CopyKind, content: Content) {
        if !matches!(&content, Content::Rows(_, piece) if piece.rows == 0) {
            self.batches.push(BackfillBatch {
                kind,
                content,
                progress: self.progress.clone(),
            });
        }
    }
}
