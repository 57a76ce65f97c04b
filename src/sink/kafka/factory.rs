//! The `kafka://` sink, as the rest of towpath sees it.

use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;

use super::preflight;
use super::producer::KafkaProducer;
use super::survey::survey;
use crate::kafka::{Admin, KafkaSettings};
use crate::preflight::Preflight;
use crate::sink::records::RecordSink;
use crate::sink::{Capabilities, OpenSink, Result, SinkFactory, SinkSettings, SinkStart, Survey};
use crate::state::store::TopicSession;
use crate::threads::unblock;
use towpath_core::model::Table;

pub struct KafkaFactory<'a> {
    settings: &'a SinkSettings,
    kafka: &'a KafkaSettings,
    /// Under exactly-once delivery, records go through the producer that commits the checkpoint.
    transactions: Option<Rc<TopicSession<'a>>>,
}

impl<'a> KafkaFactory<'a> {
    pub fn new(
        settings: &'a SinkSettings,
        kafka: &'a KafkaSettings,
        transactions: Option<Rc<TopicSession<'a>>>,
    ) -> Self {
        Self {
            settings,
            kafka,
            transactions,
        }
    }
}

#[async_trait(?Send)]
impl SinkFactory for KafkaFactory<'_> {
    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities {
            may_rewind: self.transactions.is_none(),
            runs_ddl: false,
            cascades: false,
            commits_before_large_transactions: self.transactions.is_some(),
            is_pulled: false,
            extra_table: None,
            writes_to_stdout: false,
            topics: Some(self.kafka),
        }
    }

    async fn survey(&self, followed: &[Arc<Table>], looks_for_records: bool) -> Result<Survey> {
        // The supervisor reports an error in the routing next.
        let topics = crate::logging::quietly(|| self.settings.output.topics(followed));
        let (kafka, topics) = (self.kafka.clone(), topics.unwrap_or_default());
        let ask = move || {
            survey(
                &Admin::shared(&kafka, None)?,
                &kafka,
                &topics,
                looks_for_records,
            )
        };
        Ok(unblock(ask).await?)
    }

    fn open(&self, start: SinkStart) -> Result<OpenSink> {
        if let Some(store) = &self.transactions {
            let producer = store.take_producer()?;
            return Ok(RecordSink::opener(self.settings, start, |_, _| {
                Ok(producer)
            }));
        }
        let kafka = self.kafka.clone();
        Ok(RecordSink::opener(
            self.settings,
            start,
            move |settings, acknowledged| {
                KafkaProducer::connect(&kafka, settings, acknowledged, None)
            },
        ))
    }

    async fn check(&self, preflight: &mut Preflight<'_>) {
        preflight::check(self.kafka, self.transactions.is_some(), preflight).await;
    }
}
