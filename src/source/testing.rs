//! A `LogServer` in memory. It writes real events, so the decoder takes part in the tests too.

use std::collections::VecDeque;
use std::time::Duration;

use async_trait::async_trait;

use super::log_server::{EventReader, LogServer};
use super::{OnPositionLost, ReadOptions, SourceSettings};
use crate::mysql::*;
use crate::state::{Progress, SourceIdentity};
use towpath_core::binlog::{HEADER_LENGTH, encode_gtid_set, kind};
use towpath_core::model::*;
use towpath_core::route::Filter;
use towpath_core::schema::Catalog;
use towpath_core::transaction::Spill;

pub const PRIMARY: &str = "db-1:3306";
pub const STANDBY: &str = "db-2:3306";
const ARTIFICIAL: u16 = 0x20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    WithGtids,
    WithoutGtids,
    MariaDb,
}

#[derive(Clone)]
pub struct FakeFile {
    name: LogFile,
    /// The GTIDs in all earlier files.
    previous: GtidSet,
    /// Each with the GTID of its transaction.
    pub events: Vec<(Option<Gtid>, Vec<u8>)>,
}

impl FakeFile {
    fn size(&self) -> u64 {
        let lengths = self.events.iter().map(|(_, event)| event.len() as u64);
        FIRST_EVENT_OFFSET + lengths.sum::<u64>()
    }
}

#[derive(Clone)]
pub struct FakeServer {
    pub address: Address,
    pub facts: ServerFacts,
    pub files: Vec<FakeFile>,
    pub seconds: u32,
    /// Every GTID that was executed, in order.
    history: Vec<Gtid>,
    /// Executed, but in no file.
    pub unlogged: GtidSet,
    started: u32,
    has_run_reset: bool,
    /// The time of each transaction in `history`.
    times: Vec<u32>,
}

pub fn uuid(server_id: u32) -> String {
    format!("00000000-0000-0000-0000-{server_id:012x}")
}

impl FakeServer {
    pub fn new(kind: Kind) -> Self {
        let version = if kind == Kind::MariaDb {
            "10.11.6-MariaDB"
        } else {
            "8.4.2"
        };
        let mut server = Self {
            address: PRIMARY.parse().unwrap(),
            facts: ServerFacts {
                version: ServerVersion::parse(version),
                identity: String::new(),
                server_id: 0,
                has_gtids: kind != Kind::WithoutGtids,
                has_local_gtids: false,
                logs_replicated_changes: true,
                is_read_only: false,
                lower_case_table_names: 0,
                max_user_connections: None,
                log_faults: Vec::new(),
            },
            files: Vec::new(),
            seconds: 1000,
            history: Vec::new(),
            unlogged: GtidSet::default(),
            started: 1000,
            has_run_reset: false,
            times: Vec::new(),
        };
        server.set_id(1);
        server.begin_file("binlog.000001".parse().unwrap());
        server
    }

    pub fn set_id(&mut self, server_id: u32) {
        self.facts.server_id = server_id;
        self.facts.identity = match self.is_mariadb() {
            true => format!("{server_id}@{}", self.address),
            false => format!("{}@{}", uuid(server_id), self.address),
        };
    }

    /// Another server that has replicated the first `count` transactions, into files with other names.
    pub fn replica(&self, count: usize) -> Self {
        let mut replica = self.clone();
        replica.address = STANDBY.parse().unwrap();
        replica.set_id(2);
        (replica.files, replica.history, replica.seconds) = (Vec::new(), Vec::new(), 1000);
        replica.times.clear();
        replica.begin_file("copy.000001".parse().unwrap());
        (0..count).for_each(|index| drop(replica.replicate(self, index)));
        replica
    }

    /// Logs a transaction of `primary` with its own time, and returns where it starts.
    pub fn replicate(&mut self, primary: &Self, index: usize) -> Position {
        let now = self.seconds;
        self.seconds = primary.times.get(index).map_or(now, |time| time - 10);
        let start = self.log(primary.history.get(index).cloned());
        self.seconds = self.seconds.max(now);
        start
    }

