use fastrand::Rng;

use super::{Pair, accepted, read_only};
use crate::support::Flavor;

fn check_all(source: Flavor, target: Flavor) {
    let pair = Pair::start_with(
        (source, &[]),
        (
            target,
            &["--max-allowed-packet=2M", "--default-time-zone=-07:00"],
        ),
    );
    tables_without_a_key(&pair);
    odd_values(&pair);
    foreign_keys(&pair);
    foreign_keys_that_change_between_rows(&pair);
    random_changes(&pair);
    large_things(&pair);
    missing_and_conflicting_rows(&pair);
    a_target_with_other_types(&pair);
    accepted::check(&pair);
    read_only::the_pipeline_waits(&pair);
}

#[test]
fn mysql_5_7() {
    check_all(Flavor::Mysql57, Flavor::Mysql57);
}

#[test]
fn mysql_8_4() {
    check_all(Flavor::Mysql84, Flavor::Mysql84);
}

/// From 9.6 the log holds what foreign keys cascade.
#[test]
fn mysql_9() {
    check_all(Flavor::Mysql9, Flavor::Mysql9);
}

#[test]
fn mariadb() {
    check_all(Flavor::MariaDb, Flavor::MariaDb);
}

fn tables_without_a_key(pair: &Pair) {
    pair.begin(&[]).replay(
        "SET sql_mode = 'ALLOW_INVALID_DATES';
         CREATE TABLE t (s VARCHAR(9), f FLOAT, g FLOAT(7,2), j JSON, p POINT, d DATE, ts TIMESTAMP(3) NULL, tm TIME(2), y YEAR,
             e ENUM('a', ''), b BIT(64), n DECIMAL(30, 10), c CHAR(4) CHARSET utf16, raw BINARY(2), twice DOUBLE AS (f * 2), KEY (s));
         INSERT INTO t (s) VALUES ('a'), ('A'), ('a '), ('á'), ('a'), ('a'), (NULL), (NULL);
         DELETE FROM t WHERE HEX(s) IN ('41', '6120');
         UPDATE t SET f = 0.1 WHERE HEX(s) = '61' LIMIT 2;
         DELETE FROM t WHERE s IS NULL LIMIT 1;
         UPDATE t SET g = 12.34, j = JSON_OBJECT('d', 1.50, 'day', DATE '2024-02-29', 'x', PI() / 7), p = POINT(1, 2), d = '2021-02-31',
             ts = '0000-00-00', tm = '-838:00:00.5', y = 0, e = 'invalid', b = 18446744073709551615, n = 12345678901234567890.0123456789,
             c = 'é ', raw = 0x01;
         UPDATE t SET d = '0000-00-00', e = '', ts = '2024-11-03 01:30:00.020' LIMIT 3;
         UPDATE t SET n = n + 0.0000000001;
         DELETE FROM t WHERE f IS NOT NULL LIMIT 1",
    );
}

fn odd_values(pair: &Pair) {
    let link = pair.begin(&[]);
    link.replay(
        "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
         CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, w VARCHAR(9) CHARSET cp932, body TEXT, n INT NOT NULL, j JSON,
             seen TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP);
         SET timestamp = 1000000000;
         INSERT INTO t (id, w, body) VALUES (0, _cp932 0x8790FA4A, '\\'); DROP TABLE t; -- ?'), (1, _cp932 0x81E0, '');
         UPDATE t SET j = JSON_ARRAY(12345678901234567890.12345, 0.1e0 + 0.2e0, 1.0e0, 9.64e-300 / 7, TIME '-01:02:03.4');
         SET binlog_row_image = MINIMAL;
         INSERT INTO t (id) VALUES (2), (3); UPDATE t SET id = 4, body = 'x' WHERE id = 2; DELETE FROM t WHERE id = 3;
         SET binlog_row_image = NOBLOB;
         UPDATE t SET n = n + 1",
    );
    let types = "SELECT JSON_TYPE(JSON_EXTRACT(j, '$[0]')), JSON_TYPE(JSON_EXTRACT(j, '$[4]')) FROM shop.t ORDER BY id";
    assert_eq!(pair.target.rows(types), pair.source.rows(types));
}

