//! Decides which topics and records are shown.
//!
//! The settings give patterns, because the source is not asked for its tables. A pattern such as `{database}.{table}`
//! also matches the topics of other programs. In those topics, only records with this pipeline's header are shown.

use std::str::FromStr;

use fancy_regex::Regex;

use super::error::{Result, TailError};
use crate::kafka::{Header, TopicPartition};
use towpath_core::format::Output;

/// `TOPIC[:PARTITION]`, where `*` stands for any text.
#[derive(Clone)]
pub struct TopicGlob {
    text: String,
    regex: Regex,
    partition: Option<i32>,
}

impl FromStr for TopicGlob {
    type Err = &'static str;

    /// The error does not show the text, which may be a URL with a password.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let invalid =
            "write TOPIC or TOPIC:PARTITION; a topic has letters, digits, . _ - and * for any text";
        let (topic, partition) = match text.split_once(':') {
            Some((topic, number)) => (topic, Some(number.parse().map_err(|_| invalid)?)),
            None => (text, None),
        };
        if topic.is_empty()
            || !(topic.chars()).all(|c| c.is_ascii_alphanumeric() || "._-*".contains(c))
        {
            return Err(invalid);
        }
        let regex = format!("^{}$", topic.replace('.', r"\.").replace('*', ".*"));
        Ok(Self {
            text: text.into(),
            regex: Regex::new(&regex).map_err(|_| invalid)?,
            partition,
        })
    }
}

impl TopicGlob {
    fn matches(&self, (topic, partition): &TopicPartition) -> bool {
        self.partition.is_none_or(|wanted| wanted == *partition)
            && self.regex.is_match(topic).unwrap_or(false)
    }

    fn has_a_name(&self) -> bool {
        self.text.contains(|c: char| c.is_ascii_alphanumeric())
    }
}

pub struct Topics {
    /// All their records are shown.
    own: Vec<TopicGlob>,
    /// Only the pipeline's records are shown.
    shared: Vec<TopicGlob>,
    pipeline: String,
}

impl Topics {
    /// `chosen` replaces the pipeline's topics.
    pub fn new(chosen: Vec<TopicGlob>, output: &Output, has_headers: bool) -> Result<Self> {
        let (own, shared) = if chosen.is_empty() {
            let mut globs = output
                .topic_globs()
                .map_err(|it| TailError::Usage(it.to_string()))?;
            globs.sort();
            globs.dedup();
            let globs = globs.iter().filter_map(|glob| glob.parse().ok());
            globs.partition(TopicGlob::has_a_name)
        } else {
            (chosen, Vec::new())
        };
        if !has_headers && !shared.is_empty() {
            let why = "the settings do not show which topics are this pipeline's, and its records have no header; \
                       name the topics, as in `towpath tail 'shop*'`";
            return Err(TailError::Usage(why.into()));
        }
        let pipeline = output.name.clone();
        Ok(Self {
            own,
            shared,
            pipeline,
        })
    }

    pub fn includes(&self, partition: &TopicPartition) -> bool {
        let is_internal = ["__", "towpath-state-"]
            .iter()
            .any(|it| partition.0.starts_with(it));
        self.is_own(partition)
            || !is_internal && self.shared.iter().any(|glob| glob.matches(partition))
    }

    pub fn is_own(&self, partition: &TopicPartition) -> bool {
        self.own.iter().any(|glob| glob.matches(partition))
    }

    /// Whether the header names this pipeline, or a replay of it.
    pub fn is_ours(&self, header: &[u8]) -> bool {
        let writer = Header::parse(header).and_then(|it| it.pipeline);
        writer.is_some_and(|it| it.split('/').next() == Some(&self.pipeline))
    }

    pub fn describe(&self) -> String {
        let globs = self.own.iter().chain(&self.shared);
        Vec::from_iter(globs.map(|glob| glob.text.as_str())).join(" or ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use towpath_core::format::FormatKind;

    fn topics(kind: FormatKind, topic: Option<&str>, has_headers: bool) -> Result<Topics> {
        let output = Output {
            name: "shop".into(),
            kind,
            topic: topic.map(Into::into),
            ..Output::default()
        };
        Topics::new(Vec::new(), &output, has_headers)
    }

    #[test]
    fn a_template_with_a_name_matches_only_its_own_topics() {
        let topics = topics(FormatKind::DebeziumJson, None, false).unwrap();
        for (topic, is_included) in [
            ("shop", true),
            ("shop.a.b", true),
            ("shopx.a.b", false),
            ("Shop", false),
        ] {
            assert_eq!(topics.includes(&(topic.into(), 0)), is_included, "{topic}");
        }
    }

    #[test]
    fn a_template_without_a_name_needs_the_header() {
        let with = |has_headers| topics(FormatKind::CanalJson, Some("{table}"), has_headers);
        assert!(with(false).is_err());
        let (topics, orders) = (with(true).unwrap(), ("orders".into(), 0));
        assert!(topics.includes(&orders) && !topics.is_own(&orders));
        assert!(!topics.includes(&("__consumer_offsets".into(), 0)));
        let json = |name| {
            format!(r#"{{"position":"b.1:4","pipeline":"{name}","transaction":1,"sequence":0}}"#)
        };
        assert!(topics.is_ours(json("shop/replay-1").as_bytes()));
        assert!(topics.is_ours(b"pipeline=shop transaction=1 sequence=0 last=true position=b.1:4"));
        assert!(!topics.is_ours(json("shop2").as_bytes()));
    }
}
