//! Topics and partitions, templates, and names that Kafka accepts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use super::{Result, RouteError};
use crate::model::TableName;

const MAX_NAME_LENGTH: usize = 249;
/// Above this number, earlier topics are forgotten. That only weakens the collision check.
const MAX_REMEMBERED: usize = 100_000;

/// Each record counts in its `Arc`. The alignment keeps that count out of the cache line that other threads read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub struct Topic {
    pub name: String,
    /// The partition count that the routing relies on.
    pub partitions: Option<u32>,
    /// Replaces `Output::max_record_bytes` for this topic.
    pub max_record_bytes: Option<usize>,
    pub options: TopicOptions,
}

/// What the user wants of a topic that we create. The brokers decide the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopicOptions {
    pub partitions: Option<u32>,
    pub replication_factor: Option<u32>,
    pub config: BTreeMap<String, String>,
}

impl TopicOptions {
    /// Takes from `other` what this leaves open.
    pub fn or(self, other: &Self) -> Self {
        Self {
            partitions: self.partitions.or(other.partitions),
            replication_factor: self.replication_factor.or(other.replication_factor),
            config: other
                .config
                .clone()
                .into_iter()
                .chain(self.config)
                .collect(),
        }
    }

    pub fn max_message_bytes(&self) -> Option<usize> {
        self.config.get("max.message.bytes")?.parse().ok()
    }
}

impl Topic {
    /// The partition count to create it with. `None` is the brokers' default.
    pub fn initial_partitions(&self) -> Option<u32> {
        self.partitions.max(self.options.partitions)
    }

    #[inline]
    pub fn limit(&self, default: usize) -> usize {
        self.max_record_bytes.unwrap_or(default)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partition {
    Fixed(u32),
    /// This number modulo the topic's real partition count.
    Hashed(u32),
}

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub topic: Arc<Topic>,
    pub partition: Partition,
}

#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Text(String),
    Database,
    Table,
    Type,
}

impl Template {
    pub fn parse(template: &str, pipeline: &str) -> Result<Self> {
        let refuse = |problem: String| RouteError::Template {
            template: template.to_owned(),
            problem,
        };
        if matches!(template, "" | "." | "..") {
            return Err(refuse("is not a name that Kafka accepts".into()));
        }
        let mut pieces = Vec::new();
        let mut rest = template;
        while !rest.is_empty() {
            let (text, tail) = rest.split_at(rest.find(|c| !is_legal(c)).unwrap_or(rest.len()));
            pieces.push(Piece::Text(text.to_owned()));
            if tail.is_empty() {
                break;
            }
            let (piece, after) = match tail.split_once('}') {
                Some(("{name", after)) => (Piece::Text(pipeline.to_owned()), after),
                Some(("{database", after)) => (Piece::Database, after),
                Some(("{table", after)) => (Piece::Table, after),
                Some(("{type", after)) => (Piece::Type, after),
                _ => return Err(refuse(template_problem(tail))),
            };
            pieces.push(piece);
            rest = after;
        }
        Ok(Self(pieces))
    }

    pub fn is_constant(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, Piece::Text(_)))
    }

    /// The names that it can give, with `*` for each part that a change fills in.
    pub fn glob(&self) -> String {
        let parts = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Database | Piece::Table | Piece::Type => "*",
        });
        parts.collect()
    }

    /// `None` where the template needs a part of the name that is empty.
    pub fn fill(&self, name: &TableName, kind: &str) -> Option<String> {
        let parts = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => Some(text.as_str()),
            Piece::Database => Some(name.database.as_str()).filter(|part| !part.is_empty()),
            Piece::Table => Some(name.table.as_str()).filter(|part| !part.is_empty()),
            Piece::Type => Some(kind),
        });
        parts.collect()
    }
}

/// `rest` begins with a character that a name cannot have.
fn template_problem(rest: &str) -> String {
    const PLACEHOLDERS: &str = "{name}, {database}, {table} and {type}";
    let Some((inside, _)) =
        (rest.trim_start_matches(['$', '%']).strip_prefix('{')).and_then(|it| it.split_once('}'))
    else {
        let first = rest.chars().next().unwrap_or_default();
        return format!(
            "has {first:?}, which Kafka does not allow; use ASCII letters, digits, . _ - and the placeholders {PLACEHOLDERS}"
        );
    };
    let typed = rest.split_inclusive('}').next().unwrap_or(rest);
    let meant = match inside
        .trim_matches(['{', ' '])
        .to_lowercase()
        .replace(['_', '-'], "")
        .as_str()
    {
        "db" | "dbname" | "database" | "databasename" | "schema" | "schemaname" => "database",
        "tb" | "tbl" | "table" | "tablename" => "table",
        "op" | "operation" | "type" => "type",
        "name" | "pipeline" => "name",
        _ => {
            return format!(
                "has the unknown placeholder {typed}; the placeholders are {PLACEHOLDERS}"
            );
        }
    };
    format!("has the unknown placeholder {typed}; write {{{meant}}}")
}

fn is_legal(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-')
}

