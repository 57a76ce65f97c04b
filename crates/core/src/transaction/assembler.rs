//! The state machine that finds where transactions begin and end.
//!
//! The log contains rows that were never committed: rows undone by a savepoint, in a group that ends in ROLLBACK, or in
//! a truncated file. So a group is returned only at its last event, and the start of a new group discards an unfinished
//! one.

use std::io;
use std::sync::Arc;

use super::savepoints::Savepoints;

use super::{
    EventBuffer, Group, Hazard, LoggedDdl, Outcome, Selection, Spill, StoredEvent, client_charset,
    parse_query, truncate_memory_table,
};
use crate::binlog::{self, DecodeError, Event, Framer, Opening, Payload, Query, Reader, kind};
use crate::model::{EventFingerprint, Framing, Origin, SessionVariables, Transaction, Verbatim};
use crate::route::Filter;
use crate::schema::{self, Parsed, Session, charset};

/// The pipeline stops at a group or skips it as a whole, so recording more hazards would not help.
const MAX_HAZARDS: usize = 16;
/// The databases that are remembered of one group's statements.
const MAX_DATABASES: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum AssemblyError {
    #[error(transparent)]
    Damaged(#[from] DecodeError),
    #[error(transparent)]
    Spill(#[from] io::Error),
}

struct Open {
    /// It is large, and is handed on through several calls.
    group: Box<Group>,
    /// After BEGIN, a statement no longer ends the group.
    in_transaction: bool,
    is_tentative_alter: bool,
    xa_id: Option<String>,
    savepoints: Savepoints,
    /// The number of rows events so far, if they are counted instead of buffered.
    counted_rows: u64,
    /// Kept until rows of a followed table show that it is needed.
    original_sql: Option<(StoredEvent, Vec<u8>)>,
}

pub struct Assembler {
    selection: Selection,
    /// `None` if rows are not buffered.
    spill: Option<Spill>,
    open: Option<Open>,
}

type Step = Result<Option<Box<Group>>, AssemblyError>;

impl Assembler {
    pub fn new(selection: Selection, spill: Spill) -> Self {
        Self {
            selection,
            spill: Some(spill),
            open: None,
        }
    }

    /// For a caller that reads the rows in a second pass. The assembler ignores their bodies, and fills
    /// `Group::undone`.
    pub fn without_rows(filter: Filter) -> Self {
        Self {
            selection: Selection::new(filter, false),
            spill: None,
            open: None,
        }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.open.is_none()
    }

    /// Takes the event that `framer` has just accepted, and returns the group that it ends.
    pub fn accept(&mut self, event: &Event<'_>, framer: &Framer) -> Step {
        let mut ended = match event.header.kind {
            kind::TRANSACTION_PAYLOAD => self.accept_compressed(event, framer)?,
            _ => self.accept_plain(event, framer)?,
        };
        if let Some(group) = &mut ended {
            group.fingerprint = Some(EventFingerprint {
                offset: event.offset,
                crc32: event.fingerprint(),
            });
        }
        Ok(ended)
    }

    fn accept_compressed(&mut self, outer: &Event<'_>, framer: &Framer) -> Step {
        let mut payload = Payload::open(outer)?;
        while let Some(event) = payload.next_event()? {
            if let Some(group) = self.accept_plain(&event, framer)? {
                if payload.next_event()?.is_some() {
                    let cause = "a compressed transaction goes on after its commit";
                    return Err(DecodeError::new(cause).into());
                }
                return Ok(Some(group));
            }
        }
        Ok(None)
    }

    fn accept_plain(&mut self, event: &Event<'_>, framer: &Framer) -> Step {
        match event.header.kind {
            opening if binlog::is_opening(opening) => {
                self.discard_unfinished();
                self.open = Some(Open::new(event, framer, Opening::parse(event)?));
            }
            kind::ROTATE | kind::FORMAT_DESCRIPTION => self.discard_unfinished(),
            kind::QUERY | kind::MARIADB_COMPRESSED_QUERY | kind::EXECUTE_LOAD_QUERY => {
                return self.query(event, framer);
            }
            kind::TABLE_MAP if self.spill.is_none() => {}
            kind::TABLE_MAP => self.selection.table_map(event.body)?,
            rows if binlog::is_rows_event(rows) => self.rows(event)?,
            kind::ROWS_QUERY | kind::MARIADB_ANNOTATE_ROWS => {
                if self.selection.keeps_original_sql {
                    inside(&mut self.open)?.original_sql =
                        Some((StoredEvent::of(event, 0), event.body.to_vec()));
                }
            }
            kind::XID => {
                inside(&mut self.open)?.group.transaction.xid =
                    Some(Reader::new(event.body).u64()?);
                return self.close(event, Outcome::Commit);
            }
            kind::XA_PREPARE => {
                let one_phase = Reader::new(event.body).u8()? != 0;
                let id = inside(&mut self.open)?.xa_id.take();
                let id = id.ok_or_else(|| DecodeError::new("XA PREPARE comes without XA END"))?;
                return match one_phase {
                    true => self.close(event, Outcome::Commit),
                    false => self.close(event, Outcome::XaPrepare(id)),
                };
            }
            kind::INCIDENT => {
                let message = binlog::incident_message(event.body);
                return self.hazard(event, framer, Hazard::Incident(message));
            }
            // These are bookkeeping, or context for statement-format DML. Such DML is reported at its query event.
            kind::STOP
            | kind::HEARTBEAT
            | kind::HEARTBEAT_V2
            | kind::PREVIOUS_GTIDS
            | kind::IGNORABLE
            | kind::TRANSACTION_CONTEXT
            | kind::VIEW_CHANGE
            | kind::MARIADB_CHECKPOINT
            | kind::MARIADB_GTID_LIST
            | kind::MARIADB_START_ENCRYPTION
            | kind::INTVAR
            | kind::RAND
            | kind::USER_VAR
            | kind::BEGIN_LOAD_QUERY
            | kind::APPEND_BLOCK
            | kind::DELETE_FILE => {}
            _ if event.header.is_ignorable() => {}
            unknown => return self.hazard(event, framer, Hazard::UnknownEvent(unknown)),
        }
        Ok(None)
    }

    fn rows(&mut self, event: &Event<'_>) -> Result<(), AssemblyError> {
        let open = inside(&mut self.open)?;
        let Some(spill) = &self.spill else {
            open.counted_rows += 1;
            return Ok(());
        };
        let (maps, events) = (&mut open.group.table_maps, &mut open.group.events);
        if let Some(table) = self.selection.rows(event.body, maps)? {
            if let Some((sql_event, sql)) = open.original_sql.take() {
                events.push(&sql_event, &sql, spill)?;
            }
            events.push(&StoredEvent::of(event, table), event.body, spill)?;
        }
        Ok(())
    }

    fn query(&mut self, event: &Event<'_>, framer: &Framer) -> Step {
        let mut query = Query::parse(event)?;
        let open = self
            .open
            .get_or_insert_with(|| Open::new(event, framer, Opening::default()));
        let xa_id = |prefix: &[u8]| {
            let id = query.sql.strip_prefix(prefix)?;
            Some(String::from_utf8_lossy(id).trim().to_owned())
        };
        // The server writes these statements itself, always exactly like this.
        if *query.sql == *b"BEGIN" || query.sql.starts_with(b"XA START ") {
            open.in_transaction = true;
            let transaction = &mut open.group.transaction;
            transaction.begin_offset = Some(event.offset);
            transaction.framing.begin_length = event.header.length;
            transaction.framing.begin_seconds = event.header.seconds;
            transaction.thread_id = Some(query.thread_id);
            Ok(None)
        } else if *query.sql == *b"COMMIT" {
            self.close(event, Outcome::Commit)
        } else if *query.sql == *b"ROLLBACK" {
            self.close(event, Outcome::Rollback)
        } else if let Some(id) = xa_id(b"XA END ") {
            open.xa_id = Some(id);
            Ok(None)
        } else if let Some(id) = xa_id(b"XA COMMIT ") {
            self.close(event, Outcome::XaCommit(id))
        } else if let Some(id) = xa_id(b"XA ROLLBACK ") {
            self.close(event, Outcome::XaRollback(id))
        } else {
            truncate_memory_table(&mut query, framer.version())?;
            open.statement(&query, event, framer, &self.selection)?;
            self.close_if_standalone(event)
        }
    }

    fn hazard(&mut self, event: &Event<'_>, framer: &Framer, hazard: Hazard) -> Step {
        self.open
            .get_or_insert_with(|| Open::new(event, framer, Opening::default()))
            .note(hazard);
        self.close_if_standalone(event)
    }

    fn close_if_standalone(&mut self, event: &Event<'_>) -> Step {
        if inside(&mut self.open)?.in_transaction {
            Ok(None)
        } else {
            self.close(event, Outcome::Commit)
        }
    }

    fn close(&mut self, last: &Event<'_>, outcome: Outcome) -> Step {
        let mut group = self.open.take().ok_or_else(outside)?.group;
        self.selection.between_transactions();
        group.transaction.end_offset = last.end_offset;
        group.transaction.framing.commit_offset = last.offset;
        group.transaction.framing.commit_length = last.header.length;
        group.transaction.seconds = last.header.seconds;
        // Keep the DDL, because MariaDB ends the DROP that follows a failed CREATE OR REPLACE with a ROLLBACK.
        if outcome == Outcome::Rollback {
            group.events = EventBuffer::default();
            group.table_maps.clear();
        }
        group.outcome = outcome;
        Ok(Some(group))
    }

    fn discard_unfinished(&mut self) {
        if let Some(open) = self.open.take() {
            tracing::warn!(
                "the transaction at {} has no commit in the log, so it is not sent",
                open.group.transaction.start
            );
        }
    }
}

fn inside(open: &mut Option<Open>) -> Result<&mut Open, DecodeError> {
    open.as_mut().ok_or_else(outside)
}

fn outside() -> DecodeError {
    DecodeError::new("part of a transaction comes without its beginning")
}

impl Open {
    fn new(first: &Event<'_>, framer: &Framer, opening: Opening) -> Self {
        let transaction = Transaction {
            start: framer.file().at(first.offset),
            end_offset: first.end_offset,
            begin_offset: None,
            framing: Framing {
                begin_length: first.header.length,
                begin_seconds: first.header.seconds,
                logical_clock: opening.logical_clock,
                ..Framing::default()
            },
            gtid: opening.gtid,
            executed_gtids: None,
            seconds: first.header.seconds,
            commit_micros: opening.commit_micros,
            source: None,
            server_id: first.header.server_id,
            thread_id: None,
            xid: None,
            has_rows: false,
            copy: None,
        };
        Self {
            group: Box::new(Group {
                transaction,
                outcome: Outcome::Commit,
                ddl: Vec::new(),
                table_maps: Vec::new(),
                events: EventBuffer::default(),
                undone: Vec::new(),
                hazards: Vec::new(),
                other_statements: None,
                redefined: Vec::new(),
                fingerprint: None,
            }),
            in_transaction: opening.begins_transaction,
            is_tentative_alter: opening.is_tentative_alter,
            xa_id: None,
            savepoints: Savepoints::default(),
            counted_rows: 0,
            original_sql: None,
        }
    }

    fn note(&mut self, hazard: Hazard) {
        let hazards = &mut self.group.hazards;
        let is_first_of_its_kind = hazards
            .iter()
            .all(|earlier| std::mem::discriminant(earlier) != std::mem::discriminant(&hazard));
        if is_first_of_its_kind || hazards.len() < MAX_HAZARDS && !hazards.contains(&hazard) {
            hazards.push(hazard);
        }
    }

    fn statement(
        &mut self,
        query: &Query<'_>,
        event: &Event<'_>,
        framer: &Framer,
        selection: &Selection,
    ) -> Result<(), DecodeError> {
        let version = framer.version();
        let (parsed, variables) = parse_query(query, version)?;
        let default_database = String::from_utf8_lossy(query.default_database);
        let session = Session::logged(version, &default_database, &variables);
        let written = match &parsed {
            Parsed::Ddl(ddl) if !self.is_tentative_alter => ddl.fills().map(std::slice::from_ref),
            Parsed::Dml(tables) => Some(&tables[..]),
            _ => None,
        };
        if let Some(tables) = written {
            let followed = tables.iter().find(|table| selection.follows(table));
            if followed.is_some() || tables.is_empty() {
                self.note(Hazard::StatementDml(followed.cloned()));
            }
            if followed.is_none() && selection.has_rows() {
                self.note_other_statement(&query.sql, &session, &variables);
            }
        }
        match parsed {
            Parsed::Ddl(_) if self.is_tentative_alter => {}
            Parsed::Ddl(mut ddl) => {
                if query.failed {
                    ddl.note_failed();
                } else if variables.has_ddl_xid {
                    ddl.note_committed();
                }
                let sql = charset::decode_sql(client_charset(&variables, version), &query.sql)
                    .into_owned();
                let origin = Origin {
                    start: framer.file().at(event.offset),
                    length: event.header.length,
                    seconds: event.header.seconds,
                    server_id: event.header.server_id,
                };
                self.group.ddl.push(LoggedDdl {
                    ddl,
                    sql,
                    default_database: default_database.into_owned(),
                    origin,
                    verbatim: Arc::new(Verbatim {
                        sql: query.sql.to_vec(),
                        version,
                        session: variables,
                    }),
                });
            }
            Parsed::Dml(_) => {}
            // One of the two terms is always 0.
            Parsed::Savepoint(name) => self
                .savepoints
                .set(&name, self.group.events.len() + self.counted_rows),
            Parsed::RollbackTo(name) => self.roll_back_to(&name)?,
            Parsed::Other => {
                (self.group.redefined).extend(schema::redefined_objects(&query.sql, &session))
            }
        }
        Ok(())
    }

    fn roll_back_to(&mut self, savepoint: &str) -> Result<(), DecodeError> {
        let mark = self.savepoints.get(savepoint).ok_or_else(|| {
            DecodeError::new("ROLLBACK TO names a savepoint that is not among the first or the last 20,000 of its transaction")
        })?;
        let undone = &mut self.group.undone;
        if self.counted_rows == 0 {
            self.group.events.truncate(mark);
        } else {
            undone.truncate(undone.partition_point(|range| range.start < mark));
            undone.push(mark..self.counted_rows);
        }
        Ok(())
    }

    fn note_other_statement(
        &mut self,
        sql: &[u8],
        session: &Session<'_>,
        variables: &SessionVariables,
    ) {
        let others = self.group.other_statements.get_or_insert_default();
        others.footprint.add(sql, session);
        match &variables.databases {
            Some(names) if others.databases.len() < MAX_DATABASES => {
                others.databases.extend(names.clone())
            }
            _ => others.lacks_databases = true,
        }
    }
}
