//! The parser for logged statements. The server has validated them, so it reads only what the catalog keeps.

mod alter;
pub(super) mod ast;
mod column;
mod condition;
mod create;
mod data_type;
mod dml;
mod facts;
mod footprint;
mod index;
mod lexer;
mod literal;
mod logical;
mod options;
mod outline;
mod parser;
mod rewrite;
mod shown;
mod statement;
#[cfg(test)]
mod tests;

use self::ast::{Action, Clause, DefaultSpec, Edit, Encoding, Existing, Result, Source, TypeSpec};
pub use self::condition::{ConditionError, SqlCondition};
pub use self::footprint::{Footprint, Writes, redefined_objects, whole_table_delete};
use self::lexer::is_written_by_server;
pub use self::logical::{drops_several, has_keyword, rename_tables};
pub use self::outline::Outline;
use self::parser::Parser;
pub use self::rewrite::{Rewritten, rewrite, rewrite_show_create, without_counter};
pub use self::shown::TableFacts;
use super::session::{Dialect, Session};
use crate::model::{Charset, Collation, DdlFacts, StatementKind, TableName};

#[derive(Clone, Debug)]
pub enum Parsed {
    /// Table or database DDL, even if its body cannot be parsed.
    Ddl(Ddl),
    /// Statement-format DML, with the tables that it may write. The list is empty if they cannot be determined.
    Dml(Vec<TableName>),
    Savepoint(String),
    RollbackTo(String),
    /// Cannot change a table's columns or rows.
    Other,
}

#[derive(Clone, Debug)]
pub struct Ddl {
    kind: StatementKind,
    facts: DdlFacts,
    /// Whether it is a DROP ... IF EXISTS.
    pub(super) drops_if_exists: bool,
    pub(super) action: Box<Action>,
    pub(super) dialect: Dialect,
}

impl Ddl {
    pub fn kind(&self) -> StatementKind {
        self.kind
    }

    pub fn facts(&self) -> DdlFacts {
        self.facts
    }

    /// Whether it is an ALTER TABLE whose result does not show how a column or the primary key was before.
    pub fn overwrites_columns(&self) -> bool {
        let overwrites = |clause: &Clause| match clause {
            Clause::Column(change) => change.old_name.is_some(),
            Clause::EditColumn { edit, .. } => matches!(edit, Edit::Rename(_)),
            Clause::DropIndex { name, .. } | Clause::DropConstraint { name, .. } => {
                name.eq_ignore_ascii_case("PRIMARY")
            }
            other => matches!(other, Clause::DropColumn { .. } | Clause::ConvertTo(_)),
        };
        matches!(&*self.action, Action::AlterTable(alter) if alter.clauses.iter().flatten().any(overwrites))
    }

    pub fn is_understood(&self) -> bool {
        match &*self.action {
            Action::Unreadable(_) => false,
            Action::CreateTable { source, .. } => !matches!(source, Err(_) | Ok(Source::Query)),
            Action::AlterTable(alter) => alter.clauses.is_ok(),
            _ => true,
        }
    }

    /// The names whose definition it may change, in the form that `Catalog::mark_unknown` takes. An empty table name
    /// means the database, and an empty database name means everything.
    pub fn touched(&self) -> Vec<TableName> {
        match &*self.action {
            Action::AlterDatabase {
                encoding: Ok(encoding),
                ..
            } if *encoding == Encoding::default() => Vec::new(),
            Action::CreateDatabase { name, .. }
            | Action::AlterDatabase { name, .. }
            | Action::DropDatabase(name) => {
                vec![TableName::new(name, "")]
            }
            Action::CreateTable { name, .. } => vec![name.clone()],
            Action::AlterTable(alter) => {
                let changed = !alter.keeps_definition() || alter.rename_to.is_some();
                let others = [&alter.rename_to, &alter.splits_off, &alter.absorbs];
                let own = changed.then_some(&alter.name).into_iter();
                own.chain(others.into_iter().flatten()).cloned().collect()
            }
            Action::DropTables(names) => names.clone(),
            Action::RenameTables { pairs, .. } => pairs
                .iter()
                .flat_map(|(from, to)| [from, to])
                .cloned()
                .collect(),
            Action::Truncate(_) => Vec::new(),
            Action::Unreadable(_) => vec![TableName::new("", "")],
        }
    }

