//! Table definitions. Their serde form is a stored format: add optional fields, but never change existing ones.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Charset;

/// The key that Alibaba RDS gives to a table without one. Such a key also gets this name if the log has no names.
pub const RDS_KEY_NAME: &str = "__#alibaba_rds_row_id#__";
/// The second is that of PolarDB-X.
pub const HIDDEN_KEY_NAMES: [&str; 2] = [RDS_KEY_NAME, "_drds_implicit_id_"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    pub database: String,
    /// Empty where a statement is about the database itself.
    pub table: String,
}

impl TableName {
    /// Each name that DATABASE.TABLE can mean, since either part may contain dots.
    pub fn readings(text: &str) -> impl Iterator<Item = Self> {
        let splits = text.match_indices('.');
        splits.map(|(at, _)| Self::new(&text[..at], &text[at + 1..]))
    }

    pub fn new(database: impl Into<String>, table: impl Into<String>) -> Self {
        Self {
            database: database.into(),
            table: table.into(),
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub name: TableName,
    /// The columns that `information_schema.columns` lists, in order. That includes invisible columns, but not the
    /// server's hidden ones.
    pub columns: Vec<Column>,
    /// Every index, since later DDL drops them by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Index>,
    /// The default for columns added later.
    pub collation: Collation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub versioning: Option<Versioning>,
    /// The catalog stores it apart from the definition.
    #[serde(skip)]
    pub lineage: Option<Arc<Lineage>>,
}

/// The names that a table and its columns have had.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lineage {
    /// Its former names, and the names of the tables that it is a copy of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<TableName>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<ColumnLineage>,
    /// The names of dropped columns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
    /// While the table has no known definition: the columns of the last one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub last_columns: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnLineage {
    pub name: String,
    /// Oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former: Vec<String>,
    /// The names of columns that disappeared when this one appeared, without DDL to show whether they are the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub possible: Vec<String>,
}

impl Table {
    /// A table without columns or indexes.
    pub fn empty(name: TableName, collation: Collation) -> Self {
        Self {
            name,
            columns: Vec::new(),
            indexes: Vec::new(),
            collation,
            versioning: None,
            lineage: None,
        }
    }

    /// Unlike `==`, this ignores the names that the two have had.
    pub fn has_same_definition(&self, other: &Self) -> bool {
        let Self {
            name,
            columns,
            indexes,
            collation,
            versioning,
            lineage: _,
        } = other;
        (
            &self.name,
            &self.columns,
            &self.indexes,
            &self.collation,
            &self.versioning,
        ) == (name, columns, indexes, collation, versioning)
    }

    /// Column names are compared as the server does, ignoring case.
    pub fn column_index(&self, name: &str) -> Option<usize> {
        self.columns
            .iter()
            .position(|column| same_name(&column.name, name))
    }

    /// Positions of the primary key's columns in key order; empty without one.
    pub fn primary_key(&self) -> Vec<usize> {
        let key = self.primary_index().and_then(|it| self.index_columns(it));
        key.unwrap_or_default()
    }

    pub fn primary_index(&self) -> Option<&Index> {
        self.indexes.iter().find(|it| it.kind == IndexKind::Primary)
    }

    /// The primary key and the unique indexes.
    pub fn unique_indexes(&self) -> impl Iterator<Item = &Index> {
        self.indexes.iter().filter(|it| it.kind != IndexKind::Other)
    }

    /// The substitute for a primary key: the first unique index on plain columns that cannot be NULL.
    pub fn unique_key(&self) -> Option<Vec<usize>> {
        let indexes = self.indexes.iter();
        indexes
            .filter(|index| index.kind == IndexKind::Unique)
            .filter_map(|index| self.index_columns(index))
            .find(|key| key.iter().all(|at| !self.columns[*at].nullable))
    }

    /// Positions of an index's columns in key order; `None` if a part is an expression or a hidden column.
    pub fn index_columns(&self, index: &Index) -> Option<Vec<usize>> {
        let position = |part: &Option<String>| self.column_index(part.as_deref()?);
        index.parts.iter().map(position).collect()
    }
}

/// Whether two column, index or savepoint names are the same to the server.
pub fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    a.chars()
        .flat_map(char::to_lowercase)
        .eq(b.chars().flat_map(char::to_lowercase))
}

