//! Prepared statements with bound values, sent many at a time and answered in order.

use std::time::Duration;

use mysql_common::constants::ColumnType::{
    MYSQL_TYPE_BLOB, MYSQL_TYPE_DOUBLE, MYSQL_TYPE_LONGLONG, MYSQL_TYPE_NEWDECIMAL, MYSQL_TYPE_NULL,
};
use mysql_common::io::BufMutExt;

use super::connection::COM_QUERY;
use super::packet::{HEADER, frame};
use super::{Connection, Result};
use towpath_core::binlog::{DecodeError, Reader};
use towpath_core::large;

const COM_STMT_PREPARE: u8 = 0x16;
const COM_STMT_EXECUTE: u8 = 0x17;
const COM_STMT_SEND_LONG_DATA: u8 = 0x18;
pub(super) const COM_STMT_CLOSE: u8 = 0x19;
const UNSIGNED: u8 = 0x80;
/// A value of this size or more is sent in parts before its statement, so that a row may exceed max_allowed_packet.
const LONG_VALUE_BYTES: usize = 64 << 10;
const LONG_PART_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Parameter<'a> {
    Null,
    Int(i64),
    UInt(u64),
    Double(f64),
    Decimal(&'a [u8]),
    Bytes(&'a [u8]),
}

impl Parameter<'_> {
    /// Appends the type and the value. Such lists can be concatenated, and are equal only if their values are equal.
    pub fn put(self, list: &mut Vec<u8>) {
        let mut number = |kind, flags, bits: u64| {
            list.extend([kind as u8, flags]);
            list.extend(bits.to_le_bytes());
        };
        match self {
            Self::Int(value) => number(MYSQL_TYPE_LONGLONG, 0, value as u64),
            Self::UInt(value) => number(MYSQL_TYPE_LONGLONG, UNSIGNED, value),
            Self::Double(value) => number(MYSQL_TYPE_DOUBLE, 0, value.to_bits()),
            Self::Null => list.extend([MYSQL_TYPE_NULL as u8, 0]),
            Self::Decimal(digits) => {
                list.extend([MYSQL_TYPE_NEWDECIMAL as u8, 0]);
                list.put_lenenc_str(digits);
            }
            Self::Bytes(bytes) => {
                list.extend([MYSQL_TYPE_BLOB as u8, 0]);
                list.put_lenenc_str(bytes);
            }
        }
    }

    /// As `put` for `Bytes`, without a second copy of a huge value.
    pub fn put_owned(mut bytes: Vec<u8>, list: &mut Vec<u8>) {
        list.extend([MYSQL_TYPE_BLOB as u8, 0]);
        list.put_lenenc_int(bytes.len() as u64);
        large::append_all(list, &mut bytes);
    }
}

/// Commands that are sent in one write.
#[derive(Default)]
pub struct Commands {
    framed: Vec<u8>,
}

impl Commands {
    pub fn bytes(&self) -> usize {
        self.framed.len()
    }

    fn add(&mut self, parts: &[&[u8]]) {
        frame(&parts.concat(), &mut 0, &mut self.framed);
    }

    /// Adds a statement that returns no rows.
    pub fn query(&mut self, sql: &str) {
        self.add(&[&[COM_QUERY], sql.as_bytes()]);
    }

    /// Closes a prepared statement. The server sends no response to this.
    pub fn close(&mut self, statement: u32) {
        self.add(&[&[COM_STMT_CLOSE], &statement.to_le_bytes()]);
    }

    /// Adds a part of a long value. The server sends no response to this.
    pub fn long_part(&mut self, execution: &Execution<'_>, (parameter, part): LongPart<'_>) {
        let (id, parameter) = (execution.statement.to_le_bytes(), parameter.to_le_bytes());
        self.add(&[&[COM_STMT_SEND_LONG_DATA], &id, &parameter, part]);
    }

    /// Its long parts must have been added.
    pub fn execute(&mut self, execution: &Execution<'_>) {
        frame(&execution.payload, &mut 0, &mut self.framed);
    }
}

