//! What an undo script must get right besides the scenarios. The cases share a server.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;

use super::undo::{from_server, run_in_client};
use super::{command, log_of};
use crate::support::replica::{Tables, read_tables};
use crate::support::{Connection, Finished, Flavor, Server, Towpath};
use crate::values::samples;

pub fn check_all(server: &Server) {
    every_type_comes_back(server);
    later_changes_stay_and_are_reported(server);
    a_row_that_is_left_alone_keeps_its_older_changes(server);
    a_parent_of_later_rows_stays(server);
    a_range_with_a_missing_part_is_refused(server);
    equal_looking_rows_are_told_apart(server);
    foreign_keys_and_odd_names_work(server);
    a_refusal_prints_no_sql(server);
    only_the_selection_is_undone(server);
    if matches!(server.flavor(), Flavor::Mysql57 | Flavor::MariaDb) {
        an_empty_geometry_comes_back(server);
    }
    if server.flavor() != Flavor::MariaDb {
        json_keeps_its_types(server);
        both_gtids_of_an_xa_transaction_are_found(server);
    }
}

/// A new database `u`, and a session in it that takes any value.
struct Case<'a> {
    server: &'a Server,
    session: Connection,
    start: String,
    before: Tables,
}

impl<'a> Case<'a> {
    fn after(server: &'a Server, setup: &str) -> Self {
        let mut session = server.conn();
        session.sql(&format!(
            "FLUSH BINARY LOGS; DROP DATABASE IF EXISTS u; CREATE DATABASE u CHARSET utf8mb4; USE u;
             SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00'; {setup}"
        ));
        Self::from_here(server, session)
    }

    fn from_here(server: &'a Server, mut session: Connection) -> Self {
        Self {
            server,
            start: server.position(),
            before: read_tables(&mut session, |name| name == "u"),
            session,
        }
    }

    fn sql(&mut self, sql: &str) {
        self.session.sql(sql);
    }

    fn undo(&self, args: &[&str]) -> Finished {
        from_server(self.server, &self.start).args(args).run()
    }

    #[track_caller]
    fn assert_undone(&mut self) -> Finished {
        assert!(read_tables(&mut self.session, |name| name == "u") != self.before);
        let finished = self.undo(&[]).success();
        let printed = run_in_client(self.server, finished.stdout());
        assert!(
            printed.len() == 1 && printed[0].ends_with("\t0"),
            "{printed:?}"
        );
        for (name, rows) in read_tables(&mut self.session, |name| name == "u") {
            assert_eq!(rows.len(), self.before[&name].len(), "{name}");
            let before = self.before[&name].iter().flatten();
            (rows.iter().flatten().zip(before))
                .for_each(|(found, expected)| assert_eq!(found, expected));
        }
        finished
    }
}

fn every_type_comes_back(server: &Server) {
    let (samples, mut rng) = (samples::all(server.flavor()), Rng::with_seed(7));
    let columns = samples.iter().enumerate();
    let columns: String = columns
        .map(|(at, it)| format!("c{at} {}, ", it.sql_type))
        .collect();
    let mut values = |row| Vec::from_iter(samples.iter().map(|it| it.value(row, &mut rng)));
    let rows = (0..12).map(|row| format!("({}, {row})", values(row).join(", ")));
    let rows = Vec::from_iter(rows).join(", ");
    let changes = values(99).into_iter().enumerate();
    let changes = Vec::from_iter(changes.map(|(at, value)| format!("c{at} = {value}")));
    let mut case = Case::after(
        server,
        &format!(
            "CREATE TABLE t ({columns} id INT); INSERT INTO t VALUES {rows}; CREATE TABLE copy LIKE t"
        ),
    );
    case.sql(&format!(
        "INSERT INTO copy SELECT * FROM t; UPDATE t SET {}; DELETE FROM t;
         INSERT INTO t SELECT * FROM copy; DELETE FROM t",
        changes.join(", ")
    ));
    case.assert_undone();
}

