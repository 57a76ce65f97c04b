//! Finds a connector's offset in the REST answer, the standalone worker's file, or the offsets topic.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::documents::Deployment;
use crate::config::ConfigError;
use crate::kafka::{BrokerError, KafkaSettings, TopicReader};
use crate::text_file::read_bytes;
use crate::tools::import::options::MAX_FILE_MIB;
use crate::tools::import::{ImportError, Request, Result, kafka};

const KAFKA_TIMEOUT: Duration = Duration::from_secs(20);
const JAVA_STREAM: &[u8] = b"\xac\xed\x00\x05";
const REMEDY: &str = "save the answer to GET /connectors/NAME/offsets and give it with --offsets";

pub enum Store {
    Given(PathBuf),
    /// The file that the worker's settings name. It may be on another machine.
    WorkerFile(PathBuf),
    /// A connector's own topic comes before the worker's, which has only what it saved earlier.
    Topics(Vec<String>),
    Unknown,
}

/// The latest offset under each key. Null stands for a reset.
#[derive(Default)]
struct Offsets {
    /// The connector's name where the store has it, its topic prefix, and its offset.
    entries: Vec<(Option<String>, Option<String>, Value)>,
}

pub fn choose(deployment: &Deployment, given: Option<&Path>) -> Result<Store> {
    let Deployment {
        connector, worker, ..
    } = deployment;
    if let Some(path) = given {
        return Ok(Store::Given(path.into()));
    }
    let topics = [
        connector.text("offsets.storage.topic")?,
        worker.text("offset.storage.topic")?,
    ];
    let topics: Vec<_> = topics.into_iter().flatten().map(Into::into).collect();
    Ok(match worker.text("offset.storage.file.filename")? {
        Some(file)
            if topics.is_empty()
                || worker
                    .secret("offset.storage")
                    .is_some_and(|it| it.contains("File")) =>
        {
            Store::WorkerFile(file.into())
        }
        _ if topics.is_empty() => Store::Unknown,
        _ => Store::Topics(topics),
    })
}

impl Store {
    /// Returns the offset and where it was. A dry run reads only a file that the user gave.
    pub fn read(
        &self,
        deployment: &Deployment,
        prefix: &str,
        request: &Request,
        kafka_properties: &[(String, String)],
    ) -> Result<Option<(Value, String)>, ImportError> {
        // Debezium Server saves its offset under a name of its own.
        let name = deployment
            .connector
            .text("name")?
            .filter(|_| deployment.server_sink.is_none());
        let (offsets, origin) = match self {
            Self::Given(path) => (Offsets::from_file(path)?, path.display().to_string()),
            _ if request.is_dry_run => return Ok(None),
            Self::WorkerFile(path) => {
                let elsewhere = |why| {
                    ConfigError::import(format!(
                        "{why}. If the worker's offsets are elsewhere, give them with --offsets"
                    ))
                };
                (
                    Offsets::from_file(path).map_err(elsewhere)?,
                    path.display().to_string(),
                )
            }
            Self::Topics(topics) => {
                let settings = kafka_settings(deployment, request, kafka_properties)?;
                let offsets = Offsets::from_topics(&settings, topics, prefix);
                let unreadable = |why| ImportError::Server(format!("{why}; or {REMEDY}"));
                (
                    offsets.map_err(unreadable)?,
                    format!("the topic {}", topics.join(" or ")),
                )
            }
            Self::Unknown => {
                let why = format!(
                    "the files do not say where the offset is; {REMEDY}, or use --dry-run for the configuration alone"
                );
                return Err(ConfigError::import(why).into());
            }
        };
        let offset = offsets
            .find(name, prefix)
            .map_err(|why| ConfigError::import(format!("{origin} {why}")))?;
        Ok(Some((offset, origin)))
    }
}

/// The worker reads its offsets with its own login, not with its producers'.
fn kafka_settings(
    deployment: &Deployment,
    request: &Request,
    given: &[(String, String)],
) -> Result<KafkaSettings> {
    let worker = &deployment.worker;
    let url = match request
        .sink
        .clone()
        .filter(|sink| sink.starts_with("kafka://"))
    {
        Some(sink) => sink,
        None => {
            let key = worker.name_in_use(&["bootstrap.servers", "producer.bootstrap.servers"]);
            let missing = || {
                ConfigError::import(format!(
                    "no file names the brokers that have the offsets topic; give --sink, or {REMEDY}"
                ))
            };
            kafka::sink_url(worker.text(key)?.ok_or_else(missing)?)
        }
    };
    let prefix = if worker.has("security.protocol") {
        ""
    } else {
        "producer."
    };
    let mut properties = kafka::login(worker, prefix)?;
    properties.extend(given.iter().cloned());
    let brokers = url.trim_start_matches("kafka://").trim_end_matches('/');
    KafkaSettings::new(brokers.into(), properties).map_err(ConfigError::import)
}

/// What the console consumer prints at its end, after Ctrl-C or `--timeout-ms`.
fn is_console_message(line: &str) -> bool {
    let line = line.trim().trim_start_matches("^C");
    line.starts_with("Processed a total of ")
        || line.starts_with("org.apache.kafka.common.errors.TimeoutException")
        || line.contains("] ERROR Error processing message, terminating consumer process")
}

/// Old workers wrap keys and values, as a converter with schemas does.
fn unwrapped(mut json: Value) -> Value {
    json.get_mut("payload").map(Value::take).unwrap_or(json)
}

fn parse(bytes: Option<&[u8]>) -> Option<Value> {
    bytes.map_or(Some(Value::Null), |bytes| {
        serde_json::from_slice(bytes).ok().map(unwrapped)
    })
}

