//! Puts off the search for DDL that a start in the past needs, for as long as nothing depends on it.
//!
//! Once the log has created or dropped a database, it defines all that is in it, whatever the server shows today. So the
//! search at the start can end as soon as it has seen that for the database of each followed table. The catalog is then
//! right for those databases. For the others it has today's definitions, and lacks whatever was dropped since.
//!
//! The checkpoint records that. The search is made, from the position that has been reached, before the first transaction
//! that could use or change that part of the catalog. No earlier DDL touched that part, so the result is the same as at
//! the start. If the stream reaches the search's end first, it has shown that there was nothing to find.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::live_catalog::LiveCatalog;
use crate::mysql::LogEnd;
use crate::source::{Result, Source};
use crate::state::{Checkpoint, DeferredSearch, LogPoint};
use towpath_core::model::{Cursor, StatementKind, TableName};
use towpath_core::route::Filter;
use towpath_core::schema::{Catalog, NOT_YET_CREATED};
use towpath_core::transaction::{Group, LoggedDdl};

/// The catalog at `cursor`, and the search that it still needs.
pub async fn starting_catalog(
    source: &Source<'_>,
    cursor: &Cursor,
    may_defer: bool,
) -> Result<(Catalog, Option<Arc<DeferredSearch>>)> {
    let mut live = LiveCatalog::unsearched(source).await?;
    let needed = followed_databases(&live.catalog, &source.options.filter);
    // It has the server's rule for the case of names.
    let names = Catalog::new(source.facts().lower_case_table_names);
    let (mut databases, mut may_defer) = (BTreeSet::new(), may_defer);
    let is_enough = |group: &Group| {
        for logged in &group.ddl {
            databases.extend(emptied_database(logged, &names));
            may_defer &= stays_inside(logged, &databases, &names);
        }
        may_defer && !databases.is_empty() && needed.is_subset(&databases)
    };
    if !live.search(source, cursor, is_enough).await? {
        return Ok((live.starting_catalog(), None));
    }
    let search = DeferredSearch {
        server: source.facts().identity.clone(),
        read_at: point(&live.read_at),
        end: point(&live.end),
        databases,
    };
    tracing::debug!(databases = ?search.databases, "the log defines the followed tables, so it is not searched further");
    let mut catalog = live.starting_catalog();
    let is_inside = |name: &TableName| search.databases.contains(&names.fold(name).database);
    for name in known_tables(&catalog, is_inside) {
        catalog.mark_unknown(&name, NOT_YET_CREATED);
    }
    Ok((catalog, Some(Arc::new(search))))
}

/// Call this before `group` is interpreted. The settings can change only between connections, so `may_defer` and the
/// filter are checked only if `is_first_of_connection`.
pub async fn search_if_needed(
    state: &mut Checkpoint,
    group: &Group,
    source: &Source<'_>,
    may_defer: bool,
    is_first_of_connection: bool,
) -> Result<()> {
    let Some(search) = &state.progress.deferred_search else {
        return Ok(());
    };
    let (catalog, databases) = (&state.catalog, &search.databases);
    // `None` if this is another log.
    let to_end = (group.transaction.start.partial_cmp(&search.end.position))
        .filter(|_| search.server == source.facts().identity);
    if to_end.is_none_or(Ordering::is_lt) {
        let have_settings_changed = || {
            !may_defer || !followed_databases(catalog, &source.options.filter).is_subset(databases)
        };
        let is_needed = to_end.is_none()
            || group.other_statements.is_some()
            || !(group.ddl.iter()).all(|logged| stays_inside(logged, databases, catalog))
            || is_first_of_connection && have_settings_changed();
        if !is_needed {
            return Ok(());
        }
        let searched = Box::pin(searched(state, search, source, to_end.is_some())).await?;
        state.catalog = Arc::new(searched);
    }
    state.progress.deferred_search = None;
    Ok(())
}

async fn searched(
    state: &Checkpoint,
    search: &DeferredSearch,
    source: &Source<'_>,
    is_same_log: bool,
) -> Result<Catalog> {
    let cursor = &state.progress.cursor;
    tracing::info!(
        "searching the log from {} for schema changes",
        cursor.position
    );
    let mut catalog = Catalog::clone(&state.catalog);
    let is_outside = |name: &TableName| {
        let database = state.catalog.fold(name).database;
        !search.databases.contains(&database)
    };
    let (read_at, end) = if is_same_log {
        (log_end(&search.read_at), log_end(&search.end))
    } else {
        // This server may not have all the DDL that the other one's definitions showed.
        let databases = state.catalog.databases().map(|it| TableName::new(it, ""));
        let databases = databases.filter(is_outside);
        for name in databases.chain(known_tables(&state.catalog, is_outside)) {
            catalog.mark_unknown(&name, "its definition came from another server");
        }
        let end = source.server.log_end().await?;
        (end.clone(), end)
    };
    let mut live = LiveCatalog::new(catalog, read_at, end);
    live.search(source, cursor, |_| false).await?;
    live.keep_touches(is_outside);
    Ok(live.starting_catalog())
}

/// The folded names of those that have a followed table.
fn followed_databases(catalog: &Catalog, filter: &Filter) -> BTreeSet<String> {
    let followed = catalog.table_names().filter(|name| filter.follows(name));
    followed.map(|name| catalog.fold(&name).database).collect()
}

fn known_tables(catalog: &Catalog, is_wanted: impl Fn(&TableName) -> bool) -> Vec<TableName> {
    let wanted = catalog.table_names().filter(is_wanted);
    wanted.filter(|name| catalog.is_known(name)).collect()
}

/// The folded name of a database that certainly has no tables after this statement.
fn emptied_database(logged: &LoggedDdl, names: &Catalog) -> Option<String> {
    let ddl = &logged.ddl;
    let is_empty = match ddl.kind() {
        StatementKind::CreateDatabase => !ddl.keeps_existing(),
        kind => kind == StatementKind::DropDatabase,
    };
    let name = ddl.touched().pop().filter(|_| is_empty)?;
    Some(names.fold(&name).database).filter(|database| !database.is_empty())
}

/// Whether the statement neither changes nor reads a definition outside of `databases`.
fn stays_inside(logged: &LoggedDdl, databases: &BTreeSet<String>, names: &Catalog) -> bool {
    let mut used = logged.ddl.touched();
    used.extend(logged.ddl.model().cloned());
    // The session's database can lend its character set.
    if !used.is_empty() && !logged.default_database.is_empty() {
        used.push(TableName::new(&logged.default_database, ""));
    }
    (used.iter()).all(|name| databases.contains(&names.fold(name).database))
}

fn point(end: &LogEnd) -> LogPoint {
    LogPoint {
        position: end.position.clone(),
        gtids: end.gtids.clone(),
    }
}

fn log_end(point: &LogPoint) -> LogEnd {
    LogEnd {
        position: point.position.clone(),
        gtids: point.gtids.clone(),
        seconds: 0,
    }
}
