//! Applies a batch's items to the target, one by one.

use std::rc::Rc;
use std::sync::Arc;

use bumpalo::Bump;

use super::context::{Context, Safety};
use super::copy;
use super::ddl::Ddl;
use super::objects;
use super::rows::Writer;
use super::script::Mode;
use super::settings::SystemZones;
use super::shards::{ShardTable, Sources, apply_to_shards, is_for_shards};
use super::state::State;
use super::tables::{Destination, Tables};
use super::{Result, TargetError, TargetSettings};
use crate::sink::Item;
use crate::state::Checkpoint;
use towpath_core::binlog::Rows;
use towpath_core::copied::CopiedRows;
use towpath_core::large;
use towpath_core::model::{
    Change, CopyKind, Operation, Origin, Statement, StatementKind, Table, Transaction, Value,
};
use towpath_core::schema::rewrite;

pub struct BatchApplier {
    settings: Arc<TargetSettings>,
    writer: Writer,
    pub state: State,
    tables: Tables,
    arena: Bump,
    system_zones: SystemZones,
    sources: Sources,
    /// Of the current transaction.
    source: Option<Arc<str>>,
    /// The current transaction, and how many of its statements have been applied.
    transaction: Option<(Arc<Transaction>, usize)>,
    /// Whether the current transaction had DDL. It is then committed by itself.
    has_passed_pending_ddl: bool,
    /// Whether the source's current statement has deleted rows that others may refer to.
    has_deleted_parents: bool,
}

impl BatchApplier {
    pub fn new(
        settings: Arc<TargetSettings>,
        writer: Writer,
        state: State,
        system_zones: SystemZones,
    ) -> Self {
        Self {
            sources: Sources::new(settings.clone()),
            settings,
            writer,
            state,
            tables: Tables::default(),
            arena: Bump::new(),
            system_zones,
            source: None,
            transaction: None,
            has_passed_pending_ddl: false,
            has_deleted_parents: false,
        }
    }

    /// `checkpoint` is the one at the end of the batch, if the batch has one.
    pub fn begin_batch(&mut self, checkpoint: Option<&Checkpoint>) {
        if let Some(checkpoint) = checkpoint {
            self.sources.begin_batch(checkpoint);
        }
    }

    pub fn end_batch(&mut self, checkpoint: &Checkpoint) {
        // Without DDL, the catalog changes when a source is added or retired, or is read again from its server.
        if self.sources.end_batch(checkpoint)
            && !self.has_passed_pending_ddl
            && self.sources.may_have_shards()
        {
            self.tables.forget_shards();
        }
    }

    /// Returns once every change so far has succeeded.
    pub fn drain(&mut self) -> Result<()> {
        self.writer.flushed()?.drained().map(drop)
    }

