//! A real MySQL or MariaDB server as a `LogServer`. Each call opens a connection, because idle ones time out.

use std::io;

use async_trait::async_trait;

use super::log_server::{Connector, EventReader, LogServer, LogWatch};
use crate::mysql::{
    Address, Credentials, Dump, DumpStart, LogEnd, LogListing, MysqlError, Objects, Replica, Role,
    Server, ServerFacts,
};
use towpath_core::model::{GtidSet, LogFile, Position};
use towpath_core::schema::Catalog;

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
}

impl<'a> MysqlServer<'a> {
    /// Finds out which server answers at the address.
    pub async fn connect(
        address: &'a Address,
        credentials: &'a Credentials,
    ) -> Result<Self, MysqlError> {
        let server = Server::open(address, credentials).await?;
        let facts = server.facts.clone();
        server.close().await;
        Ok(Self {
            address,
            credentials,
            facts,
        })
    }

    async fn open(&self) -> Result<Server, MysqlError> {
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
        server.close().await;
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
        let dump = Dump::open(self.address, self.credentials, &self.facts, start, replica);
        Ok(Box::new(dump.await?))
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
