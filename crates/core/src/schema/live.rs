//! Reads the current catalog from `information_schema`, in a fixed number of queries.
//!
//! The queries neither join nor sort, because older servers do both slowly and ignore the case of table names.

use std::collections::HashMap;
use std::sync::Arc;

use super::apply::{column_default, sort_indexes, typed_column};
use super::catalog::Catalog;
use super::charset::collation_by_name;
use super::ddl::ast::{DefaultSpec, Literal, Result};
use super::ddl::{parse_default, parse_type};
pub use super::live_answer::{Answer, MalformedAnswer};
use super::live_answer::{BUCKETS, Field, rows};
use super::live_defaults;
use super::session::Session;
use crate::model::{
    Charset, Collation, Column, ColumnKind, Index, IndexKind, ServerVersion, Table, TableName,
    Versioning, same_name,
};

/// MariaDB's mark on a temporal column in the old format. We drop it, because the log also shows the format and any
/// rebuild removes the mark.
const OLD_FORMAT_MARK: &str = " /* mariadb-5.3 */";

/// Run this first on each connection that runs one of the `queries`.
pub fn preparation(version: ServerVersion) -> Option<&'static str> {
    let may_hide_keys = version.is_mysql_since(80_030);
    may_hide_keys.then_some("SET SESSION show_gipk_in_create_table_and_information_schema = ON")
}

/// The queries for databases, tables, columns and indexes. They need utf8mb4 connections.
pub fn queries(version: ServerVersion) -> [String; 4] {
    let select = |columns: &str, from: &str, schema: &str| {
        format!(
            "SELECT {schema}, {columns} FROM information_schema.{from} WHERE {schema} NOT IN ('information_schema', 'performance_schema', 'sys')"
        )
    };
    let system_time = if version.is_mariadb() {
        "generation_expression"
    } else {
        "NULL"
    };
    let columns = format!(
        "table_name, ordinal_position, column_name, column_type, collation_name, is_nullable, column_default, extra, {system_time}"
    );
    [
        select("default_collation_name", "schemata", "schema_name"),
        select(
            "table_name, table_type, table_collation",
            "tables",
            "table_schema",
        ),
        select(&columns, "columns", "table_schema"),
        select(
            "table_name, index_name, non_unique, seq_in_index, column_name",
            "statistics",
            "table_schema",
        ),
    ]
}

/// Takes the answers to `queries`. A table that cannot be read becomes unknown. Also returns the tables whose defaults
/// need `live_defaults`.
pub fn build(
    version: ServerVersion,
    lower_case_table_names: u8,
    [mut databases, mut tables, mut columns, mut indexes]: [Answer; 4],
) -> Result<(Catalog, Vec<TableName>), MalformedAnswer> {
    let (mut catalog, mut doubtful) = (Catalog::new(lower_case_table_names), Vec::new());
    for bucket in 0..BUCKETS {
        for [name, collation] in rows(&databases.take(bucket))? {
            match collation_by_name(text(collation)) {
                Some(collation) => catalog.set_database_collation(text(name), collation),
                None => catalog.mark_unknown(&TableName::new(text(name), ""), ""),
            }
        }
        let (columns, indexes) = (columns.take(bucket), indexes.take(bucket));
        let (mut columns, mut indexes) = (by_table::<10>(&columns)?, by_table::<6>(&indexes)?);
        let tables = tables.take(bucket);
        let mut reader = Reader {
            session: Session::new(version),
            types: HashMap::new(),
        };
        for [database, table, kind, collation] in rows(&tables)? {
            if text(kind).ends_with("VIEW") || text(kind) == "TEMPORARY" {
                continue;
            }
            let name = TableName::new(text(database), text(table));
            let columns = columns.remove(&(database, table)).unwrap_or_default();
            let indexes = indexes.remove(&(database, table)).unwrap_or_default();
            match reader.table(name.clone(), text(kind), text(collation), columns, indexes) {
                Ok(table) => {
                    doubtful.extend(live_defaults::query(&table).map(|_| name));
                    catalog.insert(Arc::new(table))
                }
                Err(why) => catalog.mark_unknown(&name, &why),
            }
        }
    }
    Ok((catalog.with_linked_copies().unwrap_or(catalog), doubtful))
}

type Groups<'a, const N: usize> = HashMap<(Field<'a>, Field<'a>), Vec<[Field<'a>; N]>>;

fn text(field: Field<'_>) -> &str {
    field
        .and_then(|bytes| str::from_utf8(bytes).ok())
        .unwrap_or_default()
}

fn number(field: Field<'_>) -> usize {
    text(field).parse().unwrap_or(0)
}

fn by_table<const N: usize>(bucket: &[u8]) -> Result<Groups<'_, N>, MalformedAnswer> {
    let mut groups = Groups::new();
    for row in rows::<N>(bucket)? {
        let [database, table, ..] = *row.as_slice() else {
            return Err(MalformedAnswer);
        };
        groups.entry((database, table)).or_default().push(row);
    }
    Ok(groups)
}

fn known_collation(name: &str) -> Result<Collation> {
    collation_by_name(name).ok_or_else(|| {
        format!("information_schema gives it the collation {name:?}, which towpath does not know")
    })
}

struct Reader<'a> {
    session: Session<'static>,
    /// A cache keyed by `COLUMN_TYPE` and collation, because most columns share a few types.
    types: HashMap<(Field<'a>, Field<'a>), Column>,
}

