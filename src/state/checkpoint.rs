//! What is saved.
//!
//! A checkpoint is a transaction boundary with every earlier record acknowledged, and the catalog as of that boundary.
//! So a crash can repeat records but cannot skip one, and a restart replays no DDL.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Backfill, Counters, DeferredSearch, Departure, Destinations, Generation, Merge, Owner,
    PreparedXa, Shape, SourceIdentity, Stage, ZooKeeperMark,
};
use towpath_core::model::{Cursor, LogFile, Position};
use towpath_core::schema::Catalog;

/// Each commit writes these lists again. Older entries are only counted; the log has reported each of them.
const MAX_LISTED: usize = 100;
/// A cause may quote a set of GTIDs, which has no limit.
const MAX_TEXT_BYTES: usize = 500;

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub progress: Progress,
    pub catalog: Arc<Catalog>,
}

impl Checkpoint {
    /// Keeps what an earlier catalog knows of renames, so that hidden columns stay hidden after a jump.
    pub fn with_former_names(mut self, earlier: Option<&Catalog>) -> Self {
        if let Some(earlier) = earlier {
            Arc::make_mut(&mut self.catalog).inherit(earlier);
        }
        self
    }
}

/// Its serde form is stored data: add fields with defaults, change none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub name: String,
    pub source: SourceIdentity,
    /// The server id that we use unless one is set.
    pub replica_id: u32,
    #[serde(default)]
    pub generation: Generation,
    #[serde(flatten)]
    pub cursor: Cursor,
    pub counters: Counters,
    /// Under which records may have been sent after this checkpoint. Release 0.1.0 did not store it.
    #[serde(default)]
    pub shape: Option<Shape>,
    #[serde(default)]
    pub destinations: Arc<Destinations>,
    /// Present while the pipeline writes to files, whose own copy of the checkpoint is then authoritative.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<ArchiveEnd>,
    pub prepared: Vec<PreparedXa>,
    /// It belongs to the catalog, and goes wherever that goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deferred_search: Option<Arc<DeferredSearch>>,
    /// The latest ones. Add to them with `record_gap`.
    pub gaps: Arc<Vec<Gap>>,
    #[serde(default)]
    pub unlisted_gaps: u64,
    pub skips: Arc<Skips>,
    #[serde(default, skip_serializing_if = "Backfill::is_unused")]
    pub backfill: Backfill,
    /// Present once a Canal client has subscribed. Only the `canal://` sink and the store change it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subscription: Option<Arc<Subscription>>,
    /// Present once the pipeline has run with ZooKeeper.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zookeeper: Option<Arc<ZooKeeperMark>>,
    /// Present if several sources are merged. `source` and `cursor` then stand for the merged stream.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge: Option<Arc<Merge>>,
}

impl Progress {
    /// For a pipeline without any history.
    pub fn new(name: &str, source: SourceIdentity, replica_id: u32, cursor: Cursor) -> Self {
        Self {
            name: name.into(),
            source,
            replica_id,
            generation: Generation::default(),
            cursor,
            counters: Counters::default(),
            shape: Some(Shape::default()),
            destinations: Arc::default(),
            archive: None,
            prepared: Vec::new(),
            deferred_search: None,
            gaps: Arc::default(),
            unlisted_gaps: 0,
            skips: Arc::default(),
            backfill: Backfill::default(),
            subscription: None,
            zookeeper: None,
            merge: None,
        }
    }

    /// For a position that does not follow from that of `earlier`: keeps what that knows about the output and its owner.
    pub fn take_over_output(&mut self, earlier: &Self) {
        (self.replica_id, self.generation) = (earlier.replica_id, earlier.generation);
        (self.counters, self.shape) = (earlier.counters.raised(), earlier.shape);
        self.destinations = earlier.destinations.clone();
        self.subscription.clone_from(&earlier.subscription);
        self.zookeeper.clone_from(&earlier.zookeeper);
    }

    /// Its mark, if ZooKeeper has or may have the authoritative copy of this checkpoint.
    pub fn in_zookeeper(&self) -> Option<&Arc<ZooKeeperMark>> {
        (self.zookeeper.as_ref()).filter(|mark| mark.stage != Stage::MovedOut)
    }

