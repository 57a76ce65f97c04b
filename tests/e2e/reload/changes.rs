//! Reloads that succeed.

use serde_json::json;

use super::{Home, Load, count};
use crate::admin::Http;
use crate::support::*;

#[test]
fn under_load_nothing_is_lost_or_repeated_and_the_others_are_left_alone() {
    let (server, kafka, home) = (
        shop::server(Flavor::Mysql84, &[]),
        Kafka::shared(),
        Home::new(),
    );
    server.sql("CREATE TABLE shop.people (id INT PRIMARY KEY, ssn TEXT); CREATE TABLE shop.later (id INT PRIMARY KEY)");
    let (a, source) = (
        unique_topic("reload"),
        format!("source = '{}'", server.url()),
    );
    let define = |tables: &str, more: &str| {
        let rule = "[[table]]\nmatch = 'shop.people'\ndrop_columns = ['ssn']";
        let sink = format!("sink = '{}'\ntopic_partitions = 1", kafka.url());
        let filter = format!("include = 'shop.({tables})'\nfrom = 'latest'");
        home.define(&a, &format!("{source}\n{sink}\n{filter}\n{rule}\n{more}"));
    };
    define("t|people", "");
    home.define("b", &format!("{source}\ninclude = 'shop.t'"));
    home.define(
        "files",
        &format!("{source}\nsink = 'file:archive'\ninclude = 'shop.t'"),
    );
    let mut running = home.start(&[], "] reading", 3);
    let http = Http::of(&mut running);
    let load = Load::start(&server);
    server.sql(
        "ALTER TABLE shop.people RENAME COLUMN ssn TO tax_number;
         ALTER TABLE shop.later ADD price DECIMAL(6, 2) FIRST, ADD size ENUM('s', 'm')",
    );

    home.reload(&[&format!("{a}: unchanged"), "b: unchanged"]);
    define("t|people|later", "");
    home.reload(&[
        &format!("{a}: changed include; streaming"),
        "now follows shop.later",
    ]);
    server.sql("INSERT INTO shop.later VALUES (2.5, 7, 'm'); INSERT INTO shop.people VALUES (1, 'opensesame')");
    for round in 1..=3 {
        running.wait_for_progress(|| Some(count_rows(&http, &a)));
        define(
            "t|people|later",
            &format!("[kafka]\nclient.id = 'c{round}'"),
        );
        let size = format!("file_segment_size = '{round}MiB'");
        home.define(
            "files",
            &format!("{source}\nsink = 'file:archive'\ninclude = 'shop.t'\n{size}"),
        );
        running.signal(Signal::Hangup);
        running.wait_until("the reload", |it| count(it, "reload is done") == 2 + round);
    }
    let ids = load.finish(&server);

    let is_last = |record: &Record| shop::ids(&[record.json()]).last() == ids.last();
    let is_of = |record: &Record, table: &str| record.json()["table"] == table;
    let records = kafka.read_until(&a, |all| {
        all.iter().any(|it| is_of(it, "t") && is_last(it))
            && all.iter().any(|it| is_of(it, "later"))
            && all
                .iter()
                .any(|it| is_of(it, "people") && it.json()["type"] == "INSERT")
    });
    let rows_of = |table| {
        Vec::from_iter(
            records
                .iter()
                .filter(|it| is_of(it, table))
                .map(Record::json),
        )
    };
    assert_eq!(shop::ids(&rows_of("t")), ids);
    let later = server
        .rows("SELECT price, id, size + 0 FROM shop.later")
        .remove(0);
    let later = json!({"price": later[0], "id": later[1], "size": later[2]});
    assert_eq!(shop::rows(&rows_of("later")), [later]);
    assert_eq!(shop::rows(&rows_of("people")), [json!({"id": "1"})]);
    let numbers = records
        .iter()
        .map(|it| (it.stamp().transaction, it.stamp().sequence));
    assert!(numbers.is_sorted_by(|one, next| one < next));

    running.wait_until("all rows of b", |it| shop::ids(&it.messages()) == ids);
    assert_eq!(count(&running, "[b] reading"), 1);
    assert_eq!(count(&running, &format!("[{a}] reading")), 5);
    for name in [&a, "b", "files"] {
        wait_until("each row counted once", || {
            count_rows(&http, name) == ids.len()
        });
    }
    running.stop().success();
    let archive = Towpath::new(&["inspect", "rows"]).arg(home.path("archive"));
    assert_eq!(shop::ids(&archive.run().success().messages()), ids);
}

