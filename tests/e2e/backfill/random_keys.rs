//! A copy that ends has sent each row once, whatever the key's types, collations, index and engine.
//!
//! `KEY_TABLES` sets the number of tables on each server, and `KEY_SEED` the seed.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::fresh;
use crate::support::{Flavor, Server, setting};

const ROWS: usize = 12;
/// Letters that collations expand, join, skip, reorder or treat as padding.
const LETTERS: &str = "a|A|c|h|ch|s|ss|ß|ä|ae|e\u{301}|é|-|1|\u{a0}|\u{ad}|ı|I|ll|æ|ﬃ|ﷺ|中|あ|ｱ|ー|가|เ|ก|Ё|😀|😁|\u{fffd}|\\";

struct Dice {
    rng: Rng,
    is_mariadb: bool,
    /// Each is a name and a character set.
    collations: Vec<Vec<String>>,
}

struct KeyColumn {
    declared: String,
    /// The length of the index's part, for a type that can have one.
    prefix: Option<usize>,
    values: Vec<String>,
}

impl Dice {
    /// One of the choices between `|`.
    fn of<'a>(&mut self, choices: &'a str) -> &'a str {
        let choices: Vec<_> = choices.split('|').collect();
        choices[self.rng.usize(..choices.len())]
    }

    /// One choice from each part, as a string literal.
    fn quoted(&mut self, parts: &[&str]) -> String {
        format!(
            "'{}'",
            parts.iter().map(|it| self.of(it)).collect::<String>()
        )
    }

    /// A number of this many bits, often at an end of its range or next to the highest bit.
    fn bits(&mut self, bits: u32) -> u64 {
        let (highest, small) = (1 << (bits - 1), self.rng.u64(..4));
        let choices = [small, !small, highest | small, self.rng.u64(..)];
        choices[self.rng.usize(..4)] & u64::MAX >> (64 - bits)
    }

    fn plain(&mut self, declared: impl ToString, value: impl Fn(&mut Self) -> String) -> KeyColumn {
        KeyColumn {
            declared: declared.to_string(),
            prefix: None,
            values: (0..ROWS).map(|_| value(self)).collect(),
        }
    }

    fn column(&mut self) -> KeyColumn {
        const DATE: [&str; 3] = [
            "0000|0001|0069|2020|2020|9999",
            "-00|-02|-02|-12",
            "-00|-01|-29|-31",
        ];
        const FRACTION: &str = "|.000001|.5|.999999";
        let members = |count| {
            (0..count)
                .rev()
                .map(|n| format!("'{n}'"))
                .collect::<Vec<_>>()
                .join(",")
        };
        let digits = self.of("0|1|3|6");
        match self.rng.u8(..if self.is_mariadb { 22 } else { 20 }) {
            0 => {
                let name = self.of("TINYINT|SMALLINT|MEDIUMINT|INT|BIGINT|YEAR");
                self.plain(name, |it| (it.bits(64) as i64 >> it.rng.u8(..64)).to_string())
            }
            1 => self.plain("BIGINT UNSIGNED", |it| it.bits(64).to_string()),
            2 => self.plain("DECIMAL(65,30)", |it| {
                it.quoted(&["|-", "0|99999999999999999999999999999999999", ".00000000000000000000000000000", "0|1|2"])
            }),
            3 | 4 => {
                let name = self.of("FLOAT|DOUBLE|FLOAT(7,2)|FLOAT(30,10)|DOUBLE(15,6)|DOUBLE(40,20)");
                self.plain(name, |it| {
                    let edge = it.of("0e0|1e-45|1e-320|16777217|3.4e38|1e-3|1|1e5|1e15");
                    format!("{}{edge} * {:e}", it.of("|-"), it.rng.f64())
                })
            }
            5 => {
                let bits = self.rng.u32(1..=64) | 1 << self.rng.u8(..6);
                self.plain(format!("BIT({})", bits.min(64)), |it| it.bits(bits.min(64)).to_string())
            }
            6 | 7 => {
                let bits = [3, 33, 53, 54, 63, 64][self.rng.usize(..6)];
                self.plain(format!("SET({})", members(bits)), |it| it.bits(bits).to_string())
            }
            8 => {
                let count = [4, 256, 300][self.rng.usize(..3)];
                self.plain(format!("ENUM({})", members(count)), |it| it.bits(9).to_string())
            }
            9 => self.plain("DATE", |it| it.quoted(&DATE)),
            10 => self.plain(format!("DATETIME({digits})"), |it| {
                it.quoted(&[&DATE[..], &[" 00:00:00| 23:59:58", FRACTION]].concat())
            }),
            11 => self.plain(format!("TIME({digits})"), |it| {
                it.quoted(&["|-", "00:00:00|00:00:01|24:00:00|838:59:58", FRACTION])
            }),
            // The two in 2021 have the same local time in the server's zone.
            12 => self.plain(format!("TIMESTAMP({digits}) DEFAULT 0"), |it| {
                let times = "0000-00-00 00:00:00|1970-01-01 00:00:01|2021-10-31 00:30:00|2021-10-31 01:30:00|2038-01-19 03:14:06";
                it.quoted(&[times, FRACTION])
            }),
            13 => {
                let name = self.of("BINARY(3)|VARBINARY(3)|BLOB");
                let column = self.plain(name, |it| format!("X{}", it.quoted(&["|00|09|20|61|ff"; 3])));
                KeyColumn { prefix: Some(2), ..column }
            }
            14..20 => self.text(),
            20 => self.plain("UUID", |it| {
                let version = "-0|-1|-4|-7|-f";
                it.quoted(&["0|f", "0000000-0000", version, "001", "-0|-8|-c|-f", "000-00000000000", "0|1"])
            }),
            _ if self.rng.bool() => self.plain("INET4", |it| it.quoted(&["0|127|128|255", ".0.0.", "0|9|10"])),
            _ => self.plain("INET6", |it| it.quoted(&["|1|8000|ffff", "::", "|1|1.2.3.4|ffff:1.2.3.4"])),
        }
    }

    fn text(&mut self) -> KeyColumn {
        let collation = self.collations[self.rng.usize(..self.collations.len())].clone();
        let name = self.of("CHAR(3)|CHAR(3)|VARCHAR(3)|VARCHAR(3)|TEXT");
        let letters = format!("|| |\t|\0|{}", [(); 4].map(|()| self.of(LETTERS)).join("|"));
        let column = self.plain(format!("{name} COLLATE {}", collation[0]), |it| {
            let text: String = (0..3).map(|_| it.of(&letters)).collect();
            let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
            format!("CONVERT(_utf8mb4 X'{hex}' USING {})", collation[1])
        });
        KeyColumn {
            prefix: Some(2),
            ..column
        }
    }

    /// Returns the CREATE TABLE and the INSERT. Each row is large enough to end a chunk.
    fn table(&mut self, name: &str) -> [String; 2] {
        let count = [1, 1, 2, 3][self.rng.usize(..4)];
        let columns: Vec<_> = (0..count).map(|_| self.column()).collect();
        let (mut definitions, mut parts) = (String::new(), Vec::new());
        for (at, column) in columns.iter().enumerate() {
            definitions += &format!("k{at} {} NOT NULL, ", column.declared);
            let needs_prefix = ["TEXT", "BLOB"]
                .iter()
                .any(|it| column.declared.starts_with(it));
            let prefix = column
                .prefix
                .filter(|_| needs_prefix || self.rng.u8(..8) == 0);
            let prefix = prefix.map(|it| format!("({it})")).unwrap_or_default();
            parts.push(format!("k{at}{prefix}{}", self.of("||| DESC")));
        }
        let (kind, method) = (
            self.of("PRIMARY KEY|PRIMARY KEY|UNIQUE KEY"),
            self.of("||USING BTREE|USING HASH"),
        );
        let options = self.of(
            "|||||ROW_FORMAT=REDUNDANT|PARTITION BY KEY (k0) PARTITIONS 3|ENGINE=MyISAM|ENGINE=MEMORY|ENGINE=Aria",
        );
        let row = |id: usize| {
            // The first columns repeat, so that the later ones decide the order.
            let value = |(at, column): (usize, &KeyColumn)| {
                column.values[if at + 1 < count { id % (at + 3) } else { id }].clone()
            };
            let key: Vec<_> = columns.iter().enumerate().map(value).collect();
            format!("({}, {id}, REPEAT('.', 600))", key.join(", "))
        };
        let rows: Vec<_> = (0..ROWS).map(row).collect();
        [
            format!(
                "CREATE TABLE {name} ({definitions}id INT, pad VARCHAR(600) CHARSET latin1, {kind} ({}) {method}) {options}",
                parts.join(", ")
            ),
            format!("INSERT IGNORE INTO {name} VALUES {}", rows.join(", ")),
        ]
    }
}

