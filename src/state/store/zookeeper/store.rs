//! The store of `--zookeeper`. The state directory is a cache of what ZooKeeper has taken, and is never ahead of it.
//!
//! The store that the sink would have without ZooKeeper still loads each checkpoint, so that a position in a state topic is
//! taken back as usual. Once the checkpoint is inside, that store works on a copy in memory.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;

use super::choice::{self, Origin};
use super::nodes::{Nodes, Snapshot};
use super::writer::Writer;
use crate::error::{MergeError, PipelineError, Result};
use crate::error_code::Coded;
use crate::retry::FailureLog;
use crate::settings::Settings;
use crate::state::election::ZooKeeperElection;
use crate::state::ownership::OwnershipError;
use crate::state::store::{CheckpointStore, LOOK_TIMEOUT, Purpose};
use crate::state::{
    Checkpoint, Progress, Saver, Seed, Shape, Stage, StateDirectory, Subscription, ZooKeeperMark,
};
use crate::zookeeper::ZooKeeperError;

const WATCH_INTERVAL: Duration = Duration::from_secs(2);

pub struct ZooKeeperStore<'a> {
    settings: &'a Settings,
    election: Rc<ZooKeeperElection<'a>>,
    usual: Rc<dyn CheckpointStore + 'a>,
    /// Held during each write, so that a slow one cannot put an older checkpoint over a newer one.
    term: Mutex<Option<Term>>,
    seed: RefCell<Option<Seed>>,
}

struct Term {
    writer: Writer,
    mark: ZooKeeperMark,
    /// Until the first `save`, what is acknowledged belongs to an earlier term, and must not be written.
    loaded: Option<Loaded>,
}

/// What `load` leaves for `save`.
struct Loaded {
    /// What the usual store has worked on, unless that was the state directory.
    copy: Option<Saver>,
    subscription: Option<Subscription>,
}

fn progress_of(checkpoint: &Option<Checkpoint>) -> Option<&Progress> {
    checkpoint.as_ref().map(|it| &it.progress)
}

impl<'a> ZooKeeperStore<'a> {
    pub fn new(
        settings: &'a Settings,
        election: Rc<ZooKeeperElection<'a>>,
        usual: Rc<dyn CheckpointStore + 'a>,
    ) -> Self {
        Self {
            settings,
            election,
            usual,
            term: Mutex::default(),
            seed: RefCell::default(),
        }
    }

