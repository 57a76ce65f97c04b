//! Applies a statement to the catalog.
//!
//! The statement succeeded on the server. So if it does not fit a definition, the definition was wrong. The table then
//! becomes unknown, because a nearly correct definition could mislabel values.

mod collation;
mod column_type;
mod columns;
mod default;
mod implicit;
mod indexes;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(super) use self::column_type::typed_column;
pub use self::column_type::{quote_label, quote_labels};
pub(super) use self::default::column_default;
pub(super) use self::indexes::sort_indexes;
use super::catalog::Catalog;
use super::ddl::Ddl;
use super::ddl::ast::{Action, Alter, Encoding, Existing, Result, Source};
use super::entry::{Entry, PackedEntry};
use super::session::Dialect;
use crate::model::{Lineage, TableName, Target};

impl Catalog {
    /// Never fails: a table that cannot be followed becomes unknown, with the reason.
    pub fn apply(&mut self, ddl: &Ddl) -> Vec<Target> {
        let dialect = &ddl.dialect;
        match &*ddl.action {
            Action::CreateDatabase {
                name,
                existing,
                encoding,
            } => {
                let is_skipped = ddl.keeps_existing() && self.database_collation(name).is_some();
                if *existing == Existing::Gone || !self.has_database(name) {
                    self.note_dropping_database(name);
                    self.remove_database(name);
                    self.set_database_encoding(name, encoding, dialect);
                }
                vec![self.database_target(name, is_skipped)]
            }
            Action::AlterDatabase { name, encoding } => {
                if *encoding != Ok(Encoding::default()) {
                    self.set_database_encoding(name, encoding, dialect);
                }
                vec![self.database_target(name, false)]
            }
            Action::DropDatabase(name) => {
                let is_skipped = ddl.drops_if_exists && !self.has_database(name);
                self.note_dropping_database(name);
                self.remove_database(name);
                vec![self.database_target(name, is_skipped)]
            }
            Action::CreateTable {
                name,
                existing,
                source,
            } => {
                let mut target = self.change(name, name, false, |catalog| {
                    catalog.create_table(name, *existing, source, dialect)
                });
                target.is_skipped = ddl.may_have_done_nothing() && target.before.is_some();
                vec![target]
            }
            Action::AlterTable(alter) => self.alter_table(alter, dialect),
            Action::DropTables(names) => {
                let drop = |name| self.drop_table(name, ddl.drops_if_exists);
                names.iter().map(drop).collect()
            }
            Action::RenameTables { pairs, if_exists } => {
                let rename = |(from, to): &(_, _)| {
                    self.change(from, to, *if_exists, |it| {
                        it.rename_table(from, to, *if_exists)
                    })
                };
                pairs.iter().map(rename).collect()
            }
            Action::Truncate(name) => vec![self.change(name, name, false, |_| ())],
            Action::Unreadable(why) => {
                self.mark_unknown(&TableName::new("", ""), why);
                Vec::new()
            }
        }
    }

    fn set_database_encoding(
        &mut self,
        name: &str,
        encoding: &Result<Encoding>,
        dialect: &Dialect,
    ) {
        let server = dialect.server_collation.as_ref();
        let current = if self.has_database(name) {
            self.database_collation(name)
        } else {
            server
        };
        let resolve = |encoding| collation::resolve(encoding, current, server, dialect).ok();
        match encoding.as_ref().ok().and_then(resolve) {
            Some(collation) => self.set_database_collation(name, collation),
            None => self.mark_unknown(&TableName::new(name, ""), ""),
        }
    }

    fn database_target(&self, name: &str, is_skipped: bool) -> Target {
        Target {
            name: self.stored(&TableName::new(name, "")),
            renamed_from: None,
            before: None,
            after: None,
            database_charset: self.database_collation(name).map(|it| it.charset),
            is_skipped,
        }
    }

    /// Makes a change to one table, and describes it.
    fn change(
        &mut self,
        from: &TableName,
        to: &TableName,
        if_exists: bool,
        change: impl FnOnce(&mut Self),
    ) -> Target {
        let (entry, before) = (self.packed(from).cloned(), self.known(from));
        let is_skipped = if_exists && entry.is_none();
        change(self);
        // A table that stays as it was is the same `Arc` before and after.
        let after = match (&entry, self.packed(to)) {
            (Some(PackedEntry::Known(old)), Some(PackedEntry::Known(new)))
                if Arc::ptr_eq(old, new) =>
            {
                before.clone()
            }
            _ => self.known(to),
        };
        let name = self.stored(to);
        Target {
            renamed_from: Some(self.stored(from)).filter(|from| *from != name),
            before,
            after,
            database_charset: None,
            is_skipped,
            name,
        }
    }

