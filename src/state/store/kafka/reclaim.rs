//! The store of at-least-once delivery to Kafka: the state directory, after it has taken back any checkpoint that
//! exactly-once delivery left in the state topic.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use crate::error::Result;
use crate::error_code::ErrorCode;
use crate::kafka::{BrokerError, Presence};
use crate::state::ownership::{self, OwnershipError};
use crate::state::store::{CheckpointStore, DirectoryStore, LookUp, Purpose, TopicState};
use crate::state::{Acknowledged, Checkpoint, Owner, Progress, Saver};

/// Enough for any broker that is up to say whether a topic exists.
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(3);

pub struct ReclaimingStore<'a> {
    pipeline: &'a str,
    /// A store reclaims at most once, so one session is enough.
    topic: Box<dyn TopicState + 'a>,
    own: DirectoryStore<'a>,
    has_reclaimed: Cell<bool>,
    /// Left by `load` for `save`, if Kafka is down at a first start.
    unfinished: Cell<Option<LookUp>>,
}

impl<'a> ReclaimingStore<'a> {
    pub fn new(pipeline: &'a str, topic: Box<dyn TopicState + 'a>, directory: &'a Path) -> Self {
        Self {
            pipeline,
            topic,
            own: DirectoryStore(directory),
            has_reclaimed: Cell::new(false),
            unfinished: Cell::new(None),
        }
    }

    /// Makes the directory the owner.
    async fn reclaim(&self, directory: &Saver, presence: Presence) -> Result<()> {
        if self.has_reclaimed.replace(true) {
            return Ok(());
        }
        let (on_disk, topic) = (directory.load()?, self.topic.name());
        if presence == Presence::Present {
            let taken = self.take_over(on_disk.as_ref()).await;
            self.topic.election().resign().await;
            if let Some(checkpoint) = taken? {
                tracing::info!("moving the position from {topic} to the state directory");
                return Ok(directory.save(checkpoint).await?);
            }
        }
        let Some(mut cache) = on_disk.filter(|it| ownership::owner(it) == Owner::Sink) else {
            return Ok(());
        };
        self.refuse_hidden(presence)?;
        tracing::warn!(
            "{topic} is gone or empty; going on from the cached position, so repeats may follow"
        );
        cache.progress.counters = cache.progress.counters.raised_past_another_copy();
        Ok(directory.save(handed_to_directory(cache)).await?)
    }

    /// The topic's checkpoint, unless it was already handed to this directory.
    async fn take_over(&self, on_disk: Option<&Checkpoint>) -> Result<Option<Checkpoint>> {
        if !self.topic.election().try_acquire().await? {
            return Err(OwnershipError::AnotherLeader(self.pipeline.into()).into());
        }
        let in_topic = self.topic.open(Acknowledged::default()).await?;
        let Some(mut found) = ownership::to_reclaim(in_topic, on_disk) else {
            return Ok(None);
        };
        if ownership::owner(&found) == Owner::Directory {
            tracing::warn!(
                "another state directory has continued this pipeline from {}; going on from there, so repeats may follow",
                found.progress.cursor.position
            );
            found.progress.counters = found.progress.counters.raised_past_another_copy();
        }
        if let Some(on_disk) = on_disk {
            if let Some(own) = ownership::passed_over(&found, on_disk) {
                tracing::warn!(
                    "{} was started without this state directory's position, {}; going on from there, so repeats may follow",
                    self.topic.name(),
                    own.progress.cursor.position
                );
                found = own;
            }
            found.progress.absorb(&on_disk.progress);
        }
        let taken = handed_to_directory(found);
        self.topic.commit(taken.clone()).await?;
        Ok(Some(taken))
    }

    /// For a directory that holds only a cache.
    fn refuse_hidden(&self, presence: Presence) -> Result<(), BrokerError> {
        match presence {
            Presence::Hidden => Err(BrokerError::Refused {
                code: ErrorCode::KafkaAcl,
                cause: format!(
                    "the position is kept in {}, which this user may not see",
                    self.topic.name()
                ),
                remedy: "start once with the rights of exactly-once delivery",
            }),
            Presence::Present | Presence::Absent => Ok(()),
        }
    }
}

fn handed_to_directory(mut checkpoint: Checkpoint) -> Checkpoint {
    checkpoint.progress.generation = checkpoint.progress.generation.next(Owner::Directory);
    checkpoint
}

#[async_trait(?Send)]
impl CheckpointStore for ReclaimingStore<'_> {
    async fn load(&self, directory: &Saver, purpose: Purpose) -> Result<Option<Checkpoint>> {
        let is_empty = directory.load()?.is_none();
        let mut look_up = self.topic.look_up();
        match tokio::time::timeout(LOOK_UP_TIMEOUT, &mut look_up).await {
            Ok(presence) => self.reclaim(directory, presence?).await?,
            Err(_) if purpose != Purpose::Run => tracing::warn!(
                "Kafka does not answer; if this pipeline last ran with exactly-once delivery, run this command again when it does"
            ),
            // "Latest" must mean now, and not when Kafka is back. So the first position is saved before the wait.
            Err(_) if is_empty => self.unfinished.set(Some(look_up)),
            Err(_) => self.reclaim(directory, look_up.await?).await?,
        }
        self.own.load(directory, purpose).await
    }

    async fn save(&self, directory: &Saver, checkpoint: Checkpoint) -> Result<Checkpoint> {
        let checkpoint = self.own.save(directory, checkpoint).await?;
        // The directory may by now hold an earlier term's checkpoint again, so it is read only after a reclaim.
        let Some(look_up) = self.unfinished.take() else {
            return Ok(checkpoint);
        };
        self.reclaim(directory, look_up.await?).await?;
        Ok(directory.load()?.unwrap_or(checkpoint))
    }

    async fn sync(&self, directory: &Saver) -> Result<()> {
        self.own.sync(directory).await
    }

    async fn peek(&self) -> Result<Option<Progress>> {
        let on_disk = self.own.peek().await?;
        let presence = self.topic.look_up().await?;
        if on_disk.as_ref().map(ownership::owner) == Some(Owner::Sink) {
            self.refuse_hidden(presence)?;
        }
        let in_topic = match presence {
            Presence::Present => self.topic.read().await?,
            Presence::Absent | Presence::Hidden => None,
        };
        Ok(ownership::to_reclaim(in_topic, on_disk.as_ref()).or(on_disk))
    }
}
