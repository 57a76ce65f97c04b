//! Builds the sink's settings. In `config`, only `choose` and `relevance.rs` ask what the sink or the delivery mode means.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use toml::Value;

use super::error::{ConfigError, Result};
use super::stray_password::refuse_password;
use super::values::Values;
use super::{canal, file, keys, login};
use crate::home::expand_home;
use crate::kafka::KafkaSettings;
use crate::mysql::SourceUrl;
use crate::sink::Delivery::{AtLeastOnce, ExactlyOnce};
use crate::sink::file::FileSettings;
use crate::sink::mysql::TargetSettings;
use crate::sink::{Destination, SinkUrl};
use crate::source::OnPositionLost;
use towpath_core::format::Output;
use towpath_core::route::{Filter, LogicalTables, Routing};

/// The settings that depend on the sink and the delivery mode.
pub struct SinkChoice {
    pub destination: Destination,
    /// The default of that setting.
    pub on_position_lost: OnPositionLost,
    /// Whether topic names that Kafka would confuse with each other are allowed.
    pub tolerates_collisions: bool,
    /// The directory that the sink writes to. No other pipeline may use it.
    pub directory: Option<PathBuf>,
}

/// A sink that has a format of its own sets it in `output`. One that needs more tables than the user chose adds them to
/// `filter`.
pub fn choose(values: &Values, output: &mut Output, filter: &mut Filter) -> Result<SinkChoice> {
    let properties = kafka_properties(values)?;
    let refuse = |why| Err(values.invalid(&keys::DELIVERY, why));
    let has_zookeeper = values.get(&keys::ZOOKEEPER)?.is_some();
    let keeps_checkpoint = |what| {
        let why = format!(
            "{what} keeps the checkpoint together with the changes, so it cannot be in ZooKeeper; leave this setting out"
        );
        Err(values.invalid(&keys::ZOOKEEPER, why))
    };
    match (values.get(&keys::SINK)?, values.get(&keys::DELIVERY)?) {
        (SinkUrl::Kafka(_), ExactlyOnce) if has_zookeeper => {
            keeps_checkpoint("exactly-once delivery")
        }
        (SinkUrl::File(_), _) if has_zookeeper => keeps_checkpoint("a file: sink"),
        (SinkUrl::Mysql(_), _) if has_zookeeper => keeps_checkpoint("a mysql:// sink"),
        (SinkUrl::Stdout | SinkUrl::File(_) | SinkUrl::Canal(_), ExactlyOnce) => {
            refuse("exactly-once needs a Kafka sink; add --sink kafka://HOST:PORT")
        }
        (SinkUrl::Stdout, AtLeastOnce) => Ok(SinkChoice {
            destination: Destination::Stdout,
            on_position_lost: OnPositionLost::Latest,
            tolerates_collisions: true,
            directory: None,
        }),
        (SinkUrl::File(directory), AtLeastOnce) => Ok(SinkChoice {
            destination: Destination::File(file_settings(values, directory.clone())?),
            on_position_lost: OnPositionLost::Latest,
            tolerates_collisions: true,
            directory: Some(directory),
        }),
        (SinkUrl::Canal(url), AtLeastOnce) => Ok(SinkChoice {
            destination: Destination::Canal(canal::canal_settings(values, url, output, filter)?),
            on_position_lost: OnPositionLost::Latest,
            tolerates_collisions: true,
            directory: None,
        }),
        (SinkUrl::Kafka(_), ExactlyOnce) if values.text(&keys::NAME).is_none() => refuse(
            "exactly-once needs --name, as instances with the same name are one pipeline and share its position",
        ),
        (SinkUrl::Kafka(brokers), delivery) => Ok(SinkChoice {
            destination: Destination::Kafka(
                kafka_settings(values, &output.routing, brokers, properties)?,
                delivery,
            ),
            on_position_lost: match delivery {
                AtLeastOnce => OnPositionLost::Latest,
                ExactlyOnce => OnPositionLost::Stop,
            },
            tolerates_collisions: false,
            directory: None,
        }),
        // A MySQL target gets each change once in either mode.
        (SinkUrl::Mysql(url), AtLeastOnce | ExactlyOnce) => {
            refuse_omissions(output)?;
            *filter = filter.clone().with_shadows().with_all_databases(false);
            Ok(SinkChoice {
                destination: Destination::Mysql(
                    target_settings(values, url, filter, output)?.into(),
                ),
                on_position_lost: OnPositionLost::Stop,
                tolerates_collisions: true,
                directory: None,
            })
        }
    }
}

