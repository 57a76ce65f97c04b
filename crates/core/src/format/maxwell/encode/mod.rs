//! Writes one message for each changed row.
//!
//! A transaction's last row has `commit` where the others have `xoffset`. So each event's last record is held back
//! until either more rows or the commit arrive.

mod ddl;
mod plan;
#[cfg(test)]
mod tests;

use std::ops::Range;

use jiff::tz::TimeZone;

use self::plan::Plan;
use super::{Field, Options};
use crate::format::encode::event::{Compiled, Event, oversized_row, oversized_table, wall_clock};
use crate::format::encode::partition::{self, Partitions};
use crate::format::encode::writer::{Ddl, RecordWriter};
use crate::format::text::json::{gtid_or_null, jackson_inside, quoted, string_member};
use crate::format::text::{Put, random_uuid};
use crate::format::{Output, Record, Records, Result};
use crate::large;
use crate::model::{CopyMark, Origin, Transaction, Value};
use crate::route::{Destination, Kind, Partition, Route, TextHash};

const COMMIT: &str = r#","commit":true"#;
/// The types of a backfill's start marker, rows and end marker.
pub const BOOTSTRAP_TYPES: [&str; 3] =
    ["bootstrap-start", "bootstrap-insert", "bootstrap-complete"];

pub struct MaxwellWriter {
    options: Options,
    is_legacy: bool,
    zone: TimeZone,
    max_bytes: usize,
    hash: TextHash,
    partitions: Partitions,
    /// The `xoffset` of the transaction's next row.
    xoffset: u64,
    /// The current event's members from `ts` to `xid`, and those from `position` to `push_ts`.
    early: Vec<u8>,
    late: Vec<u8>,
    held: Option<Held>,
    /// The held record's key and value.
    held_bytes: Vec<u8>,
}

/// The ranges are into `held_bytes`; those in `record` are stale.
struct Held {
    record: Record,
    key_length: usize,
    xoffset: Range<usize>,
}

impl MaxwellWriter {
    pub fn new(output: &Output) -> Self {
        Self {
            options: output.maxwell.clone(),
            is_legacy: output.legacy_output,
            zone: output.time_zone.clone(),
            max_bytes: output.max_record_bytes,
            hash: output.routing.partition_hash,
            partitions: Partitions::new(output),
            xoffset: 0,
            early: Vec::new(),
            late: Vec::new(),
            held: None,
            held_bytes: Vec::new(),
        }
    }

