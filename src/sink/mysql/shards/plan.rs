//! Works out what one shard's new definition changes in the target's table.
//!
//! The table must take every shard's rows. So whatever lets it take more comes with the first shard: a column, a wider
//! type, the end of a unique key. Whatever takes something away waits for the last one.

use super::columns::{fills_alike, has_constant_default, is_alike, widened};
use super::conflict::{conflict, refuse_misfit, refuse_other_definition};
use super::lookup::OtherShard;
use super::names::{Names, find, origin};
use super::render::Renderer;
use crate::sink::mysql::{Result, TargetError};
use towpath_core::model::sql::{quote_name, quote_table};
use towpath_core::model::{Column, Index, IndexKind, Table, same_name, same_parts};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub dropped_indexes: Vec<String>,
    /// For one ALTER TABLE.
    pub clauses: Vec<String>,
    pub added_indexes: Vec<String>,
    /// The columns that stay on the target, in which this shard's rows must get the default.
    pub reset: Vec<Column>,
    /// The new columns in which this shard's rows then need another value, each with that value as SQL.
    pub filled: Vec<(String, String)>,
    /// Those of `reset` in which the shard has other values than the target has for its rows.
    pub stale: Vec<String>,
}

pub struct Planner<'a> {
    pub sql: &'a Renderer<'a>,
    pub names: &'a Names<'a>,
}

