//! Reads one connection's binlog stream, and hands its committed transactions to the sink.

use std::cell::Cell;
use std::pin::pin;

use tokio::time::Instant;

use super::backfill::Backfiller;
use super::ddl_copies::request_copies_after_ddl;
use super::emitter::Emitter;
use super::interpreter::Interpreter;
use super::silence::Silence;
use crate::backfill::uncopied;
use crate::error::Result;
use crate::monitor::{Side, State};
use crate::source::position::{Until, micros};
use crate::source::{BinlogStream, Source, SourceError, Step, watchdog};
use towpath_core::model::Position;
use towpath_core::transaction::{Group, Outcome};

/// Why reading ended without an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The end was reached, or a stop was asked for.
    Finished,
    Paused,
    /// Each suspected transaction has been sent alone, so batches can be used again.
    PassedSuspects,
    /// There is something else to do, and the sink's client is not acknowledging what it was sent.
    ClientIsAway,
}

/// It lasts across reconnections to the source, but not across failures of the sink.
pub struct Replicator<'a> {
    pub emitter: Emitter<'a>,
    interpreter: Interpreter,
    /// The log's end at the first connection to this server, for `--until end`.
    pub first_end: Option<Position>,
    /// Set whenever the server sends a transaction or a heartbeat.
    pub has_progressed: bool,
    /// When the server last sent anything.
    pub heard: Instant,
}

impl<'a> Replicator<'a> {
    pub fn new(emitter: Emitter<'a>) -> Self {
        emitter.context.live.forget_reading();
        Self {
            emitter,
            interpreter: Interpreter::default(),
            first_end: None,
            has_progressed: false,
            heard: Instant::now(),
        }
    }

    /// For a jump to an unrelated position.
    pub fn forget_prepared_transactions(&mut self) {
        self.interpreter = Interpreter::default();
    }

    /// `log_end` is where the log ended before the stream was opened.
    pub async fn read(
        &mut self,
        source: &Source<'_>,
        mut stream: BinlogStream,
        log_end: &Position,
    ) -> Result<Ending> {
        let context = self.emitter.context;
        let live = context.live;
        self.interpreter.connected();

        live.enter(State::Streaming);
        let mut unflushed = true;
        let mut silence = Silence::new(&live.stalls, source.address());
        let idle_at = Cell::new(None);
        let mut reset = pin!(watchdog::await_reset(source, &idle_at));
        let mut backfiller = Backfiller::new(&mut self.emitter, source);
        // While nothing is sent yet, saving a command waits for no client.
        while let Some(call) = live.calls.try_next() {
            backfiller.answer(call, &mut self.emitter).await?;
        }
        backfiller.poll(&mut self.emitter, false).await?;
        loop {
            if self.emitter.batcher.has_passed_suspects() {
                return Ok(Ending::PassedSuspects);
            }
            match stream.step(&mut self.emitter.state.progress.cursor)? {
                Step::Transaction(group) if self.is_past_the_end(&group) => {
                    return Ok(Ending::Finished);
                }
                Step::Transaction(group) => {
                    if !(backfiller.finish_before(&group, &mut self.emitter, source)).await? {
                        return Ok(match live.is_pause_asked() {
                            true => Ending::Paused,
                            false => Ending::Finished,
                        });
                    }
                    (self.forward(group, &mut stream, &mut backfiller, source)).await?;
                }
                Step::Moved => {}
                // While it skips what we have, a server also sends heartbeats from inside transactions.
                Step::Heartbeat(position) if position < *log_end => continue,
                Step::Heartbeat(position) => {
                    if idle_at.replace(Some(position.clone())).as_ref() != Some(&position) {
                        crate::memory::release_unused();
                    }
                    stream.advance(&mut self.emitter.state.progress.cursor, position);
                    self.has_progressed = true;
                    if matches!(context.settings.until, Some(Until::Time(until)) if crate::clock::now() >= until)
                    {
                        return Ok(Ending::Finished);
                    }
                }
                Step::Drained => {
                    if self.has_progressed && !silence.has_begun() || silence.has_worked_for_long()
                    {
                        live.stalls.end(Side::Source);
                    }
                    if self.has_progressed {
                        live.stalls.end(Side::Disk);
                    }
                    live.set_read_position(&self.emitter.state.progress.cursor.position);
                    if backfiller.poll(&mut self.emitter, false).await? && self.is_at_the_end() {
                        return Ok(Ending::Finished);
                    }
                    let has_work = self.emitter.state.progress.backfill.has_work();
                    if std::mem::take(&mut unflushed) {
                        self.emitter.flush().await?;
                    }
                    tokio::select! {
                        biased;
                        () = context.shutdown.requested() => return Ok(Ending::Finished),
                        error = self.emitter.sink_failed() => return Err(error),
                        () = live.pause_asked(true) => return Ok(Ending::Paused),
                        call = live.calls.next() => backfiller.answer(call, &mut self.emitter).await?,
                        () = backfiller.copier.wait_for_work(has_work) => {}
                        filled = stream.fill() => {
                            filled?;
                            self.heard = silence.end();
                        }
                        error = silence.lasts() => return Err(error.into()),
                        error = &mut reset => return Err(error.into()),
                    }
                    continue;
                }
                Step::End => {
                    return Err(SourceError::interrupted("the server ended the dump").into());
                }
            }
            unflushed = true;
            if self.emitter.repeated_file.is_some() {
                (self.emitter.guard_numbers(stream.follows_rotation())).await?;
                if self.emitter.state.progress.cursor.position >= *log_end {
                    self.emitter.repeated_file = None;
                }
            }
            if self.is_at_the_end() {
                return Ok(Ending::Finished);
            }
        }
    }

