//! The one session on the target. It holds the pipeline's lock, so whoever has lost the lock can no longer write.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;

use super::{Result, TargetError, TargetSettings};
use crate::error_code::ErrorCode;
use crate::mysql::{Connection, MysqlError, Row, field};
use towpath_core::model::ServerVersion;
use towpath_core::model::sql::hex_digits;

/// Rows are strings of bytes that are stored as they are, at the instant that they name.
const ROW_SESSION: &str = "SET NAMES binary, time_zone = '+00:00', timestamp = DEFAULT, foreign_key_checks = 0, \
    autocommit = 0, auto_increment_increment = 1, auto_increment_offset = 1, \
    sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION,STRICT_ALL_TABLES'";
/// The server ends a session that is silent for `wait_timeout`, which frees the lock of a host that has died.
const LASTING_SESSION: &str = "SET completion_type = 0, wait_timeout = 60, sql_safe_updates = 0, \
    sql_auto_is_null = 0, sql_big_selects = 1, unique_checks = 1, sql_quote_show_create = 1, \
    sql_select_limit = 18446744073709551615";
/// Each server knows only some of these. The last three would refuse DDL that the source has accepted.
const OPTIONAL_SETTINGS: [&str; 7] = [
    "SET max_execution_time = 0",
    "SET max_statement_time = 0",
    "SET system_versioning_alter_history = KEEP",
    "SET sql_generate_invisible_primary_key = OFF",
    "SET sql_require_primary_key = OFF",
    "SET innodb_strict_mode = OFF",
    "SET restrict_fk_on_non_standard_key = OFF",
];
const PING_INTERVAL: Duration = Duration::from_secs(10);
const WATCH_INTERVAL: Duration = Duration::from_secs(10);
/// Below this, a link is assumed to be dead.
const SLOWEST_BYTES_PER_SECOND: usize = 100_000;
/// Enough for a killed process's session to end.
const LOCK_TIMEOUT_SECONDS: u32 = 2;
/// Ends the name of the lock with which a leader reserves its own.
const RESERVED: &str = "-reserved";
/// A leader that has reserved the lock waits longer, because it gets only one attempt.
const RESERVED_TIMEOUT_SECONDS: u32 = 8;
/// How long a standby waits after it has given a reserved lock back.
const RESERVED_PAUSE: Duration = Duration::from_millis(200);

/// Tells this process's sessions from all others.
static PROCESS: LazyLock<u128> = LazyLock::new(|| fastrand::u128(..));

pub struct Link {
    connection: Connection,
    runtime: OwnRuntime,
    pub settings: Arc<TargetSettings>,
    pub version: ServerVersion,
    pub max_packet: usize,
    session: u64,
    last_used: Instant,
}

/// A runtime that asynchronous code may drop, as the supervisor does with a session that it has not used.
struct OwnRuntime(Option<Runtime>);

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Within the 64 characters that a lock's name may have.
pub fn lock_name(settings: &TargetSettings, pipeline: &str) -> String {
    let digest = Sha256::digest(format!("{}\0{pipeline}", settings.state_database));
    format!("towpath-{}", hex_digits(&digest[..16]))
}

impl Link {
    pub fn open(settings: Arc<TargetSettings>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime
            .map_err(|error| TargetError::Unusable(ErrorCode::ResourceLimit.error(error)))?;
        let (mut connection, facts) = runtime.block_on(async {
            let mut connection = Connection::open(&settings.address, &settings.credentials).await?;
            connection.query(ROW_SESSION).await?;
            connection.query(LASTING_SESSION).await?;
            let facts = connection
                .query_row("SELECT VERSION(), @@max_allowed_packet, CONNECTION_ID()")
                .await?;
            Ok::<_, MysqlError>((connection, facts))
        })?;
        connection.wait_without_limit();
        let mut link = Self {
            connection,
            runtime: OwnRuntime(Some(runtime)),
            settings,
            version: ServerVersion::parse(&field::<String>(&facts, 0)?),
            max_packet: field(&facts, 1)?,
            session: field(&facts, 2)?,
            last_used: Instant::now(),
        };
        for sql in OPTIONAL_SETTINGS {
            link.attempt(sql)?;
        }
        Ok(link)
    }

