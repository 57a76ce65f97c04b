//! Which settings can have an effect with a pipeline's sink and format.

use super::keys;
use super::setting::Key;
use super::values::Values;
use crate::sink::SinkUrl;
use towpath_core::format::FormatKind::{
    CanalJson, CanalProto, DebeziumAvro, DebeziumJson, DrainerProto, MaxwellJson,
};

/// False if the setting is for another sink or another format, or needs `zookeeper`.
pub fn is_relevant(key: &Key, values: &Values) -> bool {
    // A wrong value has an error of its own.
    let (Ok(sink), Ok(chosen)) = (values.get(&keys::SINK), values.get(&keys::FORMAT)) else {
        return true;
    };
    let format = match sink {
        SinkUrl::Mysql(_) => None,
        SinkUrl::Canal(_) => Some(CanalProto),
        SinkUrl::Stdout | SinkUrl::File(_) | SinkUrl::Kafka(_) => Some(chosen),
    };
    let begins = |prefixes: &[&str]| prefixes.iter().any(|it| key.id.starts_with(it));
    if begins(&["KAFKA_", "TOPIC_", "HEADER_FORMAT"]) {
        matches!(sink, SinkUrl::Kafka(_))
    } else if begins(&["SINK_PASSWORD"]) {
        matches!(sink, SinkUrl::Mysql(_) | SinkUrl::Canal(_))
    } else if begins(&["SINK_"]) {
        matches!(sink, SinkUrl::Mysql(_))
    } else if begins(&["FILE_"]) {
        matches!(sink, SinkUrl::File(_))
    } else if key.heading == keys::CANAL_BUFFER.heading {
        matches!(sink, SinkUrl::Canal(_))
    } else if begins(&["DEBEZIUM_"]) {
        matches!(format, Some(DebeziumJson | DebeziumAvro))
    } else if begins(&["SCHEMA_REGISTRY"]) {
        format == Some(DebeziumAvro)
    } else if begins(&["MAXWELL_"]) {
        format == Some(MaxwellJson)
    } else if begins(&["SPLIT_TRANSACTIONS"]) {
        format == Some(DrainerProto)
    } else if begins(&["CANAL_GTID"]) {
        matches!(format, Some(CanalJson | CanalProto))
    } else if begins(&["CANAL_SINGLE_ROW_UPDATES"]) {
        format == Some(CanalJson)
    } else if begins(&["CANAL_TRANSACTION_ENTRIES"]) {
        format == Some(CanalProto)
    } else if begins(&["FORMAT", "TOPIC", "DDL_TOPIC", "PARTITION", "CANAL_"]) {
        format.is_some()
    } else if begins(&["ZOOKEEPER_SESSION_TIMEOUT", "ADVERTISE"]) {
        values.text(&keys::ZOOKEEPER).is_some()
    } else {
        true
    }
}
