//! `backfill --where`, with the server's own answer to the condition as the oracle.

use serde_json::Value;

use super::fold::Fold;
use super::writers::Writers;
use super::{SLOWLY, finish, fresh, numbers, table};
use crate::support::{Finished, Pipeline, Running, Server, shop, wait_for};

pub fn check(server: &Server) {
    a_wrong_condition_is_refused(server);
    a_condition_outlasts_a_restart_and_a_cut_over(server);
    a_condition_that_fails_later_ends_only_its_copy(server);
    rows_are_exact_under_writes(server);
}

/// A stopped pipeline with a saved position.
fn stopped(server: &Server, setup: &str) -> Pipeline {
    let pipeline = fresh(server, setup);
    pipeline.run_to_end(&[]).success();
    pipeline
}

fn order(pipeline: &Pipeline, table: &str, condition: &str) -> Finished {
    (pipeline.command(&["backfill", "--where", condition, table])).run()
}

fn copied(messages: &[Value], table: &str) -> Vec<u32> {
    let is_copied = |it: &&Value| it["table"] == table && it["type"] == "INSERT";
    let mut ids = shop::ids(&Vec::from_iter(messages.iter().filter(is_copied).cloned()));
    ids.sort();
    ids
}

#[track_caller]
fn selected(server: &Server, table: &str, condition: &str) -> Vec<u32> {
    let rows = server.rows(&format!(
        "SELECT id FROM b.{table} WHERE {condition} ORDER BY id"
    ));
    assert!(!rows.is_empty(), "{condition}");
    Vec::from_iter(rows.iter().map(|row| row[0].parse().unwrap()))
}

fn start_copying(pipeline: &Pipeline, condition: &str) -> Running {
    let mut running = pipeline.start(&[SLOWLY]);
    order(pipeline, "b.t", condition).success();
    running.wait_for_stdout("INSERT");
    running
}

pub fn each_kind_of_table_gives_the_matching_rows_once(server: &Server) {
    let cases = [
        ("PRIMARY KEY (id)", "id % 7 = 0 OR id > 1150"),
        ("PRIMARY KEY (id)", "id IN (3, 1199)"),
        ("PRIMARY KEY (id), KEY (v)", "v = 5 AND id > 100"),
        ("PRIMARY KEY (note, id), KEY (v)", "v < 2 OR note LIKE '%é'"),
        ("PRIMARY KEY (id), UNIQUE (note)", "note = 'row 9'"),
        ("UNIQUE (note(8))", "id BETWEEN 10 AND 20"),
        (
            "KEY (v)",
            r#"note = "\\'); -- /* # é" OR note = 'it\'s' OR id = 2"#,
        ),
    ];
    let create = |(at, (keys, _)): (usize, &(&str, &str))| {
        format!(
            r"CREATE TABLE t{at} (id INT NOT NULL, v INT, note VARCHAR(40) CHARSET latin1 NOT NULL, {keys});
              INSERT INTO t{at} SELECT n, n % 100, CONCAT('row ', n) FROM {};
              UPDATE t{at} SET note = '\\''); -- /* # é' WHERE id = 1050;",
            numbers(1200)
        )
    };
    let pipeline = stopped(
        server,
        &String::from_iter(cases.iter().enumerate().map(create)),
    );
    // The server's own mode must not change where a string ends.
    let usual = server.value("SELECT @@GLOBAL.sql_mode");
    server.sql("SET GLOBAL sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'");
    for (at, (_, condition)) in cases.iter().enumerate() {
        order(&pipeline, &format!("b.t{at}"), condition).success();
    }
    let messages = pipeline.run_to_end(&[]).success().messages();
    server.sql(&format!("SET GLOBAL sql_mode = '{usual}'"));
    for (at, (_, condition)) in cases.iter().enumerate() {
        let table = format!("t{at}");
        assert_eq!(
            copied(&messages, &table),
            selected(server, &table, condition),
            "{condition}"
        );
    }
}

pub fn no_statement_examines_a_whole_large_table(server: &Server) {
    let setup = table("t", 80_000) + "UPDATE t SET v = 1 WHERE id IN (7, 79999)";
    let pipeline = stopped(server, &setup);
    let most_examined = |condition: &str| -> u32 {
        server.sql("TRUNCATE mysql.slow_log; SET GLOBAL log_output = 'TABLE', GLOBAL long_query_time = 0, GLOBAL slow_query_log = 1");
        order(&pipeline, "b.t", condition).success();
        let messages = pipeline.run_to_end(&[]).success().messages();
        server.sql("SET GLOBAL slow_query_log = 0");
        assert_eq!(copied(&messages, "t"), [7, 79_999]);
        let most =
            "SELECT MAX(rows_examined) FROM mysql.slow_log WHERE sql_text LIKE 'SELECT%`b`.`t`%'";
        server.value(most).parse().unwrap()
    };
    assert!((1000..=50_001).contains(&most_examined("v = 1")));
    assert!(most_examined("id IN (7, 79999)") < 10);
}

