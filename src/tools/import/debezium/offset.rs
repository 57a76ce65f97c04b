//! Turns Debezium's offset into a seed, with the snapshots that it shows to be unfinished.

use std::str::FromStr;

use serde_json::Value;

use crate::config::{ConfigError, keys};
use crate::state::canal_cursor::field;
use crate::state::{Restart, Seed, Tool};
use crate::tools::import::Result;
use crate::tools::import::draft::Draft;
use crate::tools::import::options::Options;
use towpath_core::model::{GtidSet, Position};

#[rustfmt::skip]
const MODES: [&str; 11] = [
    "initial", "when_needed", "always", "initial_only",
    "no_data", "schema_only", "recovery", "schema_only_recovery", "never",
    "configuration_based", "custom",
];
const PENDING: &str = "incremental_snapshot_collections";

/// What the connector's settings say of its snapshots.
pub struct Snapshots {
    mode: &'static str,
    /// The settings that keep tables or rows out of a snapshot.
    limits: Vec<&'static str>,
}

impl Snapshots {
    pub fn read(connector: &Options, draft: &mut Draft) -> Result<Self> {
        const KEY: &str = "snapshot.mode";
        let mode = connector.one_of(KEY, &MODES)?.unwrap_or("initial");
        match mode {
            "initial_only" => draft.refuse(KEY, "with initial_only Debezium never streamed, and towpath does"),
            "configuration_based" | "custom" => draft.refuse(KEY, "the import cannot tell when this mode copies rows"),
            "always" => draft.to_do.push("towpath copies the tables at its first start only; for another copy, run `towpath backfill --all`".into()),
            _ => {}
        }
        let limits = [
            "snapshot.select.statement.overrides",
            "snapshot.include.collection.list",
        ];
        let limits: Vec<_> = limits
            .into_iter()
            .filter(|key| connector.has(key))
            .collect();
        for key in &limits {
            connector
                .unread(key)
                .iter()
                .for_each(|key| _ = connector.secret(key));
            draft.not_imported.push(format!(
                "{key}: a backfill copies every row of the tables that it is given"
            ));
        }
        let mut on_position_lost = "stop";
        match limits.first() {
            _ if mode != "when_needed" => {}
            None => on_position_lost = "backfill",
            Some(key) => draft.not_imported.push(format!(
                "{KEY}: on_position_lost is stop, because a backfill would copy rows that {key} kept out"
            )),
        }
        draft.set(&keys::ON_POSITION_LOST, on_position_lost);
        Ok(Self { mode, limits })
    }

    fn has_rows(&self) -> bool {
        MODES[..4].contains(&self.mode)
    }

    fn refuse_limits(&self, draft: &mut Draft) {
        for key in &self.limits {
            draft.refuse(
                *key,
                "the snapshot is still to be made, and towpath would copy every row of every table",
            );
        }
    }
}

/// A null `offset` is that of a connector that never ran, or was reset. It gives no seed.
pub fn convert(
    offset: &Value,
    origin: &str,
    name: &str,
    snapshots: &Snapshots,
    draft: &mut Draft,
) -> Result<Option<Seed>> {
    if offset.is_null() {
        let start = if snapshots.mode == "never" {
            "earliest"
        } else {
            "latest"
        };
        draft.to_do.push(format!(
            "{origin} has no offset for this connector, so towpath starts as a new connector would"
        ));
        draft.set(&keys::FROM, start);
        if snapshots.has_rows() {
            draft.set(&keys::BACKFILL, true);
            snapshots.refuse_limits(draft);
        }
        return Ok(None);
    }
    let malformed = |why: String| {
        ConfigError::import(format!(
            "the offset in {origin} is not one of Debezium's for MySQL: {why}; save it again"
        ))
    };
    let mut restart = Restart::of(Tool::Debezium);
    for (table, has_condition) in pending_tables(offset).map_err(malformed)? {
        let condition = has_condition.then_some("additional-conditions");
        draft.copy_again(&mut restart, "snapshot", table, condition);
    }
    let kind = field::<String>(offset, "snapshot")
        .map_err(malformed)?
        .unwrap_or_default();
    let is_unfinished = match kind.to_lowercase().as_str() {
        _ if offset["snapshot_completed"] == true => false,
        "" | "false" => false,
        "incremental" => restart.copies.is_empty(),
        // A signal asked for it, and the offset does not say for which tables.
        "blocking" => true,
        _ => snapshots.has_rows(),
    };
    if is_unfinished {
        draft
            .to_do
            .push("Debezium's snapshot is unfinished; the first run copies every table".into());
    }
    restart.copies_all = is_unfinished || snapshots.mode == "always";
    if restart.copies_all {
        snapshots.refuse_limits(draft);
    }
    seed(offset, name, restart).map(Some).map_err(malformed)
}

/// `event` and `row` are not used: a delete and its tombstone share them, so they do not show what was delivered.
fn seed(offset: &Value, name: &str, restart: Restart) -> Result<Seed, String> {
    let (Some(file), Some(at)) = (
        field::<String>(offset, "file")?,
        field::<u64>(offset, "pos")?,
    ) else {
        return Err("it lacks file or pos".into());
    };
    let positive = |key| Ok::<_, String>(field::<u32>(offset, key)?.filter(|number| *number > 0));
    Ok(Seed {
        name: name.into(),
        address: None,
        // At the start of a file, Debezium may save 0.
        event: Position::from_str(&format!("{file}:{}", at.max(4))).map_err(|it| it.to_string())?,
        server_id: positive("server_id")?,
        seconds: positive("ts_sec")?,
        gtids: field::<GtidSet>(offset, "gtids")?.filter(|set| !set.is_empty()),
        restart: Some(restart),
    })
}

/// Each table of an incremental snapshot, and whether it has a condition. Release 1.x writes a plain list.
fn pending_tables(offset: &Value) -> Result<Vec<(String, bool)>, String> {
    let text = field::<String>(offset, PENDING)?.unwrap_or_default();
    if !text.starts_with('[') {
        let names = text.split(',').filter(|name| !name.is_empty());
        return Ok(names.map(|name| (name.into(), false)).collect());
    }
    let table = |entry: &Value| {
        let condition = entry[format!("{PENDING}_additional_condition")].as_str();
        let name = entry[format!("{PENDING}_id")].as_str()?.replace('"', "");
        Some((name, condition.is_some_and(|it| !it.is_empty())))
    };
    let entries = serde_json::from_str::<Vec<Value>>(&text).ok();
    let tables = entries.and_then(|entries| entries.iter().map(table).collect());
    tables.ok_or(format!("its {PENDING} is malformed"))
}
