//! A status for people to read.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use indicatif::HumanCount;

use super::duration::duration;
use super::source_status::SourceStatus;
use super::tables::TableStats;
use super::warnings::{FileState, Purge};
use super::{State, Status};
use crate::backfill::BackfillStatus;
use crate::text_table;
use crate::wording::listed;
use towpath_core::model::SourcePosition;

/// The text shows this many rows of each list. The JSON shows all.
const ROWS_SHOWN: usize = 10;

#[derive(Default)]
struct Lines(Vec<String>);

impl Lines {
    fn add(&mut self, label: &str, texts: impl IntoIterator<Item = impl ToString>) {
        for (index, text) in texts.into_iter().enumerate() {
            let label = if index == 0 { label } else { "" };
            self.0.push(format!("{label:14}{}", text.to_string()));
        }
    }

    fn add_some(&mut self, label: &str, texts: impl ExactSizeIterator<Item = String>) {
        let more = remainder(texts.len());
        self.add(label, texts.take(ROWS_SHOWN).chain(more));
    }

    /// For a list that holds only the latest of `count` entries.
    fn add_latest(&mut self, texts: impl Iterator<Item = impl ToString>, count: u64) {
        self.add("", texts.take(ROWS_SHOWN));
        self.add("", remainder(usize::try_from(count).unwrap_or(usize::MAX)));
    }
}

fn remainder(count: usize) -> Option<String> {
    (count > ROWS_SHOWN).then(|| format!("and {} more", count - ROWS_SHOWN))
}

impl Status {
    /// The caller must escape the lines before it prints them.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Lines::default();
        let running = if self.running { "running, " } else { "" };
        let (name, state) = (&self.name, self.state);
        lines.add("pipeline", [format!("{name}, {running}{state}")]);
        lines.add("STUCK", self.stuck.iter().map(|side| format!("the {side}")));
        lines.add("DOWN", self.sources_that(SourceStatus::is_down));
        lines.add("HOLDING", self.sources_that(SourceStatus::is_holding));
        lines.add("BYPASSED", self.sources_that(|it| it.bypassed));
        lines.add_some("WARNING", self.warnings.iter().map(|it| it.message.clone()));
        let is_merge = !self.sources.is_empty();
        lines.add("source", self.source.as_ref().filter(|_| !is_merge));
        lines.add("destination", &self.destination);
        lines.add("client", self.client);
        let filter = self.client_filter.as_ref();
        lines.add("client filter", filter.map(|text| format!("{text:.200}")));
        lines.add("lag", self.lag());
        match is_merge {
            true => self.add_sources(&mut lines),
            false => self.add_positions(&mut lines),
        }
        lines.add("retention", self.purge.as_ref().map(retention));
        lines.add_some("prepared XA", self.prepared_xa.iter().cloned());

        let mut tables: Vec<_> = self.tables.iter().collect();
        tables.sort_by(|a, b| b.rows_per_second.total_cmp(&a.rows_per_second));
        let shown = text_table::align(tables.iter().take(ROWS_SHOWN).map(|it| table(it)), &[1]);
        lines.add("tables", shown.into_iter().chain(remainder(tables.len())));
        lines.add_some("backfills", self.backfills.iter().map(backfill));

