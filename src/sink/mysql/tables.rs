//! Caches the definitions of the target's tables until DDL changes them.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::Result;
use super::references::{self, References};
use super::rows::Writer;
use super::shards::{LogicalTable, ShardTable, Sources};
use super::table::TargetTable;
use towpath_core::binlog::RowPlan;
use towpath_core::model::{Table, TableName};

const MAX_PLANS: usize = 50_000;

/// Where the rows of a source's table go.
#[derive(Clone)]
pub enum Destination {
    Plain(Rc<TargetTable>),
    Shard(Rc<ShardTable>),
    /// The target lacks the table of this name.
    Missing(TableName),
    /// The rows are a tool's copy of a shard's.
    Nowhere,
}

struct Entry {
    source: Arc<Table>,
    target: TableName,
    /// Of `target`, among the references.
    key: TableName,
    destination: Destination,
}

#[derive(Default)]
pub struct Tables {
    /// Keyed by the source's name in a merge, and then by the table's name there.
    tables: HashMap<Option<Arc<str>>, HashMap<TableName, Entry>>,
    references: Option<References>,
    /// Keeps each plan alive, so that its address is not reused.
    plans: HashMap<*const RowPlan, (Arc<RowPlan>, Rc<RowPlan>)>,
}

impl Tables {
    pub fn get(
        &mut self,
        source: &Option<Arc<str>>,
        table: &Arc<Table>,
        sources: &mut Sources,
        writer: &mut Writer,
    ) -> Result<Destination> {
        if let Some(references) = self.references.as_mut().filter(|it| it.is_outdated()) {
            let changed = references.refresh(writer.flushed()?.drained()?)?;
            for tables in self.tables.values_mut().filter(|_| !changed.is_empty()) {
                tables.retain(|_, it| !changed.contains(&it.key));
            }
        }
        // The copy that a shard waits for can be cancelled.
        let is_outdated = |it: &Entry| {
            !Arc::ptr_eq(&it.source, table) && it.source != *table
                || matches!(&it.destination, Destination::Shard(it) if it.logical.is_waiting != sources.is_waiting(&it.logical.shard))
        };
        let known = self.tables.get(source).and_then(|it| it.get(&table.name));
        if let Some(known) = known.filter(|it| !is_outdated(it)) {
            return Ok(known.destination.clone());
        }
        let link = writer.flushed()?.drained()?;
        let logical = sources.table(source.as_ref(), &table.name);
        link.settings.refuse_taken_name(&logical.name)?;
        let references = match &mut self.references {
            Some(references) => references,
            none => none.insert(References::read_all(link)?),
        };
        let target = logical.target.clone();
        let found = if logical.shadow_of.is_some() {
            Some(Destination::Nowhere)
        } else if logical.is_plain() {
            TargetTable::describe(link, table, references)?.map(|it| Destination::Plain(it.into()))
        } else {
            ShardTable::describe(link, logical, table, references)?
                .map(|it| Destination::Shard(it.into()))
        };
        let destination = found.unwrap_or_else(|| Destination::Missing(target.clone()));
        let entry = Entry {
            source: table.clone(),
            key: references::key(&target),
            target,
            destination: destination.clone(),
        };
        let tables = self.tables.entry(source.clone()).or_default();
        tables.insert(table.name.clone(), entry);
        Ok(destination)
    }

    pub fn as_stored(&mut self, plan: &Arc<RowPlan>) -> Rc<RowPlan> {
        if self.plans.len() >= MAX_PLANS {
            self.plans.clear();
        }
        let convert = || (plan.clone(), Rc::new(plan.as_stored()));
        let (_, stored) = self.plans.entry(Arc::as_ptr(plan)).or_insert_with(convert);
        stored.clone()
    }

    /// Call this after a statement on these tables. An empty table name means a database that was dropped.
    pub fn forget(&mut self, tables: &[&LogicalTable], adds_references: bool) {
        let names = Vec::from_iter(tables.iter().map(|it| &it.target));
        if tables.iter().any(|it| it.name.table.is_empty())
            || (self.references.as_mut()).is_some_and(|it| !it.note_ddl(&names, adds_references))
        {
            *self = Self::default();
        }
        for table in tables {
            if let Some(own) = self.tables.get_mut(&table.shard.source) {
                own.remove(&table.shard.name);
            }
            if !table.others.is_empty() {
                (self.tables.values_mut())
                    .for_each(|it| it.retain(|_, it| it.target != table.target));
            }
        }
    }

    /// Call this if any table may have got or lost a shard.
    pub fn forget_shards(&mut self) {
        self.tables.clear();
    }
}
