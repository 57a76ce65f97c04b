//! `debezium-avro` and the transforms, with a real registry. `scripts/compat` compares their bytes with Debezium's.

mod gateway;

use std::fs;

use gateway::{Gateway, Mode};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{
    Authority, Daemon, Finished, Flavor, Isolation, Kafka, Pipeline, Server, Towpath, unique_topic,
    without_repeats,
};

const API: &str = "/apis/ccompat/v6";

/// A pipeline that follows a database of its own name, in which `t` has the rows 1 and 2.
struct Rig<'a> {
    server: &'a Server,
    name: String,
    pipeline: Pipeline,
    directory: TempDir,
}

impl<'a> Rig<'a> {
    fn new(server: &'a Server, registry: &str, more: &str) -> Self {
        let rig = Self {
            server,
            name: unique_topic("avro").replace('-', "_"),
            pipeline: Pipeline::new(&server.url()),
            directory: TempDir::new().unwrap(),
        };
        let (name, sink) = (&rig.name, Kafka::shared().url());
        server.sql(&format!("CREATE DATABASE {name}"));
        rig.sql("CREATE TABLE t (id INT PRIMARY KEY, note VARCHAR(9), price DECIMAL(5,2) NOT NULL DEFAULT 1)");
        rig.sql("INSERT INTO t VALUES (1, 'a', 1.5), (2, NULL, 2)");
        let settings = format!(
            "name = '{name}'\nsink = '{sink}'\ninclude = ['{name}\\..*']\ntopic = '{{name}}.{{table}}'\n\
             format = 'debezium-avro'\nschema_registry = '{registry}'\n{more}"
        );
        fs::write(rig.path("towpath.toml"), settings).unwrap();
        rig
    }

    fn path(&self, file: &str) -> String {
        self.directory.path().join(file).display().to_string()
    }

    fn sql(&self, statements: &str) {
        self.server.sql(&format!("USE {}; {statements}", self.name));
    }

    fn command(&self, args: &[&str]) -> Towpath {
        self.pipeline
            .command(args)
            .args(&["--config", &self.path("towpath.toml")])
    }

    fn run(&self, args: &[&str]) -> Finished {
        self.command(&["run", "--until", "end"]).args(args).run()
    }

    /// The ids in the keys, which must be below 64.
    fn ids(&self) -> Vec<u8> {
        let records = Kafka::shared().read(&format!("{}.t", self.name), Isolation::Committed);
        let keys = without_repeats(records)
            .into_iter()
            .map(|it| it.key.unwrap());
        keys.map(|key| key[5] / 2).collect()
    }

    #[track_caller]
    fn expect_findings(&self, status: i32, args: &[&str], phrases: &[&str]) {
        let finished = self.command(args).run();
        let shown = finished
            .stdout()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert_eq!(
            finished.status.code(),
            Some(status),
            "{shown}{}",
            finished.stderr
        );
        assert!(
            phrases.iter().all(|it| shown.contains(it)),
            "{phrases:?} in {shown}"
        );
    }
}

fn set_compatibility(url: &str, level: &str) {
    let request = ureq::put(url)
        .config()
        .proxy(None)
        .build()
        .header("Content-Type", "application/json");
    request
        .send(json!({ "compatibility": level }).to_string())
        .unwrap();
}

/// A registry takes long to start, so the cases share one.
#[test]
fn avro_works_with_a_real_registry() {
    let (registry, server) = (
        Daemon::start("registry", &[]),
        Server::start(Flavor::Mysql84, &[]),
    );
    let url = format!("http://127.0.0.1:{}{API}", registry.port());
    // A new JVM can be slower than `check` allows. A run waits for it.
    Rig::new(&server, &url, "").run(&["--backfill"]).success();
    a_backfill_is_verified_and_repaired(&server, &url);
    flat_shards_are_verified(&server, &url);
    an_incompatible_schema_stops_before_its_transaction(&server, &url);
    an_archive_is_printed(&server, &url);
    a_topic_is_printed(&server, &url);
    an_outage_is_waited_for(&server, registry.port());
    logins_and_certificates_are_used(&server, registry.port());
}

