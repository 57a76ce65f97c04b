//! `towpath tail` on what a real pipeline has written. Avro is in `avro`, which has the registry.

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::support::{
    DEADLINE, Flavor, Isolation, Kafka, Pipeline, Server, Towpath, shop, unique_topic,
};

#[test]
fn topics_are_printed_as_json() {
    let server = shop::server(Flavor::MariaDb, &[]);
    let start = server.position();
    server.sql("INSERT INTO shop.t VALUES (1, 'hello'); DELETE FROM shop.t");
    every_format_is_decoded(&server, &start);
    new_topics_are_followed(&server, &start);
    other_pipelines_are_left_out(&server, &start);
    foreign_records_are_shown_for_what_they_are();
    Towpath::new(&["tail"])
        .run()
        .exits_with(2, &["tail reads Kafka"]);
}

/// The flags of a pipeline with a new name.
fn settings(more: &[&str]) -> (String, Vec<String>) {
    let name = unique_topic("tail");
    let own = [
        format!("--name={name}"),
        format!("--sink={}", Kafka::shared().url()),
    ];
    (
        name,
        own.into_iter()
            .chain(more.iter().map(ToString::to_string))
            .collect(),
    )
}

fn run(pipeline: &Pipeline, settings: &[String], start: &str) {
    let command = pipeline.command(&["run", "--until=end", "--from", start]);
    settings.iter().fold(command, Towpath::arg).run().success();
}

fn tail(settings: &[String], args: &[&str]) -> Towpath {
    settings
        .iter()
        .fold(Towpath::new(&["tail"]).args(args), Towpath::arg)
}

fn every_format_is_decoded(server: &Server, start: &str) {
    for (format, note) in [
        ("canal-json", "/data/0/note"),
        ("canal-proto", "/storeValue/rowDatas/0/afterColumns/1/value"),
        (
            "drainer-proto",
            "/dml_data/tables/0/mutations/0/row/columns/1/string_value",
        ),
        ("debezium-json", "/payload/after/note"),
        ("maxwell-json", "/data/note"),
    ] {
        // Maxwell's own topic is not named after the pipeline.
        let topic = (format == "maxwell-json").then_some("--topic={name}");
        let (_, settings) = settings(&[&["--format", format], topic.as_slice()].concat());
        run(&Pipeline::new(&server.url()), &settings, start);
        let lines = tail(&settings, &["--until=end"]).run().success().messages();
        let notes = lines.iter().filter_map(|line| line["value"].pointer(note));
        assert_eq!(notes.take(1).collect::<Vec<_>>(), ["hello"], "{format}");
        assert!(lines.iter().all(|line| line.get("error").is_none()));
        if format == "debezium-json" {
            assert_eq!(lines[2]["tombstone"], true);
            assert_eq!(lines[2]["key"]["payload"], json!({"id": 1}));
            let others = tail(&settings, &["--until=end", "--exclude", r"shop\.t"]);
            assert_eq!(others.run().success().stdout(), "");
        }
    }
}

fn new_topics_are_followed(server: &Server, start: &str) {
    let (name, settings) = settings(&["--topic={name}.{table}", "--operations=insert"]);
    let pipeline = Pipeline::new(&server.url());
    run(&pipeline, &settings, start);
    let mut following = tail(&settings, &[]).spawn();
    following.wait_for_stderr("following");
    server.sql("INSERT INTO shop.t SET id = 2; CREATE TABLE shop.added (id INT); INSERT INTO shop.added SET id = 3");
    run(&pipeline, &settings, start);
    following.wait_until("both rows", |it| it.messages().len() >= 2);
    let lines = following.stop().success().messages();
    let mut ids = shop::ids(&Vec::from_iter(
        lines.iter().map(|line| line["value"].clone()),
    ));
    ids.sort();
    assert_eq!(ids, [2, 3]);
    assert!(!Kafka::shared().topics().contains(&name));

    let (reader, writer) = std::io::pipe().unwrap();
    let mut idle = tail(&settings, &[]).spawn_into(writer);
    idle.wait_for_stderr("following");
    drop(reader);
    assert!(!idle.wait().success().stderr.contains("ERROR"));
}

/// A template without a name matches every topic, so this needs a broker of its own.
fn other_pipelines_are_left_out(server: &Server, start: &str) {
    let kafka = Kafka::start();
    let settings = |name: &str| {
        [
            format!("--name={name}"),
            format!("--sink={}", kafka.url()),
            "--topic={table}".into(),
        ]
    };
    for name in ["ours", "theirs"] {
        run(&Pipeline::new(&server.url()), &settings(name), start);
    }
    let lines = tail(&settings("ours"), &["--until=end"])
        .run()
        .success()
        .messages();
    let records = ["added", "t"].map(|topic| kafka.read(topic, Isolation::Committed));
    assert_eq!(2 * lines.len(), records.concat().len());
    assert!(
        lines
            .iter()
            .all(|line| line["headers"]["towpath"]["pipeline"] == "ours")
    );
    assert!(!kafka.topics().contains("ours"));
}

fn foreign_records_are_shown_for_what_they_are() {
    let (kafka, (topic, settings)) = (Kafka::shared(), settings(&[]));
    kafka.create_topic(&topic, 2, &[]);
    let producer: BaseProducer = (kafka
        .client_config()
        .set("transactional.id", &topic)
        .create())
    .unwrap();
    producer.init_transactions(DEADLINE).unwrap();
    let now = jiff::Timestamp::now().as_millisecond();
    // The times are in the future, so that they come after those of the transactions' markers.
    let send = |partition, minutes: i64, value: &[u8]| {
        let record = BaseRecord::to(&topic)
            .partition(partition)
            .key(b"\xff")
            .payload(value);
        producer
            .send(record.timestamp(now + minutes * 60_000))
            .map_err(|it| it.0)
            .unwrap();
        producer.flush(DEADLINE).unwrap();
    };
    producer.begin_transaction().unwrap();
    send(0, 0, b"aborted");
    producer.abort_transaction(DEADLINE).unwrap();
    producer.begin_transaction().unwrap();
    send(0, 25, b"\x1b[2J");
    send(0, 30, b"\xff\x00");
    send(0, 35, b"{\n\"a\": 1}");
    send(1, 40, b"2");
    producer.commit_transaction(DEADLINE).unwrap();
    // This waits for the commit's markers.
    tail(&settings, &["--from=earliest", "-n4"]).run().success();

    let read = |args: &[&str]| tail(&settings, args).run().success().messages();
    let lines = read(&["--until=end"]);
    let field =
        |lines: &[Value], name: &str| Value::from_iter(lines.iter().map(|it| it[name].clone()));
    assert_eq!(field(&lines, "value"), json!([null, null, {"a": 1}, 2]));
    assert_eq!(lines[0]["value_text"], "\x1b[2J");
    assert_eq!(lines[0]["error"], "the value is not canal-json");
    assert_eq!(
        [&lines[1]["value_base64"], &lines[1]["key_base64"]],
        ["/wA=", "/w=="]
    );
    let time = |line: &Value| format!("time:{}", line["timestamp"].as_str().unwrap());
    assert_eq!(
        read(&["--from", &time(&lines[1]), "--until", &time(&lines[3])]),
        lines[1..3]
    );
    assert_eq!(
        read(&["--from", &lines[1]["offset"].to_string(), "--until=end"]),
        lines[1..3]
    );
    assert_eq!(read(&[&format!("{topic}:1"), "--until=end"]), lines[3..]);
    assert_eq!(read(&["--from", "-1h", "--until=END", "-n1"]), lines[..1]);
}
