//! Prints a pipeline's topics as JSON. It needs neither the source nor the pipeline's state, and changes nothing in Kafka.

mod error;
mod printer;
mod stop;
mod topics;

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use tokio::runtime::Runtime;

pub use error::TailError;
pub use topics::TopicGlob;

use crate::kafka::{
    HEADER_NAME, KafkaSettings, Polled, TopicPartition, TopicReader, TopicStream, headers_of,
};
use error::Result;
use printer::Printer;
use stop::Stop;
use topics::Topics;
use towpath_core::format::Output;
use towpath_core::route::Filter;

/// How often the brokers are asked for new topics and partitions.
const REFRESH_INTERVAL: Duration = Duration::from_secs(2);

/// A place in each partition.
#[derive(Clone, Copy)]
pub enum Bound {
    Offset(i64),
    /// Before the first record with this timestamp or a later one.
    Time(Timestamp),
    /// After the last committed record.
    End,
}

pub struct Request {
    /// If there are none, the pipeline's.
    pub topics: Vec<TopicGlob>,
    pub tables: Option<Filter>,
    pub from: Bound,
    pub until: Option<Bound>,
    pub limit: Option<u64>,
    /// Whether the pipeline adds its header to each record.
    pub has_headers: bool,
    pub timeout: Duration,
}

pub fn run(
    kafka: &KafkaSettings,
    output: &Output,
    request: Request,
    runtime: Runtime,
) -> Result<()> {
    let topics = Topics::new(request.topics, output, request.has_headers)?;
    let stream = TopicStream(TopicReader::open(kafka, &output.name, request.timeout)?);
    let partitions = Vec::from_iter(
        stream
            .partitions()?
            .into_iter()
            .filter(|it| topics.includes(it)),
    );
    if partitions.is_empty() {
        let names = topics.describe();
        tracing::warn!(
            "there is no topic {names} yet; if there should be, give the pipeline's --config"
        );
    }
    let ends = stream.ends(&partitions)?;
    let locate = |bound| offsets(&stream, &partitions, &ends, bound);
    let (starts, ends) = (
        locate(request.from)?,
        request.until.map(locate).transpose()?,
    );
    let mut tail = Tail {
        stream: &stream,
        topics,
        printer: Printer::new(output, request.tables)?,
        stop: Stop::watch(runtime).map_err(TailError::Watch)?,
        remaining: request.limit.unwrap_or(u64::MAX),
    };
    let outcome =
        match ends {
            Some(ends) => (partitions.iter().zip(starts).zip(ends)).try_for_each(
                |((partition, start), end)| tail.read(partition, start, end, request.timeout),
            ),
            None => tail.follow(partitions, starts),
        };
    match outcome.and(tail.printer.flush()) {
        // A reader such as `head` closes the pipe when it has read enough.
        Err(TailError::Stdout(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// No offset is past its partition's end.
fn offsets(
    stream: &TopicStream,
    partitions: &[TopicPartition],
    ends: &[i64],
    bound: Bound,
) -> Result<Vec<i64>> {
    let wanted = match bound {
        Bound::Offset(offset) => vec![Some(offset); ends.len()],
        Bound::Time(time) => stream.offsets_at(partitions, time.as_millisecond())?,
        Bound::End => vec![None; ends.len()],
    };
    let clamp = |(wanted, &end): (Option<i64>, &i64)| wanted.unwrap_or(end).min(end);
    Ok(wanted.into_iter().zip(ends).map(clamp).collect())
}

struct Tail<'a> {
    stream: &'a TopicStream,
    topics: Topics,
    printer: Printer,
    stop: Stop,
    /// How many more records may be shown.
    remaining: u64,
}

impl Tail<'_> {
    fn is_done(&self) -> bool {
        self.remaining == 0 || self.stop.is_requested()
    }

    /// One partition at a time, because the client does not say which topic has reached its end.
    fn read(
        &mut self,
        partition: &TopicPartition,
        start: i64,
        end: i64,
        timeout: Duration,
    ) -> Result<()> {
        if start >= end || self.is_done() {
            return Ok(());
        }
        self.stream.add([(partition, start)])?;
        let mut quiet_since = None;
        while !self.is_done() {
            match self.stream.poll()? {
                Polled::Record(record) if record.offset() < end => {
                    self.show(&record)?;
                    quiet_since = None;
                }
                Polled::Record(_) | Polled::End => break,
                Polled::Nothing
                    if quiet_since.get_or_insert_with(Instant::now).elapsed() > timeout =>
                {
                    return Err(TailError::Silent(partition.0.clone(), partition.1));
                }
                Polled::Nothing => self.printer.flush()?,
            }
        }
        Ok(self.stream.remove([partition])?)
    }

    fn follow(&mut self, partitions: Vec<TopicPartition>, starts: Vec<i64>) -> Result<()> {
        self.stream.add(partitions.iter().zip(starts))?;
        tracing::info!("following {}", self.topics.describe());
        let (mut known, mut refreshed) = (BTreeSet::from_iter(partitions), Instant::now());
        while !self.is_done() {
            match self.stream.poll()? {
                Polled::Record(record) => self.show(&record)?,
                Polled::End | Polled::Nothing => self.printer.flush()?,
            }
            if refreshed.elapsed() >= REFRESH_INTERVAL {
                self.printer.flush()?;
                self.refresh(&mut known)?;
                refreshed = Instant::now();
            }
        }
        Ok(())
    }

    /// A new partition is read from its beginning. One that is not listed stays known: a broker that has just started
    /// may list too few, and the client itself starts again in a topic that was deleted and created again.
    fn refresh(&self, known: &mut BTreeSet<TopicPartition>) -> Result<()> {
        for partition in self.stream.partitions_if_reachable().unwrap_or_default() {
            if !known.contains(&partition) && self.topics.includes(&partition) {
                self.stream.add([(&partition, 0)])?;
                known.insert(partition);
            }
        }
        Ok(())
    }

    fn show(&mut self, record: &BorrowedMessage<'_>) -> Result<()> {
        let partition = (record.topic().to_owned(), record.partition());
        let mut stamps = headers_of(record)
            .filter(|(name, _)| name == HEADER_NAME)
            .filter_map(|(_, value)| value);
        if self.topics.is_own(&partition) || stamps.any(|it| self.topics.is_ours(it)) {
            self.remaining -= u64::from(self.printer.print(record, partition)?);
        }
        Ok(())
    }
}
