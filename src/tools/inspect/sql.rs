//! `inspect sql`: the statements that the application ran.

use std::borrow::Cow;
use std::io::Write;

use serde::Serialize;

use super::log::Bodies;
use super::scan::{Scan, Scanned};
use super::{Result, TableSelection};
use crate::escape::escape;
use crate::tools::terminal::Terminal;
use towpath_core::binlog::{self, Event, Query, kind};
use towpath_core::model::sql::quote_name;
use towpath_core::model::{Charset, Position, ServerVersion};
use towpath_core::schema::{Catalog, Parsed, charset};
use towpath_core::transaction::{self, Hazard, Outcome};

pub fn print(mut scan: Scan, tables: &TableSelection, out: &mut Terminal) -> Result<()> {
    let mut unexplained: Option<(u64, Position, ServerVersion)> = None;
    while let Some(logged) = scan.next()? {
        if logged.is_selected {
            let mut printer = Printer {
                logged: &logged,
                tables,
                out,
                thread: logged.thread,
                database: Vec::new(),
                charset: Charset::Utf8mb4,
                shown_database: None,
                pending: None,
                has_row_statements: false,
                lacks_statements: false,
            };
            let visit = |event: &Event<'_>, _: &_| printer.accept(event);
            scan.log.replay(&logged.extent, Bodies::Skipped, visit)?;
            if printer.lacks_statements {
                let first = || (0, logged.group.transaction.start.clone(), logged.version);
                unexplained.get_or_insert_with(first).0 += 1;
            }
            printer.finish()?;
        }
        if scan.may_wait() {
            out.flush()?;
        }
    }
    if let Some((count, first, version)) = unexplained {
        out.flush()?;
        let setting = match version.is_mariadb() {
            true => "binlog_annotate_row_events",
            false => "binlog_rows_query_log_events",
        };
        tracing::warn!(
            "transactions that changed rows without logging their statements: {count}, the first at {first}; \
             SET GLOBAL {setting} = ON adds them for new sessions, and `towpath inspect rows` shows the rows"
        );
    }
    Ok(())
}

#[derive(Serialize)]
struct Line<'a> {
    time: &'a str,
    position: &'a Position,
    source_position: Option<&'a Position>,
    gtid: Option<String>,
    thread: Option<u32>,
    outcome: &'static str,
    database: Cow<'a, str>,
    sql: Cow<'a, str>,
}

/// Prints one transaction.
struct Printer<'a> {
    logged: &'a Scanned,
    tables: &'a TableSelection,
    out: &'a mut Terminal,
    /// A rows-query event has no thread, database or charset, so these come from the last query event.
    thread: Option<u32>,
    database: Vec<u8>,
    charset: Charset,
    /// The default database as shown so far; `None` before the heading.
    shown_database: Option<Vec<u8>>,
    /// A statement that is held until a table map shows whether the filter selects it.
    pending: Option<Vec<u8>>,
    has_row_statements: bool,
    lacks_statements: bool,
}

