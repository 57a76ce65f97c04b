//! Why applying stops, or starts again from the target's checkpoint.

use crate::error_code::{Coded, CodedError, ErrorCode};
use crate::mysql::MysqlError;
use crate::state::encoding::FormatError;
use towpath_core::binlog::DecodeError;
use towpath_core::model::{SourcePosition, TableName};

pub type Result<T, E = TargetError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    /// A lost connection, a deadlock, a restart, a target that is read-only.
    #[error("{0}")]
    Interrupted(String),
    /// Something failed among transactions that were applied together.
    #[error("{cause}")]
    InGroup {
        transactions: u64,
        has_copied_rows: bool,
        cause: Box<Self>,
    },
    #[error("a row is missing or in the way")]
    Unexpected,
    #[error("the target answered with error {code}: {message}")]
    Server { code: u16, message: String },
    #[error("cannot use the target: {0}")]
    Unusable(CodedError),
    #[error(
        "the target {0}, so what is applied would come back as new changes; choose another --sink, or end that replication"
    )]
    Loop(String),
    #[error("the state in {table} on the target {cause}")]
    State {
        table: TableName,
        cause: FormatError,
    },
    #[error(
        "{table} on the target has no row with {key}; restore the row, or set sink_safe_mode to write it anew"
    )]
    Missing { table: TableName, key: String },
    #[error(
        "{table} on the target has no row with {key}, and the log holds only a part of it; restore the row, and set \
         binlog_row_image=FULL on the source"
    )]
    MissingAndPartial { table: TableName, key: String },
    #[error(
        "the row with {key} conflicts with one that {table} on the target has ({cause}); correct the target, or set \
         sink_safe_mode to overwrite it"
    )]
    Conflict {
        table: TableName,
        key: String,
        cause: Box<Self>,
    },
    #[error("{table} does not take the row with {key}: {cause}; correct the target")]
    Rejected {
        table: TableName,
        key: String,
        cause: Box<Self>,
    },
    #[error("{table} on the target {problem}")]
    Table { table: TableName, problem: String },
    #[error(
        "the DDL on {table} failed: {cause}; correct the target, or make the change there by hand and skip it"
    )]
    Ddl { table: TableName, cause: Box<Self> },
    #[error(
        "{0} takes its rows from a table that is not followed or not yet copied, so the target lacks them; skip the \
         transaction, drop the table on the target and copy it with `towpath backfill`; it is incomplete until the copy ends"
    )]
    UnfollowedRows(TableName),
    #[error(
        "the shards {} and {} of {table} conflict: {what}; change one to agree with the other and copy it with `towpath \
         backfill`, or leave it out with --exclude. If all shards are to get this change, wait until they have, drop \
         {table} on the target and copy them all; it is incomplete until the copy ends",
        shards[0], shards[1]
    )]
    ShardDefinitions {
        table: TableName,
        shards: Box<[String; 2]>,
        what: String,
    },
    #[error(
        "the shard {shard} {what}, which {table} cannot follow; once all shards have the change, drop {table} on the target \
         and copy them all with `towpath backfill`; it is incomplete until the copy ends"
    )]
    ShardChange {
        table: TableName,
        shard: String,
        what: String,
    },
    #[error(
        "the row with {key} of the shard {} conflicts in {table} with a row of {}, or with an outdated row ({cause}); to \
         keep both, set shard_column and shard_in_key, drop {table} on the target and copy its shards with `towpath \
         backfill`, which leaves it incomplete until the copy ends; to keep the later one, set sink_safe_mode",
        shards[0], shards[1]
    )]
    ShardKeys {
        table: TableName,
        key: String,
        shards: Box<[String; 2]>,
        cause: Box<Self>,
    },
    #[error(
        "the DDL on {0} moves a partition's rows into or out of a shard, and they are not in the log; skip the transaction, \
         delete the rows that moved on the target, and copy both tables with `towpath backfill`"
    )]
    ShardExchange(TableName),
    #[error(
        "the rename to {0} moves rows into or out of a table that several sources share; skip the transaction, delete those \
         rows under their old name on the target, and copy {0} with `towpath backfill`"
    )]
    ShardRename(TableName),
    #[error("the source may show a ? for a character beyond U+FFFF among the members of {0:?}")]
    GarbledMembers(String),
    #[error(
        "the source's database {new:?} is followed, and sink_rename_database gives its name to {old:?}; leave it out with \
         --exclude, or rename it too"
    )]
    TakenName { old: String, new: String },
    #[error(
        "the DDL converts a column to or from TIMESTAMP in the time zone {0}, which the target lacks; load its time zone \
         tables or give it the source's system zone, or make the change there by hand and skip it"
    )]
    OtherZone(String),
    #[error(
        "a value or statement of {size} bytes is over the target's max_allowed_packet of {limit}; raise that setting"
    )]
    TooLarge { size: usize, limit: usize },
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error(
        "cannot apply the transaction at {position}: {cause} (to go on without this transaction, set skip_transactions to {position})"
    )]
    At {
        position: SourcePosition,
        cause: Box<Self>,
    },
    #[error(
        "cannot apply a table's copy: {0} (to go on without the copy, run `towpath backfill --cancel`)"
    )]
    Copying(Box<Self>),
}

