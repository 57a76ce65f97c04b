//! Writes one flat message for each rows event or statement.

mod plan;
#[cfg(test)]
mod tests;

use jiff::tz::TimeZone;

use self::plan::{Plan, Shape};
use crate::format::canal::staged::Staged;
use crate::format::canal::{shown_name, subject};
use crate::format::encode::event::{Event, oversized_row, oversized_table, wall_clock};
use crate::format::encode::partition::Partitions;
use crate::format::encode::writer::{Ddl, RecordWriter};
use crate::format::proto::canal::EventType;
use crate::format::text::{Put, json};
use crate::format::{Output, Oversized, Records, Result};
use crate::large;
use crate::model::{Operation, Statement, StatementKind, TableName, Transaction};
use crate::route::{Destination, Partition, Route};

const OPENING: &str = r#"{"data":["#;
/// The maximum size of the names, numbers and punctuation that `Plan::max_length` does not count.
const MAX_ENVELOPE: usize = 120;

pub struct CanalJsonWriter {
    zone: TimeZone,
    max_bytes: usize,
    sends_gtids: bool,
    splits_updates: bool,
    is_legacy: bool,
    /// The batch's number, as in Canal.
    id: u64,
    /// The `old` items of the open message.
    old: Vec<u8>,
    /// The shape of the last row in the open message.
    shape: Shape,
    /// Holds a row while it moves from a full message to the next one.
    carried: Vec<u8>,
    partitions: Partitions,
    staged: Staged,
}

/// A message whose `data` is being written at the end of `Records::bytes`.
struct OpenMessage {
    start: usize,
    operation: Operation,
    partition: Partition,
    oversized: Option<Box<Oversized>>,
}

/// The state of one event while it is written into messages.
struct EventState<'a> {
    event: &'a Event<'a, Plan>,
    now: u64,
    /// The bytes available for `data` and `old` together.
    room: usize,
    /// The original SQL, until it has been sent.
    sql: Option<&'a Statement>,
    open: Option<OpenMessage>,
}

impl CanalJsonWriter {
    pub fn new(output: &Output) -> Self {
        Self {
            zone: output.time_zone.clone(),
            max_bytes: output.max_record_bytes,
            sends_gtids: output.canal_gtid,
            splits_updates: output.canal_single_row_updates,
            is_legacy: output.legacy_output,
            id: 1,
            old: Vec::new(),
            shape: Shape::new(),
            carried: Vec::new(),
            partitions: Partitions::new(output),
            staged: Staged::default(),
        }
    }

