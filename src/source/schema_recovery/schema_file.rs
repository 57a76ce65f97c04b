//! Table definitions for a start in the past, from the file that `--schema` names.
//!
//! A definition is taken only if rows need it: the log changes the table later, or the rows do not fit the table as the
//! server has it. It must also agree with all that the log shows; see `rehearsal`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::ddl_history::DdlHistory;
use super::definitions::parse_map;
use super::live_catalog::LiveCatalog;
use super::rehearsal::{Rehearsal, Trial, difference, misfit};
use crate::schema_dump::{Defaults, Dump};
use crate::source::{Result, Source, SourceError};
use crate::wording::listed;
use towpath_core::model::{Cursor, Position, Table};
use towpath_core::schema::Catalog;

#[derive(Clone, Debug)]
pub struct SchemaFile {
    pub path: PathBuf,
    /// For tables whose database the file does not name.
    pub database: Option<String>,
    /// Whether to take a definition that the log neither confirms nor contradicts.
    pub is_trusted: bool,
}

impl SchemaFile {
    /// Reads the file, and then searches the log. Returns what the search has found, and the definitions to add.
    pub(super) async fn definitions(
        &self,
        source: &Source<'_>,
        cursor: &Cursor,
    ) -> Result<(LiveCatalog, Vec<Arc<Table>>)> {
        let dump = Dump::read(&self.path, self.database.as_deref())?;
        let live = LiveCatalog::read(source, cursor).await?;
        let (facts, filter) = (source.facts(), &source.options.filter);
        let file = dump.catalog(Defaults {
            version: facts.version,
            lower_case_table_names: facts.lower_case_table_names,
            database: only_database(&live, source).as_deref(),
            server: Some(&live.catalog),
        })?;
        let unchanged = file.tables_where(|name| filter.follows(name) && !live.is_touched(name));
        let is_outdated = |table: &&Arc<Table>| {
            (live.catalog.known(&table.name)).is_some_and(|it| difference(table, &it).is_some())
        };
        let outdated = unchanged.filter(is_outdated).cloned().collect();
        let mut tables = self
            .before_unlogged_ddl(outdated, &live, source, cursor)
            .await?;
        let changed = file
            .tables_where(|name| live.is_touched(name))
            .cloned()
            .collect();
        tables.extend(
            self.before_logged_ddl(changed, &live, source, cursor)
                .await?,
        );
        let path = self.path.display();
        match listed(tables.iter().map(|it| &it.name)) {
            none if none.is_empty() => tracing::warn!(
                "--schema has no effect, as no table in {path} has rows between {} and a later schema change",
                cursor.position
            ),
            names => tracing::info!("{path} defines {names} at {}", cursor.position),
        }
        Ok((live, tables))
    }

    /// The catalog at `cursor`.
    pub async fn starting_catalog(&self, source: &Source<'_>, cursor: &Cursor) -> Result<Catalog> {
        let (live, tables) = self.definitions(source, cursor).await?;
        let mut catalog = live.starting_catalog();
        tables.into_iter().for_each(|table| catalog.insert(table));
        Ok(catalog)
    }

    /// Takes definitions that differ from the server's, though the log has no DDL for them. Returns those that fit their
    /// table's first rows, where the server's does not.
    async fn before_unlogged_ddl(
        &self,
        mut waiting: Vec<Arc<Table>>,
        live: &LiveCatalog,
        source: &Source<'_>,
        from: &Cursor,
    ) -> Result<Vec<Arc<Table>>> {
        if waiting.is_empty() {
            return Ok(waiting);
        }
        let (mut needed, mut unused, mut cursor) = (Vec::new(), Vec::new(), from.clone());
        let mut stream = source.stream(&cursor, None).await?;
        while !waiting.is_empty()
            && let Some(group) = stream.next_before(&mut cursor, &live.end).await?
        {
            let position = &group.transaction.start;
            for map in &group.table_maps {
                let map = parse_map(map, source, position)?;
                let name = live.catalog.fold(&map.name);
                for table in waiting.extract_if(.., |it| live.catalog.fold(&it.name) == name) {
                    let today = live.catalog.known(&name);
                    if today.is_some_and(|it| misfit(&map, &it, position).is_none()) {
                        unused.push(table);
                        continue;
                    }
                    let mut trial = Trial::new(table);
                    trial.mismatch = misfit(&map, &trial.table, position);
                    needed.push(self.accept(trial, &from.position)?);
                }
            }
            stream.pass(&mut cursor, &group);
        }
        let unused = listed(unused.iter().chain(&waiting).map(|it| &it.name));
        if !unused.is_empty() {
            tracing::warn!(
                "{} differs from the server for {unused}, and the log shows no change after the start; the server's \
                 definitions are used",
                self.path.display()
            );
        }
        Ok(needed)
    }

