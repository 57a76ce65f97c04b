//! The state of a running pipeline, shared with the servers that report on it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::{oneshot, watch};

use super::lag::{InFlight, SourceProbe};
use super::stalls::{STALL_AFTER, Side, SinkSample, SinkWatch, Stalls};
use super::standing::Standing;
use super::tables::{RATE_INTERVAL, TableStats, Tables};
use super::{ClientWatch, LastReload, Setup, SinkTimer, State};
use crate::backfill::{BackfillStatus, Throttle};
use crate::error_code::ErrorCode;
use crate::logging::{self, ErrorLog};
use crate::retry::FailureLog;
use crate::server::request::Calls;
use crate::settings::Settings;
use crate::state::Acknowledged;
use crate::state::Progress;
use towpath_core::binlog::RowPlan;
use towpath_core::model::Position;

/// How long a status waits for a new probe before it uses the previous one.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const SINK_SAMPLE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Measurements {
    pub read: Option<Position>,
    pub backfills: Vec<BackfillStatus>,
    pub last_reload: Option<LastReload>,
    /// Digests of the settings that the user gave, by name.
    given: BTreeMap<String, String>,
    in_flight: InFlight,
    /// The total of copied rows that the sink has been given.
    rows_copied: u64,
    is_draining: bool,
    is_superseded: bool,
    is_leader: bool,
    holds_snapshot: bool,
    /// With the identity of the server.
    probe: Option<(String, Arc<SourceProbe>)>,
}

#[derive(Default)]
pub struct Live {
    pub name: String,
    pub errors: Arc<ErrorLog>,
    pub acknowledged: Acknowledged,
    pub calls: Calls,
    pub stalls: Stalls,
    pub client: ClientWatch,
    pub(super) directory: PathBuf,
    state: watch::Sender<State>,
    pause_asked: watch::Sender<bool>,
    /// The callers that wait for a new probe. Dropping a sender tells its caller that the probe is done.
    probe_waiters: watch::Sender<Vec<oneshot::Sender<()>>>,
    /// Held while a status is computed, so that many requests together use only one thread.
    pub(super) reporting: Arc<tokio::sync::Mutex<()>>,
    setup: Mutex<Setup>,
    measurements: Mutex<Measurements>,
    tables: Arc<Mutex<Tables>>,
    throttle: Arc<Mutex<Throttle>>,
    /// In a merge, one for each source, as `Settings::sources` lists them. Each sees only its part of the checkpoint.
    pub(super) sources: Vec<Live>,
    /// For one of those.
    standing: Mutex<Standing>,
}

impl Live {
    pub fn new(settings: &Settings) -> Self {
        let new = Self {
            acknowledged: Acknowledged::timed_by(SinkTimer::new(&settings.name)),
            ..Self::default()
        };
        let new = new.with_sources_of(settings);
        *new.throttle() = settings.backfill.throttle();
        new
    }

    /// The same pipeline with another set of merged sources. It shares the state, the pause and the counters.
    pub fn with_sources_of(&self, settings: &Settings) -> Self {
        let mut live = Self {
            name: settings.name.clone(),
            setup: Mutex::new(Setup::of(settings)),
            directory: settings.state_directory.clone(),
            errors: self.errors.clone(),
            acknowledged: self.acknowledged.clone(),
            client: self.client.clone(),
            state: self.state.clone(),
            pause_asked: self.pause_asked.clone(),
            tables: self.tables.clone(),
            throttle: self.throttle.clone(),
            ..Self::default()
        };
        let of_source = |name: Arc<str>| Self {
            name: name.to_string(),
            acknowledged: live.acknowledged.of_source(name),
            client: live.client.clone(),
            tables: live.tables.clone(),
            throttle: live.throttle.clone(),
            ..Self::default()
        };
        let names = settings.sources().filter_map(|it| it.merged_as.clone());
        live.sources = names.map(of_source).collect();
        live
    }

