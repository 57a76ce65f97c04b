//! `inspect undo`: the SQL that takes back the selected transactions.
//!
//! Each row change is reversed by itself, and the last comes first. So each statement finds the tables as its change
//! left them, and no unique key or foreign key is in its way. Nothing is printed until the whole range has been read,
//! so a refusal prints no SQL.

mod children;
mod document;
mod literal;
mod mark;
mod refusal;
mod script;
mod side_effects;
mod stack;
mod statement;

use bumpalo::Bump;

use super::bounds::Bounds;
use super::committed::{self, Ended, Prepared};
use super::live::Server;
use super::log::Log;
use super::names::Names;
use super::scan::{Scan, Scanned};
use super::table_maps::TableMapCache;
use super::{InspectError, Result};
use crate::mysql::Objects;
use crate::tools::terminal::Terminal;
use refusal::{LaterDdl, check_bounds, check_gaps, check_hazards, leave_out, refuse};
use script::{Mode, Script, Undoing};
use statement::TableSql;
use towpath_core::binlog::{self, Event, Query, RowPlan, Rows, kind};
use towpath_core::model::sql::needs_non_strict_mode;
use towpath_core::model::{GtidSet, Operation, Table};
use towpath_core::route::Filter;

const UNCHECKED_KEYS: &str = "this server logs cascades as rows, so updates and deletes are undone without foreign key \
    checks; look for rows without a parent afterwards";
const UNKNOWN_KEYS: &str = "files do not show foreign keys, so a DELETE may cascade to rows that were added or changed \
    later; with --source in place of files, the script leaves such a parent alone";

pub fn print(
    mut scan: Scan,
    names: Names,
    (filter, bounds): (&Filter, &Bounds),
    server: Option<&Server>,
    out: &mut Terminal,
) -> Result<()> {
    let objects = match server {
        Some(server) => server.ask(async |source| Ok(source.server.objects().await?))?,
        None => check_bounds(bounds, &scan.log).map(|()| Objects::default())?,
    };
    let mut undo = Undo {
        names,
        filter,
        objects: &objects,
        tables: TableMapCache::default(),
        later_ddl: LaterDdl::default(),
        script: Script::default(),
        has_checked_delete: false,
        arena: Bump::new(),
    };
    undo.read(&mut scan, &bounds.gtids, out)
        .map_err(|error| match error {
            // Its usual text says that all before the damage is shown.
            InspectError::Damaged(position, cause) => InspectError::CannotUndo(
                position,
                format!("the log cannot be read there: {cause}. End before it with --until"),
            ),
            other => other,
        })?;
    side_effects::warn_of(&objects, &mut undo.script);
    if server.is_none() && undo.has_checked_delete {
        undo.script.warn(UNKNOWN_KEYS.into());
    }
    undo.script.print(out)
}

struct Undo<'a> {
    names: Names,
    filter: &'a Filter,
    /// Empty without a server.
    objects: &'a Objects,
    /// `None` for a table that is left out.
    tables: TableMapCache<Option<(RowPlan, TableSql)>>,
    later_ddl: LaterDdl,
    script: Script,
    /// Whether the script has a DELETE that can cascade.
    has_checked_delete: bool,
    arena: Bump,
}