/// Each delete cascades on the target only if the sink knows by then that its table is a parent.
fn foreign_keys_that_change_between_rows(pair: &Pair) {
    pair.begin(&[]).replay(
        "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2), (3), (4);
         CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
         INSERT INTO c VALUES (1, 1), (2, 2), (3, 3), (4, 4); DELETE FROM p WHERE id = 1;
         RENAME TABLE p TO q; RENAME TABLE c TO d; RENAME TABLE d TO e; DELETE FROM q WHERE id = 2;
         ALTER TABLE q CHANGE id renamed INT NOT NULL; DELETE FROM q WHERE renamed = 3;
         CREATE TABLE r (id INT PRIMARY KEY); INSERT INTO r VALUES (4); CREATE DATABASE IF NOT EXISTS shop;
         ALTER TABLE e ADD CONSTRAINT later FOREIGN KEY (id) REFERENCES r (id) ON DELETE CASCADE;
         RENAME TABLE e TO f; DELETE FROM r",
    );
    assert_eq!(pair.target.value("SELECT COUNT(*) FROM shop.f"), "0");
}

fn foreign_keys(pair: &Pair) {
    let link = pair.begin(&["--exclude", r"shop\.land"]);
    pair.write(
        "CREATE TABLE land (id INT PRIMARY KEY); INSERT INTO land VALUES (1);
         CREATE TABLE a (id INT PRIMARY KEY, boss INT, FOREIGN KEY (boss) REFERENCES a (id) ON DELETE SET NULL);
         CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE ON UPDATE CASCADE);
         CREATE TABLE c (b INT, land INT, FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE, FOREIGN KEY (land) REFERENCES land (id));
         INSERT INTO a VALUES (1, NULL), (2, 1), (3, 1), (4, NULL); INSERT INTO b VALUES (10, 1), (20, 2), (30, 3), (40, 4);
         INSERT INTO c VALUES (10, 1), (10, 1), (20, 1), (40, 1);
         UPDATE a SET id = 22 WHERE id = 2; DELETE FROM a WHERE id = 1; UPDATE b SET a = 3 WHERE id = 20;
         SET foreign_key_checks = 0; DELETE FROM a WHERE id = 4; INSERT INTO b VALUES (50, 99); DROP TABLE land",
    );
    link.catch_up();
    pair.assert_equal();
    assert_eq!(
        pair.target.rows("SELECT b FROM shop.c ORDER BY b"),
        [["20"], ["40"]]
    );
}

/// Few keys and many changes, so that rows trade their unique values and keys come back in another case.
fn random_changes(pair: &Pair) {
    let link = pair.begin(&[]);
    pair.write(
        "CREATE TABLE one (k INT PRIMARY KEY, u INT, v INT);
         CREATE TABLE two (k VARCHAR(4) PRIMARY KEY, u INT UNIQUE, v INT);
         CREATE TABLE three (k VARCHAR(4) NOT NULL, u INT NOT NULL, v INT, w INT AS (v % 40) STORED UNIQUE, UNIQUE (k, u))",
    );
    let (mut rng, mut conn) = (Rng::with_seed(8), pair.source.conn());
    for _ in 0..3 {
        for _ in 0..500 {
            let table = ["one", "two", "three"][rng.usize(..3)];
            let mut key = || match table {
                "one" => rng.u8(..30).to_string(),
                _ => format!("'{}{}'", ["a", "A", "b"][rng.usize(..3)], rng.u8(..10)),
            };
            let (k, other, u, v) = (key(), key(), rng.u8(..30), rng.u8(..60));
            let image = if rng.u8(..20) == 0 { "MINIMAL" } else { "FULL" };
            let change = match rng.u8(..8) {
                0..3 => format!("REPLACE shop.{table} (k, u, v) VALUES ({k}, {u}, {v})"),
                3 => format!("DELETE FROM shop.{table} WHERE k = {k}"),
                4 => format!("UPDATE IGNORE shop.{table} SET k = {other} WHERE k = {k}"),
                5 => format!("UPDATE IGNORE shop.{table} SET u = {u} WHERE k = {k}"),
                6 => format!("UPDATE IGNORE shop.{table} SET u = u + 1 ORDER BY u DESC LIMIT 5"),
                _ => format!("UPDATE IGNORE shop.{table} SET v = {v} WHERE k = {k}"),
            };
            conn.sql(&format!("SET binlog_row_image = {image}; {change}"));
        }
        link.replay("DO 0");
    }
}

