//! Builds the settings of one pipeline.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{ConfigError, Result};
use super::values::Values;
use super::{keys, login, merge, output, sink, zookeeper};
use crate::backfill;
use crate::error_code::ErrorCode;
use crate::settings::{MergeSettings, Settings};
use crate::sink::SinkSettings;
use crate::source::schema_recovery::SchemaFile;
use crate::source::{Network, SourceSettings};
use crate::state::source_directory;

pub fn pipeline_settings(values: &Values) -> Result<Settings> {
    pipeline_and_archive(values).map(|(settings, _)| settings)
}

/// Also returns the directory that the sink writes to, if it has one.
pub fn pipeline_and_archive(values: &Values) -> Result<(Settings, Option<PathBuf>)> {
    let (mut output, mut filter) = output::output_and_filter(values)?;
    let sink = sink::choose(values, &mut output, &mut filter)?;
    output.routing.tolerates_collisions = sink.tolerates_collisions;
    output::refuse_misfits(&output, sink.destination.numbered_delivery().is_some())?;
    let merged = merge::sources(values)?;
    let first = merged.first().map_or(values, |(_, values)| values);
    let on_position_lost = |values: &Values| -> Result<_> {
        Ok((values.get(&keys::ON_POSITION_LOST)?).unwrap_or(sink.on_position_lost))
    };
    let mut settings = Settings {
        name: values.get(&keys::NAME)?,
        config_file: values.file.clone(),
        zookeeper: zookeeper::settings(values, sink.destination.listens_on())?,
        sink: SinkSettings {
            destination: sink.destination,
            output,
            encoder_threads: crate::sink::encoder_threads(),
            max_message_bytes: values.get(&keys::MAX_MESSAGE_BYTES)?,
            dead_letter_directory: values.get(&keys::DEAD_LETTER_DIR)?,
            header_format: values.get(&keys::HEADER_FORMAT)?,
            replay: None,
        },
        state_directory: state_directory(values)?,
        source: source(first)?,
        merge: None,
        merged_as: None,
        filter,
        from: first.get(&keys::FROM)?,
        schema_file: schema_file(first)?,
        until: first.get(&keys::UNTIL)?,
        on_position_lost: on_position_lost(first)?,
        backfill: backfill::Settings {
            at_start: values.get(&keys::BACKFILL)?,
            connections: values.get(&keys::BACKFILL_CONNECTIONS)?,
            chunk_bytes: values.get(&keys::BACKFILL_CHUNK_SIZE)?,
            rows_per_second: values.get(&keys::BACKFILL_RATE)?,
            busy_threads: values.get(&keys::BACKFILL_BUSY_THREADS)?.get(),
        },
        transaction_memory_bytes: values.get(&keys::TRANSACTION_MEMORY)?,
        skip_transactions: first.get(&keys::SKIP_TRANSACTIONS)?,
        on_statement_dml: values.get(&keys::ON_STATEMENT_DML)?,
        on_unproven_statement: values.get(&keys::ON_UNPROVEN_STATEMENT)?,
        on_incident: values.get(&keys::ON_INCIDENT)?,
        on_unknown_event: values.get(&keys::ON_UNKNOWN_EVENT)?,
        former_names: None,
    };
    let mut of_schema = [&keys::SCHEMA_DATABASE.key, &keys::SCHEMA_TRUSTED.key].into_iter();
    let mut all = merged.iter().map(|(_, own)| own).chain([values]);
    if let Some(key) = of_schema.find(|key| values.precedence(key).is_some())
        && all.all(|it| it.precedence(&keys::SCHEMA).is_none())
    {
        return Err(values.invalid(key, "it needs --schema; give that too, or remove it"));
    }
    if !merged.is_empty() {
        let of_source = |(name, values): &(Arc<str>, Values)| {
            Ok(Settings {
                state_directory: source_directory(&settings.state_directory, name),
                source: source(values)?,
                merged_as: Some(name.clone()),
                from: values.get(&keys::FROM)?,
                schema_file: schema_file(values)?,
                until: values.get(&keys::UNTIL)?,
                on_position_lost: on_position_lost(values)?,
                skip_transactions: values.get(&keys::SKIP_TRANSACTIONS)?,
                ..settings.clone()
            })
        };
        let sources = merged.iter().map(of_source).collect::<Result<Vec<_>>>()?;
        refuse_shared_addresses(&sources)?;
        let wait = values.get(&keys::MERGE_WAIT)?;
        settings.merge = Some(MergeSettings { sources, wait });
    }
    Ok((settings, sink.directory))
}

fn schema_file(values: &Values) -> Result<Option<SchemaFile>> {
    let (database, is_trusted) = (
        values.get(&keys::SCHEMA_DATABASE)?,
        values.get(&keys::SCHEMA_TRUSTED)?,
    );
    Ok(values.get(&keys::SCHEMA)?.map(|path| SchemaFile {
        path,
        database,
        is_trusted,
    }))
}

fn refuse_shared_addresses(sources: &[Settings]) -> Result<()> {
    let mut owners = BTreeMap::new();
    for settings in sources {
        let name = settings.merged_as.as_deref().unwrap_or_default();
        for address in &settings.source.addresses {
            let owner = *owners.entry(address.to_string()).or_insert(name);
            if owner != name {
                return Err(ConfigError::new(
                    ErrorCode::SameServer,
                    format!(
                        "the sources {owner} and {name} both list {address}, whose changes would be sent twice; list it once"
                    ),
                ));
            }
        }
    }
    Ok(())
}

pub fn source(values: &Values) -> Result<SourceSettings> {
    let missing =
        "no source is given; set --source mysql://USER[:PASSWORD]@HOST[:PORT], or TOWPATH_SOURCE";
    let url = (values.get(&keys::SOURCE)?).ok_or(ConfigError::mismatch(missing))?;
    Ok(SourceSettings {
        connector: Arc::new(Network),
        credentials: login::SOURCE.credentials(values, &url)?,
        addresses: [vec![url.address], values.get(&keys::STANDBY)?].concat(),
        server_id: values.get(&keys::SERVER_ID)?,
        use_gtids: values.get(&keys::GTID)?,
        failover_after: values.get(&keys::FAILOVER_AFTER)?,
        catch_up_timeout: values.get(&keys::FAILOVER_CATCH_UP)?,
        failover_rewind: values.get(&keys::FAILOVER_REWIND)?,
        failover_repeats: values.get(&keys::FAILOVER_REPEATS)?,
    })
}

pub fn default_state_directory(name: &str) -> PathBuf {
    Path::new("towpath-state").join(name)
}

pub fn state_directory(values: &Values) -> Result<PathBuf> {
    let default = default_state_directory(&values.get(&keys::NAME)?);
    Ok(values.get(&keys::STATE_DIR)?.unwrap_or(default))
}
