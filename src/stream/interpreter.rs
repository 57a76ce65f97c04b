//! What one group of events means: for the catalog, for prepared transactions, and for the sink.
//!
//! The state changes only after the last step that can fail, so a group that is read again is not applied twice.

use std::sync::Arc;

use super::batcher::Committed;
use super::emitter::Context;
use crate::error::{PipelineError, Result};
use crate::settings::{OnHazard, Settings, TransactionName};
use crate::source::Source;
use crate::source::reach::Reach;
use crate::source::schema_recovery::{Definitions, Place, anticipate_renames, search_if_needed};
use crate::source::xa::{self, Prepared};
use crate::state::{Checkpoint, PreparedXa, Skip, Skips};
use towpath_core::model::{Statement, Transaction};
use towpath_core::route::Filter;
use towpath_core::schema::Catalog;
use towpath_core::transaction::{Group, Hazard, LoggedDdl, Outcome};

#[derive(Default)]
pub struct Interpreter {
    definitions: Definitions,
    prepared: Prepared,
    reach: Reach,
    /// Whether this connection has looked for renames that the rules may expect.
    has_looked_ahead: bool,
}

impl Interpreter {
    pub fn connected(&mut self) {
        self.definitions = Definitions::default();
        self.reach = Reach::default();
        self.has_looked_ahead = false;
    }

    /// Call this before `interpret`, while a search is put off. Returns whether that has ended.
    pub async fn search_if_needed(
        &self,
        group: &Group,
        state: &mut Checkpoint,
        source: &Source<'_>,
        settings: &Settings,
    ) -> Result<bool> {
        let is_first = !self.has_looked_ahead;
        let may_defer = !(is_first && settings.sink.output.routing.relates_tables());
        search_if_needed(state, group, source, may_defer, is_first).await?;
        Ok(state.progress.deferred_search.is_none())
    }

    /// Leaves the cursor to the caller. Returns what there is to send.
    pub async fn interpret(
        &mut self,
        mut group: Box<Group>,
        state: &mut Checkpoint,
        source: &Source<'_>,
        context: &Context<'_>,
    ) -> Result<Option<Committed>> {
        let settings = context.settings;
        let progress = &mut state.progress;
        let mut skipped_as = skip_names(&group.transaction, &progress.skips, source, settings);
        let mut file_of_events = group.transaction.start.file.clone();
        match group.outcome.clone() {
            Outcome::Commit | Outcome::Rollback => {}
            Outcome::XaPrepare(id) => {
                self.prepared.hold(id.clone(), group, source)?;
                progress.prepared.retain(|prepared| prepared.id != id);
                progress.prepared.push(PreparedXa {
                    id,
                    before: progress.cursor.clone(),
                });
                return Ok(None);
            }
            Outcome::XaRollback(id) => _ = self.prepared.take(&id),
            Outcome::XaCommit(id) if !skipped_as.is_empty() => _ = self.prepared.take(&id),
            Outcome::XaCommit(id) => {
                let saved = progress
                    .prepared
                    .iter()
                    .find(|prepared| prepared.id == id)
                    .map(|prepared| &prepared.before);
                let prepared = match self.prepared.take(&id) {
                    Some(prepared) => prepared,
                    None => {
                        Box::pin(xa::read_again(source, &id, saved, &group.transaction.start))
                            .await?
                    }
                };
                skipped_as = skip_names(&prepared.transaction, &progress.skips, source, settings);
                file_of_events = prepared.transaction.start.file;
                group.transaction.thread_id = prepared.transaction.thread_id;
                (group.table_maps, group.events, group.hazards) =
                    (prepared.table_maps, prepared.events, prepared.hazards);
                group.other_statements = prepared.other_statements;
            }
        }
        self.reach.observe(&group);
        let Group {
            mut transaction,
            outcome,
            ddl,
            table_maps,
            events,
            mut hazards,
            other_statements,
            ..
        } = *group;
        let skipped = !skipped_as.is_empty();
        let place = Place {
            source,
            cursor: &progress.cursor,
            transaction: &transaction,
        };
        if let Some(statements) = other_statements.filter(|_| !skipped) {
            Box::pin(
                self.reach
                    .judge(&statements, &mut hazards, &state.catalog, place),
            )
            .await?;
        }
        let skips = if skipped {
            vec![("skip_transactions", "the whole transaction".into())]
        } else {
            tolerate(&hazards, &transaction, settings)?
        };

        let mut catalog = state.catalog.clone();
        if !self.has_looked_ahead
            && (settings.sink.output).may_hide_later_names(&settings.filter, &catalog)
        {
            Box::pin(anticipate_renames(&mut catalog, place)).await?;
        }
        // The server ran the DDL whether or not we skip it.
        let statements: Vec<_> = ddl
            .into_iter()
            .filter_map(|logged| self.apply(logged, &mut catalog, context))
            .collect();
        let mut plans = Vec::with_capacity(table_maps.len());
        for map in table_maps.iter().filter(|_| !skipped) {
            plans.push(match self.definitions.cached(map) {
                Some(plan) => plan,
                None => Box::pin(self.definitions.compile(map, &mut catalog, place)).await?,
            });
        }

        state.catalog = catalog;
        self.has_looked_ahead = true;
        if let Outcome::XaCommit(id) | Outcome::XaRollback(id) = outcome {
            progress.prepared.retain(|prepared| prepared.id != id);
        }
        for name in skipped_as {
            if let TransactionName::Position(position) = name {
                let servers = &mut Arc::make_mut(&mut progress.skips).servers;
                servers.retain(|used, _| is_still_set(used, settings));
                servers.insert(position.to_string(), source.facts().identity.clone());
            }
        }
        for (setting, what) in skips {
            tracing::warn!(
                "skipping at {}, as {setting} says: {what}",
                transaction.start
            );
            let gtid = transaction.gtid.as_ref().map(ToString::to_string);
            Arc::make_mut(&mut progress.skips).record(Skip {
                source: transaction.source.clone(),
                position: transaction.start.clone(),
                gtid,
                setting: setting.into(),
                what,
            });
        }
        transaction.has_rows = !events.is_empty();
        let has_content = transaction.has_rows || !statements.is_empty();
        Ok((has_content && !skipped).then_some(Committed {
            transaction,
            statements,
            plans,
            events,
            file_of_events,
        }))
    }