    fn nodes(&self) -> &Nodes<'a> {
        &self.election.nodes
    }

    /// Where Canal has stopped, if the pipeline must go on from there and not from `own`.
    fn canal_seed(
        &self,
        snapshot: &Snapshot,
        is_stored: bool,
        own: Option<&Progress>,
    ) -> Result<Option<Seed>> {
        let (settings, paths) = (self.settings, &self.nodes().paths);
        let seed = snapshot
            .clients
            .seed(&snapshot.head, paths, &settings.name)?;
        if is_stored {
            return Ok(seed);
        }
        let (mut imported, mut without_start) = (Vec::new(), None);
        for source in settings.sources() {
            match Seed::read(&source.state_directory)? {
                Some(seed) => imported.push(seed.event),
                None if source.from.is_none() => without_start = without_start.or(Some(source)),
                None => {}
            }
        }
        // A merge gives a position that was imported for a single source to the source with its address.
        if let Some(seed) = Seed::read(&settings.state_directory)? {
            (imported, without_start) = (vec![seed.event], None);
        }
        let has_start = without_start.is_none();
        match (seed, own) {
            // The directory has gone on from this very cursor.
            (Some(seed), Some(_)) if imported.contains(&seed.event) => Ok(None),
            (Some(_), None)
                if let Some(name) = without_start.and_then(|it| it.merged_as.clone()) =>
            {
                Err(MergeError::CanalCursor(name).into())
            }
            (Some(seed), Some(own)) => Err(OwnershipError::TwoPositions {
                destination: paths.destination.clone(),
                cursor: seed.event,
                position: own.cursor.position.clone(),
            }
            .into()),
            (None, None) if snapshot.head.follows_canal && !has_start => {
                Err(OwnershipError::NoCursor(paths.destination.clone()).into())
            }
            (seed, _) => Ok(seed),
        }
    }

    /// The checkpoint to go on from. Also returns the copy that it was loaded from, unless that was the directory.
    async fn choose(
        &self,
        directory: &Saver,
        mut stored: Option<Checkpoint>,
        purpose: Purpose,
    ) -> Result<(Option<Checkpoint>, Option<Saver>)> {
        let (name, on_disk) = (self.nodes().name(), directory.load().ok().flatten());
        if choice::origin(&name, progress_of(&stored), progress_of(&on_disk))? == Origin::ZooKeeper
        {
            if let (Some(stored), Some(own)) = (&mut stored, on_disk) {
                choice::pass_numbers(&mut stored.progress.counters, own.progress.counters);
            }
            let copy = Saver::in_memory(stored);
            return match self.usual.load(&copy, purpose).await {
                // It moved in from a cache, but is the pipeline's own by now.
                Err(PipelineError::Ownership(OwnershipError::OnlyACache)) => {
                    Ok((copy.load()?, Some(copy)))
                }
                loaded => Ok((loaded?, Some(copy))),
            };
        }
        let mut own = self.usual.load(directory, purpose).await?;
        choice::check_move_in(&name, progress_of(&stored), progress_of(&own))?;
        if let Some(own) = &mut own {
            tracing::info!("moving the position from the state directory to {name}");
            if let Some(rival) = progress_of(&stored).filter(|it| choice::is_inside(it)) {
                (own.progress.counters).lift(rival.counters.raised(), Shape::ALL_NUMBERS);
            }
        }
        Ok((own, None))
    }

    async fn commit(&self, writer: &mut Writer, checkpoint: &Checkpoint) -> Result<()> {
        let outcome = writer.commit(self.nodes(), checkpoint, true).await;
        // A leader that can never save again must not go on. An outage ends the session by itself.
        match &outcome {
            Ok(()) | Err(ZooKeeperError::Silent(_)) => {}
            Err(error) => self.election.end(error.clone()),
        }
        Ok(outcome?)
    }
}