fn count_rows(http: &Http, pipeline: &str) -> usize {
    let series =
        format!(r#"towpath_rows_total{{operation="insert",pipeline="{pipeline}",table="shop.t"}}"#);
    http.metric(&series).unwrap_or(0.0) as usize
}

#[test]
fn pipelines_come_and_go_and_keep_their_pause_their_copy_and_their_clients() {
    let (server, home, port) = (shop::server(Flavor::MariaDb, &[]), Home::new(), free_port());
    let source = format!("source = '{}'", server.url());
    server.sql(
        "USE shop; CREATE TABLE big LIKE t; INSERT INTO big SELECT seq, '' FROM seq_1_to_5000",
    );
    let copy = |more: &str| {
        home.define(
            "copy",
            &format!("{source}\ninclude = 'shop.big'\nbackfill = true\n{more}"),
        );
    };
    copy("backfill_rate = 8");
    let mut running = home.start(&[], "reading", 1);
    let http = Http::of(&mut running);
    running.wait_until("the first rows", |it| !shop::ids(&it.messages()).is_empty());

    home.run(&["pause"]).success();
    copy("backfill_rate = 8\ntime_zone = '+01:00'\nfrom = 'earliest'");
    home.reload(&[
        "copy: changed from, time_zone; paused",
        "there is a saved position",
    ]);
    home.run(&["resume"]).success();
    running.wait_until("the stream", |it| count(it, "reading") == 2);
    copy("time_zone = '+01:00'\nfrom = 'earliest'");
    home.reload(&["copy: changed backfill_rate\n"]);
    home.status_when("copy", "the copy's end", |it| it["backfilling"] == false);
    assert_eq!(
        count(&running, "reading"),
        2,
        "a new rate needs no new connection"
    );
    copy("");
    home.reload(&["copy: changed from, time_zone; streaming"]);
    server.sql("INSERT INTO shop.big SET id = 5001");
    running.wait_for_stdout(r#""id":"5001""#);
    assert_eq!(shop::ids(&running.messages()), Vec::from_iter(1..=5001));

    let canal = |password: &str, tables: &str| {
        let sink = format!("sink = 'canal://u:{password}@127.0.0.1:{port}'");
        home.define(
            "canal",
            &format!("{source}\n{sink}\ninclude = 'shop.({tables})'"),
        );
    };
    let log_in = |password| CanalClient::connect(port, "canal").log_in("u", password);
    canal("one", "t");
    home.reload(&["canal: added; streaming", "copy: unchanged"]);
    assert_eq!(
        http.get("/readyz"),
        (200, "canal: streaming\ncopy: streaming\n".into())
    );
    let mut client = CanalClient::connect(port, "canal");
    client.log_in("u", "one").unwrap();
    client.subscribe("").unwrap();
    shop::insert(&server, [1]);
    client.consume_until(1);
    canal("two", "t|big");
    home.reload(&["canal: changed include, sink; streaming"]);
    server.sql("INSERT INTO shop.big SET id = 5002");
    assert!(!client.consume_until(5002).contains(&"1".into()));
    assert!(log_in("one").is_err() && log_in("two").is_ok());

    home.remove("canal");
    home.reload(&["canal: removed"]);
    assert_eq!(http.get("/readyz"), (200, "copy: streaming\n".into()));
    assert!(std::net::TcpStream::connect(("127.0.0.1", port)).is_err());
    shop::insert(&server, [2]);
    canal("two", "t");
    home.remove("copy");
    // No file names a running pipeline any more.
    let reloaded = home
        .run(&["reload", "--name", "copy"])
        .exits_with(2, &["choose from canal"]);
    assert_eq!(reloaded.stdout(), "");
    running.signal(Signal::Hangup);
    running.wait_for_stderr("reload of copy: removed");
    let mut client = CanalClient::connect(port, "canal");
    client.log_in("u", "two").unwrap();
    client.subscribe("").unwrap();
    client.consume_until(2);
    running.stop().success();
}

#[test]
fn a_source_joins_a_merge_and_leaves_only_when_it_is_retired() {
    let (servers, home) = (
        [(); 2].map(|()| shop::server(Flavor::MariaDb, &[])),
        Home::new(),
    );
    let [a, b] = [0, 1].map(|it| {
        format!(
            "[[merge]]\nname = 's{it}'\nsource = '{}'\n",
            servers[it].url()
        )
    });
    home.define("all", &a);
    let mut running = home.start(&[], "reading", 1);
    shop::insert(&servers[0], [1]);
    home.define("all", &format!("{a}{b}"));
    home.reload(&["all: changed merge.s1.source; streaming"]);
    running.wait_for_stdout(r#""id":"1""#);
    shop::insert(&servers[1], [2]);
    running.wait_for_stdout(r#""id":"2""#);
    home.status_when("all", "both sources", |it| {
        it["sources"][1]["state"] == "streaming"
    });

    home.define("all", &b);
    home.run(&["reload"])
        .exits_with(1, &["refused", "towpath retire s0"]);
    home.define("all", &format!("{a}{b}"));
    home.run(&["retire", "s0", "--now"]).success();
    home.define("all", &b);
    home.reload(&["all: changed merge.s0.source; streaming"]);
    shop::insert(&servers[1], [3]);
    running.wait_for_stdout(r#""id":"3""#);
    assert_eq!(shop::ids(&running.stop().success().messages()), [1, 2, 3]);
}
