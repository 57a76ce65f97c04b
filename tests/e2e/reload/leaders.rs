//! A leader keeps its place through a reload, under each kind of election.

use super::{Home, Load, count};
use crate::support::*;

#[test]
fn a_leader_does_not_hand_over_to_its_standby() {
    let (server, target) = (
        shop::server(Flavor::MariaDb, &[]),
        shop::server(Flavor::MariaDb, &[]),
    );
    let (kafka, zookeeper) = (Kafka::shared(), ZooKeeper::start());
    let once = unique_topic("reload");
    let elections = [
        (
            &*once,
            format!(
                "sink = '{}'\ndelivery = 'exactly-once'\ntopic_partitions = 1\n\
                 kafka_property = ['session.timeout.ms=40000', 'heartbeat.interval.ms=500']",
                kafka.url()
            ),
        ),
        ("target", format!("sink = '{}'", target.url())),
        (
            "zookeeper",
            format!(
                "zookeeper = '{}'\nzookeeper_session_timeout = '40s'",
                zookeeper.address()
            ),
        ),
    ];
    let define = |home: &Home, round: u32| {
        for (name, election) in &elections {
            let filter = format!("include = 'shop.t'\nexclude = 'shop.round{round}'");
            home.define(
                name,
                &format!("source = '{}'\n{election}\n{filter}", server.url()),
            );
        }
    };
    let homes = [Home::new(), Home::new()];
    homes.iter().for_each(|home| define(home, 0));
    let mut leader = homes[0].start(&[], "] reading", 3);
    let standby = homes[1].start(&[], "standing by", 3);

    let load = Load::start(&server);
    for round in 1..=2 {
        leader.wait_for_progress(|| Some(target.value("SELECT COUNT(*) FROM shop.t")));
        for (home, state) in homes.iter().zip(["streaming", "standby"]) {
            define(home, round);
            let lines = elections
                .each_ref()
                .map(|(name, _)| format!("{name}: changed exclude; {state}"));
            home.reload(&lines.each_ref().map(String::as_str));
        }
    }
    let ids = load.finish(&server);

    let ids_in = |records: &[Record]| shop::ids(&Vec::from_iter(records.iter().map(Record::json)));
    let records = kafka.read_until(&once, |all| ids_in(all).last() == ids.last());
    assert_eq!(ids_in(&records), ids);
    leader.wait_until("the last row", |it| {
        shop::ids(&it.messages()).last() == ids.last()
    });
    assert_eq!(shop::ids(&leader.messages()), ids);
    wait_until("the last row on the target", || {
        target.value("SELECT COUNT(*) FROM shop.t") == ids.len().to_string()
    });
    replica::assert_equal(&server, &target, |database| database == "shop");
    assert_eq!(count(&standby, "reading"), 0, "{}", standby.stderr());

    // What was passed on is still given up at the end.
    leader.stop().success();
    for (name, _) in &elections {
        let state = homes[0].path(&format!("towpath-state/{name}"));
        assert!(state.is_dir() && !state.join("process.sock").exists());
    }
    let mut standby = standby;
    standby.wait_until("the takeover", |it| count(it, "] reading") == 3);
    standby.stop().success();
}
