//! Why a sink stops.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::file::ArchiveError;
use super::mysql::TargetError;
use crate::error_code::{Coded, CodedError, ErrorCode};
use crate::kafka::BrokerError;
use crate::mysql::Address;
use crate::state::encoding;
use towpath_core::format::{FormatError, Oversized, RegistryError, SubjectSchema};
use towpath_core::model::SourcePosition;
use towpath_core::route::RouteError;

const SKIP_REMEDY: &str = "to go on without this transaction, set skip_transactions to";

pub type Result<T, E = SinkError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum SinkError {
    #[error("cannot send the transaction at {position}: {cause} ({SKIP_REMEDY} {position})")]
    Format {
        position: SourcePosition,
        cause: Box<FormatError>,
    },
    #[error(
        "cannot send a copied row: {0} (to go on without the copy, run `towpath backfill --cancel`)"
    )]
    Copied(FormatError),
    #[error(
        "a message of {size} bytes for {} in the transaction at {position} is over the limit of {limit}; raise the topic's \
         max.message.bytes (and max_message_bytes, if set), or set dead_letter_dir to dead-letter it",
        record
    )]
    Oversized {
        position: SourcePosition,
        record: Box<Oversized>,
        size: usize,
        limit: usize,
    },
    #[error(
        "the transaction at {position}, of {log_bytes} bytes in the log, outgrows the limit of {limit} bytes for a message at \
         {record}; raise the topic's max.message.bytes (and max_message_bytes, if set), set split_transactions to send it \
         in parts, or set dead_letter_dir to dead-letter it"
    )]
    Unsplit {
        position: SourcePosition,
        record: Box<Oversized>,
        log_bytes: u64,
        limit: usize,
    },
    #[error("cannot send {}: {cause}", match position {
        Some(position) => format!("the transaction at {position}"),
        None => "a record".into(),
    })]
    Schema {
        /// `None` for a copied row or a heartbeat.
        position: Option<SourcePosition>,
        schema: Arc<SubjectSchema>,
        cause: RegistryError,
    },
    #[error("cannot write the dead letter {}: {cause}; check the directory's permissions and free space", path.display())]
    DeadLetter { path: PathBuf, cause: io::Error },
    #[error("cannot write to stdout: {0}; the position is saved as far as it was written")]
    Stdout(io::Error),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    Kafka(#[from] BrokerError),
    #[error(
        "the transaction at {position} takes longer to send than the {} ms that a Kafka transaction may last; raise the Kafka \
         property transaction.timeout.ms (and the broker's transaction.max.timeout.ms), or get past it with --delivery \
         at-least-once ({SKIP_REMEDY} {position})",
        timeout.as_millis()
    )]
    TransactionTimeout {
        position: SourcePosition,
        timeout: Duration,
        /// Whether Kafka also took no records for a part of that time.
        stalled: bool,
    },
    #[error("the state in the topic {topic} {cause}")]
    State {
        topic: String,
        cause: encoding::FormatError,
    },
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(
        "cannot listen for Canal clients on {address}: {cause}; stop the server that has this port, or choose another address in --sink"
    )]
    Listen { address: Address, cause: io::Error },
    #[error(transparent)]
    Route(RouteError),
    #[error("towpath has a defect in a format, described above; the saved position is sound")]
    EncoderPanic,
    #[error("cannot start the sink: {0}")]
    Setup(CodedError),
    #[error("the sink was used before its checkpoint was loaded; report this as a bug")]
    NoSession,
}

/// The transactions after the last acknowledged checkpoint, one of which has made the sink fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suspects {
    /// The one at this position, unless an earlier one fails first.
    UpTo(SourcePosition),
    /// One of the next so many.
    Next(u64),
    /// One of the next so many, or a row of the table that is being copied. Such a row does not come again at the same
    /// place: the log may overtake it, and a snapshot begins anew.
    NextOrCopied(u64),
}

impl SinkError {
    pub fn setup(cause: impl Coded) -> Self {
        Self::Setup(CodedError::of(cause))
    }

    /// For a thread or a runtime that cannot be started.
    pub fn no_resources(cause: io::Error) -> Self {
        Self::Setup(ErrorCode::ResourceLimit.error(cause))
    }

    pub fn defect(cause: impl std::fmt::Display) -> Self {
        Self::Setup(ErrorCode::Defect.error(cause))
    }

    /// Present if one transaction is at fault, so that those before it can still be delivered.
    pub fn suspects(&self) -> Option<Suspects> {
        match self {
            Self::Format { position, .. }
            | Self::Oversized { position, .. }
            | Self::Unsplit { position, .. } => Some(Suspects::UpTo(position.clone())),
            Self::Schema {
                position,
                cause: RegistryError::Rejected(_),
                ..
            } => position.clone().map(Suspects::UpTo),
            Self::Target(TargetError::InGroup {
                transactions,
                has_copied_rows,
                ..
            }) => Some(match has_copied_rows {
                true => Suspects::NextOrCopied(*transactions),
                false => Suspects::Next(*transactions),
            }),
            _ => None,
        }
    }
}

impl Coded for SinkError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Format { cause, .. } => cause.code(),
            Self::Schema { cause, .. } => cause.code(),
            Self::State { cause, .. } => cause.code(),
            Self::Copied(error) => error.code(),
            Self::Archive(error) => error.code(),
            Self::Kafka(error) => error.code(),
            Self::Target(error) => error.code(),
            Self::Route(error) => error.code(),
            Self::Setup(error) => error.code(),
            Self::Oversized { .. } | Self::Unsplit { .. } => ErrorCode::MessageTooLarge,
            Self::DeadLetter { .. } => ErrorCode::Disk,
            Self::Stdout(..) => ErrorCode::Stdout,
            Self::TransactionTimeout { .. } => ErrorCode::TransactionTimeout,
            Self::Listen { .. } => ErrorCode::Listen,
            Self::EncoderPanic | Self::NoSession => ErrorCode::Defect,
        }
    }
}
