//! Writes one shard's rows to the table that it shares.
//!
//! A change may touch only the shard's own rows. The shard column tells them apart. Without it, a key on the target
//! belongs to the shard that has inserted it, so outside a copy a second insert fails. During a copy the shard may or may
//! not have its row there already. If it has, the row equals the image, so a row that differs is left, and conflicts.

use std::rc::Rc;
use std::sync::Arc;

use super::columns::widened;
use super::conflict::{refuse_misfit, refuse_other_definition, refuse_other_type};
use super::ddl::own_rows;
use super::definition;
use super::lookup::LogicalTable;
use super::names::{Names, find};
use super::render::{implicit_default, is_unset};
use crate::sink::mysql::context::Context;
use crate::sink::mysql::image::differs;
use crate::sink::mysql::link::Link;
use crate::sink::mysql::references::References;
use crate::sink::mysql::rows::Writer;
use crate::sink::mysql::table::TargetTable;
use crate::sink::mysql::{Result, TargetError};
use towpath_core::model::sql::quote_name;
use towpath_core::model::{Change, Column, Table, Value};

const MAX_SHOWN_SHARDS: usize = 8;

pub struct ShardTable {
    pub table: Rc<TargetTable>,
    pub logical: LogicalTable,
    /// For a shard that waits for its copy and does not fit the table yet: the positions of the columns that do.
    pub fitting: Option<Vec<usize>>,
    /// The positions of the columns whose default on the target is that of another shard.
    other_defaults: Vec<usize>,
    /// Whether another shard's row can have the same key on the target, so that only all its values find a row.
    has_lost_key: bool,
    name: String,
}

impl ShardTable {
    /// `None` if the target has no such table.
    pub fn describe(
        link: &mut Link,
        logical: LogicalTable,
        source: &Table,
        references: &References,
    ) -> Result<Option<Self>> {
        let Some(target) = definition::read(link, &logical.target)? else {
            return Ok(None);
        };
        let names = Names::new(&logical, &target);
        let mut own = names.translate(source);
        own.name = logical.name.clone();
        let fits = |column: &Column| {
            let present = find(&target, &column.name);
            present.is_some_and(|it| widened(it, column).as_ref() == Some(it))
                && refuse_other_type(&logical, &names, column).is_ok()
                && refuse_other_definition(&logical, &names, column, false).is_ok()
        };
        let fitting = match refuse_misfit(&logical, &names, &own) {
            Ok(()) if !logical.is_waiting || own.columns.iter().all(fits) => None,
            Err(conflict) if !logical.is_waiting => return Err(conflict),
            _ => Some(Vec::from_iter(
                (0..own.columns.len()).filter(|at| fits(&own.columns[*at])),
            )),
        };
        let has_other_default = |column: &Column| {
            let holders = names.holders(&column.name);
            (holders.len() < logical.others.len()
                || (holders.iter()).any(|(_, its, _)| its.default != column.default))
                && find(&target, &column.name).is_some_and(|it| it.default != column.default)
        };
        let other_defaults =
            (0..own.columns.len()).filter(|at| has_other_default(&own.columns[*at]));
        let other_defaults = other_defaults.collect();
        if let Some(fitting) = &fitting {
            own.columns = fitting.iter().map(|at| own.columns[*at].clone()).collect();
        }
        own.columns
            .extend(logical.column.as_ref().map(|it| it.column()));
        let own = Arc::new(own);
        let Some(mut table) = TargetTable::describe(link, &own, references)? else {
            return Ok(None);
        };
        let lacking = target
            .columns
            .iter()
            .filter(|it| find(&own, &it.name).is_none());
        let filler = |it: &Column| Some((quote_name(&it.name), implicit_default(it)?));
        table.fillers = lacking.clone().filter_map(filler).collect();
        let is_among_others = logical.column.is_none() && !logical.others.is_empty();
        if is_among_others {
            table.preferred = lacking.filter_map(is_unset).collect();
        }
        let has_lost_key = is_among_others && !table.key.is_empty() && !table.enforces_key;
        if has_lost_key {
            if logical.is_incomplete && !logical.is_waiting {
                return Err(lost_key(&logical));
            }
            table.key.clear();
        }
        let column = logical.column.as_ref().map(|it| &*it.name);
        let at = column.and_then(|it| target.column_index(it));
        let shares_keys = logical.is_shared()
            && (table.key.is_empty()
                || !table.enforces_key
                || target.unique_indexes().any(|index| {
                    !(target.index_columns(index).zip(at))
                        .is_some_and(|(parts, at)| parts.contains(&at))
                }));
        table.has_stricter_key |= shares_keys;
        // In safe mode the later row wins, so the shards' changes must keep their order.
        table.can_coalesce &= !(shares_keys && link.settings.safe_mode);
        let last = own.columns.len().saturating_sub(1);
        if column.is_some() && !table.key.is_empty() && !table.key.contains(&last) {
            table.key.push(last);
        }
        Ok(Some(Self {
            table: Rc::new(table),
            name: logical.shard.to_string(),
            logical,
            fitting,
            other_defaults,
            has_lost_key,
        }))
    }

    /// Whether only its values tell a row of this shard from another's.
    pub fn is_anonymous(&self) -> bool {
        self.logical.column.is_none() && self.logical.is_shared()
    }

