//! Queries about a server and its binary logs.

use super::connection::{Connection, Row, field, variable};
use super::error::{FILE_NOT_FOUND, PRIVILEGE_NEEDED, SYNTAX_ERROR};
use super::{Address, Credentials, MysqlError, Result};
use towpath_core::model::sql::hex_literal;
use towpath_core::model::{GtidSet, LogFile, Position, ServerVersion};

/// A server setting that makes the log unusable for us.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogFault {
    Off,
    Format(String),
    NoServerId,
    /// MariaDB 12.3 can keep its log in this storage engine, in a format of its own and without offsets.
    InEngine(String),
}

impl From<LogFault> for MysqlError {
    fn from(fault: LogFault) -> Self {
        let (name, found, remedy) = match fault {
            LogFault::Off => (
                "log_bin",
                "OFF".into(),
                "start it with log_bin and a server_id",
            ),
            LogFault::Format(found) => ("binlog_format", found, "set it to ROW"),
            LogFault::NoServerId => ("server_id", "0".into(), "set it to a number of its own"),
            LogFault::InEngine(found) => (
                "binlog_storage_engine",
                found,
                "towpath cannot read a log that is kept in a storage engine. Restart the server without this option, or read a replica that has an ordinary log",
            ),
        };
        Self::Setting {
            name,
            found,
            remedy,
        }
    }
}

#[derive(Clone, Debug)]
pub struct ServerFacts {
    pub version: ServerVersion,
    /// `ID@HOSTNAME:PORT`, with MySQL's server_uuid or MariaDB's server_id. The id alone does not tell nodes apart:
    /// a Galera cluster shares it, and a copy of a data directory keeps it.
    pub identity: String,
    pub server_id: u32,
    pub has_gtids: bool,
    /// A Galera node without wsrep_gtid_mode numbers the cluster's transactions by itself, so its GTIDs mean nothing on
    /// another node.
    pub has_local_gtids: bool,
    /// Whether the changes that it applies as a replica go into its own log.
    pub logs_replicated_changes: bool,
    pub is_read_only: bool,
    pub lower_case_table_names: u8,
    /// How many connections the account may have at once.
    pub max_user_connections: Option<usize>,
    pub log_faults: Vec<LogFault>,
}

impl ServerFacts {
    /// Whether a saved identity names this server. State of version 1 has only the id.
    pub fn has_identity(&self, saved: &str) -> bool {
        saved == self.identity || saved == id_in(&self.identity)
    }

    /// Whether a saved identity names this server, or a node with the same id.
    pub fn shares_id_with(&self, saved: &str) -> bool {
        id_in(saved) == id_in(&self.identity)
    }

    /// Whether this server, or a node with its id, wrote one of the transactions that `gtids` names.
    pub fn wrote_any(&self, gtids: &GtidSet) -> bool {
        gtids.has_writer(id_in(&self.identity), self.server_id)
    }
}

fn id_in(identity: &str) -> &str {
    identity.split_once('@').map_or(identity, |(id, _)| id)
}

/// The SQL for `ServerFacts::identity`.
fn identity_expression(version: ServerVersion) -> &'static str {
    match version.is_mariadb() {
        true => "CONCAT(@@GLOBAL.server_id, '@', @@hostname, ':', @@port)",
        false => "CONCAT(@@server_uuid, '@', @@hostname, ':', @@port)",
    }
}

/// MariaDB's settings that only some of its builds and versions have.
#[derive(Debug, Default, PartialEq, Eq)]
struct MariaDbSettings {
    has_local_gtids: bool,
    log_fault: Option<LogFault>,
}

impl MariaDbSettings {
    const QUERY: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('binlog_storage_engine', 'wsrep_on', 'wsrep_gtid_mode')";

    fn from_rows(rows: &[Row]) -> Self {
        let value = |name: &str| variable(rows, name).unwrap_or_default();
        let engine = Some(value("binlog_storage_engine")).filter(|name| !name.is_empty());
        Self {
            has_local_gtids: value("wsrep_on") == "ON" && value("wsrep_gtid_mode") != "ON",
            log_fault: engine.map(LogFault::InEngine),
        }
    }
}

#[derive(Clone, Debug)]
pub struct LogEnd {
    pub position: Position,
    /// Contains nothing after the position, but may lack earlier transactions that are still committing.
    pub gtids: Option<GtidSet>,
    /// The server's clock.
    pub seconds: u32,
}

/// The server's log files, oldest first, each with its end position. Never empty.
#[derive(Clone, Debug)]
pub struct LogListing {
    pub first: LogFile,
    pub ends: Vec<Position>,
}

impl LogListing {
    pub fn size_of(&self, file: &LogFile) -> Option<u64> {
        Some(self.ends.iter().find(|end| end.file == *file)?.offset)
    }
}

