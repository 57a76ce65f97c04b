//! The `Encoder` of every format. It routes each change, and hands it to the format's `RecordWriter`.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::event::{Compiled, Event, Scratch};
use super::writer::{Ddl, RecordWriter, subject};
use crate::format::{Encoder, Environment, Fault, FormatError, Legacy, Records, Result, RowSource};
use crate::model::{CopyMark, Origin, Statement, Table, TableName, Transaction};
use crate::route::{Kind, Route, Router, Source};

/// The cache's limit, in columns. Above it, half of the tables are evicted, and compiled again when needed.
const MAX_CACHED_COLUMNS: usize = 200_000;

struct Cached<P> {
    definition: Arc<Table>,
    compiled: Arc<Compiled<P>>,
}

type CachedTables<P> = HashMap<TableName, Cached<P>>;

pub struct RoutingEncoder<W: RecordWriter> {
    writer: W,
    router: Router,
    /// By source, and then by physical name. The sources of a merge take turns with tables of the same name.
    cache: HashMap<Option<Arc<str>>, CachedTables<W::Plan>>,
    cached_columns: usize,
    scratch: RefCell<Scratch>,
    sends_original_sql: bool,
    sends_hidden_keys: bool,
    legacy: Option<&'static Legacy>,
    /// The statement that caused the next rows, and whether the first of them is still to come.
    original_sql: Option<(Statement, bool)>,
}

impl<W: RecordWriter> RoutingEncoder<W> {
    pub fn boxed(writer: W, environment: Environment<'_>) -> Box<dyn Encoder> {
        Box::new(Self {
            writer,
            sends_original_sql: environment.sends_original_sql,
            sends_hidden_keys: environment.output.kind.properties().has_hidden_keys,
            legacy: environment.output.legacy(),
            router: environment.router,
            cache: HashMap::default(),
            cached_columns: 0,
            scratch: RefCell::default(),
            original_sql: None,
        })
    }

    fn compiled(
        &mut self,
        transaction: &Transaction,
        table: &Arc<Table>,
    ) -> Result<Arc<Compiled<W::Plan>>> {
        let source = &transaction.source;
        if let Some(cached) = (self.cache.get_mut(source)).and_then(|it| it.get_mut(&table.name)) {
            if Arc::ptr_eq(&cached.definition, table) {
                return Ok(cached.compiled.clone());
            }
            if cached.definition == *table {
                cached.definition = table.clone();
                return Ok(cached.compiled.clone());
            }
        }
        let route = self.router.route_shard(source.as_ref(), table)?;
        for remark in self.router.remarks(table) {
            tracing::warn!("{remark}");
        }
        let compiled = self.compile(route);
        self.remember(
            source.clone(),
            Cached {
                definition: table.clone(),
                compiled: compiled.clone(),
            },
        );
        Ok(compiled)
    }

    /// Only repairs need this, so it is not cached.
    fn compiled_as(&mut self, shard: &str, table: &Arc<Table>) -> Result<Arc<Compiled<W::Plan>>> {
        let mut route = self.router.route(table)?;
        for source in route.sources.iter_mut().flatten() {
            if let Source::Shard(name) = source {
                *name = shard.into();
            }
        }
        Ok(self.compile(route))
    }

    fn compile(&mut self, route: Route) -> Arc<Compiled<W::Plan>> {
        let plan = self.writer.plan(&route);
        let legacy = self.legacy.and_then(|legacy| {
            let columns = &route.table.columns;
            let affected = (0..columns.len()).filter(|at| Legacy::affects(&columns[*at]));
            Some((legacy, Vec::from_iter(affected))).filter(|(_, it)| !it.is_empty())
        });
        Arc::new(Compiled {
            route,
            plan,
            legacy,
        })
    }