impl Undo<'_> {
    /// `wanted` is what `--gtids` lists.
    fn read(&mut self, scan: &mut Scan, wanted: &[GtidSet], out: &Terminal) -> Result<()> {
        let (mut prepared, mut missing) = (Prepared::default(), wanted.to_vec());
        while let Some(ended) = prepared.next(scan)? {
            let last = &ended.last;
            self.follow_ddl(last)?;
            if !last.is_selected {
                continue;
            }
            let parts = ended.prepared.iter().chain([last]);
            for gtid in parts.filter_map(|it| it.group.transaction.gtid.as_ref()) {
                for set in missing.iter_mut().filter(|set| set.names(gtid)) {
                    *set = set.unnamed_in(&GtidSet::of(gtid));
                }
            }
            self.add_transaction(&ended, &mut scan.log, out)?;
        }
        missing.retain(|set| !set.is_empty());
        // A gap hides nothing if every listed transaction was found.
        if wanted.is_empty() || !missing.is_empty() {
            check_gaps(&scan.gaps)?;
            if let Some(end) = &scan.gaps.possible {
                self.script.warn(format!(
                    "the file that ends at {end} was not closed; unless the server crashed there, it is truncated and changes are missing"
                ));
            }
        }
        prepared.warn_of_undecided();
        for set in missing {
            self.script.warn(format!(
                "these GTIDs were not found, and are not undone: {set}"
            ));
        }
        Ok(())
    }

    fn follow_ddl(&mut self, logged: &Scanned) -> Result<()> {
        self.tables.clear_if_full();
        if self.names.enter(logged)? || !logged.group.ddl.is_empty() {
            self.tables.clear();
        }
        for ddl in &logged.group.ddl {
            let (targets, undone) = (self.names.apply(ddl), self.script.tables());
            for table in self
                .later_ddl
                .accept((logged, ddl, &targets), self.filter, undone)?
            {
                self.script.warn(format!(
                    "later DDL changes {table}, and the script is for the table as it was before"
                ));
            }
        }
        Ok(())
    }

    fn add_transaction(&mut self, ended: &Ended, log: &mut Log, out: &Terminal) -> Result<()> {
        let (last, earlier_rows) = (&ended.last, self.script.rows());
        if let Some(why) = ended.missing_rows() {
            return refuse(last, why);
        }
        let rows = ended.rows();
        // A transaction that was rolled back is logged for what it did to tables without transactions.
        check_hazards(rows.unwrap_or(last), self.filter)?;
        if let Some(rows) = rows {
            // A transaction on tables that have transactions ends with an XID event, unless it is XA.
            let mut needs_autocommit =
                rows.group.transaction.xid.is_none() && !rows.version.is_mariadb();
            committed::replay(log, rows, |event, _| match event.header.kind {
                kind::TABLE_MAP => self.tables.table_map(event.body),
                kind::QUERY => {
                    needs_autocommit &= !Query::parse(event)?.sql.starts_with(b"XA ");
                    Ok(())
                }
                rows if binlog::is_rows_event(rows) => self.add_rows(event, last, needs_autocommit),
                _ => Ok(()),
            })?;
        }
        if self.script.rows() == earlier_rows {
            return Ok(());
        }
        let transaction = &last.group.transaction;
        let gtid = transaction
            .gtid
            .as_ref()
            .map(|gtid| format!(" gtid={gtid}"));
        let (time, start) = (out.time(transaction.micros()), &transaction.start);
        (self.script).add_heading(&format!("{time} {start}{}", gtid.unwrap_or_default()))
    }

    fn add_rows(
        &mut self,
        event: &Event<'_>,
        logged: &Scanned,
        needs_autocommit: bool,
    ) -> Result<()> {
        let compile_followed = |map: &[u8]| match self.filter.follows(&binlog::table_name(map)?) {
            true => compile(map, logged, self.objects, &mut self.names, &mut self.script),
            false => Ok(None),
        };
        let Some(Some((plan, sql))) = self.tables.of_rows(event.body, compile_followed)? else {
            return Ok(());
        };
        let table = &plan.table().name;
        self.later_ddl.check_rows(table, logged)?;
        let rows = Rows::new(plan, event.header.kind, event.body)?;
        let checks_foreign_keys = match rows.operation() {
            Operation::Insert => rows.checks_foreign_keys(),
            // Where the log has the cascades, they are undone as rows and must not run again.
            Operation::Update | Operation::Delete => rows.implies_cascades(),
        };
        if rows.checks_foreign_keys() && !checks_foreign_keys {
            self.script.warn(UNCHECKED_KEYS.into());
        }
        self.has_checked_delete |= checks_foreign_keys && rows.operation() == Operation::Insert;
        rows.for_each(&mut self.arena, |change| {
            if let Some(column) = sql.missing_column(change) {
                let why = format!(
                    "the log has only a part of a row of {table}, without {column:?}, because binlog_row_image was not \
                     FULL. Restore those rows from a backup, and set binlog_row_image=FULL for new changes"
                );
                return refuse(logged, why);
            }
            let statement = match sql.undo(change, checks_foreign_keys) {
                Ok(Some(statement)) => statement,
                Ok(None) => return Ok(()),
                Err(why) => return refuse(logged, format!("in {table}, {why}. {}", leave_out(logged))),
            };
            let mode = Mode {
                is_strict: !change.images().0.is_some_and(needs_non_strict_mode),
                checks_foreign_keys,
                skips_constraints: logged.version.is_mariadb(),
            };
            self.script.add_statement(Undoing {
                table,
                statement: &statement,
                row: &sql.describe(change.row()),
                mode,
                needs_autocommit,
            })
        })
    }
}

/// `None` for a table whose changes need no undoing.
fn compile(
    map: &[u8],
    logged: &Scanned,
    objects: &Objects,
    names: &mut Names,
    script: &mut Script,
) -> Result<Option<(RowPlan, TableSql)>> {
    let name = binlog::table_name(map)?;
    let plan = match names.named_plan(map, logged.version)? {
        Ok(plan) => plan,
        Err(why) => {
            let why = format!(
                "the columns of {name} are not known, because {why}. Give --schema a `mysqldump --no-data` of that time"
            );
            return refuse(logged, why);
        }
    };
    if logged.version.is_mariadb() && is_sequence(plan.table()) {
        script.warn(format!("the sequence {name} is not set back"));
        return Ok(None);
    }
    if !names.defines(&name) {
        script.warn(format!(
            "the log does not say which columns of {name} are generated; if the server refuses a value for one, give --schema"
        ));
    }
    Ok(Some((
        plan.as_stored(),
        TableSql::new(plan.table(), logged.version, objects),
    )))
}

/// MariaDB logs a sequence as a table of one row.
fn is_sequence(table: &Table) -> bool {
    (table.columns.first()).is_some_and(|column| column.name == "next_not_cached_value")
}
