//! Runs a SELECT in the binary protocol, and streams its rows without copying them.

use std::time::Duration;

use super::packet::READ_TIMEOUT;
use super::prepared::{COM_STMT_CLOSE, execute_header};
use super::{MysqlError, Result, Server};
use towpath_core::binlog::Reader;

/// If no index has the key's order, the server sorts the table before it sends the first row.
const FIRST_ROW_TIMEOUT: Duration = Duration::from_secs(600);

/// A SELECT in progress. The connection can do nothing else until the last row is read.
pub struct OpenSelect {
    statement: [u8; 4],
    /// The protocol's type code for each column.
    pub types: Vec<u8>,
}

impl Server {
    /// The statement must not have parameters.
    pub async fn select(&mut self, sql: &str) -> Result<OpenSelect> {
        let connection = &mut self.connection;
        let statement = connection.prepare(sql).await?.to_le_bytes();
        let execute = execute_header(statement);
        connection.packets.send_command(&execute).await?;
        connection.packets.timeout = FIRST_ROW_TIMEOUT;
        let _count = connection.next_in_list().await?;
        let mut types = Vec::new();
        while let Some(definition) = connection.next_in_list().await? {
            types.push(column_type(definition)?);
        }
        Ok(OpenSelect { statement, types })
    }

    /// Passes rows to `take` for as long as it returns true, and until more than `row_bytes` of an incomplete row have
    /// arrived. Returns whether the result has ended.
    pub async fn take_rows(
        &mut self,
        select: &OpenSelect,
        row_bytes: usize,
        mut take: impl FnMut(&[u8]) -> bool,
    ) -> Result<bool> {
        let packets = &mut self.connection.packets;
        loop {
            match packets.buffered()? {
                None => match packets.unread_bytes() > row_bytes {
                    true => return Ok(false),
                    false => packets.fill().await?,
                },
                Some(row @ [0x00, ..]) if take(row) => {}
                Some([0x00, ..]) => {
                    packets.release();
                    return Ok(false);
                }
                Some([0xfe, ..]) => break,
                Some(other) => return Err(MysqlError::from_packet(other)),
            }
        }
        packets.timeout = READ_TIMEOUT;
        let close = [&[COM_STMT_CLOSE], &select.statement[..]].concat();
        packets.send_command(&close).await?;
        Ok(true)
    }
}

/// Reads the type from a column definition. It follows six names, a length, a character set and a width.
fn column_type(definition: &[u8]) -> Result<u8> {
    let mut reader = Reader::new(definition);
    for _ in 0..6 {
        reader.packed_bytes()?;
    }
    reader.take(7)?;
    Ok(reader.u8()?)
}
