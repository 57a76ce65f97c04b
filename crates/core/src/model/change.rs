//! What a committed transaction consists of.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use super::{Gtid, Position, ServerVersion, SessionVariables, Table, TableName, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

/// One changed row. Each image has one value for each of the table's columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change<'a> {
    Insert {
        after: &'a [Value<'a>],
    },
    Update {
        before: &'a [Value<'a>],
        after: &'a [Value<'a>],
    },
    Delete {
        before: &'a [Value<'a>],
    },
}

impl<'a> Change<'a> {
    pub fn operation(&self) -> Operation {
        match self {
            Self::Insert { .. } => Operation::Insert,
            Self::Update { .. } => Operation::Update,
            Self::Delete { .. } => Operation::Delete,
        }
    }

    /// Returns the before image and the after image.
    #[inline]
    pub fn images(&self) -> (Option<&'a [Value<'a>]>, Option<&'a [Value<'a>]>) {
        match *self {
            Self::Insert { after } => (None, Some(after)),
            Self::Update { before, after } => (Some(before), Some(after)),
            Self::Delete { before } => (Some(before), None),
        }
    }

    /// The same change with other images.
    #[inline]
    pub fn try_map<E>(
        self,
        mut convert: impl FnMut(&'a [Value<'a>]) -> Result<&'a [Value<'a>], E>,
    ) -> Result<Self, E> {
        Ok(match self {
            Self::Insert { after } => Self::Insert {
                after: convert(after)?,
            },
            Self::Update { before, after } => Self::Update {
                before: convert(before)?,
                after: convert(after)?,
            },
            Self::Delete { before } => Self::Delete {
                before: convert(before)?,
            },
        })
    }

    #[inline]
    pub fn map(self, mut convert: impl FnMut(&'a [Value<'a>]) -> &'a [Value<'a>]) -> Self {
        let Ok(change) = self.try_map(|row| Ok::<_, Infallible>(convert(row)));
        change
    }

    /// The new row, or the removed one.
    pub fn row(&self) -> &'a [Value<'a>] {
        match *self {
            Self::Insert { after } | Self::Update { after, .. } => after,
            Self::Delete { before } => before,
        }
    }
}

/// What is known of a transaction before its first change is sent.
#[derive(Clone, Debug)]
pub struct Transaction {
    /// The name of its source, in a pipeline that merges several.
    pub source: Option<Arc<str>>,
    /// Where it starts; for XA, where its XA COMMIT starts.
    pub start: Position,
    /// The offset after its last event, in the same file.
    pub end_offset: u64,
    /// The offset of its BEGIN event, where the server writes one.
    pub begin_offset: Option<u64>,
    pub framing: Framing,
    pub gtid: Option<Gtid>,
    /// Every GTID up to and including this one. Rendered only for a format that asks for it.
    pub executed_gtids: Option<Arc<str>>,
    /// The header time of its last event, in Unix seconds.
    pub seconds: u32,
    /// The original commit time in Unix microseconds (MySQL 8 and later).
    pub commit_micros: Option<u64>,
    pub server_id: u32,
    pub thread_id: Option<u32>,
    /// The number in its XID event.
    pub xid: Option<u64>,
    /// False for DDL, which has no BEGIN and no COMMIT.
    pub has_rows: bool,
    /// Set if the rows were copied from the table. Such a transaction is in no log, and it starts and ends at the
    /// stream's current position.
    pub copy: Option<CopyKind>,
}

/// Details of the events that open and close a transaction. A copy has none, so their lengths are zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Framing {
    /// Of its BEGIN event, or else of its first event.
    pub begin_length: u32,
    pub begin_seconds: u32,
    /// Of its last event.
    pub commit_offset: u64,
    pub commit_length: u32,
    pub logical_clock: Option<LogicalClock>,
}

/// The numbers by which MySQL's replicas find the transactions that can run in parallel.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogicalClock {
    pub last_committed: u64,
    pub sequence_number: u64,
}

/// A position, with the name of its source in a merge. It is shown as settings and commands take it: `NAME=FILE:OFFSET`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourcePosition {
    pub source: Option<Arc<str>>,
    pub position: Position,
}

impl fmt::Display for SourcePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(f, "{source}={}", self.position),
            None => self.position.fmt(f),
        }
    }
}

