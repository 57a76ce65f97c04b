//! Pipelines statements to the target. One window of statements runs there while the next is being built.
//!
//! Statements after a failed one still run. That is safe, because autocommit is off and COMMIT is sent only after every
//! response is checked.

use std::mem::take;

use foldhash::HashMap;

use super::link::Link;
use super::{Result, TargetError};
use crate::mysql::{Commands, Execution, MysqlError};
use towpath_core::model::{TableName, Timestamp};

/// The responses must fit in the socket's buffers, because none is read while a window is being sent.
const WINDOW_STATEMENTS: usize = 200;
const WINDOW_BYTES: usize = 512 << 10;
/// Using only a few sizes keeps the number of prepared statements low.
const GROUP_SIZES: [usize; 4] = [128, 16, 4, 1];
const GROUP_BYTES: usize = 256 << 10;
const GROUP_PARAMETERS: usize = 8192;
/// The server's limit is 16,382 for all sessions together.
const MAX_PREPARED: usize = 1000;
const MAX_PREPARED_BYTES: usize = 2 << 20;
const DUPLICATE_KEY: [u16; 3] = [1022, 1062, 1586];

/// The session's settings for one statement. The default is that of `ROW_SESSION`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mode {
    pub foreign_keys: bool,
    /// Turns strict mode off, for values that only a non-strict session can have stored.
    pub non_strict: bool,
    /// Turns ALLOW_INVALID_DATES off.
    pub checks_dates: bool,
    /// Turns CHECK constraints off, which only MariaDB can do.
    pub skips_constraints: bool,
    pub clock: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Expect {
    #[default]
    Anything,
    /// Every row that the statement names must exist.
    Found,
    /// Like `Found`, for a partial image. Safe mode cannot insert the missing row then.
    FoundToPatch,
    Absent,
}

/// The table and key, for an error message.
pub type Subject = Option<(TableName, String)>;

#[derive(Default)]
struct Check {
    expect: Expect,
    rows: u64,
    subject: Subject,
}

/// A statement for any number of rows: `head`, then `item` for each with `separator` between, then `tail`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MultiRowSql {
    pub head: String,
    pub item: String,
    pub separator: &'static str,
    pub tail: String,
}

impl MultiRowSql {
    pub fn sql(&self, rows: usize) -> String {
        let items = vec![self.item.as_str(); rows].join(self.separator);
        [self.head.as_str(), &items, &self.tail].concat()
    }
}

pub struct Script {
    link: Link,
    /// One cache for each value of `Mode::foreign_keys`, because the server decides a statement's locks by that
    /// setting.
    prepared: [HashMap<String, u32>; 2],
    prepared_bytes: usize,
    mode: Mode,
    commands: Commands,
    queued: Vec<Check>,
    sent: Vec<Check>,
}

