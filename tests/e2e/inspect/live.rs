//! `inspect --source`, with the same server's files as the oracle.

use serde_json::json;

use super::{command, piped, start_server};
use crate::support::{Flavor, Server, Towpath, shop};

#[test]
fn mysql() {
    check(&start_server(Flavor::Mysql80));
}

#[test]
fn mariadb() {
    check(&start_server(Flavor::MariaDb));
}

fn check(server: &Server) {
    shop::create(server);
    server.sql("CREATE USER cdc IDENTIFIED BY 'pw'; GRANT REPLICATION SLAVE, REPLICATION CLIENT, SELECT ON *.* TO cdc");
    shop::purge(server);
    let (url, start) = (server.url_for("cdc:pw"), server.position());
    let live = |args: &[&str]| {
        Towpath::new(&["inspect"])
            .args(args)
            .args(&["--source", &url])
    };
    let pipeline = shop::pipeline(server);
    let mut running = pipeline.start(&[]);
    server.sql(
        "USE shop; INSERT INTO t VALUES (1, REPEAT('x', 300000)); FLUSH BINARY LOGS; CREATE TABLE v (a INT); INSERT INTO v VALUES (1);
         XA START 'x'; INSERT INTO t SET id = 2; XA END 'x'; XA PREPARE 'x'",
    );
    server.sql("FLUSH BINARY LOGS");
    crate::support::wait_until("the XA transaction to be detached", || {
        server.conn().try_sql("XA COMMIT 'x'").is_ok()
    });
    server.sql("FLUSH BINARY LOGS");
    let later = server.position();
    server.sql("USE shop; INSERT INTO v VALUES (2); ALTER TABLE v CHANGE a b INT; INSERT INTO v VALUES (3)");

    let index = [server.data_dir().join("binlog.index")];
    for task in ["sql", "stats"] {
        let of_files = command(&[task], &index).run().success();
        assert_eq!(live(&[task]).run().success().stdout(), of_files.stdout());
    }
    // The log does not define `t`, and the server no longer shows `v` as it was.
    assert_eq!(
        shop::ids(
            &live(&["rows", "--include", r"shop\.t"])
                .run()
                .success()
                .messages()
        ),
        [1, 2]
    );
    let rows = shop::rows(&live(&["rows", "--from", &later]).run().success().messages());
    assert_eq!(rows, [json!({"a": "2"}), json!({"b": "3"})]);
    let none = live(&["sql", "--from=time:2037-01-01T00:00:00Z"])
        .run()
        .success();
    assert_eq!(none.stdout(), "");

    shop::insert(server, [77]);
    running.wait_for_stdout(r#""id":"77""#);
    assert!(!running.stop().success().stderr.contains("retrying"));

    live(&["sql", "--from=binlog.000001:4"])
        .run()
        .exits_with(2, &["purged"]);
    live(&["sql", "--from=other.000001:4"])
        .run()
        .exits_with(2, &["not in the server's log"]);
    let refused = Towpath::new(&["inspect", "sql", "--source", &server.url_for("cdc:wrong")]);
    refused.run().exits_with(1, &["login refused"]);

    let by_variable = |url: &str| Towpath::new(&["inspect", "sql"]).env("TOWPATH_SOURCE", url);
    assert!(
        by_variable(&url)
            .run()
            .success()
            .stdout()
            .contains("CHANGE a b")
    );
    let file = server.data_dir().join(start.split(':').next().unwrap());
    let alone = command(&["sql"], &[&file]).run().success();
    assert_eq!(
        by_variable("no URL").arg(&file).run().success().stdout(),
        alone.stdout()
    );
    let of_pipe = piped(by_variable(&url), &file).success();
    assert!(of_pipe.stdout().contains("300000") && !of_pipe.stdout().contains("CHANGE a b"));
    live(&["sql"])
        .arg(&file)
        .run()
        .exits_with(0, &["--source is not read"]);
    command(&["sql"], &[&url])
        .run()
        .exits_with(2, &["a URL", "--source"]);
}
