//! The text around the statements: the session, the checks and the comments.
//!
//! Everything is added in the order of the log and printed in reverse. So what must stand before a statement is added
//! after it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use super::stack::Stack;
use super::statement::Statement;
use super::{literal, mark};
use crate::escape::escape;
use crate::tools::inspect::error::Result;
use towpath_core::model::TableName;

/// The smallest default `max_allowed_packet` of the servers.
const USUAL_PACKET_BYTES: usize = 4 << 20;

const ADVICE: &str = "\
-- Read this script, then run it in a session of its own:  mysql < FILE
-- It is one transaction, so an error changes nothing, except in tables without transactions.
-- A row that has changed since is left as it is, and is printed under not_undone.
-- The @left variables remember such rows, so that their older changes are not undone either.
-- Only logged row changes are undone. Check what the log does not show:
-- * triggers fire again. They can repeat their writes, replace restored values (SET NEW), and change a later row
--   that is in the way of an INSERT. Drop them for the run;
-- * foreign keys cascade again when an UPDATE sets a key back, also to rows that were added later;
-- * rows that a cascade changed are not in the log before MySQL 9.6, so they do not come back.
";

/// The session settings that differ from row to row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mode {
    pub is_strict: bool,
    pub checks_foreign_keys: bool,
    /// MariaDB can hold rows that fail a CHECK, and only there can the checks be turned off.
    pub skips_constraints: bool,
}

impl Mode {
    fn statement(self) -> String {
        let strict = if self.is_strict {
            ",STRICT_ALL_TABLES"
        } else {
            ""
        };
        let constraints = if self.skips_constraints {
            ", check_constraint_checks = 0"
        } else {
            ""
        };
        let keys = u8::from(self.checks_foreign_keys);
        format!(
            "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES{strict}', foreign_key_checks = {keys}{constraints};\n"
        )
    }
}

/// What takes back one changed row.
pub struct Undoing<'a> {
    pub table: &'a TableName,
    pub statement: &'a Statement,
    /// Names the row in the report of a statement that has changed nothing.
    pub row: &'a str,
    pub mode: Mode,
    /// With GTIDs, MySQL refuses to change a table without transactions inside a transaction.
    pub needs_autocommit: bool,
}

#[derive(Default)]
struct Section {
    stack: Stack,
    /// That of the last statement.
    mode: Option<Mode>,
    rows: u64,
    needs_heading: bool,
}

impl Section {
    /// `total` counts the statements of this section and those before it.
    fn print(self, total: u64, out: &mut impl Write) -> Result<()> {
        write!(
            out,
            "{}",
            self.mode.map(Mode::statement).unwrap_or_default()
        )?;
        self.stack.write_reversed(out)?;
        Ok(writeln!(
            out,
            "\nSELECT {total} - @missed AS undone, @missed AS not_undone;"
        )?)
    }
}

#[derive(Default)]
pub struct Script {
    in_transaction: Section,
    after_commit: Section,
    tables: BTreeMap<TableName, TableStatements>,
    transactions: u64,
    warnings: BTreeSet<String>,
}

struct TableStatements {
    count: u64,
    /// All of a table's statements are in one section, so that they keep their order.
    are_after_commit: bool,
}

impl Script {
    pub fn rows(&self) -> u64 {
        self.in_transaction.rows + self.after_commit.rows
    }

    pub fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.tables.keys()
    }

    pub fn add_statement(&mut self, undoing: Undoing<'_>) -> Result<()> {
        let row = format!("#{} {}", self.rows() + 1, escape(undoing.row));
        let table = (self.tables.entry(undoing.table.clone())).or_insert(TableStatements {
            count: 0,
            are_after_commit: undoing.needs_autocommit,
        });
        table.count += 1;
        let section = match table.are_after_commit {
            true => &mut self.after_commit,
            false => &mut self.in_transaction,
        };
        (section.rows, section.needs_heading) = (section.rows + 1, true);
        if let Some(earlier) = (section.mode.replace(undoing.mode)).filter(|it| *it != undoing.mode)
        {
            section.stack.push(earlier.statement())?;
        }
        let Statement { sql, marks } = undoing.statement;
        // SQL has no escapes for names, so a statement with such a name is given as a string.
        let sql = match literal::is_plain(sql) {
            true => sql,
            false => &format!(
                "SET @sql = {}; PREPARE s FROM @sql; EXECUTE s",
                literal::text(sql)
            ),
        };
        let (row, one) = (literal::text(&row), mark::set_and_count(marks));
        section.stack.push(format!(
            "{sql};\nSELECT @missed := @missed + {one} AS not_undone, {row} AS `row` FROM DUAL WHERE ROW_COUNT() <> 1;\n"
        ))
    }

    /// Call this after the statements of a transaction.
    pub fn add_heading(&mut self, heading: &str) -> Result<()> {
        self.transactions += 1;
        for section in [&mut self.in_transaction, &mut self.after_commit] {
            if std::mem::take(&mut section.needs_heading) {
                section.stack.push(format!("\n-- {}\n", escape(heading)))?;
            }
        }
        Ok(())
    }

    /// It goes to the log, and to the top of the script.
    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            tracing::warn!("{warning}");
            self.warnings.insert(warning);
        }
    }

    pub fn print(mut self, out: &mut impl Write) -> Result<()> {
        let (rows, transactions) = (self.rows(), self.transactions);
        if rows == 0 {
            tracing::warn!("the selected transactions change no rows, so there is nothing to undo");
            return Ok(());
        }
        let longest = (self.in_transaction.stack.longest).max(self.after_commit.stack.longest);
        if longest > USUAL_PACKET_BYTES {
            let mib = longest.div_ceil(1 << 20);
            self.warn(format!(
                "the longest statement needs a max_allowed_packet of {mib}M, in the server and in the client"
            ));
        }
        writeln!(
            out,
            "-- towpath inspect undo, newest first. Transactions: {transactions}. Row changes: {rows}."
        )?;
        for (name, statements) in &self.tables {
            writeln!(
                out,
                "--   {}: {}",
                escape(&name.to_string()),
                statements.count
            )?;
        }
        write!(out, "--\n{ADVICE}")?;
        for warning in &self.warnings {
            writeln!(out, "-- WARNING: {}", escape(warning))?;
        }
        writeln!(out, "\nSET NAMES utf8mb4;")?;
        writeln!(
            out,
            "SET time_zone = '+00:00', sql_safe_updates = 0, autocommit = 1, completion_type = 0, @missed = 0;"
        )?;
        writeln!(out, "START TRANSACTION;")?;
        let total = self.in_transaction.rows;
        self.in_transaction.print(total, out)?;
        writeln!(out, "COMMIT;")?;
        if self.after_commit.rows > 0 {
            writeln!(out, "\n-- The tables without transactions.")?;
            self.after_commit.print(rows, out)?;
        }
        Ok(())
    }
}
