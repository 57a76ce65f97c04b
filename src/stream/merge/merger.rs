//! Moves transactions from the sources' queues to the sink, each in its turn.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::input::{Input, Request};
use super::order::Order;
use crate::error::{PipelineError, Result};
use crate::error_code::ErrorCode;
use crate::monitor::{HOLD_SHOWN_AFTER, STALL_AFTER, Side};
use crate::retry::FailureLog;
use crate::server::control::Call;
use crate::sink::{Item, SinkError};
use crate::stream::emitter::{Context, Emitter};
use crate::stream::replicator::Ending;

/// How often a hold or a quiet source is reported.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// Half of what `Counters::raised` adds. The rest is for the clock of a standby.
const COVERED_SECONDS: i64 = 30;

/// Why the merger has stopped, between two transactions.
pub enum Interruption {
    Ended(Ending),
    Call(Call),
    /// The reader of the input with this index has come to its end. The others can go on.
    SourceEnded(usize),
    /// That input has been read to where its log ended a moment ago. See `Input::report_quiet_at`.
    Quiet(usize),
}

pub struct Merger<'e, 'a> {
    pub emitter: &'e mut Emitter<'a>,
    inputs: Vec<Input<'a>>,
    order: Order,
    wake: &'e Notify,
    /// Whether anything was moved since the last flush.
    is_unflushed: bool,
    /// Whether the status shows a hold. Its end must be shown too, although a backlog may follow without any wait.
    shows_hold: bool,
    holds: FailureLog,
    /// The commit time up to which a raise of the saved counters is above `commit_ts`.
    covered_seconds: i64,
}

impl<'e, 'a> Merger<'e, 'a> {
    pub fn new(
        emitter: &'e mut Emitter<'a>,
        inputs: Vec<Input<'a>>,
        wake: &'e Notify,
        wait: Option<Duration>,
    ) -> Self {
        let newest = (emitter.state.progress.merge.as_ref()).map_or(0, |it| it.newest_micros);
        Self {
            order: Order::new(inputs.len(), newest, wait),
            emitter,
            inputs,
            wake,
            is_unflushed: true,
            shows_hold: false,
            holds: FailureLog::default(),
            covered_seconds: 0,
        }
    }

    /// However it ends, the emitter's state is then that of the transactions that were moved.
    pub async fn run(&mut self) -> Result<Interruption> {
        let outcome = self.merge().await;
        self.gather();
        outcome
    }

    async fn merge(&mut self) -> Result<Interruption> {
        let context = self.emitter.context;
        let mut has_yielded = false;
        loop {
            if self.emitter.batcher.has_passed_suspects() {
                return Ok(Interruption::Ended(Ending::PassedSuspects));
            }
            // Behind a slow sink there is always a turn, so this is also asked after each batch.
            if !self.is_unflushed
                && let Some(interruption) = self.interruption()
            {
                return Ok(interruption);
            }
            for source in 0..self.inputs.len() {
                if self.order.needs_next(source) && !self.find_next(source).await? {
                    return Ok(Interruption::SourceEnded(source));
                }
                if self.order.lacks_commit(source) && self.note_watermark(source) {
                    return Ok(Interruption::Quiet(source));
                }
            }
            if self.shows_hold {
                self.ask_holders();
            }
            let turn = self.order.take_turn();
            if let Some((source, is_late)) = turn.or_else(|| Some((self.take_copy()?, false))) {
                self.inputs[source].late += u64::from(is_late);
                self.move_transaction(source).await?;
                has_yielded = false;
                continue;
            }
            if let Some(interruption) = self.interruption() {
                return Ok(interruption);
            }
            // In a backlog a reader only needs its turn on this thread, and batches would stay small without that.
            if !std::mem::replace(&mut has_yielded, true) {
                tokio::task::yield_now().await;
                continue;
            }
            self.ask_holders();
            if self.is_unflushed {
                self.flush().await?;
            }
            let report_at = Instant::now() + REPORT_INTERVAL;
            let deadline = self
                .order
                .deadline()
                .map_or(report_at, |it| it.min(report_at));
            tokio::select! {
                biased;
                () = context.shutdown.requested() => {}
                error = self.emitter.sink_failed() => return Err(error),
                () = context.live.pause_asked(true) => {}
                call = context.live.calls.next() => return Ok(Interruption::Call(call)),
                _ = timeout_at(deadline, self.wake.notified()) => {}
            }
        }
    }

