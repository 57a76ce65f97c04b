//! What the producer knows about its topics, and how it finds out that one has changed.
//!
//! A topic's size limit applies to a batch, and librdkafka has one batch size for all topics. So a partition of a topic
//! with a smaller limit is never given more than fits in one batch, until all of it is delivered.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::error_code::ErrorCode;
use crate::kafka::{Admin, BrokerError, KafkaSettings, Lease, Result, SizeLimits, TopicPlan};
use crate::retry::Reminder;
use crate::sink::SinkSettings;
use towpath_core::format::Record;
use towpath_core::route::{Partition, Topic, TopicRegistry};

/// Room for our header and for Kafka's framing of a record and its batch.
pub const RECORD_OVERHEAD: usize = 768;
/// Like the Java producer, we notice added partitions after five minutes.
const COUNT_LIFETIME: Duration = Duration::from_secs(300);
/// librdkafka waits for minutes for a topic or a partition that is gone, so we ask ourselves.
const CHECK_INTERVAL: Duration = Duration::from_secs(3);
const CHECK_TIMEOUT: Duration = Duration::from_secs(1);
const REPORT_STALL_AFTER: Duration = Duration::from_secs(30);

/// What the producer is waiting for. While this stays the same, it is stalled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    Epoch(usize),
    /// The one after so many.
    Delivery(u64),
}

struct Known {
    partitions: u32,
    counted: Instant,
    limit: usize,
    /// The latest round in which it was given a record.
    round: u64,
    /// The bytes that each partition was given in that round. Empty if every batch fits.
    queued: Vec<usize>,
}

struct Stall {
    waiting: Waiting,
    checked: Instant,
    reminder: Reminder,
}

pub struct Topics {
    admin: Arc<Admin>,
    limits: Arc<SizeLimits>,
    /// librdkafka's `batch.size`.
    pub batch_bytes: usize,
    /// A topic of one partition that gets records without `place`.
    pub always_watched: Option<String>,
    known: HashMap<String, Known>,
    /// A round ends whenever all records are delivered.
    round: u64,
    /// The time of the last `watch`, which saves a look at the clock for each record.
    now: Instant,
    stall: Option<Stall>,
}

pub fn size_limits(
    admin: &Admin,
    kafka: &KafkaSettings,
    settings: &SinkSettings,
) -> Result<SizeLimits> {
    let output = &settings.output;
    let topic = output.topic_template().replace("{name}", &output.name);
    let chosen = settings.max_message_bytes.or(kafka.max_message_bytes());
    let only_topic = Some(&*topic).filter(|topic| !topic.contains(['{', '%']));
    let only_topic = only_topic.map(|topic| (topic, &output.routing.topic_options));
    SizeLimits::find(admin, kafka, chosen, only_topic)
}

impl Topics {
    pub fn connect(
        kafka: &KafkaSettings,
        settings: &SinkSettings,
        lease: Option<Lease>,
    ) -> Result<Self> {
        let admin = Arc::new(Admin::shared(kafka, lease)?);
        Ok(Self {
            limits: Arc::new(size_limits(&admin, kafka, settings)?),
            admin,
            batch_bytes: usize::MAX,
            always_watched: None,
            known: HashMap::default(),
            round: 0,
            now: Instant::now(),
            stall: None,
        })
    }

    pub fn usual_limit(&self) -> usize {
        self.limits.usual
    }

    /// Tells the encoders each topic's limit. If a lookup fails, it fails again in `place`, which reports it.
    pub fn registry(&self) -> TopicRegistry {
        // The broker measures a batch after compression, so a user may well choose more than the topic's limit.
        if self.limits.is_chosen {
            return TopicRegistry::default();
        }
        let (admin, limits) = (self.admin.clone(), self.limits.clone());
        TopicRegistry::with_limits(move |topic, options| {
            let limit = limits.of(&admin, topic, options).ok()?;
            Some(limit.saturating_sub(RECORD_OVERHEAD))
        })
    }

