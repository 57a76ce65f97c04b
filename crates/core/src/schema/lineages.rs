//! The lineage of each table that has one.
//!
//! It is kept apart from the definitions, because it must outlast them: a definition can become unknown, or be read
//! from the server again. Every name that is used as a key here is folded.

use std::sync::Arc;

use imbl::OrdMap;

use crate::model::{Lineage, Table, TableName};

/// How many dropped or renamed tables are remembered, in case a table of the same name takes their place.
const MAX_RETIRED: usize = 1000;

/// A table that has left its name.
pub(super) type Retired = Arc<(TableName, Lineage)>;

#[derive(Clone, Debug, Default, Eq)]
pub(super) struct Lineages {
    pub current: OrdMap<Arc<TableName>, Arc<Lineage>>,
    /// The keys only give the order, oldest first.
    pub retired: OrdMap<u64, Retired>,
}

impl PartialEq for Lineages {
    fn eq(&self, other: &Self) -> bool {
        self.current == other.current && self.retired.values().eq(other.retired.values())
    }
}

impl Lineages {
    pub fn get(&self, key: &TableName) -> Option<&Arc<Lineage>> {
        self.current.get(key)
    }

    pub fn copy(&self, key: &TableName) -> Lineage {
        self.get(key).map_or(Lineage::NONE, Arc::as_ref).clone()
    }

    pub fn keys(&self) -> impl Iterator<Item = TableName> {
        self.current.keys().map(|key| TableName::clone(key))
    }

    pub fn keys_in(&self, database: &str) -> Vec<TableName> {
        let later = (self.current).range(Arc::new(TableName::new(database, ""))..);
        let inside = later.take_while(|(key, _)| key.database == database);
        inside.map(|(key, _)| TableName::clone(key)).collect()
    }

    pub fn set(&mut self, key: &TableName, lineage: Lineage) {
        if *self.get(key).map_or(Lineage::NONE, Arc::as_ref) == lineage {
            return;
        }
        match lineage == *Lineage::NONE {
            true => self.current.remove(key),
            false => self.current.insert(key.clone().into(), lineage.into()),
        };
    }

    pub fn edit(&mut self, key: &TableName, change: impl FnOnce(&mut Lineage)) {
        let mut lineage = self.copy(key);
        change(&mut lineage);
        self.set(key, lineage);
    }

    /// Call this when a table leaves its name. `columns` gives those of its definition, if that is known.
    pub fn retire(&mut self, key: &TableName, columns: impl FnOnce() -> Option<Vec<String>>) {
        let mut lineage = self.copy(key);
        self.set(key, Lineage::default());
        if !lineage.has_names() {
            return;
        }
        if let Some(columns) = columns() {
            lineage.last_columns = columns;
        }
        if let Some((number, _)) = self.retired_as(key) {
            self.retired.remove(&number);
        }
        if self.retired.len() >= MAX_RETIRED {
            self.retired = self.retired.without_min().1;
        }
        let last = self.retired.get_max().map(|(number, _)| *number);
        let number = last.map_or(0, |it| it.saturating_add(1));
        (self.retired).insert(number, Arc::new((key.clone(), lineage)));
    }

    /// Call this when a table takes a name. If it resembles the last table of that name, as after a restore from a
    /// dump, it gets that table's lineage. A name that is merely used again passes nothing on.
    pub fn revive(&mut self, key: &TableName, table: impl FnOnce() -> Option<Arc<Table>>) {
        if let Some((number, retired)) = self.retired_as(key)
            && let (_, old) = &*retired
            && (old.last_columns.is_empty()
                || table().is_none_or(|it| resembles(&it, &old.last_columns)))
        {
            self.retired.remove(&number);
            self.edit(key, |lineage| lineage.merge(old));
        }
    }

    fn retired_as(&self, key: &TableName) -> Option<(u64, Retired)> {
        let found = self.retired.iter().find(|(_, it)| it.0 == *key);
        found.map(|(number, it)| (*number, it.clone()))
    }
}

/// Whether the table has more than half of these columns.
pub(super) fn resembles(table: &Table, columns: &[String]) -> bool {
    let shared = columns.iter().filter_map(|name| table.column_index(name));
    shared.count() * 2 > columns.len()
}
