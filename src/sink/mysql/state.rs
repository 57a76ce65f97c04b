//! The state table on the target: for each pipeline, the items `layout`, `checkpoint`, `catalog/ID` and `ddl`.
//! In a merge each source has a `ddl/ID`, since another source's DDL may come first in a replay.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::link::Link;
use super::script::{Expect, Mode, Script};
use super::{Result, TargetError, TargetSettings};
use crate::error_code::ErrorCode;
use crate::mysql::{Connection, MysqlError, Parameter, Row};
use crate::state::Checkpoint;
use crate::state::encoding::FormatError;
use crate::state::records::{CHECKPOINT_KEY, Contents, Loader};
use towpath_core::model::TableName;
use towpath_core::model::sql::{hex_digits, quote_name, quote_table, utf8_literal};

/// Of the table's rows. The checkpoint among them has a version of its own.
const VERSION: u64 = 1;
const LAYOUT: &str = "layout";
const DDL: &str = "ddl";
const COLUMNS: &str = "(pipeline VARBINARY(200) NOT NULL, item VARBINARY(64) NOT NULL, value LONGBLOB NOT NULL, \
    PRIMARY KEY (pipeline, item)) ENGINE = InnoDB";
const NO_SUCH_TABLE: [u16; 2] = [1049, 1146];
/// For our InnoDB table, these mean `innodb_read_only`. Some other tables are read-only for ever.
const READ_ONLY_TABLE: [u16; 2] = [1015, 1036];

#[derive(Serialize, Deserialize)]
struct Layout {
    version: u64,
    /// Random, and the same for as long as the pipeline has this target.
    #[serde(default)]
    mark: String,
    /// Differs each time, so that the row is logged.
    #[serde(default)]
    session: u32,
}

/// A DDL statement that was sent, and that the checkpoint has not passed yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingDdl {
    pub transaction: String,
    /// Among the transaction's statements.
    pub index: usize,
    /// Of its tables on the target, before it ran.
    pub fingerprint: String,
}

pub struct State {
    table: TableName,
    pipeline: String,
    pub mark: String,
    pub contents: Contents,
    /// Of the checkpoint that the target has.
    crc32: Option<u32>,
    /// By item.
    pending: BTreeMap<String, PendingDdl>,
    has_committed: bool,
}

/// A source's name may be too long for the column.
fn ddl_item(source: Option<&str>) -> String {
    let id = |name| hex_digits(&Sha256::digest(name)[..16]);
    source.map_or(DDL.into(), |name| format!("{DDL}/{}", id(name)))
}

/// A pipeline's rows, as they are read. The catalog's chunks can be large, so they go to the loader at once.
#[derive(Default)]
struct Items {
    loader: Loader,
    crc32: Option<u32>,
    layout: Option<Vec<u8>>,
    pending: Vec<(String, Vec<u8>)>,
}

impl Items {
    fn add(&mut self, row: Row) {
        let Ok([Some(item), Some(value)]) = <[_; 2]>::try_from(row) else {
            return;
        };
        if item == LAYOUT.as_bytes() {
            self.layout = Some(value);
        } else if item.starts_with(DDL.as_bytes()) {
            (self.pending).push((String::from_utf8_lossy(&item).into_owned(), value));
        } else {
            if item == CHECKPOINT_KEY.as_bytes() {
                self.crc32 = Some(crc32fast::hash(&value));
            }
            self.loader.add(&item, Some(&value));
        }
    }

    async fn read(connection: &mut Connection, sql: &str) -> Result<Self, MysqlError> {
        let mut items = Self::default();
        connection.for_each_row(sql, |row| items.add(row)).await?;
        Ok(items)
    }
}

fn select_items(table: &TableName, pipeline: &str) -> String {
    let (table, pipeline) = (quote_table(table), utf8_literal(pipeline));
    format!("SELECT item, value FROM {table} WHERE pipeline = {pipeline}")
}

