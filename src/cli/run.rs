//! `towpath run`

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use clap::{ArgMatches, Command};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::{Result, arguments, fault, logging, no_resources, open_files, runtime, unused_flags};
use crate::backend::Backend;
use crate::config::{self, Definition, Values, keys};
use crate::error_code::{CodedError, ErrorCode};
use crate::memory;
use crate::monitor::Pipelines;
use crate::process::{self, Context, Environment};
use crate::progress;
use crate::server::http;
use crate::shutdown::Shutdown;
use crate::threads;

const EXAMPLES: &str = "Examples:
  towpath run --source mysql://cdc@db.internal
  towpath run --source mysql://cdc@db.internal --sink kafka://kafka:9092 --include 'shop\\..*'
  towpath run --config shop.toml --from earliest --until end
  towpath run --config /etc/towpath/pipelines --listen 0.0.0.0:9464 --log-format json";

pub fn command() -> Command {
    let command = Command::new("run")
        .about("Follow the binary log and forward committed transactions")
        .after_help(EXAMPLES);
    arguments::with_settings(command, keys::ALL)
}

/// SIGHUP must not end a run that has not read its files yet. Other commands end with their terminal.
pub fn survive_early_hangups() {
    if std::env::args_os().nth(1).is_some_and(|it| it == "run") {
        _ = signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default());
    }
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let runtime = runtime()?;
    // Before the files are read, so that a reload during the start is not lost.
    let hangups = runtime.block_on(async { signal(SignalKind::hangup()) });
    let hangups = hangups.map_err(no_resources)?;
    let values = arguments::all_values(matches)?;
    let all = Definition::all(values.clone())?;
    for problem in values.iter().flat_map(config::placeholders) {
        tracing::warn!(code = %ErrorCode::Placeholder, "{problem}");
    }
    unused_flags::warn(matches, &values, "run", unused_flags::by_run);
    let environment = CommandLine(matches);
    environment.check_limits(&all)?;
    environment.prepare_for(&all);
    let (listen, pipelines) = (
        config::process_setting(&values, &keys::LISTEN)?,
        Pipelines::default(),
    );
    drop(values);
    let members = process::members(all, &pipelines);
    let shutdown = start_admin(listen, pipelines.clone())?;
    let context = Context::new(pipelines, shutdown, runtime.handle().clone());
    let run = process::run(members, &environment, &context, hangups);
    let outcome = runtime.block_on(Box::pin(run));
    // A name lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    Ok(outcome?)
}

struct CommandLine<'a>(&'a ArgMatches);

impl Environment for CommandLine<'_> {
    fn read_all(&self) -> config::Result<Vec<Values>> {
        arguments::read_all(self.0)
    }

    fn read_one(&self, file: Option<&Path>) -> config::Result<Values> {
        arguments::read_one(self.0, file)
    }

    fn check_limits(&self, all: &[Definition]) -> Result<(), CodedError> {
        open_files::check(&Vec::from_iter(all.iter().map(|it| &*it.settings)))
    }

    fn prepare_for(&self, all: &[Definition]) {
        // Wrong values have been refused by now.
        _ = arguments::set_up_logging(&Vec::from_iter(all.iter().map(|it| it.values.clone())));
        if all.len() > 1 {
            logging::name_pipelines();
        }
        memory::divide_among(all.len());
        let prints = |it: &Definition| {
            Backend::new(&it.settings)
                .sink
                .capabilities()
                .writes_to_stdout
        };
        if all.iter().any(prints) && std::io::stdout().is_terminal() {
            progress::hide();
        }
    }
}

/// Signals and HTTP get a thread of their own, for as long as the process lives.
pub fn start_admin(listen: Option<String>, pipelines: Pipelines) -> Result<Shutdown> {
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
        runtime.spawn(http::serve(listener, pipelines));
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
