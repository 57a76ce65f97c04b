//! A pipeline with one set of settings, as a series of terms in which this instance stands for election and may lead.

use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::select_ok;
use tokio::time::Instant;

use super::host::Host;
use super::policy::{DiskWatch, Policy, Reconnect, StepDown};
use super::steering::Handover;
use super::{start, term};
use crate::error::Result;
use crate::error_code::Coded;
use crate::monitor::{Live, Side, State};
use crate::retry::FailureLog;
use crate::settings::Settings;
use crate::shutdown::Shutdown;
use crate::state::Saver;
use crate::stream::Context;

const SAVE_INTERVAL: Duration = Duration::from_secs(1);

/// For settings that never change.
pub async fn supervise(
    host: &dyn Host,
    settings: &Settings,
    live: &Live,
    shutdown: &Shutdown,
    directory: &Saver,
) -> Result<()> {
    supervise_until(host, settings, live, &Handover::none(shutdown), directory).await
}

pub(super) async fn supervise_until(
    host: &dyn Host,
    settings: &Settings,
    live: &Live,
    handover: &Handover<'_>,
    directory: &Saver,
) -> Result<()> {
    let shutdown = &handover.interruption;
    let (mut policy, mut disk) = (Policy::default(), DiskWatch::default());
    let sources = || settings.sources().zip(live.each_source());
    let mut reconnects =
        Vec::from_iter(sources().map(|(it, live)| Reconnect::new(&it.source, &live.stalls)));
    host.backend(settings).sink.listen(live)?;
    loop {
        let backend = host.backend(settings);
        if let Some(lease) = handover.lease.take() {
            backend.election.attach(lease);
        }
        let context = Context {
            settings,
            live,
            shutdown,
            directory,
            store: &*backend.store,
            sink: &backend.sink.capabilities(),
        };
        policy.begin_term();
        let outcome = tokio::select! {
            biased;
            outcome = handover.deadline.within_grace(term::serve(host, context, &backend, &mut policy, &mut reconnects)) => outcome,
            step_down = await_disk_failure(context, &mut disk) => Ok(Some(step_down)),
            never = save_every_second(context) => match never {},
            never = live.watch_sink() => match never {},
        };
        live.set_draining(false);
        reconnects[0].may_give_way = false;
        let options = Vec::from_iter(
            settings
                .sources()
                .map(|it| start::read_options(it, context.sink)),
        );
        let saved = match &outcome {
            // The sink has the checkpoint, and the disk may hang.
            Ok(Some(step_down)) if step_down.gives_way => Ok(()),
            _ => backend.store.sync(directory).await,
        };
        directory.acknowledged.revoke();
        if matches!((&outcome, &saved), (Ok(None), Ok(()))) && handover.is_pending() {
            // Clients of the sink wait for a pipeline that is starting.
            live.enter(State::Starting);
            handover.keep_lease_of(&*backend.election);
        }
        live.set_leader(false);
        backend.close().await;
        let step_down = match (outcome?, saved) {
            (None, Ok(())) => return Ok(()),
            (Some(step_down), Ok(())) => step_down,
            (first, Err(error)) => {
                let Some(retry) = StepDown::after_zookeeper(&error) else {
                    return Err(error);
                };
                first.unwrap_or_else(|| {
                    tracing::warn!(
                        "the last position is not saved, so repeats will follow: {error}"
                    );
                    retry
                })
            }
        };
        live.enter(step_down.state);
        if let Some(side) = step_down.stuck {
            live.stalls.begin(side, Instant::now());
        }
        let wait = async {
            tokio::time::sleep(policy.delay_after(&step_down)).await;
            if !step_down.gives_way {
                return Ok(());
            }
            let answers = reconnects
                .iter_mut()
                .zip(&options)
                .map(|(reconnect, options)| {
                    let answer = async |it: &mut Reconnect<'_>| it.connect(options).await.map(drop);
                    Box::pin(reconnect.until_done(answer))
                });
            tokio::select! {
                biased;
                // A pause needs no source.
                () = live.pause_asked(true) => Ok(()),
                answered = select_ok(answers) => answered.map(drop),
            }
        };
        if shutdown.unless(wait).await.transpose()?.is_none() {
            return Ok(());
        }
    }
}

/// Only a store that has standbys uses the state directory as a cache.
async fn await_disk_failure(context: Context<'_>, disk: &mut DiskWatch) -> StepDown {
    loop {
        tokio::time::sleep(SAVE_INTERVAL).await;
        if matches!(context.live.state(), State::Streaming | State::Stalled)
            && let Some(step_down) = disk.check(context.directory.uncached_since.get())
        {
            return step_down;
        }
    }
}

/// A full disk does not stop the stream: the old checkpoint stays whole, and only means more repeats after a crash.
async fn save_every_second(context: Context<'_>) -> Infallible {
    let mut failures = FailureLog::default();
    loop {
        tokio::time::sleep(SAVE_INTERVAL).await;
        let began = Instant::now();
        match context.store.sync(context.directory).await {
            Ok(()) if failures.clear() => {
                tracing::info!("the position is being saved again");
                context.live.stalls.end(Side::ZooKeeper);
            }
            Ok(()) => {}
            Err(error) => {
                if let Some(side) = StepDown::after_zookeeper(&error).and_then(|it| it.stuck) {
                    context.live.stalls.begin(side, began);
                }
                failures.report(
                    error.code(),
                    format!("the position is not being saved: {error}; retrying"),
                );
            }
        }
    }
}
