//! Table definitions from a schema dump: SQL as mysqldump writes it, or as SHOW CREATE TABLE gives it.

use std::path::{Path, PathBuf};

use super::client_output::to_script;
use super::script::{Statement, split};
use crate::error_code::{Coded, ErrorCode};
use crate::text_file::{self, TextFileError};
use towpath_core::model::{Charset, Collation, ServerVersion, StatementKind, TableName};
use towpath_core::schema::{self, Catalog, Ddl, Lookup, Parsed, Session, charset};

/// Room for 100,000 tables.
const MAX_DUMP_MIB: u64 = 256;

pub struct Dump {
    path: PathBuf,
    statements: Vec<Statement>,
}

#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    #[error("--schema: {0}")]
    Unreadable(#[from] TextFileError),
    #[error("--schema: {} {}", .0.display(), .1)]
    Invalid(PathBuf, String),
}

impl Coded for DumpError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Unreadable(error) => error.code(),
            Self::Invalid(..) => ErrorCode::BadInputFile,
        }
    }
}

/// What a dump may leave unsaid.
#[derive(Clone, Copy)]
pub struct Defaults<'a> {
    /// Versioned comments and the defaults of columns depend on it.
    pub version: ServerVersion,
    pub lower_case_table_names: u8,
    /// For tables that have none otherwise.
    pub database: Option<&'a str>,
    /// It has the character sets of the databases.
    pub server: Option<&'a Catalog>,
}

impl Defaults<'_> {
    pub fn without_server(version: ServerVersion) -> Self {
        Self {
            version,
            lower_case_table_names: 0,
            database: None,
            server: None,
        }
    }
}

impl Dump {
    /// `database` applies to tables before the first USE. It overrides the one in the dump's heading.
    pub fn read(path: &Path, database: Option<&str>) -> Result<Self, DumpError> {
        let bytes = text_file::read_bytes(path, MAX_DUMP_MIB)?;
        let statements = split(&to_script(&bytes), database).map_err(|line| {
            let why = format!("ends inside the quote or comment on line {line}; dump it again");
            refuse(path, why)
        })?;
        let path = path.into();
        Ok(Self { path, statements })
    }

    pub fn catalog(self, defaults: Defaults<'_>) -> Result<Catalog, DumpError> {
        let (version, mut catalog) = (
            defaults.version,
            Catalog::new(defaults.lower_case_table_names),
        );
        let usual = charset::default_collation(Charset::Utf8mb4, version);
        for statement in &self.statements {
            let (line, sql) = (statement.line, &statement.sql);
            let database = match statement.database.as_str() {
                "" => defaults.database.unwrap_or_default(),
                named => named,
            };
            let refuse = |why| {
                let why = format!("has a statement on line {line} {why}");
                Err(refuse(&self.path, why))
            };
            let mut session = Session::new(version);
            session.default_database = database;
            if has_ansi_quotes(sql) {
                session.sql_mode = Session::ANSI_QUOTES;
            }
            let Parsed::Ddl(mut ddl) = schema::parse(sql, &session) else {
                continue;
            };
            if str::from_utf8(sql).is_err() {
                return refuse("that is not UTF-8; save the file as UTF-8");
            }
            if ddl.touched().iter().any(|name| name.database.is_empty()) {
                return refuse(match database {
                    "" => "that names no database; give it with --schema-database",
                    _ => "that cannot be read; correct or remove it",
                });
            }
            if ddl.kind() == StatementKind::CreateTable {
                ddl.note_committed();
            }
            let of_database = |name: TableName| defaults.server?.database_collation(&name.database);
            let collation = ddl.touched().pop().and_then(of_database);
            assume_collation(&mut catalog, &ddl, collation.unwrap_or(&usual));
            for target in catalog.apply(&ddl) {
                if let Lookup::Unknown(why) = catalog.table(&target.name) {
                    let (path, name) = (self.path.display(), target.name);
                    tracing::warn!("line {line} of {path} does not define {name}, because {why}");
                }
            }
        }
        if catalog.tables().next().is_none() {
            let why = "defines no table; give the SQL that `mysqldump --no-data` writes";
            return Err(refuse(&self.path, why.into()));
        }
        Ok(catalog)
    }
}

/// Gives the database of a new table a default collation if it has none, and returns the databases that it changed.
pub fn assume_collation(catalog: &mut Catalog, ddl: &Ddl, collation: &Collation) -> Vec<String> {
    let mut names = ddl.touched();
    names.retain(|name| {
        ddl.kind() == StatementKind::CreateTable
            && !name.database.is_empty()
            && catalog.database_collation(&name.database).is_none()
    });
    for name in &names {
        catalog.set_database_collation(&name.database, collation.clone());
    }
    names.into_iter().map(|name| name.database).collect()
}

fn refuse(path: &Path, why: String) -> DumpError {
    DumpError::Invalid(path.into(), why)
}

/// Whether the first quoted name is in double quotes.
fn has_ansi_quotes(sql: &[u8]) -> bool {
    let before_columns = sql.split(|byte| *byte == b'(').next().unwrap_or_default();
    before_columns.iter().find(|byte| b"`'\"".contains(byte)) == Some(&b'"')
}
