//! The topics that the existing tables are routed to: rights, partitions, compaction and size limits.

use std::sync::Arc;

use super::cluster::{Cluster, Result};
use crate::error_code::ErrorCode;
use crate::kafka::{Presence, Right, SETTINGS_REMEDY, TopicFacts, TopicPlan};
use crate::preflight::{Preflight, Report};
use crate::settings::Settings;
use crate::sink::kafka::topics::size_limits;
use crate::wording::{counted, listed};
use towpath_core::format::{Keys, Output};
use towpath_core::model::{ColumnKind, Operation, Table};
use towpath_core::route::{Topic, TopicOptions};

/// Checking a topic takes a few round trips.
pub const MAX_TOPICS: usize = 1000;

/// Topics that have the same problem: what was found for each, and the command that fixes it.
#[derive(Default)]
struct Problems(Vec<(String, String)>);

impl Problems {
    fn add(&mut self, found: String, fix: String) {
        self.0.push((found, fix));
    }

    fn report(
        self,
        code: ErrorCode,
        subject: &'static str,
        wanted: &str,
        cost: Option<&'static str>,
        report: &mut Report,
    ) {
        if !self.0.is_empty() {
            let found = listed(self.0.iter().map(|(found, _)| found));
            let mut fixes: Vec<_> = self.0.into_iter().map(|(_, fix)| fix).collect();
            fixes.dedup();
            let finding = report.fail(code, subject, found).wanted(wanted);
            finding.cost = cost;
            finding.fixes(fixes);
        }
    }
}

pub async fn check(cluster: &Cluster<'_>, preflight: &mut Preflight<'_>) -> Result<()> {
    let (settings, followed) = (preflight.settings, &preflight.followed);
    let (output, report) = (&settings.sink.output, &mut preflight.report);
    // The section on tables has already reported an error in the routing.
    let Ok(topics) = crate::logging::quietly(|| output.topics(followed)) else {
        report.untested("topics", "needs a routing without faults");
        return Ok(());
    };
    if topics.len() > MAX_TOPICS {
        let which = format!("all but the first {MAX_TOPICS} of {}", topics.len());
        report.untested("topics", which);
    }
    let keyless = crate::logging::quietly(|| topics_of_keyless_rows(output, followed));
    let (kafka, sink) = (cluster.settings.clone(), settings.sink.clone());
    let request = cluster.ask(move |probe| {
        let limits = size_limits(&probe.admin, &kafka, &sink)?;
        Ok((limits.usual, limits.is_chosen))
    });
    let (limit, is_chosen) = request.await?;
    let broker_limit = cluster.broker_number("message.max.bytes").await?;
    let mut least_limit = None::<usize>;
    let [
        mut rights,
        mut too_few,
        mut compacted,
        mut small,
        mut refused,
    ] = <[Problems; 5]>::default();
    let (mut writable, mut missing, mut undescribed) = (Vec::new(), Vec::new(), Vec::new());
    for topic in topics.iter().take(MAX_TOPICS) {
        let name = &topic.name;
        if cluster.is_transactional && *name == cluster.state.name {
            let found = format!("changes are routed to the state topic {name}");
            (report
                .fail(ErrorCode::NameTaken, "topics", found)
                .wanted("a topic of their own"))
            .fix("choose another topic");
            continue;
        }
        let (facts, right) = describe(cluster, topic).await?;
        match (facts.presence, right) {
            (Presence::Present, Right::Held) => writable.push(name),
            (Presence::Absent, Right::Held) => missing.push(name),
            (Presence::Absent, Right::Unclear(why)) if topic.options != TopicOptions::default() => {
                refused.add(
                    format!("{name} cannot be created ({why})"),
                    SETTINGS_REMEDY.into(),
                )
            }
            (Presence::Absent, Right::Unclear(why)) => rights.add(
                format!("{name} cannot be created ({why})"),
                cluster.create(topic, &cluster.replication_option()),
            ),
            (_, Right::Unclear(why)) => {
                report.untested("topics", format!("Write on {name}: {why}"))
            }
            (presence, _) => {
                let (denial, operations) = missing_right(presence);
                let fix = cluster.allow(operations, "topic", name);
                rights.add(format!("{name} {denial}"), fix);
            }
        }
        let (present, partitions) = (facts.presence == Presence::Present, facts.partitions);
        if let Some(used) = topic
            .partitions
            .filter(|used| present && *used > partitions)
        {
            let found = format!("{name} has {partitions}, and the routing uses {used}");
            let arguments = format!("--alter --topic {name} --partitions {used}");
            too_few.add(found, cluster.command("topics", &arguments));
        }
        let planned = Some(&topic.options).filter(|_| facts.presence == Presence::Absent);
        let planned_policy = planned.and_then(|it| it.config.get("cleanup.policy").cloned());
        let policy = facts.cleanup_policy.or(planned_policy).unwrap_or_default();
        if policy.contains("compact") && (!output.kind.has_keys() || keyless.contains(topic)) {
            let (state, fix) = match present {
                true => ("is", cluster.configure(name, "cleanup.policy=delete")),
                false => (
                    "would be",
                    cluster.create(topic, "--config cleanup.policy=delete"),
                ),
            };
            compacted.add(format!("{name} {state} compacted"), fix);
        }
        let planned_limit = planned.and_then(TopicOptions::max_message_bytes);
        let own_limit = (facts.max_message_bytes.or(planned_limit))
            .filter(|_| !is_chosen)
            .unwrap_or(limit);
        least_limit = Some(least_limit.map_or(own_limit, |least| least.min(own_limit)));
        let new_limit = planned_limit.map(|bytes| bytes as u64).or(broker_limit);
        match (facts.max_message_bytes, new_limit) {
            (Some(bytes), _) if is_chosen && bytes < limit => small.add(
                format!("{name} takes {bytes} bytes"),
                cluster.configure(name, &format!("max.message.bytes={limit}")),
            ),
            (None, _) if present => undescribed.push(name),
            (None, Some(bytes)) if is_chosen && bytes < limit as u64 => small.add(
                format!("{name} would take {bytes} bytes"),
                cluster.create(topic, &format!("--config max.message.bytes={limit}")),
            ),
            _ => {}
        }
    }
    if !writable.is_empty() {
        report.ok("topics", format!("may write {}", listed(writable)));
    }
    if !missing.is_empty() {
        let names = listed(missing);
        let found = format!("may create {names}; Write can be tried only then");
        report.ok("topics", found);
    }
    if !undescribed.is_empty() {
        let why = format!("needs DescribeConfigs on {}", listed(undescribed));
        report.untested("topic settings", why);
    }
    let wanted = "Write and DescribeConfigs on each topic, and Create unless it exists";
    rights.report(ErrorCode::KafkaAcl, "topic rights", wanted, None, report);
    refused.report(
        ErrorCode::TopicSettings,
        "new topics",
        "settings that the brokers accept",
        None,
        report,
    );
    let wanted = "as many partitions as the routing uses";
    let cost = "partitions cannot be removed again, and the keys of other producers move to other partitions";
    too_few.report(
        ErrorCode::TooFewPartitions,
        "partitions",
        wanted,
        Some(cost),
        report,
    );
    let wanted = "no compaction, which refuses records without a key";
    let cost =
        "Kafka then deletes all records older than retention.ms, also the last one of each key";
    compacted.report(
        ErrorCode::Compacted,
        "compaction",
        wanted,
        Some(cost),
        report,
    );
    let wanted =
        format!("{limit} bytes, which towpath fills messages to; or a lower max_message_bytes");
    small.report(
        ErrorCode::MessageTooLarge,
        "topic size limit",
        &wanted,
        None,
        report,
    );
    large_rows(settings, followed, least_limit.unwrap_or(limit), report);
    Ok(())
}

