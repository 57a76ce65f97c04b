//! The part of a pipeline's settings that `tail` needs. It does not include the source.

use super::error::{ConfigError, Result};
use super::values::Values;
use super::{keys, output, sink};
use crate::kafka::KafkaSettings;
use towpath_core::format::Output;
use towpath_core::route::Filter;

pub fn tail_settings(values: &Values) -> Result<(KafkaSettings, Output, Filter)> {
    // They are not used, but a mistake in them is reported as by every other command.
    values.get(&keys::SOURCE)?;
    values.get(&keys::ZOOKEEPER)?;
    let (mut output, mut filter) = output::output_and_filter(values)?;
    let sink = sink::choose(values, &mut output, &mut filter)?;
    let Some(kafka) = sink.destination.kafka() else {
        let why = "tail reads Kafka; give the pipeline's --config, or --sink kafka://HOST:PORT. For an archive, use \
                   `towpath inspect rows DIR`";
        return Err(ConfigError::mismatch(why));
    };
    output::refuse_misfits(&output, true)?;
    Ok((kafka.clone(), output, filter))
}
