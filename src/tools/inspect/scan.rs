//! The first pass: finds the complete transactions, and warns where the files are truncated or missing.

use super::bounds::{Bounds, ResolvedBounds, Side};
use super::error::reading;
use super::gaps::Gaps;
use super::log::{Bodies, Extent, Log, ReadCursor, Step};
use super::{InspectError, Result};
use towpath_core::binlog::{self, Event, Query, kind};
use towpath_core::model::{GtidSet, Position, ServerVersion};
use towpath_core::route::Filter;
use towpath_core::transaction::{Assembler, AssemblyError, Group, Hazard, Outcome};

pub struct Scanned {
    pub group: Group,
    pub extent: Extent,
    pub version: ServerVersion,
    /// Its size on disk.
    pub bytes: u64,
    /// In a relay log: where it starts in the source's log.
    pub source: Option<Position>,
    /// From its first query event. On MariaDB that event may come last, or be missing.
    pub thread: Option<u32>,
    pub is_selected: bool,
}

impl Scanned {
    pub fn outcome(&self) -> &'static str {
        match self.group.outcome {
            Outcome::Commit | Outcome::XaCommit(_) => "committed",
            Outcome::Rollback | Outcome::XaRollback(_) => "rolled back",
            Outcome::XaPrepare(_) => "prepared",
        }
    }

    pub fn warn_of(&self, hazard: &Hazard) {
        let position = &self.group.transaction.start;
        tracing::warn!("the transaction at {position} has {hazard}");
    }
}

pub struct Scan {
    pub log: Log,
    /// Every GTID so far, if this is `Some` to begin with.
    pub executed: Option<GtidSet>,
    /// Whether a transaction before the last one will be read again.
    pub looks_back: bool,
    pub gaps: Gaps,
    bounds: ResolvedBounds,
    filter: Filter,
    bodies: Bodies,
    /// `None` after the last file.
    place: Option<ReadCursor>,
    state: State,
}

struct State {
    assembler: Assembler,
    open: Option<Open>,
    seeking: Seeking,
    /// Whether the last event was one that a server closes a file with.
    is_closed: bool,
}

struct Open {
    start: ReadCursor,
    bytes: u64,
    source: Option<Position>,
    thread: Option<u32>,
}

/// A relay log can begin inside a transaction, and the rest of that transaction is skipped.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Seeking {
    Quietly,
    AfterWarning,
    No,
}

impl Scan {
    pub fn new(log: Log, bounds: &Bounds, filter: Filter, bodies: Bodies) -> Result<Self> {
        Ok(Self {
            executed: None,
            looks_back: false,
            gaps: Gaps::default(),
            bounds: bounds.resolve(&log)?,
            state: State::new(&filter),
            filter,
            bodies,
            place: log.start_of(0),
            log,
        })
    }

    /// Whether the next call may wait for a pipe, in which case the caller should flush its output first.
    pub fn may_wait(&mut self) -> bool {
        self.place.as_ref().is_some_and(|place| {
            let window = self.log.input(place.input).window();
            window.is_ok_and(|(window, _)| window.may_wait_at(place.offset))
        })
    }

    pub fn next(&mut self) -> Result<Option<Scanned>> {
        if let Some(place) = self.place.as_ref().filter(|_| !self.looks_back) {
            let (window, path) = self.log.input(place.input).window()?;
            window.release(place.offset).map_err(reading(path))?;
        }
        while let Some(place) =
            (self.place.as_mut()).filter(|place| place.file_offset() < self.bounds.last)
        {
            let event = match self.log.next(place, self.bodies)? {
                Step::Event(event) => event,
                end => {
                    let is_cut = matches!(end, Step::Cut);
                    self.leave_file(is_cut);
                    continue;
                }
            };
            let ended = self.state.accept(&event, place, &mut self.executed);
            let ended = ended.map_err(|error| error.at(|| place.framer.file().at(event.offset)))?;
            if let Some((group, open)) = ended {
                let extent = Extent {
                    start: open.start,
                    end: place.file_offset(),
                };
                let side = self.bounds.side(&group, &extent);
                self.gaps.pass(side);
                return Ok(Some(Scanned {
                    is_selected: side == Side::Inside && self.bounds.admits(&group),
                    group,
                    extent,
                    version: place.framer.version(),
                    bytes: open.bytes,
                    source: open.source,
                    thread: open.thread,
                }));
            }
        }
        Ok(None)
    }

