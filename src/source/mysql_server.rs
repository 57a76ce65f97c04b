//! A real MySQL or MariaDB server as a `LogServer`.
//!
//! A start asks several questions in a row, and a login takes many round trips. So calls that follow each other closely
//! share a connection. Any other call opens its own, because idle connections time out.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::log_server::{Connector, EventReader, LogServer, LogWatch};
use crate::mysql::{
    Address, Credentials, Dump, DumpStart, LogEnd, LogListing, MysqlError, Objects, Replica, Role,
    Server, ServerFacts,
};
use towpath_core::model::{GtidSet, LogFile, Position};
use towpath_core::schema::Catalog;

const REUSED_WITHIN: Duration = Duration::from_secs(1);

pub struct Network;

#[async_trait(?Send)]
impl Connector for Network {
    async fn connect<'a>(
        &self,
        address: &'a Address,
        credentials: &'a Credentials,
    ) -> Result<Box<dyn LogServer + 'a>, MysqlError> {
        Ok(Box::new(MysqlServer::connect(address, credentials).await?))
    }
}

pub struct MysqlServer<'a> {
    pub address: &'a Address,
    pub credentials: &'a Credentials,
    pub facts: ServerFacts,
    idle: Cell<Option<Idle>>,
    /// False once the next call may be far away.
    keeps_connection: Cell<bool>,
}

/// A connection that waits for the next call.
struct Idle {
    server: Server,
    since: Instant,
}

impl Drop for MysqlServer<'_> {
    fn drop(&mut self) {
        if let Some(idle) = self.idle.take() {
            idle.server.close_now();
        }
    }
}

impl<'a> MysqlServer<'a> {
    /// Finds out which server answers at the address.
    pub async fn connect(
        address: &'a Address,
        credentials: &'a Credentials,
    ) -> Result<Self, MysqlError> {
        let server = Server::open(address, credentials).await?;
        let this = Self::known(address, credentials, server.facts.clone());
        this.keeps_connection.set(true);
        this.put_back(server);
        Ok(this)
    }

    /// For a server that is asked only now and then.
    pub fn known(address: &'a Address, credentials: &'a Credentials, facts: ServerFacts) -> Self {
        Self {
            address,
            credentials,
            facts,
            idle: Cell::new(None),
            keeps_connection: Cell::new(false),
        }
    }

    fn put_back(&self, server: Server) {
        let since = Instant::now();
        let unwanted = match self.keeps_connection.get() {
            true => (self.idle.replace(Some(Idle { server, since }))).map(|it| it.server),
            false => Some(server),
        };
        unwanted.into_iter().for_each(Server::close_now);
    }

    async fn open(&self) -> Result<Server, MysqlError> {
        match self.idle.take() {
            Some(idle) if idle.since.elapsed() < REUSED_WITHIN => return Ok(idle.server),
            Some(idle) => idle.server.close_now(),
            None => {}
        }
        let server = Server::open(self.address, self.credentials).await?;
        if server.facts.identity != self.facts.identity {
            return Err(io::Error::other("another server now answers at this address").into());
        }
        Ok(server)
    }

    async fn ask<T>(
        &self,
        question: impl AsyncFnOnce(&mut Server) -> Result<T, MysqlError>,
    ) -> Result<T, MysqlError> {
        let mut server = self.open().await?;
        let answer = question(&mut server).await?;
        self.put_back(server);
        Ok(answer)
    }
}

#[async_trait(?Send)]
impl LogServer for MysqlServer<'_> {
    fn address(&self) -> &Address {
        self.address
    }

    fn facts(&self) -> &ServerFacts {
        &self.facts
    }

    async fn logs(&self) -> Result<LogListing, MysqlError> {
        self.ask(Server::logs).await
    }

    async fn log_end(&self) -> Result<LogEnd, MysqlError> {
        self.ask(Server::log_end).await
    }

    async fn watch(&self) -> Result<Box<dyn LogWatch + '_>, MysqlError> {
        Ok(Box::new(self.open().await?))
    }

    async fn purged_gtids(&self, oldest: &LogFile) -> Result<GtidSet, MysqlError> {
        if !self.facts.has_gtids {
            return Ok(GtidSet::default());
        }
        self.ask(async |it| it.purged_gtids(oldest).await).await
    }

    async fn executed_gtids(&self) -> Result<GtidSet, MysqlError> {
        self.ask(Server::executed_gtids).await
    }

    async fn lacks(&self, gtids: &GtidSet) -> Result<GtidSet, MysqlError> {
        self.ask(async |it| it.lacks(gtids).await).await
    }

    async fn shares_origin(&self, gtids: &GtidSet) -> Result<bool, MysqlError> {
        self.ask(async |it| it.shares_origin(gtids).await).await
    }

    async fn has_run_reset(&self, seconds: u32) -> Result<Option<bool>, MysqlError> {
        self.ask(async |it| it.has_run_reset(seconds).await).await
    }

    async fn hides_replicated_changes(&self) -> Result<bool, MysqlError> {
        Ok(!self.facts.logs_replicated_changes && self.ask(Server::role).await? == Role::Replica)
    }

    async fn catalog(&self) -> Result<Catalog, MysqlError> {
        self.ask(async |one| self.ask(async |other| one.catalog(other).await).await)
            .await
    }

    async fn objects(&self) -> Result<Objects, MysqlError> {
        match self.ask(Server::objects).await {
            Err(error @ MysqlError::Server { .. }) if !error.is_transient() => {
                tracing::warn!("cannot read the source's triggers, views and routines: {error}");
                Ok(Objects::default())
            }
            objects => objects,
        }
    }

    async fn dump(
        &self,
        start: DumpStart<'_>,
        replica: Option<&Replica>,
    ) -> Result<Box<dyn EventReader>, MysqlError> {
        if replica.is_some() {
            self.keeps_connection.set(false);
        }
        let server = self.open().await?;
        Ok(Box::new(Dump::open(server, start, replica).await?))
    }
}

#[async_trait(?Send)]
impl LogWatch for Server {
    async fn end(&mut self) -> Result<Position, MysqlError> {
        self.log_position().await
    }

    async fn clock(&mut self) -> Result<u64, MysqlError> {
        self.clock_micros().await
    }
}

#[async_trait(?Send)]
impl EventReader for Dump {
    fn buffered(&mut self) -> Result<Option<&[u8]>, MysqlError> {
        Dump::buffered(self)
    }

    fn release(&mut self) {
        Dump::release(self);
    }

    async fn fill(&mut self) -> Result<(), MysqlError> {
        Dump::fill(self).await
    }
}
