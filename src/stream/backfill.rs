//! The stream's part in backfills and repairs: it puts their rows between the log's transactions.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use super::emitter::Emitter;
use crate::backfill::{Copier, CopyError, Meter, TableReader, oldest_repair, requests, uncopied};
use crate::error::Result;
use crate::server::control::{Call, Request};
use crate::source::Source;
use towpath_core::binlog::TableMap;
use towpath_core::model::SourcePosition;
use towpath_core::transaction::{Group, Outcome};

const REPAIR_POLL: Duration = Duration::from_millis(500);
const CLIENT_POLL: Duration = Duration::from_millis(100);

/// Valid for one connection to one server.
pub struct Backfiller<'a> {
    pub copier: Copier<'a>,
    meter: Meter,
    looked_for_repairs: Option<Instant>,
}

impl<'a> Backfiller<'a> {
    pub fn new(emitter: &mut Emitter<'a>, source: &Source<'_>) -> Self {
        let (settings, backfill) = (
            emitter.context.settings,
            &mut emitter.state.progress.backfill,
        );
        if settings.backfill.at_start && !std::mem::replace(&mut backfill.was_asked_at_start, true)
        {
            backfill.request_all();
        }
        uncopied::follow_filter(backfill, &settings.filter, &emitter.state.catalog);
        let (credentials, identity) = (&settings.source.credentials, &source.facts().identity);
        let reader = TableReader::new(source.address(), credentials, Some(identity));
        let (directory, output) = (&settings.state_directory, &settings.sink.output);
        Self {
            copier: Copier::new(
                (settings.backfill).within(source.facts().max_user_connections),
                &settings.filter,
                directory,
                output,
                reader,
            ),
            meter: Meter::default(),
            looked_for_repairs: None,
        }
    }

    /// Called between transactions, and before the first. Sends the rows that are ready, and starts the next read.
    /// Returns whether there was any work.
    pub async fn poll(&mut self, emitter: &mut Emitter<'_>, is_held: bool) -> Result<bool> {
        self.look_for_repairs(emitter);
        if !emitter.state.progress.backfill.has_work() {
            return Ok(false);
        }
        raise_counters(emitter).await?;
        let before = emitter.state.progress.backfill.clone();
        let live = emitter.context.live;
        self.copier.set_throttle(*live.throttle());
        // The read might open a snapshot, and no one would take its rows.
        if live.client.is_absent() && self.copier.held_table().is_none() {
            self.copier.postpone(CLIENT_POLL);
        }
        let batches = self.copier.step(&mut emitter.state, is_held)?;
        live.set_holds_snapshot(self.copier.held_table().is_some());
        let has_moved = !batches.is_empty() || emitter.state.progress.backfill != before;
        // The CREATE TABLE at the start of a copy would also commit the open batch, so that needs its own checkpoint.
        if !batches.is_empty() && emitter.context.sink.runs_ddl && !emitter.batcher.is_empty() {
            let mut checkpoint = emitter.state.clone();
            checkpoint.progress.backfill = before;
            emitter.batcher.flush(checkpoint).await?;
        }
        for batch in batches {
            let mut checkpoint = emitter.state.clone();
            live.set_rows_copied(batch.progress.rows_copied);
            checkpoint.progress.backfill = batch.progress;
            let cursor = &checkpoint.progress.cursor;
            let gtids = emitter.executed_gtids(cursor);
            let place = SourcePosition {
                source: emitter.context.settings.merged_as.clone(),
                position: cursor.position.clone(),
            };
            (emitter.batcher).add_copied(batch.kind, batch.content, place, gtids);
            emitter.batcher.flush(checkpoint).await?;
        }
        let finished_repair = self.copier.take_finished_repair();
        if let Some(path) = finished_repair.clone() {
            // A replay of the stream from before the repair could undo it.
            emitter.save().await?;
            if let Err(cause) = std::fs::remove_file(&path)
                && cause.kind() != ErrorKind::NotFound
            {
                return Err(CopyError::Request { path, cause }.into());
            }
            emitter.state.progress.backfill.repair = None;
            self.looked_for_repairs = None;
            self.look_for_repairs(emitter);
        }
        if has_moved || finished_repair.is_some() {
            emitter.flush().await?;
        }
        self.report(emitter);
        Ok(true)
    }

