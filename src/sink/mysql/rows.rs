//! Turns row changes into statements. Changes are coalesced if the table allows it, and otherwise written one by one in
//! log order.

use std::rc::Rc;

use foldhash::HashMap;

use super::clause::Clause;
use super::coalesce::{Coalescer, Scratch};
use super::context::{Context, Safety};
use super::image::differs;
use super::script::{Expect, Mode, MultiRowSql, Script, Subject};
use super::table::TargetTable;
use super::{Result, TargetError};
use towpath_core::model::sql::needs_non_strict_mode;
use towpath_core::model::{Change, Value, overlay};

const MAX_COALESCED_BYTES: usize = 8 << 20;
const INSERT_GROUP_BYTES: usize = 1 << 20;
/// A row with a larger value is sent alone: batching would not help, and would keep several copies of it in memory.
const LARGE_VALUE_BYTES: usize = 256 << 10;

/// Consecutive inserts, or the deletes before them, that share a statement.
struct InsertGroup {
    statement: MultiRowSql,
    mode: Mode,
    rows: Vec<Vec<u8>>,
    bytes: usize,
}

pub struct Writer {
    script: Script,
    /// Sends each change by itself, so that an error can name its row.
    row_by_row: bool,
    coalescers: HashMap<*const TargetTable, Coalescer>,
    coalesced_bytes: usize,
    inserts: Option<InsertGroup>,
    scratch: Scratch,
}

impl Writer {
    pub fn new(script: Script, row_by_row: bool) -> Self {
        Self {
            script,
            row_by_row,
            coalescers: HashMap::default(),
            coalesced_bytes: 0,
            inserts: None,
            scratch: Scratch::default(),
        }
    }

    pub fn needs_ping(&self) -> bool {
        self.script.needs_ping()
    }

    pub fn is_row_by_row(&self) -> bool {
        self.row_by_row
    }

    /// Moves every buffered change into the script, and returns the script.
    pub fn flushed(&mut self) -> Result<&mut Script> {
        self.flush_inserts()?;
        self.coalesced_bytes = 0;
        (self.coalescers.values()).try_for_each(|it| it.write_deletes(&mut self.script))?;
        (self.coalescers.drain()).try_for_each(|(_, it)| it.write_rows(&mut self.script))?;
        Ok(&mut self.script)
    }

    pub fn write(&mut self, context: &Context, change: Change<'_>) -> Result<()> {
        if self.coalesce(context, change)? {
            return Ok(());
        }
        match (change, context.safety) {
            (Change::Insert { after }, Safety::Strict) => self.insert(context, "INSERT", after),
            (Change::Update { before, after }, Safety::Strict) => {
                self.update(context, "", before, after, Expect::Found)
            }
            (Change::Delete { before }, Safety::Strict) => {
                let may_be_gone = context.follows_cascade && context.table.cascades_deletes;
                let expect = if may_be_gone {
                    Expect::Anything
                } else {
                    Expect::Found
                };
                self.delete(context, "", before, expect)
            }
            _ => self.overwrite(context, change),
        }
    }

    fn coalesce(&mut self, context: &Context, change: Change<'_>) -> Result<bool> {
        let (table, overwrites) = (&context.table, context.safety != Safety::Strict);
        if self.row_by_row || !table.can_coalesce {
            return Ok(false);
        }
        let is_plain = |row: &[Value<'_>]| {
            let is_large = |value: &Value<'_>| matches!(value, Value::Bytes(it) | Value::Json(it) if it.len() > LARGE_VALUE_BYTES);
            table.is_whole(row) && !needs_non_strict_mode(row) && !row.iter().any(is_large)
        };
        let is_eligible = match change {
            _ if overwrites && !context.may_replace => false,
            Change::Insert { after } => is_plain(after),
            Change::Update { before, after } => table.has_key(before) && is_plain(after),
            Change::Delete { before } => table.has_key(before),
        };
        if is_eligible {
            let (before, after) = change.images();
            let mode = context.plain_mode(before.unwrap_or_default(), after.unwrap_or_default());
            let coalescer = self
                .coalescers
                .entry(Rc::as_ptr(table))
                .or_insert_with(|| Coalescer::new(table.clone(), overwrites, mode));
            let earlier = coalescer.bytes();
            if (coalescer.overwrites, coalescer.mode) == (overwrites, mode)
                && coalescer.add(change, &mut self.scratch)?
            {
                self.coalesced_bytes += coalescer.bytes() - earlier;
                if self.coalesced_bytes >= MAX_COALESCED_BYTES {
                    self.flushed()?;
                }
                return Ok(true);
            }
        }
        // The coalesced changes came before this one, so write them first.
        if let Some(coalescer) = self.coalescers.remove(&Rc::as_ptr(table)) {
            self.flush_inserts()?;
            self.coalesced_bytes -= coalescer.bytes();
            coalescer.write_deletes(&mut self.script)?;
            coalescer.write_rows(&mut self.script)?;
        }
        Ok(false)
    }

