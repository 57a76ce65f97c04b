//! Passwords are planted in every setting that takes one, and looked for in all that towpath prints, serves or stores.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::admin::{Http, LISTEN};
use crate::support::{
    Finished, Flavor, Isolation, Running, SecureKafka, Towpath, ZooKeeper, shop, wait_until,
};

/// A part of every secret here, the same whether or not it is percent-encoded.
const MARK: &str = "s3cret";

const DEBEZIUM: &str = r#"{
    "connector.class": "MySqlConnector", "topic.prefix": "p", "database.hostname": "db", "database.user": "u",
    "database.password": "s3cret", "database.ssl.keystore.password": "s3cret",
    "column.mask.hash.v2.SHA-256.with.salt.s3cret": "shop.t.note",
    "producer.override.sasl.jaas.config": "M required username=\"u\" password=\"s3cret\";",
    "key.converter": "AvroConverter", "key.converter.schema.registry.url": "http://u:s3cret@registry",
    "value.converter": "AvroConverter", "value.converter.schema.registry.url": "http://registry",
    "value.converter.basic.auth.user.info": "u:s3cret", "value.converter.bearer.auth.token": "s3cret"
}"#;

/// What to give each command, so that it gets as far as it can.
const COMMANDS: &[&[&str]] = &[
    &["run", "--until=end"],
    &["replay", "--from=earliest", "--until=end"],
    &["check"],
    &["check", "--json"],
    &["status"],
    &["status", "--json"],
    &["backfill", "--all"],
    &["verify"],
    &["pause"],
    &["resume"],
    &["reload"],
    &["restart"],
    &["retire", "a"],
    &["position", "set", "latest"],
    &["backfill", "--cancel"],
    &["import", "canal", "canal", "--time-zone=UTC"],
    &[
        "import",
        "debezium",
        "connector.json",
        "--offsets=offsets.json",
        "--dry-run",
    ],
    &["import", "debezium", "unknown.properties", "--dry-run"],
    &["import", "maxwell", "maxwell.properties", "--dry-run"],
    &["inspect", "rows", "out/archive"],
    &["inspect", "undo", "--from=earliest"],
    &["inspect", "sql", "mysql://u:s3cret@127.0.0.1:1"],
    &["tail", "--until=end", "--timeout=1s"],
];

#[track_caller]
fn assert_clean(place: impl std::fmt::Debug, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let line = text.lines().find(|line| line.contains(MARK));
    assert!(line.is_none(), "{place:?} has {line:?}");
}

#[track_caller]
fn assert_silent(place: impl std::fmt::Debug, finished: &Finished) {
    assert_clean(&place, &finished.stdout_bytes);
    assert_clean(&place, finished.stderr.as_bytes());
    assert!(
        matches!(finished.status.code(), Some(0..=2)),
        "{place:?}: {}",
        finished.stderr
    );
}

/// Returns how many files there are.
fn assert_files_clean(path: &Path) -> usize {
    assert_clean("a file's name", path.as_os_str().as_encoded_bytes());
    match fs::read_dir(path) {
        Ok(entries) => entries
            .map(|entry| assert_files_clean(&entry.unwrap().path()))
            .sum(),
        Err(_) if path.is_file() => {
            assert_clean(path, &fs::read(path).unwrap());
            1
        }
        Err(_) => 0,
    }
}

/// Settings in a working directory, where all that towpath writes goes under `out`.
struct Planted {
    dir: TempDir,
    flags: Vec<String>,
    variables: Vec<(String, String)>,
}

