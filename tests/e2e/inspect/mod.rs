//! `towpath inspect` on the files of real servers, with their own mysqlbinlog as the oracle.

mod agreement;
mod archive;
mod files;
mod live;
mod mysqlbinlog;
mod names;
mod undo;
mod undo_cases;
mod undo_scenarios;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Finished, Flavor, Server, Towpath};

fn start_server(flavor: Flavor) -> Server {
    let logs_statements = "--loose-binlog-rows-query-log-events=ON";
    Server::start(
        flavor,
        &[flavor.gtid_options(), &[logs_statements]].concat(),
    )
}

fn command(args: &[&str], paths: &[impl AsRef<Path>]) -> Towpath {
    let command = Towpath::new(&["inspect"]).args(args);
    (paths.iter()).fold(command, |command, path| command.arg(path.as_ref()))
}

#[track_caller]
fn inspect(args: &[&str], paths: &[impl AsRef<Path>]) -> Finished {
    command(args, paths).run()
}

/// Through a pipe, which cannot be read twice.
#[track_caller]
fn piped(command: Towpath, file: &Path) -> Finished {
    let mut cat = Command::new("cat")
        .arg(file)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let finished = command.stdin(cat.stdout.take().unwrap()).run();
    cat.wait().unwrap();
    finished
}

/// Runs `sql` into a file of its own.
#[track_caller]
fn log_of(server: &Server, sql: &str) -> PathBuf {
    server.sql("FLUSH BINARY LOGS");
    let position = server.position();
    server.sql(sql);
    server.sql("FLUSH BINARY LOGS");
    server.data_dir().join(position.split(':').next().unwrap())
}

#[track_caller]
fn statements(finished: Finished) -> Vec<String> {
    let lines = finished.success().messages().into_iter();
    lines.map(|line| text(&line["sql"])).collect()
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().expect("text").to_owned()
}
