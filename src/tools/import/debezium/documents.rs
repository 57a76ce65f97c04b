//! Reads a connector and its worker from REST JSON, properties, Strimzi's YAML or Debezium Server's file.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::server::{self, Server};
use crate::config::ConfigError;
use crate::tools::import::json::scalar;
use crate::tools::import::options::{Options, Properties, parse_properties, read_file};
use crate::tools::import::{Result, yaml};

const JSON_CONVERTER: &str = "org.apache.kafka.connect.json.JsonConverter";

/// Every kind of deployment, under the names that Kafka Connect uses.
pub struct Deployment {
    pub connector: Options,
    /// Empty if no file has it.
    pub worker: Options,
    /// Debezium Server's `sink.type`. `None` for Kafka Connect.
    pub server_sink: Option<String>,
    /// Debezium Server's profiles that have settings and were not read.
    pub other_profiles: BTreeSet<String>,
}

enum Document {
    Flat(Properties),
    /// Kubernetes resources.
    Resources(Vec<Value>),
}

impl Deployment {
    pub fn read(file: &Path, worker_file: Option<&Path>) -> Result<Self> {
        let (mut worker, mut server_sink) = (None, None);
        let mut other_profiles = BTreeSet::new();
        let connector = match read(file)? {
            Document::Flat(all) if server::is_its_file(&all) => {
                let server = Server::split(&all);
                other_profiles = server.other_profiles;
                (worker, server_sink) = (Some(server.worker), Some(server.sink));
                server.connector
            }
            Document::Flat(connector) => connector,
            Document::Resources(resources) => {
                worker = strimzi_worker(&resources, file)?;
                strimzi_connector(&resources, file)?
            }
        };
        if let Some(path) = worker_file {
            let not_a_worker = || {
                malformed(
                    path,
                    "it is not a Kafka Connect worker's; give its properties file or its KafkaConnect resource",
                )
            };
            worker = Some(match read(path)? {
                _ if server_sink.is_some() => {
                    return Err(malformed(
                        file,
                        "Debezium Server has no worker; leave out --worker",
                    ));
                }
                Document::Flat(all) if all.contains_key("connector.class") => {
                    return Err(not_a_worker());
                }
                Document::Flat(all) => all,
                Document::Resources(resources) => {
                    strimzi_worker(&resources, path)?.ok_or_else(not_a_worker)?
                }
            });
        }
        Ok(Self {
            connector: Options::new(file, connector),
            worker: Options::new(worker_file.unwrap_or(file), worker.unwrap_or_default()),
            server_sink,
            other_profiles,
        })
    }
}

fn malformed(path: &Path, why: &str) -> ConfigError {
    ConfigError::import(format!("cannot import {}: {why}", path.display()))
}

/// The parsers' own messages are not shown, because they may quote a password.
fn read(path: &Path) -> Result<Document> {
    let text = read_file(path)?;
    let broken = |why: String| malformed(path, &format!("{why}; correct it"));
    let is_yaml = text
        .lines()
        .any(|line| line.trim_start().starts_with("apiVersion:"));
    // A comment above the JSON must not make it pass for properties.
    if !is_yaml && text.lines().any(|line| line.starts_with('{'))
        || text.trim_start().starts_with(['{', '['])
    {
        let json: Value = serde_json::from_str(&text)
            .map_err(|it| broken(format!("it is not valid JSON, at line {}", it.line())))?;
        if json.get("kind").is_some() {
            return Ok(Document::Resources(with_list_items(vec![json])));
        }
        let mut flat = flatten(json.get("config").unwrap_or(&json), path)?;
        flat.extend(scalar(&json["name"]).map(|name| ("name".into(), name)));
        return Ok(Document::Flat(flat));
    }
    if is_yaml {
        return Ok(Document::Resources(with_list_items(
            yaml::parse_all(&text).map_err(broken)?,
        )));
    }
    parse_properties(&text, path).map(Document::Flat)
}

