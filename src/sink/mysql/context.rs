//! Decides how strictly rows are applied, and with which session settings.

use std::rc::Rc;

use super::script::Mode;
use super::table::TargetTable;
use towpath_core::model::sql::needs_non_strict_mode;
use towpath_core::model::{Date, Timestamp, Value, Versioning};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    /// A missing or conflicting row is an error.
    Strict,
    Overwriting,
    /// Like `Overwriting`, but a missing row is expected, because the copy will bring it.
    Copying,
}

/// The options that apply to all rows of one event.
pub struct Context {
    pub table: Rc<TargetTable>,
    pub safety: Safety,
    /// Whether a conflicting row may be replaced. False if the target has a stricter unique key than the source,
    /// because the conflicting row may then be a different source row.
    pub may_replace: bool,
    /// Whether a row with the same key may be another shard's. A change then finds only a row that equals its image.
    pub compares_rows: bool,
    /// Whether the target's foreign keys must repeat the source's cascades.
    pub cascades: bool,
    /// Whether a row's parent is certain to exist on the target.
    pub has_parents: bool,
    /// Whether a cascade in the same statement may have deleted or changed the rows already. MySQL logs the delete of
    /// such a row if the statement had read it before, and logs the row as it was then.
    pub follows_cascade: bool,
    pub skips_constraints: bool,
    pub seconds: u32,
}

fn is_invalid_date(value: &Value<'_>) -> bool {
    let (Value::Date(date) | Value::DateTime(date, _)) = *value else {
        return false;
    };
    let Date { year, month, day } = date;
    // To the server, the year 0 is not a leap year.
    day > 28 && jiff::civil::Date::new(year.max(1) as i16, month as i8, day as i8).is_err()
}

impl Context {
    /// The part of `mode` that also applies to coalesced changes.
    pub fn plain_mode(&self, before: &[Value<'_>], after: &[Value<'_>]) -> Mode {
        let ignores_warnings = self.table.ignores_warnings;
        // The log does not have a row's `sql_mode`. Unless the row shows otherwise, assume the usual one, in which an
        // expression gives NULL for an invalid date.
        let checks_dates = ignores_warnings
            && !after.iter().any(Value::is_absent)
            && !before.iter().chain(after).any(is_invalid_date);
        Mode {
            non_strict: ignores_warnings,
            checks_dates,
            skips_constraints: self.skips_constraints,
            ..Mode::default()
        }
    }

    /// An image that the change lacks is empty. `may_cascade` means that the change affects values that other rows may
    /// refer to.
    pub fn mode(&self, may_cascade: bool, before: &[Value<'_>], after: &[Value<'_>]) -> Mode {
        let table = &self.table;
        let has_parents = self.has_parents && !table.has_unfollowed_parent;
        // A system-versioned table stamps its rows with the session's time.
        let clock = table.source.versioning.as_ref().map(|versioning| {
            if let Versioning::Explicit { row_start, .. } = versioning
                && let Some(at) = table.source.column_index(row_start)
                && let Some(Value::Timestamp(start)) = after.get(at)
            {
                return *start;
            }
            Timestamp {
                seconds: self.seconds,
                micros: 0,
            }
        });
        let plain = self.plain_mode(before, after);
        Mode {
            foreign_keys: self.cascades && (has_parents || may_cascade),
            non_strict: plain.non_strict || needs_non_strict_mode(after),
            clock,
            ..plain
        }
    }
}
