//! What the nodes hold, who may use them, and the commands that go through them.

use zookeeper_client::{Acl, AuthId, Error, Permission};

use super::Rig;
use crate::support::{Flavor, Pipeline, Towpath, free_port, shop};

#[test]
fn the_store_holds_everything_under_a_chroot_and_a_login() {
    let mut rig = Rig::new(Flavor::MariaDb, &[]);
    rig.chroot = "/not/yet/there";
    commands_work_from_an_empty_disk(&rig);
    rig.rename();
    a_listening_sink_is_advertised_with_its_port(&rig);
    rig.rename();
    large_state_is_split(&rig);
    rig.rename();
    a_login_protects_the_checkpoint_and_leaves_canals_nodes_open(&rig);
}

fn commands_work_from_an_empty_disk(rig: &Rig) {
    let elsewhere = |args: &[&str]| rig.command(&rig.disk(), args).run();
    let check = |subject| Rig::finding(rig.command(&rig.disk(), &["check"]), subject);
    let nodes = rig.zookeeper.nodes();
    assert_eq!(check("leader"), "ok: none, so a run would lead");
    assert!(check("rights").starts_with("ok"));
    assert_eq!(nodes.children("/"), ["zookeeper"], "check changes nothing");

    let start = rig.server.position();
    assert!(rig.printed(&rig.disk()).is_empty());
    shop::insert(&rig.server, 0..2);
    assert_eq!(elsewhere(&["status", "--json"]).json()["position"], start);
    assert!(check("position").starts_with(&format!("ok: {start} is saved")));
    let head = rig.head(&nodes);
    let replayed = elsewhere(&["replay", "--from", &start]).success();
    assert_eq!(
        (shop::ids(&replayed.messages()), rig.head(&nodes)),
        (vec![0, 1], head)
    );
    assert_eq!(rig.printed(&rig.disk()), [0, 1]);

    elsewhere(&["position", "set", &start]).success();
    assert_eq!(rig.printed(&rig.disk()), [0, 1]);
    elsewhere(&["backfill", "shop.t"]).success();
    assert_eq!(rig.printed(&rig.disk()), [0, 1]);
    elsewhere(&["backfill", "--where=id = 1", "shop.t"]).success();
    assert_eq!(rig.printed(&rig.disk()), [1]);

    let disk = rig.disk();
    let leader = rig.start(&disk, &["--advertise=here:7"], "reading 127");
    assert!(check("leader").starts_with("ok: here:7 leads"));
    assert!(check("replica id").starts_with("ok"));
    leader.stop().success();
}

fn large_state_is_split(rig: &Rig) {
    let nodes = rig.zookeeper.nodes();
    let chunks = || nodes.children(&rig.path("towpath/chunks"));
    let columns = String::from_iter((0..300).map(|n| format!(", c{n:0>60} TINYINT")));
    rig.server.sql("CREATE DATABASE wide");
    for table in 0..40 {
        (rig.server).sql(&format!(
            "CREATE TABLE wide.t{table} (id INT PRIMARY KEY {columns})"
        ));
    }
    // A client's filter is part of the checkpoint.
    let filter = "shop.t,".repeat(60_000);
    nodes.write(&rig.path("1001/filter"), &filter);
    rig.run_to_end(&rig.disk()).success();
    let size = |id: &String| {
        nodes
            .read(&rig.path(&format!("towpath/chunks/{id}")))
            .unwrap()
            .len()
    };
    assert!(chunks().iter().map(size).sum::<usize>() > filter.len() + (1 << 20));
    assert!(rig.head(&nodes)["checkpoint"].is_null());

    // Only the stored catalog can say what the row's columns were called.
    (rig.server).sql("INSERT INTO wide.t39 SET id = 7; SET sql_log_bin = 0; ALTER TABLE wide.t39 RENAME COLUMN id TO other");
    assert_eq!(rig.printed(&rig.disk()), [7]);

    rig.server.sql("DROP DATABASE wide");
    nodes.write(&rig.path("1001/filter"), "shop.t");
    rig.run_to_end(&rig.disk()).success();
    assert_eq!(
        rig.head(&nodes)["checkpoint"]["catalog"],
        serde_json::json!(chunks())
    );

    let (path, disk) = (
        rig.path(&format!("towpath/chunks/{}", chunks()[0])),
        rig.disk(),
    );
    nodes.delete(&path);
    rig.run_to_end(&disk)
        .exits_with(1, &["is damaged", "is missing"]);
    nodes.write(&rig.path("towpath/checkpoint"), r#"{"version":2}"#);
    rig.run_to_end(&disk)
        .exits_with(1, &["run the newer towpath"]);
}

fn a_login_protects_the_checkpoint_and_leaves_canals_nodes_open(rig: &Rig) {
    let (canal, admin) = (rig.zookeeper.nodes(), rig.zookeeper.nodes_as("cdc:hunter2"));
    let logged_in = |disk: &Pipeline, password, args: &[&str]| -> Towpath {
        let command = rig.command(disk, args).args(&["--zookeeper-user", "cdc"]);
        command.env("TOWPATH_ZOOKEEPER_PASSWORD", password)
    };
    let (disk, run) = (rig.disk(), ["run", "--until=end"]);
    rig.run_to_end(&disk).success();
    // From now on, no one may create anything above the destination.
    for parent in [
        "/",
        "/not/yet",
        &format!("{}/otter/canal/destinations", rig.chroot),
        &format!("{}/otter/canal/cluster", rig.chroot),
    ] {
        canal.set_acl(parent, &[Acl::new(Permission::READ, AuthId::anyone())]);
    }
    shop::insert(&rig.server, [2]);
    let finished = logged_in(&disk, "hunter2", &run).run().success();
    assert_eq!(shop::ids(&finished.messages()), [2]);
    let chunk = format!(
        "towpath/chunks/{}",
        admin.children(&rig.path("towpath/chunks"))[0]
    );
    for node in ["towpath", "towpath/checkpoint", &chunk] {
        assert_eq!(canal.try_read(&rig.path(node)), Err(Error::NoAuth));
    }
    let cursor = rig.path("1001/cursor");
    canal.write(&cursor, &canal.read(&cursor).unwrap());

    let denied = ["denies access", "zookeeper_password"];
    logged_in(&disk, "wrong", &run).run().exits_with(1, &denied);
    rig.run_to_end(&disk).exits_with(1, &denied);
    let rights = |password| Rig::finding(logged_in(&disk, password, &["check"]), "rights");
    assert!(rights("hunter2").starts_with("ok"));
    assert!(rights("wrong").starts_with("failure: ZooKeeper denies access"));
    canal.set_acl(&cursor, &[Acl::new(Permission::READ, AuthId::anyone())]);
    assert!(rights("hunter2").ends_with("1001/cursor"));
    logged_in(&disk, "hunter2", &run)
        .run()
        .exits_with(1, &["denies access", &cursor]);
}

fn a_listening_sink_is_advertised_with_its_port(rig: &Rig) {
    let (nodes, port) = (rig.zookeeper.nodes(), free_port());
    let sink = format!("--sink=canal://127.0.0.1:{port}");
    for (flags, host) in [
        (&[&*sink][..], "127.0.0.1"),
        (&[&sink, "--advertise=cdc-1"], "cdc-1"),
    ] {
        let leader = rig.start(&rig.disk(), flags, "reading 127");
        assert_eq!(
            nodes.json(&rig.path("running")).unwrap()["address"],
            format!("{host}:{port}")
        );
        leader.stop().success();
    }
}
