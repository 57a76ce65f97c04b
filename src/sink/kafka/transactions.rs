//! Exactly-once delivery: records, and the checkpoint that follows them, in one Kafka transaction.
//!
//! A commit happens only while nothing has been sent since the last source boundary. So what is committed is always
//! whole source transactions, and the state topic says where they end. After any failure the producer is dropped: no
//! guess is made at whether a commit went through, since the next leader reads the answer.

use std::time::{Duration, Instant};

use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::producer::Producer;

use super::client::Message;
use super::commit_timer::{CommitTimer, Overrun};
use super::producer::KafkaProducer;
use crate::error_code::ErrorCode;
use crate::kafka::{BrokerError, KafkaSettings, Lease, is_permanent};
use crate::retry::Reminder;
use crate::sink::records::{RecordHeader, Transport};
use crate::sink::{Result, SinkError, SinkSettings};
use crate::state::records::Contents;
use crate::state::store::StateTopic;
use crate::state::{Acknowledged, Checkpoint};
use towpath_core::format::{Record, Records};
use towpath_core::model::SourcePosition;
use towpath_core::route::TopicRegistry;

/// For a position that moves with nothing to send.
const QUIET_INTERVAL: Duration = Duration::from_secs(1);
/// Calls that wait for the broker are made in slices, between which the lease is checked.
const CALL_SLICE: Duration = Duration::from_millis(500);
const REPORT_CALL_AFTER: Duration = Duration::from_secs(15);
const ABORT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Transactions {
    kafka: KafkaProducer,
    topic: StateTopic,
    contents: Contents,
    acknowledged: Acknowledged,
    timeout: Duration,
    open: Option<CommitTimer>,
    /// The newest source boundary, if it is not committed yet.
    boundary: Option<Checkpoint>,
    /// Whether nothing was sent since that boundary.
    is_at_boundary: bool,
    /// The newest source transaction in the open Kafka transaction.
    newest: Option<SourcePosition>,
    last_commit: Instant,
}

impl Transactions {
    /// Fences every earlier producer of this pipeline, which ends its transaction, and then reads the checkpoint.
    pub fn open(
        kafka: &KafkaSettings,
        topic: StateTopic,
        lease: &Lease,
        settings: &SinkSettings,
        acknowledged: Acknowledged,
    ) -> Result<Self> {
        let transactions = Some((lease, &*topic.group));
        let mut this = Self {
            kafka: KafkaProducer::connect(kafka, settings, Acknowledged::default(), transactions)?,
            topic,
            contents: Contents::default(),
            acknowledged,
            timeout: kafka.transaction_timeout(),
            open: None,
            boundary: None,
            is_at_boundary: true,
            newest: None,
            last_commit: Instant::now(),
        };
        this.kafka.topics.always_watched = Some(this.topic.name.clone());
        this.kafka.fetch_producer_id(&this.topic.name);
        this.call("open transactions", || {
            this.kafka.client.producer().init_transactions(CALL_SLICE)
        })?;
        this.contents = this.topic.read(kafka, lease)?;
        Ok(this)
    }

    pub fn committed(&self) -> Option<&Checkpoint> {
        self.contents.checkpoint.as_ref()
    }

    /// Commits a checkpoint that no record comes before, unless the topic holds it already, and publishes it.
    pub fn save(&mut self, checkpoint: Checkpoint) -> Result<()> {
        self.mark(checkpoint.clone())?;
        self.flush()?;
        self.acknowledged.publish(checkpoint);
        Ok(())
    }

    /// Repeats a call for as long as librdkafka says that it is still under way, and we still lead.
    fn call(&self, what: &str, call: impl Fn() -> KafkaResult<()>) -> Result<()> {
        let mut reminder = Reminder::after(REPORT_CALL_AFTER);
        loop {
            self.kafka.check()?;
            if reminder.is_due() {
                crate::logging::transient!(
                    ErrorCode::TooFewBrokers,
                    "still trying to {what}; are as many brokers up as transaction.state.log.replication.factor asks for?"
                );
            }
            let (code, reason) = match call() {
                Ok(()) => return Ok(()),
                Err(KafkaError::Transaction(error)) if error.is_retriable() => continue,
                Err(KafkaError::Flush(_)) => continue,
                Err(KafkaError::Transaction(error)) => (error.code(), error.string()),
                Err(other) => (Code::Unknown, other.to_string()),
            };
            let cause = format!("cannot {what} as {}: {reason}", self.topic.group);
            return Err(self
                .kafka
                .client
                .context()
                .client
                .failure(code, cause)
                .into());
        }
    }

    fn begin(&mut self) -> Result<&mut CommitTimer> {
        let timer = match self.open.take() {
            Some(timer) => timer,
            None => {
                self.call("begin a transaction", || {
                    self.kafka.client.producer().begin_transaction()
                })?;
                let deliveries = self.kafka.client.context().deliveries();
                CommitTimer::new(Instant::now(), deliveries, self.timeout)
            }
        };
        Ok(self.open.insert(timer))
    }

