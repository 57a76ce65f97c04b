//! The connections to the source within one term: find the position, stream, and after a failure or a pause do it again.

use std::sync::Arc;

use super::policy::Reconnect;
use super::start;
use crate::error::PipelineError;
use crate::monitor::State;
use crate::mysql::MysqlError;
use crate::source::position::{self, Resume, Until};
use crate::source::{Source, SourceError};
use crate::state::Progress;
use crate::state::election::Election;
use crate::stream::{Emitter, Ending, Replicator};

/// However it ends, each transaction that was read whole is delivered, unless the sink is what failed or its client
/// stays away.
pub async fn stream(
    mut replicator: Replicator<'_>,
    election: &dyn Election,
    reconnect: &mut Reconnect<'_>,
) -> Result<Ending, PipelineError> {
    let outcome = keep_connecting(&mut replicator, election, reconnect).await;
    let emitter = &mut replicator.emitter;
    deliver_the_rest(emitter, &outcome).await?;
    let Err(PipelineError::Source(SourceError::Server(cause @ MysqlError::DumpRefused { .. }))) =
        outcome
    else {
        return outcome;
    };
    // It is no fault if a successor has evicted our dump.
    election.confirm().await?;
    let (settings, progress) = (emitter.context.settings, &emitter.state.progress);
    Err(PipelineError::DumpKeepsFailing {
        position: progress.cursor.position.clone(),
        server_id: settings.replica(progress.replica_id).server_id,
        cause,
    })
}

pub async fn deliver_the_rest(
    emitter: &mut Emitter<'_>,
    outcome: &Result<Ending, PipelineError>,
) -> Result<(), PipelineError> {
    if let Err(PipelineError::Sink(_) | PipelineError::SpillRead(_)) = outcome {
        return Ok(());
    }
    let client = &emitter.context.live.client;
    tokio::select! {
        biased;
        drained = emitter.drain() => drained,
        () = client.await_idle(|_| outcome.is_err()) => Ok(()),
    }
}

async fn keep_connecting(
    replicator: &mut Replicator<'_>,
    election: &dyn Election,
    reconnect: &mut Reconnect<'_>,
) -> Result<Ending, PipelineError> {
    let context = replicator.emitter.context;
    let last_address = &replicator.emitter.state.progress.source.address;
    reconnect.begin(Some(last_address));
    loop {
        let outcome = match context.live.is_pause_asked() {
            true => Ok(Ending::Paused),
            false => connect(replicator, election, reconnect).await,
        };
        reconnect.heard_at(replicator.heard);
        // Time spent paused is not time for which the source has been failing.
        if std::mem::take(&mut replicator.has_progressed) || matches!(outcome, Ok(Ending::Paused)) {
            reconnect.reset();
        }
        let emitter = &mut replicator.emitter;
        let goes_on = match outcome {
            Ok(Ending::Paused) => pause(emitter).await?,
            Ok(ending) => return Ok(ending),
            Err(error) => {
                let delay = reconnect.delay_after(error)?;
                context.live.enter(State::Reconnecting);
                emitter.flush().await?;
                wait(emitter, tokio::time::sleep(delay)).await?
            }
        };
        if !goes_on {
            return Ok(Ending::Finished);
        }
    }
}

/// Returns false if a stop is asked for first.
async fn wait(
    emitter: &mut Emitter<'_>,
    event: impl Future<Output = ()>,
) -> Result<bool, PipelineError> {
    let shutdown = emitter.context.shutdown;
    tokio::select! {
        biased;
        happened = shutdown.unless(event) => Ok(happened.is_some()),
        error = emitter.sink_failed() => Err(error),
    }
}

