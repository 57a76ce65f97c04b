//! Builds SQL fragments with bound values. No value is ever part of the SQL text.

use jiff::tz::TimeZone;

use super::table::{TargetColumn, TargetTable};
use crate::mysql::Parameter;
use towpath_core::binlog::json::{self, Typed};
use towpath_core::binlog::{Result, text_charset};
use towpath_core::format::text::value::{enum_label, set_labels, write_plain};
use towpath_core::model::{Charset, Column, ColumnKind, Value};

/// Each typed value uses two of a statement's 65,535 parameters. Further values get the type that their text implies.
const MAX_TYPED_JSON_VALUES: usize = 15_000;
const NUMBER: &str = "CAST(? AS UNSIGNED)";
const UTF8: &str = "CONVERT(? USING utf8mb4)";

#[derive(Default)]
pub struct Clause {
    pub sql: String,
    pub values: Vec<u8>,
    typed_json_values: usize,
}

impl Clause {
    pub fn text(&mut self, parts: &[&str]) {
        parts.iter().for_each(|part| self.sql.push_str(part));
    }

    pub fn clear(&mut self) {
        self.sql.clear();
        self.values.clear();
        self.typed_json_values = 0;
    }

    /// Appends `(?, ?)` with the row's values.
    pub fn tuple(&mut self, table: &TargetTable, row: &[Value<'_>]) -> Result<()> {
        self.text(&["("]);
        for (count, at) in table.written(row).enumerate() {
            self.text(&[if count == 0 { "" } else { "," }]);
            self.value(table, at, row[at])?;
        }
        for (_, value) in &table.fillers {
            self.text(&[if self.sql.ends_with('(') { "" } else { "," }, value]);
        }
        self.text(&[")"]);
        Ok(())
    }

    /// Appends a condition that matches the row by its key, or by every column if it has no key.
    pub fn condition(&mut self, table: &TargetTable, row: &[Value<'_>]) -> Result<()> {
        if table.has_key(row) {
            for (count, at) in table.key.iter().enumerate() {
                let (column, separator) =
                    (&table.columns[*at], if count == 0 { "" } else { " AND " });
                match row[*at] {
                    // The server compares a SET as a double, or as a signed number.
                    Value::Set(mask)
                        if column.has_same_members && mask >> f64::MANTISSA_DIGITS != 0 =>
                    {
                        self.text(&[separator, "CAST(", &column.quoted, " AS UNSIGNED) = "]);
                    }
                    _ => self.text(&[separator, &column.quoted, " = "]),
                }
                self.comparable(table, *at, row[*at])?;
                if column.is_coarser {
                    self.and_same_bytes(table, *at, row[*at])?;
                }
            }
            return Ok(());
        }
        self.text(&["TRUE"]);
        table
            .written(row)
            .try_for_each(|at| self.and_same(table, at, row[at]))
    }

    /// Like `condition` for a row without a key, but a column that a cascade may have set to NULL also matches NULL.
    /// Orders the rows so that an exact match comes first.
    pub fn condition_after_cascade(
        &mut self,
        table: &TargetTable,
        row: &[Value<'_>],
    ) -> Result<()> {
        let mut nulls = Vec::new();
        self.text(&["TRUE"]);
        for at in table.written(row) {
            if table.nulled_columns.contains(&at) {
                let is_null = format!("({} IS NULL)", table.columns[at].quoted);
                self.text(&[" AND (", &is_null, " OR TRUE"]);
                self.and_same(table, at, row[at])?;
                self.text(&[")"]);
                nulls.push(is_null);
            } else {
                self.and_same(table, at, row[at])?;
            }
        }
        if !nulls.is_empty() {
            self.text(&[" ORDER BY ", &nulls.join(" + ")]);
        }
        Ok(())
    }

    /// Narrows a condition on the key to a row that has the other values too. Unlike `and_same`, this has the same SQL
    /// for NULL, so that rows can share a statement.
    pub fn and_equal(&mut self, table: &TargetTable, row: &[Value<'_>]) -> Result<()> {
        use ColumnKind::{Enum, Geometry, Set, Vector};
        for at in table.written(row).filter(|at| !table.key.contains(at)) {
            let (column, kind) = (&table.columns[at], table.source.columns[at].kind);
            let cast = match kind {
                _ if column.is_json => {
                    self.and_same(table, at, row[at])?;
                    continue;
                }
                Enum | Set if column.has_same_members => Some("UNSIGNED"),
                Geometry | Vector => Some("BINARY"),
                _ => column.collation.as_ref().map(|_| "BINARY"),
            };
            match cast {
                Some(cast) => {
                    self.text(&[" AND CAST(", &column.quoted, " AS ", cast, ") <=> CAST("])
                }
                None => self.text(&[" AND ", &column.quoted, " <=> "]),
            }
            match cast {
                Some("BINARY") => self.comparable(table, at, row[at])?,
                _ => self.value(table, at, row[at])?,
            }
            cast.inspect(|cast| self.text(&[" AS ", cast, ")"]));
        }
        Ok(())
    }

    fn and_same(&mut self, table: &TargetTable, at: usize, value: Value<'_>) -> Result<()> {
        const LONGEST_INDEXED_BYTES: usize = 3072;
        let column = &table.columns[at];
        let name = column.quoted.as_str();
        match value {
            Value::Null => self.text(&[" AND ", name, " IS NULL"]),
            _ if column.is_json => {
                let untyped = self.typed_json_values;
                self.text(&[" AND (", name, " = CAST("]);
                self.value(table, at, value)?;
                // A copied row was written from the document's text, without typed values, so match that form too.
                if self.typed_json_values > untyped {
                    let mut text = Vec::new();
                    write_plain(&mut text, &value, &table.source.columns[at], &TimeZone::UTC)?;
                    self.text(&[" AS JSON) OR ", name, " = CAST("]);
                    self.bind(UTF8, Parameter::Bytes(&text));
                }
                self.text(&[" AS JSON))"]);
            }
            Value::Set(_) if column.has_same_members => {
                self.text(&[" AND CAST(", name, " AS UNSIGNED) = "]);
                self.value(table, at, value)?;
            }
            Value::Geometry(bytes) | Value::Vector(bytes) => {
                self.text(&[" AND CAST(", name, " AS BINARY) = "]);
                self.bind("CAST(? AS BINARY)", Parameter::Bytes(bytes));
            }
            // Comparing by collation can use an index. Comparing bytes distinguishes 'a' from 'A '.
            Value::Text(_) | Value::Bytes(_) | Value::Json(_) if column.collation.is_some() => {
                if !matches!(value, Value::Bytes(bytes) if bytes.len() > LONGEST_INDEXED_BYTES) {
                    self.text(&[" AND ", name, " = "]);
                    self.comparable(table, at, value)?;
                }
                self.and_same_bytes(table, at, value)?;
            }
            _ => {
                self.text(&[" AND ", name, " = "]);
                self.comparable(table, at, value)?;
            }
        }
        Ok(())
    }

    fn and_same_bytes(&mut self, table: &TargetTable, at: usize, value: Value<'_>) -> Result<()> {
        let name = &table.columns[at].quoted;
        self.text(&[" AND CAST(", name, " AS BINARY) = CAST("]);
        self.comparable(table, at, value)?;
        self.text(&[" AS BINARY)"]);
        Ok(())
    }

    /// Appends a value for a comparison. Text gets the column's collation.
    fn comparable(&mut self, table: &TargetTable, at: usize, value: Value<'_>) -> Result<()> {
        let column = &table.columns[at];
        let is_number = column.has_same_members && matches!(value, Value::Enum(_) | Value::Set(_));
        let collation = match &column.collation {
            Some(collation) if !is_number && collation.charset != Charset::Binary => collation,
            _ => return self.value(table, at, value),
        };
        self.text(&["CONVERT("]);
        self.value(table, at, value)?;
        let (charset, name) = (collation.charset.name(), collation.name.replace('`', ""));
        self.text(&[" USING ", charset, ") COLLATE `", &name, "`"]);
        Ok(())
    }

    pub fn value(&mut self, table: &TargetTable, at: usize, value: Value<'_>) -> Result<()> {
        let (source, target) = (&table.source.columns[at], &table.columns[at]);
        let mut text = Vec::new();
        match value {
            Value::Absent | Value::Null => self.null(source, target),
            Value::Int(number) => self.bind("?", Parameter::Int(number)),
            Value::UInt(number) | Value::Bit(number) => self.bind("?", Parameter::UInt(number)),
            Value::Year(year) => self.bind("?", Parameter::Int(year.into())),
            // Widening to a double is exact, so the target compares and stores the same number.
            Value::Float(number) => self.bind("?", Parameter::Double(number.into())),
            Value::Double(number) => self.bind("?", Parameter::Double(number)),
            Value::Decimal(digits) => self.bind("?", Parameter::Decimal(digits.as_bytes())),
            Value::Enum(index) if target.has_same_members => {
                self.bind(NUMBER, Parameter::UInt(index.into()))
            }
            Value::Set(mask) if target.has_same_members => self.bind(NUMBER, Parameter::UInt(mask)),
            Value::Enum(index) => self.label(enum_label(source, index).unwrap_or_default()),
            Value::Set(mask) => self.label(&set_labels(source, mask).collect::<Vec<_>>().join(",")),
            Value::Date(_) | Value::Time(_) | Value::DateTime(..) | Value::Timestamp(_) => {
                write_plain(&mut text, &value, source, &TimeZone::UTC)?;
                self.bind("?", Parameter::Bytes(&text));
            }
            Value::Text(text) => self.label(text),
            Value::Bytes(bytes) => {
                self.string(text_charset(source), target, Parameter::Bytes(bytes))
            }
            // No value means this. Without strict mode, an UPDATE stores it in place of NULL.
            Value::Geometry([]) => self.bind("?", Parameter::Null),
            Value::Geometry(bytes) | Value::Vector(bytes) => {
                self.bind("?", Parameter::Bytes(bytes))
            }
            Value::Json(document) => self.document(document, source, target)?,
        }
        Ok(())
    }

    /// Binds NULL with the same SQL as the column's other values, so that their rows can share a statement.
    fn null(&mut self, source: &Column, target: &TargetColumn) {
        use ColumnKind::*;
        match source.kind {
            Enum | Set if target.has_same_members => self.bind(NUMBER, Parameter::Null),
            Enum | Set | Json | Uuid | Inet4 | Inet6 => self.bind(UTF8, Parameter::Null),
            _ => self.string(text_charset(source), target, Parameter::Null),
        }
    }

    fn bind(&mut self, sql: &str, parameter: Parameter<'_>) {
        self.sql.push_str(sql);
        parameter.put(&mut self.values);
    }

    fn label(&mut self, text: &str) {
        self.bind(UTF8, Parameter::Bytes(text.as_bytes()));
    }

    /// Binds the bytes unchanged, and converts them only if the target column has another character set.
    fn string(&mut self, charset: Option<Charset>, target: &TargetColumn, bytes: Parameter<'_>) {
        let stored = target.collation.as_ref().map(|it| it.charset);
        match charset.filter(|charset| stored != Some(*charset)) {
            None => self.bind("?", bytes),
            Some(charset) => self.bind(&["CONVERT(? USING ", charset.name(), ")"].concat(), bytes),
        }
    }

    /// Binds a JSON document as text, then restores the values that text loses: a DECIMAL, a date, or the last digit of
    /// a double.
    fn document(&mut self, document: &[u8], source: &Column, target: &TargetColumn) -> Result<()> {
        let mut text = Vec::new();
        write_plain(&mut text, &Value::Json(document), source, &TimeZone::UTC)?;
        let mut patches = Self {
            typed_json_values: self.typed_json_values,
            ..Self::default()
        };
        if target.is_json {
            json::typed_values(document, &mut |path, typed| patches.patch(path, typed))?;
        }
        Parameter::put_owned(text, &mut self.values);
        if patches.sql.is_empty() {
            self.text(&[UTF8]);
            return Ok(());
        }
        self.text(&["JSON_SET(", UTF8]);
        self.text(&[&patches.sql, ")"]);
        self.values.extend(patches.values);
        self.typed_json_values = patches.typed_json_values;
        Ok(())
    }

    fn patch(&mut self, path: &[u8], typed: Typed<'_>) {
        if self.typed_json_values == MAX_TYPED_JSON_VALUES {
            return;
        }
        let (sql, value) = match typed {
            Typed::Double(number) => ("? * 1e0".into(), Parameter::Double(number)),
            Typed::Cast { text, sql_type } => (
                format!("CAST(CONVERT(? USING ascii) AS {sql_type})"),
                Parameter::Bytes(text),
            ),
            Typed::Binary { .. } => return,
        };
        self.typed_json_values += 1;
        self.bind(", CONVERT(? USING utf8mb4), ", Parameter::Bytes(path));
        self.bind(&sql, value);
    }
}
