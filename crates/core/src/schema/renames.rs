//! Keeps each table's lineage in step with renames and copies, so that rules for hidden columns can follow them.
//!
//! This works from the names in a statement, and so also for a table whose definition is unknown. Where a table has
//! changed and no statement says how, it errs towards hiding: see `Lineage::guess`.

use std::sync::Arc;

use super::catalog::Catalog;
use super::ddl::ast::{Clause, Edit};
use super::entry::{Entry, PackedTable};
use super::lineages::resembles;
use crate::model::shadow::{Role, Shadow};
use crate::model::{Lineage, Table, TableName, same_name};

impl Catalog {
    /// Adds a definition that comes from elsewhere than the DDL that this catalog has followed.
    pub fn insert(&mut self, table: Arc<Table>) {
        let table = self.with_lineage(table);
        let name = table.name.clone();
        let key = self.fold(&name);
        self.lineages.set(&key, table.lineage().clone());
        let notes = Default::default();
        self.put(&name, Entry::Known { table, notes }.into());
    }

    /// Gives such a definition the lineage of the table that has its name.
    pub fn with_lineage(&self, mut table: Arc<Table>) -> Arc<Table> {
        let mut lineage = self.lineages.copy(&self.fold(&table.name));
        lineage.merge(table.lineage());
        let last_columns = std::mem::take(&mut lineage.last_columns);
        let known = self.known(&table.name);
        lineage.guess(&known.map_or(last_columns, |it| it.column_names()), &table);
        self.add_originals(&table.name, Some(&table), &mut lineage, false);
        if lineage != *table.lineage() {
            Arc::make_mut(&mut table).lineage = lineage.has_names().then(|| Arc::new(lineage));
        }
        table
    }

    /// Links the copies that an online schema change made before we read its DDL. `None` if there are none to link.
    pub fn with_linked_copies(&self) -> Option<Self> {
        let mut linked = None;
        let names = self.names().filter(|(_, it)| Shadow::parse(it).is_some());
        for table in names.filter_map(|(database, it)| self.known(&TableName::new(database, it))) {
            let copy = self.with_lineage(table.clone());
            if !Arc::ptr_eq(&copy, &table) {
                let catalog = linked.get_or_insert_with(|| self.clone());
                (catalog.lineages).set(&self.fold(&table.name), copy.lineage().clone());
                catalog.attach_lineage(&table.name);
            }
        }
        linked
    }

    /// Takes over the lineages of a catalog from another place in the log. The DDL between the two is not known.
    pub fn inherit(&mut self, earlier: &Self) {
        self.lineages = earlier.lineages.clone();
        let gone = earlier.tables.values().filter_map(|it| it.table());
        let gone: Vec<_> = (gone.filter(|it| !self.has(&it.name)))
            .filter_map(|it| Some((it, it.unpack().table()?.column_names())))
            .collect();
        let now = self.clone();
        for name in now.table_names() {
            let key = self.fold(&name);
            self.lineages.revive(&key, || now.known(&name));
            let mut lineage = self.lineages.copy(&key);
            match (now.packed_table(&name), earlier.packed_table(&name)) {
                // Nearly all tables are as they were, and need not be unpacked.
                (Some(new), Some(old)) if new.definition == old.definition => {
                    lineage.last_columns.clear()
                }
                _ => earlier.guess_lineage(&name, now.known(&name), &gone, &mut lineage),
            }
            self.lineages.set(&key, lineage);
            self.attach_lineage(&name);
        }
        for (table, columns) in gone {
            let key = self.fold(&table.name);
            self.lineages.retire(&key, || Some(columns));
        }
        if let Some(linked) = self.with_linked_copies() {
            *self = linked;
        }
    }

    /// For a table that has changed since this catalog. `gone` has the tables that have left it, with their columns.
    fn guess_lineage(
        &self,
        name: &TableName,
        table: Option<Arc<Table>>,
        gone: &[(&PackedTable, Vec<String>)],
        lineage: &mut Lineage,
    ) {
        if let Some(before) = self.known(name) {
            lineage.last_columns = before.column_names();
        }
        let Some(table) = table else {
            return;
        };
        let before = std::mem::take(&mut lineage.last_columns);
        lineage.guess(&before, &table);
        // A new table may be one that is gone, under another name.
        let renamed = if self.has(name) { &[] } else { gone };
        for (old, columns) in renamed.iter().filter(|(_, it)| resembles(&table, it)) {
            lineage.merge(old.lineage.as_deref().unwrap_or(Lineage::NONE));
            lineage.add_table(&old.name);
            lineage.guess(columns, &table);
        }
    }

    /// A copy that knows of no rename so far.
    pub fn without_lineages(&self) -> Self {
        let mut catalog = self.clone();
        let forgotten = std::mem::take(&mut catalog.lineages);
        forgotten
            .keys()
            .for_each(|name| catalog.attach_lineage(&name));
        catalog
    }