fn kafka_settings(
    values: &Values,
    routing: &Routing,
    brokers: String,
    properties: BTreeMap<String, String>,
) -> Result<KafkaSettings> {
    let command = values.command(&keys::KAFKA_TOKEN_COMMAND)?;
    let mut kafka =
        KafkaSettings::with_login(brokers, properties, command).map_err(ConfigError::invalid)?;
    kafka.state_replication_factor = routing.topic_options.replication_factor;
    Ok(kafka)
}

pub(super) fn kafka_properties(values: &Values) -> Result<BTreeMap<String, String>> {
    let mut properties = BTreeMap::new();
    // TOML reads an unquoted `linger.ms` as a table within a table, so the parts of such a name are joined again.
    let mut pending = Vec::from_iter(values.sections.get("kafka").map(|all| (String::new(), all)));
    while let Some((name, value)) = pending.pop() {
        match (value, file::scalar(value)) {
            (Value::Table(table), _) => {
                let dot = if name.is_empty() { "" } else { "." };
                let entry = |(part, value)| (format!("{name}{dot}{part}"), value);
                pending.extend(table.iter().map(entry));
            }
            (_, Some(text)) if !name.is_empty() => _ = properties.insert(name, text),
            _ => {
                let why = "[kafka] takes lines such as linger.ms = 5";
                return Err(ConfigError::invalid(why));
            }
        }
    }
    properties.extend(values.get(&keys::KAFKA_PROPERTY)?);
    for (name, value) in &mut properties {
        if name.ends_with(".location") {
            refuse_password(name, value)?;
            *value = expand_home(&value).to_string_lossy().into_owned();
        }
    }
    Ok(properties)
}

fn file_settings(values: &Values, directory: PathBuf) -> Result<FileSettings> {
    let is_set = |duration: &Duration| !duration.is_zero();
    Ok(FileSettings {
        directory,
        segment_bytes: values.get(&keys::FILE_SEGMENT_SIZE)? as u64,
        segment_age: Some(values.get(&keys::FILE_SEGMENT_AGE)?).filter(is_set),
        retention: values.get(&keys::FILE_RETENTION)?.filter(is_set),
    })
}

fn target_settings(
    values: &Values,
    url: SourceUrl,
    filter: &Filter,
    output: &Output,
) -> Result<TargetSettings> {
    let renames = values.get(&keys::SINK_RENAME_DATABASE)?;
    for (index, (old, new)) in renames.iter().enumerate() {
        if (renames[..index].iter()).any(|earlier| earlier.0 == *old || earlier.1 == *new) {
            let why = "give each database one new name, and each name to one database";
            return Err(values.invalid(&keys::SINK_RENAME_DATABASE, why));
        }
    }
    Ok(TargetSettings {
        credentials: login::SINK.credentials(values, &url)?,
        address: url.address,
        state_database: values.get(&keys::SINK_STATE_DATABASE)?,
        renames,
        filter: filter.clone(),
        logical: LogicalTables::new(&output.routing).map_err(ConfigError::of)?,
        safe_mode: values.get(&keys::SINK_SAFE_MODE)?,
        fires_triggers: values.get(&keys::SINK_FIRE_TRIGGERS)?,
    })
}

