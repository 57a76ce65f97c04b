//! Errors that stop the whole comparison. An error that concerns one table is in that table's report.

use std::path::PathBuf;
use std::sync::Arc;

use crate::error_code::{Coded, ErrorCode};
use crate::kafka::BrokerError;
use crate::mysql::MysqlError;
use crate::state::StateError;
use towpath_core::format::{OutputError, RegistryError};

pub type Result<T, E = VerifyError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error(
        "verify reads a Kafka topic; give the pipeline's --config, or its --sink kafka://HOST:PORT"
    )]
    NoKafka,
    #[error("the source has no table {0:?} that this account can see; write DATABASE.TABLE")]
    NoSuchTable(String),
    #[error("the pipeline does not follow {0:?}; see its --include and --exclude")]
    NotFollowed(String),
    #[error(
        "the pipeline follows no table that this account can see; see its --include and --exclude"
    )]
    NoTables,
    #[error("there is no saved state in {}; give the pipeline's --config, --name or --state-dir", .0.display())]
    NoState(PathBuf),
    #[error("the state belongs to the pipeline {0:?}; give its --config or --name")]
    OtherPipeline(String),
    #[error(
        "the pipeline last read {0}, and that server answers at none of the source's addresses; give the pipeline's \
         --source, and after a failover run this again once the pipeline has followed"
    )]
    OtherServer(String),
    #[error(
        "the pipeline reads {saved}, but these settings have {given}; give the pipeline's --config or all of its \
         sources, and let it start with a new source first"
    )]
    OtherSources { saved: String, given: String },
    #[error("the source {0}: {1}")]
    InSource(Arc<str>, Box<Self>),
    #[error(
        "the topics hold over {0} statements that create, empty, drop or rename tables; narrow --include to the tables to verify"
    )]
    TooManyStatements(usize),
    #[error(
        "cannot use a file in the state directory: {0}; run this as the pipeline's user, and check the free space"
    )]
    Disk(#[from] std::io::Error),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Source(#[from] MysqlError),
    #[error(transparent)]
    Kafka(#[from] BrokerError),
}

impl VerifyError {
    /// `name` is as in `Settings::merged_as`.
    pub(super) fn in_source(self, name: Option<&Arc<str>>) -> Self {
        match name {
            Some(name) => Self::InSource(name.clone(), self.into()),
            None => self,
        }
    }

    pub fn is_bad_usage(&self) -> bool {
        matches!(
            self,
            Self::NoKafka
                | Self::NoSuchTable(_)
                | Self::NotFollowed(_)
                | Self::OtherPipeline(_)
                | Self::OtherSources { .. }
                | Self::Output(_)
        )
    }
}

impl Coded for VerifyError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::NoKafka
            | Self::OtherPipeline(..)
            | Self::OtherServer(..)
            | Self::OtherSources { .. } => ErrorCode::OtherSettings,
            Self::NoSuchTable(..) | Self::NotFollowed(..) | Self::NoTables => {
                ErrorCode::NoSuchTable
            }
            Self::NoState(..) => ErrorCode::NoState,
            Self::TooManyStatements(..) => ErrorCode::TooManyStatements,
            Self::Disk(..) => ErrorCode::Disk,
            Self::InSource(_, error) => error.code(),
            Self::Output(error) => error.code(),
            Self::Registry(error) => error.code(),
            Self::State(error) => error.code(),
            Self::Source(error) => error.code(),
            Self::Kafka(error) => error.code(),
        }
    }
}
