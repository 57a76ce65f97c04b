//! Finds the definition that a table map's rows were written under, and compiles it once.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::ddl_history::DdlHistory;
use super::live_catalog::{LiveCatalog, LiveTable};
use crate::source::{Result, Source, SourceError};
use towpath_core::binlog::{RowPlan, TableMap};
use towpath_core::model::{Cursor, Position, Table, TableName, Target, Transaction};
use towpath_core::schema::{Catalog, Lookup};

/// Above the number of tables that a server sensibly holds.
const MAX_CACHED_PLANS: usize = 50_000;
const NOT_COMMITTED: &str = "a transaction in the log has not finished committing";

/// Valid for one connection to one server.
#[derive(Default)]
pub struct Definitions {
    /// By table map. DDL empties it.
    plans: HashMap<Arc<[u8]>, Arc<RowPlan>>,
    /// Each table's latest plan, with its map. It serves again for as long as the catalog has the same definition.
    latest: HashMap<TableName, (Arc<[u8]>, Arc<RowPlan>)>,
    live: Option<LiveCatalog>,
    history: Option<DdlHistory>,
    /// Tables that the history does not define. It is not asked again until DDL touches them.
    not_in_history: HashSet<TableName>,
    /// Tables whose rows have a key that the server does not show.
    have_hidden_keys: HashSet<TableName>,
}

/// The transaction that is being read, and the boundary before it.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub source: &'a Source<'a>,
    pub cursor: &'a Cursor,
    pub transaction: &'a Transaction,
}

impl Definitions {
    /// For a caller that has searched the log already.
    pub(super) fn with_live(live: LiveCatalog) -> Self {
        Self {
            live: Some(live),
            ..Self::default()
        }
    }

    pub fn catalog_changed(&mut self, targets: &[Target]) {
        self.plans.clear();
        for target in targets {
            for name in target.renamed_from.iter().chain([&target.name]) {
                self.latest.remove(name);
            }
            if target.name.table.is_empty() && target.database_charset.is_none() {
                (self.latest).retain(|name, _| name.database != target.name.database);
            }
            self.not_in_history.remove(&target.name);
            self.have_hidden_keys.remove(&target.name);
        }
    }

    #[inline]
    pub fn cached(&self, map: &[u8]) -> Option<Arc<RowPlan>> {
        self.plans.get(map).cloned()
    }

    /// Adds to `catalog` any definition that it had to recover.
    pub async fn compile(
        &mut self,
        bytes: &Arc<[u8]>,
        catalog: &mut Arc<Catalog>,
        place: Place<'_>,
    ) -> Result<Arc<RowPlan>> {
        let position = place.transaction.start.clone();
        let map = parse_map(bytes, place.source, &position)?;
        let table = map.name.clone();
        // Even FULL metadata lacks defaults, unique keys and MariaDB's own types, so it comes last.
        if !matches!(catalog.table(&table), Lookup::Known(_))
            && let Err(why) = self.recover(&table, catalog, place).await?
            && !map.has_names()
        {
            return Err(SourceError::UnknownTable {
                table,
                position,
                why,
            });
        }
        let known = match catalog.table(&table) {
            Lookup::Known(known) => Some(known),
            Lookup::Unknown(_) | Lookup::Missing => None,
        };
        if let Some((map, plan)) = self.latest.get(&table)
            && map == bytes
            && known.is_some_and(|known| Arc::ptr_eq(known, plan.table()))
        {
            self.plans.insert(bytes.clone(), plan.clone());
            return Ok(plan.clone());
        }
        let mut plan = match RowPlan::compile(&map, known) {
            Ok(plan) => plan,
            Err(mismatch) => match known.and_then(|it| RowPlan::with_hidden_key(&map, it)) {
                Some(plan) if self.has_hidden_key(plan.table(), place).await? => plan,
                _ => {
                    return Err(SourceError::StaleTable {
                        table,
                        position,
                        why: mismatch.to_string(),
                    });
                }
            },
        };
        if known.is_none_or(|known| !Arc::ptr_eq(known, plan.table())) {
            plan.set_lineage(catalog.with_lineage(plan.table().clone()).lineage.clone());
        }
        if self.plans.len().max(self.latest.len()) >= MAX_CACHED_PLANS {
            self.plans.clear();
            self.latest.clear();
        }
        let plan = Arc::new(plan.for_server(place.source.facts().version));
        self.latest.insert(table, (bytes.clone(), plan.clone()));
        self.plans.insert(bytes.clone(), plan.clone());
        Ok(plan)
    }