fn an_empty_geometry_comes_back(server: &Server) {
    let mut case = Case::after(
        server,
        "CREATE TABLE g (id INT PRIMARY KEY, p POINT NOT NULL); INSERT IGNORE INTO g (id) VALUES (1)",
    );
    case.sql("DELETE FROM g");
    case.assert_undone();
}

fn later_changes_stay_and_are_reported(server: &Server) {
    let mut case = Case::after(
        server,
        "CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(9), f FLOAT);
         INSERT INTO t VALUES (1, 'a', 1), (2, 'a', 1), (3, 'a', 1), (4, 'a', 1), (5, 'a', 1), (6, 'a', 1)",
    );
    case.sql("UPDATE t SET note = 'b' WHERE id < 6; DELETE FROM t WHERE id = 6; INSERT INTO t VALUES (7, 'b', 1)");
    let end = server.position();
    case.sql(
        "UPDATE t SET note = 'B' WHERE id = 1; UPDATE t SET note = 'b ' WHERE id = 2; UPDATE t SET f = NULL WHERE id = 3;
         UPDATE t SET f = 1.0000001 WHERE id IN (4, 7); INSERT INTO t VALUES (6, 'new', 1)",
    );
    let printed = run_in_client(server, case.undo(&["--until", &end]).success().stdout());
    let missed = (1..)
        .zip([7, 6, 4, 3, 2, 1])
        .map(|(count, id)| format!("{count}\t#{id} u.t id={id}"));
    assert_eq!(printed, Vec::from_iter(missed.chain(["1\t6".into()])));
    let notes = server.rows("SELECT note FROM u.t ORDER BY id").concat();
    assert_eq!(notes, ["B", "b ", "b", "b", "a", "new", "b"]);
}

fn a_row_that_is_left_alone_keeps_its_older_changes(server: &Server) {
    let mut case = Case::after(
        server,
        "CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(9)); INSERT INTO t VALUES (3, 'old');
         CREATE TABLE keyless (note VARCHAR(9))",
    );
    case.sql(
        "INSERT INTO t VALUES (1, 'new'), (2, 'new'), (4, 'new'), (6, 'new'); UPDATE t SET note = 'cancelled' WHERE id IN (1, 6);
         DELETE FROM t WHERE id IN (2, 3); INSERT INTO t VALUES (3, 'new'); UPDATE t SET id = 5 WHERE id = 4;
         INSERT INTO keyless VALUES ('new'); UPDATE keyless SET note = 'cancelled'",
    );
    let end = server.position();
    case.sql(
        "UPDATE t SET note = 'new' WHERE id = 1; INSERT INTO t VALUES (2, 'new'); DELETE FROM t WHERE id = 3;
         UPDATE t SET id = 4 WHERE id = 5; UPDATE keyless SET note = 'new'",
    );
    let printed = run_in_client(server, case.undo(&["--until", &end]).success().stdout());
    assert_eq!(printed.last().unwrap(), "2\t10", "{printed:?}");
    assert_eq!(
        server.rows("SELECT * FROM u.t ORDER BY id"),
        [["1", "new"], ["2", "new"], ["4", "new"]]
    );
    assert_eq!(server.rows("SELECT * FROM u.keyless"), [["new"]]);
}

