//! Every table's definition at one position in the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;

use super::entry::{Entry, PackedEntry, PackedTable};
use super::lineages::Lineages;
use crate::model::{Collation, Table, TableName};

/// Why a table is unknown that a later statement makes. It is stored with the catalog, so the text must stay.
pub const NOT_YET_CREATED: &str = "the pipeline started before it was created";

/// The maps are persistent: a clone shares them with the original, and a change copies only the path to one entry.
/// Their keys are folded names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Catalog {
    pub(super) lower_case_table_names: u8,
    /// With the default collation of each, if it is known. Each table's database is here.
    pub(super) databases: OrdMap<String, Option<Collation>>,
    pub(super) tables: OrdMap<Arc<TableName>, PackedEntry>,
    pub(super) lineages: Lineages,
    /// In a merge, the catalog of each source. The whole then has no tables of its own.
    pub(super) sources: BTreeMap<Arc<str>, Arc<Catalog>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup<'a> {
    Known(&'a Arc<Table>),
    /// Has the reason, worded to follow "because".
    Unknown(&'a str),
    Missing,
}

impl Catalog {
    pub fn new(lower_case_table_names: u8) -> Self {
        Self {
            lower_case_table_names,
            databases: OrdMap::new(),
            tables: OrdMap::new(),
            lineages: Lineages::default(),
            sources: BTreeMap::new(),
        }
    }

    pub fn merged(sources: impl IntoIterator<Item = (Arc<str>, Arc<Self>)>) -> Self {
        Self {
            sources: sources.into_iter().collect(),
            ..Self::new(0)
        }
    }

    /// The catalog of each source, with its name in a merge.
    pub fn of_each_source(
        self: &Arc<Self>,
    ) -> impl Iterator<Item = (Option<&Arc<str>>, &Arc<Self>)> {
        let own = self.sources.is_empty().then_some((None, self));
        let merged = self.sources.iter().map(|(name, it)| (Some(name), it));
        own.into_iter().chain(merged)
    }

    /// `name` is as in `Transaction::source`.
    pub fn of_source(self: &Arc<Self>, name: Option<&str>) -> Option<&Arc<Self>> {
        name.map_or(Some(self), |name| self.sources.get(name))
    }

    /// Returns the name in the form that the catalog uses as a key.
    pub fn fold(&self, name: &TableName) -> TableName {
        TableName::new(self.key(&name.database), self.key(&name.table))
    }

    /// The table stays unpacked in memory, and the same `Arc`, until it changes. So this is for tables that are followed.
    pub fn table(&self, name: &TableName) -> Lookup<'_> {
        match self.packed(name) {
            Some(PackedEntry::Known(table)) => match table.kept() {
                Entry::Known { table, .. } => Lookup::Known(table),
                Entry::Unknown(why) => Lookup::Unknown(why),
            },
            Some(PackedEntry::Unknown(why)) => Lookup::Unknown(why),
            None => Lookup::Missing,
        }
    }

    /// The table's definition, for a single use: the catalog does not keep it unpacked.
    pub fn known(&self, name: &TableName) -> Option<Arc<Table>> {
        self.packed_table(name)?.unpack().table().cloned()
    }

    /// Whether there is such a table, known or not.
    pub fn has(&self, name: &TableName) -> bool {
        self.packed(name).is_some()
    }

    pub fn is_known(&self, name: &TableName) -> bool {
        self.packed_table(name).is_some()
    }

    /// An empty table name means the database's default collation, and an empty database name means everything.
    pub fn mark_unknown(&mut self, name: &TableName, why: &str) {
        let unknown = PackedEntry::Unknown(why.into());
        if name.database.is_empty() {
            for key in self.tables.clone().keys() {
                self.put(key, unknown.clone());
            }
            let names = self.databases.keys().cloned();
            self.databases = names.map(|name| (name, None::<Collation>)).collect();
        } else if name.table.is_empty() {
            self.databases.insert(self.key(&name.database), None);
        } else {
            self.put(name, unknown);
        }
    }

    /// The known tables, in name order. They stay unpacked, so use `tables_where` on a whole server's catalog.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables_where(|_| true)
    }

    /// Like `tables`, but only those with a wanted name are unpacked.
    pub fn tables_where(
        &self,
        is_wanted: impl Fn(&TableName) -> bool,
    ) -> impl Iterator<Item = &Arc<Table>> {
        let known = self.tables.values().filter_map(PackedEntry::table);
        (known.filter(move |it| is_wanted(&it.name))).filter_map(|it| it.kept().table())
    }

    /// The database and table name of every table, including the unknown ones.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = self.tables.iter().map(spelled);
        names.map(|name| (&*name.database, &*name.table))
    }

    /// As `names`, with each name as a value.
    pub fn table_names(&self) -> impl Iterator<Item = TableName> {
        (self.names()).map(|(database, table)| TableName::new(database, table))
    }

    /// As `names`, for the tables of one database whose names begin with `prefix`. No other table is visited.
    pub fn names_in<'a>(
        &'a self,
        database: &str,
        prefix: &str,
    ) -> impl Iterator<Item = &'a TableName> + use<'a> {
        let first = Arc::new(TableName::new(self.key(database), self.key(prefix)));
        let is_inside = {
            let first = first.clone();
            move |key: &TableName| {
                key.database == first.database && key.table.starts_with(&first.table)
            }
        };
        let entries = self.tables.range(first..);
        (entries.take_while(move |(key, _)| is_inside(key))).map(spelled)
    }

    /// The name as `names` gives it, if there is such a table.
    pub fn spelling(&self, name: &TableName) -> Option<TableName> {
        let entry = self.tables.get_key_value(&self.fold(name))?;
        Some(spelled(entry).clone())
    }

    /// Finds a table from user input of the form DATABASE.TABLE. Either part may contain dots.
    pub fn find(&self, text: &str) -> Option<TableName> {
        TableName::readings(text).find_map(|name| self.spelling(&name))
    }

    /// The folded names of the tables and databases that differ from `earlier`. What the two share is not visited.
    pub fn changed_since(&self, earlier: &Self) -> Vec<TableName> {
        let databases = changed_keys(&earlier.databases, &self.databases);
        let tables = changed_keys(&earlier.tables, &self.tables).map(Arc::unwrap_or_clone);
        Vec::from_iter(databases.map(|it| TableName::new(it, "")).chain(tables))
    }

    pub fn databases(&self) -> impl Iterator<Item = &str> {
        self.databases.keys().map(String::as_str)
    }

    pub fn database_collation(&self, name: &str) -> Option<&Collation> {
        self.databases.get(&self.key(name))?.as_ref()
    }

    pub fn set_database_collation(&mut self, name: &str, collation: Collation) {
        self.databases.insert(self.key(name), Some(collation));
    }

    pub(super) fn has_database(&self, name: &str) -> bool {
        self.databases.contains_key(&self.key(name))
    }

    pub(super) fn remove_database(&mut self, name: &str) {
        for table in self.clone().names_in(name, "") {
            self.take(table);
        }
        self.databases.remove(&self.key(name));
    }

    /// The name as the server keeps and logs it.
    pub(super) fn stored(&self, name: &TableName) -> TableName {
        if self.lower_case_table_names == 1 {
            self.fold(name)
        } else {
            name.clone()
        }
    }

    pub(super) fn packed(&self, name: &TableName) -> Option<&PackedEntry> {
        self.tables.get(&self.fold(name))
    }

    pub(super) fn packed_table(&self, name: &TableName) -> Option<&PackedTable> {
        self.packed(name)?.table()
    }

    /// Call this after a change to the lineage of this name.
    pub(super) fn attach_lineage(&mut self, name: &TableName) {
        let lineage = self.lineages.get(&self.fold(name));
        if let Some(entry @ PackedEntry::Known(table)) = self.packed(name)
            && table.lineage.as_ref() != lineage
        {
            self.replace(name, entry.clone());
        }
    }

    /// The next definition is compared with these, since it may have them under other names.
    fn remember_columns(&mut self, name: &TableName) {
        if let Some(columns) = self.known(name).map(|table| table.column_names()) {
            let key = self.fold(name);
            self.lineages.edit(&key, |it| it.last_columns = columns);
        }
    }

    /// Stores the entry under the name, and gives its table that name and that name's lineage.
    pub(super) fn put(&mut self, name: &TableName, mut entry: PackedEntry) {
        let key = Arc::new(self.fold(name));
        match &entry {
            PackedEntry::Known(table) => {
                let stored = self.stored(name);
                let stored = if stored == *key {
                    key.clone()
                } else {
                    stored.into()
                };
                let lineage = self.lineages.get(&key).cloned();
                entry = PackedTable::entry(stored, lineage, table.definition.clone());
            }
            PackedEntry::Unknown(_) => self.remember_columns(name),
        }
        if !self.databases.contains_key(&key.database) {
            self.databases.insert(key.database.clone(), None);
        }
        self.tables.insert(key, entry);
    }

    /// Like `put`, but a known table keeps the letter case of its name.
    pub(super) fn replace(&mut self, name: &TableName, entry: PackedEntry) {
        let name = entry.table().map_or(name, |table| &table.name).clone();
        self.put(&name, entry);
    }

    pub(super) fn take(&mut self, name: &TableName) -> Option<PackedEntry> {
        self.tables.remove(&self.fold(name))
    }

    fn key(&self, name: &str) -> String {
        if self.lower_case_table_names == 0 {
            return name.to_owned();
        }
        // Map each character to exactly one, regardless of its neighbors, as the server does.
        name.chars()
            .map(|c| c.to_lowercase().next().unwrap_or(c))
            .collect()
    }
}

fn spelled<'a>((key, entry): (&'a Arc<TableName>, &'a PackedEntry)) -> &'a TableName {
    entry.table().map_or(key, |table| &table.name)
}

/// In order. What the two maps share is not visited.
pub(super) fn changed_keys<K: Ord + Clone, V: PartialEq>(
    old: &OrdMap<K, V>,
    new: &OrdMap<K, V>,
) -> impl Iterator<Item = K> {
    old.diff(new).map(|item| match item {
        DiffItem::Add(key, _) | DiffItem::Update { new: (key, _), .. } => key.clone(),
        DiffItem::Remove(key, _) => key.clone(),
    })
}
