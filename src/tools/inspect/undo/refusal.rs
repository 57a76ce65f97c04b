//! Decides whether the row changes in a range are all that happened to the selected tables.

use foldhash::HashMap;

use crate::tools::inspect::bounds::Bounds;
use crate::tools::inspect::error::{InspectError, Result};
use crate::tools::inspect::gaps::Gaps;
use crate::tools::inspect::log::Log;
use crate::tools::inspect::scan::Scanned;
use towpath_core::model::{Position, TableName, Target};
use towpath_core::route::Filter;
use towpath_core::transaction::LoggedDdl;

pub fn refuse<T>(at: &Scanned, why: impl ToString) -> Result<T> {
    let position = at.group.transaction.start.clone();
    Err(InspectError::CannotUndo(position, why.to_string()))
}

/// The remedy for a transaction that cannot be undone.
pub fn leave_out(logged: &Scanned) -> String {
    let transaction = &logged.group.transaction;
    let (start, end) = (
        &transaction.start,
        transaction.start.file.at(transaction.end_offset),
    );
    format!(
        "Choose a range without it (--until {start}, or --from {end}), or leave its table out with --exclude"
    )
}

/// Refuses a range that begins or ends in a file that is not given.
pub fn check_bounds(bounds: &Bounds, log: &Log) -> Result<()> {
    bounds.outside_of(log).map_or(Ok(()), |position| {
        let why =
            "its file is missing. Give that file too, or choose a position in the given files";
        Err(InspectError::CannotUndo(position.clone(), why.into()))
    })
}

/// Refuses a range of which a part is missing.
pub fn check_gaps(gaps: &Gaps) -> Result<()> {
    gaps.certain.as_ref().map_or(Ok(()), |position| {
        let why = format!(
            "the log is truncated there, or a file is missing. Give whole copies of all files of the range, or end it \
             with --until {position}"
        );
        Err(InspectError::CannotUndo(position.clone(), why))
    })
}

/// Refuses a selected transaction that has changed something without logging rows.
pub fn check_hazards(logged: &Scanned, filter: &Filter) -> Result<()> {
    let group = &logged.group;
    let what = match (
        group.hazards.first(),
        group.redefined.iter().find(|it| filter.follows(it)),
    ) {
        (Some(hazard), _) => hazard.to_string(),
        (None, Some(name)) => format!("DDL on {name}"),
        (None, None) => return Ok(()),
    };
    refuse(logged, format!("it has {what}. {}", leave_out(logged)))
}

/// The DDL outside of the selection, from the first selected transaction on.
#[derive(Default)]
pub struct LaterDdl(HashMap<TableName, Position>);

impl LaterDdl {
    /// Refuses DDL that is selected. `undone` are the tables that have statements so far. Returns those of them that it changes.
    pub fn accept<'a>(
        &mut self,
        (logged, ddl, targets): (&Scanned, &LoggedDdl, &[Target]),
        filter: &Filter,
        undone: impl Iterator<Item = &'a TableName>,
    ) -> Result<Vec<TableName>> {
        // Applications run CREATE TABLE IF NOT EXISTS at each start.
        let effective = || {
            targets
                .iter()
                .filter(|it| !(it.is_skipped && it.before.is_some()))
        };
        // These reach tables that are not among their targets.
        let is_open_ended = ddl.ddl.facts().exchanges_partition
            || ddl.ddl.touched().iter().any(|it| it.database.is_empty());
        if logged.is_selected && (is_open_ended || effective().any(|it| filter.follows_target(it)))
        {
            // The statement is not shown: it can hold values and passwords.
            let names = Vec::from_iter(effective().map(|it| it.name.to_string()));
            let subject = names
                .first()
                .map_or("some table", |it| it.trim_end_matches('.'));
            let why = format!("it is DDL on {subject}, which the log cannot take back");
            return refuse(logged, format!("{why}. {}", leave_out(logged)));
        }
        let is_changed = |table: &&TableName| {
            let mut names = effective().flat_map(|it| it.renamed_from.iter().chain([&it.name]));
            names.any(|it| it == *table || it.table.is_empty() && it.database == table.database)
        };
        let changed = Vec::from_iter(undone.filter(is_changed).cloned());
        let position = &logged.group.transaction.start;
        (self.0).extend(
            changed
                .iter()
                .map(|table| (table.clone(), position.clone())),
        );
        Ok(changed)
    }

    /// Refuses rows that come after DDL on their table, if the script has rows from before it.
    pub fn check_rows(&self, table: &TableName, logged: &Scanned) -> Result<()> {
        self.0.get(table).map_or(Ok(()), |ddl| {
            let why = format!(
                "the DDL at {ddl} changes {table} between the selected transactions. Select those on one side of it"
            );
            refuse(logged, why)
        })
    }
}