    /// Logs a transaction under this GTID, and returns where it starts.
    pub fn log_as(&mut self, gtid: &str) -> Position {
        self.log(Some(gtid.parse().unwrap()))
    }

    /// Starts again, a long time later.
    pub fn restart(&mut self) {
        self.seconds += 1000;
        (self.started, self.has_run_reset) = (self.seconds, false);
        self.rotate();
    }

    pub fn delete_domain(&mut self, of: &str) {
        let domain = GtidSet::of(&of.parse().unwrap());
        self.history.retain(|gtid| !domain.has_domain_of(gtid));
        self.rotate();
    }

    /// As a backup without the log leaves it: the GTIDs come before a new first file.
    pub fn restart_without_files(&mut self) {
        self.restart();
        self.files.clear();
        self.begin_file("binlog.000001".parse().unwrap());
    }

    fn is_mariadb(&self) -> bool {
        self.facts.version.is_mariadb()
    }

    fn executed(&self) -> GtidSet {
        let mut set = self.unlogged.clone();
        self.history.iter().for_each(|gtid| set.insert(gtid));
        set
    }

    pub fn end(&self) -> Position {
        let file = self.files.last().unwrap();
        file.name.at(file.size())
    }

    /// Logs a transaction, ten seconds after the last, and returns where it starts.
    pub fn commit(&mut self) -> Position {
        let (id, number) = (self.facts.server_id, self.history.len() + 1);
        let gtid = match self.is_mariadb() {
            true => Gtid::MariaDb {
                domain: 0,
                server_id: id,
                sequence: number as u64,
            },
            false => Gtid::MySql {
                source: GtidSource {
                    uuid: u128::from(id).to_be_bytes(),
                    tag: None,
                },
                number: number as u64,
            },
        };
        self.log(self.facts.has_gtids.then_some(gtid))
    }

    pub fn log(&mut self, gtid: Option<Gtid>) -> Position {
        let start = self.end();
        self.seconds += 10;
        let begin = [&[0; 14][..], b"BEGIN"].concat();
        let mut events = match &gtid {
            Some(Gtid::MariaDb {
                domain, sequence, ..
            }) => {
                let body = [&sequence.to_le_bytes()[..], &domain.to_le_bytes(), &[0]].concat();
                vec![(kind::MARIADB_GTID, body)]
            }
            Some(Gtid::MySql { source, number }) => {
                let body = [&[0][..], &source.uuid, &number.to_le_bytes()].concat();
                vec![(kind::GTID, body), (kind::QUERY, begin)]
            }
            None => vec![(kind::ANONYMOUS_GTID, vec![0; 25]), (kind::QUERY, begin)],
        };
        events.push((kind::XID, vec![0; 8]));
        for (kind, body) in events {
            self.append(gtid.clone(), kind, &body);
        }
        self.times.extend(gtid.as_ref().map(|_| self.seconds));
        self.history.extend(gtid);
        start
    }

    fn append(&mut self, gtid: Option<Gtid>, kind: u8, body: &[u8]) {
        let next = self.end().offset as usize + HEADER_LENGTH + body.len();
        let server_id = match gtid {
            Some(Gtid::MariaDb { server_id, .. }) => server_id,
            _ => self.facts.server_id,
        };
        let event = event((self.seconds, server_id), kind, (next as u32, 0), body);
        self.files.last_mut().unwrap().events.push((gtid, event));
    }