    fn start_event(&mut self, transaction: &Transaction, origin: &Origin) {
        let number = |out: &mut Vec<u8>, field: Field, value: Option<u64>| {
            if let Some(value) = value.filter(|_| self.options.has(field)) {
                out.put(",\"");
                out.put(field.name());
                out.put("\":");
                out.put_int(value);
            }
        };
        self.early.clear();
        self.early.int_member(r#","ts":"#, origin.seconds);
        number(&mut self.early, Field::Xid, transaction.xid);

        self.late.clear();
        if transaction.copy.is_some() {
            return;
        }
        write_place(&mut self.late, &self.options, transaction, origin);
        let (server_id, thread_id) = (transaction.server_id, transaction.thread_id);
        number(&mut self.late, Field::ServerId, Some(server_id.into()));
        number(&mut self.late, Field::ThreadId, thread_id.map(u64::from));
        if self.options.has(Field::PushTs) {
            let now = wall_clock();
            number(&mut self.late, Field::PushTs, Some(now.as_secs()));
            self.late.push(b'.');
            self.late
                .put(&itoa::Buffer::new().format(1_000_000 + now.subsec_micros())[1..]);
        }
    }

    /// Takes back the last record of `out`, whose bytes are the last there.
    fn hold(&mut self, xoffset: Range<usize>, out: &mut Records) {
        let Some(record) = out.list.pop() else {
            return;
        };
        let key = record.key.clone().unwrap_or_default();
        let whole = key.start..out.bytes.len();
        large::clear(&mut self.held_bytes);
        large::append(&mut self.held_bytes, &mut out.bytes, whole);
        out.bytes.truncate(key.start);
        let xoffset = xoffset.start - key.start..xoffset.end - key.start;
        self.held = Some(Held {
            record,
            key_length: key.len(),
            xoffset,
        });
    }

    fn release(&mut self, is_last: bool, out: &mut Records) {
        let Some(held) = self.held.take() else {
            return;
        };
        let (xoffset, key_length) = (held.xoffset, held.key_length);
        let start = out.bytes.len();
        out.bytes.put(&self.held_bytes[..xoffset.start]);
        if !is_last {
            out.bytes.put(&self.held_bytes[xoffset.clone()]);
        } else if self.options.has(Field::Commit) {
            out.bytes.put(COMMIT);
        }
        let rest = xoffset.end..self.held_bytes.len();
        large::append(&mut out.bytes, &mut self.held_bytes, rest);
        out.list.push(Record {
            key: Some(start..start + key_length),
            value: Some(start + key_length..out.bytes.len()),
            ..held.record
        });
    }
}

fn write_place(out: &mut Vec<u8>, options: &Options, transaction: &Transaction, origin: &Origin) {
    if options.has(Field::Position) {
        out.put(r#","position":"#);
        quoted(out, |out| {
            jackson_inside(out, origin.start.file.as_str());
            out.push(b':');
            out.put_int(origin.start.offset);
        });
    }
    if options.has(Field::Gtid) {
        out.put(r#","gtid":"#);
        gtid_or_null(out, transaction.gtid.as_ref());
    }
}

impl RecordWriter for MaxwellWriter {
    type Plan = Plan;

    fn plan(&self, route: &Route) -> Plan {
        Plan::new(route, &self.options, &self.zone)
    }

    fn begin(&mut self, _: &Transaction, _: &mut Records) {
        self.xoffset = 0;
        self.held = None;
    }

    fn rows(&mut self, event: &Event<'_, Plan>, out: &mut Records) -> Result<()> {
        let (plan, route) = (&event.table.plan, &event.table.route);
        self.start_event(event.transaction, event.origin);
        let is_bootstrap = event.transaction.is_backfill();
        let has_xoffset = self.options.has(Field::Xoffset) && !is_bootstrap;
        let query = event.repeated_sql();
        let mut last_xoffset = None;
        event.for_each_change_and_image(|change, image| {
            self.release(false, out);
            let (start, bytes) = (out.bytes.len(), &mut out.bytes);
            plan.write_key(bytes, change.row(), route)?;
            let value_start = bytes.len();
            bytes.put(&plan.opening);
            if let Some(sql) = query {
                string_member(bytes, r#","query":"#, sql);
            }
            let operation = change.operation();
            let (type_name, topic) = match is_bootstrap {
                true => (BOOTSTRAP_TYPES[1], route.backfilled_rows_topic()),
                false => (Kind::from(operation).name(), route.topic(operation)),
            };
            bytes.put(r#","type":"#);
            quoted(bytes, |out| out.put(type_name));
            bytes.put(&self.early);
            let xoffset_start = bytes.len();
            if has_xoffset {
                bytes.int_member(r#","xoffset":"#, self.xoffset);
            }
            let xoffset = xoffset_start..bytes.len();
            bytes.put(&self.late);
            plan.write_change(bytes, change, image, route)?;
            let longest = bytes.len() - start + COMMIT.len().saturating_sub(xoffset.len());
            let limit = topic.limit(self.max_bytes);
            let oversized = (longest > limit).then(|| oversized_row(route, change.row()));
            let to = Destination {
                topic: topic.clone(),
                partition: self.partitions.choose(event, change)?,
            };
            out.add(to, Some(start..value_start), value_start, oversized);
            self.xoffset += 1;
            last_xoffset = Some(xoffset);
            Ok(())
        })?;
        if let Some(xoffset) = last_xoffset.filter(|_| !is_bootstrap) {
            self.hold(xoffset, out);
        }
        Ok(())
    }

    fn statement(&mut self, mut change: Ddl<'_>, out: &mut Records) -> Result<()> {
        let (transaction, statement) = (change.transaction, change.statement);
        let Some(type_name) = ddl::type_name(statement.kind) else {
            return Ok(());
        };
        self.release(false, out);
        for target in statement.targets.iter().filter(|it| !it.is_skipped) {
            let (start, bytes) = (out.bytes.len(), &mut out.bytes);
            random_uuid(bytes);
            let value_start = bytes.len();
            string_member(bytes, r#"{"type":"#, type_name);
            ddl::write_target(bytes, statement.kind, target, self.is_legacy);
            bytes.int_member(r#","ts":"#, u64::from(statement.origin.seconds) * 1000);
            string_member(bytes, r#","sql":"#, &statement.sql);
            write_place(bytes, &self.options, transaction, &statement.origin);
            bytes.push(b'}');
            let name = ddl::name(target);
            let by_database = Partition::Hashed(self.hash.of(name.database.as_bytes()));
            let to = change.destination(name, by_database)?;
            let limit = to.topic.limit(self.max_bytes);
            let oversized = (bytes.len() - start > limit).then(|| oversized_table(name));
            out.add(to, Some(start..value_start), value_start, oversized);
        }
        Ok(())
    }

    fn copy_mark(
        &mut self,
        transaction: &Transaction,
        mark: CopyMark,
        Compiled { route, plan, .. }: &Compiled<Plan>,
        out: &mut Records,
    ) -> Result<()> {
        let (start, bytes) = (out.bytes.len(), &mut out.bytes);
        let step = match mark {
            CopyMark::Start => {
                plan.write_key(bytes, &vec![Value::Null; route.table.columns.len()], route)?;
                0
            }
            CopyMark::End => {
                plan.write_keyless_key(bytes);
                2
            }
        };
        let value_start = bytes.len();
        bytes.put(&plan.opening);
        string_member(bytes, r#","type":"#, BOOTSTRAP_TYPES[step]);
        bytes.int_member(r#","ts":"#, transaction.seconds);
        bytes.put(r#","data":{}}"#);
        let to = Destination {
            topic: route.backfill_topics[step].clone(),
            partition: partition::of_mark(route, mark),
        };
        let is_too_long = bytes.len() - start > to.topic.limit(self.max_bytes);
        let oversized = is_too_long.then(|| oversized_table(&route.table.name));
        out.add(to, Some(start..value_start), value_start, oversized);
        Ok(())
    }

    fn commit(&mut self, _: &Transaction, out: &mut Records) {
        self.release(true, out);
    }
}
