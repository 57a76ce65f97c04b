//! Rows that were read from a table with SELECT, decoded into the values that the log would give. No I/O.

mod field;
mod packed;

use std::sync::Arc;

use bumpalo::Bump;
pub use packed::PackedRow;

use crate::binlog::{DecodeError, Reader, Result};
use crate::format::{Fault, RowSource};
use crate::model::{Change, Column, Table, Value};
use field::Field;

/// The first byte of an entry gives its kind. The server's rows start with zero.
const SELECTED: u8 = 0;
const PACKED: u8 = 1;
const DELETED: u8 = 2;

/// A definition and a result's column types, compiled into what the decoder runs.
#[derive(Clone, Debug)]
pub struct CopyPlan {
    table: Arc<Table>,
    fields: Vec<Field>,
    former_shard: Option<String>,
}

impl CopyPlan {
    /// `types` are the protocol's codes for the result's columns, which must agree with the definition.
    pub fn compile(table: &Arc<Table>, types: &[u8]) -> Result<Self> {
        if types.len() != table.columns.len() {
            return Err(DecodeError::new("a result has the wrong number of columns"));
        }
        let pairs = table.columns.iter().zip(types);
        let fields = pairs.map(|(column, code)| {
            let Column { name, declared, .. } = column;
            Field::choose(column, *code)
                .ok_or_else(|| DecodeError::new(format!("column {name:?} is no longer {declared}")))
        });
        Ok(Self {
            table: table.clone(),
            fields: fields.collect::<Result<_, _>>()?,
            former_shard: None,
        })
    }

    /// A plan that leaves selected text as bytes in its column's character set, like `RowPlan::as_stored`.
    pub fn as_stored(&self) -> Self {
        let fields = self.fields.iter().map(|field| match field {
            Field::Text(_) => Field::Bytes,
            other => *other,
        });
        Self {
            fields: fields.collect(),
            ..self.clone()
        }
    }

    /// See `RowSource::former_shard`.
    pub fn of_former_shard(&self, shard: &str) -> Self {
        Self {
            former_shard: Some(shard.into()),
            ..self.clone()
        }
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// One entry of a `Piece`.
    pub fn decode<'a>(&self, entry: &'a [u8], arena: &'a Bump) -> Result<Change<'a>> {
        let (tag, rest) = (Reader::new(entry).u8()?, &entry[1..]);
        let row = match tag {
            SELECTED => self.read(rest, arena, |_, field, bytes| field.decode(bytes, arena))?,
            PACKED => self.decode_text(packed::unpack(rest, arena)?, 0.., arena)?,
            _ => packed::unpack(rest, arena)?,
        };
        match tag {
            _ if row.len() != self.fields.len() => {
                Err(DecodeError::new("a row has the wrong number of columns"))
            }
            DELETED => Ok(Change::Delete { before: row }),
            _ => Ok(Change::Insert { after: row }),
        }
    }

    /// Decodes the text among stored values, which belong to the columns at `positions`.
    pub fn decode_text<'a>(
        &self,
        stored: &[Value<'a>],
        positions: impl IntoIterator<Item = usize>,
        arena: &'a Bump,
    ) -> Result<&'a [Value<'a>]> {
        let values = arena.alloc_slice_copy(stored);
        for (value, position) in values.iter_mut().zip(positions) {
            if let (Value::Bytes(bytes), Some(field @ Field::Text(_))) =
                (*value, self.fields.get(position))
            {
                *value =
                    (field.decode(bytes, arena)).map_err(|it| self.in_column(position, &it))?;
            }
        }
        Ok(values)
    }

    /// Returns a selected row's key, for resuming after it. Text stays in its character set, because decoding can map
    /// different characters to the same one.
    pub fn bookmark(&self, entry: &[u8], key: &[usize]) -> Result<PackedRow> {
        self.read_key(entry, key, &Bump::new(), false)
    }

    /// A selected row's key, as the log would give it.
    pub fn key(&self, entry: &[u8], key: &[usize], arena: &Bump) -> Result<PackedRow> {
        self.read_key(entry, key, arena, true)
    }

