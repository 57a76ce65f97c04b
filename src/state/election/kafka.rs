//! The leader is the member of the pipeline's consumer group that is assigned the state topic's one partition.
//!
//! Kafka's transactions do the fencing: a leader first opens its producer, which shuts out all earlier ones, and only
//! then reads the checkpoint. To lead again an instance joins anew, so it never acts on an old assignment.

use std::cell::{OnceCell, RefCell};
use std::error::Error;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use async_trait::async_trait;
use rdkafka::client::OAuthToken;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use tokio::sync::{oneshot, watch};

use super::{Election, HeldLease};
use crate::error::PipelineError;
use crate::error_code::ErrorCode;
use crate::kafka::{
    Admin, BrokerError, Context, KafkaSettings, Lease, Membership, code_of, rejected,
};
use crate::retry::Reminder;
use crate::sink::SinkError;
use crate::state::store::StateTopic;
use crate::threads;

const POLL: Duration = Duration::from_millis(100);
const JOINING_POLL: Duration = Duration::from_millis(2);
const BRIEF_POLL: Duration = Duration::from_millis(2);
/// Longer than it takes for a dead member to be expelled.
const REPORT_JOINING_AFTER: Duration = Duration::from_secs(20);
/// How long an orderly exit may take. Without one, a successor waits for the session to time out.
const RESIGN_TIMEOUT: Duration = Duration::from_secs(6);

type Confirmation = oneshot::Sender<()>;

pub struct GroupElection<'a> {
    pub kafka: &'a KafkaSettings,
    pub topic: StateTopic,
    seat: RefCell<Seat>,
}

/// This instance's place in the group. Dropping it leaves the group.
struct Seat {
    membership: Arc<watch::Sender<Membership>>,
    /// Requests to the member's thread, which is started by the first attempt to lead.
    confirmations: OnceCell<mpsc::Sender<Confirmation>>,
}

impl Default for Seat {
    fn default() -> Self {
        Self {
            membership: Arc::new(watch::Sender::new(Membership::Joining)),
            confirmations: OnceCell::new(),
        }
    }
}

impl Seat {
    fn ask(&self, answer: Confirmation) {
        _ = self.confirmations.get().map(|member| member.send(answer));
    }

    fn leave(&self) {
        advance(&self.membership, interrupted("resigned".into()));
        // Any request wakes the member's thread.
        self.ask(oneshot::channel().0);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.leave();
    }
}

impl<'a> GroupElection<'a> {
    pub fn new(kafka: &'a KafkaSettings, pipeline: &str) -> Self {
        Self {
            kafka,
            topic: StateTopic::of(pipeline, kafka),
            seat: RefCell::default(),
        }
    }

    fn membership(&self) -> Arc<watch::Sender<Membership>> {
        self.seat.borrow().membership.clone()
    }

    pub fn lease(&self) -> Lease {
        Lease(self.membership().subscribe())
    }

    /// Creates the state topic if it is missing, and joins the group. Both go on in the background.
    fn join(&self) -> Result<(), SinkError> {
        let (confirmations, requests) = mpsc::channel();
        if self.seat.borrow().confirmations.set(confirmations).is_err() {
            return Ok(());
        }
        let (kafka, topic) = (self.kafka.clone(), self.topic.clone());
        let (membership, lease) = (self.membership(), self.lease());
        let work = move || {
            if let Err(error) = take_part(&kafka, &topic, &membership, &lease, &requests) {
                advance(&membership, Membership::Ended(error));
            }
        };
        threads::spawn("election", work).map_err(SinkError::no_resources)?;
        Ok(())
    }

    /// Fails as soon as the membership ends.
    async fn wait_for(&self, wanted: impl Fn(&Membership) -> bool) -> Result<(), BrokerError> {
        let mut lease = self.lease();
        let is_over = |now: &Membership| wanted(now) || matches!(now, Membership::Ended(_));
        _ = lease.0.wait_for(is_over).await;
        lease.check()
    }
}

#[async_trait(?Send)]
impl Election for GroupElection<'_> {
    fn allows_standbys(&self) -> bool {
        true
    }

    async fn try_acquire(&self) -> Result<bool, PipelineError> {
        self.join()?;
        self.wait_for(|now| *now != Membership::Joining).await?;
        Ok(*self.membership().borrow() == Membership::Leading)
    }

    async fn acquire(&self) -> Result<(), PipelineError> {
        Ok(self.wait_for(|now| *now == Membership::Leading).await?)
    }

    /// Asks the group's coordinator, because a process that was frozen cannot know by itself.
    async fn confirm(&self) -> Result<(), PipelineError> {
        let (answer, confirmed) = oneshot::channel();
        self.seat.borrow().ask(answer);
        tokio::select! {
            biased;
            error = self.lost() => Err(error),
            Ok(()) = confirmed => Ok(()),
        }
    }

    async fn lost(&self) -> PipelineError {
        loop {
            if let Err(error) = self.wait_for(|_| false).await {
                return error.into();
            }
        }
    }

    /// Waits until every client has dropped its lease. By then any open transaction is aborted.
    async fn resign(&self) {
        self.seat.borrow().leave();
        _ = tokio::time::timeout(RESIGN_TIMEOUT, self.membership().closed()).await;
    }

    fn detach(&self) -> Option<HeldLease> {
        Some(Box::new(self.seat.take()))
    }

    fn attach(&self, lease: HeldLease) {
        if let Ok(seat) = lease.downcast() {
            self.seat.replace(*seat);
        }
    }
}