    fn interruption(&self) -> Option<Interruption> {
        let Context { shutdown, live, .. } = self.emitter.context;
        if self.order.has_ended() || shutdown.is_requested() {
            Some(Interruption::Ended(Ending::Finished))
        } else if live.is_pause_asked() {
            Some(Interruption::Ended(Ending::Paused))
        } else {
            live.calls.try_next().map(Interruption::Call)
        }
    }

    /// Returns whether it is time to report that the source is quiet.
    fn note_watermark(&mut self, source: usize) -> bool {
        let input = &mut self.inputs[source];
        let Some(until) = input.probes.take_reached(&input.state.progress) else {
            return false;
        };
        self.order.set_quiet(source, until);
        let is_due = input.report_quiet_at.is_some_and(|time| time <= until);
        if is_due {
            input.report_quiet_at = Some(Instant::now() + REPORT_INTERVAL);
        }
        is_due
    }

    /// Copied rows fill the time in which changes wait. A source that copies must be probed like an idle one.
    fn take_copy(&mut self) -> Option<usize> {
        let source = self.order.take_copy()?;
        self.ask_holders();
        Some(source)
    }

    /// Tells the order what this source has next, if anything. Returns false if its reader has ended.
    async fn find_next(&mut self, source: usize) -> Result<bool> {
        loop {
            let input = &mut self.inputs[source];
            if let Some(transaction) = input.next_transaction() {
                match input.commit_of(transaction) {
                    Some(commit) => self.order.set_next(source, commit),
                    None => self.order.set_copy(source),
                }
                return Ok(true);
            }
            match input.requests.try_recv() {
                Ok(Request::Send(batch, received)) => {
                    let before = input.state.progress.cursor.position.clone();
                    input.load(*batch, received);
                    let cursor = &input.state.progress.cursor;
                    if cursor.position != before {
                        let clock = input.probes.clock();
                        self.order.advance(source, cursor.seconds, received, clock);
                    }
                    self.is_unflushed = true;
                }
                Ok(Request::Drain(done)) => {
                    self.drain().await?;
                    _ = done.send(());
                }
                Ok(Request::End(outcome)) => {
                    self.order.end(source);
                    return outcome.map(|()| false).map_err(|error| *error);
                }
                Err(_) => return Ok(true),
            }
        }
    }

    async fn move_transaction(&mut self, source: usize) -> Result<()> {
        let (context, input) = (self.emitter.context, &self.inputs[source]);
        let Some(transaction) = input.next_transaction().cloned() else {
            return Ok(());
        };
        let needs_own_batch = input.has_ddl && context.sink.runs_ddl || transaction.copy.is_some();
        if i64::from(transaction.seconds) > self.covered_seconds {
            self.guard_commit_ts(transaction.seconds).await?;
        }
        if self.emitter.must_be_committed_alone(&transaction) {
            self.drain().await?;
        } else if needs_own_batch && self.is_unflushed {
            self.flush().await?;
        }
        if self.emitter.batcher.is_empty() && transaction.copy.is_none() {
            let mut next = self.emitter.state.progress.cursor.position.clone();
            next.offset += 1;
            context.live.add_in_flight(&next, transaction.micros());
        }
        let input = &mut self.inputs[source];
        loop {
            let Some(item) = input.take_item() else {
                // Its reader has all of it, so the rest does not wait for the source.
                match input.requests.recv().await {
                    Some(Request::Send(batch, received)) => input.load(*batch, received),
                    Some(Request::End(Err(error))) => return Err(*error),
                    _ => return Err(torn()),
                }
                continue;
            };
            let is_last = matches!(item, Item::Commit);
            (self
                .emitter
                .batcher
                .append(item, &mut input.bytes, &transaction))
            .await?;
            if is_last {
                break;
            }
        }
        self.is_unflushed = true;
        if needs_own_batch || self.emitter.batcher.is_due() {
            self.flush().await?;
        } else if self.emitter.marks_commits {
            self.gather();
            self.emitter.batcher.mark(&self.emitter.state);
        }
        Ok(())
    }

