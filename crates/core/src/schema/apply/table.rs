//! Applies the clauses of one CREATE or ALTER to a definition.

use std::sync::Arc;

use super::columns::{self, Context, Slot, name_of};
use super::{collation, implicit, indexes};
use crate::model::{Collation, Index, IndexKind, Table, TableName, Versioning, same_name};
use crate::schema::ddl::ast::{Clause, Encoding, Result, SystemTime};
use crate::schema::entry::{Entry, Notes};
use crate::schema::session::Dialect;

/// The database defaults that a statement can refer to, where they are known.
#[derive(Clone, Copy)]
pub struct Inherited<'a> {
    /// The default of the table's database.
    pub own: Option<&'a Collation>,
    /// The default of the session's default database, or of the server if the session has none.
    pub session: Option<&'a Collation>,
}

pub fn create(
    name: &TableName,
    clauses: &[Clause],
    inherited: Inherited<'_>,
    dialect: &Dialect,
) -> Result<Entry> {
    let encoding = default_encoding(clauses, dialect);
    let collation = collation::resolve(&encoding, inherited.own, inherited.own, dialect)?;
    let empty = Table::empty(name.clone(), collation);
    alter(&empty, &Notes::default(), clauses, inherited, dialect)
}

pub fn alter(
    old: &Table,
    notes: &Notes,
    clauses: &[Clause],
    inherited: Inherited<'_>,
    dialect: &Dialect,
) -> Result<Entry> {
    if !dialect.is_mariadb() && appends_after_hidden_column(old, clauses) {
        return Err(
            "one ALTER renamed an index on an expression and added a column, which leaves \
                    a hidden column among the others until ALTER TABLE ... FORCE"
                .into(),
        );
    }
    let conversion = conversion(clauses, inherited, dialect)?;
    let current = conversion.as_ref().unwrap_or(&old.collation);
    let encoding = default_encoding(clauses, dialect);
    let default = collation::resolve(&encoding, Some(current), inherited.own, dialect)?;
    let context = Context {
        dialect,
        default: &default,
        conversion: conversion.as_ref(),
    };
    let mut slots = columns::rearrange(old, clauses, &context)?;
    implicit::promote_first_timestamp(&mut slots, dialect);

    let mut notes = Notes {
        period: period(notes, clauses, &slots),
        ..notes.clone()
    };
    let mut indexes = indexes::rebuild(old, &mut notes, clauses, &slots)?;
    let versioning = versioning(old, clauses, &slots);
    extend_unique_keys(&mut indexes, versioning.as_ref());
    require_key_columns(&mut slots, &indexes, &notes, dialect);
    implicit::add_zero_defaults(&mut slots, clauses, &indexes, dialect);

    let columns = slots.into_iter().map(|slot| slot.column).collect();
    let table = Table {
        name: old.name.clone(),
        columns,
        indexes,
        collation: default,
        versioning,
        lineage: None,
    };
    Ok(Entry::Known {
        table: Arc::new(table),
        notes,
    })
}

/// MySQL keeps the hidden columns of expressions last, except for an index that is being renamed. A column that the
/// same statement appends then comes after a hidden one.
fn appends_after_hidden_column(old: &Table, clauses: &[Clause]) -> bool {
    let has_expression = |name: &str| {
        let mut indexes = old.indexes.iter();
        indexes.any(|index| same_name(&index.name, name) && index.parts.contains(&None))
    };
    let renames = |clause: &Clause| matches!(clause, Clause::RenameIndex { from, .. } if has_expression(from));
    let appends = |clause: &Clause| matches!(clause, Clause::Column(new) if new.old_name.is_none() && new.place.is_none());
    clauses.iter().any(renames) && clauses.iter().any(appends)
}