    fn gtids<'a>(&self, transaction: &'a Transaction) -> &'a str {
        let executed = transaction.executed_gtids.as_deref();
        executed.filter(|_| self.sends_gtids).unwrap_or_default()
    }

    fn write_es_to_id(&mut self, out: &mut Vec<u8>, seconds: u32, transaction: &Transaction) {
        out.put_int(u64::from(seconds) * 1000);
        out.put(r#","gtid":"#);
        json::string(out, self.gtids(transaction));
        out.int_member(r#","id":"#, self.id);
    }

    /// Prepares for a row at the end of `out.bytes` and `self.old`, and returns where it starts in each.
    fn begin_row(
        &mut self,
        state: &mut EventState<'_>,
        operation: Operation,
        partition: Partition,
        out: &mut Records,
    ) -> (usize, usize) {
        if let Some(statement) = state.sql.take() {
            let route = &state.event.table.route;
            let to = route.original_sql_destination(operation);
            self.write_statement(
                state.event.transaction,
                statement,
                &route.table.name,
                to,
                out,
            );
        }
        let fits = |message: &OpenMessage| {
            (message.operation, message.partition) == (operation, partition)
        };
        let stands_alone = self.splits_updates && operation == Operation::Update;
        if stands_alone || !state.open.as_ref().is_some_and(fits) {
            self.close(state, self.old.len(), out);
            state.open = Some(OpenMessage {
                start: out.bytes.len(),
                operation,
                partition,
                oversized: None,
            });
            out.bytes.put(OPENING);
        }
        (out.bytes.len(), self.old.len())
    }

    /// Moves the row just written to a new message, if it overfills one that has other rows.
    fn end_row(
        &mut self,
        state: &mut EventState<'_>,
        (row_start, old_start): (usize, usize),
        oversized: Option<Box<Oversized>>,
        out: &mut Records,
    ) {
        let Some(message) = &state.open else {
            return;
        };
        let (operation, partition) = (message.operation, message.partition);
        let data_start = message.start + OPENING.len();
        if row_start > data_start && out.bytes.len() - data_start + self.old.len() > state.room {
            let row = row_start..out.bytes.len();
            large::append(&mut self.carried, &mut out.bytes, row);
            out.bytes.truncate(row_start);
            self.close(state, old_start, out);
            self.begin_row(state, operation, partition, out);
            large::append_all(&mut out.bytes, &mut self.carried);
        }
        if let Some(message) = &mut state.open {
            message.oversized = oversized;
        }
    }

    fn write_in_order(&mut self, state: &mut EventState<'_>, out: &mut Records) -> Result<()> {
        let event = state.event;
        let (plan, route) = (&event.table.plan, &event.table.route);
        event.for_each_change(|change| {
            let partition = self.partitions.choose(event, change)?;
            let starts = self.begin_row(state, change.operation(), partition, out);
            plan.write_change(&mut out.bytes, &mut self.old, change)?;
            let length = out.bytes.len() - starts.0 + self.old.len() - starts.1;
            let oversized = (length > state.room).then(|| oversized_row(route, change.row()));
            self.end_row(state, starts, oversized, out);
            plan.find_shape(change.row(), &mut self.shape);
            Ok(())
        })
    }

    /// One message for each partition that receives rows.
    fn write_by_partition(&mut self, state: &mut EventState<'_>, out: &mut Records) -> Result<()> {
        let event = state.event;
        let (plan, route) = (&event.table.plan, &event.table.route);
        let mut staged = std::mem::take(&mut self.staged);
        event.for_each_change(|change| {
            let partition = self.partitions.choose(event, change)?;
            plan.find_shape(change.row(), &mut self.shape);
            staged.add(route, change, partition, state.room, |data, old| {
                plan.write_change(data, old, change)
            })
        })?;
        staged.group_by_partition();
        for row in staged.rows.drain(..) {
            let starts = self.begin_row(state, row.operation, row.partition, out);
            large::append(&mut out.bytes, &mut staged.data, row.data);
            large::append(&mut self.old, &mut staged.old, row.old);
            self.end_row(state, starts, row.oversized, out);
        }
        staged.clear();
        self.staged = staged;
        Ok(())
    }

    /// Ends the open message, if any, with the first `old_length` bytes of `self.old`.
    fn close(&mut self, state: &mut EventState<'_>, old_length: usize, out: &mut Records) {
        let Some(message) = state.open.take() else {
            return;
        };
        let (event, now) = (state.event, state.now);
        let (plan, route, bytes) = (&event.table.plan, &event.table.route, &mut out.bytes);
        bytes.close_list(b']');
        bytes.put(&plan.after_data);
        self.write_es_to_id(bytes, event.origin.seconds, event.transaction);
        plan.write_before_old(bytes, &self.shape);
        if message.operation == Operation::Update {
            bytes.push(b'[');
            large::append(bytes, &mut self.old, 0..old_length);
            bytes.close_list(b']');
        } else {
            bytes.put("null");
        }
        self.old.drain(..old_length.min(self.old.len()));
        plan.write_after_old(bytes, &self.shape);
        write_ts_and_type(bytes, now, EventType::of_rows(message.operation));
        let to = route.destination(message.operation, message.partition);
        let is_too_long = bytes.len() - message.start > to.topic.limit(self.max_bytes);
        let oversized = message.oversized.filter(|_| is_too_long);
        out.add(to, None, message.start, oversized);
    }

    fn write_statement(
        &mut self,
        transaction: &Transaction,
        statement: &Statement,
        name: &TableName,
        to: Destination,
        out: &mut Records,
    ) {
        let Some(event_type) = EventType::of_statement(statement.kind) else {
            return;
        };
        let (start, bytes) = (out.bytes.len(), &mut out.bytes);
        bytes.put(r#"{"data":null,"database":"#);
        json::string(bytes, &shown_name(statement, name, self.is_legacy).database);
        bytes.put(r#","es":"#);
        self.write_es_to_id(bytes, statement.origin.seconds, transaction);
        bytes.put(match statement.kind {
            StatementKind::OriginalSql => r#","isDdl":false"#,
            _ => r#","isDdl":true"#,
        });
        bytes.put(r#","mysqlType":null,"old":null,"pkNames":null,"sql":"#);
        json::string(bytes, &statement.sql);
        bytes.put(r#","sqlType":null,"table":"#);
        json::string(bytes, &name.table);
        bytes.put(r#","ts":"#);
        write_ts_and_type(bytes, wall_clock().as_millis() as u64, event_type);
        let limit = to.topic.limit(self.max_bytes);
        let oversized = (bytes.len() - start > limit).then(|| oversized_table(name));
        out.add(to, None, start, oversized);
    }
}

fn write_ts_and_type(out: &mut Vec<u8>, now: u64, event_type: EventType) {
    out.put_int(now);
    out.put(r#","type":""#);
    out.put(event_type.as_str_name());
    out.put(r#""}"#);
}

impl RecordWriter for CanalJsonWriter {
    type Plan = Plan;

    fn start_batch(&mut self, number: u64) {
        self.id = number;
    }

    fn plan(&self, route: &Route) -> Plan {
        Plan::new(route, &self.zone)
    }

    fn rows(&mut self, event: &Event<'_, Plan>, out: &mut Records) -> Result<()> {
        let envelope =
            event.table.plan.max_length() + MAX_ENVELOPE + self.gtids(event.transaction).len();
        let limit = event.table.route.least_limit(self.max_bytes);
        let mut state = EventState {
            event,
            now: wall_clock().as_millis() as u64,
            room: limit.saturating_sub(envelope),
            sql: event.sql.filter(|_| event.sql_is_new),
            open: None,
        };
        large::clear(&mut self.old);
        if event.table.route.hashes_rows_as_canal() {
            self.write_by_partition(&mut state, out)?;
        } else {
            self.write_in_order(&mut state, out)?;
        }
        self.close(&mut state, self.old.len(), out);
        Ok(())
    }

    fn statement(&mut self, mut ddl: Ddl<'_>, out: &mut Records) -> Result<()> {
        let name = subject(ddl.statement);
        let to = ddl.destination(&name, Partition::Fixed(0))?;
        self.write_statement(ddl.transaction, ddl.statement, &name, to, out);
        Ok(())
    }
}
