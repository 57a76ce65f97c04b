//! A start before the followed databases are created puts off the search for DDL, and is not fooled by that.

use serde_json::{Value, json};

use super::{from, rows};
use crate::support::{Finished, Flavor, Pipeline, Server};

const NEW: [&str; 2] = ["--include", "new.*"];
const SEARCHED: &str = "for schema changes";

/// Runs `before` in the database `old`, and `after` once the log has created the database `new`. Returns the position
/// between the two.
fn history(server: &Server, before: &str, after: &str) -> String {
    server.sql(&format!(
        "DROP DATABASE IF EXISTS new; DROP DATABASE IF EXISTS old; CREATE DATABASE old; USE old; {before}"
    ));
    let start = server.position();
    server.sql(&format!("CREATE DATABASE new; USE new; {after}"));
    start
}

fn has_deferred_search(pipeline: &Pipeline) -> bool {
    let saved = std::fs::read(pipeline.state_dir().join("checkpoint.json")).unwrap();
    let saved = serde_json::from_slice::<Value>(&saved).unwrap();
    let is_deferred = !saved["deferred_search"].is_null();
    // A towpath that reads only version 2 would drop it.
    assert!(!is_deferred || saved["version"] == 3);
    is_deferred
}

/// A pipeline that has saved its first checkpoint and read nothing, as after a crash at its start.
fn begun_at(server: &Server, start: &str) -> Pipeline {
    let pipeline = Pipeline::new(&server.url());
    let command = pipeline.command(&["run", "--from", start, "--until", start]);
    command.args(&NEW).run().success();
    assert!(has_deferred_search(&pipeline));
    pipeline
}

fn searched_rows(finished: Finished) -> Vec<Value> {
    assert!(finished.stderr.contains(SEARCHED), "{}", finished.stderr);
    rows(finished)
}

pub fn check(server: &Server) {
    the_log_alone_names_the_columns(server);
    a_table_that_is_followed_later_is_searched_for(server);
    a_model_is_taken_as_it_was(server);
    a_database_that_is_gone_today_may_have_had_the_table(server);
    if_not_exists_proves_no_new_database(server);
    a_merge_searches_at_its_start(server);
}

fn the_log_alone_names_the_columns(server: &Server) {
    let start = history(
        server,
        "CREATE TABLE t (id INT)",
        "CREATE TABLE t (a INT); INSERT INTO t VALUES (1); ALTER TABLE t CHANGE a b INT; INSERT INTO t VALUES (2)",
    );
    let pipeline = begun_at(server, &start);
    // DDL that is newer than the catalog is followed as usual.
    server.sql("INSERT INTO old.t VALUES (3); ALTER TABLE old.t CHANGE id later INT");
    let finished = pipeline.run_to_end(&NEW);
    assert!(
        !finished.stderr.contains("searching"),
        "{}",
        finished.stderr
    );
    assert_eq!(rows(finished), [json!({"a": "1"}), json!({"b": "2"})]);
    assert!(!has_deferred_search(&pipeline));
}

fn a_table_that_is_followed_later_is_searched_for(server: &Server) {
    let start = history(
        server,
        "CREATE TABLE t (a INT)",
        "INSERT INTO old.t VALUES (1); ALTER TABLE old.t CHANGE a b INT; INSERT INTO old.t VALUES (2)",
    );
    let as_written = [json!({"a": "1"}), json!({"b": "2"})];
    let both = [NEW, ["--include", "old.*"]].concat();
    let resumed = begun_at(server, &start).run_to_end(&both);
    assert_eq!(searched_rows(resumed), as_written);
    assert_eq!(rows(from(server, &start, &both)), as_written);
}

fn a_model_is_taken_as_it_was(server: &Server) {
    let start = history(
        server,
        "CREATE TABLE model (a INT)",
        "CREATE TABLE t LIKE old.model; INSERT INTO t VALUES (1); ALTER TABLE old.model CHANGE a b INT",
    );
    let finished = from(server, &start, &NEW);
    assert_eq!(searched_rows(finished), [json!({"a": "1"})]);
}

fn a_database_that_is_gone_today_may_have_had_the_table(server: &Server) {
    let start = history(
        server,
        "CREATE TABLE t (a INT)",
        "RENAME TABLE old.t TO t; CREATE TABLE IF NOT EXISTS t (decoy INT); INSERT INTO t VALUES (1); DROP DATABASE old",
    );
    let resumed = begun_at(server, &start).run_to_end(&NEW);
    assert_eq!(searched_rows(resumed), [json!({"a": "1"})]);
}

fn if_not_exists_proves_no_new_database(server: &Server) {
    history(server, "DO 0", "CREATE TABLE t (a INT)");
    let start = server.position();
    server.sql(
        "CREATE DATABASE IF NOT EXISTS new; CREATE TABLE IF NOT EXISTS new.t (decoy INT);
         INSERT INTO new.t VALUES (1); ALTER TABLE new.t CHANGE a b INT",
    );
    let pipeline = Pipeline::new(&server.url());
    let finished = pipeline.run_to_end(&[NEW, ["--from", &start]].concat());
    assert_eq!(rows(finished), [json!({"a": "1"})]);
    assert!(!has_deferred_search(&pipeline));
}

/// The checkpoint of a merge has no place for a search that is put off.
fn a_merge_searches_at_its_start(server: &Server) {
    let start = history(
        server,
        "CREATE TABLE t (a INT)",
        "INSERT INTO old.t VALUES (1); ALTER TABLE old.t CHANGE a b INT",
    );
    let pipeline = Pipeline::merging(&[("only", &server.url())]);
    let command = pipeline.command(&["run", "--from", &start, "--until", &start]);
    command.args(&NEW).run().success();
    let finished = pipeline.run_to_end(&["--include", "old.*"]);
    assert_eq!(rows(finished), [json!({"a": "1"})]);
}

#[test]
fn another_server_does_not_vouch_for_the_first_ones_definitions() {
    let (mut primary, replica) =
        Server::start_pair(Flavor::Mysql84, Flavor::Mysql84.gtid_options());
    let start = history(
        &primary,
        "CREATE TABLE t (a INT)",
        "INSERT INTO old.t VALUES (1)",
    );
    replica.catch_up_with(&primary);
    replica.sql("STOP REPLICA");
    primary.sql("ALTER TABLE old.t CHANGE a b INT");
    let (begun, moved) = (begun_at(&primary, &start), Pipeline::new(&replica.url()));
    let failing_over = begun_at(&primary, &start);
    std::fs::rename(begun.state_dir(), moved.state_dir()).unwrap();
    let finished = moved.run_to_end(&["--include", "old.*"]);
    assert_eq!(searched_rows(finished), [json!({"a": "1"})]);

    // A failover needs the search even if no other table is followed.
    primary.kill();
    let standby = format!("--standby=127.0.0.1:{}", replica.port());
    let run = |include| {
        failing_over.run_to_end(&[&standby, "--failover-after=100ms", "--include", include])
    };
    assert!(searched_rows(run("new.*")).is_empty());
    replica.sql("INSERT INTO old.t VALUES (2)");
    assert_eq!(rows(run("old.*")), [json!({"a": "2"})]);
}