impl Script {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            prepared: Default::default(),
            prepared_bytes: 0,
            mode: Mode::default(),
            commands: Commands::default(),
            queued: Vec::new(),
            sent: Vec::new(),
        }
    }

    /// Waits until every queued statement has succeeded, and returns the connection.
    pub fn drained(&mut self) -> Result<&mut Link> {
        self.send()?;
        self.check_answers()?;
        Ok(&mut self.link)
    }

    pub fn needs_ping(&self) -> bool {
        self.link.needs_ping()
    }

    pub fn set_mode(&mut self, mode: Mode) {
        if std::mem::replace(&mut self.mode, mode) == mode {
            return;
        }
        let strict = if mode.non_strict {
            ""
        } else {
            ",STRICT_ALL_TABLES"
        };
        let clock = mode.clock.map_or("DEFAULT".into(), |clock| {
            clock_literal(clock.seconds, clock.micros)
        });
        let dates = if mode.checks_dates {
            ""
        } else {
            ",ALLOW_INVALID_DATES"
        };
        let constraints = match (self.link.version.is_mariadb(), mode.skips_constraints) {
            (false, _) => "",
            (true, false) => ", check_constraint_checks = 1",
            (true, true) => ", check_constraint_checks = 0",
        };
        self.commands.query(&format!(
            "SET foreign_key_checks = {}, timestamp = {clock}, \
             sql_mode = 'NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION{dates}{strict}'{constraints}",
            u8::from(mode.foreign_keys)
        ));
        self.queued.push(Check::default());
    }

    pub fn one(
        &mut self,
        sql: &str,
        values: &[u8],
        expect: Expect,
        subject: Subject,
    ) -> Result<()> {
        let check = Check {
            expect,
            rows: 1,
            subject,
        };
        self.execute(sql, values, check)
    }

    /// `rows` has the bound values of each row, in the order to write them.
    pub fn many(
        &mut self,
        statement: &MultiRowSql,
        mut rows: &[&[u8]],
        expect: Expect,
    ) -> Result<()> {
        let parameters = statement.item.matches('?').count();
        while !rows.is_empty() {
            let is_small =
                |group: &[&[u8]]| group.iter().map(|row| row.len()).sum::<usize>() <= GROUP_BYTES;
            let fits = |size: &usize| {
                size * parameters <= GROUP_PARAMETERS && rows.get(..*size).is_some_and(is_small)
            };
            let group;
            (group, rows) = rows.split_at(GROUP_SIZES.into_iter().find(fits).unwrap_or(1));
            let check = Check {
                expect,
                rows: group.len() as u64,
                subject: None,
            };
            self.execute(&statement.sql(group.len()), &group.concat(), check)?;
        }
        Ok(())
    }

    fn execute(&mut self, sql: &str, values: &[u8], check: Check) -> Result<()> {
        let statement = match self.prepared[usize::from(self.mode.foreign_keys)].get(sql) {
            Some(statement) => *statement,
            None => self.prepare(sql, &check)?,
        };
        let execution = Execution::new(statement, values)?;
        let (size, limit) = (execution.size, self.link.max_packet);
        if size > limit {
            return Err(check.explain(TargetError::TooLarge { size, limit }));
        }
        for part in &execution.long_parts {
            self.commands.long_part(&execution, *part);
            if self.commands.bytes() >= WINDOW_BYTES {
                self.send()?;
            }
        }
        self.commands.execute(&execution);
        self.queued.push(check);
        if self.queued.len() >= WINDOW_STATEMENTS || self.commands.bytes() >= WINDOW_BYTES {
            self.send()?;
        }
        Ok(())
    }

    fn prepare(&mut self, sql: &str, check: &Check) -> Result<u32> {
        let count: usize = self.prepared.iter().map(HashMap::len).sum();
        if count >= MAX_PREPARED || self.prepared_bytes >= MAX_PREPARED_BYTES {
            self.forget_statements();
        }
        let prepared = self
            .drained()?
            .run(sql.len(), async |connection| connection.prepare(sql).await);
        let statement = prepared.map_err(|error| check.explain(error))?;
        self.prepared[usize::from(self.mode.foreign_keys)].insert(sql.into(), statement);
        self.prepared_bytes += sql.len();
        Ok(statement)
    }

    pub fn forget_statements(&mut self) {
        for (_, statement) in self.prepared.iter_mut().flat_map(HashMap::drain) {
            self.commands.close(statement);
        }
        self.prepared_bytes = 0;
    }

    fn send(&mut self) -> Result<()> {
        self.check_answers()?;
        let commands = take(&mut self.commands);
        self.sent = take(&mut self.queued);
        match commands.bytes() {
            0 => Ok(()),
            bytes => self.link.run(bytes, async |connection| {
                connection.send_all(commands).await
            }),
        }
    }

    fn check_answers(&mut self) -> Result<()> {
        let checks = take(&mut self.sent);
        if checks.is_empty() {
            return Ok(());
        }
        self.link.run(WINDOW_BYTES, async |connection| {
            for check in checks {
                if let Err(error) = check.verify(connection.answer().await) {
                    return Ok(Err(error));
                }
            }
            Ok(Ok(()))
        })?
    }
}

/// The server parses this as a double and truncates it. The extra 0.4 microseconds stop it from losing a microsecond.
pub fn clock_literal(seconds: u32, micros: u32) -> String {
    format!("{seconds}.{micros:06}4")
}

impl Check {
    fn verify(self, answer: Result<u64, MysqlError>) -> Result<()> {
        let found = answer.map_err(|error| self.explain(error.into()))?;
        let is_met = match self.expect {
            Expect::Anything => true,
            Expect::Found | Expect::FoundToPatch => found >= self.rows,
            Expect::Absent => found == 0,
        };
        match (self.subject, self.expect) {
            _ if is_met => Ok(()),
            (Some((table, key)), Expect::FoundToPatch) => {
                Err(TargetError::MissingAndPartial { table, key })
            }
            (Some((table, key)), _) => Err(TargetError::Missing { table, key }),
            (None, _) => Err(TargetError::Unexpected),
        }
    }

    fn explain(&self, error: TargetError) -> TargetError {
        let Some((table, key)) = self.subject.clone() else {
            return error;
        };
        if error.has_code(&DUPLICATE_KEY) {
            return error.within(|cause| TargetError::Conflict { table, key, cause });
        }
        error.within(|cause| TargetError::Rejected { table, key, cause })
    }
}