    /// A session keeps its locks until its last statement has ended. So once we have the lock, no earlier commit or DDL is
    /// still under way. Returns false if another session has the lock, or another instance has reserved it.
    pub fn try_lock(&mut self, pipeline: &str, has_reserved: bool) -> Result<bool> {
        let name = lock_name(&self.settings, pipeline);
        let own = format!("{}-{:x}", &name[..24], *PROCESS);
        // A session of ours that the network has cut off would hold the lock until it timed out.
        let holder = self.value(&format!("SELECT IS_USED_LOCK('{own}')"))?;
        if let Ok(earlier) = holder.parse::<u64>() {
            self.attempt(&format!("KILL {earlier}"))?;
        }
        let seconds = match has_reserved {
            true => RESERVED_TIMEOUT_SECONDS,
            false => LOCK_TIMEOUT_SECONDS,
        };
        let get_lock = format!("SELECT GET_LOCK('{name}', {seconds})");
        if self.value(&get_lock)? != "1" {
            return Ok(false);
        }
        if !has_reserved && self.value(&format!("SELECT IS_FREE_LOCK('{name}{RESERVED}')"))? != "1"
        {
            self.query(&format!("DO RELEASE_LOCK('{name}')"))?;
            std::thread::sleep(RESERVED_PAUSE);
            return Ok(false);
        }
        self.query(&format!("DO GET_LOCK('{own}', {LOCK_TIMEOUT_SECONDS})"))?;
        Ok(true)
    }

    /// The reservation lasts as long as this session, and so at most for `wait_timeout`.
    pub fn try_reserve(&mut self, pipeline: &str) -> Result<bool> {
        let name = lock_name(&self.settings, pipeline);
        let get_lock = format!("SELECT GET_LOCK('{name}{RESERVED}', {LOCK_TIMEOUT_SECONDS})");
        Ok(self.value(&get_lock)? == "1")
    }

    /// Waits for as long as the target is seen to work on it: DDL can take hours. `bytes` is how much is being sent.
    pub fn run<T>(
        &mut self,
        bytes: usize,
        work: impl AsyncFnOnce(&mut Connection) -> Result<T, MysqlError>,
    ) -> Result<T> {
        let sending = Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let OwnRuntime(runtime) = &self.runtime;
        let runtime = runtime.as_ref().expect("it is taken only when dropped");
        let outcome = runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = work(&mut self.connection) => Ok(outcome?),
                () = Box::pin(await_loss(&self.settings, self.session, sending)) => {
                    Err(TargetError::Interrupted("the connection has gone silent".into()))
                }
            }
        });
        self.last_used = Instant::now();
        outcome
    }

    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.query_bytes(sql.as_bytes())
    }

    /// Runs SQL that is in the session's character set.
    pub fn query_bytes(&mut self, sql: &[u8]) -> Result<Vec<Row>> {
        self.run(sql.len(), async |server| server.query_bytes(sql).await)
    }

    /// NULL reads as empty text.
    pub fn texts(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        let text = |value: Option<Vec<u8>>| {
            String::from_utf8_lossy(&value.unwrap_or_default()).into_owned()
        };
        let texts = |row: Row| row.into_iter().map(text).collect();
        Ok(self.query(sql)?.into_iter().map(texts).collect())
    }

    /// The first column of the first row, or nothing.
    pub fn value(&mut self, sql: &str) -> Result<String> {
        let mut values = self.texts(sql)?.into_iter().flatten();
        Ok(values.next().unwrap_or_default())
    }

    /// Whether the server accepted it.
    pub fn attempt(&mut self, sql: &str) -> Result<bool> {
        match self.query(sql) {
            Err(TargetError::Server { .. }) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }

    /// Lets `work` change the session's settings. Nothing may be uncommitted.
    pub fn for_ddl(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        // Without this, MariaDB's EXCHANGE PARTITION waits for a lock of its own.
        self.query("SET autocommit = 1")?;
        // The source has checked the table's rows already, or was told not to.
        self.check_constraints(false)?;
        let outcome = work(self);
        if !matches!(outcome, Err(TargetError::Interrupted(_))) {
            (self
                .query(ROW_SESSION)
                .and_then(|_| self.check_constraints(true)))
            .map_err(|error| TargetError::Interrupted(error.to_string()))?;
        }
        outcome
    }

    fn check_constraints(&mut self, checks: bool) -> Result<()> {
        if self.version.is_mariadb() {
            self.query(&format!(
                "SET check_constraint_checks = {}",
                u8::from(checks)
            ))?;
        }
        Ok(())
    }

    pub fn needs_ping(&self) -> bool {
        self.last_used.elapsed() >= PING_INTERVAL
    }
}

/// Asks on other connections, and returns once the session is twice in a row not seen to be busy.
async fn await_loss(settings: &TargetSettings, session: u64, sending: Duration) {
    tokio::time::sleep(sending).await;
    let is_busy = async || {
        let mut other = Connection::open(&settings.address, &settings.credentials).await?;
        let sql = format!(
            "SELECT 1 FROM information_schema.processlist WHERE id = {session} AND (command <> 'Sleep' OR time < 2)"
        );
        let found = other.query(&sql).await?;
        other.close().await;
        Ok(!found.is_empty())
    };
    let mut misses = 0;
    while misses < 2 {
        tokio::time::sleep(WATCH_INTERVAL).await;
        misses = match is_busy().await {
            Ok(false) | Err(MysqlError::Link(_)) => misses + 1,
            // A server that refuses one more connection is alive.
            Ok(true) | Err(_) => 0,
        };
    }
}
