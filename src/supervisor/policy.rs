//! The one place that decides what happens after an error, and how long to wait first.
//!
//! A failure of the source leaves the sink as it is, so `Reconnect` sees it first. Whatever it gives back, and every
//! failure of the sink, ends the stream and goes to `Policy`. Anything that is not listed here stops the pipeline.
//!
//! A leader that cannot reach its source or its disk gives way. It cannot know whether there is a standby, so it always
//! leaves the election, and returns once the source answers. So a standby that can work keeps the lead, and a lone
//! leader loses only a few seconds.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::error::{PipelineError, Result};
use crate::error_code::{Coded, CodedError, ErrorCode};
use crate::kafka::BrokerError;
use crate::monitor::{Side, Stalls, State};
use crate::mysql::{Address, MysqlError};
use crate::retry::{Backoff, FailureLog};
use crate::sink::mysql::TargetError;
use crate::sink::{SinkError, Suspects};
use crate::source::{ReadOptions, Source, SourceError, SourceSettings};
use crate::zookeeper::ZooKeeperError;
use towpath_core::format::{RegistryError, SubjectSchema};
use towpath_core::model::SourcePosition;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// A term of this length shows that the failures before it are over.
const HEALTHY_TERM: Duration = Duration::from_secs(10);
/// A dump is refused once if another client briefly uses our server id. A second refusal within this time means a
/// duplicate id or a damaged log.
const REFUSAL_WINDOW: Duration = Duration::from_secs(60);
/// This leaves a standby 10 s to take over within half a minute.
const GIVE_WAY_AFTER: Duration = Duration::from_secs(20);
/// How long a leader that has given way stays out of the election at least, so that a standby wins it.
const HEAD_START: Duration = Duration::from_secs(5);
/// The same after a switch by hand. A Canal standby waits 5 s before it tries.
const RELEASE_TIME: Duration = Duration::from_secs(10);
/// For how long an address that has answered is preferred to the saved one, which had failed.
const ANSWER_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Load the checkpoint again, and send these transactions one at a time. So every transaction before the one at
    /// fault is delivered, and the error names that one.
    Isolate(Suspects),
    /// Give up the lease, wait, and stand for election again.
    StepDown(StepDown),
    /// Wait until the schema registry answers about this schema, then load the checkpoint again.
    AwaitRegistry(Arc<SubjectSchema>),
    Stop,
}

#[derive(Debug, PartialEq, Eq)]
pub struct StepDown {
    cause: CodedError,
    /// What `status` shows until the next election is decided.
    pub state: State,
    /// The fault is this instance's own, and not the sink's.
    pub gives_way: bool,
    /// What `status` shows as stuck from now on.
    pub stuck: Option<Side>,
    /// How long it stays out of the election, for the sake of a standby.
    head_start: Option<Duration>,
}

impl StepDown {
    fn giving_way(cause: CodedError) -> Self {
        Self {
            cause,
            state: State::Reconnecting,
            gives_way: true,
            stuck: None,
            head_start: Some(HEAD_START),
        }
    }

    fn waiting_for(side: Side, state: State, cause: CodedError) -> Self {
        Self {
            cause,
            state,
            gives_way: false,
            stuck: Some(side),
            head_start: None,
        }
    }

    /// `None` if the error is not one of ZooKeeper's that a new term can get over.
    pub fn after_zookeeper(error: &PipelineError) -> Option<Self> {
        let PipelineError::ZooKeeper(error) = error else {
            return None;
        };
        let outage = Self::waiting_for(Side::ZooKeeper, State::Reconnecting, CodedError::of(error));
        match error {
            ZooKeeperError::Silent(_) | ZooKeeperError::Interrupted(_) => Some(outage),
            ZooKeeperError::Released(_) => Some(Self {
                state: State::Standby,
                stuck: None,
                head_start: Some(RELEASE_TIME),
                ..outage
            }),
            ZooKeeperError::Denied(_)
            | ZooKeeperError::Refused { .. }
            | ZooKeeperError::Unreadable { .. } => None,
        }
    }
}

/// A leader whose sink keeps the checkpoint can do without its disk, until a large transaction comes. So it gives way
/// only once for each failure of the disk, and goes on if it is elected again.
#[derive(Default)]
pub struct DiskWatch {
    reported: Option<Instant>,
}

