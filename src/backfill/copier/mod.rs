//! Takes reads in turn, and returns the rows of each once the stream has passed its high watermark.

mod ahead;
mod audit;
mod choose;
mod observe;
mod pool;
mod thread;

use std::future::poll_fn;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bumpalo::Bump;
use tokio::time::Instant;

use super::Settings;
use super::batch::{BackfillBatch, BatchBuilder};
use super::job::{ChunkRead, Job, ReadResult};
use super::meter::describe_failure;
use super::method::Snapshot;
use super::pace::Pace;
use super::reader::TableReader;
use super::schedule::Sweep;
use super::split::Splitter;
use super::window::Window;
use crate::error_code::{Coded, ErrorCode};
use crate::mysql::MysqlError;
use crate::shell::shell_operands;
use crate::state::{Checkpoint, FailedCopy};
use pool::{Pool, Read};
use towpath_core::format::Output;
use towpath_core::model::{CopyKind, Table, TableName};
use towpath_core::route::Filter;
use towpath_core::schema::Lookup;

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error(
        "cannot copy {table}: {cause}. Fix that and start again, exclude the table with --exclude, or cancel the \
         copy with `towpath backfill --cancel {}`",
        shell_operands(&[table])
    )]
    Table { table: TableName, cause: String },
    #[error("cannot use the repair request {}: {cause}; remove it, and run `towpath verify --repair` again", path.display())]
    Request { path: PathBuf, cause: io::Error },
}

const DISCARDS_PER_WARNING: u32 = 20;

type Result<T, E = CopyError> = std::result::Result<T, E>;

/// Lives as long as one connection to one server. Everything that must last longer is in the checkpoint.
pub struct Copier<'a> {
    filter: &'a Filter,
    state_directory: &'a Path,
    output: &'a Output,
    /// Whether the format needs a value in each column of a deleted row.
    fills_deletes: bool,
    pool: Pool,
    pace: Pace,
    /// The read whose turn it is.
    pending: Option<Read>,
    /// Reads that began before their turn. The ranges among them are in key order.
    ahead: Vec<Read>,
    splitter: Option<Splitter>,
    sweep: Sweep,
    /// When `step` has more to do for `pending` or after it, even if no read ends and the stream stays where it is.
    next_step: Option<Instant>,
    /// A table whose open snapshot has more rows to read, and its changes since the snapshot was requested.
    open_snapshot: Option<(Arc<Table>, Window)>,
    /// The table that is being copied, if it has a key and yet cannot be read in ranges.
    needs_snapshot: Option<(Arc<Table>, Snapshot)>,
    /// How many consecutive reads were discarded.
    discarded_reads: u32,
    /// A table whose definition must be read from the server before anything else.
    needs_definition: Option<TableName>,
    /// The table whose definition was last read from the server, until a read of rows succeeds.
    redefined: Option<TableName>,
    /// Whether the stream has had DDL since the pending read began.
    has_seen_ddl: bool,
    /// XA transactions that no finished read has waited for, and when the stream passed their commit.
    xa_ids: Vec<(String, Instant)>,
    /// A repair request whose last correction has been returned by `step`.
    finished_repair: Option<PathBuf>,
    arena: Bump,
}

impl<'a> Copier<'a> {
    pub fn new(
        settings: Settings,
        filter: &'a Filter,
        state_directory: &'a Path,
        output: &'a Output,
        reader: TableReader,
    ) -> Self {
        Self {
            filter,
            state_directory,
            fills_deletes: output.kind.properties().needs_full_rows,
            output,
            pool: Pool::new(reader, settings.connections),
            pace: Pace::new(settings),
            pending: None,
            ahead: Vec::new(),
            splitter: None,
            sweep: Sweep::default(),
            next_step: None,
            open_snapshot: None,
            needs_snapshot: None,
            discarded_reads: 0,
            needs_definition: None,
            redefined: None,
            has_seen_ddl: false,
            xa_ids: Vec::new(),
            finished_repair: None,
            arena: Bump::new(),
        }
    }

