//! Whether Kafka would delete backfilled rows. A row that never changes again has no other record.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::admin::{ConfigResource, ResourceSpecifier};

use super::cluster::{Cluster, Result};
use crate::error_code::ErrorCode;
use crate::kafka::{Admin, Presence};
use crate::preflight::Preflight;
use crate::state::Backfill;
use crate::wording::listed;
use towpath_core::route::Topic;

const SUBJECT: &str = "retention";
const FOR_EVER: [&str; 2] = ["retention.ms=-1", "retention.bytes=-1"];

struct Retention {
    deletes: bool,
    millis: i64,
    bytes: i64,
}

impl Retention {
    fn of(setting: impl Fn(&str) -> Option<String>) -> Option<Self> {
        Some(Self {
            deletes: setting("cleanup.policy")?.contains("delete"),
            millis: setting("retention.ms")?.trim().parse().ok()?,
            bytes: setting("retention.bytes")?.trim().parse().ok()?,
        })
    }

    /// When records are deleted, if ever.
    fn limit(&self) -> Option<String> {
        match (u64::try_from(self.millis), self.bytes) {
            _ if !self.deletes => None,
            (Ok(millis), _) => {
                let age = jiff::SignedDuration::try_from(Duration::from_millis(millis)).ok()?;
                Some(format!("after {age:#}"))
            }
            (_, bytes @ 0..) => Some(format!("above {bytes} bytes a partition")),
            _ => None,
        }
    }
}

fn value(resource: Option<&ConfigResource>, name: &str) -> Option<String> {
    resource?.get(name)?.value.clone()
}

/// What a new topic gets from the broker, which has three settings for the time.
fn default(broker: Option<&ConfigResource>, name: &str) -> Option<String> {
    let in_millis = |unit: &str, factor: i64| {
        let count: i64 = value(broker, &format!("log.retention.{unit}"))?
            .parse()
            .ok()?;
        Some(count.saturating_mul(factor).to_string())
    };
    let other_units = || in_millis("minutes", 60_000).or_else(|| in_millis("hours", 3_600_000));
    value(broker, &format!("log.{name}"))
        .or_else(|| other_units().filter(|_| name == "retention.ms"))
}

/// Also returns whether the topic exists.
fn look_up(admin: &Admin, topic: &Topic, broker: i32) -> (bool, Option<Retention>) {
    let metadata = admin.metadata(&topic.name);
    if metadata.is_ok_and(|it| Presence::of(&it) == Presence::Absent) {
        let broker = admin.describe(&[ResourceSpecifier::Broker(broker)]);
        let planned = |name: &str| topic.options.config.get(name).cloned();
        let setting = |name: &str| planned(name).or_else(|| default(broker.first(), name));
        return (false, Retention::of(setting));
    }
    let found = admin.describe(&[ResourceSpecifier::Topic(&topic.name)]);
    (true, Retention::of(|name| value(found.first(), name)))
}

pub async fn check(
    cluster: &Cluster<'_>,
    max_topics: usize,
    preflight: &mut Preflight<'_>,
) -> Result<()> {
    let (settings, saved) = (preflight.settings, preflight.saved.progress());
    let has_work = saved.is_some_and(|it| it.backfills().any(Backfill::has_work));
    let copies = settings.backfill.at_start || has_work;
    let (true, Ok(mut router)) = (copies, settings.sink.output.router()) else {
        return Ok(());
    };
    let routes = preflight.followed.iter();
    let routes = routes.filter_map(|table| crate::logging::quietly(|| router.route(table).ok()));
    let topics = routes.map(|route| Arc::clone(route.backfilled_rows_topic()));
    let topics: BTreeMap<_, _> = topics.map(|it| (it.name.clone(), it)).collect();
    let broker = cluster.brokers.first().map_or(0, |(id, _)| *id);
    let (mut expiring, mut fixes, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_missing = false;
    for (name, topic) in topics.into_iter().take(max_topics) {
        let request = cluster.ask(move |probe| Ok(look_up(&probe.admin, &topic, broker)));
        let (exists, retention) = request.await?;
        match retention.map(|it| it.limit()) {
            None => unknown.push(name),
            Some(None) => {}
            Some(Some(limit)) => {
                expiring.push(format!("{name} {limit}"));
                fixes.extend(exists.then(|| cluster.configure(&name, &FOR_EVER.join(","))));
                has_missing |= !exists;
            }
        }
    }
    let report = &mut preflight.report;
    if !unknown.is_empty() {
        let why = format!("needs DescribeConfigs for {}", listed(unknown));
        report.untested(SUBJECT, why);
    }
    if !expiring.is_empty() {
        let flags = FOR_EVER.map(|setting| format!("--topic-config {setting}"));
        fixes.extend(has_missing.then(|| flags.join(" ")));
        report
            .warn(ErrorCode::RowsExpire, SUBJECT, format!("backfilled rows expire from {}", listed(expiring)))
            .wanted("no time or size limit, or cleanup.policy=compact for a format with keys; else a later consumer misses rows")
            .cost("the topics then grow without limit on the brokers' disks")
            .fixes(fixes);
    }
    Ok(())
}
