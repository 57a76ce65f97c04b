//! A snapshot of a pipeline. `status`, `/status` and `/metrics` are views of it.

use std::path::Path;
use std::sync::Arc;

use prometheus::Histogram;
use serde::{Deserialize, Serialize};

use super::source_status::SourceStatus;
use super::tables::TableStats;
use super::warnings::{self, Purge, Warning};
use super::{ClientStatus, LastReload, Live, Probes, Side, SourceProbe, State, lag};
use crate::backfill::BackfillStatus;
use crate::escape;
use crate::state::fault::LastError;
use crate::state::{Gap, Progress, Seed, Skip, StateDirectory, StateError, fault};
use crate::threads::unblock;
use towpath_core::model::Position;

/// Scripts read this as JSON, so fields may be added but never changed. `None` means unknown.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub name: String,
    pub running: bool,
    pub state: State,
    /// What holds the pipeline up.
    pub stuck: Vec<Side>,
    /// In a merge, a list of `NAME=ADDRESS`.
    pub source: Option<String>,
    /// Only in a merge.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// As saved in the state directory, like `gtids` and `time`. In a merge it is only a counter.
    pub position: Option<Position>,
    pub gtids: Option<String>,
    pub time: Option<String>,
    pub read_position: Option<Position>,
    pub acknowledged_position: Option<Position>,
    pub source_position: Option<Position>,
    pub lag_seconds: Option<f64>,
    pub lag_bytes: Option<u64>,
    pub tables: Vec<TableStats>,
    pub backfills: Vec<BackfillStatus>,
    /// Also true between two tables, and for tables that `backfills` does not name yet.
    pub backfilling: bool,
    pub rows_copied: u64,
    /// Tables that became followed after the backfill began, and that are not being copied.
    pub uncopied_tables: Vec<String>,
    pub prepared_xa: Vec<String>,
    /// Where the changes go.
    pub destination: Option<String>,
    /// For a running `canal://` sink.
    pub client: Option<ClientStatus>,
    /// The filter that a Canal client has set.
    pub client_filter: Option<String>,
    /// Includes those that `gaps` no longer lists.
    pub gap_count: u64,
    pub gaps: Vec<Gap>,
    pub skip_count: u64,
    pub skips: Vec<Skip>,
    pub dead_letters: u64,
    pub error_count: u64,
    pub last_error: Option<LastError>,
    /// Of the running process.
    pub last_reload: Option<LastReload>,
    pub purge: Option<Purge>,
    pub log_files_left: Option<u32>,
    pub warnings: Vec<Warning>,
    /// Only for the metrics.
    #[serde(skip)]
    pub sink_latency: Option<Histogram>,
}

impl Status {
    /// Reads without the lock. If there is no checkpoint, this returns the imported position.
    pub fn read_saved(directory: &Path) -> Result<Option<Progress>, StateError> {
        match StateDirectory::peek(directory)? {
            None => Ok(Seed::read(directory)?.map(Seed::preview)),
            saved => Ok(saved),
        }
    }

    pub(super) fn saved(progress: &Progress) -> Self {
        let cursor = &progress.cursor;
        let time = jiff::Timestamp::from_second(cursor.seconds.into()).unwrap_or_default();
        Self {
            source: Some(progress.source.address.clone()),
            position: Some(cursor.position.clone()),
            gtids: cursor.gtids.as_ref().map(ToString::to_string),
            time: Some(time.to_string()),
            backfills: crate::backfill::figures(&progress.backfill),
            backfilling: progress.backfill.is_copying(),
            rows_copied: progress.backfill.rows_copied,
            uncopied_tables: (progress.backfill.uncopied.tables.iter())
                .map(ToString::to_string)
                .collect(),
            prepared_xa: progress.prepared.iter().map(|xa| xa.id.clone()).collect(),
            destination: (progress.destinations.current.as_ref()).map(ToString::to_string),
            client_filter: (progress.subscription.as_ref())
                .map(|it| it.filter.clone())
                .filter(|filter| !filter.is_empty()),
            gap_count: progress.gap_count(),
            gaps: progress.gaps.to_vec(),
            skip_count: progress.skips.count,
            skips: progress.skips.latest.clone(),
            dead_letters: progress.counters.dead_letters,
            ..Self::default()
        }
    }