impl Planted {
    fn new(file: &str, variables: &[(&str, &str)], flags: &[&str]) -> Self {
        let dir = TempDir::with_prefix("towpath-").unwrap();
        fs::create_dir_all(dir.path().join("canal/example")).unwrap();
        for (name, content) in [
            ("towpath.toml", &*format!("state_dir = 'out/state'\n{file}")),
            ("password", "p@ss-s3cret\n"),
            ("salt", "salt-s3cret\n"),
            (
                "canal/canal.properties",
                "canal.serverMode = kafka\ncanal.mq.servers = 127.0.0.1:1\nkafka.ssl.key.password = s3cret",
            ),
            (
                "canal/example/instance.properties",
                "canal.instance.master.address = 127.0.0.1:1\ncanal.instance.dbPassword = s3cret",
            ),
            ("connector.json", DEBEZIUM),
            ("offsets.json", r#"{"file": "binlog.000001", "pos": 4}"#),
            (
                "unknown.properties",
                "connector.class = MySqlConnector\ntopic.prefix = p\ndatabase.hostname = db\ndatabase.user = u\n\
                 database.pasword = s3cret\ncolumn.mask.hash.SHA3.with.salt.s3cret = a.b.c\nhalf!s3cret = =",
            ),
            (
                "maxwell.properties",
                "user = u\npassword = s3cret\nreplication_password = s3cret\nsecret_key = s3cret\nproducer = kafka\n\
                 kafka.bootstrap.servers = k\nkafka.sasl.jaas.config = M required username=\"u\" password=\"s3cret\";",
            ),
        ] {
            fs::write(dir.path().join(name), content).unwrap();
        }
        Self {
            dir,
            flags: flags.iter().map(ToString::to_string).collect(),
            variables: variables
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
        }
    }

    fn spawn(&self, args: &[&str]) -> Running {
        let command = Towpath::new(args)
            .current_dir(&self.dir)
            .env("TOWPATH_CONFIG", "towpath.toml");
        let command = (self.variables.iter())
            .fold(command, |command, (name, value)| command.env(name, value));
        self.flags.iter().fold(command, Towpath::arg).spawn()
    }

    /// Returns the outcome of the first, which is `run`.
    #[track_caller]
    fn try_every_command(&self) -> Finished {
        let mut outcomes = COMMANDS.iter().map(|args| {
            let finished = self.spawn(args).wait();
            assert_silent((args, &self.flags), &finished);
            finished
        });
        let first = outcomes.next().unwrap();
        outcomes.for_each(drop);
        self.assert_files_clean();
        first
    }

    fn assert_files_clean(&self) -> usize {
        assert_files_clean(&self.dir.path().join("out"))
    }
}

#[test]
fn every_command_is_tried() {
    let help = Towpath::new(&["--help"]).run().success();
    let listed = help
        .stdout()
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1);
    let names = listed
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "));
    let names: Vec<_> = names
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(names.contains(&"run"));
    for name in names
        .into_iter()
        .filter(|name| !["help", "completions"].contains(name))
    {
        assert!(
            COMMANDS.iter().any(|args| args[0] == name),
            "add {name} to COMMANDS"
        );
    }
}

#[test]
fn the_imports_get_past_the_secrets_in_their_files() {
    let planted = Planted::new("", &[], &[]);
    let imports = COMMANDS.iter().filter(|args| args.contains(&"--dry-run"));
    for (args, status) in imports.zip([0, 2, 0]) {
        let phrase = if status == 0 {
            "is not copied"
        } else {
            "--accept"
        };
        assert_silent(
            args,
            &planted.spawn(args).wait().exits_with(status, &[phrase]),
        );
    }
}