impl Planner<'_> {
    /// For a target that lacks the table. Without `has_indexes` it gets only its primary key.
    pub fn create(&self, table: &Table, has_indexes: bool) -> Result<String> {
        let (logical, sql) = (self.sql.logical, self.sql);
        self.check(None, table)?;
        let shard_column = logical.column.as_ref().map(|it| it.column());
        let columns = table.columns.iter().chain(&shard_column);
        let columns = columns.map(|it| sql.column(it, &it.name));
        let mut elements = columns.collect::<Result<Vec<_>>>()?;
        let is_wanted = |index: &&Index| {
            index.kind == IndexKind::Primary || has_indexes && self.may_have(index)
        };
        elements.extend((table.indexes.iter().filter(is_wanted)).filter_map(|it| sql.index(it)));
        elements.extend(shard_column.map(|it| format!("KEY ({})", quote_name(&it.name))));
        let (name, encoding) = (quote_table(&logical.target), sql.encoding(&table.collation));
        Ok(format!(
            "CREATE TABLE {name} ({}) {encoding}",
            elements.join(", ")
        ))
    }

    /// `before` is `None` for a shard that joins, and `after` for one that leaves.
    pub fn alter(&self, before: Option<&Table>, after: Option<&Table>) -> Result<Plan> {
        let mut plan = Plan::default();
        let [old, new] = [before, after].map(|it| it.map(|it| self.names.translate(it)));
        if let Some((after, new)) = after.zip(new.as_ref()) {
            self.check(before, after)?;
            for at in 0..after.columns.len() {
                self.column(before, (after, new), at, &mut plan)?;
            }
        }
        let is_gone = |it: &&Column| new.as_ref().is_none_or(|new| find(new, &it.name).is_none());
        let gone = old.iter().flat_map(|it| &it.columns).filter(is_gone);
        for column in gone.filter_map(|it| find(self.names.target, &it.name)) {
            match self.names.knows_all() && self.names.holders(&column.name).is_empty() {
                true => (plan.clauses).push(format!("DROP COLUMN {}", quote_name(&column.name))),
                false => plan.reset.push(column.clone()),
            }
        }
        self.indexes(old.as_ref(), new.as_ref(), after, &mut plan);
        plan.reset.retain(|it| !it.generated);
        Ok(plan)
    }

    fn origin(&self, before: Option<&Table>, after: &Table, at: usize) -> Option<usize> {
        let dropped = &self.sql.outline.dropped_columns;
        origin(before?, after, &after.columns[at].name, dropped)
    }

    fn check(&self, before: Option<&Table>, after: &Table) -> Result<()> {
        let (logical, names) = (self.sql.logical, self.names);
        let (old, new) = (before.map(|it| names.translate(it)), names.translate(after));
        for (at, column) in new.columns.iter().enumerate() {
            let Some((old, from)) = old.as_ref().zip(self.origin(before, after, at)) else {
                refuse_other_definition(logical, names, column, before.is_some())?;
                self.refuse_taken_name(column)?;
                continue;
            };
            let from = &old.columns[from].name;
            if !same_name(from, &column.name) && find(names.target, from).is_some() {
                return Err(self.unsupported(format!(
                    "uses a name again while the target still needs it for the column {from:?}"
                )));
            }
        }
        refuse_misfit(logical, names, &new)
    }

    fn refuse_taken_name(&self, column: &Column) -> Result<()> {
        let has_renamed = |(other, its): &&(&OtherShard, Table)| {
            let own = other.table.as_ref().and_then(|it| find(it, &column.name));
            own.is_some() && find(its, &column.name).is_none()
        };
        match self.names.others.iter().find(has_renamed) {
            Some((other, _)) => {
                let what = format!(
                    "{:?} is a new column in one and a renamed one in the other",
                    column.name
                );
                Err(conflict(self.sql.logical, other, what))
            }
            None => Ok(()),
        }
    }

    fn unsupported(&self, what: String) -> TargetError {
        TargetError::ShardChange {
            table: self.sql.logical.target.clone(),
            shard: self.sql.logical.shard.to_string(),
            what,
        }
    }

    /// `new` is `after` with the target's names.
    fn column(
        &self,
        before: Option<&Table>,
        (after, new): (&Table, &Table),
        at: usize,
        plan: &mut Plan,
    ) -> Result<()> {
        let (own_name, column) = (&after.columns[at].name, &new.columns[at]);
        let earlier = (before.zip(self.origin(before, after, at))).map(|(it, at)| &it.columns[at]);
        let Some(present) = find(self.names.target, &column.name) else {
            if column.auto_increment {
                return Err(
                    self.unsupported(format!("numbers its rows in a new column {own_name:?}"))
                );
            }
            let place = match at.checked_sub(1) {
                Some(previous) => format!(
                    "AFTER {}",
                    quote_name(&self.final_name(after, new, previous))
                ),
                None => "FIRST".into(),
            };
            let definition = self.sql.column(column, own_name)?;
            plan.clauses
                .push(format!("ADD COLUMN {definition} {place}"));
            return Ok(());
        };
        let wanted = Column {
            name: self.final_name(after, new, at),
            auto_increment: present.auto_increment,
            ..self.wanted(earlier, column, present, before.is_some())
        };
        if let Some(before) = before.filter(|_| earlier.is_none() && !column.generated) {
            plan.reset.push(present.clone());
            if self.sql.logical.column.is_none() {
                self.check_rows(before, own_name, column, present, plan)?;
            } else if !fills_alike(column, present) {
                let value = self.sql.value_of_new_column(column, own_name)?;
                plan.filled.push((wanted.name.clone(), value));
            }
        }
        let text = self.sql.outline.column(own_name);
        let has_new_expression =
            earlier.is_some() && text.is_some_and(|it| it.generation.is_some());
        // A generated column is written without NOT NULL.
        let is_same = (is_alike(&wanted, present)
            || wanted.generated && wanted.declared == present.declared)
            && wanted.collation == present.collation
            && same_name(&wanted.name, &present.name);
        if !is_same || has_new_expression {
            let (from, to) = (
                quote_name(&present.name),
                self.sql.column(&wanted, own_name)?,
            );
            plan.clauses.push(format!("CHANGE COLUMN {from} {to}"));
        }
        Ok(())
    }

    /// For a shard that adds a column which the target has, when no shard column finds its rows. They have the target's
    /// default, which stays the same while a shard lacks the column.
    fn check_rows(
        &self,
        before: &Table,
        own_name: &str,
        column: &Column,
        present: &Column,
        plan: &mut Plan,
    ) -> Result<()> {
        let mut dropped =
            (before.lineage().dropped.iter()).chain(&self.sql.outline.dropped_columns);
        let is_known = has_constant_default(column)
            && has_constant_default(present)
            && !dropped.any(|it| same_name(it, own_name));
        if is_known && fills_alike(column, present) {
            return Ok(());
        }
        if is_known && !self.sql.logical.is_waiting && !self.names.holders(&column.name).is_empty()
        {
            return Err(self.unsupported(format!(
                "gives its rows another value in the new column {own_name:?} than they have on the target, and there is \
                 no shard_column to find them by"
            )));
        }
        plan.stale.push(own_name.into());
        Ok(())
    }

    /// The shard's name for the column once all shards use it, and until then the target's.
    fn final_name(&self, after: &Table, new: &Table, at: usize) -> String {
        let (own, present) = (&after.columns[at].name, &new.columns[at].name);
        let holders = self.names.holders(present);
        let is_agreed = holders.iter().all(|(.., name)| same_name(name, own));
        if is_agreed && self.names.knows_all() {
            own
        } else {
            present
        }
        .clone()
    }

    /// The definition that the target's column needs. `earlier` is the shard's before the statement.
    fn wanted(
        &self,
        earlier: Option<&Column>,
        column: &Column,
        present: &Column,
        is_altered: bool,
    ) -> Column {
        let holders = self.names.holders(&column.name);
        let is_agreed =
            self.names.knows_all() && holders.iter().all(|(_, its, _)| is_alike(its, column));
        // The rows of a shard that lacks the column depend on its default, and that shard may yet add it as it was.
        let is_everywhere = holders.len() == self.names.others.len();
        let wider = widened(present, column);
        let is_last = is_agreed && (is_everywhere || wider.is_none());
        let changed =
            earlier.filter(|it| !is_alike(it, column) || it.collation != column.collation);
        let Some(earlier) = changed.filter(|_| is_last) else {
            // The target may have been given another type on purpose.
            let is_new = is_altered && earlier.is_none();
            let mut wanted = wider.unwrap_or_else(|| if is_new { column } else { present }.clone());
            if is_new && is_last {
                wanted.default.clone_from(&column.default);
            }
            return wanted;
        };
        let mut wanted = column.clone();
        wanted.nullable |= present.nullable && !is_everywhere;
        if earlier.collation == column.collation && column.collation.is_some() {
            wanted.collation = present.collation.clone().or(wanted.collation);
        }
        (holders.iter()).fold(wanted, |all, (_, its, _)| widened(&all, its).unwrap_or(all))
    }

    /// A unique key holds for the whole only if every shard has it.
    fn may_have(&self, index: &Index) -> bool {
        let mut others = self.names.others.iter();
        index.kind == IndexKind::Other
            || self.names.knows_all() && others.all(|(_, its)| has_index(its, index))
    }

    /// Whether the target's index `present` is the one that a shard has as `index`.
    fn stands_for(&self, present: &Index, index: &Index) -> bool {
        if !is_known_by_parts(index) {
            return present.kind == index.kind && same_name(&present.name, &index.name);
        }
        let column = self.sql.logical.column.as_ref();
        let is_added = |part: &String| column.is_some_and(|it| same_name(&it.name, part));
        let mut parts = present.parts.clone();
        parts.retain(|it| !it.as_ref().is_some_and(is_added));
        present.kind == index.kind && same_parts(&parts, &index.parts)
    }

    /// `old` and `new` have the target's names, and `after` has the shard's.
    fn indexes(
        &self,
        old: Option<&Table>,
        new: Option<&Table>,
        after: Option<&Table>,
        plan: &mut Plan,
    ) {
        let others = || self.names.others.iter().map(|(_, table)| table);
        let is_shared = |index| others().any(|it| has_index(it, index));
        let lacks = |table: Option<&Table>, index| table.is_none_or(|it| !has_index(it, index));
        let mut present = Vec::from_iter(&self.names.target.indexes);
        // A shard that joins may lack a unique key of the others.
        let known = old.into_iter().chain(others().filter(|_| old.is_none()));
        for index in known.flat_map(|it| &it.indexes).filter(|it| lacks(new, it)) {
            let is_dropped = match index.kind {
                IndexKind::Primary => old.is_some() && new.is_some(),
                IndexKind::Unique if new.is_some() => true,
                _ => self.names.knows_all() && !is_shared(index),
            };
            let is_it = |it: &&Index| self.stands_for(it, index);
            if let Some(at) = present.iter().position(is_it).filter(|_| is_dropped) {
                let name = quote_name(&present.remove(at).name);
                match index.kind {
                    IndexKind::Primary => plan.clauses.push("DROP PRIMARY KEY".into()),
                    _ => plan.dropped_indexes.push(format!("DROP INDEX {name}")),
                }
            }
        }
        for index in new
            .iter()
            .flat_map(|it| &it.indexes)
            .filter(|it| lacks(old, it))
        {
            // A shard that joins does not bring back an index that was dropped from the target by hand.
            let is_wanted = match old {
                Some(_) => index.kind == IndexKind::Primary || self.may_have(index),
                None => index.kind == IndexKind::Other && !is_shared(index),
            };
            let is_it =
                |it: &&Index| same_name(&it.name, &index.name) || self.stands_for(it, index);
            if is_wanted && !present.iter().any(is_it) {
                let clauses = match index.kind {
                    IndexKind::Primary => &mut plan.clauses,
                    _ => &mut plan.added_indexes,
                };
                let mut index = index.clone();
                // The statement may be the one that renames these columns on the target.
                for part in index.parts.iter_mut().flatten() {
                    if let Some((after, new)) = after.zip(new)
                        && let Some(at) = new.column_index(part)
                    {
                        *part = self.final_name(after, new, at);
                    }
                }
                clauses.extend(self.sql.index(&index).map(|it| format!("ADD {it}")));
            }
        }
    }
}

/// Shards often name a unique key after their table.
fn is_known_by_parts(index: &Index) -> bool {
    index.kind == IndexKind::Unique && !index.parts.contains(&None)
}

fn has_index(table: &Table, index: &Index) -> bool {
    table.indexes.iter().any(|it| {
        (is_known_by_parts(index) || same_name(&it.name, &index.name))
            && it.kind == index.kind
            && same_parts(&it.parts, &index.parts)
    })
}
