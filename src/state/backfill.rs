//! Which tables are still to be copied, and the progress of the current one. The serde form is stored data.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use towpath_core::copied::PackedRow;
use towpath_core::model::TableName;

/// Each commit rewrites the list.
const MAX_FAILED_COPIES: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backfill {
    /// Whether `--backfill` has been acted on, so that a restart does not copy again.
    pub was_asked_at_start: bool,
    pub current: Option<TableCopy>,
    /// Tables that were asked for by name. They are copied before those of `sweep_after`.
    pub queue: Arc<Vec<TableName>>,
    /// Every followed table whose name sorts after this one is still to come. A list could outgrow a Kafka record.
    pub sweep_after: Option<TableName>,
    /// Tables that `sweep_after` leaves out, because their copy was cancelled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sweep_except: Arc<Vec<TableName>>,
    /// For the tables of `current`, `queue` and `vacated` of which only some rows are wanted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Arc<Vec<TableCondition>>,
    /// The latest copies with a condition that were given up. Each stays until its table is requested or cancelled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed: Arc<Vec<FailedCopy>>,
    /// Names whose table was renamed or dropped before it was copied. A table that is renamed to one is copied.
    pub vacated: Arc<Vec<TableName>>,
    pub repair: Option<Repair>,
    /// The total since the pipeline's first start.
    pub rows_copied: u64,
    /// The filter of the latest run, once `--backfill` has been acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<Arc<FilterPatterns>>,
    /// Tables that became followed after `--backfill` was acted on, and that nobody has asked to copy.
    #[serde(skip_serializing_if = "Uncopied::is_empty")]
    pub uncopied: Arc<Uncopied>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableCondition {
    pub table: TableName,
    /// The text of an `SqlCondition`. It is checked again before each use.
    pub sql: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCopy {
    pub table: TableName,
    pub cause: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct FilterPatterns {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Uncopied {
    pub tables: Vec<TableName>,
    /// Whether there were more than the list holds.
    pub has_more: bool,
}

impl Uncopied {
    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && !self.has_more
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableCopy {
    pub table: TableName,
    /// Whether its start has been sent.
    pub is_announced: bool,
    /// The names and types of the key's columns. If they change, the keys below are no longer valid.
    pub key: String,
    /// Every row up to this key has been sent.
    pub after: Option<PackedRow>,
    /// The highest key at the start. Higher ones come through the log.
    pub last: Option<PackedRow>,
    /// Whether every key up to `last` has been read.
    pub is_scanned: bool,
    /// The new keys of rows that were updated with a partial image. These rows are read separately.
    pub moved: Arc<Vec<PackedRow>>,
    pub rows: u64,
    /// The server's guess at the table's rows.
    pub estimated_rows: u64,
    /// How many rows the log has inserted or given a new key since the start. `None` if they are not counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrivals: Option<u64>,
    /// With a condition: about how many rows it has been tested on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub examined: Option<u64>,
}

/// A file of keys in the state directory, and how much of it is done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repair {
    pub file: String,
    pub offset: u64,
}

impl Backfill {
    pub fn is_unused(&self) -> bool {
        *self == Self::default()
    }

    /// Whether any table is being copied or waits for it.
    pub fn is_copying(&self) -> bool {
        self.current.is_some() || !self.queue.is_empty() || self.sweep_after.is_some()
    }

    pub fn has_work(&self) -> bool {
        self.is_copying() || self.repair.is_some()
    }

    /// Whether all or some rows of this followed table are being copied or wait for it. A consumer may then lack rows
    /// that the stream changes.
    pub fn is_requested(&self, table: &TableName) -> bool {
        self.current.as_ref().is_some_and(|it| it.table == *table) || self.is_waiting(table)
    }

    /// Whether all its rows are requested. The copy then also makes up for changes that a consumer could not apply.
    pub fn is_incomplete(&self, table: &TableName) -> bool {
        self.is_requested(table) && self.condition(table).is_none()
    }

    fn is_waiting(&self, table: &TableName) -> bool {
        self.is_in_sweep(table) || self.queue.contains(table)
    }

    pub fn is_in_sweep(&self, table: &TableName) -> bool {
        self.sweep_after.as_ref().is_some_and(|done| table > done)
            && !self.sweep_except.contains(table)
    }

    pub fn condition(&self, table: &TableName) -> Option<&Arc<str>> {
        let found = self.conditions.iter().find(|it| it.table == *table);
        found.map(|it| &it.sql)
    }

    /// The tables that status names, and those that a rename may bring back.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        let copies = self.current.iter().map(|it| &it.table).chain(&*self.queue);
        let failed = self.failed.iter().map(|it| &it.table);
        (copies.chain(failed).chain(&self.uncopied.tables)).chain(&*self.vacated)
    }

    /// The length of the lists that commands add to.
    pub fn listed_tables(&self) -> usize {
        self.queue.len() + self.sweep_except.len()
    }

    /// Whether a reader that ignores `conditions` and `sweep_except` would copy more than is wanted.
    pub fn is_restricted(&self) -> bool {
        !self.conditions.is_empty() || !self.sweep_except.is_empty()
    }

    /// Requests a copy of every followed table, from its start.
    pub fn request_all(&mut self) {
        self.cancel();
        self.sweep_after = Some(TableName::new("", ""));
    }

    /// Requests a copy of a whole table from its start, even if one is half done.
    pub fn request(&mut self, table: &TableName) {
        Arc::make_mut(&mut self.uncopied)
            .tables
            .retain(|it| it != table);
        self.restart(table);
    }

    /// As `request`, for the rows that meet a condition. It does not narrow a request for the whole table.
    pub fn request_rows(&mut self, table: &TableName, sql: Arc<str>) {
        let is_whole = self.is_incomplete(table);
        self.restart(table);
        if !is_whole {
            let table = table.clone();
            Arc::make_mut(&mut self.conditions).push(TableCondition { table, sql });
        }
    }

    fn restart(&mut self, table: &TableName) {
        Arc::make_mut(&mut self.conditions).retain(|it| it.table != *table);
        Arc::make_mut(&mut self.failed).retain(|it| it.table != *table);
        let is_waiting = self.is_waiting(table);
        match &mut self.current {
            Some(current) if current.table == *table => *current = TableCopy::new(table.clone()),
            _ if is_waiting => {}
            _ => Arc::make_mut(&mut self.queue).push(table.clone()),
        }
    }

    /// Ends the copy that has begun, whether or not it is done.
    pub fn end_current(&mut self) -> Option<TableCopy> {
        let ended = self.current.take();
        self.forget_unused_conditions();
        ended
    }

    pub fn forget_unused_conditions(&mut self) {
        let mut conditions = std::mem::take(&mut self.conditions);
        Arc::make_mut(&mut conditions)
            .retain(|it| self.is_requested(&it.table) || self.vacated.contains(&it.table));
        self.conditions = conditions;
    }

    pub fn give_up(&mut self, failed: FailedCopy) {
        self.withdraw(&failed.table);
        let list = Arc::make_mut(&mut self.failed);
        list.drain(..list.len().saturating_sub(MAX_FAILED_COPIES - 1));
        list.push(failed);
    }

    pub fn cancel_table(&mut self, table: &TableName) {
        self.withdraw(table);
        let uncopied = Arc::make_mut(&mut self.uncopied);
        uncopied.tables.retain(|it| it != table);
        if self.is_in_sweep(table) {
            Arc::make_mut(&mut self.sweep_except).push(table.clone());
        }
    }

    fn withdraw(&mut self, table: &TableName) {
        self.current.take_if(|it| it.table == *table);
        for names in [&mut self.queue, &mut self.vacated] {
            Arc::make_mut(names).retain(|it| it != table);
        }
        Arc::make_mut(&mut self.conditions).retain(|it| it.table != *table);
        Arc::make_mut(&mut self.failed).retain(|it| it.table != *table);
    }

    pub fn cancel(&mut self) {
        (self.current, self.queue, self.sweep_after, self.vacated) = Default::default();
        (
            self.sweep_except,
            self.conditions,
            self.failed,
            self.uncopied,
        ) = Default::default();
    }
}

impl TableCopy {
    pub fn new(table: TableName) -> Self {
        Self {
            table,
            is_announced: false,
            key: String::new(),
            after: None,
            last: None,
            is_scanned: false,
            moved: Arc::default(),
            rows: 0,
            estimated_rows: 0,
            arrivals: None,
            examined: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::state::StateDirectory;

    #[test]
    fn the_stored_form_opens_and_says_which_tables_are_incomplete() {
        let stored = include_str!("../../tests/fixtures/backfill-v1.json");
        let backfill: Backfill = serde_json::from_str(stored).unwrap();
        let json = |text| serde_json::from_str::<serde_json::Value>(text).unwrap();
        assert_eq!(serde_json::to_value(&backfill).unwrap(), json(stored));
        let incomplete = ["a", "b", "c", "m", "n"]
            .map(|table| backfill.is_incomplete(&TableName::new("shop", table)));
        assert_eq!(incomplete, [true, true, false, false, true]);
    }

    #[test]
    fn version_4_opens_with_its_condition_and_its_cancelled_table() {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v4");
        let backfill = StateDirectory::verify(&fixture).unwrap().unwrap().backfill;
        let name = |table| TableName::new("shop", table);
        assert_eq!(
            backfill.condition(&name("a")).map(|it| &**it),
            Some("id % 2 = 0")
        );
        assert!(
            backfill
                .current
                .as_ref()
                .is_some_and(|it| it.examined > Some(it.rows))
        );
        let requested = ["a", "b", "c", "d"].map(|it| backfill.is_requested(&name(it)));
        assert_eq!(requested, [true, false, false, true]);
        assert_eq!(backfill.failed[0].table, name("b"));
    }

    #[test]
    fn a_condition_never_narrows_a_whole_copy() {
        let (mut backfill, table) = (Backfill::default(), TableName::new("shop", "a"));
        backfill.request_rows(&table, "id > 1".into());
        assert!(backfill.is_requested(&table) && !backfill.is_incomplete(&table));
        backfill.request(&table);
        assert!(backfill.is_incomplete(&table));
        backfill.request_rows(&table, "id > 1".into());
        assert!(backfill.is_incomplete(&table) && backfill.queue.len() == 1);
    }
}