#[test]
fn malformed_settings_are_refused_without_their_secrets() {
    const SOURCE: (&str, &str) = ("TOWPATH_SOURCE", "mysql://u:s3cret@127.0.0.1:1");
    const KAFKA: (&str, &str) = ("TOWPATH_SINK", "kafka://127.0.0.1:1");
    const KEY: &str = "-----BEGIN PRIVATE KEY-----\ns3cret\n-----END PRIVATE KEY-----";
    let flags: &[&[&str]] = &[
        &["--source", "mysql://u:s3cret"],
        &["--source", "mysql://u:s3cret@127.0.0.1:port"],
        &["--source", "mysql://u:s3cret@127.0.0.1/shop"],
        &["--source", "mysql://u@127.0.0.1?password=s3cret"],
        &[
            "--source",
            "jdbc:mysql://127.0.0.1:1/shop?user=u&password=s3cret",
        ],
        &["--source", "mysql://u:two", "s3cret@127.0.0.1"],
        &["--sorce", "mysql://u:s3cret@127.0.0.1"],
        &["--sorce=mysql://u:s3cret@127.0.0.1"],
        &["--source-password", "s3cret"],
        &["--source-password=s3cret"],
        &["-ps3cret"],
        &["--mask-salt=s3cret"],
        &["--sink-password=s3cret"],
        &["--sink", "mysql://u:s3cret@127.0.0.1/shop"],
        &["--standby", "mysql://u:s3cret@127.0.0.1"],
        &["--sink", "kafka://u:s3cret@127.0.0.1:1"],
        &["--sink", "mysql://u:s3cret@127.0.0.1:port"],
        &["--sink", "postgres://u:s3cret@127.0.0.1"],
        &["--kafka-property", "sasl.password", "s3cret"],
        &["--kafka-property", "sasl.password:s3cret"],
        &["--kafka-property", "sasl.password:s3cret=="],
        &["--kafka-property", "sasl.pasword=s3cret"],
        &[
            "--kafka-property",
            "security.protocol=SASL_SSL,sasl.password=s3cret",
        ],
        &[
            "--kafka-property",
            "sasl.jaas.config=PlainLoginModule required password=\"s3cret\";",
        ],
        &["--kafka-property", &format!("ssl.key.location={KEY}")],
        &[
            "--source-tls-cert=client.pem",
            &format!("--source-tls-key={KEY}"),
        ],
        &["--source-tls-cert=password", "--source-tls-key=password"],
        &["--config=password"],
        &["--name=a", "--zookeeper=cdc:s3cret@127.0.0.1:1"],
        &["--zookeeper-user=cdc:s3cret"],
        &["--zookeeper-password=s3cret"],
    ];
    let files = [
        "source_password = s3cret",
        "source_password = 's3cret",
        "source_password = \"s3cret\\q\"",
        "source_password = ['s3cret']",
        "source_password = 's3cret'\nsource_password = 's3cret'",
        "source_pasword = 's3cret'",
        "sink_password = s3cret",
        "source_password_command = [['echo', 's3cret']]",
        "kafka_token_command = ['echo', 's3cret']\n[kafka]\nsasl.mechanism = 'PLAIN'",
        "topic_config = ['sasl.password:s3cret']",
        "mask_salt = { value = 's3cret' }",
        "[kafka]\nsasl.password = ['s3cret']",
        "[kafka]\nsource_password = 's3cret'",
        "[[table]]\nmatch = 'a'\nmask_salt = 's3cret'",
    ];
    let variables = [
        ("TOWPATH_SOURCE_PASWORD", MARK),
        ("TOWPATH_KAFKA_PROPERTY", "sasl.password=two\ns3cret="),
    ];
    let cases = (flags
        .iter()
        .map(|flags| Planted::new("", &[SOURCE, KAFKA], flags)))
    .chain(files.map(|file| Planted::new(file, &[SOURCE, KAFKA], &[])))
    .chain(variables.map(|variable| Planted::new("", &[SOURCE, KAFKA, variable], &[])));
    for planted in cases {
        planted.try_every_command().exits_with(2, &[]);
    }
}

