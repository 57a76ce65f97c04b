//! A pipeline's settings, typed and already checked.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::mysql::{Replica, ServerFacts};
use crate::sink::SinkSettings;
use crate::source::position::{Start, Until};
use crate::source::schema_recovery::SchemaFile;
use crate::source::{OnPositionLost, SourceSettings};
use crate::zookeeper::ZooKeeperSettings;
use towpath_core::model::{GtidSet, Position, Transaction};
use towpath_core::route::Filter;
use towpath_core::schema::Catalog;

#[derive(Clone)]
pub struct Settings {
    pub name: String,
    pub config_file: Option<PathBuf>,
    pub state_directory: PathBuf,
    pub zookeeper: ZooKeeperSettings,
    /// In a merge, this and all else that `MergeSettings::sources` has for itself is only the first source's.
    pub source: SourceSettings,
    pub merge: Option<MergeSettings>,
    /// Set in the settings of a merged source.
    pub merged_as: Option<Arc<str>>,
    pub filter: Filter,
    pub sink: SinkSettings,
    pub from: Option<Start>,
    pub schema_file: Option<SchemaFile>,
    pub until: Option<Until>,
    pub on_position_lost: OnPositionLost,

    pub backfill: crate::backfill::Settings,
    /// How much of a transaction is held in memory before it goes to the state directory.
    pub transaction_memory_bytes: usize,
    pub skip_transactions: Vec<TransactionName>,
    pub on_statement_dml: OnHazard,
    pub on_unproven_statement: OnHazard,
    pub on_incident: OnHazard,
    pub on_unknown_event: OnHazard,
    /// For a replay: the pipeline's saved catalog, which knows the former names of hidden columns.
    pub former_names: Option<Arc<Catalog>>,
}

#[derive(Clone)]
pub struct MergeSettings {
    /// In name order, each as if it were a pipeline of its own. There is at least one.
    pub sources: Vec<Settings>,
    /// How long a source that gives no sign of life may hold the others back.
    pub wait: Option<Duration>,
}

impl Settings {
    /// The `NAME=` with which a command chooses this source of a merge. It is empty without a merge.
    pub fn source_prefix(&self) -> String {
        (self.merged_as.as_ref()).map_or(String::new(), |it| format!("{it}="))
    }

    /// The merged sources, or else the pipeline itself.
    pub fn sources(&self) -> std::slice::Iter<'_, Self> {
        let merged = self.merge.as_ref().map(|merge| &merge.sources[..]);
        merged.unwrap_or(std::slice::from_ref(self)).iter()
    }

    pub fn source_named(&self, name: &str) -> Option<&Self> {
        (self.sources()).find(|it| it.merged_as.as_deref() == Some(name))
    }

    /// Takes a merged source's name off a table's, as in `NAME=shop.orders`, or with the shard column's colon.
    pub fn split_source<'t>(&self, text: &'t str) -> (Option<&'t str>, &'t str) {
        let named = text.split_once(['=', ':']);
        let named = named.filter(|(name, _)| self.source_named(name).is_some());
        named.map_or((None, text), |(name, table)| (Some(name), table))
    }

    /// How the server lists this pipeline.
    pub fn replica(&self, default_id: u32) -> Replica {
        Replica {
            server_id: self.source.server_id.unwrap_or(default_id),
            name: match self.name.as_str() {
                "towpath" => "towpath".into(),
                name => format!("towpath-{name}").chars().take(60).collect(),
            },
        }
    }

    pub fn default_replica_id(&self, server: &ServerFacts) -> u32 {
        let id = self.derived_id();
        if id == server.server_id { id ^ 1 } else { id }
    }

    /// Derived from the name, host and state directory. Its range is above the ids that people give by hand.
    pub fn derived_id(&self) -> u32 {
        let host = std::fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
        let directory = std::path::absolute(&self.state_directory).unwrap_or_default();
        let hash = Sha256::digest(
            [
                self.name.as_bytes(),
                &host,
                directory.as_os_str().as_encoded_bytes(),
            ]
            .join(&0),
        );
        u32::from_le_bytes([hash[0], hash[1], hash[2], hash[3]]) >> 2 | 1 << 30
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnHazard {
    Stop,
    Continue,
}

#[derive(Clone, Debug)]
pub enum TransactionName {
    Gtids(GtidSet),
    /// Any position inside the transaction.
    Position(Position),
}

impl TransactionName {
    pub fn names(&self, transaction: &Transaction) -> bool {
        match self {
            Self::Gtids(set) => transaction
                .gtid
                .as_ref()
                .is_some_and(|gtid| set.names(gtid)),
            Self::Position(position) => {
                position.file == transaction.start.file
                    && (transaction.start.offset..transaction.end_offset).contains(&position.offset)
            }
        }
    }
}

impl FromStr for TransactionName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Otherwise all before the last colon would be taken for a file's name.
        if text
            .split_once(',')
            .is_some_and(|(first, _)| first.parse::<Position>().is_ok())
        {
            return Err("a comma does not separate positions; give each by itself");
        }
        let gtids = text
            .strip_prefix("gtid:")
            .unwrap_or(text)
            .parse()
            .map(Self::Gtids);
        text.parse()
            .map(Self::Position)
            .or(gtids)
            .map_err(|_| "write FILE:OFFSET or a GTID set")
    }
}