    pub fn begin_file(&mut self, name: LogFile) {
        let (previous, events) = (self.executed(), Vec::new());
        self.files.push(FakeFile {
            name,
            previous,
            events,
        });
        let version = if self.is_mariadb() {
            "10.11.6-MariaDB"
        } else {
            "8.4.2"
        };
        let description = format!("\x04\0{version:\0<50}\0\0\0\0\x13\0\0\0\0\0");
        self.append(None, kind::FORMAT_DESCRIPTION, description.as_bytes());
        let executed = self.executed();
        if !self.is_mariadb() {
            return self.append(None, kind::PREVIOUS_GTIDS, &encode_gtid_set(&executed));
        }
        let mut list = (executed.domains().count() as u32).to_le_bytes().to_vec();
        for gtid in executed.domains() {
            if let Gtid::MariaDb {
                domain, server_id, ..
            } = gtid
            {
                list.extend([domain, server_id].map(u32::to_le_bytes).as_flattened());
                list.extend(gtid.number().to_le_bytes());
            }
        }
        self.append(None, kind::MARIADB_GTID_LIST, &list);
    }

    pub fn rotate(&mut self) {
        let current = self.end().file;
        let (stem, _) = current.as_str().split_once('.').unwrap();
        self.seconds += 1;
        self.begin_file(
            format!("{stem}.{:06}", current.number() + 1)
                .parse()
                .unwrap(),
        );
    }

    /// Keeps only the newest file.
    pub fn purge(&mut self) {
        self.files.drain(..self.files.len() - 1);
    }

    pub fn reset(&mut self) {
        (self.files, self.history, self.times) = (Vec::new(), Vec::new(), Vec::new());
        self.has_run_reset = true;
        self.begin_file("binlog.000001".parse().unwrap());
    }
}

fn event(
    (seconds, server_id): (u32, u32),
    kind: u8,
    (next, flags): (u32, u16),
    body: &[u8],
) -> Vec<u8> {
    let numbers = [server_id, (HEADER_LENGTH + body.len()) as u32, next].map(u32::to_le_bytes);
    [
        &seconds.to_le_bytes()[..],
        &[kind],
        numbers.as_flattened(),
        &flags.to_le_bytes(),
        body,
    ]
    .concat()
}

#[async_trait(?Send)]
impl LogServer for FakeServer {
    fn address(&self) -> &Address {
        &self.address
    }

    fn facts(&self) -> &ServerFacts {
        &self.facts
    }

    async fn logs(&self) -> Result<LogListing, MysqlError> {
        let ends = self.files.iter().map(|file| file.name.at(file.size()));
        Ok(LogListing {
            first: self.files[0].name.clone(),
            ends: ends.collect(),
        })
    }

    async fn log_end(&self) -> Result<LogEnd, MysqlError> {
        let gtids = self.facts.has_gtids.then(|| self.executed());
        Ok(LogEnd {
            position: self.end(),
            gtids,
            seconds: self.seconds,
        })
    }

