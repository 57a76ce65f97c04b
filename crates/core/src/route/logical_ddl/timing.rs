//! When each step of a shard reaches the logical table.
//!
//! The logical table must take the rows of all shards. So it gains a column, a plain index or a wider type with the first
//! shard, and loses one with the last. A unique index refuses rows, so it comes with the last and goes with the first. A
//! change that is neither, such as a new name or default, comes with the first.

use std::sync::Arc;

use super::fit::{holds, holds_type, is_same_type, widen};
use super::step::{Step, column, has_attributes, index, origin, steps};
use crate::model::{Column, Index, IndexKind, Table, same_name, same_parts};

/// A change to one shard, in logical definitions. If the shard arrives or leaves, `before` and `after` are the same.
pub struct Change<'a> {
    pub before: &'a Table,
    pub after: &'a Table,
    /// The other shards. One whose definition is unknown may still need what this one gives up.
    pub others: &'a [Option<Arc<Table>>],
}

impl<'a> Change<'a> {
    fn known(&self) -> impl Iterator<Item = &'a Table> + use<'a> {
        self.others.iter().flatten().map(|it| &**it)
    }

    fn knows_all(&self) -> bool {
        self.others.iter().all(Option::is_some)
    }

    fn namesakes(&self, name: &str) -> impl Iterator<Item = &'a Column> {
        self.known().filter_map(move |table| column(table, name))
    }

    /// The steps of an ALTER that are due.
    pub fn of_alter(&self) -> Vec<Step<'a>> {
        self.due(steps(self.before, self.after))
    }

    /// A new shard brings what only it has, and ends the unique indexes that it lacks.
    pub fn of_arrival(&self) -> Vec<Step<'a>> {
        if self.others.is_empty() || !self.knows_all() {
            return Vec::new();
        }
        let mut steps = Vec::from_iter(self.unique_in_others().map(Step::DropIndex));
        let columns = self.after.columns.iter().map(Step::AddColumn);
        steps.extend(self.due(columns.chain(self.plain_indexes().map(Step::AddIndex))));
        steps
    }

    /// A shard that leaves takes along what only it had, and no longer holds back a unique index.
    pub fn of_departure(&self) -> Vec<Step<'a>> {
        if self.others.is_empty() || !self.knows_all() {
            return Vec::new();
        }
        let mut steps = self.due(self.plain_indexes().map(Step::DropIndex));
        let own = self.before;
        for old in (own.columns.iter()).filter(|it| self.is_due(Step::DropColumn(it))) {
            // While a rename rolls, the others have the column under its new name or its old one.
            let has_new_name = |other: &Table| {
                let mut origins = other.columns.iter().map(|it| origin(it, own, other));
                origins.any(|it| it == Some(old))
            };
            match self.known().find_map(|other| origin(old, other, own)) {
                _ if self.known().any(has_new_name) => {}
                Some(theirs) => steps.push(Step::ChangeColumn(old, theirs)),
                None => steps.push(Step::DropColumn(old)),
            }
        }
        steps.extend(self.unique_in_others().map(Step::AddIndex));
        steps
    }

    /// `after`, with columns that also hold the values of the other shards.
    pub fn widened(&self) -> Table {
        let widen = |new: &Column| self.wide(new, origin(new, self.before, self.after));
        Table {
            columns: self.after.columns.iter().map(widen).collect(),
            ..self.after.clone()
        }
    }

    fn wide(&self, new: &Column, old: Option<&Column>) -> Column {
        let renamed = old.filter(|old| !same_name(&old.name, &new.name));
        let behind = renamed.into_iter().flat_map(|it| self.namesakes(&it.name));
        let known = widen(new, self.namesakes(&new.name).chain(behind));
        widen(&known, old.filter(|_| !self.knows_all()).into_iter())
    }

    fn due(&self, steps: impl IntoIterator<Item = Step<'a>>) -> Vec<Step<'a>> {
        let due = |step| match step {
            _ if self.is_due(step) => Some(step),
            // Another shard has brought the column, perhaps with a narrower type.
            Step::AddColumn(new) => {
                let theirs = self.wide(self.namesakes(&new.name).next()?, None);
                let all = self.wide(new, None);
                (holds(&all, &theirs) && !holds(&theirs, &all))
                    .then_some(Step::ChangeColumn(new, new))
            }
            _ => None,
        };
        steps.into_iter().filter_map(due).collect()
    }

    pub fn is_due(&self, step: Step<'_>) -> bool {
        let all_have = |own| self.known().all(|other| self.has_twin(other, own));
        let one_has = |own: &Index| {
            (self.known()).any(|it| index(it, &own.name).is_some() || self.has_twin(it, own))
        };
        match step {
            Step::AddColumn(new) => self.namesakes(&new.name).next().is_none(),
            Step::DropColumn(old) => self.knows_all() && self.namesakes(&old.name).next().is_none(),
            Step::ChangeColumn(old, new) => self.changes_column(old, new),
            Step::AddIndex(new) if new.kind == IndexKind::Other => !one_has(new),
            Step::DropIndex(old) if old.kind == IndexKind::Other => {
                let is_kept = |it: &Table| {
                    index(it, &old.name).is_some_and(|it| it.kind == old.kind)
                        || self.has_twin(it, old)
                };
                self.knows_all() && !self.known().any(is_kept)
            }
            Step::AddIndex(new) => self.knows_all() && all_have(new),
            Step::DropIndex(old) => all_have(old),
            Step::ChangeIndex(new) => !self.known().any(|other| self.has_twin(other, new)),
        }
    }

    fn changes_column(&self, old: &Column, new: &Column) -> bool {
        let namesakes = || self.namesakes(&new.name);
        if !same_name(&old.name, &new.name) {
            return namesakes().next().is_none();
        }
        let (was, is) = (self.wide(old, None), self.wide(new, Some(old)));
        let changes_type = match holds_type(old, new) || holds_type(new, old) {
            true => !is_same_type(&was, &is),
            false => !namesakes().any(|other| is_same_type(other, new)),
        };
        changes_type
            || was.nullable != is.nullable
            || !namesakes()
                .chain([old])
                .any(|other| has_attributes(other, old, new))
    }

    /// Whether `other` has an index of the same kind and columns. Shards can each have their own name for it.
    fn has_twin(&self, other: &Table, own: &Index) -> bool {
        let is_another = |name| {
            index(self.before, name)
                .or(index(self.after, name))
                .is_some()
        };
        other.indexes.iter().any(|it| {
            is_alike(it, own)
                && (same_name(&it.name, &own.name)
                    || !is_another(&it.name) && !own.parts.contains(&None))
        })
    }

    fn plain_indexes(&self) -> impl Iterator<Item = &'a Index> + use<'a> {
        (self.after.indexes.iter()).filter(|it| it.kind == IndexKind::Other)
    }

    /// The unique indexes that all shards but this one have. Another primary key is a conflict, and changes nothing.
    fn unique_in_others(&self) -> impl Iterator<Item = &'a Index> {
        let has = |table: &Table, wanted: &Index| {
            let is_key = |it: &Index| it.kind == IndexKind::Primary && wanted.kind == it.kind;
            (table.indexes.iter()).any(|it| is_key(it) || is_alike(it, wanted))
        };
        let unique = self.known().take(1).flat_map(Table::unique_indexes);
        unique.filter(move |it| !has(self.after, it) && self.known().all(|other| has(other, it)))
    }
}

fn is_alike(a: &Index, b: &Index) -> bool {
    a.kind == b.kind && same_parts(&a.parts, &b.parts)
}
