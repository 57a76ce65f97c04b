//! Why the log cannot be read on. Each message names the cause and the remedy.

use std::io;

use crate::error_code::{Coded, ErrorCode};
use crate::mysql::MysqlError;
use crate::schema_dump::DumpError;
use towpath_core::binlog::DecodeError;
use towpath_core::model::{GtidSet, Position, TableName};

pub type Result<T, E = SourceError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error(transparent)]
    Server(#[from] MysqlError),
    #[error(
        "the log is damaged at {position}: {cause}; restore the file, or move past it with `towpath position set`, which loses the changes between"
    )]
    Damaged {
        position: Position,
        cause: DecodeError,
    },
    #[error("cannot hold a large transaction in the state directory: {0}; make room there")]
    SpillWrite(io::Error),
    #[error(
        "the position {position} is lost: {cause}; to go on with a gap, set --on-position-lost to latest, earliest or backfill, or use `towpath position set`"
    )]
    PositionLost { position: Position, cause: String },
    #[error(
        "cannot resume at {position}: {cause}; restore the server's log, or choose a new start with `towpath position set`, which can skip or repeat changes"
    )]
    CannotResume { position: Position, cause: String },
    #[error(
        "cannot resume at {position}: {cause}. This follows a restore from a backup, or a crash that lost the end of the log; \
         consumers may hold changes that the server no longer has. `towpath position set {restart}` goes on with all that \
         it has logged since. Then run `towpath verify`, or copy the tables again"
    )]
    Diverged {
        position: Position,
        cause: String,
        restart: String,
    },
    #[error(
        "cannot resume at {position}: {cause}. Go back to a server that has the log, or choose a start on this one with \
         `towpath position set`; `earliest` sends all that it has"
    )]
    CannotFailOver { position: Position, cause: String },
    #[error(
        "cannot resume at {position}: {address} is another server, there are no GTIDs to find the place by, and going back by \
         time would send changes twice. Set failover_repeats to allow that, or choose the place with `towpath position set`"
    )]
    RewindRefused { position: Position, address: String },
    #[error(
        "the saved state belongs to server {saved}, and {found} is unrelated to it; correct --source, list the old address as a standby if this is a failover, or use another --state-dir"
    )]
    UnrelatedSource { saved: String, found: String },
    #[error(
        "server {address} lacks transactions that were already read: {missing}; let it catch up, go back to a server that has them, or accept the difference with `towpath position set`"
    )]
    ServerBehind { address: String, missing: GtidSet },
    #[error("cannot start there: {0}")]
    BadStart(String),
    #[error(
        "cannot name the columns of {table} at {position}: {why}. Save its CREATE TABLE of that time in a file, and run \
         `towpath position set {position} --schema FILE`, or give --schema to a replay or a first run. Or leave the table out \
         with --exclude, start after its last schema change with `towpath position set`, or set skip_transactions to {position}; binlog_row_metadata=FULL prevents this for new rows"
    )]
    UnknownTable {
        table: TableName,
        position: Position,
        why: String,
    },
    #[error(transparent)]
    SchemaFile(#[from] DumpError),
    #[error(
        "the schema file is wrong for {table}, as {why}; give the definition as it was at {position}, or leave the table out \
         with --exclude"
    )]
    WrongSchemaFile {
        table: TableName,
        position: Position,
        why: String,
    },
    #[error(
        "the schema file may be wrong for {table}, as {why}; give the definition as it was at {position}, or if you are sure \
         that this is it, add --schema-trusted"
    )]
    UnprovenSchemaFile {
        table: TableName,
        position: Position,
        why: String,
    },
    #[error(
        "the rows of {table} at {position} do not fit its known definition: {why}. It was probably changed with sql_log_bin=0; \
         `towpath position set {position}` reads the definitions from the server again. If these rows are from before \
         the change, add --schema FILE with the table's CREATE TABLE of that time, or give it to a replay or a first run"
    )]
    StaleTable {
        table: TableName,
        position: Position,
        why: String,
    },
    #[error(
        "XA transaction {id} commits at {position}, but the server no longer has its prepared rows; to go on without them, set skip_transactions to {position}"
    )]
    PreparedRowsGone { id: String, position: Position },
}

impl SourceError {
    /// For a server that changed while we were reading from it. It is treated as a lost connection.
    pub fn interrupted(cause: &'static str) -> Self {
        Self::Server(io::Error::other(cause).into())
    }

    /// Whether the log cannot be read at this place. Another place may still work.
    pub(super) fn is_unreadable(&self) -> bool {
        matches!(
            self,
            Self::Damaged { .. } | Self::Server(MysqlError::DumpRefused { .. })
        )
    }
}

impl Coded for SourceError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Server(error) => error.code(),
            Self::Damaged { .. } => ErrorCode::LogDamaged,
            Self::SpillWrite(..) => ErrorCode::Disk,
            Self::PositionLost { .. } => ErrorCode::PositionLost,
            Self::CannotResume { .. } => ErrorCode::CannotResume,
            Self::Diverged { .. } => ErrorCode::Diverged,
            Self::CannotFailOver { .. } => ErrorCode::CannotFailOver,
            Self::RewindRefused { .. } => ErrorCode::FailoverRepeats,
            Self::UnrelatedSource { .. } => ErrorCode::UnrelatedSource,
            Self::ServerBehind { .. } => ErrorCode::ServerBehind,
            Self::BadStart(..) => ErrorCode::BadBound,
            Self::UnknownTable { .. } => ErrorCode::UnknownTable,
            Self::SchemaFile(error) => error.code(),
            Self::WrongSchemaFile { .. } | Self::UnprovenSchemaFile { .. } => {
                ErrorCode::WrongSchemaFile
            }
            Self::StaleTable { .. } => ErrorCode::StaleTable,
            Self::PreparedRowsGone { .. } => ErrorCode::PreparedRowsGone,
        }
    }
}