/// `kubectl get` puts several resources into a List.
fn with_list_items(resources: Vec<Value>) -> Vec<Value> {
    let items = |resource: Value| {
        resource["items"]
            .as_array()
            .cloned()
            .unwrap_or(vec![resource])
    };
    resources.into_iter().flat_map(items).collect()
}

fn flatten(config: &Value, path: &Path) -> Result<Properties> {
    let shape =
        "its configuration must be one object of plain values, as from GET /connectors/NAME/config";
    let members = config.as_object().ok_or_else(|| malformed(path, shape))?;
    let set = members.iter().filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| {
        Ok((
            key.clone(),
            scalar(value).ok_or_else(|| malformed(path, shape))?,
        ))
    })
    .collect()
}

fn strimzi_connector(resources: &[Value], path: &Path) -> Result<Properties> {
    let is_ours = |resource: &&Value| {
        let class = resource["spec"]["class"]
            .as_str()
            .unwrap_or_default()
            .to_lowercase();
        resource["kind"] == "KafkaConnector"
            && (class.contains("mysql") || class.contains("mariadb"))
    };
    let [resource] = resources.iter().filter(is_ours).collect::<Vec<_>>()[..] else {
        return Err(malformed(
            path,
            "it must hold exactly one KafkaConnector for MySQL or MariaDB; save that one in a file of its own",
        ));
    };
    let mut connector = flatten(&resource["spec"]["config"], path)?;
    let members = [
        ("name", &resource["metadata"]["name"]),
        ("connector.class", &resource["spec"]["class"]),
        ("connector.plugin.version", &resource["spec"]["version"]),
    ];
    connector.extend(
        members
            .into_iter()
            .filter_map(|(key, value)| Some((key.into(), scalar(value)?))),
    );
    Ok(connector)
}

fn strimzi_worker(resources: &[Value], path: &Path) -> Result<Option<Properties>> {
    let spec = match resources
        .iter()
        .filter(|it| it["kind"] == "KafkaConnect")
        .collect::<Vec<_>>()[..]
    {
        [] => return Ok(None),
        [only] => &only["spec"],
        _ => {
            return Err(malformed(
                path,
                "it holds several KafkaConnect resources; keep only the connector's",
            ));
        }
    };
    let login = spec["authentication"]["type"].as_str().unwrap_or("tls");
    let mechanism = match login {
        "tls" => None,
        "oauth" | "custom" => Some("OAUTHBEARER".into()),
        other => Some(other.to_uppercase()),
    };
    let protocol = match (&mechanism, spec.get("tls")) {
        (None, None) => None,
        (None, Some(_)) => Some("SSL"),
        (Some(_), None) => Some("SASL_PLAINTEXT"),
        (Some(_), Some(_)) => Some("SASL_SSL"),
    };
    let user = scalar(&spec["authentication"]["username"]);
    let offsets = scalar(&spec["offsetStorageTopic"]).unwrap_or("connect-cluster-offsets".into());
    let mut worker = Properties::from([
        ("key.converter".into(), JSON_CONVERTER.into()),
        ("value.converter".into(), JSON_CONVERTER.into()),
        ("offset.storage.topic".into(), offsets),
    ]);
    for (key, value) in [
        ("bootstrap.servers", scalar(&spec["bootstrapServers"])),
        ("security.protocol", protocol.map(Into::into)),
        ("sasl.mechanism", mechanism),
        (
            "sasl.jaas.config",
            user.map(|user| format!("username=\"{user}\"")),
        ),
        (
            "ssl.truststore.location",
            spec["tls"]
                .get("trustedCertificates")
                .map(|_| "a secret".into()),
        ),
    ] {
        let names = [key.to_owned(), format!("producer.{key}")].into_iter();
        worker.extend(names.filter_map(|name| Some((name, value.clone()?))));
    }
    if !spec["config"].is_null() {
        worker.extend(flatten(&spec["config"], path)?);
    }
    Ok(Some(worker))
}
