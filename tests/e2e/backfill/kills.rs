//! A backfill to Kafka under heavy writes, with the process killed at random.
//!
//! `BACKFILL_ROWS` and `BACKFILL_KILLS` choose the size, and `BACKFILL_PAUSE_MS` the writers' pace.
//! `BACKFILL_SERVERS=all` runs every server, with and without GTIDs.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::fold::{COLUMNS, Fold};
use super::writers::Writers;
use super::{IN_PARALLEL, fresh, start, table};
use crate::support::{Flavor, Isolation, Kafka, setting, unique_topic};

fn survive(kafka: &Kafka, flavor: Flavor, has_gtids: bool, exactly_once: bool) {
    let (rows, kills) = (
        setting("BACKFILL_ROWS", 20_000),
        setting("BACKFILL_KILLS", 4),
    );
    let server = start(
        flavor,
        if has_gtids {
            flavor.gtid_options()
        } else {
            &[]
        },
    );
    let (pipeline, name) = (fresh(&server, &table("t", rows)), unique_topic("kills"));
    let (url, began, mut rng) = (kafka.url(), Instant::now(), Rng::with_seed(1));
    let mut flags = vec!["--backfill", IN_PARALLEL, "--sink", &url, "--name", &name];
    if exactly_once {
        flags.extend([
            "--delivery=exactly-once",
            "--kafka-property=session.timeout.ms=1500",
        ]);
    }
    // At this rate the killed processes together do not finish the table.
    let rate = format!("--backfill-rate={}", rows / (5 * kills).max(1));
    let writers = Writers::start(&server, rows, "");
    assert!(kills > 0, "BACKFILL_KILLS must be at least 1");
    for kill in 1..=kills {
        let mut running = pipeline.start(&[&flags[..], &[&rate]].concat());
        running.wait_for_progress(|| pipeline.status()["rows_copied"].as_u64());
        // Places the kill anywhere between two saves, which are a second apart. No result depends on it.
        sleep(Duration::from_millis(rng.u64(..1000)));
        running.kill();
        let is_copying = &pipeline.status()["backfilling"];
        assert_eq!(is_copying, true, "kill {kill} came after the backfill");
    }
    pipeline.run_to_end(&flags).success();
    let commits = writers.stop();
    pipeline.run_to_end(&flags).success();

    // As a consumer that drops what the header shows to be a repeat.
    let (mut fold, mut newest) = (Fold::default(), (0, 0));
    for record in kafka.read(&name, Isolation::Committed) {
        let number = (record.stamp().transaction, record.stamp().sequence);
        assert!(number > newest || !exactly_once, "{number:?} is repeated");
        if number > newest {
            fold.add(&record.json());
            newest = number;
        }
    }
    match exactly_once {
        true => fold.assert_exact(&server, "t", COLUMNS),
        false => fold.assert_ends_as(&server, "t", COLUMNS),
    }
    println!(
        "{flavor:?}, GTIDs {has_gtids}, exactly-once {exactly_once}: {rows} rows, {commits} commits, \
         {kills} kills during the copy, {:.0?}",
        began.elapsed()
    );
}

#[test]
fn a_copy_folds_to_the_table_after_kills() {
    let kafka = Kafka::start_with(&["group.min.session.timeout.ms=1000"]);
    survive(&kafka, Flavor::Mysql57, false, false);
    survive(&kafka, Flavor::Mysql84, true, true);
    if std::env::var("BACKFILL_SERVERS").is_ok_and(|it| it == "all") {
        survive(&kafka, Flavor::Mysql57, true, true);
        survive(&kafka, Flavor::Mysql80, true, false);
        survive(&kafka, Flavor::Mysql9, false, true);
        survive(&kafka, Flavor::MariaDb, true, true);
    }
}
