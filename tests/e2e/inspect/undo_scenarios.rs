//! Every scenario is undone, one run of row changes at a time. Then the undo is undone, so that the scenario can go on.

use std::sync::LazyLock;

use fancy_regex::Regex;

use super::{command, undo, undo_cases};
use crate::scenarios::{Scenario, discover, is_scenario_database, reset};
use crate::support::replica::{Tables, read_tables};
use crate::support::{Connection, Flavor, Server, Towpath};

/// A debug build is slow to write its scripts.
const SLOW: &str = "row-over-16-mib";

/// The statements that can be among those that are undone.
static UNDOABLE: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "insert|update|delete|replace|begin$|commit|savepoint|rollback|release|xa|set session|flush";
    Regex::new(&format!("(?i)^({verbs})")).unwrap()
});

#[test]
fn mysql_5_7() {
    undo_all(Flavor::Mysql57, &["json", "zero", "charset", "geometry"]);
}

#[test]
fn mysql_8_0() {
    undo_all(Flavor::Mysql80, &["json-corner"]);
}

#[test]
fn mysql_8_4() {
    undo_all(Flavor::Mysql84, &[""]);
}

#[test]
fn mysql_9() {
    undo_all(Flavor::Mysql9, &["json", "vector"]);
}

#[test]
fn mariadb() {
    undo_all(Flavor::MariaDb, &[""]);
}

/// Runs the scenarios whose names contain one of the words, or all with `UNDO_ALL` set.
fn undo_all(flavor: Flavor, words: &[&str]) {
    let server = Server::start(flavor, flavor.gtid_options());
    undo_cases::check_all(&server);
    let is_chosen = |scenario: &&Scenario| {
        let is_named =
            words.iter().any(|word| scenario.name.contains(word)) && scenario.name != SLOW;
        scenario.servers.contains(&flavor) && (is_named || std::env::var_os("UNDO_ALL").is_some())
    };
    let (mut failures, mut undone) = (Vec::new(), 0);
    for scenario in discover().iter().filter(is_chosen) {
        // Names the scenario, should the harness itself panic.
        println!("{}", scenario.name);
        match scenario.with_globals(&server, || perform(scenario, &server)) {
            Ok(count) => undone += count,
            Err(failure) => failures.push(format!("{}: {failure}", scenario.name)),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(undone > 0);
}

/// Returns how many runs of changes were undone.
fn perform(scenario: &Scenario, server: &Server) -> Result<usize, String> {
    let (mut control, mut writer) = (server.conn(), server.conn());
    control.sql("FLUSH BINARY LOGS; SET time_zone = '+00:00'");
    let first_file = server.position();
    reset(&mut control);
    writer.sql("CREATE DATABASE sc; USE sc");
    let is_undoable = |sql: &String| UNDOABLE.is_match(sql).unwrap();
    let mut undone = 0;
    for run in (scenario.statements).chunk_by(|a, b| is_undoable(a) == is_undoable(b)) {
        if !is_undoable(&run[0]) {
            run.iter().for_each(|sql| writer.sql(sql));
            continue;
        }
        let (start, before) = (server.position(), tables(&mut control));
        run.iter().for_each(|sql| writer.sql(sql));
        let (until, after) = (server.position(), tables(&mut control));
        let triggers = drop_triggers(&mut control);
        let end = server.position();
        let of_files = |from: &str| from_files(server, &first_file, from);
        // A server is slower to ask, so it is asked once for each scenario.
        let first = match undone {
            0 => undo::from_server(server, &start),
            _ => of_files(&start),
        };
        let step = |command: Towpath, expected: &Tables, control: &mut Connection| {
            undo::try_apply(server, command)?;
            let (found, sql) = (tables(control), &run[0]);
            (found == *expected).then_some(()).ok_or_else(|| {
                format!(
                    "from `{sql:.70}` on: {:.1500}, not {:.1500}",
                    format!("{found:?}"),
                    format!("{expected:?}")
                )
            })
        };
        step(first.args(&["--until", &until]), &before, &mut control)?;
        step(of_files(&end), &after, &mut control)?;
        triggers.iter().for_each(|sql| writer.sql(sql));
        undone += usize::from(before != after);
    }
    Ok(undone)
}

fn from_files(server: &Server, first_file: &str, from: &str) -> Towpath {
    let files = server.rows("SHOW BINARY LOGS").into_iter();
    let files = files.skip_while(|file| !first_file.starts_with(&file[0]));
    let paths = Vec::from_iter(files.map(|file| server.data_dir().join(&file[0])));
    command(&["undo", "--from", from], &paths)
}

fn tables(control: &mut Connection) -> Tables {
    let mut tables = read_tables(control, is_scenario_database);
    // Its first column is the start of a row's version, which only the server can set.
    if let Some(rows) = tables.get_mut("sc.rate") {
        rows.iter_mut().for_each(|row| row[0].clear());
        rows.sort();
    }
    tables
}

/// As the script's warning advises. Returns their definitions.
fn drop_triggers(control: &mut Connection) -> Vec<String> {
    let triggers = control.rows("SHOW TRIGGERS FROM sc").into_iter();
    let drop = |trigger: Vec<String>| {
        let shown = control.rows(&format!("SHOW CREATE TRIGGER sc.{}", trigger[0]));
        control.sql(&format!("DROP TRIGGER sc.{}", trigger[0]));
        shown[0][2].clone()
    };
    triggers.map(drop).collect()
}
