//! Packs committed transactions into batches. They grow under load, and leave at once when the source has no more.

use std::sync::Arc;

use super::sink_worker::SinkQueue;
use crate::backfill::{Content, Copier};
use crate::error::{PipelineError, Result};
use crate::sink::{Batch, Item, Suspects};
use crate::state::{Backfill, Checkpoint};
use towpath_core::binlog::{self, RowPlan};
use towpath_core::model::{
    CopyKind, Framing, LogFile, Origin, SourcePosition, Statement, Transaction,
};
use towpath_core::transaction::EventBuffer;

const BATCH_BYTES: usize = 128 << 10;

/// A committed transaction, with every definition that it needs.
pub struct Committed {
    pub transaction: Transaction,
    pub statements: Vec<Statement>,
    pub plans: Vec<Arc<RowPlan>>,
    pub events: EventBuffer,
    /// For XA, not the file of the commit.
    pub file_of_events: LogFile,
}

pub struct Batcher {
    pub sink: Box<dyn SinkQueue>,
    batch: Batch,
    /// While there are any, each transaction gets its own batch. So all before the one that fails are delivered.
    suspects: Option<Suspects>,
}

impl Batcher {
    pub fn new(sink: Box<dyn SinkQueue>, suspects: Option<Suspects>) -> Self {
        Self {
            sink,
            batch: Batch::default(),
            suspects,
        }
    }

    /// Whether to `flush` now that a transaction is complete. A batch that ends a long one goes at once, since only
    /// batches that end between transactions carry a checkpoint.
    pub fn is_due(&self) -> bool {
        self.suspects.is_some()
            || self.batch.continues.is_some()
            || self.batch.weight() >= BATCH_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.batch.items.is_empty()
    }

    /// Whether the sink failed on this transaction before.
    pub fn is_suspect(&self, transaction: &Transaction) -> bool {
        matches!(&self.suspects, Some(Suspects::UpTo(last)) if *last == transaction.place())
    }

    /// Whether every suspect has been added. A position is never passed: a copied row that failed there can come again later.
    pub fn has_passed_suspects(&self) -> bool {
        self.suspects == Some(Suspects::Next(0))
    }

    fn begin(&mut self, transaction: Arc<Transaction>) {
        if let Some(Suspects::Next(count) | Suspects::NextOrCopied(count)) = &mut self.suspects {
            *count = count.saturating_sub(1);
        }
        self.batch.items.push(Item::Begin(transaction));
    }

    /// Also lets the copier observe the transaction.
    pub async fn add(
        &mut self,
        committed: Committed,
        copier: &mut Copier<'_>,
        backfill: &mut Backfill,
    ) -> Result<()> {
        let Committed {
            transaction,
            statements,
            plans,
            events,
            file_of_events,
        } = committed;
        for statement in &statements {
            copier.observe_statement(statement, backfill);
        }
        let transaction = Arc::new(transaction);
        self.begin(transaction.clone());
        self.batch.items.extend(
            statements
                .into_iter()
                .map(|statement| Item::Statement(Box::new(statement))),
        );
        let mut events = events.replay().map_err(PipelineError::SpillRead)?;
        loop {
            let start = self.batch.bytes.len();
            let Some(event) = events
                .next_into(&mut self.batch.bytes)
                .map_err(PipelineError::SpillRead)?
            else {
                break;
            };
            let body = start..self.batch.bytes.len();
            let origin = Origin {
                start: file_of_events.at(event.offset),
                length: event.length,
                seconds: event.seconds,
                server_id: event.server_id,
            };
            self.batch.items.push(if binlog::is_rows_event(event.kind) {
                let plan = plans.get(event.table as usize).ok_or_else(|| {
                    PipelineError::SpillRead(std::io::ErrorKind::InvalidData.into())
                })?;
                copier.observe_rows(plan, event.kind, &self.batch.bytes[body.clone()], backfill);
                Item::Rows {
                    plan: plan.clone(),
                    event_kind: event.kind,
                    body,
                    origin,
                }
            } else {
                let sql = binlog::original_sql(event.kind, &self.batch.bytes[body]);
                Item::Statement(Box::new(Statement::original(origin, sql)))
            });
            if self.is_full() {
                self.send(Some(transaction.clone())).await?;
            }
        }
        self.batch.items.push(Item::Commit);
        Ok(())
    }

