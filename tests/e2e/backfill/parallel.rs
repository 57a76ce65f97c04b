//! Several connections read ranges and tables before their turn.

use serde_json::Value;

use super::fold::{COLUMNS, Fold};
use super::{IN_PARALLEL, finish, fresh, numbers, table};
use crate::support::{Pipeline, Server, shop};

pub fn check(server: &Server) {
    skewed_keys_arrive_once_and_in_order(server);
    tables_that_change_after_they_were_read_ahead_are_exact(server);
    a_limit_on_connections_does_not_stop_the_copy(server);
}

fn skewed_keys_arrive_once_and_in_order(server: &Server) {
    // Sparse, then dense, then a gap, then ever sparser. Some rows exceed what a read takes before its turn.
    let setup = format!(
        "CREATE TABLE t (id INT PRIMARY KEY, pad TEXT);
         INSERT INTO t SELECT CASE WHEN n <= 500 THEN n * 100 WHEN n <= 1500 THEN 50000 + n ELSE n * n * 500 END,
         REPEAT('.', IF(n % 211 = 0, 40000, IF(n BETWEEN 900 AND 1000, 900, 100))) FROM {};
         SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON",
        numbers(2000)
    );
    let run =
        fresh(server, &setup).run_to_end(&["--backfill", IN_PARALLEL, "--backfill-chunk-size=4kB"]);
    server.sql("SET GLOBAL general_log = OFF");
    let sent = shop::ids(&run.success().messages());
    let sent = Vec::from_iter(sent.iter().map(u32::to_string));
    assert_eq!(sent, server.rows("SELECT id FROM b.t ORDER BY id").concat());
    let searches = "SELECT COUNT(*) > 0 FROM mysql.general_log WHERE argument LIKE '%`id` FROM `b`.`t`%LIMIT %, 1'";
    assert_eq!(server.value(searches), "1", "the key was not split");
}

fn tables_that_change_after_they_were_read_ahead_are_exact(server: &Server) {
    const TABLES: [&str; 7] = [
        "a", "altered", "deleted", "inserted", "keyless", "moved", "updated",
    ];
    let setup = TABLES.map(|name| table(name, 3)).concat() + "ALTER TABLE keyless DROP PRIMARY KEY";
    let (pipeline, maxwell) = (fresh(server, &setup), "--format=maxwell-json");
    pipeline.run_to_end(&[maxwell]).success();
    let mut lock = server.conn();
    lock.sql("LOCK TABLES b.a WRITE");
    let selects = || {
        let status = server.rows("SHOW GLOBAL STATUS LIKE 'Com_stmt_close'");
        status[0][1].parse::<usize>().expect("a count")
    };
    let before = selects();
    let mut running = pipeline.start(&["--backfill", "--backfill-connections=8", maxwell]);
    // A table with a key is selected and counted.
    running.wait_until("the later tables to be read", |_| selects() >= before + 11);
    server.sql(
        "USE b; ALTER TABLE altered ADD extra INT FIRST; DELETE FROM deleted WHERE id = 2;
         INSERT INTO inserted VALUES (0, 1, 'new'); INSERT INTO keyless VALUES (4, 1, 'new');
         UPDATE moved SET id = 9 WHERE id = 1; UPDATE updated SET note = 'the last change' WHERE id = 2",
    );
    running.wait_for_stdout("the last change");
    lock.sql("UNLOCK TABLES");
    running.wait_for_stderr("rows of b.updated");

    let mut expected = Vec::new();
    for name in TABLES {
        let rows = server.rows(&format!("SELECT id, note FROM b.{name} ORDER BY id"));
        expected.push(format!("{name} start"));
        expected.extend(rows.iter().map(|row| format!("{name} {}", row.join(" "))));
        expected.push(format!("{name} complete"));
    }
    let describe = |message: &Value| {
        let (name, row) = (message["table"].as_str()?, &message["data"]);
        Some(
            match message["type"].as_str()?.strip_prefix("bootstrap-")? {
                "insert" => format!("{name} {} {}", row["id"], row["note"].as_str()?),
                mark => format!("{name} {mark}"),
            },
        )
    };
    let messages = running.stop().success().messages();
    assert_eq!(
        Vec::from_iter(messages.iter().filter_map(describe)),
        expected
    );
}

fn a_limit_on_connections_does_not_stop_the_copy(server: &Server) {
    const FEWER: &str = "goes on with fewer connections";
    let names = Vec::from_iter((0..16).map(|number| format!("t{number}")));
    let tables: String = names.iter().map(|name| table(name, 50)).collect();
    let account = "CREATE USER limited WITH MAX_USER_CONNECTIONS 99;
        GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO limited";
    fresh(server, &(tables + account));
    let flags = ["--backfill-connections=16", "--backfill-chunk-size=1kB"];
    let assert_copied = |messages: Vec<Value>| {
        for name in &names {
            Fold::of(name, &messages).assert_exact(server, name, COLUMNS);
        }
    };

    // This pipeline does not know of the limit, as with one for the whole server.
    let pipeline = Pipeline::new(&server.url_for("limited"));
    let mut running = pipeline.start(&flags);
    running.wait_for_stderr("reading 127");
    server.sql("ALTER USER limited WITH MAX_USER_CONNECTIONS 5");
    pipeline.command(&["backfill", "--all"]).run().success();
    running.wait_for_stderr(FEWER);
    running.wait_for_stderr("rows of b.t9");
    assert_copied(finish(&pipeline, running));

    let pipeline = Pipeline::new(&server.url_for("limited"));
    let run = pipeline.run_to_end(&[flags[0], flags[1], "--backfill"]);
    assert!(!run.stderr.contains(FEWER), "{}", run.stderr);
    assert_copied(run.success().messages());
    let too_many = pipeline.run_to_end(&["--backfill-connections=17"]);
    too_many.exits_with(2, &["from 1 to 16"]);
}
