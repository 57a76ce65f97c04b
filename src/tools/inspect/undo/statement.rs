//! The statement that takes back one changed row.
//!
//! It changes one row, or none if the row is no longer as the change left it. A column's own `=` ignores case, trailing
//! spaces and more, so strings are compared as bytes. Indexed ones are also compared with `=`, which can use the index.

use sha2::{Digest, Sha256};

use super::children::ChildKey;
use super::mark::Mark;
use super::{document, literal};
use crate::mysql::Objects;
use towpath_core::binlog::{DecodeError, Result, text_charset};
use towpath_core::format::same_value;
use towpath_core::model::sql::{hex_digits, quote_name, quote_table};
use towpath_core::model::{Change, ColumnKind, ServerVersion, Table, Value};

/// A longer string is compared by its hash, and no index holds the whole of it.
const MAX_COMPARED_BYTES: usize = 3072;
const MAX_KEY_CHARS: usize = 200;

pub struct Statement {
    pub sql: String,
    /// The row before and after its change. The script sets them if the statement misses.
    pub marks: Vec<Mark>,
}

pub struct TableSql {
    table: Table,
    version: ServerVersion,
    quoted: String,
    names: Vec<String>,
    /// The columns that the server does not compute.
    written: Vec<usize>,
    key: Vec<usize>,
    /// Whether `key` tells the rows apart in every image. Otherwise only all their values do.
    has_written_key: bool,
    children: Vec<ChildKey>,
    /// The columns by which the server can find a row.
    indexed: Vec<usize>,
    /// MariaDB has no ON DUPLICATE KEY for a key WITHOUT OVERLAPS, so a conflict there is an error.
    may_have_period_key: bool,
}

impl TableSql {
    pub fn new(table: &Table, version: ServerVersion, objects: &Objects) -> Self {
        let primary = Some(table.primary_key()).filter(|key| !key.is_empty());
        let key = primary.or_else(|| table.unique_key()).unwrap_or_default();
        let parts = table
            .indexes
            .iter()
            .flat_map(|index| &index.parts)
            .flatten();
        let is_written = |at: &usize| !table.columns[*at].generated;
        Self {
            quoted: quote_table(&table.name),
            names: table
                .columns
                .iter()
                .map(|it| quote_name(&it.name))
                .collect(),
            written: (0..table.columns.len()).filter(is_written).collect(),
            indexed: match key.is_empty() {
                true => (parts
                    .filter_map(|it| table.column_index(it))
                    .filter(is_written))
                .collect(),
                false => key.clone(),
            },
            has_written_key: !key.is_empty() && key.iter().all(is_written),
            children: ChildKey::all_of(table, objects),
            key,
            may_have_period_key: version.is_mariadb() && may_have_period_key(table),
            table: table.clone(),
            version,
        }
    }

    /// The name of a column that an image lacks.
    pub fn missing_column(&self, change: Change<'_>) -> Option<&str> {
        let (before, after) = change.images();
        let lacks = |at: &&usize| {
            before
                .into_iter()
                .chain(after)
                .any(|row| row[**at].is_absent())
        };
        Some(&self.table.columns[*self.written.iter().find(lacks)?].name)
    }

    /// `None` for an update that changed no value.
    pub fn undo(&self, change: Change<'_>, checks_foreign_keys: bool) -> Result<Option<Statement>> {
        let (before, after) = change.images();
        let marks = after.into_iter().chain(before).map(|row| self.mark(row));
        let mut marks = marks.collect::<Result<Vec<_>>>()?;
        marks.dedup();
        // Without a key, another row with the old values is not in the way.
        let guards = match self.has_written_key {
            true => marks.len(),
            false => usize::from(after.is_some()),
        };
        let mut terms = Vec::from_iter(after.map(|row| self.condition(row)).transpose()?);
        terms.extend(marks[..guards].iter().map(Mark::is_unset));
        let table = &self.quoted;
        let sql = match change {
            Change::Insert { after } => {
                for key in self.children.iter().filter(|_| checks_foreign_keys) {
                    terms.push(key.is_unused(&self.table, after)?);
                }
                format!("DELETE FROM {table} WHERE {} LIMIT 1", terms.join(" AND "))
            }
            Change::Update { before, after } => {
                let Some(values) = self.assignments(before, after)? else {
                    return Ok(None);
                };
                let condition = terms.join(" AND ");
                format!("UPDATE {table} SET {values} WHERE {condition} LIMIT 1")
            }
            Change::Delete { before } => self.insert(before, terms.first())?,
        };
        Ok(Some(Statement { sql, marks }))
    }

    fn assignments(&self, before: &[Value<'_>], after: &[Value<'_>]) -> Result<Option<String>> {
        let has_changed = |at: &usize| !same_value(&before[*at], &after[*at]);
        if !self.written.iter().any(has_changed) {
            return Ok(None);
        }
        // ON UPDATE would put the current time into a column that is not set.
        let is_set = |at: &&usize| {
            let kind = self.table.columns[**at].kind;
            has_changed(at) || matches!(kind, ColumnKind::Timestamp | ColumnKind::DateTime)
        };
        let assign = |at: &usize| {
            Ok(format!(
                "{} = {}",
                self.names[*at],
                self.value(before, *at)?
            ))
        };
        let values = self.written.iter().filter(is_set).map(assign);
        Ok(Some(values.collect::<Result<Vec<_>>>()?.join(", ")))
    }

