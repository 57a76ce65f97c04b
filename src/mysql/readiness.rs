//! Queries about the account, the server's settings and its replicas.

use std::collections::BTreeSet;
use std::fmt;

use super::connection::{Row, field};
use super::privileges::Privileges;
use super::{Address, Credentials, Dump, DumpStart, MysqlError, Replica, Result, Server};
use towpath_core::model::sql::{quote_name, quote_table};
use towpath_core::model::{FIRST_EVENT_OFFSET, LogFile, TableName};

/// The "access denied" codes for a database, a table, a column and a statement.
pub(super) const DENIED: [u16; 4] = [1044, 1142, 1143, 1227];
pub(super) const LOCK_TIMEOUT: u16 = 1205;

/// The account that the server matched to our login. It is displayed in the syntax of GRANT.
pub struct Account {
    user: String,
    host: String,
    /// Whether it has roles, and none is active.
    pub has_idle_roles: bool,
    pub privileges: Privileges,
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", quote_name(&self.user), quote_name(&self.host))
    }
}

impl Server {
    /// Includes the grants of the active roles.
    async fn grants(&mut self) -> Result<Option<Vec<String>>> {
        let rows = self.connection.first_answer(&["SHOW GRANTS"]).await?;
        rows.map(|rows| rows.iter().map(|row| field(row, 0)).collect())
            .transpose()
    }

    pub async fn account(&mut self) -> Result<Account> {
        let name: String = field(&self.query_row("SELECT CURRENT_USER()").await?, 0)?;
        let (user, host) = name.rsplit_once('@').unwrap_or((&name, "%"));
        let grants = self.grants().await?.unwrap_or_default();
        let role = self
            .connection
            .first_answer(&["SELECT CURRENT_ROLE()"])
            .await?;
        let role = role.and_then(|rows| field::<String>(rows.first()?, 0).ok());
        Ok(Account {
            user: user.into(),
            host: host.into(),
            has_idle_roles: role.is_some_and(|role| role.is_empty() || role == "NONE")
                && grants.iter().any(|line| line.starts_with("GRANT `")),
            privileges: Privileges::parse(&grants),
        })
    }

    /// Whether the account has SELECT on anything. Without it, the server hides tables and reports no error.
    pub async fn may_select(&mut self) -> Result<bool> {
        let gives_select = |line: &String| {
            line.starts_with("GRANT SELECT") || line.starts_with("GRANT ALL PRIVILEGES")
        };
        let grants = self.grants().await?;
        Ok(grants.is_none_or(|grants| grants.iter().any(gives_select)))
    }

    /// Whether SELECT covers all columns of this table, or would if it existed.
    pub async fn may_read(&mut self, name: &TableName) -> Result<bool> {
        let sql = format!("SELECT * FROM {} LIMIT 0", quote_table(name));
        self.query("SET lock_wait_timeout = 1").await?;
        match self.query(&sql).await {
            // The server checks the privilege before it waits for the lock.
            Err(error) if error.server_code() == Some(LOCK_TIMEOUT) => Ok(true),
            Err(error) if error.is_transient() => Err(error),
            Err(MysqlError::Server { code, .. }) => Ok(!DENIED.contains(&code)),
            rows => rows.map(|_| true),
        }
    }

    pub async fn may_list_logs(&mut self) -> Result<bool> {
        is_granted(self.log_status().await)
    }

    /// Requests a dump without a server id, which disconnects no replica, and closes it after the first response.
    pub async fn may_dump(&mut self, address: &Address, credentials: &Credentials) -> Result<bool> {
        // The server checks the grant first, so even a request that it cannot serve is a valid test.
        let file = (self.log_end().await).map_or(LogFile::of_copy("none"), |end| end.position.file);
        let start = DumpStart::Offset(&file, FIRST_EVENT_OFFSET as u32);
        let first_answer = async {
            let server = Self::open_any(address, credentials).await?;
            let mut dump = Dump::open(server, start, None).await?;
            while dump.buffered()?.is_none() {
                dump.fill().await?;
            }
            Ok(())
        };
        is_granted(first_answer.await)
    }

    pub async fn tls_version(&mut self) -> Result<Option<String>> {
        let version = self.shown("SHOW SESSION STATUS", "Ssl_version").await?;
        Ok(version.filter(|version| !version.is_empty()))
    }

    /// `None` if this version has no such variable.
    pub async fn variable(&mut self, name: &'static str) -> Result<Option<String>> {
        self.shown("SHOW GLOBAL VARIABLES", name).await
    }

    async fn shown(&mut self, show: &str, name: &str) -> Result<Option<String>> {
        let sql = format!("{show} WHERE Variable_name = '{name}'");
        let rows = self.query(&sql).await?;
        rows.first().map(|row| field(row, 1)).transpose()
    }

    /// The lists of binlog-do-db and of binlog-ignore-db.
    pub async fn logged_databases(&mut self) -> Result<(Vec<String>, Vec<String>)> {
        let status = self.log_status().await?.unwrap_or_default();
        let list = |index| {
            let names: String = field(&status, index)?;
            Ok::<_, MysqlError>(names.split_terminator(',').map(Into::into).collect())
        };
        Ok((list(2)?, list(3)?))
    }

    /// The replicas that are connected now. `None` if the account may not list them.
    pub async fn replicas(&mut self) -> Result<Option<Vec<Replica>>> {
        let replica = |row: &Row| {
            Ok(Replica {
                server_id: field(row, 0)?,
                name: field(row, 1)?,
            })
        };
        let rows = self.connection.downstreams().await?;
        rows.map(|rows| rows.iter().map(replica).collect())
            .transpose()
    }

    pub async fn tables_with_foreign_keys(&mut self) -> Result<BTreeSet<TableName>> {
        const CHILDREN: &str = "SELECT table_schema, table_name FROM information_schema.key_column_usage \
            WHERE referenced_table_name IS NOT NULL";
        let text = field::<String>;
        let name = |row: &Row| Ok(TableName::new(text(row, 0)?, text(row, 1)?));
        let rows = self.read_catalog(CHILDREN).await?;
        rows.iter().map(name).collect()
    }

    /// SHOW CREATE TABLE. `None` if the table has gone, or the account may not see all of it.
    pub async fn definition(&mut self, name: &TableName) -> Result<Option<String>> {
        self.query("SET sql_quote_show_create = 1").await?;
        let sql = format!("SHOW CREATE TABLE {}", quote_table(name));
        let rows = self.connection.first_answer(&[&sql]).await?;
        let row = rows.iter().flatten().next();
        row.map(|row| field(row, 1)).transpose()
    }
}

/// Any other refusal by the server shows that the account has the grant.
fn is_granted<T>(outcome: Result<T>) -> Result<bool> {
    match outcome {
        Err(MysqlError::MissingGrant(_)) => Ok(false),
        Err(error) if error.is_transient() => Err(error),
        Ok(_) | Err(MysqlError::Server { .. } | MysqlError::DumpRefused { .. }) => Ok(true),
        Err(error) => Err(error),
    }
}
