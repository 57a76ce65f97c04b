//! Where no saved catalog covers a row, it is still never labelled with a later schema.

mod deferred;
mod schema_file;

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::{Finished, Flavor, Pipeline, Server, shop};

fn from(server: &Server, start: &str, args: &[&str]) -> Finished {
    Pipeline::new(&server.url())
        .command(&["run", "--until", "end", "--from", start])
        .args(args)
        .run()
}

fn rows(finished: Finished) -> Vec<Value> {
    shop::rows(&finished.success().messages())
}

/// A rename leaves the table map as it was, so only the rule can get it right.
const ROW_RENAME_ROW: &str = "INSERT INTO shop.t VALUES (1, 'a'); ALTER TABLE shop.t CHANGE note memo LONGTEXT; INSERT INTO shop.t VALUES (2, 'b')";

fn as_written() -> [Value; 2] {
    [
        json!({"id": "1", "note": "a"}),
        json!({"id": "2", "memo": "b"}),
    ]
}

#[test]
fn the_log_then_the_live_catalog_then_a_clear_stop() {
    for flavor in Flavor::ALL {
        let server = shop::server(flavor, flavor.gtid_options());
        let start = server.position();
        server.sql(ROW_RENAME_ROW);
        assert_eq!(
            rows(from(&server, &start, &[])),
            as_written(),
            "{flavor:?}: CREATE TABLE is earlier in the log"
        );

        server.sql("CREATE TABLE shop.calm (id INT)");
        shop::purge(&server);
        server.sql("INSERT INTO shop.calm VALUES (3); INSERT INTO shop.t VALUES (4, 'c')");
        let before_the_change = server.position();
        server.sql(
            "ALTER TABLE shop.t CHANGE memo remark LONGTEXT; INSERT INTO shop.t VALUES (5, 'd')",
        );
        let stopped = from(&server, "earliest", &[]).exits_with(
            1,
            &[
                "cannot name the columns of shop.t",
                &format!("later, at {before_the_change}"),
                "--exclude",
            ],
        );
        assert_eq!(shop::ids(&stopped.messages()), [3]);
        assert_eq!(
            rows(from(&server, "earliest", &["--exclude", "shop.t"])),
            [json!({"id": "3"})]
        );
        assert_eq!(
            rows(from(&server, &before_the_change, &[])),
            [json!({"id": "5", "remark": "d"})]
        );
        deferred::check(&server);
        schema_file::check(&server);
    }
}

#[test]
fn full_metadata_needs_no_history() {
    for flavor in [Flavor::Mysql84, Flavor::MariaDb] {
        let server = shop::server(flavor, &["--binlog-row-metadata=FULL"]);
        shop::purge(&server);
        server.sql(&format!("{ROW_RENAME_ROW}; DROP DATABASE shop"));
        assert_eq!(rows(from(&server, "earliest", &[])), as_written());
    }
}

#[test]
fn a_fallback_does_not_keep_the_schema_from_before_the_gap() {
    let server = shop::server(Flavor::Mysql84, &[]);
    let [latest, earliest] = [(); 2].map(|()| shop::pipeline(&server));
    server.sql(ROW_RENAME_ROW);
    shop::purge(&server);
    latest.run_to_end(&[]).success();
    server.sql("INSERT INTO shop.t VALUES (3, 'c')");
    let expected = [json!({"id": "3", "memo": "c"})];
    assert_eq!(
        rows(earliest.run_to_end(&["--on-position-lost", "earliest"])),
        expected
    );
    assert_eq!(rows(latest.run_to_end(&[])), expected);
}

#[test]
fn create_if_not_exists_is_believed_only_where_it_made_the_table() {
    let server = shop::server(Flavor::Mysql84, &[]);
    shop::purge(&server);
    let in_vain =
        "CREATE TABLE IF NOT EXISTS shop.t (id INT PRIMARY KEY, decoy LONGTEXT, more INT)";
    server.sql(&format!("{in_vain}; INSERT INTO shop.t VALUES (1, 'a')"));
    assert_eq!(
        rows(from(&server, "earliest", &[])),
        [json!({"id": "1", "note": "a"})]
    );

    server.sql("CREATE TABLE IF NOT EXISTS shop.new (id INT, a INT); INSERT INTO shop.new VALUES (2, 3); ALTER TABLE shop.new CHANGE a b INT");
    assert_eq!(
        rows(from(&server, "earliest", &["--include", "shop.new"])),
        [json!({"id": "2", "a": "3"})]
    );

    shop::purge(&server);
    server.sql(&format!(
        "{}; DELETE FROM shop.t; ALTER TABLE shop.t ADD more INT",
        in_vain.replace(", more INT", "")
    ));
    from(&server, "earliest", &[]).exits_with(1, &["cannot name the columns of shop.t"]);
}

