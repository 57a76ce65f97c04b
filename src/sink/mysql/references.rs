//! The foreign keys on the target.
//!
//! The server can list a table's own keys quickly, but must open every table to find those that refer to it. So all are
//! read once. DDL changes only the keys of its tables and of their children, and only those are read again.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Result;
use super::link::Link;
use towpath_core::model::TableName;
use towpath_core::model::sql::utf8_literal;

/// Beyond this many tables, one query for all is quicker.
const MAX_OUTDATED: usize = 1000;

/// One column of a foreign key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub child: TableName,
    pub child_column: String,
    pub parent: TableName,
    pub parent_column: String,
}

#[derive(Default)]
pub struct References {
    /// Each is under the `key` of its child, and under that of its parent.
    by_table: HashMap<TableName, BTreeSet<Reference>>,
    /// The tables whose own keys must be read again.
    outdated: BTreeSet<TableName>,
}

/// Ignores case, as some servers do. A false match only costs speed.
pub fn key(name: &TableName) -> TableName {
    let lower = |text: &str| String::from_iter(text.chars().flat_map(char::to_lowercase));
    TableName::new(lower(&name.database), lower(&name.table))
}

impl References {
    pub fn read_all(link: &mut Link) -> Result<Self> {
        let mut all = Self::default();
        read(link, "TRUE")?.iter().for_each(|it| all.insert(it));
        Ok(all)
    }

    /// Those from this table, and those to it.
    pub fn of(&self, name: &TableName) -> impl Iterator<Item = &Reference> {
        self.by_table.get(&key(name)).into_iter().flatten()
    }

    /// Call this after a statement on these tables. Returns false if all keys should be read again.
    pub fn note_ddl(&mut self, names: &[&TableName], may_add: bool) -> bool {
        let references = names.iter().flat_map(|name| self.of(name));
        let children = Vec::from_iter(references.map(|it| it.child.clone()));
        // A table that is not read yet may have keys, and takes them along when it is renamed.
        if may_add || !children.is_empty() || !self.outdated.is_empty() {
            (self.outdated).extend(names.iter().copied().cloned().chain(children));
        }
        self.outdated.len() <= MAX_OUTDATED
    }

    pub fn is_outdated(&self) -> bool {
        !self.outdated.is_empty()
    }

    /// Returns the `key` of each table that has gained or lost a reference, as a child or as a parent.
    pub fn refresh(&mut self, link: &mut Link) -> Result<BTreeSet<TableName>> {
        let (mut old, mut new) = (BTreeSet::new(), BTreeSet::new());
        for name in &self.outdated {
            old.extend(self.of(name).filter(|it| it.child == *name).cloned());
            let (database, table) = (utf8_literal(&name.database), utf8_literal(&name.table));
            let condition = format!("table_schema = {database} AND table_name = {table}");
            new.extend(read(link, &condition)?);
        }
        self.outdated.clear();
        old.iter().for_each(|it| self.remove(it));
        new.iter().for_each(|it| self.insert(it));
        Ok(old
            .symmetric_difference(&new)
            .flat_map(Reference::keys)
            .collect())
    }

    fn insert(&mut self, reference: &Reference) {
        for key in reference.keys() {
            self.by_table
                .entry(key)
                .or_default()
                .insert(reference.clone());
        }
    }

    fn remove(&mut self, reference: &Reference) {
        for key in reference.keys() {
            if let Some(own) = self.by_table.get_mut(&key)
                && own.remove(reference)
                && own.is_empty()
            {
                self.by_table.remove(&key);
            }
        }
    }
}

impl Reference {
    fn keys(&self) -> [TableName; 2] {
        [key(&self.child), key(&self.parent)]
    }
}

fn read(link: &mut Link, condition: &str) -> Result<Vec<Reference>> {
    let rows = link.texts(&format!(
        "SELECT table_schema, table_name, column_name, referenced_table_schema, referenced_table_name, \
         referenced_column_name FROM information_schema.key_column_usage \
         WHERE referenced_table_name IS NOT NULL AND {condition}"
    ))?;
    let reference = |row: Vec<String>| {
        let mut cells = row.into_iter();
        let mut next = || cells.next().unwrap_or_default();
        Reference {
            child: TableName::new(next(), next()),
            child_column: next(),
            parent: TableName::new(next(), next()),
            parent_column: next(),
        }
    };
    Ok(rows.into_iter().map(reference).collect())
}
