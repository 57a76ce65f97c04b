//! The connector and converter settings that shape messages.

use std::time::Duration;

use super::names::NameMode;
use super::transform::Transform;
use crate::route::choice;

choice! {
    DecimalMode {
        Precise = "precise",
        Double = "double",
        String = "string",
    }
}

choice! {
    BigintUnsignedMode {
        Long = "long",
        Precise = "precise",
    }
}

choice! {
    BinaryMode {
        Bytes = "bytes",
        Base64 = "base64",
        Base64UrlSafe = "base64-url-safe",
        Hex = "hex",
    }
}

choice! {
    TemporalMode {
        Adaptive = "adaptive_time_microseconds",
        Connect = "connect",
        Microseconds = "microseconds",
        Nanoseconds = "nanoseconds",
        IsoString = "isostring",
    }
}

choice! {
    /// The first release of Debezium that wrote this envelope.
    #[derive(PartialOrd, Ord)]
    Envelope {
        V3_1 = "3.1",
        V3_0 = "3.0.5",
        V2_7 = "2.7",
        V2_6 = "2.6",
        V2_0 = "2.0",
        V1_9 = "1.9",
    }
}

impl Envelope {
    pub fn is_since(self, release: Self) -> bool {
        self <= release
    }

    /// The version of the schemas that have had only one.
    pub(super) fn first_version(self) -> Option<u8> {
        self.is_since(Self::V2_0).then_some(1)
    }
}

choice! {
    Connector {
        Mysql = "mysql",
        Mariadb = "mariadb",
    }
}

choice! {
    /// What a schema's subject in the registry is named after.
    SubjectStrategy {
        Topic = "topic",
        Record = "record",
        TopicRecord = "topic-record",
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub key_schemas: bool,
    pub value_schemas: bool,
    pub tombstones: bool,
    pub context_headers: bool,
    pub transaction_metadata: bool,
    /// `None` is `NAME.transaction`.
    pub transaction_topic: Option<String>,
    pub heartbeat_interval: Option<Duration>,
    /// `None` is `__debezium-heartbeat.NAME`.
    pub heartbeat_topic: Option<String>,
    pub decimal: DecimalMode,
    pub bigint_unsigned: BigintUnsignedMode,
    pub binary: BinaryMode,
    pub temporal: TemporalMode,
    pub envelope: Envelope,
    pub connector: Connector,
    pub schema_names: NameMode,
    pub field_names: NameMode,
    /// Whether an update that changes no published column is left out.
    pub skips_unchanged: bool,
    pub replaces_null_with_default: bool,
    /// Whether a key that is one bare field is written as text, outside the format.
    pub plain_keys: bool,
    pub plain_values: bool,
    pub key_subject: SubjectStrategy,
    pub value_subject: SubjectStrategy,
    pub transforms: Vec<Transform>,
}

impl Options {
    pub(super) fn transaction_topic(&self, pipeline: &str) -> String {
        (self.transaction_topic.clone()).unwrap_or_else(|| format!("{pipeline}.transaction"))
    }

    pub(super) fn heartbeat_topic(&self, pipeline: &str) -> String {
        (self.heartbeat_topic.clone()).unwrap_or_else(|| format!("__debezium-heartbeat.{pipeline}"))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            key_schemas: true,
            value_schemas: true,
            tombstones: true,
            context_headers: true,
            transaction_metadata: false,
            transaction_topic: None,
            heartbeat_interval: None,
            heartbeat_topic: None,
            decimal: DecimalMode::default(),
            bigint_unsigned: BigintUnsignedMode::default(),
            binary: BinaryMode::default(),
            temporal: TemporalMode::default(),
            envelope: Envelope::default(),
            connector: Connector::default(),
            schema_names: NameMode::default(),
            field_names: NameMode::default(),
            skips_unchanged: false,
            replaces_null_with_default: false,
            plain_keys: false,
            plain_values: false,
            key_subject: SubjectStrategy::default(),
            value_subject: SubjectStrategy::default(),
            transforms: Vec::new(),
        }
    }
}