    /// Chooses the partition, and creates the topic if it is missing. `None` if the queued records must be delivered first.
    pub fn place(&mut self, record: &Record, bytes: usize) -> Result<Option<u32>> {
        let topic = &*record.topic;
        let known = match self.known.get_mut(&topic.name) {
            Some(known) if self.now < known.counted + COUNT_LIFETIME => known,
            _ => {
                self.count_partitions(topic)?;
                return self.place(record, bytes);
            }
        };
        let partition = match record.partition {
            Partition::Hashed(hash) => hash % known.partitions,
            Partition::Fixed(partition) if partition < known.partitions => partition,
            Partition::Fixed(partition) => {
                let (name, partitions) = (&topic.name, known.partitions);
                return Err(BrokerError::Refused {
                    code: ErrorCode::TooFewPartitions,
                    cause: format!(
                        "topic {name} has {partitions} partitions, and the routing chose number {partition}"
                    ),
                    remedy: "lower the count in the routing, or add partitions to the topic, which cannot be undone",
                });
            }
        };
        if std::mem::replace(&mut known.round, self.round) != self.round {
            known.queued.fill(0);
        }
        if let Some(queued) = known.queued.get_mut(partition as usize) {
            if *queued > 0 && *queued + bytes > known.limit {
                return Ok(None);
            }
            *queued += bytes;
        }
        Ok(Some(partition))
    }

    fn count_partitions(&mut self, topic: &Topic) -> Result<()> {
        let name = &topic.name;
        let limit = self.limits.of(&self.admin, name, &topic.options)?;
        let partitions = TopicPlan::of(topic).find_or_create(&self.admin)?;
        let (round, mut queued) = match self.known.remove(name) {
            Some(old) if partitions < old.partitions => {
                return Err(replaced(name, old.partitions, partitions));
            }
            Some(old) => (old.round, old.queued),
            None => (self.round, Vec::new()),
        };
        if limit < self.batch_bytes {
            queued.resize(partitions as usize, 0);
        }
        let known = Known {
            partitions,
            counted: self.now,
            limit,
            round,
            queued,
        };
        self.known.insert(name.clone(), known);
        Ok(())
    }

    /// Call this often. `None` means that every record is delivered.
    pub fn watch(&mut self, waiting: Option<Waiting>) -> Result<()> {
        self.admin.renew_token();
        self.now = Instant::now();
        let Some(waiting) = waiting else {
            (self.round, self.stall) = (self.round + 1, None);
            return Ok(());
        };
        let Some(stall) = self.stall.as_mut().filter(|it| it.waiting == waiting) else {
            self.stall = Some(Stall {
                waiting,
                checked: self.now,
                reminder: Reminder::after(REPORT_STALL_AFTER),
            });
            return Ok(());
        };
        if stall.reminder.is_due() {
            crate::logging::transient!(
                ErrorCode::TooFewBrokers,
                "Kafka is not acknowledging records; still trying, and the position waits"
            );
        }
        if self.now < stall.checked + CHECK_INTERVAL {
            return Ok(());
        }
        stall.checked = self.now;
        self.check_partitions(CHECK_TIMEOUT)
    }

    /// Fails if a topic with undelivered records has lost partitions. New clients then see it as it is now.
    pub fn check_partitions(&self, timeout: Duration) -> Result<()> {
        let in_use = self.known.iter().filter(|(_, it)| it.round == self.round);
        let counts = in_use.map(|(name, known)| (name, known.partitions));
        for (name, before) in counts.chain(self.always_watched.iter().map(|name| (name, 1))) {
            match self.admin.partitions_now(name, timeout) {
                Some(now) if now < before => return Err(replaced(name, before, now)),
                Some(_) => {}
                None => break,
            }
        }
        Ok(())
    }

    /// As `check_limit`, for each topic with undelivered records.
    pub fn check_limits(&self) -> Result<()> {
        let mut in_use = self.known.iter().filter(|(_, it)| it.round == self.round);
        in_use.try_for_each(|(name, _)| self.check_limit(name))
    }

    /// For a topic that has refused a batch as too large. Fails if its limit is lower than we knew.
    pub fn check_limit(&self, topic: &str) -> Result<()> {
        let Some(known) = self.known.get(topic) else {
            return Ok(());
        };
        match self.limits.look_up(&self.admin, topic)? {
            limit if limit < known.limit => Err(BrokerError::Interrupted(format!(
                "the max.message.bytes of topic {topic} is now {limit}"
            ))),
            _ => Ok(()),
        }
    }
}

fn replaced(topic: &str, before: u32, now: u32) -> BrokerError {
    let change = match now {
        0 => "was deleted".into(),
        _ => format!("was deleted and made again, and its partitions went from {before} to {now}"),
    };
    BrokerError::Interrupted(format!(
        "topic {topic} {change}, so its earlier records are gone (`towpath backfill` sends a table's rows again)"
    ))
}