/// As Debezium does it: `_` for each UTF-16 unit that Kafka refuses, then cut to length.
pub fn legal_topic_name(wanted: &str) -> String {
    if matches!(wanted, "" | "." | "..") {
        return "_".repeat(wanted.len().max(1));
    }
    let units = wanted.encode_utf16().take(MAX_NAME_LENGTH);
    let legal = |unit| char::from_u32(u32::from(unit)).filter(|c| is_legal(*c));
    units.map(|unit| legal(unit).unwrap_or('_')).collect()
}

/// The topics in use, each with the name that was asked for.
#[derive(Clone, Default)]
pub struct TopicRegistry {
    topics: Arc<Mutex<HashMap<String, Named>>>,
    /// The wanted names, by their legal form and what the transforms made of that.
    renamed: Arc<Mutex<HashMap<[String; 2], String>>>,
    limits: Option<Arc<FindLimit>>,
}

type FindLimit = dyn Fn(&str, &TopicOptions) -> Option<usize> + Send + Sync;

type Named = (String, Arc<Topic>);

impl TopicRegistry {
    /// `find` gives a topic's `max_record_bytes`. It is called when the topic is first named, and may block.
    pub fn with_limits(
        find: impl Fn(&str, &TopicOptions) -> Option<usize> + Send + Sync + 'static,
    ) -> Self {
        Self {
            limits: Some(Arc::new(find)),
            ..Self::default()
        }
    }

    pub fn all(&self) -> Vec<Arc<Topic>> {
        let topics = self.topics.lock().unwrap_or_else(PoisonError::into_inner);
        topics.values().map(|(_, topic)| topic.clone()).collect()
    }

    /// Transforms see only the legal name, so they cannot keep apart two names that have the same one.
    pub fn note_renaming(&self, wanted: &str, renamed: &str) -> Result<()> {
        let mut known = self.renamed.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        let names = [legal_topic_name(wanted), renamed.to_owned()];
        let first = known.entry(names).or_insert_with(|| wanted.to_owned());
        if first != wanted {
            return Err(RouteError::Collision {
                first: first.clone(),
                second: wanted.to_owned(),
                topic: legal_topic_name(renamed),
            });
        }
        Ok(())
    }

    pub fn get(
        &self,
        wanted: &str,
        options: &TopicOptions,
        partitions: impl FnOnce(&str) -> Option<u32>,
    ) -> Result<Arc<Topic>> {
        let mut topics = self.topics.lock().unwrap_or_else(PoisonError::into_inner);
        if topics.len() >= MAX_REMEMBERED {
            topics.clear();
        }
        let name = legal_topic_name(wanted);
        // Kafka will not create two topics that differ only in `.` against `_`.
        let (first, topic) = topics.entry(name.replace('.', "_")).or_insert_with(|| {
            let topic = Topic {
                partitions: partitions(&name),
                max_record_bytes: self.limits.as_ref().and_then(|find| find(&name, options)),
                options: options.clone(),
                name,
            };
            (wanted.to_owned(), Arc::new(topic))
        });
        if first != wanted {
            return Err(RouteError::Collision {
                first: first.clone(),
                second: wanted.to_owned(),
                topic: topic.name.clone(),
            });
        }
        Ok(topic.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_a_template() {
        let template = Template::parse("{name}.{database}-{table}_{type}", "p").unwrap();
        let filled = template.fill(&TableName::new("{table}", "t"), "insert");
        assert_eq!(filled.unwrap(), "p.{table}-t_insert");
        assert_eq!(template.fill(&TableName::new("shop", ""), "ddl"), None);
    }

    #[test]
    fn malformed_templates_are_refused() {
        for text in ["", "..", "{db}", "a b", "{table", "a}", "%{table}", "é"] {
            assert!(Template::parse(text, "p").is_err(), "{text}");
        }
    }

    #[test]
    fn a_wrong_placeholder_names_the_right_one() {
        for (text, phrase) in [
            ("cdc.{db}.{table}", "placeholder {db}; write {database}"),
            ("%{table}", "placeholder %{table}; write {table}"),
            ("${tableName}", "write {table}"),
            ("{host}", "the placeholders are"),
            ("a/{table}", "has '/', which Kafka"),
        ] {
            let message = Template::parse(text, "p").unwrap_err().to_string();
            assert!(message.contains(phrase), "{message}");
        }
    }

    #[test]
    fn illegal_characters_become_underscores() {
        assert_eq!(legal_topic_name("p.订单 $😀-1"), "p.______-1");
        assert_eq!(legal_topic_name(&"x".repeat(300)).len(), 249);
        assert_eq!(legal_topic_name(".."), "__");
    }

    #[test]
    fn different_names_may_not_share_a_topic() {
        for (first, second) in [("p.订单", "p.用户"), ("a.b_c", "a_b.c")] {
            let topics = TopicRegistry::default();
            let get = |name| topics.get(name, &TopicOptions::default(), |_| None);
            let topic = get(first).unwrap();
            assert!(Arc::ptr_eq(&topic, &get(first).unwrap()));
            let message = get(second).unwrap_err().to_string();
            assert!(message.contains(first) && message.contains(second));
        }
    }
}
