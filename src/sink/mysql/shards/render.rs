//! Writes the definitions of columns and indexes as SQL for the target.

use super::lookup::LogicalTable;
use crate::sink::mysql::settings::portable_name;
use crate::sink::mysql::{Result, TargetError};
use towpath_core::model::sql::{hex_literal, quote_name, quote_text};
use towpath_core::model::{
    Collation, Column, ColumnDefault, ColumnKind as K, Index, IndexKind, same_name, same_parts,
};
use towpath_core::schema::Outline;

pub struct Renderer<'a> {
    pub logical: &'a LogicalTable,
    /// Has what the catalog lacks, if the statement says it.
    pub outline: &'a Outline,
    /// Those that the target knows.
    pub collations: &'a [String],
}

impl Renderer<'_> {
    pub fn column(&self, column: &Column, name_in_statement: &str) -> Result<String> {
        let text = self.outline.column(name_in_statement);
        let mut parts = vec![quote_name(&column.name), declared(column)];
        parts.extend(column.collation.as_ref().map(|it| self.encoding(it)));
        if column.generated {
            parts.push(
                text.and_then(|it| it.generation.clone())
                    .ok_or_else(|| self.unknown(column))?,
            );
        } else {
            let now = now(column);
            parts.push(if column.nullable { "NULL" } else { "NOT NULL" }.into());
            let default = self.default(column, name_in_statement)?;
            parts.extend(default.map(|it| format!("DEFAULT {it}")));
            parts.extend(column.on_update_now.then(|| format!("ON UPDATE {now}")));
            parts.extend(column.auto_increment.then(|| "AUTO_INCREMENT".into()));
        }
        let comment = text.and_then(|it| it.comment.as_ref());
        parts.extend(comment.map(|it| format!("COMMENT {it}")));
        Ok(parts.join(" "))
    }

    /// What ADD COLUMN gives to existing rows.
    pub fn value_of_new_column(&self, column: &Column, name_in_statement: &str) -> Result<String> {
        let default = self.default(column, name_in_statement)?;
        Ok(default.unwrap_or_else(|| implicit_default(column).unwrap_or("NULL").into()))
    }

    fn default(&self, column: &Column, name_in_statement: &str) -> Result<Option<String>> {
        Ok(match &column.default {
            Some(ColumnDefault::Literal(value)) => Some(literal(column, value)),
            Some(ColumnDefault::CurrentTimestamp) => Some(now(column)),
            Some(ColumnDefault::Expression) => {
                let text = self.outline.column(name_in_statement);
                let sql = text.and_then(|it| it.default.as_ref());
                Some(format!("({})", sql.ok_or_else(|| self.unknown(column))?))
            }
            None => None,
        })
    }

    fn unknown(&self, column: &Column) -> TargetError {
        TargetError::Table {
            table: self.logical.target.clone(),
            problem: format!(
                "needs the column {:?} as {} has it, but the statement does not show its expression; make that change \
                 by hand",
                column.name, self.logical.shard
            ),
        }
    }

    /// A target of another flavor or version may lack the collation.
    pub fn encoding(&self, collation: &Collation) -> String {
        let name = portable_name(collation);
        match self.collations.contains(&name) {
            true => format!("COLLATE {}", quote_name(&name)),
            false => format!("CHARACTER SET {}", collation.charset.name()),
        }
    }

    /// `None` if it has an expression that the statement does not show.
    pub fn index(&self, index: &Index) -> Option<String> {
        let texts = self.outline.indexes.iter();
        let text = (texts.filter(|it| same_parts(&it.columns, &index.parts)))
            .max_by_key(|it| it.names.iter().any(|name| same_name(name, &index.name)));
        let mut parts = match text {
            Some(text) => text.parts.clone(),
            None => {
                let names = index.parts.iter().map(|it| it.as_deref().map(quote_name));
                names.collect::<Option<Vec<_>>>()?.join(",")
            }
        };
        let column = self.logical.column.as_ref();
        if let Some(column) = column.filter(|it| it.is_in_key && index.kind != IndexKind::Other) {
            parts = format!("{parts},{}", quote_name(&column.name));
        }
        let name = quote_name(&index.name);
        Some(match (index.kind, text.and_then(|it| it.method)) {
            (IndexKind::Primary, _) => format!("PRIMARY KEY ({parts})"),
            (IndexKind::Unique, _) => format!("UNIQUE KEY {name} ({parts})"),
            (IndexKind::Other, Some(method)) => format!("{method} KEY {name} ({parts})"),
            (IndexKind::Other, None) => format!("KEY {name} ({parts})"),
        })
    }
}

fn now(column: &Column) -> String {
    match column.scale.unwrap_or(0) {
        0 => "CURRENT_TIMESTAMP".into(),
        digits => format!("CURRENT_TIMESTAMP({digits})"),
    }
}

/// `Column::declared` has a `?` for each character beyond U+FFFF.
fn declared(column: &Column) -> String {
    let labels: Vec<_> = column.labels.iter().map(|it| quote_text(it)).collect();
    match column.type_name() {
        name @ ("enum" | "set") => format!("{name}({})", labels.join(",")),
        "geomcollection" => "geometrycollection".into(),
        _ => column.declared.clone(),
    }
}

fn literal(column: &Column, value: &str) -> String {
    let bytes = || hex_literal(&Vec::from_iter(value.chars().map(|c| c as u8)));
    match column.kind {
        K::Bit => value.parse::<u64>().unwrap_or(0).to_string(),
        K::Binary | K::VarBinary => bytes(),
        // MySQL takes only an expression for these.
        K::Blob => format!("({})", bytes()),
        K::Text => format!("({})", quote_text(value)),
        _ => quote_text(value),
    }
}

/// A condition that holds for the rows of a shard that lacks this column of the target. `None` if their value is unknown.
pub fn is_unset(column: &Column) -> Option<String> {
    let name = quote_name(&column.name);
    let value = match &column.default {
        _ if column.generated => return None,
        None if column.nullable => "NULL".into(),
        None => implicit_default(column)?.into(),
        // MySQL has no DEFAULT() for these.
        _ if matches!(column.kind, K::Text | K::Blob | K::Json | K::Geometry) => return None,
        Some(ColumnDefault::Literal(_)) => format!("DEFAULT({name})"),
        Some(_) => return None,
    };
    Some(format!("({name} <=> {value})"))
}

/// The value that ADD COLUMN gives to existing rows, for a column that refuses an INSERT without a value.
pub fn implicit_default(column: &Column) -> Option<&'static str> {
    if column.nullable || column.default.is_some() || column.generated || column.auto_increment {
        return None;
    }
    Some(match column.kind {
        K::Char | K::VarChar | K::Text | K::Binary | K::VarBinary | K::Blob | K::Set => "''",
        K::Enum => "1",
        K::Json => "_utf8mb4 'null'",
        K::Uuid => "_ascii '00000000-0000-0000-0000-000000000000'",
        K::Inet4 => "_ascii '0.0.0.0'",
        K::Inet6 => "_ascii '::'",
        K::Geometry | K::Vector => return None,
        _ => "0",
    })
}
