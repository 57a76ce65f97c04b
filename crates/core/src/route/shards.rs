//! The shards of each logical table at one place in the stream.
//!
//! A checkpoint gives the definitions between two batches, and the statements' targets give them within a batch. Nothing
//! else goes in, so the answers at one place are the same after a restart. The index follows the checkpoints only when
//! it is used, and then looks only at the tables that have changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Filter;
use super::logical::{LogicalTables, Shard};
use crate::model::{Statement, StatementKind, Table, TableName};
use crate::schema::{Catalog, Lookup, NOT_YET_CREATED, has_keyword};

/// `None` if the definition is not known, and for a database.
type Definition = Option<Arc<Table>>;

/// It has the followed tables and databases. One that no rule maps is a shard under its own name.
pub struct Shards {
    tables: LogicalTables,
    filter: Filter,
    /// The catalog that the index was last made to agree with.
    indexed: Arc<Catalog>,
    /// A later one, which the index does not follow yet.
    pending: Option<Arc<Catalog>>,
    /// The keys of `places` that have changed since `indexed`.
    edited: Vec<Shard>,
    /// From a shard, with its name as the catalog folds it, to its keys in `groups`.
    places: BTreeMap<Shard, (TableName, Shard)>,
    groups: BTreeMap<TableName, BTreeMap<Shard, Definition>>,
}

impl Shards {
    /// In a merge, `catalog` is the whole.
    pub fn new(tables: LogicalTables, filter: Filter, catalog: Arc<Catalog>) -> Self {
        Self {
            tables,
            filter,
            indexed: Arc::new(Catalog::new(0)),
            pending: Some(catalog),
            edited: Vec::new(),
            places: BTreeMap::new(),
            groups: BTreeMap::new(),
        }
    }

    pub fn tables(&self) -> &LogicalTables {
        &self.tables
    }

    /// Call this after a batch's items, with the catalog of its checkpoint.
    pub fn set_catalog(&mut self, catalog: &Arc<Catalog>) {
        if self.pending.is_some() || !Arc::ptr_eq(&self.indexed, catalog) {
            self.pending = Some(catalog.clone());
        }
    }

    /// Call this for each DDL statement, in the order of the stream.
    pub fn apply(&mut self, source: Option<&Arc<str>>, statement: &Statement) {
        (0..statement.targets.len()).for_each(|at| self.apply_target(source, statement, at));
    }

    pub(super) fn apply_target(
        &mut self,
        source: Option<&Arc<str>>,
        statement: &Statement,
        at: usize,
    ) {
        use StatementKind::*;
        let Some(target) = statement.targets.get(at).filter(|it| !it.is_skipped) else {
            return;
        };
        self.catch_up();
        let name = &target.name;
        let exists = match (statement.kind, &target.renamed_from) {
            (DropDatabase | DropTable, _) => false,
            (CreateDatabase | AlterDatabase, _) => target.database_charset.is_some(),
            // Views are renamed in the same way.
            (_, Some(old)) => target.after.is_some() || self.has(source, old),
            // CONVERT TABLE ... TO PARTITION removes its second table.
            (AlterTable(_), None) if at > 0 => target.after.is_some(),
            _ => true,
        };
        if statement.kind == DropDatabase
            || statement.kind == CreateDatabase && (exists || !has_keyword(statement, &["EXISTS"]))
        {
            for (_, shard) in self.of_database(source, &name.database) {
                self.edit(source, &shard.name, None);
            }
        }
        if let Some(old) = &target.renamed_from {
            self.edit(source, old, None);
        }
        let name = target.after.as_ref().map_or(name, |table| &table.name);
        self.edit(source, name, exists.then(|| target.after.clone()));
    }

    /// Takes a definition that came with rows. The catalog gets it in the same way if it lacked it.
    pub fn learn(&mut self, source: Option<&Arc<str>>, table: &Arc<Table>) {
        self.catch_up();
        let place = self.places.get(&self.key(source, &table.name));
        let known = place.and_then(|(logical, shard)| self.groups.get(logical)?.get(shard));
        if !matches!(known, Some(Some(_))) {
            self.edit(source, &table.name, Some(Some(table.clone())));
        }
    }

    /// In order of source and name. For an empty table name: each source that has the database.
    pub fn of(&mut self, logical: &TableName) -> Vec<(Shard, Definition)> {
        self.catch_up();
        Vec::from_iter(self.groups.get(logical).cloned().unwrap_or_default())
    }

    /// Finds a logical table from user input, as `Catalog::find` does a physical one.
    pub fn find(&mut self, text: &str) -> Option<TableName> {
        self.catch_up();
        TableName::readings(text).find(|it| !it.table.is_empty() && self.groups.contains_key(it))
    }

