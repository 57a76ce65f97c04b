//! The state directory. Chunks are written before the checkpoint that names them, and removed after it no longer does.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::catalog::StoredCatalog;
use super::encoding::{self, FormatError, Stored};
use super::{Checkpoint, Progress};
use crate::durable;
use crate::error_code::{Coded, ErrorCode};
use towpath_core::schema::Catalog;

const CHECKPOINT: &str = "checkpoint.json";
const CATALOG: &str = "catalog";
const LOCK: &str = "lock";
/// Written after the first checkpoint, so that a checkpoint that went missing is not taken for a first start.
const STARTED: &str = "started";
/// How often a catalog is read, while a running pipeline keeps replacing it.
const MAX_PEEKS: u32 = 50;
/// `status` holds the lock for an instant, and a killed process needs a moment to let go.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error("cannot use {}: {cause}; check the state directory's permissions and free space", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the state directory {} is in use by another towpath; stop it, or give this pipeline its own --state-dir", .0.display())]
    InUse(PathBuf),
    #[error("the state in {} {cause}", path.display())]
    Format { path: PathBuf, cause: FormatError },
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> StateError {
    move |cause| StateError::Io {
        path: path.into(),
        cause,
    }
}

fn unreadable(path: &Path) -> impl FnOnce(FormatError) -> StateError {
    move |cause| StateError::Format {
        path: path.into(),
        cause,
    }
}

/// Where a merged source has its seed, its repair requests and its large transactions.
pub fn source_directory(state_directory: &Path, name: &str) -> PathBuf {
    state_directory.join("sources").join(name)
}

pub struct StateDirectory {
    path: PathBuf,
    /// What the files hold, so that nothing is written while nothing changes.
    saved: Option<Checkpoint>,
    catalog: StoredCatalog,
    /// Whether an earlier process, or a save that failed, may have left chunks that `catalog` does not name.
    may_have_leftovers: bool,
    _lock: File,
}

