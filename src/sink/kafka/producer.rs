//! Records into Kafka, in order, through one idempotent producer.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::Producer;

use super::client::{Client, Headers, Message};
use super::context::DeliveryContext;
use super::header::HeaderWriter;
use super::ledger::Ledger;
use super::topics::{RECORD_OVERHEAD, Topics, Waiting};
use crate::kafka::{BrokerError, Context, HEADER_NAME, KafkaSettings, LINGER, Lease};
use crate::sink::records::{RecordHeader, Transport};
use crate::sink::{Result, SinkSettings};
use crate::state::{Acknowledged, Checkpoint};
use towpath_core::format::{Record, Records};
use towpath_core::route::TopicRegistry;

/// A full queue that does not move for this long is spread over too many partitions to fill a batch.
const FULL_BATCH_WAIT: Duration = Duration::from_millis(20);
/// For the question whether a topic has changed, after a failure.
const EXPLAIN_TIMEOUT: Duration = Duration::from_secs(2);
const METADATA_TIMEOUT: Duration = Duration::from_millis(200);
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest that new records wait while the sink is looking after earlier ones.
const BRIEF_WAIT: Duration = Duration::from_millis(1);
/// Shorter than a flush lasts.
const FLUSH_WAIT: Duration = Duration::from_millis(15);

pub struct KafkaProducer {
    pub client: Client,
    kafka: KafkaSettings,
    pub topics: Topics,
    /// The largest message that `client` takes.
    max_message_bytes: usize,
    header: HeaderWriter,
    header_buffer: Vec<u8>,
    /// The ledger's number for the records since the last mark.
    epoch: usize,
    sent_in_epoch: usize,
    sent: u64,
    /// How many records had been sent when the linger was last cut short, and when that was.
    flushed: (u64, Instant),
    /// Until so many records are delivered, a full queue does not wait for full batches.
    push_until: u64,
    /// A linger that the user chose is not cut short.
    keeps_linger: bool,
}

impl KafkaProducer {
    /// `transactions` has the lease and the transactional id.
    pub fn connect(
        kafka: &KafkaSettings,
        settings: &SinkSettings,
        acknowledged: Acknowledged,
        transactions: Option<(&Lease, &str)>,
    ) -> Result<Self> {
        let lease = transactions.map(|(lease, _)| lease.clone());
        let mut topics = Topics::connect(kafka, settings, lease.clone())?;
        let config = match transactions {
            Some((_, id)) => kafka.transactional_producer(topics.usual_limit(), id),
            None => kafka.producer(topics.usual_limit()),
        };
        let number = |key| config.get(key).and_then(|text| text.parse().ok());
        topics.batch_bytes = number("batch.size").unwrap_or(usize::MAX);
        let ledger = Arc::new(Ledger::new(acknowledged));
        let context = DeliveryContext::new(Context::new(kafka, lease), ledger);
        Ok(Self {
            client: Client::connect(&config, context)?,
            kafka: kafka.clone(),
            topics,
            max_message_bytes: number("message.max.bytes").unwrap_or(usize::MAX),
            header: HeaderWriter::new(settings.header_format),
            header_buffer: Vec::new(),
            epoch: 0,
            sent_in_epoch: 0,
            sent: 0,
            flushed: (0, Instant::now()),
            push_until: 0,
            keeps_linger: kafka.sets_linger(),
        })
    }

    /// Changes to a producer that takes larger messages, as librdkafka's limit is fixed.
    fn enlarge(&mut self, topic: &str, limit: usize) -> Result<()> {
        self.kafka.expect_message(limit);
        if self.client.context().client.has_lease() {
            let cause = format!("a message for topic {topic} needs a producer with larger buffers");
            return Err(BrokerError::Interrupted(cause).into());
        }
        self.await_deliveries()?;
        let ledger = self.client.context().ledger.clone();
        let context = DeliveryContext::new(Context::new(&self.kafka, None), ledger);
        let config = self.kafka.producer(self.topics.usual_limit());
        self.client = Client::connect(&config, context)?;
        (self.max_message_bytes, self.sent, self.push_until) = (limit, 0, 0);
        self.flushed.0 = 0;
        Ok(())
    }

    /// librdkafka asks for its producer id whenever metadata arrives, and else every 500 ms. The first answer replaces the
    /// bootstrap connection, so only a second finds a broker to ask. The topic must exist, or asking might create it.
    pub fn fetch_producer_id(&self, topic: &str) {
        self.client.serve_events();
        let client = self.client.producer().client();
        _ = (0..2).try_for_each(|_| {
            client
                .fetch_metadata(Some(topic), METADATA_TIMEOUT)
                .map(drop)
        });
    }

    pub fn check(&self) -> Result<()> {
        self.client.serve_events();
        self.check_client()
            .map_err(|error| self.explain(error).into())
    }

    /// Looks for a change to a topic as the cause.
    fn explain(&self, error: BrokerError) -> BrokerError {
        let overfilled = self.client.context().overfilled.get();
        let change = match (&error, overfilled) {
            (_, Some(topic)) => self.topics.check_limit(topic),
            (BrokerError::Interrupted(_), None) => self.topics.check_partitions(EXPLAIN_TIMEOUT),
            (BrokerError::Refused { .. }, None) => Ok(()),
        };
        change.err().unwrap_or(error)
    }

    fn check_client(&self) -> Result<(), BrokerError> {
        self.client.context().client.check()?;
        let Some((code, reason)) = self.client.producer().client().fatal_error() else {
            return Ok(());
        };
        // A refused record makes the producer fail a moment before its own report, which names the cause, arrives.
        let deadline = Instant::now() + REFUSAL_TIMEOUT;
        while code == Code::GaplessGuarantee && Instant::now() < deadline {
            self.client.await_events(FLUSH_WAIT);
            self.client.context().client.check()?;
        }
        let cause = format!("the producer failed: {reason}");
        Err(self.client.context().client.failure(code, cause))
    }

