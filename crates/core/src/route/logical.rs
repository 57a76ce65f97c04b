//! Logical tables: the name under which a shard is published, and the column that names the shard.

use std::fmt;
use std::sync::Arc;

use super::pattern::Pattern;
use super::projection::as_text;
use super::{Result, RouteError, Routing, TableRule};
use crate::model::shadow::Shadow;
use crate::model::{Column, ColumnKind, IndexKind, Table, TableName};

/// Three names of 64 characters, and what separates them.
const SHARD_CHARS: u32 = 200;

/// A physical table. It is shown as the shard column has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shard {
    /// As `Transaction::source`.
    pub source: Option<Arc<str>>,
    pub name: TableName,
}

impl Shard {
    pub fn new(source: Option<&Arc<str>>, name: &TableName) -> Self {
        Self {
            source: source.cloned(),
            name: name.clone(),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(f, "{source}:{}", self.name),
            None => self.name.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShardColumn {
    pub name: String,
    pub is_in_key: bool,
}

impl ShardColumn {
    pub fn column(&self) -> Column {
        let mut column = Column::new(&self.name, ColumnKind::VarChar, "");
        column.nullable = false;
        as_text(&column, SHARD_CHARS)
    }

    /// A table without a key gets none, since the shard's name alone does not tell rows apart.
    pub(super) fn add_to(&self, table: &mut Table) {
        table.columns.push(self.column());
        for index in &mut table.indexes {
            if self.is_in_key && index.kind != IndexKind::Other {
                index.parts.push(Some(self.name.clone()));
            }
        }
    }

    pub(super) fn refuse_clash(&self, physical: &Table) -> Result<()> {
        match physical.column_index(&self.name) {
            None => Ok(()),
            Some(_) => Err(RouteError::ShardColumnClash {
                table: physical.name.to_string(),
                column: self.name.clone(),
            }),
        }
    }
}

struct Mapping {
    pattern: Pattern,
    /// Each part may refer to the pattern's groups.
    template: TableName,
}

impl Mapping {
    fn new(rule: &TableRule, text: &str) -> Result<Self> {
        let invalid = |problem: String| RouteError::LogicalName {
            name: text.into(),
            problem,
        };
        let parts = text.split_once('.');
        let (database, table) = parts
            .filter(|(database, table)| !database.is_empty() && !table.is_empty())
            .filter(|_| !text.contains('\\') && text.trim() == text)
            .ok_or_else(|| {
                invalid("is not a name; write DATABASE.TABLE, as in shop.orders".into())
            })?;
        let pattern = Pattern::new(&rule.pattern)?;
        if !pattern.has_groups_of(text) {
            return Err(invalid(format!(
                "refers to a group that \"{}\" does not have; write ${{1}} before a letter, a digit or _, and $$ for $",
                rule.pattern
            )));
        }
        let template = TableName::new(database, table);
        Ok(Self { pattern, template })
    }

    fn apply(&self, physical: &TableName) -> Option<TableName> {
        let templates = [&*self.template.database, &*self.template.table];
        let [database, table] = self.pattern.expand(&physical.to_string(), templates)?;
        // The copy that an online schema change fills would repeat its table's rows.
        let is_copy = Shadow::parse(&physical.table).is_some() && Shadow::parse(&table).is_none();
        (!database.is_empty() && !table.is_empty() && !is_copy)
            .then_some(TableName { database, table })
    }
}

/// The rules that make logical tables. Without any, each table is published as it is.
#[derive(Clone, Default)]
pub struct LogicalTables {
    mappings: Arc<[Mapping]>,
    columns: Arc<[(Pattern, ShardColumn)]>,
}

impl LogicalTables {
    pub fn new(routing: &Routing) -> Result<Self> {
        let mapping = |rule: &TableRule| Some(Mapping::new(rule, rule.logical_name.as_ref()?));
        let column = |rule: &TableRule| {
            let column = ShardColumn {
                name: rule.shard_column.clone()?,
                is_in_key: rule.shard_in_key,
            };
            Some(Pattern::new(&rule.pattern).map(|pattern| (pattern, column)))
        };
        let rules = || routing.rules.iter();
        Ok(Self {
            mappings: rules().filter_map(mapping).collect::<Result<_>>()?,
            columns: rules().filter_map(column).collect::<Result<_>>()?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.mappings.is_empty() && self.columns.is_empty()
    }

    /// A database keeps its name, and so does a table that no rule maps.
    pub fn name(&self, physical: &TableName) -> TableName {
        self.mapped(physical).unwrap_or_else(|| physical.clone())
    }

    fn mapped(&self, physical: &TableName) -> Option<TableName> {
        let mut mappings = self.mappings.iter().filter(|_| !physical.table.is_empty());
        mappings.find_map(|mapping| mapping.apply(physical))
    }

    /// Whether the pattern matches the physical name or the logical one. `fallback` is as in `Pattern::matches_or`.
    pub(super) fn matches(&self, pattern: &Pattern, physical: &TableName, fallback: bool) -> bool {
        let matches = |name: &TableName| pattern.matches_or(&name.to_string(), fallback);
        matches(physical) || self.mapped(physical).is_some_and(|it| matches(&it))
    }

    pub fn shard_column(&self, physical: &TableName) -> Option<&ShardColumn> {
        let mut columns = self.columns.iter().filter(|_| !physical.table.is_empty());
        let found = columns.find(|(pattern, _)| self.matches(pattern, physical, false));
        found.map(|(_, column)| column)
    }

    /// The shard's definition under the logical name, with the shard column. Nothing is hidden in it.
    pub fn definition(&self, physical: &Arc<Table>) -> Result<Arc<Table>> {
        let mut table = physical.clone();
        if let Some(name) = self.mapped(&physical.name) {
            Arc::make_mut(&mut table).name = name;
        }
        if let Some(column) = self.shard_column(&physical.name) {
            column.refuse_clash(physical)?;
            column.add_to(Arc::make_mut(&mut table));
        }
        Ok(table)
    }
}
