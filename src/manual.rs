//! Generates the manual's references of settings and of error codes, and tests that they are up to date.
//!
//! `UPDATE_DOCS=1 cargo test --lib manual` writes them again.

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::{Key, Kind, keys};
use crate::error_code::TABLE;

const COMMAND: &str = "UPDATE_DOCS=1 cargo test --lib manual";

const SETTINGS_INTRODUCTION: &str = "\
# Settings

Each setting is a key in the TOML file, a flag and a variable. [Configuration](configuration.md) says which one wins, and
how to write lists, sizes, durations and times. A secret has no flag, because other users can see a command line.

The file can also have the sections [`[kafka]`](configuration.md#kafka), [`[[table]]`](routing.md),
[`[[transform]]`](transforms.md) and [`[[merge]]`](merging.md).
";

const ERRORS_INTRODUCTION: &str = "\
# Error codes

Each error has a code, such as `TP2002`. Messages can change between releases, but a code keeps its meaning, so use codes
in alerts and scripts. The message has the details: the table, the position, and often the exact command.

| Where | The code is |
|---|---|
| The terminal, text logs and `towpath status` | Before the message |
| JSON logs | `code` |
| `towpath status --json` and `/status` | `last_error.code` |
| `towpath check` | After the subject of a `WARN` or a `FAIL`; `code` with `--json` |

If there is no error and something is still wrong, see [Troubleshooting](troubleshooting.md).
";

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

fn assert_up_to_date(file: &str, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path(file), text).unwrap();
    }
    let is_same = fs::read_to_string(path(file)).is_ok_and(|found| found == text);
    assert!(is_same, "{file} is out of date; run `{COMMAND}`");
}

fn page(source: &str, introduction: &str) -> String {
    format!("<!-- Generated from {source} by `{COMMAND}`. -->\n{introduction}")
}

fn row(cells: [&str; 3]) -> String {
    format!(
        "| {} |\n",
        cells.map(|it| it.replace('|', r"\|")).join(" | ")
    )
}

fn section(heading: &str, columns: [&str; 3]) -> String {
    format!("\n## {heading}\n\n{}|---|---|---|\n", row(columns))
}

fn setting_row(key: &Key) -> String {
    let flag = match key.kind {
        Kind::Text(value) => format!("`--{} {value}`<br>", key.flag()),
        Kind::List(value) => format!("`--{} {value}` (a list)<br>", key.flag()),
        Kind::Switch => format!("`--{}`<br>", key.flag()),
        Kind::Secret => String::new(),
    };
    let default = match key.shown_default {
        Some(words) if words.contains(' ') => words.into(),
        Some(value) => format!("`{value}`"),
        None if key.kind == Kind::Switch => "`false`".into(),
        None => String::new(),
    };
    row([
        &format!("`{}`<br>{flag}`{}`", key.name(), key.variable()),
        &default,
        &format!("{}.{}", key.summary(), key.doc[1..].concat()),
    ])
}

#[test]
fn the_settings_page_is_up_to_date() {
    let mut text = page("src/config/keys.rs", SETTINGS_INTRODUCTION);
    for group in keys::ALL.chunk_by(|a, b| a.heading == b.heading) {
        let columns = ["Key, flag and variable", "Default", "Meaning"];
        text += &section(group[0].heading, columns);
        text.extend(group.iter().map(|key| setting_row(key)));
    }
    assert_up_to_date("docs/settings.md", &text);
}

#[test]
fn the_errors_page_is_up_to_date() {
    let mut text = page("src/error_code/table.rs", ERRORS_INTRODUCTION);
    for (heading, codes) in TABLE {
        text += &section(heading, ["Code", "Meaning", "What to do"]);
        for (code, meaning, remedy) in *codes {
            text += &row([&code.to_string(), meaning, remedy]);
        }
    }
    assert_up_to_date("docs/errors.md", &text);
}

/// The fixture only grows. A code that is no longer used stays in it, so that its number is not given out again.
#[test]
fn no_code_is_renumbered_or_used_again() {
    const FILE: &str = "tests/fixtures/error-codes.txt";
    let pinned = fs::read_to_string(path(FILE)).unwrap();
    let mut lines = Vec::from_iter(pinned.lines().map(String::from));
    for (code, ..) in TABLE.iter().flat_map(|(_, codes)| *codes) {
        let (number, name) = (format!("{code} "), format!(" {code:?}"));
        let line = format!("{code} {code:?}");
        let mut earlier = pinned.lines();
        match earlier.find(|it| it.starts_with(&number) || it.ends_with(&name)) {
            Some(earlier) => assert_eq!(earlier, line, "a code must keep its number"),
            None => lines.push(line),
        }
    }
    lines.sort();
    assert_up_to_date(FILE, &(lines.join("\n") + "\n"));
}
