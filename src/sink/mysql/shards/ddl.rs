//! Brings the target's table in line with one shard's definition.

use super::definition;
use super::lookup::LogicalTable;
use super::names::{Names, find};
use super::plan::{Plan, Planner};
use super::render::{Renderer, implicit_default};
use crate::sink::mysql::link::Link;
use crate::sink::mysql::objects::{ensure_database, missing_table, refuse_garbled_members};
use crate::sink::mysql::{Result, TargetError};
use towpath_core::model::sql::{quote_name, quote_table, utf8_literal};
use towpath_core::model::{Column, Table};
use towpath_core::schema::{Catalog, Outline};

/// Its methods must be called inside `Link::for_ddl`, after `set_session`.
pub struct ShardDdl<'a> {
    pub logical: &'a LogicalTable,
    pub outline: &'a Outline,
    /// Of the shard's source.
    pub catalog: &'a Catalog,
}

impl ShardDdl<'_> {
    /// The SQL that we write is UTF-8, and leaves nothing implicit.
    pub fn set_session(link: &mut Link, is_strict: bool) -> Result<()> {
        let strict = if is_strict { ",STRICT_ALL_TABLES" } else { "" };
        link.query(&format!(
            "SET NAMES utf8mb4, sql_mode = 'NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO{strict}'"
        ))?;
        link.attempt("SET explicit_defaults_for_timestamp = 1")
            .map(drop)
    }

    /// For a shard whose copy begins.
    pub fn copy(&self, link: &mut Link, table: &Table) -> Result<()> {
        if definition::read(link, &self.logical.target)?.is_none() {
            refuse_garbled_members(table)?;
        }
        self.join(link, None, table)
    }

    /// Creates the table if the target lacks it. `before` is the definition that a CREATE OR REPLACE replaces.
    pub fn join(&self, link: &mut Link, before: Option<&Table>, table: &Table) -> Result<()> {
        match definition::read(link, &self.logical.target)? {
            Some(target) => self.change(link, &target, before, Some(table)),
            None if self.logical.is_waiting => Ok(()),
            None => self.create(link, table),
        }
    }

    /// `after` is `None` for a shard that leaves.
    pub fn alter(
        &self,
        link: &mut Link,
        before: Option<&Table>,
        after: Option<&Table>,
    ) -> Result<()> {
        let logical = self.logical;
        let Some(target) = definition::read(link, &logical.target)? else {
            return match logical.is_incomplete || after.is_none() {
                true => Ok(()),
                false => Err(missing_table(logical.target.clone())),
            };
        };
        self.change(link, &target, before, after)?;
        for clause in &self.outline.loosening {
            self.loosen(link, clause)?;
        }
        if self.outline.adds_constraint {
            self.warn_of_constraint();
        }
        Ok(())
    }

    fn loosen(&self, link: &mut Link, clause: &str) -> Result<()> {
        let (shard, name) = (&self.logical.shard, &self.logical.target);
        let cascades = format!(
            "SELECT COUNT(*) FROM information_schema.referential_constraints WHERE constraint_schema = {} AND \
             table_name = {} AND (delete_rule IN ('CASCADE', 'SET NULL') OR update_rule IN ('CASCADE', 'SET NULL'))",
            utf8_literal(&name.database),
            utf8_literal(&name.table)
        );
        let before = link.value(&cascades)?;
        // This fails for a later shard, and for a table that has no such constraint or no partitions.
        if link.attempt(&self.alter_table(clause))?
            && let Some(other) = self.logical.others.first()
            && link.value(&cascades)? != before
        {
            tracing::warn!(
                "the shard {shard} has dropped a foreign key that cascades, so {name} on the target has lost it; before \
                 MySQL 9.6 the log leaves cascades out, so the target misses those of {} and any other shard that still \
                 has the key; once all have dropped it, check the table with `towpath verify`",
                other.shard
            );
        }
        Ok(())
    }

    fn planned<T>(
        &self,
        link: &mut Link,
        target: &Table,
        work: impl FnOnce(&Planner<'_>) -> Result<T>,
    ) -> Result<T> {
        let collations = link.texts("SELECT REPLACE(collation_name, 'utf8mb3_', 'utf8_') FROM information_schema.collations")?;
        let sql = &Renderer {
            logical: self.logical,
            outline: self.outline,
            collations: &collations.concat(),
        };
        let names = &Names::new(self.logical, target);
        work(&Planner { sql, names })
    }

    fn create(&self, link: &mut Link, table: &Table) -> Result<()> {
        let both = |it: &Planner<'_>| Ok((it.create(table, true)?, it.create(table, false)?));
        let (whole, bare) = self.planned(link, table, both)?;
        ensure_database(link, self.catalog, &self.logical.name.database)?;
        if !link.attempt(&whole)? {
            link.query(&bare)?;
            tracing::warn!(
                "{} on the target has only the primary key of {}; add its other indexes by hand",
                self.logical.target,
                self.logical.shard
            );
        }
        if self.outline.adds_constraint {
            self.warn_of_constraint();
        }
        Ok(())
    }

    fn change(
        &self,
        link: &mut Link,
        target: &Table,
        before: Option<&Table>,
        after: Option<&Table>,
    ) -> Result<()> {
        let plan = match self.planned(link, target, |it| it.alter(before, after)) {
            Err(TargetError::ShardDefinitions { .. }) if self.logical.is_waiting => return Ok(()),
            plan => plan?,
        };
        self.change_indexes(link, &plan.dropped_indexes)?;
        if after.is_some() {
            self.reset(link, target, &plan)?;
        }
        if !plan.clauses.is_empty() {
            let sql = self.alter_table(&plan.clauses.join(", "));
            link.query(&sql)?;
            tracing::info!(
                "for the shard {}: {}",
                self.logical.shard,
                sql.escape_debug()
            );
        }
        self.fill(link, &plan)?;
        self.change_indexes(link, &plan.added_indexes)
    }

    /// This follows the ALTER, as the columns may not take the values before it.
    fn fill(&self, link: &mut Link, plan: &Plan) -> Result<()> {
        if !plan.filled.is_empty()
            && let Some(target) = definition::read(link, &self.logical.target)?
        {
            let (mut columns, mut assignments) = (Vec::new(), Vec::new());
            for (name, value) in &plan.filled {
                columns.extend(find(&target, name).cloned());
                assignments.push(format!("{} = {value}", quote_name(name)));
            }
            if let Some(sql) = update_rows(self.logical, &target, &columns, assignments) {
                link.query(&sql)?;
            }
        }
        Ok(())
    }

    /// No row depends on an index, and a unique one may not hold across the shards.
    fn change_indexes(&self, link: &mut Link, clauses: &[String]) -> Result<()> {
        for sql in clauses.iter().map(|it| self.alter_table(it)) {
            match link.query(&sql) {
                Err(error @ TargetError::Server { .. }) => {
                    tracing::warn!("going on without {sql:?}: {error}");
                }
                outcome => drop(outcome?),
            }
        }
        Ok(())
    }

    fn reset(&self, link: &mut Link, target: &Table, plan: &Plan) -> Result<()> {
        let (shard, name) = (&self.logical.shard, &self.logical.target);
        let default = |it: &Column| {
            let value = implicit_default(it).unwrap_or("DEFAULT");
            format!("{} = {value}", quote_name(&it.name))
        };
        let assignments = Vec::from_iter(plan.reset.iter().map(default));
        match update_rows(self.logical, target, &plan.reset, assignments) {
            Some(sql) if !plan.reset.is_empty() => drop(link.query(&sql)?),
            None if !plan.stale.is_empty() => tracing::warn!(
                "the rows of {shard} may have other values in {:?} than {name} on the target has for them, and it has \
                 no shard_column to find them by; copy the shard with `towpath backfill` and sink_safe_mode",
                plan.stale
            ),
            _ => {}
        }
        Ok(())
    }

    fn alter_table(&self, clauses: &str) -> String {
        format!(
            "ALTER TABLE {} {clauses}",
            quote_table(&self.logical.target)
        )
    }

    fn warn_of_constraint(&self) {
        tracing::warn!(
            "the foreign keys and CHECK constraints of the shard {} are not added to {} on the target; before MySQL 9.6 \
             the log leaves cascades out, so add a foreign key that cascades by hand",
            self.logical.shard,
            self.logical.target
        );
    }
}

/// The condition that finds the shard's rows, if they have its name.
pub fn own_rows(logical: &LogicalTable) -> Option<String> {
    let column = quote_name(&logical.column.as_ref()?.name);
    Some(format!(
        "{column} = {}",
        utf8_literal(&logical.shard.to_string())
    ))
}

/// An UPDATE of the shard's rows that changes only the `assigned` columns.
pub fn update_rows(
    logical: &LogicalTable,
    target: &Table,
    assigned: &[Column],
    mut assignments: Vec<String>,
) -> Option<String> {
    let stamped = (target.columns.iter()).filter(|it| it.on_update_now && !assigned.contains(it));
    assignments.extend(stamped.map(|it| format!("{0} = {0}", quote_name(&it.name))));
    let (table, rows) = (quote_table(&logical.target), own_rows(logical)?);
    Some(format!(
        "UPDATE {table} SET {} WHERE {rows}",
        assignments.join(", ")
    ))
}
