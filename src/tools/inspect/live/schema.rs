//! The definitions that rows were written under. They are found as for a pipeline that starts in the past.

use std::rc::Rc;
use std::sync::Arc;

use super::server::Server;
use crate::source::schema_recovery::{Definitions, Place, starting_catalog};
use crate::source::{Result, SourceError};
use towpath_core::binlog::RowPlan;
use towpath_core::model::{Cursor, TableName, Target, Transaction};
use towpath_core::schema::{Catalog, Ddl};

pub struct ServerSchema {
    server: Rc<Server>,
    definitions: Definitions,
    catalog: Arc<Catalog>,
    /// The transaction that is being read.
    pub transaction: Transaction,
}

impl ServerSchema {
    pub fn starting_at(server: Rc<Server>, transaction: &Transaction) -> Result<Self> {
        let cursor = Cursor::at(transaction.start.clone());
        let (catalog, _) = server.ask(async |it| starting_catalog(it, &cursor, false).await)?;
        Ok(Self {
            server,
            definitions: Definitions::default(),
            catalog: catalog.into(),
            transaction: transaction.clone(),
        })
    }

    pub fn apply(&mut self, ddl: &Ddl) -> Vec<Target> {
        let targets = Arc::make_mut(&mut self.catalog).apply(ddl);
        self.definitions.catalog_changed(&targets);
        targets
    }

    pub fn defines(&self, name: &TableName) -> bool {
        self.catalog.is_known(name)
    }

    /// The inner error says why the server cannot tell the definition.
    pub fn plan(&mut self, map: &[u8]) -> Result<Result<Arc<RowPlan>, String>> {
        let (map, cursor) = (Arc::from(map), Cursor::at(self.transaction.start.clone()));
        let (definitions, catalog) = (&mut self.definitions, &mut self.catalog);
        let plan = self.server.ask(async |source| {
            let place = Place {
                source,
                cursor: &cursor,
                transaction: &self.transaction,
            };
            definitions.compile(&map, catalog, place).await
        });
        match plan {
            Err(SourceError::UnknownTable { why, .. } | SourceError::StaleTable { why, .. }) => {
                Ok(Err(why))
            }
            other => other.map(Ok),
        }
    }
}
