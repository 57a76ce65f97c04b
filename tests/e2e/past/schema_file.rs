//! `--schema`: a start before a change to a table whose CREATE TABLE is no longer in the log.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{from, rows};
use crate::support::{Finished, Flavor, Pipeline, Server, shop};

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, a INT UNSIGNED, b INT UNSIGNED, \
    note VARCHAR(9) CHARSET latin1 COMMENT 'it''s; \\n) |', size ENUM('s', 'm'))";
const FIRST_ROW: &str = "INSERT INTO t VALUES (1, 4000000000, 2, 'é', 'm')";

fn first_row() -> Value {
    json!({"id": "1", "a": "4000000000", "b": "2", "note": "é", "size": "2"})
}

/// The database `past` at the start of the log, and a file for `--schema`.
struct Past<'a> {
    server: &'a Server,
    start: String,
    file: PathBuf,
}

impl<'a> Past<'a> {
    fn new(server: &'a Server) -> Self {
        server.sql(&format!(
            "DROP DATABASE IF EXISTS past; CREATE DATABASE past; USE past; {TABLE}; CREATE TABLE calm (id INT)"
        ));
        shop::purge(server);
        let past = Self {
            server,
            start: server.position(),
            file: server.data_dir().with_file_name("schema.sql"),
        };
        past.dump();
        past
    }

