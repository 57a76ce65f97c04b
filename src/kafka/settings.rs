//! librdkafka's properties: ours, then the user's, then those that the guarantees depend on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;

use super::tokens::Tokens;
use super::{BrokerError, mechanism};
use crate::error_code::ErrorCode;
use crate::memory;
use crate::secret_command::{CommandError, SecretCommand};

/// Longer than a record stays in a full queue. The sink flushes sooner when no more records are coming.
pub const LINGER: Duration = Duration::from_millis(500);
/// Chunks are smaller than Kafka's default limit. This leaves room for a checkpoint with long lists of GTIDs and gaps.
const MAX_STATE_RECORD_BYTES: usize = 8 << 20;

const DEFAULTS: [(&str, &str); 6] = [
    ("client.id", "towpath"),
    ("compression.type", "lz4"),
    ("queue.buffering.max.messages", "50000"),
    ("socket.nagle.disable", "true"),
    // A new client waits half of this before its second connection, and a start makes several clients in turn.
    ("reconnect.backoff.ms", "20"),
    ("reconnect.backoff.max.ms", "2000"),
];

/// Azure Event Hubs refuses lz4 (and gzip too, in its standard tier), and drops idle connections without a word.
const EVENT_HUBS_DEFAULTS: [(&str, &str); 4] = [
    ("compression.type", "none"),
    ("socket.keepalive.enable", "true"),
    ("connections.max.idle.ms", "180000"),
    ("metadata.max.age.ms", "180000"),
];

/// Each with the values that mean the same as ours, which is the first. Any other would allow a gap or a reordering.
const FIXED: [(&str, &[&str]); 9] = [
    ("enable.idempotence", &["true"]),
    ("acks", &["all", "-1"]),
    ("request.required.acks", &["all", "-1"]),
    ("message.timeout.ms", &["0"]),
    ("delivery.timeout.ms", &["0"]),
    ("retries", &["2147483647"]),
    ("message.send.max.retries", &["2147483647"]),
    ("delivery.report.only.error", &["false"]),
    ("transactional.id", &[]),
];

/// Within the 15 minutes that a broker allows by default.
const TRANSACTION_TIMEOUT_MS: u64 = 600_000;
/// The least that a broker allows by default. A dead leader is noticed after this long.
const SESSION_TIMEOUT_MS: u64 = 6000;
const QUEUE_BYTES: usize = 12 << 20;
const LIBRDKAFKA_BATCH_BYTES: u64 = 1_000_000;

/// Not `Debug`, as properties hold passwords.
#[derive(Clone)]
pub struct KafkaSettings {
    brokers: String,
    properties: BTreeMap<String, String>,
    /// A producer's buffers grow with its largest message, so it takes no more than has been needed.
    largest_message: Arc<AtomicUsize>,
    pub(super) tokens: Option<Arc<Tokens>>,
    /// For a state topic that we create.
    pub state_replication_factor: Option<u32>,
}

impl KafkaSettings {
    /// As `new`, and also checks that the SASL mechanism can work.
    pub fn with_login(
        brokers: String,
        mut properties: BTreeMap<String, String>,
        token_command: Option<SecretCommand>,
    ) -> Result<Self, String> {
        mechanism::complete(&mut properties, token_command.is_some())?;
        Ok(Self {
            tokens: token_command.map(Tokens::new),
            ..Self::new(brokers, properties)?
        })
    }

    /// Checks the properties without connecting.
    pub fn new(brokers: String, properties: BTreeMap<String, String>) -> Result<Self, String> {
        for (key, allowed) in FIXED {
            if properties
                .get(key)
                .is_some_and(|value| !allowed.iter().any(|it| it.eq_ignore_ascii_case(value)))
            {
                return Err(format!(
                    "{key} cannot be changed, as order and durability depend on it; remove it"
                ));
            }
        }
        for (key, value) in &properties {
            // An error about the file would print the key.
            if key.ends_with(".location") && value.contains("-----BEGIN") {
                return Err(format!("{key} takes the path of a file, not its content"));
            }
        }
        let settings = Self {
            brokers,
            properties,
            largest_message: Arc::default(),
            tokens: None,
            state_replication_factor: None,
        };
        settings.client().create_native_config().map_err(describe)?;
        Ok(settings)
    }