    /// A source whose clock is far ahead takes `commit_ts` along. After a crash, the other sources' changes would come
    /// below it, and consumers would drop them.
    async fn guard_commit_ts(&mut self, seconds: u32) -> Result<()> {
        let progress = &mut self.emitter.state.progress;
        let ours = crate::clock::now().as_second();
        let is_ahead = i64::from(seconds) > ours + COVERED_SECONDS;
        self.covered_seconds = COVERED_SECONDS + if is_ahead { seconds.into() } else { ours };
        if !is_ahead || !progress.shape.is_some_and(|it| it.has_commit_ts) {
            return Ok(());
        }
        progress.counters.lift_commit_ts(seconds);
        self.gather();
        self.emitter.save().await
    }

    /// Puts the sources' states into the merged one.
    fn gather(&mut self) {
        let state = &mut self.emitter.state;
        for input in self.inputs.iter_mut().filter(|input| input.is_changed) {
            input.is_changed = false;
            state.put_source(&input.name, &input.state);
            if let late @ 1.. = std::mem::take(&mut input.late) {
                state
                    .progress
                    .edit_source(&input.name, |it| it.late += late);
            }
        }
        state.progress.note_commit_time(self.order.newest);
        let live = self.emitter.context.live;
        live.set_rows_copied(state.progress.backfill.rows_copied);
    }

    async fn flush(&mut self) -> Result<()> {
        self.gather();
        self.is_unflushed = false;
        self.emitter.flush().await
    }

    async fn drain(&mut self) -> Result<()> {
        self.gather();
        self.emitter.drain().await
    }

    /// Has the sources that hold the merge probed, and tells the status and the log about them.
    fn ask_holders(&mut self) {
        let (holders, mut stuck) = (self.order.begin_waiting(), None);
        self.shows_hold = false;
        for (source, input) in self.inputs.iter().enumerate() {
            let (holds, is_bypassed) = (holders.contains(&source), self.order.is_bypassed(source));
            let since = self
                .order
                .holding_since(source)
                .filter(|_| holds && !is_bypassed);
            if holds {
                input.probes.ask();
            }
            if let Some(since) = since.filter(|since| since.elapsed() >= STALL_AFTER) {
                stuck = Some((&input.name, since));
            }
            let mut standing = input.live.standing();
            standing.holding_since = since.filter(|it| it.elapsed() >= HOLD_SHOWN_AFTER);
            self.shows_hold |= standing.holding_since.is_some();
            match (
                std::mem::replace(&mut standing.is_bypassed, is_bypassed),
                is_bypassed,
            ) {
                (false, true) => tracing::warn!(
                    "going on without the source {}, as merge_wait says; its changes will come late",
                    input.name
                ),
                (true, false) => tracing::info!("the source {} is back in the merge", input.name),
                _ => {}
            }
        }
        let stalls = &self.emitter.context.live.stalls;
        let Some((name, since)) = stuck else {
            self.holds.clear();
            return stalls.end(Side::Source);
        };
        stalls.begin(Side::Source, since);
        self.holds.report(ErrorCode::MergeHeld, format!(
            "the source {name} holds the merge; bring it back, let the others go on with merge_wait, or run `towpath retire {name} --now`, which loses its unread changes"
        ));
    }
}

fn torn() -> PipelineError {
    SinkError::defect("a source ended inside a transaction; report this as a bug").into()
}
