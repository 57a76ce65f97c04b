//! Applies the part of a logged statement that is about shards. It never empties or drops a table that others share.

use std::sync::Arc;

use super::ddl::{ShardDdl, own_rows, update_rows};
use super::definition;
use super::lookup::{LogicalTable, Sources};
use crate::sink::mysql::ddl::Ddl;
use crate::sink::mysql::link::Link;
use crate::sink::mysql::objects::drop_tables;
use crate::sink::mysql::{Result, TargetError, table};
use towpath_core::model::shadow::Shadow;
use towpath_core::model::sql::{quote_name, quote_table, utf8_literal};
use towpath_core::model::{StatementKind, Table, TableName, Target};
use towpath_core::schema::Outline;

/// STRICT_TRANS_TABLES and STRICT_ALL_TABLES.
const STRICT_MODES: u64 = 0b11 << 21;

/// Whether this target of the statement is left to `apply_to_shards`.
pub fn is_for_shards(
    link: &mut Link,
    sources: &mut Sources,
    ddl: &Ddl<'_>,
    target: &Target,
) -> Result<bool> {
    let (statement, name) = (ddl.statement, &target.name);
    let mut is_shard = |name: &TableName| !sources.table(ddl.source, name).is_plain();
    Ok(match statement.kind {
        StatementKind::DropTable => is_shard(name),
        StatementKind::RenameTable => is_shard(name) || target.renamed_from.iter().any(is_shard),
        StatementKind::CreateTable if ddl.settings.applies(name) => {
            let model = (target.after.as_ref()).and_then(|it| it.lineage().tables.last());
            is_shard(name)
                || statement.facts.creates_like && model.is_some_and(is_shard)
                // A retired source has made it, or one whose CREATE TABLE is replayed after this one.
                || ddl.source.is_some()
                    && target.before.is_none()
                    && table::find(link, &ddl.settings.name(name))?.is_some()
        }
        _ => (statement.names().chain(&ddl.rewritten.exchanged)).any(is_shard),
    })
}

/// Leaves the changes to rows uncommitted. Nothing else may be uncommitted.
pub fn apply_to_shards(
    link: &mut Link,
    sources: &mut Sources,
    ddl: &Ddl<'_>,
    targets: &[Target],
) -> Result<()> {
    let mut applier = Applier {
        outline: Outline::of(ddl.statement, ddl.verbatim),
        sources,
        ddl,
        row_changes: Vec::new(),
    };
    link.for_ddl(|link| {
        ShardDdl::set_session(link, ddl.rewritten.sql_mode & STRICT_MODES != 0)?;
        ddl.set_clock(link)?;
        match ddl.statement.kind {
            StatementKind::DropDatabase | StatementKind::CreateDatabase => {
                applier.drop_database(link)
            }
            _ => targets.iter().try_for_each(|it| applier.apply(link, it)),
        }
    })?;
    (applier.row_changes.iter()).try_for_each(|sql| link.query(sql).map(drop))
}

struct Applier<'a> {
    outline: Outline,
    sources: &'a mut Sources,
    ddl: &'a Ddl<'a>,
    /// They commit with the checkpoint, as a swap of two names is not safe to repeat.
    row_changes: Vec<String>,
}