    /// For the same log, on a server that has another host name or address by now.
    pub fn rename_source(&mut self, source: SourceIdentity) {
        let servers = Arc::make_mut(&mut self.skips).servers.values_mut();
        for server in servers.filter(|server| **server == self.source.server) {
            server.clone_from(&source.server);
        }
        let departures = Arc::make_mut(&mut self.destinations).left.iter_mut();
        for departure in departures.filter(|it| it.server == self.source.server) {
            departure.server.clone_from(&source.server);
        }
        self.source = source;
    }

    pub fn gap_count(&self) -> u64 {
        self.unlisted_gaps.saturating_add(self.gaps.len() as u64)
    }

    pub fn record_gap(&mut self, mut gap: Gap) {
        shorten(&mut gap.cause);
        let gaps = Arc::make_mut(&mut self.gaps);
        gaps.push(gap);
        for old in gaps.drain(..gaps.len().saturating_sub(MAX_LISTED)) {
            tracing::warn!("`towpath status` now counts this gap, but no longer lists it: {old}");
            self.unlisted_gaps = self.unlisted_gaps.saturating_add(1);
        }
    }

    /// What to remember of the current destination if the pipeline turns to another now.
    pub fn departure(&self) -> Option<Departure> {
        let destination = self.destinations.current.clone();
        let keeps_position = destination.as_ref().is_some_and(|it| it.keeps_position);
        (!keeps_position).then(|| Departure {
            destination,
            server: self.source.server.clone(),
            cursor: self.cursor.clone(),
            rows_copied: self.backfill.rows_copied,
            sources: self
                .merge
                .as_ref()
                .map(|it| it.departures())
                .unwrap_or_default(),
            time: format!("{:.0}", crate::clock::now()),
        })
    }

    /// For a sink's checkpoint that is about to replace the state directory's. Runs to other destinations may have
    /// gone on from that one, and the numbers that they used and what they sent where must not be forgotten.
    pub fn absorb(&mut self, on_disk: &Self) {
        self.counters.lift(on_disk.counters, Shape::ALL_NUMBERS);
        if let Some(theirs) = on_disk.shape.filter(|_| on_disk.shape != self.shape) {
            self.counters.lift(on_disk.counters.raised(), theirs);
        }
        // Only the latest round may move into ZooKeeper again.
        let round = |it: &Self| it.zookeeper.as_ref().map(|mark| mark.round);
        if self.in_zookeeper().or(on_disk.in_zookeeper()).is_none() && round(on_disk) > round(self)
        {
            self.zookeeper.clone_from(&on_disk.zookeeper);
        }
        // This checkpoint was then begun without the directory's, and has not sent what that one was still to send.
        let is_unrelated = on_disk.replica_id != self.replica_id;
        if on_disk.destinations == self.destinations && !is_unrelated {
            return;
        }
        let known = Arc::make_mut(&mut self.destinations);
        for departure in &on_disk.destinations.left {
            known.note(departure.clone(), is_unrelated);
        }
        // A mere cache has sent nothing that its sink does not know of.
        let is_cache = (on_disk.zookeeper.as_ref()).is_some_and(|mark| mark.stage == Stage::Inside);
        let is_own = on_disk.generation.owner == Owner::Directory && !is_cache;
        (on_disk.departure().into_iter()).for_each(|it| known.note(it, is_unrelated && is_own));
        // Anything older than the list may have been dropped from it.
        let oldest = self.gaps.first().filter(|_| self.unlisted_gaps > 0);
        let oldest = oldest.map(|gap| gap.time.clone());
        for gap in on_disk.gaps.iter() {
            let mut theirs = gap.clone();
            // The stream of this checkpoint did not make that jump.
            (theirs.destination).get_or_insert_with(|| "an earlier destination".into());
            let is_known = self.gaps.contains(gap) || self.gaps.contains(&theirs);
            if !is_known && Some(&gap.time) > oldest.as_ref() {
                self.record_gap(theirs);
            }
        }
    }