    /// Those of `touched` that may mean another table afterwards, or none.
    pub fn replaced(&self) -> Vec<TableName> {
        match &*self.action {
            Action::AlterTable(alter) if alter.rename_to.is_none() => Vec::new(),
            Action::AlterDatabase { .. } => Vec::new(),
            _ if self.keeps_existing() => Vec::new(),
            _ => self.touched(),
        }
    }

    /// The table whose definition a CREATE TABLE ... LIKE copies.
    pub fn model(&self) -> Option<&TableName> {
        match &*self.action {
            Action::CreateTable {
                source: Ok(Source::Like(model)),
                ..
            } => Some(model),
            _ => None,
        }
    }

    /// The table that it fills with rows that are not in the log.
    pub fn fills(&self) -> Option<&TableName> {
        match &*self.action {
            Action::CreateTable {
                name,
                source: Ok(Source::Query),
                ..
            } => Some(name),
            _ => None,
        }
    }

    /// Call this if the event has an XID, which MySQL 8 gives only to DDL that changed something. It shows that a
    /// CREATE ... IF NOT EXISTS did create its object.
    pub fn note_committed(&mut self) {
        if let Action::CreateDatabase { existing, .. } | Action::CreateTable { existing, .. } =
            &mut *self.action
        {
            *existing = Existing::Gone;
        }
    }

    /// Call this if the event has an error code. A failed statement is logged only if it did part of its work.
    pub fn note_failed(&mut self) {
        match &mut *self.action {
            // MariaDB's CREATE OR REPLACE failed after it dropped the old table.
            Action::CreateTable { name, .. } => {
                *self.action = Action::DropTables(vec![name.clone()]);
                self.kind = StatementKind::DropTable;
                self.facts = DdlFacts::default();
            }
            Action::AlterTable(alter) if !alter.keeps_definition() => {
                alter.clauses = Err(
                    "an ALTER of it was logged with an error, and may have done part of its work"
                        .into(),
                );
            }
            _ => {}
        }
    }

    pub fn server_collation(&self) -> Option<&Collation> {
        self.dialect.server_collation.as_ref()
    }

    /// MariaDB logs IF NOT EXISTS only when it creates the table; MySQL logs it either way.
    pub fn may_have_done_nothing(&self) -> bool {
        self.keeps_existing() && !self.dialect.is_mariadb()
    }

    /// Whether it is a CREATE ... IF NOT EXISTS, which never changes what is already there.
    pub fn keeps_existing(&self) -> bool {
        match *self.action {
            Action::CreateDatabase { existing, .. } | Action::CreateTable { existing, .. } => {
                existing == Existing::Kept
            }
            _ => false,
        }
    }
}

/// Reads the text of a query event, which is in the client's character set.
pub fn parse(sql: &[u8], session: &Session<'_>) -> Parsed {
    let is_server_text = is_written_by_server(sql);
    let session = &if is_server_text {
        session.for_server_text()
    } else {
        *session
    };
    let charset = session.client_charset();
    let mut parser = Parser::new(sql, session, charset.unwrap_or(Charset::Latin1));
    parser.is_server_text = is_server_text;
    let start = parser;
    let mut parsed = parser.statement();
    if let Parsed::Ddl(ddl) = &mut parsed {
        if charset.is_none() && !sql.is_ascii() {
            *ddl.action = Action::Unreadable(
                "DDL was sent in a character set that towpath does not know".into(),
            );
        }
        if !ddl.is_understood() {
            ddl.facts = start.possible_facts(ddl.kind);
        }
    }
    parsed
}

/// Reads a `COLUMN_TYPE` of `information_schema`.
pub(super) fn parse_type(text: &[u8], session: &Session<'_>) -> Result<TypeSpec> {
    let mut parser = Parser::new(text, session, Charset::Utf8mb4);
    let mut data_type = parser.data_type()?;
    while parser.type_attribute(&mut data_type)? {}
    parser.expect_end()?;
    Ok(data_type)
}

/// Reads a `COLUMN_DEFAULT` that is written as SQL.
pub(super) fn parse_default(text: &[u8], session: &Session<'_>) -> Option<DefaultSpec> {
    let mut parser = Parser::new(text, session, Charset::Utf8mb4);
    match parser.default_value() {
        Ok(default) if parser.at_end() => default,
        _ => Some(DefaultSpec::Expression),
    }
}
