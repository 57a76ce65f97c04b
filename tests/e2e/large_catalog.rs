//! A catalog that is stored as a tree, in each store.

use serde_json::{Value, json};

use crate::support::{
    Flavor, Kafka, Pipeline, Record, Server, Towpath, ZooKeeper, shop, unique_topic,
};

const FOLLOWED: &str = r"--include=shop\..*";

fn checkpoint(pipeline: &Pipeline) -> Value {
    let bytes = std::fs::read(pipeline.state_dir().join("checkpoint.json")).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
fn a_table_that_was_not_followed_is_decoded_from_the_saved_catalog_of_each_store() {
    let (source, target) = std::thread::scope(|scope| {
        let target = scope.spawn(|| Server::start(Flavor::MariaDb, &[]));
        (shop::server(Flavor::MariaDb, &[]), target.join().unwrap())
    });
    let (kafka, zookeeper, archive) = (Kafka::shared(), ZooKeeper::start(), tempfile::tempdir());
    let (name, archive) = (unique_topic("shop"), archive.unwrap());
    shop::create(&target);
    source.sql("CREATE DATABASE other");
    source.sql(&String::from_iter((0..300).map(|n| {
        let columns = String::from_iter((0..10).map(|at| format!(", c{n}_{at} INT DEFAULT {n}")));
        format!("CREATE TABLE other.t{n} (id INT PRIMARY KEY {columns}) ENGINE = MEMORY;")
    })));
    let stores = [
        vec![],
        vec![format!("--zookeeper={}", zookeeper.address())],
        vec![format!("--sink=file:{}", archive.path().display())],
        vec![
            format!("--sink={}", kafka.url()),
            "--delivery=exactly-once".into(),
        ],
        vec![format!("--sink={}", target.url())],
    ];
    let run = |pipeline: &Pipeline, flags: &[String]| {
        let flags = Vec::from_iter(flags.iter().map(String::as_str));
        let args = [&["--name", &name, FOLLOWED], &flags[..]].concat();
        pipeline.run_to_end(&args).success().messages()
    };
    let mut pipelines = Vec::from_iter(stores.iter().map(|_| Pipeline::new(&source.url())));
    let run_all = |pipelines: &[Pipeline]| {
        Vec::from_iter(
            pipelines
                .iter()
                .zip(&stores)
                .map(|(it, flags)| run(it, flags)),
        )
    };
    run_all(&pipelines);
    let first = checkpoint(&pipelines[0]);
    assert_eq!(
        (&first["version"], &first["catalog_levels"]),
        (&json!(3), &json!(2))
    );

    source.sql("ALTER TABLE other.t7 CHANGE c7_0 saved INT; DROP TABLE other.t8; ALTER TABLE shop.t ADD more INT");
    run_all(&pipelines);
    // These stores need no state directory.
    for at in [1, 3, 4] {
        pipelines[at] = Pipeline::new(&source.url());
    }
    let nodes = zookeeper.nodes();
    let in_zookeeper = nodes.children(&format!("/otter/canal/destinations/{name}/towpath/chunks"));
    let in_target =
        target.value("SELECT COUNT(*) FROM towpath.pipeline_state WHERE item LIKE 'catalog/%'");
    let in_directory = pipelines[0]
        .state_dir()
        .join("catalog")
        .read_dir()
        .unwrap()
        .count();
    assert!(in_directory > 2);
    assert_eq!(
        (in_zookeeper.len(), in_target.parse()),
        (in_directory, Ok(in_directory))
    );

    // Neither the server nor the rest of the log has these definitions.
    source.sql(
        "ALTER TABLE shop.t RENAME COLUMN more TO last; INSERT INTO shop.t SET id = 1, last = 2;
         SET sql_log_bin = 0; ALTER TABLE shop.t RENAME COLUMN note TO unlogged",
    );
    run(&pipelines[4], &stores[4]);
    assert_eq!(target.rows("SELECT id, last FROM shop.t"), [["1", "2"]]);
    source.sql(
        "RENAME TABLE other.t7 TO shop.renamed; CREATE TABLE shop.copy LIKE other.t299;
         INSERT INTO shop.renamed SET id = 2, saved = 3; INSERT INTO shop.copy SET id = 3;
         SET sql_log_bin = 0; DROP TABLE shop.renamed, shop.copy, other.t299",
    );
    let mut outputs = run_all(&pipelines[..4]);
    let printed = Towpath::new(&["inspect", "rows"]).arg(archive.path()).run();
    outputs[2] = printed.success().messages();
    let records = kafka.read_until(&name, |records| {
        records.iter().any(|it| it.json()["data"][0]["id"] == "3")
    });
    outputs[3] = records.iter().map(Record::json).collect();
    for (messages, flags) in outputs.iter().zip(&stores) {
        let rows = shop::rows(messages);
        assert_eq!(rows.len(), 3, "{flags:?}");
        assert_eq!(
            rows[0],
            json!({"id": "1", "note": null, "last": "2"}),
            "{flags:?}"
        );
        assert_eq!(
            [&rows[1]["saved"], &rows[2]["c299_9"]],
            ["3", "299"],
            "{flags:?}"
        );
    }
}