        // A process of release 0.1.0 answers without the count.
        let gap_count = self.gap_count.max(self.gaps.len() as u64);
        lines.add("gaps", [gap_count]);
        lines.add_latest(self.gaps.iter().rev(), gap_count);
        lines.add("skips", [self.skip_count]);
        let skips = self.skips.iter().rev();
        let skips = skips.map(|it| {
            let (source, position) = (it.source.clone(), it.position.clone());
            let place = SourcePosition { source, position };
            format!("{place}, by {}: {}", it.setting, it.what)
        });
        lines.add_latest(skips, self.skip_count);
        lines.add("parked", [self.dead_letters]);
        let error = self.last_error.as_ref();
        let error = error.map(|it| format!("{}: {}", it.time, it.text()));
        lines.add("last error", error);
        lines.add("last reload", &self.last_reload);
        lines.0
    }

    fn add_positions(&self, lines: &mut Lines) {
        lines.add("log ends at", &self.source_position);
        lines.add("read", &self.read_position);
        lines.add("acknowledged", &self.acknowledged_position);
        let saved = match (&self.position, &self.time) {
            (Some(position), Some(time)) => format!("{position}, at {time}"),
            _ => "none yet".into(),
        };
        lines.add("position", [saved]);
        lines.add("gtids", &self.gtids);
    }

    /// Those in trouble come first, and then those that lag most.
    fn add_sources(&self, lines: &mut Lines) {
        let mut counts = BTreeMap::<_, usize>::new();
        for source in &self.sources {
            *counts.entry(source.state.to_string()).or_default() += 1;
        }
        let counts = counts.iter().map(|(state, n)| format!("{n} {state}"));
        lines.add("sources", [listed(counts)]);
        let mut sources = Vec::from_iter(&self.sources);
        sources.sort_by_key(|it| {
            let is_well = !(it.is_down() || it.is_holding() || it.bypassed);
            let lag = it.lag_seconds.map_or(u64::MAX, |seconds| seconds as u64);
            (it.is_retired(), is_well, std::cmp::Reverse(lag))
        });
        let shown = text_table::align(sources.iter().take(ROWS_SHOWN).map(|it| source(it)), &[]);
        lines.add("", shown.into_iter().chain(remainder(sources.len())));
    }

    fn sources_that(&self, is_wanted: fn(&SourceStatus) -> bool) -> Option<String> {
        let wanted = self.sources.iter().filter(|it| is_wanted(it));
        Some(listed(wanted.map(|it| &it.name))).filter(|names| !names.is_empty())
    }

    fn lag(&self) -> Option<String> {
        let is_unknown = |it: &SourceStatus| it.lag_seconds.is_none() && !it.is_retired();
        let was_asked = self.sources.iter().any(|it| it.up.is_some());
        match self.state {
            _ if let Some(known) = lag(self.lag_seconds, self.lag_bytes) => Some(known),
            State::Standby => None,
            _ if was_asked => (self.sources_that(is_unknown)).map(|it| format!("unknown for {it}")),
            _ if (self.purge.as_ref()).is_some_and(|it| it.file_state == FileState::Purged) => {
                Some("unknown, because the server no longer has the position".into())
            }
            State::Unresponsive => Some("unknown, because the process has not answered".into()),
            State::Stopped | State::Failed => {
                Some("unknown; it needs --config or --source, and that server's log".into())
            }
            _ => Some("unknown, because the source has not answered".into()),
        }
    }
}

fn lag(seconds: Option<f64>, bytes: Option<u64>) -> Option<String> {
    let bytes = bytes.map(|bytes| ByteSize(bytes).to_string());
    let known: Vec<_> = seconds.map(duration).into_iter().chain(bytes).collect();
    (!known.is_empty()).then(|| known.join(", "))
}

fn source(status: &SourceStatus) -> [String; 5] {
    let (held, late) = (status.holding_seconds, status.late_transactions);
    let remarks = [
        status.is_down().then(|| "down".into()),
        (status.is_holding()).then(|| format!("holds the merge for {}", duration(held))),
        status.bypassed.then(|| "bypassed".into()),
        lag(status.lag_seconds, status.lag_bytes).map(|lag| format!("lag {lag}")),
        (status.clock_offset_seconds).map(|seconds| format!("clock {seconds:+.3} s")),
        (late > 0).then(|| format!("{} late", HumanCount(late))),
    ];
    [
        status.name.clone(),
        status.address.clone().unwrap_or_default(),
        status.state.to_string(),
        (status.position.as_ref()).map_or("no position yet".into(), ToString::to_string),
        Vec::from_iter(remarks.into_iter().flatten()).join("; "),
    ]
}

fn retention(purge: &Purge) -> String {
    let Purge { file, setting, .. } = purge;
    let file = match &purge.source {
        Some(source) => format!("{file} of {source}"),
        None => file.to_string(),
    };
    let left = purge.seconds_left.map(|left| duration(left as f64));
    match (purge.file_state, left) {
        (FileState::Purged, _) => format!("{file} is purged"),
        (_, None) => format!("{file} is not purged by age ({setting})"),
        (FileState::Open, Some(left)) => format!("{file} is kept for {left} or more ({setting})"),
        (FileState::Closed, Some(left)) => format!("{file} may be purged in {left} ({setting})"),
    }
}

fn table(stats: &TableStats) -> [String; 3] {
    let [inserts, updates, deletes] = [stats.inserts, stats.updates, stats.deletes].map(HumanCount);
    [
        stats.table.clone(),
        format!("{:>9.1} rows/s", stats.rows_per_second),
        format!("{inserts} inserted, {updates} updated, {deletes} deleted"),
    ]
}

fn backfill(stats: &BackfillStatus) -> String {
    let BackfillStatus { table, state, .. } = stats;
    let rows = HumanCount(stats.rows);
    let parts = [
        Some(format!("{table}: {state}, {rows} rows")),
        (stats.estimated_rows).map(|rows| format!(" of about {}", HumanCount(rows))),
        (stats.rows_per_second).map(|rate| format!(", {rate:.0} rows/s")),
        (stats.seconds_left).map(|left| format!(", {} left", duration(left as f64))),
        (stats.condition.as_ref()).map(|condition| format!(", where {condition}")),
    ];
    parts.into_iter().flatten().collect()
}