impl Printer<'_> {
    fn accept(&mut self, event: &Event<'_>) -> Result<()> {
        let filter = self.tables.explicit_filter();
        match event.header.kind {
            kind::ROWS_QUERY | kind::MARIADB_ANNOTATE_ROWS => {
                self.has_row_statements = true;
                let sql = binlog::original_sql(event.header.kind, event.body);
                match filter {
                    None => self.show(sql)?,
                    Some(_) => self.pending = Some(sql.to_vec()),
                }
            }
            kind::TABLE_MAP if self.pending.is_some() || !self.has_row_statements => {
                let name = binlog::table_name(event.body)?;
                if filter.is_none_or(|filter| filter.follows(&name)) {
                    match self.pending.take() {
                        Some(sql) => self.show(&sql)?,
                        None => self.lacks_statements = true,
                    }
                }
            }
            kind::QUERY | kind::MARIADB_COMPRESSED_QUERY | kind::EXECUTE_LOAD_QUERY => {
                self.query(&Query::parse(event)?)?
            }
            _ => {}
        }
        Ok(())
    }

    fn query(&mut self, query: &Query<'_>) -> Result<()> {
        let version = self.logged.version;
        self.pending = None;
        self.thread = Some(query.thread_id);
        query.default_database.clone_into(&mut self.database);
        self.charset = transaction::client_charset(&query.session(version)?, version);
        let sql = &*query.sql;
        let is_boundary = matches!(sql, b"BEGIN" | b"COMMIT" | b"ROLLBACK")
            || sql.starts_with(b"XA START ")
            || sql.starts_with(b"XA END ");
        if !is_boundary && self.wants(query)? {
            self.show(sql)?;
        }
        Ok(())
    }

    fn wants(&self, query: &Query<'_>) -> Result<bool> {
        let Some(filter) = self.tables.explicit_filter() else {
            return Ok(true);
        };
        let (parsed, ..) = transaction::parse_query(query, self.logged.version)?;
        Ok(match parsed {
            Parsed::Ddl(ddl) => {
                let targets = Catalog::new(0).apply(&ddl);
                targets.is_empty() || targets.iter().any(|target| filter.follows_target(target))
            }
            Parsed::Dml(names) => names.is_empty() || names.iter().any(|name| filter.follows(name)),
            Parsed::Savepoint(_) | Parsed::RollbackTo(_) => self.shown_database.is_some(),
            // Without its XA COMMIT or XA ROLLBACK, a transaction that was shown would seem to be still prepared.
            Parsed::Other => !self.tables.has_includes || query.sql.starts_with(b"XA "),
        })
    }

    fn show(&mut self, sql: &[u8]) -> Result<()> {
        let decoded = match self.charset {
            Charset::Utf8mb3 | Charset::Utf8mb4 | Charset::Binary => None,
            other => Some(charset::decode_sql(other, sql)),
        };
        let sql = decoded.as_deref().map_or(sql, str::as_bytes);
        let is_first = self.shown_database.is_none();
        let changes_database = self.shown_database.as_ref() != Some(&self.database);
        if changes_database {
            self.shown_database = Some(self.database.clone());
        }
        if self.out.as_json {
            return self.show_as_json(sql);
        }
        if is_first {
            self.show_heading()?;
        } else if changes_database && !self.database.is_empty() {
            let name = escape(&self.database).to_string();
            writeln!(self.out, "USE {};", quote_name(&name))?;
        }
        let sql = escape(sql).except_lines_and_tabs();
        Ok(writeln!(self.out, "{sql};")?)
    }

    fn show_heading(&mut self) -> Result<()> {
        let (group, out) = (&self.logged.group, &mut *self.out);
        let (time, start) = (out.time(group.micros()), &group.transaction.start);
        let file = escape(start.file.as_str());
        let (offset, bytes) = (start.offset, self.logged.bytes);
        write!(out, "-- {time} {file}:{offset} bytes={bytes}")?;
        if let Some(source) = &self.logged.source {
            write!(out, " source={}", escape(&source.to_string()))?;
        }
        if let Some(gtid) = &group.transaction.gtid {
            write!(out, " gtid={gtid}")?;
        }
        if let Some(thread) = self.thread {
            write!(out, " thread={thread}")?;
        }
        if !self.database.is_empty() {
            write!(out, " database={}", escape(&self.database))?;
        }
        Ok(writeln!(out)?)
    }

    fn show_as_json(&mut self, sql: &[u8]) -> Result<()> {
        let group = &self.logged.group;
        let line = Line {
            time: &self.out.time(group.micros()),
            position: &group.transaction.start,
            source_position: self.logged.source.as_ref(),
            gtid: group.transaction.gtid.as_ref().map(ToString::to_string),
            thread: self.thread,
            outcome: self.logged.outcome(),
            database: String::from_utf8_lossy(&self.database),
            sql: String::from_utf8_lossy(sql),
        };
        Ok(self.out.serialize(&line)?)
    }

    fn finish(self) -> Result<()> {
        let group = &self.logged.group;
        // Statements without rows are shown like any other.
        let is_unseen = |hazard: &&Hazard| !matches!(hazard, Hazard::StatementDml(_));
        (group.hazards.iter().filter(is_unseen)).for_each(|hazard| self.logged.warn_of(hazard));
        if self.out.as_json || self.shown_database.is_none() {
            return Ok(());
        }
        match &group.outcome {
            Outcome::Rollback => writeln!(self.out, "ROLLBACK;")?,
            Outcome::XaPrepare(id) => writeln!(self.out, "XA PREPARE {};", escape(id))?,
            _ => {}
        }
        Ok(writeln!(self.out)?)
    }
}
