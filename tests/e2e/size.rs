//! Transactions larger than the memory for them, and messages larger than the topic takes.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::Value;

use crate::support::oracle::Oracle;
use crate::support::*;

const LIMIT: usize = 20_000;
const DRAINER: &str = "--format=drainer-proto";

/// A pipeline from the end of the log into a new topic that takes `LIMIT` bytes.
struct Narrow {
    kafka: Kafka,
    topic: String,
    pipeline: Pipeline,
}

impl Narrow {
    fn start(server: &Server) -> Self {
        let (kafka, topic) = (Kafka::shared(), unique_topic("size"));
        kafka.create_topic(&topic, 1, &[("max.message.bytes", &LIMIT.to_string())]);
        let pipeline = Pipeline::new(&server.url());
        pipeline.run_to_end(&[]).success();
        Self {
            kafka,
            topic,
            pipeline,
        }
    }

    /// Without compression, so that the broker sees the true sizes.
    fn run(&self, args: &[&str]) -> Finished {
        let (sink, plain) = (self.kafka.url(), "--kafka-property=compression.type=none");
        let common = ["--sink", &sink, "--topic", &self.topic, plain];
        self.pipeline.run_to_end(&[&common, args].concat())
    }

    fn records(&self) -> Vec<Record> {
        self.kafka.read(&self.topic, Isolation::Committed)
    }

    fn ids(&self) -> Vec<u32> {
        ids(&self.records().iter().map(Record::json).collect::<Vec<_>>())
    }

    /// The `commit_ts` and the ids of each `drainer-proto` message.
    fn binlogs(&self) -> Vec<(i64, Vec<i64>)> {
        let values = self.records().into_iter().filter_map(|r| r.value);
        values.map(|value| decode_binlog(&value)).collect()
    }
}

fn decode_binlog(bytes: &[u8]) -> (i64, Vec<i64>) {
    let schema = protox::compile(
        ["drainer.proto"],
        [concat!(env!("CARGO_MANIFEST_DIR"), "/proto")],
    );
    let pool = DescriptorPool::from_file_descriptor_set(schema.unwrap()).unwrap();
    let descriptor = pool.get_message_by_name("slave.binlog.Binlog").unwrap();
    let binlog = DynamicMessage::decode(descriptor, bytes).unwrap();
    let number = |message: &DynamicMessage, name| {
        let field = message.get_field_by_name(name).unwrap();
        field.as_i64().unwrap()
    };
    let children = |parent: &DynamicMessage, name| -> Vec<DynamicMessage> {
        let field = parent.get_field_by_name(name).unwrap();
        let items = field.as_list().unwrap_or(std::slice::from_ref(&field));
        items
            .iter()
            .filter_map(|i| i.as_message())
            .cloned()
            .collect()
    };
    let mut rows = vec![binlog.clone()];
    for name in ["dml_data", "tables", "mutations", "row"] {
        rows = rows.iter().flat_map(|row| children(row, name)).collect();
    }
    let id = |row| number(&children(row, "columns")[0], "int64_value");
    (number(&binlog, "commit_ts"), rows.iter().map(id).collect())
}

/// The contents of the dead letters' files with this extension, oldest first.
fn parked(directory: &Path, extension: &str) -> Vec<Vec<u8>> {
    let entries = fs::read_dir(directory).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// Its events hold up to 1 MiB of rows, not 8 KiB.
fn server() -> Server {
    let server = Server::start(Flavor::MariaDb, &["--binlog-row-event-max-size=1M"]);
    server.create_numbers();
    server
}

fn peak_memory_kib(running: &Running) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM"));
    let number = line.and_then(|line| line.split_whitespace().nth(1));
    number.unwrap().parse().unwrap()
}

#[test]
fn a_transaction_larger_than_its_memory_arrives_whole() {
    let server = Server::start(Flavor::Mysql84, &[]);
    server.create_numbers();
    let pipeline = Pipeline::new(&server.url());
    let mut running = pipeline.start(&["--transaction-memory=1MiB"]);
    running.wait_for_stderr("reading");
    let before = peak_memory_kib(&running);

    server.insert_wide_numbers(1..=1000, 48 << 10);
    let end = Some(server.position());
    running.wait_until("the transaction", |_| pipeline.position() == end);
    let growth = peak_memory_kib(&running) - before;
    assert!(growth < 16 << 10, "48 MiB of rows took {growth} KiB");
    let messages = running.stop().success().messages();
    assert_eq!(ids(&messages), Vec::from_iter(1..=1000));
    let snapshot = Oracle::new(&server, |database| database == "d").snapshot();
    snapshot.assert_built_by(&messages);
}

#[test]
fn many_rows_are_split_to_the_limit_of_the_topic() {
    let server = server();
    let narrow = Narrow::start(&server);
    let position = server.position();
    server.insert_wide_numbers(1..=900, 1000);
    narrow.run(&[]).success();

    let records = narrow.records();
    assert_eq!(narrow.ids(), Vec::from_iter(1..=900));
    assert!(records.len() < 900 * 1000 / LIMIT * 2, "{}", records.len());
    for (index, record) in records.iter().enumerate() {
        let expected = Stamp {
            source: None,
            position: position.clone(),
            transaction: 1,
            sequence: index as u64,
            last: index + 1 == records.len(),
        };
        assert_eq!(record.stamp(), expected);
    }
}

