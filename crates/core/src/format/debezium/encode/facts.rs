//! What records say besides their rows: where a change is in the log and in its transaction, and the time.

use std::fmt::Write;
use std::sync::Arc;

use crate::format::debezium::connect::Fact;
use crate::format::debezium::notation::Notation;
use crate::format::encode::event::wall_clock;
use crate::format::text::Put;
use crate::model::{Origin, Table, Transaction};

/// The source time in Unix microseconds: of the original commit where GTIDs carry it, otherwise of the event.
pub fn source_micros(transaction: &Transaction, event_seconds: u32) -> u64 {
    let of_commit = transaction.gtid.as_ref().and(transaction.commit_micros);
    of_commit.unwrap_or(u64::from(event_seconds) * 1_000_000)
}

/// A time in milliseconds, microseconds and nanoseconds. Many records share one, so its digits are kept.
#[derive(Default)]
struct Moment([(i64, Vec<u8>); 3]);

impl Moment {
    fn set(&mut self, numbers: [u64; 3]) {
        for ((known, digits), number) in self.0.iter_mut().zip(numbers.map(signed)) {
            if *known != number || digits.is_empty() {
                *known = number;
                digits.clear();
                digits.put_int(number);
            }
        }
    }

    #[inline]
    fn write<N: Notation>(&self, out: &mut Vec<u8>, unit: usize) -> bool {
        match &self.0[unit] {
            (number, digits) if digits.is_empty() => N::int(out, *number),
            (number, digits) => N::int_with_digits(out, *number, digits),
        }
        true
    }
}

fn signed(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}

struct TableCount {
    table: Arc<Table>,
    name: String,
    changes: u64,
}

/// The strings keep their buffers, and an empty one is null.
#[derive(Default)]
pub struct Facts {
    source_time: Moment,
    pub row: u32,
    server_id: u32,
    gtid: String,
    file: String,
    position: u64,
    thread: Option<u32>,
    query: String,
    clock: Moment,
    transaction_id: String,
    changes: u64,
    /// In order of first appearance.
    tables: Vec<TableCount>,
    /// The one of them that was counted last.
    pub table: usize,
}

impl Facts {
    pub fn start_transaction(&mut self, transaction: &Transaction) {
        self.gtid.clear();
        if let Some(gtid) = &transaction.gtid {
            // Writing to a String cannot fail.
            _ = write!(self.gtid, "{gtid}");
        }
        self.thread = transaction.thread_id.filter(|_| transaction.has_rows);
    }

    pub fn start_counting(&mut self, transaction: &Transaction) {
        self.tables.clear();
        self.changes = 0;
        self.transaction_id.clone_from(&self.gtid);
        if self.gtid.is_empty() {
            let start = &transaction.start;
            let offset = transaction.begin_offset.unwrap_or(start.offset);
            _ = write!(self.transaction_id, "file={},pos={offset}", start.file);
        }
    }

    pub fn start_event(&mut self, origin: &Origin, micros: u64, query: Option<&str>) {
        self.set_source_time(micros);
        self.row = 0;
        (self.server_id, self.position) = (origin.server_id, origin.start.offset);
        origin.start.file.as_str().clone_into(&mut self.file);
        query.unwrap_or_default().clone_into(&mut self.query);
        self.read_clock();
    }

    pub fn set_source_time(&mut self, micros: u64) {
        (self.source_time).set([micros / 1000, micros, micros.saturating_mul(1000)]);
    }

    pub fn read_clock(&mut self) {
        let nanos = wall_clock().as_nanos() as u64;
        self.clock.set([nanos / 1_000_000, nanos / 1000, nanos]);
    }

    pub fn count(&mut self, table: &Arc<Table>) {
        let place = (self.tables.iter()).rposition(|known| known.table.name == table.name);
        self.table = place.unwrap_or_else(|| {
            self.tables.push(TableCount {
                table: table.clone(),
                name: table.name.to_string(),
                changes: 0,
            });
            self.tables.len() - 1
        });
        self.changes += 1;
        self.tables[self.table].changes += 1;
    }

    pub fn table_count(&self) -> usize {
        self.tables.len()
    }

    /// `table` is a place among the transaction's tables. Returns false, and writes nothing, for null.
    #[inline]
    pub fn write<N: Notation>(&self, out: &mut Vec<u8>, fact: Fact, table: usize) -> bool {
        let mut text = |text: &str| {
            if !text.is_empty() {
                N::text(out, text);
            }
            !text.is_empty()
        };
        let number = match fact {
            Fact::Gtid => return text(&self.gtid),
            Fact::File => return text(&self.file),
            Fact::Query => return text(&self.query),
            Fact::TransactionId => return text(&self.transaction_id),
            Fact::Table => return self.tables.get(table).is_some_and(|it| text(&it.name)),
            Fact::TableChanges => self.tables.get(table).map_or(0, |it| it.changes),
            Fact::Thread => match self.thread {
                Some(thread) => thread.into(),
                None => return false,
            },
            Fact::SourceMillis => return self.source_time.write::<N>(out, 0),
            Fact::SourceMicros => return self.source_time.write::<N>(out, 1),
            Fact::SourceNanos => return self.source_time.write::<N>(out, 2),
            Fact::ServerId => self.server_id.into(),
            Fact::Position => self.position,
            Fact::Row => self.row.into(),
            Fact::ClockMillis => return self.clock.write::<N>(out, 0),
            Fact::ClockMicros => return self.clock.write::<N>(out, 1),
            Fact::ClockNanos => return self.clock.write::<N>(out, 2),
            Fact::Changes => self.changes,
        };
        N::int(out, signed(number));
        true
    }
}
