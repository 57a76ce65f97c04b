//! Backfills, by a user who may only read. `values::copied` compares the values of every type.

mod commands;
mod conditions;
mod fold;
mod followed_later;
mod formats;
mod keys;
mod kills;
mod parallel;
mod races;
mod random_keys;
mod schema;
mod snapshots;
mod writers;

use crate::support::{Flavor, Pipeline, Running, Server};

/// Slow enough for a test to act while a table of some hundred rows is being copied.
const SLOWLY: &str = "--backfill-rate=200";
/// More than the default, which the other tests have.
const IN_PARALLEL: &str = "--backfill-connections=4";

fn start(flavor: Flavor, options: &[&str]) -> Server {
    let server = Server::start(flavor, options);
    add_reader(&server);
    server
}

fn add_reader(server: &Server) {
    server.sql(
        "CREATE USER reader; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader",
    );
}

/// A pipeline without state, and the database `b` with nothing but what `setup` makes.
fn fresh(server: &Server, setup: &str) -> Pipeline {
    server.sql(&format!(
        "DROP DATABASE IF EXISTS b; CREATE DATABASE b CHARSET utf8mb4; USE b; {setup}"
    ));
    Pipeline::new(&server.url_for("reader"))
}

/// A table expression with the column `n`, from 1 to `count`.
fn numbers(count: usize) -> String {
    let digits: Vec<_> = (0..10).map(|digit| format!("SELECT {digit} d")).collect();
    let places = 0..count.max(2).saturating_sub(1).ilog10() + 1;
    let tables = (places.clone()).map(|place| format!("({}) p{place}", digits.join(" UNION ALL ")));
    let terms = places.map(|place| format!("p{place}.d * {}", 10_u64.pow(place)));
    format!(
        "(SELECT n FROM (SELECT 1 + {} n FROM {}) every WHERE n <= {count}) numbers",
        terms.collect::<Vec<_>>().join(" + "),
        tables.collect::<Vec<_>>().join(", ")
    )
}

/// The table that most tests copy.
fn table(name: &str, rows: usize) -> String {
    format!(
        "CREATE TABLE {name} (id INT PRIMARY KEY, v INT NOT NULL, note VARCHAR(40));
         INSERT INTO {name} SELECT n, 0, CONCAT('row ', n) FROM {};",
        numbers(rows)
    )
}

/// Returns a pipeline that has sent some of a table's rows, and goes on slowly.
fn start_copying(pipeline: &Pipeline) -> Running {
    let mut running = pipeline.start(&["--backfill", SLOWLY]);
    running.wait_for_stdout("INSERT");
    running
}

/// Stops `running`, and returns its messages with those of a run that finishes at full speed.
fn finish(pipeline: &Pipeline, running: Running) -> Vec<serde_json::Value> {
    let first = running.stop().success().messages();
    [first, pipeline.run_to_end(&[]).success().messages()].concat()
}

fn check_everywhere(server: &Server) {
    keys::every_kind_of_key_pages_through_its_table(server);
    random_keys::each_row_is_sent_once(server);
    races::rows_are_exact_under_heavy_writes(server);
    races::a_commit_that_is_logged_but_not_visible_is_awaited(server);
    races::a_prepared_transaction_comes_after_the_copy(server);
    races::a_table_without_a_key_loses_nothing(server);
    conditions::each_kind_of_table_gives_the_matching_rows_once(server);
    schema::a_stream_far_behind_the_schema_catches_up_first(server);
}

#[test]
fn mysql_5_7_without_gtids() {
    let server = start(Flavor::Mysql57, &[]);
    check_everywhere(&server);
    races::chained_transactions_leave_no_old_snapshot(&server);
    races::a_table_without_a_key_is_sent_once_and_never_locked(&server);
}

#[test]
fn mysql_8_0_without_gtids() {
    let server = start(Flavor::Mysql80, &[]);
    check_everywhere(&server);
    races::partial_images_lose_no_column(&server);
    formats::check(&server);
    conditions::no_statement_examines_a_whole_large_table(&server);
}

#[test]
fn mysql_8_4_with_gtids() {
    let server = start(Flavor::Mysql84, Flavor::Mysql84.gtid_options());
    check_everywhere(&server);
    schema::check(&server);
    parallel::check(&server);
    snapshots::check(&server);
    snapshots::a_row_in_the_wrong_partition_is_found_by_counting(&server);
}

#[test]
fn mysql_9_with_gtids() {
    let server = start(Flavor::Mysql9, Flavor::Mysql9.gtid_options());
    check_everywhere(&server);
    commands::check(&server);
}

#[test]
fn mariadb() {
    let server = start(Flavor::MariaDb, &[]);
    check_everywhere(&server);
    races::partial_images_lose_no_column(&server);
    followed_later::check(&server);
    conditions::check(&server);
    conditions::no_statement_examines_a_whole_large_table(&server);
    parallel::check(&server);
}
