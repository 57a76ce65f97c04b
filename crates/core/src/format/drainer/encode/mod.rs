//! Writes one `Binlog` message for each transaction or DDL statement.
//!
//! Consumers drop a message whose `commit_ts` is not above the last one, so each message gets its own. It depends only
//! on the log's time and the previous value, so a transaction that is sent again gets the same values.

mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::table::{MutationWriter, Plan};
use crate::format::encode::event::{Compiled, Event, oversized_row, oversized_table};
use crate::format::encode::partition::Partitions;
use crate::format::encode::protobuf::{Open, Protobuf};
use crate::format::encode::writer::{Ddl, RecordWriter, subject};
use crate::format::text::Put;
use crate::format::{Output, Oversized, Records, Result};
use crate::large;
use crate::model::Transaction;
use crate::route::{Destination, Partition, Route, Topic};

/// The low bits of a `commit_ts` count messages within a millisecond.
pub(super) const COUNTER_BITS: u32 = 18;
/// The maximum size of `type`, `commit_ts` and the start of `dml_data`.
const MAX_ENVELOPE: usize = 18;
/// The maximum size of a `Table`'s tag and length.
const MAX_TABLE_PREFIX: usize = 6;

pub struct DrainerWriter {
    max_bytes: usize,
    may_split: bool,
    commit_ts: i64,
    writer: MutationWriter,
    partitions: Partitions,
    /// One for each topic and partition that the transaction reaches.
    pending: Vec<Pending>,
    /// An upper bound on the size of all pending messages together.
    pending_bytes: usize,
    /// The largest limit among their topics. Together they stay within it, which bounds the memory.
    pending_limit: usize,
    /// The first row that did not fit in one message, if the transaction may not be split.
    overflow: Option<Box<Oversized>>,
    mutation: Vec<u8>,
    spare: Vec<u8>,
}

struct Pending {
    to: Destination,
    /// The content of `dml_data`.
    tables: Vec<u8>,
    /// Its part of `pending_bytes`.
    bytes: usize,
    /// The last `Table`, which takes further mutations of its table.
    last: Arc<Compiled<Plan>>,
    open: Open,
    /// Names the row that cannot fit on its own, if this message holds one.
    large_row: Option<Box<Oversized>>,
}

impl DrainerWriter {
    pub fn new(output: &Output) -> Self {
        Self {
            max_bytes: output.max_record_bytes,
            may_split: output.split_transactions,
            commit_ts: 0,
            writer: MutationWriter::new(output.time_zone.clone()),
            partitions: Partitions::new(output),
            pending: Vec::new(),
            pending_bytes: 0,
            pending_limit: 0,
            overflow: None,
            mutation: Vec::new(),
            spare: Vec::new(),
        }
    }

    fn write_envelope(&mut self, out: &mut Vec<u8>, is_ddl: bool, transaction: &Transaction) {
        let clock = (i64::from(transaction.seconds) * 1000) << COUNTER_BITS;
        self.commit_ts = clock.max(self.commit_ts.saturating_add(1));
        out.varint(1, is_ddl.into());
        out.signed(2, self.commit_ts);
    }

    fn find(&self, topic: &Arc<Topic>, partition: Partition) -> Option<usize> {
        let mut pending = self.pending.iter();
        pending.rposition(|message| message.to.topic == *topic && message.to.partition == partition)
    }

    /// How much `append` would add to `pending_bytes`.
    fn growth(&self, place: Option<usize>, table: &Arc<Compiled<Plan>>) -> usize {
        let entry = MAX_TABLE_PREFIX + table.plan.head.len() + table.plan.tail.len();
        self.mutation.len()
            + match place {
                Some(index) if Arc::ptr_eq(&self.pending[index].last, table) => 0,
                Some(_) => entry,
                None => entry + MAX_ENVELOPE,
            }
    }