fn advance(membership: &watch::Sender<Membership>, next: Membership) {
    membership.send_if_modified(|current| {
        let moves = !matches!(current, Membership::Ended(_)) && *current != next;
        if moves {
            *current = next;
        }
        moves
    });
}

fn interrupted(cause: String) -> Membership {
    Membership::Ended(BrokerError::Interrupted(cause))
}

fn take_part(
    kafka: &KafkaSettings,
    topic: &StateTopic,
    membership: &Arc<watch::Sender<Membership>>,
    lease: &Lease,
    requests: &mpsc::Receiver<Confirmation>,
) -> Result<(), BrokerError> {
    topic.prepare(&Admin::shared(kafka, Some(lease.clone()))?)?;
    let context = Member {
        reports: Context::new(kafka, Some(lease.clone())),
        membership: membership.clone(),
    };
    let member: BaseConsumer<Member> = kafka
        .member(&topic.group)
        .create_with_context(context)
        .map_err(rejected)?;
    member.subscribe(&[&topic.name]).map_err(rejected)?;
    let mut partition = TopicPartitionList::new();
    partition
        .add_partition_offset(&topic.name, 0, Offset::Offset(0))
        .map_err(rejected)?;
    let on_error = |error: KafkaError| {
        let code = code_of(&error);
        let cause = format!("cannot take part in the group {}: {code}", topic.group);
        if member.context().reports.is_permanent(code) {
            advance(
                membership,
                Membership::Ended(BrokerError::refusal(code, cause)),
            );
        } else if code == Code::Fatal || matches!(error, KafkaError::MessageConsumptionFatal(_)) {
            advance(membership, interrupted(cause));
        }
    };
    let mut asking = Vec::new();
    let mut reminder = Reminder::after(REPORT_JOINING_AFTER);
    loop {
        // Waiting here and not in the consumer lets a confirmation or a resignation be served at once.
        let is_joining = *membership.borrow() == Membership::Joining;
        asking.extend(requests.recv_timeout(if is_joining { JOINING_POLL } else { POLL }));
        if let Some(Err(error)) = member.poll(BRIEF_POLL) {
            on_error(error);
        }
        // This is published before the consumer is dropped, which can take long.
        if let Err(error) = member.context().reports.check() {
            advance(membership, Membership::Ended(error));
            // Dropping it would do the same in steps of 100 ms.
            let is_closing = member.close_queue().is_ok();
            while is_closing && !member.closed() {
                member.poll(BRIEF_POLL);
            }
            return Ok(());
        }
        if is_joining && reminder.is_due() {
            crate::logging::transient!(
                ErrorCode::TooFewBrokers,
                "still joining the group {}; are as many brokers up as offsets.topic.replication.factor asks for?",
                topic.group
            );
        }
        asking.extend(requests.try_iter());
        if !asking.is_empty() && *membership.borrow() == Membership::Leading {
            // The coordinator takes an offset only from a member of the current generation. No one reads it.
            match member.commit(&partition, CommitMode::Sync) {
                Ok(()) => asking.drain(..).for_each(|answer| _ = answer.send(())),
                Err(error) => on_error(error),
            }
        }
    }
}

struct Member {
    reports: Context,
    membership: Arc<watch::Sender<Membership>>,
}

impl ClientContext for Member {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        self.reports.generate_oauth_token(config)
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.reports.error(error, reason);
    }
}

fn has_the_partition(partitions: &TopicPartitionList) -> bool {
    partitions.count() > 0 && partitions.elements().iter().any(|one| one.partition() == 0)
}

/// The protocol is cooperative, so these name only the partitions that move.
impl ConsumerContext for Member {
    fn pre_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if matches!(rebalance, Rebalance::Revoke(lost) if has_the_partition(lost)) {
            let cause = "this instance lost its place in the group";
            advance(&self.membership, interrupted(cause.into()));
        }
    }

    fn post_rebalance(&self, member: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let Rebalance::Assign(gained) = rebalance else {
            return;
        };
        if has_the_partition(gained) {
            _ = member.pause(gained);
            tracing::info!("elected to lead");
            advance(&self.membership, Membership::Leading);
        } else if *self.membership.borrow() == Membership::Joining {
            advance(&self.membership, Membership::Standby);
        }
    }
}
