//! Text queries on a logged-in connection.

use std::str::FromStr;

use super::login::log_in;
use super::packet::Packets;
use super::{Address, Credentials, MysqlError, Result, session};
use towpath_core::binlog::Reader;

pub(super) const COM_QUERY: u8 = 0x03;
const COM_QUIT: u8 = 0x01;
const NULL: u8 = 0xfb;

pub type Row = Vec<Option<Vec<u8>>>;

pub struct Connection {
    pub(super) packets: Packets,
}

impl Connection {
    pub async fn open(address: &Address, credentials: &Credentials) -> Result<Self> {
        let packets = log_in(address, credentials).await?;
        let mut connection = Self { packets };
        let all = session::together();
        if connection.first_answer(&[&all]).await?.is_none() {
            for setting in session::singly() {
                connection.first_answer(&[&setting]).await?;
            }
        }
        Ok(connection)
    }

    /// Sends COM_QUIT, which keeps "aborted connection" out of the server's log.
    pub async fn close(mut self) {
        _ = self.packets.send_command(&[COM_QUIT]).await;
    }

    /// As `close`, for code that cannot wait.
    pub fn close_now(self) {
        self.packets.send_last(&[COM_QUIT]);
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.query_bytes(sql.as_bytes()).await
    }

    /// Runs SQL that is in the session's character set.
    pub async fn query_bytes(&mut self, sql: &[u8]) -> Result<Vec<Row>> {
        self.command(&[&[COM_QUERY], sql].concat()).await
    }

    /// Tries each variant of a statement, because servers differ. Returns `None` if the server refuses them all.
    pub async fn first_answer(&mut self, variants: &[&str]) -> Result<Option<Vec<Row>>> {
        for sql in variants {
            match self.query(sql).await {
                Err(error @ MysqlError::Server { .. }) if !error.is_transient() => {}
                answer => return answer.map(Some),
            }
        }
        Ok(None)
    }

    /// One row for each server that this one replicates from. `None` if the account may not see them.
    pub async fn upstreams(&mut self) -> Result<Option<Vec<Row>>> {
        self.first_answer(&["SHOW REPLICA STATUS", "SHOW SLAVE STATUS"])
            .await
    }

    /// One row for each connected replica. `None` if the account may not see them.
    pub async fn downstreams(&mut self) -> Result<Option<Vec<Row>>> {
        self.first_answer(&["SHOW REPLICAS", "SHOW SLAVE HOSTS"])
            .await
    }

    /// Runs a query that the server may refuse, for example for a missing privilege. A refusal gives no rows.
    pub(super) async fn query_if_allowed(&mut self, sql: &str) -> Result<Vec<Row>> {
        match self.query(sql).await {
            Err(error) if !error.is_transient() => Ok(Vec::new()),
            rows => rows,
        }
    }

    pub async fn query_row(&mut self, sql: &str) -> Result<Row> {
        let row = self.query(sql).await?.pop();
        row.ok_or_else(|| MysqlError::Protocol(format!("{sql} returned no row")))
    }

    /// Passes on each row as it comes, for a result that may be too large to hold.
    pub async fn for_each_row(&mut self, sql: &str, mut take: impl FnMut(Row)) -> Result<()> {
        let parse = |packet: &[u8]| parse_row(packet).map(&mut take);
        self.for_each_raw_row(sql, parse).await
    }

    /// As `for_each_row`, with each row as the server sent it.
    pub(super) async fn for_each_raw_row(
        &mut self,
        sql: &str,
        take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        (self.for_each_packet(&[&[COM_QUERY], sql.as_bytes()].concat(), take)).await
    }

    pub(super) async fn command(&mut self, command: &[u8]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let add = |packet: &[u8]| parse_row(packet).map(|row| rows.push(row));
        self.for_each_packet(command, add).await?;
        Ok(rows)
    }

    async fn for_each_packet(
        &mut self,
        command: &[u8],
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.packets.send_command(command).await?;
        if matches!(self.next_in_list().await?, None | Some([0x00, ..])) {
            return Ok(());
        }
        // Callers know their columns, so skip the column definitions.
        while self.next_in_list().await?.is_some() {}
        while let Some(packet) = self.next_in_list().await? {
            take(packet)?;
        }
        Ok(())
    }

    pub(super) async fn next_in_list(&mut self) -> Result<Option<&[u8]>> {
        match self.packets.receive().await? {
            packet @ [0xff, ..] => Err(MysqlError::from_packet(packet)),
            packet @ [0xfe, ..] if packet.len() < 9 => Ok(None),
            packet => Ok(Some(packet)),
        }
    }
}

pub(super) fn parse_row(packet: &[u8]) -> Result<Row> {
    let mut reader = Reader::new(packet);
    let mut row = Row::new();
    while let Some(&first) = reader.rest().first() {
        row.push(if first == NULL {
            reader.u8().map(|_| None)?
        } else {
            Some(reader.packed_bytes()?.to_vec())
        });
    }
    Ok(row)
}

/// One column of a result. NULL reads as empty text.
pub fn field<T: FromStr>(row: &Row, index: usize) -> Result<T> {
    let bytes = row.get(index).and_then(Option::as_deref);
    let text = String::from_utf8_lossy(bytes.unwrap_or_default());
    text.parse().map_err(|_| {
        MysqlError::Protocol(format!("a query returned the unexpected value {text:?}"))
    })
}

/// One value in the result of SHOW VARIABLES.
pub(super) fn variable(rows: &[Row], name: &str) -> Option<String> {
    let is_named = |row: &&Row| field::<String>(row, 0).is_ok_and(|it| it == name);
    field(rows.iter().find(is_named)?, 1).ok()
}