    /// All logical tables, in order.
    pub fn names(&mut self) -> Vec<TableName> {
        self.catch_up();
        let names = self.groups.keys().filter(|it| !it.table.is_empty());
        names.cloned().collect()
    }

    /// The logical tables with this database in their name.
    pub fn in_database(&mut self, database: &str) -> Vec<TableName> {
        self.catch_up();
        let names = self.groups.range(TableName::new(database, "")..);
        let names = (names.map(|(name, _)| name)).take_while(|it| it.database == database);
        names.filter(|it| !it.table.is_empty()).cloned().collect()
    }

    /// The tables in one source's database, each after its logical name.
    pub fn of_database(
        &mut self,
        source: Option<&Arc<str>>,
        database: &str,
    ) -> Vec<(TableName, Shard)> {
        self.catch_up();
        let first = self.key(source, &TableName::new(database, ""));
        let is_inside =
            |key: &Shard| key.source == first.source && key.name.database == first.name.database;
        let places = (self.places.range(&first..)).take_while(|(key, _)| is_inside(key));
        let tables = places.filter(|(key, _)| !key.name.table.is_empty());
        tables.map(|(_, place)| place.clone()).collect()
    }

    /// Whether it is a followed table or database that exists.
    pub fn has(&mut self, source: Option<&Arc<str>>, physical: &TableName) -> bool {
        self.spelling(source, physical).is_some()
    }

    pub(super) fn follows(&self, physical: &TableName) -> bool {
        self.filter.follows(physical)
    }

    /// The shard as `of` gives it.
    pub(super) fn spelling(
        &mut self,
        source: Option<&Arc<str>>,
        physical: &TableName,
    ) -> Option<Shard> {
        self.catch_up();
        let place = self.places.get(&self.key(source, physical));
        place.map(|(_, shard)| shard.clone())
    }

    fn key(&self, source: Option<&Arc<str>>, name: &TableName) -> Shard {
        let catalog = self.indexed.of_source(source.map(|it| &**it));
        Shard {
            source: source.cloned(),
            name: catalog.map_or_else(|| name.clone(), |it| it.fold(name)),
        }
    }

    /// `None` removes the shard.
    fn edit(&mut self, source: Option<&Arc<str>>, name: &TableName, found: Option<Definition>) {
        let key = self.key(source, name);
        self.edited.push(key.clone());
        self.put(key, found.map(|definition| (name.clone(), definition)));
    }

    fn put(&mut self, key: Shard, found: Option<(TableName, Definition)>) {
        if let Some((logical, shard)) = self.places.remove(&key)
            && let Some(group) = self.groups.get_mut(&logical)
        {
            group.remove(&shard);
            if group.is_empty() {
                self.groups.remove(&logical);
            }
        }
        if let Some((name, definition)) = found.filter(|(name, _)| self.filter.follows(name)) {
            let (logical, source) = (self.tables.name(&name), key.source.clone());
            let shard = Shard { source, name };
            let group = self.groups.entry(logical.clone()).or_default();
            group.insert(shard.clone(), definition);
            self.places.insert(key, (logical, shard));
        }
    }

    fn catch_up(&mut self) {
        let Some(catalog) = self.pending.take() else {
            return;
        };
        let (mut keys, empty) = (std::mem::take(&mut self.edited), Arc::new(Catalog::new(0)));
        let of = |whole: &Arc<Catalog>, source: Option<&Arc<str>>| {
            (whole.of_source(source.map(|it| &**it)).unwrap_or(&empty)).clone()
        };
        for (source, _) in catalog
            .of_each_source()
            .chain(self.indexed.of_each_source())
        {
            let changed = of(&catalog, source).changed_since(&of(&self.indexed, source));
            keys.extend(changed.iter().map(|name| Shard::new(source, name)));
        }
        keys.sort();
        keys.dedup();
        for key in keys {
            let (own, name) = (of(&catalog, key.source.as_ref()), &key.name);
            let found = match own.spelling(name) {
                Some(spelling) if !self.filter.follows(&spelling) => Lookup::Missing,
                _ => own.table(name),
            };
            let found = match found {
                Lookup::Known(table) => Some((table.name.clone(), Some(table.clone()))),
                Lookup::Unknown(NOT_YET_CREATED) => None,
                Lookup::Unknown(_) => Some((name.clone(), None)),
                // After a start in the past, a database without a collation may be one that is created later.
                Lookup::Missing => (own.database_collation(&name.database))
                    .filter(|_| name.table.is_empty())
                    .map(|_| (name.clone(), None)),
            };
            self.put(key, found);
        }
        self.indexed = catalog;
    }
}
