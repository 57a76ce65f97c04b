//! One term: win the election, load the checkpoint, open the sink and stream.

use std::time::Duration;

use super::host::Host;
use super::policy::{Next, Policy, Reconnect, StepDown};
use super::{connection, destination, merge, numbering, registry_outage, start};
use crate::backend::Backend;
use crate::error::{PipelineError, Result};
use crate::error_code::CodedError;
use crate::monitor::{Live, Side, State};
use crate::settings::Settings;
use crate::sink::{SinkError, SinkStart, Suspects};
use crate::state::Checkpoint;
use crate::state::store::Purpose;
use crate::stream::{Batcher, Context, Emitter, Ending, Replicator, TimedSink};

/// How long a backfill's snapshot is kept for a client that has left. One that only connects again is back sooner.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(10);

/// `None` means that the pipeline is finished or was asked to stop.
pub async fn serve(
    host: &dyn Host,
    context: Context<'_>,
    backend: &Backend<'_>,
    policy: &mut Policy,
    reconnects: &mut [Reconnect<'_>],
) -> Result<Option<StepDown>> {
    let (mut suspects, mut awaited) = (None, None);
    loop {
        let is_isolating = suspects.is_some();
        let turn = async {
            if let Some(schema) = awaited.take() {
                registry_outage::wait(context, schema, || is_needed(context)).await;
            }
            lead(host, context, backend, reconnects, suspects.take()).await
        };
        let outcome = tokio::select! {
            biased;
            error = backend.election.lost() => Err(error),
            outcome = turn => outcome,
        };
        let error = match outcome {
            Ok(Ending::PassedSuspects | Ending::ClientIsAway) => continue,
            Ok(Ending::Finished | Ending::Paused) => return Ok(None),
            Err(error) => error,
        };
        let next = policy.classify(&error, is_isolating);
        tracing::debug!(?next, %error, "the stream has failed");
        match next {
            Next::Isolate(found) => {
                tracing::info!("sending the latest transactions again, singly, after: {error}");
                suspects = Some(found);
            }
            Next::AwaitRegistry(schema) => awaited = Some(schema),
            Next::StepDown(step_down) => return Ok(Some(step_down)),
            Next::Stop => return Err(error),
        }
    }
}

/// Whether a stop, a pause or a command waits.
fn is_needed(Context { shutdown, live, .. }: Context<'_>) -> bool {
    shutdown.is_requested() || live.state() == State::Pausing || live.calls.is_anyone_waiting()
}

/// A client that stays away must not hold up a stop, a pause, a command, a failover, or DDL on the source. What it has not
/// acknowledged is then dropped, and the stream begins again at the checkpoint.
async fn await_idle_client(context: Context<'_>) {
    let live = context.live;
    // A reader that waits for room does not notice that its server is gone.
    let is_gone = |(settings, live): (&Settings, &Live)| {
        let probe = || live.probe_of(&live.progress()?);
        settings.source.addresses.len() > 1 && probe().is_some_and(|it| !it.is_current)
    };
    let needs_failover = || {
        live.client.status().is_some_and(|it| it.buffer_full)
            && (context.settings.sources().zip(live.each_source())).any(is_gone)
    };
    let holds_up = |idle| {
        is_needed(context)
            || needs_failover()
            || idle >= SNAPSHOT_TIMEOUT && live.holds_snapshot() && live.client.is_absent()
    };
    live.client.await_idle(holds_up).await;
    // So a probe that fails for a reason of its own does this only once.
    live.forget_positions();
    tracing::info!(
        "no longer waiting for the client; what it has not acknowledged will be read again"
    );
}

async fn lead(
    host: &dyn Host,
    context: Context<'_>,
    backend: &Backend<'_>,
    reconnects: &mut [Reconnect<'_>],
    suspects: Option<Suspects>,
) -> Result<Ending> {
    let prepare = async {
        let saved = take_over(context, backend, reconnects).await?;
        (context.live.stalls)
            .waiting_for(Side::Sink, adopt(context, backend, saved))
            .await
    };
    let Some(prepared) = context.shutdown.unless(prepare).await else {
        return Ok(Ending::Finished);
    };
    let ((state, may_repeat), settings) = (prepared?, context.settings);
    context.store.sync(context.directory).await?;
    // Checks the routing rules against the catalog.
    let review = (settings.sink.output).review_catalog(&settings.filter, &state.catalog);
    // Tables of the same name on several sources give the same warning.
    let warnings = review.map_err(SinkError::setup)?;
    let mut warnings = Vec::from_iter(warnings.iter().map(CodedError::of));
    warnings.dedup();
    for warning in warnings {
        tracing::warn!(code = %warning.code, "{warning}");
    }
    let sink = host.start_sink(backend.sink.open(SinkStart {
        writer: settings.sink.writer(state.progress.replica_id),
        counters: state.progress.counters,
        catalog: state.catalog.clone(),
        filter: settings.filter.clone(),
        subscription: state.progress.subscription.clone(),
        acknowledged: context.directory.acknowledged.for_sink(),
        isolates: suspects.is_some(),
    })?)?;
    let timer = context.live.sink_timer().clone();
    let sink = Box::new(TimedSink { sink, timer });
    let mut emitter = Emitter::new(context, state, Batcher::new(sink, suspects));
    emitter.repeated_file = may_repeat.then(|| emitter.state.progress.cursor.position.file.clone());
    let stream = async {
        match settings.merge {
            Some(_) => Box::pin(merge::stream(emitter, backend, reconnects)).await,
            None => {
                connection::stream(
                    Replicator::new(emitter),
                    &*backend.election,
                    &mut reconnects[0],
                )
                .await
            }
        }
    };
    tokio::select! {
        biased;
        ending = stream => ending,
        () = await_idle_client(context) => Ok(Ending::ClientIsAway),
    }
}

/// Returns the checkpoint to go on from, once this instance leads and that checkpoint is saved.
async fn take_over(
    context: Context<'_>,
    backend: &Backend<'_>,
    reconnects: &mut [Reconnect<'_>],
) -> Result<Checkpoint> {
    let Context {
        settings,
        live,
        directory,
        store,
        ..
    } = context;
    if settings.merge.is_some() {
        merge::validate_those_that_answer(settings, backend).await?;
    } else {
        let cached = (directory.acknowledged.latest()).or_else(|| directory.load().ok().flatten());
        let last_address = cached.map(|cached| cached.progress.source.address);
        reconnects[0].begin(last_address.as_deref());
        let validate =
            async |it: &mut Reconnect<'_>| backend.sink.validate(settings, it.address()).await;
        reconnects[0].until_done(validate).await?;
    }
    let (election, stalls) = (&backend.election, &live.stalls);
    let leads = (stalls.waiting_for(Side::Sink, election.try_acquire())).await?;
    stalls.end(Side::ZooKeeper);
    if !leads {
        live.enter(State::Standby);
        tracing::info!(
            "standing by, as another instance leads {}; a different pipeline needs its own --name",
            settings.name
        );
        tokio::select! {
            biased;
            elected = election.acquire() => elected?,
            Err(error) = store.watch_leader(directory) => return Err(error),
        }
    }
    live.enter(State::Starting);
    live.set_leader(election.allows_standbys());
    // A merge gives way only if all of its sources are gone.
    reconnects[0].may_give_way = election.allows_standbys() && settings.merge.is_none();
    let load = start::load(store, directory, Purpose::Run);
    let (saved, sink) = (stalls.waiting_for(Side::Sink, load).await?, context.sink);
    merge::refuse_other_kind(settings, saved.as_ref())?;
    let checkpoint = match (saved, store.seed()) {
        (saved, seed) if settings.merge.is_some() => {
            Box::pin(merge::adopt_sources(
                settings, sink, reconnects, saved, seed,
            ))
            .await?
        }
        (saved, Some(seed)) => {
            start::after_canal(settings, sink, &mut reconnects[0], saved, &seed).await?
        }
        (Some(saved), None) => start::resumed(settings, saved),
        (None, None) => start::first(settings, sink, &mut reconnects[0]).await?,
    };
    let save = store.save(directory, checkpoint);
    let checkpoint = stalls.waiting_for(Side::Sink, save).await?;
    let progress = &checkpoint.progress;
    tracing::debug!(position = %progress.cursor.position, generation = ?progress.generation, counters = ?progress.counters, "loaded the checkpoint");
    Ok(checkpoint)
}

/// Saves this run's destination and shape, before any record is sent. Also returns whether it may repeat numbers.
async fn adopt(
    context: Context<'_>,
    backend: &Backend<'_>,
    saved: Checkpoint,
) -> Result<(Checkpoint, bool)> {
    let settings = context.settings;
    let mut id = settings.sink.destination_id();
    let is_new = !destination::is_known(&saved.progress, &id);
    let sources = saved.catalog.of_each_source();
    let followed =
        sources.flat_map(|(_, it)| it.tables_where(|name| settings.filter.follows(name)));
    let followed: Vec<_> = followed.cloned().collect();
    let mut survey = backend.sink.survey(&followed, is_new).await?;
    id.brokers.extend(survey.brokers.iter().cloned());
    id.cluster = survey.cluster.clone();
    survey.holds_records &= !destination::is_known(&saved.progress, &id);
    let has_commit_ts = settings.sink.output.kind.properties().has_commit_ts;
    if settings.sink.replay.is_some() && has_commit_ts && survey.holds_records {
        return Err(PipelineError::ReplayAmongRecords);
    }

    let mut state = saved.clone();
    destination::adopt(&mut state.progress, settings, id);
    let may_repeat = numbering::adopt(&mut state.progress, settings, &survey);
    if state.progress != saved.progress {
        state = context.store.save(context.directory, state).await?;
        // Otherwise the next `sync` would put an earlier term's checkpoint over it.
        context.directory.acknowledged.publish(state.clone());
    }
    Ok((state, may_repeat))
}