fn a_parent_of_later_rows_stays(server: &Server) {
    let mut case = Case::after(
        server,
        "CREATE TABLE orders (id INT, shop VARCHAR(9), PRIMARY KEY (id, shop));
         CREATE TABLE item (id INT PRIMARY KEY, o INT, s VARCHAR(9), n INT, FOREIGN KEY (o, s) REFERENCES orders (id, shop) ON DELETE CASCADE);
         CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE)",
    );
    case.sql(
        "INSERT INTO orders VALUES (1, 'é'), (2, 'é'), (3, 'é'); INSERT INTO item SELECT id, id, shop, 0 FROM orders;
         INSERT INTO tree VALUES (1, 1), (2, 2), (3, 2)",
    );
    let end = server.position();
    case.sql("INSERT INTO item VALUES (4, 1, 'É', 0); UPDATE item SET n = 1 WHERE id = 2; INSERT INTO tree VALUES (4, 1)");
    let printed = run_in_client(server, case.undo(&["--until", &end]).success().stdout());
    assert_eq!(printed.last().unwrap(), "5\t4", "{printed:?}");
    for (table, ids) in [
        ("orders", ["1", "2"]),
        ("item", ["2", "4"]),
        ("tree", ["1", "4"]),
    ] {
        let found = server.rows(&format!("SELECT id FROM u.{table} ORDER BY id"));
        assert_eq!(found.concat(), ids, "{table}");
    }
}

fn a_range_with_a_missing_part_is_refused(server: &Server) {
    let mut case = Case::after(server, "CREATE TABLE t (id INT PRIMARY KEY)");
    case.sql("INSERT INTO t VALUES (1)");
    let middle = server.position();
    case.sql("INSERT INTO t VALUES (2); FLUSH BINARY LOGS");
    let later = server.position();
    case.sql("INSERT INTO t VALUES (3)");
    let end = server.position();
    case.sql("FLUSH BINARY LOGS");
    let (name, offset) = middle.split_once(':').unwrap();
    let next = server.data_dir().join(later.split_once(':').unwrap().0);
    let (whole, directory) = (server.data_dir().join(name), tempfile::tempdir().unwrap());
    let copy = directory.path().join(name);
    let undo = |args: &[&str], files: &[&PathBuf]| command(&["undo"], files).args(args).run();
    let refused =
        |finished: Finished| assert_eq!(finished.exits_with(1, &["missing"]).stdout(), "");
    let (bytes, offset) = (fs::read(&whole).unwrap(), offset.parse::<usize>().unwrap());
    let from = ["--from", case.start.as_str()];

    // Between two transactions, and inside an event.
    for length in [offset, offset + 30] {
        fs::write(&copy, &bytes[..length]).unwrap();
        let remedy = format!("--until {middle}");
        refused(undo(&from, &[&copy, &next]).exits_with(1, &[&remedy]));
        refused(undo(&["--from", &middle], &[&copy, &next]));
        for range in [
            &[from[0], from[1], "--until", &middle][..],
            &["--from", &later],
        ] {
            let finished = undo(range, &[&copy, &next]).exits_with(0, &["may cascade"]);
            assert!(finished.stdout().contains("Row changes: 1."));
        }
    }
    refused(undo(&from, &[&copy]));
    refused(undo(&from, &[&next]));
    refused(undo(&[from[0], from[1], "--until", &end], &[&whole]));
}

fn both_gtids_of_an_xa_transaction_are_found(server: &Server) {
    let mut case = Case::after(server, "CREATE TABLE t (id INT PRIMARY KEY)");
    case.sql(
        "SET @earlier = @@global.gtid_executed;
         XA START 'x'; INSERT INTO t VALUES (1); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'",
    );
    let gtids = (case.session).value("SELECT GTID_SUBTRACT(@@global.gtid_executed, @earlier)");
    let finished = case.undo(&["--gtids", &gtids]).success();
    assert!(!finished.stdout().contains("not found"));
    assert_eq!(run_in_client(server, finished.stdout()), ["1\t0"]);
}

