//! Builds the settings that say what the records look like, and which tables they cover.

use super::error::{ConfigError, Result};
use super::values::Values;
use super::{keys, registry, routing, transforms};
use towpath_core::format::{self, FormatKind, Output, debezium, maxwell};
use towpath_core::route::Filter;

pub fn output_and_filter(values: &Values) -> Result<(Output, Filter)> {
    let output = Output {
        name: values.get(&keys::NAME)?,
        kind: values.get(&keys::FORMAT)?,
        topic: values.get(&keys::TOPIC)?,
        time_zone: values.get(&keys::TIME_ZONE)?,
        split_transactions: values.get(&keys::SPLIT_TRANSACTIONS)?,
        original_sql: values.get(&keys::ORIGINAL_SQL)?,
        legacy_output: values.get(&keys::LEGACY_OUTPUT)?,
        canal_gtid: values.get(&keys::CANAL_GTID)?,
        canal_single_row_updates: values.get(&keys::CANAL_SINGLE_ROW_UPDATES)?,
        canal_transaction_entries: values.get(&keys::CANAL_TRANSACTION_ENTRIES)?,
        routing: routing::routing(values)?,
        debezium: debezium(values)?,
        maxwell: maxwell(values)?,
        schema_registry: registry::schema_registry(values)?,
        ..Output::default()
    };
    format::build(&output).map_err(ConfigError::of)?;
    let filter = Filter::new(&values.get(&keys::INCLUDE)?, &values.get(&keys::EXCLUDE)?)
        .map_err(ConfigError::of)?;
    let filter = filter.with_all_databases(output.wants_all_databases());
    Ok((output, filter))
}

/// For a pipeline, once its sink has had its say. `inspect` may be given the same file with another format.
pub fn refuse_misfits(output: &Output, has_topics: bool) -> Result<()> {
    let is_avro = output.kind == FormatKind::DebeziumAvro;
    let is_debezium = is_avro || output.kind == FormatKind::DebeziumJson;
    let why = if is_avro && output.schema_registry.is_none() {
        "debezium-avro needs a schema registry; set --schema-registry URL"
    } else if !is_avro && output.schema_registry.is_some() {
        "only debezium-avro uses a schema registry; set that format, or remove schema_registry"
    } else if !is_debezium && !output.debezium.transforms.is_empty() {
        "transforms and debezium_flatten are for Debezium's records; set format to debezium-json or debezium-avro"
    } else if output.debezium.plain_values && !has_topics {
        "only Kafka can hold values that are outside the format; remove debezium_plain_values"
    } else {
        return Ok(());
    };
    Err(ConfigError::mismatch(why))
}

fn debezium(values: &Values) -> Result<debezium::Options> {
    let interval = values.get(&keys::DEBEZIUM_HEARTBEAT_INTERVAL)?;
    Ok(debezium::Options {
        key_schemas: values.get(&keys::DEBEZIUM_KEY_SCHEMAS)?,
        value_schemas: values.get(&keys::DEBEZIUM_VALUE_SCHEMAS)?,
        tombstones: values.get(&keys::DEBEZIUM_TOMBSTONES)?,
        context_headers: values.get(&keys::DEBEZIUM_CONTEXT_HEADERS)?,
        transaction_metadata: values.get(&keys::DEBEZIUM_TRANSACTION_METADATA)?,
        transaction_topic: values.get(&keys::DEBEZIUM_TRANSACTION_TOPIC)?,
        heartbeat_interval: interval.filter(|interval| !interval.is_zero()),
        heartbeat_topic: values.get(&keys::DEBEZIUM_HEARTBEAT_TOPIC)?,
        decimal: values.get(&keys::DEBEZIUM_DECIMAL_MODE)?,
        bigint_unsigned: values.get(&keys::DEBEZIUM_BIGINT_UNSIGNED_MODE)?,
        binary: values.get(&keys::DEBEZIUM_BINARY_MODE)?,
        temporal: values.get(&keys::DEBEZIUM_TIME_MODE)?,
        envelope: values.get(&keys::DEBEZIUM_ENVELOPE)?,
        connector: values.get(&keys::DEBEZIUM_CONNECTOR)?,
        schema_names: values.get(&keys::DEBEZIUM_SCHEMA_NAMES)?,
        field_names: values.get(&keys::DEBEZIUM_FIELD_NAMES)?,
        skips_unchanged: values.get(&keys::DEBEZIUM_SKIP_UNCHANGED)?,
        replaces_null_with_default: values.get(&keys::DEBEZIUM_REPLACE_NULL_WITH_DEFAULT)?,
        plain_keys: values.get(&keys::DEBEZIUM_PLAIN_KEYS)?,
        plain_values: values.get(&keys::DEBEZIUM_PLAIN_VALUES)?,
        key_subject: values.get(&keys::SCHEMA_REGISTRY_KEY_SUBJECT)?,
        value_subject: values.get(&keys::SCHEMA_REGISTRY_VALUE_SUBJECT)?,
        transforms: transforms::transforms(values)?,
    })
}

fn maxwell(values: &Values) -> Result<maxwell::Options> {
    Ok(maxwell::Options {
        fields: values.get(&keys::MAXWELL_FIELDS)?,
        key_format: values.get(&keys::MAXWELL_KEY_FORMAT)?,
        nulls: values.get(&keys::MAXWELL_NULLS)?,
        null_zero_dates: values.get(&keys::MAXWELL_NULL_ZERO_DATES)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tests of the formats start from `Output::default()`, so it must be what users get.
    #[test]
    fn the_declared_defaults_are_those_of_the_core_crate() {
        let (output, _) = output_and_filter(&Values::default()).unwrap();
        assert_eq!(format!("{output:?}"), format!("{:?}", Output::default()));
    }
}
