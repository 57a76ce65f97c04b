//! Whether ZooKeeper can be reached and written, and who leads there.

use std::rc::Rc;
use std::time::Duration;

use crate::error_code::{Coded, ErrorCode};
use crate::preflight::Preflight;
use crate::shell::shell_word;
use crate::sink::canal::Unfollowed;
use crate::state::election::leader_in;
use crate::state::store::{Nodes, USUAL_CLIENT};
use crate::wording::{counted, listed};
use crate::zookeeper::{Network, ZooKeeperError, advertised_address};

/// With a tick of ZooKeeper's and the start of a standby, a longer one takes more than 15 s.
const SLOW_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn check(preflight: &mut Preflight<'_>) {
    let (settings, report) = (preflight.settings, &mut preflight.report);
    let Some(ensemble) = settings.zookeeper.ensemble.clone() else {
        if let Some(mark) = preflight.saved.progress().and_then(|it| it.in_zookeeper()) {
            report.section("ZooKeeper");
            report
                .warn(
                    ErrorCode::StateElsewhere,
                    "zookeeper",
                    format!("a run would take the position out of {}", mark.ensemble),
                )
                .wanted("the settings of the last run, unless the pipeline is moving")
                .fix(format!(
                    "--zookeeper {}",
                    shell_word(&mark.ensemble.to_string())
                ));
        }
        return;
    };
    report.section(format!("ZooKeeper {ensemble}"));
    let nodes = Nodes::new(
        ensemble,
        &settings.name,
        &settings.zookeeper,
        Rc::new(Network),
    );
    let outcome = inspect(&nodes, preflight).await;
    let report = &mut preflight.report;
    match outcome {
        Ok(()) => {}
        Err(error @ (ZooKeeperError::Silent(_) | ZooKeeperError::Interrupted(_))) => report
            .fail(error.code(), "session", error)
            .wanted(
                "a ZooKeeper that has its quorum, and takes another connection from this machine",
            )
            .fix("check --zookeeper, and maxClientCnxns"),
        Err(error) => {
            _ = report
                .error("rights", error)
                .wanted("the right to read and write the pipeline's nodes")
        }
    }
    nodes.session.close().await;
}

async fn inspect(nodes: &Nodes<'_>, preflight: &mut Preflight<'_>) -> Result<(), ZooKeeperError> {
    let (settings, report) = (preflight.settings, &mut preflight.report);
    let Nodes { session, paths } = nodes;
    session.open().await?;
    let timeout = session.timeout()?;
    let found = format!(
        "a silent leader keeps its place for {} s",
        timeout.as_secs_f32()
    );
    match timeout <= SLOW_TIMEOUT {
        true => report.ok("session", found),
        false => report
            .warn(ErrorCode::SlowTakeover, "session", found)
            .wanted("10 s or less, for a takeover within 15 s")
            .fix("lower zookeeper_session_timeout, and the servers' minSessionTimeout"),
    }

    let peers = session
        .ensemble
        .servers
        .iter()
        .chain(settings.sources().flat_map(|it| &it.source.addresses));
    let address = advertised_address(&settings.zookeeper.advertise, peers).await;
    match address.starts_with("127.") && settings.zookeeper.advertise.host.is_none() {
        true => report
            .warn(
                ErrorCode::LocalAddress,
                "advertise",
                format!("only clients on this machine can use {address}"),
            )
            .wanted("an address that the clients can reach")
            .fix("--advertise HOST"),
        false => report.ok("advertise", format!("this instance would be {address}")),
    }

    let (leader, members) = (
        session.read(&paths.running()).await?,
        session.children(&paths.cluster()).await?,
    );
    let found = match &leader {
        Some(node) => {
            let (leader, count) = (leader_in(&node.data), counted(members.len(), "instance"));
            format!(
                "{leader} leads, so a run would stand by; of {count}: {}",
                listed(members.iter())
            )
        }
        None => "none, so a run would lead".into(),
    };
    report.ok("leader", found);
    preflight.saved.is_running |= leader.is_some();

    let filter = session.read(&paths.filter(USUAL_CLIENT)).await?;
    if let Some((node, catalog)) = filter.zip(preflight.catalog.as_ref()) {
        let mut unfollowed = Unfollowed::default();
        unfollowed.update(&settings.filter, catalog);
        match unfollowed.warning(&String::from_utf8_lossy(&node.data)) {
            None => report.ok("client filter", "it asks for no table that is not followed"),
            Some(warning) => report
                .warn(ErrorCode::TableRule, "client filter", warning)
                .wanted("every table that Canal sends to this client")
                .fix(format!(
                    "add the patterns in {} to include",
                    paths.filter(USUAL_CLIENT)
                )),
        }
    }
    if settings.zookeeper.login.is_none() && settings.sink.output.routing.hides_data() {
        report
            .warn(ErrorCode::OpenCheckpoint, "login", "anyone who can reach ZooKeeper can read the checkpoint; during a backfill it holds key values, also of hidden columns")
            .wanted("a login, if a hidden column is part of a key")
            .fix("set zookeeper_user and zookeeper_password_file");
    }

    for path in nodes.written_by(&address) {
        session.try_rights(&path).await?;
    }
    report.ok("rights", format!("{} can be written", paths.destination));
    Ok(())
}