impl Transaction {
    /// Where it starts, for messages.
    pub fn place(&self) -> SourcePosition {
        SourcePosition {
            source: self.source.clone(),
            position: self.start.clone(),
        }
    }

    /// The commit time in Unix microseconds, as precisely as the log records it.
    pub fn micros(&self) -> u64 {
        (self.commit_micros).unwrap_or(u64::from(self.seconds) * 1_000_000)
    }

    pub fn is_backfill(&self) -> bool {
        matches!(self.copy, Some(CopyKind::Backfill | CopyKind::Conditional))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyKind {
    Backfill,
    /// A backfill of the rows that meet a condition. It does not stand for the whole table.
    Conditional,
    Repair,
}

/// The start and end markers of a table's backfill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyMark {
    Start,
    End,
}

/// An event's place in the log. Inside a compressed transaction, the offset is that of the payload event.
#[derive(Clone, Debug)]
pub struct Origin {
    pub start: Position,
    pub length: u32,
    /// The header time, in Unix seconds.
    pub seconds: u32,
    pub server_id: u32,
}

/// A statement that is passed on as text: DDL, or the original SQL of the rows that follow.
#[derive(Clone, Debug)]
pub struct Statement {
    pub origin: Origin,
    pub kind: StatementKind,
    pub facts: DdlFacts,
    pub sql: String,
    /// The session's default database, or empty.
    pub default_database: String,
    /// The followed tables, or the database, that it is about, in the statement's order.
    pub targets: Vec<Target>,
    /// Present for DDL from a log.
    pub verbatim: Option<Arc<Verbatim>>,
}

/// The properties of a DDL statement that matter when it runs on another server.
/// If the parser did not understand the statement, each property that may hold is true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DdlFacts {
    /// It is `CREATE TABLE ... LIKE`.
    pub creates_like: bool,
    /// It is `ALTER TABLE ... EXCHANGE PARTITION`.
    pub exchanges_partition: bool,
    /// It gives a column a default whose value depends on the server or on chance, such as `UUID()`.
    pub has_nondeterministic_default: bool,
}

/// Everything needed to run a statement again on another server.
#[derive(Debug)]
pub struct Verbatim {
    /// In the client's character set.
    pub sql: Vec<u8>,
    pub version: ServerVersion,
    pub session: SessionVariables,
}

impl Statement {
    /// The name of each target, after its old name if it was renamed.
    pub fn names(&self) -> impl Iterator<Item = &TableName> {
        let targets = self.targets.iter();
        targets.flat_map(|target| target.renamed_from.iter().chain([&target.name]))
    }

    /// The text of a rows-query or annotate event.
    pub fn original(origin: Origin, sql: &[u8]) -> Self {
        Self {
            origin,
            kind: StatementKind::OriginalSql,
            facts: DdlFacts::default(),
            sql: String::from_utf8_lossy(sql).into_owned(),
            default_database: String::new(),
            targets: Vec::new(),
            verbatim: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatementKind {
    CreateDatabase,
    AlterDatabase,
    DropDatabase,
    CreateTable,
    AlterTable(AlterKind),
    DropTable,
    RenameTable,
    Truncate,
    CreateIndex,
    DropIndex,
    /// From a rows-query or annotate event. It has no targets.
    OriginalSql,
}

/// How Canal classifies an ALTER TABLE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AlterKind {
    AddIndex,
    DropIndex,
    Rename,
    /// Adds foreign keys or CHECK constraints.
    AddConstraint,
    /// Sets ENGINE, COMMENT or the like.
    TableOption,
    Other,
}

/// What a statement did to one table or database.
#[derive(Clone, Debug)]
pub struct Target {
    /// The name afterwards. The table part is empty for a database.
    pub name: TableName,
    pub renamed_from: Option<TableName>,
    /// The definitions before and after the statement, if they exist and are known.
    pub before: Option<Arc<Table>>,
    pub after: Option<Arc<Table>>,
    /// The default character set of a database that exists afterwards, if it is known.
    pub database_charset: Option<super::Charset>,
    /// Whether the catalog shows that IF EXISTS or IF NOT EXISTS left it as it was.
    pub is_skipped: bool,
}

impl Target {
    /// Also true if neither definition is known. Columns may still have swapped names.
    pub fn keeps_definition(&self) -> bool {
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => before.has_same_definition(after),
            (before, after) => before.is_none() && after.is_none(),
        }
    }
}