    /// The condition that finds the shard's rows before a copy without a key. `None` means all rows.
    pub fn rows_to_replace(&self, link: &mut Link) -> Result<Option<String>> {
        if !self.is_anonymous() {
            return Ok(own_rows(&self.logical));
        }
        let any_row = format!("SELECT 1 FROM {} LIMIT 1", self.table.quoted);
        let rest = match self.logical.others.first() {
            Some(other) => format!(
                "{}; give its rule a shard_column, and drop the table on the target",
                other.shard
            ),
            None if link.value(&any_row)?.is_empty() => return Ok(None),
            None => "a dropped or retired shard; move any such rows to another table, and delete the rest".into(),
        };
        Err(TargetError::Table {
            table: self.logical.target.clone(),
            problem: format!(
                "has no key, so a copy cannot tell the rows of {} from those of {rest}",
                self.name
            ),
        })
    }

    /// Calls `write` with the change in the columns of `table`.
    pub fn project(
        &self,
        change: Change<'_>,
        write: impl FnOnce(Change<'_>) -> Result<()>,
    ) -> Result<()> {
        if let Change::Insert { after } = change
            && self.fitting.is_none()
            && let Some(at) = self
                .other_defaults
                .iter()
                .find(|at| after[**at].is_absent())
        {
            return Err(TargetError::Table {
                table: self.logical.target.clone(),
                problem: format!(
                    "has another default for {} than {}, and the log leaves that value out; copy the shard with `towpath \
                     backfill` after you skip this, and set binlog_row_image=FULL on the source",
                    self.table.columns[*at].quoted, self.name
                ),
            });
        }
        if self.fitting.is_none() && self.logical.column.is_none() {
            return write(change);
        }
        let (before, after) = change.images();
        let [before, after] = [before, after].map(|row| row.map(|row| self.image(row)));
        // A shard that does not fit only loses rows here. Its copy brings those that it still has.
        match (
            before.as_deref(),
            after.as_deref().filter(|_| self.fitting.is_none()),
        ) {
            (None, Some(after)) => write(Change::Insert { after }),
            (Some(before), Some(after)) => write(Change::Update { before, after }),
            (Some(before), None) if self.fitting.is_none() || self.table.has_key(before) => {
                write(Change::Delete { before })
            }
            _ => Ok(()),
        }
    }

    fn image<'a>(&'a self, row: &[Value<'a>]) -> Vec<Value<'a>> {
        let name = self
            .logical
            .column
            .as_ref()
            .map(|_| Value::Text(&self.name));
        match &self.fitting {
            Some(fitting) => fitting.iter().map(|at| row[*at]).chain(name).collect(),
            None => row.iter().copied().chain(name).collect(),
        }
    }

    pub fn write(&self, writer: &mut Writer, context: &Context, change: Change<'_>) -> Result<()> {
        self.project(change, |change| {
            let (before, after) = change.images();
            if self.has_lost_key && before.is_some_and(|it| !self.table.is_whole(it)) {
                return Err(lost_key(&self.logical));
            }
            writer.write(context, change)?;
            let removed = before.filter(|before| {
                context.compares_rows
                    && self.table.has_key(before)
                    && after.is_none_or(|after| differs(&self.table.key, before, after))
            });
            if !writer.is_row_by_row() && removed.is_none() {
                return Ok(());
            }
            match writer.flushed()?.drained().map(drop) {
                Ok(()) => removed.map_or(Ok(()), |row| self.warn_if_left(writer, row)),
                Err(TargetError::Conflict { table, key, cause })
                    if !self.logical.others.is_empty() =>
                {
                    Err(match self.rival(writer, change.row())? {
                        Some(other) => TargetError::ShardKeys {
                            table,
                            key,
                            shards: Box::new([self.name.clone(), other]),
                            cause,
                        },
                        None => TargetError::Conflict { table, key, cause },
                    })
                }
                outcome => outcome,
            }
        })
    }

    /// A row that differs from the image was not deleted. It may be another shard's, so this cannot be an error.
    fn warn_if_left(&self, writer: &mut Writer, row: &[Value<'_>]) -> Result<()> {
        if writer.finds(&self.table, row)? {
            tracing::warn!(
                "the shard {} has deleted its row with {}, but {} on the target has other values in that row and keeps \
                 it; delete it by hand unless it is another shard's",
                self.name,
                self.table.show_key(row),
                self.logical.target
            );
        }
        Ok(())
    }

    /// Names the shard whose row is in the way, or those that it may be. `None` if it is this shard's own.
    fn rival(&self, writer: &mut Writer, row: &[Value<'_>]) -> Result<Option<String>> {
        let others = Vec::from_iter(self.logical.others.iter().map(|it| it.shard.to_string()));
        if let Some(column) = &self.logical.column {
            if column.is_in_key && !self.table.has_stricter_key {
                return Ok(None);
            }
            for other in others.iter().filter(|_| self.table.has_key(row)) {
                let theirs = [&row[..row.len() - 1], &[Value::Text(other)]].concat();
                if writer.finds(&self.table, &theirs)? {
                    return Ok(Some(other.clone()));
                }
            }
        }
        let shown = others[..others.len().min(MAX_SHOWN_SHARDS)].join(", ");
        Ok(Some(match others.len() {
            1 => shown,
            ..=MAX_SHOWN_SHARDS => format!("one of {shown}"),
            count => format!("one of {shown} and {} more", count - MAX_SHOWN_SHARDS),
        }))
    }
}

fn lost_key(logical: &LogicalTable) -> TargetError {
    TargetError::Table {
        table: logical.target.clone(),
        problem: format!(
            "lacks the unique key of {}, so that key can find another shard's row; set shard_column, drop the table on \
             the target and copy its shards with `towpath backfill`",
            logical.shard
        ),
    }
}
