//! Prints undo scripts, and runs them.

use std::io::{Seek, Write};

use crate::support::{Server, Towpath};

pub fn from_server(server: &Server, from: &str) -> Towpath {
    Towpath::new(&["inspect", "undo", "--source", &server.url(), "--from", from])
}

/// Fails unless every statement changes its row.
pub fn try_apply(server: &Server, command: Towpath) -> Result<(), String> {
    let finished = command.run();
    let script = finished.stdout();
    if !finished.status.success() {
        return Err(finished.stderr);
    } else if script.is_empty() {
        return Ok(());
    }
    let rows = server.conn().try_bytes(script);
    let mut rows = rows
        .map_err(|error| format!("{error} in {script:.3000}"))?
        .into_iter();
    // Each is a total, with the number of statements that changed no row.
    match rows.all(|row| row[1].as_deref() == Some(b"0")) {
        true => Ok(()),
        false => Err(format!("a statement changed no row in {script:.3000}")),
    }
}

/// Runs it as the script says, in a client whose own settings do not suit it. Returns the rows that the client prints.
#[track_caller]
pub fn run_in_client(server: &Server, script: &str) -> Vec<String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(script.as_bytes()).unwrap();
    file.rewind().unwrap();
    let mut client = server.tool("mysql");
    client.args([
        "--no-defaults",
        "-h127.0.0.1",
        "-uroot",
        "-N",
        &format!("-P{}", server.port()),
    ]);
    client.args([
        "--default-character-set=latin1",
        "--max-allowed-packet=1G",
        "--init-command=SET sql_mode = 'TRADITIONAL,ANSI,NO_BACKSLASH_ESCAPES', time_zone = '+05:00', sql_safe_updates = 1",
    ]);
    let output = client.stdin(file).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log:.1000} in {script:.3000}");
    let printed = String::from_utf8_lossy(&output.stdout);
    printed.lines().map(Into::into).collect()
}
