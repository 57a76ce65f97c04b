//! So many pipelines in one process that they share threads and Kafka clients, and have smaller buffers.

use std::fs;

use serde_json::Value;

use crate::support::{Flavor, Isolation, Kafka, Towpath, shop, unique_topic};

const TO_STDOUT: usize = 14;
const TO_KAFKA: usize = 4;
const ROWS: usize = 400;

fn assert_all_rows(messages: &[Value], pipeline: &str) {
    let ids = messages
        .iter()
        .map(|it| it["after"]["id"].as_u64().unwrap());
    assert!(ids.eq(1..=ROWS as u64), "{pipeline}");
}

#[test]
fn each_delivers_its_rows_once_the_limit_on_files_is_as_the_error_asks() {
    let (server, kafka) = (shop::server(Flavor::MariaDb, &[]), Kafka::shared());
    let from = server.position();
    // One transaction of several batches, and then small ones.
    let large = ROWS - 10;
    server.sql(&format!(
        "USE shop; INSERT INTO t SELECT seq, REPEAT('x', 2000) FROM seq_1_to_{large}"
    ));
    for id in large + 1..=ROWS {
        server.sql(&format!("INSERT INTO shop.t VALUES ({id}, 'y')"));
    }
    let home = tempfile::tempdir().unwrap();
    let names = Vec::from_iter((0..TO_STDOUT + TO_KAFKA).map(|_| unique_topic("many")));
    let (to_stdout, to_kafka) = names.split_at(TO_STDOUT);
    for (names, sink) in [(to_stdout, "stdout".into()), (to_kafka, kafka.url())] {
        for name in names {
            let file = format!("name = '{name}'\nsink = '{sink}'");
            fs::write(home.path().join(format!("{name}.toml")), file).unwrap();
        }
    }
    let run = |hard_limit: &str| {
        Towpath::after_shell(&format!("ulimit -Sn 64 && ulimit -Hn {hard_limit}"))
            .args(&["run", "--config=.", "--source", &server.url()])
            .args(&["--from", &from, "--until=end", "--format=debezium-json"])
            .arg("--debezium-value-schemas=false")
            .current_dir(&home)
            .run()
    };

    let refused = run("100").exits_with(1, &["may open 100 files"]);
    let (_, remedy) = refused.stderr.split_once("`ulimit -n ").unwrap();
    let finished = run(remedy.split_once('`').unwrap().0).success();
    assert!(!finished.stderr.contains("may open"), "{}", finished.stderr);

    let mut printed = finished.messages();
    for name in to_stdout {
        let own = printed.extract_if(.., |it| it["source"]["name"] == **name);
        assert_all_rows(&Vec::from_iter(own), name);
    }
    for name in to_kafka {
        let records = kafka.read(&format!("{name}.shop.t"), Isolation::Committed);
        let mut messages = Vec::from_iter(records.iter().map(|it| it.json()));
        // The broker chooses the number of partitions.
        messages.sort_by_key(|it| it["after"]["id"].as_u64());
        assert_all_rows(&messages, name);
    }
}
