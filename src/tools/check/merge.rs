//! Whether the sources of a merge fit together: separate servers, with clocks that agree.

use futures_util::future::join_all;

use super::source_info::{Result, SourceInfo};
use crate::error::MergeError;
use crate::error_code::ErrorCode;
use crate::monitor::{ClockOffset, Warning};
use crate::preflight::{Report, Verdict};
use crate::wording::listed;
use towpath_core::model::GtidSet;

/// MySQL 8.0.1 is the first to log commit times in microseconds.
const EXACT_TIMES_SINCE: u32 = 80_001;
const SEPARATE: &str = "separate servers";

/// What the server that a run would read says of itself.
struct Member<'a> {
    source: &'a SourceInfo<'a>,
    clock: ClockOffset,
    /// Empty without GTIDs.
    history: GtidSet,
    /// The server ids of its replicas, as far as we may list them.
    replicas: Vec<u32>,
}

impl<'a> Member<'a> {
    async fn ask(source: &'a SourceInfo<'a>) -> Result<Self> {
        let mut server = source.log_in().await?;
        let clock = ClockOffset::measure(&mut server).await?;
        let history = match source.facts.has_gtids {
            true => server.executed_gtids().await?,
            false => GtidSet::default(),
        };
        let replicas = server.replicas().await?.unwrap_or_default();
        server.close().await;
        Ok(Self {
            source,
            clock,
            history,
            replicas: replicas.iter().map(|it| it.server_id).collect(),
        })
    }

    /// Neither sign is proof alone. Shards that were split from one server share GTIDs, and server ids are often reused.
    fn relation(&self, other: &Self) -> Verdict {
        let (ours, theirs) = (&self.source.facts, &other.source.facts);
        let is_listed =
            self.replicas.contains(&theirs.server_id) || other.replicas.contains(&ours.server_id);
        let shares_gtids = match ours.version.is_mariadb() && ours.server_id == theirs.server_id {
            // MariaDB's GTIDs name a server only by its id.
            true => !self.history.is_empty() && self.history == other.history,
            false => self.history.shares_origin(&other.history),
        };
        match (shares_gtids, is_listed) {
            (true, true) => Verdict::Failure,
            (true, false) => Verdict::Warning,
            (false, true) if !ours.has_gtids || !theirs.has_gtids => Verdict::Warning,
            (false, _) => Verdict::Ok,
        }
    }
}

/// Takes the servers that answered for each source, with the one that a run would read first.
pub async fn check(sources: &[&[SourceInfo<'_>]], report: &mut Report) {
    report.section("Merge");
    let firsts = Vec::from_iter(sources.iter().filter_map(|servers| servers.first()));
    let answers = join_all(firsts.iter().map(|it| Member::ask(it))).await;
    let members = Vec::from_iter(answers.into_iter().flatten());
    if !report_twins(sources, report) {
        replicas(&members, report);
    }
    let clocks = Vec::from_iter(members.iter().map(|it| (it.source.name(), it.clock)));
    match Warning::of_clocks(&clocks) {
        Some(Warning { message, .. }) => {
            let finding = report.error("clocks", ErrorCode::ClockSkew.error(message));
            finding.wanted("clocks within 250 ms of each other").verdict = Verdict::Warning;
        }
        None if members.len() < sources.len() => {
            report.untested("clocks", "needs an answer from every source");
        }
        None => report.ok("clocks", "no two are seen to differ by over 250 ms"),
    }
    commit_times(&firsts, report);
}

fn pairs<T>(items: &[T]) -> impl Iterator<Item = (&T, &T)> {
    let firsts = items.iter().enumerate();
    firsts.flat_map(move |(index, first)| items[index + 1..].iter().map(move |it| (first, it)))
}

/// Standbys count too. Returns whether it has found any.
fn report_twins(sources: &[&[SourceInfo<'_>]], report: &mut Report) -> bool {
    let servers = Vec::from_iter(sources.iter().copied().flatten());
    let mut twins = pairs(&servers);
    let twins = twins.find(|(a, b)| a.facts.identity == b.facts.identity && a.name() != b.name());
    if let Some((a, b)) = twins {
        let error = MergeError::SameServer(a.name().into(), b.name().into());
        (report.error(SEPARATE, error)).wanted("a server of its own for each source");
    }
    twins.is_some()
}

fn replicas(members: &[Member<'_>], report: &mut Report) {
    let mut is_separate = true;
    for (verdict, what) in [
        (
            Verdict::Failure,
            "one is a replica of the other, so changes would be sent twice",
        ),
        (
            Verdict::Warning,
            "one may be a replica of the other, or both of a third, and changes would then be sent twice",
        ),
    ] {
        let related = pairs(members).filter(|(a, b)| a.relation(b) == verdict);
        let names =
            listed(related.map(|(a, b)| format!("{} and {}", a.source.name(), b.source.name())));
        if !names.is_empty() {
            is_separate = false;
            report
                .add(verdict, ErrorCode::SameServer, SEPARATE, format!("of {names}, {what}"))
                .wanted("sources that log different changes; shards that were split from one server do")
                .fix("merge one server of each replica set, and list the others with --standby NAME=HOST:PORT");
        }
    }
    if is_separate && members.len() > 1 {
        report.ok(SEPARATE, "none is seen to be a replica of another");
    }
}

/// Nothing short of an upgrade changes this, so it is no warning.
fn commit_times(sources: &[&SourceInfo<'_>], report: &mut Report) {
    let is_coarse = |it: &&&SourceInfo<'_>| {
        it.facts.version.is_mariadb() || it.facts.version.number < EXACT_TIMES_SINCE
    };
    let coarse = listed(sources.iter().filter(is_coarse).map(|it| it.name()));
    let found = match coarse.is_empty() {
        _ if sources.is_empty() => return,
        true => "in microseconds".into(),
        false => format!(
            "only in whole seconds on {coarse}, so commits that are close together can be merged out of order"
        ),
    };
    report.ok("commit times", found);
}