impl StateDirectory {
    pub fn lock(path: &Path) -> Result<Self, StateError> {
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path.join(CATALOG))
            .map_err(at(path))?;
        let lock_path = path.join(LOCK);
        let lock = File::options()
            .create(true)
            .append(true)
            .open(&lock_path)
            .map_err(at(&lock_path))?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match lock.try_lock() {
                Ok(()) => {
                    return Ok(Self {
                        path: path.into(),
                        saved: None,
                        catalog: StoredCatalog::default(),
                        may_have_leftovers: true,
                        _lock: lock,
                    });
                }
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(LOCK_TIMEOUT / 50)
                }
                Err(TryLockError::WouldBlock) => return Err(StateError::InUse(path.into())),
                Err(TryLockError::Error(cause)) => return Err(at(&lock_path)(cause)),
            }
        }
    }

    /// The id of the user whose runs use the directory.
    pub fn user(path: &Path) -> Option<u32> {
        let metadata = fs::metadata(path.join(LOCK)).or_else(|_| fs::metadata(path));
        Some(metadata.ok()?.uid())
    }

    pub fn is_in_use(path: &Path) -> bool {
        File::open(path.join(LOCK))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Reads without the lock, for a look at a pipeline that may be running.
    pub fn peek(path: &Path) -> Result<Option<Progress>, StateError> {
        Ok(read_stored(path)?.map(|stored| stored.progress))
    }

    /// As `peek`, for the catalog.
    pub fn peek_catalog(path: &Path) -> Result<Option<Arc<Catalog>>, StateError> {
        let mut tries = 0;
        while let Some(stored) = read_stored(path)? {
            let chunks = stored.catalog.clone();
            let error = match read_catalog(path, stored) {
                Ok((checkpoint, _)) => return Ok(Some(checkpoint.catalog)),
                Err(error) => error,
            };
            // A running pipeline may have replaced the chunks meanwhile.
            tries += 1;
            if tries == MAX_PEEKS || read_stored(path)?.is_some_and(|it| it.catalog == chunks) {
                return Err(error);
            }
        }
        Ok(None)
    }

    /// As `peek`, but also makes sure that the catalog can be read.
    pub fn verify(path: &Path) -> Result<Option<Progress>, StateError> {
        // A running pipeline removes chunks as it goes, and has read them already.
        if Self::is_in_use(path) {
            return Self::peek(path);
        }
        let checked = |stored| read_catalog(path, stored).map(|(it, _)| it.progress);
        read_stored(path)?.map(checked).transpose()
    }

    pub fn load(&mut self) -> Result<Option<Checkpoint>, StateError> {
        if self.saved.is_none()
            && let Some(stored) = read_stored(&self.path)?
        {
            let (checkpoint, catalog) = read_catalog(&self.path, stored)?;
            (self.saved, self.catalog) = (Some(checkpoint), catalog);
        }
        Ok(self.saved.clone())
    }

    pub fn save(&mut self, checkpoint: &Checkpoint) -> Result<(), StateError> {
        let is_same = |saved: &Checkpoint| {
            Arc::ptr_eq(&saved.catalog, &checkpoint.catalog)
                && saved.progress == checkpoint.progress
        };
        if self.saved.as_ref().is_some_and(is_same) {
            return Ok(());
        }
        let had_leftovers = std::mem::replace(&mut self.may_have_leftovers, true);
        let chunks = self.path.join(CATALOG);
        let catalog = self
            .write_catalog(&checkpoint.catalog)
            .map_err(at(&chunks))?;
        let stored = catalog.with(&checkpoint.progress);
        let path = self.path.join(CHECKPOINT);
        let write = || {
            durable::replace(&path, &stored.encode()?)?;
            durable::sync_directory(&self.path)?;
            File::options()
                .create(true)
                .append(true)
                .open(self.path.join(STARTED))
        };
        write().map_err(at(&path))?;
        match had_leftovers {
            true => self.remove_chunks_except(&catalog),
            false => (self.catalog.unused_by(&catalog))
                .for_each(|id| _ = fs::remove_file(chunks.join(id))),
        }
        (self.saved, self.catalog) = (Some(checkpoint.clone()), catalog);
        self.may_have_leftovers = false;
        Ok(())
    }

    fn write_catalog(&self, catalog: &Arc<Catalog>) -> io::Result<StoredCatalog> {
        let (directory, mut has_written) = (self.path.join(CATALOG), false);
        let stored = self.catalog.updated(catalog, |chunk| {
            has_written = true;
            durable::replace(&directory.join(&chunk.id), &chunk.bytes)
        })?;
        if has_written {
            durable::sync_directory(&directory)?;
        }
        Ok(stored)
    }

    /// A leftover wastes only space, so failures are ignored.
    fn remove_chunks_except(&self, wanted: &StoredCatalog) {
        for entry in fs::read_dir(self.path.join(CATALOG))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = entry.file_name().to_string_lossy().into_owned();
            if encoding::is_chunk_id(name.trim_end_matches(".new")) && !wanted.uses(&name) {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn read_stored(directory: &Path) -> Result<Option<Stored>, StateError> {
    let path = directory.join(CHECKPOINT);
    let started = directory.join(STARTED).exists();
    match read_if_present(&path)? {
        Some(bytes) => Stored::decode(&bytes).map(Some).map_err(unreadable(&path)),
        None if started => Err(missing(&path)),
        None => Ok(None),
    }
}

fn read_catalog(
    directory: &Path,
    stored: Stored,
) -> Result<(Checkpoint, StoredCatalog), StateError> {
    // This error names the file.
    let (directory, mut failure) = (directory.join(CATALOG), None);
    let read = StoredCatalog::read(stored, |id| {
        let path = directory.join(id);
        let bytes = read_if_present(&path).and_then(|it| it.ok_or_else(|| missing(&path)));
        bytes.map_err(|error| encoding::damaged(failure.insert(error)))
    });
    read.map_err(|cause| failure.unwrap_or_else(|| unreadable(&directory)(cause)))
}

fn missing(path: &Path) -> StateError {
    unreadable(path)(FormatError::Damaged("the file is missing".into()))
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, StateError> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(at(path)),
    }
}

impl Coded for StateError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Io { .. } => ErrorCode::Disk,
            Self::InUse(..) => ErrorCode::InUse,
            Self::Format { cause, .. } => cause.code(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use towpath_core::model::{TableName, Versioning};
    use towpath_core::schema::Lookup;

    #[test]
    fn version_1_opens_whole_and_survives_a_save() {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v1");
        let copy = tempfile::tempdir().unwrap();
        let mut directory = StateDirectory::lock(copy.path()).unwrap();
        for file in [CHECKPOINT, "catalog/297cc94222223f66d34c2663863532af"] {
            fs::copy(fixture.join(file), copy.path().join(file)).unwrap();
        }
        let Checkpoint { progress, catalog } = directory.load().unwrap().unwrap();
        assert_eq!(progress.cursor.position.to_string(), "binlog.000002:1483");
        assert_eq!(progress.cursor.gtids, "0-23403-9".parse().ok());
        assert_eq!(progress.counters.commit_ts, 471_383_575_887_872_002);
        assert_eq!(progress.prepared[0].before.position.offset, 638);
        assert_eq!(
            (
                progress.gaps[0].to.offset,
                progress.skips.latest[0].position.offset
            ),
            (379, 379)
        );
        let table = |name| catalog.table(&TableName::new("shop", name));
        let (Lookup::Known(orders), Lookup::Known(audit), Lookup::Unknown(_)) =
            (table("orders"), table("audit"), table("old"))
        else {
            panic!("the catalog lacks a table");
        };
        assert_eq!(
            (orders.primary_key(), &orders.columns[2].labels[1][..]),
            (vec![0], "größer")
        );
        assert_eq!(audit.versioning, Some(Versioning::Implicit));

        directory
            .save(&Checkpoint {
                progress: progress.clone(),
                catalog: Arc::new((*catalog).clone()),
            })
            .unwrap();
        drop(directory);
        let again = StateDirectory::lock(copy.path())
            .unwrap()
            .load()
            .unwrap()
            .unwrap();
        assert_eq!((again.progress, again.catalog), (progress, catalog));
    }
}