    /// Hands one transaction to the batcher, and moves the state past it.
    async fn forward(
        &mut self,
        mut group: Box<Group>,
        stream: &mut BinlogStream,
        backfiller: &mut Backfiller<'_>,
        source: &Source<'_>,
    ) -> Result<()> {
        let emitter = &mut self.emitter;
        let context = emitter.context;
        group
            .transaction
            .source
            .clone_from(&context.settings.merged_as);
        if emitter.state.progress.deferred_search.is_some() {
            let state = &mut emitter.state;
            let search =
                (self.interpreter).search_if_needed(&group, state, source, context.settings);
            // The sink needs the searched catalog before any DDL.
            if search.await? {
                emitter.flush().await?;
            }
        }
        if emitter.must_be_committed_alone(&group.transaction) {
            emitter.drain().await?;
        }
        let needs_own_batch = !group.ddl.is_empty() && context.sink.runs_ddl;
        if needs_own_batch {
            emitter.flush().await?;
        }
        if let Outcome::XaCommit(id) = &group.outcome {
            backfiller.copier.observe_xa_commit(id);
        }
        let mut after = emitter.state.progress.cursor.clone();
        stream.pass(&mut after, &group);
        let micros = group.micros();
        let interpreted = (self.interpreter).interpret(group, &mut emitter.state, source, &context);
        let committed = interpreted.await?;
        let needs_mark = committed.is_some() && emitter.marks_commits;
        if let Some(mut committed) = committed {
            committed.transaction.executed_gtids = emitter.executed_gtids(&after);
            if emitter.batcher.is_empty() {
                context.live.add_in_flight(&after.position, micros);
            }
            context.live.count_rows(&committed.plans);
            let backfill = &mut emitter.state.progress.backfill;
            if needs_own_batch {
                request_copies_after_ddl(&committed.statements, context.settings, backfill);
            }
            for statement in &committed.statements {
                uncopied::follow_ddl(
                    backfill,
                    statement,
                    &context.settings.filter,
                    &emitter.state.catalog,
                );
            }
            (emitter
                .batcher
                .add(committed, &mut backfiller.copier, backfill))
            .await?;
        }
        emitter.state.progress.cursor = after;
        self.has_progressed = true;
        if needs_own_batch || emitter.batcher.is_due() {
            emitter.flush().await?;
        } else if needs_mark {
            emitter.batcher.mark(&emitter.state);
        }
        Ok(())
    }

    fn is_at_the_end(&self) -> bool {
        let position = &self.emitter.state.progress.cursor.position;
        self.last_position().is_some_and(|last| position >= last)
    }

    fn last_position(&self) -> Option<&Position> {
        match self.emitter.context.settings.until.as_ref()? {
            // A copy needs the log as far as its last watermark.
            Until::End if self.emitter.state.progress.backfill.has_work() => None,
            Until::End => self.first_end.as_ref(),
            Until::Position(position) => Some(position),
            Until::Time(_) => None,
        }
    }

    fn is_past_the_end(&self, group: &Group) -> bool {
        let transaction = &group.transaction;
        match &self.emitter.context.settings.until {
            Some(Until::Time(until)) => group.micros() >= micros(*until),
            _ => self
                .last_position()
                .is_some_and(|last| transaction.start.file.at(transaction.end_offset) > *last),
        }
    }
}
