//! Moves a cursor along a dump, from one transaction boundary to the next. The live stream and all searches use it.

use std::cmp::Ordering;

use super::log_server::EventReader;
use super::{Result, SourceError};
use crate::mysql::{LogEnd, ServerFacts};
use towpath_core::binlog::{self, DecodeError, Framer, kind};
use towpath_core::model::{Cursor, GtidSet, Position, TransactionMark};
use towpath_core::transaction::{Assembler, AssemblyError, Group};

pub enum Step {
    /// The cursor stays before it until `pass` is called.
    Transaction(Box<Group>),
    /// The cursor moved over events that belong to no transaction.
    Moved,
    /// The server is alive and has sent everything up to here.
    Heartbeat(Position),
    /// All that has arrived is used up: call `fill`.
    Drained,
    End,
}

pub struct BinlogStream {
    dump: Box<dyn EventReader>,
    framer: Framer,
    assembler: Assembler,
    server_has_gtids: bool,
    is_mariadb: bool,
    /// The earliest and the latest time among the events of the current transaction.
    times: (u32, u32),
    /// Of its first rows event.
    rows_crc32: Option<u32>,
    /// Events up to this position are skipped.
    skip_to: Option<Position>,
    /// The GTIDs so far. They are kept out of the cursor after a transaction without one, as a dump by GTID would miss it.
    suspended_gtids: Option<GtidSet>,
}

impl BinlogStream {
    pub fn new(
        dump: Box<dyn EventReader>,
        facts: &ServerFacts,
        start: &Position,
        assembler: Assembler,
        skip_to: Option<Position>,
    ) -> Self {
        let framer = Framer::new(start.clone(), facts.version);
        Self {
            dump,
            framer,
            assembler,
            server_has_gtids: facts.has_gtids,
            is_mariadb: facts.version.is_mariadb(),
            times: (0, 0),
            rows_crc32: None,
            skip_to,
            suspended_gtids: None,
        }
    }

    /// See `Framer::follows_rotation`.
    pub fn follows_rotation(&self) -> bool {
        self.framer.follows_rotation()
    }

    pub async fn fill(&mut self) -> Result<()> {
        Ok(self.dump.fill().await?)
    }

    pub fn step(&mut self, cursor: &mut Cursor) -> Result<Step> {
        loop {
            let event = match self.dump.buffered()? {
                None => return Ok(Step::Drained),
                Some([]) => return Ok(Step::End),
                Some(bytes) => self
                    .framer
                    .accept(bytes)
                    .map_err(|cause| damaged(self.framer.position(), cause))?,
            };
            if self
                .skip_to
                .as_ref()
                .is_some_and(|start| self.framer.position() <= *start)
            {
                continue;
            }
            let seconds = event.header.seconds;
            match event.header.kind {
                opening if binlog::is_opening(opening) => {
                    (self.times, self.rows_crc32) = ((seconds, seconds), None)
                }
                // The times of the events inside are earlier.
                kind::TRANSACTION_PAYLOAD => self.times.0 = 0,
                rows if self.rows_crc32.is_none() && binlog::is_rows_event(rows) => {
                    self.rows_crc32 = Some(event.rows_fingerprint())
                }
                _ => {}
            }
            if seconds != 0 {
                self.times = (self.times.0.min(seconds), self.times.1.max(seconds));
            }
            let damaged_here = |cause| damaged(self.framer.file().at(event.offset), cause);
            match self.assembler.accept(&event, &self.framer) {
                Ok(None) if self.assembler.is_between_transactions() => {}
                Ok(None) => continue,
                Ok(Some(group)) => {
                    // No smaller event follows a compressed transaction to take its place.
                    if event.header.kind == kind::TRANSACTION_PAYLOAD {
                        self.dump.release();
                    }
                    if group.transaction.gtid.is_some() && cursor.gtids.is_none() {
                        cursor.gtids = self.suspended_gtids.take();
                    }
                    return Ok(match self.skip_if_read(cursor, &group) {
                        true => Step::Moved,
                        false => Step::Transaction(group),
                    });
                }
                Err(AssemblyError::Damaged(cause)) => return Err(damaged_here(cause)),
                Err(AssemblyError::Spill(cause)) => return Err(SourceError::SpillWrite(cause)),
            }
            match event.header.kind {
                kind::HEARTBEAT => return Ok(Step::Heartbeat(self.framer.position())),
                // The cursor enters a file at its format description, which has the file's creation time.
                kind::ROTATE => continue,
                _ if event.header.is_artificial() => continue,
                kind::PREVIOUS_GTIDS | kind::MARIADB_GTID_LIST => {
                    let earlier = binlog::earlier_gtids(&event).map_err(damaged_here)?;
                    match &mut cursor.gtids {
                        Some(_) if self.is_mariadb => cursor.enter_mariadb_file(earlier),
                        Some(gtids) => gtids.extend(&earlier),
                        None => self.suspended_gtids = Some(earlier),
                    }
                }
                _ => {}
            }
            let position = self.framer.position();
            if position.file == cursor.position.file
                && cursor
                    .file_created
                    .is_some_and(|created| Some(created) != self.framer.file_created())
            {
                return Err(SourceError::interrupted("the server's log was replaced"));
            }
            self.advance(cursor, position);
            return Ok(Step::Moved);
        }
    }