fn a_wrong_condition_is_refused(server: &Server) {
    let pipeline = stopped(server, &(table("t", 3) + &table("u", 3)));
    order(&pipeline, "b.t", "1) UNION (SELECT 1").exits_with(2, &["--where", "parentheses"]);
    order(&pipeline, "b.t", "SLEEP(9)").exits_with(2, &["SLEEP()"]);
    let run = |args: &[&str]| pipeline.command(&["backfill"]).args(args).run();
    run(&["--where=id", "b.t", "b.u"]).exits_with(2, &["one table"]);
    run(&["--where=id", "--all"]).exits_with(2, &["--where"]);
    let refuse = || {
        order(&pipeline, "b.t", "colour = 1").exits_with(1, &["Unknown column 'colour'"]);
        order(&pipeline, "b.t", "id = = 1").exits_with(1, &["syntax"]);
        order(&pipeline, "b.t", "note REGEXP '('").exits_with(1, &["does not work for b.t"]);
        order(&pipeline, "b.*", "id = 1").exits_with(1, &["one table"]);
    };
    refuse();
    let running = pipeline.start(&[]);
    refuse();
    assert_eq!(running.stop().success().stdout(), "");

    run(&["b.t"]).success();
    order(&pipeline, "b.t", "id = 1").exits_with(1, &["backfill --cancel b.t"]);
    order(&pipeline, "b.u", "id = 1").success();
    order(&pipeline, "b.u", "id = 2").exits_with(1, &["backfill --cancel b.u"]);
    run(&["--cancel", "b.t"]).success();
    order(&pipeline, "b.t", "id = 2").success();
    run(&["b.u"]).success();
    let messages = pipeline
        .run_to_end(&["--format=maxwell-json"])
        .success()
        .messages();
    let summary = |it: &Value| {
        format!(
            "{} {}",
            it["table"].as_str().unwrap(),
            it["type"].as_str().unwrap()
        )
    };
    assert_eq!(
        Vec::from_iter(messages.iter().map(summary))
            .join(", ")
            .replace("bootstrap-", ""),
        "u start, u insert, u insert, u insert, u complete, t insert"
    );
}

fn a_condition_outlasts_a_restart_and_a_cut_over(server: &Server) {
    const CONDITION: &str = "id % 3 = 0";
    let pipeline = stopped(server, &table("t", 9000));
    let version = || {
        let saved = std::fs::read(pipeline.state_dir().join("checkpoint.json")).unwrap();
        serde_json::from_slice::<Value>(&saved).unwrap()["version"].take()
    };
    let running = start_copying(&pipeline, CONDITION);
    assert_eq!(pipeline.status()["backfills"][0]["condition"], CONDITION);
    let first = running.stop().success().messages();
    let shown = pipeline.command(&["status"]).run();
    assert!(
        shown.stdout().contains("where id % 3 = 0"),
        "{}",
        shown.stdout()
    );
    assert_eq!(version(), 4);
    let rest = pipeline.run_to_end(&[]).success().messages();
    assert!(!rest.is_empty());
    assert_eq!(
        copied(&[first, rest].concat(), "t"),
        selected(server, "t", CONDITION)
    );
    assert_eq!(version(), 2);

    let mut running = start_copying(&pipeline, CONDITION);
    server.sql(
        "USE b; CREATE TABLE _t_gho LIKE t; INSERT INTO _t_gho VALUES (9002, 0, ''), (9003, 0, '');
         RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del",
    );
    running.wait_for_stdout("DROP TABLE");
    let ids = copied(&finish(&pipeline, running), "t");
    assert!(ids.ends_with(&[9003]) && ids.iter().all(|id| id % 3 == 0));
}

fn a_condition_that_fails_later_ends_only_its_copy(server: &Server) {
    let without_key = format!(
        "CREATE TABLE k (id BIGINT) SELECT n id FROM {} ORDER BY n",
        numbers(3000)
    );
    let pipeline = stopped(server, &(table("t", 9000) + &table("u", 2) + &without_key));
    let mut running = start_copying(&pipeline, "note LIKE 'row%'");
    pipeline.command(&["backfill", "b.u"]).run().success();
    server.sql("ALTER TABLE b.t DROP note; INSERT INTO b.t VALUES (9001, 1)");
    running.wait_for_stdout(r#""id":"9001""#);
    running.wait_for_stderr("copied 2 rows of b.u");
    let warning = wait_for("the warning", || {
        pipeline.status()["warnings"][0]["message"]
            .as_str()
            .map(str::to_owned)
    });
    assert!(warning.contains("Unknown column 'note'"), "{warning}");
    running.stop().success();
    assert_eq!(pipeline.status()["warnings"][0]["kind"], "copy_failed");
    pipeline
        .command(&["backfill", "--cancel", "b.t"])
        .run()
        .success();
    assert!(pipeline.status()["warnings"][0].is_null());

    // It overflows only for the last rows of the snapshot.
    order(&pipeline, "b.k", "id + 9223372036854772900 > 0").success();
    let run = pipeline.run_to_end(&["--backfill-chunk-size=1kB"]);
    run.exits_with(0, &["b.k with --where was given up", "out of range"]);
}

fn rows_are_exact_under_writes(server: &Server) {
    const CONDITION: &str = "v % 2 = 0 AND id % 3 > 0";
    let pipeline = stopped(server, &table("t", 1000));
    let writers = Writers::start(server, 1000, "");
    let mut running = pipeline.start(&["--backfill-rate=2000"]);
    order(&pipeline, "b.t", CONDITION).success();
    running.wait_for_stderr("copied ");
    writers.stop();
    Fold::of("t", &finish(&pipeline, running)).assert_exact_where(server, "t", CONDITION);
}