    /// Makes the row equal to the source's, whatever the target had.
    fn overwrite(&mut self, context: &Context, change: Change<'_>) -> Result<()> {
        let table = &context.table;
        let unchecked = &Context {
            table: table.clone(),
            cascades: false,
            ..*context
        };
        let has_children = context.cascades && !table.referenced.is_empty();
        match change {
            Change::Insert { after } => self.replace(unchecked, after),
            Change::Delete { before } => {
                // The row may be missing while its children exist. Insert it first, so that the delete cascades.
                if has_children {
                    if table.is_whole(before) {
                        self.replace(unchecked, before)?;
                    }
                    self.delete(context, "IGNORE ", before, Expect::Anything)?;
                }
                self.delete(unchecked, "", before, Expect::Anything)
            }
            Change::Update { before, after } => {
                let whole = overlay(before, after);
                if !table.is_whole(&whole) {
                    let expect = match context.safety {
                        Safety::Copying => Expect::Anything,
                        _ => Expect::FoundToPatch,
                    };
                    return self.update(context, "", before, after, expect);
                }
                if has_children
                    && table.is_whole(before)
                    && differs(&table.referenced, before, after)
                {
                    self.replace(unchecked, before)?;
                    // If a parent table is not followed, IGNORE would hide a failed cascade.
                    let option = if table.has_unfollowed_parent {
                        ""
                    } else {
                        "IGNORE "
                    };
                    self.update(context, option, before, after, Expect::Anything)?;
                }
                if !table.has_key(before)
                    || context.compares_rows
                    || differs(&table.key, before, after)
                {
                    self.delete(unchecked, "", before, Expect::Anything)?;
                }
                self.replace(unchecked, &whole)
            }
        }
    }

