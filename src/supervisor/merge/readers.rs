//! Runs the readers of all sources beside the merger.
//!
//! A pause, a command and a stop end all readers at once, between two transactions of the merged stream. What they had
//! read ahead is dropped. So none of these waits for a source that is down, and none spoils the order.

use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tracing::Instrument;

use super::commands;
use crate::backend::Backend;
use crate::backfill::requests;
use crate::error::{PipelineError, Result};
use crate::logging::source_span;
use crate::monitor::{Live, Side, State};
use crate::server::control::{Call, Request};
use crate::settings::Settings;
use crate::shutdown::Shutdown;
use crate::sink::Capabilities;
use crate::state::{Checkpoint, Membership, Shape};
use crate::stream::merge::{Input, Interruption, Merger, SourceQueue, keep_probing};
use crate::stream::{Batcher, Context, Emitter, Ending, Replicator};
use crate::supervisor::connection;
use crate::supervisor::policy::{self, Reconnect};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// `reconnects` has one for each source of the settings.
pub async fn stream(
    mut emitter: Emitter<'_>,
    backend: &Backend<'_>,
    reconnects: &mut [Reconnect<'_>],
) -> Result<Ending> {
    emitter.context.live.forget_reading();
    let outcome = loop {
        if emitter.context.live.is_pause_asked() && !connection::pause(&mut emitter).await? {
            break Ok(Ending::Finished);
        }
        match read(&mut emitter, backend, reconnects).await {
            Ok(Interruption::Call(call)) => answer(call, &mut emitter).await?,
            Ok(
                Interruption::Ended(Ending::Paused)
                | Interruption::SourceEnded(_)
                | Interruption::Quiet(_),
            ) => {}
            Ok(Interruption::Ended(ending)) => break Ok(ending),
            // It can come in the middle of a transaction, so nothing more may be flushed.
            Err(error @ PipelineError::GivingWay(_)) => return Err(error),
            Err(error) => break Err(error),
        }
    };
    if matches!(outcome, Ok(Ending::Finished)) {
        // Nothing is sent after this checkpoint, so the next run can go on from its numbers.
        emitter.state.progress.shape = Some(Shape::default());
    }
    connection::deliver_the_rest(&mut emitter, &outcome).await?;
    outcome
}

/// A command is answered once it is in the saved checkpoint.
async fn answer(Call { request, reply }: Call, emitter: &mut Emitter<'_>) -> Result<()> {
    let (Context { settings, sink, .. }, state) = (emitter.context, &mut emitter.state);
    let answer = match request {
        Request::Backfill(command) => {
            let applied = Box::pin(requests::apply(&command, state, settings, sink)).await;
            applied.map(|matched| serde_json::json!(matched))
        }
        Request::Retire { source, now } => {
            let retired = commands::retire(state, settings, sink, &source, now).await;
            retired.map(|membership| serde_json::json!(membership))
        }
        other => Err(format!("{other:?} is not for the stream")),
    };
    if answer.is_ok() {
        emitter.save().await?;
    }
    _ = reply.send(answer);
    Ok(())
}

/// One source that is not retired.
struct Reader<'a> {
    name: Arc<str>,
    settings: &'a Settings,
    live: &'a Live,
    is_retiring: bool,
    state: Checkpoint,
}

impl<'a> Reader<'a> {
    fn new(settings: &'a Settings, live: &'a Live, whole: &Checkpoint) -> Option<Self> {
        let name = settings.merged_as.clone()?;
        let membership = whole.progress.merged_source(&name)?.membership;
        let is_retiring = membership == Membership::Retiring;
        *live.standing() = Default::default();
        if membership == Membership::Retired {
            live.enter(State::Stopped);
            return None;
        }
        Some(Self {
            state: whole.of_source(&name)?,
            name,
            settings,
            live,
            is_retiring,
        })
    }

