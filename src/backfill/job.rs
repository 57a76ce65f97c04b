//! One read of the source between two watermarks. It runs as a task, concurrently with the stream.

use std::sync::Arc;

use super::method::{Method, Snapshot};
use super::query::{Rows, row_key};
use super::reader::{Chunk, Description, Limit, ReadError, TableReader};
use super::search::{Rest, Search};
use crate::mysql::{Result, field};
use crate::state::Backfill;
use towpath_core::copied::PackedRow;
use towpath_core::model::sql::quote_table;
use towpath_core::model::{Cursor, Position, Table, TableName};
use towpath_core::schema::{Catalog, SqlCondition};

/// A larger table is not counted at the end of its copy, because that one statement would run for too long.
pub const MAX_COUNTED_ROWS: u64 = 1_000_000;

/// The LIMIT for a range that should have this many rows. It leaves room for new rows and for uneven keys.
pub fn limit_for(rows: usize) -> usize {
    rows + rows / 4 + 1
}

pub struct Range {
    pub table: Arc<Table>,
    pub after: Option<PackedRow>,
    /// The range's highest key, if another range begins after it.
    pub until: Option<PackedRow>,
    /// The highest key to copy. If it is `None`, it is looked up after the rows, unless they were the last.
    pub last: Option<PackedRow>,
    /// How many rows to select, or with a condition to examine.
    pub limit: usize,
    /// Whether to count the table's rows, if this turns out to be the last range.
    pub counts: bool,
}

pub enum Job {
    /// Reads the definition of a table that is unknown or wrong in the catalog.
    Define(TableName),
    /// Reads the data for the start marker of a copy, at which a consumer may clear its copy of the table. Unless
    /// `limit` is zero, it also reads the first range, so that a small table takes one read.
    Announce {
        table: Arc<Table>,
        limit: usize,
    },
    Range(Range),
    /// Finds the key that is `rows` rows after `after`. Any key would be right, so it needs no watermarks.
    Split {
        table: Arc<Table>,
        index: String,
        after: PackedRow,
        last: PackedRow,
        rows: usize,
    },
    /// Reads the rows of the first keys in `TableCopy::moved`.
    Moved(Arc<Table>, Vec<PackedRow>),
    Repair {
        table: Arc<Table>,
        keys: Vec<PackedRow>,
        /// Each of these is sent as deleted, unless the table has a row with the same key and `topic_key`.
        rows: Vec<PackedRow>,
        topic_key: Vec<usize>,
        /// As in `RepairOptions`.
        former_shard: Option<String>,
        /// The offset in the request file after these rows.
        end: u64,
    },
    /// Reads the first rows of a table from one snapshot. With the window's changes, the snapshot equals the table at
    /// the high watermark. From there, the stream must not pass a change to the table until the last row is sent.
    ///
    /// Without a unique key, the window must have no change to the table, and this also reads the start marker. For a
    /// table that changes too much, `holds` blocks the stream from the low watermark instead. Nothing is lost then, but
    /// a change between the low watermark and the snapshot is both in the copy and sent after it.
    Whole {
        table: Arc<Table>,
        has_unique_key: bool,
        holds: bool,
    },
    /// Reads the next rows of that snapshot.
    More(Arc<Table>),
}

impl Job {
    pub fn name(&self) -> &TableName {
        match self {
            Self::Define(name) => name,
            Self::Announce { table, .. }
            | Self::Range(Range { table, .. })
            | Self::Split { table, .. }
            | Self::Moved(table, _)
            | Self::Repair { table, .. }
            | Self::Whole { table, .. }
            | Self::More(table) => &table.name,
        }
    }

    pub fn table(&self) -> Option<&Arc<Table>> {
        match self {
            Self::Define(_) => None,
            Self::Announce { table, .. }
            | Self::Range(Range { table, .. })
            | Self::Split { table, .. }
            | Self::Moved(table, _)
            | Self::Repair { table, .. }
            | Self::Whole { table, .. }
            | Self::More(table) => Some(table),
        }
    }

    /// The columns by which the window tells rows apart.
    pub fn window_key(&self) -> Vec<usize> {
        match self {
            Self::Whole {
                has_unique_key: false,
                ..
            } => Vec::new(),
            _ => self.table().map(|it| row_key(it)).unwrap_or_default(),
        }
    }

    /// Whether this job, if it began ahead, reads what `other` would.
    pub fn serves_as(&self, other: &Self) -> bool {
        let is_alike = match (self, other) {
            (Self::Range(ours), Self::Range(theirs)) => ours.after == theirs.after,
            (Self::Announce { .. }, Self::Announce { limit, .. }) => *limit > 0,
            (Self::Whole { .. }, Self::Whole { holds, .. }) => !holds,
            _ => false,
        };
        is_alike && self.table() == other.table()
    }