    /// The status of a pipeline that is stopped or does not answer.
    pub fn from_outside(
        name: &str,
        directory: &Path,
        progress: Option<&Progress>,
        probes: &Probes,
    ) -> Self {
        let (running, last_error) = (StateDirectory::is_in_use(directory), fault::read(directory));
        let mut status = Self {
            name: progress.map_or(name, |progress| &progress.name).into(),
            running,
            state: match (running, &last_error) {
                (true, _) => State::Unresponsive,
                (false, Some(_)) => State::Failed,
                (false, None) => State::Stopped,
            },
            last_error,
            ..progress.map(Self::saved).unwrap_or_default()
        };
        match progress {
            Some(whole) if whole.merge.is_some() => status.add_stopped_sources(whole, probes),
            Some(own) => status.measure(own, None, probes.get(&None).and_then(Option::as_ref)),
            None => {}
        }
        status
    }

    /// Reads the state directory on another thread, because the disk may be slow.
    pub async fn fetch(live: &Arc<Live>) -> Self {
        let (live, turn) = (live.clone(), live.reporting.clone().lock_owned().await);
        let fetch = move || {
            let _turn = turn;
            let saved = Self::read_saved(&live.directory).ok().flatten();
            Self {
                tables: live.table_stats(),
                sink_latency: Some(live.sink_timer().latency.clone()),
                ..Self::of(&live, saved)
            }
        };
        unblock(fetch).await
    }

    /// A quick look, without the tables. What is acknowledged stands in for what is saved.
    pub fn in_memory(live: &Live) -> Self {
        Self::of(live, live.progress())
    }

    fn of(live: &Live, saved: Option<Progress>) -> Self {
        let (state, errors) = (live.state(), live.errors.lock().clone());
        let last_reload = live.measurements().last_reload.clone();
        let mut status = Self {
            name: live.name.clone(),
            running: !matches!(state, State::Stopped | State::Failed),
            state,
            stuck: live.stuck(),
            client: live.client.status(),
            error_count: errors.count,
            last_error: errors.last,
            last_reload,
            ..saved.as_ref().map(Self::saved).unwrap_or_default()
        };
        let is_current = status.running && !live.is_superseded();
        if !live.sources.is_empty() {
            status.add_live_sources(live, saved.as_ref(), is_current);
        } else if let Some(progress) = live.progress().or(saved).filter(|_| is_current) {
            status.measure_live(live, &progress);
        }
        status
    }

    pub(super) fn measure_live(&mut self, live: &Live, progress: &Progress) {
        let acknowledged = &progress.cursor.position;
        let in_flight = live.oldest_in_flight(acknowledged);
        let measured = live.measurements();
        let read = measured.read.as_ref().filter(|read| *read > acknowledged);
        self.read_position = Some(read.unwrap_or(acknowledged).clone());
        self.acknowledged_position = Some(acknowledged.clone());
        let is_reading = matches!(self.state, State::Streaming | State::Stalled);
        if !measured.backfills.is_empty() && is_reading {
            self.backfills = measured.backfills.clone();
        }
        drop(measured);
        self.measure(progress, in_flight, live.probe_of(progress).as_deref());
    }

    pub(super) fn measure(
        &mut self,
        progress: &Progress,
        in_flight: Option<f64>,
        probe: Option<&SourceProbe>,
    ) {
        let here = || jiff::Timestamp::now().as_duration().as_secs_f64();
        let now = probe.map_or_else(here, SourceProbe::now);
        self.lag_seconds = lag::seconds(&progress.cursor, in_flight, probe, now);
        let position = &progress.cursor.position;
        let mut newest = position;
        if let Some(probe) = probe {
            let read = self.read_position.as_ref();
            newest = read.filter(|read| **read > probe.end).unwrap_or(&probe.end);
            if probe.is_current {
                self.lag_bytes = probe.bytes_between(position, newest);
                self.source_position = Some(newest.clone());
            }
            self.purge = Purge::of(progress, probe);
        }
        self.log_files_left = Some(warnings::files_left(&newest.file));
        self.warnings = Warning::all(self.purge.as_ref(), &newest.file);
        self.warnings.extend(Warning::of_uncopied_tables(progress));
        self.warnings.extend(Warning::of_failed_copies(progress));
    }

    /// One pipeline as an object, several as an array.
    pub fn json(statuses: &[Self]) -> String {
        match statuses {
            [only] => escape::to_json(only),
            several => escape::to_json(several),
        }
        .unwrap_or_default()
    }
}
