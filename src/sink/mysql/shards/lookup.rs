//! What the sink knows of its sources at one place in the stream: their tables, and which of those are still to be copied.

use std::sync::Arc;

use crate::sink::mysql::TargetSettings;
use crate::state::{Backfill, Checkpoint, Merge};
use towpath_core::model::shadow::Shadow;
use towpath_core::model::{Statement, Table, TableName};
use towpath_core::route::{Shard, ShardColumn, Shards};
use towpath_core::schema::{Catalog, Lookup};

/// A table of a source, and the others that share a table with it on the target.
pub struct LogicalTable {
    pub shard: Shard,
    /// Before `sink_rename_database`.
    pub name: TableName,
    pub target: TableName,
    pub column: Option<ShardColumn>,
    pub others: Vec<OtherShard>,
    pub is_incomplete: bool,
    /// Whether its copy is still to begin. That copy brings its definition and all its rows.
    pub is_waiting: bool,
    /// The shard for which gh-ost or pt-online-schema-change has made this table.
    pub shadow_of: Option<TableName>,
}

pub struct OtherShard {
    pub shard: Shard,
    /// `None` if its definition is unknown.
    pub table: Option<Arc<Table>>,
    pub is_waiting: bool,
}

impl LogicalTable {
    /// Whether the target has a table for it alone, as the source has it.
    pub fn is_plain(&self) -> bool {
        !self.is_shared() && self.shadow_of.is_none()
    }

    /// Whether the target's table may have other shards' rows. Under a rule, those of a dropped or retired one stay.
    pub fn is_shared(&self) -> bool {
        self.name != self.shard.name || self.column.is_some() || !self.others.is_empty()
    }
}

/// The pipeline's backfill, and those of its merged sources.
#[derive(Clone, Default)]
struct Backfills(Backfill, Option<Arc<Merge>>);

impl Backfills {
    fn of(&self, source: Option<&str>) -> Option<&Backfill> {
        match source {
            Some(name) => Some(&self.1.as_ref()?.sources.get(name)?.backfill),
            None => Some(&self.0),
        }
    }

    fn is_copying(&self) -> bool {
        let mut sources = self.1.iter().flat_map(|it| it.sources.values());
        self.0.is_copying() || sources.any(|it| it.backfill.is_copying())
    }
}

pub struct Sources {
    settings: Arc<TargetSettings>,
    /// Before the current batch.
    catalog: Arc<Catalog>,
    shards: Shards,
    /// Before the current batch, and after it if the batch ends between transactions.
    backfills: [Backfills; 2],
}

impl Sources {
    pub fn new(settings: Arc<TargetSettings>) -> Self {
        let catalog = Arc::new(Catalog::new(0));
        let (logical, filter) = (settings.logical.clone(), settings.filter.clone());
        Self {
            shards: Shards::new(logical, filter, catalog.clone()),
            settings,
            catalog,
            backfills: Default::default(),
        }
    }

    /// `checkpoint` is the one at the end of the batch.
    pub fn begin_batch(&mut self, checkpoint: &Checkpoint) {
        let progress = &checkpoint.progress;
        self.backfills[1] = Backfills(progress.backfill.clone(), progress.merge.clone());
    }

    /// Returns whether the catalog has changed.
    pub fn end_batch(&mut self, checkpoint: &Checkpoint) -> bool {
        self.backfills[0] = self.backfills[1].clone();
        let earlier = std::mem::replace(&mut self.catalog, checkpoint.catalog.clone());
        self.shards.set_catalog(&self.catalog);
        !Arc::ptr_eq(&earlier, &self.catalog)
    }

    /// From here on, `table` lists the shards as they are after the statement.
    pub fn follow(&mut self, source: Option<&Arc<str>>, statement: &Statement) {
        self.shards.apply(source, statement);
    }

    pub fn may_have_shards(&self) -> bool {
        self.backfills[1].1.is_some() || !self.settings.logical.is_empty()
    }

    /// That source's, before the current batch.
    pub fn catalog(&self, source: Option<&str>) -> Arc<Catalog> {
        let own = self.catalog.of_source(source);
        own.unwrap_or(&self.catalog).clone()
    }

    pub fn is_incomplete(&self, source: Option<&str>, name: &TableName) -> bool {
        let mut backfills = self.backfills.iter().filter_map(|it| it.of(source));
        backfills.any(|it| it.is_incomplete(name))
    }

    pub fn is_requested(&self, source: Option<&str>, name: &TableName) -> bool {
        let mut backfills = self.backfills.iter().filter_map(|it| it.of(source));
        backfills.any(|it| it.is_requested(name))
    }

    pub fn is_copying(&self) -> bool {
        self.backfills.iter().any(Backfills::is_copying)
    }

    pub fn is_waiting(&self, shard: &Shard) -> bool {
        let backfill = self.backfills[1].of(shard.source.as_deref());
        backfill.is_some_and(|backfill| match &backfill.current {
            Some(copy) if copy.table == shard.name && copy.is_announced => false,
            _ => backfill.is_incomplete(&shard.name),
        })
    }

    /// The logical tables of this database that have a shard.
    pub fn tables_in(&mut self, database: &str) -> Vec<TableName> {
        self.shards.in_database(database)
    }

    pub fn table(&mut self, source: Option<&Arc<str>>, name: &TableName) -> LogicalTable {
        let mut table = self.table_by_name(source, name);
        if let Some(shadow) = Shadow::parse(&name.table).filter(|_| self.may_have_shards()) {
            let catalog = self.catalog(source.map(AsRef::as_ref));
            // A cut-over in two statements leaves the original's name free for a moment.
            let is_linked = |original: &TableName| {
                catalog.has(original)
                    || matches!(catalog.table(name), Lookup::Known(it) if it.lineage().tables.contains(original))
            };
            table.shadow_of = (shadow.originals())
                .map(|original| TableName::new(&name.database, original))
                .find(|it| is_linked(it) && !self.table_by_name(source, it).is_plain());
        }
        table
    }

    fn table_by_name(&mut self, source: Option<&Arc<str>>, name: &TableName) -> LogicalTable {
        let mut table = LogicalTable {
            shard: Shard {
                source: source.cloned(),
                name: name.clone(),
            },
            name: name.clone(),
            target: self.settings.name(name),
            column: None,
            others: Vec::new(),
            is_incomplete: self.is_incomplete(source.map(AsRef::as_ref), name),
            is_waiting: false,
            shadow_of: None,
        };
        if self.may_have_shards() && !name.table.is_empty() && self.settings.applies(name) {
            table.name = self.settings.logical.name(name);
            table.target = self.settings.name(&table.name);
            table.column = self.settings.logical.shard_column(name).cloned();
            table.is_waiting = self.is_waiting(&table.shard);
            let shards = self.shards.of(&table.name).into_iter();
            table.others = (shards.filter(|(shard, _)| *shard != table.shard))
                .map(|(shard, table)| OtherShard {
                    is_waiting: self.is_waiting(&shard),
                    shard,
                    table,
                })
                .collect();
        }
        table
    }
}
