//! Reads topics back. It joins no group, commits no offset and creates no topic.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::{BrokerError, Context, KafkaSettings, Result, is_permanent, rejected};
use crate::error_code::ErrorCode;

/// The name of the header that we add to each record.
pub const HEADER_NAME: &str = "towpath";
pub(super) const POLL: Duration = Duration::from_millis(50);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Ends the reading of a partition that grows faster than it is read.
const MAX_EXTENSIONS: u32 = 3;

pub struct TopicReader {
    pub(super) committed: BaseConsumer<Context>,
    /// Only tells where a partition ends, open transactions included.
    pub(super) uncommitted: BaseConsumer<Context>,
    /// How long Kafka may keep us waiting for one answer.
    timeout: Duration,
}

pub struct StoredRecord<'a> {
    pub offset: i64,
    pub unix_millis: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The value of our header.
    pub stamp: Option<&'a [u8]>,
}

impl TopicReader {
    pub fn open(kafka: &KafkaSettings, pipeline: &str, timeout: Duration) -> Result<Self> {
        let open = |isolation| {
            kafka
                .reader(&format!("towpath-{pipeline}-verify"), isolation)
                .create_with_context(Context::new(kafka, None))
                .map_err(rejected)
        };
        Ok(Self {
            committed: open("read_committed")?,
            uncommitted: open("read_uncommitted")?,
            timeout,
        })
    }

    /// For each partition, the offset after all that was written so far. Empty if the topic does not exist.
    pub fn ends(&self, topic: &str) -> Result<Vec<i64>> {
        let count = self.retry(&self.uncommitted, topic, || {
            let metadata =
                (self.uncommitted).fetch_metadata(Some(topic), self.request_timeout())?;
            let found = metadata.topics().first();
            match found.and_then(|found| found.error()).map(Code::from) {
                None => Ok(found.map_or(0, |found| found.partitions().len() as i32)),
                Some(Code::UnknownTopicOrPartition) => Ok(0),
                Some(code) => Err(KafkaError::MetadataFetch(code)),
            }
        })?;
        (0..count)
            .map(|partition| Ok(self.offsets(&self.uncommitted, topic, partition)?.1))
            .collect()
    }

    /// Visits a partition's committed records at least up to `end`, waiting for the transactions before that to be
    /// decided. It goes on past `end` since compaction may meanwhile have removed a record in favour of a newer one.
    /// Returns the partition's first offset as it is afterwards.
    pub fn read<E: From<BrokerError>>(
        &self,
        (topic, partition): (&str, i32),
        mut end: i64,
        mut visit: impl FnMut(StoredRecord<'_>) -> Result<(), E>,
    ) -> Result<i64, E> {
        let first = self.await_decided(topic, partition, end)?;
        if first >= end {
            return Ok(first);
        }
        let mut assignment = TopicPartitionList::new();
        assignment
            .add_partition_offset(topic, partition, Offset::Beginning)
            .and_then(|()| self.committed.assign(&assignment))
            .map_err(rejected)?;
        let (mut quiet_since, mut extensions) = (None, 0);
        loop {
            match self.committed.poll(POLL) {
                Some(Ok(message)) => {
                    quiet_since = None;
                    visit(StoredRecord {
                        offset: message.offset(),
                        unix_millis: message.timestamp().to_millis().unwrap_or(0),
                        key: message.key(),
                        value: message.payload(),
                        stamp: super::headers_of(&message)
                            .find(|(name, _)| name == HEADER_NAME)
                            .and_then(|(_, value)| value),
                    })?;
                    if message.offset() >= end {
                        if extensions == MAX_EXTENSIONS {
                            break;
                        }
                        end = self.offsets(&self.uncommitted, topic, partition)?.1;
                        extensions += 1;
                    }
                }
                Some(Err(KafkaError::PartitionEOF(_))) => break,
                // After any other error the consumer may skip what it could not read.
                Some(Err(error)) if !is_harmless(&error) => {
                    return Err(unreadable(topic, &error).into());
                }
                _ if quiet_since.get_or_insert_with(Instant::now).elapsed() > self.timeout => {
                    return Err(unreadable(topic, &"no record has come").into());
                }
                _ => self.committed.context().check()?,
            }
        }
        self.committed.unassign().map_err(rejected)?;
        Ok(self.offsets(&self.committed, topic, partition)?.0)
    }

    /// Returns the first offset.
    fn await_decided(&self, topic: &str, partition: i32, end: i64) -> Result<i64> {
        let started = Instant::now();
        loop {
            let (first, decided) = self.offsets(&self.committed, topic, partition)?;
            if decided >= end {
                return Ok(first);
            }
            if started.elapsed() > self.timeout {
                return Err(BrokerError::Refused {
                    code: ErrorCode::OpenTransaction,
                    cause: format!(
                        "a transaction is open in partition {partition} of {topic}, at offset {decided}"
                    ),
                    remedy: "start the pipeline if it was killed, or raise verify_wait",
                });
            }
            std::thread::sleep(POLL);
        }
    }

    fn offsets(
        &self,
        consumer: &BaseConsumer<Context>,
        topic: &str,
        partition: i32,
    ) -> Result<(i64, i64)> {
        self.retry(consumer, topic, || {
            consumer.fetch_watermarks(topic, partition, self.request_timeout())
        })
    }

    pub(super) fn request_timeout(&self) -> Duration {
        self.timeout.min(REQUEST_TIMEOUT)
    }

    /// `consumer` is the one that `ask` uses. It has no partition assigned, so polling it loses no record.
    pub(super) fn retry<T>(
        &self,
        consumer: &BaseConsumer<Context>,
        topic: &str,
        ask: impl Fn() -> KafkaResult<T>,
    ) -> Result<T> {
        let started = Instant::now();
        loop {
            // This gives it its token, if it needs one.
            consumer.poll(Duration::ZERO);
            let error = match ask() {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            // A refused login shows only here.
            consumer.poll(POLL);
            consumer.context().check()?;
            if error.rdkafka_error_code().is_some_and(is_permanent)
                || started.elapsed() > self.timeout
            {
                let why = consumer
                    .context()
                    .last_failure()
                    .filter(|_| started.elapsed() > self.timeout);
                return Err(unreadable(topic, &why.unwrap_or(error.to_string())));
            }
        }
    }
}

/// The client looks for its group's coordinator, although it never needs one.
pub(super) fn is_harmless(error: &KafkaError) -> bool {
    matches!(
        error.rdkafka_error_code(),
        Some(
            Code::BrokerTransportFailure
                | Code::AllBrokersDown
                | Code::Resolve
                | Code::OperationTimedOut
                | Code::GroupAuthorizationFailed
        )
    )
}

pub(super) fn unreadable(topic: &str, why: &dyn std::fmt::Display) -> BrokerError {
    BrokerError::Refused {
        code: ErrorCode::KafkaUnreachable,
        cause: format!("cannot read {topic}: {why}"),
        remedy: "see that the brokers are up, and that this user may describe and read the topic",
    }
}
