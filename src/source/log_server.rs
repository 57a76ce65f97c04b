//! What the source's side asks of a server.

use async_trait::async_trait;

use crate::mysql::{
    Address, Credentials, DumpStart, LogEnd, LogListing, MysqlError, Objects, Replica, ServerFacts,
};
use towpath_core::model::{GtidSet, LogFile, Position};
use towpath_core::schema::Catalog;

/// Finds out which server answers at an address.
#[async_trait(?Send)]
pub trait Connector: Send + Sync {
    async fn connect<'a>(
        &self,
        address: &'a Address,
        credentials: &'a Credentials,
    ) -> Result<Box<dyn LogServer + 'a>, MysqlError>;
}

/// One particular server with a binary log. It is only read.
///
/// Every answer comes from the server that `facts` describes. If another server takes over the address, calls fail as
/// they do after a lost connection. The log may grow, rotate or be purged between any two calls.
///
/// Positions are checked by two kinds of time. A file's format description has the second in which the file was begun,
/// and a server begins a file at each start. A transaction's events have the times at which it first ran, on a replica too.
#[async_trait(?Send)]
pub trait LogServer {
    fn address(&self) -> &Address;

    fn facts(&self) -> &ServerFacts;

    async fn logs(&self) -> Result<LogListing, MysqlError>;

    async fn log_end(&self) -> Result<LogEnd, MysqlError>;

    /// A connection for questions that come many times a second.
    async fn watch(&self) -> Result<Box<dyn LogWatch + '_>, MysqlError>;

    /// The transactions that came before the oldest file. Empty on a server without GTIDs.
    async fn purged_gtids(&self, oldest: &LogFile) -> Result<GtidSet, MysqlError>;

    /// All that the server has executed, in its log or outside. For MariaDB, one GTID of each domain.
    async fn executed_gtids(&self) -> Result<GtidSet, MysqlError>;

    /// Those of `gtids` that the server has not executed, in its log or outside. MariaDB has executed a GTID if its
    /// latest from the same writer in the same domain has that number or a higher one.
    async fn lacks(&self, gtids: &GtidSet) -> Result<GtidSet, MysqlError>;

    /// Whether the server has transactions from a server that also wrote some of `gtids`.
    async fn shares_origin(&self, gtids: &GtidSet) -> Result<bool, MysqlError>;

    /// Whether a RESET statement has run since the server last started. `None` if it started after `seconds`, or does
    /// not tell. A new log that no RESET began is that of a restored or another server.
    async fn has_run_reset(&self, seconds: u32) -> Result<Option<bool>, MysqlError>;

    /// Whether it is known to apply other servers' changes without logging them. The answer only leads to a warning.
    async fn hides_replicated_changes(&self) -> Result<bool, MysqlError> {
        Ok(false)
    }

    /// Today's table definitions. DDL that runs during the call may or may not show.
    async fn catalog(&self) -> Result<Catalog, MysqlError>;

    /// Today's triggers, views, routines and foreign keys. The default shows none, and proves nothing by that.
    async fn objects(&self) -> Result<Objects, MysqlError> {
        Ok(Objects::default())
    }

    /// As a `replica`, the dump waits for new events and evicts any other dump with that server id. Otherwise it
    /// evicts no one, and ends at the end of the log. MariaDB is only asked for offsets.
    async fn dump(
        &self,
        start: DumpStart<'_>,
        replica: Option<&Replica>,
    ) -> Result<Box<dyn EventReader>, MysqlError>;
}

/// Of one server, as `LogServer` is.
#[async_trait(?Send)]
pub trait LogWatch {
    /// Whatever is logged after this position gets its commit time after the call has begun.
    async fn end(&mut self) -> Result<Position, MysqlError>;

    /// The clock that commit times come from, in Unix microseconds.
    async fn clock(&mut self) -> Result<u64, MysqlError>;
}

/// The events of one dump, in order.
#[async_trait(?Send)]
pub trait EventReader {
    /// The next event that has arrived whole: `None` if there is none yet, empty at the end of the dump.
    fn buffered(&mut self) -> Result<Option<&[u8]>, MysqlError>;

    /// May free the last event now, and not only at the next call of `buffered`.
    fn release(&mut self) {}

    /// Waits for more events. Nothing is lost if it is cancelled.
    async fn fill(&mut self) -> Result<(), MysqlError>;
}
