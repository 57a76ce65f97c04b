//! Which tables are still to be copied, and the progress of the current one. The serde form is stored data.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use towpath_core::copied::PackedRow;
use towpath_core::model::TableName;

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

    /// Whether this followed table is being copied or waits for it. A consumer may then lack rows that the stream
    /// changes, or the table itself.
    pub fn is_incomplete(&self, table: &TableName) -> bool {
        self.current.as_ref().is_some_and(|it| it.table == *table) || self.is_waiting(table)
    }

    fn is_waiting(&self, table: &TableName) -> bool {
        self.sweep_after.as_ref().is_some_and(|done| table > done) || self.queue.contains(table)
    }

    /// Requests a copy of every followed table, from its start.
    pub fn request_all(&mut self) {
        self.cancel();
        self.sweep_after = Some(TableName::new("", ""));
    }

    /// Requests a copy of a table from its start, even if one is half done.
    pub fn request(&mut self, table: &TableName) {
        Arc::make_mut(&mut self.uncopied)
            .tables
            .retain(|it| it != table);
        let is_waiting = self.is_waiting(table);
        match &mut self.current {
            Some(current) if current.table == *table => *current = TableCopy::new(table.clone()),
            _ if is_waiting => {}
            _ => Arc::make_mut(&mut self.queue).push(table.clone()),
        }
    }

    pub fn cancel(&mut self) {
        (self.current, self.queue, self.sweep_after, self.vacated) = Default::default();
        self.uncopied = Arc::default();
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
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
}