    /// The condition of the copy that this job is a part of.
    pub fn condition<'a>(&self, backfill: &'a Backfill) -> Option<&'a Arc<str>> {
        let is_repair = matches!(self, Self::Repair { .. });
        backfill.condition(self.name()).filter(|_| !is_repair)
    }

    pub fn blocks_stream(&self) -> bool {
        matches!(self, Self::Whole { holds: true, .. } | Self::More(_))
    }
}

/// The result of a read. Each job sets only the fields that it reads.
#[derive(Default)]
pub struct ReadResult {
    pub catalog: Option<Catalog>,
    pub description: Option<Description>,
    pub last: Option<PackedRow>,
    /// As in `Method::Ranges`.
    pub index: Option<String>,
    pub chunk: Option<Chunk>,
    /// Whether the chunk has all rows of its range.
    pub is_complete: bool,
    /// What `Job::Split` has found, or the key at which a range with a condition was made to end.
    pub bound: Option<PackedRow>,
    /// About how many rows of that range did not meet the condition.
    pub rejected: usize,
    /// Set instead of the others, if the table cannot be read in ranges.
    pub snapshot: Option<Snapshot>,
    pub count: Option<u64>,
}

impl ReadResult {
    /// How many rows the server has read for the chunk.
    pub fn examined(&self) -> usize {
        self.chunk.as_ref().map_or(0, Chunk::rows) + self.rejected
    }
}

pub struct Reply {
    pub high: Position,
    pub threads_running: u32,
    /// An error here is never transient.
    pub found: Result<ReadResult, ReadError>,
}

pub struct ChunkRead {
    pub job: Arc<Job>,
    pub condition: Option<Arc<str>>,
    pub low: Cursor,
    /// XA transactions that committed shortly before the low watermark.
    pub xa_ids: Vec<String>,
    pub limit: Limit,
    /// The size to aim for.
    pub chunk_bytes: usize,
    /// A read before its turn leaves no snapshot open.
    pub is_ahead: bool,
}

impl ChunkRead {
    pub async fn run(&self, reader: &mut TableReader) -> Result<Reply> {
        let mut watermark = None;
        if let Job::More(_) | Job::Split { .. } = *self.job {
            watermark = Some((self.low.position.clone(), 0));
        } else {
            let server = reader.server().await?;
            server.await_visible(&self.low, &self.xa_ids).await?;
        }
        let found = match self.read(reader, &mut watermark).await {
            Err(ReadError::Source(error)) if error.is_transient() => return Err(error),
            Err(error) => {
                reader.disconnect();
                watermark = None;
                Err(error)
            }
            found => found,
        };
        let (high, threads_running) = match watermark {
            Some(watermark) => watermark,
            None => self.high_watermark(reader).await?,
        };
        Ok(Reply {
            high,
            threads_running,
            found,
        })
    }

    fn condition(&self) -> Result<Option<SqlCondition>, ReadError> {
        Ok(self.condition.as_deref().map(str::parse).transpose()?)
    }

    /// Returns the end of the log and the number of running threads.
    async fn high_watermark(&self, reader: &mut TableReader) -> Result<(Position, u32)> {
        let server = reader.server().await?;
        let high = server.log_position().await?;
        let order = high.partial_cmp(&self.low.position);
        if order.is_none_or(|it| it.is_lt()) {
            return Err(std::io::Error::other("the server's log was replaced").into());
        }
        let running = "SHOW GLOBAL STATUS LIKE 'Threads_running'";
        Ok((high, field(&server.query_row(running).await?, 1)?))
    }

