//! The ways to ask for a backfill, and what a user sees of it.

use serde_json::json;

use super::fold::{COLUMNS, Fold};
use super::{SLOWLY, add_reader, finish, fresh, start_copying, table};
use crate::support::{Flavor, Kafka, Pipeline, Server, shop, unique_topic, wait_for};

pub fn check(server: &Server) {
    the_flag_copies_once_and_a_restart_goes_on(server);
    a_stopped_pipeline_takes_orders(server);
    a_stopped_exactly_once_pipeline_takes_orders(server);
    a_running_pipeline_takes_orders(server);
    patterns_choose_tables_to_copy_and_to_cancel(server);
    one_running_copy_is_cancelled(server);
    a_busy_source_slows_the_copy(server);
    a_table_that_cannot_be_read_stops_the_pipeline(server);
    a_stored_repair_request_is_carried_out(server);
    a_lost_position_copies_again(server);
}

fn the_flag_copies_once_and_a_restart_goes_on(server: &Server) {
    let pipeline = fresh(server, &table("t", 2000));
    let running = start_copying(&pipeline);
    let figures = wait_for("an estimate", || {
        let figures = pipeline.status()["backfills"][0].clone();
        figures["seconds_left"].is_u64().then_some(figures)
    });
    assert_eq!(
        (&figures["table"], &figures["state"]),
        (&json!("b.t"), &json!("copying"))
    );
    let first = running.stop().success().messages();
    assert_eq!(
        pipeline.status()["backfills"][0]["rows"],
        shop::ids(&first).len()
    );
    let rest = pipeline.run_to_end(&["--backfill"]).success().messages();
    assert!(!rest.is_empty());
    assert!(shop::ids(&[first, rest].concat()).into_iter().eq(1..=2000));
    assert_eq!(pipeline.run_to_end(&["--backfill"]).success().stdout(), "");
    assert_eq!(pipeline.status()["backfills"], json!([]));
}

fn a_stopped_pipeline_takes_orders(server: &Server) {
    let pipeline = fresh(
        server,
        &(table("t", 2) + &table("`u.v`", 3) + &table("w", 4)),
    );
    let order = |args: &[&str]| pipeline.command(&["backfill"]).args(args).run();
    let copied = || shop::ids(&pipeline.run_to_end(&[]).success().messages());
    order(&["b.t"]).exits_with(1, &["run --backfill"]);
    assert_eq!(copied(), [0; 0]);
    order(&[]).exits_with(2, &["DATABASE.TABLE"]);
    order(&["b.t", "b.nothing"]).exits_with(1, &["b.nothing", "no table"]);
    order(&["b.t", "--exclude=b.t"]).exits_with(1, &["does not follow"]);
    assert_eq!(copied(), [0; 0]);
    order(&["b.u.v", "b.t"]).success();
    assert_eq!(copied(), [1, 2, 3, 1, 2]);
    order(&["--all"]).success();
    assert_eq!(copied().len(), 9);
    order(&["--all"]).success();
    order(&["--cancel"]).success();
    assert_eq!(copied(), [0; 0]);
}

fn a_stopped_exactly_once_pipeline_takes_orders(server: &Server) {
    let (pipeline, kafka, name) = (
        fresh(server, &table("t", 3)),
        Kafka::shared(),
        unique_topic("b"),
    );
    let flags = [
        "--delivery=exactly-once",
        "--name",
        &name,
        "--sink",
        &kafka.url(),
    ];
    pipeline.run_to_end(&flags).success();
    (pipeline.command(&["backfill", "b.t"]).run()).exits_with(1, &["kept in Kafka"]);
    pipeline
        .command(&["backfill", "b.t"])
        .args(&flags)
        .run()
        .success();
    Pipeline::new(&server.url()).run_to_end(&flags).success();
    // The state topic also brings a condition to an instance with an empty disk.
    let elsewhere = || Pipeline::new(&server.url());
    let (asker, order) = (elsewhere(), ["backfill", "--where=id = 2", "b.t"]);
    asker.command(&order).args(&flags).run().success();
    elsewhere().run_to_end(&flags).success();
    let records = kafka.read_until(&name, |records| records.len() > 1);
    let messages: Vec<_> = records.iter().map(|record| record.json()).collect();
    assert_eq!(shop::ids(&messages), [1, 2, 3, 2]);
}

fn a_running_pipeline_takes_orders(server: &Server) {
    let pipeline = fresh(server, &(table("t", 9000) + &table("u", 3)));
    let mut running = pipeline.start(&[SLOWLY]);
    let order = |args: &[&str]| pipeline.command(&["backfill"]).args(args).run();
    order(&["b.nothing"]).exits_with(1, &["no table"]);
    order(&["b.t"]).success();
    running.wait_for_stdout("INSERT");
    server.sql("UPDATE b.u SET v = 5 WHERE id = 1");
    running.wait_for_stdout("UPDATE");
    order(&["--cancel"]).success();
    order(&["b.u"]).success();
    // An order that was answered outlasts a crash.
    let mut messages = running.kill().messages();
    messages.extend(pipeline.run_to_end(&[]).success().messages());
    assert!(shop::ids(&messages).len() < 9000);
    Fold::of("u", &messages).assert_ends_as(server, "u", COLUMNS);
}

