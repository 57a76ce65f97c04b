//! `inspect rows`: the committed changes, as `run` would send them.

use std::io::Write;
use std::sync::Arc;

use super::committed::{self, Prepared};
use super::log::{Log, ReadCursor};
use super::names::Names;
use super::scan::{Scan, Scanned};
use super::table_maps::TableMapCache;
use super::{InspectError, Result};
use crate::tools::terminal::Terminal;
use towpath_core::binlog::{self, Event, RowPlan, Rows, kind};
use towpath_core::format::{self, Encoder, FormatError, Output, Records};
use towpath_core::model::{GtidSet, Origin, Statement, Transaction};
use towpath_core::route::Filter;

pub fn print(
    mut scan: Scan,
    names: Names,
    filter: &Filter,
    output: &Output,
    out: &mut Terminal,
) -> Result<()> {
    if !output.kind.is_text() {
        return Err(InspectError::Usage(format!(
            "{} is not text; choose --format canal-json, debezium-json or maxwell-json",
            output.kind
        )));
    }
    let mut output = Output {
        max_record_bytes: i32::MAX as usize,
        ..output.clone()
    };
    output.routing.tolerates_collisions = true;
    output.routing.keeps_physical_tables = true;
    scan.executed = output.wants_executed_gtids().then(GtidSet::default);
    let mut printer = Printer {
        names,
        filter,
        plans: TableMapCache::default(),
        wants_original_sql: output.wants_original_sql(),
        writer: Writer {
            format: format::build(&output)
                .map_err(|error| InspectError::Usage(error.to_string()))?,
            records: Records::default(),
            transactions: 0,
            out,
        },
    };
    let mut prepared = Prepared::default();
    while let Some(mut ended) = prepared.next(&mut scan)? {
        let transaction = &mut ended.last.group.transaction;
        let executed = (scan.executed.as_ref()).filter(|_| transaction.gtid.is_some());
        transaction.executed_gtids = executed.map(|gtids| gtids.to_string().into());
        let statements = printer.follow_ddl(&mut ended.last)?;
        if ended.last.is_selected {
            ended.missing_rows().inspect(|why| tracing::warn!("{why}"));
            printer.print(&mut scan.log, &ended.last, ended.rows(), statements)?;
        }
        if scan.may_wait() {
            printer.writer.out.flush()?;
        }
    }
    prepared.warn_of_undecided();
    Ok(())
}

struct Printer<'a> {
    names: Names,
    filter: &'a Filter,
    /// `None` for a table that is left out.
    plans: TableMapCache<Option<Arc<RowPlan>>>,
    wants_original_sql: bool,
    writer: Writer<'a>,
}

impl Printer<'_> {
    /// Applies DDL outside the bounds too, because later rows depend on it.
    fn follow_ddl(&mut self, logged: &mut Scanned) -> Result<Vec<Statement>> {
        if self.names.enter(logged)? {
            self.plans.clear();
        }
        self.plans.clear_if_full();
        let mut statements = Vec::new();
        for ddl in std::mem::take(&mut logged.group.ddl) {
            self.plans.clear();
            let targets = self.names.apply(&ddl);
            statements.extend(ddl.into_statement(targets, self.filter));
        }
        Ok(statements)
    }

    /// `rows` is the transaction that contains the rows. For XA, that is the earlier XA PREPARE.
    fn print(
        &mut self,
        log: &mut Log,
        commit: &Scanned,
        rows: Option<&Scanned>,
        statements: Vec<Statement>,
    ) -> Result<()> {
        let mut open = Open {
            transaction: commit.group.transaction.clone(),
            waiting: statements,
            original_sql: None,
            is_begun: false,
        };
        if let Some(rows) = rows {
            for hazard in &rows.group.hazards {
                rows.warn_of(hazard);
            }
            open.transaction.thread_id = rows.group.transaction.thread_id;
            committed::replay(log, rows, |event, place| {
                self.accept(event, place, &mut open)
            })?;
        }
        if open.is_begun || !open.waiting.is_empty() {
            self.writer.begin(&mut open)?;
            let commit =
                |format: &mut dyn Encoder, out: &mut _| format.commit(&open.transaction, out);
            self.writer.run(&open.transaction, commit)?;
        }
        Ok(())
    }

    fn accept(&mut self, event: &Event<'_>, place: &ReadCursor, open: &mut Open) -> Result<()> {
        let header = event.header;
        let origin = || Origin {
            start: place.framer.file().at(event.offset),
            length: header.length,
            seconds: header.seconds,
            server_id: header.server_id,
        };
        match header.kind {
            kind::TABLE_MAP => self.plans.table_map(event.body),
            kind::ROWS_QUERY | kind::MARIADB_ANNOTATE_ROWS if self.wants_original_sql => {
                let sql = binlog::original_sql(header.kind, event.body);
                open.original_sql = Some(Statement::original(origin(), sql));
                Ok(())
            }
            rows if binlog::is_rows_event(rows) => {
                let origin = origin();
                let plan = self.plans.of_rows(event.body, |map| {
                    let is_followed = self.filter.follows(&binlog::table_name(map)?);
                    let plan = || self.names.plan(map, place.framer.version(), &origin.start);
                    is_followed.then(plan).transpose()
                })?;
                let Some(Some(plan)) = plan else {
                    return Ok(());
                };
                let rows = Rows::new(plan, header.kind, event.body)?;
                open.transaction.has_rows = true;
                open.waiting.extend(open.original_sql.take());
                self.writer.begin(open)?;
                self.writer.run(&open.transaction, |format, out| {
                    format.rows(&open.transaction, &origin, &rows, out)
                })
            }
            _ => Ok(()),
        }
    }
}

/// A format must know at the beginning whether rows will come, so it is told nothing until that is clear.
struct Open {
    transaction: Transaction,
    waiting: Vec<Statement>,
    original_sql: Option<Statement>,
    is_begun: bool,
}

struct Writer<'a> {
    format: Box<dyn Encoder>,
    records: Records,
    transactions: u64,
    out: &'a mut Terminal,
}

impl Writer<'_> {
    /// Begins the transaction if it has not begun, and writes the statements that are waiting.
    fn begin(&mut self, open: &mut Open) -> Result<()> {
        let transaction = &open.transaction;
        if !std::mem::replace(&mut open.is_begun, true) {
            self.transactions += 1;
            self.format.start_batch(self.transactions);
            self.run(transaction, |format, out| format.begin(transaction, out))?;
        }
        for statement in open.waiting.drain(..) {
            self.run(transaction, |format, out| {
                format.statement(transaction, &statement, out)
            })?;
        }
        Ok(())
    }

    fn run(
        &mut self,
        transaction: &Transaction,
        step: impl FnOnce(&mut dyn Encoder, &mut Records) -> Result<(), FormatError>,
    ) -> Result<()> {
        step(&mut *self.format, &mut self.records)
            .map_err(|cause| InspectError::Format(transaction.start.clone(), cause.into()))?;
        for record in &self.records.list {
            if let Some(value) = self.records.slice(&record.value) {
                self.out.json_line(value)?;
            }
        }
        self.records.clear();
        Ok(())
    }
}