    async fn read(
        &self,
        reader: &mut TableReader,
        watermark: &mut Option<(Position, u32)>,
    ) -> Result<ReadResult, ReadError> {
        let (mut found, by_bytes) = (ReadResult::default(), self.limit.without_rows());
        let condition = self.condition()?;
        let condition = condition.as_ref();
        match &*self.job {
            Job::Define(_) => found.catalog = Some(reader.catalog().await?),
            Job::Announce { table, limit } => found = self.announce(reader, table, *limit).await?,
            // Ask each time, because DDL can change the engine or the index and keep the key's columns.
            Job::Range(range) => match reader.method(&range.table).await? {
                Method::Ranges { index } => found = self.range(reader, range, index).await?,
                Method::Snapshot(snapshot) => found.snapshot = Some(snapshot),
            },
            Job::Split {
                table,
                index,
                after,
                last,
                rows,
            } => {
                let nth = Rows::Nth {
                    index,
                    after: Some(after),
                    up_to: Some(last),
                    skip: rows - 1,
                };
                found.bound = reader.key(table, nth).await?;
            }
            Job::Moved(table, keys) | Job::Repair { table, keys, .. } => {
                let limit = match keys.len() {
                    1 => Limit::NONE,
                    _ => by_bytes,
                };
                let rows = Rows::Keys(keys);
                found.chunk = Some(reader.read_where(table, rows, condition, limit).await?);
            }
            Job::Whole {
                table,
                has_unique_key,
                ..
            } => {
                let server = reader.server().await?;
                let snapshot = "START TRANSACTION WITH CONSISTENT SNAPSHOT";
                server.query(snapshot).await?;
                // Once the transaction has opened the table, DDL must wait. So the definition stays as it is at the
                // high watermark.
                let open = format!("SELECT 1 FROM {} LIMIT 1", quote_table(&table.name));
                server.query(&open).await?;
                *watermark = Some(self.high_watermark(reader).await?);
                let description = reader.describe(&table.name).await?;
                let locks = description.locks_for_reads;
                let fitting = description.rows_in(self.chunk_bytes).min(self.limit.rows);
                if self.is_ahead && description.estimated_rows > fitting as u64 {
                    return Err(ReadError::TooLargeAhead);
                }
                // The size of the result would not show how long the read takes.
                let chunk_rows = description.rows_in(self.chunk_bytes) as u64;
                if locks && condition.is_some() && description.estimated_rows > chunk_rows {
                    return Err(ReadError::WouldLock);
                }
                let limit = if locks { by_bytes } else { self.limit };
                let chunk = reader
                    .read_where(table, Rows::All, condition, limit)
                    .await?;
                if self.is_ahead && !chunk.ends_result {
                    return Err(ReadError::TooLargeAhead);
                }
                if locks && !chunk.ends_result {
                    return Err(ReadError::WouldLock);
                }
                // Such an engine has no snapshots, so the high watermark must come after the rows.
                watermark.take_if(|_| locks);
                found.description = Some(description).filter(|_| !has_unique_key);
                found.chunk = Some(chunk);
            }
            Job::More(_) => found.chunk = Some(reader.more(self.limit).await?),
        }
        let is_snapshot = matches!(*self.job, Job::Whole { .. } | Job::More(_));
        if is_snapshot && found.chunk.as_ref().is_some_and(|it| it.ends_result) {
            reader.server().await?.query("ROLLBACK").await?;
        }
        Ok(found)
    }

    async fn announce(
        &self,
        reader: &mut TableReader,
        table: &Arc<Table>,
        limit: usize,
    ) -> Result<ReadResult, ReadError> {
        let (mut found, method) = (ReadResult::default(), reader.method(table).await?);
        if let Method::Snapshot(snapshot) = &method
            && !snapshot.has_unique_key
        {
            found.snapshot = Some(snapshot.clone());
            return Ok(found);
        }
        let description = reader.describe(&table.name).await?;
        if let (Method::Ranges { index }, 1..) = (method, limit) {
            // A table that seems to fit one chunk is read whole.
            let fitting = description.rows_in(self.chunk_bytes).min(self.limit.rows);
            let fits = description.estimated_rows <= fitting as u64;
            // Without an index, the read would sort the whole table.
            if self.is_ahead && index.is_none() && !fits {
                return Err(ReadError::TooLargeAhead);
            }
            let first = Range {
                table: table.clone(),
                after: None,
                until: None,
                last: None,
                limit: if fits { fitting.max(limit) } else { limit },
                counts: description.estimated_rows <= MAX_COUNTED_ROWS && self.condition.is_none(),
            };
            found = self.range(reader, &first, index).await?;
        }
        found.description = Some(description);
        Ok(found)
    }

    async fn range(
        &self,
        reader: &mut TableReader,
        range: &Range,
        index: Option<String>,
    ) -> Result<ReadResult, ReadError> {
        let (table, mut last, mut count) = (&range.table, range.last.clone(), None);
        let (condition, after) = (self.condition()?, range.after.as_ref());
        let (mut through, mut bound, mut limit) = (index.clone(), None, range.limit);
        // Without an index in the key's order, the server reads the whole table for each range anyway.
        if let Some((condition, index)) = condition.as_ref().zip(index.as_deref()) {
            let rest = Rest {
                table,
                index,
                after,
                last: last.as_ref(),
            };
            match rest.search(reader, condition, limit).await? {
                Search::ByIndex(index) => through = index,
                Search::UpTo(key) => (bound, limit) = (key, limit_for(limit)),
            }
        }
        let rows = Rows::Range {
            index: through.as_deref(),
            after,
            up_to: bound.as_ref().or(range.until.as_ref()).or(last.as_ref()),
            limit,
        };
        let by_bytes = self.limit.without_rows();
        let chunk = (reader.read_where(table, rows, condition.as_ref(), by_bytes)).await?;
        let is_complete = chunk.ends_result && chunk.rows() < limit;
        let rejected = match is_complete && bound.is_some() {
            true => range.limit.saturating_sub(chunk.rows()),
            false => 0,
        };
        if (!is_complete || bound.is_some()) && last.is_none() {
            let index = index.as_deref();
            last = reader.key(table, Rows::Last { index }).await?;
        }
        if is_complete && range.counts && range.until.is_none() {
            count = Some(reader.count(&table.name).await?);
        }
        Ok(ReadResult {
            last,
            index,
            chunk: Some(chunk),
            is_complete,
            bound,
            rejected,
            count,
            ..ReadResult::default()
        })
    }
}
