//! The Kafka clients that the sink, the state topic, the election, `check`, `verify` and `tail` share.

mod admin;
mod admin_clients;
mod certificates;
mod client;
mod creation;
mod error;
mod header;
mod lease;
mod limits;
mod mechanism;
mod probe;
mod reader;
mod settings;
mod stream;
mod tokens;

pub use admin::{Admin, Presence};
pub use client::Context;
pub use creation::{SETTINGS_REMEDY, TopicPlan};
pub use error::{BrokerError, Result, code_of, is_permanent};
pub use header::{Header, headers_of};
pub use lease::{Lease, Membership};
pub use limits::SizeLimits;
pub use probe::{ClusterProbe, Right, TopicFacts};
pub use reader::{HEADER_NAME, StoredRecord, TopicReader};
pub use settings::{KafkaSettings, LINGER, rejected};
pub use stream::{Polled, TopicPartition, TopicStream};