    fn read_key(
        &self,
        entry: &[u8],
        key: &[usize],
        arena: &Bump,
        decodes_text: bool,
    ) -> Result<PackedRow> {
        let row = entry.get(1..).unwrap_or_default();
        let row = self.read(row, arena, |position, field, bytes| match field {
            _ if !key.contains(&position) => Ok(Value::Absent),
            Field::Text(_) if !decodes_text => Ok(Value::Bytes(bytes)),
            _ => field.decode(bytes, arena),
        })?;
        Ok(PackedRow::key_of(row, key))
    }

    #[inline(always)]
    fn read<'a>(
        &self,
        row: &'a [u8],
        arena: &'a Bump,
        decode: impl Fn(usize, Field, &'a [u8]) -> Result<Value<'a>>,
    ) -> Result<&'a [Value<'a>]> {
        // The bitmap of NULLs leaves its first two bits unused.
        let mut reader = Reader::new(row);
        let nulls = reader.take((self.fields.len() + 2).div_ceil(8))?;
        let values = arena.alloc_slice_fill_copy(self.fields.len(), Value::Null);
        for (position, (value, field)) in values.iter_mut().zip(&self.fields).enumerate() {
            if nulls[(position + 2) / 8] >> ((position + 2) % 8) & 1 == 0 {
                *value = (field.take(&mut reader))
                    .and_then(|bytes| decode(position, *field, bytes))
                    .map_err(|error| self.in_column(position, &error))?;
            }
        }
        Ok(values)
    }

    #[cold]
    fn in_column(&self, position: usize, error: &DecodeError) -> DecodeError {
        let name = &self.table.columns[position].name;
        DecodeError::new(format!("column {name:?}: {error}"))
    }
}

/// Some rows of a chunk in one buffer, each prefixed by its length.
#[derive(Debug, Default)]
pub struct Piece {
    pub bytes: Vec<u8>,
    pub rows: usize,
}

impl Piece {
    /// Appends a row of the binary protocol, or an entry of another piece.
    pub fn push(&mut self, entry: &[u8]) {
        self.push_parts(&[], entry);
    }

    /// The row's text is in its column's character set.
    pub fn push_row(&mut self, row: &PackedRow) {
        self.push_parts(&[PACKED], row.as_bytes());
    }

    pub fn push_delete(&mut self, row: &PackedRow) {
        self.push_parts(&[DELETED], row.as_bytes());
    }

    fn push_parts(&mut self, tag: &[u8], rest: &[u8]) {
        let length = (tag.len() + rest.len()) as u32;
        self.bytes.extend_from_slice(&length.to_le_bytes());
        self.bytes.extend_from_slice(tag);
        self.bytes.extend_from_slice(rest);
        self.rows += 1;
    }

    pub fn entries(&self) -> impl Iterator<Item = &[u8]> {
        entries(&self.bytes)
    }
}

fn entries(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut reader = Reader::new(bytes);
    std::iter::from_fn(move || {
        let length = reader.u32().ok()?;
        reader.take(length as usize).ok()
    })
}

/// The bytes of a `Piece`. Each existing row is an insert, which consumers treat as an upsert. A repair also has
/// deletes.
#[derive(Clone, Copy)]
pub struct CopiedRows<'a> {
    pub plan: &'a CopyPlan,
    pub bytes: &'a [u8],
}

impl CopiedRows<'_> {
    /// Returns the `CopyPlan::bookmark` of each row. Every row must be unchanged since it was selected.
    pub fn bookmarks(&self, key: &[usize]) -> Result<Vec<PackedRow>> {
        let arena = Bump::new();
        let of_row = |entry| self.plan.read_key(entry, key, &arena, false);
        entries(self.bytes).map(of_row).collect()
    }

    /// Decodes the rows in order, resetting `arena` before each.
    pub fn for_each<E: From<DecodeError>>(
        &self,
        arena: &mut Bump,
        mut f: impl FnMut(Change<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        entries(self.bytes).try_for_each(|entry| {
            arena.reset();
            f(self.plan.decode(entry, arena)?)
        })
    }
}

impl RowSource for CopiedRows<'_> {
    fn table(&self) -> &Arc<Table> {
        &self.plan.table
    }

    fn table_id(&self) -> u64 {
        0
    }

    fn visit(
        &self,
        arena: &mut Bump,
        visitor: &mut dyn FnMut(Change<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.for_each(arena, visitor)
    }

    fn former_shard(&self) -> Option<&str> {
        self.plan.former_shard.as_deref()
    }
}
