//! Whether the shards of each logical table fit together: keys that do not collide, and columns that agree.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::tables::Tables;
use crate::error_code::ErrorCode;
use crate::preflight::Report;
use crate::wording::{counted, listed};
use towpath_core::format::Output;
use towpath_core::model::shadow::Shadow;
use towpath_core::model::{Column, Table, TableName};
use towpath_core::route::{Router, Shard, holds};

const KEYS: &str = "shard keys";
const COLUMNS: &str = "shard columns";

/// A shard, as consumers see it.
struct Published {
    shard: Shard,
    table: Arc<Table>,
    /// The columns of the key, as positions in `table`.
    key: Vec<usize>,
    shard_column: Option<String>,
    /// Its server's `auto_increment_increment` and `auto_increment_offset`.
    numbering: (u32, u32),
}

impl Published {
    fn key_columns(&self) -> impl Iterator<Item = &Column> {
        self.key.iter().map(|at| &self.table.columns[*at])
    }

    fn key_names(&self) -> String {
        listed(self.key_columns().map(|it| it.name.to_lowercase()))
    }

    /// A table without a key has a finding of its own.
    fn can_collide(&self) -> bool {
        let is_shard = |column: &Column| Some(&column.name) == self.shard_column.as_ref();
        !self.key.is_empty() && !self.key_columns().any(is_shard)
    }
}

pub fn check(output: &Output, sources: &[Tables], report: &mut Report) {
    // Faults in the routing have a finding of their own.
    let Ok(router) = output.router() else { return };
    let mut tables = crate::logging::quietly(|| logical_tables(router, sources));
    tables.retain(|_, shards| shards.len() > 1);
    if !tables.is_empty() {
        keys(&tables, report);
        columns(&tables, report);
    }
}

fn logical_tables(mut router: Router, sources: &[Tables]) -> BTreeMap<TableName, Vec<Published>> {
    let mut logical = BTreeMap::<_, Vec<_>>::new();
    for tables in sources {
        let source = tables.source.as_ref();
        let followed = tables.followed.iter();
        for physical in followed.filter(|it| Shadow::parse(&it.name.table).is_none()) {
            let Ok(route) = router.route_shard(source, physical) else {
                continue;
            };
            let shard_column = router.logical_tables().shard_column(&physical.name);
            let shards = logical.entry(route.table.name.clone()).or_default();
            shards.push(Published {
                shard: Shard::new(source, &physical.name),
                table: route.table.clone(),
                key: route.primary_key.clone(),
                shard_column: shard_column.map(|it| it.name.clone()),
                numbering: tables.numbering,
            });
        }
    }
    logical
}

/// Whether each shard's server hands out AUTO_INCREMENT values that no other does.
fn takes_turns(shards: &[&Published]) -> bool {
    let mut taken = BTreeSet::new();
    shards.iter().all(|it| {
        let (step, offset) = it.numbering;
        // The server ignores an offset above the step.
        (step == shards[0].numbering.0 && offset <= step && taken.insert(offset))
            && it.key_columns().any(|column| column.auto_increment)
    })
}

fn keys(tables: &BTreeMap<TableName, Vec<Published>>, report: &mut Report) {
    let (mut colliding, mut has_shard_column) = (Vec::new(), false);
    for (name, shards) in tables {
        let shards = Vec::from_iter(shards.iter().filter(|it| it.can_collide()));
        if shards.len() > 1 && !takes_turns(&shards) {
            colliding.push(format!("{name} ({})", counted(shards.len(), "shard")));
            has_shard_column |= shards.iter().any(|it| it.shard_column.is_some());
        }
    }
    if colliding.is_empty() {
        let count = counted(tables.len(), "logical table");
        return report.ok(KEYS, format!("no key is shared between shards, in {count}"));
    }
    report
        .warn(ErrorCode::ShardKeys, KEYS, format!("keys may collide in {}", listed(colliding)))
        .wanted("the shard's name in the key, unless no two shards ever have the same key; else one shard's row replaces another's")
        .cost("each row gets a new key, so consumers must load these tables again")
        .fix(match has_shard_column {
            true => "set shard_in_key beside shard_column",
            false => "--shard-column _shard --shard-in-key",
        });
}

/// A column that only some shards have is no conflict, and neither is a wider type. Both occur while an ALTER rolls.
fn conflict(shards: &[Published]) -> Option<String> {
    let first = shards.first()?;
    let key = first.key_names();
    if let Some(other) = shards.iter().find(|it| it.key_names() != key) {
        let (a, b, theirs) = (&first.shard, &other.shard, other.key_names());
        return Some(format!("the key is ({key}) in {a} and ({theirs}) in {b}"));
    }
    let mut widest = BTreeMap::<String, (Column, &Shard)>::new();
    for Published { shard, table, .. } in shards {
        for column in &table.columns {
            let mut column = column.clone();
            column.nullable = true;
            let name = column.name.to_lowercase();
            match widest.get(&name) {
                Some((wide, _)) if holds(wide, &column) => {}
                Some((wide, owner)) if !holds(&column, wide) => {
                    let (ours, theirs) = (&wide.declared, &column.declared);
                    return Some(format!(
                        "{name} is {ours} in {owner} and {theirs} in {shard}"
                    ));
                }
                _ => _ = widest.insert(name, (column, shard)),
            }
        }
    }
    None
}

fn columns(tables: &BTreeMap<TableName, Vec<Published>>, report: &mut Report) {
    let conflicts = tables.iter();
    let conflicts =
        conflicts.filter_map(|(name, it)| Some(format!("in {name}, {}", conflict(it)?)));
    match listed(conflicts) {
        none if none.is_empty() => report.ok(COLUMNS, "the shards of each logical table agree"),
        conflicts => report
            .warn(ErrorCode::ShardDefinitions, COLUMNS, conflicts)
            .wanted("one key, and one type for each column, in all shards; a MySQL target stops otherwise")
            .cost("an ALTER can rebuild the shard and block its writes")
            .fix("alter the shard that differs, or give it another logical_name in a [[table]] rule"),
    }
}