    /// The merged sources, or else the pipeline itself.
    pub fn each_source(&self) -> std::slice::Iter<'_, Self> {
        match self.sources.is_empty() {
            true => std::slice::from_ref(self).iter(),
            false => self.sources.iter(),
        }
    }

    pub fn standing(&self) -> MutexGuard<'_, Standing> {
        self.standing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A reload and `towpath backfill` change it while a copy runs.
    pub fn throttle(&self) -> MutexGuard<'_, Throttle> {
        self.throttle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A reload replaces it.
    pub fn setup(&self) -> MutexGuard<'_, Setup> {
        self.setup.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_given(&self, digests: BTreeMap<String, String>) {
        self.measurements().given = digests;
    }

    /// Returns the names of those settings for which this pipeline has another digest.
    pub fn settings_that_differ(&self, mut digests: BTreeMap<String, String>) -> Vec<String> {
        let own = &self.measurements().given;
        digests.retain(|name, digest| own.get(name) != Some(digest));
        digests.into_keys().collect()
    }

    pub fn set_last_reload(&self, reload: LastReload) {
        self.measurements().last_reload = Some(reload);
    }

    /// For new settings, which may name other servers.
    pub fn forget_stalls(&self) {
        (self.sources.iter().chain([self])).for_each(|it| it.stalls.forget());
    }

    /// Its own stuck sides, and those of its sources.
    pub fn stuck(&self) -> Vec<Side> {
        let is_stuck = |side: &Side| {
            (self.sources.iter().chain([self])).any(|it| it.stalls.since(*side).is_some())
        };
        Side::ALL.into_iter().filter(is_stuck).collect()
    }

    /// A new span to run the pipeline in. Log lines in it name the pipeline, and `transient!` records its errors.
    pub fn span(&self) -> tracing::Span {
        logging::pipeline_span(&self.name, self.errors.clone())
    }

    pub(super) fn measurements(&self) -> MutexGuard<'_, Measurements> {
        self.measurements
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reports a pause or resume request at once. A blocked reader has not seen it yet, but will before it does more.
    pub fn state(&self) -> State {
        let entered = *self.state.borrow();
        match (entered, self.is_pause_asked()) {
            (State::Starting | State::Streaming | State::Reconnecting, true) => State::Pausing,
            (State::Paused, false) => State::Starting,
            (State::Streaming, false) if !self.stuck().is_empty() => State::Stalled,
            (state, _) => state,
        }
    }

    pub fn enter(&self, state: State) {
        match state {
            State::Standby => self.measurements().is_superseded = true,
            State::Streaming | State::Paused => self.measurements().is_superseded = false,
            _ => {}
        }
        if matches!(
            state,
            State::Standby | State::Paused | State::Stopped | State::Failed
        ) {
            self.stalls.forget();
        }
        self.state.send_replace(state);
        // Each source says for itself when it streams.
        for source in self.sources.iter().filter(|_| state != State::Streaming) {
            source.enter(state);
        }
    }

    pub fn watch_state(&self) -> watch::Receiver<State> {
        self.state.subscribe()
    }

    /// Whether another instance has led since this one last read, so that this one's position is out of date.
    pub fn is_superseded(&self) -> bool {
        self.measurements().is_superseded
    }

    /// Whether it has won an election that other instances can stand for.
    pub fn is_leader(&self) -> bool {
        self.measurements().is_leader
    }

    pub fn set_leader(&self, is_leader: bool) {
        self.measurements().is_leader = is_leader;
    }

    pub fn sink_timer(&self) -> &Arc<SinkTimer> {
        &self.acknowledged.timer
    }

    /// As acknowledged by the sink.
    pub fn progress(&self) -> Option<Progress> {
        Some(self.acknowledged.latest()?.progress)
    }

    /// Everything before `position` has been read. Call this once for each batch, not for each transaction.
    pub fn set_read_position(&self, position: &Position) {
        self.measurements().read = Some(position.clone());
    }

    /// Call this with the first transaction of each batch: where it ends, and when it committed.
    pub fn add_in_flight(&self, end: &Position, micros: u64) {
        let acknowledged = self.acknowledged.position();
        let mut measurements = self.measurements();
        measurements.read = Some(end.clone());
        if let Some(acknowledged) = &acknowledged {
            measurements.in_flight.acknowledge(acknowledged);
        }
        let seconds = micros as f64 / 1e6;
        measurements.in_flight.push(end.clone(), seconds);
    }

    /// When the oldest transaction committed that the sink has been given and has not acknowledged.
    pub fn oldest_in_flight(&self, acknowledged: &Position) -> Option<f64> {
        self.measurements().in_flight.acknowledge(acknowledged)
    }

    /// Call this when the reader restarts from a checkpoint, which another instance may have moved anywhere.
    pub fn forget_reading(&self) {
        let mut measurements = self.measurements();
        (measurements.read, measurements.in_flight) = Default::default();
        (measurements.rows_copied, measurements.is_draining) = (0, false);
        measurements.holds_snapshot = false;
    }

    /// Call this before the sink is given copied rows, with the total that its checkpoint will then show.
    pub fn set_rows_copied(&self, total: u64) {
        self.measurements().rows_copied = total;
    }

    /// Whether a backfill has a snapshot open on the source, for which DDL on that table waits.
    pub fn holds_snapshot(&self) -> bool {
        (self.each_source()).any(|it| it.measurements().holds_snapshot)
    }

    pub fn set_holds_snapshot(&self, holds_snapshot: bool) {
        self.measurements().holds_snapshot = holds_snapshot;
    }

    /// Whether the reader waits for the sink to acknowledge everything.
    pub fn set_draining(&self, is_draining: bool) {
        self.measurements().is_draining = is_draining;
    }

    /// Notices a sink that neither fails nor works.
    pub async fn watch_sink(&self) -> Infallible {
        let (mut watch, mut failures) = (SinkWatch::new(), FailureLog::default());
        loop {
            tokio::time::sleep(SINK_SAMPLE_INTERVAL).await;
            let state = *self.state.borrow();
            if !matches!(state, State::Streaming) && !self.measurements().is_draining {
                watch = SinkWatch::new();
            } else if watch.observe(self.sample_sink()) {
                failures.clear();
                self.stalls.end(Side::Sink);
            } else if watch.worked.elapsed() >= STALL_AFTER {
                self.stalls.begin(Side::Sink, watch.worked);
                failures.report(
                    ErrorCode::SinkStalled,
                    "the sink is not acknowledging changes; the position waits".into(),
                );
            }
        }
    }

    fn sample_sink(&self) -> SinkSample {
        let acknowledged =
            (self.progress()).map(|it| (it.cursor.position, it.backfill.rows_copied));
        let rows_encoded = self.rows_changed();
        let mut measured = self.measurements();
        let owes = acknowledged.as_ref().is_none_or(|(position, rows_copied)| {
            measured.in_flight.acknowledge(position).is_some()
                || *rows_copied < measured.rows_copied
        });
        SinkSample {
            acknowledged,
            read: measured.read.clone(),
            rows_encoded,
            owes: owes || measured.is_draining,
        }
    }

    /// Call this after a failover or a jump, when earlier positions can no longer be compared with new ones.
    pub fn forget_positions(&self) {
        self.forget_reading();
        self.measurements().probe = None;
        self.sources.iter().for_each(Self::forget_positions);
    }

    /// Makes the decoder count the rows that it decodes with these plans.
    #[inline]
    pub fn count_rows(&self, plans: &[Arc<RowPlan>]) {
        for plan in plans {
            (plan.tally).get_or_init(|| self.tables().tally(&plan.table().name));
        }
    }

    pub fn rows_changed(&self) -> u64 {
        self.tables().rows()
    }

    pub fn table_stats(&self) -> Vec<TableStats> {
        self.tables().stats(Instant::now())
    }

    pub async fn sample_rates(&self) -> Infallible {
        loop {
            tokio::time::sleep(RATE_INTERVAL).await;
            self.tables().sample(Instant::now());
        }
    }

    pub fn set_backfills(&self, backfills: Vec<BackfillStatus>) {
        self.measurements().backfills = backfills;
    }

    /// The latest probe, if it is of the server that wrote this position.
    pub fn probe_of(&self, progress: &Progress) -> Option<Arc<SourceProbe>> {
        let (server, probe) = self.measurements().probe.clone()?;
        (server == progress.source.server).then_some(probe)
    }

    pub fn set_probe(&self, progress: &Progress, probe: SourceProbe) {
        self.measurements().probe = Some((progress.source.server.clone(), Arc::new(probe)));
    }

    /// Asks for a probe of each source that starts after this call, and waits a moment for them.
    pub async fn refresh_probe(&self) {
        let awaited = join_all(self.each_source().map(|source| {
            let (done, awaited) = oneshot::channel();
            source.probe_waiters.send_modify(|all| all.push(done));
            awaited
        }));
        _ = tokio::time::timeout(PROBE_TIMEOUT, awaited).await;
    }

    /// Waits for a call of `refresh_probe`. Its callers continue when the result is dropped.
    pub async fn probe_asked(&self) -> Vec<oneshot::Sender<()>> {
        let mut waiters = self.probe_waiters.subscribe();
        _ = waiters.wait_for(|all| !all.is_empty()).await;
        self.probe_waiters.send_replace(Vec::new())
    }

    pub fn ask_pause(&self, paused: bool) {
        self.pause_asked.send_replace(paused);
    }

    pub fn is_pause_asked(&self) -> bool {
        *self.pause_asked.borrow()
    }

    /// Waits until a pause is asked for, or until it no longer is.
    pub async fn pause_asked(&self, paused: bool) {
        let mut asked = self.pause_asked.subscribe();
        _ = asked.wait_for(|asked| *asked == paused).await;
    }

    pub async fn wait_until_paused(&self) {
        let mut entered = self.state.subscribe();
        let is_still = |state: &State| matches!(state, State::Paused | State::Standby);
        tokio::select! {
            () = async { _ = entered.wait_for(is_still).await } => {}
            () = self.pause_asked(false) => {}
        }
    }
}
