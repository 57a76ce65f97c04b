//! Writes while a table is being copied.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::fold::{COLUMNS, Fold};
use super::writers::Writers;
use super::{IN_PARALLEL, SLOWLY, finish, fresh, numbers, start_copying, table};
use crate::support::{Flavor, Server, shop};

const ROWS: usize = 1000;

fn copy_under_writes(server: &Server, setup: &str) -> Fold {
    let pipeline = fresh(server, &table("t", ROWS));
    let writers = Writers::start(server, ROWS, setup);
    let mut running = pipeline.start(&["--backfill", IN_PARALLEL, "--backfill-chunk-size=1kB"]);
    running.wait_for_stderr("rows of b.t");
    writers.stop();
    let log = running.stderr();
    assert!(!log.contains("have missed"), "{log}");
    Fold::of("t", &finish(&pipeline, running))
}

pub fn rows_are_exact_under_heavy_writes(server: &Server) {
    // With the delay some commit is under way at almost any moment.
    let delay = |micros| {
        if server.flavor() != Flavor::MariaDb {
            server.sql(&format!(
                "SET GLOBAL binlog_group_commit_sync_delay = {micros}"
            ));
        }
    };
    delay(2000);
    copy_under_writes(server, "").assert_exact(server, "t", COLUMNS);
    delay(0);
}

/// The log shows a row that changes its key only in part.
pub fn partial_images_lose_no_column(server: &Server) {
    let fold = copy_under_writes(server, "SET binlog_row_image = MINIMAL");
    fold.assert_ends_as(server, "t", COLUMNS);
}

/// An event makes the commit, as MySQL 5.7 shows its worker as asleep.
pub fn a_commit_that_is_logged_but_not_visible_is_awaited(server: &Server) {
    let pipeline = fresh(server, &table("t", 3));
    server.sql(
        "SET GLOBAL event_scheduler = OFF; CREATE EVENT b.e ON SCHEDULE AT NOW() + INTERVAL 1 SECOND
         ON COMPLETION PRESERVE DO UPDATE b.t SET v = 1 WHERE id = 2",
    );
    let mut running = pipeline.start(&[]);
    let (held, mut control) = (server.hold_commits(), server.conn());
    // Without GTIDs, this keeps the count of commits above zero, as on a busy server.
    if server.flavor() != Flavor::MariaDb && server.gtids().is_empty() {
        control.sql("SET gtid_next = 'ANONYMOUS'");
    }
    server.sql("SET GLOBAL event_scheduler = ON");
    running.wait_for_stdout("UPDATE");
    assert_eq!(control.value("SELECT v FROM b.t WHERE id = 2"), "0");

    pipeline.command(&["backfill", "b.t"]).run().success();
    let mut own = 0;
    let mut others_questions = || {
        own += 1;
        let all = &control.rows("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1];
        all.parse::<i64>().expect("a count") - own
    };
    let before = others_questions();
    running.wait_until("the copy to wait, or to go wrong", |running| {
        others_questions() > before + 60 || running.stdout().contains("INSERT")
    });
    drop(held);
    Fold::of("t", &finish(&pipeline, running)).assert_exact(server, "t", COLUMNS);
}

/// Neither a prepared transaction nor a new file is a commit to wait for.
pub fn a_prepared_transaction_comes_after_the_copy(server: &Server) {
    let pipeline = fresh(server, &table("t", 3));
    pipeline.run_to_end(&[]).success();
    let mut session = server.conn();
    session.sql("XA START 'p'; UPDATE b.t SET v = 1 WHERE id = 2; XA END 'p'; XA PREPARE 'p'");
    let mut messages = pipeline.run_to_end(&["--backfill"]).success().messages();
    server.sql("FLUSH BINARY LOGS");
    pipeline.run_to_end(&[]).success();
    pipeline.command(&["backfill", "b.t"]).run().success();
    messages.extend(pipeline.run_to_end(&[]).success().messages());
    session.sql("XA COMMIT 'p'");
    messages.extend(pipeline.run_to_end(&[]).success().messages());
    assert_eq!(shop::ids(&messages), [1, 2, 3, 1, 2, 3, 2]);
    Fold::of("t", &messages).assert_exact(server, "t", COLUMNS);
}

pub fn a_table_without_a_key_loses_nothing(server: &Server) {
    let setup = format!(
        "CREATE TABLE t (id INT, u INT UNIQUE); INSERT INTO t (id) SELECT n DIV 2 FROM {}",
        numbers(ROWS)
    );
    let small_chunks = ["--backfill", "--backfill-chunk-size=1kB"];
    let at_rest = fresh(server, &setup).run_to_end(&small_chunks).success();
    let mut ids = shop::ids(&at_rest.messages());
    ids.sort();
    assert!(ids.into_iter().eq((1..=ROWS as u32).map(|n| n / 2)));

    let (pipeline, stops) = (fresh(server, &setup), AtomicBool::new(false));
    let mut session = server.conn();
    let messages = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for id in (0..ROWS / 2)
                .rev()
                .take_while(|_| !stops.load(Ordering::Relaxed))
            {
                session.sql(&format!("UPDATE b.t SET id = id + {ROWS} WHERE id = {id}"));
            }
        });
        let mut running = pipeline.start(&small_chunks);
        running.wait_for_stderr("rows of b.t");
        stops.store(true, Ordering::Relaxed);
        writer.join().expect("the writer");
        finish(&pipeline, running)
    });
    Fold::of("t", &messages).assert_ends_as(server, "(SELECT DISTINCT id FROM b.t) t", &["id"]);
}

/// The read of a table without a key ends with ROLLBACK, which must not begin a snapshot for the next table.
pub fn chained_transactions_leave_no_old_snapshot(server: &Server) {
    let setup = format!(
        "CREATE TABLE a (id INT); INSERT INTO a VALUES (1); {}",
        table("t", 400)
    );
    let pipeline = fresh(server, &setup);
    let mut session = server.conn();
    session.sql("SET GLOBAL completion_type = CHAIN");
    let mut running = pipeline.start(&["--backfill", SLOWLY]);
    running.wait_for_stdout("row 1");
    session.sql("UPDATE b.t SET v = 1 WHERE id = 399");
    running.wait_for_stderr("rows of b.t");
    session.sql("SET GLOBAL completion_type = NO_CHAIN");
    Fold::of("t", &finish(&pipeline, running)).assert_exact(server, "t", COLUMNS);
}

pub fn a_table_without_a_key_is_sent_once_and_never_locked(server: &Server) {
    let setup = format!(
        "CREATE TABLE t (id INT); INSERT INTO t SELECT n FROM {}",
        numbers(400)
    );
    let pipeline = fresh(server, &setup);
    let mut running = start_copying(&pipeline);
    server.sql("CREATE DATABASE IF NOT EXISTS b; CREATE TABLE IF NOT EXISTS b.t (id INT)");
    running.wait_for_stderr("rows of b.t");
    let messages = finish(&pipeline, running);
    assert_eq!(shop::ids(&messages).len(), 400);
    assert!(
        messages.len() >= 8,
        "the rate allows at most 50 rows at a time"
    );

    let pipeline = fresh(server, &format!("{setup}; ALTER TABLE t ENGINE = MyISAM"));
    let in_chunks = pipeline.run_to_end(&["--backfill", "--backfill-chunk-size=1kB"]);
    in_chunks.exits_with(1, &["cannot copy b.t", "hold up every write"]);
    assert_eq!(
        shop::ids(&pipeline.run_to_end(&[]).success().messages()).len(),
        400
    );
}