pub fn each_row_is_sent_once(server: &Server) {
    let (count, seed) = (setting("KEY_TABLES", 40), setting("KEY_SEED", 1));
    let (pipeline, mut session) = (fresh(server, "DO 0"), server.conn());
    session.sql("USE b; SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'");
    let is_mariadb = server.flavor() == Flavor::MariaDb;
    // MariaDB lists its newest collations only here, under their full names.
    let mut collations = session.rows(&format!(
        "SELECT {}collation_name, character_set_name FROM information_schema.collation_character_set_applicability
         WHERE character_set_name <> 'binary' ORDER BY 1",
        if is_mariadb { "full_" } else { "" }
    ));
    // Otherwise the many variants for languages would crowd out the rest.
    let is_basic = |it: &&Vec<String>| {
        !it[1].starts_with("u") || it[0].contains("bin") || it[0].contains("4_0900")
    };
    collations.extend(
        [(); 4]
            .iter()
            .flat_map(|()| collations.iter().filter(is_basic).cloned())
            .collect::<Vec<_>>(),
    );
    let rng = Rng::with_seed(seed as u64 * 8 + server.flavor() as u64);
    let mut dice = Dice {
        rng,
        is_mariadb,
        collations,
    };
    let mut tables = BTreeMap::new();
    for name in (0..count).map(|number| format!("t{number}")) {
        // A server refuses some mixtures, such as TEXT in MEMORY.
        let [create, insert] = dice.table(&name);
        if session.try_sql(&create).is_ok() {
            session.sql(&insert);
            tables.insert(name, format!("{create}; {insert}"));
        }
    }
    assert!(tables.len() > count * 2 / 3, "only {} tables", tables.len());

    use_a_zone_whose_clocks_go_back(server);
    let (mut messages, mut log, mut refused) = (Vec::new(), String::new(), Vec::new());
    loop {
        let command = pipeline.command(&[
            "run",
            "--until=end",
            "--backfill",
            super::IN_PARALLEL,
            "--backfill-chunk-size=1kB",
        ]);
        let run = (refused.iter())
            .fold(command, |it, name| it.arg(format!(r"--exclude=b\.{name}")))
            .run();
        messages.extend(run.messages());
        log += &run.stderr;
        if run.status.success() {
            break;
        }
        let run = run.exits_with(1, &["hold up every write"]);
        let is_named = |name: &&String| run.stderr.contains(&format!("cannot copy b.{name}:"));
        let name = tables.keys().find(is_named).expect("the refused table");
        assert!(
            tables[name].contains("ENGINE=") && !refused.contains(name),
            "{}",
            tables[name]
        );
        refused.push(name.clone());
    }
    server.sql("SET GLOBAL time_zone = DEFAULT");

    let mut in_ranges = 0;
    for (name, sql) in tables.iter().filter(|(name, _)| !refused.contains(name)) {
        let own = messages.iter().filter(|it| it["table"] == **name);
        let rows = own.flat_map(|it| it["data"].as_array().expect("rows"));
        let mut sent: Vec<_> = rows.map(|row| row["id"].as_str().expect("an id")).collect();
        let mut expected = session.rows(&format!("SELECT id FROM {name}")).concat();
        sent.sort_unstable();
        expected.sort_unstable();
        assert_eq!(sent, expected, "seed {seed}: {sql}");
        in_ranges += usize::from(!log.contains(&format!("b.{name} is read from one snapshot")));
    }
    assert!(
        in_ranges > tables.len() / 3,
        "only {in_ranges} tables were read in ranges"
    );
}

/// The zone is Berlin's, as far as the autumn of 2021 goes.
fn use_a_zone_whose_clocks_go_back(server: &Server) {
    server.sql(
        "SET sql_log_bin = 0; INSERT INTO mysql.time_zone VALUES (1, 'N');
         INSERT INTO mysql.time_zone_name VALUES ('Europe/Berlin', 1);
         INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, 3600, 0, 'CET'), (1, 1, 7200, 1, 'CEST');
         INSERT INTO mysql.time_zone_transition VALUES (1, 1616893200, 1), (1, 1635642000, 0);
         SET GLOBAL time_zone = 'Europe/Berlin'",
    );
}
