//! How large a batch of records each topic takes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use foldhash::HashMap;
use rdkafka::admin::ResourceSpecifier;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::{Admin, KafkaSettings, Presence, Result};
use crate::error_code::ErrorCode;
use towpath_core::route::TopicOptions;

const KAFKA_DEFAULT_BYTES: usize = 1_048_588;
/// Event Hubs limits the whole request to 1,046,528 bytes, and does not say so. This leaves room for the request's header.
const EVENT_HUBS_BYTES: usize = 1_046_528 - 1024;
/// librdkafka takes no larger message.
const MAX_BYTES: usize = 1_000_000_000;
/// Above this number, earlier topics are forgotten, and asked about again.
const MAX_REMEMBERED: usize = 100_000;
/// For a broker that gives its metadata, but no answer about a setting.
const ATTEMPTS: usize = 3;

pub struct SizeLimits {
    /// The limit that the user chose, or else that of the pipeline's only topic, or else the brokers' default.
    pub usual: usize,
    pub is_chosen: bool,
    /// Set for brokers that describe no settings.
    is_opaque: AtomicBool,
    of_brokers: OnceLock<usize>,
    known: Mutex<HashMap<String, usize>>,
    /// Set once the user has been told that a limit is a guess.
    has_warned: OnceLock<()>,
}

impl SizeLimits {
    /// `only_topic` is set if the pipeline's topic is the same for all tables.
    pub fn find(
        admin: &Admin,
        kafka: &KafkaSettings,
        chosen: Option<usize>,
        only_topic: Option<(&str, &TopicOptions)>,
    ) -> Result<Self> {
        let mut limits = Self {
            usual: chosen.unwrap_or(0),
            is_chosen: chosen.is_some(),
            is_opaque: kafka.is_event_hubs().into(),
            of_brokers: OnceLock::new(),
            known: Mutex::default(),
            has_warned: OnceLock::new(),
        };
        limits.usual = match (chosen, only_topic) {
            (Some(chosen), _) => chosen,
            (None, Some((topic, options))) => limits.of(admin, topic, options)?,
            (None, None) => limits.of_brokers(admin, "towpath")?,
        };
        Ok(limits)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// As it was when this was first asked. A topic that does not exist yet will get the limit in `options`, or else the brokers'.
    pub fn of(&self, admin: &Admin, topic: &str, options: &TopicOptions) -> Result<usize> {
        if let Some(limit) = self.known().get(topic) {
            return Ok(*limit);
        }
        let limit = match options.max_message_bytes() {
            Some(planned) if Presence::of(&admin.metadata(topic)?) == Presence::Absent => {
                planned.min(MAX_BYTES)
            }
            _ => self.look_up(admin, topic)?,
        };
        let mut known = self.known();
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        Ok(*known.entry(topic.into()).or_insert(limit))
    }

    /// As it is now.
    pub fn look_up(&self, admin: &Admin, topic: &str) -> Result<usize> {
        for _ in 0..ATTEMPTS {
            // This waits out an outage, which so costs one attempt at most.
            if Presence::of(&admin.metadata(topic)?) != Presence::Present || self.is_opaque() {
                return self.of_brokers(admin, topic);
            }
            match admin
                .setting(ResourceSpecifier::Topic(topic), "max.message.bytes")
                .map(number)
            {
                Ok(Some(limit)) => return Ok(limit),
                Err(_) if !self.is_chosen => _ = self.of_brokers(admin, topic)?,
                Ok(None) | Err(_) => break,
            }
        }
        let guess = self.of_brokers(admin, topic)?;
        if !self.is_chosen && self.has_warned.set(()).is_ok() {
            tracing::warn!(
                "topic {topic} does not show its max.message.bytes, so {guess} is assumed for each such topic; allow this \
                 user DescribeConfigs on the topics, or set max_message_bytes"
            );
        }
        Ok(guess)
    }

    fn is_opaque(&self) -> bool {
        self.is_opaque.load(Ordering::Relaxed)
    }

    fn of_brokers(&self, admin: &Admin, any_topic: &str) -> Result<usize> {
        for _ in 0..ATTEMPTS {
            if self.is_opaque() || self.of_brokers.get().is_some() {
                break;
            }
            let metadata = admin.metadata(any_topic)?;
            match admin
                .broker_setting(&metadata, "message.max.bytes")
                .map(number)
            {
                Ok(Some(limit)) => _ = self.of_brokers.set(limit),
                Ok(None) => break,
                // This is not Apache Kafka. It may be Event Hubs under another name.
                Err(KafkaError::AdminOp(Code::UnsupportedFeature)) => {
                    self.is_opaque.store(true, Ordering::Relaxed);
                }
                Err(error) => {
                    crate::logging::transient!(
                        ErrorCode::KafkaUnreachable,
                        "cannot read the brokers' size limit: {error}"
                    )
                }
            }
        }
        Ok(*self.of_brokers.get_or_init(|| match self.is_opaque() {
            _ if self.is_chosen => self.usual,
            true => EVENT_HUBS_BYTES,
            false => KAFKA_DEFAULT_BYTES,
        }))
    }
}

fn number(setting: Option<String>) -> Option<usize> {
    Some(setting?.parse::<usize>().ok()?.min(MAX_BYTES))
}
