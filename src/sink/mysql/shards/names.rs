//! Gives the shards' columns the names that they have on the target.
//!
//! The target renames a column with the last shard. Until then, a new name stands for the old one that the target has.

use super::lookup::{LogicalTable, OtherShard};
use towpath_core::model::{Column, Table, same_name};

pub struct Names<'a> {
    pub target: &'a Table,
    /// The known definitions of the other shards, with the target's names.
    pub others: Vec<(&'a OtherShard, Table)>,
    logical: &'a LogicalTable,
}

impl<'a> Names<'a> {
    pub fn new(logical: &'a LogicalTable, target: &'a Table) -> Self {
        let mut names = Self {
            target,
            others: Vec::new(),
            logical,
        };
        let known = |it: &'a OtherShard| Some((it, names.translate(it.table.as_ref()?)));
        names.others = logical.others.iter().filter_map(known).collect();
        names
    }

    /// An unknown shard may have any column and any index.
    pub fn knows_all(&self) -> bool {
        self.others.len() == self.logical.others.len()
    }

    /// The columns keep their positions.
    pub fn translate(&self, table: &Table) -> Table {
        let mut translated = table.clone();
        let columns = translated.columns.iter_mut().map(|it| &mut it.name);
        let parts = translated.indexes.iter_mut().flat_map(|it| &mut it.parts);
        for name in columns.chain(parts.flatten()) {
            if let Some(old) = self.old_name(table, name) {
                old.clone_into(name);
            }
        }
        translated
    }

    fn old_name<'t>(&'t self, table: &'t Table, name: &str) -> Option<&'t str> {
        if self.target.column_index(name).is_some() {
            return None;
        }
        // A shard that was created with the new name does not know the old one.
        let others = self
            .logical
            .others
            .iter()
            .filter_map(|it| it.table.as_deref());
        let lineages = [table].into_iter().chain(others).map(Table::lineage);
        let formers = lineages.filter_map(|it| it.column(name));
        (formers.flat_map(|it| it.former.iter().rev()))
            .find(|it| self.target.column_index(it).is_some() && table.column_index(it).is_none())
            .map(String::as_str)
    }

    /// Each other shard that has this column of the target, with its definition and its own name for it.
    pub fn holders(&self, name: &str) -> Vec<(&'a OtherShard, &Column, &'a str)> {
        let holders = self.others.iter().filter_map(|(other, table)| {
            let at = table.column_index(name)?;
            let own_name = other.table.as_ref()?.columns[at].name.as_str();
            Some((*other, &table.columns[at], own_name))
        });
        holders.collect()
    }
}

pub fn find<'a>(table: &'a Table, name: &str) -> Option<&'a Column> {
    table.column_index(name).map(|at| &table.columns[at])
}

/// The position in `before` of the column that `after` has under this name. `dropped` are the columns that the
/// statement drops.
pub fn origin(before: &Table, after: &Table, name: &str, dropped: &[String]) -> Option<usize> {
    let formers = |table: &Table| table.lineage().column(name).map(|it| it.former.clone());
    let known = formers(before).unwrap_or_default();
    let mut new = formers(after).unwrap_or_default();
    new.retain(|it| !known.contains(it) && !same_name(it, name));
    let renamed = new.iter().rev().find_map(|it| before.column_index(it));
    let is_dropped = dropped.iter().any(|it| same_name(it, name));
    renamed.or_else(|| before.column_index(name).filter(|_| !is_dropped))
}