/// A connection for a few queries. Do not keep it long, because idle connections time out.
pub struct Server {
    pub(super) connection: Connection,
    pub facts: ServerFacts,
    /// The newer name of the statement, until this server has refused it.
    log_status_query: &'static str,
}

impl Server {
    /// Logs in, and refuses a server whose log we could not use.
    pub async fn open(address: &Address, credentials: &Credentials) -> Result<Self> {
        let server = Self::open_any(address, credentials).await?;
        match server.facts.log_faults.first() {
            Some(fault) => Err(fault.clone().into()),
            None => Ok(server),
        }
    }

    pub async fn open_any(address: &Address, credentials: &Credentials) -> Result<Self> {
        let mut connection = Connection::open(address, credentials).await?;
        // Server defaults that are meant for other clients must not change the results of our queries.
        connection.query("SET NAMES utf8mb4, sql_mode = '', sql_select_limit = 18446744073709551615, autocommit = 1, completion_type = 0").await?;
        let row = connection.query_row("SELECT VERSION(), @@log_bin, @@GLOBAL.binlog_format, @@GLOBAL.server_id, @@lower_case_table_names, @@GLOBAL.read_only + 0, @@max_user_connections").await?;
        let version = ServerVersion::parse(&field::<String>(&row, 0)?);
        let (has_log, format) = (field::<u8>(&row, 1)? != 0, field::<String>(&row, 2)?);
        let server_id: u32 = field(&row, 3)?;
        let identity = identity_expression(version);
        let (gtid_mode, mariadb) = if version.is_mariadb() {
            let rows = connection.query(MariaDbSettings::QUERY).await?;
            ("'ON'", MariaDbSettings::from_rows(&rows))
        } else {
            ("@@GLOBAL.gtid_mode", MariaDbSettings::default())
        };
        let log_faults = [
            (!has_log).then_some(LogFault::Off),
            mariadb.log_fault,
            (format != "ROW").then_some(LogFault::Format(format)),
            (has_log && server_id == 0).then_some(LogFault::NoServerId),
        ];
        let relays = if version.is_mysql_since(80_026) {
            "@@log_replica_updates"
        } else {
            "@@log_slave_updates"
        };
        let sql = format!("SELECT {identity}, {gtid_mode}, {relays}");
        let replication = connection.query_row(&sql).await?;
        let facts = ServerFacts {
            logs_replicated_changes: field::<u8>(&replication, 2)? != 0,
            is_read_only: field::<u8>(&row, 5)? != 0,
            version,
            identity: field(&replication, 0)?,
            server_id,
            has_gtids: field::<String>(&replication, 1)? == "ON",
            has_local_gtids: mariadb.has_local_gtids,
            lower_case_table_names: field(&row, 4)?,
            max_user_connections: field(&row, 6).ok().filter(|most| *most > 0),
            log_faults: log_faults.into_iter().flatten().collect(),
        };
        Ok(Self {
            connection,
            facts,
            log_status_query: "SHOW BINARY LOG STATUS",
        })
    }

    pub async fn close(self) {
        self.connection.close().await;
    }

    pub fn close_now(self) {
        self.connection.close_now();
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.connection.query(sql).await
    }

    pub async fn query_row(&mut self, sql: &str) -> Result<Row> {
        self.connection.query_row(sql).await
    }

    async fn show(&mut self, statement: &str) -> Result<Vec<Row>> {
        match self.query(statement).await {
            Err(error) if error.server_code() == Some(PRIVILEGE_NEEDED) => {
                Err(MysqlError::MissingGrant("REPLICATION CLIENT"))
            }
            other => other,
        }
    }

    pub async fn logs(&mut self) -> Result<LogListing> {
        let rows = self.show("SHOW BINARY LOGS").await?;
        let ends = rows.iter().map(position).collect::<Result<Vec<_>>>()?;
        let Some(first) = ends.first().map(|end| end.file.clone()) else {
            return Err(MysqlError::Protocol("it lists no binary log".into()));
        };
        Ok(LogListing { first, ends })
    }

    /// `None` while the log is off.
    pub(super) async fn log_status(&mut self) -> Result<Option<Row>> {
        let status = match self.show(self.log_status_query).await {
            Err(error) if error.server_code() == Some(SYNTAX_ERROR) => {
                self.log_status_query = "SHOW MASTER STATUS";
                self.show(self.log_status_query).await
            }
            other => other,
        };
        Ok(status?.pop())
    }

    pub async fn log_position(&mut self) -> Result<Position> {
        let missing = || MysqlError::Protocol("it reports no log position".into());
        position(&self.log_status().await?.ok_or_else(missing)?)
    }

    /// In Unix microseconds.
    pub async fn clock_micros(&mut self) -> Result<u64> {
        let sql = "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))";
        field(&self.query_row(sql).await?, 0)
    }

