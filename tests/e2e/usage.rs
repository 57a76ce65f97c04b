//! Bad settings and bad state.

use std::fs;
use std::path::Path;

use crate::support::{Flavor, Pipeline, Towpath, shop};

#[test]
fn bad_settings_exit_2_before_connecting_and_show_no_password() {
    let cases: [(&[&str], &str); 13] = [
        (&["--sorce", "x"], "--source"),
        (&["--format", "avro"], "canal-json"),
        (&["--sink", "kafka:9092"], "kafka://HOST:PORT"),
        (&["--from", "binlog.000001"], "FILE:OFFSET"),
        (&["--until", "time:yesterday"], "RFC 3339"),
        (&["--include", "(shop"], "(shop"),
        (&["--name", "../up"], "--name"),
        (&["--topic", "{schema}"], "{database}"),
        (&["--config", "absent.toml"], "absent.toml"),
        (&["--source", "mysql://u:s3cret@db:port"], "port"),
        (&["mysql://u:s3cret@db"], "unexpected argument"),
        (
            &[
                "--sink",
                "kafka://127.0.0.1:1",
                "--kafka-property",
                "sasl.pasword=s3cret",
            ],
            "sasl.pasword",
        ),
        (
            &[
                "--sink",
                "kafka://127.0.0.1:1",
                "--kafka-property",
                "acks=1",
            ],
            "acks cannot be changed",
        ),
    ];
    for (args, phrase) in cases {
        let finished = Towpath::new(&["run", "--source", "mysql://u:s3cret@127.0.0.1:1"])
            .args(args)
            .run()
            .exits_with(2, &[phrase]);
        assert!(!finished.stderr.contains("s3cret"), "{}", finished.stderr);
    }
    Towpath::new(&["run"])
        .run()
        .exits_with(2, &["no source is given"]);
    Towpath::new(&["status"])
        .run()
        .exits_with(1, &["no saved state"]);
}

#[test]
fn a_file_with_a_bom_and_crlf_runs_a_pipeline() {
    let server = shop::server(Flavor::Mysql84, &[]);
    shop::insert(&server, [1]);
    let directory = tempfile::tempdir().unwrap();
    let config = format!(
        "\u{feff}name = 'shop'\r\nsource = '{}'\r\nfrom = 'earliest'\r\ninclude = ['shop\\..*']\r\n",
        server.url()
    );
    fs::write(directory.path().join("shop.toml"), config).unwrap();
    let command = |args: &[&str]| {
        Towpath::new(args)
            .args(&["--config", "shop.toml"])
            .current_dir(&directory)
    };
    assert_eq!(
        shop::ids(
            &command(&["run"])
                .env("TOWPATH_UNTIL", "end")
                .run()
                .success()
                .messages()
        ),
        [1]
    );
    assert_eq!(
        command(&["status", "--json"]).run().success().json()["position"],
        server.position()
    );
    assert!(
        directory
            .path()
            .join("towpath-state/shop/checkpoint.json")
            .exists()
    );
}

#[test]
fn damaged_state_stops_and_is_left_as_it_is() {
    let server = shop::server(Flavor::Mysql84, &[]);
    let pipeline = shop::pipeline(&server);
    shop::insert(&server, [1]);
    let checkpoint = pipeline.state_dir().join("checkpoint.json");
    let chunk = fs::read_dir(pipeline.state_dir().join("catalog"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let (saved, catalog) = (
        fs::read_to_string(&checkpoint).unwrap(),
        fs::read_to_string(&chunk).unwrap(),
    );
    let cases = [
        (&checkpoint, Some(String::new()), "damaged"),
        (
            &checkpoint,
            Some(saved[..saved.len() / 2].into()),
            "damaged",
        ),
        (
            &checkpoint,
            Some(saved.replace("binlog.000001", "binlog.000002")),
            "checksum",
        ),
        (
            &checkpoint,
            Some(saved.replace(r#""version": 2"#, r#""version": 99"#)),
            "newer towpath",
        ),
        (&checkpoint, None, "missing"),
        (
            &chunk,
            Some(catalog.replace("note", "nose")),
            "does not match its hash",
        ),
        (&chunk, None, "missing"),
    ];
    for (path, content, phrase) in cases {
        let intact = fs::read(path).unwrap();
        content
            .as_ref()
            .map_or_else(|| fs::remove_file(path), |content| fs::write(path, content))
            .unwrap();
        pipeline.run_to_end(&[]).exits_with(1, &[phrase]);
        assert_eq!(fs::read_to_string(path).ok(), content);
        fs::write(path, intact).unwrap();
    }
    assert_eq!(
        shop::ids(&pipeline.run_to_end(&[]).success().messages()),
        [1]
    );
}

#[test]
fn a_state_directory_serves_one_process() {
    let server = shop::server(Flavor::Mysql84, &[]);
    let pipeline = Pipeline::new(&server.url());
    let mut first = pipeline.start(&[]);
    pipeline
        .run_to_end(&[])
        .exits_with(1, &["in use by another towpath"]);
    shop::insert(&server, [1]);
    first.wait_for_stdout(r#""id":"1""#);
}

#[test]
fn the_example_loads() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("deploy/towpath.toml");
    Towpath::new(&["status", "--state-dir", "absent", "--config"])
        .arg(example)
        .run()
        .exits_with(1, &["no saved state"]);
}