/// Reads without the lock, for a look at a pipeline that may be running.
pub async fn peek(settings: &TargetSettings, pipeline: &str) -> Result<Option<Checkpoint>> {
    let table = settings.state_table();
    let mut connection = Connection::open(&settings.address, &settings.credentials).await?;
    let rows = Items::read(&mut connection, &select_items(&table, pipeline)).await;
    connection.close().await;
    match rows.map_err(TargetError::from) {
        Err(error) if error.has_code(&NO_SUCH_TABLE) => Ok(None),
        rows => Ok(State::decode(table, pipeline, rows?)?.contents.checkpoint),
    }
}

impl State {
    /// For the holder of the lock. Makes the table if there is none.
    pub fn take_over(script: &mut Script, pipeline: &str) -> Result<Self> {
        let link = script.drained()?;
        let table = link.settings.state_table();
        let as_outage = |error: TargetError| match error.has_code(&READ_ONLY_TABLE) {
            true => TargetError::Interrupted(error.to_string()),
            false => error,
        };
        let rows = read_or_create(link, &table, pipeline).map_err(|error| {
            as_outage(error).within(|cause| TargetError::Table {
                table: table.clone(),
                problem: format!("cannot be used for the position: {cause}; check the account's grants, and sink_state_database"),
            })
        })?;
        let state = Self::decode(table, pipeline, rows)?;
        state.put_layout(script).map_err(as_outage)?;
        script.drained().map_err(as_outage)?.query("COMMIT")?;
        Ok(state)
    }

    fn put_layout(&self, script: &mut Script) -> Result<()> {
        let layout = Layout {
            version: VERSION,
            mark: self.mark.clone(),
            session: fastrand::u32(..),
        };
        self.put(script, LAYOUT, Some(&json(&layout)?))
    }

    fn decode(table: TableName, pipeline: &str, items: Items) -> Result<Self> {
        let unreadable = |cause| TargetError::State {
            table: table.clone(),
            cause,
        };
        let damaged =
            |cause: serde_json::Error| unreadable(FormatError::Damaged(cause.to_string()));
        let mut mark = format!("{:032x}", fastrand::u128(..));
        if let Some(layout) = &items.layout {
            let layout: Layout = serde_json::from_slice(layout).map_err(damaged)?;
            FormatError::check_version(Some(layout.version), VERSION).map_err(unreadable)?;
            mark = Some(layout.mark)
                .filter(|mark| !mark.is_empty())
                .unwrap_or(mark);
        }
        let pending = items.pending.into_iter();
        let pending = pending.map(|(item, value)| Ok((item, serde_json::from_slice(&value)?)));
        Ok(Self {
            contents: items.loader.finish().map_err(unreadable)?,
            pending: pending.collect::<Result<_, _>>().map_err(damaged)?,
            table,
            pipeline: pipeline.into(),
            mark,
            crc32: items.crc32,
            has_committed: false,
        })
    }

    /// Commits the open transaction with `checkpoint` in it. After an error `self` is of no further use.
    pub fn commit(&mut self, script: &mut Script, checkpoint: &Checkpoint) -> Result<()> {
        script.set_mode(Mode::default());
        // A failure among the rows must not be taken for one of the state.
        script.drained()?;
        // The first checkpoint can be a position that lies after the mark.
        if !std::mem::replace(&mut self.has_committed, true) {
            self.put_layout(script)?;
        }
        for (item, value) in self.contents.replace(checkpoint).map_err(unwritable)? {
            match &value {
                Some(value) if item == CHECKPOINT_KEY => self.swap_checkpoint(script, value)?,
                _ => self.put(script, &item, value.as_deref())?,
            }
        }
        match script.drained() {
            Err(TargetError::Missing { .. }) => Err(TargetError::Interrupted(format!(
                "{} was changed by someone else",
                self.table
            ))),
            drained => drained?.query("COMMIT").map(drop),
        }
    }