    /// Cancels all reads, and closes their connections.
    pub fn abandon(&mut self) {
        (self.pending, self.open_snapshot) = (None, None);
        self.forget_read_ahead();
        self.pool.discard_snapshot();
        self.pool.close_idle(0);
    }

    /// Starts no read for this long.
    pub fn postpone(&mut self, delay: Duration) {
        self.pace.not_before = self.pace.not_before.max(Instant::now() + delay);
    }

    pub fn set_throttle(&mut self, throttle: super::Throttle) {
        self.pace.set_throttle(throttle);
    }

    pub fn is_backing_off(&self) -> bool {
        self.pace.is_backing_off()
    }

    pub fn take_finished_repair(&mut self) -> Option<PathBuf> {
        self.finished_repair.take()
    }

    /// The table whose snapshot is being sent. The stream must not pass a change to this table yet.
    pub fn held_table(&self) -> Option<&TableName> {
        match &self.pending {
            Some(pending) => (pending.job.blocks_stream() && !pending.window.is_invalid())
                .then(|| pending.job.name()),
            None => self.open_snapshot.as_ref().map(|(table, _)| &table.name),
        }
    }

    fn reads(&self) -> impl Iterator<Item = &Read> {
        self.pending.iter().chain(&self.ahead)
    }

    fn has_free_connection(&self) -> bool {
        self.reads().filter(|it| it.is_running()).count() < self.pool.capacity()
    }

    fn can_start(&self) -> bool {
        self.open_snapshot.is_some() || self.has_free_connection()
    }

