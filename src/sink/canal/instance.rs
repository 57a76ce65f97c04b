//! One pipeline as its clients see it. Canal calls this an instance, and its name a destination.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tracing::Span;

use super::refusal::Refusal;
use super::ring::{Item, Ring};
use super::unfollowed::Unfollowed;
use super::{CanalLogin, CanalSettings};
use crate::monitor::{ClientStatus, ClientWatch, Live, State};
use crate::sink::{Result, SinkError, SinkStart};

/// How long a request waits for a pipeline that is starting. The Java client gives up after a minute.
const START_TIMEOUT: Duration = Duration::from_secs(30);

struct Shared {
    ring: Ring,
    /// Counts the calls of `open` and `close`. Only the sink that was opened last may add to the ring.
    epoch: u64,
}

pub struct Instance {
    pub name: String,
    settings: watch::Sender<CanalSettings>,
    /// For log lines that name the pipeline.
    pub span: Span,
    /// Tells waiting requests to look at the ring again.
    pub changed: watch::Sender<()>,
    shared: Mutex<Shared>,
    /// Tells the sink's thread to look again.
    released: Condvar,
    unfollowed: Mutex<Unfollowed>,
    connections: AtomicUsize,
    state: watch::Receiver<State>,
    client: ClientWatch,
}

/// Counts a connection for as long as it exists.
pub struct Connected(pub Arc<Instance>);

impl Connected {
    pub fn new(instance: Arc<Instance>) -> Self {
        instance.connections.fetch_add(1, Ordering::Relaxed);
        instance.with_ring(|_| ());
        Self(instance)
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        self.0.connections.fetch_sub(1, Ordering::Relaxed);
        self.0.with_ring(|_| ());
    }
}

impl Instance {
    pub fn new(settings: &CanalSettings, live: &Live) -> Self {
        live.client.report(ClientStatus::default());
        Self {
            name: live.name.clone(),
            settings: watch::Sender::new(settings.clone()),
            span: Span::current(),
            changed: watch::Sender::new(()),
            shared: Mutex::new(Shared {
                ring: Ring::new(settings.batching),
                epoch: 0,
            }),
            released: Condvar::new(),
            unfollowed: Mutex::default(),
            connections: AtomicUsize::new(0),
            state: live.watch_state(),
            client: live.client.clone(),
        }
    }

    /// Clients that have logged in stay.
    pub fn reconfigure(&self, settings: &CanalSettings) {
        self.lock().ring.batching = settings.batching;
        self.settings.send_replace(settings.clone());
    }

    /// `None` lets everyone in.
    pub fn login(&self) -> Option<CanalLogin> {
        self.settings.borrow().login.clone()
    }

    /// A request that is waiting for a batch outlasts a reload.
    pub async fn await_reload(&self) {
        if *self.state.borrow() == State::Starting {
            self.await_start().await;
        }
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report(&self, ring: &Ring) {
        self.client.report(ClientStatus {
            connections: self.connections.load(Ordering::Relaxed),
            ..ring.status()
        });
    }

    /// For a client's request.
    pub fn with_ring<T>(&self, work: impl FnOnce(&mut Ring) -> T) -> T {
        let ring = &mut self.lock().ring;
        let rewinds = ring.rewinds;
        let outcome = work(ring);
        self.report(ring);
        self.released.notify_all();
        if ring.rewinds != rewinds {
            self.changed.send_replace(());
        }
        outcome
    }

    /// As `with_ring`, if the pipeline leads.
    pub fn serve<T>(
        &self,
        work: impl FnOnce(&mut Ring) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.with_ring(|ring| match ring.is_open() {
            true => work(ring),
            false => Err(Refusal::NotLeading(self.name.clone())),
        })
    }

    /// Clients come as soon as the port is open or ZooKeeper names us, which is before the sink is open.
    pub async fn await_start(&self) {
        let (mut changed, mut state) = (self.changed.subscribe(), self.state.clone());
        let opens =
            async { while !self.lock().ring.is_open() && changed.changed().await.is_ok() {} };
        let is_idle = |it: &State| matches!(it, State::Standby | State::Stopped | State::Failed);
        tokio::select! {
            biased;
            () = opens => {}
            () = async { _ = state.wait_for(is_idle).await } => {}
            () = tokio::time::sleep(START_TIMEOUT) => {}
        }
    }

    /// Returns the epoch of the new sink.
    pub fn open(&self, start: &SinkStart) -> u64 {
        let filter = self.settings.borrow().filter.clone();
        self.unfollowed().update(&filter, &start.catalog);
        self.warn_of_unfollowed(start.subscription.as_ref().map_or("", |it| &it.filter));
        self.begin_epoch(|ring| ring.open(start.acknowledged.clone(), start.subscription.clone()))
    }

    fn unfollowed(&self) -> MutexGuard<'_, Unfollowed> {
        self.unfollowed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// It can take a while.
    pub fn warn_of_unfollowed(&self, client_filter: &str) {
        if let Some(warning) = self.unfollowed().warning(client_filter) {
            tracing::warn!(parent: &self.span, "{warning}");
        }
    }

    pub fn close(&self) {
        self.begin_epoch(Ring::close);
    }

    fn begin_epoch(&self, change: impl FnOnce(&mut Ring)) -> u64 {
        let mut shared = self.lock();
        change(&mut shared.ring);
        shared.epoch += 1;
        self.report(&shared.ring);
        self.released.notify_all();
        self.changed.send_replace(());
        shared.epoch
    }

    /// For the sink's thread: waits until the ring is `ready`, and then adds the items.
    pub fn push(
        &self,
        epoch: u64,
        ready: fn(&Ring) -> bool,
        items: impl IntoIterator<Item = Item>,
    ) -> Result<()> {
        let mut shared = self.lock();
        while shared.epoch == epoch && !ready(&shared.ring) {
            if !std::mem::replace(&mut shared.ring.is_waited_for, true) {
                self.changed.send_replace(());
            }
            shared = (self.released.wait(shared)).unwrap_or_else(PoisonError::into_inner);
        }
        if shared.epoch != epoch {
            return Err(SinkError::NoSession);
        }
        let ring = &mut shared.ring;
        ring.is_waited_for = false;
        items.into_iter().for_each(|item| ring.push(item));
        self.report(ring);
        self.changed.send_replace(());
        Ok(())
    }
}