    fn replace(&mut self, context: &Context, row: &[Value<'_>]) -> Result<()> {
        let (table, may_replace) = (&context.table, context.may_replace);
        if !(table.enforces_key && may_replace) && table.has_key(row) {
            self.delete(context, "", row, Expect::Anything)?;
        }
        let replaces =
            may_replace && (table.enforces_key || !table.other_unique_columns.is_empty());
        self.insert(context, if replaces { "REPLACE" } else { "INSERT" }, row)
    }

    /// The first half of `replace` for copied rows that may not use REPLACE. Call it for many rows and then `insert` for
    /// each, so that both can share statements. The row must have its key.
    pub fn make_room(&mut self, context: &Context, row: &[Value<'_>]) -> Result<()> {
        let mut clause = Clause::default();
        find(&mut clause, context, row)?;
        let statement = MultiRowSql {
            head: format!("DELETE FROM {} WHERE ", context.table.quoted),
            item: clause.sql,
            separator: " OR ",
            tail: String::new(),
        };
        self.queue(statement, context.mode(false, row, &[]), clause.values)
    }

    /// Whether the target has a row with this key. Nothing may be queued.
    pub fn finds(&mut self, table: &TargetTable, row: &[Value<'_>]) -> Result<bool> {
        let mut clause = Clause::default();
        clause.text(&["SELECT COUNT(*) FROM ", &table.quoted, " WHERE "]);
        clause.condition(table, row)?;
        (self.script).one(&clause.sql, &clause.values, Expect::Absent, None)?;
        match self.script.drained() {
            Err(TargetError::Unexpected) => Ok(true),
            outcome => outcome.map(|_| false),
        }
    }

    pub fn insert(&mut self, context: &Context, verb: &str, row: &[Value<'_>]) -> Result<()> {
        let table = &context.table;
        // An INSERT stores an empty geometry only for a column that it leaves out.
        if row.contains(&Value::Geometry(&[])) {
            let mut rest = row.to_vec();
            let empty = rest
                .iter_mut()
                .filter(|it| matches!(it, Value::Geometry([])));
            empty.for_each(|value| *value = Value::Absent);
            return self.insert(context, verb, &rest);
        }
        let mut tuple = Clause::default();
        tuple.tuple(table, row)?;
        let statement = table.insert(verb, &table.written(row).collect::<Vec<_>>(), tuple.sql);
        let mut mode = context.mode(false, &[], row);
        mode.non_strict |= table.lacks_default(row);
        table.allow(mode)?;
        if self.row_by_row || tuple.values.len() > LARGE_VALUE_BYTES {
            let (sql, subject) = (statement.sql(1), self.subject(table, row));
            let script = self.script_in(mode)?;
            return script.one(&sql, &tuple.values, Expect::Anything, subject);
        }
        self.queue(statement, mode, tuple.values)
    }

    fn queue(&mut self, statement: MultiRowSql, mode: Mode, values: Vec<u8>) -> Result<()> {
        if self.inserts.as_ref().is_some_and(|inserts| {
            inserts.mode != mode
                || inserts.bytes >= INSERT_GROUP_BYTES
                || inserts.statement != statement
        }) {
            self.flush_inserts()?;
        }
        let inserts = self.inserts.get_or_insert(InsertGroup {
            statement,
            mode,
            rows: Vec::new(),
            bytes: 0,
        });
        inserts.bytes += values.len() + size_of::<Vec<u8>>();
        inserts.rows.push(values);
        Ok(())
    }

    fn update(
        &mut self,
        context: &Context,
        option: &str,
        before: &[Value<'_>],
        after: &[Value<'_>],
        expect: Expect,
    ) -> Result<()> {
        let table = &context.table;
        let mut clause = Clause::default();
        clause.text(&["UPDATE ", option, &table.quoted]);
        let mut separator = " SET ";
        let columns = table.columns.iter().enumerate();
        for (at, column) in columns.filter(|(_, column)| column.is_written) {
            let is_set =
                !after[at].is_absent() && (before[at] != after[at] || !table.key.contains(&at));
            if is_set {
                clause.text(&[separator, &column.quoted, "="]);
                clause.value(table, at, after[at])?;
            } else if table.source.columns[at].on_update_now {
                clause.text(&[separator, &column.quoted, "=", &column.quoted]);
            } else {
                continue;
            }
            separator = ",";
        }
        if separator != "," {
            let Some(any) = table.columns.iter().find(|column| column.is_written) else {
                return Ok(());
            };
            clause.text(&[separator, &any.quoted, "=", &any.quoted]);
        }
        let mode = context.mode(differs(&table.referenced, before, after), before, after);
        table.allow(mode)?;
        clause.text(&[" WHERE "]);
        find(&mut clause, context, before)?;
        self.on_row(clause, table, before, mode, expect)
    }

    fn delete(
        &mut self,
        context: &Context,
        option: &str,
        before: &[Value<'_>],
        expect: Expect,
    ) -> Result<()> {
        let (table, mut clause) = (&context.table, Clause::default());
        clause.text(&["DELETE ", option, "FROM ", &table.quoted, " WHERE "]);
        match context.follows_cascade && !table.has_key(before) {
            true => clause.condition_after_cascade(table, before)?,
            false => find(&mut clause, context, before)?,
        }
        let mode = context.mode(!table.referenced.is_empty(), before, &[]);
        self.on_row(clause, table, before, mode, expect)
    }

    /// Queues an UPDATE or a DELETE. If several rows are identical, it changes only one.
    fn on_row(
        &mut self,
        mut clause: Clause,
        table: &TargetTable,
        row: &[Value<'_>],
        mode: Mode,
        expect: Expect,
    ) -> Result<()> {
        if !table.enforces_key || !table.has_key(row) {
            clause.text(&[" LIMIT 1"]);
        }
        let subject = self.subject(table, row);
        let script = self.script_in(mode)?;
        script.one(&clause.sql, &clause.values, expect, subject)
    }

    /// Returns the script, ready for a statement in this mode that must follow the buffered inserts.
    fn script_in(&mut self, mode: Mode) -> Result<&mut Script> {
        self.flush_inserts()?;
        self.script.set_mode(mode);
        Ok(&mut self.script)
    }

    fn subject(&self, table: &TargetTable, row: &[Value<'_>]) -> Subject {
        self.row_by_row
            .then(|| (table.name.clone(), table.show_key(row)))
    }

    fn flush_inserts(&mut self) -> Result<()> {
        let Some(inserts) = self.inserts.take() else {
            return Ok(());
        };
        self.script.set_mode(inserts.mode);
        let rows: Vec<_> = inserts.rows.iter().map(Vec::as_slice).collect();
        self.script
            .many(&inserts.statement, &rows, Expect::Anything)
    }
}

/// Appends the condition that matches the row.
fn find(clause: &mut Clause, context: &Context, row: &[Value<'_>]) -> Result<()> {
    clause.condition(&context.table, row)?;
    if context.compares_rows && context.table.has_key(row) {
        clause.and_equal(&context.table, row)?;
    }
    let preferred = &context.table.preferred;
    if !preferred.is_empty() && !context.table.has_key(row) {
        clause.text(&[" ORDER BY ", &preferred.join(" + "), " DESC"]);
    }
    Ok(())
}