impl Applier<'_> {
    fn table(&mut self, name: &TableName) -> LogicalTable {
        self.sources.table(self.ddl.source, name)
    }

    fn on<'a>(&'a self, logical: &'a LogicalTable) -> ShardDdl<'a> {
        ShardDdl {
            logical,
            outline: &self.outline,
            catalog: self.ddl.catalog,
        }
    }

    fn drop_database(&mut self, link: &mut Link) -> Result<()> {
        let (ddl, catalog) = (self.ddl, self.ddl.catalog);
        let databases = ddl.statement.names().filter(|it| it.table.is_empty());
        for name in databases.flat_map(|it| catalog.names_in(&it.database, "")) {
            let logical = self.table(name);
            if !logical.is_plain() && logical.shadow_of.is_none() {
                self.leave(link, &logical, catalog.known(name).as_deref())?;
            }
        }
        Ok(())
    }

    fn apply(&mut self, link: &mut Link, target: &Target) -> Result<()> {
        let (statement, logical) = (self.ddl.statement, self.table(&target.name));
        let (before, after) = (target.before.as_deref(), target.after.as_deref());
        if logical.shadow_of.is_some() || target.is_skipped {
            return Ok(());
        }
        if let Some(from) = &target.renamed_from {
            let from = self.table(from);
            return self.rename(link, &from, &logical, target);
        }
        match (statement.kind, after) {
            (StatementKind::DropTable, _) => self.leave(link, &logical, before),
            (StatementKind::Truncate, _) => self.remove_rows(link, &logical),
            (StatementKind::CreateTable, Some(after)) => {
                self.on(&logical).join(link, before, after)?;
                // An earlier table of this name may have left as a shadow table, without its rows.
                match before.is_some() || logical.column.is_some() {
                    true => self.remove_rows(link, &logical),
                    false => Ok(()),
                }
            }
            _ if statement.facts.exchanges_partition || statement.targets.len() > 1 => {
                Err(TargetError::ShardExchange(target.name.clone()))
            }
            (_, Some(after)) => {
                self.on(&logical).alter(link, before, Some(after))?;
                match self.outline.removes_rows {
                    true => self.remove_rows(link, &logical),
                    false => Ok(()),
                }
            }
            (_, None) => {
                let (shard, table) = (&logical.shard, &logical.target);
                tracing::warn!(
                    "the definition of {shard} is unknown, so its DDL does not change {table} on the target"
                );
                Ok(())
            }
        }
    }

    fn rename(
        &mut self,
        link: &mut Link,
        from: &LogicalTable,
        to: &LogicalTable,
        target: &Target,
    ) -> Result<()> {
        let (settings, name) = (self.ddl.settings, &target.name);
        let (before, after) = (target.before.as_deref(), target.after.as_deref());
        // The tool has copied the shard's rows into its own table, so only the definition is new.
        if from.shadow_of.as_ref() == Some(name) {
            let before = self.replaced_definition(&from.shard.name, name);
            return after.map_or(Ok(()), |it| {
                self.on(to).alter(link, before.as_deref(), Some(it))
            });
        }
        let is_followed =
            |it: &LogicalTable| it.shadow_of.is_none() && settings.applies(&it.shard.name);
        let [old_column, new_column] = [from, to].map(|it| it.column.as_ref().map(|it| &it.name));
        if is_followed(from) && is_followed(to) && from.name == to.name && old_column == new_column
        {
            after.map_or(Ok(()), |it| self.on(to).alter(link, before, Some(it)))?;
            if let (Some(column), Some(table)) = (new_column, definition::read(link, &to.target)?) {
                let assignment = format!(
                    "{} = {}",
                    quote_name(column),
                    utf8_literal(&to.shard.to_string())
                );
                (self.row_changes).extend(update_rows(from, &table, &[], vec![assignment]));
            }
            return Ok(());
        }
        // Without a definition, it is a view.
        if before.is_some() && is_followed(to) && !to.is_incomplete {
            return Err(TargetError::ShardRename(name.clone()));
        }
        match is_followed(from) {
            true => self.leave(link, from, before),
            false => Ok(()),
        }
    }

    /// The definition that a shard had before the cut-over, which may have begun with an earlier statement.
    fn replaced_definition(&self, new: &TableName, shard: &TableName) -> Option<Arc<Table>> {
        let mut targets = self.ddl.statement.targets.iter();
        let leaving = targets.find(|it| it.renamed_from.as_ref() == Some(shard));
        let is_old = |name: &&TableName| {
            *name != new
                && name.database == shard.database
                && ["_del", "_old"].iter().any(|it| name.table.ends_with(it))
                && Shadow::parse(&name.table)
                    .is_some_and(|it| it.originals().any(|it| it == shard.table))
        };
        match leaving {
            Some(target) => target.before.clone(),
            None => {
                let catalog = self.ddl.catalog;
                let names = catalog.names_in(&shard.database, "_").filter(is_old);
                names.filter_map(|name| catalog.known(name)).last()
            }
        }
    }

    fn leave(
        &mut self,
        link: &mut Link,
        logical: &LogicalTable,
        before: Option<&Table>,
    ) -> Result<()> {
        match (
            logical.others.is_empty(),
            logical.name == logical.shard.name,
        ) {
            (true, true) => return drop_tables(link, [logical.target.clone()].into_iter()),
            (true, false) => {}
            (false, _) => self.on(logical).alter(link, before, None)?,
        }
        self.remove_rows(link, logical)
    }

    fn remove_rows(&mut self, link: &mut Link, logical: &LogicalTable) -> Result<()> {
        let (shard, table) = (&logical.shard, &logical.target);
        match own_rows(logical) {
            _ if table::find(link, table)?.is_none() => {}
            Some(rows) => {
                (self.row_changes).push(format!("DELETE FROM {} WHERE {rows}", quote_table(table)))
            }
            None => tracing::warn!(
                "the DDL at {} removes rows of the shard {shard}, but they stay in {table} on the target, which has no \
                 shard_column to find them by; delete them by hand",
                self.ddl.statement.origin.start
            ),
        }
        Ok(())
    }
}
