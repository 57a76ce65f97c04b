//! `towpath run`

use std::io::IsTerminal;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use clap::{ArgMatches, Command};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::{
    Failure, Result, arguments, block_on, fault, logging, no_resources, open_files, runtime,
};
use crate::backend::Backend;
use crate::config::{self, keys};
use crate::error_code::ErrorCode;
use crate::logging::log_error;
use crate::memory;
use crate::monitor::{Live, State};
use crate::progress;
use crate::server::http;
use crate::settings::Settings;
use crate::shutdown::Shutdown;
use crate::supervisor;
use crate::threads;

const EXAMPLES: &str = "Examples:
  towpath run --source mysql://cdc@db.internal
  towpath run --source mysql://cdc@db.internal --sink kafka://kafka:9092 --include 'shop\\..*'
  towpath run --config shop.toml --from earliest --until end
  towpath run --config /etc/towpath/pipelines --listen 0.0.0.0:9464 --log-format json";
/// As much as the main thread has, on which a lone pipeline runs.
const STACK_BYTES: usize = 8 << 20;

pub fn command() -> Command {
    let command = Command::new("run")
        .about("Follow the binary log and forward committed transactions")
        .after_help(EXAMPLES);
    arguments::with_settings(command, keys::ALL)
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let all = arguments::all_values(matches)?;
    let pipelines = config::all_pipelines(&all)?;
    for problem in all.iter().flat_map(config::placeholders) {
        tracing::warn!(code = %ErrorCode::Placeholder, "{problem}");
    }
    open_files::check(&pipelines)?;
    memory::divide_among(pipelines.len());
    let prints = |settings: &Settings| Backend::new(settings).sink.capabilities().writes_to_stdout;
    if pipelines.iter().any(prints) && std::io::stdout().is_terminal() {
        progress::hide();
    }
    let live = |settings: &Settings| Arc::new(Live::new(settings));
    let lives: Arc<[_]> = pipelines.iter().map(live).collect();
    let shutdown = start_admin(config::process_setting(&all, &keys::LISTEN)?, lives.clone())?;
    match &pipelines[..] {
        [only] => {
            // The main thread never leaves the span, so that the error which ends the process names the pipeline too.
            std::mem::forget(lives[0].span().entered());
            run_one(only, &lives[0], &shutdown)
        }
        several => run_several(several, &lives, &shutdown),
    }
}

/// Signals and HTTP get a thread of their own, for as long as the process lives.
pub fn start_admin(listen: Option<String>, lives: Arc<[Arc<Live>]>) -> Result<Shutdown> {
    let runtime = runtime()?;
    let _context = runtime.enter();
    let mut terminate = signal(SignalKind::terminate()).map_err(no_resources)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(no_resources)?;
    if let Some(address) = listen {
        let listener = runtime.block_on(TcpListener::bind(&address));
        let listener = listener.map_err(|error| {
            fault(ErrorCode::Listen.error(format!(
                "cannot listen on {address}: {error}; choose another --listen"
            )))
        })?;
        let bound = listener.local_addr().map_err(no_resources)?;
        tracing::info!("listening on http://{bound}");
        runtime.spawn(http::serve(listener, lives));
    }
    let (request, requested) = watch::channel(false);
    let serve = async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            request.send_replace(true);
        }
    };
    let work = move || -> () { runtime.block_on(serve) };
    threads::spawn("admin", work).map_err(no_resources)?;
    Ok(Shutdown(requested))
}

fn run_one(settings: &Settings, live: &Arc<Live>, shutdown: &Shutdown) -> Result<()> {
    let run = || block_on(supervisor::run(settings, live, shutdown))?.map_err(fault);
    let defect = "towpath has a defect, described above; the saved position is sound";
    let outcome = catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| Err(fault(ErrorCode::Defect.error(defect))));
    match &outcome {
        Ok(()) => live.enter(State::Stopped),
        Err(Failure::Fault(error) | Failure::Usage(error)) => {
            live.errors
                .record(Some(error.code.to_string()), error.to_string());
            live.enter(State::Failed);
        }
    }
    outcome
}

/// Each on its own thread, until all have ended.
fn run_several(pipelines: &[Settings], lives: &[Arc<Live>], shutdown: &Shutdown) -> Result<()> {
    logging::name_pipelines();
    std::thread::scope(|scope| {
        for (settings, live) in pipelines.iter().zip(lives) {
            let work = move || {
                let _entered = live.span().entered();
                if let Err(Failure::Fault(error) | Failure::Usage(error)) =
                    run_one(settings, live, shutdown)
                {
                    log_error(&error);
                }
            };
            let thread = std::thread::Builder::new().name("reader".into());
            if let Err(error) = thread.stack_size(STACK_BYTES).spawn_scoped(scope, work) {
                let error = ErrorCode::ResourceLimit.error(threads::explain(error));
                live.span().in_scope(|| log_error(&error));
                live.errors
                    .record(Some(error.code.to_string()), error.message);
                live.enter(State::Failed);
            }
        }
    });
    let failed = lives.iter().filter(|live| live.state() == State::Failed);
    let failed: Vec<_> = failed.map(|live| &*live.name).collect();
    match failed.len() {
        0 => Ok(()),
        count => Err(fault(ErrorCode::PipelinesFailed.error(format!(
            "{count} of {} pipelines failed: {}; `towpath status` says why",
            pipelines.len(),
            failed.join(", ")
        )))),
    }
}