    /// Commits up to the boundary, unless a source transaction is under way.
    fn commit(&mut self) -> Result<()> {
        let Some(checkpoint) = self.boundary.take_if(|_| self.is_at_boundary) else {
            return Ok(());
        };
        self.begin()?;
        let records = self.contents.replace(&checkpoint);
        for (key, value) in records.map_err(SinkError::defect)? {
            let message = Message {
                topic: &self.topic.name,
                partition: 0,
                key: Some(key.as_bytes()),
                value: value.as_deref(),
                headers: std::iter::empty(),
            };
            self.kafka.produce(&message, &"the checkpoint")?;
        }
        self.kafka.close_epoch(None);
        while !self.kafka.await_acknowledged()? {
            self.check_time()?;
        }
        self.call("commit a transaction", || {
            self.kafka.client.producer().commit_transaction(CALL_SLICE)
        })?;
        (self.open, self.newest, self.last_commit) = (None, None, Instant::now());
        tracing::debug!(position = %checkpoint.progress.cursor.position, "committed a Kafka transaction");
        self.acknowledged.publish(checkpoint);
        Ok(())
    }

    fn commit_if(&mut self, records_are_due: bool) -> Result<()> {
        let is_due = match self.open {
            Some(_) => records_are_due,
            None => self.last_commit.elapsed() >= QUIET_INTERVAL,
        };
        let outcome = if is_due { self.commit() } else { Ok(()) };
        outcome
            .and_then(|()| self.kafka.tick())
            .map_err(|error| self.real_cause(error))
    }

    /// The broker aborts only now and then, so we check the timeout ourselves.
    fn check_time(&mut self) -> Result<()> {
        let (Some(timer), Some(position)) = (&mut self.open, &self.newest) else {
            return Ok(());
        };
        let deliveries = self.kafka.client.context().deliveries();
        match timer.overrun(Instant::now(), deliveries) {
            None => Ok(()),
            Some(Overrun::Outage) => Err(BrokerError::Interrupted(
                "a transaction timed out while no records were being taken".into(),
            )
            .into()),
            Some(overrun) => Err(SinkError::TransactionTimeout {
                position: position.clone(),
                timeout: self.timeout,
                stalled: overrun == Overrun::Stalling,
            }),
        }
    }

    /// A failed transaction purges its records, whose reports may come ahead of the real cause.
    fn real_cause(&mut self, error: SinkError) -> SinkError {
        if !matches!(error, SinkError::Kafka(BrokerError::Interrupted(_))) || self.open.is_none() {
            return error;
        }
        // Inside a transaction this call changes nothing, and fails with the transaction's own error.
        match self.kafka.client.producer().begin_transaction() {
            Err(KafkaError::Transaction(cause)) if is_permanent(cause.code()) => {
                let lowered = match cause.code() {
                    Code::MessageSizeTooLarge => self.kafka.topics.check_limits().err(),
                    _ => None,
                };
                let refusal = || BrokerError::refusal(cause.code(), cause.string());
                lowered.unwrap_or_else(refusal).into()
            }
            _ => self.check_time().err().unwrap_or(error),
        }
    }
}

impl Transport for Transactions {
    fn max_record_bytes(&self) -> usize {
        self.kafka.max_record_bytes()
    }

    fn topics(&self) -> TopicRegistry {
        self.kafka.topics.registry()
    }

    fn send(&mut self, records: &Records, record: &Record, header: RecordHeader<'_>) -> Result<()> {
        if record.topic.name == self.topic.name {
            return Err(BrokerError::Refused {
                code: ErrorCode::NameTaken,
                cause: format!("changes are routed to the state topic {}", self.topic.name),
                remedy: "choose another --topic",
            }
            .into());
        }
        self.begin()?.bytes += record.value.as_ref().map_or(0, |value| value.len());
        self.is_at_boundary = false;
        if header.sequence == 0 {
            self.newest = Some(header.place());
        }
        if let Err(error) = self.kafka.send(records, record, header) {
            return Err(self.real_cause(error));
        }
        let deliveries = self.kafka.client.context().deliveries();
        if (self.open.as_mut()).is_some_and(|timer| timer.may_skip_check(deliveries)) {
            return Ok(());
        }
        self.check_time()
    }

    fn mark(&mut self, checkpoint: Checkpoint) -> Result<()> {
        self.is_at_boundary = true;
        let changes = self.open.is_some() || !self.contents.holds(&checkpoint);
        self.boundary = changes.then_some(checkpoint);
        let is_due = self.open.as_mut().is_some_and(|timer| {
            timer.marks += 1;
            timer.is_due(Instant::now())
        });
        self.commit_if(is_due)
    }

    fn tick(&mut self) -> Result<()> {
        self.check_time()?;
        self.commit_if(true)
    }

    fn flush(&mut self) -> Result<()> {
        self.commit().map_err(|error| self.real_cause(error))
    }
}

impl Drop for Transactions {
    /// Consumers wait behind an open transaction. If this fails, the next leader or the timeout ends it.
    fn drop(&mut self) {
        if self.open.is_some() {
            self.kafka.client.abort_transaction(ABORT_TIMEOUT);
        }
    }
}
