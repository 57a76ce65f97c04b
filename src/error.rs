//! Why a pipeline fails. Each message names the cause and the remedy. `supervisor/policy.rs` decides what happens next.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::backfill::CopyError;
use crate::error_code::{Coded, ErrorCode};
use crate::kafka::BrokerError;
use crate::mysql::MysqlError;
use crate::settings::Settings;
use crate::sink::SinkError;
use crate::sink::file::ArchiveError;
use crate::sink::mysql::TargetError;
use crate::source::SourceError;
use crate::state::StateError;
use crate::state::ownership::OwnershipError;
use crate::zookeeper::ZooKeeperError;
use towpath_core::model::{Position, SourcePosition};

pub type Result<T, E = PipelineError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum PipelineError {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Ownership(#[from] OwnershipError),
    #[error(transparent)]
    Sink(#[from] SinkError),
    #[error(transparent)]
    ZooKeeper(#[from] ZooKeeperError),
    #[error(transparent)]
    Copy(#[from] CopyError),
    #[error(transparent)]
    Merge(#[from] MergeError),
    #[error("source {name}: {cause}")]
    InSource {
        name: Arc<str>,
        cause: Box<PipelineError>,
    },
    #[error("no source answers")]
    NoSourceAnswers,
    /// A command that cannot be carried out.
    #[error("{0}")]
    Refused(String),
    #[error(
        "cannot read on from {position}: {cause}. The position is not proved gone, so nothing is skipped. If another replica or \
         towpath uses server id {server_id}, give each its own server_id; if the log is damaged, restore it or use `towpath position set`"
    )]
    DumpKeepsFailing {
        position: Position,
        server_id: u32,
        cause: MysqlError,
    },
    /// It ends a term, and never the pipeline.
    #[error("giving way to any standby, as this instance cannot go on: {0}")]
    GivingWay(Box<PipelineError>),
    #[error("cannot read a large transaction back from the state directory: {0}; check its disk")]
    SpillRead(io::Error),
    #[error("the state directory {} belongs to the user with id {owner}, who could not use what this user writes; run this as that user", path.display())]
    AnotherUser { path: PathBuf, owner: u32 },
    #[error(
        "the sink has not answered for {0} s, so the change may not be saved; check --sink, and try again"
    )]
    StoreTimeout(u64),
    #[error(
        "cannot replay from {position}: {cause}; choose a later --from, such as earliest, and copy what is older with `towpath backfill`"
    )]
    ReplayLost { position: Position, cause: String },
    #[error(
        "the topic already has records, and its consumers drop a commit_ts that does not rise, so they would drop either this \
         replay or the pipeline's records; replay to a new --topic, or stop the pipeline and move it back with `towpath position set`"
    )]
    ReplayAmongRecords,
    #[error("--until names {0}, which is not a position in this server's log; correct it")]
    BadEnd(Position),
    #[error(
        "--until names {0} in the log of a server that another has replaced; give the end in the new server's log, or as a time"
    )]
    EndOnOtherServer(Position),
    #[error(
        "the transaction at {position} has {what}; {remedy}, and set {setting} to continue (or skip_transactions to {position}) to go on without it"
    )]
    Hazard {
        position: SourcePosition,
        what: String,
        remedy: &'static str,
        setting: &'static str,
    },
}

impl PipelineError {
    /// Names the merged source that `settings` are of, unless the error is of the whole pipeline.
    pub fn in_source(self, settings: &Settings) -> Self {
        match (self, settings.merged_as.clone()) {
            (error @ (Self::Sink(_) | Self::ZooKeeper(_) | Self::SpillRead(_)), _)
            | (error, None) => error,
            (cause, Some(name)) => Self::InSource {
                name,
                cause: Box::new(cause),
            },
        }
    }
}

/// The settings and the saved sources do not fit together.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(
        "this pipeline's state is that of a merge of {0}; give each source that it still reads as --merge NAME=mysql://..."
    )]
    NotMerging(String),
    #[error(
        "this pipeline has read {0} so far, and no merged source has that address; list it with --merge or as a standby, or give \
         the merge its own --name and --state-dir"
    )]
    NoHeir(String),
    #[error(
        "the source {name}, last read at {address}, is not in the settings; list it again and run `towpath retire {name}`, which \
         reads it to its end, or give up what is unread with `towpath retire {name} --now`"
    )]
    Missing { name: Arc<str>, address: String },
    #[error(
        "{address} has been read as the source {name}, and is now listed for {other}; give it its earlier name"
    )]
    Renamed {
        name: Arc<str>,
        address: String,
        other: Arc<str>,
    },
    #[error(
        "the sources {0} and {1} are the same server, whose changes would be sent twice; list it once"
    )]
    SameServer(Arc<str>, Arc<str>),
    #[error(
        "Canal has left one cursor in ZooKeeper, which does not say where each server goes on; run `towpath import canal`, or \
         choose a start with --from {0}=POSITION"
    )]
    CanalCursor(Arc<str>),
    #[error(
        "the state directory has an imported position, and it does not say which source it is for; run once with that source \
         alone, and then add the others"
    )]
    ImportedForOne,
    #[error("say which source the position is for, as NAME=POSITION; the sources are {0}")]
    WhichSource(String),
}

impl From<MysqlError> for PipelineError {
    fn from(error: MysqlError) -> Self {
        Self::Source(error.into())
    }
}

impl From<BrokerError> for PipelineError {
    fn from(error: BrokerError) -> Self {
        Self::Sink(error.into())
    }
}

impl From<TargetError> for PipelineError {
    fn from(error: TargetError) -> Self {
        Self::Sink(error.into())
    }
}

impl From<ArchiveError> for PipelineError {
    fn from(error: ArchiveError) -> Self {
        Self::Sink(error.into())
    }
}

impl Coded for PipelineError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Source(error) => error.code(),
            Self::State(error) => error.code(),
            Self::Ownership(error) => error.code(),
            Self::Sink(error) => error.code(),
            Self::ZooKeeper(error) => error.code(),
            Self::Copy(error) => error.code(),
            Self::Merge(error) => error.code(),
            Self::InSource { cause, .. } | Self::GivingWay(cause) => cause.code(),
            Self::NoSourceAnswers => ErrorCode::ServerUnreachable,
            Self::Refused(..) => ErrorCode::CommandRefused,
            Self::DumpKeepsFailing { .. } => ErrorCode::DumpRefused,
            Self::SpillRead(..) => ErrorCode::Disk,
            Self::AnotherUser { .. } => ErrorCode::OtherUser,
            Self::StoreTimeout(..) => ErrorCode::SinkStalled,
            Self::ReplayAmongRecords => ErrorCode::ReplayAmongRecords,
            Self::ReplayLost { .. } | Self::BadEnd(..) | Self::EndOnOtherServer(..) => {
                ErrorCode::BadBound
            }
            Self::Hazard { .. } => ErrorCode::ChangesNotLogged,
        }
    }
}

impl Coded for MergeError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::NotMerging(..)
            | Self::NoHeir(..)
            | Self::Missing { .. }
            | Self::Renamed { .. } => ErrorCode::SourcesChanged,
            Self::SameServer(..) => ErrorCode::SameServer,
            Self::CanalCursor(..) => ErrorCode::CanalCursor,
            Self::ImportedForOne | Self::WhichSource(..) => ErrorCode::WhichSource,
        }
    }
}