/// MariaDB's system versioning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Versioning {
    /// `row_start` and `row_end` are in the log, but not in `Table::columns`.
    Implicit,
    Explicit {
        row_start: String,
        row_end: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Collation {
    pub charset: Charset,
    pub name: String,
}

impl Collation {
    pub fn binary() -> Self {
        Self {
            charset: Charset::Binary,
            name: "binary".into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Index {
    pub name: String,
    pub kind: IndexKind,
    /// Column names in key order; `None` for an expression.
    pub parts: Vec<Option<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IndexKind {
    Primary,
    Unique,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
    /// The type as the server shows it in `COLUMN_TYPE`: `int(10) unsigned`, `enum('a','b')`.
    pub declared: String,
    /// The first number in `declared`: characters, bytes, bits, precision, display width or dimensions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
    /// The scale of DECIMAL, FLOAT and DOUBLE, or the fraction digits of a temporal type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<u8>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub unsigned: bool,
    /// The members of an ENUM or SET.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Present for CHAR, VARCHAR, the TEXT types, ENUM and SET.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collation: Option<Collation>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub nullable: bool,
    /// `None` also means DEFAULT NULL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<ColumnDefault>,
    #[serde(default, skip_serializing_if = "is_false")]
    pub auto_increment: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub on_update_now: bool,
    #[serde(default, skip_serializing_if = "is_false")]
    pub generated: bool,
    /// Left out of `SELECT *`, but not out of the log.
    #[serde(default, skip_serializing_if = "is_false")]
    pub invisible: bool,
}

impl Column {
    /// A nullable column with no attributes.
    pub fn new(name: impl Into<String>, kind: ColumnKind, declared: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind,
            declared: declared.into(),
            length: None,
            scale: None,
            unsigned: false,
            labels: Vec::new(),
            collation: None,
            nullable: true,
            default: None,
            auto_increment: false,
            on_update_now: false,
            generated: false,
            invisible: false,
        }
    }

    pub fn charset(&self) -> Option<Charset> {
        self.collation.as_ref().map(|collation| collation.charset)
    }

    /// The most bytes that one character takes.
    pub fn max_char_bytes(&self) -> u32 {
        self.charset().map_or(1, Charset::max_char_bytes)
    }

    /// What comes before `text` or `blob` in the type's name, such as `medium`.
    pub fn size_prefix(&self) -> &str {
        let name = self.type_name();
        name.trim_end_matches("text").trim_end_matches("blob")
    }

    /// The lower-case type name without arguments or attributes: `int`, `mediumtext`, `point`.
    pub fn type_name(&self) -> &str {
        self.declared.split(['(', ' ']).next().unwrap_or_default()
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnDefault {
    /// The value as text, unquoted. BIT is a decimal number; bytes map one to one onto U+0000..U+00FF.
    Literal(String),
    CurrentTimestamp,
    Expression,
}

/// A type after synonyms are resolved. Sizes of TEXT and BLOB, and spatial subtypes, show in `Column::declared`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnKind {
    TinyInt,
    SmallInt,
    MediumInt,
    Int,
    BigInt,
    Decimal,
    Float,
    Double,
    Bit,
    Char,
    VarChar,
    /// Also MariaDB's JSON, which is LONGTEXT.
    Text,
    Binary,
    VarBinary,
    Blob,
    Enum,
    Set,
    Json,
    Geometry,
    Vector,
    Date,
    Time,
    DateTime,
    Timestamp,
    Year,
    Uuid,
    Inet4,
    Inet6,
}

/// Whether two indexes have the same columns in the same order.
pub fn same_parts(a: &[Option<String>], b: &[Option<String>]) -> bool {
    let is_same = |pair: (&Option<String>, &Option<String>)| match pair {
        (Some(a), Some(b)) => same_name(a, b),
        (a, b) => a == b,
    };
    a.len() == b.len() && a.iter().zip(b).all(is_same)
}