fn large_things(pair: &Pair) {
    let link = pair.begin(&["--transaction-memory=64KiB"]);
    link.replay(
        "CREATE TABLE t (id INT PRIMARY KEY, a LONGBLOB, b LONGTEXT); CREATE TABLE d (n INT);
         INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
         INSERT INTO t SELECT a.n * 1000 + b.n * 100 + c.n * 10 + e.n, REPEAT('x', 1000), '' FROM d a, d b, d c, d e;
         UPDATE t SET a = REPEAT('y', 1500000), b = REPEAT('é', 700000) WHERE id = 7",
    );
    pair.write("UPDATE t SET a = REPEAT('z', 3000000) WHERE id = 8");
    link.run(&[])
        .exits_with(1, &["shop.t", "id=8", "max_allowed_packet"]);
}

fn missing_and_conflicting_rows(pair: &Pair) {
    let (lose, plant) = (
        "DELETE FROM shop.t WHERE id = 2",
        "INSERT INTO shop.t VALUES (7, 70, 0)",
    );
    for (damage, change, phrase) in [
        (lose, "UPDATE t SET n = 1", "has no row with id=2"),
        (
            lose,
            "UPDATE t SET n = 1; UPDATE t SET n = 0",
            "has no row with id=2",
        ),
        (lose, "DELETE FROM t", "has no row with id=2"),
        (
            plant,
            "INSERT INTO t VALUES (6, 60, 1), (7, 71, 1)",
            "id=7 conflicts",
        ),
        (
            plant,
            "BEGIN; INSERT INTO t VALUES (7, 71, 1); DELETE FROM t WHERE id = 7; COMMIT",
            "id=7 conflicts",
        ),
        (plant, "UPDATE t SET u = u + 50", "id=2 conflicts"),
    ] {
        let link = pair.begin(&[]);
        link.replay("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, n INT); CREATE TABLE log (n INT); INSERT INTO t VALUES (1, 10, 0), (2, 20, 0)");
        pair.target.sql(damage);
        let damaged = pair.target.rows("SELECT * FROM shop.t");
        pair.write(&format!(
            "INSERT INTO log VALUES (1); {change}; INSERT INTO log VALUES (2)"
        ));
        link.run(&[]).exits_with(
            1,
            &[
                "shop.t on the target",
                phrase,
                "sink_safe_mode",
                "skip_transactions",
            ],
        );
        assert_eq!(
            pair.target.rows("SELECT n FROM shop.log"),
            [["1"]],
            "{change}"
        );
        assert_eq!(
            pair.target.rows("SELECT * FROM shop.t"),
            damaged,
            "{change}"
        );
        link.run(&["--sink-safe-mode"]).success();
        pair.assert_equal();
    }
}

fn a_target_with_other_types(pair: &Pair) {
    let link = pair.begin(&[]);
    link.replay("CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, e ENUM('x', 'y'), s SET('p', 'q'), note VARCHAR(9)) CHARSET latin1");
    pair.target.sql(
        "DROP TABLE shop.t; CREATE TABLE shop.t (own INT DEFAULT 5, note VARCHAR(3), s SET('q', 'p'), e ENUM('y', 'x'), k VARCHAR(9) PRIMARY KEY)
         CHARSET utf8mb4",
    );
    pair.write("INSERT INTO t VALUES ('é', 'x', 'p', '€'), ('ü', 'y', 'q', NULL); UPDATE t SET note = 'ñ' WHERE k = 'ü'");
    link.catch_up();
    let rows = pair
        .target
        .rows("SELECT k, e, s, note, own FROM shop.t ORDER BY k");
    assert_eq!(rows, [["é", "x", "p", "€", "5"], ["ü", "y", "q", "ñ", "5"]]);
    pair.write("UPDATE t SET note = 'too long'");
    link.run(&[])
        .exits_with(1, &["shop.t does not take the row with k=é", "1406"]);
    pair.target.sql("ALTER TABLE shop.t DROP note");
    link.run(&[]).exits_with(1, &["lacks the column \"note\""]);
}
