//! What a message says about where its change comes from. Filters choose messages by it.

use crate::model::{Gtid, LogFile, Position, TableName};

/// Each part is `None` if the format, its settings or this kind of message leaves it out.
#[derive(Debug, Default, PartialEq)]
pub struct Provenance {
    /// For a statement about a database, the table part is empty.
    pub table: Option<TableName>,
    /// The time on the source, in Unix microseconds.
    pub micros: Option<u64>,
    /// Of its event in the log.
    pub position: Option<Position>,
    pub gtid: Option<Gtid>,
}

/// Decides whether a message is wanted.
pub type Select<'a> = dyn FnMut(&Provenance) -> bool + 'a;

pub fn table(database: &str, table: &str) -> Option<TableName> {
    (!database.is_empty()).then(|| TableName::new(database, table))
}

pub fn position(file: &str, offset: u64) -> Option<Position> {
    Some(file.parse::<LogFile>().ok()?.at(offset))
}

pub fn micros(millis: impl TryInto<u64>) -> Option<u64> {
    millis.try_into().ok()?.checked_mul(1000)
}