    pub fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let script = self.writer.flushed()?;
        if std::mem::take(&mut self.has_passed_pending_ddl) {
            self.state
                .set_pending(script, self.source.as_deref(), None)?;
        }
        self.state.commit(script, checkpoint)
    }

    pub fn keep_alive(&mut self) -> Result<()> {
        if self.writer.needs_ping() {
            self.writer.flushed()?.drained()?.query("DO 0")?;
        }
        Ok(())
    }

    pub fn apply(&mut self, item: &Item, bytes: &[u8]) -> Result<()> {
        match item {
            Item::Begin(transaction) => {
                self.source = transaction.source.clone();
                self.transaction = Some((transaction.clone(), 0));
                self.has_deleted_parents = false;
            }
            Item::Rows {
                plan,
                event_kind,
                body,
                origin,
            } => {
                let plan = self.tables.as_stored(plan);
                let rows = Rows::new(&plan, *event_kind, &bytes[body.clone()])?;
                if plan.table().name == self.settings.state_table() {
                    return refuse_own_mark(&rows, &self.state.mark, &mut self.arena);
                }
                if let Some((mut context, shard)) =
                    self.context(plan.table(), origin, Some(&rows))?
                {
                    let is_checked_delete =
                        rows.operation() == Operation::Delete && rows.checks_foreign_keys();
                    let deletes_parents = is_checked_delete && !context.table.referenced.is_empty();
                    rows.for_each(&mut self.arena, |change| {
                        context.follows_cascade = is_checked_delete && self.has_deleted_parents;
                        self.has_deleted_parents |= deletes_parents;
                        write(&mut self.writer, &context, shard.as_deref(), change)
                    })?;
                }
                self.has_deleted_parents &= !rows.ends_statement();
            }
            Item::Copied { plan, body, origin } => {
                if let Some((context, shard)) = self.context(plan.table(), origin, None)? {
                    let rows = CopiedRows {
                        plan: &plan.as_stored(),
                        bytes: &bytes[body.clone()],
                    };
                    self.copied(&rows, &context, shard.as_deref())?;
                }
            }
            Item::Statement(statement) => self.statement(statement)?,
            Item::CopyStart(start) if self.settings.applies(&start.table.name) => copy::start(
                start,
                self.is_conditional_copy(),
                &self.source,
                &mut self.sources,
                &mut self.tables,
                &mut self.writer,
            )?,
            Item::CopyStart(_) | Item::CopyEnd(_) | Item::Commit => {}
        }
        large::release(&mut self.arena);
        Ok(())
    }

    fn is_conditional_copy(&self) -> bool {
        (self.transaction.as_ref()).is_some_and(|(it, _)| it.copy == Some(CopyKind::Conditional))
    }

    fn copied(
        &mut self,
        rows: &CopiedRows<'_>,
        context: &Context,
        shard: Option<&ShardTable>,
    ) -> Result<()> {
        let (writer, arena) = (&mut self.writer, &mut self.arena);
        let is_slow =
            !context.may_replace && !context.table.key.is_empty() && !writer.is_row_by_row();
        let Some(shard) = shard.filter(|_| is_slow) else {
            return rows.for_each(arena, |change| write(writer, context, shard, change));
        };
        writer.flushed()?;
        rows.for_each(arena, |change| {
            shard.project(change, |it| writer.make_room(context, it.row()))
        })?;
        rows.for_each(arena, |change| {
            shard.project(change, |change| match change {
                Change::Insert { after } => writer.insert(context, "INSERT", after),
                other => writer.write(context, other),
            })
        })
    }

    /// `logged` is `None` for copied rows. Returns `None` if the rows must be skipped.
    fn context(
        &mut self,
        source: &Arc<Table>,
        origin: &Origin,
        logged: Option<&Rows<'_>>,
    ) -> Result<Option<(Context, Option<Rc<ShardTable>>)>> {
        let name = &source.name;
        let state = &self.settings.state_database;
        if (name.database == *state || self.settings.database(&name.database) == state)
            && !self.settings.applies(name)
        {
            return Ok(None);
        }
        let is_requested = self.sources.is_requested(self.source.as_deref(), name);
        let is_incomplete =
            is_requested && self.sources.is_incomplete(self.source.as_deref(), name);
        let (table, shard) =
            match (self.tables).get(&self.source, source, &mut self.sources, &mut self.writer)? {
                Destination::Plain(table) => (table, None),
                Destination::Shard(shard) => (shard.table.clone(), Some(shard)),
                Destination::Nowhere => return Ok(None),
                // The copy will create the table.
                Destination::Missing(_) if is_incomplete && logged.is_some() => return Ok(None),
                Destination::Missing(name) => return Err(objects::missing_table(name)),
            };
        // The rows would come beside those that the table has. `copy::start` has warned of this.
        if table.key.is_empty() && self.is_conditional_copy() {
            return Ok(None);
        }
        let safety = match (is_requested || logged.is_none(), self.settings.safe_mode) {
            (true, _) => Safety::Copying,
            (false, true) => Safety::Overwriting,
            (false, false) => Safety::Strict,
        };
        let context = Context {
            compares_rows: safety == Safety::Copying
                && !self.settings.safe_mode
                && shard.as_ref().is_some_and(|it| it.is_anonymous()),
            may_replace: !table.has_stricter_key || self.settings.safe_mode,
            table,
            safety,
            cascades: logged.is_some_and(Rows::implies_cascades),
            has_parents: safety == Safety::Strict && !self.sources.is_copying(),
            follows_cascade: false,
            // A row that the source already has may have been written without the checks.
            skips_constraints: safety == Safety::Copying
                || logged.is_some_and(|it| !it.checks_constraints()),
            seconds: origin.seconds,
        };
        Ok(Some((context, shard)))
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        let (Some(verbatim), Some((transaction, seen)), Some(first)) = (
            &statement.verbatim,
            &mut self.transaction,
            statement.targets.first(),
        ) else {
            return Ok(());
        };
        let (source, sources) = (self.source.as_ref(), &mut self.sources);
        let (source_name, has_shards) = (self.source.as_deref(), sources.may_have_shards());
        let rewritten = &rewrite(statement, verbatim, &self.settings.renames);
        let drops_database =
            statement.kind == StatementKind::DropDatabase || rewritten.replaces_database;
        let mut kept = Vec::new();
        if has_shards {
            sources.follow(source, statement);
            if drops_database {
                kept = sources.tables_in(&first.name.database);
            }
        }
        let names = statement.names().chain(&rewritten.exchanged);
        let incomplete = Vec::from_iter(names.filter(|it| sources.is_incomplete(source_name, it)));
        let ddl = Ddl {
            source,
            settings: &self.settings,
            statement,
            verbatim,
            rewritten,
            catalog: &sources.catalog(source_name),
            is_incomplete: &|name| incomplete.contains(&name),
            system_zone: self.system_zones.of(source_name),
            kept: &kept,
        };
        // Prefer the GTID, because it stays the same after a failover of the source.
        let gtid = transaction.gtid.as_ref();
        let name = gtid.map_or_else(|| transaction.start.to_string(), ToString::to_string);
        let (script, state) = (self.writer.flushed()?, &mut self.state);
        let apply = || {
            if !has_shards {
                return ddl.apply(script, state, name, *seen);
            }
            script.set_mode(Mode::default());
            script.forget_statements();
            let (mut plain, mut of_shards) = (statement.clone(), Vec::new());
            for target in std::mem::take(&mut plain.targets) {
                match is_for_shards(script.drained()?, sources, &ddl, &target)? {
                    true => of_shards.push(target),
                    false => plain.targets.push(target),
                }
            }
            if !plain.targets.is_empty() {
                Ddl {
                    statement: &plain,
                    ..ddl
                }
                .apply(script, state, name, *seen)?;
            }
            match drops_database || !of_shards.is_empty() {
                true => apply_to_shards(script.drained()?, sources, &ddl, &of_shards),
                false => Ok(()),
            }
        };
        apply().map_err(|error| match error {
            TargetError::Server { .. } => TargetError::Ddl {
                table: sources.table(source, &first.name).target,
                cause: Box::new(error),
            },
            other => other,
        })?;
        *seen += 1;
        self.has_passed_pending_ddl = true;
        // DDL on a database changes no table, unless it drops them.
        let names = (statement.names()).filter(|it| drops_database || !it.table.is_empty());
        let tables = Vec::from_iter(names.map(|name| sources.table(source, name)));
        (self.tables).forget(&Vec::from_iter(&tables), rewritten.may_change_foreign_keys);
        Ok(())
    }
}

fn write(
    writer: &mut Writer,
    context: &Context,
    shard: Option<&ShardTable>,
    change: Change<'_>,
) -> Result<()> {
    match shard {
        Some(shard) => shard.write(writer, context, change),
        None => writer.write(context, change),
    }
}

/// Detects a replication loop. A session writes its mark first, so the mark comes back before any change does.
fn refuse_own_mark(rows: &Rows<'_>, mark: &str, arena: &mut Bump) -> Result<()> {
    rows.for_each(arena, |change| {
        let is_marked = |value: &Value<'_>| matches!(value, Value::Bytes(bytes) if memchr::memmem::find(bytes, mark.as_bytes()).is_some());
        match change.row().iter().any(is_marked) {
            true => Err(TargetError::Loop("replicates into the source, whose log holds this pipeline's own writes".into())),
            false => Ok(()),
        }
    })
}