    fn look_for_repairs(&mut self, emitter: &mut Emitter<'_>) {
        let repair = &mut emitter.state.progress.backfill.repair;
        let is_due = |last: Instant| last.elapsed() >= REPAIR_POLL;
        if repair.is_none() && self.looked_for_repairs.is_none_or(is_due) {
            // If the directory cannot be read, the next save reports it.
            *repair = oldest_repair(&emitter.context.settings.state_directory).unwrap_or_default();
            self.looked_for_repairs = Some(Instant::now());
        }
    }

    fn report(&mut self, emitter: &mut Emitter<'_>) {
        let backfill = &emitter.state.progress.backfill;
        emitter.counters_are_raised &= backfill.has_work();
        let figures = self.meter.measure(backfill, self.copier.is_backing_off());
        emitter.context.live.set_backfills(figures);
    }

    /// A command is answered once it is in the saved checkpoint.
    pub async fn answer(
        &mut self,
        Call { request, reply }: Call,
        emitter: &mut Emitter<'_>,
    ) -> Result<()> {
        let before = emitter.state.progress.backfill.current.clone();
        let applied = match request {
            Request::Backfill(command) => {
                let (settings, sink) = (emitter.context.settings, emitter.context.sink);
                Box::pin(requests::apply(
                    &command,
                    &mut emitter.state,
                    settings,
                    sink,
                ))
                .await
            }
            Request::Retire { .. } => Err("this pipeline does not merge sources".into()),
            other => Err(format!("{other:?} is not for the stream")),
        };
        if emitter.state.progress.backfill.current != before {
            self.copier.abandon();
            emitter.context.live.set_holds_snapshot(false);
        }
        if applied.is_ok() {
            // The command may be about a change that the log does not show.
            self.copier.forget_read_ahead();
            self.report(emitter);
            emitter.save().await?;
        }
        _ = reply.send(applied.map(|matched| serde_json::json!(matched)));
        Ok(())
    }

    /// Sends the rest of an open snapshot, if `group` may change that table. False means a stop or a pause.
    pub async fn finish_before(
        &mut self,
        group: &Group,
        emitter: &mut Emitter<'_>,
        source: &Source<'_>,
    ) -> Result<bool> {
        let may_change = |table| {
            let mut maps = group.table_maps.iter();
            let flavor = source.facts().version.flavor;
            matches!(group.outcome, Outcome::XaCommit(_))
                || maps.any(|map| TableMap::parse(map, flavor).is_ok_and(|it| it.name == table))
        };
        let (shutdown, live) = (emitter.context.shutdown, emitter.context.live);
        while self.copier.held_table().cloned().is_some_and(may_change) {
            self.poll(emitter, true).await?;
            if self.copier.held_table().is_none() {
                break;
            }
            tokio::select! {
                biased;
                () = shutdown.requested() => return Ok(false),
                () = live.pause_asked(true) => return Ok(false),
                error = emitter.sink_failed() => return Err(error),
                () = self.copier.wait_for_work(true) => {}
            }
        }
        Ok(true)
    }
}

/// Copied rows are never sent the same way twice, so they and all after them need numbers that no earlier process has
/// used. Every checkpoint from here to the last copied row shows work, so a restart from any of them comes here again.
async fn raise_counters(emitter: &mut Emitter<'_>) -> Result<()> {
    if !emitter.counters_are_raised {
        emitter.drain().await?;
        emitter.state.progress.counters = emitter.state.progress.counters.raised();
        emitter.save().await?;
        emitter.counters_are_raised = true;
    }
    Ok(())
}
