//! Filters on a file sink's archive, in each format that needs no registry.

use crate::support::{Flavor, Pipeline, Towpath, shop};

#[test]
fn an_archive_is_filtered_by_what_its_messages_say() {
    let server = shop::server(Flavor::MariaDb, &[]);
    server.sql("CREATE TABLE shop.other LIKE shop.t");
    let start = server.position();
    server.sql(
        "SET timestamp = 1900000000; BEGIN; INSERT INTO shop.t VALUES (1, 'first'); INSERT INTO shop.other VALUES (1, 'second'); COMMIT",
    );
    let (middle, gtid) = (server.position(), server.value("SELECT @@gtid_binlog_pos"));
    server.sql("SET timestamp = 1900000060; INSERT INTO shop.t VALUES (2, 'third')");
    let (time, after_gtid) = ("time:2030-03-17T17:47:00Z", format!("gtid:{gtid}"));
    for (format, has_places) in [
        ("canal-json", false),
        ("canal-proto", true),
        ("drainer-proto", false),
        ("debezium-json", true),
        ("maxwell-json", true),
    ] {
        let archive = tempfile::tempdir().unwrap();
        let sink = format!("--sink=file:{}", archive.path().display());
        let places = ["--maxwell-fields=position,gtid", "--canal-gtid"];
        let run = [
            &sink, "--from", &start, "--format", format, places[0], places[1],
        ];
        Pipeline::new(&server.url()).run_to_end(&run).success();
        let inspect = |args: &[&str]| {
            Towpath::new(&["inspect", "rows"])
                .arg(archive.path())
                .args(args)
                .run()
        };
        let check = |args: &[&str], expected: &[&str]| {
            let finished = inspect(args).success();
            let notes = ["first", "second", "third"].into_iter();
            let found =
                Vec::from_iter(notes.filter(|it| finished.stdout().contains(&format!("\"{it}\""))));
            assert_eq!(found, expected, "{format} {args:?}");
        };
        check(&["--include", r"shop\.t"], &["first", "third"]);
        check(&["--from", time], &["third"]);
        check(&["--until", time, "--exclude", r"shop\.t"], &["second"]);
        for (args, expected) in [
            (["--from", &middle], &["third"][..]),
            (["--until", &middle], &["first", "second"]),
            (["--gtids", &gtid], &["first", "second"]),
            (["--from", &after_gtid], &["third"]),
        ] {
            match has_places {
                true => check(&args, expected),
                false => assert_eq!(inspect(&args).exits_with(2, &["do not have"]).stdout(), ""),
            }
        }
    }
}