    async fn run(
        &self,
        pipeline: Context<'_>,
        backend: &Backend<'_>,
        reconnect: &mut Reconnect<'_>,
        queue: SourceQueue,
    ) {
        let (_never_asked, requested) = watch::channel(false);
        let context = Context {
            settings: self.settings,
            live: self.live,
            shutdown: &Shutdown(requested),
            // The merger sees to that, as it knows what comes before.
            sink: &Capabilities {
                commits_before_large_transactions: false,
                ..pipeline.sink.clone()
            },
            ..pipeline
        };
        let read = async {
            reconnect.begin(Some(&self.state.progress.source.address));
            let validate = async |it: &mut Reconnect<'_>| {
                backend.sink.validate(context.settings, it.address()).await
            };
            reconnect.until_done(validate).await?;
            let batcher = Batcher::new(Box::new(queue.clone()), None);
            let mut emitter = Emitter::new(context, self.state.clone(), batcher);
            emitter.marks_commits = true;
            connection::stream(Replicator::new(emitter), &*backend.election, reconnect).await
        };
        let outcome = tokio::select! {
            biased;
            never = keep_probing(&queue.probes, &self.settings.source, self.live) => match never {},
            outcome = read => outcome,
        };
        queue
            .end(outcome.map(drop).map_err(|it| it.in_source(self.settings)))
            .await;
    }
}

/// Returns `Interruption::Quiet` once it has retired that source, whose reader must then go.
async fn read(
    emitter: &mut Emitter<'_>,
    backend: &Backend<'_>,
    reconnects: &mut [Reconnect<'_>],
) -> Result<Interruption> {
    let context = emitter.context;
    let all = (context.settings.sources().zip(context.live.each_source())).zip(reconnects);
    let (readers, reconnects): (Vec<_>, Vec<_>) = all
        .filter_map(|((settings, live), reconnect)| {
            Some((Reader::new(settings, live, &emitter.state)?, reconnect))
        })
        .unzip();
    let (wake, mut inputs, running) = (Rc::new(Notify::new()), Vec::new(), FuturesUnordered::new());
    for (reader, reconnect) in readers.iter().zip(reconnects) {
        let (mut input, queue) = Input::new(
            reader.name.clone(),
            reader.live,
            reader.state.clone(),
            &wake,
        );
        input.report_quiet_at = reader.is_retiring.then(Instant::now);
        inputs.push(input);
        let run = reader.run(context, backend, reconnect, queue);
        running.push(run.instrument(source_span(&reader.name)));
    }
    let mut running = pin!(async {
        running.collect::<()>().await;
        std::future::pending::<Infallible>().await
    });
    let wait = context.settings.merge.as_ref().and_then(|it| it.wait);
    let mut merger = Merger::new(emitter, inputs, &wake, wait);
    context.live.enter(State::Streaming);
    let merge = async {
        loop {
            let (index, has_ended) = match merger.run().await? {
                Interruption::SourceEnded(index) => (index, true),
                Interruption::Quiet(index) => (index, false),
                other => return Ok(other),
            };
            let (reader, state) = (&readers[index], &mut merger.emitter.state);
            if has_ended {
                reader.live.enter(State::Stopped);
            }
            // It looks at the log once more, so that a straggler's write is not left behind.
            let retire =
                commands::retire(state, context.settings, context.sink, &reader.name, false);
            if reader.is_retiring && retire.await == Ok(Membership::Retired) {
                merger.emitter.save().await?;
                if !has_ended {
                    return Ok(Interruption::Quiet(index));
                }
            }
        }
    };
    let outcome = tokio::select! {
        biased;
        outcome = merge => outcome,
        never = &mut running => match never {},
        error = await_isolation(&readers), if backend.election.allows_standbys() => Err(error),
    };
    for reader in &readers {
        reader.live.set_holds_snapshot(false);
        *reader.live.standing() = Default::default();
    }
    outcome
}

/// One source that is down is most likely down for a standby too. If all are, the fault may well be this instance's.
async fn await_isolation(readers: &[Reader<'_>]) -> PipelineError {
    let began = Instant::now();
    loop {
        tokio::time::sleep(WATCH_INTERVAL).await;
        // A stall of an earlier term ends only once its source has sent something.
        let since = |it: &Reader<'_>| Some(it.live.stalls.since(Side::Source)?.max(began));
        let is_away = |it| policy::must_give_way(since(it));
        if readers.iter().all(is_away) {
            return PipelineError::GivingWay(Box::new(PipelineError::NoSourceAnswers));
        }
    }
}