impl<'a> Reader<'a> {
    fn table(
        &mut self,
        name: TableName,
        kind: &str,
        collation: &str,
        mut rows: Vec<[Field<'a>; 10]>,
        indexes: Vec<[Field<'_>; 6]>,
    ) -> Result<Table> {
        rows.sort_by_key(|[_, _, position, ..]| number(*position));
        let positions = rows.iter().map(|[_, _, position, ..]| number(*position));
        if rows.is_empty() || !positions.eq(1..=rows.len()) {
            return Err("information_schema does not list all its columns; the account needs SELECT on the whole table".into());
        }
        let system_time = |which: &str| {
            let [_, _, _, name, ..] = rows
                .iter()
                .find(|[.., expression]| text(*expression) == which)?;
            Some(text(*name).to_owned())
        };
        let versioning = match (system_time("ROW START"), system_time("ROW END")) {
            (Some(row_start), Some(row_end)) => Some(Versioning::Explicit { row_start, row_end }),
            _ => (kind == "SYSTEM VERSIONED").then_some(Versioning::Implicit),
        };
        let columns: Vec<Column> = rows
            .iter()
            .map(|row| self.column(*row))
            .collect::<Result<_, _>>()?;
        Ok(Table {
            name,
            indexes: read_indexes(indexes, &columns),
            columns,
            collation: known_collation(collation)?,
            versioning,
            lineage: None,
        })
    }

    fn column(&mut self, row: [Field<'a>; 10]) -> Result<Column> {
        let [.., name, declared, collation, nullable, default, extra, _] = row;
        let mut column = match self.types.get(&(declared, collation)) {
            Some(column) => column.clone(),
            None => {
                let column = self.typed(declared.unwrap_or_default(), text(collation))?;
                self.types.insert((declared, collation), column.clone());
                column
            }
        };
        let extras = || text(extra).split([' ', ',']);
        let has = |word: &str| extras().any(|other| other.eq_ignore_ascii_case(word));
        column.name = text(name).to_owned();
        column.nullable = text(nullable) == "YES";
        column.auto_increment = has("auto_increment");
        column.on_update_now = has("update");
        column.generated = has("GENERATED");
        column.invisible = has("INVISIBLE");
        let default = match default {
            _ if column.generated || column.auto_increment => None,
            Some(default) => self.default(default, &column, has("DEFAULT_GENERATED")),
            // MySQL loses the text of an expression that CREATE ... SELECT copies to a TEXT or BLOB.
            None => has("DEFAULT_GENERATED").then_some(DefaultSpec::Expression),
        };
        column.default = default.map(|default| column_default(&default, &column));
        Ok(column)
    }

    fn typed(&self, declared: &[u8], collation: &str) -> Result<Column> {
        let type_text = String::from_utf8_lossy(declared);
        let spec = parse_type(declared, &self.session)
            .map_err(|_| format!("towpath does not know its column type {type_text:?}"))?;
        let collation = match collation {
            "" => Collation::binary(),
            name => known_collation(name)?,
        };
        let mut column = typed_column("", &spec, Some(collation), &self.session.dialect())?;
        column.declared = type_text
            .strip_suffix(OLD_FORMAT_MARK)
            .unwrap_or(&type_text)
            .to_owned();
        Ok(column)
    }

    /// MariaDB writes every default as SQL. MySQL writes the bare value, except for bits and, from 8.0, bytes.
    fn default(&self, default: &[u8], column: &Column, is_expression: bool) -> Option<DefaultSpec> {
        let version = self.session.version;
        let kind = column.kind;
        let holds_bytes = matches!(kind, ColumnKind::Binary | ColumnKind::VarBinary)
            || column.charset() == Some(Charset::Binary);
        let is_hex = version.number >= 80_000 && holds_bytes;
        if version.is_mariadb() {
            parse_default(default, &self.session)
        } else if matches!(kind, ColumnKind::Timestamp | ColumnKind::DateTime)
            && default.starts_with(b"CURRENT_TIMESTAMP")
        {
            Some(DefaultSpec::Now)
        } else if is_expression {
            Some(DefaultSpec::Expression)
        } else if is_hex && default == b"0x" {
            Some(DefaultSpec::Literal(Literal::Bytes(Vec::new())))
        } else if kind == ColumnKind::Bit || is_hex && default.starts_with(b"0x") {
            parse_default(default, &self.session)
        } else {
            let text = String::from_utf8_lossy(default).into_owned();
            Some(DefaultSpec::Literal(Literal::Text {
                text,
                bytes: default.to_vec(),
            }))
        }
    }
}

fn read_indexes(mut rows: Vec<[Field<'_>; 6]>, columns: &[Column]) -> Vec<Index> {
    rows.sort_by_key(|[_, _, name, _, position, _]| (*name, number(*position)));
    let mut indexes = Vec::new();
    for parts in rows.chunk_by(|[_, _, a, ..], [_, _, b, ..]| a == b) {
        let Some([_, _, name, non_unique, ..]) = parts.first() else {
            continue;
        };
        let kind = match (text(*name), number(*non_unique)) {
            ("PRIMARY", _) => IndexKind::Primary,
            (_, 0) => IndexKind::Unique,
            _ => IndexKind::Other,
        };
        // A name that is not a listed column is the hidden `row_end` of a system-versioned table.
        let listed = |name: &str| {
            let column = columns.iter().find(|it| same_name(&it.name, name))?;
            Some(Some(column.name.clone()))
        };
        let parts = parts
            .iter()
            .filter_map(|[.., column]| column.map_or(Some(None), |_| listed(text(*column))));
        indexes.push(Index {
            name: text(*name).to_owned(),
            kind,
            parts: parts.collect(),
        });
    }
    sort_indexes(&mut indexes);
    indexes
}
