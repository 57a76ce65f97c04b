//! Which sink a pipeline has, typed and already checked.

use std::path::PathBuf;
use std::str::FromStr;

use super::canal::{self, CanalSettings, CanalUrl};
use super::file::{self, FileSettings};
use super::mysql::TargetSettings;
use crate::kafka::KafkaSettings;
use crate::mysql::{Address, SourceUrl, strip_mysql_scheme, strip_scheme};
use crate::state::DestinationId;
use towpath_core::format::Output;

const KAFKA_SCHEME: &str = "kafka://";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SinkUrl {
    Stdout,
    File(PathBuf),
    /// The bootstrap servers, separated by commas.
    Kafka(String),
    Mysql(SourceUrl),
    Canal(CanalUrl),
}

impl FromStr for SinkUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let has_scheme = |scheme| strip_scheme(text, scheme).is_some();
        let protocols = ["plaintext://", "ssl://", "sasl_plaintext://", "sasl_ssl://"];
        match strip_scheme(text, KAFKA_SCHEME) {
            Some(list) => brokers(list).map(Self::Kafka),
            None if text.eq_ignore_ascii_case("stdout") => Ok(Self::Stdout),
            None if strip_mysql_scheme(text).is_some() => text.parse().map(Self::Mysql),
            None if has_scheme(canal::SCHEME) => text.parse().map(Self::Canal),
            None if has_scheme("file:") => file::directory_of(text).map(Self::File),
            None if protocols.into_iter().any(has_scheme) => Err(
                "write kafka://HOST:PORT, and give the protocol as the Kafka property security.protocol",
            ),
            None => Err(
                "write stdout, kafka://HOST:PORT[,HOST:PORT...], file:DIR, mysql://USER[:PASSWORD]@HOST[:PORT] or canal://HOST[:PORT]",
            ),
        }
    }
}

/// Each broker may repeat the scheme.
fn brokers(list: &str) -> Result<String, &'static str> {
    if list.contains('@') {
        return Err("give Kafka's login as the properties sasl.username and sasl.password");
    }
    let mut brokers = Vec::new();
    for broker in list.split(',') {
        let broker = strip_scheme(broker.trim(), KAFKA_SCHEME).unwrap_or(broker);
        let broker = broker.trim_end_matches('/');
        if broker.contains(['/', '?']) {
            return Err(
                "the URL takes only brokers; set the topic with topic, and options with kafka_property",
            );
        }
        broker.trim().parse::<Address>()?;
        brokers.push(broker);
    }
    Ok(brokers.join(","))
}

/// The form of the header that each Kafka record gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderFormat {
    Json,
    Text,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    AtLeastOnce,
    ExactlyOnce,
}

/// Only this file and `backend.rs` look at which one it is.
#[derive(Clone)]
pub enum Destination {
    Stdout,
    File(FileSettings),
    Kafka(KafkaSettings, Delivery),
    Mysql(Box<TargetSettings>),
    Canal(CanalSettings),
}

impl Destination {
    /// `None` unless clients connect to it.
    pub fn listens_on(&self) -> Option<&Address> {
        match self {
            Self::Canal(canal) => Some(&canal.address),
            Self::Stdout | Self::File(_) | Self::Kafka(..) | Self::Mysql(_) => None,
        }
    }

    /// `None` unless it has topics.
    pub fn kafka(&self) -> Option<&KafkaSettings> {
        match self {
            Self::Kafka(kafka, _) => Some(kafka),
            Self::Stdout | Self::File(_) | Self::Mysql(_) | Self::Canal(_) => None,
        }
    }

    /// `None` unless the records have a header with their numbers.
    pub fn numbered_delivery(&self) -> Option<Delivery> {
        match self {
            Self::Kafka(_, delivery) => Some(*delivery),
            Self::Stdout | Self::File(_) | Self::Mysql(_) | Self::Canal(_) => None,
        }
    }
}

#[derive(Clone)]
pub struct SinkSettings {
    pub destination: Destination,
    pub output: Output,
    /// How many threads may encode at once. Zero only in the simulator, where the sink encodes by itself.
    pub encoder_threads: usize,
    /// Without it, the destination's own limit.
    pub max_message_bytes: Option<usize>,
    pub dead_letter_directory: Option<PathBuf>,
    pub header_format: HeaderFormat,
    /// For `towpath replay`: what tells this replay from every other.
    pub replay: Option<String>,
}

impl SinkSettings {
    /// Whose numbers the header holds. No pipeline's name has a slash, and unrelated pipelines share the default name.
    pub fn writer(&self, replica_id: u32) -> String {
        match (&*self.output.name, &self.replay) {
            (name, Some(replay)) => format!("{name}/replay-{replay}"),
            ("towpath", None) => format!("towpath/{replica_id}"),
            (name, None) => name.into(),
        }
    }

    /// As far as the settings say.
    pub fn destination_id(&self) -> DestinationId {
        let of = |sink, keeps_position| DestinationId {
            sink,
            keeps_position,
            ..DestinationId::default()
        };
        match &self.destination {
            Destination::Stdout => of("stdout".into(), false),
            Destination::File(files) => {
                let path = &files.directory;
                let path = path.canonicalize().unwrap_or_else(|_| path.clone());
                of(format!("file:{}", path.display()), true)
            }
            Destination::Mysql(target) => of(format!("mysql://{}", target.address), true),
            Destination::Canal(it) => DestinationId {
                is_pulled: true,
                ..of(format!("{}{}", canal::SCHEME, it.address), false)
            },
            Destination::Kafka(kafka, _) => {
                let (output, listed) = (&self.output, kafka.brokers().split(','));
                let addresses = listed.map(|it| it.trim().to_lowercase());
                DestinationId {
                    topic: Some(output.topic_template().replace("{name}", &output.name)),
                    brokers: addresses.collect(),
                    ..of(format!("kafka://{}", kafka.brokers()), false)
                }
            }
        }
    }
}
