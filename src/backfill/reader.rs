//! Reads a live table: a range of keys, a list of keys, or all of it. It takes no lock and knows nothing of the log.

use std::sync::Arc;

use super::method::Method;
use super::query::{self, Rows, row_key};
use crate::mysql::{Address, Credentials, MysqlError, OpenSelect, Server, field};
use towpath_core::binlog::{DecodeError, Reader};
use towpath_core::copied::{CopiedRows, CopyPlan, PackedRow, Piece};
use towpath_core::model::sql::quote_table;
use towpath_core::model::{Table, TableName};
use towpath_core::schema::{Catalog, ConditionError, SqlCondition, live};

/// About the size of a batch from the log.
const PIECE_BYTES: usize = 128 << 10;
/// Limits the encoded size of one piece in a verbose format.
const PIECE_ROWS: usize = 1000;
/// Limits how long one statement runs when rows are tiny.
pub(super) const MAX_ROWS: usize = 50_000;

/// Makes the server send values as they are stored. The lock wait timeout is below `READ_TIMEOUT`, so that waiting for
/// a schema change does not look like a dead connection. `SqlCondition` relies on this `sql_mode`.
const SESSION: &str = "SET character_set_results = binary, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', \
    lock_wait_timeout = 10, net_write_timeout = 86400, sql_big_selects = 1, sql_buffer_result = 0, \
    sql_quote_show_create = 1, max_sort_length = 16384, sort_buffer_size = 8388608";

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Source(#[from] MysqlError),
    /// The definition differs from the server's, or a value cannot be decoded.
    #[error(transparent)]
    Values(#[from] DecodeError),
    #[error(
        "it has no key by which to read it in chunks, and its engine would hold up every write to it for the whole \
         read; raise backfill_chunk_size above its size, or convert it to InnoDB, which blocks its writes while it is rebuilt"
    )]
    WouldLock,
    #[error(transparent)]
    Condition(#[from] ConditionError),
    #[error("it is too large to be read before its turn")]
    TooLargeAhead,
}

/// The server's errors about columns, syntax, rights, tables, collations, functions and overflow. They quote only SQL.
const QUOTE_NO_ROW: [u16; 8] = [1054, 1064, 1142, 1143, 1146, 1267, 1305, 1690];

impl ReadError {
    /// For the state and the status. A function in a condition may fail with a message that quotes a hidden value.
    pub fn without_row_values(&self) -> String {
        match self {
            Self::Source(MysqlError::Server { code, .. }) if !QUOTE_NO_ROW.contains(code) => {
                format!(
                    "the server answered with error {code}, and a SELECT with the same condition shows why"
                )
            }
            other => other.to_string(),
        }
    }
}

/// A read stops at the row that reaches either limit.
#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: usize,
    pub rows: usize,
    /// It stops before a row of which more than this has arrived.
    pub row_bytes: usize,
}

impl Limit {
    pub const NONE: Self = Self::of_bytes(usize::MAX);

    pub const fn of_bytes(bytes: usize) -> Self {
        Self {
            bytes,
            rows: usize::MAX,
            row_bytes: usize::MAX,
        }
    }

    pub(super) const fn without_rows(self) -> Self {
        Self {
            rows: usize::MAX,
            ..self
        }
    }
}

/// Rows of one result set, in order.
#[derive(Debug)]
pub struct Chunk {
    pub plan: Arc<CopyPlan>,
    pub pieces: Vec<Piece>,
    /// False if the read stopped at its `Limit`. `TableReader::more` returns the rest.
    pub ends_result: bool,
}

impl Chunk {
    pub fn rows(&self) -> usize {
        self.pieces.iter().map(|piece| piece.rows).sum()
    }

    pub fn bytes(&self) -> usize {
        self.pieces.iter().map(|piece| piece.bytes.len()).sum()
    }

