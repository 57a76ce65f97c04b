//! What the rest of towpath knows about a sink.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Batch, Result};
use crate::error::PipelineError;
use crate::kafka::KafkaSettings;
use crate::monitor::Live;
use crate::mysql::Address;
use crate::preflight::Preflight;
use crate::settings::Settings;
use crate::state::{Acknowledged, Counters, Subscription};
use towpath_core::model::{Table, TableName};
use towpath_core::route::Filter;
use towpath_core::schema::Catalog;

/// A sink runs in a thread of its own and may block. After an error it is dropped.
pub trait Sink {
    /// Queues a batch behind earlier ones, waiting while the sink is full. Promises no durability: the batch's
    /// checkpoint is published through `Acknowledged` once everything up to it is durable, and never sooner.
    fn send(&mut self, batch: Batch) -> Result<()>;

    /// Called while no batch is waiting: does some of the work that `send` has queued, and says whether there was any.
    fn advance(&mut self) -> Result<bool>;

    /// Called when no batch has come for a moment, to report what failed in the background.
    fn tick(&mut self) -> Result<()>;

    /// Called between transactions. Returns once everything sent is durable and the last checkpoint is published.
    fn flush(&mut self) -> Result<()>;
}

/// All that other modules may know about how sinks differ. There is no default, so a new sink decides each point.
#[derive(Clone)]
pub struct Capabilities<'a> {
    /// Whether a failover without GTIDs may go back by time, which sends changes again. `failover_repeats` overrides a no.
    pub may_rewind: bool,
    /// The sink runs DDL on a server, which commits each statement by itself. So DDL gets a batch of its own, with a
    /// checkpoint on either side, and a table that the DDL would leave different there is copied again.
    pub runs_ddl: bool,
    /// The sink repeats foreign-key cascades by itself, so it does not need them in the log.
    pub cascades: bool,
    /// A failure undoes everything since the sink's last commit. So it is made to commit before a large transaction.
    pub commits_before_large_transactions: bool,
    /// Clients fetch the records, and may stay away for any time. So the stream waits for them only while it has nothing
    /// else to do. They choose where their batches end, so each transaction gets a checkpoint. The records have no numbers.
    pub is_pulled: bool,
    /// A table whose rows the sink wants although it is not followed.
    pub extra_table: Option<TableName>,
    pub writes_to_stdout: bool,
    /// The cluster from which `verify` can read the records back.
    pub topics: Option<&'a KafkaSettings>,
}

/// What only the destination can say about itself. A sink without topics says nothing.
#[derive(Debug, Default)]
pub struct Survey {
    pub cluster: Option<String>,
    /// As the cluster advertises them.
    pub brokers: Vec<String>,
    /// Changes with anything there that decides how changes are split into records, or which partition gets them.
    pub layout: String,
    /// Whether the topics have had records, or may have.
    pub holds_records: bool,
}

pub struct SinkStart {
    /// For `RecordHeader::pipeline`.
    pub writer: String,
    pub counters: Counters,
    pub catalog: Arc<Catalog>,
    pub filter: Filter,
    pub subscription: Option<Arc<Subscription>>,
    pub acknowledged: Acknowledged,
    /// The sink must fail on the very transaction that is at fault. Each one comes in a batch of its own.
    pub isolates: bool,
}

/// It is called on the sink's thread, and may wait for as long as the destination is unreachable.
pub type OpenSink = Box<dyn FnOnce() -> Result<Box<dyn Sink>> + Send>;

/// One kind of sink with its settings. It is made anew for each term, and does no I/O until it is asked.
#[async_trait(?Send)]
pub trait SinkFactory {
    fn capabilities(&self) -> Capabilities<'_>;

    /// For a sink that clients connect to. It is called before the first election, and lasts beyond this factory. A
    /// reload calls it again with new settings, and the clients stay connected.
    fn listen(&self, _live: &Live) -> Result<()> {
        Ok(())
    }

    /// Undoes `listen`, for a pipeline that is removed from its process.
    fn stop_listening(&self) {}

    /// Refuses a source that this sink must not be used with. It is called before the election, so before any write.
    /// A merged source may be down by then, so it is also called just before each one is read, even after `open`.
    async fn validate(&self, _source: &Settings, _address: &Address) -> Result<(), PipelineError> {
        Ok(())
    }

    /// Looks at the topics of these tables, and waits for as long as they cannot be reached. `Survey::holds_records`
    /// can take long, so it is false unless it is asked for.
    async fn survey(&self, _followed: &[Arc<Table>], _looks_for_records: bool) -> Result<Survey> {
        Ok(Survey::default())
    }

    /// Called after `CheckpointStore::save`. A sink that keeps the checkpoint takes over the store's session here.
    fn open(&self, start: SinkStart) -> Result<OpenSink>;

    /// The part of `towpath check` that needs no server. It runs first.
    async fn check_files(&self, _preflight: &mut Preflight<'_>) {}

    /// The part of `towpath check` that runs after the source and its tables. It changes nothing. One of the two parts
    /// calls `Preflight::read_store`, once the store is known to be readable.
    async fn check(&self, preflight: &mut Preflight<'_>);
}
