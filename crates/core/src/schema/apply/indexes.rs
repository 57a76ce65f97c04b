//! Computes the indexes after an ALTER. They get the same names as on the server, because later DDL drops them by name.

use super::columns::{Slot, name_of, no_such_column};
use crate::model::{ColumnKind, Index, IndexKind, Table, same_name};
use crate::schema::ddl::ast::{Clause, IndexSpec, Part, Result};
use crate::schema::entry::Notes;

const PRIMARY: &str = "PRIMARY";
/// The servers allow 64, or 128 in a special build. Our limit also includes foreign keys.
const MAX_INDEXES: usize = 1024;
/// A character takes up to 4 bytes, and MyISAM's limit on a key, the lowest, is 1,000.
const MAX_UNHASHED_CHARS: u64 = 240;

/// An index that may not have a name yet.
struct Key {
    name: Option<String>,
    kind: IndexKind,
    parts: Vec<Option<String>>,
    implicit: bool,
}

/// Also updates `notes.implicit_indexes`. `notes.period` must already be up to date.
pub fn rebuild(
    old: &Table,
    notes: &mut Notes,
    clauses: &[Clause],
    slots: &[Slot<'_>],
) -> Result<Vec<Index>> {
    let mut keys = surviving_keys(old, notes, clauses, slots);
    let first_new = keys.len();
    for clause in clauses {
        if let Clause::AddIndex(spec) = clause
            && !(spec.if_not_exists && exists(spec, old, keys.get(first_new..).unwrap_or_default()))
        {
            keys.extend(new_key(spec, notes, slots)?);
        }
        if keys.len() > MAX_INDEXES {
            return Err(format!("it has more than {MAX_INDEXES} keys"));
        }
    }
    notes.implicit_indexes.clear();
    let mut indexes: Vec<Index> = Vec::new();
    for key in without_redundant(keys) {
        let name = key
            .name
            .clone()
            .unwrap_or_else(|| automatic_name(&key, &indexes));
        // The server accepted the name, so any index that we have under it was dropped or has another name.
        indexes.retain(|index| !same_name(&index.name, &name));
        if key.implicit {
            notes.implicit_indexes.push(name.clone());
        }
        indexes.push(Index {
            name,
            kind: key.kind,
            parts: key.parts,
        });
    }
    sort_indexes(&mut indexes);
    Ok(indexes)
}

/// Sorts the primary key first, then unique keys, then the rest, each by name. This order does not depend on a table's
/// history.
pub fn sort_indexes(indexes: &mut [Index]) {
    indexes.sort_by(|a, b| (a.kind as u8, &a.name).cmp(&(b.kind as u8, &b.name)));
}

pub fn primary_parts(indexes: &[Index]) -> impl Iterator<Item = &String> {
    let primary = indexes.iter().filter(|it| it.kind == IndexKind::Primary);
    primary.flat_map(|index| index.parts.iter().flatten())
}

fn surviving_keys(old: &Table, notes: &Notes, clauses: &[Clause], slots: &[Slot<'_>]) -> Vec<Key> {
    let successor = |name: &String| name_of(slots, |slot| slot.replaces(name));
    let kept = old
        .indexes
        .iter()
        .filter(|index| !clauses.iter().any(|clause| drops(clause, index, old)));
    kept.filter_map(|index| {
        let parts = index.parts.iter().filter_map(|part| {
            part.as_ref()
                .map_or(Some(None), |name| successor(name).map(Some))
        });
        let new_name = clauses.iter().find_map(|clause| match clause {
            Clause::RenameIndex { from, to, .. } if same_name(from, &index.name) => Some(to),
            _ => None,
        });
        let mut key = Key {
            name: Some(new_name.unwrap_or(&index.name).clone()),
            kind: index.kind,
            parts: parts.collect(),
            implicit: new_name.is_none() && notes.implicit_indexes.contains(&index.name),
        };
        // A key WITHOUT OVERLAPS is dropped when its last column outside the period is dropped.
        let names = || key.parts.iter().map(Option::as_ref);
        let is_period = |[start, end]: &[String; 2]| names().eq([Some(end), Some(start)]);
        let only_period = key.kind != IndexKind::Other
            && index.parts.len() > 2
            && notes.period.as_ref().is_some_and(is_period);
        if key.parts.is_empty() || only_period {
            return None;
        }
        if clauses.iter().any(|it| may_survive_drop(it, index, old)) {
            key.kind = IndexKind::Other;
            key.parts = vec![None];
        }
        Some(key)
    })
    .collect()
}

/// MariaDB's DROP CONSTRAINT IF EXISTS skips a unique key that is stored as a hash, which depends on prefixes and
/// engines. We keep such a key as an index on an expression. It is then not unique, but it explains a hidden column.
fn may_survive_drop(clause: &Clause, index: &Index, old: &Table) -> bool {
    let may_be_hashed = || {
        let columns = index.parts.iter().flatten();
        let lengths = columns
            .filter_map(|name| old.columns.get(old.column_index(name)?))
            .map(|column| match column.kind {
                ColumnKind::Text | ColumnKind::Blob | ColumnKind::Geometry => u32::MAX,
                _ => column.length.unwrap_or(0),
            });
        lengths.map(u64::from).sum::<u64>() > MAX_UNHASHED_CHARS
    };
    matches!(clause, Clause::DropConstraint { name, if_exists: true } if same_name(name, &index.name))
        && index.kind == IndexKind::Unique
        && may_be_hashed()
}

fn drops(clause: &Clause, index: &Index, old: &Table) -> bool {
    // `information_schema` does not show which indexes a foreign key created, so we can be wrong about a suffix such as
    // `_2`. If a statement uses a name that we do not have, forget each unique key that it may mean.
    let may_mean = |name: &str| {
        index.kind == IndexKind::Unique
            && same_name(stem(name), stem(&index.name))
            && !old.indexes.iter().any(|other| same_name(&other.name, name))
    };
    match clause {
        Clause::DropIndex { name, if_exists } => {
            same_name(name, &index.name) || !if_exists && may_mean(name)
        }
        Clause::RenameIndex {
            from, if_exists, ..
        } => !if_exists && may_mean(from),
        Clause::DropConstraint { name, .. } => {
            index.kind != IndexKind::Other
                && same_name(name, &index.name)
                && !may_survive_drop(clause, index, old)
        }
        _ => false,
    }
}

fn stem(name: &str) -> &str {
    name.rsplit_once('_')
        .filter(|(_, suffix)| suffix.parse::<u8>().is_ok())
        .map_or(name, |(stem, _)| stem)
}

/// MariaDB's test for IF NOT EXISTS. An index without a name is compared by the name of its first column.
fn exists(spec: &IndexSpec, old: &Table, added: &[Key]) -> bool {
    let is_taken = |name: &str| old.indexes.iter().any(|index| same_name(&index.name, name));
    // Even a primary key is skipped if an index has its constraint's name.
    if spec.name.as_deref().is_some_and(is_taken) {
        return true;
    }
    let name = match (spec.kind, &spec.name, spec.parts.first()) {
        (IndexKind::Primary, ..) => PRIMARY,
        (_, Some(name), _) | (_, None, Some(Part::Column(name))) => name,
        _ => return false,
    };

    let has_that_name = |key: &Key| {
        let own = key.name.as_ref().or_else(|| key.parts.first()?.as_ref());
        key.kind == spec.kind && own.is_some_and(|own| same_name(own, name))
    };
    is_taken(name) || added.iter().any(has_that_name)
}

fn new_key(spec: &IndexSpec, notes: &Notes, slots: &[Slot<'_>]) -> Result<Option<Key>> {
    let mut parts = Vec::new();
    for part in &spec.parts {
        match (part, &notes.period) {
            (Part::Column(name), _) => match slots.iter().find(|slot| slot.is_named(name)) {
                Some(slot) => parts.push(Some(slot.column.name.clone())),
                None if spec.if_not_exists => return Ok(None),
                None => return Err(no_such_column(name)),
            },
            (Part::Period, Some([start, end])) => {
                parts.extend([Some(end.clone()), Some(start.clone())])
            }
            (Part::Expression | Part::Period, _) => parts.push(None),
        }
    }
    let name = if spec.kind == IndexKind::Primary {
        Some(PRIMARY.into())
    } else {
        spec.name.clone()
    };
    Ok(Some(Key {
        name,
        kind: spec.kind,
        parts,
        implicit: spec.implicit,
    }))
}

/// The server drops a foreign key's implicit index as soon as another index starts with the same columns.
fn without_redundant(keys: Vec<Key>) -> Vec<Key> {
    let serves =
        |key: &Key, implicit: &Key| implicit.implicit && key.parts.starts_with(&implicit.parts);
    let mut kept: Vec<Key> = Vec::new();
    for key in keys {
        let overlaps = |earlier: &Key| serves(&key, earlier) || serves(earlier, &key);
        if let Some(position) = kept.iter().position(overlaps) {
            if !serves(&key, &kept[position]) {
                continue;
            }
            kept.remove(position);
        }
        kept.push(key);
    }
    kept
}

fn automatic_name(key: &Key, earlier: &[Index]) -> String {
    let first = key.parts.first().and_then(Option::as_deref);
    let stem = first.unwrap_or("functional_index");
    let is_free = |name: &String| {
        !same_name(name, PRIMARY) && !earlier.iter().any(|index| same_name(&index.name, name))
    };
    let numbered = (2..).map(|number| format!("{stem}_{number}"));
    let mut names = std::iter::once(stem.to_owned()).chain(numbered);
    names.find(is_free).unwrap_or_default()
}
