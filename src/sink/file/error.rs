//! Why an archive cannot be used. None of these changes an acknowledged record.

use std::io;
use std::path::{Path, PathBuf};

use crate::error_code::{Coded, ErrorCode};
use crate::state::StateError;

pub const VERSION: u64 = 1;
pub const CHECKPOINT_DIRECTORY: &str = "towpath-checkpoint";

pub type Result<T, E = ArchiveError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error(
        "cannot use {}: {cause}; check the archive's permissions and free space. The next start goes on after the last \
         transaction that was synced",
        path.display()
    )]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "another program has {what} the unfinished segment {}. Nothing since the last sync is acknowledged, so the next start \
         writes that again. If the segment held earlier changes, put it back first, or give --sink a new directory. Touch a \
         segment only once a later one exists without .new",
        path.display()
    )]
    Disturbed { path: PathBuf, what: &'static str },
    #[error("the archive {} is in use by another towpath; stop it, or give this pipeline a directory of its own", .0.display())]
    InUse(PathBuf),
    #[error(
        "the archive {} has format version {version}, and this towpath reads up to {known}; run the newer towpath that wrote it",
        directory.display()
    )]
    Newer {
        directory: PathBuf,
        version: u64,
        known: u64,
    },
    #[error(
        "the archive {} {why}; it is left as it is. Restore it, or give --sink a new directory",
        directory.display()
    )]
    Damaged { directory: PathBuf, why: String },
    #[error(
        "the archive {} has the {setting} {found}, not {wanted}; set --{setting} to {found}, or give --sink a new directory",
        directory.display()
    )]
    Unlike {
        directory: PathBuf,
        setting: &'static str,
        found: String,
        wanted: String,
    },
    #[error(
        "the archive {0} belongs to the pipeline with the state directory {owner}; give this one a directory of its own. If it \
         is that pipeline, replace its state directory with a copy of {0}/{CHECKPOINT_DIRECTORY}",
        directory.display()
    )]
    Foreign { directory: PathBuf, owner: String },
}

pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> ArchiveError + use<> {
    let path = path.to_owned();
    move |cause| ArchiveError::Io { path, cause }
}

impl ArchiveError {
    pub(super) fn damaged(directory: &Path, why: impl Into<String>) -> Self {
        Self::Damaged {
            directory: directory.into(),
            why: why.into(),
        }
    }

    /// The remedies for a state directory do not fit the archive's own checkpoint.
    pub(super) fn of_checkpoint(directory: &Path, error: StateError) -> Self {
        use crate::state::encoding::FormatError::{Damaged, Newer};
        match error {
            StateError::Io { path, cause } => Self::Io { path, cause },
            StateError::InUse(_) => Self::InUse(directory.into()),

            StateError::Format {
                cause: Newer { found, known },
                ..
            } => Self::Newer {
                directory: directory.into(),
                version: found,
                known,
            },
            StateError::Format {
                cause: Damaged(why),
                ..
            } => Self::damaged(directory, format!("has a damaged checkpoint ({why})")),
        }
    }
}

impl Coded for ArchiveError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Io { .. } => ErrorCode::Disk,
            Self::Disturbed { .. } | Self::Damaged { .. } => ErrorCode::ArchiveDamaged,
            Self::InUse(..) => ErrorCode::InUse,
            Self::Newer { .. } => ErrorCode::NewerFormat,
            Self::Unlike { .. } | Self::Foreign { .. } => ErrorCode::OtherArchive,
        }
    }
}
