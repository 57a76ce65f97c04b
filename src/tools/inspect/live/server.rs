//! Blocking calls to the server. Each opens a connection of its own.

use tokio::runtime::Runtime;

use crate::mysql::{Address, ServerFacts};
use crate::source::{MysqlServer, OnPositionLost, ReadOptions, Result, Source, SourceSettings};
use towpath_core::route::Filter;
use towpath_core::transaction::Spill;

pub struct Server {
    pub runtime: Runtime,
    pub facts: ServerFacts,
    settings: SourceSettings,
}

impl Server {
    /// Standbys are not tried, because positions differ from server to server.
    pub fn connect(settings: SourceSettings, runtime: Runtime) -> Result<Self> {
        let facts = runtime.block_on(Box::pin(async {
            let server = MysqlServer::connect(&settings.addresses[0], &settings.credentials).await;
            server.map(|server| server.facts.clone())
        }))?;
        Ok(Self {
            runtime,
            facts,
            settings,
        })
    }

    pub fn address(&self) -> &Address {
        &self.settings.addresses[0]
    }

    /// For questions that need no rows.
    pub fn ask<T>(&self, question: impl AsyncFnOnce(&Source<'_>) -> Result<T>) -> Result<T> {
        let options = ReadOptions {
            settings: &self.settings,
            on_position_lost: OnPositionLost::Stop,
            may_rewind: false,
            filter: Filter::default(),
            keeps_original_sql: false,
            spill: Spill {
                directory: std::env::temp_dir(),
                after_bytes: 0,
            },
        };
        let source = Source {
            server: Box::new(MysqlServer::known(
                self.address(),
                &self.settings.credentials,
                self.facts.clone(),
            )),
            options: &options,
        };
        self.runtime.block_on(Box::pin(question(&source)))
    }
}
