//! Reads committed records as they arrive, from partitions that can be added at any time. It joins no group.

use std::collections::BTreeSet;

use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};

use super::reader::{POLL, TopicReader, is_harmless, unreadable};
use super::{Result, code_of, rejected};

const TOPICS: &str = "the topics";

/// A topic, and the number of one of its partitions.
pub type TopicPartition = (String, i32);

pub struct TopicStream(pub TopicReader);

pub enum Polled<'a> {
    Record(BorrowedMessage<'a>),
    /// A partition has no more records for now.
    End,
    Nothing,
}

impl TopicStream {
    /// All that this user may see. It asks for no topic by name, which could create it.
    pub fn partitions(&self) -> Result<BTreeSet<TopicPartition>> {
        (self.0).retry(&self.0.uncommitted, TOPICS, || self.list())
    }

    /// `None` during an outage.
    pub fn partitions_if_reachable(&self) -> Option<BTreeSet<TopicPartition>> {
        // This gives the client its token, and takes its errors.
        while self.0.uncommitted.poll(std::time::Duration::ZERO).is_some() {}
        self.list().ok()
    }

    fn list(&self) -> KafkaResult<BTreeSet<TopicPartition>> {
        let metadata = (self.0.uncommitted).fetch_metadata(None, self.0.request_timeout())?;
        let all = metadata.topics().iter().flat_map(|topic| {
            (topic.partitions().iter()).map(|it| (topic.name().to_owned(), it.id()))
        });
        Ok(all.collect())
    }

    /// For each partition, where its committed records end. Call this before `add`.
    pub fn ends(&self, partitions: &[TopicPartition]) -> Result<Vec<i64>> {
        let ends = self.offsets(partitions, Offset::End)?;
        Ok(ends.into_iter().map(Option::unwrap_or_default).collect())
    }

    /// For each partition, its first record from that time on, if it has one. Call this before `add`.
    pub fn offsets_at(
        &self,
        partitions: &[TopicPartition],
        unix_millis: i64,
    ) -> Result<Vec<Option<i64>>> {
        self.offsets(partitions, Offset::Offset(unix_millis.max(0)))
    }

    fn offsets(&self, partitions: &[TopicPartition], time: Offset) -> Result<Vec<Option<i64>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let consumer = &self.0.committed;
        self.0.retry(consumer, TOPICS, || {
            let wanted = list_of(partitions.iter().map(|it| (it, time)))?;
            let found = consumer.offsets_for_times(wanted, self.0.request_timeout())?;
            let offsets = found.elements().into_iter().map(|it| {
                it.error()
                    .map(|()| it.offset().to_raw().filter(|offset| *offset >= 0))
            });
            offsets.collect()
        })
    }

    /// Reading begins at each offset, or at the first record that the partition still has.
    pub fn add<'a>(
        &self,
        starts: impl IntoIterator<Item = (&'a TopicPartition, i64)>,
    ) -> Result<()> {
        let start = |(partition, offset)| match offset {
            0 => (partition, Offset::Beginning),
            _ => (partition, Offset::Offset(offset)),
        };
        let list = list_of(starts.into_iter().map(start));
        (list.and_then(|it| self.0.committed.incremental_assign(&it))).map_err(rejected)
    }

    pub fn remove<'a>(
        &self,
        partitions: impl IntoIterator<Item = &'a TopicPartition>,
    ) -> Result<()> {
        let list = list_of(partitions.into_iter().map(|it| (it, Offset::Invalid)));
        (list.and_then(|it| self.0.committed.incremental_unassign(&it))).map_err(rejected)
    }

    /// Waits a moment at most.
    pub fn poll(&self) -> Result<Polled<'_>> {
        let is_deleted = |error: &KafkaError| {
            matches!(
                code_of(error),
                Code::UnknownTopicOrPartition
                    | Code::UnknownTopic
                    | Code::UnknownPartition
                    | Code::UnknownTopicId
            )
        };
        match self.0.committed.poll(POLL) {
            Some(Ok(message)) => Ok(Polled::Record(message)),
            Some(Err(KafkaError::PartitionEOF(_))) => Ok(Polled::End),
            Some(Err(error)) if !is_harmless(&error) && !is_deleted(&error) => {
                Err(unreadable(TOPICS, &error))
            }
            _ => (self.0.committed.context().check()).map(|()| Polled::Nothing),
        }
    }
}

fn list_of<'a>(
    offsets: impl Iterator<Item = (&'a TopicPartition, Offset)>,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for ((topic, partition), offset) in offsets {
        list.add_partition_offset(topic, *partition, offset)?;
    }
    Ok(list)
}