/// A parameter's number, and a part of its value.
pub type LongPart<'a> = (u16, &'a [u8]);

/// A statement with its values. The long ones stay borrowed, so that they can be sent a part at a time.
pub struct Execution<'a> {
    statement: u32,
    payload: Vec<u8>,
    pub long_parts: Vec<LongPart<'a>>,
    /// The size of the largest value or packet, which the server limits.
    pub size: usize,
}

impl<'a> Execution<'a> {
    /// `list` is from `Parameter::put`.
    pub fn new(statement: u32, list: &'a [u8]) -> Result<Self, DecodeError> {
        let (mut nulls, mut types, mut long_parts) = (Vec::new(), Vec::new(), Vec::new());
        let mut values = Vec::with_capacity(list.len().min(LONG_PART_BYTES));
        let (mut reader, mut largest) = (Reader::new(list), 0);
        while !reader.is_empty() {
            let index = types.len() / 2;
            let [kind, flags] = reader.array()?;
            types.extend([kind, flags]);
            nulls.resize(index / 8 + 1, 0);
            if kind == MYSQL_TYPE_NULL as u8 {
                nulls[index / 8] |= 1 << (index % 8);
            } else if kind == MYSQL_TYPE_LONGLONG as u8 || kind == MYSQL_TYPE_DOUBLE as u8 {
                values.extend(reader.take(8)?);
            } else {
                let bytes = reader.packed_bytes()?;
                largest = largest.max(bytes.len());
                if bytes.len() < LONG_VALUE_BYTES {
                    values.put_lenenc_str(bytes);
                    continue;
                }
                long_parts.extend(bytes.chunks(LONG_PART_BYTES).map(|it| (index as u16, it)));
            }
        }
        let header = execute_header(statement.to_le_bytes());
        let has_types: &[u8] = if types.is_empty() { &[] } else { &[1] };
        let payload = [&header[..], &nulls, has_types, &types, &values].concat();
        Ok(Self {
            statement,
            size: largest.max(HEADER + payload.len()),
            payload,
            long_parts,
        })
    }
}

/// Asks to run the statement once, without a cursor.
pub(super) fn execute_header([a, b, c, d]: [u8; 4]) -> [u8; 10] {
    [COM_STMT_EXECUTE, a, b, c, d, 0, 1, 0, 0, 0]
}

impl Connection {
    /// Turns the timeout off, for a caller that detects a dead connection in another way.
    pub fn wait_without_limit(&mut self) {
        self.packets.timeout = Duration::MAX;
    }

    /// All earlier responses must have been read.
    pub async fn prepare(&mut self, sql: &str) -> Result<u32> {
        self.packets
            .send_command(&[&[COM_STMT_PREPARE], sql.as_bytes()].concat())
            .await?;
        let mut reader = Reader::new(self.next_in_list().await?.unwrap_or_default());
        let (_status, id, columns, parameters) =
            (reader.u8()?, reader.u32()?, reader.u16()?, reader.u16()?);
        for _ in [parameters, columns].into_iter().filter(|count| *count > 0) {
            while self.next_in_list().await?.is_some() {}
        }
        Ok(id)
    }

    pub async fn send_all(&mut self, commands: Commands) -> Result<()> {
        self.packets.send_framed(&commands.framed).await
    }

    /// Reads the next response. Returns how many rows the statement matched, or the result of a prepared `SELECT
    /// COUNT(*)`.
    pub async fn answer(&mut self) -> Result<u64> {
        if let Some([0x00, rest @ ..]) = self.next_in_list().await? {
            return Ok(Reader::new(rest).packed()?);
        }
        while self.next_in_list().await?.is_some() {}
        let mut count = 0;
        while let Some(row) = self.next_in_list().await? {
            // A header and a bitmap of NULLs come first.
            count = Reader::new(row.get(2..).unwrap_or_default()).u64()?;
        }
        Ok(count)
    }
}