/// Maxwell makes up a key for a row that has none, and Debezium does not.
fn topics_of_keyless_rows(output: &Output, followed: &[Arc<Table>]) -> Vec<Arc<Topic>> {
    let (Keys::IfTableHasKey, Ok(mut router)) = (output.kind.properties().keys, output.router())
    else {
        return Vec::new();
    };
    let routes = followed.iter().filter_map(|table| router.route(table).ok());
    let keyless = routes.filter(|it| it.primary_key.is_empty() && it.table.unique_key().is_none());
    let operations = [Operation::Insert, Operation::Update, Operation::Delete];
    (keyless.flat_map(|route| operations.map(|it| route.topic(it).clone()))).collect()
}

/// Also returns the right to write to the topic if it exists, or else the right to create it.
pub async fn describe(cluster: &Cluster<'_>, topic: &Topic) -> Result<(TopicFacts, Right)> {
    let (name, topic) = (topic.name.clone(), topic.clone());
    let state = Some(cluster.state.clone()).filter(|state| state.name == name);
    let answer = cluster.ask(move |probe| {
        let facts = probe.topic(&name)?;
        let right = match facts.presence {
            Presence::Present => probe.may_write(&name),
            Presence::Absent => probe.may_create(&match &state {
                Some(state) => state.plan(),
                None => TopicPlan::of(&topic),
            }),
            Presence::Hidden => Right::Lacking,
        };
        Ok((facts, right))
    });
    answer.await
}

/// For a topic that we may not use, returns what is denied and the operations to allow.
pub fn missing_right(presence: Presence) -> (&'static str, &'static [&'static str]) {
    const ALL: &[&str] = &["Write", "DescribeConfigs", "Create"];
    match presence {
        Presence::Present => ("may not be written", &ALL[..2]),
        Presence::Absent => ("does not exist and may not be created", ALL),
        Presence::Hidden => ("may not be seen", ALL),
    }
}

/// This looks only at the column types, because finding the largest row would read the whole table.
fn large_rows(settings: &Settings, followed: &[Arc<Table>], limit: usize, report: &mut Report) {
    const SUBJECT: &str = "message size";
    let can_exceed_limit = |table: &&Arc<Table>| {
        table.columns.iter().any(|column| {
            let capacity = match (column.kind, column.type_name()) {
                (_, "longtext" | "longblob") | (ColumnKind::Json, _) => 1 << 30,
                (_, "mediumtext" | "mediumblob") => 1 << 24,
                (_, "text" | "blob") => 1 << 16,
                _ => column.length.unwrap_or(0) as usize,
            };
            capacity > limit
        })
    };
    let large: Vec<_> = followed.iter().filter(can_exceed_limit).collect();
    if large.is_empty() {
        return report.ok(SUBJECT, format!("up to {limit} bytes"));
    }
    if settings.sink.dead_letter_directory.is_some() {
        let found = format!("up to {limit} bytes; larger ones are dead-lettered");
        return report.ok(SUBJECT, found);
    }
    let count = counted(large.len(), "table");
    let names = listed(large.iter().map(|table| &table.name));
    report
        .warn(ErrorCode::MessageTooLarge, SUBJECT, format!("up to {limit} bytes, and {count} can hold larger values: {names}"))
        .wanted("a max.message.bytes above the largest row; such a row stops the run, unless it can be dead-lettered")
        .cost("consumers miss each change that is written there")
        .fix("--dead-letter-dir towpath-dead-letters");
}
