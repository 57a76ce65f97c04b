//! The interface through which `verify`, `inspect` and `tail` read records back.

use std::borrow::Cow;

use bumpalo::Bump;

use super::provenance::Select;
use crate::format::RegistryError;
use crate::model::{Column, ColumnKind, Value};

/// A decoder must not panic, whatever bytes it is given.
pub trait Decoder: Send + Sync {
    /// Reports the changes in a record's value. The cells stay as the format encodes them.
    fn read(&self, value: &[u8], to: &mut dyn Listener) -> Result<(), Unreadable>;

    /// The key columns of the row that a record without a value deletes. `None` if it deletes no row.
    fn read_tombstone<'a>(&self, key: &'a [u8]) -> Option<Image<'a>>;

    /// Appends a record's value as lines of JSON, for a person to read.
    fn write_json_lines(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Unreadable>;

    /// As `write_json_lines`, with only the messages that `select` wants. A value may hold several.
    fn write_selected(
        &self,
        value: &[u8],
        select: &mut Select<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unreadable>;

    /// Set once the schema registry has failed. A record that was unreadable since then may be sound.
    fn failure(&self) -> Option<RegistryError> {
        None
    }

    /// The part of `value` that differs between formats. The cell is not NULL.
    fn parse<'a>(&self, cell: &Cell<'_>, column: &Column, arena: &'a Bump) -> Option<Value<'a>>;

    /// Turns a cell back into a value, for the types that a key can have. Returns `None` if the format does not encode
    /// this column's values in this way. A repair needs this to delete a row that only the topic has.
    fn value<'a>(&self, cell: &Cell<'_>, column: &Column, arena: &'a Bump) -> Option<Value<'a>> {
        match cell {
            // The column cannot hold NULL, so this is the invalid member, which Maxwell writes as null.
            Cell::Null if column.kind == ColumnKind::Enum && !column.nullable => {
                Some(Value::Enum(0))
            }
            Cell::Null => Some(Value::Null),
            _ => self.parse(cell, column, arena),
        }
    }
}

/// The record is not in the pipeline's format.
#[derive(Debug)]
pub struct Unreadable;

impl<E: std::error::Error> From<E> for Unreadable {
    fn from(_: E) -> Self {
        Self
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    Null,
    /// The content of a string, or bytes.
    Text(Cow<'a, [u8]>),
    /// A number, or any other JSON that is not a string.
    Literal(Cow<'a, [u8]>),
}

impl Cell<'_> {
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Null => None,
            Self::Text(bytes) | Self::Literal(bytes) => Some(bytes),
        }
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.bytes()?).ok()
    }
}

/// The columns that a record has of a row, by name.
pub type Image<'a> = Vec<(Cow<'a, str>, Cell<'a>)>;

#[derive(Clone)]
pub enum RowChange<'a> {
    /// An inserted row, or a backfilled one.
    Insert(Image<'a>),
    /// `before` may hold only the columns that changed.
    Update {
        before: Image<'a>,
        after: Image<'a>,
    },
    Delete(Image<'a>),
}

pub trait Listener {
    /// Names the table of the rows that follow, and asks whether they are wanted.
    fn table(&mut self, database: &str, table: &str) -> bool;

    fn row(&mut self, change: RowChange<'_>);

    /// DDL, with the database that its bare names are in.
    fn statement(&mut self, database: &str, sql: &str);

    /// A TRUNCATE that comes without its SQL.
    fn truncate(&mut self, database: &str, table: &str);
}