fn equal_looking_rows_are_told_apart(server: &Server) {
    let mut case = Case::after(
        server,
        "CREATE TABLE t (note VARCHAR(9), n INT, KEY (note)); INSERT INTO t VALUES ('a', 1), ('A', 1), ('á', 1), ('x', NULL), ('x', NULL);
         CREATE TABLE k (id INT AUTO_INCREMENT PRIMARY KEY, n INT, twice INT AS (n * 2), word VARCHAR(9) CHARSET latin1 UNIQUE,
             seen TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP);
         INSERT INTO k (id, n, word, seen) VALUES (0, 1, 'é', '2001-01-01'), (1, 1, 'e2', '2001-01-01');
         CREATE TABLE w (word VARCHAR(9) CHARSET utf16, small VARCHAR(9) CHARSET latin1, wide VARCHAR(9), PRIMARY KEY (word, small, wide))",
    );
    case.sql(
        "INSERT INTO t VALUES ('a ', 1), ('x', NULL); UPDATE t SET note = 'A' WHERE note = 'x' LIMIT 2;
         UPDATE k SET n = 2, seen = seen WHERE id = 1; DELETE FROM k WHERE id = 0; INSERT INTO w VALUES ('é', 'é', 'é')",
    );
    case.assert_undone();
}

fn foreign_keys_and_odd_names_work(server: &Server) {
    const ODD: &str = "`a\n-- ``;\\\x1b[2J`";
    let mut case = Case::after(
        server,
        &format!(
            "CREATE TABLE parent (id INT PRIMARY KEY);
             CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id) ON UPDATE CASCADE);
             CREATE TRIGGER counted AFTER DELETE ON child FOR EACH ROW SET @n = 1;
             INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 1), (2, 2);
             SET foreign_key_checks = 0; INSERT INTO child VALUES (3, 99); SET foreign_key_checks = 1;
             CREATE TABLE {ODD} ({ODD} VARCHAR(20) PRIMARY KEY); INSERT INTO {ODD} VALUES ('\\\\''; \\r\\n\x1b')"
        ),
    );
    case.sql(&format!(
        "UPDATE parent SET id = 10 WHERE id = 1; SET foreign_key_checks = 0; DELETE FROM child WHERE id = 3;
         SET foreign_key_checks = 1; DELETE FROM child WHERE id = 2; DELETE FROM parent WHERE id = 2; UPDATE {ODD} SET {ODD} = 'x'"
    ));
    let finished =
        (case.assert_undone()).exits_with(0, &["the trigger u.counted", "may cascade to u.child"]);
    assert_eq!(
        finished.stdout().contains("without foreign key checks"),
        server.flavor() == Flavor::Mysql9
    );
    assert!(
        !finished
            .stdout()
            .contains(|c: char| c.is_control() && c != '\n')
    );
}

fn a_refusal_prints_no_sql(server: &Server) {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, note TEXT); INSERT INTO t VALUES (1, 'a'); CREATE TABLE other (id INT PRIMARY KEY, n INT);
                 INSERT INTO other VALUES (1, 1)";
    for (sql, reason) in [
        ("ALTER TABLE other ADD more INT", "DDL on u.other"),
        ("TRUNCATE other", "DDL on u.other"),
        (
            "SET binlog_row_image = MINIMAL; DELETE FROM other",
            "binlog_row_image",
        ),
        (
            "SET binlog_format = STATEMENT; DELETE FROM other",
            "logged as a statement",
        ),
    ] {
        let mut case = Case::after(server, setup);
        case.sql(&format!("UPDATE t SET note = 'b'; {sql}"));
        server.sql("UPDATE u.t SET note = 'c'");
        assert_eq!(case.undo(&[]).exits_with(1, &[reason]).stdout(), "");
        let narrowed = case.undo(&["--exclude", r"u\.other"]).success();
        assert_eq!(run_in_client(server, narrowed.stdout()), ["2\t0"]);
    }

    let file = log_of(server, "DELETE FROM u.t");
    let unnamed = command(&["undo"], &[&file])
        .run()
        .exits_with(1, &["--schema"]);
    assert_eq!(unnamed.stdout(), "");
    let dump = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &dump,
        format!("USE u; {};", server.rows("SHOW CREATE TABLE u.t")[0][1]),
    )
    .unwrap();
    let named = || {
        command(&["undo"], &[&file])
            .arg("--schema")
            .arg(dump.path())
    };
    assert_eq!(
        run_in_client(server, named().run().success().stdout()),
        ["1\t0"]
    );
    let after_a_gap = log_of(server, "DELETE FROM u.t");
    assert_eq!(
        named()
            .arg(after_a_gap)
            .run()
            .exits_with(1, &["missing"])
            .stdout(),
        ""
    );

    let all = Towpath::new(&["inspect", "undo", "--source", &server.url()]);
    all.run().exits_with(2, &["--from or --gtids"]);
}