    fn leave_file(&mut self, is_cut: bool) {
        let Some(left) = self.place.take() else {
            return;
        };
        self.place = self.log.start_of(left.input + 1);
        let (file, end) = (left.framer.file(), left.position());
        let next = self.place.as_ref().map(|place| place.framer.file().clone());
        let next = next.filter(|next| next > file);
        let follows_on = next
            .as_ref()
            .is_some_and(|next| next.number() == file.number() + 1);
        if let Some(place) = self.place.as_mut().filter(|_| follows_on) {
            // MariaDB does not repeat it in each relay file.
            place.source_file.clone_from(&left.source_file);
        }
        match &self.state.open {
            Some(_) if left.is_relay && follows_on && !is_cut => return,
            Some(open) => tracing::warn!(
                "{file} ends inside a transaction, because it is cut or still being written; it is whole up to {}",
                open.start.position()
            ),
            None if is_cut => tracing::warn!(
                "{file} ends inside an event, because it is cut or still being written; it is whole up to {end}"
            ),
            None if !self.state.is_closed => tracing::info!(
                "{file} was not closed, so it is cut or still being written, or its server crashed; it is whole up to {end}"
            ),
            None => {}
        }
        self.note_gap(&left, is_cut || next.is_some() && !follows_on);
        if let Some(next) = next.filter(|_| !follows_on) {
            tracing::warn!(
                "the files between {file} and {next} are missing, with their changes and their DDL"
            );
        }
        let seeking = self.state.seeking;
        self.state = State::new(&self.filter);
        if follows_on && seeking == Seeking::AfterWarning {
            self.state.seeking = seeking;
        }
    }

    /// `left` is the end of a file. `is_broken` says that it is cut inside an event, or that the next file is missing.
    fn note_gap(&mut self, left: &ReadCursor, is_broken: bool) {
        if left.input < self.bounds.first.0 {
            return;
        }
        let (last_input, last_offset) = self.bounds.last;
        let is_certain = match self.place.clone() {
            _ if is_broken || self.state.open.is_some() => true,
            _ if self.state.is_closed => return,
            // It should reach up to --until.
            _ if left.input == last_input && last_offset != u64::MAX => true,
            // A server that keeps running closes each file. The first event of the next file says whether it did.
            Some(mut next) => {
                self.log.next(&mut next, self.bodies).is_err() || next.framer.follows_rotation()
            }
            // The server may still be writing it.
            None => return,
        };
        let whole = self.state.open.as_ref().map_or(left, |open| &open.start);
        self.gaps.add(whole.position(), is_certain);
    }
}

impl State {
    fn new(filter: &Filter) -> Self {
        Self {
            assembler: Assembler::without_rows(filter.clone()),
            open: None,
            seeking: Seeking::Quietly,
            is_closed: false,
        }
    }

    /// `after` is the place after the event.
    fn accept(
        &mut self,
        event: &Event<'_>,
        after: &ReadCursor,
        executed: &mut Option<GtidSet>,
    ) -> Result<Option<(Group, Open)>> {
        let header = event.header;
        self.is_closed = matches!(header.kind, kind::ROTATE | kind::STOP);
        match (header.kind, &mut *executed) {
            (kind::PREVIOUS_GTIDS | kind::MARIADB_GTID_LIST, Some(executed)) => {
                executed.extend(&binlog::earlier_gtids(event)?);
            }
            // A relay log rotates, and its replica reconnects, also inside a transaction.
            (kind::ROTATE | kind::FORMAT_DESCRIPTION, _) if after.is_relay => return Ok(None),
            _ => {}
        }
        let is_opening = binlog::is_opening(header.kind);
        if is_opening || after.framer.version().number < 50_700 || !after.is_relay {
            self.seeking = Seeking::No;
        } else if self.seeking != Seeking::No && header.kind != kind::INCIDENT {
            if self.seeking == Seeking::Quietly && is_content(header.kind) {
                self.seeking = Seeking::AfterWarning;
                let file = after.framer.file();
                tracing::warn!(
                    "{file} begins inside a transaction, which is left out; give the file before it too"
                );
            }
            return Ok(None);
        }
        let mut open = match self.open.take() {
            Some(open) if !is_opening => open,
            _ => Open::at(event, after),
        };
        open.bytes += u64::from(header.length);
        if header.kind == kind::QUERY && open.thread.is_none() {
            open.thread = Some(Query::parse(event)?.thread_id);
        }
        match self.assembler.accept(event, &after.framer) {
            Ok(Some(group)) => {
                if let (Some(executed), Some(gtid)) = (executed, &group.transaction.gtid) {
                    executed.insert(gtid);
                }
                return Ok(Some((*group, open)));
            }
            Ok(None) if self.assembler.is_between_transactions() => {}
            Ok(None) => self.open = Some(open),
            Err(AssemblyError::Damaged(cause)) => return Err(cause.into()),
            Err(AssemblyError::Spill(cause)) => return Err(InspectError::Usage(cause.to_string())),
        }
        Ok(None)
    }
}

fn is_content(event: u8) -> bool {
    use kind::{QUERY, TRANSACTION_PAYLOAD, XA_PREPARE, XID};
    binlog::is_rows_event(event) || matches!(event, QUERY | XID | XA_PREPARE | TRANSACTION_PAYLOAD)
}

impl Open {
    fn at(first: &Event<'_>, after: &ReadCursor) -> Self {
        let mut start = after.clone();
        start.offset = first.offset;
        let source_offset = first.header.next.checked_sub(first.header.length);
        Self {
            source: (after.source_file.as_ref().zip(source_offset))
                .map(|(file, offset)| file.at(offset.into())),
            start,
            bytes: 0,
            thread: None,
        }
    }
}