#[test]
fn a_database_that_was_dropped_and_made_again_lends_no_definitions() {
    let server = shop::server(Flavor::Mysql84, &[]);
    let start = server.position();
    server.sql("INSERT INTO shop.t VALUES (1, 'a'); DROP DATABASE shop; CREATE DATABASE shop");
    server.sql("CREATE TABLE IF NOT EXISTS shop.t (id INT PRIMARY KEY, memo LONGTEXT); INSERT INTO shop.t VALUES (2, 'b')");
    assert_eq!(rows(from(&server, &start, &[])), as_written());
}

#[test]
fn unlogged_ddl_is_found_live_or_stops_with_a_remedy_that_works() {
    let server = shop::server(Flavor::Mysql84, &[]);
    let pipeline = shop::pipeline(&server);
    server.sql("SET sql_log_bin = 0; CREATE TABLE shop.quiet (id INT); ALTER TABLE shop.t ADD extra INT FIRST");
    server.sql("INSERT INTO shop.quiet VALUES (1)");
    let position = server.position();
    server.sql("INSERT INTO shop.t VALUES (7, 2, 'b')");
    let stopped = pipeline
        .run_to_end(&[])
        .exits_with(1, &["shop.t", &format!("position set {position}")]);
    assert_eq!(shop::ids(&stopped.messages()), [1]);
    pipeline
        .command(&["position", "set", &position])
        .run()
        .success();
    assert_eq!(
        rows(pipeline.run_to_end(&[])),
        [json!({"extra": "7", "id": "2", "note": "b"})]
    );
    assert_eq!(pipeline.status()["gaps"], json!([]));
}

#[test]
fn a_cut_over_works_with_the_shadow_table_left_out() {
    let server = shop::server(Flavor::Mysql84, &[]);
    let pipeline = shop::pipeline(&server);
    server.sql(
        "USE shop; INSERT INTO t VALUES (1, 'a'); CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho CHANGE note memo LONGTEXT;
        INSERT INTO _t_gho SELECT * FROM t; RENAME TABLE t TO _t_del, _t_gho TO t; INSERT INTO t VALUES (2, 'b'); DROP TABLE _t_del",
    );
    assert_eq!(
        rows(pipeline.run_to_end(&["--include", r"shop\.t"])),
        as_written()
    );
}

#[test]
fn names_fold_under_lower_case_table_names() {
    let server = Server::start(Flavor::MariaDb, &["--lower-case-table-names=1"]);
    let pipeline = shop::pipeline(&server);
    server.sql("CREATE DATABASE Shop; CREATE TABLE SHOP.T (id INT, note LONGTEXT)");
    let start = server.position();
    server.sql(&ROW_RENAME_ROW.replace("TABLE shop.t", "TABLE sHop.T"));
    assert_eq!(rows(pipeline.run_to_end(&[])), as_written());
    assert_eq!(rows(from(&server, &start, &[])), as_written());
}

#[test]
fn ddl_that_races_the_first_read_cannot_skew_it() {
    for flavor in [Flavor::Mysql84, Flavor::Mysql57, Flavor::MariaDb] {
        let server = Server::start(flavor, &[]);
        server.sql("CREATE DATABASE shop; CREATE TABLE shop.t (c0 INT)");
        let (done, mut writer) = (AtomicBool::new(false), server.conn());
        let pipelines = [(); 5].map(|()| Pipeline::new(&server.url()));
        let mut messages = Vec::new();
        std::thread::scope(|scope| {
            // The column's name always matches the value, so any skew shows.
            scope.spawn(|| {
                for n in (1..20_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                    writer.sql(&format!(
                        "ALTER TABLE shop.t CHANGE c{} c{n} INT; INSERT INTO shop.t VALUES ({n})",
                        n - 1
                    ));
                }
            });
            let runs = pipelines
                .each_ref()
                .map(|pipeline| pipeline.run_to_end(&[]));
            done.store(true, Ordering::Relaxed);
            messages.extend(runs.into_iter().flat_map(|run| run.success().messages()));
        });
        messages.extend(
            pipelines
                .iter()
                .flat_map(|pipeline| pipeline.run_to_end(&[]).success().messages()),
        );
        let rows = shop::rows(&messages);
        assert!(!rows.is_empty());
        for (name, value) in rows.iter().flat_map(|row| row.as_object().unwrap()) {
            assert_eq!(*name, format!("c{}", value.as_str().unwrap()), "{flavor:?}");
        }
    }
}
