//! The console, in Chromium.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::{fs, io, thread};

use serde_json::{Value, json};

use super::{Http, LISTEN};
use crate::support::{Browser, Flavor, Server, Signal, Towpath, listen, shop, wait_until};

const PREFIX: &str = "/tools/cdc/";
const ODD_TABLE: &str = "<img src=x onerror=alert(1)> it's $(id)\n\"é\"";
/// A part of every value and password.
const PRIVATE: &str = "pr1vate";

/// A reverse proxy that serves towpath under `PREFIX`, and nothing else. Returns the console's address there.
fn behind_proxy(http: &Http) -> String {
    let ((listener, port), upstream) = (listen(), http.0);
    let forward = move |mut client: TcpStream| {
        let lines = BufReader::new(&client).lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\r\n");
        let rest = head.strip_prefix(&format!("GET {PREFIX}"))?;
        let mut server = TcpStream::connect(("127.0.0.1", upstream)).ok()?;
        server
            .write_all(format!("GET /{rest}\r\n\r\n").as_bytes())
            .ok()?;
        io::copy(&mut server, &mut client).ok()
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || forward(client));
        }
    });
    format!("http://127.0.0.1:{port}{PREFIX}")
}

/// Runs the command that the page shows, in a shell and in another directory than the pipeline's.
#[track_caller]
fn paste(browser: &mut Browser, section: &str, phrase: &str) -> String {
    let command = browser.wait_for(&format!("{section} code"), phrase);
    let binary = Path::new(env!("CARGO_BIN_EXE_towpath"));
    let output = (std::process::Command::new("bash").args(["-c", &command]))
        .env_clear()
        .env(
            "PATH",
            format!("{}:/usr/bin:/bin", binary.parent().unwrap().display()),
        )
        .current_dir("/")
        .output()
        .unwrap();
    assert!(output.status.success(), "{command}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn it_shows_what_is_wrong_and_the_commands_that_help_but_no_value() {
    let (server, target) = (
        shop::server(Flavor::MariaDb, &[]),
        Server::start(Flavor::MariaDb, &[]),
    );
    let copied = "CREATE DATABASE people; CREATE TABLE people.t (email VARCHAR(50) PRIMARY KEY)";
    target.sql(copied);
    server.sql(&format!(
        "{copied}; CREATE USER cdc@'127.0.0.1' IDENTIFIED BY '{PRIVATE}'; GRANT ALL ON *.* TO cdc@'127.0.0.1';
         USE shop; CREATE TABLE `{ODD_TABLE}` (id VARCHAR(50) PRIMARY KEY);
         INSERT INTO `{ODD_TABLE}` SELECT CONCAT('{PRIVATE}', seq) FROM seq_1_to_9000"
    ));
    let home = tempfile::TempDir::with_prefix("it's a $home ").unwrap();
    let source = server.url_for(&format!("cdc:{PRIVATE}"));
    let merge = |name, url| format!("[[merge]]\nname = '{name}'\nsource = '{url}'\n");
    for (name, settings) in [
        (
            "merged",
            format!(
                "include = 'shop.t'\n{}{}",
                merge("eu", server.url()),
                merge("us", target.url())
            ),
        ),
        (
            "mirror",
            format!(
                "source = '{source}'\ninclude = 'people.t'\nsink = '{}'",
                target.url()
            ),
        ),
        (
            "shop",
            format!(
                "source = '{source}'\ninclude = 'shop\\.[\\s\\S]*'\non_statement_dml = 'continue'\nbackfill_rate = 1"
            ),
        ),
    ] {
        fs::write(
            home.path().join(format!("{name}.toml")),
            format!("name = '{name}'\n{settings}"),
        )
        .unwrap();
    }
    let towpath = |args: &[&str]| Towpath::new(args).current_dir(&home);
    let of_shop = |args: &[&str]| towpath(args).arg("--config=shop.toml").run().success();
    of_shop(&["run", "--until=end"]);
    let mut running = towpath(&["run", "--config=."]).args(&LISTEN).spawn();
    let http = Http::of(&mut running);
    let (address, mut browser) = (behind_proxy(&http), Browser::start());
    browser.open(&address);
    browser.wait_until("all to stream", |it| {
        it.texts("#summary .badge") == ["3 streaming"]
    });
    browser.wait_for("h1", "Everything is all right");
    assert!(browser.wait_for("tr", "mirror").contains("leader"));
    assert!(!browser.wait_for("tr", "shop").contains("leader"));

    // A process with one pipeline opens on that pipeline's page.
    let standby = ["run", "--config=mirror.toml", "--state-dir=standby"];
    let mut standby = towpath(&standby).args(&LISTEN).spawn();
    let standby_address = behind_proxy(&Http::of(&mut standby));
    browser.open(&standby_address);
    browser.wait_for("#summary", "Another instance leads");
    standby.stop().success();
    browser.wait_for("#stale", "This data is stale");

    // A failure comes first. Its error quotes a key, which only `status` shows.
    browser.open(&address);
    target.sql(&format!(
        "SET sql_log_bin = 0; INSERT INTO people.t VALUES ('{PRIVATE}')"
    ));
    server.sql(&format!("INSERT INTO people.t VALUES ('{PRIVATE}')"));
    browser.wait_for("tbody tr:first-child", "Stopped by an error");
    browser.wait_for("h1", "1 of 3 pipelines needs attention");
    for key in ["/", "f", "a", "i", "l"] {
        browser.press(key);
    }
    browser.wait_until("the filter", |it| it.texts("tbody a") == ["mirror"]);
    browser.press("Tab");
    browser.press("Enter");
    let problem = browser.wait_for(".problems", "cannot apply the transaction at");
    assert!(problem.contains("`sink_safe_mode`"), "{problem}");
    assert!(paste(&mut browser, ".problems", "towpath status").contains(PRIVATE));
    let answer = |path: &str| {
        let (code, body) = http.get(&format!("/console/{path}"));
        assert!(code == 200 && !body.contains(PRIVATE), "{code} {body}");
        serde_json::from_str::<Value>(&body).unwrap()
    };
    assert!(answer("pipelines/mirror")["errors"]["items"][0]["advice"].is_string());
    target.sql("SET sql_log_bin = 0; DELETE FROM people.t");
    paste(&mut browser, ".problems", "towpath restart");
    browser.wait_for("#summary", "streaming");
    browser.wait_for("tr", "people.t");

    // Names stay text, and one word in a command.
    browser.open(&format!("{address}#/pipelines/shop"));
    server.sql(&format!(
        "INSERT INTO shop.`{ODD_TABLE}` VALUES ('{PRIVATE}')"
    ));
    let name = format!("shop.{ODD_TABLE}");
    assert_eq!(
        browser.wait_for("td", "onerror"),
        name.replace('\n', r"\x0a")
    );
    of_shop(&["backfill", &name, "--where", &format!("id <> '{PRIVATE}'")]);
    browser.wait_for(".backfills", "of about");
    assert_eq!(answer("pipelines/shop")["backfills"]["total"], 1);
    assert_eq!(
        browser.value("document.querySelectorAll('main img').length"),
        0
    );
    browser.value("document.querySelector('.backfills summary').focus()");
    browser.press("Enter");

    // A phone in dark mode.
    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.value(background);
    let dark = json!({"features": [{"name": "prefers-color-scheme", "value": "dark"}]});
    browser.call("Emulation.setEmulatedMedia", dark);
    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    browser.wait_until("a dark page that fits", |it| {
        it.value(background) != light && it.value("document.documentElement.scrollWidth") == 360
    });
    paste(&mut browser, ".backfills", "--cancel");
    browser.wait_until("the copy to end", |it| it.texts(".backfills").is_empty());

    server.sql(&format!(
        "SET binlog_format = STATEMENT; INSERT INTO shop.`{ODD_TABLE}` VALUES ('{PRIVATE}!')"
    ));
    browser.wait_for(".skips", "Skipped because of on_statement_dml");
    of_shop(&["pause"]);
    paste(&mut browser, ".problems", "towpath resume");
    browser.wait_for("#summary", "streaming");

    // The charts have what happened before the page was opened.
    wait_until("samples", || {
        let history = answer("pipelines/shop")["history"].take();
        let has = |series: &str| {
            history[series]
                .as_array()
                .unwrap()
                .iter()
                .any(Value::is_number)
        };
        has("lag") && has("changed") && answer("overview")["pipelines"]["total"] == 3
    });
    browser.wait_until("a chart", |it| {
        let label = it.value("document.querySelector('[role=img]').ariaLabel");
        label
            .as_str()
            .is_some_and(|text| text.starts_with("Lag") && !text.ends_with("unknown"))
    });
    for pipeline in ["shop", "mirror"] {
        let series = format!(r#"towpath_sink_latency_seconds_count{{pipeline="{pipeline}"}}"#);
        wait_until(&series, || http.metric(&series) >= Some(1.0));
    }

    // A reload changes which pipelines there are.
    browser.open(&format!("{address}#/pipelines/mirror"));
    fs::remove_file(home.path().join("mirror.toml")).unwrap();
    towpath(&["reload", "--config=shop.toml"]).run().success();
    browser.wait_for("#stale", "no such pipeline");
    browser.open(&format!("{address}#"));
    browser.wait_until("two pipelines", |it| it.texts("tbody a").len() == 2);

    browser.open(&format!("{address}#/pipelines/merged"));
    browser.wait_for(".sources tr:last-child", "streaming");
    drop(target);
    browser.wait_for(".problems", "The source us is down");
    browser.wait_for(".stage.critical", "Source");

    // A process that hangs gives no error, only silence.
    running.signal(Signal::Stop);
    browser.wait_for("#stale", "This data is stale");
    running.signal(Signal::Continue);
    browser.wait_until("fresh data", |it| it.texts("#stale").is_empty());

    assert_eq!(browser.faults, [""; 0]);
    let is_own = |url: &&String| url.starts_with(&address) || url.starts_with(&standby_address);
    let foreign = browser
        .requests
        .iter()
        .find(|url| !is_own(url) && !url.starts_with("data:"));
    assert_eq!(foreign, None);
    // The policy also refuses what the page never tries.
    let injection = "try { document.body.innerHTML = '<b>' } catch (error) { error.name }";
    assert_eq!(browser.value(injection), "TypeError");
}