fn conversion(
    clauses: &[Clause],
    inherited: Inherited<'_>,
    dialect: &Dialect,
) -> Result<Option<Collation>> {
    let parent = if dialect.is_mariadb() {
        inherited.own
    } else {
        inherited.session
    };
    let last = clauses.iter().rev().find_map(|clause| match clause {
        Clause::ConvertTo(encoding) => Some(collation::resolve(encoding, None, parent, dialect)),
        _ => None,
    });
    last.transpose()
}

/// CHARACTER SET and COLLATE may stand anywhere among the options, and on MySQL a later one can cancel them.
fn default_encoding(clauses: &[Clause], dialect: &Dialect) -> Encoding {
    let mut merged = Encoding::default();
    for clause in clauses {
        match clause {
            Clause::ConvertTo(_) if !dialect.is_mariadb() => merged = Encoding::default(),
            Clause::DefaultEncoding(encoding)
                if encoding.charset.is_some() && dialect.is_mysql_5() =>
            {
                merged = encoding.clone()
            }
            Clause::DefaultEncoding(encoding) => {
                merged.charset = encoding.charset.or(merged.charset);
                merged.collation = encoding.collation.clone().or(merged.collation);
            }
            _ => {}
        }
    }
    merged
}

fn period(notes: &Notes, clauses: &[Clause], slots: &[Slot<'_>]) -> Option<[String; 2]> {
    let dropped = clauses.iter().any(|it| matches!(it, Clause::DropPeriod));
    if !dropped && let Some([start, end]) = &notes.period {
        let successor = |name| name_of(slots, |slot| slot.replaces(name));
        return Some([successor(start)?, successor(end)?]);
    }
    let [start, end] = clauses.iter().find_map(|clause| match clause {
        Clause::AddPeriod(new) => Some(new),
        _ => None,
    })?;
    let named = |name| name_of(slots, |slot| slot.is_named(name));
    Some([named(start)?, named(end)?])
}

fn versioning(old: &Table, clauses: &[Clause], slots: &[Slot<'_>]) -> Option<Versioning> {
    let has = |test: fn(&Clause) -> bool| clauses.iter().any(test);
    let dropped = has(|clause| matches!(clause, Clause::DropVersioning));
    let added = has(|clause| matches!(clause, Clause::AddVersioning));
    if dropped || !added && old.versioning.is_none() {
        return None;
    }
    let (old_start, old_end) = match &old.versioning {
        Some(Versioning::Explicit { row_start, row_end }) => {
            (Some(row_start.as_str()), Some(row_end.as_str()))
        }
        _ => (None, None),
    };
    let column = |time: SystemTime, old_name: Option<&str>| {
        name_of(slots, |slot| {
            slot.clause
                .is_some_and(|clause| clause.spec.system_time == Some(time))
                || old_name.is_some() && slot.old_name == old_name
        })
    };
    let start = column(SystemTime::RowStart, old_start);
    Some(match (start, column(SystemTime::RowEnd, old_end)) {
        (Some(row_start), Some(row_end)) => Versioning::Explicit { row_start, row_end },
        _ => Versioning::Implicit,
    })
}

/// A system-versioned table adds `row_end` to each unique key.
fn extend_unique_keys(indexes: &mut [Index], versioning: Option<&Versioning>) {
    let Some(Versioning::Explicit { row_start, row_end }) = versioning else {
        return;
    };
    let is_period = |part: &String| part == row_start || part == row_end;
    for index in indexes {
        if index.kind != IndexKind::Other && !index.parts.iter().flatten().any(is_period) {
            index.parts.push(Some(row_end.clone()));
        }
    }
}

fn require_key_columns(
    slots: &mut [Slot<'_>],
    indexes: &[Index],
    notes: &Notes,
    dialect: &Dialect,
) {
    for name in indexes::primary_parts(indexes).chain(notes.period.iter().flatten()) {
        if let Some(slot) = slots.iter_mut().find(|slot| slot.column.name == *name) {
            implicit::forbid_null(&mut slot.column, dialect);
        }
    }
}