    /// Follows DDL on every table, as one that is left out today can be renamed into a followed one.
    fn apply(
        &mut self,
        logged: LoggedDdl,
        catalog: &mut Arc<Catalog>,
        context: &Context<'_>,
    ) -> Option<Statement> {
        let filter = &context.settings.filter;
        let targets = Arc::make_mut(catalog).apply(&logged.ddl);
        self.definitions.catalog_changed(&targets);
        // EXCHANGE PARTITION changes a table that is not among its targets, so a sink that runs DDL must get it.
        let exchanges = context.sink.runs_ddl
            && logged.ddl.facts().exchanges_partition
            && !targets.iter().any(|it| filter.follows(&it.name));
        match exchanges {
            true => logged.into_statement(targets, &Filter::default()),
            false => logged.into_statement(targets, filter),
        }
    }
}

/// The entries of `skip_transactions` that name this transaction.
fn skip_names<'a>(
    transaction: &Transaction,
    earlier: &Skips,
    source: &Source<'_>,
    settings: &'a Settings,
) -> Vec<&'a TransactionName> {
    let is_for_this_server = |name: &&TransactionName| match name {
        TransactionName::Gtids(_) => true,
        TransactionName::Position(position) => {
            let used_on = earlier.servers.get(&position.to_string());
            used_on.is_none_or(|server| *server == source.facts().identity)
        }
    };
    let names = settings.skip_transactions.iter();
    names
        .filter(|name| name.names(transaction))
        .filter(is_for_this_server)
        .collect()
}

fn is_still_set(position: &str, settings: &Settings) -> bool {
    let mut names = settings.skip_transactions.iter();
    names.any(|name| matches!(name, TransactionName::Position(it) if it.to_string() == position))
}

/// The setting that allows each hazard and a description of it, or the error for the first that none allows.
fn tolerate(
    hazards: &[Hazard],
    transaction: &Transaction,
    settings: &Settings,
) -> Result<Vec<(&'static str, String)>> {
    let judge = |hazard: &Hazard| {
        let (policy, setting, remedy) = match hazard {
            Hazard::StatementDml(_) | Hazard::IndirectStatement { .. } => (
                settings.on_statement_dml,
                "on_statement_dml",
                "make every client use binlog_format=ROW",
            ),
            Hazard::UnprovenStatement(_) => (
                settings.on_unproven_statement,
                "on_unproven_statement",
                "make every client use binlog_format=ROW",
            ),
            Hazard::Incident(_) => (
                settings.on_incident,
                "on_incident",
                "see the server's error log",
            ),
            Hazard::UnknownEvent(_) => (
                settings.on_unknown_event,
                "on_unknown_event",
                "upgrade towpath, or check that it holds no rows",
            ),
        };
        let what = hazard.to_string();
        match policy {
            OnHazard::Continue => Ok((setting, what)),
            OnHazard::Stop => Err(PipelineError::Hazard {
                position: transaction.place(),
                what,
                remedy,
                setting,
            }),
        }
    };
    hazards.iter().map(judge).collect()
}
