//! The compacted topic in which exactly-once delivery keeps a pipeline's checkpoint.

use std::time::{Duration, Instant};

use rdkafka::admin::ResourceSpecifier;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;

use rdkafka::{Message, Offset, TopicPartitionList};

use crate::error_code::ErrorCode;
use crate::kafka::{
    Admin, BrokerError, Context, KafkaSettings, Lease, Presence, TopicPlan, rejected,
};
use crate::retry::{FailureLog, Reminder};
use crate::sink::SinkError;
use crate::state::records::{Contents, Loader};
use crate::threads::{close_in_background, unblock};

/// Each start reads the whole topic, so it is kept short: only closed segments are compacted, and commit markers stay
/// for as long as tombstones do.
const TUNING: [(&str, &str); 6] = [
    ("segment.bytes", "16777216"),
    ("segment.ms", "600000"),
    ("min.cleanable.dirty.ratio", "0.1"),
    ("min.compaction.lag.ms", "0"),
    ("delete.retention.ms", "600000"),
    ("max.message.bytes", "8388608"),
];
const POLL: Duration = Duration::from_millis(100);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// A new topic's settings take a moment to reach every broker.
const SETTINGS_TIMEOUT: Duration = Duration::from_secs(10);
const REPORT_READING_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct StateTopic {
    pub name: String,
    /// The pipeline's consumer group, and also its transactional id.
    pub group: String,
    pub replication_factor: Option<u32>,
}

impl StateTopic {
    pub fn plan(&self) -> TopicPlan<'_> {
        TopicPlan {
            name: &self.name,
            partitions: Some(1),
            replication_factor: self.replication_factor,
            required: vec![("cleanup.policy", "compact")],
            wanted: &TUNING,
        }
    }

    pub fn of(pipeline: &str, kafka: &KafkaSettings) -> Self {
        Self {
            replication_factor: kafka.state_replication_factor,
            name: format!("towpath-state-{pipeline}"),
            group: format!("towpath-{pipeline}"),
        }
    }

    /// One request for metadata, repeated for as long as no broker answers.
    pub fn look_up(
        &self,
        kafka: &KafkaSettings,
    ) -> impl Future<Output = Result<Presence, BrokerError>> + use<> {
        let (kafka, name) = (kafka.clone(), self.name.clone());
        async {
            unblock(move || Ok(Presence::of(&Admin::shared(&kafka, None)?.metadata(&name)?))).await
        }
    }

    fn fault(&self, code: ErrorCode, why: String, remedy: &'static str) -> BrokerError {
        let cause = format!("the state topic {} {why}", self.name);
        BrokerError::Refused {
            code,
            cause,
            remedy,
        }
    }

    /// Why a topic like this would not keep the checkpoint.
    pub fn unfit(&self, partitions: u32, cleanup_policy: Option<&str>) -> Option<BrokerError> {
        if partitions != 1 {
            return Some(self.fault(
                ErrorCode::StateTopic,
                format!("has {partitions} partitions"),
                "it needs exactly one: choose another --name, or create it anew, which loses any checkpoint in it",
            ));
        }
        let policy = cleanup_policy.filter(|policy| *policy != "compact")?;
        Some(self.fault(
            ErrorCode::StateTopic,
            format!("has cleanup.policy={policy}, which deletes old checkpoints"),
            "set its cleanup.policy to compact",
        ))
    }

    /// Creates the topic, or makes sure that the one that exists will keep the checkpoint.
    pub fn prepare(&self, admin: &Admin) -> Result<(), BrokerError> {
        let partitions = self.plan().find_or_create(admin)?;
        self.unfit(partitions, None).map_or(Ok(()), Err)?;
        let mut first_answer = None;
        let mut failures = FailureLog::default();
        loop {
            match admin.setting(ResourceSpecifier::Topic(&self.name), "cleanup.policy") {
                Ok(Some(policy)) => {
                    return self.unfit(partitions, Some(&policy)).map_or(Ok(()), Err);
                }
                Ok(None)
                    if first_answer.get_or_insert_with(Instant::now).elapsed()
                        > SETTINGS_TIMEOUT =>
                {
                    return Err(self.fault(
                        ErrorCode::KafkaAcl,
                        "does not show its cleanup.policy".into(),
                        "allow this user DescribeConfigs on it",
                    ));
                }
                Ok(None) => {}
                Err(error) => failures.report(
                    ErrorCode::KafkaUnreachable,
                    format!(
                        "cannot read the settings of {}: {error}; retrying",
                        self.name
                    ),
                ),
            }
            admin.pause(POLL)?;
        }
    }

    /// For the holder of the producer, so that nothing is added meanwhile. Waits for as long as it takes: the reading
    /// ends only when the broker reports the end of the partition.
    pub fn read(&self, kafka: &KafkaSettings, lease: &Lease) -> Result<Contents, SinkError> {
        let open = |isolation| self.reader(kafka, isolation, Some(lease.clone()));
        let (mut uncommitted, mut reader) = (open("read_uncommitted")?, open("read_committed")?);
        let (start, end) = uncommitted.offsets()?;
        // Another producer's open transaction would hide all that follows it.
        while reader.offsets()?.1 < end {
            reader.idle()?;
        }
        let contents = reader.contents(start);
        // Closing a consumer takes a tenth of a second.
        close_in_background((uncommitted.consumer, reader.consumer));
        contents
    }

    /// What is committed now. A leader may be about to replace it.
    pub fn peek(&self, kafka: &KafkaSettings) -> Result<Contents, SinkError> {
        let mut reader = self.reader(kafka, "read_committed", None)?;
        let (start, _) = reader.offsets()?;
        reader.contents(start)
    }

    fn reader(
        &self,
        kafka: &KafkaSettings,
        isolation: &str,
        lease: Option<Lease>,
    ) -> Result<Reader<'_>, SinkError> {
        let context = Context::new(kafka, lease);
        let config = kafka.reader(&self.group, isolation);
        let consumer: BaseConsumer<_> = config.create_with_context(context).map_err(rejected)?;
        // This gives it its token, if it needs one.
        consumer.poll(Duration::ZERO);
        Ok(Reader {
            consumer,
            topic: &self.name,
            reminder: Reminder::after(REPORT_READING_AFTER),
        })
    }
}