fn a_backfill_is_verified_and_repaired(server: &Server, url: &str) {
    let rig = Rig::new(
        server,
        url,
        "debezium_flatten = true\ndebezium_heartbeat_interval = '1s'",
    );
    rig.expect_findings(0, &["check"], &["finds 2 more compatible"]);
    let only_reading = ["check", "--schema-registry-register=false"];
    rig.expect_findings(
        1,
        &only_reading,
        &[".t-key", "set schema_registry_register to true"],
    );
    let mut running = rig.command(&["run", "--backfill"]).spawn();
    running.wait_until("the copy", |_| rig.ids() == [1, 2]);
    rig.expect_findings(0, &only_reading, &["has 2 schemas"]);
    rig.sql(
        "ALTER TABLE t ADD n INT FIRST; INSERT INTO t (id) VALUES (3); DELETE FROM t WHERE id = 2",
    );
    rig.expect_findings(0, &["verify"], &[]);

    rig.sql(
        "SET sql_log_bin = 0; UPDATE t SET note = 'z' WHERE id = 1; DELETE FROM t WHERE id = 3",
    );
    let report = rig.command(&["verify", "--json"]).run().json();
    assert_eq!(
        (&report["tables"][0]["stale"], &report["tables"][0]["extra"]),
        (&json!(1), &json!(1))
    );
    rig.command(&["verify", "--repair"]).run();
    rig.expect_findings(0, &["verify"], &[]);
    let elsewhere = rig.command(&["verify", "--schema-registry", &url.replace(API, "/other")]);
    elsewhere
        .run()
        .exits_with(1, &["does not answer as a schema registry"]);
    running.stop().success();
}

fn flat_shards_are_verified(server: &Server, url: &str) {
    let transforms = "[[transform]]\ntype = 'logical-table'\nregex = '(.*)\\.[tu]'\nreplacement = '$1.all'\n\
                      [[transform]]\ntype = 'flatten'\ndeletes = 'rewrite'\n";
    let rig = Rig::new(server, url, transforms);
    rig.sql("CREATE TABLE u LIKE t; INSERT INTO u VALUES (1, 'other', 3)");
    rig.run(&["--backfill"]).success();
    rig.sql("DELETE FROM t WHERE id = 1");
    rig.run(&[]).success();
    rig.expect_findings(0, &["verify"], &[]);

    let path = rig.path("towpath.toml");
    let settings = fs::read_to_string(&path).unwrap();
    fs::write(
        &path,
        settings.replace("regex =", "unique_keys = false\nregex ="),
    )
    .unwrap();
    let report = rig.command(&["verify", "--json"]).run().json();
    assert_eq!(report["tables"][0]["verdict"], "undecided", "{report}");
}

fn an_incompatible_schema_stops_before_its_transaction(server: &Server, url: &str) {
    let rig = Rig::new(server, url, "");
    rig.run(&["--backfill"]).success();
    let subject = format!("{}.t-value", rig.name);
    let config = format!("{url}/config/{subject}");
    set_compatibility(&config, "BACKWARD");
    // The registry takes these two only in this order.
    rig.sql("ALTER TABLE t ADD n INT; INSERT INTO t (id) VALUES (3); ALTER TABLE t MODIFY n BIGINT; INSERT INTO t (id) VALUES (4)");
    rig.sql("ALTER TABLE t ADD strict INT NOT NULL");
    let position = server.position();
    rig.sql("INSERT INTO t (id, strict) VALUES (5, 5)");

    let column = r#"the column "strict" is new and has no default"#;
    rig.expect_findings(1, &["check"], &[column]);
    let place = format!("the transaction at {position}");
    rig.run(&[])
        .exits_with(1, &[&place, &subject, column, "curl -X PUT", &config]);
    assert_eq!(
        (rig.ids(), rig.pipeline.position()),
        (vec![1, 2, 3, 4], Some(position))
    );
    set_compatibility(&config, "NONE");
    rig.run(&[]).success();
    assert_eq!(rig.ids(), [1, 2, 3, 4, 5]);
    rig.expect_findings(0, &["verify"], &[]);
}

fn an_archive_is_printed(server: &Server, url: &str) {
    let rig = Rig::new(server, url, "");
    let archive = rig.path("archive");
    rig.run(&["--backfill", "--sink", &format!("file:{archive}")])
        .success();
    let inspect = || Towpath::new(&["inspect", "rows", &archive]);
    inspect().run().exits_with(1, &["set --schema-registry"]);
    let messages = inspect()
        .args(&["--schema-registry", url])
        .run()
        .success()
        .messages();
    assert_eq!(
        messages[0]["after"],
        json!({"id": 1, "note": "a", "price": "AJY="})
    );
    assert_eq!(messages.len(), 2);
}