    async fn watch(&self) -> Result<Box<dyn super::LogWatch + '_>, MysqlError> {
        unreachable!("only a merge watches the log")
    }

    async fn purged_gtids(&self, _: &LogFile) -> Result<GtidSet, MysqlError> {
        let mut purged = self.files[0].previous.clone();
        purged.extend(&self.unlogged);
        Ok(purged)
    }

    async fn executed_gtids(&self) -> Result<GtidSet, MysqlError> {
        Ok(self.executed())
    }

    async fn lacks(&self, gtids: &GtidSet) -> Result<GtidSet, MysqlError> {
        if !self.is_mariadb() {
            return Ok(gtids.without(&self.executed()));
        }
        Ok(gtids.domains_where(|ours| {
            let ours = GtidSet::of(ours);
            let mut latest_first = self.history.iter().rev().map(GtidSet::of);
            let same_writer = latest_first.find(|it| it.shares_origin(&ours));
            !same_writer.is_some_and(|latest| ours.is_subset(&latest))
        }))
    }

    async fn has_run_reset(&self, seconds: u32) -> Result<Option<bool>, MysqlError> {
        Ok((self.started <= seconds).then_some(self.has_run_reset))
    }

    async fn shares_origin(&self, gtids: &GtidSet) -> Result<bool, MysqlError> {
        Ok(self.history.iter().any(|gtid| {
            let mut one = GtidSet::default();
            one.insert(gtid);
            gtids.shares_origin(&one)
        }))
    }

    async fn catalog(&self) -> Result<Catalog, MysqlError> {
        Ok(Catalog::new(0))
    }

    async fn dump(
        &self,
        start: DumpStart<'_>,
        _: Option<&Replica>,
    ) -> Result<Box<dyn EventReader>, MysqlError> {
        let refused = || MysqlError::DumpRefused {
            code: 1236,
            message: String::new(),
        };
        let mut files = self.files.iter();
        let (first, mut from, known) = match start {
            DumpStart::Offset(name, offset) => (
                files.position(|it| it.name == *name),
                offset.into(),
                GtidSet::default(),
            ),
            DumpStart::After(gtids) => (
                files.rposition(|it| it.previous.is_subset(gtids)),
                FIRST_EVENT_OFFSET,
                gtids.clone(),
            ),
        };
        let mut sent = VecDeque::from([Vec::new()]);
        for file in &self.files[first.ok_or_else(refused)?..] {
            let rotate = [&from.to_le_bytes()[..], file.name.as_str().as_bytes()].concat();
            sent.push_back(event((0, 0), kind::ROTATE, (0, ARTIFICIAL), &rotate));
            let mut offset = FIRST_EVENT_OFFSET;
            for (gtid, bytes) in &file.events {
                let end = offset + bytes.len() as u64;
                if offset < from && from < end {
                    return Err(refused());
                } else if offset >= from && !gtid.as_ref().is_some_and(|it| known.contains(it)) {
                    sent.push_back(bytes.clone());
                } else if offset == FIRST_EVENT_OFFSET {
                    // A dump from the middle of a file starts with the format description, without a position.
                    sent.push_back([&bytes[..13], &[0; 4], &bytes[17..]].concat());
                }
                offset = end;
            }
            from = FIRST_EVENT_OFFSET;
        }
        Ok(Box::new(FakeDump(sent)))
    }
}

/// The first entry is the event that was returned last.
struct FakeDump(VecDeque<Vec<u8>>);

#[async_trait(?Send)]
impl EventReader for FakeDump {
    fn buffered(&mut self) -> Result<Option<&[u8]>, MysqlError> {
        self.0.pop_front();
        Ok(Some(self.0.front().map_or(&[], Vec::as_slice)))
    }

    async fn fill(&mut self) -> Result<(), MysqlError> {
        Ok(())
    }
}

pub fn source_settings(addresses: &[&str]) -> SourceSettings {
    let files = TlsFiles {
        ca: None,
        certificate_and_key: None,
    };
    SourceSettings {
        connector: std::sync::Arc::new(super::Network),
        addresses: addresses.iter().map(|it| it.parse().unwrap()).collect(),
        credentials: Credentials {
            user: "cdc".into(),
            password: PasswordSource::default(),
            tls: Tls::new(TlsMode::Disabled, &files).unwrap(),
        },
        server_id: None,
        use_gtids: true,
        failover_after: Duration::from_secs(10),
        catch_up_timeout: Duration::from_secs(60),
        failover_rewind: Duration::from_secs(15),
        failover_repeats: false,
    }
}

pub fn read_options(settings: &SourceSettings) -> ReadOptions<'_> {
    ReadOptions {
        settings,
        on_position_lost: OnPositionLost::Latest,
        may_rewind: true,
        filter: Filter::default(),
        keeps_original_sql: false,
        spill: Spill {
            directory: std::env::temp_dir(),
            after_bytes: usize::MAX,
        },
    }
}

pub fn progress_at(cursor: Cursor) -> Progress {
    let source = SourceIdentity {
        server_id: None,
        server: uuid(1),
        address: PRIMARY.into(),
    };
    Progress::new("towpath", source, 7, cursor)
}
