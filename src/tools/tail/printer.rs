//! Prints a record as lines of JSON: one for each message in it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use foldhash::HashSet;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::error::Result;
use crate::kafka::{HEADER_NAME, TopicPartition, headers_of};
use crate::tools::terminal::Terminal;
use towpath_core::format::decode::Provenance;
use towpath_core::format::{Decoder, Output};
use towpath_core::route::Filter;

#[derive(Serialize)]
struct Line<'a> {
    topic: &'a str,
    partition: i32,
    offset: i64,
    timestamp: Option<String>,
    headers: BTreeMap<Cow<'a, str>, Value>,
    key: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_base64: Option<String>,
    value: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tombstone: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_base64: Option<String>,
}

pub struct Printer {
    out: Terminal,
    decoder: Box<dyn Decoder>,
    /// For a value that cannot be decoded. `None` if the pipeline itself writes such values.
    error: Option<String>,
    is_text: bool,
    tables: Option<Filter>,
    /// The partitions whose last record `tables` has left out. A tombstone belongs to the record before it.
    left_out: HashSet<TopicPartition>,
}

impl Printer {
    pub fn new(output: &Output, tables: Option<Filter>) -> Result<Self> {
        let error = format!("the value is not {}", output.kind);
        Ok(Self {
            out: Terminal::open(output.time_zone.clone(), true)?,
            decoder: output.decoder(),
            error: (!output.debezium.plain_values).then_some(error),
            is_text: output.kind.is_text(),
            tables,
            left_out: HashSet::default(),
        })
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.out.flush()?)
    }

    /// Returns whether the record is shown.
    pub fn print(
        &mut self,
        record: &BorrowedMessage<'_>,
        partition: TopicPartition,
    ) -> Result<bool> {
        let messages = record.payload().and_then(|value| self.decode(value));
        let key = record.key().and_then(|key| self.key(key));
        // Without the registry, a sound record would be shown as a bad one.
        self.decoder.failure().map_or(Ok(()), Err)?;
        match (record.payload(), &messages) {
            (None, _) if self.left_out.contains(&partition) => return Ok(false),
            (_, Some(messages)) if messages.is_empty() => {
                self.left_out.insert(partition);
                return Ok(false);
            }
            _ => _ = self.left_out.remove(&partition),
        }
        let undecoded = record.payload().filter(|_| messages.is_none());
        let value_text = undecoded.and_then(|value| str::from_utf8(value).ok());
        let millis = (record.timestamp().to_millis()).and_then(|it| u64::try_from(it).ok());
        let mut line = Line {
            topic: record.topic(),
            partition: record.partition(),
            offset: record.offset(),
            timestamp: millis.map(|millis| self.out.time(millis.saturating_mul(1000))),
            headers: headers(record),
            key_base64: (record.key().filter(|_| key.is_none())).map(|it| STANDARD.encode(it)),
            key,
            value: None,
            tombstone: record.payload().is_none(),
            error: undecoded.and(self.error.as_deref()),
            value_text,
            value_base64: (undecoded.filter(|_| value_text.is_none()))
                .map(|it| STANDARD.encode(it)),
        };
        match &messages {
            None => self.out.serialize(&line)?,
            Some(messages) => {
                for message in messages {
                    line.value = Some(message);
                    self.out.serialize(&line)?;
                }
            }
        }
        Ok(true)
    }

    /// The messages of the wanted tables. `None` if the value cannot be decoded.
    fn decode(&self, value: &[u8]) -> Option<Vec<Box<RawValue>>> {
        let mut select = |message: &Provenance| {
            let filtered = self.tables.as_ref().zip(message.table.as_ref());
            filtered.is_none_or(|(filter, table)| filter.follows(table))
        };
        let mut lines = Vec::new();
        if self
            .decoder
            .write_selected(value, &mut select, &mut lines)
            .is_err()
        {
            // Any JSON can be shown. Protobuf would take many other bytes for an empty message.
            lines.clear();
            self.is_text
                .then(|| self.decoder.write_json_lines(value, &mut lines).ok())??;
        }
        let messages = serde_json::Deserializer::from_slice(&lines).into_iter();
        messages.collect::<Result<_, _>>().ok()
    }

    /// In the format, or else as a string. `None` if it is neither.
    fn key(&self, key: &[u8]) -> Option<Box<RawValue>> {
        let decoded = self.decode(key).and_then(|mut messages| messages.pop());
        decoded.or_else(|| serde_json::value::to_raw_value(str::from_utf8(key).ok()?).ok())
    }
}

/// Our own header stays JSON, and the others are strings.
fn headers<'a>(record: &'a BorrowedMessage<'_>) -> BTreeMap<Cow<'a, str>, Value> {
    let shown = headers_of(record).map(|(name, value)| {
        let value = value.map(|bytes| {
            let json = (name == HEADER_NAME).then(|| serde_json::from_slice(bytes).ok());
            json.flatten()
                .unwrap_or_else(|| Value::from(String::from_utf8_lossy(bytes)))
        });
        (name, value.unwrap_or_default())
    });
    shown.collect()
}