    /// Whether one more BIGINT in the log is a hidden key. If it is a column that we missed, the server shows it.
    async fn has_hidden_key(&mut self, known: &Table, place: Place<'_>) -> Result<bool> {
        if self.have_hidden_keys.contains(&known.name) {
            return Ok(true);
        }
        let live = self.take_live(&known.name, place).await?;
        let is_hidden = match self
            .live
            .insert(live)
            .table_at(&known.name, place.transaction)
        {
            LiveTable::Unchanged(Lookup::Known(live)) => live.columns.len() == known.columns.len(),
            LiveTable::Unchanged(Lookup::Unknown(_) | Lookup::Missing) => false,
            // The server can no longer tell, and a stop would have no remedy.
            LiveTable::ChangedLater(_) => true,
            LiveTable::Outdated => return Err(SourceError::interrupted(NOT_COMMITTED)),
        };
        if is_hidden {
            tracing::warn!(
                "the rows of {} end with a BIGINT that is not in its definition, like the hidden key of Alibaba RDS \
                 and PolarDB-X, and only Canal's formats send it; give the table a primary key",
                known.name
            );
            self.have_hidden_keys.insert(known.name.clone());
        }
        Ok(is_hidden)
    }

    /// A live catalog that is no older than the transaction.
    async fn take_live(&mut self, name: &TableName, place: Place<'_>) -> Result<LiveCatalog> {
        let is_recent = |live: &LiveCatalog| {
            !matches!(live.table_at(name, place.transaction), LiveTable::Outdated)
        };
        if let Some(live) = self.live.take().filter(is_recent) {
            return Ok(live);
        }
        self.history = None;
        LiveCatalog::read(place.source, place.cursor).await
    }

    /// Tries the live catalog, then the DDL in the log. The inner error says why both failed.
    async fn recover(
        &mut self,
        name: &TableName,
        catalog: &mut Arc<Catalog>,
        place: Place<'_>,
    ) -> Result<Result<(), String>> {
        let live = self.take_live(name, place).await?;
        let live = self.live.insert(live);
        let why = match live.table_at(name, place.transaction) {
            LiveTable::Unchanged(Lookup::Known(table)) => {
                Arc::make_mut(catalog).insert(table.clone());
                return Ok(Ok(()));
            }
            LiveTable::Outdated => return Err(SourceError::interrupted(NOT_COMMITTED)),
            LiveTable::Unchanged(Lookup::Unknown(why)) => why.to_owned(),
            LiveTable::Unchanged(Lookup::Missing) => {
                "the server no longer has it, or this account lacks SELECT on it".to_owned()
            }
            LiveTable::ChangedLater(position) => {
                format!("it was changed or dropped later, at {position}")
            }
        };
        if !self.not_in_history.contains(name) {
            let history = match &mut self.history {
                Some(history) => history,
                none => {
                    tracing::info!("searching the whole log for the definition of {name}");
                    none.insert(DdlHistory::read(place.source, live).await?)
                }
            };
            let logged = history.catalog_at(
                &place.transaction.start,
                &live.catalog,
                place.source.facts().lower_case_table_names,
            );
            adopt_missing(Arc::make_mut(catalog), &logged);
        }
        let first_cause = match catalog.table(name) {
            Lookup::Known(_) => return Ok(Ok(())),
            Lookup::Unknown(cause) => cause,
            Lookup::Missing => "it is not in the saved catalog",
        };
        self.not_in_history.insert(name.clone());
        Ok(Err(format!(
            "{first_cause}; {why}; and the DDL in the log does not define it"
        )))
    }
}

pub(super) fn parse_map(
    bytes: &[u8],
    source: &Source<'_>,
    position: &Position,
) -> Result<TableMap> {
    TableMap::parse(bytes, source.facts().version.flavor).map_err(|cause| SourceError::Damaged {
        position: position.clone(),
        cause,
    })
}

fn adopt_missing(catalog: &mut Catalog, logged: &Catalog) {
    for name in logged.table_names() {
        if !catalog.is_known(&name)
            && let Some(table) = logged.known(&name)
        {
            catalog.insert(table);
        }
    }
    for database in logged.databases() {
        if let (None, Some(collation)) = (
            catalog.database_collation(database),
            logged.database_collation(database),
        ) {
            catalog.set_database_collation(database, collation.clone());
        }
    }
}
