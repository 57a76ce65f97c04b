//! Keys of every kind, with a chunk's boundary after nearly every row.

use std::collections::BTreeMap;

use super::{IN_PARALLEL, fresh, numbers};
use crate::support::oracle::Oracle;
use crate::support::{Flavor, Server};

const ROWS: usize = 14;

/// The columns and keys, and the values for row `n`.
const TABLES: &[(&str, &str)] = &[
    ("k BIGINT UNSIGNED PRIMARY KEY", "18446744073709551615 - n"),
    ("k BIGINT PRIMARY KEY", "-9223372036854775807 + n"),
    (
        "k DECIMAL(40,20) PRIMARY KEY",
        "n * 0.00000000000000000001 - 1",
    ),
    ("k FLOAT PRIMARY KEY", "n / 7 - 1"),
    ("k FLOAT(7,2) PRIMARY KEY", "n / 100"),
    ("k DOUBLE PRIMARY KEY", "1 + n * 3e-16"),
    ("k BIT(64) PRIMARY KEY", "n << 60"),
    ("k YEAR PRIMARY KEY", "IF(n = 1, 0, 1900 + n * 10)"),
    ("k DATE PRIMARY KEY", "CONCAT('2030-0', n % 3, '-', n + 7)"),
    (
        "k TIME(6) PRIMARY KEY",
        "SEC_TO_TIME((n - 7) * 100000.000001)",
    ),
    (
        "k DATETIME(6) PRIMARY KEY",
        "IF(n = 1, 0, '2030-01-01' + INTERVAL n MICROSECOND)",
    ),
    (
        "k TIMESTAMP(3) PRIMARY KEY",
        "IF(n = 1, 0, FROM_UNIXTIME(1900000000 + n / 8))",
    ),
    ("k BINARY(4) PRIMARY KEY", "CHAR(n * 18)"),
    (
        "k VARBINARY(30) PRIMARY KEY",
        "CONCAT(X'ff275c', REPEAT(X'00', n))",
    ),
    (
        "k VARCHAR(9) COLLATE utf8mb4_unicode_ci PRIMARY KEY",
        "CONCAT(ELT(1 + n % 4, 'a', 'B', 'é', '''😀'), n)",
    ),
    (
        "k VARCHAR(30) COLLATE utf8mb4_bin PRIMARY KEY",
        "CONCAT('a', REPEAT(CHAR(9), n % 7), IF(n > 7, 'B', ''))",
    ),
    (
        "k CHAR(9) COLLATE latin1_german2_ci PRIMARY KEY",
        "CONCAT(ELT(1 + n % 4, 'ä', 'ad', 'af', 'ß'), n)",
    ),
    ("k VARCHAR(9) CHARSET utf16 PRIMARY KEY", "CONCAT('中', n)"),
    (
        "k VARCHAR(9) CHARSET cp932 COLLATE cp932_bin PRIMARY KEY",
        "CONVERT(UNHEX(CONCAT(IF(n % 2, '8790', '81e0'), HEX(64 + n DIV 2))) USING cp932)",
    ),
    ("k TEXT, PRIMARY KEY (k(8))", "CONCAT(n, REPEAT('x', 2000))"),
    (
        "e ENUM('z', 'a', '1'), k INT, PRIMARY KEY (e, k)",
        "n % 4, n",
    ),
    (
        "s SET('z', 'a', 'm'), k INT, PRIMARY KEY (s, k)",
        "n % 8, n",
    ),
    (
        "a INT, `b``c` CHAR(2), c INT, PRIMARY KEY (c, `b``c`, a)",
        "n, n % 3, n % 2",
    ),
    ("a INT, b INT, PRIMARY KEY (a DESC, b)", "n % 3, n"),
    ("a INT UNIQUE, b VARCHAR(9) NOT NULL UNIQUE", "NULL, n"),
];
const MARIADB_TABLES: &[(&str, &str)] = &[
    (
        "k UUID PRIMARY KEY",
        "CONCAT(LEFT(MD5(n), 12), '1', MID(MD5(n), 14, 3), '8', RIGHT(MD5(n), 15))",
    ),
    ("k INET6 PRIMARY KEY", "CONCAT(HEX(n * 99), '::1')"),
];

pub fn every_kind_of_key_pages_through_its_table(server: &Server) {
    let more = if server.flavor() == Flavor::MariaDb {
        MARIADB_TABLES
    } else {
        &[]
    };
    let mut setup = "SET sql_mode = 'ALLOW_INVALID_DATES';".to_owned();
    for (number, (columns, values)) in TABLES.iter().chain(more).enumerate() {
        setup += &format!(
            "CREATE TABLE t{number} ({columns}, pad TEXT);
             INSERT INTO t{number} SELECT {values}, CONCAT(n, REPEAT('.', 600)) FROM {};",
            numbers(ROWS)
        );
    }
    setup += &format!(
        "CREATE TABLE `empty.é` (id INT PRIMARY KEY); CREATE VIEW v AS SELECT 1;
         CREATE TABLE parts (id INT PRIMARY KEY, pad TEXT) PARTITION BY HASH (id) PARTITIONS 3;
         CREATE TABLE isam (id INT PRIMARY KEY, pad TEXT) ENGINE = MyISAM;
         INSERT INTO parts SELECT n, REPEAT('.', 600) FROM {}; INSERT INTO isam SELECT * FROM parts",
        numbers(ROWS)
    );
    let run =
        fresh(server, &setup).run_to_end(&["--backfill", IN_PARALLEL, "--backfill-chunk-size=1kB"]);
    let messages = run.success().messages();
    let snapshot = Oracle::new(server, |database| database == "b").snapshot();
    snapshot.assert_built_by(&messages);
    let mut chunks = BTreeMap::new();
    for message in &messages {
        *chunks.entry(message["table"].to_string()).or_insert(0) += 1;
    }
    assert_eq!(chunks.len(), TABLES.len() + more.len() + 2);
    assert!(chunks.values().all(|count| *count > ROWS / 2), "{chunks:?}");
}