    /// Moves `self.mutation` into the message for this topic and partition.
    fn append(
        &mut self,
        topic: &Arc<Topic>,
        partition: Partition,
        table: &Arc<Compiled<Plan>>,
    ) -> &mut Pending {
        let open_table = |tables: &mut Vec<u8>| {
            let open = tables.open(1, 0x80);
            tables.put(&table.plan.head);
            open
        };
        let place = self.find(topic, partition);
        let growth = self.growth(place, table);
        self.pending_bytes += growth;
        self.pending_limit = self.pending_limit.max(topic.limit(self.max_bytes));
        let index = place.unwrap_or_else(|| {
            let mut tables = std::mem::take(&mut self.spare);
            let topic = topic.clone();
            self.pending.push(Pending {
                to: Destination { topic, partition },
                open: open_table(&mut tables),
                tables,
                bytes: 0,
                last: table.clone(),
                large_row: None,
            });
            self.pending.len() - 1
        });
        let message = &mut self.pending[index];
        message.bytes += growth;
        if !Arc::ptr_eq(&message.last, table) {
            message.close_table();
            message.open = open_table(&mut message.tables);
            message.last = table.clone();
        }
        large::append_all(&mut message.tables, &mut self.mutation);
        message
    }

    fn flush(&mut self, transaction: &Transaction, out: &mut Records) {
        let mut pending = std::mem::take(&mut self.pending);
        for mut message in pending.drain(..) {
            message.close_table();
            let start = out.bytes.len();
            self.write_envelope(&mut out.bytes, false, transaction);
            out.bytes.announce(3, message.tables.len());
            large::append_all(&mut out.bytes, &mut message.tables);
            let is_too_long = out.bytes.len() - start > message.to.topic.limit(self.max_bytes);
            let large_row = message.large_row.filter(|_| is_too_long);
            let oversized = large_row.or_else(|| self.overflow.clone());
            out.add(message.to, None, start, oversized);
            self.spare = message.tables;
        }
        self.pending = pending;
        (self.pending_bytes, self.pending_limit) = (0, 0);
    }
}

impl Pending {
    fn close_table(&mut self) {
        self.tables.put(&self.last.plan.tail);
        self.tables.close(self.open);
    }
}

impl RecordWriter for DrainerWriter {
    type Plan = Plan;

    fn plan(&self, route: &Route) -> Plan {
        Plan::new(route)
    }

    fn begin(&mut self, _: &Transaction, _: &mut Records) {
        self.pending.clear();
        (self.pending_bytes, self.pending_limit) = (0, 0);
        self.overflow = None;
    }

    fn rows(&mut self, event: &Event<'_, Plan>, out: &mut Records) -> Result<()> {
        let route = &event.table.route;
        event.for_each_change(|change| {
            let topic = route.topic(change.operation());
            let partition = self.partitions.choose(event, change)?;
            self.mutation.clear();
            self.writer
                .write(&mut self.mutation, change, &route.table)?;
            let (place, limit) = (self.find(topic, partition), topic.limit(self.max_bytes));
            let growth = self.growth(place, event.table);
            let is_full = self.pending_bytes + growth > self.pending_limit.max(limit)
                || place.is_some_and(|index| self.pending[index].bytes + growth > limit);
            if is_full && !self.pending.is_empty() {
                let may_split = self.may_split || event.transaction.copy.is_some();
                if !may_split && self.overflow.is_none() {
                    let row = self.overflow.insert(oversized_row(route, change.row()));
                    row.is_part = true;
                }
                self.flush(event.transaction, out);
            }
            let is_large = self.growth(None, event.table) > limit;
            let message = self.append(topic, partition, event.table);
            if is_large {
                message.large_row = Some(oversized_row(route, change.row()));
            }
            Ok(())
        })
    }

    fn statement(&mut self, mut ddl: Ddl<'_>, out: &mut Records) -> Result<()> {
        let (transaction, statement) = (ddl.transaction, ddl.statement);
        self.flush(transaction, out);
        let name = subject(statement);
        let to = ddl.destination(&name, Partition::Fixed(0))?;
        let (start, bytes) = (out.bytes.len(), &mut out.bytes);
        self.write_envelope(bytes, true, transaction);
        let data = bytes.open(4, statement.sql.len());
        bytes.bytes(1, &name.database);
        bytes.bytes(2, &name.table);
        bytes.bytes(3, &statement.sql);
        bytes.close(data);
        let limit = to.topic.limit(self.max_bytes);
        let oversized = (bytes.len() - start > limit).then(|| oversized_table(&name));
        out.add(to, None, start, oversized);
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction, out: &mut Records) {
        self.flush(transaction, out);
    }

    fn raise_commit_ts(&mut self, floor: i64) -> i64 {
        self.commit_ts = self.commit_ts.max(floor);
        self.commit_ts
    }
}
