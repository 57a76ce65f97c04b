//! Finds out how far an idle source is quiet, without a write to it.
//!
//! A heartbeat has no time, and comes only once a second. So a second connection asks where the log ends. The server
//! stamps and logs a transaction under one lock, and answers under the same lock. So whatever is logged after that end
//! has committed after the moment at which we asked.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::order::ClockReading;
use crate::error_code::Coded;
use crate::monitor::{Live, State};
use crate::retry::FailureLog;
use crate::source::{Result, SourceError, SourceSettings};
use crate::state::{Progress, SourceIdentity};
use towpath_core::model::Position;

/// The least time between two questions to one server. It is about what an idle source adds to the others' latency.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// The same while nothing waits, and for the server's clock.
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Where a server's log ended, at `asked` or later.
struct Watermark {
    server: String,
    end: Position,
    asked: Instant,
}

/// What the prober of one source shares with the merger.
pub struct Probes {
    /// The server that the source's reader uses.
    server: watch::Sender<SourceIdentity>,
    /// The latest one, until the merger has reached it.
    watermark: RefCell<Option<Watermark>>,
    clock: Cell<ClockReading>,
    wanted: Notify,
    wake_merger: Rc<Notify>,
}

fn our_micros() -> u64 {
    crate::source::position::micros(crate::clock::now())
}

impl Probes {
    pub(super) fn new(server: SourceIdentity, wake_merger: Rc<Notify>) -> Self {
        let now = Instant::now();
        Self {
            server: watch::Sender::new(server),
            watermark: RefCell::default(),
            // Our own clock stands in until the server has answered.
            clock: Cell::new(ClockReading {
                micros: our_micros(),
                asked: now,
                answered: now,
            }),
            wanted: Notify::new(),
            wake_merger,
        }
    }

    pub(super) fn clock(&self) -> ClockReading {
        self.clock.get()
    }

    pub(super) fn follow(&self, server: &SourceIdentity) {
        if *self.server.borrow() != *server {
            self.server.send_replace(server.clone());
            self.watermark.take();
        }
    }

    /// The moment up to which the source is quiet, if `progress` has newly shown that.
    pub(super) fn take_reached(&self, progress: &Progress) -> Option<Instant> {
        let is_reached = |it: &mut Watermark| {
            it.server == progress.source.server && progress.cursor.position >= it.end
        };
        Some(self.watermark.borrow_mut().take_if(is_reached)?.asked)
    }

    /// A new watermark is of no use while the source is still short of the last.
    pub(super) fn ask(&self) {
        if self.watermark.borrow().is_none() {
            self.wanted.notify_one();
        }
    }
}

/// The reader decides about failures of the source. This only tries again, at whichever server the reader uses.
pub async fn keep_probing(probes: &Probes, settings: &SourceSettings, live: &Live) -> Infallible {
    let (mut servers, mut failures) = (probes.server.subscribe(), FailureLog::default());
    let mut failing_since = None;
    loop {
        let server = servers.borrow_and_update().clone();
        let began = Instant::now();
        let error = tokio::select! {
            biased;
            _ = servers.changed() => continue,
            Err(error) = probe(probes, settings, &server) => error,
        };
        if probes.clock().asked >= began || live.state() != State::Streaming {
            failing_since = None;
        }
        if failing_since.get_or_insert(Instant::now()).elapsed() >= LONGEST_INTERVAL {
            failures.report(error.code(), format!(
                "cannot ask {} where its log ends, so it holds the merge while it is idle: {error}; retrying",
                server.address
            ));
            sleep(LONGEST_INTERVAL).await;
        }
        sleep(RETRY_DELAY).await;
    }
}

async fn probe(
    probes: &Probes,
    settings: &SourceSettings,
    identity: &SourceIdentity,
) -> Result<Infallible> {
    let address = settings.addresses_from(Some(&identity.address))[0];
    let server = (settings.connector.connect(address, &settings.credentials)).await?;
    if !server.facts().has_identity(&identity.server) {
        return Err(SourceError::interrupted("another server answers"));
    }
    let mut connection = server.watch().await?;
    loop {
        let asked = Instant::now();
        let micros = connection.clock().await?;
        let answered = Instant::now();
        probes.clock.set(ClockReading {
            micros,
            asked,
            answered,
        });
        loop {
            let asked = Instant::now();
            let (server, end) = (identity.server.clone(), connection.end().await?);
            probes
                .watermark
                .replace(Some(Watermark { server, end, asked }));
            probes.wake_merger.notify_one();
            sleep_until(asked + SHORTEST_INTERVAL).await;
            let clock_is_due = answered + LONGEST_INTERVAL;
            _ = timeout_at(clock_is_due, probes.wanted.notified()).await;
            if Instant::now() >= clock_is_due {
                break;
            }
        }
    }
}
