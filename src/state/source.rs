//! The parts of a checkpoint that describe a source, or the sources of a merge. The serde form is stored data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Backfill, SourceDeparture};
use towpath_core::model::{Cursor, GtidSet, Position};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceIdentity {
    /// As in `ServerFacts::identity`.
    pub server: String,
    pub address: String,
    /// For Canal's cursor. Release 0.1.0 did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_id: Option<u32>,
}

/// An XA transaction that is prepared and undecided. Its rows are read again from `before` if it commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PreparedXa {
    pub id: String,
    pub before: Cursor,
}

/// The catalog is as of the position only for `databases`. The rest is as `server` showed it between `read_at` and `end`,
/// and the log up to `end` has not been searched for DDL on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeferredSearch {
    /// As in `SourceIdentity`. It is empty after a failover.
    pub server: String,
    /// Folded as in the catalog.
    pub databases: BTreeSet<String>,
    pub read_at: LogPoint,
    pub end: LogPoint,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPoint {
    pub position: Position,
    pub gtids: Option<GtidSet>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merge {
    pub sources: BTreeMap<Arc<str>, Arc<MergedSource>>,
    /// The latest commit time that was sent, in Unix microseconds.
    pub newest_micros: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Membership {
    #[default]
    Active,
    /// It is read to the end of its log, and then retired.
    Retiring,
    /// It is not read, and its catalog has no tables.
    Retired,
}

/// The fields that it shares with `Progress` mean the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergedSource {
    pub membership: Membership,
    /// How many of its transactions were sent after a later one.
    pub late: u64,
    pub source: SourceIdentity,
    pub replica_id: u32,
    pub cursor: Cursor,
    pub prepared: Vec<PreparedXa>,
    pub gap_count: u64,
    pub skip_count: u64,
    /// As `Skips::servers`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub skipped_on: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Backfill::is_unused")]
    pub backfill: Backfill,
}

impl Merge {
    pub(super) fn departures(&self) -> BTreeMap<Arc<str>, SourceDeparture> {
        let departure = |it: &MergedSource| SourceDeparture {
            server: it.source.server.clone(),
            position: it.cursor.position.clone(),
            seconds: it.cursor.seconds,
        };
        self.sources
            .iter()
            .map(|(name, it)| (name.clone(), departure(it)))
            .collect()
    }
}
