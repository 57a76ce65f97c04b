//! Checks what is needed to keep the checkpoint in Kafka: the state topic, the group and the transactional id.

use super::cluster::{Cluster, Failure, Result};
use super::topics;
use crate::error_code::ErrorCode;
use crate::kafka::{Presence, Right};
use crate::preflight::{Preflight, Report};
use crate::state::ownership::OwnershipError;
use towpath_core::route::{Topic, TopicOptions};

/// Kafka's internal topics. Each comes with the setting that says how many brokers are needed to create it.
const OFFSETS: (&str, &str) = ("__consumer_offsets", "offsets.topic.replication.factor");
const TRANSACTIONS: (&str, &str) = (
    "__transaction_state",
    "transaction.state.log.replication.factor",
);

/// At-least-once delivery needs this too if the state topic exists, because it then takes the checkpoint from there.
pub async fn check(cluster: &Cluster<'_>, preflight: &mut Preflight<'_>) -> Result<()> {
    let pipeline = &preflight.settings.name;
    let (saved, report) = (&mut preflight.saved, &mut preflight.report);
    let (name, group_id) = (cluster.state.name.clone(), cluster.state.group.clone());
    let presence = cluster.ask(move |probe| probe.topic(&name)).await?.presence;
    if cluster.is_transactional || presence == Presence::Present {
        saved.is_unknown = true;
        timeouts(cluster, report).await?;
        let request = cluster.ask(move |probe| Ok(probe.has_members(&group_id)));
        let has_instances = request.await?;
        let may_read = group(cluster, report).await?;
        let is_readable = state_topic(cluster, may_read, report).await?;
        transactional_id(cluster, has_instances, report).await?;
        saved.is_running |= has_instances == Some(true);
        if has_instances == Some(true) && !cluster.is_transactional {
            report
                .error("delivery", OwnershipError::AnotherLeader(pipeline.clone()))
                .wanted("one delivery mode at a time");
        }
        if presence != Presence::Absent && !is_readable {
            return Ok(());
        }
    }
    let read = tokio::time::timeout(cluster.timeout(), preflight.read_store());
    read.await.map_err(|_| Failure::TimedOut)
}

/// Returns whether the topic can be read.
async fn state_topic(
    cluster: &Cluster<'_>,
    may_read: Option<Right>,
    report: &mut Report,
) -> Result<bool> {
    const SUBJECT: &str = "state topic";
    let name = &cluster.state.name;
    let topic = Topic {
        name: name.clone(),
        partitions: Some(1),
        max_record_bytes: None,
        options: TopicOptions {
            replication_factor: cluster.state.replication_factor,
            ..TopicOptions::default()
        },
    };
    let (facts, right) = topics::describe(cluster, &topic).await?;
    let (denial, operations) = topics::missing_right(facts.presence);
    let is_present = facts.presence == Presence::Present;
    let denial = match right {
        Right::Lacking => Some(denial),
        _ if may_read == Some(Right::Lacking) => Some("may not be read"),
        _ if is_present && facts.cleanup_policy.is_none() => Some("does not show its settings"),
        _ => None,
    };
    let unfit = (cluster.state).unfit(facts.partitions, facts.cleanup_policy.as_deref());
    match (denial, right, unfit.filter(|_| is_present)) {
        (Some(denial), ..) => report
            .fail(ErrorCode::KafkaAcl, SUBJECT, format!("{name} {denial}"))
            .wanted("Read, Write and DescribeConfigs on it, and Create unless it exists")
            .fix(cluster.allow(&[&["Read"], operations].concat(), "topic", name)),
        (_, _, Some(error)) => {
            let finding = report.error(SUBJECT, error);
            finding.wanted("one partition, and cleanup.policy=compact");
            if facts.partitions == 1 {
                finding.fix = vec![cluster.configure(name, "cleanup.policy=compact")];
            }
        }
        (_, Right::Unclear(why), _) if is_present => {
            report.untested(SUBJECT, format!("Write on {name}: {why}"))
        }
        (_, Right::Unclear(why), _) => {
            let options = cluster.replication_option() + " --config cleanup.policy=compact";
            report
                .fail(
                    ErrorCode::TopicMissing,
                    SUBJECT,
                    format!("{name} cannot be created ({why})"),
                )
                .wanted("a topic with one partition, and cleanup.policy=compact")
                .fix(cluster.create(&topic, &options));
        }
        _ if is_present => report.ok(SUBJECT, format!("{name} is fit for use")),
        _ => report.ok(SUBJECT, format!("may create {name}")),
    }
    Ok(is_present && denial.is_none() && may_read == Some(Right::Held))
}

