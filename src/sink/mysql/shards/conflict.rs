//! Finds the definitions of two shards that one table cannot have. A shard that waits for its copy is checked when that
//! copy begins.

use super::columns::{fills_alike, has_same_type, widened};
use super::lookup::{LogicalTable, OtherShard};
use super::names::{Names, find};
use crate::sink::mysql::{Result, TargetError};
use towpath_core::model::{Column, ColumnDefault, Table, same_parts};
use towpath_core::route::holds_type;

pub fn conflict(logical: &LogicalTable, other: &OtherShard, what: String) -> TargetError {
    TargetError::ShardDefinitions {
        table: logical.target.clone(),
        shards: Box::new([logical.shard.to_string(), other.shard.to_string()]),
        what,
    }
}

/// Allows what a rolling ALTER passes through: a column that only some have, a wider type, another default.
/// `table` has the target's names.
pub fn refuse_misfit(logical: &LogicalTable, names: &Names<'_>, table: &Table) -> Result<()> {
    let key = |table: &Table| {
        table
            .primary_index()
            .map_or(Vec::new(), |it| it.parts.clone())
    };
    for (other, its) in names.others.iter().filter(|(it, _)| !it.is_waiting) {
        if !same_parts(&key(table), &key(its)) {
            let [own, its] = [table, its].map(|it| Vec::from_iter(key(it).into_iter().flatten()));
            let what = format!("the primary key is {own:?} in one and {its:?} in the other");
            return Err(conflict(logical, other, what));
        }
    }
    (table.columns.iter()).try_for_each(|column| refuse_other_type(logical, names, column))
}

pub fn refuse_other_type(logical: &LogicalTable, names: &Names<'_>, column: &Column) -> Result<()> {
    let mut holders = names.holders(&column.name).into_iter();
    match holders.find(|(other, its, _)| !other.is_waiting && widened(column, its).is_none()) {
        Some((other, its, _)) => Err(conflict(logical, other, difference(column, its))),
        None => Ok(()),
    }
}

/// A column that is new in a shard must be as another shard has it, or as the target has it: the others may be some
/// steps further in a migration. If it `fills_rows`, they get NULL or not by its definition.
pub fn refuse_other_definition(
    logical: &LogicalTable,
    names: &Names<'_>,
    column: &Column,
    fills_rows: bool,
) -> Result<()> {
    let present = find(names.target, &column.name);
    if fills_rows && present.is_some_and(|it| holds_type(it, column) && fills_alike(it, column)) {
        return Ok(());
    }
    let holders = names.holders(&column.name);
    let agrees = |its: &Column| {
        has_same_type(column, its)
            && column.default == its.default
            && (column.nullable == its.nullable || !fills_rows)
    };
    match holders.iter().find(|(other, ..)| !other.is_waiting) {
        Some((other, its, _)) if !holders.iter().any(|(_, its, _)| agrees(its)) => {
            Err(conflict(logical, other, difference(column, its)))
        }
        _ => Ok(()),
    }
}

fn difference(own: &Column, its: &Column) -> String {
    let show = |column: &Column| {
        let mut text = column.declared.escape_debug().to_string();
        let differs = (own.charset().zip(its.charset())).is_some_and(|(own, its)| own != its);
        if let Some(charset) = column.charset().filter(|_| differs) {
            text += &format!(" CHARACTER SET {}", charset.name());
        }
        text += if column.generated { " GENERATED" } else { "" };
        text += if column.nullable { "" } else { " NOT NULL" };
        text + &match &column.default {
            Some(ColumnDefault::Literal(value)) => format!(" DEFAULT {value:?}"),
            Some(ColumnDefault::CurrentTimestamp) => " DEFAULT CURRENT_TIMESTAMP".into(),
            Some(ColumnDefault::Expression) => " DEFAULT (...)".into(),
            None => String::new(),
        }
    };
    let (name, own, its) = (&own.name, show(own), show(its));
    format!("the column {name:?} is {own} in one and {its} in the other")
}
