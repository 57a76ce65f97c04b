//! Notices that ranges have missed rows, for a cause that `Method` cannot see: an index that is out of order, a row in
//! the wrong partition, or a key that a cascade has changed.
//!
//! A row that the table has at the end either kept its key throughout, so that a range must have selected it, or got
//! its key through the log. So the table cannot have more rows than these two kinds together. The last range does the
//! counting, and earlier ranges may be sent after that. So the rows that were deleted since it began are a third kind.

use bumpalo::Bump;

use crate::backfill::job::{Job, ReadResult};
use crate::backfill::method::Snapshot;
use crate::backfill::query::row_key;
use crate::backfill::window::Window;
use crate::state::TableCopy;
use towpath_core::binlog::{DecodeError, Rows};
use towpath_core::model::{Change, Operation};

pub fn count_arrivals(copy: &mut TableCopy, rows: &Rows<'_>, arena: &mut Bump) {
    let Some(arrivals) = (copy.arrivals.as_mut()).filter(|_| rows.operation() != Operation::Delete)
    else {
        return;
    };
    let key = row_key(rows.plan().table());
    // The sink reports an event that cannot be decoded.
    _ = rows.peek(arena, |change| {
        *arrivals += u64::from(match change {
            Change::Update { before, after } => {
                (key.iter()).any(|at| !after[*at].is_absent() && after[*at] != before[*at])
            }
            Change::Insert { .. } | Change::Delete { .. } => true,
        });
        Ok::<_, DecodeError>(())
    });
}

/// Call this once the stream has passed the read's high watermark, and before its rows are added to `copy`.
pub fn check(job: &Job, found: &ReadResult, window: &Window, copy: &TableCopy) -> Option<Snapshot> {
    let (table, after, others) = match job {
        Job::Announce { table, .. } => (table, &None, Some(0)),
        Job::Range(range) => {
            let others = copy.arrivals.map(|arrivals| copy.rows + arrivals);
            (&range.table, &range.after, others)
        }
        _ => return None,
    };
    let chunk = found.chunk.as_ref()?;
    let explained = others.map_or(u64::MAX, |it| it + chunk.rows() as u64 + window.deleted());
    let missed = found.count.unwrap_or(0).saturating_sub(explained);
    let reason = if missed > 0 {
        format!("ranges of its key have missed {missed} or more rows")
    } else if after.is_some() && chunk.bookmark(&row_key(table)).ok().as_ref() == Some(after) {
        "a range of its key has returned the row before it".into()
    } else {
        return None;
    };
    Some(Snapshot {
        reason,
        has_unique_key: true,
    })
}