#[test]
fn secrets_that_work_or_are_refused_appear_nowhere() {
    let (server, kafka) = (shop::server(Flavor::MariaDb, &[]), SecureKafka::start());
    server.sql("CREATE USER cdc IDENTIFIED BY 'p@ss-s3cret'; GRANT REPLICATION SLAVE, REPLICATION CLIENT, SELECT ON *.* TO cdc");
    let (bare, whole) = (server.url_for("cdc"), server.url_for("cdc:p%40ss-s3cret"));
    let hashing = "[[table]]\nmatch = 'shop.t'\nhash_columns = ['note']";
    let in_file = format!(
        "source = '{bare}'\nsource_password = 'p@ss-s3cret'\nmask_salt = 'salt-s3cret'\n{hashing}"
    );
    let variables = [
        ("TOWPATH_SOURCE", &*bare),
        ("TOWPATH_SOURCE_PASSWORD", "p@ss-s3cret"),
        ("TOWPATH_MASK_SALT", "salt-s3cret"),
    ];
    let own_files = [
        "--source",
        &bare,
        "--source-password-file=password",
        "--mask-salt-file=salt",
    ];

    kafka.open.run_script("kafka-acls.sh --add --allow-principal User:cdc --operation All --topic * --group * --transactional-id *");
    let mut to_kafka = Planted::new(
        "name = 'planted'\ndelivery = 'exactly-once'\n[kafka]\nssl.key.password = 'key-s3cret'\ndebug = 'all'",
        &[],
        &["--source", &whole],
    );
    to_kafka.flags.extend(kafka.scram_flags());
    let target = shop::server(Flavor::MariaDb, &[]);
    target.sql("CREATE USER applier IDENTIFIED BY 'p@ss-s3cret'; GRANT ALL ON *.* TO applier");
    let (bare_sink, whole_sink) = (
        target.url_for("applier"),
        target.url_for("applier:p%40ss-s3cret"),
    );
    let zookeeper = ZooKeeper::start();
    let with_zookeeper = |password: &str| {
        let file =
            format!("name = 'kept'\nzookeeper_user = 'cdc'\nzookeeper_password = '{password}'");
        let flags = [
            "--source",
            &whole,
            "--zookeeper",
            &zookeeper.address(),
            "--log-level=trace",
        ];
        Planted::new(&file, &[], &flags)
    };
    let working = [
        with_zookeeper("zk-s3cret"),
        Planted::new(
            "name = 'by-url'",
            &[],
            &["--source", &whole, "--sink", &whole_sink],
        ),
        Planted::new(
            "sink_password = 'p@ss-s3cret'",
            &[],
            &["--source", &whole, "--sink", &bare_sink],
        ),
        Planted::new(
            "name = 'by-command'\nlog_level = 'trace'\nsink_password_command = ['echo', 'p@ss-s3cret']\n\
             source_password_command = ['sh', '-c', 'echo s3cret >&2; cat password']",
            &[],
            &["--source", &bare, "--sink", &bare_sink],
        ),
        Planted::new(&in_file, &[], &[]),
        Planted::new(hashing, &variables, &[]),
        Planted::new(
            &format!("sink = 'file:out/archive'\n{hashing}"),
            &[],
            &own_files,
        ),
        to_kafka,
    ];
    for (planted, id) in working.iter().zip(1..) {
        planted.try_every_command().success();
        server.sql(&format!("INSERT INTO shop.t VALUES ({id}, 'note')"));
        let mut running = planted.spawn(&["run", "--log-format=json", LISTEN[0], LISTEN[1]]);
        let http = Http::of(&mut running);
        running.wait_for_stderr("reading");
        // So that there is a last error to show.
        wait_until("a dump to kill", || server.kill_dumps_of("cdc") > 0);
        running.wait_for_stderr("retrying");
        for route in ["/metrics", "/status", "/healthz", "/readyz", "/"] {
            assert_clean(route, http.get(route).1.as_bytes());
        }
        assert!(http.get("/status").1.contains("retrying"));
        let (_, ready) = http.get("/readyz");
        let page = format!("/console/pipelines/{}", ready.split_once(':').unwrap().0);
        for route in ["/console/overview", &page] {
            let (code, body) = http.get(route);
            assert_eq!(code, 200, "{route}");
            assert_clean(route, body.as_bytes());
        }
        planted.try_every_command().exits_with(1, &["in use"]);
        assert_silent("a running pipeline", &running.stop().success());
        assert!(planted.assert_files_clean() > 1);
    }
    for topic in ["planted", "towpath-state-planted"] {
        let records = kafka.open.read(topic, Isolation::Uncommitted);
        assert!(!records.is_empty());
        for record in records {
            assert_clean(topic, &record.value.unwrap_or_default());
        }
    }

    for row in target
        .conn()
        .bytes("SELECT value FROM towpath.pipeline_state")
    {
        assert_clean("the target's state", &row[0].clone().unwrap());
    }

    let head = "/otter/canal/destinations/kept/towpath/checkpoint";
    assert_clean(
        head,
        zookeeper
            .nodes_as("cdc:zk-s3cret")
            .read(head)
            .unwrap()
            .as_bytes(),
    );
    with_zookeeper("wrong-s3cret")
        .try_every_command()
        .exits_with(1, &["denies access"]);

    let wrong = Planted::new(
        "",
        &[],
        &[
            "--source",
            &whole,
            "--sink",
            &target.url_for("applier:wrong-s3cret"),
        ],
    );
    wrong.try_every_command().exits_with(1, &["login refused"]);
    let wrong = Planted::new("", &[], &["--source", &server.url_for("cdc:wrong-s3cret")]);
    wrong.try_every_command().exits_with(1, &["login refused"]);
    let mut token = Planted::new(
        "kafka_token_command = ['echo', 'token-s3cret']",
        &[],
        &["--source", &whole],
    );
    token.flags.extend(kafka.scram_flags());
    token
        .flags
        .push("--kafka-property=sasl.mechanism=OAUTHBEARER".into());
    token
        .try_every_command()
        .exits_with(1, &["kafka_token_command"]);
    let unsplit = Planted::new(
        "source_password_command = 'echo s3cret'",
        &[],
        &["--source", &bare],
    );
    unsplit
        .try_every_command()
        .exits_with(1, &["cannot be started"]);
    for (property, phrase) in [
        ("sasl.password=wrong-s3cret", "sasl.password"),
        ("ssl.key.pem=not-a-key-s3cret", "ssl.key.pem"),
        ("ssl.keystore.location=password", "ssl.keystore.location"),
    ] {
        let mut refused = Planted::new(
            "[kafka]\nssl.keystore.password = 'store-s3cret'",
            &[],
            &["--source", &whole],
        );
        refused.flags.extend(kafka.scram_flags());
        refused.flags.push(format!("--kafka-property={property}"));
        refused.try_every_command().exits_with(1, &[phrase]);
    }
}