    /// Returns each piece as a `format::RowSource`.
    pub fn sources(&self) -> impl Iterator<Item = CopiedRows<'_>> {
        self.pieces.iter().map(|piece| CopiedRows {
            plan: &self.plan,
            bytes: &piece.bytes,
        })
    }

    /// The last row's key, for `Rows::Range`.
    pub fn bookmark(&self, key: &[usize]) -> Result<Option<PackedRow>, DecodeError> {
        let last = self.pieces.last().and_then(|piece| piece.entries().last());
        last.map(|row| self.plan.bookmark(row, key)).transpose()
    }

    /// Returns the piece to add the next row to, and starts a new one if the last is full.
    pub(super) fn open_piece(&mut self) -> &mut Piece {
        let is_full = |piece: &Piece| piece.bytes.len() >= PIECE_BYTES || piece.rows >= PIECE_ROWS;
        if self.pieces.last().is_none_or(is_full) {
            let expected = self.pieces.last().map_or(0, |last| last.bytes.len());
            self.pieces.push(Piece {
                bytes: Vec::with_capacity((expected + expected / 8).min(2 * PIECE_BYTES)),
                rows: 0,
            });
        }
        let last = self.pieces.len() - 1;
        &mut self.pieces[last]
    }
}

/// A table's `SHOW CREATE TABLE` text and statistics.
#[derive(Debug)]
pub struct Description {
    pub create_table: String,
    pub estimated_rows: u64,
    /// Whether a SELECT blocks writes while it runs, as in an engine without transactions.
    pub locks_for_reads: bool,
    /// Zero if the server has no estimate.
    row_bytes: usize,
}

impl Description {
    /// About how many rows have this size.
    pub(super) fn rows_in(&self, bytes: usize) -> usize {
        bytes.checked_div(self.row_bytes).unwrap_or(0).min(MAX_ROWS)
    }
}

/// Reads over one connection, which is reopened after an error or an unfinished result. It refuses any server other
/// than the first that it connected to.
pub struct TableReader {
    address: Address,
    credentials: Credentials,
    identity: Option<String>,
    server: Option<Server>,
    unfinished: Option<(Server, OpenSelect, Arc<CopyPlan>)>,
}

impl TableReader {
    /// If `identity` is given, only the server with that `ServerFacts::identity` is accepted.
    pub fn new(address: &Address, credentials: &Credentials, identity: Option<&str>) -> Self {
        Self {
            address: address.clone(),
            credentials: credentials.clone(),
            identity: identity.map(Into::into),
            server: None,
            unfinished: None,
        }
    }

    /// Returns a new reader for the same server, not yet connected.
    pub fn another(&self) -> Self {
        Self::new(&self.address, &self.credentials, self.identity.as_deref())
    }

    /// Returns the connection, for other queries such as `log_end` and `await_visible`. Call `disconnect` if one fails.
    pub async fn server(&mut self) -> Result<&mut Server, MysqlError> {
        let server = self.take_server().await?;
        Ok(self.server.insert(server))
    }

    pub fn disconnect(&mut self) {
        (self.server, self.unfinished) = (None, None);
    }

    pub fn is_connected(&self) -> bool {
        self.server.is_some()
    }

    pub fn has_open_result(&self) -> bool {
        self.unfinished.is_some()
    }

    pub async fn close(mut self) {
        if let Some(server) = self.server.take() {
            server.close().await;
        }
    }

    /// Runs one SELECT, so the rows come from one consistent view.
    pub async fn read(
        &mut self,
        table: &Arc<Table>,
        rows: Rows<'_>,
        limit: Limit,
    ) -> Result<Chunk, ReadError> {
        self.read_where(table, rows, None, limit).await
    }

    /// As `read`, for those of the rows that meet the condition.
    pub(super) async fn read_where(
        &mut self,
        table: &Arc<Table>,
        rows: Rows<'_>,
        condition: Option<&SqlCondition>,
        limit: Limit,
    ) -> Result<Chunk, ReadError> {
        (self.read_columns(table, table, rows, condition, limit)).await
    }

    /// The `Chunk::bookmark` of one row. No other column is read, so that skipping rows is cheap.
    pub(super) async fn key(
        &mut self,
        table: &Table,
        row: Rows<'_>,
    ) -> Result<Option<PackedRow>, ReadError> {
        let columns = row_key(table).into_iter();
        let key = Arc::new(Table {
            columns: columns.map(|at| table.columns[at].clone()).collect(),
            ..table.clone()
        });
        let chunk = self
            .read_columns(table, &key, row, None, Limit::NONE)
            .await?;
        Ok(chunk.bookmark(&Vec::from_iter(0..key.columns.len()))?)
    }

