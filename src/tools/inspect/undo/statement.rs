//! The statement that takes back one changed row.
//!
//! It changes one row, or none if the row is no longer as the change left it. A column's own `=` ignores case, trailing
//! spaces and more, so strings are compared as bytes. Indexed ones are also compared with `=`, which can use the index.

use sha2::{Digest, Sha256};

use super::{document, literal};
use towpath_core::binlog::{DecodeError, Result, text_charset};
use towpath_core::model::sql::{hex_digits, quote_name, quote_table};
use towpath_core::model::{Change, ColumnKind, ServerVersion, Table, Value};

/// A longer string is compared by its hash, and no index holds the whole of it.
const MAX_COMPARED_BYTES: usize = 3072;
const MAX_KEY_CHARS: usize = 200;

pub struct TableSql {
    table: Table,
    version: ServerVersion,
    quoted: String,
    names: Vec<String>,
    /// The columns that the server does not compute.
    written: Vec<usize>,
    key: Vec<usize>,
    /// The columns by which the server can find a row.
    indexed: Vec<usize>,
    /// MariaDB has no ON DUPLICATE KEY for a key WITHOUT OVERLAPS, so a conflict there is an error.
    may_have_period_key: bool,
}

impl TableSql {
    pub fn new(table: &Table, version: ServerVersion) -> Self {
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
    pub fn undo(&self, change: Change<'_>) -> Result<Option<String>> {
        let table = &self.quoted;
        Ok(Some(match change {
            Change::Insert { after } => {
                format!(
                    "DELETE FROM {table} WHERE {} LIMIT 1",
                    self.condition(after)?
                )
            }
            Change::Update { before, after } => {
                let has_changed = |at: &usize| !is_same(before[*at], after[*at]);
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
                let values: Vec<_> = self
                    .written
                    .iter()
                    .filter(is_set)
                    .map(assign)
                    .collect::<Result<_>>()?;
                let (values, condition) = (values.join(", "), self.condition(after)?);
                format!("UPDATE {table} SET {values} WHERE {condition} LIMIT 1")
            }
            Change::Delete { before } => {
                let names = Vec::from_iter(self.written.iter().map(|at| self.names[*at].as_str()));
                let values = self.written.iter().map(|at| self.value(before, *at));
                let values = values.collect::<Result<Vec<_>>>()?.join(", ");
                // A later row with the same key stays as it is.
                let keep = names
                    .first()
                    .filter(|_| !self.may_have_period_key)
                    .map(|it| format!(" ON DUPLICATE KEY UPDATE {it} = {it}"));
                let (names, keep) = (names.join(", "), keep.unwrap_or_default());
                format!("INSERT INTO {table} ({names}) VALUES ({values}){keep}")
            }
        }))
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

/// Unlike `==`, this tells 0 from -0.
fn is_same(a: Value<'_>, b: Value<'_>) -> bool {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::Double(a), Value::Double(b)) => a.to_bits() == b.to_bits(),
        _ => a == b,
    }
}
