//! What a format must supply. Other code asks these questions, and never asks which format it is.

use std::sync::Arc;

use super::decode::Layout;
use super::{Decoder, Encoder, Fault, Legacy, Output, OutputError, Preview};
use crate::route::{Defaults, Renaming, Route, Router};

pub trait Format: Sync {
    fn properties(&self) -> &'static Properties;

    /// Fails if the format cannot work with these settings.
    fn encoder(&self, environment: Environment<'_>) -> Result<Box<dyn Encoder>, OutputError>;

    /// The decoder reads what an encoder with the same settings writes.
    fn decoder(&self, output: &Output) -> Box<dyn Decoder>;

    /// As `Router::topic_globs`, for the topics that the format adds, or that its transforms choose.
    fn own_topic_globs(&self, _output: &Output) -> Vec<String> {
        Vec::new()
    }

    /// This and the next two are for a format with transforms or schemas.
    fn topic_renaming(&self, _output: &Output) -> Option<Arc<Renaming>> {
        None
    }

    /// The schemas that a table's rows would need in the registry, or the error that the first row would cause.
    fn preview(&self, _: &Output, _: &Router, _: &Route) -> Result<Preview, Fault> {
        Ok(Preview::default())
    }

    /// The error says why the table's rows cannot be read back.
    fn layout(&self, _: &Output, _: &Router, _: &Route) -> Result<Layout, String> {
        Ok(Layout::default())
    }
}

/// What an encoder is built from.
pub struct Environment<'a> {
    pub output: &'a Output,
    pub router: Router,
    pub sends_original_sql: bool,
}

/// This has no default, so that each format must state every property.
pub struct Properties {
    /// Whether each record's value is one line of JSON.
    pub is_text: bool,
    pub keys: Keys,
    /// Whether a record without a value deletes the row that its key names.
    pub has_tombstones: bool,
    /// Whether a row must have a value in every column.
    pub needs_full_rows: bool,
    /// Whether the messages have a field for the SQL that changed the rows.
    pub has_original_sql: bool,
    /// Whether each message has a `commit_ts`, by which consumers drop repeats.
    pub has_commit_ts: bool,
    /// Whether its usual consumers run in Kafka Connect.
    pub is_for_connect: bool,
    /// Whether rows include the key that Alibaba's servers give to a table without one.
    pub has_hidden_keys: bool,
    /// What `Output::legacy_output` changes, if anything.
    pub legacy: Option<&'static Legacy>,
    pub routing: Defaults<'static>,
    /// Whether the encoder reads `Transaction::executed_gtids`.
    pub needs_executed_gtids: fn(&Output) -> bool,
    /// Whether a row leaves out its columns that are NULL.
    pub omits_nulls: fn(&Output) -> bool,
    pub sharing: fn(&Output) -> Sharing,
    /// Turns off the settings that add schemas, headers or markers. Values must be encoded as before.
    pub drop_metadata: fn(&mut Output),
}

/// Which of a format's row records have a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    Never,
    IfTableHasKey,
    Always,
}

/// How threads that each have an encoder may divide the work. Later variants divide it more finely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    None,
    ByTransaction,
    /// `begin` writes no record, so another encoder can continue a transaction at any rows event.
    ByEvent,
}