#[test]
fn a_row_over_the_limit_stops_the_pipeline_or_is_parked() {
    let server = server();
    let narrow = Narrow::start(&server);
    server.insert_numbers(1..=3);
    let position = server.position();
    server.sql("INSERT INTO d.t VALUES (4, ''), (5, REPEAT('x', 30000)), (6, '')");
    server.insert_numbers(7..=7);

    for _ in 0..2 {
        let phrases = [
            "a message of 30",
            "d.t (key id=5)",
            &position,
            "dead_letter_dir",
        ];
        narrow.run(&[]).exits_with(1, &phrases);
        assert_eq!(narrow.ids(), [1, 2, 3]);
        assert_eq!(narrow.pipeline.position(), Some(position.clone()));
    }

    let directory = narrow.pipeline.state_dir().with_extension("parked");
    let parking = format!("--dead-letter-dir={}", directory.display());
    narrow.run(&[&parking]).exits_with(0, &["dead-lettered"]);
    assert_eq!(narrow.ids(), [1, 2, 3, 4, 6, 7]);
    assert_eq!(narrow.pipeline.status()["dead_letters"], 1);
    let read = |extension| -> Vec<Value> {
        let files = parked(&directory, extension).into_iter();
        files.map(|f| serde_json::from_slice(&f).unwrap()).collect()
    };
    assert_eq!(ids(&read("value")), [5]);
    assert_eq!(read("value")[0]["data"][0]["body"], "x".repeat(30000));
    assert_eq!(read("json")[0]["position"], position);
    assert_eq!(read("json")[0]["row"], "id=5");
}

#[test]
fn a_drainer_transaction_over_the_limit_stops_or_is_split_or_parked() {
    let server = server();
    let (split, parking) = (Narrow::start(&server), Narrow::start(&server));
    server.insert_numbers(1..=2);
    let position = server.position();
    server.insert_wide_numbers(3..=102, 1000);
    let offset = |position: &str| position.split_once(':').unwrap().1.parse::<u64>().unwrap();
    let size = format!(
        "of {} bytes",
        offset(&server.position()) - offset(&position)
    );
    server.insert_numbers(103..=103);
    let ids = |binlogs: &[(i64, Vec<i64>)]| -> Vec<i64> {
        binlogs.iter().flat_map(|(_, ids)| ids.clone()).collect()
    };

    for _ in 0..2 {
        let phrases = ["d.t (key id=21)", &position, &size, "split_transactions"];
        split.run(&[DRAINER]).exits_with(1, &phrases);
        assert_eq!(ids(&split.binlogs()), [1, 2]);
    }
    split.run(&[DRAINER, "--split-transactions"]).success();
    let binlogs = split.binlogs();
    assert_eq!(ids(&binlogs), Vec::from_iter(1..=103));
    assert!(binlogs.is_sorted_by(|a, b| a.0 < b.0));

    let directory = parking.pipeline.state_dir().with_extension("parked");
    let setting = format!("--dead-letter-dir={}", directory.display());
    parking.run(&[DRAINER, &setting]).success();
    assert_eq!(ids(&parking.binlogs()), [1, 2, 103]);
    let files = parked(&directory, "value");
    let binlogs: Vec<_> = files.iter().map(|file| decode_binlog(file)).collect();
    assert_eq!(ids(&binlogs), Vec::from_iter(3..=102));
}

#[test]
fn a_copied_row_over_the_limit_stops_the_pipeline_while_writes_go_on() {
    let server = server();
    server.insert_wide_numbers(1..=1, 30000);
    let pipeline = Pipeline::new(&server.url());
    let mut running = pipeline
        .command(&["run", "--backfill", "--max-message-bytes=10kB"])
        .spawn();
    let (mut writer, deadline) = (server.conn(), Instant::now() + Duration::from_secs(60));
    for id in (2..).take_while(|_| running.is_running() && Instant::now() < deadline) {
        writer.sql(&format!("INSERT INTO d.t VALUES ({id}, '')"));
    }
    let log = running.wait().exits_with(1, &["d.t (key id=1)"]).stderr;
    assert_eq!(log.matches("singly").count(), 1, "{log}");
}

#[test]
fn values_longer_than_a_packet_arrive_whole_from_the_log_and_from_a_backfill() {
    let (source, target) = std::thread::scope(|scope| {
        let target = scope.spawn(|| Server::start(Flavor::Mysql84, &[]));
        (Server::start(Flavor::Mysql84, &[]), target.join().unwrap())
    });
    let is_shop = |database: &str| database == "shop";
    let (printed, applied) = (shop::pipeline(&source), Pipeline::new(&source.url()));
    let to_target = ["--sink", &target.url()];
    applied.run_to_end(&to_target).success();
    source.sql(
        "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, b LONGBLOB, t LONGTEXT, j JSON);
         SET @long = CONCAT('head', REPEAT('0123456789abcdefg', 1000000), 'foot');
         BEGIN;
         INSERT INTO shop.t VALUES (1, 'a', 'b', '[]'), (2, NULL, NULL, JSON_ARRAY(@long, 1)), (3, 'c', 'd', '{}');
         COMMIT;
         SET binlog_transaction_compression = ON;
         INSERT INTO shop.t VALUES (4, LEFT(@long, 5000000), RIGHT(@long, 12000000), '7');
         INSERT INTO shop.t VALUES (5, 'e', 'f', '8')",
    );
    let snapshot = Oracle::new(&source, is_shop).snapshot();
    snapshot.assert_built_by(&printed.run_to_end(&[]).success().messages());
    let copied = Pipeline::new(&source.url()).run_to_end(&["--backfill"]);
    snapshot.assert_built_by(&copied.success().messages());
    applied.run_to_end(&to_target).success();
    let sums = "SELECT id, MD5(b), MD5(t), MD5(j) FROM shop.t ORDER BY id";
    assert_eq!(target.rows(sums), source.rows(sums));
}