    /// Waits until a read finishes or the next one is due. Then call `step`. It is safe to cancel.
    pub async fn wait_for_work(&mut self, has_work: bool) {
        let due = match self.pending {
            None if has_work && self.can_start() => Some(self.pace.not_before),
            _ => self.next_step.filter(|_| has_work),
        };
        let is_due = async {
            match due {
                // A timer would wait for its next tick.
                Some(due) if due <= Instant::now() => {}
                Some(due) => tokio::time::sleep_until(due).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = poll_fn(|context| self.poll_reads(context)) => {}
            () = is_due => {}
        }
    }

    /// The load on the source counts as soon as a read ends, whatever becomes of its rows.
    fn poll_reads(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let mut poll = Poll::Pending;
        for read in self.pending.iter_mut().chain(&mut self.ahead) {
            if !self.pool.poll(read, context) {
                continue;
            }
            poll = Poll::Ready(());
            if let Job::Split { rows, .. } = *read.job {
                let bound = read.found().and_then(|it| it.bound.clone());
                if let Some(splitter) = &mut self.splitter {
                    splitter.found(bound, rows);
                }
                continue;
            }
            if let Some(Ok(reply)) = &read.outcome {
                self.pace.record_load(reply.threads_running);
            }
            if let Some(found) = read.found().filter(|it| it.chunk.is_some()) {
                self.pace.record_rows(found.examined(), read.started);
            }
            // A failure in turn also ends the wait, as a new transaction may have taken the id.
            if read.found().is_some() || !read.is_ahead {
                self.xa_ids.retain(|(_, seen)| *seen >= read.started);
            }
        }
        (self.ahead).retain(|it| it.is_running() || !matches!(*it.job, Job::Split { .. }));
        poll
    }

    /// Call this between transactions, and send the batches before the next transaction. `is_held` means that the
    /// stream is waiting for `held_table`.
    pub fn step(&mut self, state: &mut Checkpoint, is_held: bool) -> Result<Vec<BackfillBatch>> {
        let position = state.progress.cursor.position.clone();
        let is_ready = |it: &mut Read| is_held && !it.is_running() || it.is_ready(&position);
        let batches = match self.pending.take_if(is_ready) {
            Some(pending) => self.finish_read(pending, state)?,
            None => Vec::new(),
        };
        if is_held {
            self.pace.not_before = Instant::now();
        }
        let is_due = Instant::now() >= self.pace.not_before;
        self.forget_old_reads();
        // Starting the next reads first lets the server work while these rows are encoded and sent.
        let started = match is_held {
            true if self.open_snapshot.is_some() => self.take_turn(state),
            false if is_due => self.take_turn(state).and_then(|()| self.read_ahead(state)),
            _ => Ok(()),
        };
        if !state.progress.backfill.has_work() {
            self.abandon();
        }
        self.next_step = match &self.pending {
            Some(pending) if pending.is_ready(&position) => Some(Instant::now()),
            _ => (!is_due).then_some(self.pace.not_before),
        };
        match started {
            // The progress already includes the batches, so they must be sent. The next step gets the same error.
            Err(error) if batches.is_empty() => Err(error),
            _ => Ok(batches),
        }
    }

    fn start(&mut self, job: Job, is_ahead: bool, state: &Checkpoint) -> Result<Read> {
        let job = Arc::new(job);
        let snapshot = self.open_snapshot.take_if(|_| !is_ahead);
        let window = snapshot.map_or_else(|| Window::new(job.window_key()), |(_, window)| window);
        let read = ChunkRead {
            job: job.clone(),
            condition: job.condition(&state.progress.backfill).cloned(),
            low: state.progress.cursor.clone(),
            xa_ids: self.xa_ids.iter().map(|(id, _)| id.clone()).collect(),
            limit: self.pace.limit(is_ahead),
            chunk_bytes: self.pace.chunk_bytes(),
            is_ahead,
        };
        (self.pool.start(read, window)).map_err(|cause| failure(job.name(), cause))
    }

    fn finish_read(&mut self, pending: Read, state: &mut Checkpoint) -> Result<Vec<BackfillBatch>> {
        let (job, name) = (&*pending.job, pending.job.name());
        let is_redefined = |table| state.catalog.table(name) != Lookup::Known(table);
        let is_invalid = pending.window.is_invalid()
            || job.table().is_some_and(is_redefined)
            || pending.condition.as_ref() != job.condition(&state.progress.backfill);
        if pending.is_ahead && (is_invalid || pending.found().is_none()) {
            return Ok(Vec::new());
        }
        // After a change of the password, the connections that are open still work.
        let has_others = self.pool.has_idle() || self.ahead.iter().any(Read::is_running);
        let may_retry = |error: &MysqlError| {
            error.is_transient() || has_others && matches!(error, MysqlError::LoginRefused { .. })
        };
        let reply = match pending.outcome {
            Some(Ok(_)) if matches!(job, Job::Split { .. }) => return Ok(Vec::new()),
            Some(Ok(reply)) => reply,
            Some(Err(error)) if !may_retry(&error) => return Err(failure(name, error)),
            other => {
                let error = other.and_then(Result::err);
                let cause = error.map(|it| it.to_string()).unwrap_or_default();
                crate::logging::transient!(
                    ErrorCode::ServerUnreachable,
                    "cannot copy {name}: {cause}; retrying"
                );
                self.pace.back_off();
                return Ok(Vec::new());
            }
        };
        let is_early = state.progress.cursor.position < reply.high;
        if is_invalid || is_early && reply.found.is_err() {
            self.discarded_reads += 1;
            if self.discarded_reads.is_multiple_of(DISCARDS_PER_WARNING) {
                tracing::warn!(
                    "the copy of {name} is delayed: the stream is behind, and the table changes too much before the stream catches up"
                );
            }
            self.pool.discard_snapshot();
            return Ok(Vec::new());
        }
        let mut found = match reply.found {
            Ok(found) => found,
            Err(error) => {
                let cause = match job.condition(&state.progress.backfill) {
                    Some(_) => error.without_row_values(),
                    None => error.to_string(),
                };
                self.fail(job, cause, state)?;
                return Ok(Vec::new());
            }
        };
        // A row that arrived before the start marker may be missing from the chunk, and would not follow the marker.
        if matches!(job, Job::Announce { .. }) && pending.window.has_arrivals() {
            found.chunk = None;
        }
        if !self.accept(job, &found, &pending.window, state)? {
            return Ok(Vec::new());
        }
        if is_early && matches!(job, Job::Whole { .. }) {
            tracing::warn!(
                "{name} is read from one snapshot and changes all the time: a change made just now may be both in its copy and sent after it"
            );
        }
        let has_more = found.chunk.as_ref().is_some_and(|it| !it.ends_result);
        let mut builder = BatchBuilder {
            window: &pending.window,
            output: self.output,
            kind: match pending.condition {
                Some(_) => CopyKind::Conditional,
                None => CopyKind::Backfill,
            },
            progress: state.progress.backfill.clone(),
            batches: Vec::new(),
        };
        (builder.pack(job, found)).map_err(|cause| failure(name, cause))?;
        let batches = builder.batches;
        state.progress.backfill = builder.progress;
        if let (Job::Whole { table, .. } | Job::More(table), true) = (job, has_more) {
            self.open_snapshot = Some((table.clone(), pending.window));
        }
        Ok(batches)
    }

    /// Updates the copier's state after a valid read. Returns whether the read has anything to send.
    fn accept(
        &mut self,
        job: &Job,
        found: &ReadResult,
        window: &Window,
        state: &mut Checkpoint,
    ) -> Result<bool> {
        self.discarded_reads = 0;
        if let Some(catalog) = &found.catalog {
            return self.define(job.name(), catalog, state).map(|()| false);
        }
        let copy = state.progress.backfill.current.as_ref();
        let snapshot = (found.snapshot.clone()).or_else(|| audit::check(job, found, window, copy?));
        if let Some((snapshot, table)) = snapshot.zip(job.table()) {
            tracing::warn!(
                "{} is read from one snapshot, because {}",
                table.name,
                snapshot.reason
            );
            self.needs_snapshot = Some((table.clone(), snapshot));
            return Ok(false);
        }
        let Some(chunk) = &found.chunk else {
            return Ok(true);
        };
        self.redefined = None;
        self.pace.record_size(found.examined(), chunk.bytes());
        // With a condition, each range finds its own end, so one connection reads them.
        if let Job::Announce { .. } | Job::Range(_) = job
            && job.condition(&state.progress.backfill).is_none()
        {
            self.plan_ranges(job, found);
        }
        if let Job::Moved(_, keys) | Job::Repair { keys, .. } = job
            && !chunk.ends_result
        {
            self.pace.too_many_keys(keys.len());
            return Ok(false);
        }
        Ok(true)
    }

    /// Handles a failed read that no DDL in the log explains. The table may have been changed without logging, so its
    /// definition is read from the server once before the copy fails.
    fn fail(&mut self, job: &Job, cause: String, state: &mut Checkpoint) -> Result<()> {
        let (name, backfill) = (job.name(), &mut state.progress.backfill);
        let has_condition = job.condition(backfill).is_some();
        // A condition that fails for a late row of a snapshot would do so each time that the snapshot begins again.
        let would_repeat = has_condition && matches!(job, Job::More(_));
        if job.table().is_some() && self.redefined.as_ref() != Some(name) && !would_repeat {
            self.needs_definition = Some(name.clone());
        } else if has_condition {
            // No change from the log is lost by this, so the stream continues.
            let table = name.clone();
            let failed = FailedCopy { table, cause };
            tracing::warn!("{}", describe_failure(&failed));
            backfill.give_up(failed);
            self.redefined = None;
        } else if let Job::Repair { .. } = job {
            self.refuse_repair(name, &cause, state);
        } else {
            return Err(failure(name, cause));
        }
        Ok(())
    }
}

fn failure(table: &TableName, cause: impl ToString) -> CopyError {
    CopyError::Table {
        table: table.clone(),
        cause: cause.to_string(),
    }
}

impl Coded for CopyError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Table { .. } | Self::Request { .. } => ErrorCode::Backfill,
        }
    }
}
