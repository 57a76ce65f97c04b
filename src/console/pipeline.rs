//! The data of one pipeline's page.

use std::cmp::Reverse;

use serde::Serialize;

use super::commands::{Action, Commands};
use super::history::Samples;
use super::incidents;
use super::listing::{Listing, Selection};
use super::notice::Notice;
use super::recorder::Recording;
use super::summary::Summary;
use crate::backfill::BackfillStatus;
use crate::monitor::{Live, Purge, Side, SourceState, SourceStatus, Status, TableStats};
use towpath_core::model::Position;

/// Of each list that has no filter.
const ROWS_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct PipelinePage {
    #[serde(flatten)]
    summary: Summary,
    version: &'static str,
    notices: Vec<Notice>,
    stuck: Vec<Side>,
    source: Option<String>,
    destination: String,
    client: Option<String>,
    source_position: Option<Position>,
    read_position: Option<Position>,
    acknowledged_position: Option<Position>,
    lag_bytes: Option<u64>,
    waiting_share: Option<f64>,
    history: Samples,
    sources: Vec<MergedSource>,
    tables: Listing<TableStats>,
    backfills: Listing<Backfill>,
    errors: Listing<Notice>,
    gaps: Listing<Notice>,
    skips: Listing<Notice>,
    dead_letters: Option<Notice>,
}

impl PipelinePage {
    pub fn new(live: &Live, status: Status, recording: &Recording, selection: &Selection) -> Self {
        let (setup, track) = (live.setup().clone(), recording.track(&live.name));
        let commands = &Commands::new(&live.name, &setup);
        let (summary, notices) = Summary::new(live, &status, track, commands);
        let mut tables = live.table_stats();
        // An order by rate would change at each refresh.
        tables.sort_by_key(|it| Reverse(it.inserts + it.updates + it.deletes));
        let backfills = status
            .backfills
            .iter()
            .map(|it| Backfill::new(it, commands));
        let errors = live.errors.lock().latest();
        let gaps = status
            .gaps
            .iter()
            .rev()
            .map(|it| incidents::gap(it, commands));
        let skips = status
            .skips
            .iter()
            .rev()
            .map(|it| incidents::skip(it, commands));
        let dead_letters = setup.dead_letter_directory.as_deref();
        Self {
            summary,
            version: env!("CARGO_PKG_VERSION"),
            notices,
            stuck: status.stuck,
            source: status.source.or_else(|| setup.source.clone()),
            destination: setup.destination.to_string(),
            client: status.client.map(|it| it.to_string()),
            source_position: status.source_position,
            read_position: status.read_position,
            // A standby has only a cached position.
            acknowledged_position: (status.acknowledged_position)
                .or(status.position.filter(|_| !live.is_superseded())),
            lag_bytes: status.lag_bytes,
            waiting_share: track
                .waiting_share
                .filter(|_| status.running && !live.is_superseded()),
            history: track.history.samples(recording.end),
            sources: status.sources.into_iter().map(MergedSource::from).collect(),
            tables: selection.apply(tables, |it| it.table.clone()),
            backfills: Listing::first(ROWS_SHOWN, backfills, status.backfills.len() as u64),
            errors: Listing::first(
                ROWS_SHOWN,
                errors.iter().map(|it| incidents::error(it, commands)),
                status.error_count,
            ),
            gaps: Listing::first(ROWS_SHOWN, gaps, status.gap_count),
            skips: Listing::first(ROWS_SHOWN, skips, status.skip_count),
            dead_letters: (status.dead_letters > 0)
                .then(|| incidents::dead_letters(status.dead_letters, dead_letters)),
        }
    }
}

#[derive(Serialize)]
struct Backfill {
    table: String,
    state: String,
    rows: u64,
    estimated_rows: Option<u64>,
    rows_per_second: Option<f64>,
    seconds_left: Option<u64>,
    actions: [Action; 1],
}

impl Backfill {
    fn new(status: &BackfillStatus, commands: &Commands) -> Self {
        let cancel = "towpath backfill --cancel";
        let cancel = match status.is_one_table() {
            true => commands.control("Cancel the copy of this table.", cancel, &[&status.table]),
            false => commands.control("Cancel every copy that is not finished.", cancel, &[]),
        };
        Self {
            table: status.table.clone(),
            state: status.state.clone(),
            rows: status.rows,
            estimated_rows: status.estimated_rows,
            rows_per_second: status.rows_per_second,
            seconds_left: status.seconds_left,
            actions: [cancel],
        }
    }
}

#[derive(Serialize)]
struct MergedSource {
    name: String,
    address: Option<String>,
    state: SourceState,
    up: Option<bool>,
    position: Option<Position>,
    lag_seconds: Option<f64>,
    holding_seconds: f64,
    bypassed: bool,
    late_transactions: u64,
    purge: Option<Purge>,
}

impl From<SourceStatus> for MergedSource {
    fn from(source: SourceStatus) -> Self {
        Self {
            name: source.name,
            address: source.address,
            state: source.state,
            up: source.up,
            position: source.position,
            lag_seconds: source.lag_seconds,
            holding_seconds: source.holding_seconds,
            bypassed: source.bypassed,
            late_transactions: source.late_transactions,
            purge: source.purge,
        }
    }
}
