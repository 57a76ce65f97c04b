//! Reads the current definitions of a server's tables.

use std::sync::Arc;
use std::time::Duration;

use super::connection::parse_row;
use super::packet::READ_TIMEOUT;
use super::readiness::LOCK_TIMEOUT;
use super::{MysqlError, Result, Row, Server};
use towpath_core::model::TableName;
use towpath_core::schema::{Catalog, live, live_defaults};

/// MySQL 5.7 opens every table before it sends the first row about them.
const CATALOG_TIMEOUT: Duration = Duration::from_secs(600);
const DDL_COMMIT_TIMEOUT: Duration = Duration::from_secs(60);

impl Server {
    /// Reads every table's definition. The result reflects all DDL that was logged before this call.
    /// `other` is a second connection to the same server.
    pub async fn catalog(&mut self, other: &mut Self) -> Result<Catalog> {
        if !self.may_select().await? {
            return Err(MysqlError::MissingGrant("SELECT"));
        }
        self.await_committing_ddl().await?;
        let [databases, tables, columns, indexes] = live::queries(self.facts.version);
        // The query for columns takes as long as the other three together, so they run in parallel.
        let rest = async {
            Ok((
                other.answer(&databases).await?,
                other.answer(&tables).await?,
                other.answer(&indexes).await?,
            ))
        };
        let (columns, (databases, tables, indexes)) =
            tokio::try_join!(self.answer(&columns), rest)?;
        let answers = [databases, tables, columns, indexes];
        let facts = &self.facts;
        let (mut catalog, doubtful) =
            live::build(facts.version, facts.lower_case_table_names, answers)
                .map_err(|error| MysqlError::Protocol(error.to_string()))?;
        other.correct_defaults(&mut catalog, &doubtful).await?;
        Ok(catalog)
    }

    async fn correct_defaults(&mut self, catalog: &mut Catalog, names: &[TableName]) -> Result<()> {
        self.query("SET lock_wait_timeout = 1").await?;
        let shown = catalog.clone();
        for table in names.iter().filter_map(|name| shown.known(name)) {
            let Some(sql) = live_defaults::query(&table) else {
                continue;
            };
            let answer = match self.connection.query_if_allowed(&sql).await {
                Err(error) if error.server_code() == Some(LOCK_TIMEOUT) => None,
                rows => rows?.pop(),
            };
            let table = live_defaults::corrected(&table, &answer.unwrap_or_default());
            catalog.insert(Arc::new(table));
        }
        self.query("SET lock_wait_timeout = DEFAULT")
            .await
            .map(drop)
    }

    async fn answer(&mut self, query: &str) -> Result<live::Answer> {
        let mut answer = live::Answer::default();
        let add = |packet: &[u8]| {
            answer.add(packet);
            Ok(())
        };
        self.stream_catalog(query, add).await.map(|()| answer)
    }

    pub(super) async fn read_catalog(&mut self, query: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let add = |packet: &[u8]| parse_row(packet).map(|row| rows.push(row));
        self.stream_catalog(query, add).await.map(|()| rows)
    }

    async fn stream_catalog(
        &mut self,
        query: &str,
        take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if let Some(preparation) = live::preparation(self.facts.version) {
            self.query(preparation).await?;
        }
        self.connection.packets.timeout = CATALOG_TIMEOUT;
        let outcome = self.connection.for_each_raw_row(query, take).await;
        self.connection.packets.timeout = READ_TIMEOUT;
        outcome
    }

    /// MySQL 8 logs DDL before information_schema shows it, and holds an exclusive lock between the two.
    /// Older servers and MariaDB make information_schema itself wait for that lock.
    pub(super) async fn await_committing_ddl(&mut self) -> Result<()> {
        const HOLDERS: &str = "SELECT owner_thread_id, owner_event_id FROM performance_schema.metadata_locks \
            WHERE lock_type = 'EXCLUSIVE' AND lock_status = 'GRANTED' AND object_type IN ('TABLE', 'SCHEMA')";
        if !self.facts.version.is_mysql_since(80_000) {
            return Ok(());
        }
        let mut holders = self.connection.query_if_allowed(HOLDERS).await?;
        let deadline = tokio::time::Instant::now() + DDL_COMMIT_TIMEOUT;
        while !holders.is_empty() {
            if tokio::time::Instant::now() > deadline {
                return Err(std::io::Error::other("a schema change is still committing").into());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
            let current = self.query(HOLDERS).await?;
            holders.retain(|holder| current.contains(holder));
        }
        Ok(())
    }
}
