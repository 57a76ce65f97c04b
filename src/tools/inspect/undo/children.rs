//! Keeps a `DELETE` from a row that other rows refer to, since it would cascade to them or fail.
//!
//! The script has already deleted the referring rows that it can undo. So those that remain are not its own.

use super::literal;
use crate::mysql::Objects;
use towpath_core::binlog::Result;
use towpath_core::model::sql::{quote_name, quote_table};
use towpath_core::model::{Table, Value};

/// A foreign key that refers to the table.
pub struct ChildKey {
    quoted_table: String,
    /// Each quoted column of the child, with the position of the parent's column.
    columns: Vec<(String, usize)>,
    /// The positions of the key's own columns, if the table refers to itself.
    own_columns: Option<Vec<usize>>,
}

impl ChildKey {
    /// Leaves out a key on columns that the table did not have yet.
    pub fn all_of(parent: &Table, objects: &Objects) -> Vec<Self> {
        let keys = objects.get(&parent.name).into_iter();
        let keys = keys.flat_map(|it| &it.children).filter_map(|key| {
            let columns = (key.columns.iter())
                .map(|(own, referred)| Some((quote_name(own), parent.column_index(referred)?)));
            let own_columns = key.columns.iter().map(|(own, _)| parent.column_index(own));
            Some(Self {
                quoted_table: quote_table(&key.table),
                columns: columns.collect::<Option<_>>()?,
                own_columns: (own_columns.collect::<Option<_>>())
                    .filter(|_| key.table == parent.name),
            })
        });
        keys.collect()
    }

    /// The condition that no other row refers to `row`.
    pub fn is_unused(&self, parent: &Table, row: &[Value<'_>]) -> Result<String> {
        let term = |(name, at): &(String, usize)| {
            let value = literal::stored(row[*at], &parent.columns[*at])?;
            Ok(format!("{name} = {value}"))
        };
        let terms: Vec<_> = self.columns.iter().map(term).collect::<Result<_>>()?;
        let refers_to_itself = self.own_columns.as_ref().is_some_and(|own| {
            (own.iter().zip(&self.columns)).all(|(own, (_, at))| row[*own] == row[*at])
        });
        // MySQL lets a DELETE read its own table only through a derived table.
        Ok(format!(
            "NOT EXISTS (SELECT 1 FROM (SELECT 1 FROM {} WHERE {} LIMIT {}, 1) child)",
            self.quoted_table,
            terms.join(" AND "),
            u8::from(refers_to_itself)
        ))
    }
}