/// The dump is closed by now, so a pause of any length ends as a reconnection does. Returns false for a stop.
pub async fn pause(emitter: &mut Emitter<'_>) -> Result<bool, PipelineError> {
    let context = emitter.context;
    emitter.drain().await?;
    if let Err(error) = context.store.sync(context.directory).await {
        tracing::warn!("the position is not saved yet: {error}");
    }
    context.live.enter(State::Paused);
    match &emitter.state.progress {
        Progress { merge: Some(_), .. } => tracing::info!("paused"),
        Progress { cursor, .. } => tracing::info!("paused at {}", cursor.position),
    }
    let is_resumed = wait(emitter, context.live.pause_asked(false)).await?;
    context.live.enter(State::Starting);
    Ok(is_resumed)
}

async fn connect(
    replicator: &mut Replicator<'_>,
    election: &dyn Election,
    reconnect: &mut Reconnect<'_>,
) -> Result<Ending, PipelineError> {
    let context = replicator.emitter.context;
    let (settings, address) = (context.settings, reconnect.address());
    let options = start::read_options(settings, context.sink);
    let saved = &replicator.emitter.state.progress;
    let find_position = async {
        election.confirm().await?;
        let source = reconnect.connect(&options).await?;
        let resume = position::resume(&source, saved).await?;
        Ok::<_, PipelineError>((source, resume))
    };
    let Some((source, resume)) = context.shutdown.unless(find_position).await.transpose()? else {
        return Ok(Ending::Finished);
    };
    if let (Some(Until::Position(until)), Some(_)) = (&settings.until, &replicator.first_end)
        && source.facts().identity != saved.source.server
        && !matches!(resume, Resume::Continue(_))
    {
        return Err(PipelineError::EndOnOtherServer(until.clone()));
    }
    if !matches!(resume, Resume::Continue(_)) {
        reconnect.forget_refusal();
    }
    apply_resume(replicator, &source, resume).await?;
    source.warn_if_changes_are_hidden().await;
    let log_end = source.server.log_end().await?.position;
    replicator.first_end.get_or_insert(log_end.clone());
    start::check_until(settings, &log_end)?;
    // An instance that has been replaced must not evict its successor from the server.
    election.confirm().await?;
    let progress = &replicator.emitter.state.progress;
    let (cursor, replica) = (&progress.cursor, settings.replica(progress.replica_id));
    let stream = source.stream(cursor, Some(&replica)).await?;
    let how = if source.dumps_by_gtid(cursor) {
        " by GTID"
    } else {
        ""
    };
    tracing::info!("reading {address} from {}{how}", cursor.position);
    replicator.read(&source, stream, &log_end).await
}

async fn apply_resume(
    replicator: &mut Replicator<'_>,
    source: &Source<'_>,
    resume: Resume,
) -> Result<(), PipelineError> {
    tracing::debug!(?resume, "found the position");
    let emitter = &mut replicator.emitter;
    match resume {
        Resume::Continue(cursor) => {
            let progress = &mut emitter.state.progress;
            progress.rename_source(source.identity());
            progress.cursor = cursor;
            return emitter.guard_numbers(false).await;
        }
        Resume::Failover(cursor) => {
            emitter.drain_numbers().await?;
            let progress = &mut emitter.state.progress;
            (progress.cursor, progress.source) = (cursor, source.identity());
            progress.counters = progress.counters.raised();
            // A rebuilt server has the same identity, but another log.
            if let Some(search) = &mut progress.deferred_search {
                Arc::make_mut(search).server.clear();
            }
        }
        Resume::Jump(cursor, gap) => {
            emitter.drain_numbers().await?;
            let (settings, earlier) = (emitter.context.settings, Some(&emitter.state.progress));
            let moved = start::after_loss(settings, source, earlier, cursor, gap).await?;
            emitter.state = moved.with_former_names(Some(&emitter.state.catalog));
            replicator.forget_prepared_transactions();
        }
    }
    (replicator.first_end, replicator.emitter.repeated_file) = (None, None);
    // The gap and the raised counters must be durable before anything that relies on them is sent.
    let saved = replicator.emitter.save_numbers().await;
    replicator.emitter.context.live.forget_positions();
    saved
}
