//! Reads Maxwell's `positions` and `bootstrap` tables. Nothing is written to them.

use crate::mysql::{self, Address, Connection, Credentials, MysqlError, Row, field};
use crate::state::{Restart, Seed, Tool};
use crate::tools::import::ImportError;
use crate::tools::import::draft::Draft;
use towpath_core::model::sql::{hex_literal, quote_name};

pub struct Store<'a> {
    pub address: Address,
    pub credentials: Credentials,
    pub database: &'a str,
    pub client: &'a str,
    /// Whether Maxwell acts on its `bootstrap` table.
    pub bootstraps: bool,
}

impl Store<'_> {
    pub async fn read(&self, name: &str, draft: &mut Draft) -> Result<Seed, ImportError> {
        let (database, address, client) = (self.database, &self.address, self.client);
        let unreadable = |error: MysqlError| {
            ImportError::Server(format!(
                "cannot read Maxwell's tables in {database} at {address}: {error}. Check host, user, password and schema_database in the file, or use --dry-run for the configuration alone"
            ))
        };
        let (position, copies) = self.query().await.map_err(unreadable)?;
        let position = position.ok_or_else(|| {
            ImportError::Server(format!(
                "{database}.positions has no row for the client {client:?}; add the client_id that Maxwell ran with to the file, or use --dry-run if it never ran"
            ))
        })?;
        let mut restart = Restart::of(Tool::Maxwell);
        for row in &copies {
            let table = field::<String>(row, 0).map_err(unreadable)?;
            let has_condition = field::<u8>(row, 1).map_err(unreadable)? == 1;
            let condition = has_condition.then_some("where_clause");
            draft.copy_again(&mut restart, "bootstrap", table, condition);
        }
        seed(&position, name, restart).map_err(unreadable)
    }

    async fn query(&self) -> mysql::Result<(Option<Row>, Vec<Row>)> {
        let database = quote_name(self.database);
        let of_client = format!(
            "client_id = CONVERT({} USING utf8mb4)",
            hex_literal(self.client.as_bytes())
        );
        let mut connection = Connection::open(&self.address, &self.credentials).await?;
        // Maxwell keeps a row for each server that it has read. A heartbeat's number is its time in milliseconds.
        let sql = format!(
            "SELECT CONCAT(binlog_file, ':', binlog_position), server_id, IFNULL(last_heartbeat_read, 0), gtid_set \
             FROM {database}.positions WHERE {of_client} ORDER BY 3 DESC LIMIT 1"
        );
        let position = connection.query(&sql).await?.pop();
        let sql = format!(
            "SELECT CONCAT(database_name, '.', table_name), IFNULL(where_clause, '') <> '' \
             FROM {database}.bootstrap WHERE is_complete = 0 AND {of_client} ORDER BY id"
        );
        let copies = if self.bootstraps {
            connection.query(&sql).await?
        } else {
            Vec::new()
        };
        connection.close().await;
        Ok((position, copies))
    }
}

fn seed(row: &Row, name: &str, restart: Restart) -> mysql::Result<Seed> {
    let positive = |number: u64| u32::try_from(number).ok().filter(|number| *number > 0);
    let has_gtids = !field::<String>(row, 3)?.trim().is_empty();
    Ok(Seed {
        name: name.into(),
        address: None,
        event: field(row, 0)?,
        // It is 0 in gtid_mode.
        server_id: positive(field(row, 1)?),
        seconds: positive(field::<u64>(row, 2)? / 1000),
        gtids: has_gtids.then(|| field(row, 3)).transpose()?,
        restart: Some(restart),
    })
}