    /// Replaces only the checkpoint that we know, because a cluster's nodes do not share their locks.
    fn swap_checkpoint(&mut self, script: &mut Script, value: &[u8]) -> Result<()> {
        let table = quote_table(&self.table);
        let mut values = self.values(CHECKPOINT_KEY, Some(value));
        let sql = match self.crc32.replace(crc32fast::hash(value)) {
            Some(earlier) => {
                Parameter::UInt(earlier.into()).put(&mut values);
                format!(
                    "UPDATE {table} SET value = ? WHERE pipeline = ? AND item = ? AND CRC32(value) = ?"
                )
            }
            None => format!("INSERT INTO {table} (value, pipeline, item) VALUES (?, ?, ?)"),
        };
        let subject = (self.table.clone(), format!("pipeline={}", self.pipeline));
        script.one(&sql, &values, Expect::Found, Some(subject))
    }

    pub fn pending(&self, source: Option<&str>) -> Option<&PendingDdl> {
        self.pending.get(&ddl_item(source))
    }

    /// Joins the open transaction.
    pub fn set_pending(
        &mut self,
        script: &mut Script,
        source: Option<&str>,
        pending: Option<PendingDdl>,
    ) -> Result<()> {
        if self.pending(source) != pending.as_ref() {
            let (item, value) = (ddl_item(source), pending.as_ref().map(json).transpose()?);
            self.put(script, &item, value.as_deref())?;
            match pending {
                Some(pending) => self.pending.insert(item, pending),
                None => self.pending.remove(&item),
            };
        }
        Ok(())
    }

    fn put(&self, script: &mut Script, item: &str, value: Option<&[u8]>) -> Result<()> {
        let table = quote_table(&self.table);
        let sql = match value {
            Some(_) => format!("REPLACE INTO {table} (value, pipeline, item) VALUES (?, ?, ?)"),
            None => format!("DELETE FROM {table} WHERE pipeline = ? AND item = ?"),
        };
        script.one(&sql, &self.values(item, value), Expect::Anything, None)
    }

    fn values(&self, item: &str, value: Option<&[u8]>) -> Vec<u8> {
        let mut values = Vec::new();
        let key = [self.pipeline.as_bytes(), item.as_bytes()];
        for bytes in value.into_iter().chain(key) {
            Parameter::Bytes(bytes).put(&mut values);
        }
        values
    }
}

fn read_or_create(link: &mut Link, table: &TableName, pipeline: &str) -> Result<Items> {
    let select = select_items(table, pipeline) + " FOR UPDATE";
    let read = |link: &mut Link| link.run(0, async |it| Items::read(it, &select).await);
    match read(link) {
        Err(error) if error.has_code(&NO_SUCH_TABLE) => {
            let (database, table) = (quote_name(&table.database), quote_table(table));
            link.query(&format!("CREATE DATABASE IF NOT EXISTS {database}"))?;
            link.query(&format!("CREATE TABLE IF NOT EXISTS {table} {COLUMNS}"))?;
            read(link)
        }
        rows => rows,
    }
}

fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(unwritable)
}

fn unwritable(error: impl std::fmt::Display) -> TargetError {
    TargetError::Unusable(ErrorCode::Defect.error(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As a target held it while an ALTER TABLE was under way. Never to be regenerated.
    const VERSION_1: &str = include_str!("../../../tests/fixtures/target-state-v1.jsonl");

    #[test]
    fn version_1_opens_whole() {
        let row = |line| {
            let item: serde_json::Value = serde_json::from_str(line).unwrap();
            ["item", "value"]
                .map(|column| item[column].as_str().map(Vec::from))
                .to_vec()
        };
        let table = TableName::new("towpath", "pipeline_state");
        let mut items = Items::default();
        VERSION_1.lines().for_each(|line| items.add(row(line)));
        let state = State::decode(table, "towpath", items).unwrap();
        assert_eq!(state.mark, "eb655ee3cff4a411d02e41120ccaa0c7");
        assert_eq!(state.pending(None).unwrap().transaction, "0-23911-4");
        let checkpoint = state.contents.checkpoint.unwrap();
        assert_eq!(checkpoint.progress.cursor.gtids, "0-23911-3".parse().ok());
        assert!(
            checkpoint
                .catalog
                .tables()
                .any(|table| table.name.table == "orders")
        );
    }
}