impl Offsets {
    /// `key` is `["NAME",{"server":"PREFIX"}]`.
    fn insert(&mut self, key: &Value, offset: Value) {
        let text = |value: &Value| value.as_str().map(String::from);
        let (name, prefix) = (text(&key[0]), text(&key[1]["server"]));
        self.entries
            .retain(|entry| (&entry.0, &entry.1) != (&name, &prefix));
        self.entries.push((name, prefix, offset));
    }

    /// The error continues a sentence about the store.
    fn find(self, name: Option<&str>, prefix: &str) -> Result<Value, String> {
        let fits = |own: &Option<String>, wanted: Option<&str>| {
            own.as_deref().zip(wanted).is_none_or(|(a, b)| a == b)
        };
        let is_ours = |entry: &&(_, _, _)| fits(&entry.0, name) && fits(&entry.1, Some(prefix));
        let keys = self.entries.iter().filter_map(|(name, prefix, _)| {
            Some(format!(
                "{} with the prefix {}",
                name.as_deref().unwrap_or("a connector"),
                prefix.as_ref()?
            ))
        });
        let others = keys.take(10).collect::<Vec<_>>().join(", ");
        match self.entries.iter().filter(is_ours).collect::<Vec<_>>()[..] {
            [(.., offset)] => Ok(offset.clone()),
            [] => Err(format!(
                "has no offset for {} with the prefix {prefix}{}; correct name and topic.prefix, or {REMEDY}",
                name.unwrap_or("a connector"),
                if others.is_empty() {
                    others
                } else {
                    format!(", only for {others}")
                }
            )),
            _ => Err(format!(
                "has offsets for {others}; add the connector's name to its file, or {REMEDY}"
            )),
        }
    }

    fn from_file(path: &Path) -> Result<Self> {
        let bytes = read_bytes(path, MAX_FILE_MIB)?;
        let offsets = match bytes.strip_prefix(JAVA_STREAM) {
            Some(stream) => Self::from_java_map(stream),
            None => Self::from_json(&bytes),
        };
        offsets.ok_or_else(|| {
            ConfigError::import(format!(
                "{} is not a REST answer with offsets, a worker's offsets file, or the keys and values of an offsets topic; {REMEDY}",
                path.display()
            ))
        })
    }

    /// Reads the REST answer, an offset alone, or keys and values in turn as a console consumer prints them.
    fn from_json(bytes: &[u8]) -> Option<Self> {
        let lines = str::from_utf8(bytes).ok()?.lines();
        let text = Vec::from_iter(lines.filter(|line| !is_console_message(line))).join("\n");
        let values = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
        let values: Vec<_> = values
            .map(|value| value.ok().map(unwrapped))
            .collect::<Option<_>>()?;
        let mut offsets = Self::default();
        match &values[..] {
            [offset] if offset.get("file").is_some() => {
                offsets.insert(&Value::Null, offset.clone())
            }
            // Only the connector's own answer shows that it has no offset.
            [answer] if answer["offsets"].as_array()?.is_empty() => {
                offsets.insert(&Value::Null, Value::Null)
            }
            [answer] => {
                for entry in answer["offsets"].as_array()? {
                    let key = Value::from(vec![Value::Null, entry["partition"].clone()]);
                    offsets.insert(&key, entry.get("offset")?.clone());
                }
            }
            [] => return None,
            records => {
                for record in records.chunks(2) {
                    offsets.insert(
                        record.first().filter(|key| key.is_array())?,
                        record.get(1)?.clone(),
                    );
                }
            }
        }
        Some(offsets)
    }

    /// Reads a serialized `HashMap<byte[], byte[]>`. Its class is followed by a block with its capacity and its size.
    fn from_java_map(stream: &[u8]) -> Option<Self> {
        let block = memchr::memmem::find(stream, b"\x77\x08")?;
        let (size, mut rest) = stream.get(block + 6..)?.split_first_chunk()?;
        let mut offsets = Self::default();
        for _ in 0..u32::from_be_bytes(*size) {
            let (key, value) = (java_array(&mut rest)?, java_array(&mut rest)?);
            if let Some((key, value)) = parse(key).zip(parse(value)) {
                offsets.insert(&key, value);
            }
        }
        Some(offsets)
    }

    /// Keeps only the offsets with this prefix, since a worker's topic has those of all its connectors.
    fn from_topics(
        settings: &KafkaSettings,
        topics: &[String],
        prefix: &str,
    ) -> Result<Self, BrokerError> {
        let (reader, mut offsets) = (
            TopicReader::open(settings, prefix, KAFKA_TIMEOUT)?,
            Self::default(),
        );
        for topic in topics.iter().rev() {
            for (end, partition) in reader.ends(topic)?.into_iter().zip(0..) {
                reader.read((topic, partition), end, |record| {
                    let entry = parse(record.key).zip(parse(record.value));
                    if let Some((key, offset)) = entry.filter(|(key, _)| key[1]["server"] == prefix)
                    {
                        offsets.insert(&key, offset);
                    }
                    Ok::<_, BrokerError>(())
                })?;
            }
        }
        Ok(offsets)
    }
}

/// Takes one `byte[]` or null. The first array describes its class, and the others refer back to that.
fn java_array<'a>(stream: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    let rest = match *stream {
        [0x70, rest @ ..] => {
            *stream = rest;
            return Some(None);
        }
        [0x75, 0x72, 0, 2, b'[', b'B', rest @ ..] => rest.get(13..)?,
        [0x75, 0x71, rest @ ..] => rest.get(4..)?,
        _ => return None,
    };
    let (length, rest) = rest.split_first_chunk()?;
    let (array, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    *stream = rest;
    Some(Some(array))
}
