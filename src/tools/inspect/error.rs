//! Why an inspection stops.

use std::io;
use std::path::{Path, PathBuf};

use crate::error_code::{Coded, ErrorCode};
use crate::mysql::MysqlError;
use crate::schema_dump::DumpError;
use crate::sink::file::ArchiveError;
use crate::source::SourceError;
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
    #[error("cannot read the server: {0}")]
    Server(Box<SourceError>),
    /// A pipeline would retry, so the cause has no remedy of its own.
    #[error("cannot read the server: {0}; check its address and that it is up, and try again")]
    Unreachable(Box<MysqlError>),
    #[error("cannot undo the transaction at {0}: {1}. No SQL is printed")]
    CannotUndo(Position, String),
    #[error(
        "cannot keep the script in a temporary file: {0}; set TMPDIR to a directory with room for it"
    )]
    TemporaryFile(io::Error),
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

impl From<SourceError> for InspectError {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::Server(cause) if cause.is_transient() => Self::Unreachable(cause.into()),
            other => Self::Server(other.into()),
        }
    }
}

pub(super) fn reading(path: &Path) -> impl FnOnce(io::Error) -> InspectError {
    move |cause| match cause.downcast::<SourceError>() {
        Ok(of_server) => of_server.into(),
        Err(cause) => InspectError::Read(path.into(), cause),
    }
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
            Self::Server(error) => error.code(),
            Self::Unreachable(error) => error.code(),
            Self::CannotUndo(..) => ErrorCode::CannotUndo,
            Self::TemporaryFile(..) => ErrorCode::Disk,
            Self::Stdout(..) => ErrorCode::Stdout,
        }
    }
}
