//! Which sink a pipeline has, typed and already checked.

use std::path::PathBuf;
use std::str::FromStr;

use super::canal::{self, CanalSettings, CanalUrl};
use super::file::{self, FileSettings};
use super::mysql::TargetSettings;
use crate::kafka::KafkaSettings;
use crate::mysql::{Address, SourceUrl};
use crate::state::DestinationId;
use towpath_core::format::Output;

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
        match text
            .strip_prefix("kafka://")
            .map(|brokers| brokers.trim_end_matches('/'))
        {
            None if text == "stdout" => Ok(Self::Stdout),
            None if text.starts_with("mysql://") => text.parse().map(Self::Mysql),
            None if text.starts_with(canal::SCHEME) => text.parse().map(Self::Canal),
            None if text.starts_with("file:") => file::directory_of(text).map(Self::File),
            None => Err(
                "write stdout, kafka://HOST:PORT[,HOST:PORT...], file:DIR, mysql://USER[:PASSWORD]@HOST[:PORT] or canal://HOST[:PORT]",
            ),
            Some(brokers) if brokers.contains('@') => {
                Err("give Kafka's login as the properties sasl.username and sasl.password")
            }
            Some(brokers) => {
                brokers
                    .split(',')
                    .try_for_each(|broker| broker.trim().parse::<Address>().map(drop))?;
                Ok(Self::Kafka(brokers.into()))
            }
        }
    }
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
