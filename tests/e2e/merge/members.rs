use super::{await_ids, merging, saved, sorted, two_servers};
use crate::support::{Flavor, Kafka, Pipeline, ids, shop, unique_topic, wait_until};

#[track_caller]
fn read(pipeline: &Pipeline, args: &[&str]) -> Vec<u32> {
    sorted(ids(&pipeline.run_to_end(args).success().messages()))
}

#[test]
fn sources_join_and_retire_and_nothing_is_dropped_by_mistake() {
    let [a, b] = two_servers();
    let c = shop::server(Flavor::Mysql57, &[]);
    let urls = [&a, &b, &c].map(|it| it.url());
    let [of_a, of_b, of_c] = [("a", &*urls[0]), ("b", &*urls[1]), ("c", &*urls[2])];
    let mut pipeline = shop::pipeline(&a);
    shop::insert(&a, [1]);
    shop::insert(&b, [2]);
    pipeline.merge(&[of_b]);
    pipeline
        .run_to_end(&[])
        .exits_with(1, &["no merged source has that address"]);
    pipeline.merge(&[of_a, of_b]);
    assert_eq!(read(&pipeline, &["--from=b=earliest"]), [1, 2]);
    let alone = Pipeline::new(&urls[0]).command(&["run"]);
    let alone = alone.arg("--state-dir").arg(pipeline.state_dir());
    alone.run().exits_with(1, &["a merge of a, b"]);
    pipeline.merge(&[("a", of_b.1), ("b", of_a.1)]);
    pipeline
        .run_to_end(&[])
        .exits_with(1, &["its earlier name"]);
    let alias = urls[0].replace("127.0.0.1", "localhost");
    pipeline.merge(&[of_a, of_b, ("twin", &alias)]);
    pipeline.run_to_end(&[]).exits_with(1, &["the same server"]);

    shop::insert(&b, [3]);
    pipeline.merge(&[of_a, of_c]);
    pipeline
        .run_to_end(&[])
        .exits_with(1, &["towpath retire b"]);
    pipeline
        .command(&["retire", "b"])
        .run()
        .exits_with(1, &["--now"]);
    pipeline.merge(&[of_a, of_b, of_c]);
    assert!(
        pipeline
            .command(&["retire", "b"])
            .run()
            .stdout()
            .starts_with("retiring")
    );
    let mut running = pipeline.start(&[]);
    wait_until("the retirement", || {
        saved(&pipeline, "b")["membership"] == "retired"
    });
    shop::insert(&b, [4]);
    shop::insert(&c, [5]);
    assert_eq!(await_ids(&mut running, 2), [3, 5]);
    running.stop().success();
    assert_eq!(pipeline.status()["gap_count"], 0);

    shop::insert(&c, [6]);
    pipeline.command(&["retire", "c", "--now"]).run().success();
    pipeline
        .command(&["retire", "a"])
        .run()
        .exits_with(1, &["the last source"]);
    let gap = pipeline.status()["gaps"][0].take();
    assert!(gap["source"] == "c" && gap["to"] == c.position(), "{gap}");
    pipeline.merge(&[of_a]);
    assert!(read(&pipeline, &[]).is_empty());

    pipeline.merge(&[of_a, of_b, of_c]);
    let back = format!("c={}", gap["from"].as_str().unwrap());
    pipeline
        .command(&["position", "set", &back])
        .run()
        .success();
    assert_eq!(read(&pipeline, &[]), [6]);
}

