//! Questions to a cluster that change nothing in it. Each blocks, some for as long as no broker answers.
//!
//! A broker looks at a request's rights before its content. So a right to write is tried with a request that the
//! protocol obliges the broker to refuse, and the kind of refusal is the answer. No such request goes to a cluster that
//! is seen to have no authorizer.

use std::error::Error;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use rdkafka::admin::ResourceSpecifier;
use rdkafka::client::OAuthToken;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use tokio::sync::watch;

use super::{
    Admin, BrokerError, Context, KafkaSettings, Lease, Membership, Presence, TopicPlan, code_of,
    rejected,
};

const POLL: Duration = Duration::from_millis(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// The protocol allows only 0, 1 and -1.
const INVALID_ACKS: &str = "2";
const NO_SUCH_PARTITION: i32 = 99_999;
/// Almost 25 days. Brokers allow 15 minutes unless told otherwise.
const INVALID_TRANSACTION_TIMEOUT_MS: i32 = i32::MAX;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Right {
    Held,
    Lacking,
    /// With the answer that the broker gave instead.
    Unclear(String),
}

pub struct TopicFacts {
    pub presence: Presence,
    pub partitions: u32,
    /// `None` without the right DescribeConfigs.
    pub max_message_bytes: Option<usize>,
    pub cleanup_policy: Option<String>,
}

pub struct ClusterProbe {
    kafka: KafkaSettings,
    pub admin: Admin,
    writer: BaseProducer<Answers>,
    /// The answer for every right, once it is known that no right should be tried.
    fixed_answer: OnceLock<Right>,
    wanted: watch::Sender<Membership>,
}

struct Answers(Context);

impl ClientContext for Answers {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, config: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        self.0.generate_oauth_token(config)
    }
}

impl ProducerContext for Answers {
    type DeliveryOpaque = Box<mpsc::Sender<Option<Code>>>;

    fn delivery(&self, result: &DeliveryResult<'_>, answer: Self::DeliveryOpaque) {
        _ = answer.send(result.as_ref().err().map(|(error, _)| code_of(error)));
    }
}

impl ClusterProbe {
    /// Does not wait for a broker.
    pub fn new(kafka: &KafkaSettings) -> Result<Self, BrokerError> {
        let mut config = kafka.client();
        config
            .remove("request.required.acks")
            .remove("delivery.timeout.ms")
            .set("acks", INVALID_ACKS)
            .set("enable.idempotence", "false")
            .set("enable.gapless.guarantee", "false")
            .set("allow.auto.create.topics", "false")
            .set("message.timeout.ms", "0");
        let (wanted, lease) = watch::channel(Membership::Joining);
        Ok(Self {
            kafka: kafka.clone(),
            admin: Admin::connect(kafka, None)?.until(Lease(lease)),
            writer: config
                .create_with_context(Answers(Context::new(kafka, None)))
                .map_err(rejected)?,
            fixed_answer: OnceLock::new(),
            wanted,
        })
    }

    /// Ends the requests that still wait for a broker. The process may live on, as it does after a refused reload.
    pub fn cancel(&self) {
        let cause = BrokerError::Interrupted("the check is over".into());
        self.wanted.send_replace(Membership::Ended(cause));
    }

    /// Each broker's id, and the address that it tells clients to use.
    pub fn brokers(&self, any_topic: &str) -> Result<Vec<(i32, String)>, BrokerError> {
        let metadata = self.admin.metadata(any_topic)?;
        let brokers = metadata.brokers().iter();
        Ok(brokers
            .map(|broker| (broker.id(), format!("{}:{}", broker.host(), broker.port())))
            .collect())
    }

    /// Call this before any question about a right.
    pub fn look_for_authorizer(&self, broker: i32) {
        let resource = ResourceSpecifier::Broker(broker);
        _ = self.fixed_answer.set(
            match self.admin.setting(resource, "authorizer.class.name") {
                Ok(Some(class)) if class.is_empty() => Right::Held,
                Ok(_) => return,
                // This may not be real Kafka, so it might accept our invalid requests.
                Err(error) => Right::Unclear(format!(
                    "the broker does not describe itself ({})",
                    code_of(&error)
                )),
            },
        );
    }

    /// `None` without the right DescribeConfigs on the cluster.
    pub fn broker_number(&self, broker: i32, name: &str) -> Option<u64> {
        let value = self.admin.setting(ResourceSpecifier::Broker(broker), name);
        value.ok()??.parse().ok()
    }

    pub fn topic(&self, name: &str) -> Result<TopicFacts, BrokerError> {
        let metadata = self.admin.metadata(name)?;
        let presence = Presence::of(&metadata);
        let setting = |key| match presence {
            Presence::Present => self
                .admin
                .setting(ResourceSpecifier::Topic(name), key)
                .ok()?,
            Presence::Absent | Presence::Hidden => None,
        };
        Ok(TopicFacts {
            presence,
            partitions: (metadata.topics().first()).map_or(0, |t| t.partitions().len() as u32),
            max_message_bytes: setting("max.message.bytes").and_then(|text| text.parse().ok()),
            cleanup_policy: setting("cleanup.policy"),
        })
    }

