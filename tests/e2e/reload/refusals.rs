//! Wrong files, wrong passwords, and pipelines that fail.

use std::fs;
use std::io::{BufRead, BufReader};

use super::{Home, count};
use crate::admin::Http;
use crate::support::*;

const GRANT: &str = "GRANT REPLICATION SLAVE, REPLICATION CLIENT, SELECT ON *.* TO cdc";

#[test]
fn a_wrong_file_or_password_is_refused_whole() {
    let (server, home) = (shop::server(Flavor::MariaDb, &[]), Home::new());
    server.sql(&format!(
        "CREATE USER cdc IDENTIFIED BY 's3cret-1'; {GRANT}"
    ));
    let set_password = |password: &str| fs::write(home.path("password"), password).unwrap();
    set_password("s3cret-1\n");
    let login = format!(
        "source = '{}'\nsource_password_file = 'password'",
        server.url_for("cdc")
    );
    let root = format!("source = '{}'", server.url());
    home.define("a", &login);
    home.define("b", &format!("{root}\ninclude = 'none.t'"));
    let mut running = home.start(&["--time-zone=UTC"], "] reading", 2);
    let http = Http::of(&mut running);
    let succeeded = || http.metric(r#"towpath_last_reload_successful{pipeline="a"}"#);
    assert_eq!(succeeded(), Some(1.0));

    // This good change must wait for the others.
    home.define("a", &format!("{login}\nexclude = 'shop.t'"));
    let (_taken, taken) = listen();
    let closed = format!("source = 'mysql://root@127.0.0.1:{}'", free_port());
    let no_key = "[[table]]\nmatch = 'shop.t'\nkey_columns = ['missing']";
    for (name, settings, status, phrase) in [
        ("b", "include = [".to_owned(), 2, "not valid TOML"),
        ("b", format!("{root}\ninclude = '('"), 2, "b.toml"),
        (
            "b",
            format!("{root}\nstate_dir = 'other'"),
            2,
            "state_dir of b needs a restart",
        ),
        (
            "b",
            format!("{root}\nsink = 'file:out'"),
            2,
            "sink of b needs a restart",
        ),
        ("b", format!("{root}\n{no_key}"), 1, "missing"),
        (
            "b",
            format!("{root}\ninclude = 'none.t'\nkafka_property = ['linger.ms']"),
            2,
            "kafka_property",
        ),
        ("b", closed, 1, "the pipeline b would fail"),
        (
            "c",
            format!("{root}\nstate_dir = 'towpath-state/a'"),
            2,
            "both have the state_dir",
        ),
        (
            "c",
            format!("{root}\nsink = 'canal://127.0.0.1:{taken}'"),
            1,
            "is in use",
        ),
        (
            "c",
            format!("source = '{}'", server.url_for("cdc:s3cret-x")),
            1,
            "TP2002",
        ),
    ] {
        home.define(name, &settings);
        home.run(&["reload"])
            .exits_with(status, &["nothing has changed", phrase]);
        home.define("b", &format!("{root}\ninclude = 'none.t'"));
    }
    home.remove("c");
    assert_eq!(succeeded(), Some(0.0));
    home.define("a", &login);

    set_password("s3cret-wrong");
    running.signal(Signal::Hangup);
    running.wait_for_stderr("the pipeline a would fail");
    home.status_when("a", "the refusal", |it| {
        let reload = &it["last_reload"];
        reload["succeeded"] == false && reload["message"].to_string().contains("pipeline a would")
    });
    assert_eq!(count(&running, "] reading"), 2);
    // Even a new connection outlives the wrong file.
    assert!(server.kill_dumps_of("cdc") > 0);
    shop::insert(&server, [1]);
    running.wait_for_stdout(r#""id":"1""#);
    running.wait_for_stderr("refuses the password in password");

    server.sql("ALTER USER cdc IDENTIFIED BY 's3cret-2'");
    set_password("s3cret-2\n");
    home.define(
        "b",
        &format!("{root}\ninclude = 'none.t'\ntime_zone = '+01:00'"),
    );
    home.reload(&[
        "a: changed source_password_file; streaming",
        "b: unchanged",
        "time_zone has no effect, because --time-zone overrides it",
    ]);
    assert_eq!(succeeded(), Some(1.0));
    shop::insert(&server, [2]);
    running.wait_for_stdout(r#""id":"2""#);
    let finished = running.stop().success();
    assert_eq!(shop::ids(&finished.messages()), [1, 2]);
    assert!(!finished.stderr.contains("s3cret"), "{}", finished.stderr);
}

#[test]
fn a_failed_pipeline_is_started_again_in_place() {
    let (server, home) = (shop::server(Flavor::MariaDb, &[]), Home::new());
    server.sql("CREATE TABLE shop.other LIKE shop.t");
    let file = |table| format!("source = '{}'\ninclude = 'shop.{table}'", server.url());
    home.define("a", &file("other"));
    home.define("b", &file("t"));
    // A file is in the way of this one's state directory.
    fs::write(home.path("blocked"), "").unwrap();
    home.define("c", &format!("{}\nstate_dir = 'blocked/c'", file("none")));
    let mut running = home.start(&[], "] reading", 2);
    let fail = |running: &mut Running, id: u32| {
        let earlier = count(running, "ERROR [b]");
        server.sql(&format!(
            "SET binlog_format = STATEMENT; INSERT INTO shop.t SET id = {id}"
        ));
        running.wait_until("the failure", |it| count(it, "ERROR [b]") > earlier);
    };
    let restart = |name| home.run(&["restart", "--name", name]);

    fail(&mut running, 1);
    home.reload(&["b: unchanged", "`towpath restart` starts it again"]);
    // The failed pipeline has given up its state, so the remedy can change it.
    home.run(&["position", "set", "latest", "--name", "b"])
        .success();
    shop::insert(&server, [2]);
    let by_directory = Towpath::new(&["restart", "--state-dir"]).arg(home.path("towpath-state/b"));
    assert_eq!(
        by_directory.run().success().stdout(),
        "b: restarted; streaming\n"
    );
    running.wait_for_stdout(r#""id":"2""#);

    fail(&mut running, 3);
    home.define(
        "b",
        &format!("{}\non_statement_dml = 'continue'", file("t")),
    );
    let restarted = restart("b").success();
    assert!(restarted.stdout().contains("changed on_statement_dml"));
    shop::insert(&server, [4]);
    running.wait_for_stdout(r#""id":"4""#);

    restart("c").exits_with(1, &["the pipeline c is not ready", "cannot use blocked/c"]);
    fs::remove_file(home.path("blocked")).unwrap();
    restart("c").success();
    assert_eq!(count(&running, "[a] reading"), 1);
    assert_eq!(shop::ids(&running.stop().success().messages()), [2, 4]);
    home.run(&["reload"])
        .exits_with(1, &["no pipeline is running"]);
}

#[test]
fn sighup_does_not_end_a_process_that_is_starting_or_has_only_flags() {
    let pipeline = Pipeline::new(&format!("mysql://root@127.0.0.1:{}", free_port()));
    let mut running = pipeline.command(&["run"]).spawn();
    running.wait_for_stderr("retrying");
    running.signal(Signal::Hangup);
    running.wait_for_stderr("the reload is done, and has changed 0 pipelines");
    running.stop().success();

    // This one waits for its file, which is a pipe.
    let home = Home::new();
    let pipe = home.path("pipelines/slow.toml");
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .unwrap()
            .success()
    );
    let mut running = pipeline
        .command(&["run"])
        .arg("--config")
        .arg(&pipe)
        .spawn();
    let writer = fs::File::options().write(true).open(&pipe).unwrap();
    running.signal(Signal::Hangup);
    drop(writer);
    running.wait_for_stderr("slow.toml is not a regular file");
    running.stop().success();
}

#[test]
fn a_restart_does_not_wait_for_a_blocked_sink_and_keeps_the_order() {
    let (server, home) = (shop::server(Flavor::MariaDb, &[]), Home::new());
    home.define("a", &format!("source = '{}'", server.url()));
    let (reader, writer) = std::io::pipe().unwrap();
    let mut running = home.command(&["run"]).spawn_into(writer);
    running.wait_for_stderr("reading");
    // Far more than a pipe holds.
    for id in 1..=20 {
        server.sql(&format!(
            "INSERT INTO shop.t VALUES ({id}, REPEAT('x', 100000))"
        ));
    }
    let end = server.position();
    home.status_when("a", "the reader", |it| it["read_position"] == end);
    home.run(&["restart"]).success();
    assert_eq!(count(&running, "before the sink has acknowledged"), 1);

    shop::insert(&server, [21]);
    let lines = BufReader::new(reader).lines();
    let ids = lines.flat_map(|line| shop::ids(&[serde_json::from_str(&line.unwrap()).unwrap()]));
    let ids = Vec::from_iter(ids.take_while(|id| *id != 21));
    // The first sink ends the write that it was blocked in, and sends no more.
    let repeated = ids.strip_suffix(&Vec::from_iter(1..=20)[..]);
    assert!(repeated.is_some_and(|it| it.len() <= 3), "{ids:?}");
}