    /// Runs the token command, if there is one and it has not run yet.
    pub fn await_token(&self) -> Result<(), CommandError> {
        self.tokens
            .as_ref()
            .map_or(Ok(()), |tokens| tokens.current().map(drop))
    }

    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    /// Whether one client could serve both. Each pipeline has tokens of its own.
    pub(super) fn connects_like(&self, other: &Self) -> bool {
        let tokens = |it: &Self| it.tokens.as_ref().map(Arc::as_ptr);
        (&self.brokers, &self.properties, tokens(self))
            == (&other.brokers, &other.properties, tokens(other))
    }

    /// Each of Azure's clouds has a domain of its own, such as `servicebus.windows.net`.
    pub fn is_event_hubs(&self) -> bool {
        let brokers = self.brokers.to_ascii_lowercase();
        let domains = ["windows.net", "usgovcloudapi.net", "chinacloudapi.cn"];
        (domains.iter()).any(|domain| brokers.contains(&format!(".servicebus.{domain}")))
    }

    /// Makes later producers of this pipeline take a message of this size.
    pub fn expect_message(&self, bytes: usize) {
        self.largest_message.fetch_max(bytes, Ordering::Relaxed);
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(String::as_str)
    }

    pub fn has_client_certificate(&self) -> bool {
        let keys = [
            "ssl.certificate.location",
            "ssl.certificate.pem",
            "ssl.keystore.location",
        ];
        keys.iter().any(|key| self.properties.contains_key(*key))
    }

    pub fn max_message_bytes(&self) -> Option<usize> {
        self.properties.get("message.max.bytes")?.parse().ok()
    }

    pub fn sets_linger(&self) -> bool {
        ["linger.ms", "queue.buffering.max.ms"]
            .iter()
            .any(|key| self.properties.contains_key(*key))
    }

    pub fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        for (key, value) in DEFAULTS {
            config.set(key, value);
        }
        let queue = memory::share(QUEUE_BYTES) >> 10;
        config.set("queue.buffering.max.kbytes", queue.to_string());
        if self.is_event_hubs() {
            for (key, value) in EVENT_HUBS_DEFAULTS {
                config.set(key, value);
            }
        }
        // librdkafka takes properties in no fixed order, so a default must not stay beside the user's alias for it.
        if self.properties.contains_key("compression.codec") {
            config.remove("compression.type");
        }
        if !self.sets_linger() {
            config.set("linger.ms", LINGER.as_millis().to_string());
        }
        config.extend(self.properties.clone());
        config.set("bootstrap.servers", &self.brokers);
        config
    }

    /// No batch of several records is larger than `usual_bytes`, which is the limit of most topics.
    pub fn producer(&self, usual_bytes: usize) -> ClientConfig {
        let max_message_bytes = usual_bytes.max(self.largest_message.load(Ordering::Relaxed));
        // A queue that is full before its batches are would wait for the linger.
        let fitting = LIBRDKAFKA_BATCH_BYTES.min(memory::share(QUEUE_BYTES) as u64 / 4);
        let batch = self.number("batch.size").unwrap_or(fitting);
        let mut config = self.client();
        config.set(
            "batch.size",
            batch.min(usual_bytes as u64).max(1).to_string(),
        );
        for (key, allowed) in FIXED {
            config.extend(
                allowed
                    .first()
                    .map(|value| (key.to_owned(), (*value).to_owned())),
            );
        }
        config.set("enable.gapless.guarantee", "true");
        config.set(
            "message.max.bytes",
            max_message_bytes.clamp(1000, 1_000_000_000).to_string(),
        );
        // A record that is larger than the whole queue would wait for room for ever.
        let queue = config
            .get("queue.buffering.max.kbytes")
            .and_then(|text| text.parse().ok())
            .unwrap_or(0);
        config.set(
            "queue.buffering.max.kbytes",
            (max_message_bytes / 1024 + 1).max(queue).to_string(),
        );
        config
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.properties.get(key)?.trim().parse().ok()
    }

    pub fn session_timeout_ms(&self) -> u64 {
        self.number("session.timeout.ms")
            .unwrap_or(SESSION_TIMEOUT_MS)
    }

    pub fn transaction_timeout(&self) -> Duration {
        Duration::from_millis(
            self.number("transaction.timeout.ms")
                .unwrap_or(TRANSACTION_TIMEOUT_MS),
        )
    }

    pub fn transactional_producer(&self, usual_bytes: usize, id: &str) -> ClientConfig {
        // The checkpoint may be larger than the data topics allow.
        self.expect_message(MAX_STATE_RECORD_BYTES);
        let mut config = self.producer(usual_bytes);
        config
            .set("transactional.id", id)
            // A deleted state topic must not come back empty, and without compaction.
            .set("allow.auto.create.topics", "false")
            // A broker that is still closing one transaction asks the next to retry, and consumers wait that long.
            .set(
                "retry.backoff.ms",
                self.number("retry.backoff.ms").unwrap_or(10).to_string(),
            )
            .set(
                "transaction.timeout.ms",
                self.transaction_timeout().as_millis().to_string(),
            )
            // A failed record aborts its transaction anyway, and this would hide why it failed.
            .set("enable.gapless.guarantee", "false");
        config
    }

    /// The user's properties say how to connect. They must not change how our consumers read.
    fn consumer(&self, group: &str) -> ClientConfig {
        let mut config = self.client();
        config
            .remove("group.instance.id")
            .remove("group.remote.assignor")
            // A follower's end of the log may lag.
            .remove("client.rack")
            .set("group.id", group)
            .set("group.protocol", "classic")
            .set("allow.auto.create.topics", "false")
            .set("enable.auto.commit", "false")
            .set("auto.offset.reset", "earliest")
            .set("queued.max.messages.kbytes", "4096");
        config
    }

    pub fn member(&self, group: &str) -> ClientConfig {
        let session = self.session_timeout_ms();
        let heartbeat = self
            .number("heartbeat.interval.ms")
            .unwrap_or((session / 10).clamp(1, 1000));
        let mut config = self.consumer(group);
        config
            // Any other assignor takes the partition from its holder whenever a member joins.
            .set("partition.assignment.strategy", "cooperative-sticky")
            .set("session.timeout.ms", session.to_string())
            .set("heartbeat.interval.ms", heartbeat.to_string())
            .set("enable.partition.eof", "false");
        config
    }

    pub fn reader(&self, group: &str, isolation: &str) -> ClientConfig {
        let mut config = self.consumer(group);
        config
            .set("isolation.level", isolation)
            .set("enable.partition.eof", "true")
            .set("check.crcs", "true")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "10");
        config
    }
}