impl TargetError {
    pub(super) fn has_code(&self, codes: &[u16]) -> bool {
        matches!(self, Self::Server { code, .. } if codes.contains(code))
    }

    /// Adds context, except to errors that the current work did not cause.
    pub(super) fn within(self, context: impl FnOnce(Box<Self>) -> Self) -> Self {
        match self {
            Self::Interrupted(_) | Self::Loop(_) => self,
            cause => context(Box::new(cause)),
        }
    }
}

impl From<MysqlError> for TargetError {
    fn from(error: MysqlError) -> Self {
        /// A cluster's node that is not ready or is leaving, a statement to be prepared again, a failed certification.
        const TRANSIENT: [u16; 4] = [1047, 1615, 3100, 3101];
        /// The server, its sessions, its engine or a database is read-only, as during a switchover.
        const READ_ONLY: [u16; 5] = [1290, 1792, 1836, 1874, 3989];
        match error {
            _ if error.is_transient() => Self::Interrupted(error.to_string()),
            MysqlError::Server { code, .. }
                if TRANSIENT.contains(&code) || READ_ONLY.contains(&code) =>
            {
                Self::Interrupted(error.to_string())
            }
            MysqlError::Server { code, message } => Self::Server { code, message },
            MysqlError::Tls(cause) => Self::Unusable(ErrorCode::ServerTls.error(format!(
                "TLS failed: {cause}; check sink_tls and the certificates"
            ))),
            MysqlError::Protocol(cause) => Self::Unusable(ErrorCode::ServerProtocol.error(
                format!("{cause}; check that --sink names a MySQL-compatible server"),
            )),
            other => Self::Unusable(CodedError::of(other)),
        }
    }
}

impl Coded for TargetError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::InGroup { cause, .. } | Self::At { cause, .. } | Self::Copying(cause) => {
                cause.code()
            }
            Self::State { cause, .. } => cause.code(),
            Self::Unusable(error) => error.code,
            Self::Interrupted(..) => ErrorCode::TargetInterrupted,
            Self::Server { .. } => ErrorCode::ServerError,
            Self::Loop(..) => ErrorCode::TargetLoop,
            Self::Unexpected | Self::Missing { .. } | Self::Conflict { .. } => ErrorCode::TargetRow,
            Self::MissingAndPartial { .. } => ErrorCode::PartialImage,
            Self::Rejected { .. } | Self::Table { .. } => ErrorCode::TargetTable,
            Self::Ddl { .. } | Self::GarbledMembers(..) => ErrorCode::TargetDdl,
            Self::UnfollowedRows(..) | Self::ShardExchange(..) | Self::ShardRename(..) => {
                ErrorCode::TargetLacksRows
            }
            Self::ShardDefinitions { .. } | Self::ShardChange { .. } => ErrorCode::ShardDefinitions,
            Self::ShardKeys { .. } => ErrorCode::ShardKeys,
            Self::TakenName { .. } => ErrorCode::TargetNameTaken,
            Self::OtherZone(..) => ErrorCode::TargetTimeZone,
            Self::TooLarge { .. } => ErrorCode::TargetPacket,
            Self::Decode(..) => ErrorCode::Undecodable,
        }
    }
}
