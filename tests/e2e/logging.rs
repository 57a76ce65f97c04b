//! `--log-level`, and the shape of log lines.

use serde_json::{Value, json};

use crate::admin::{Http, LISTEN};
use crate::support::{Flavor, Pipeline, Towpath, shop, wait_for};

fn json_lines(log: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    log.lines().map(parse).collect()
}

#[test]
fn debug_adds_events_with_fields_but_no_row_values() {
    let server = shop::server(Flavor::MariaDb, &[]);
    let pipeline = Pipeline::new(&server.url());
    let log_of = |flags: &[&str], id: u32| {
        let mut running = pipeline.start(&[&LISTEN[..], flags].concat());
        let http = Http::of(&mut running);
        shop::insert(&server, [id]);
        running.wait_for_stdout(&id.to_string());
        http.get("/healthz?token=hunter2");
        pipeline.status();
        let log = running.stop().success().stderr;
        assert!(!log.contains("hunter2"), "{log}");
        assert!(!log.contains(&id.to_string()), "{log}");
        log
    };

    let log = log_of(&[], 918_273_641);
    assert!(log.contains(" INFO ") && !log.contains("DEBUG"), "{log}");

    let log = log_of(&["--log-level", "debug"], 918_273_642);
    let request = r#" DEBUG HTTP request method="GET" path="/healthz" status=200"#;
    assert!(log.contains(request), "{log}");

    let flags = ["--log-level=trace", "--log-format=json"];
    let lines = json_lines(&log_of(&flags, 918_273_643));
    let find = |message| lines.iter().find(|it| it["message"] == message).unwrap();
    let (http, control) = (find("HTTP request"), find("control request"));
    assert_eq!(
        json!([http["level"], http["pipeline"], http["status"]]),
        json!(["debug", null, 200])
    );
    assert_eq!(control["request"], "status");
    assert_eq!(control["pipeline"], pipeline.status()["name"]);
}

#[test]
fn at_level_error_status_keeps_retried_failures_and_only_the_last_error_is_printed() {
    let mut server = shop::server(Flavor::MariaDb, &[]);
    let pipeline = Pipeline::new(&server.url());
    let command = pipeline.command(&["run", "--log-format=json"]);
    let running = command.env("TOWPATH_LOG_LEVEL", "error").spawn();
    wait_for("a position", || pipeline.position());
    wait_for("streaming", || {
        (pipeline.status()["state"] == "streaming").then_some(())
    });

    server.stop();
    let status = wait_for("a recorded failure", || {
        Some(pipeline.status()).filter(|status| status["error_count"] != 0)
    });
    let message = status["last_error"]["message"].as_str().unwrap();
    assert!(message.contains("retrying"), "{message}");

    server.restart_with(&["--binlog-format=STATEMENT"]);
    let lines = json_lines(&running.wait().exits_with(1, &["binlog_format"]).stderr);
    let [line] = &lines[..] else {
        panic!("{lines:?}")
    };
    let keys: Vec<_> = line.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["code", "level", "message", "pipeline", "time"]);
    assert_eq!(line["level"], "error");
    assert_eq!(line["pipeline"], status["name"]);
}

#[test]
fn an_unknown_level_is_bad_usage() {
    let finished = Towpath::new(&["status", "--log-level", "loud"]).run();
    finished.exits_with(2, &["--log-level", "debug"]);
}

#[test]
fn a_warning_from_the_kafka_client_names_its_pipeline() {
    // A broker that closes every connection.
    let broker = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let sink = format!("--sink=kafka://{}", broker.local_addr().unwrap());
    std::thread::spawn(move || broker.incoming().for_each(drop));
    let server = shop::server(Flavor::MariaDb, &[]);
    let pipeline = Pipeline::new(&server.url());
    let flags = ["run", "--name=shop", "--log-format=json", &sink];
    let mut running = pipeline.command(&flags).spawn();
    running.wait_for_stderr("cannot reach Kafka");
    assert_ne!(pipeline.status()["error_count"], 0);
    let lines = json_lines(&running.kill().stderr);
    assert!(lines.iter().all(|it| it["pipeline"] == "shop"), "{lines:?}");
}
