//! What people type is taken if it has one meaning. Otherwise the error names the cause, with its code.

use std::fs;
use std::path::Path;

use crate::support::{Flavor, Towpath, shop};

const SOURCE: &str = "--source=mysql://u@127.0.0.1:1";

/// A command in `directory`, with `home` in it as the home directory.
fn towpath(directory: &Path, line: &str) -> Towpath {
    let command = Towpath::new(&Vec::from_iter(line.split(' ')));
    command
        .current_dir(directory)
        .env("HOME", directory.join("home"))
}

#[test]
fn other_spellings_run_a_pipeline_and_its_errors_have_codes() {
    let server = shop::server(Flavor::MariaDb, &[]);
    shop::insert(&server, [1]);
    let directory = tempfile::tempdir().unwrap();
    let (root, port) = (directory.path(), server.port());
    let file = format!(
        "Source = 'jdbc:mariadb://127.0.0.1:{port}/?user=root'\nSTATE-DIR = '~/state'\nlegacy_output = 'off'\n\
         [[table]]\nmatch = 'shop.t'\ndrop_columns = 'note'\noperations = 'INSERT'"
    );
    fs::create_dir(root.join("home")).unwrap();
    fs::write(root.join("home/shop.toml"), file).unwrap();
    let command = |line: &str| towpath(root, &format!("{line} --config=~/shop.toml"));

    let line = "run --from -1d --until END --time_zone -3 --no-gtid --delivery AT_LEAST_ONCE";
    let run = command(line)
        .env("TOWPATH_FORMAT", "\"Canal_JSON\" ")
        .run()
        .success();
    assert_eq!(shop::ids(&run.messages()), [1]);
    assert!(!run.stdout().contains(r#""note":"#), "{}", run.stdout());
    assert!(root.join("home/state/checkpoint.json").exists());
    command("position set -1d").run().success();
    let run = command("run --until now").run().success();
    assert_eq!(shop::ids(&run.messages()), [1]);

    // The first release took `~` literally, and such a directory must stay in use.
    fs::rename(root.join("home"), root.join("~")).unwrap();
    let status = command("status --json").run().success().json();
    assert_eq!(status["position"], server.position());

    let listed = command(r"check --include shop.t,shop\.u").run();
    for phrase in [
        "WARN  filters (TP3008)",
        r#""shop.t,shop\.u" matches no"#,
        r"write 'shop.t|shop\.u'",
    ] {
        assert!(listed.stdout().contains(phrase), "{}", listed.stdout());
    }

    let refused = format!("--source mysql://root:wrong@127.0.0.1:{port}");
    let run = command(&format!("run --log-format json {refused}")).run();
    run.exits_with(
        1,
        &[r#"{"code":"TP2002","level":"error","message":"login refused"#],
    );
    let status = command("status --json").run().success().json();
    assert_eq!(status["last_error"]["code"], "TP2002");
    assert!(
        status["last_error"]["message"]
            .as_str()
            .unwrap()
            .starts_with("login refused")
    );
    let check = command(&format!("check --json {refused}")).run();
    assert!(
        check.stdout().contains(r#""code":"TP2002""#),
        "{}",
        check.stdout()
    );
    check.exits_with(1, &["ERROR TP1111: not ready"]);
}

#[test]
fn a_mistake_is_named_with_its_cause() {
    let directory = tempfile::tempdir().unwrap();
    let refuses = |flags: &str, file: &str, phrases: &[&str]| {
        fs::write(directory.path().join("a.toml"), file).unwrap();
        let line = format!("check {SOURCE} --config a.toml {flags}");
        towpath(directory.path(), line.trim())
            .run()
            .exits_with(2, phrases);
    };
    for (flags, code, cause) in [
        ("--gtid false", "TP1001", "--gtid=false"),
        ("--sorce x", "TP1001", "--source"),
        (
            "--source-password=x",
            "TP1001",
            "set TOWPATH_SOURCE_PASSWORD",
        ),
        ("--from 2030-01-31T08:00:00", "TP1003", "has no time zone"),
        ("--topic {db}", "TP1003", "write {database}"),
        (r"--include (a\.b", "TP1003", r#""(a\.b" is not"#),
        ("--include *.orders", "TP1003", "write '.*.orders'"),
        (
            "--sink kafka://127.0.0.1:1/orders",
            "TP1003",
            "set the topic with topic",
        ),
        (
            "--sink SASL_SSL://127.0.0.1:1",
            "TP1003",
            "security.protocol",
        ),
        (
            "--standby mysql://u:p@127.0.0.1:2",
            "TP1003",
            "write only HOST[:PORT]",
        ),
        (
            "--skip-transactions a.1:4,a.1:9",
            "TP1003",
            "give each by itself",
        ),
    ] {
        refuses(flags, "", &[code, cause]);
    }
    for (file, cause) in [
        (
            "[kafka]\nlinger.ms = 5\ninclude = ['a']",
            "include in a.toml is below [kafka]",
        ),
        (
            "[[table]]\nmatch = 'a'\nsink = 'stdout'",
            "is below [[table]]",
        ),
        (
            "[[transform]]\ntype = 'FLATTEN'\nname = 'a'",
            "name is below [[transform]]",
        ),
        ("drop_columns = ['a']", "below a [[table]] line"),
        ("sasl.username = 'a'", "below a [kafka] line"),
        ("[pipeline]\nname = 'a'", "is not a section"),
        ("name = 'a'\rgtid = true", "line ends"),
        ("name: a", "key = 'value'"),
        ("name = “a”", "curly quotes"),
        ("name = 'a'\nname = 'b'", "each key"),
    ] {
        refuses("", file, &[cause]);
    }
}

#[test]
fn a_url_is_not_echoed_from_any_flag_or_argument() {
    const URL: &str = "mysql://u:s3cret@127.0.0.1:1/shop";
    let directory = tempfile::tempdir().unwrap();
    let help = Towpath::new(&["run", "--help"]).run().success();
    let flags = help
        .stdout()
        .lines()
        .filter_map(|line| line.strip_prefix("      --"));
    let flags = flags.map(|line| line.split([' ', '[']).next().unwrap());
    // A command's arguments may be URLs, and are never printed.
    let flags = flags.filter(|flag| !flag.ends_with("-command"));
    let mut lines = Vec::from_iter(flags.map(|flag| format!("check {SOURCE} --{flag}={URL}")));
    assert!(lines.len() > 100);
    let commands = [
        "backfill",
        "verify",
        "retire",
        "position set",
        "replay --server",
        "import canal",
        "import maxwell",
        "import debezium a --worker",
        "inspect rows --schema",
        "completions",
        "help",
    ];
    lines.extend(commands.map(|command| format!("{command} {URL}")));
    fs::write(
        directory.path().join("a.toml"),
        format!("[[table]]\nmatch = '{URL}'"),
    )
    .unwrap();
    lines.push(format!("check {SOURCE} --config a.toml"));
    lines.push(format!("check {SOURCE} --sink file:{URL}"));
    for line in lines {
        let finished = towpath(directory.path(), &line).run();
        let output = format!("{}{}", finished.stdout(), finished.stderr);
        assert!(
            !finished.status.success() && !output.contains("s3cret"),
            "{line}: {output}"
        );
    }
}
