//! Writes a transaction's entries in as few records as possible.

mod batch;
mod entry;
mod row;
#[cfg(test)]
mod tests;

use jiff::tz::TimeZone;

use self::batch::Batches;
use self::entry::{EntryWriter, Subject};
use self::row::Plan;
use super::label::EntryKind;
use crate::format::canal::staged::{Staged, StagedRow, hashed_columns};
use crate::format::canal::{shown_name, subject};
use crate::format::encode::event::{Event, oversized_table};
use crate::format::encode::partition::Partitions;
use crate::format::encode::writer::{Ddl, RecordWriter};
use crate::format::proto::canal::EventType;
use crate::format::{Output, Records, Result};
use crate::large;
use crate::model::{Operation, Statement, TableName, Transaction};
use crate::route::{Destination, Partition, Route, Router};

pub struct CanalProtoWriter {
    zone: TimeZone,
    max_bytes: usize,
    marks_transactions: bool,
    has_ddl_topic: bool,
    is_legacy: bool,
    /// Where the current transaction's begin entry went, once it has.
    begun: Option<Destination>,
    partitions: Partitions,
    writer: EntryWriter,
    batches: Batches,
    staged: Staged,
    entry: Vec<u8>,
}

impl CanalProtoWriter {
    pub fn new(output: &Output, router: &Router) -> Self {
        let is_routed = !router.has_one_destination() && !output.canal_entry_records;
        Self {
            zone: output.time_zone.clone(),
            max_bytes: output.max_record_bytes,
            marks_transactions: output.canal_transaction_entries && !is_routed,
            has_ddl_topic: output.routing.ddl_topic.is_some(),
            is_legacy: output.legacy_output,
            begun: None,
            partitions: Partitions::new(output),
            writer: EntryWriter::new(output.canal_gtid),
            batches: Batches::new(output, is_routed),
            staged: Staged::default(),
            entry: Vec::new(),
        }
    }

    /// Adds the entry that `write` makes.
    fn add(
        &mut self,
        destination: &Destination,
        name: &TableName,
        out: &mut Records,
        write: impl FnOnce(&EntryWriter, &mut Vec<u8>),
    ) {
        write(&self.writer, &mut self.entry);
        self.batches
            .add(destination, &mut self.entry, || oversized_table(name), out);
    }

    fn add_statement(
        &mut self,
        destination: &Destination,
        name: &TableName,
        statement: &Statement,
        out: &mut Records,
    ) {
        if let Some(event_type) = EventType::of_statement(statement.kind) {
            let subject = Subject {
                origin: &statement.origin,
                name: &shown_name(statement, name, self.is_legacy),
                event_type,
                row_count: None,
            };
            let (kind, names) = (EntryKind::of(event_type), statement.names().chain([name]));
            self.batches.label(kind, statement.origin.length, names);
            self.add(destination, name, out, |writer, entry| {
                writer.statement(entry, subject, statement)
            });
        }
    }

    /// Adds the begin entry, unless it is not wanted or has been added.
    fn add_begin(
        &mut self,
        destination: &Destination,
        name: &TableName,
        transaction: &Transaction,
        out: &mut Records,
    ) {
        if self.marks_transactions && self.begun.is_none() {
            self.batches
                .label(EntryKind::Begin, transaction.framing.begin_length, []);
            self.add(destination, name, out, |writer, entry| {
                writer.begin(entry, transaction)
            });
            self.begun = Some(destination.clone());
        }
    }

    /// Adds the begin entry and the original SQL. They are sent only if the event has rows to publish.
    fn add_preamble(&mut self, event: &Event<'_, Plan>, first: &StagedRow, out: &mut Records) {
        let route = &event.table.route;
        let destination = route.destination(first.operation, route.statement_partition);
        self.add_begin(&destination, &route.table.name, event.transaction, out);
        if let Some(statement) = event.sql.filter(|_| event.sql_is_new) {
            let destination = route.original_sql_destination(first.operation);
            self.add_statement(&destination, &route.table.name, statement, out);
        }
    }