    fn output(&self, program: &str, args: &[&str]) -> String {
        let mut tool = self.server.tool(program);
        let port = format!("--port={}", self.server.port());
        let output = (tool
            .args(["--no-defaults", "--host=127.0.0.1", &port, "--user=root"])
            .args(args))
        .output()
        .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn dump(&self) {
        self.save(self.output("mysqldump", &["--no-data", "past"]));
    }

    fn save(&self, text: impl AsRef<[u8]>) {
        std::fs::write(&self.file, text).unwrap();
    }

    fn write(&self, sql: &str) {
        self.server.sql(&format!("USE past; {sql}"));
    }

    fn flag(&self) -> String {
        format!("--schema={}", self.file.display())
    }

    fn run(&self, args: &[&str]) -> Finished {
        from(self.server, &self.start, &[&[&*self.flag()], args].concat())
    }

    #[track_caller]
    fn assert_refused(&self, phrases: &[&str]) {
        assert_eq!(self.run(&[]).exits_with(1, phrases).stdout(), "");
    }
}

pub fn check(server: &Server) {
    let past = Past::new(server);
    past.write(&format!(
        "{FIRST_ROW}; ALTER TABLE t DROP b, CHANGE note memo TEXT CHARSET utf8mb4; INSERT INTO t VALUES (2, 3, 'è', 's')"
    ));
    let second = json!({"id": "2", "a": "3", "memo": "è", "size": "1"});
    assert_eq!(rows(past.run(&[])), [first_row(), second]);
    past.dump();
    past.assert_refused(&["is wrong for past.t", &past.start]);
}

#[test]
fn with_mariadb() {
    let server = Server::start(Flavor::MariaDb, &[]);
    check_and_errors_lead_to_the_file(&server);
    the_clients_output_is_read(&server);
    a_file_that_disagrees_is_refused(&server);
    todays_dump_is_never_believed(&server);
    the_file_explains_rows_before_an_unlogged_change(&server);
}

fn check_and_errors_lead_to_the_file(server: &Server) {
    let (past, pipeline) = (Past::new(server), Pipeline::new(&server.url()));
    past.write(&format!(
        "{FIRST_ROW}; RENAME TABLE t TO u; DROP DATABASE past"
    ));
    let (flag, start) = (past.flag(), format!("--from={}", past.start));
    let finding = |args: &[&str]| {
        let report = pipeline
            .command(&["check", "--json"])
            .args(args)
            .run()
            .json();
        let mut findings = report["findings"].as_array().unwrap().iter();
        findings
            .find(|it| it["subject"] == "definitions")
            .unwrap()
            .clone()
    };
    assert_eq!(finding(&[&start])["fix"], json!(["--schema FILE"]));
    assert_eq!(finding(&[&start, &flag])["verdict"], "ok");
    assert_eq!(
        rows(pipeline.command(&["replay", &start, &flag]).run()),
        [first_row()]
    );

    let remedy = format!("towpath position set {} --schema ", past.start);
    pipeline
        .run_to_end(&[&start])
        .exits_with(1, &["cannot name", &remedy]);
    assert_eq!(finding(&[])["fix"], json!([format!("{remedy}FILE")]));
    let again = pipeline.run_to_end(&[&start, &flag]);
    again.exits_with(
        1,
        &[
            "--schema has no effect",
            &format!("{remedy}{}", past.file.display()),
        ],
    );
    let set = pipeline.command(&["position", "set", &past.start, &flag]);
    assert!(!set.run().success().stderr.contains("no effect"));
    // The definitions are in the checkpoint now.
    std::fs::remove_file(&past.file).unwrap();
    assert_eq!(rows(pipeline.run_to_end(&[&flag])), [first_row()]);
    past.assert_refused(&["--schema", "cannot read"]);
}

fn the_clients_output_is_read(server: &Server) {
    let past = Past::new(server);
    let show = "SHOW CREATE TABLE past.calm; SHOW CREATE TABLE past.t";
    let styles = ["--batch", "--raw", "--table", "--vertical"];
    let mut texts = Vec::from(styles.map(|style| past.output("mysql", &[style, "-e", show])));
    let pasted =
        ["calm", "t"].map(|it| server.rows(&format!("SHOW CREATE TABLE past.{it}"))[0][1].clone());
    texts.push(format!(
        "\u{feff}{}",
        pasted.join("\n\n").replace('\n', "\r\n")
    ));
    past.write(&format!("{FIRST_ROW}; ALTER TABLE t DROP b"));
    for text in texts {
        past.save(&text);
        assert_eq!(rows(past.run(&[])), [first_row()], "{text}");
    }
    server.sql("CREATE DATABASE other; CREATE TABLE other.t (id INT); DROP DATABASE other");
    past.assert_refused(&["--schema-database"]);
    assert_eq!(rows(past.run(&["--schema-database=past"])), [first_row()]);
}

fn a_file_that_disagrees_is_refused(server: &Server) {
    let past = Past::new(server);
    past.write(&format!(
        "{FIRST_ROW}; ALTER TABLE t ADD more INT, CHANGE b c INT UNSIGNED"
    ));
    for (right, wrong, cause) in [
        ("a INT UNSIGNED", "a BIGINT UNSIGNED", "the rows at"),
        ("b INT", "x INT", "the DDL at"),
        ("a INT", "x INT", "today"),
        ("a INT UNSIGNED", "a INT", "today"),
        ("latin1", "cp1251", "today"),
        ("'s', 'm'", "'m', 's'", "today"),
    ] {
        past.save(TABLE.replace(right, wrong));
        past.assert_refused(&["is wrong for past.t", cause]);
    }
    past.write("DROP TABLE t");
    let start = server.position();
    past.write(TABLE);
    let past = Past {
        start: server.position(),
        ..past
    };
    past.write(&format!("{FIRST_ROW}; DROP TABLE t"));
    past.assert_refused(&["earlier DDL"]);
    let unneeded = from(server, &start, &[&past.flag()]).exits_with(0, &["--schema has no effect"]);
    assert_eq!(rows(unneeded), [first_row()]);
}

/// Today's table fits the earlier rows, and these statements too.
fn todays_dump_is_never_believed(server: &Server) {
    for change in [
        "ALTER TABLE t MODIFY b INT UNSIGNED AFTER id",
        "ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (b)",
        "CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho MODIFY size ENUM('m', 's');
         RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del",
        &format!("DROP TABLE t; {}", TABLE.replace("note", "memo")),
    ] {
        let past = Past::new(server);
        past.write(&format!("{FIRST_ROW}; {change}"));
        assert_eq!(rows(past.run(&[])), [first_row()]);
        past.dump();
        past.assert_refused(&["may be wrong for past.t", "--schema-trusted"]);
    }
    // The start is in the middle of an online schema change.
    let past = Past::new(server);
    past.write("CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho MODIFY size ENUM('m', 's')");
    shop::purge(server);
    let start = server.position();
    let past = Past { start, ..past };
    past.write(&format!(
        "{FIRST_ROW}; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del"
    ));
    past.dump();
    past.assert_refused(&["may be wrong for past.t", "--schema-trusted"]);

    let past = Past::new(server);
    past.write(&format!(
        "{FIRST_ROW}; ALTER TABLE t MODIFY b INT UNSIGNED COMMENT 'new'"
    ));
    assert_eq!(rows(past.run(&["--schema-trusted"])), [first_row()]);
}

fn the_file_explains_rows_before_an_unlogged_change(server: &Server) {
    let past = Past::new(server);
    past.write(&format!(
        "{FIRST_ROW}; SET sql_log_bin = 0; ALTER TABLE t DROP b"
    ));
    from(server, &past.start, &[]).exits_with(1, &["do not fit", "--schema FILE"]);
    assert_eq!(rows(past.run(&[])), [first_row()]);
}
