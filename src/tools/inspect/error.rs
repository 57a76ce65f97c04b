//! Why an inspection stops.

use std::io;
use std::path::{Path, PathBuf};

use crate::error_code::{Coded, ErrorCode};
use crate::schema_dump::DumpError;
use crate::sink::file::ArchiveError;
use towpath_core::binlog::DecodeError;
use towpath_core::format::{FormatError, RegistryError};
use towpath_core::model::Position;

pub(super) type Result<T, E = InspectError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error("{0}")]
    Usage(String),
    #[error("cannot read {}: {}; check the path and its permissions", .0.display(), .1)]
    Read(PathBuf, io::Error),
    #[error("{} {}", .0.display(), .1)]
    BadFile(PathBuf, String),
    #[error(
        "the log is damaged at {0}: {1}; all before it is shown. Restore the file, or give the files after it"
    )]
    Damaged(Position, DecodeError),
    /// Becomes `Damaged` where the position is known.
    #[error(transparent)]
    Undecodable(#[from] DecodeError),
    #[error("cannot print the transaction at {0}: {1} (--exclude or --from gets past it)")]
    Format(Position, Box<FormatError>),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error("cannot read the archive: {0}")]
    Registry(RegistryError),
    #[error("cannot write to stdout: {0}")]
    Stdout(#[from] io::Error),
}

impl From<DumpError> for InspectError {
    fn from(error: DumpError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl InspectError {
    pub(super) fn bad_file(path: &Path, why: impl ToString) -> Self {
        Self::BadFile(path.into(), why.to_string())
    }

    pub(super) fn at(self, position: impl FnOnce() -> Position) -> Self {
        match self {
            Self::Undecodable(cause) => Self::Damaged(position(), cause),
            other => other,
        }
    }
}

pub(super) fn reading(path: &Path) -> impl FnOnce(io::Error) -> InspectError {
    move |cause| InspectError::Read(path.into(), cause)
}

impl Coded for InspectError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Usage(..) => ErrorCode::Argument,
            Self::Read(..) => ErrorCode::UnreadableFile,
            Self::BadFile(..) => ErrorCode::BadInputFile,
            Self::Damaged(..) | Self::Undecodable(..) => ErrorCode::LogDamaged,
            Self::Format(_, error) => error.code(),
            Self::Archive(error) => error.code(),
            Self::Registry(error) => error.code(),
            Self::Stdout(..) => ErrorCode::Stdout,
        }
    }
}
