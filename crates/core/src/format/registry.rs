//! Finds the format that the settings name, and builds its router, encoder and decoder.

use super::{
    Decoder, Encoder, Environment, Format, FormatKind, Keys, Legacy, Output, OutputError,
    Properties, Sharing,
};
use crate::route::{Defaults, Router, TopicRegistry, legal_topic_name};

impl FormatKind {
    pub fn format(self) -> &'static dyn Format {
        match self {
            Self::CanalJson => &super::canal_json::CanalJson,
            Self::CanalProto => &super::canal_proto::CanalProto,
            Self::DrainerProto => &super::drainer::DrainerProto,
            Self::DebeziumJson => &super::debezium::Debezium::Json,
            Self::DebeziumAvro => &super::debezium::Debezium::Avro,
            Self::MaxwellJson => &super::maxwell::MaxwellJson,
        }
    }

    pub fn properties(self) -> &'static Properties {
        self.format().properties()
    }

    pub fn is_text(self) -> bool {
        self.properties().is_text
    }

    pub fn has_keys(self) -> bool {
        self.properties().keys != Keys::Never
    }
}

impl Output {
    pub fn sharing(&self) -> Sharing {
        let sharing = (self.kind.properties().sharing)(self);
        match self.wants_original_sql() {
            // The encoder that saw a statement must also see its rows.
            true => sharing.min(Sharing::ByTransaction),
            false => sharing,
        }
    }

    pub fn wants_executed_gtids(&self) -> bool {
        (self.kind.properties().needs_executed_gtids)(self)
    }

    /// A statement can hold values of any table, through joins, views and triggers. So if any column or row is hidden, no
    /// statement is sent.
    pub fn wants_original_sql(&self) -> bool {
        self.original_sql && self.kind.properties().has_original_sql && !self.routing.hides_data()
    }

    /// Whether CREATE and DROP DATABASE are published for the databases that no include reaches.
    pub fn wants_all_databases(&self) -> bool {
        self.legacy().is_some_and(|it| it.sends_all_databases)
    }

    /// `None` unless `legacy_output` is set and changes this format.
    pub fn legacy(&self) -> Option<&'static Legacy> {
        (self.kind.properties().legacy).filter(|_| self.legacy_output)
    }

    pub fn topic_template(&self) -> &str {
        (self.topic.as_deref()).unwrap_or(self.kind.properties().routing.topic)
    }

    pub fn router(&self) -> Result<Router, OutputError> {
        let of_format = &self.kind.properties().routing;
        let defaults = Defaults {
            topic: self.topic_template(),
            separates_original_sql: of_format.separates_original_sql && self.wants_original_sql(),
            ..*of_format
        };
        let router = Router::new(&self.routing, &self.name, &defaults)?;
        Ok(router.renaming(self.kind.format().topic_renaming(self)))
    }

    /// Matches every topic that a record can go to. `*` stands for any text.
    pub fn topic_globs(&self) -> Result<Vec<String>, OutputError> {
        let mut globs = self.router()?.topic_globs();
        globs.extend(self.kind.format().own_topic_globs(self));
        let legal = |glob: &String| {
            let parts = glob.split('*').map(|part| match part {
                "" | "." | ".." => part.to_owned(),
                _ => legal_topic_name(part),
            });
            Vec::from_iter(parts).join("*")
        };
        Ok(globs.iter().map(legal).collect())
    }

    pub fn decoder(&self) -> Box<dyn Decoder> {
        self.kind.format().decoder(self)
    }
}

pub fn build(output: &Output) -> Result<Box<dyn Encoder>, OutputError> {
    build_sharing(output, &TopicRegistry::default())
}

/// Encoders that share `topics` detect a collision between each other's topic names.
pub fn build_sharing(
    output: &Output,
    topics: &TopicRegistry,
) -> Result<Box<dyn Encoder>, OutputError> {
    output.kind.format().encoder(Environment {
        output,
        router: output.router()?.sharing(topics),
        sends_original_sql: output.wants_original_sql(),
    })
}