impl DiskWatch {
    pub fn check(&mut self, failing_since: Option<Instant>) -> Option<StepDown> {
        let since = failing_since.filter(|since| since.elapsed() >= GIVE_WAY_AFTER)?;
        let cause = "giving way to any standby, as the state directory cannot be written";
        (self.reported.replace(since) != failing_since)
            .then(|| StepDown::giving_way(ErrorCode::Disk.error(cause)))
    }
}

/// The delays and the reports of a series of failures.
struct Retries {
    backoff: Backoff,
    log: FailureLog,
    since: Option<Instant>,
}

impl Default for Retries {
    fn default() -> Self {
        Self {
            backoff: Backoff::new(FIRST_DELAY, LONGEST_DELAY),
            log: FailureLog::default(),
            since: None,
        }
    }
}

#[derive(Default)]
pub struct Policy {
    retries: Retries,
    term_began: Option<Instant>,
    /// The last transaction that timed out while Kafka was stalling. It gets one more attempt.
    timed_out: Option<SourcePosition>,
}

impl Policy {
    pub fn begin_term(&mut self) {
        self.term_began = Some(Instant::now());
    }

    pub fn classify(&mut self, error: &PipelineError, is_isolating: bool) -> Next {
        let error = match error {
            PipelineError::Sink(error) => error,
            PipelineError::GivingWay(_) => {
                return Next::StepDown(StepDown::giving_way(CodedError::of(error)));
            }
            _ => return StepDown::after_zookeeper(error).map_or(Next::Stop, Next::StepDown),
        };
        let step_down = |state, cause: String| {
            Next::StepDown(StepDown::waiting_for(
                Side::Sink,
                state,
                error.code().error(cause),
            ))
        };
        match error {
            SinkError::Kafka(BrokerError::Interrupted(cause)) => {
                step_down(State::Starting, cause.clone())
            }
            SinkError::Target(TargetError::Interrupted(cause)) => step_down(
                State::Reconnecting,
                format!("cannot apply to the target: {cause}"),
            ),
            SinkError::Schema {
                schema,
                cause: RegistryError::Unavailable(_),
                ..
            } => Next::AwaitRegistry(schema.clone()),
            SinkError::TransactionTimeout {
                position,
                stalled: true,
                ..
            } if self.timed_out.as_ref() != Some(position) => {
                self.timed_out = Some(position.clone());
                step_down(
                    State::Starting,
                    format!("the transaction at {position} timed out after stalls"),
                )
            }
            _ => (error.suspects().filter(|_| !is_isolating)).map_or(Next::Stop, Next::Isolate),
        }
    }

    /// Reports why the term ended, and returns how long to wait before the next.
    pub fn delay_after(
        &mut self,
        StepDown {
            cause, head_start, ..
        }: &StepDown,
    ) -> Duration {
        if self
            .term_began
            .is_some_and(|began| began.elapsed() > HEALTHY_TERM)
        {
            self.retries = Retries::default();
        }
        let report = format!("stepping down: {cause}; retrying from the saved checkpoint");
        self.retries.log.report(cause.code, report);
        head_start.unwrap_or_else(|| self.retries.backoff.next_delay())
    }
}

pub fn must_give_way(failing_since: Option<Instant>) -> bool {
    failing_since.is_some_and(|since| since.elapsed() >= GIVE_WAY_AFTER)
}

/// Whether the same attempt may work later without anyone's help.
pub fn is_transient(error: &PipelineError) -> bool {
    match error {
        PipelineError::Source(SourceError::Server(error)) => error.is_transient(),
        PipelineError::Source(SourceError::SpillWrite(_)) => true,
        _ => false,
    }
}

/// Decides, after a failure of the source, whether to try again, at which address, and when. It outlasts the terms, so
/// that giving way does not keep it from ever trying the next address.
pub struct Reconnect<'a> {
    settings: &'a SourceSettings,
    stalls: &'a Stalls,
    /// The address that it began with.
    origin: usize,
    current: usize,
    /// When the current address answered to `until_done`.
    answered: Option<Instant>,
    may_fail_over: bool,
    /// Set while this instance leads, and another could.
    pub may_give_way: bool,
    retries: Retries,
    /// When the source last sent anything, or else when the attempt began.
    heard: Instant,
    /// When the source was last heard before the present series of failures.
    down_since: Option<Instant>,
    last_refusal: Option<Instant>,
    /// A refusal that takes long to reach must not be treated as the first one each time.
    has_worked_since_refusal: bool,
}