#[async_trait(?Send)]
impl CheckpointStore for ZooKeeperStore<'_> {
    async fn load(&self, directory: &Saver, purpose: Purpose) -> Result<Option<Checkpoint>> {
        // A leader that loads again goes on from what its sink has acknowledged.
        self.sync(directory).await?;
        self.term.lock().await.take();
        directory.acknowledged.revoke();
        let nodes = self.nodes();
        let (writer, snapshot) = Writer::fence(nodes).await?;
        let stored = writer.stored().cloned();
        let mut rounds = progress_of(&stored).map_or(0, choice::round);
        let (own, mut copy) = match self.choose(directory, stored.clone(), purpose).await {
            Err(PipelineError::Ownership(error))
                if purpose == Purpose::SetPosition && error.is_about_two_copies() =>
            {
                let on_disk = directory.load()?;
                rounds = rounds.max(progress_of(&on_disk).map_or(0, choice::round)) + 1;
                let own = choice::either(stored.clone(), on_disk);
                (own.clone(), Some(Saver::in_memory(own)))
            }
            chosen => chosen?,
        };
        let seed = match purpose {
            // It is the remedy for a cursor that cannot be used.
            Purpose::SetPosition => {
                (self.canal_seed(&snapshot, stored.is_some(), progress_of(&own))).unwrap_or(None)
            }
            Purpose::Run | Purpose::Edit => {
                self.canal_seed(&snapshot, stored.is_some(), progress_of(&own))?
            }
        };
        if seed.is_some() {
            if purpose == Purpose::Edit {
                return Err(OwnershipError::CanalHasRun.into());
            }
            // A directory that got this position before ZooKeeper would look like a rival of Canal's cursor.
            copy.get_or_insert_with(|| Saver::in_memory(own.clone()));
        }
        self.seed.replace(seed);
        snapshot.clients.warn(&snapshot.head, &nodes.paths);
        let mark = ZooKeeperMark {
            ensemble: nodes.session.ensemble.to_string(),
            name: self.settings.name.clone(),
            beginning: (progress_of(&stored).or(progress_of(&own)))
                .and_then(choice::beginning)
                .unwrap_or_else(|| fastrand::u32(..)),
            round: rounds.max(progress_of(&own).map_or(0, choice::round)),
            stage: Stage::Inside,
        };
        let subscription = (snapshot.clients).subscription(&snapshot.head, progress_of(&stored));
        let loaded = Some(Loaded { copy, subscription });
        *self.term.lock().await = Some(Term {
            writer,
            mark,
            loaded,
        });
        Ok(own)
    }

    fn seed(&self) -> Option<Seed> {
        self.seed.borrow().clone()
    }

    async fn save(&self, directory: &Saver, mut checkpoint: Checkpoint) -> Result<Checkpoint> {
        let mut term = self.term.lock().await;
        let Term {
            writer,
            mark,
            loaded,
        } = term.as_mut().ok_or(crate::sink::SinkError::NoSession)?;
        if let Some(Loaded { copy, subscription }) = loaded {
            let home = copy.as_ref().unwrap_or(directory);
            let moving = |checkpoint| choice::marked(checkpoint, mark, Stage::MovingIn);
            // So the directory knows of ZooKeeper before ZooKeeper has its position.
            checkpoint = moving(self.usual.save(home, moving(checkpoint)).await?);
            home.save(checkpoint.clone()).await?;
            if let Some(subscription) = subscription {
                checkpoint.progress.subscription = Some(Arc::new(subscription.clone()));
            }
        }
        let checkpoint = choice::marked(checkpoint, mark, Stage::Inside);
        self.commit(writer, &checkpoint).await?;
        directory.acknowledged.publish(checkpoint.clone());
        *loaded = None;
        Ok(checkpoint)
    }

    async fn sync(&self, directory: &Saver) -> Result<()> {
        let mut term = self.term.lock().await;
        if let Some(Term {
            writer,
            loaded: None,
            ..
        }) = &mut *term
            && let Some(checkpoint) = directory.acknowledged.latest()
        {
            self.commit(writer, &checkpoint).await?;
            directory.cache(checkpoint).await;
        }
        Ok(())
    }

    /// Also reports what would keep this standby from taking over from Canal.
    async fn watch_leader(&self, directory: &Saver) -> Result<()> {
        let (name, on_disk) = (self.nodes().name(), directory.load().ok().flatten());
        let (own, mut obstacles) = (progress_of(&on_disk), FailureLog::default());
        loop {
            // A failure to read is for the election to report.
            if let Ok((snapshot, stored)) = self.nodes().peek().await {
                if stored.as_ref().is_some_and(choice::is_inside) {
                    return match choice::origin(&name, stored.as_ref(), own)? {
                        Origin::ZooKeeper => Ok(()),
                        Origin::Directory => Err(OwnershipError::WentOnAlone(name).into()),
                    };
                }
                if let Err(error) = self.canal_seed(&snapshot, stored.is_some(), own) {
                    obstacles.report(
                        error.code(),
                        format!("this standby could not take over now: {error}"),
                    );
                }
            }
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    }

    async fn peek(&self) -> Result<Option<Progress>> {
        let (name, (snapshot, stored)) = (self.nodes().name(), self.nodes().peek().await?);
        let on_disk = StateDirectory::peek(&self.settings.state_directory)
            .ok()
            .flatten();
        let own = match choice::origin(&name, stored.as_ref(), on_disk.as_ref())? {
            Origin::ZooKeeper => stored.clone(),
            Origin::Directory => {
                let own = self.usual.peek().await?;
                choice::check_move_in(&name, stored.as_ref(), own.as_ref())?;
                own
            }
        };
        self.seed
            .replace(self.canal_seed(&snapshot, stored.is_some(), own.as_ref())?);
        Ok(own)
    }

    async fn last_saved(&self, on_disk: Option<Progress>) -> Option<Progress> {
        let nodes = self.nodes();
        let cause = match tokio::time::timeout(LOOK_TIMEOUT, nodes.peek()).await {
            Ok(Ok((snapshot, stored))) => {
                let origin = choice::origin("", stored.as_ref(), on_disk.as_ref());
                let seed =
                    (snapshot.clients).seed(&snapshot.head, &nodes.paths, &self.settings.name);
                return match origin {
                    Ok(Origin::ZooKeeper) => stored,
                    _ => on_disk
                        .or(stored)
                        .or(seed.ok().flatten().map(Seed::preview)),
                };
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it does not answer".into(),
        };
        tracing::warn!("cannot read the position from ZooKeeper: {cause}");
        // The next look gets a new session.
        nodes.session.close().await;
        on_disk
    }
}