/// The transaction is larger than what is held in memory.
fn only_the_selection_is_undone(server: &Server) {
    let mut case = Case::after(server, "CREATE TABLE t (id INT PRIMARY KEY, note TEXT)");
    let rows = Vec::from_iter((1..=400).map(|id| format!("({id}, REPEAT('x', 3000))")));
    case.sql(&format!(
        "INSERT INTO t VALUES {}; FLUSH BINARY LOGS",
        rows.join(", ")
    ));
    let start = server.position();
    case.sql("UPDATE t SET id = id + 1 ORDER BY id DESC; FLUSH BINARY LOGS; INSERT INTO t VALUES (999, '')");
    let rows = Towpath::new(&[
        "inspect",
        "rows",
        "--source",
        &server.url(),
        "--from",
        &start,
    ]);
    let rows = rows
        .arg("--format=debezium-json")
        .run()
        .success()
        .messages();
    let gtid = rows[0]["payload"]["source"]["gtid"].as_str().unwrap();
    let undo = || {
        Towpath::new(&[
            "inspect",
            "undo",
            "--source",
            &server.url(),
            "--gtids",
            gtid,
        ])
    };
    undo()
        .env("TMPDIR", "/nonexistent")
        .run()
        .exits_with(1, &["TMPDIR"]);
    assert_eq!(
        run_in_client(server, undo().run().success().stdout()),
        ["400\t0"]
    );
    assert_eq!(
        server.rows("SELECT MIN(id), MAX(id), COUNT(*) FROM u.t"),
        [["1", "999", "401"]]
    );
}

fn json_keeps_its_types(server: &Server) {
    const TYPES: &str = "SELECT JSON_TYPE(j->'$[0]'), JSON_TYPE(j->'$[1]'), JSON_TYPE(j->'$[2]'), JSON_TYPE(j->'$[3]'),
                         JSON_TYPE(j->'$[4]'), JSON_TYPE(j->'$[5]'), JSON_TYPE(j->'$[6]'), JSON_TYPE(j) FROM u.t ORDER BY id";
    let mut case = Case::after(
        server,
        "CREATE TABLE t (id INT PRIMARY KEY, j JSON);
         INSERT INTO t VALUES (1, JSON_ARRAY(1.50, 2e0, 1.7976931348623157e308, DATE'2024-02-29', TIME'-1:02:03.5',
             TIMESTAMP'2024-02-29 01:02:03', X'00ff')), (2, CAST(0.10 AS JSON))",
    );
    let only_in_8 = if server.flavor() == Flavor::Mysql57 {
        ""
    } else {
        ", tiny, fixed"
    };
    case.sql(&format!(
        "CREATE TABLE b (a BLOB, b MEDIUMBLOB, c LONGBLOB, d VARBINARY(9), e BIT(9), tiny TINYBLOB, fixed BINARY(3));
         INSERT INTO b VALUES (X'00ff', X'01ff', X'02ff', X'03ff', 300, X'04ff', X'05ff');
         INSERT INTO t SELECT 3, JSON_ARRAY(a, b, c, d, e, CAST(a AS BINARY){only_in_8}) FROM b"
    ));
    let mut case = Case::from_here(server, case.session);
    let types = server.rows(TYPES);
    case.sql("UPDATE t SET j = JSON_ARRAY(j); DELETE FROM t");
    case.assert_undone();
    assert_eq!(server.rows(TYPES), types);
}