fn a_topic_is_printed(server: &Server, url: &str) {
    let rig = Rig::new(server, url, "");
    rig.run(&["--backfill"]).success();
    let tail = rig.command(&["tail", "--until=end", &format!("{}.t", rig.name)]);
    let lines = tail.run().success().messages();
    assert_eq!(lines[0]["key"], json!({"id": 1}));
    assert_eq!(lines[0]["value"]["after"]["note"], "a");
}

fn an_outage_is_waited_for(server: &Server, port: u16) {
    for delivery in ["at-least-once", "exactly-once"] {
        let (first, second) = (Gateway::start(port, None), Gateway::start(port, None));
        first.set(Mode::Cut);
        second.set(Mode::Unavailable);
        let urls = format!("{},{}", first.url, second.url);
        let rig = Rig::new(server, &urls, &format!("delivery = '{delivery}'"));
        let start_waiting = || {
            let mut running = rig.command(&["run"]).spawn();
            rig.pipeline.wait_until_started(&mut running);
            rig.sql("INSERT INTO t (id) SELECT MAX(id) + 1 FROM t");
            running.wait_for_stderr("the schema registry is not available");
            running
        };
        let stopped = start_waiting().stop().success();
        assert!(
            !stopped.stderr.contains("stopping before"),
            "{}",
            stopped.stderr
        );

        let mut running = start_waiting();
        running.wait_until("the status", |_| {
            rig.pipeline.status()["stuck"] == json!(["sink"])
        });
        assert_eq!(rig.command(&["pause"]).run().success().stdout(), "paused\n");
        rig.command(&["resume"]).run().success();
        assert_eq!(rig.ids(), [0; 0]);
        second.set(Mode::Open);
        running.wait_until("the rows", |_| rig.ids() == [3, 4]);
        running.wait_until("the status", |_| {
            rig.pipeline.status()["stuck"] == json!([])
        });
        running.stop().success();
    }
}

fn logins_and_certificates_are_used(server: &Server, port: u16) {
    let authority = Authority::new("registry");
    let (gateway, own) = (
        Gateway::start(port, Some(&authority)),
        authority.issue("towpath"),
    );
    let rig = Rig::new(server, &gateway.url, "");
    let ca = ["--schema-registry-tls-ca", &authority.certificate()];
    let certificate = [
        "--schema-registry-tls-cert",
        &own.certificate,
        "--schema-registry-tls-key",
        &own.key,
    ];
    let stranger = Authority::new("stranger");
    rig.run(&[
        "--backfill",
        "--schema-registry-tls-ca",
        &stranger.certificate(),
    ])
    .exits_with(1, &["cannot be used with TLS", "schema_registry_tls_ca"]);
    rig.expect_findings(1, &[&["check"], &ca[..]].concat(), &["schema registry"]);

    let run = |variable: &str, secret: &str, more: &[&str]| {
        let command = rig
            .command(&["run", "--until", "end"])
            .args(&ca)
            .args(&certificate);
        let finished = command.args(more).env(variable, secret).run();
        assert!(!finished.stderr.contains(secret), "{}", finished.stderr);
        finished
    };
    gateway.set(Mode::Login("Basic Y2RjOmjDvHM6aA==".into()));
    let basic = |password| {
        run(
            "TOWPATH_SCHEMA_REGISTRY_PASSWORD",
            password,
            &["--schema-registry-user", "cdc"],
        )
    };
    basic("hush").exits_with(1, &["HTTP 401", "schema_registry_password"]);
    basic("hüs:h").success();
    assert_eq!(rig.ids(), [1, 2]);

    rig.sql("INSERT INTO t (id) VALUES (3)");
    gateway.set(Mode::Login("Bearer s3same".into()));
    run("TOWPATH_SCHEMA_REGISTRY_TOKEN", "hush", &[]).exits_with(1, &["HTTP 401"]);
    fs::write(rig.path("token"), "s3same\r\n").unwrap();
    let from_file = [
        "--schema-registry-token-file",
        &rig.path("token"),
        "--schema-registry-register=false",
    ];
    run("UNUSED", "s3same", &from_file).success();
    assert_eq!(rig.ids(), [1, 2, 3]);
}
