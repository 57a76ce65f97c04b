//! The target's settings, and the mapping from source names to target names.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Result, TargetError};
use crate::mysql::{Address, Credentials};
use towpath_core::model::{Collation, TableName};
use towpath_core::route::{Filter, LogicalTables};

const STATE_TABLE: &str = "pipeline_state";

#[derive(Clone)]
pub struct TargetSettings {
    pub address: Address,
    pub credentials: Credentials,
    pub state_database: String,
    /// Pairs of database names: on the source, and on the target.
    pub renames: Vec<(String, String)>,
    pub filter: Filter,
    pub logical: LogicalTables,
    pub safe_mode: bool,
    pub fires_triggers: bool,
}

impl TargetSettings {
    pub fn state_table(&self) -> TableName {
        TableName::new(&self.state_database, STATE_TABLE)
    }

    pub(super) fn database<'a>(&'a self, source: &'a str) -> &'a str {
        let renamed = self.renames.iter().find(|(old, _)| old == source);
        renamed.map_or(source, |(_, new)| new)
    }

    pub fn name(&self, source: &TableName) -> TableName {
        TableName::new(self.database(&source.database), &source.table)
    }

    /// Whether a table of the target gets its rows from the source.
    pub(super) fn feeds(&self, target: &TableName) -> bool {
        let renamed = self.renames.iter().find(|(_, new)| *new == target.database);
        let database = renamed.map_or(&target.database, |(old, _)| old);
        let source = TableName::new(database, &target.table);
        self.name(&source) == *target
            && self.applies(&source)
            && self.logical.name(&source) == source
    }

    /// Returns the rename that gives this database's name to another database on the target.
    pub(super) fn conflicting_rename(&self, database: &str) -> Option<&(String, String)> {
        let mut renames = self.renames.iter();
        renames.find(|(old, new)| new == database && old != new && self.database(database) == new)
    }

    pub(super) fn refuse_taken_name(&self, source: &TableName) -> Result<()> {
        match self.conflicting_rename(&source.database).cloned() {
            Some((old, new)) if self.applies(source) => Err(TargetError::TakenName { old, new }),
            _ => Ok(()),
        }
    }

    /// Whether a source table's changes are applied. A source that is itself a target has a state table, which must not
    /// overwrite ours.
    pub fn applies(&self, source: &TableName) -> bool {
        let state = self.state_table();
        self.filter.follows(source) && *source != state && self.name(source) != state
    }
}

/// Replaces the source's `SYSTEM` time zone, if the target's is different.
#[derive(Clone, Copy)]
pub struct SystemZone {
    /// The current offset from UTC, in seconds.
    pub offset: i32,
    pub is_utc: bool,
}

/// The `SystemZone` of each source, by its name in a merge. A source that was down adds its own while the sink runs.
#[derive(Clone, Default)]
pub struct SystemZones(Arc<Mutex<BTreeMap<String, Option<SystemZone>>>>);

impl SystemZones {
    pub fn set(&self, source: Option<&str>, zone: Option<SystemZone>) {
        let mut zones = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        zones.insert(source.unwrap_or_default().into(), zone);
    }

    pub fn of(&self, source: Option<&str>) -> Option<SystemZone> {
        let zones = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *zones.get(source.unwrap_or_default())?
    }
}

/// The collation's name as every server version knows it.
pub(super) fn portable_name(collation: &Collation) -> String {
    collation.name.replace("utf8mb3_", "utf8_")
}