    /// A dump by GTID starts at the head of a file, so the stream can be behind the cursor.
    pub fn advance(&self, cursor: &mut Cursor, position: Position) {
        if position.partial_cmp(&cursor.position) != Some(Ordering::Less) {
            if position.file != cursor.position.file {
                cursor.fingerprint = None;
            }
            cursor.file_created = self.framer.file_created();
            cursor.position = position;
        }
    }

    /// Moves past a transaction that was read from another server, as `Cursor::gtids_ahead` says.
    fn skip_if_read(&self, cursor: &mut Cursor, group: &Group) -> bool {
        let gtid = group.transaction.gtid.as_ref();
        let Some(gtid) = gtid.filter(|gtid| cursor.gtids_ahead.has_domain_of(gtid)) else {
            return false;
        };
        if cursor.gtids_ahead.names(gtid) {
            cursor.gtids_ahead.remove_domain_of(gtid);
        }
        self.advance_past(cursor, group);
        true
    }

    fn advance_past(&self, cursor: &mut Cursor, group: &Group) {
        let transaction = &group.transaction;
        self.advance(cursor, transaction.start.file.at(transaction.end_offset));
        if transaction.start.file == cursor.position.file {
            cursor.fingerprint = group.fingerprint;
        }
    }

    /// For the transaction that `step` last returned.
    pub fn mark(&self, group: &Group) -> Option<TransactionMark> {
        let (gtid, (earliest, latest)) = (group.transaction.gtid.clone()?, self.times);
        Some(TransactionMark {
            gtid,
            earliest,
            latest,
            rows_crc32: self.rows_crc32.unwrap_or(0),
        })
    }

    /// Moves the cursor past the transaction that `step` last returned.
    pub fn pass(&mut self, cursor: &mut Cursor, group: &Group) {
        let transaction = &group.transaction;
        self.advance_past(cursor, group);
        cursor.last_read = self.mark(group);
        cursor.seconds = u32::try_from(group.micros() / 1_000_000).unwrap_or(u32::MAX);
        match (&transaction.gtid, &mut cursor.gtids) {
            (Some(gtid), Some(gtids)) => gtids.insert(gtid),
            (None, Some(_)) => self.suspended_gtids = cursor.gtids.take(),
            (_, None) => {}
        }
    }

    /// For searches: the next transaction before `end`. The caller must call `pass` for it.
    pub async fn next_before(
        &mut self,
        cursor: &mut Cursor,
        end: &LogEnd,
    ) -> Result<Option<Box<Group>>> {
        loop {
            // MariaDB is always read by offset, and its numbers have no order.
            let all = end.gtids.as_ref().filter(|_| !self.is_mariadb);
            let has_all_gtids =
                (all.zip(cursor.gtids.as_ref())).map(|(all, ours)| all.is_subset(ours));
            if cursor.position >= end.position && has_all_gtids != Some(false) {
                break;
            }
            match self.step(cursor)? {
                Step::Transaction(group) => return Ok(Some(group)),
                Step::Drained => self.fill().await?,
                Step::Moved | Step::Heartbeat(_) => {}
                Step::End if cursor.position >= end.position || has_all_gtids == Some(true) => {
                    break;
                }
                // A server that shuts down ends the dump in the same way as one that has sent everything.
                Step::End => {
                    return Err(SourceError::interrupted(
                        "the server ended a search of its log early",
                    ));
                }
            }
        }
        if self.server_has_gtids && cursor.gtids.is_none() {
            cursor.gtids = self.suspended_gtids.take();
        }
        Ok(None)
    }
}

fn damaged(position: Position, cause: DecodeError) -> SourceError {
    SourceError::Damaged { position, cause }
}