#[test]
fn commands_and_remedies_reach_the_source_that_they_name() {
    let [a, b] = two_servers();
    shop::insert(&a, [1]);
    shop::insert(&b, [2]);
    let pipeline = merging([&a, &b]);
    assert_eq!(read(&pipeline, &["--backfill"]), [1, 2]);
    pipeline.command(&["backfill", "b=shop.t"]).run().success();
    let mut running = pipeline.start(&[]);
    assert_eq!(await_ids(&mut running, 1), [2]);
    wait_until("the end of the copy", || {
        saved(&pipeline, "b")["backfill"]["current"].is_null()
    });
    pipeline
        .command(&["backfill", "shop.none"])
        .run()
        .exits_with(1, &["no table"]);
    pipeline.command(&["backfill", "shop.t"]).run().success();
    assert_eq!(sorted(await_ids(&mut running, 3)), [1, 2, 2]);
    running.stop().success();
    pipeline.run_to_end(&[]).success();

    // Both logs are alike, so only the name tells the two transactions apart.
    let position = b.position();
    shop::insert(&a, [3]);
    b.sql("INSERT INTO shop.t VALUES (4, REPEAT('x', 5000))");
    shop::insert(&b, [5]);
    let small = "--max-message-bytes=2000";
    let named = format!("b={position}");
    let stopped = pipeline.run_to_end(&[small]).exits_with(1, &[&named]);
    pipeline
        .run_to_end(&["--skip-transactions", &position])
        .exits_with(2, &["which source"]);
    let rest = read(&pipeline, &[small, "--skip-transactions", &named]);
    assert_eq!(sorted([ids(&stopped.messages()), rest].concat()), [3, 5]);
    assert_eq!(pipeline.status()["skips"][0]["source"], "b");

    // What a run to another destination has taken is replayed from each source's own position.
    shop::insert(&a, [6]);
    b.sql("SET TIMESTAMP = 1000000000; INSERT INTO shop.t SET id = 7");
    let elsewhere = format!("--sink={}", Kafka::shared().url());
    read(&pipeline, &[&elsewhere, "--topic", &unique_topic("detour")]);
    assert!(read(&pipeline, &[]).is_empty());
    let status = pipeline.status();
    let gaps = status["gaps"].as_array().unwrap();
    let remedy = gaps.last().unwrap()["command"]
        .as_str()
        .unwrap()
        .replace('\'', "");
    let replayed = pipeline
        .command(&Vec::from_iter(remedy.split(' ').skip(1)))
        .run();
    assert_eq!(sorted(ids(&replayed.success().messages())), [6, 7]);

    let replayed = pipeline
        .command(&["replay", "--from", &named])
        .run()
        .success();
    assert_eq!(ids(&replayed.messages()), [4, 5, 7]);
    pipeline
        .command(&["position", "set", &position])
        .run()
        .exits_with(1, &["which source"]);
    pipeline
        .command(&["position", "set", &named])
        .run()
        .success();
    assert_eq!(read(&pipeline, &[]), [4, 5, 7]);
    pipeline
        .command(&["position", "set", "earliest"])
        .run()
        .success();
    assert_eq!(read(&pipeline, &[]), [1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn conditions_patterns_and_schema_files_reach_their_sources() {
    let [a, b] = two_servers();
    shop::insert(&a, [1, 2]);
    shop::purge(&b);
    let start = format!("--from=b={}", b.position());
    shop::insert(&b, [3, 4]);
    b.sql("ALTER TABLE shop.t DROP note");
    let file = b.data_dir().with_file_name("schema.sql");
    std::fs::write(&file, "CREATE TABLE t (id INT PRIMARY KEY, note LONGTEXT)").unwrap();
    let (pipeline, schema) = (merging([&a, &b]), format!("--schema=b={}", file.display()));
    assert_eq!(read(&pipeline, &[&start, &schema]), [3, 4]);
    (pipeline.run_to_end(&[&schema])).exits_with(0, &["--schema has no effect", "set b="]);

    let order = |args: &[&str]| pipeline.command(&["backfill"]).args(args).run();
    order(&["--where=note IS NULL", "shop.t"]).exits_with(1, &["b=shop.t", "Unknown column"]);
    assert!(
        order(&["shop.*"])
            .success()
            .stdout()
            .contains("a=shop.t, b=shop.t")
    );
    order(&["--cancel", "a=shop.*"]).success();
    assert_eq!(read(&pipeline, &[]), [3, 4]);
    let mut running = pipeline.start(&[]);
    order(&["--where=id % 2 = 0", "shop.t"]).success();
    assert_eq!(sorted(await_ids(&mut running, 2)), [2, 4]);
    assert_eq!(shop::ids(&running.stop().success().messages()).len(), 2);
}
