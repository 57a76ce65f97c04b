//! One rows event as an encoder sees it.

use std::cell::RefCell;
use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use bumpalo::Bump;
use jiff::tz::TimeZone;

use super::mask;
use crate::format::text::value::write_plain;
use crate::format::{Legacy, Oversized, Result, RowSource};
use crate::large;
use crate::model::{Change, CopyKind, Operation, Origin, Statement, TableName, Transaction, Value};
use crate::route::Route;

/// The limit for each value in `Oversized::key`.
const MAX_KEY_CHARS: usize = 100;
/// Without a limit, repeating a bulk INSERT for each of its rows would take quadratic space.
const MAX_REPEATED_SQL_BYTES: usize = 32 << 10;

/// What is computed once for each table definition.
pub struct Compiled<P> {
    pub route: Route,
    pub plan: P,
    /// Set if `legacy_output` changes some of the published columns, and has their positions.
    pub legacy: Option<(&'static Legacy, Vec<usize>)>,
}

#[derive(Default)]
pub struct Scratch {
    decoded: Bump,
    rewritten: Bump,
    text: Vec<u8>,
}

impl Scratch {
    /// Frees what a huge row has left.
    pub fn release(&mut self) {
        large::release(&mut self.decoded);
        large::release(&mut self.rewritten);
        large::clear(&mut self.text);
    }
}

pub struct Event<'a, P> {
    pub transaction: &'a Transaction,
    pub origin: &'a Origin,
    pub table: &'a Arc<Compiled<P>>,
    pub source: &'a dyn RowSource,
    pub(super) scratch: &'a RefCell<Scratch>,
    /// The statement that made these changes, where it is passed on.
    pub sql: Option<&'a Statement>,
    /// Whether this is the first event of that statement.
    pub sql_is_new: bool,
}

impl<'a, P> Event<'a, P> {
    /// The SQL for a format that puts it in every row's message.
    pub fn repeated_sql(&self) -> Option<&'a str> {
        static WARNING: Once = Once::new();
        let sql = self.sql?.sql.as_str();
        if sql.len() > MAX_REPEATED_SQL_BYTES {
            WARNING.call_once(|| {
                tracing::warn!(
                    "statements over {MAX_REPEATED_SQL_BYTES} bytes are left out of the query field"
                )
            });
            return None;
        }
        Some(sql)
    }

    /// Visits the rows as they are published: filtered by value and operation, with columns dropped and masked.
    pub fn for_each_change(&self, mut visitor: impl FnMut(Change<'_>) -> Result<()>) -> Result<()> {
        self.for_each_change_and_image(|change, _| visitor(change))
    }

    /// Also gives `Change::row` without the columns that a partial update takes from its before image.
    pub fn for_each_change_and_image(
        &self,
        mut visitor: impl FnMut(Change<'_>, &[Value<'_>]) -> Result<()>,
    ) -> Result<()> {
        let scratch = &mut *self.scratch.borrow_mut();
        let (rewritten, text) = (&mut scratch.rewritten, &mut scratch.text);
        let (route, logged) = (&self.table.route, &self.source.table().columns);
        // The user asked for the backfill, so its rows are sent even if inserts are filtered out.
        let is_backfill = self.transaction.is_backfill();
        let is_repair = self.transaction.copy == Some(CopyKind::Repair);
        self.source.visit(&mut scratch.decoded, &mut |change| {
            rewritten.reset();
            let (mut change, rewritten): (Change<'_>, &Bump) = (change, rewritten);
            // A repair's delete has only the key of a row that is in the topic.
            if let Some(filter) = &route.row_filter
                && !(is_repair && change.operation() == Operation::Delete)
            {
                match filter.apply(completed(change, rewritten))? {
                    None => return Ok(()),
                    Some(Change::Update { .. }) => {}
                    Some(insert_or_delete) => change = insert_or_delete,
                }
            }
            if !route.operations.has(change.operation()) && !is_backfill {
                return Ok(());
            }
            if let Some(sources) = &route.sources {
                change =
                    change.try_map(|row| mask::project(row, logged, sources, rewritten, text))?;
            }
            if let Some((legacy, columns)) = &self.table.legacy {
                change = change.map(|row| {
                    let row = rewritten.alloc_slice_copy(row);
                    for &at in columns {
                        row[at] = legacy.rewrite(row[at], &route.table.columns[at], rewritten);
                    }
                    row
                });
            }
            visitor(completed(change, rewritten), change.row())
        })
    }
}

/// A column that a partial after image leaves out has not changed. Without this, a MINIMAL update would lack its key.
fn completed<'a>(change: Change<'a>, arena: &'a Bump) -> Change<'a> {
    match change {
        Change::Update { before, after } if after.iter().any(Value::is_absent) => {
            let pairs = before.iter().zip(after);
            let after = arena.alloc_slice_fill_iter(pairs.map(|(old, new)| new.or(*old)));
            Change::Update { before, after }
        }
        _ => change,
    }
}

/// Whether two values are published identically. Unlike `==`, it distinguishes 0 from -0.
#[inline]
pub fn same_value(a: &Value<'_>, b: &Value<'_>) -> bool {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => a.to_bits() == b.to_bits(),
        (Value::Double(a), Value::Double(b)) => a.to_bits() == b.to_bits(),
        _ => a == b,
    }
}

pub fn wall_clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cold]
pub fn oversized_row(route: &Route, row: &[Value<'_>]) -> Box<Oversized> {
    let parts = route.primary_key.iter().filter_map(|&index| {
        let column = &route.table.columns[index];
        let mut text = Vec::new();
        write_plain(&mut text, row.get(index)?, column, &TimeZone::UTC).ok()?;
        let text = String::from_utf8_lossy(&text);
        let shown: String = text.chars().take(MAX_KEY_CHARS).collect();
        Some(format!("{}={}", column.name, shown.escape_debug()))
    });
    let mut oversized = oversized_table(&route.table.name);
    oversized.key = parts.collect::<Vec<_>>().join(", ");
    oversized
}

#[cold]
pub fn oversized_table(table: &TableName) -> Box<Oversized> {
    Box::new(Oversized {
        table: table.clone(),
        key: String::new(),
        is_part: false,
    })
}
