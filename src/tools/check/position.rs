//! Where a run would begin, and under which server id.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};
use tracing::Instrument;

use super::definitions;
use super::source_info::{Result, SourceInfo};
use crate::error::PipelineError;
use crate::error_code::ErrorCode;
use crate::logging::{quiet_span, quietly};
use crate::mysql::Replica;
use crate::preflight::{Preflight, Report, login};
use crate::settings::Settings;
use crate::source::SourceError;
use crate::state::{Progress, Seed};
use crate::supervisor::{self, StartPreview};
use crate::wording::{counted, listed};
use towpath_core::model::Cursor;

/// A server still lists a disconnected replica until a heartbeat to it fails.
const DISCONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Takes the servers that answered, for each source of the settings.
pub async fn check(servers: &[Vec<SourceInfo<'_>>], preflight: &mut Preflight<'_>) {
    let (settings, saved, report) = (preflight.settings, &preflight.saved, &mut preflight.report);
    report.section("Position");
    let adopted = quietly(|| supervisor::preview_sources(settings, saved.progress()));
    let known = match (&saved.progress, &adopted) {
        _ if saved.is_unknown => {
            report.untested("position", "the sink keeps it, and did not tell");
            None
        }
        (Err(error), _) | (_, Err(error)) => {
            let wanted = "saved state that a run can go on from";
            report.error("state", error).wanted(wanted);
            None
        }
        (_, Ok((progress, _))) => Some(progress.as_ref()),
    };
    let names = settings.sources().filter_map(|it| it.merged_as.as_deref());
    let retired = listed(names.filter(|name| saved.has_retired(Some(name))));
    if !retired.is_empty() {
        report.ok("retired", format!("a run would not read {retired}"));
    }
    let chosen = preflight.settings.sink.destination_id();
    let usual = (saved.progress()).and_then(|it| it.destinations.current.as_ref());
    if let Some(usual) = usual.filter(|it| it.topic.is_some() && !it.is_same(&chosen)) {
        let found = format!("a run would send to {chosen} what {usual} then misses");
        report
            .warn(ErrorCode::OtherDestination, "destination", found)
            .wanted("the sink and topic of the last run, unless the pipeline is moving")
            .fix("to look at changes without taking them, use `towpath replay`");
    }
    let canal = preflight.store.seed().filter(|_| settings.merge.is_none());
    let heir = adopted.as_ref().ok().and_then(|(_, heir)| heir.as_ref());
    let check_one = async |source: &Settings, servers: &[SourceInfo<'_>]| {
        let mut report = Report::of_source(source.merged_as.as_ref());
        report.section("Position");
        let whole = known.unwrap_or(saved.progress());
        let own = whole.and_then(|whole| match &source.merged_as {
            Some(name) => whole.of_source(name),
            None => Some(whole.clone()),
        });
        match servers.first().filter(|it| it.can_be_followed()) {
            _ if known.is_none() => {}
            None => report.untested("position", "needs a log that can be read"),
            Some(server) => {
                let source = heir
                    .filter(|it| it.merged_as == source.merged_as)
                    .unwrap_or(source);
                let own = own.as_ref();
                if let Some(start) = preview(source, server, own, canal.clone(), &mut report).await
                {
                    definitions::check((settings, source), server, own, &start, &mut report).await;
                }
            }
        }
        for server in servers.iter().filter(|it| it.may_dump) {
            let checked = server_id(server, own.as_ref(), saved.is_running, &mut report);
            if let Err(error) = checked.await {
                login::report_failure(&error, "source", &mut report);
            }
        }
        report
    };
    let sources = settings.sources().zip(servers);
    let reports = join_all(sources.map(|(source, servers)| check_one(source, servers))).await;
    reports.into_iter().for_each(|it| report.append(it));
}

/// Returns where a run would start, if it would lose and repeat nothing.
async fn preview(
    settings: &Settings,
    source: &SourceInfo<'_>,
    saved: Option<&Progress>,
    canal: Option<Seed>,
    report: &mut Report,
) -> Option<Box<Cursor>> {
    let preview =
        supervisor::preview_start(settings, source.sink, source.address, saved, canal.as_ref());
    let (position, cause, outcome) = match preview.instrument(quiet_span()).await {
        Ok(StartPreview::Gap(gap)) => {
            let outcome = format!("go on at {}, with a gap", gap.to);
            (gap.from, gap.cause, outcome)
        }
        Err(PipelineError::Source(SourceError::PositionLost { position, cause })) => {
            (position, cause, "stop".into())
        }
        Ok(StartPreview::Rewind(to)) => {
            let found = format!("another server answers, so a run would go back by time, to {to}");
            report
                .warn(ErrorCode::FailoverRepeats, "position", found)
                .wanted("the server that was being read, or GTIDs; otherwise changes repeat")
                .fix("correct source, if this is not a failover");
            return None;
        }
        Ok(StartPreview::At(start)) if canal.is_some() => {
            let position = &start.position;
            let found =
                format!("a run would take over from Canal's cursor, which now leads to {position}");
            report.ok("position", found);
            return None;
        }
        Ok(StartPreview::At(start)) => {
            let position = &start.position;
            let found = match saved.map(|saved| saved.gap_count() as usize) {
                None => format!("none is saved; a run would start at {position}"),
                Some(0) => format!("{position} is saved, and the log goes on from it"),
                Some(gaps) => format!(
                    "{position} is saved, and the log goes on from it; `towpath status` shows {}",
                    counted(gaps, "earlier gap")
                ),
            };
            report.ok("position", found);
            return Some(start);
        }
        Err(error) => {
            let wanted = "a position in this server's log";
            report.error("position", error).wanted(wanted);
            return None;
        }
    };
    let found = format!("{position} is lost, as {cause}; a run would {outcome}");
    let prefix = settings.source_prefix();
    report
        .fail(ErrorCode::PositionLost, "position", found)
        .wanted("every unread change in the log; the fix accepts the gap, and sends what is left")
        .cost("the purged changes are never sent; copy the tables again with `towpath backfill --all`")
        .fix(format!("towpath position set {prefix}earliest"));
    None
}

async fn server_id(
    source: &SourceInfo<'_>,
    saved: Option<&Progress>,
    is_running: bool,
    report: &mut Report,
) -> Result<()> {
    const SUBJECT: &str = "replica id";
    let (settings, address) = (source.settings, source.address);
    let saved_id = saved.map(|progress| progress.replica_id);
    let default = || settings.default_replica_id(&source.facts);
    let ours = settings.replica(saved_id.unwrap_or_else(default));
    let id = ours.server_id;
    let mut server = source.log_in().await?;
    let deadline = Instant::now() + DISCONNECT_TIMEOUT;
    let (replicas, same_id) = loop {
        let replicas = server.replicas().await?;
        let same_id = (replicas.iter().flatten()).find(|other| other.server_id == id);
        let is_ours = |other: &&Replica| other.name == ours.name;
        match same_id.filter(|same_id| !(is_running && is_ours(same_id))) {
            Some(same_id) if is_ours(&same_id) && Instant::now() < deadline => {
                sleep(POLL_INTERVAL).await
            }
            same_id => {
                break (
                    replicas.clone(),
                    same_id.map(|same_id| same_id.name.clone()),
                );
            }
        }
    };
    server.close().await;
    let holder = match same_id {
        Some(name) => format!("the replica {name:?} of {address}, and each would evict the other"),
        None if id == source.facts.server_id => format!("{address} itself"),
        None if replicas.is_some() => {
            report.ok(SUBJECT, format!("no other replica of {address} has {id}"));
            return Ok(());
        }
        None => {
            let why = "listing its replicas needs REPLICATION MASTER ADMIN";
            let found = format!("{address} itself does not have {id}; {why}");
            report.untested(SUBJECT, found);
            return Ok(());
        }
    };
    let is_taken = |id: u32| {
        id == source.facts.server_id || replicas.iter().flatten().any(|one| one.server_id == id)
    };
    let free = (default()..).find(|free| !is_taken(*free)).unwrap_or(id);
    report
        .fail(
            ErrorCode::ServerIdTaken,
            SUBJECT,
            format!("{id} is also the id of {holder}"),
        )
        .wanted("a server_id of this pipeline's own")
        .fix(match &settings.merged_as {
            Some(name) => {
                format!("set server_id = {free}, in the [[merge]] of {name} if it has one")
            }
            None => format!("--server-id {free}"),
        });
    Ok(())
}