/// Leaves out the property's value, which the error's own text has.
fn describe(error: KafkaError) -> String {
    match error {
        // An invalid name may contain a password or a part of a key, so it is not printed.
        KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, _, key, _)
            if !key.contains('.') || key.contains(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)) =>
        {
            "a Kafka property has a name that librdkafka does not know; write each as KEY=VALUE on one line, as in linger.ms=5".into()
        }
        // librdkafka quotes a value that it does not know, and this one may go on with a password.
        KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_INVALID, _, key, value)
            if value.contains(['=', '@']) =>
        {
            format!(
                "librdkafka refuses the property {key} or its value; give each property on its own, and a login as sasl.username and sasl.password"
            )
        }
        KafkaError::ClientConfig(_, cause, key, _) => {
            format!("librdkafka refuses the property {key}: {cause}")
        }
        other => other.to_string(),
    }
}

pub fn rejected(error: KafkaError) -> BrokerError {
    let cause = describe(error);
    // librdkafka gives only a text for a client that it cannot make.
    let is_of_limit = cause.contains("Too many open files") || cause.contains("create thread");
    let (code, remedy) = match is_of_limit {
        true => (
            ErrorCode::ResourceLimit,
            "raise the process's limits on tasks and open files",
        ),
        false => (ErrorCode::KafkaProperty, "correct the Kafka properties"),
    };
    BrokerError::Refused {
        code,
        cause,
        remedy,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_benchmarks_bare_producer_has_our_properties() {
        const BROKERS_DEFAULT_LIMIT: usize = 1_048_588;
        let settings = KafkaSettings::new("broker".into(), BTreeMap::new()).unwrap();
        let mut config = settings.producer(BROKERS_DEFAULT_LIMIT);
        config.remove("bootstrap.servers");
        let mut ours: Vec<_> = (config.config_map().iter())
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        ours.sort();
        let listed = include_str!("../../benches/producer.properties");
        assert_eq!(Vec::from_iter(listed.lines()), ours);
    }

    #[test]
    fn event_hubs_gets_no_compression_unless_the_user_chooses_one() {
        let compression = |brokers: &str, chosen: Option<&str>| {
            let chosen = chosen.map(|codec| ("compression.type".into(), codec.into()));
            let settings = KafkaSettings::new(brokers.into(), chosen.into_iter().collect());
            let config = settings.unwrap().client();
            config.get("compression.type").unwrap().to_owned()
        };
        let hub = "shop.ServiceBus.windows.net:9093";
        assert_eq!(compression(hub, None), "none");
        assert_eq!(compression(hub, Some("gzip")), "gzip");
        assert_eq!(compression("servicebus.example.com:9092", None), "lz4");
    }
}