    /// The position's, or an earlier one that holds the rows of a prepared XA transaction.
    pub fn oldest_needed_file(&self) -> &LogFile {
        let prepared = self.prepared.iter().map(|xa| &xa.before.position.file);
        prepared.fold(&self.cursor.position.file, |oldest, file| {
            if file < oldest { file } else { oldest }
        })
    }
}

impl Borrow<Progress> for Checkpoint {
    fn borrow(&self) -> &Progress {
        &self.progress
    }
}

/// The one Canal client that takes the changes. As in Canal, it outlasts connections and restarts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    pub client_id: i16,
    /// The client's last filter that was not empty, as it sent it.
    pub filter: String,
}

/// How far an archive's files hold the changes before a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArchiveEnd {
    pub segment: u64,
    pub length: u64,
    /// When the segment's first record was written, in Unix milliseconds.
    pub begun_millis: u64,
}

impl ArchiveEnd {
    pub fn start_of(segment: u64) -> Self {
        Self {
            segment,
            length: 0,
            begun_millis: 0,
        }
    }
}

/// A range of the log that was never read, or that one destination did not get.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    /// In a merge, the source whose log it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<str>>,
    pub from: Position,
    pub to: Position,
    pub cause: String,
    /// When it was recorded, in RFC 3339.
    pub time: String,
    /// The destination that was passed over, if the range went to another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    /// Sends the range to that destination, if it is run with the pipeline's other settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, time, .. } = self;
        if let Some(source) = &self.source {
            write!(f, "{source}=")?;
        }
        write!(f, "{from} to {to}, on {time}: {}", self.cause)?;
        match &self.command {
            Some(command) => write!(
                f,
                "; to send them, add the pipeline's settings to: {command}"
            ),
            None => Ok(()),
        }
    }
}

impl Gap {
    pub fn now(from: Position, to: Position, cause: String) -> Self {
        Self {
            source: None,
            from,
            to,
            cause,
            time: format!("{:.0}", crate::clock::now()),
            destination: None,
            command: None,
        }
    }
}

fn shorten(text: &mut String) {
    if text.len() > MAX_TEXT_BYTES {
        let end = (0..=MAX_TEXT_BYTES).rfind(|end| text.is_char_boundary(*end));
        text.replace_range(end.unwrap_or(0).., "...");
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skips {
    pub count: u64,
    pub latest: Vec<Skip>,
    /// The server on which each `FILE:OFFSET` of `skip_transactions` was used. On another it would name an unrelated transaction.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: BTreeMap<String, String>,
}

impl Skips {
    pub fn record(&mut self, mut skip: Skip) {
        shorten(&mut skip.what);
        self.count = self.count.saturating_add(1);
        self.latest.push(skip);
        let unlisted = self.latest.len().saturating_sub(MAX_LISTED);
        self.latest.drain(..unlisted);
    }
}

/// Something that was read and, under the named setting, not sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skip {
    /// As in `Gap`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<str>>,
    pub position: Position,
    pub gtid: Option<String>,
    pub setting: String,
    pub what: String,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::testing::progress_at;

    #[test]
    fn the_lists_stay_short_and_the_totals_stay_true() {
        let at = |offset| {
            format!("binlog.000001:{offset}")
                .parse::<Position>()
                .unwrap()
        };
        let mut progress = progress_at(Cursor::at(at(4)));
        for offset in 4..1004 {
            let text = format!("x{}", "é".repeat(5000));
            progress.record_gap(Gap::now(at(offset), at(offset), text.clone()));
            Arc::make_mut(&mut progress.skips).record(Skip {
                source: None,
                position: at(offset),
                gtid: None,
                setting: "on_incident".into(),
                what: text,
            });
        }
        assert_eq!((progress.gap_count(), progress.skips.count), (1000, 1000));
        assert_eq!(progress.gaps.last().unwrap().to, at(1003));
        assert_eq!(progress.skips.latest.last().unwrap().position, at(1003));
        assert!(serde_json::to_vec(&progress).unwrap().len() < 128 << 10);
    }
}
