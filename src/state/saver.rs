//! The locked state directory of a running command. It is written off the thread that reads the source.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use tokio::time::Instant;

use super::{Acknowledged, Checkpoint, StateDirectory, StateError};
use crate::error_code::ErrorCode;
use crate::retry::FailureLog;
use crate::threads::unblock;

/// Returns the checkpoint to save, if there is one.
pub type ChooseCheckpoint = Box<dyn FnOnce() -> Option<Checkpoint> + Send>;

/// A locked state directory.
#[async_trait(?Send)]
pub trait Disk {
    fn load(&self) -> Result<Option<Checkpoint>, StateError>;

    /// Saves run one at a time, and each chooses when its turn comes. So a slow save cannot put an older checkpoint
    /// over a newer one. After a failure, the directory holds the old checkpoint or the new one.
    async fn save(&self, choose: ChooseCheckpoint) -> Result<(), StateError>;
}

#[async_trait(?Send)]
impl Disk for Arc<Mutex<StateDirectory>> {
    fn load(&self) -> Result<Option<Checkpoint>, StateError> {
        self.lock().unwrap_or_else(PoisonError::into_inner).load()
    }

    async fn save(&self, choose: ChooseCheckpoint) -> Result<(), StateError> {
        let directory = self.clone();
        let save = move || {
            let mut directory = directory.lock().unwrap_or_else(PoisonError::into_inner);
            choose().map_or(Ok(()), |checkpoint| directory.save(&checkpoint))
        };
        unblock(save).await
    }
}

#[async_trait(?Send)]
impl Disk for RefCell<Option<Checkpoint>> {
    fn load(&self) -> Result<Option<Checkpoint>, StateError> {
        Ok(self.borrow().clone())
    }

    async fn save(&self, choose: ChooseCheckpoint) -> Result<(), StateError> {
        self.replace_with(|earlier| choose().or(earlier.take()));
        Ok(())
    }
}

pub struct Saver {
    disk: Box<dyn Disk>,
    pub acknowledged: Acknowledged,
    cache_failures: RefCell<FailureLog>,
    /// Since when each write of the cache has failed, or one has not returned.
    pub uncached_since: Cell<Option<Instant>>,
}

impl Saver {
    pub fn lock(path: &Path, acknowledged: Acknowledged) -> Result<Self, StateError> {
        let directory = Arc::new(Mutex::new(StateDirectory::lock(path)?));
        Ok(Self::on(Box::new(directory), acknowledged))
    }

    /// Stands in for a directory that holds this checkpoint.
    pub fn in_memory(checkpoint: Option<Checkpoint>) -> Self {
        Self::on(Box::new(RefCell::new(checkpoint)), Acknowledged::default())
    }

    pub fn on(disk: Box<dyn Disk>, acknowledged: Acknowledged) -> Self {
        Self {
            disk,
            acknowledged,
            cache_failures: RefCell::default(),
            uncached_since: Cell::new(None),
        }
    }

    pub fn load(&self) -> Result<Option<Checkpoint>, StateError> {
        self.disk.load()
    }

    /// For a checkpoint that no unacknowledged record comes before.
    pub async fn save(&self, checkpoint: Checkpoint) -> Result<(), StateError> {
        self.disk.save(Box::new(move || Some(checkpoint))).await
    }

    pub async fn save_acknowledged(&self) -> Result<(), StateError> {
        let acknowledged = self.acknowledged.clone();
        self.disk
            .save(Box::new(move || acknowledged.latest()))
            .await
    }

    /// As `save_acknowledged`, where the sink has the checkpoint too. A failure is then only reported.
    pub async fn cache_acknowledged(&self) {
        self.cache_by(self.save_acknowledged()).await;
    }

    /// As `save`, for a checkpoint that the store has too.
    pub async fn cache(&self, checkpoint: Checkpoint) {
        self.cache_by(self.save(checkpoint)).await;
    }

    async fn cache_by(&self, save: impl Future<Output = Result<(), StateError>>) {
        let since = self.uncached_since.get().unwrap_or_else(Instant::now);
        self.uncached_since.set(Some(since));
        let outcome = save.await;
        self.uncached_since.set(outcome.is_err().then_some(since));
        let mut failures = self.cache_failures.borrow_mut();
        match outcome {
            Ok(()) if failures.clear() => tracing::info!("the position is being cached again"),
            Ok(()) => {}
            Err(error) => failures.report(
                ErrorCode::Disk,
                format!("the position is safe in its store, but not cached: {error}"),
            ),
        }
    }
}