    /// Adds one entry for each run of rows that share an operation and a partition, and fit together. Canal makes one
    /// entry for each row that it hashes.
    fn add_rows(
        &mut self,
        event: &Event<'_, Plan>,
        staged: &mut Staged,
        room: usize,
        out: &mut Records,
    ) {
        let route = &event.table.route;
        let (is_by_row, total) = (route.hashes_rows_as_canal(), staged.rows.len());
        let mut rows = staged.rows.drain(..).peekable();
        let (mut ends_batches, table_id) = (staged.has_move, event.source.table_id());
        while let Some(first) = rows.next() {
            ends_batches |= may_reappear_elsewhere(route, first.operation);
            let (mut data, mut count) = (first.data.clone(), 1);
            let joins = |row: &StagedRow| {
                let fits = row.data.end - first.data.start <= room;
                !is_by_row
                    && fits
                    && (row.operation, row.partition) == (first.operation, first.partition)
            };
            while let Some(row) = rows.next_if(joins) {
                (data.end, count) = (row.data.end, count + 1);
            }
            let subject = Subject {
                origin: event.origin,
                name: &route.table.name,
                event_type: EventType::of_rows(first.operation),
                row_count: Some(if is_by_row { total } else { count }),
            };
            self.writer
                .rows(&mut self.entry, subject, table_id, data.len(), |entry| {
                    large::append(entry, &mut staged.data, data)
                });
            let destination = route.destination(first.operation, first.partition);
            let describe = || (first.oversized).unwrap_or_else(|| oversized_table(subject.name));
            if staged.has_move {
                self.batches.flush_unless_only(&destination, out);
            }
            self.batches
                .label(EntryKind::Other, event.origin.length, [subject.name]);
            self.batches
                .add(&destination, &mut self.entry, describe, out);
        }
        if ends_batches {
            self.batches.flush(out);
        }
    }
}

/// Whether a row's next change can go to another topic or partition, whose batch may be older than this one's.
fn may_reappear_elsewhere(route: &Route, operation: Operation) -> bool {
    let is_hashed_outside_key = || hashed_columns(route).any(|at| !route.primary_key.contains(at));
    route.topics.iter().any(|it| it != route.topic(operation))
        || operation == Operation::Delete && is_hashed_outside_key()
}

impl RecordWriter for CanalProtoWriter {
    type Plan = Plan;

    fn plan(&self, route: &Route) -> Plan {
        Plan::new(route, &self.zone)
    }

    fn start_batch(&mut self, number: u64) {
        self.batches.id = number;
    }

    fn begin(&mut self, transaction: &Transaction, _: &mut Records) {
        self.batches.discard();
        self.begun = None;
        self.writer.start_transaction(transaction);
    }

    fn rows(&mut self, event: &Event<'_, Plan>, out: &mut Records) -> Result<()> {
        let (plan, route) = (&event.table.plan, &event.table.route);
        let overhead = self.writer.max_overhead(event.origin, &route.table.name);
        let room = route.least_limit(self.max_bytes).saturating_sub(overhead);
        let mut staged = std::mem::take(&mut self.staged);
        event.for_each_change(|change| {
            let partition = self.partitions.choose(event, change)?;
            staged.add(route, change, partition, room, |data, _| {
                plan.write_change(data, change)
            })
        })?;
        if let Some(first) = staged.rows.first() {
            self.add_preamble(event, first, out);
        }
        self.add_rows(event, &mut staged, room, out);
        staged.clear();
        self.staged = staged;
        Ok(())
    }

    fn statement(&mut self, mut ddl: Ddl<'_>, out: &mut Records) -> Result<()> {
        let name = subject(ddl.statement);
        let destination = ddl.destination(&name, Partition::Fixed(0))?;
        // CREATE TABLE ... SELECT is inside the transaction of its rows.
        let is_inside = ddl.transaction.has_rows || ddl.transaction.begin_offset.is_some();
        if is_inside && !self.has_ddl_topic {
            self.add_begin(&destination, &name, ddl.transaction, out);
        }
        self.add_statement(&destination, &name, ddl.statement, out);
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction, out: &mut Records) {
        if let Some(destination) = self.begun.take() {
            self.batches
                .label(EntryKind::End, transaction.framing.commit_length, []);
            let write = |writer: &EntryWriter, entry: &mut _| writer.end(entry, transaction);
            self.add(&destination, &TableName::new("", ""), out, write);
        }
        self.batches.flush(out);
    }
}
