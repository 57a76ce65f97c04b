//! Why `tail` stops early.

use std::io;

use crate::error_code::{Coded, ErrorCode};
use crate::kafka::BrokerError;
use towpath_core::format::RegistryError;

pub type Result<T, E = TailError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum TailError {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Broker(#[from] BrokerError),
    #[error(
        "no record has come from partition {1} of {0}; see that the brokers are up, or raise --timeout"
    )]
    Silent(String, i32),
    #[error("cannot decode the records: {0}")]
    Registry(#[from] RegistryError),
    #[error("cannot watch for signals and a closed pipe: {0}")]
    Watch(io::Error),
    #[error("cannot write to stdout: {0}")]
    Stdout(#[from] io::Error),
}

impl Coded for TailError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Usage(..) => ErrorCode::Argument,
            Self::Broker(error) => error.code(),
            Self::Silent(..) => ErrorCode::KafkaUnreachable,
            Self::Registry(error) => error.code(),
            Self::Watch(..) => ErrorCode::ResourceLimit,
            Self::Stdout(..) => ErrorCode::Stdout,
        }
    }
}