    /// Takes definitions of tables that the log changes. Returns those that rows need.
    async fn before_logged_ddl(
        &self,
        tables: Vec<Arc<Table>>,
        live: &LiveCatalog,
        source: &Source<'_>,
        cursor: &Cursor,
    ) -> Result<Vec<Arc<Table>>> {
        if tables.is_empty() {
            return Ok(tables);
        }
        let mut rehearsal = Rehearsal::new(live.starting_catalog(), tables);
        let first = rehearse(&mut rehearsal, live, source, cursor).await?;
        if rehearsal.descendants().any(|name| live.has_raced(name)) {
            let cause = "a table changed while the definitions were read";
            return Err(SourceError::interrupted(cause));
        }
        rehearsal.compare_with_today(&live.catalog);
        let mut trials = Vec::from_iter(rehearsal.trials.into_values().filter(|it| it.has_rows));
        if let Some(first) = first.filter(|_| !trials.is_empty()) {
            // Where the log has a table's CREATE, it knows better than the file.
            let before = first.file.at(first.offset.saturating_sub(1));
            let (history, case) = (
                DdlHistory::read(source, live).await?,
                source.facts().lower_case_table_names,
            );
            let logged = history.catalog_at(&before, &live.catalog, case);
            for trial in &mut trials {
                if let Some(table) = logged.known(&trial.table.name) {
                    let why = difference(&trial.table, &table);
                    trial.mismatch =
                        why.map(|why| format!("earlier DDL defines the table ({why})"));
                    (trial.table, trial.doubt) = (table, None);
                }
            }
        }
        let accept = |trial| self.accept(trial, &cursor.position);
        trials.into_iter().map(accept).collect()
    }

    fn accept(&self, trial: Trial, position: &Position) -> Result<Arc<Table>> {
        let (table, position) = (trial.table.name.clone(), position.clone());
        match (trial.mismatch, trial.doubt) {
            (Some(why), _) => Err(SourceError::WrongSchemaFile {
                table,
                position,
                why,
            }),
            (None, Some(why)) if !self.is_trusted => Err(SourceError::UnprovenSchemaFile {
                table,
                position,
                why,
            }),
            (None, _) => Ok(trial.table),
        }
    }
}

/// Reads the log up to its last DDL. Returns the position of the first transaction.
async fn rehearse(
    rehearsal: &mut Rehearsal,
    live: &LiveCatalog,
    source: &Source<'_>,
    from: &Cursor,
) -> Result<Option<Position>> {
    let (mut cursor, mut first, last) = (from.clone(), None, live.last_touch());
    let mut stream = source.stream(&cursor, None).await?;
    while let Some(group) = stream.next_before(&mut cursor, &live.end).await?
        && Some(&group.transaction.start) <= last
    {
        let position = &group.transaction.start;
        first.get_or_insert_with(|| position.clone());
        for logged in &group.ddl {
            rehearsal.statement(&logged.ddl, position);
        }
        for map in &group.table_maps {
            if rehearsal.is_new(map) {
                rehearsal.rows(&parse_map(map, source, position)?, position);
            }
        }
        stream.pass(&mut cursor, &group);
    }
    Ok(first)
}

/// The database of all followed tables that the log changes, or if it changes none, of all followed tables.
fn only_database(live: &LiveCatalog, source: &Source<'_>) -> Option<String> {
    let (start, filter) = (live.starting_catalog(), &source.options.filter);
    let names = start.table_names();
    let followed = Vec::from_iter(names.filter(|name| filter.follows(name)));
    let has_changes = followed.iter().any(|name| live.is_touched(name));
    let wanted = (followed.into_iter()).filter(|name| !has_changes || live.is_touched(name));
    let mut databases = BTreeSet::from_iter(wanted.map(|name| name.database));
    databases.pop_first().filter(|_| databases.is_empty())
}
