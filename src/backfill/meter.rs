//! Measures a backfill's progress, for `status` and for the progress bar.

use std::sync::Arc;
use std::time::Instant;

use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};

use crate::progress::{self, Unit};
use crate::shell::shell_operands;
use crate::state::{Backfill, FailedCopy, TableCopy};
use towpath_core::model::TableName;

/// No table has this name, because it has no dot.
const ALL_OTHERS: &str = "(all others)";

/// The progress of one table's copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackfillStatus {
    /// As DATABASE.TABLE.
    pub table: String,
    /// One word, such as `waiting` or `copying`.
    pub state: String,
    /// The text of `--where`.
    #[serde(default)]
    pub condition: Option<String>,
    pub rows: u64,
    /// The server's estimate of the number of rows. With a condition, it is scaled by the share that has matched so far.
    pub estimated_rows: Option<u64>,
    pub rows_per_second: Option<f64>,
    pub seconds_left: Option<u64>,
}

impl BackfillStatus {
    /// False for the entry that stands for all tables that are not listed.
    pub fn is_one_table(&self) -> bool {
        self.table.rsplit('=').next() != Some(ALL_OTHERS)
    }
}

/// Lists the table that is being copied, then the waiting tables.
pub fn figures(backfill: &Backfill) -> Vec<BackfillStatus> {
    let waiting = |table: String, condition: Option<&Arc<str>>| BackfillStatus {
        table,
        state: "waiting".into(),
        condition: condition.map(ToString::to_string),
        ..BackfillStatus::default()
    };
    let named = |table: &TableName| waiting(table.to_string(), backfill.condition(table));
    let current = backfill.current.iter().map(|copy| BackfillStatus {
        state: "copying".into(),
        rows: copy.rows,
        estimated_rows: copy.is_announced.then(|| expected_rows(copy)),
        ..named(&copy.table)
    });
    let sweep = (backfill.sweep_after.iter()).map(|_| waiting(ALL_OTHERS.into(), None));
    let queue = backfill.queue.iter().map(named);
    current.chain(queue).chain(sweep).collect()
}

/// How many rows have been read, and about how many there are.
fn read_and_total(copy: &TableCopy) -> (u64, u64) {
    let read = copy.examined.unwrap_or(copy.rows);
    (read, copy.estimated_rows.max(read))
}

fn expected_rows(copy: &TableCopy) -> u64 {
    let (read, total) = read_and_total(copy);
    let scaled = (u128::from(total) * u128::from(copy.rows)).checked_div(read.into());
    scaled.and_then(|it| it.try_into().ok()).unwrap_or(total)
}

/// For the log and for `status`.
pub fn describe_failure(FailedCopy { table, cause }: &FailedCopy) -> String {
    let word = shell_operands(&[table]);
    format!(
        "the copy of {table} with --where was given up, and the stream goes on ({cause}); correct the condition and ask \
         again, or remove this warning with `towpath backfill --cancel {word}`"
    )
}

#[derive(Default)]
pub struct Meter(Option<Measurement>);

struct Measurement {
    table: TableName,
    began: Instant,
    rows_before: u64,
    bar: ProgressBar,
}

impl Meter {
    pub fn measure(&mut self, backfill: &Backfill, is_backing_off: bool) -> Vec<BackfillStatus> {
        let mut figures = figures(backfill);
        let current = backfill.current.as_ref().filter(|copy| copy.is_announced);
        let Some((copy, shown)) = current.zip(figures.first_mut()) else {
            self.0 = None;
            return figures;
        };
        let (read, total) = read_and_total(copy);
        (self.0).take_if(|measurement| {
            measurement.table != copy.table || measurement.rows_before > read
        });
        let measurement = self.0.get_or_insert_with(|| {
            let bar = progress::bar(&shown.table, Unit::Rows, copy.estimated_rows);
            bar.set_position(read);
            bar.reset_eta();
            Measurement {
                table: copy.table.clone(),
                began: Instant::now(),
                rows_before: read,
                bar,
            }
        });
        measurement.bar.set_length(total);
        measurement.bar.set_position(read);
        if read > measurement.rows_before {
            let rate =
                (read - measurement.rows_before) as f64 / measurement.began.elapsed().as_secs_f64();
            shown.rows_per_second = Some(rate.round());
            shown.seconds_left = Some(((total - read) as f64 / rate).ceil() as u64);
        }
        if is_backing_off {
            shown.state = "throttled".into();
        }
        figures
    }
}