struct Reader<'a> {
    consumer: BaseConsumer<Context>,
    topic: &'a str,
    reminder: Reminder,
}

impl Reader<'_> {
    /// The first offset, and the end as this isolation level sees it.
    fn offsets(&mut self) -> Result<(i64, i64), SinkError> {
        loop {
            match (self.consumer).fetch_watermarks(self.topic, 0, REQUEST_TIMEOUT) {
                Ok(offsets) => return Ok(offsets),
                Err(error) => self.on_error(&error)?,
            }
            self.idle()?;
        }
    }

    fn contents(&mut self, first_offset: i64) -> Result<Contents, SinkError> {
        let mut loader = Loader::default();
        loader.was_used = first_offset > 0;
        self.read_into(&mut loader)?;
        loader.finish().map_err(|cause| SinkError::State {
            topic: self.topic.into(),
            cause,
        })
    }

    fn read_into(&mut self, loader: &mut Loader) -> Result<(), BrokerError> {
        let mut partition = TopicPartitionList::new();
        partition
            .add_partition_offset(self.topic, 0, Offset::Beginning)
            .and_then(|()| self.consumer.assign(&partition))
            .map_err(rejected)?;
        loop {
            match self.consumer.poll(POLL) {
                Some(Ok(record)) => loader.add(record.key().unwrap_or_default(), record.payload()),
                Some(Err(KafkaError::PartitionEOF(_))) => return Ok(()),
                // The consumer may skip what it could not read, so this reading cannot be trusted.
                Some(Err(error)) => {
                    self.on_error(&error)?;
                    let cause = format!("cannot read {}: {error}", self.topic);
                    return Err(BrokerError::Interrupted(cause));
                }
                None => {}
            }
            self.check()?;
        }
    }

    fn idle(&mut self) -> Result<(), BrokerError> {
        self.consumer.poll(POLL);
        self.check()
    }

    fn check(&mut self) -> Result<(), BrokerError> {
        if self.reminder.is_due() {
            crate::logging::transient!(
                ErrorCode::OpenTransaction,
                "still reading {}: it is unavailable, or another producer has a transaction open in it",
                self.topic
            );
        }
        self.consumer.context().check()
    }

    fn on_error(&self, error: &KafkaError) -> Result<(), BrokerError> {
        match error.rdkafka_error_code() {
            Some(code) if self.consumer.context().is_permanent(code) => Err(BrokerError::refusal(
                code,
                format!("cannot read {}: {code}", self.topic),
            )),
            _ => Ok(()),
        }
    }
}