    pub fn close_epoch(&mut self, checkpoint: Option<Checkpoint>) {
        self.client.context().ledger.close(
            self.epoch,
            std::mem::take(&mut self.sent_in_epoch),
            checkpoint,
        );
        self.epoch += 1;
    }

    /// Whether every closed epoch is acknowledged; if not, waits a moment first.
    pub fn await_acknowledged(&mut self) -> Result<bool> {
        let acknowledged = self.client.context().ledger.is_acknowledged();
        if !acknowledged {
            self.flush_and_wait();
        }
        self.tick().map(|()| acknowledged)
    }

    fn flush_and_wait(&self) {
        self.client.flush_soon();
        self.client.await_events(FLUSH_WAIT);
    }

    fn await_room(&mut self) -> Result<()> {
        let timeout = if self.keeps_linger {
            LINGER
        } else {
            FULL_BATCH_WAIT
        };
        if self.client.context().deliveries() < self.push_until {
            self.flush_and_wait();
        } else if !self.client.await_events(timeout) {
            self.push_until = self.sent;
        }
        self.watch()
    }

    fn await_deliveries(&mut self) -> Result<()> {
        while self.client.context().deliveries() < self.sent {
            self.flush_and_wait();
            self.watch()?;
        }
        self.topics.watch(None)?;
        Ok(())
    }

    /// As `check`, and also looks into a wait that lasts.
    fn watch(&mut self) -> Result<()> {
        let context = self.client.context();
        // A successor sends these records again, and ours would come after its newer ones.
        if context.ledger.acknowledged.is_revoked() {
            return Err(BrokerError::Interrupted("this instance has stepped down".into()).into());
        }
        self.check()?;
        let deliveries = context.deliveries();
        let oldest = context.ledger.oldest_waiting();
        let waiting = oldest.map_or(Waiting::Delivery(deliveries), Waiting::Epoch);
        Ok(self
            .topics
            .watch((deliveries < self.sent).then_some(waiting))?)
    }

    /// Waits while the queue is full.
    pub fn produce<'a>(
        &mut self,
        message: &Message<'a, impl Headers<'a>>,
        what: &dyn Display,
    ) -> Result<()> {
        loop {
            // Sending on after a failure would put later records ahead of the one that failed.
            self.client.serve_events();
            (self.client.context().client.check()).map_err(|error| self.explain(error))?;
            match self.client.send(message, self.epoch) {
                Ok(()) => break,
                Err(Code::QueueFull) => self.await_room()?,
                Err(code) => {
                    self.check()?;
                    let cause = format!("cannot send {what} to {}: {code}", message.topic);
                    let error = self.client.context().client.failure(code, cause);
                    return Err(self.explain(error).into());
                }
            }
        }
        self.sent_in_epoch += 1;
        self.sent += 1;
        Ok(())
    }
}

impl Transport for KafkaProducer {
    fn max_record_bytes(&self) -> usize {
        self.topics.usual_limit().saturating_sub(RECORD_OVERHEAD)
    }

    fn topics(&self) -> TopicRegistry {
        self.topics.registry()
    }

    fn send(&mut self, records: &Records, record: &Record, ours: RecordHeader<'_>) -> Result<()> {
        let own_headers = &records.headers[record.headers.clone()];
        let bytes = record.size(own_headers) + RECORD_OVERHEAD;
        let limit = record.topic.limit(0) + RECORD_OVERHEAD;
        if bytes > self.max_message_bytes && limit > self.max_message_bytes {
            self.enlarge(&record.topic.name, limit)?;
        }
        // `place` may wait for a broker, and what was delivered until now should count meanwhile.
        self.client.serve_events();
        let partition = loop {
            match self.topics.place(record, bytes)? {
                Some(partition) => break partition,
                None => self.await_deliveries()?,
            }
        };
        if self.sent == 0 {
            self.fetch_producer_id(&record.topic.name);
        }
        let mut buffer = std::mem::take(&mut self.header_buffer);
        let ours_last = (self.header.render(ours, &mut buffer)).map(|it| (HEADER_NAME, Some(it)));
        let own_headers = own_headers.iter();
        let message = Message {
            topic: &record.topic.name,
            partition,
            key: records.slice(&record.key),
            value: records.slice(&record.value),
            headers: (own_headers.map(|it| (it.name, records.slice(&it.value)))).chain(ours_last),
        };
        let what = format_args!("the transaction at {}", ours.position);
        self.produce(&message, &what)?;
        self.header_buffer = buffer;
        Ok(())
    }

    fn mark(&mut self, checkpoint: Checkpoint) -> Result<()> {
        self.close_epoch(Some(checkpoint));
        self.tick()
    }

    fn flush_lingering(&mut self) -> Result<bool> {
        if self.keeps_linger || self.client.context().deliveries() == self.sent {
            return Ok(false);
        }
        self.client.flush_soon();
        if self.flushed.0 != self.sent {
            self.flushed = (self.sent, Instant::now());
            return Ok(false);
        }
        // Nothing new has come since. These may be queued behind a request that takes longer than one flush.
        self.client.await_events(BRIEF_WAIT);
        self.check().map(|()| self.flushed.1.elapsed() < LINGER)
    }

    fn tick(&mut self) -> Result<()> {
        self.watch()
    }

    fn flush(&mut self) -> Result<()> {
        self.close_epoch(None);
        while !self.await_acknowledged()? {}
        Ok(())
    }
}
