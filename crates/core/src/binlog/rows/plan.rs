//! A table map and a definition, compiled into what the row decoder runs.

use std::sync::{Arc, OnceLock};

use super::SchemaMismatch;
use super::check::check_table;
use super::codec::Codec;
use super::describe::describe;
use super::layout::{has_hidden_key_name, without_hidden_key};
use crate::binlog::TableMap;
use crate::model::{
    Column, ColumnKind, Index, IndexKind, Lineage, RDS_KEY_NAME, ServerVersion, Table, Tally,
};

/// Aligned for the same reason as `Topic`.
#[derive(Debug)]
#[repr(align(64))]
pub struct RowPlan {
    table: Arc<Table>,
    /// One for each logged column: the table's own, then the hidden ones.
    pub(super) codecs: Vec<Codec>,
    pub(super) json_columns: usize,
    /// The position of the period's end, in a system-versioned table.
    pub(super) row_end: Option<usize>,
    /// The name of the last logged column, if that is a hidden key.
    hidden_key: Option<String>,
    table_with_hidden_key: OnceLock<Arc<Table>>,
    /// If this is set, decoded rows are counted in it.
    pub tally: OnceLock<Arc<Tally>>,
}

impl RowPlan {
    /// FULL metadata overrides `known`, and is enough by itself if `known` is missing or disagrees. Without FULL
    /// metadata, `known` is required and must agree with the table map.
    pub fn compile(map: &TableMap, known: Option<&Arc<Table>>) -> Result<Self, SchemaMismatch> {
        let (table, layout) = if map.has_names() {
            let (table, layout) = describe(map, known.map(Arc::as_ref))?;
            let unchanged = known.filter(|known| ***known == table);
            (
                unchanged.cloned().unwrap_or_else(|| Arc::new(table)),
                layout,
            )
        } else {
            let known = known.ok_or(SchemaMismatch::NoDefinition)?;
            (Arc::clone(known), check_table(map, known)?)
        };
        Ok(Self::of(map, table, layout.row_end))
    }

    /// For a map that does not fit `known`: the plan that takes the last column for a hidden key, if it may be one.
    pub fn with_hidden_key(map: &TableMap, known: &Arc<Table>) -> Option<Self> {
        let layout = check_table(&without_hidden_key(map, known)?, known).ok()?;
        Some(Self {
            hidden_key: Some(RDS_KEY_NAME.into()),
            ..Self::of(map, known.clone(), layout.row_end)
        })
    }

    pub(super) fn of(map: &TableMap, table: Arc<Table>, row_end: Option<usize>) -> Self {
        let logged = map.columns.iter().enumerate();
        let codecs: Vec<_> = logged
            .map(|(position, column)| Codec::choose(column.kind, table.columns.get(position)))
            .collect();
        let json_columns = codecs
            .iter()
            .filter(|codec| matches!(codec, Codec::Json { .. }))
            .count();
        let last_hidden = map.columns.iter().skip(table.columns.len()).next_back();
        let key =
            last_hidden.filter(|it| has_hidden_key_name(it) && table.primary_index().is_none());
        Self {
            hidden_key: key.and_then(|it| it.name.clone()),
            table_with_hidden_key: OnceLock::new(),
            table,
            codecs,
            json_columns,
            row_end,
            tally: OnceLock::new(),
        }
    }

    /// Makes values look as they do in SELECT on this version, in the cases where versions differ.
    pub fn for_server(mut self, version: ServerVersion) -> Self {
        if !version.is_mariadb() && version.number < 80_000 {
            for codec in &mut self.codecs {
                if let Codec::Json { prefix } = *codec {
                    *codec = Codec::OldJson { prefix };
                }
            }
        }
        self
    }

    /// Returns a plan that leaves text as bytes in its column's character set, because decoding is not always
    /// reversible.
    pub fn with_stored_text(&self) -> Self {
        let codecs = self.codecs.iter().map(|codec| match *codec {
            Codec::Text { prefix, .. } => Codec::Bytes { prefix },
            Codec::Compressed { prefix, .. } => Codec::Compressed {
                prefix,
                charset: None,
            },
            other => other,
        });
        Self {
            table: self.table.clone(),
            codecs: codecs.collect(),
            tally: self.tally.clone(),
            hidden_key: self.hidden_key.clone(),
            table_with_hidden_key: OnceLock::new(),
            ..*self
        }
    }

    /// As `with_stored_text`, and JSON stays as it is too.
    pub fn as_stored(&self) -> Self {
        let mut plan = self.with_stored_text();
        for codec in &mut plan.codecs {
            if let Codec::OldJson { prefix } = *codec {
                *codec = Codec::Json { prefix };
            }
        }
        plan
    }

    /// For a definition that comes from FULL metadata, which has only today's names.
    pub fn set_lineage(&mut self, lineage: Option<Arc<Lineage>>) {
        Arc::make_mut(&mut self.table).lineage = lineage;
    }

    /// The definition that the values follow.
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// The definition with the hidden key as its last column and its primary key.
    pub(super) fn table_with_hidden_key(&self) -> Option<&Arc<Table>> {
        let name = self.hidden_key.as_ref()?;
        Some(self.table_with_hidden_key.get_or_init(|| {
            let mut table = Table::clone(&self.table);
            table.columns.push(Column {
                nullable: false,
                ..Column::new(name, ColumnKind::BigInt, "bigint")
            });
            let key = Index {
                name: "PRIMARY".into(),
                kind: IndexKind::Primary,
                parts: vec![Some(name.clone())],
            };
            table.indexes.insert(0, key);
            Arc::new(table)
        }))
    }
}