/// The MySQL sink cannot hide columns or rows, or skip operations. If it ignored such rules, hidden data would reach the target.
fn refuse_omissions(output: &Output) -> Result<()> {
    let routing = &output.routing;
    let omits_operations =
        routing.operations.is_some() || routing.rules.iter().any(|rule| rule.operations.is_some());
    match routing.hides_data() || omits_operations {
        true => Err(ConfigError::mismatch(
            "a mysql:// sink applies every row, every column and every operation of a followed table; remove operations and the \
             [[table]] rules that have `where` or drop, mask or hash columns, or leave those tables out with --exclude",
        )),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::pipeline_settings;
    use towpath_core::model::{TableName, Target};

    fn values(variables: &[(&str, &str)]) -> Values {
        let variables = [("SOURCE", "mysql://u@db")].iter().chain(variables);
        let variables = variables.map(|(id, text)| (format!("TOWPATH_{id}").into(), text.into()));
        Values::gather(None, variables, |_| None).unwrap()
    }

    #[test]
    fn each_sink_and_delivery_mode_has_its_rules() {
        use OnPositionLost::{Latest, Stop};
        for (sink, delivery, expected) in [
            ("stdout", "at-least-once", Some((false, Latest, true))),
            ("stdout", "exactly-once", None),
            ("file:a", "at-least-once", Some((false, Latest, true))),
            ("file:a", "exactly-once", None),
            ("canal://h", "at-least-once", Some((false, Latest, true))),
            ("canal://h", "exactly-once", None),
            ("kafka://k:1", "at-least-once", Some((false, Latest, false))),
            ("kafka://k:1", "exactly-once", Some((true, Stop, false))),
            ("mysql://u@t", "at-least-once", Some((false, Stop, true))),
            ("mysql://u@t", "exactly-once", Some((false, Stop, true))),
        ] {
            let values = values(&[("NAME", "a"), ("SINK", sink), ("DELIVERY", delivery)]);
            let found = pipeline_settings(&values).ok().map(|settings| {
                let collisions = settings.sink.output.routing.tolerates_collisions;
                (
                    matches!(
                        settings.sink.destination,
                        Destination::Kafka(_, ExactlyOnce)
                    ),
                    settings.on_position_lost,
                    collisions,
                )
            });
            assert_eq!(found, expected, "{sink} {delivery}");
        }
    }

    #[test]
    fn legacy_output_never_lets_other_databases_reach_a_mysql_target() {
        let database = Target {
            name: TableName::new("other", ""),
            renamed_from: None,
            before: None,
            after: None,
            database_charset: None,
            is_skipped: false,
        };
        for (sink, follows) in [("stdout", true), ("mysql://u@t", false)] {
            let values = values(&[
                ("SINK", sink),
                ("LEGACY_OUTPUT", "true"),
                ("INCLUDE", r"shop\..*"),
            ]);
            let filter = pipeline_settings(&values).ok().unwrap().filter;
            assert_eq!(filter.follows_target(&database), follows, "{sink}");
        }
    }

    #[test]
    fn exactly_once_does_not_take_the_default_name() {
        let values = values(&[("SINK", "kafka://k:1"), ("DELIVERY", "exactly-once")]);
        let message = pipeline_settings(&values).err().unwrap().to_string();
        assert!(message.starts_with("TOWPATH_DELIVERY: exactly-once needs --name"));
    }

    #[test]
    fn a_command_that_would_not_be_used_is_refused() {
        let (kafka, token) = (("SINK", "kafka://k:1"), ("KAFKA_TOKEN_COMMAND", "a"));
        let property = |text| ("KAFKA_PROPERTY", text);
        for (variables, remedy) in [
            (
                &[("SINK", "canal://h"), ("SINK_PASSWORD_COMMAND", "a")][..],
                "set sink_password",
            ),
            (
                &[kafka, token, property("sasl.mechanisms=PLAIN")],
                "remove sasl.mechanisms",
            ),
            (
                &[kafka, token, property("security.protocol=ssl")],
                "remove security.protocol",
            ),
            (
                &[kafka, property("sasl.mechanism=OAUTHBEARER")],
                "set kafka_token_command",
            ),
        ] {
            let message = pipeline_settings(&values(variables))
                .err()
                .unwrap()
                .to_string();
            assert!(message.contains(remedy), "{message}");
        }
        assert!(pipeline_settings(&values(&[kafka, token])).is_ok());
        let kerberos = pipeline_settings(&values(&[kafka, property("sasl.mechanism=GSSAPI")]));
        assert_eq!(kerberos.is_ok(), cfg!(feature = "kerberos"));
    }

    #[test]
    fn a_declared_default_is_parsed_and_shown_in_the_help() {
        let files = file_settings(&values(&[]), "a".into()).unwrap();
        assert_eq!(files.segment_bytes, 128 << 20);
        assert_eq!(files.segment_age, Some(Duration::from_secs(3600)));
        assert!(
            keys::FILE_SEGMENT_SIZE
                .help()
                .ends_with(" [default: 128MiB]")
        );
        assert_eq!(values(&[]).get(&keys::VERIFY_MEMORY).unwrap(), 32 << 20);
    }
}