/// A request for a coordinator makes the brokers create its internal topic, and a check must not create anything.
async fn has_coordinators(
    cluster: &Cluster<'_>,
    subject: &'static str,
    (topic, setting): (&'static str, &'static str),
    report: &mut Report,
) -> Result<bool> {
    if cluster.ask(|probe| probe.topic(topic)).await?.presence != Presence::Absent {
        return Ok(true);
    }
    let up = cluster.brokers.len();
    match cluster.broker_number(setting).await? {
        Some(needed) if needed > up as u64 => {
            let found = format!("{topic} cannot be created, as {setting} is {needed}");
            let wanted = format!("at most {up}, the number of brokers that are up");
            let mut fix = format!("start more brokers, or restart them with {setting}={up}");
            if topic == TRANSACTIONS.0 {
                fix += " and transaction.state.log.min.isr=1";
            }
            report
                .fail(ErrorCode::TooFewBrokers, subject, found)
                .wanted(wanted)
                .cost("the brokers are down while they restart, and with fewer replicas, one lost disk can lose the state")
                .fix(fix);
        }
        _ => {
            let why = format!("its rights; the brokers will create {topic} for the first run");
            report.untested(subject, why);
        }
    }
    Ok(false)
}

/// Returns the right to read the state topic, which the same request shows.
async fn group(cluster: &Cluster<'_>, report: &mut Report) -> Result<Option<Right>> {
    if !has_coordinators(cluster, "group", OFFSETS, report).await? {
        return Ok(None);
    }
    let state = cluster.state.clone();
    let request = cluster.ask(move |probe| probe.may_read(&state.group, &state.name));
    let (group, topic) = request.await?;
    report_right(cluster, "group", "Read", group, report);
    Ok(topic)
}

async fn transactional_id(
    cluster: &Cluster<'_>,
    has_instances: Option<bool>,
    report: &mut Report,
) -> Result<()> {
    const SUBJECT: &str = "transactional-id";
    if has_instances != Some(false) {
        report.untested(SUBJECT, "left alone, as an instance may be using it");
    } else if has_coordinators(cluster, SUBJECT, TRANSACTIONS, report).await? {
        let id = cluster.state.group.clone();
        let request = cluster.ask(move |probe| probe.may_use_transactions(&id));
        report_right(cluster, SUBJECT, "Write", request.await?, report);
    }
    Ok(())
}

fn report_right(
    cluster: &Cluster<'_>,
    kind: &'static str,
    operation: &str,
    right: Right,
    report: &mut Report,
) {
    let name = &cluster.state.group;
    let wanted = format!("{operation} on {name}");
    match right {
        Right::Held => report.ok(kind, wanted),
        Right::Unclear(why) => report.untested(kind, format!("{wanted}: {why}")),
        Right::Lacking => report
            .fail(ErrorCode::KafkaAcl, kind, format!("no {wanted}"))
            .wanted(wanted)
            .fix(cluster.allow(&[operation], kind, name)),
    }
}

async fn timeouts(cluster: &Cluster<'_>, report: &mut Report) -> Result<()> {
    let limit = |name| cluster.broker_number(name);
    let (Some(max_transaction), Some(min_session), Some(max_session)) = (
        limit("transaction.max.timeout.ms").await?,
        limit("group.min.session.timeout.ms").await?,
        limit("group.max.session.timeout.ms").await?,
    ) else {
        report.untested("timeouts", "needs DescribeConfigs on the cluster");
        return Ok(());
    };
    let transaction = cluster.settings.transaction_timeout().as_millis() as u64;
    let session = cluster.settings.session_timeout_ms();
    let properties = [
        ("transaction.timeout.ms", transaction, 0, max_transaction),
        ("session.timeout.ms", session, min_session, max_session),
    ];
    for (property, ours, min, max) in properties {
        let allowed = ours.max(min).min(max);
        let bound = if allowed < ours { "most" } else { "least" };
        if ours == allowed {
            report.ok("timeouts", format!("{property} is {ours}"));
        } else {
            report
                .fail(
                    ErrorCode::KafkaProperty,
                    "timeouts",
                    format!("{property} is {ours}"),
                )
                .wanted(format!("at {bound} {allowed}, as the brokers demand"))
                .fix(format!("--kafka-property {property}={allowed}"));
        }
    }
    Ok(())
}
