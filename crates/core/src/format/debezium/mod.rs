//! `debezium-json` and `debezium-avro`: what Debezium's MySQL connector sends through Kafka Connect's transforms and
//! converters.
//!
//! `shape` describes each record in the model of `connect`, `transform` changes that description, and `encode` compiles
//! the result for one `notation`.

mod avro;
mod connect;
mod decode;
mod encode;
mod layout;
mod names;
mod notation;
mod options;
mod preview;
mod shape;
pub mod transform;

use std::sync::Arc;

pub use avro::breaking_changes;
pub use names::NameMode;
pub use options::*;

use self::encode::{Compiler, DebeziumWriter, Syntax};
use super::decode::Layout;
use super::encode::routing::RoutingEncoder;
use super::{
    Decoder, Encoder, Environment, Fault, Format, FormatKind, Keys, Output, OutputError, Preview,
    Properties, Sharing,
};
use crate::route::{Defaults, Kind, Kinds, PartitionBy, Renaming, Route, Router};

pub(super) enum Debezium {
    Json,
    Avro,
}

const JSON: Properties = Properties {
    is_text: true,
    keys: Keys::IfTableHasKey,
    has_tombstones: true,
    needs_full_rows: true,
    has_original_sql: true,
    has_commit_ts: false,
    is_for_connect: true,
    has_hidden_keys: false,
    legacy: None,
    routing: Defaults {
        topic: "{name}.{database}.{table}",
        ddl_topic: Some("{name}"),
        operations: Kinds::ALL.without(Kind::Truncate),
        partition_by: PartitionBy::PrimaryKey,
        ..Defaults::ONE_PARTITION
    },
    needs_executed_gtids: |_| false,
    omits_nulls: |_| false,
    sharing: |output| match output.debezium.transaction_metadata {
        true => Sharing::ByTransaction,
        false => Sharing::ByEvent,
    },
    drop_metadata: |Output { kind, debezium, .. }| {
        // Avro is read as this JSON, which needs no registry.
        *kind = FormatKind::DebeziumJson;
        (debezium.key_schemas, debezium.value_schemas) = (false, false);
        (debezium.context_headers, debezium.transaction_metadata) = (false, false);
        (debezium.transforms, debezium.field_names) = (Vec::new(), NameMode::None);
    },
};

impl Debezium {
    fn compiler(&self, output: &Output, router: Router) -> Compiler {
        Compiler {
            pipeline: output.name.clone(),
            options: output.debezium.clone(),
            syntax: match self {
                Self::Json => Syntax::Json,
                Self::Avro => Syntax::Avro,
            },
            router,
        }
    }
}

impl Format for Debezium {
    fn properties(&self) -> &'static Properties {
        match self {
            Self::Json => &JSON,
            Self::Avro => &Properties {
                is_text: false,
                ..JSON
            },
        }
    }

    fn encoder(&self, environment: Environment<'_>) -> Result<Box<dyn Encoder>, OutputError> {
        let compiler = self.compiler(environment.output, environment.router.clone());
        let writer = DebeziumWriter::new(environment.output, compiler)?;
        Ok(RoutingEncoder::boxed(writer, environment))
    }

    fn decoder(&self, output: &Output) -> Box<dyn Decoder> {
        let avro = || avro::Transcoder::new(output.schema_registry.clone());
        Box::new(decode::DebeziumDecoder {
            options: output.debezium.clone(),
            zone: output.time_zone.clone(),
            avro: matches!(self, Self::Avro).then(avro),
        })
    }

    fn own_topic_globs(&self, output: &Output) -> Vec<String> {
        let (options, pipeline) = (&output.debezium, &output.name);
        let markers = (options.transaction_metadata).then(|| options.transaction_topic(pipeline));
        let heartbeats = (options.heartbeat_interval).map(|_| options.heartbeat_topic(pipeline));
        let chosen = (options.transforms.iter()).filter_map(transform::Transform::topic_glob);
        chosen.chain(markers).chain(heartbeats).collect()
    }

    fn topic_renaming(&self, output: &Output) -> Option<Arc<Renaming>> {
        let transforms = Some(output.debezium.transforms.clone()).filter(|it| !it.is_empty())?;
        Some(Arc::new(move |table, topic| {
            transform::topic_after(&transforms, table, topic)
        }))
    }

    fn preview(&self, output: &Output, router: &Router, route: &Route) -> Result<Preview, Fault> {
        preview::preview(self.compiler(output, router.clone()), route)
    }

    fn layout(&self, output: &Output, router: &Router, route: &Route) -> Result<Layout, String> {
        layout::layout(&self.compiler(output, router.clone()), route)
    }
}