    /// Adds the names that tables and columns get in `later`, which began as `without_lineages`. `None` if none is new.
    pub fn with_later_names(&self, later: &Self) -> Option<Self> {
        let mut informed = self.clone();
        for name in later.lineages.keys() {
            let lineage = later.lineages.copy(&name);
            if !lineage.has_names() || Shadow::parse(&name.table).is_some() {
                continue;
            }
            // The model of a CREATE TABLE LIKE goes on under its own name, with its own rules.
            let is_renamed = |table: &&TableName| !later.has(table);
            for earlier in lineage.tables.iter().filter(is_renamed).chain([&name]) {
                let key = self.fold(earlier);
                informed
                    .lineages
                    .edit(&key, |it| it.anticipate(&name, &lineage));
                informed.attach_lineage(earlier);
            }
        }
        (informed.lineages != self.lineages).then_some(informed)
    }

    /// Call this before the table is dropped or renamed.
    pub(super) fn note_leaving(&mut self, name: &TableName) {
        let (key, entry) = (self.fold(name), self.packed(name).cloned());
        let columns = || Some(entry?.table()?.unpack().table()?.column_names());
        self.lineages.retire(&key, columns);
    }

    pub(super) fn note_dropping_database(&mut self, database: &str) {
        let database = self.fold(&TableName::new(database, "")).database;
        for name in self.lineages.keys_in(&database) {
            self.note_leaving(&name);
        }
    }

    /// The lineage for a table that takes over the columns of this one.
    pub(super) fn lineage_after(&self, name: &TableName) -> Lineage {
        let mut lineage = self.lineages.copy(&self.fold(name));
        lineage.add_table(&self.stored(name));
        lineage
    }

    /// Call this once a table has its name. `is_new` means that it was created, not renamed.
    pub(super) fn note_arrived(&mut self, name: &TableName, mut lineage: Lineage, is_new: bool) {
        let (key, table) = (self.fold(name), self.known(name));
        if table.is_some() {
            lineage.last_columns.clear();
        }
        if is_new {
            self.add_originals(name, table.as_deref(), &mut lineage, true);
        }
        self.lineages.set(&key, lineage);
        self.lineages.revive(&key, || table);
        self.attach_lineage(name);
    }

    /// Call this before the clauses are applied to the definition.
    pub(super) fn note_altering(&mut self, name: &TableName, clauses: &[Clause]) {
        let known = self.known(name);
        let known = known.as_deref();
        // The clause may have IF EXISTS.
        let exists = |column: &str| known.is_none_or(|it| it.column_index(column).is_some());
        let (mut dropped, mut renamed) = (Vec::new(), Vec::new());
        for clause in clauses {
            match clause {
                Clause::DropColumn { name, .. } => dropped.push(&**name),
                Clause::Column(change) => {
                    let old = change.old_name.as_deref();
                    renamed.extend(old.map(|old| (old, &*change.spec.name)));
                }
                Clause::EditColumn {
                    name,
                    edit: Edit::Rename(new),
                    ..
                } => renamed.push((&**name, &**new)),
                _ => {}
            }
        }
        dropped.retain(|name| exists(name));
        renamed.retain(|(old, new)| exists(old) && !same_name(old, new));
        let key = self.fold(name);
        self.lineages.edit(&key, |it| it.alter(&dropped, &renamed));
    }

    /// If `name` is that of an online schema change's table, adds the lineage of the table that is being altered.
    fn add_originals(
        &self,
        name: &TableName,
        table: Option<&Table>,
        lineage: &mut Lineage,
        is_new: bool,
    ) {
        let Some(shadow) = Shadow::parse(&name.table) else {
            return;
        };
        let in_database = |table: &str| TableName::new(&name.database, table);
        let mut originals: Vec<_> = shadow.originals().map(in_database).collect();
        if shadow.may_be_cut() {
            let longer = shadow.originals().flat_map(|prefix| {
                let names = self.names_in(&name.database, prefix);
                names.filter(move |it| it.database == name.database && it.table.starts_with(prefix))
            });
            originals.extend(longer.cloned());
        }
        for original in originals.iter().filter_map(|it| self.spelling(it)) {
            // We have followed the DDL on a copy that is linked already, so there is nothing to guess.
            if !is_new && lineage.tables.contains(&original) {
                continue;
            }
            let of_original = self.lineage_after(&original);
            lineage.merge(&of_original);
            if let Some(table) = table.filter(|_| shadow.role != Role::Log) {
                let known = self.known(&original).map(|it| it.column_names());
                lineage.guess(&known.unwrap_or(of_original.last_columns), table);
            }
        }
    }
}