    /// A short transaction may exceed the limit, so that its batch ends with a checkpoint.
    fn is_full(&self) -> bool {
        let limit = match self.batch.continues {
            Some(_) => BATCH_BYTES,
            None => 2 * BATCH_BYTES,
        };
        self.batch.weight() >= limit
    }

    /// Takes over an item of `transaction` from another batch, which has these `bytes`.
    pub async fn append(
        &mut self,
        mut item: Item,
        bytes: &mut Vec<u8>,
        transaction: &Arc<Transaction>,
    ) -> Result<()> {
        let body = match &mut item {
            Item::Begin(transaction) => {
                self.begin(transaction.clone());
                return Ok(());
            }
            Item::Rows { body, .. } | Item::Copied { body, .. } => body,
            _ => {
                self.batch.items.push(item);
                return Ok(());
            }
        };
        // A large body is not copied.
        if body.len() >= BATCH_BYTES && body.end == bytes.len() {
            if !self.batch.bytes.is_empty() {
                self.send(Some(transaction.clone())).await?;
            }
            self.batch.bytes = std::mem::take(bytes);
        } else {
            let start = self.batch.bytes.len();
            self.batch.bytes.extend_from_slice(&bytes[body.clone()]);
            *body = start..self.batch.bytes.len();
        }
        self.batch.items.push(item);
        // As in `add_copied`, copied rows are never apart from their checkpoint.
        if self.is_full() && transaction.copy.is_none() {
            self.send(Some(transaction.clone())).await?;
        }
        Ok(())
    }

    /// `checkpoint` is the state after the transaction that was added last.
    pub fn mark(&mut self, checkpoint: &Checkpoint) {
        if let Some(index) = self.batch.items.len().checked_sub(1) {
            self.batch.commits.push((index, checkpoint.clone().into()));
        }
    }

    /// As a transaction of its own, at `position`.
    pub fn add_copied(
        &mut self,
        kind: CopyKind,
        content: Content,
        SourcePosition { source, position }: SourcePosition,
        executed_gtids: Option<Arc<str>>,
    ) {
        let seconds = u32::try_from(jiff::Timestamp::now().as_second()).unwrap_or(u32::MAX);
        let transaction = Transaction {
            start: position.clone(),
            end_offset: position.offset,
            begin_offset: None,
            framing: Framing {
                begin_seconds: seconds,
                commit_offset: position.offset,
                ..Framing::default()
            },
            gtid: None,
            executed_gtids,
            seconds,
            commit_micros: None,
            source,
            server_id: 0,
            thread_id: None,
            xid: None,
            has_rows: true,
            copy: Some(kind),
        };
        let item = match content {
            Content::Start(start) => Item::CopyStart(start),
            Content::End(table) => Item::CopyEnd(table),
            Content::Rows(plan, piece) => {
                let start = self.batch.bytes.len();
                match start {
                    0 => self.batch.bytes = piece.bytes,
                    _ => self.batch.bytes.extend(piece.bytes),
                }
                let origin = Origin {
                    start: position.clone(),
                    length: 0,
                    seconds,
                    server_id: 0,
                };
                let body = start..self.batch.bytes.len();
                Item::Copied { plan, body, origin }
            }
        };
        self.begin(Arc::new(transaction));
        self.batch.items.extend([item, Item::Commit]);
    }

    /// `checkpoint` is the state after all that was added.
    pub async fn flush(&mut self, checkpoint: Checkpoint) -> Result<()> {
        if let Some(Suspects::NextOrCopied(count)) = self.suspects
            && checkpoint.progress.backfill.current.is_none()
        {
            self.suspects = Some(Suspects::Next(count));
        }
        self.batch.checkpoint = Some(checkpoint);
        self.send(None).await
    }

    async fn send(&mut self, continues: Option<Arc<Transaction>>) -> Result<()> {
        let expected = self.batch.bytes.len().min(2 * BATCH_BYTES);
        let next = Batch {
            continues,
            bytes: Vec::with_capacity(expected + expected / 8),
            items: Vec::with_capacity(self.batch.items.len() * 9 / 8),
            ..Batch::default()
        };
        Ok(self
            .sink
            .send(std::mem::replace(&mut self.batch, next))
            .await?)
    }
}