    pub async fn log_end(&mut self) -> Result<LogEnd> {
        let executed = match (self.facts.has_gtids, self.facts.version.is_mariadb()) {
            (false, _) => "NULL",
            (true, false) => "@@GLOBAL.gtid_executed",
            (true, true) => "@@GLOBAL.gtid_binlog_pos",
        };
        let sql = format!("SELECT UNIX_TIMESTAMP(), {executed}");
        let before = self.query_row(&sql).await?;
        let position = self.log_position().await?;
        let gtids = self.facts.has_gtids.then(|| field(&before, 1));
        let gtids = gtids.transpose()?;
        Ok(LogEnd {
            position,
            gtids,
            seconds: field(&before, 0)?,
        })
    }

    /// The transactions that came before the oldest file.
    pub async fn purged_gtids(&mut self, oldest: &LogFile) -> Result<GtidSet> {
        let sql = if self.facts.version.is_mariadb() {
            let name = hex_literal(oldest.as_str().as_bytes());
            format!("SELECT BINLOG_GTID_POS(CONVERT({name} USING utf8mb4), 4)")
        } else {
            "SELECT @@GLOBAL.gtid_purged".into()
        };
        match self.query_row(&sql).await {
            // The file was deleted by hand. The check of the log files reports that.
            Err(error) if error.server_code() == Some(FILE_NOT_FOUND) => Ok(GtidSet::default()),
            row => field(&row?, 0),
        }
    }

    /// Whether a RESET statement has run since the server started. `None` if it started after `seconds`.
    pub async fn has_run_reset(&mut self, seconds: u32) -> Result<Option<bool>> {
        // The clock comes first, so the start is never taken for later than it was.
        let now: u64 = field(&self.query_row("SELECT UNIX_TIMESTAMP()").await?, 0)?;
        let mut status = async |name: &str| {
            let sql = format!("SHOW GLOBAL STATUS LIKE '{name}'");
            let rows = self.connection.query_if_allowed(&sql).await?;
            rows.first().map(|row| field::<u64>(row, 1)).transpose()
        };
        let (uptime, resets) = (status("Uptime").await?, status("Com_reset").await?);
        let was_running = uptime.is_some_and(|it| now.saturating_sub(it) <= seconds.into());
        Ok(resets.filter(|_| was_running).map(|count| count > 0))
    }

    pub async fn executed_gtids(&mut self) -> Result<GtidSet> {
        let mut all = GtidSet::default();
        (self.history().await?.iter()).for_each(|part| all.extend(part));
        Ok(all)
    }

    /// Whether this server's history has transactions from a server that also wrote some of `gtids`.
    pub async fn shares_origin(&mut self, gtids: &GtidSet) -> Result<bool> {
        let history = self.history().await?;
        Ok(history.iter().any(|part| gtids.shares_origin(part)))
    }

    /// Returns those of `gtids` that this server has not executed. In MariaDB, a higher number proves nothing unless
    /// the same server wrote it, because a promoted replica continues from the last number that it received.
    pub async fn lacks(&mut self, gtids: &GtidSet) -> Result<GtidSet> {
        let history = self.history().await?;
        let mut missing = gtids.clone();
        for part in &history {
            if missing.shares_origin(part) {
                missing = missing.without(part);
            }
        }
        Ok(missing)
    }

    /// What the server has executed, in parts that each come from one server.
    async fn history(&mut self) -> Result<Vec<GtidSet>> {
        let sql = if self.facts.version.is_mariadb() {
            "SELECT CONCAT(@@GLOBAL.gtid_binlog_state, ',', @@GLOBAL.gtid_slave_pos)"
        } else {
            "SELECT @@GLOBAL.gtid_executed"
        };
        let history: String = field(&self.query_row(sql).await?, 0)?;
        let parts = history.split(',');
        Ok(parts.filter_map(|part| part.parse().ok()).collect())
    }
}

fn position(row: &Row) -> Result<Position> {
    Ok(Position {
        file: field(row, 0)?,
        offset: field(row, 1)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(variables: &[[&str; 2]]) -> MariaDbSettings {
        let row = |pair: &[&str; 2]| pair.map(|text| Some(text.as_bytes().to_vec())).to_vec();
        MariaDbSettings::from_rows(&Vec::from_iter(variables.iter().map(row)))
    }

    #[test]
    fn a_log_in_a_storage_engine_is_refused_by_name() {
        let ordinary = settings(&[["binlog_storage_engine", ""], ["wsrep_on", "OFF"]]);
        assert_eq!(ordinary, MariaDbSettings::default());
        let fault = settings(&[["binlog_storage_engine", "innodb"]]).log_fault;
        let message = MysqlError::from(fault.unwrap()).to_string();
        assert!(message.starts_with("binlog_storage_engine is innodb on the server"));
    }
}
