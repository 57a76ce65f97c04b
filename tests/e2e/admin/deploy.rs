//! The files in `deploy`, against promtool and against what a real process exports.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::{Http, LISTEN, status_when};
use crate::support::{Flavor, Kafka, Pipeline, Towpath, free_port, shop};

fn file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(file(path)).unwrap()
}

#[track_caller]
fn promtool(args: &[&str], input: &str) {
    let saved = tempfile::NamedTempFile::new().unwrap();
    fs::write(&saved, input).unwrap();
    let mut command = Command::new(file("scripts/promtool"));
    command.args(args).current_dir(file("deploy/prometheus"));
    let output = command.stdin(File::open(saved).unwrap()).output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&text)
    );
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

#[test]
fn the_alerts_fire_when_they_should_and_the_dashboards_queries_parse() {
    promtool(&["check", "rules", "alerts.yml"], "");
    promtool(&["test", "rules", "alerts.test.yml"], "");
    let dashboard: Value = serde_json::from_str(&read("deploy/grafana/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let rules = targets.enumerate().map(|(index, target)| {
        let query = target["expr"].as_str().unwrap();
        json!({"record": format!("panel:{index}"), "expr": query.replace("$__rate_interval", "1m")})
    });
    let rules = json!({"groups": [{"name": "dashboard", "rules": Vec::from_iter(rules)}]});
    promtool(&["check", "rules", "/dev/stdin"], &rules.to_string());
}

#[test]
fn what_the_deployment_files_name_is_exported() {
    // Some metrics exist only with a gap, with rows, or while a closed file is needed.
    let server = shop::server(Flavor::MariaDb, &["--binlog-expire-logs-seconds=864000"]);
    let pipeline = shop::pipeline(&server);
    server.sql("CREATE TABLE shop.`a\"b\\c\nd` (id INT)");
    shop::purge(&server);
    let mut running = pipeline.start(&LISTEN);
    let http = Http::of(&mut running);
    running.wait_for_stderr("reading");
    server.sql("INSERT INTO shop.`a\"b\\c\nd` VALUES (1)");
    running.wait_for_stdout("INSERT");
    pipeline.command(&["pause"]).run().success();
    server.sql("FLUSH BINARY LOGS");
    status_when(&pipeline, "a survey", |status| {
        status["purge"]["file_state"] == "closed"
    });

    let (_, metrics) = http.get("/metrics");
    promtool(&["check", "metrics"], &metrics);
    assert!(
        metrics.contains(r#"table="shop.a\"b\\c\nd"} 1"#),
        "{metrics}"
    );
    // The others exist only for a merge.
    let merge = Pipeline::merging(&[("a", &server.url())]);
    let mut merging = merge.start(&LISTEN);
    status_when(&merge, "a probe", |status| status["lag_bytes"] == 0);
    // One exists only after a reload.
    merge.command(&["reload"]).run().success();
    let (_, of_merge) = Http::of(&mut merging).get("/metrics");
    promtool(&["check", "metrics"], &of_merge);
    let metrics = metrics + &of_merge;
    let used = ["prometheus/alerts.yml", "grafana/dashboard.json"];
    let used = used.map(|name| read(&format!("deploy/{name}"))).concat();
    let is_metric = |word: &&str| word.starts_with("towpath_");
    for name in words(&used).filter(is_metric) {
        assert!(
            metrics.contains(&format!("\n{name}{{")),
            "{name} is not exported"
        );
    }
    // A comment names a histogram without the endings that its series have.
    let series = metrics.lines().filter(|line| !line.starts_with('#'));
    for name in series.flat_map(words).filter(is_metric) {
        assert!(words(&used).any(|word| word == name), "{name} is not used");
    }
    for label in ["state", "kind"] {
        let selectors = used
            .split(&format!("{{{label}="))
            .skip(1)
            .map(|rest| rest.split('}').next().unwrap())
            .collect::<String>();
        assert!(!selectors.is_empty());
        for value in words(&selectors).filter(|word| !word.is_empty()) {
            assert!(metrics.contains(&format!("{label}=\"{value}\"")), "{value}");
        }
    }

    let deployment = read("deploy/kubernetes/deployment.yaml");
    let after = |key| {
        deployment
            .lines()
            .filter_map(move |line| line.trim().strip_prefix(key))
    };
    assert_eq!(
        Vec::from_iter(after("path: ").map(|path| http.get(path).0)),
        [200, 200]
    );
    let variables = after("- name: TOWPATH_").zip(after("value: "));
    let password = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&password, "secret").unwrap();
    let check = Towpath::new(&["check", "--json", "--config"])
        .arg(file("deploy/kubernetes/shop.toml"))
        .args(&[
            "--source",
            &format!("mysql://cdc@127.0.0.1:{}", free_port()),
        ])
        .args(&["--sink", &Kafka::shared().url(), "--source-password-file"])
        .arg(password.path());
    let check = variables.fold(check, |check, (name, value)| {
        check.env(
            &format!("TOWPATH_{name}"),
            value.replace("0.0.0.0:9464", "127.0.0.1:0"),
        )
    });
    let refusal = check
        .run()
        .exits_with(1, &[r#""message":"not ready: shop has 1 failure""#]);
    assert_eq!(refusal.stderr.lines().count(), 1, "{}", refusal.stderr);
    assert!(
        refusal.stdout().contains("towpath-state-shop"),
        "{}",
        refusal.stdout()
    );
}
