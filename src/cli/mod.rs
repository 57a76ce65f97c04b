//! The command line: one file for each subcommand.

mod arguments;
mod backfill;
mod check;
mod completions;
mod execution;
mod import;
mod import_debezium;
mod import_maxwell;
mod import_steps;
mod inspect;
mod logging;
mod open_files;
mod pause;
mod position;
mod reload;
mod replay;
mod retire;
mod run;
mod spelling;
mod status;
mod tail;
mod throttle;
mod unused_flags;
mod verify;

use clap::{ArgMatches, Command};

use execution::{Failure, Result, fault, no_resources, print, print_json, usage};

use crate::threads::{block_on, runtime};

const EXAMPLES: &str = "Examples:
  towpath run --source mysql://cdc@db.internal --sink kafka://kafka:9092
  towpath status --watch
  towpath help run";

fn command() -> Command {
    Command::new("towpath")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(subcommands().map(|(command, _)| command))
}

type Execute = fn(&ArgMatches) -> Result<()>;

fn subcommands() -> [(Command, Execute); 16] {
    let [pause, resume] = pause::commands();
    let [reload, restart] = reload::commands();
    let complete = |matches: &ArgMatches| completions::execute(matches, command());
    [
        (run::command(), run::execute),
        (status::command(), status::execute),
        (position::command(), position::execute),
        (replay::command(), replay::execute),
        (pause, pause::pause),
        (resume, pause::resume),
        (reload, reload::reload),
        (restart, reload::restart),
        (tail::command(), tail::execute),
        (inspect::command(), inspect::execute),
        (backfill::command(), backfill::execute),
        (retire::command(), retire::execute),
        (verify::command(), verify::execute),
        (import::command(), import::execute),
        (completions::command(), complete),
        (check::command(), check::execute),
    ]
}

/// Runs the command in the process's arguments, and ends the process. Exit status: 0 done, 1 a fault, 2 bad usage or
/// configuration.
pub fn main() -> ! {
    // Stdout is not flushed: all output ends with a newline, and a flush would wait for a sink that is blocked on stdout.
    let status = execute();
    // Exit handlers would free OpenSSL's state while threads of librdkafka, which wait for a broker, still use it.
    signal_hook::low_level::exit(status)
}

fn execute() -> i32 {
    run::survive_early_hangups();
    logging::start();
    // The usual soft limit of 1,024 is too low for a few dozen pipelines. `run` checks what it has got.
    _ = rlimit::increase_nofile_limit(u64::MAX);
    let parse = |typed| spelling::forgiving(command()).try_get_matches_from(typed);
    let outcome = match spelling::respell(std::env::args_os()).map(parse) {
        Ok(Ok(matches)) => dispatch(&matches),
        Ok(Err(error)) => return arguments::report(&error),
        Err(error) => Err(error.into()),
    };
    let (error, status) = match outcome {
        Ok(()) => return 0,
        Err(Failure::Fault(error)) => (error, 1),
        Err(Failure::Usage(error)) => (error, 2),
    };
    crate::logging::log_error(&error);
    status
}

fn dispatch(matches: &ArgMatches) -> Result<()> {
    spelling::refuse_passwords("towpath", matches)?;
    let outcome = subcommands()
        .into_iter()
        .find_map(|(command, execute)| matches.subcommand_matches(command.get_name()).map(execute));
    outcome.unwrap_or_else(|| Err(usage("no command is given; see towpath --help")))
}