    fn create_table(
        &mut self,
        name: &TableName,
        existing: Existing,
        source: &Result<Source>,
        dialect: &Dialect,
    ) {
        // MariaDB logs IF NOT EXISTS only when it creates the table; MySQL logs it either way.
        if existing == Existing::Kept && !dialect.is_mariadb() {
            if self.has(name) {
                return;
            }
            if !self.has_database(&name.database) {
                let why = "CREATE TABLE IF NOT EXISTS may have found it in a database that the account cannot see";
                return self.mark_unknown(name, why);
            }
        }
        let entry = match source {
            Ok(Source::Like(model)) => self.copy_of(model),
            Ok(Source::Definition(clauses)) => {
                table::create(name, clauses, self.inherited(name, dialect), dialect)
                    .unwrap_or_else(Entry::Unknown)
                    .into()
            }
            Ok(Source::Query) => PackedEntry::Unknown(
                "it was made by a CREATE ... SELECT that is logged as a statement, without its columns"
                    .into(),
            ),
            Err(why) => PackedEntry::Unknown(why.as_str().into()),
        };
        let lineage = match source {
            Ok(Source::Like(model)) => self.lineage_after(model),
            _ => Lineage::default(),
        };
        self.add_table(name, entry, lineage);
    }

    fn add_table(&mut self, name: &TableName, entry: PackedEntry, lineage: Lineage) {
        self.note_leaving(name);
        self.put(name, entry);
        self.note_arrived(name, lineage, true);
    }

    fn inherited<'a>(&'a self, name: &TableName, dialect: &'a Dialect) -> table::Inherited<'a> {
        table::Inherited {
            own: self.database_collation(&name.database),
            session: match dialect.default_database.as_str() {
                "" => dialect.server_collation.as_ref(),
                database => self.database_collation(database),
            },
        }
    }

    fn copy_of(&self, model: &TableName) -> PackedEntry {
        match self.packed(model) {
            Some(known @ PackedEntry::Known(_)) => known.clone(),
            _ => Entry::Unknown(format!(
                "it was made as a copy of {:?}, whose definition was not known",
                model.to_string()
            ))
            .into(),
        }
    }

    fn alter_table(&mut self, alter: &Alter, dialect: &Dialect) -> Vec<Target> {
        let name = &alter.name;
        let new_name = alter.rename_to.as_ref().unwrap_or(name);
        let altered = self.change(name, new_name, alter.if_exists, |catalog| {
            catalog.note_altering(name, alter.clauses.as_deref().unwrap_or_default());
            if let Some(entry) = catalog.altered(alter, dialect) {
                catalog.replace(name, entry.into());
            }
            if let Some(to) = &alter.rename_to {
                catalog.rename_table(name, to, alter.if_exists);
            }
        });
        let mut targets = vec![altered];
        if let Some(new) = &alter.splits_off {
            targets.push(self.change(new, new, false, |catalog| {
                catalog.add_table(new, catalog.copy_of(name), catalog.lineage_after(name))
            }));
        }
        targets.extend(alter.absorbs.iter().map(|old| self.drop_table(old, false)));
        targets
    }

    /// `None` if the entry stays as it is.
    fn altered(&self, alter: &Alter, dialect: &Dialect) -> Option<Entry> {
        let entry = self.packed(&alter.name).map(PackedEntry::unpack);
        let altered = match (&entry, &alter.clauses) {
            _ if alter.keeps_definition() => return None,
            (Some(Entry::Unknown(_)), _) => return None,
            (None, _) if alter.if_exists => return None,
            (None, _) => Err(
                "it was altered before its definition was seen; the account may lack SELECT on it"
                    .into(),
            ),
            (_, Err(why)) => Err(why.clone()),
            (Some(Entry::Known { table, notes }), Ok(clauses)) => {
                let inherited = self.inherited(&alter.name, dialect);
                table::alter(table, notes, clauses, inherited, dialect)
            }
        };
        Some(altered.unwrap_or_else(Entry::Unknown))
    }

    fn drop_table(&mut self, name: &TableName, if_exists: bool) -> Target {
        self.change(name, name, if_exists, |catalog| {
            catalog.note_leaving(name);
            catalog.take(name);
        })
    }

    fn rename_table(&mut self, from: &TableName, to: &TableName, if_exists: bool) {
        let did_nothing = match self.packed(from) {
            // If the table had existed, renaming it to a name in use would have failed.
            Some(PackedEntry::Unknown(_)) => if_exists && self.has(to),
            Some(PackedEntry::Known(_)) => false,
            None => if_exists,
        };
        let lineage = self.lineage_after(from);
        self.note_leaving(from);
        let entry = self.take(from);
        if did_nothing {
            return;
        }
        self.note_leaving(to);
        match entry {
            Some(entry) => self.put(to, entry),
            // A view, or a table that we cannot see.
            None => drop(self.take(to)),
        }
        self.note_arrived(to, lineage, false);
    }
}
