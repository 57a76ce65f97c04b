//! Runs a format over a batch.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Batch, Item, Result, SinkError};
use crate::state::Checkpoint;
use towpath_core::binlog::Rows;
use towpath_core::copied::CopiedRows;
use towpath_core::format::{Encoder, FormatError, Records};
use towpath_core::model::{CopyKind, CopyMark, Transaction};

/// Tiny rows can grow several hundred times in a wordy format, so a batch's records leave in pieces of about this size.
pub const PIECE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Encoded {
    pub records: Records,
    pub spans: Vec<Span>,
    pub ends_batch: bool,
    pub checkpoint: Option<Checkpoint>,
}

/// One transaction's records in this piece: those from the previous span's end to `end`.
pub struct Span {
    pub transaction: Arc<Transaction>,
    pub end: usize,
    pub commits: bool,
    /// From `Batch::commits`.
    pub checkpoint: Option<Box<Checkpoint>>,
}

impl Encoded {
    fn end_span(
        &mut self,
        transaction: Option<Arc<Transaction>>,
        commits: bool,
        checkpoint: Option<Box<Checkpoint>>,
    ) {
        let end = self.records.list.len();
        self.spans.extend(transaction.map(|transaction| Span {
            transaction,
            end,
            commits,
            checkpoint,
        }));
    }
}

/// What is left to encode of a batch.
pub struct Job {
    batch: Batch,
    /// Counts the batches that have changes, from 1.
    number: u64,
    /// Whether this encoder also had the batch before.
    follows_on: bool,
    next_item: usize,
    commits: VecDeque<(usize, Box<Checkpoint>)>,
}

impl Job {
    pub fn new(mut batch: Batch, number: u64, follows_on: bool) -> Self {
        Self {
            commits: std::mem::take(&mut batch.commits).into(),
            batch,
            number,
            follows_on,
            next_item: 0,
        }
    }

    /// Fills `out`, which is empty, with the next piece. Returns the rest of the job, which is for the same encoder.
    pub fn encode(mut self, format: &mut dyn Encoder, out: &mut Encoded) -> Result<Option<Self>> {
        let blame = |transaction: &Transaction, cause| match transaction.copy {
            Some(_) => SinkError::Copied(cause),
            None => SinkError::Format {
                position: transaction.place(),
                cause: Box::new(cause),
            },
        };
        let piece_bytes = crate::memory::share(PIECE_BYTES);
        let mut open = self.batch.continues.take();
        if self.next_item == 0 {
            format.start_batch(self.number);
            if let Some(transaction) = open.as_ref().filter(|_| !self.follows_on) {
                format
                    .begin(transaction, &mut out.records)
                    .map_err(|cause| blame(transaction, cause))?;
            }
        }
        while let Some(item) = self.batch.items.get(self.next_item) {
            let index = self.next_item;
            self.next_item += 1;
            if let Item::Begin(transaction) = item {
                open = Some(transaction.clone());
            }
            let Some(transaction) = &open else { continue };
            encode_item(
                format,
                item,
                transaction,
                &self.batch.bytes,
                &mut out.records,
            )
            .map_err(|cause| blame(transaction, cause))?;
            if let Item::Commit = item {
                let state = self.commits.pop_front_if(|(at, _)| *at == index);
                out.end_span(open.take(), true, state.map(|(_, state)| state));
            }
            // Without a piece for the last commit, a batch with a huge row is freed before its record is sent.
            let is_at_the_end =
                || matches!(self.batch.items[self.next_item..], [] | [Item::Commit]);
            if out.records.bytes.len() >= piece_bytes && !is_at_the_end() {
                out.end_span(open.clone(), false, None);
                self.batch.continues = open;
                return Ok(Some(self));
            }
        }
        out.end_span(open, false, None);
        out.ends_batch = true;
        out.checkpoint = self.batch.checkpoint;
        if let Some(checkpoint) = &mut out.checkpoint {
            let counters = &mut checkpoint.progress.counters;
            counters.commit_ts = format.raise_commit_ts(counters.commit_ts);
        }
        Ok(None)
    }
}

fn encode_item(
    format: &mut dyn Encoder,
    item: &Item,
    transaction: &Transaction,
    bytes: &[u8],
    records: &mut Records,
) -> Result<(), FormatError> {
    match item {
        Item::Begin(_) => format.begin(transaction, records),
        Item::Rows {
            plan,
            event_kind,
            body,
            origin,
        } => {
            let rows = Rows::new(plan, *event_kind, &bytes[body.clone()]).map_err(|cause| {
                FormatError {
                    table: plan.table().name.clone(),
                    fault: cause.into(),
                }
            })?;
            format.rows(transaction, origin, &rows, records)
        }
        Item::Statement(statement) => format.statement(transaction, statement, records),
        // A consumer may take what comes between the marks for the whole table.
        Item::CopyStart(_) | Item::CopyEnd(_)
            if transaction.copy == Some(CopyKind::Conditional) =>
        {
            Ok(())
        }
        Item::CopyStart(start) => {
            format.copy_mark(transaction, CopyMark::Start, &start.table, records)
        }
        Item::Copied { plan, body, origin } => {
            let bytes = &bytes[body.clone()];
            format.rows(transaction, origin, &CopiedRows { plan, bytes }, records)
        }
        Item::CopyEnd(table) => format.copy_mark(transaction, CopyMark::End, table, records),
        Item::Commit => format.commit(transaction, records),
    }
}
