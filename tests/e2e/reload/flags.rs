//! A flag takes effect, or a warning says that it does not.

use crate::support::*;

#[test]
fn a_flag_is_used_or_named() {
    let server = shop::server(Flavor::MariaDb, &[]);
    server.sql("USE shop; INSERT INTO t SELECT seq, '' FROM seq_1_to_5000");
    let pipeline = shop::pipeline(&server);
    let unused = |args: &[&str]| {
        let log = pipeline.command(args).run().success().stderr;
        let warnings = log.lines().filter(|line| line.contains("TP1011"));
        let words =
            warnings.flat_map(|line| line.split_once(" no effect").unwrap().0.split([' ', ',']));
        Vec::from_iter(words.filter(|word| word.starts_with("--"))).join(" ")
    };
    for (args, wanted) in [
        (
            &["run", "--until=end", "--file-retention=1d", "--canal-gtid"][..],
            "--file-retention",
        ),
        (
            &["check", "--verify-wait=1s", "--maxwell-nulls"],
            "--verify-wait --maxwell-nulls",
        ),
        (
            &[
                "replay",
                "--from=latest",
                "--backfill",
                "--listen=127.0.0.1:0",
            ],
            "--listen --backfill",
        ),
        (&["position", "set", "latest", "--until=end"], "--until"),
        (&["status", "--format=canal-json"], "--format"),
        (
            &["backfill", "--cancel", "--backfill-rate=5"],
            "--backfill-rate",
        ),
    ] {
        assert_eq!(unused(args), wanted, "{args:?}");
    }

    let shared = ["--format=canal-json", "--backfill-rate=1"];
    let mut running = pipeline.start(&shared);
    for command in ["status", "pause", "resume", "reload"] {
        assert_eq!(unused(&[&[command], &shared[..]].concat()), "", "{command}");
        // There is no warning if a busy pipeline is slow to answer.
        wait_until(command, || {
            unused(&[command, "--include=a.b"]) == "--include"
        });
    }
    // At the first rate, the copy would outlast the test.
    let faster = [
        "backfill",
        "shop.t",
        "--backfill-rate=1000000",
        "--backfill-connections=9",
    ];
    wait_until("the warning", || {
        unused(&faster) == "--backfill-connections"
    });
    running.wait_for_stdout(r#""id":"5000""#);
    running.stop().success();
}
