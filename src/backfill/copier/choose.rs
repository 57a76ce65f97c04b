//! Decides what to read next. Repairs come before copies, since a person is waiting for them.

use std::io::ErrorKind;
use std::sync::Arc;

use super::{Copier, CopyError, Result, failure};
use crate::backfill::job::{Job, Range};
use crate::backfill::method::Snapshot;
use crate::backfill::query::{describe_key, row_key};
use crate::backfill::{repairs, schedule};
use crate::state::{Checkpoint, TableCopy};
use towpath_core::model::{Table, TableName};
use towpath_core::schema::{Catalog, Lookup};

/// How many times to try to get a snapshot whose window is valid, before holding the stream instead.
const EXACT_ATTEMPTS: u32 = 3;
/// Moved keys are read at the end of the table, or earlier once there are this many.
const MOVED_KEYS_PER_READ: usize = 200;
/// Keeps the SELECT for a repair's keys well below the smallest max_allowed_packet.
const REPAIR_BYTES: usize = 256 << 10;

impl Copier<'_> {
    pub(super) fn choose(&mut self, state: &mut Checkpoint) -> Result<Option<Job>> {
        if let Some((table, _)) = &self.open_snapshot {
            return Ok(Some(Job::More(table.clone())));
        }
        if let Some(name) = self.needs_definition.clone() {
            return Ok(Some(Job::Define(name)));
        }
        if state.progress.backfill.repair.is_some() {
            return self.choose_repair(state);
        }
        let (backfill, catalog) = (&mut state.progress.backfill, &state.catalog);
        loop {
            if backfill.current.is_none() {
                backfill.current = self.sweep.next_table(backfill, catalog, self.filter);
                self.pace.start_table();
                self.needs_snapshot = None;
            }
            let Some(copy) = &backfill.current else {
                return Ok(None);
            };
            let name = &copy.table;
            match catalog.table(name) {
                _ if !self.filter.follows(name) => {
                    tracing::info!("not copying {name}, which is not followed");
                }
                Lookup::Known(table) => return Ok(Some(self.choose_for(copy, table.clone()))),
                Lookup::Unknown(_) => return Ok(Some(Job::Define(name.clone()))),
                Lookup::Missing => tracing::info!("not copying {name}, which is gone"),
            }
            backfill.end_current();
        }
    }

    fn choose_for(&self, copy: &TableCopy, table: Arc<Table>) -> Job {
        let snapshot = self.needs_snapshot.as_ref().filter(|(it, _)| *it == table);
        let snapshot = snapshot.map(|(_, snapshot)| snapshot);
        let whole = |table, has_unique_key| Job::Whole {
            table,
            has_unique_key,
            holds: self.discarded_reads >= EXACT_ATTEMPTS,
        };
        // A snapshot cannot go on from earlier rows, and ranges cannot go on from a snapshot.
        let restarts =
            copy.rows > 0 && !copy.is_scanned && (snapshot.is_some() || copy.after.is_none());
        if row_key(&table).is_empty()
            || matches!(
                snapshot,
                Some(Snapshot {
                    has_unique_key: false,
                    ..
                })
            )
        {
            whole(table, false)
        } else if !copy.is_announced || copy.key != describe_key(&table) || restarts {
            let limit = snapshot.map_or(self.pace.first_rows(), |_| 0);
            Job::Announce { table, limit }
        } else if snapshot.is_some() && !copy.is_scanned {
            whole(table, true)
        } else if copy.is_scanned || copy.after.is_some() && copy.moved.len() >= MOVED_KEYS_PER_READ
        {
            let keys = copy.moved.iter().take(self.pace.keys());
            Job::Moved(table, keys.cloned().collect())
        } else {
            Job::Range(Range {
                table,
                after: copy.after.clone(),
                until: None,
                last: copy.last.clone(),
                limit: self.pace.rows(),
                counts: copy.arrivals.is_some(),
            })
        }
    }

    fn choose_repair(&mut self, state: &mut Checkpoint) -> Result<Option<Job>> {
        let (Some(repair), None) = (&state.progress.backfill.repair, &self.finished_repair) else {
            return Ok(None);
        };
        let path = self.state_directory.join(&repair.file);
        let excerpt = match repairs::read(&path, repair.offset, self.pace.keys(), REPAIR_BYTES) {
            Ok(excerpt) if !excerpt.rows.is_empty() => excerpt,
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(CopyError::Request { path, cause });
            }
            ended => {
                match ended {
                    Ok(excerpt) => tracing::info!("repaired {}", excerpt.header.table),
                    Err(_) => tracing::warn!("the repair request {} is gone", path.display()),
                }
                self.finished_repair = Some(path);
                return Ok(None);
            }
        };
        let name = &excerpt.header.table;
        let job = match state.catalog.table(name) {
            _ if excerpt.is_abandoned => {
                Err("the command that asked for these deletes has ended".into())
            }
            _ if !self.filter.follows(name) => Err("it is not followed".into()),
            Lookup::Known(table) => excerpt
                .job(table, self.fills_deletes)
                .map_err(|cause| cause.to_string()),
            Lookup::Unknown(_) => Ok(Job::Define(name.clone())),
            Lookup::Missing => Err("it is gone".into()),
        };
        Ok((job.inspect_err(|cause| self.refuse_repair(name, cause, state))).ok())
    }

    /// Drops the repair request. No change from the log is lost by this, so the stream continues.
    pub(super) fn refuse_repair(&mut self, name: &TableName, cause: &str, state: &Checkpoint) {
        tracing::warn!("not repairing {name}: {cause}; run `towpath verify` again");
        let repair = state.progress.backfill.repair.as_ref();
        self.finished_repair = repair.map(|repair| self.state_directory.join(&repair.file));
    }

    /// Puts the server's definition into the catalog. It is valid at this position, because no DDL changed the table
    /// between the watermarks.
    pub(super) fn define(
        &mut self,
        name: &TableName,
        live: &Catalog,
        state: &mut Checkpoint,
    ) -> Result<()> {
        self.redefined = Some(name.clone());
        match (live.table(name), state.catalog.table(name)) {
            (found, known) if found == known && matches!(found, Lookup::Known(_)) => {}
            (Lookup::Known(table), _) => Arc::make_mut(&mut state.catalog).insert(table.clone()),
            (Lookup::Unknown(why), _) => return Err(failure(name, why)),
            // The read is tried again, so that the server reports why it fails.
            (Lookup::Missing, Lookup::Known(_)) => {}
            (Lookup::Missing, _) if state.progress.backfill.repair.is_some() => {
                self.refuse_repair(name, "it is gone", state);
            }
            (Lookup::Missing, _) => {
                tracing::info!("not copying {name}, which is gone");
                let backfill = &mut state.progress.backfill;
                backfill.current.take_if(|copy| copy.table == *name);
                backfill.forget_unused_conditions();
            }
        }
        if !self.has_seen_ddl {
            let backfill = &state.progress.backfill;
            schedule::define_waiting(&mut state.catalog, live, backfill, self.filter);
        }
        Ok(())
    }
}
