//! Table definitions for a place in the log that no saved catalog covers, from the DDL in the whole log.

use foldhash::HashSet;

use super::live_catalog::LiveCatalog;
use crate::source::{Result, Source};
use towpath_core::model::{Column, Cursor, Position, StatementKind, TableName, Target};
use towpath_core::schema::{Catalog, Ddl};

/// They are held in memory. A log with more is not used to define tables.
const MAX_STATEMENTS: usize = 200_000;

/// The DDL from the oldest file to the end of a `LiveCatalog`.
pub struct DdlHistory {
    statements: Vec<(Position, Ddl)>,
}

impl DdlHistory {
    pub async fn read(source: &Source<'_>, live: &LiveCatalog) -> Result<Self> {
        let mut statements = Vec::new();
        let mut cursor = Cursor::at(source.server.logs().await?.first.start());
        let mut stream = source.scan(&cursor).await?;
        while let Some(group) = stream.next_before(&mut cursor, &live.end).await? {
            stream.pass(&mut cursor, &group);
            let changes = group
                .ddl
                .into_iter()
                .filter(|logged| !logged.ddl.touched().is_empty());
            statements.extend(changes.map(|logged| (group.transaction.start.clone(), logged.ddl)));
            if statements.len() > MAX_STATEMENTS {
                tracing::warn!(
                    "the log holds more than {MAX_STATEMENTS} schema changes, so it is not used to define tables"
                );
                return Ok(Self {
                    statements: Vec::new(),
                });
            }
        }
        Ok(Self { statements })
    }

    /// The tables that the log defines, up to and including the transaction at `position`.
    pub fn catalog_at(
        &self,
        position: &Position,
        live: &Catalog,
        lower_case_table_names: u8,
    ) -> Catalog {
        let mut replay = Replay::new(self.databases_at_first(live, lower_case_table_names));
        let (earlier, later) = self.statements.split_at(
            self.statements
                .partition_point(|(start, _)| start <= position),
        );
        earlier.iter().for_each(|(_, ddl)| replay.apply(ddl));
        let (mut catalog, guessed) = (replay.catalog.clone(), replay.guessed.clone());
        if !guessed.is_empty() {
            later.iter().for_each(|(_, ddl)| replay.apply(ddl));
        }
        // A guess is right if the rest of the log leads from it to the table as it is today.
        for name in &guessed {
            let today = columns(live, name);
            if !replay.guessed.contains(name)
                || today.is_none()
                || today != columns(&replay.catalog, name)
            {
                catalog.mark_unknown(
                    name,
                    "its CREATE TABLE IF NOT EXISTS may have found it there already",
                );
            }
        }
        catalog
    }

    /// Today's default character set was also the first one only for a database that the log never changes.
    fn databases_at_first(&self, live: &Catalog, lower_case_table_names: u8) -> Catalog {
        let mut catalog = Catalog::new(lower_case_table_names);
        for database in live.databases() {
            live.database_collation(database)
                .into_iter()
                .for_each(|collation| catalog.set_database_collation(database, collation.clone()));
        }
        let changes = self
            .statements
            .iter()
            .filter(|(_, ddl)| !ddl.keeps_existing())
            .flat_map(|(_, ddl)| ddl.touched());
        changes
            .filter(|name| name.table.is_empty())
            .for_each(|database| catalog.mark_unknown(&database, ""));
        catalog
    }
}

struct Replay {
    catalog: Catalog,
    /// Databases and tables that the log creates or drops, so that we know whether a table exists.
    known_existence: HashSet<TableName>,
    /// Defined by a CREATE TABLE IF NOT EXISTS, which MySQL logs even if an older table made it do nothing.
    guessed: HashSet<TableName>,
}

impl Replay {
    fn new(catalog: Catalog) -> Self {
        Self {
            catalog,
            known_existence: HashSet::default(),
            guessed: HashSet::default(),
        }
    }

    fn apply(&mut self, ddl: &Ddl) {
        for target in self.catalog.apply(ddl) {
            let name = self.catalog.fold(&target.name);
            match ddl.kind() {
                StatementKind::CreateDatabase if ddl.keeps_existing() => {}
                StatementKind::CreateDatabase
                | StatementKind::DropDatabase
                | StatementKind::DropTable => {
                    self.guessed.retain(|table| {
                        table.database != name.database || !name.table.is_empty() && *table != name
                    });
                    self.known_existence.insert(name);
                }
                StatementKind::CreateTable
                    if target.before.is_none() && self.is_guess(ddl, &name, &target) =>
                {
                    _ = self.guessed.insert(name)
                }
                _ => {
                    if let Some(from) = target.renamed_from.map(|from| self.catalog.fold(&from)) {
                        if self.guessed.remove(&from) {
                            self.guessed.insert(name);
                        }
                        self.known_existence.insert(from);
                    }
                }
            }
        }
    }

    fn is_guess(&self, create: &Ddl, name: &TableName, made: &Target) -> bool {
        let may_have_existed = !self.known_existence.contains(name)
            && !self
                .known_existence
                .contains(&TableName::new(&name.database, ""));
        let made = made.after.as_ref().map(|table| table.columns.as_slice());
        let may_be_a_copy = || {
            self.guessed
                .iter()
                .any(|model| made.is_some() && columns(&self.catalog, model).as_deref() == made)
        };
        create.keeps_existing() && may_have_existed || may_be_a_copy()
    }
}

fn columns(catalog: &Catalog, name: &TableName) -> Option<Vec<Column>> {
    Some(catalog.known(name)?.columns.clone())
}
