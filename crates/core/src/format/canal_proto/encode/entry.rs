//! The `Entry` message of proto/canal.proto.

use crate::format::encode::protobuf::Protobuf;
use crate::format::proto::canal::{EntryType, EventType, Type};
use crate::format::text::Put;
use crate::model::{Origin, Statement, StatementKind, TableName, Transaction};

/// The maximum size of the numbers, tags and lengths in an entry and its packet.
const MAX_FRAMING: usize = 160;

/// What the header of a `ROWDATA` entry describes.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub origin: &'a Origin,
    pub name: &'a TableName,
    pub event_type: EventType,
    pub row_count: Option<usize>,
}

/// Appends items of `Messages.messages`.
pub struct EntryWriter {
    sends_gtids: bool,
    /// The current transaction's GTIDs, encoded as the header's fields 12 and 13.
    gtid_prop: Vec<u8>,
    gtid_set: Vec<u8>,
}

fn pair(out: &mut Vec<u8>, key: &str, value: &str) {
    let open = out.open(12, 0);
    out.bytes(1, key);
    out.bytes(2, value);
    out.close(open);
}

/// The place of a begin or end entry.
fn boundary(transaction: &Transaction, offset: u64, length: u32, seconds: u32) -> Origin {
    Origin {
        start: transaction.start.file.at(offset),
        length,
        seconds,
        server_id: transaction.server_id,
    }
}

impl EntryWriter {
    pub fn new(sends_gtids: bool) -> Self {
        Self {
            sends_gtids,
            gtid_prop: Vec::new(),
            gtid_set: Vec::new(),
        }
    }

    pub fn start_transaction(&mut self, transaction: &Transaction) {
        self.gtid_prop.clear();
        self.gtid_set.clear();
        if let Some(gtid) = transaction.gtid.as_ref().filter(|_| self.sends_gtids) {
            pair(&mut self.gtid_prop, "curtGtid", &gtid.to_string());
            if let Some(clock) = transaction.framing.logical_clock {
                let (props, mut digits) = (&mut self.gtid_prop, itoa::Buffer::new());
                pair(props, "curtGtidSn", digits.format(clock.sequence_number));
                pair(props, "curtGtidLct", digits.format(clock.last_committed));
            }
            let executed = transaction.executed_gtids.as_deref();
            self.gtid_set.nonempty(13, executed.unwrap_or_default());
        }
    }

    /// The maximum size of a record with one entry, without that entry's rows.
    pub fn max_overhead(&self, origin: &Origin, name: &TableName) -> usize {
        let names = origin.start.file.as_str().len() + name.database.len() + name.table.len();
        MAX_FRAMING + names + self.gtid_prop.len() + self.gtid_set.len()
    }

    pub fn begin(&self, out: &mut Vec<u8>, transaction: &Transaction) {
        let offset = transaction.begin_offset.unwrap_or(transaction.start.offset);
        let framing = transaction.framing;
        let origin = boundary(
            transaction,
            offset,
            framing.begin_length,
            framing.begin_seconds,
        );
        self.entry(out, EntryType::Transactionbegin, &origin, None, 0, |out| {
            out.nonzero(4, transaction.thread_id.unwrap_or(0).into());
        });
    }

    pub fn end(&self, out: &mut Vec<u8>, transaction: &Transaction) {
        let framing = transaction.framing;
        let origin = boundary(
            transaction,
            framing.commit_offset,
            framing.commit_length,
            transaction.seconds,
        );
        self.entry(out, EntryType::Transactionend, &origin, None, 0, |out| {
            out.bytes(2, itoa::Buffer::new().format(transaction.xid.unwrap_or(0)));
        });
    }

    /// `write_rows` appends `length` bytes.
    pub fn rows(
        &self,
        out: &mut Vec<u8>,
        subject: Subject<'_>,
        table_id: u64,
        length: usize,
        write_rows: impl FnOnce(&mut Vec<u8>),
    ) {
        let (kind, origin) = (EntryType::Rowdata, subject.origin);
        self.entry(out, kind, origin, Some(subject), length, |out| {
            out.nonzero(1, table_id);
            out.varint(2, subject.event_type as u64);
            out.varint(10, 0);
            write_rows(out);
        });
    }

    pub fn statement(&self, out: &mut Vec<u8>, subject: Subject<'_>, statement: &Statement) {
        let (kind, length) = (EntryType::Rowdata, statement.sql.len());
        self.entry(out, kind, subject.origin, Some(subject), length, |out| {
            out.varint(2, subject.event_type as u64);
            if statement.kind != StatementKind::OriginalSql {
                out.varint(10, 1);
            }
            out.nonempty(11, &statement.sql);
            out.nonempty(14, &statement.default_database);
        });
    }

    fn entry(
        &self,
        out: &mut Vec<u8>,
        kind: EntryType,
        origin: &Origin,
        subject: Option<Subject<'_>>,
        likely_length: usize,
        body: impl FnOnce(&mut Vec<u8>),
    ) {
        let entry = out.open(2, likely_length + 80);
        self.header(out, origin, subject);
        out.varint(2, kind as u64);
        let before_value = out.len();
        let value = out.open(3, likely_length);
        body(out);
        if out.close(value) == 0 {
            out.truncate(before_value);
        }
        out.close(entry);
    }

    fn header(&self, out: &mut Vec<u8>, origin: &Origin, subject: Option<Subject<'_>>) {
        let header = out.open(1, 0);
        out.varint(1, 1);
        out.bytes(2, origin.start.file.as_str());
        out.nonzero(3, origin.start.offset);
        out.nonzero(4, origin.server_id.into());
        out.bytes(5, "UTF-8");
        out.nonzero(6, u64::from(origin.seconds) * 1000);
        out.varint(7, Type::Mysql as u64);
        if let Some(subject) = subject {
            out.nonempty(8, &subject.name.database);
            out.nonempty(9, &subject.name.table);
        }
        out.nonzero(10, origin.length.into());
        if let Some(subject) = subject {
            out.varint(11, subject.event_type as u64);
        }
        out.put(&self.gtid_prop);
        if let Some(count) = subject.and_then(|subject| subject.row_count) {
            pair(out, "rowsCount", itoa::Buffer::new().format(count));
        }
        out.put(&self.gtid_set);
        out.close(header);
    }
}