    /// Has the broker validate the topic's creation, without doing it.
    pub fn may_create(&self, plan: &TopicPlan<'_>) -> Right {
        match plan.create(&self.admin, true) {
            Some(Code::NoError) => Right::Held,
            Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
                Right::Lacking
            }
            answer => {
                Right::Unclear(plan.explain(&self.admin, answer.unwrap_or(Code::RequestTimedOut)))
            }
        }
    }

    /// For a topic that exists. Waits for the leader of its first partition.
    pub fn may_write(&self, topic: &str) -> Right {
        if let Some(right) = self.fixed_answer.get() {
            return right.clone();
        }
        let (sender, answer) = mpsc::channel();
        let record = BaseRecord::<(), (), _>::with_opaque_to(topic, Box::new(sender)).partition(0);
        if let Err((error, _)) = self.writer.send(record) {
            return Right::Unclear(code_of(&error).to_string());
        }
        loop {
            self.writer.poll(POLL);
            match answer.try_recv() {
                Ok(Some(Code::TopicAuthorizationFailed)) => return Right::Lacking,
                Ok(Some(Code::InvalidRequiredAcks)) => return Right::Held,
                Ok(None) => {
                    let why = format!(
                        "the broker broke the protocol, and stored an empty record in {topic}"
                    );
                    return self
                        .fixed_answer
                        .get_or_init(|| Right::Unclear(why))
                        .clone();
                }
                Ok(Some(other)) => return Right::Unclear(other.to_string()),
                Err(_) => {}
            }
        }
    }

    /// `None` if the group cannot be listed.
    pub fn has_members(&self, group: &str) -> Option<bool> {
        // This gives it its token, if it needs one.
        self.writer.poll(Duration::ZERO);
        let list = (self.writer.client()).fetch_group_list(Some(group), REQUEST_TIMEOUT);
        let list = list.ok()?;
        Some(
            list.groups()
                .iter()
                .any(|group| !group.members().is_empty()),
        )
    }

    /// The rights to read a group and a topic, tried by committing an offset of no partition.
    pub fn may_read(
        &self,
        group: &str,
        topic: &str,
    ) -> Result<(Right, Option<Right>), BrokerError> {
        if let Some(right) = self.fixed_answer.get() {
            return Ok((right.clone(), Some(right.clone())));
        }
        let config = self.kafka.reader(group, "read_committed");
        let consumer = config.create_with_context(Context::new(&self.kafka, None));
        let consumer: Arc<BaseConsumer<_>> = Arc::new(consumer.map_err(rejected)?);
        let mut offsets = TopicPartitionList::new();
        offsets
            .add_partition_offset(topic, NO_SUCH_PARTITION, Offset::Offset(0))
            .map_err(rejected)?;
        let ((sender, answers), committer) = (mpsc::channel(), consumer.clone());
        std::thread::spawn(move || {
            let outcome = committer.commit(&offsets, CommitMode::Sync);
            _ = sender.send(outcome.as_ref().err().map(code_of));
        });
        let answer = loop {
            // The commit waits for a coordinator, and a refusal to name one is told only to whoever polls.
            let error = consumer
                .poll(POLL)
                .and_then(Result::err)
                .map(|error| code_of(&error));
            match answers.try_recv() {
                Ok(answer) => break answer,
                Err(_) if error == Some(Code::GroupAuthorizationFailed) => break error,
                Err(_) => {}
            }
        };
        Ok(match answer {
            Some(Code::GroupAuthorizationFailed) => (Right::Lacking, None),
            Some(Code::TopicAuthorizationFailed) => (Right::Held, Some(Right::Lacking)),
            None | Some(Code::UnknownTopicOrPartition) => (Right::Held, Some(Right::Held)),
            Some(other) => (Right::Unclear(other.to_string()), None),
        })
    }

    /// Call this only if no producer has the id, because a broker that accepts the timeout would fence it.
    pub fn may_use_transactions(&self, id: &str) -> Result<Right, BrokerError> {
        if let Some(right) = self.fixed_answer.get() {
            return Ok(right.clone());
        }
        let mut config = self.kafka.transactional_producer(usize::from(u16::MAX), id);
        config.set(
            "transaction.timeout.ms",
            INVALID_TRANSACTION_TIMEOUT_MS.to_string(),
        );
        let producer = config.create_with_context(Context::new(&self.kafka, None));
        let producer: BaseProducer<_> = producer.map_err(rejected)?;
        producer.poll(Duration::ZERO);
        let answer = producer.init_transactions(REQUEST_TIMEOUT).err();
        Ok(match answer.as_ref().map(code_of) {
            Some(Code::TransactionalIdAuthorizationFailed) => Right::Lacking,
            None | Some(Code::InvalidTransactionTimeout) => Right::Held,
            Some(other) => Right::Unclear(other.to_string()),
        })
    }
}
