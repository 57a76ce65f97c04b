//! Starts reads before their turn: the next ranges of the table, and then the first read of the next tables.
//!
//! Such a read changes no progress. When its turn comes, it stands in for the read that would begin then. If its turn
//! never comes, it is dropped.

use std::time::Duration;

use super::pool::Read;
use super::{Copier, Result, failure};
use crate::backfill::job::{Job, ReadResult, limit_for};
use crate::backfill::query::row_key;
use crate::backfill::split::Splitter;
use crate::state::Checkpoint;
use towpath_core::schema::Lookup;

/// How many reads may wait for their turn, for each connection. Only one of them may be large.
const READS_PER_CONNECTION: usize = 3;
/// A later table's turn may be hours away, and its window would have to stay open until then.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

fn is_of_later_table(read: &Read) -> bool {
    !matches!(*read.job, Job::Range(_) | Job::Split { .. })
}

/// What to do for the job whose turn it is.
enum Turn {
    Begun(Box<Read>),
    Begin(Job),
    /// Take the job from the `Splitter`.
    Split,
}

impl Copier<'_> {
    pub fn forget_read_ahead(&mut self) {
        self.forget_ranges();
        self.ahead.clear();
    }

    pub(super) fn forget_ranges(&mut self) {
        self.ahead.retain(is_of_later_table);
        (self.pending).take_if(|it| matches!(*it.job, Job::Split { .. }));
        self.splitter = None;
    }

    pub(super) fn forget_old_reads(&mut self) {
        // The server would go on with a read that is dropped, beside the one that replaces it.
        let is_old = |it: &Read| !it.is_running() && it.started.elapsed() >= LONGEST_WAIT;
        (self.ahead).retain(|it| !is_of_later_table(it) || !is_old(it));
    }

    /// Makes the next job the pending one, unless it must wait for a connection.
    pub(super) fn take_turn(&mut self, state: &mut Checkpoint) -> Result<()> {
        if self.pending.is_some() {
            return Ok(());
        }
        let Some(job) = self.choose(state)? else {
            self.pool.close_idle(0);
            return Ok(());
        };
        let job = match self.turn_of(job) {
            Turn::Begun(read) => {
                self.pending = Some(*read);
                None
            }
            _ if !self.can_start() => None,
            Turn::Begin(job) => Some(job),
            Turn::Split => self.next_range(state),
        };
        if let Some(job) = job {
            if let Job::Define(name) = &job {
                self.needs_definition.take_if(|it| it == name);
            }
            let copies = matches!(job, Job::Announce { .. } | Job::Range(_));
            if copies && self.ahead.is_empty() && self.may_read_ahead() {
                (self.pool.connect_all()).map_err(|cause| failure(job.name(), cause))?;
            }
            self.has_seen_ddl = false;
            self.pending = Some(self.start(job, false, state)?);
        }
        Ok(())
    }

    /// Finds the read that has begun for this job, or else fits the job between those that have.
    fn turn_of(&mut self, mut job: Job) -> Turn {
        let split = self.splitter.as_ref().map(|it| &it.table);
        match &job {
            Job::Range(_) | Job::Moved(..) if job.table() == split => {}
            _ => self.forget_ranges(),
        }
        if let Some(at) = self.ahead.iter().position(|it| it.job.serves_as(&job)) {
            return Turn::Begun(self.ahead.remove(at).into());
        }
        if let (Job::Range(range), Some(splitter)) = (&mut job, &self.splitter) {
            let next_start = self.ahead.iter().find_map(|it| match &*it.job {
                Job::Range(next) => next.after.as_ref(),
                _ => None,
            });
            let until = next_start.or(splitter.frontier());
            if until != range.after.as_ref() {
                // Its read was cut off or discarded.
                (range.until, range.limit) = (until.cloned(), limit_for(range.limit));
            } else if let Some(at) = self.ahead.iter().position(|it| !is_of_later_table(it)) {
                // The search for its end is still running.
                return Turn::Begun(self.ahead.remove(at).into());
            } else if self.may_read_ahead() {
                return Turn::Split;
            } else {
                self.splitter = None;
            }
        }
        Turn::Begin(job)
    }

    fn next_range(&mut self, state: &Checkpoint) -> Option<Job> {
        let copy = state.progress.backfill.current.as_ref()?;
        (self.splitter.as_mut()?).next(self.pace.rows(), copy.arrivals.is_some())
    }

    /// Call this for a valid read of a range, or of a table's first rows.
    pub(super) fn plan_ranges(&mut self, job: &Job, found: &ReadResult) {
        let Some((table, chunk)) = job.table().zip(found.chunk.as_ref()) else {
            return;
        };
        if found.is_complete {
            if let (Job::Range(range), Some(splitter)) = (job, &mut self.splitter) {
                splitter.measure(range, chunk.rows());
            }
            return;
        }
        // It has reached its LIMIT, so any number of rows may come before the next range.
        if chunk.ends_result {
            self.forget_ranges();
        }
        // Without an index, each range would sort the whole table.
        if let (None, Some(index), Some(last)) = (&self.splitter, &found.index, &found.last)
            && let Ok(Some(after)) = chunk.bookmark(&row_key(table))
        {
            let splitter = Splitter::new(table.clone(), index.clone(), after, last.clone());
            self.splitter = Some(splitter);
        }
    }

    fn may_read_ahead(&self) -> bool {
        self.pool.capacity() > 1 && self.pace.allows_read_ahead()
    }

    pub(super) fn read_ahead(&mut self, state: &Checkpoint) -> Result<()> {
        let position = &state.progress.cursor.position;
        let keeps_up = |it: &Read| it.is_running() || it.is_ready(position);
        if !self.may_read_ahead() || !self.pending.as_ref().is_some_and(keeps_up) {
            return Ok(());
        }
        while self.has_free_connection() {
            let has_ranges = (self.splitter.as_ref()).is_some_and(|it| it.frontier().is_some());
            if has_ranges {
                self.make_room();
            }
            let job = match has_ranges {
                _ if !self.has_room() => None,
                true => self.next_range(state),
                false => self.next_table(state),
            };
            let Some(job) = job else { break };
            let read = self.start(job, true, state)?;
            self.ahead.push(read);
        }
        Ok(())
    }

    fn is_large(&self, read: &Read) -> bool {
        let chunk = read.found().and_then(|it| it.chunk.as_ref());
        read.is_running() || chunk.is_some_and(|it| it.bytes() > self.pace.chunk_bytes() / 8)
    }

    /// This bounds the memory: rows stay in it from their read until their turn.
    fn has_room(&self) -> bool {
        let connections = self.pace.connections();
        self.reads().filter(|it| self.is_large(it)).count() < connections
            && self.ahead.len() < READS_PER_CONNECTION * connections
    }

    /// The ranges of the current table come before the rows of later ones.
    fn make_room(&mut self) {
        let is_crowded = self.ahead.len() >= READS_PER_CONNECTION * self.pace.connections();
        let is_in_the_way = |it: &Read| {
            is_of_later_table(it) && !it.is_running() && (is_crowded || self.is_large(it))
        };
        if !self.has_room()
            && let Some(at) = self.ahead.iter().rposition(is_in_the_way)
        {
            self.ahead.remove(at);
        }
    }

    /// The first read of the next table that has none yet, if the current table may be near its end.
    fn next_table(&mut self, state: &Checkpoint) -> Option<Job> {
        let may_end_soon = match &*self.pending.as_ref()?.job {
            Job::Announce { .. } | Job::Whole { holds: false, .. } => true,
            Job::Range(range) => range.after.is_none() || self.splitter.is_some(),
            _ => false,
        };
        let (backfill, catalog) = (&state.progress.backfill, &state.catalog);
        if !may_end_soon || backfill.repair.is_some() {
            return None;
        }
        let count = READS_PER_CONNECTION * self.pace.connections();
        let mut names = self.sweep.upcoming(backfill, catalog, self.filter, count);
        let table = names.find_map(|name| match catalog.table(name) {
            _ if self.ahead.iter().any(|it| it.job.name() == name) => None,
            Lookup::Known(table) if self.filter.follows(name) => Some(table.clone()),
            _ => None,
        })?;
        Some(match row_key(&table).is_empty() {
            true => Job::Whole {
                table,
                has_unique_key: false,
                holds: false,
            },
            false => Job::Announce {
                table,
                limit: self.pace.first_rows(),
            },
        })
    }
}
