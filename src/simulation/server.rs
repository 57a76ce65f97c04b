//! One fake MySQL or MariaDB server: its log files, its GTIDs, and what an administrator or a crash does to them.

use std::rc::Rc;

use jiff::SignedDuration;

use super::events::{self, Body, SECOND, Transaction};
use crate::mysql::{LogEnd, LogListing, ServerFacts};
use towpath_core::binlog::{HEADER_LENGTH, kind};
use towpath_core::model::{
    Cursor, FIRST_EVENT_OFFSET, Gtid, GtidSet, GtidSource, LogFile, Position, ServerVersion,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flavor {
    #[default]
    MySql,
    MySqlWithoutGtids,
    MariaDb,
}

#[derive(Clone)]
pub struct LoggedEvent {
    pub offset: u64,
    pub bytes: Rc<[u8]>,
    /// The id and the GTID of its transaction.
    pub transaction: Option<(usize, Option<Gtid>)>,
}

#[derive(Clone)]
pub struct File {
    pub name: LogFile,
    /// The GTIDs in all earlier files.
    pub previous: GtidSet,
    pub events: Vec<LoggedEvent>,
}

impl File {
    pub fn end(&self) -> Position {
        let last = self.events.last();
        (self.name).at(last.map_or(FIRST_EVENT_OFFSET, |it| it.offset + it.bytes.len() as u64))
    }
}

#[derive(Clone, Default)]
pub struct Server {
    pub flavor: Flavor,
    pub server_id: u32,
    /// Stands for MySQL's uuid, and for MariaDB's host name.
    pub node: u32,
    /// How far its clock is ahead of towpath's.
    pub skew: SignedDuration,
    pub is_up: bool,
    /// A connection ends when this changes.
    pub starts: u32,
    pub resets: u32,
    /// In Unix seconds.
    started: u32,
    was_reset_since_start: bool,
    /// The purged ones stay here, since a server does not take a file away from an open dump.
    pub files: Vec<File>,
    pub purged_files: usize,
    /// The transactions whose changes the tables hold.
    pub applied: Vec<usize>,
    /// The GTIDs that were ever logged, in order.
    logged: Vec<Gtid>,
    /// The GTIDs of the backup from which it was made.
    unlogged: Vec<Gtid>,
    /// These make MariaDB's gtid_slave_pos, which outlasts a reset and the deletion of a domain.
    pub replicated: Vec<Gtid>,
    xid: u64,
    /// The newest transaction that a client has heard of.
    pub shown: usize,
    /// The server id of each dump that a replica has opened, oldest first.
    pub replicas: Vec<u32>,
}

fn set_of<'a>(gtids: impl IntoIterator<Item = &'a Gtid>) -> GtidSet {
    let mut set = GtidSet::default();
    gtids.into_iter().for_each(|gtid| set.insert(gtid));
    set
}

/// The domain and the server id of a MariaDB GTID.
fn writer(gtid: &Gtid) -> Option<(u32, u32)> {
    match gtid {
        Gtid::MariaDb {
            domain, server_id, ..
        } => Some((*domain, *server_id)),
        Gtid::MySql { .. } => None,
    }
}

impl Server {
    pub fn new(flavor: Flavor, server_id: u32, node: u32, skew: SignedDuration) -> Self {
        let mut server = Self {
            flavor,
            server_id,
            node,
            skew,
            ..Self::default()
        };
        server.start();
        server
    }

    pub fn now_micros(&self) -> u64 {
        crate::source::position::micros(crate::clock::now() + self.skew)
    }

    fn now_seconds(&self) -> u32 {
        (self.now_micros() / SECOND) as u32
    }

    /// A new server in this one's place, made from a dump of `primary`.
    pub fn rebuild(&mut self, primary: &Self) {
        self.reset();
        if self.flavor != Flavor::MariaDb {
            self.node = self.node.max(primary.node) + 1;
        }
        self.applied.clone_from(&primary.applied);
        self.unlogged = primary.executed().cloned().collect();
        self.replicated.clone_from(&self.unlogged);
        (self.is_up, self.starts) = (true, self.starts + 1);
        // Some recipes for a new replica have a RESET, and others begin with an empty directory.
        (self.started, self.was_reset_since_start) = (self.now_seconds(), fastrand::bool());
    }

    /// Puts a copy of its own files back.
    pub fn restore(&mut self, backup: Self) {
        *self = Self {
            starts: self.starts,
            replicas: std::mem::take(&mut self.replicas),
            ..backup
        };
    }