    async fn read_columns(
        &mut self,
        table: &Table,
        selected: &Arc<Table>,
        rows: Rows<'_>,
        condition: Option<&SqlCondition>,
        limit: Limit,
    ) -> Result<Chunk, ReadError> {
        let mut server = self.take_server().await?;
        let sql = query::select(
            table,
            &selected.columns,
            rows,
            condition,
            server.facts.version,
        )?;
        let select = server.select(&sql).await?;
        let plan = Arc::new(CopyPlan::compile(selected, &select.types)?);
        self.unfinished = Some((server, select, plan));
        self.more(limit).await
    }

    /// Continues an unfinished result. Any other call discards that result.
    pub async fn more(&mut self, limit: Limit) -> Result<Chunk, ReadError> {
        let (mut server, select, plan) = (self.unfinished.take())
            .ok_or_else(|| MysqlError::Protocol("no result is open".into()))?;
        let mut chunk = Chunk {
            plan: plan.clone(),
            pieces: Vec::new(),
            ends_result: false,
        };
        let (mut bytes, mut rows) = (0, 0);
        let take = |row: &[u8]| {
            chunk.open_piece().push(row);
            bytes += row.len() + size_of::<u32>();
            rows += 1;
            bytes < limit.bytes && rows < limit.rows
        };
        chunk.ends_result = server.take_rows(&select, limit.row_bytes, take).await?;
        match chunk.ends_result {
            true => self.server = Some(server),
            false => self.unfinished = Some((server, select, plan)),
        }
        Ok(chunk)
    }

    pub async fn describe(&mut self, name: &TableName) -> Result<Description, MysqlError> {
        let mut server = self.take_server().await?;
        let of_table = format!("SHOW CREATE TABLE {}", quote_table(name));
        let create_table = field(&server.query_row(&of_table).await?, 1)?;
        let estimate = server.query(&query::estimate(name)).await?;
        self.server = Some(server);
        let estimated_rows = estimate.first().and_then(|row| field(row, 0).ok());
        Ok(Description {
            create_table,
            estimated_rows: estimated_rows.unwrap_or(0),
            row_bytes: estimate.first().map_or(0, |row| field(row, 2).unwrap_or(0)),
            locks_for_reads: (estimate.first())
                .is_some_and(|row| field::<String>(row, 1).is_ok_and(|it| it == "NO")),
        })
    }

    pub async fn method(&mut self, table: &Table) -> Result<Method, MysqlError> {
        let mut server = self.take_server().await?;
        let method = Method::choose(&mut server, table).await?;
        self.server = Some(server);
        Ok(method)
    }

    pub async fn count(&mut self, name: &TableName) -> Result<u64, ReadError> {
        let mut server = self.take_server().await?;
        // For COUNT(*), MySQL 8 starts several threads, which costs more than all else for a small table.
        let sql = format!("SELECT COUNT(NULLIF(1, 0)) FROM {}", quote_table(name));
        // Unlike a plain query, this may take minutes.
        let (select, mut count) = (server.select(&sql).await?, Ok(0));
        let take = |row: &[u8]| {
            // A header and a bitmap of NULLs come first.
            count = Reader::new(row.get(2..).unwrap_or_default()).u64();
            true
        };
        server.take_rows(&select, usize::MAX, take).await?;
        self.server = Some(server);
        Ok(count?)
    }

    /// Uses new connections, because this reader's connection does not convert text.
    pub async fn catalog(&mut self) -> Result<Catalog, MysqlError> {
        let (mut server, mut other) = (self.connect().await?, self.connect().await?);
        let catalog = server.catalog(&mut other).await?;
        tokio::join!(server.close(), other.close());
        Ok(catalog)
    }

    async fn connect(&mut self) -> Result<Server, MysqlError> {
        let server = Server::open(&self.address, &self.credentials).await?;
        let found = &server.facts.identity;
        if self.identity.get_or_insert_with(|| found.clone()) != found {
            let cause = "another server now answers at this address";
            return Err(std::io::Error::other(cause).into());
        }
        Ok(server)
    }

    async fn take_server(&mut self) -> Result<Server, MysqlError> {
        self.unfinished = None;
        if let Some(server) = self.server.take() {
            return Ok(server);
        }
        let mut server = self.connect().await?;
        let version = server.facts.version;
        let unlimited = match version.is_mariadb() {
            true => "max_statement_time",
            false => "max_execution_time",
        };
        server.query(&format!("{SESSION}, {unlimited} = 0")).await?;
        let isolation = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY";
        server.query(isolation).await?;
        if let Some(preparation) = live::preparation(version) {
            server.query(preparation).await?;
        }
        Ok(server)
    }
}
