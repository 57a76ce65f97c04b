//! Groups batches into transactions on the target, each with its checkpoint.

use std::time::{Duration, Instant};

use super::applier::BatchApplier;

use super::rows::Writer;

use super::settings::SystemZones;
use super::{Takeover, TargetError};
use crate::error_code::ErrorCode;
use crate::sink::{Batch, Item, Sink, SinkError, SinkStart};
use crate::state::{Acknowledged, Checkpoint};
use towpath_core::model::SourcePosition;

/// Under load, a transaction on the target ends at the first boundary after this much of the log, or this long.
const COMMIT_BYTES: usize = 4 << 20;
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

pub struct MysqlSink {
    applier: BatchApplier,
    acknowledged: Acknowledged,
    /// Whether each source transaction is committed alone, and applied row by row.
    isolates: bool,
    /// The state after all that was taken, while it is not committed and no transaction is open.
    ready: Option<Checkpoint>,
    uncommitted_bytes: usize,
    /// Source transactions, including one that is unfinished.
    uncommitted: u64,
    has_uncommitted_copy: bool,
    transaction_number: u64,
    position: Option<SourcePosition>,
    last_commit: Instant,
}

impl MysqlSink {
    pub fn open(
        session: Takeover,
        start: SinkStart,
        system_zones: SystemZones,
    ) -> Result<Self, TargetError> {
        let checkpoint = session.committed().cloned();
        let writer = Writer::new(session.script, start.isolates);
        let mut sink = Self {
            applier: BatchApplier::new(session.settings, writer, session.state, system_zones),
            acknowledged: start.acknowledged,
            isolates: start.isolates,
            ready: None,
            uncommitted_bytes: 0,
            uncommitted: 0,
            has_uncommitted_copy: false,
            transaction_number: 0,
            position: None,
            last_commit: Instant::now(),
        };
        // This gives the applier its catalog, and the sink its transaction number.
        sink.take(Batch {
            checkpoint,
            ..Batch::default()
        })?;
        sink.commit().map(|()| sink)
    }

    fn take(&mut self, mut batch: Batch) -> Result<(), TargetError> {
        // What came before must not wait for a long transaction, nor be committed by DDL without its checkpoint.
        let has_ddl = batch.items.iter().any(Item::is_ddl);
        if batch.checkpoint.is_none() || has_ddl {
            self.commit()?;
        }
        self.ready = None;
        self.uncommitted_bytes += batch.weight();
        self.applier.begin_batch(batch.checkpoint.as_ref());
        for item in &batch.items {
            if let Item::Begin(transaction) = item {
                self.position = transaction.copy.is_none().then(|| transaction.place());
                self.uncommitted += 1;
                self.has_uncommitted_copy |= transaction.copy.is_some();
            }
            if item.is_ddl() && self.uncommitted > 1 {
                return Err(TargetError::Unusable(ErrorCode::Defect.error(
                    "DDL came without a checkpoint before it; report this as a bug",
                )));
            }
            self.applier
                .apply(item, &batch.bytes)
                .map_err(|error| self.locate(error, !item.is_ddl()))?;
        }
        let Some(checkpoint) = batch.checkpoint.take() else {
            return Ok(());
        };
        self.applier.end_batch(&checkpoint);
        self.ready = Some(checkpoint);
        let is_due =
            self.uncommitted_bytes >= COMMIT_BYTES || self.last_commit.elapsed() >= COMMIT_INTERVAL;
        if is_due || has_ddl || self.isolates && self.uncommitted > 0 {
            self.commit()?;
        }
        Ok(())
    }

    /// Does nothing inside a source transaction.
    fn commit(&mut self) -> Result<(), TargetError> {
        let Some(mut checkpoint) = self.ready.take() else {
            return Ok(());
        };
        let number = &mut checkpoint.progress.counters.transaction;
        self.transaction_number = (self.transaction_number + self.uncommitted).max(*number);
        *number = self.transaction_number;
        if self.uncommitted > 0 || !self.applier.state.contents.holds(&checkpoint) {
            self.applier
                .drain()
                .map_err(|error| self.locate(error, true))?;
            self.applier.commit(&checkpoint)?;
        }
        self.acknowledged.publish(checkpoint);
        (self.uncommitted_bytes, self.last_commit) = (0, Instant::now());
        (self.uncommitted, self.has_uncommitted_copy) = (0, false);
        Ok(())
    }

    fn locate(&self, error: TargetError, is_among_rows: bool) -> TargetError {
        error.within(|cause| match self.position.clone() {
            _ if is_among_rows && !self.isolates => TargetError::InGroup {
                transactions: self.uncommitted.max(1),
                has_copied_rows: self.has_uncommitted_copy,
                cause,
            },
            Some(position) => TargetError::At { position, cause },
            None => TargetError::Copying(cause),
        })
    }
}

impl Sink for MysqlSink {
    fn send(&mut self, batch: Batch) -> Result<(), SinkError> {
        Ok(self.take(batch)?)
    }

    /// A position that moves by itself, past tables that are not followed, is written once a second.
    fn advance(&mut self) -> Result<bool, SinkError> {
        if self.uncommitted > 0 {
            self.commit()?;
        }
        Ok(false)
    }

    fn tick(&mut self) -> Result<(), SinkError> {
        if self.last_commit.elapsed() >= COMMIT_INTERVAL {
            self.commit()?;
        }
        Ok(self
            .applier
            .keep_alive()
            .map_err(|error| self.locate(error, true))?)
    }

    fn flush(&mut self) -> Result<(), SinkError> {
        Ok(self.commit()?)
    }
}