    fn remember(&mut self, source: Option<Arc<str>>, cached: Cached<W::Plan>) {
        let weight = |cached: &Cached<W::Plan>| cached.definition.columns.len() + 4;
        if self.cached_columns > MAX_CACHED_COLUMNS {
            let mut keep = false;
            for tables in self.cache.values_mut() {
                tables.retain(|_, _| {
                    keep = !keep;
                    keep
                });
            }
            self.cached_columns = self
                .cache
                .values()
                .flat_map(HashMap::values)
                .map(weight)
                .sum();
        }
        self.cached_columns += weight(&cached);
        let tables = self.cache.entry(source).or_default();
        let replaced = tables.insert(cached.definition.name.clone(), cached);
        self.cached_columns -= replaced.as_ref().map_or(0, weight);
    }
}

impl<W: RecordWriter> Encoder for RoutingEncoder<W> {
    fn start_batch(&mut self, number: u64) {
        self.writer.start_batch(number);
    }

    fn begin(&mut self, transaction: &Transaction, out: &mut Records) -> Result<(), FormatError> {
        self.original_sql = None;
        self.writer.begin(transaction, out);
        Ok(())
    }

    fn rows(
        &mut self,
        transaction: &Transaction,
        origin: &Origin,
        rows: &dyn RowSource,
        out: &mut Records,
    ) -> Result<(), FormatError> {
        let keyed = rows.with_hidden_key().filter(|_| self.sends_hidden_keys);
        let rows = keyed.as_ref().map_or(rows, |keyed| keyed);
        let with_table = |fault: Fault| fault.in_table(&rows.table().name);
        let table = match rows.former_shard() {
            None => self.compiled(transaction, rows.table()),
            Some(shard) => self.compiled_as(shard, rows.table()),
        };
        let table = table.map_err(with_table)?;
        let (sql, sql_is_new) = match &mut self.original_sql {
            Some((statement, is_new)) => (Some(&*statement), std::mem::take(is_new)),
            None => (None, false),
        };
        let event = Event {
            transaction,
            origin,
            table: &table,
            source: rows,
            scratch: &self.scratch,
            sql,
            sql_is_new,
        };
        let written = self.writer.rows(&event, out);
        self.scratch.get_mut().release();
        written.map_err(with_table)
    }

    fn statement(
        &mut self,
        transaction: &Transaction,
        statement: &Statement,
        out: &mut Records,
    ) -> Result<(), FormatError> {
        let Some(kind) = Kind::of_statement(statement.kind) else {
            // The SQL waits for its rows, so that it is not sent for tables that are not followed.
            self.original_sql = self.sends_original_sql.then(|| (statement.clone(), true));
            return Ok(());
        };
        let is_wanted = |name: &TableName| self.router.operations(name).has(kind);
        let mut physical = statement.clone();
        physical.targets.retain(|it| is_wanted(&it.name));
        let wanted = physical.targets.iter();
        let targets: Vec<_> = wanted.map(|it| self.router.publish_target(it)).collect();
        // A statement without targets is about its default database.
        if targets.is_empty() && !is_wanted(&subject(statement)) {
            return Ok(());
        }
        let statement = &Statement {
            targets,
            ..statement.clone()
        };
        let ddl = Ddl {
            transaction,
            statement,
            physical: &physical,
            router: &mut self.router,
        };
        let written = self.writer.statement(ddl, out);
        written.map_err(|fault| fault.in_table(&subject(statement)))
    }

    fn copy_mark(
        &mut self,
        transaction: &Transaction,
        mark: CopyMark,
        table: &Arc<Table>,
        out: &mut Records,
    ) -> Result<(), FormatError> {
        (self.compiled(transaction, table))
            .and_then(|compiled| self.writer.copy_mark(transaction, mark, &compiled, out))
            .map_err(|fault| fault.in_table(&table.name))
    }

    fn commit(&mut self, transaction: &Transaction, out: &mut Records) -> Result<(), FormatError> {
        self.original_sql = None;
        self.writer.commit(transaction, out);
        Ok(())
    }

    fn raise_commit_ts(&mut self, floor: i64) -> i64 {
        self.writer.raise_commit_ts(floor)
    }

    fn idle(&mut self, out: &mut Records) {
        self.writer.idle(out);
    }
}