    fn version(&self) -> &'static str {
        match self.flavor {
            Flavor::MariaDb => "10.11.6-MariaDB",
            Flavor::MySql | Flavor::MySqlWithoutGtids => "8.4.2",
        }
    }

    pub fn facts(&self) -> ServerFacts {
        ServerFacts {
            version: ServerVersion::parse(self.version()),
            identity: match self.flavor {
                Flavor::MariaDb => format!("{}@node-{}:3306", self.server_id, self.node),
                _ => format!("00000000-0000-0000-0000-{:012x}@node-{0}:3306", self.node),
            },
            server_id: self.server_id,
            has_gtids: self.flavor != Flavor::MySqlWithoutGtids,
            has_local_gtids: false,
            logs_replicated_changes: true,
            is_read_only: false,
            lower_case_table_names: 0,
            max_user_connections: None,
            log_faults: Vec::new(),
        }
    }

    pub fn kept_files(&self) -> &[File] {
        &self.files[self.purged_files..]
    }

    /// Whether it has executed this transaction under its GTID, and no file shows that any more.
    pub fn has_only_the_gtid_of(&self, transaction: &Transaction) -> bool {
        let mut events = self.kept_files().iter().flat_map(|file| &file.events);
        self.applied.contains(&transaction.id)
            && self
                .executed()
                .any(|gtid| Some(gtid) == transaction.gtid.as_ref())
            && !events.any(|it| {
                it.transaction
                    .as_ref()
                    .is_some_and(|it| it.0 == transaction.id)
            })
    }

    pub fn end(&self) -> Position {
        self.files[self.files.len() - 1].end()
    }

    /// Whether the cursor is in one of the files that it has now.
    pub fn has_file_of(&self, cursor: &Cursor) -> bool {
        let created = cursor.file_created.map(u32::to_le_bytes);
        self.kept_files().iter().any(|file| {
            file.name == cursor.position.file
                && cursor.position <= file.end()
                && file.events[0].bytes.first_chunk() == created.as_ref()
        })
    }

    pub fn newest(&self) -> usize {
        self.applied.iter().copied().max().unwrap_or(0)
    }

    pub fn listing(&self) -> LogListing {
        LogListing {
            first: self.kept_files()[0].name.clone(),
            ends: self.kept_files().iter().map(File::end).collect(),
        }
    }

    pub fn log_end(&self) -> LogEnd {
        LogEnd {
            position: self.end(),
            gtids: match self.flavor {
                Flavor::MySql => Some(set_of(self.executed())),
                Flavor::MySqlWithoutGtids => None,
                Flavor::MariaDb => Some(set_of(&self.logged)),
            },
            seconds: self.now_seconds(),
        }
    }

    fn executed(&self) -> impl Iterator<Item = &Gtid> {
        self.unlogged.iter().chain(&self.logged)
    }

    pub fn purged_gtids(&self) -> GtidSet {
        let mut purged = self.kept_files()[0].previous.clone();
        if self.flavor == Flavor::MySql {
            purged.extend(&set_of(&self.unlogged));
        }
        purged
    }

    /// MariaDB's gtid_binlog_state: the last GTID of each writer in each domain, with a domain's newest last.
    fn state(&self) -> Vec<Gtid> {
        let mut state: Vec<Gtid> = Vec::new();
        for gtid in &self.logged {
            state.retain(|earlier| writer(earlier) != writer(gtid));
            state.push(gtid.clone());
        }
        state.sort_by_key(|gtid| writer(gtid).map(|(domain, _)| domain));
        state
    }

    /// What it has executed, in parts that each come from one writer.
    pub fn history(&self) -> Vec<GtidSet> {
        match self.flavor {
            Flavor::MariaDb => (self.state().iter().map(|gtid| set_of([gtid])))
                .chain(
                    set_of(&self.replicated)
                        .domains()
                        .map(|gtid| set_of([&gtid])),
                )
                .collect(),
            Flavor::MySql | Flavor::MySqlWithoutGtids => vec![set_of(self.executed())],
        }
    }

    pub fn has_run_reset(&self, seconds: u32) -> Option<bool> {
        (self.started <= seconds).then_some(self.was_reset_since_start)
    }

    pub fn own_source(&self) -> GtidSource {
        GtidSource {
            uuid: u128::from(self.node).to_be_bytes(),
            tag: None,
        }
    }

    pub fn next_gtid(&self, domain: u32) -> Option<Gtid> {
        let own = self.own_source();
        let numbers = self.executed().filter_map(|gtid| match gtid {
            Gtid::MySql { source, number } => (*source == own).then_some(*number),
            Gtid::MariaDb { sequence, .. } => (writer(gtid)?.0 == domain).then_some(*sequence),
        });
        let number = numbers.max().unwrap_or(0) + 1;
        match self.flavor {
            Flavor::MySql => Some(Gtid::MySql {
                source: own,
                number,
            }),
            Flavor::MySqlWithoutGtids => None,
            Flavor::MariaDb => Some(Gtid::MariaDb {
                domain,
                server_id: self.server_id,
                sequence: number,
            }),
        }
    }

    /// For its own transactions and for replicated ones, which keep their GTID, time and server id.
    pub fn apply(&mut self, transaction: &mut Transaction) {
        transaction.starts.push(self.end());
        transaction.is_delayed |= transaction.micros < self.now_micros();
        self.xid += 1;
        for body in transaction.events(self.xid) {
            self.append(&body, Some(transaction));
        }
        self.applied.push(transaction.id);
        self.logged.extend(transaction.gtid.clone());
    }

    fn append(&mut self, body: &Body, of: Option<&Transaction>) {
        let offset = self.end().offset;
        let next = offset + (HEADER_LENGTH + body.1.len()) as u64;
        let (seconds, server_id) = match of {
            Some(transaction) => (transaction.seconds(), transaction.server_id),
            None => (self.now_seconds(), self.server_id),
        };
        let newest = self.files.len() - 1;
        self.files[newest].events.push(LoggedEvent {
            offset,
            bytes: events::frame(body, seconds, server_id, next, 0).into(),
            transaction: of.map(|it| (it.id, it.gtid.clone())),
        });
    }

    fn next_name(&self) -> LogFile {
        let name = format!("binlog.{:06}", self.files.len() + 1);
        name.parse().unwrap()
    }

    fn begin_file(&mut self, started: u32) {
        let previous = set_of(&self.logged);
        let earlier = match self.flavor {
            Flavor::MariaDb => events::gtid_list(&self.state()),
            Flavor::MySql | Flavor::MySqlWithoutGtids => events::previous_gtids(&previous),
        };
        self.files.push(File {
            name: self.next_name(),
            previous,
            events: Vec::new(),
        });
        let description = events::format_description(self.version(), started, self.node as usize);
        self.append(&description, None);
        self.append(&earlier, None);
    }

    pub fn rotate(&mut self) {
        self.append(&events::rotate(&self.next_name().start()), None);
        self.begin_file(0);
    }

    /// Keeps only the newest file.
    pub fn purge(&mut self) {
        self.purged_files = self.files.len() - 1;
    }

    pub fn reset(&mut self) {
        (self.files, self.purged_files) = (Vec::new(), 0);
        (self.logged, self.unlogged) = (Vec::new(), Vec::new());
        (self.resets, self.was_reset_since_start) = (self.resets + 1, true);
        // MariaDB resets its log only while no replica reads it.
        self.starts += u32::from(self.flavor == Flavor::MariaDb);
        self.begin_file(self.now_seconds());
    }

    /// MariaDB refuses this while a file has transactions of the domain. Returns whether it was done.
    pub fn delete_domain(&mut self, domain: u32) -> bool {
        let is_in_domain = |gtid: &Gtid| writer(gtid).is_some_and(|it| it.0 == domain);
        let events = self.kept_files().iter().flat_map(|file| &file.events);
        let mut in_files = events.filter_map(|event| event.transaction.as_ref()?.1.as_ref());
        if in_files.any(is_in_domain) || !self.logged.iter().any(is_in_domain) {
            return false;
        }
        self.logged.retain(|gtid| !is_in_domain(gtid));
        self.rotate();
        true
    }

    pub fn shut_down(&mut self) {
        self.append(&(kind::STOP, Vec::new()), None);
        self.crash();
    }

    pub fn crash(&mut self) {
        (self.is_up, self.starts) = (false, self.starts + 1);
    }

    /// Takes the last transaction out of the newest file and the tables, as a power failure does. Returns its id.
    pub fn lose_last(&mut self) -> Option<usize> {
        let events = &mut self.files.last_mut()?.events;
        let last = events.last()?.transaction.clone();
        events.retain(|event| last.is_none() || event.transaction != last);
        let (id, gtid) = last?;
        self.applied.pop();
        self.logged.pop_if(|_| gtid.is_some());
        self.replicated.pop_if(|last| Some(&*last) == gtid.as_ref());
        Some(id)
    }

    pub fn start(&mut self) {
        (self.is_up, self.xid) = (true, 0);
        (self.started, self.was_reset_since_start) = (self.now_seconds(), false);
        self.begin_file(self.now_seconds());
    }
}