    fn insert(&self, row: &[Value<'_>], guard: Option<&String>) -> Result<String> {
        // An empty geometry is the column's default, which a SELECT cannot name.
        let given = (self.written.iter()).filter(|at| !matches!(row[**at], Value::Geometry([])));
        let names = Vec::from_iter(given.clone().map(|at| self.names[*at].as_str()));
        let values = given.map(|at| self.value(row, *at));
        let values = values.collect::<Result<Vec<_>>>()?.join(", ");
        let source = match guard {
            Some(guard) => format!("SELECT {values} FROM DUAL WHERE {guard}"),
            None => format!("VALUES ({values})"),
        };
        // A later row with the same key stays as it is.
        let keep = (names.first().filter(|_| !self.may_have_period_key))
            .map(|it| format!(" ON DUPLICATE KEY UPDATE {it} = {it}"));
        let (table, names, keep) = (&self.quoted, names.join(", "), keep.unwrap_or_default());
        Ok(format!("INSERT INTO {table} ({names}) {source}{keep}"))
    }

    fn mark(&self, row: &[Value<'_>]) -> Result<Mark> {
        let columns = match self.has_written_key {
            true => &self.key,
            false => &self.written,
        };
        let mut identity = self.quoted.clone();
        for &at in columns {
            identity.push(',');
            identity += &literal::stored(row[at], &self.table.columns[at])?;
        }
        Ok(Mark::of(&identity))
    }

    /// Names a row for a person, as in `shop.orders id=7`.
    pub fn describe(&self, row: &[Value<'_>]) -> String {
        let mut text = self.table.name.to_string();
        for &at in &self.key {
            let value = self.value(row, at).unwrap_or_default();
            let value = value.trim_start_matches("_binary").trim_matches('\'');
            text += &format!(" {}={value:.MAX_KEY_CHARS$}", self.table.columns[at].name);
        }
        text
    }

    fn value(&self, row: &[Value<'_>], at: usize) -> Result<String> {
        let column = &self.table.columns[at];
        let value = match row[at] {
            Value::Json(binary) => document::exact(binary, self.version),
            other => literal::stored(other, column),
        };
        value.map_err(|why| DecodeError::new(format!("column {:?}: {why}", column.name)))
    }

    fn condition(&self, row: &[Value<'_>]) -> Result<String> {
        let others = self.written.iter().filter(|at| !self.key.contains(at));
        let known = self
            .key
            .iter()
            .chain(others)
            .filter(|at| !row[**at].is_absent());
        let terms: Vec<_> = known.map(|at| self.term(row, *at)).collect::<Result<_>>()?;
        Ok(match terms.is_empty() {
            true => "TRUE".into(),
            false => terms.join(" AND "),
        })
    }

    fn term(&self, row: &[Value<'_>], at: usize) -> Result<String> {
        let (name, column) = (&self.names[at], &self.table.columns[at]);
        let as_bytes = || format!("CAST({name} AS BINARY)");
        Ok(match row[at] {
            Value::Null => format!("{name} IS NULL"),
            Value::Bytes(bytes) | Value::Geometry(bytes) | Value::Vector(bytes)
                if bytes.len() > MAX_COMPARED_BYTES =>
            {
                format!(
                    "SHA2({}, 256) = '{}'",
                    as_bytes(),
                    hex_digits(&Sha256::digest(bytes))
                )
            }
            Value::Geometry(bytes) | Value::Vector(bytes) => {
                format!("{} = {}", as_bytes(), literal::string(bytes, None))
            }
            Value::Bytes(_) if text_charset(column).is_some() => {
                let value = self.value(row, at)?;
                match self.indexed.contains(&at) {
                    true => format!("{name} = {value} AND {} = {value}", as_bytes()),
                    false => format!("{} = {value}", as_bytes()),
                }
            }
            // The server prints both documents. As JSON, 1 would equal 1.0.
            Value::Json(binary) => {
                let document = document::printing_alike(binary)?;
                format!("{} = CAST({document} AS BINARY)", as_bytes())
            }
            // The server compares a SET as a double, or as a signed number.
            Value::Set(_) => format!("CAST({name} AS UNSIGNED) = {}", self.value(row, at)?),
            _ => format!("{name} = {}", self.value(row, at)?),
        })
    }
}

/// A definition has such a key as one with the period's two columns.
fn may_have_period_key(table: &Table) -> bool {
    use ColumnKind::{Date, DateTime, Timestamp};
    let is_time = |at: &usize| {
        let column = &table.columns[*at];
        matches!(column.kind, Date | DateTime | Timestamp) && !column.generated
    };
    let mut keys = table
        .unique_indexes()
        .filter_map(|it| table.index_columns(it));
    keys.any(|key| key.iter().filter(|at| is_time(at)).count() >= 2)
}