fn patterns_choose_tables_to_copy_and_to_cancel(server: &Server) {
    let names = ["t", "t_1", "t_2", "`t+`", "`t(`"];
    let pipeline = fresh(server, &String::from_iter(names.map(|it| table(it, 1))));
    let order = |args: &[&str]| pipeline.command(&["backfill"]).args(args).run();
    let copied = || {
        let messages = pipeline.run_to_end(&[]).success().messages();
        Vec::from_iter(messages.iter().map(|it| it["table"].as_str().unwrap())).join(" ")
    };
    assert_eq!(copied(), "");
    order(&["b.t", "b.x*"]).exits_with(1, &["`b.x*` matches no table"]);
    order(&["b.x("]).exits_with(1, &["b.x("]);
    order(&["b.t+", "b.t("]).success();
    let matched = order(&["b.t_*"]).success();
    assert!(
        matched
            .stdout()
            .starts_with("matched 2 tables: b.t_1, b.t_2\n")
    );
    order(&["--cancel", "b.t_1", "b.t"]).exits_with(1, &["no copy of `b.t`"]);
    assert_eq!(copied(), "t+ t( t_1 t_2");

    order(&["--all"]).success();
    order(&["--cancel", r"b\.t_\d", "b.t+", "b.t_1"]).success();
    order(&["b.t_2"]).success();
    assert_eq!(copied(), "t_2 t t(");
}

fn one_running_copy_is_cancelled(server: &Server) {
    let pipeline = fresh(
        server,
        &(table("t", 9000) + &table("u", 3) + &table("v", 2)),
    );
    let mut running = start_copying(&pipeline);
    (pipeline
        .command(&["backfill", "--cancel", "b.t", "b.u"])
        .run())
    .success();
    running.wait_for_stderr("copied 2 rows of b.v");
    let messages = finish(&pipeline, running);
    assert!(shop::ids(&messages).len() < 9000);
    assert!(messages.iter().all(|it| it["table"] != "u"));
}

fn a_busy_source_slows_the_copy(server: &Server) {
    let pipeline = fresh(server, &table("t", 2000));
    // The question itself is a running thread, and so is the dump.
    let flags = [
        "--backfill",
        "--backfill-busy-threads=1",
        "--backfill-chunk-size=1kB",
    ];
    let mut running = pipeline.start(&flags);
    running.wait_for_stderr("the source is busy");
    running.wait_until("status to show it", |_| {
        pipeline.status()["backfills"][0]["state"] == "throttled"
    });
    running.wait_for_stdout("INSERT");
    Fold::of("t", &finish(&pipeline, running)).assert_exact(server, "t", COLUMNS);
}

fn a_table_that_cannot_be_read_stops_the_pipeline(server: &Server) {
    let pipeline = fresh(server, &(table("t", 3) + &table("u", 2)));
    pipeline.run_to_end(&[]).success();
    server.sql("SET sql_log_bin = 0; DROP TABLE b.t");
    (pipeline.run_to_end(&["--backfill"])).exits_with(1, &["cannot copy b.t", "1146", "--exclude"]);
    let rest = pipeline.run_to_end(&["--exclude=b.t"]).success();
    assert_eq!(shop::ids(&rest.messages()), [1, 2]);
}

fn a_stored_repair_request_is_carried_out(server: &Server) {
    let pipeline = fresh(server, &table("t", 3));
    pipeline.run_to_end(&[]).success();
    let request = include_str!("../../fixtures/repair-v1/repair-1-0");
    let path = pipeline.state_dir().join("repair-1-0");
    std::fs::write(&path, request.replace(r#""version":1"#, r#""version":3"#)).unwrap();
    (pipeline.run_to_end(&[])).exits_with(1, &["repair-1-0", "a newer towpath"]);
    let unlocked = include_str!("../../fixtures/repair-v2/repair-2-0");
    std::fs::write(&path, unlocked).unwrap();
    assert!(pipeline.run_to_end(&[]).success().messages().is_empty());
    assert!(!path.exists());
    std::fs::write(&path, request).unwrap();
    let messages = pipeline.run_to_end(&[]).success().messages();
    let changes: Vec<_> = messages
        .iter()
        .map(|it| [&it["type"], &it["data"]])
        .collect();
    assert_eq!(
        json!(changes),
        json!([
            ["DELETE", [{"id": "9", "v": "4", "note": "only in the topic"}]],
            ["INSERT", [{"id": "2", "v": "0", "note": "row 2"}]],
        ])
    );
    assert!(!path.exists());
}

fn a_lost_position_copies_again(server: &Server) {
    let pipeline = fresh(server, &table("t", 3));
    let mut messages = pipeline.run_to_end(&["--backfill"]).success().messages();
    server.sql("UPDATE b.t SET v = 1; INSERT INTO b.t VALUES (4, 1, 'in the gap')");
    shop::purge(server);
    let run = pipeline.run_to_end(&["--on-position-lost=backfill"]);
    messages.extend(run.exits_with(0, &["are lost"]).messages());
    Fold::of("t", &messages).assert_ends_as(server, "t", COLUMNS);
    assert_eq!(pipeline.status()["gaps"].as_array().map(Vec::len), Some(1));
}

#[test]
fn a_failover_during_a_copy_loses_nothing() {
    let (mut primary, replica) = Server::start_pair(Flavor::MariaDb, &[]);
    add_reader(&primary);
    let pipeline = fresh(&primary, &table("t", 2000));
    replica.catch_up_with(&primary);
    let standby = format!("--standby=127.0.0.1:{}", replica.port());
    let mut running = pipeline.start(&["--backfill", SLOWLY, &standby, "--failover-after=100ms"]);
    running.wait_for_stdout("INSERT");
    primary.kill();
    replica.sql("STOP REPLICA; UPDATE b.t SET v = 1 WHERE id % 100 = 1");
    running.wait_for_stdout("UPDATE");
    let sent = running.messages().len();
    running.wait_until("rows from the replica", |it| it.messages().len() > sent);
    let mut messages = running.stop().success().messages();
    messages.extend(pipeline.run_to_end(&[&standby]).success().messages());
    Fold::of("t", &messages).assert_exact(&replica, "t", COLUMNS);
}