impl<'a> Reconnect<'a> {
    pub fn new(settings: &'a SourceSettings, stalls: &'a Stalls) -> Self {
        Self {
            settings,
            stalls,
            origin: 0,
            current: 0,
            answered: None,
            may_fail_over: settings.addresses.len() > 1,
            may_give_way: false,
            retries: Retries::default(),
            heard: Instant::now(),
            down_since: None,
            last_refusal: None,
            has_worked_since_refusal: true,
        }
    }

    /// Begins with the address that was read last, if it is still listed. If that one has just failed and another has
    /// answered, it stays with the other.
    pub fn begin(&mut self, last_address: Option<&str>) {
        let origin = (last_address.and_then(|last| self.settings.index_of(last))).unwrap_or(0);
        let is_recent = |answered: &Instant| answered.elapsed() < ANSWER_LIFETIME;
        let answered = self
            .answered
            .filter(is_recent)
            .filter(|_| origin == self.origin);
        *self = Self {
            origin,
            current: answered.map_or(origin, |_| self.current),
            answered,
            may_give_way: self.may_give_way,
            ..Self::new(self.settings, self.stalls)
        };
    }

    /// Until the next `begin`, only the first address is tried.
    pub fn keep_to_first_address(&mut self) {
        (self.current, self.may_fail_over) = (0, false);
    }

    pub fn heard_at(&mut self, time: Instant) {
        self.heard = self.heard.max(time);
    }

    fn give_way_at(&self) -> Option<Instant> {
        let since = self.down_since.unwrap_or(self.heard);
        self.may_give_way.then_some(since + GIVE_WAY_AFTER)
    }

    /// A leader does not wait for a silent server beyond the time at which it must give way.
    pub async fn connect<'s>(&mut self, options: &'s ReadOptions<'s>) -> Result<Source<'s>>
    where
        'a: 's,
    {
        self.heard_at(Instant::now());
        let connect = Source::connect(options, self.address());
        let source = match self.give_way_at() {
            Some(limit) => (tokio::time::timeout_at(limit, connect).await)
                .unwrap_or(Err(SourceError::interrupted("the server does not answer"))),
            None => connect.await,
        }?;
        self.heard_at(Instant::now());
        Ok(source)
    }

    pub fn address(&self) -> &'a Address {
        &self.settings.addresses[self.current]
    }

    /// For when the source has worked.
    pub fn reset(&mut self) {
        (self.retries, self.has_worked_since_refusal) = (Retries::default(), true);
        self.down_since = None;
    }

    /// For when the log has turned out to be another one, which explains a refusal.
    pub fn forget_refusal(&mut self) {
        (self.last_refusal, self.has_worked_since_refusal) = (None, true);
    }

    /// Reports the error and returns how long to wait, or gives it back if another connection would not help.
    pub fn delay_after(&mut self, error: PipelineError) -> Result<Duration> {
        let of_server = match &error {
            PipelineError::Source(SourceError::Server(error)) => Some(error),
            _ => None,
        };
        let is_first_refusal = matches!(of_server, Some(MysqlError::DumpRefused { .. }))
            && std::mem::take(&mut self.has_worked_since_refusal)
            && (self.last_refusal.replace(Instant::now()))
                .is_none_or(|last| last.elapsed() > REFUSAL_WINDOW);
        if !is_first_refusal && !is_transient(&error) {
            return Err(error);
        }
        let report = format!("cannot read from {}: {error}; retrying", self.address());
        self.retries.log.report(error.code(), report);
        let side = of_server.map_or(Side::Disk, |_| Side::Source);
        self.stalls
            .begin(side, *self.down_since.get_or_insert(self.heard));
        let failing_for = self
            .retries
            .since
            .get_or_insert_with(Instant::now)
            .elapsed();
        if of_server.is_some() && self.may_fail_over && failing_for >= self.settings.failover_after
        {
            self.current = (self.current + 1) % self.settings.addresses.len();
            tracing::warn!("trying {} instead", self.address());
            (self.retries, self.answered) = (Retries::default(), None);
        }
        let delay = self.retries.backoff.next_delay();
        // Filling the disk once more could take any time.
        let is_over = |limit| side == Side::Disk || Instant::now() + delay >= limit;
        match self.give_way_at().is_some_and(is_over) {
            true => Err(PipelineError::GivingWay(Box::new(error))),
            false => Ok(delay),
        }
    }

    /// Repeats `attempt` until it succeeds, or fails in a way that another connection would not fix.
    pub async fn until_done<T>(
        &mut self,
        attempt: impl AsyncFn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            match attempt(self).await {
                Err(error) => tokio::time::sleep(self.delay_after(error)?).await,
                done => {
                    self.answered = Some(Instant::now());
                    return done;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
