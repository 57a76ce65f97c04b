use std::fs;

use tempfile::TempDir;
use toml::{Table, Value};

use super::*;

const KAFKA: &str = "canal.serverMode = kafka\nkafka.bootstrap.servers = k:9092\n";
const LOGIN: &str = "canal.instance.master.address=db:3306\ncanal.instance.dbUsername=cdc\n";

fn cursor(file: u32) -> String {
    format!(
        r#"{{"identity":{{"sourceAddress":{{"address":"db","port":3306}}}},"postion":{{"gtid":"","journalName":"b.{file}","position":99,"serverId":7,"timestamp":5000}}}}"#
    )
}

fn meta(file: u32) -> String {
    let cursor = cursor(file);
    format!(r#"{{"clientDatas":[{{"cursor":{cursor}}}],"destination":"shop"}}"#)
}

fn tree(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

fn request(root: &TempDir, path: &str) -> Request {
    Request {
        directory: root.path().join(path),
        time_zone: "UTC".into(),
        ..Request::default()
    }
}

fn convert(global: &str, instance: &str) -> Result<Import> {
    let root = tree(&[
        ("canal.properties", &format!("{KAFKA}{global}")),
        ("shop/instance.properties", &format!("{LOGIN}{instance}")),
    ]);
    import(&request(&root, ""))
}

/// Checks the keys that `expected` has.
#[track_caller]
fn assert_gives(global: &str, instance: &str, expected: &str) -> String {
    let import = convert(global, instance).unwrap();
    let made: Table = import.toml.parse().unwrap();
    for (key, value) in expected.parse::<Table>().unwrap() {
        assert_eq!(made.get(&key), Some(&value), "{key} in\n{}", import.toml);
    }
    import.toml
}

fn event(request: &Request) -> String {
    import(request).unwrap().seed.unwrap().0.event.to_string()
}

fn refusal(request: &Request) -> String {
    import(request).err().unwrap().to_string()
}

#[test]
fn every_layout_is_found() {
    let meta = meta(1);
    let root = tree(&[
        ("home/conf/canal.properties", KAFKA),
        ("home/conf/shop/instance.properties", LOGIN),
        ("home/conf/shop/meta.dat", &meta),
        ("copy/canal.properties", KAFKA),
        ("copy/instance.properties", LOGIN),
        ("copy/meta.dat", &meta),
    ]);
    for path in ["home", "home/conf", "home/conf/shop", "copy"] {
        let toml = import(&request(&root, path)).unwrap().toml;
        assert!(toml.contains("name = \"shop\"") && toml.contains("kafka://k:9092"));
        assert_eq!(event(&request(&root, path)), "b.1:99");
    }
}

#[test]
fn one_of_several_destinations_must_be_chosen() {
    let root = tree(&[
        ("a/instance.properties", LOGIN),
        ("b/instance.properties", LOGIN),
        ("b/meta.dat", &meta(2)),
    ]);
    let mut request = request(&root, "");
    assert!(refusal(&request).contains("destinations: a, b"));
    request.name = Some("b".into());
    assert_eq!(event(&request), "b.2:99");
    request.destination = Some("c".into());
    assert!(refusal(&request).contains("destinations: a, b"));
}

#[test]
fn the_cursor_comes_from_where_canal_keeps_it() {
    let shell = format!("Connecting to zk\nWATCHER::\n{}\ncZxid = 0x1\n", cursor(3));
    let root = tree(&[
        ("conf/canal.properties", "canal.file.data.dir = ../data"),
        ("conf/shop/instance.properties", LOGIN),
        ("conf/shop/meta.dat", &meta(1)),
        ("data/shop/meta.dat", &meta(2)),
        ("node", &shell),
    ]);
    let mut request = request(&root, "");
    assert_eq!(event(&request), "b.2:99");
    let zookeeper = "canal.instance.global.spring.xml = classpath:spring/default-instance.xml";
    fs::write(root.path().join("conf/canal.properties"), zookeeper).unwrap();
    assert!(refusal(&request).contains("--cursor"));
    request.cursor = Some(root.path().join("node"));
    assert_eq!(event(&request), "b.3:99");
}

#[test]
fn the_oldest_client_wins_and_a_subscription_replaces_the_filter() {
    let (newer, older) = (cursor(10), cursor(9));
    let meta = format!(
        r#"{{"clientDatas":[{{"cursor":{newer}}},{{"clientIdentity":{{"filter":"a\\.b"}},"cursor":{older}}},{{}}]}}"#
    );
    let root = tree(&[("instance.properties", LOGIN), ("meta.dat", &meta)]);
    let request = request(&root, "");
    assert_eq!(event(&request), "b.9:99");
    let toml = import(&request).unwrap().toml;
    assert!(toml.contains(r"include = ['a\.b']"), "{toml}");
}

#[test]
fn a_damaged_cursor_is_not_taken_for_none() {
    let whole = meta(1);
    for meta in ["", "{}", &whole[..60], &whole.replace("99", "-1")] {
        let root = tree(&[("instance.properties", LOGIN), ("meta.dat", meta)]);
        assert!(refusal(&request(&root, "")).contains("not a Canal cursor"));
    }
}

#[test]
fn without_a_cursor_the_configured_start_wins() {
    for (lines, from) in [
        ("", "latest"),
        ("~journal.name=b.7\n~position=120\n~timestamp=9", "b.7:120"),
        ("~journal.name=b.7\n~gtid=0-1-5", "b.7:4"),
        ("~timestamp=1000", "time:1970-01-01T00:00:01Z"),
        ("~gtid=0-1-5\ncanal.instance.gtidon=true", "gtid:0-1-5"),
    ] {
        let lines = lines.replace('~', "canal.instance.master.");
        assert_gives("", &lines, &format!("from = '{from}'"));
    }
}

#[test]
fn table_filters_keep_their_meaning() {
    let toml = assert_gives(
        "",
        r"canal.instance.filter.regex=a\\.t\\d{1,2}, b\\..*,,c\..*",
        r"include = ['a\.t\d{1,2}', ' b\..*', 'c..*']",
    );
    assert!(toml.contains("never matched"));
    assert_gives("", "", r"include = ['.*\..*', '(mysql|sys)\..*']");
    assert_gives(
        "",
        r"canal.instance.filter.regex=.*\\.user",
        r"include = ['.*\.user', '(?=(?:mysql|sys)\.)(?:.*\.user)']",
    );
    assert_gives(
        "",
        r"canal.instance.filter.black.regex=mysql\\..*,sys\\..*",
        "include = ['.*\\..*']\nexclude = ['mysql\\..*', 'sys\\..*']",
    );
}

#[test]
fn columns_operations_and_routing_are_converted() {
    assert_gives(
        "canal.instance.filter.query.dcl=true\ncanal.instance.filter.dml.delete=true\n\
         canal.mq.flatMessage=false\ncanal.mq.database.hash=false\ncanal.mq.servers=PLAINTEXT://a:1, b:2",
        "canal.instance.filter.field=a.t:x/y\ncanal.instance.filter.black.field=A.T:x,b.u$:z,bad\n\
         canal.mq.partitionHash=.*:$pk$\ncanal.mq.partitionsNum=${N:4} \ncanal.mq.flatMessage=true\n\
         canal.mq.topic=${prefix:cdc}_${canal.instance.destination}",
        r#"sink = "kafka://a:1,b:2"
           format = "canal-proto"
           legacy_output = true
           canal_transaction_entries = false
           topic = "cdc_shop"
           canal_partition_hash = ".*:$pk$"
           canal_partitions_num = 4
           canal_database_hash = false
           operations = ["insert", "update", "truncate", "table-ddl"]
           table = [{ match = 'a\.t', keep_columns = ["x", "y"] }, { match = 'b\.u\$', drop_columns = ["z"] }]"#,
    );
}

#[test]
fn unused_settings_are_listed_if_they_matter() {
    let global = "canal.serverMode=tcp\ncanal.port=1\nkafka.acks=all\ncanal.zkServers=\n\
                  canal.instance.filter.table.error=true\ncanal.novel=1";
    let root = tree(&[
        ("canal.properties", &format!("{KAFKA}{global}")),
        ("shop/instance.properties", LOGIN),
    ]);
    let mut request = request(&root, "");
    request.sink = Some("kafka://k:9092".into());
    let import = import(&request).unwrap();
    let lost = import.notes.iter();
    let lost: Vec<_> = lost
        .filter_map(|note| note.strip_prefix("Not carried over: ")?.split(':').next())
        .collect();
    let expected = [
        "canal.serverMode = tcp",
        "canal.instance.filter.table.error",
        "canal.novel",
    ];
    assert_eq!((lost, import.ignored), (expected.to_vec(), 3));
}

#[test]
fn secrets_are_never_shown() {
    let global = "kafka.sasl.jaas.config=x.Module required username=\"al\" password=\"hunter2\";\n\
                  kafka.ssl.key.password=hunter2\nkafka.novel=hunter2\nhunter2\ncanal.passwd=hunter2";
    let password = "canal.instance.dbPassword=hunter2";
    let toml = assert_gives(global, password, "source = 'mysql://cdc@db:3306'");
    assert!(!toml.contains("hunter2") && toml.contains("TOWPATH_SOURCE_PASSWORD"));
    let kafka = &toml.parse::<Table>().unwrap()["kafka"];
    assert_eq!(kafka["sasl.username"], Value::from("al"));
    for line in [
        "canal.instance.dbUsername=cdc\\",
        "canal.mq.topic=${canal.instance.dbPassword}",
        "canal.instance.master.address=cdc:hunter2@db",
    ] {
        let error = convert("", &format!("{line}\n{password}")).err().unwrap();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn a_faulty_value_is_refused_with_its_line() {
    for (line, remedy) in [
        ("canal.instance.gtidon=true # on", "a line of its own"),
        ("canal.instance.gtidon=ture", "true or false"),
        ("canal.mq.topic=${TOPIC}", "TOPIC=VALUE"),
        ("canal.mq.topic=${a}\na=${a}${a}", "loop"),
        ("canal.instance.filter.regex=(", "("),
    ] {
        let error = convert("", line).err().unwrap().to_string();
        assert!(error.contains("line 3 of instance") && error.contains(remedy));
    }
}

#[test]
fn a_misspelled_mode_is_not_taken_for_another_broker() {
    let error = convert("canal.serverMode=kafak", "")
        .err()
        .unwrap()
        .to_string();
    assert!(error.contains("canal.serverMode in line 3"), "{error}");
}

#[test]
fn a_time_edited_in_as_seconds_is_read_as_seconds() {
    for time in ["1800000000", "1800000000999", "\"1800000000000\""] {
        let meta = meta(1).replace("5000", time);
        let root = tree(&[("instance.properties", LOGIN), ("meta.dat", &meta)]);
        let (seed, _) = import(&request(&root, "")).unwrap().seed.unwrap();
        assert_eq!(seed.seconds, Some(1_800_000_000));
    }
}

const IN_ZOOKEEPER: &str = "canal.zkServers = z1:2181,z2:2181/cdc\n\
    canal.instance.global.spring.xml = classpath:spring/default-instance.xml\n";

#[test]
fn the_tcp_server_is_carried_over_without_its_password() {
    let global = "canal.serverMode=tcp\ncanal.port=11112\ncanal.user=app 1\n\
        canal.passwd=E3619321C1A937C46A0D8BD1DAC39F93B27D4458\ncanal.instance.memory.batch.mode=ITEMSIZE\n\
        canal.instance.memory.buffer.memunit=512\ncanal.instance.get.ddl.isolation=true\n\
        canal.instance.filter.transaction.entry=true\ncanal.mq.flatMessage=true\nkafka.acks=1";
    let toml = assert_gives(
        global,
        "canal.mq.topic=a\ncanal.mq.partitionHash=.*:$pk$",
        "sink = 'canal://app%201@0.0.0.0:11112'\ncanal_batch_mode = 'itemsize'\ncanal_batch_unit = 512\n\
         canal_ddl_isolation = true\ncanal_transaction_entries = false",
    );
    assert!(toml.contains("TOWPATH_CANAL_PASSWORD_HASH") && toml.contains("only narrows"));
    for absent in ["E36193", "topic", "partition", "format", "Not carried"] {
        assert!(!toml.contains(absent), "{absent} in\n{toml}");
    }
    let toml = assert_gives(
        "canal.serverMode=\ncanal.ip=10.0.0.7",
        "",
        "sink = 'canal://10.0.0.7:11111'",
    );
    assert!(!toml.contains("canal_transaction_entries"));
    assert_gives(
        "canal.serverMode=tcp\ncanal.passwd=E3",
        "",
        "sink = 'canal://@0.0.0.0:11111'",
    );

    let root = tree(&[("instance.properties", LOGIN)]);
    let mut request = request(&root, "");
    request.sink = Some("canal://me:hunter2@[::1]".into());
    let toml = import(&request).unwrap().toml;
    assert!(
        toml.contains("canal://me@[::1]:11111") && !toml.contains("hunter2"),
        "{toml}"
    );
}

#[test]
fn a_cursor_in_zookeeper_stays_there_unless_it_is_given() {
    let global = format!("{IN_ZOOKEEPER}canal.register.ip=10.0.0.7");
    let wanted = "zookeeper = 'z1:2181,z2:2181/cdc'\nadvertise = '10.0.0.7'\nname = 'shop'";
    for mode in ["kafka", "tcp"] {
        let toml = assert_gives(&format!("{global}\ncanal.serverMode={mode}"), "", wanted);
        assert!(
            toml.contains("stands by") && !toml.contains("from ="),
            "{toml}"
        );
    }
    let root = tree(&[
        ("canal.properties", &format!("{KAFKA}{IN_ZOOKEEPER}")),
        ("shop/instance.properties", LOGIN),
        ("shop/meta.dat", &meta(1)),
        ("node", &cursor(3)),
    ]);
    let mut request = request(&root, "");
    assert!(import(&request).unwrap().seed.is_none());
    request.name = Some("other".into());
    assert!(refusal(&request).contains("give it with --cursor"));
    request.name = None;
    request.cursor = Some(root.path().join("node"));
    assert_eq!(event(&request), "b.3:99");
    assert!(!import(&request).unwrap().toml.contains("zookeeper ="));
}

#[test]
fn one_server_of_a_group_can_be_imported_alone() {
    let members = "canal.instance.master1.address=a:1\ncanal.instance.master2.address=b:1\n";
    for global in [
        "",
        "canal.instance.global.spring.xml=classpath:spring/group-instance.xml",
    ] {
        let root = tree(&[
            ("canal.properties", &format!("{KAFKA}{global}")),
            ("shop/instance.properties", members),
            ("shop/meta.dat", &meta(1)),
        ]);
        let mut request = request(&root, "");
        (request.source, request.name) = ("mysql://cdc@b:1".parse().ok(), Some("b".into()));
        let import = import(&request).unwrap();
        assert!(import.toml.contains("mysql://cdc@b:1") && import.seed.is_none());
    }
}

/// The names of the sources, each with its start; the source that has the cursor; and the whole file.
fn group(
    spring: &str,
    instance: &str,
    with_cursor: bool,
) -> Result<(String, Option<String>, String)> {
    let members = "canal.instance.dbUsername=cdc\ncanal.instance.master1.address=a:1\n\
        canal.instance.master2.address=db:3306\ncanal.instance.master10.address=c:1\n";
    let global =
        "canal.instance.global.spring.xml=classpath:spring/ours.xml\ncanal.zkServers=zk:2181";
    let in_2001 = |text: String| text.replace("5000", "1000000600000");
    let root = tree(&[
        ("canal.properties", &format!("{KAFKA}{global}")),
        ("spring/ours.xml", spring),
        ("shop/instance.properties", &format!("{members}{instance}")),
        ("shop/meta.dat", &in_2001(meta(1))),
        ("cursor", &in_2001(cursor(1))),
    ]);
    let mut request = request(&root, "");
    request.cursor = with_cursor.then(|| root.path().join("cursor"));
    let import = import(&request)?;
    let made: Table = import.toml.parse().unwrap();
    let sources = made["merge"].as_array().unwrap().iter();
    let starts = sources.map(|it| format!("{}={}", it["name"], it["from"]).replace('"', ""));
    assert_eq!(import.seed.is_some(), import.seed_source.is_some());
    Ok((
        Vec::from_iter(starts).join(" "),
        import.seed_source,
        import.toml,
    ))
}

const GROUP: &str =
    "GroupEventParser ${canal.instance.master1.address} ${canal.instance.master2.address}";

#[test]
fn a_group_without_a_cursor_starts_as_configured_or_before_the_import() {
    let instance = "canal.instance.master1.journal.name=b.7\ncanal.instance.master1.position=9\n\
        canal.instance.standby2.address=d:1\ncanal.instance.standby2.position=4\ncanal.instance.master2.dbUsername=own\n\
        canal.instance.detecting.enable=true\ncanal.instance.detecting.heartbeatHaEnable=true";
    let (starts, owner, toml) = group(GROUP, instance, false).unwrap();
    let time = starts.strip_prefix("master1=b.7:9 master2=time:").unwrap();
    let age = jiff::Timestamp::now().duration_since(time.parse().unwrap());
    assert!(
        (10..600).contains(&age.as_mins()) && owner.is_none(),
        "{toml}"
    );
    for wanted in [
        "source = \"mysql://own@db:3306\"\nstandby = [\"d:1\"]",
        "zookeeper = ",
        "no position for master2,",
        "master10.address: this pipeline does not read",
    ] {
        assert!(toml.contains(wanted), "{wanted} in {toml}");
    }
    assert!(!toml.contains("standby2"), "{toml}");
}

#[test]
fn a_group_with_a_parser_that_gives_no_source_is_refused() {
    let with = |third: &str| {
        let list = format!("<list><ref bean='p1'/><ref bean='p2'/>{third}</list>");
        let spring = format!("{GROUP} masterInfo masterInfo <property name='eventParsers'>{list}");
        group(&spring, "", false)
    };
    for third in [
        "<ref bean='p3'/>",
        "<bean><property name='masterInfo'/></bean>",
    ] {
        let refusal = with(third).unwrap_err().to_string();
        assert!(refusal.contains("3 parsers, but 2"), "{refusal}");
    }
    assert!(with("<ref bean='p3'/> ${canal.instance.master10.address}").is_ok());
    assert!(with("<!-- <ref bean='p3'/> ${canal.instance.master10.address} -->").is_ok());
}

#[test]
fn a_groups_cursor_is_for_one_server_and_the_others_start_before_its_time() {
    let before = "time:2001-09-09T01:46:40Z";
    let (starts, owner, _) = group("", "canal.instance.master1.journal.name=b.7", false).unwrap();
    assert_eq!(
        starts,
        format!("master1={before} master2={before} master10={before}")
    );
    assert_eq!(owner.as_deref(), Some("master2"));
    let in_file = format!("{GROUP} FileMixedMetaManager");
    let (starts, owner, _) = group(&in_file, "canal.instance.master2.address=b:1", false).unwrap();
    assert!(owner.is_none() && starts.ends_with(&format!("master2={before}")));

    let in_zookeeper = format!("{GROUP} ZooKeeperMetaManager");
    let refusal = group(&in_zookeeper, "", false).unwrap_err().to_string();
    assert!(refusal.contains("give it with --cursor"), "{refusal}");
    let (_, owner, toml) = group(&in_zookeeper, "", true).unwrap();
    assert!(owner.is_some() && toml.contains("zookeeper = "), "{toml}");
}

#[test]
fn mq_yml_is_read_as_its_release_read_it() {
    let convert = |file: &str, global: &str, own: &str| {
        let yaml = format!(
            "servers: a:1,b:2\nretries: 0\ncanalGetTimeout:\ncanalDestinations:\n  - canalDestination: other\n    topic: no\n  \
             - canalDestination: shop\n    topic: orders # ours\n    {}\n",
            own.replace('\n', "\n    ")
        );
        let global = format!("canal.serverMode=kafka\n{global}");
        let root = tree(&[
            ("canal.properties", &global),
            (file, &yaml),
            ("shop/instance.properties", LOGIN),
        ]);
        import(&request(&root, "")).map_or_else(|error| error.to_string(), |import| import.toml)
    };
    let hash = "partitionsNum: 3\npartitionHash:\n  a.t: id\n  b.u: k";
    let toml = convert("mq.yml", "", hash);
    for line in [
        r#"sink = "kafka://a:1,b:2""#,
        r#"topic = "orders""#,
        r#"format = "canal-json""#,
        r#"canal_partition_hash = "a.t:id,b.u:k""#,
        "canal_partitions_num = 3",
        "canal_database_hash = false",
    ] {
        assert!(
            toml.contains(line) && !toml.contains("Not carried"),
            "{line} in\n{toml}"
        );
    }
    let toml = convert("mq.yml", "", &format!("partition: 1\n{hash}"));
    assert!(
        toml.contains("partition = 1") && !toml.contains("canal_partition_hash"),
        "{toml}"
    );
    assert!(convert("kafka.yml", "", "").contains("canal-proto"));
    let toml = convert("mq.yml", "canal.mq.servers=new:1", "");
    assert!(
        toml.contains("kafka://new:1") && toml.contains("Not carried over: mq.yml"),
        "{toml}"
    );
    assert!(convert("mq.yml", "", "topics:\n  - topic: x").contains("several topics"));
    let error = convert("mq.yml", "", "password: [hunter2");
    assert!(
        error.contains("not valid YAML") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn heartbeats_of_managed_services_are_left_out_unless_they_are_named() {
    assert_gives(
        "",
        "",
        r"exclude = ['mysql\.(rds_heartbeat2|ha_health_check|heartbeat)']",
    );
    for regex in [r"shop\\..*", r"mysql\\.heartbeat"] {
        let toml = assert_gives("", &format!("canal.instance.filter.regex={regex}"), "");
        assert!(!toml.contains("exclude ="), "{toml}");
    }
}
