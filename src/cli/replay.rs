//! `towpath replay`

use std::io::IsTerminal;
use std::sync::Arc;

use clap::{ArgMatches, Command};

use super::arguments::{self, option};
use super::{Result, block_on, fault, run, unused_flags, usage};
use crate::backend::Backend;
use crate::config::{self, keys};
use crate::error_code::ErrorCode;
use crate::monitor::{Live, Pipelines};
use crate::{progress, supervisor};

const DETAILS: &str = "It needs --from, and ends at the log's end unless --until is given. It can run beside the pipeline.

Examples:
  towpath replay --config shop.toml --from time:2030-01-31T08:00:00Z --sink stdout
  towpath replay --config shop.toml --from binlog.000042:4 --until binlog.000042:81920";

pub fn command() -> Command {
    let server = "Read this server, such as a standby, with the login of --source";
    let command = Command::new("replay")
        .about("Send a range of the log with a pipeline's settings, and leave its state alone")
        .arg(option("server", "HOST[:PORT]", server))
        .after_help(DETAILS);
    let listed = [
        &*keys::FROM,
        &*keys::UNTIL,
        &*keys::SCHEMA,
        &*keys::TOPIC,
        &*keys::FORMAT,
    ];
    arguments::with_pipeline_settings(command, &listed)
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let values = arguments::values(matches)?;
    unused_flags::warn(
        matches,
        std::slice::from_ref(&values),
        "replay",
        unused_flags::by_replay,
    );
    let server = matches.get_one::<String>("server").map(|it| it.parse());
    let server = (server.transpose()).map_err(|why| usage(format!("--server: {why}")))?;
    let scratch = tempfile::TempDir::with_prefix("towpath-replay-").map_err(|error| {
        fault(ErrorCode::Disk.error(format!(
            "cannot make a temporary directory: {error}; set TMPDIR to a writable one"
        )))
    })?;
    let settings = config::replay_settings(values, scratch.path(), server)?;
    let prints = Backend::new(&settings).sink.capabilities().writes_to_stdout;
    if prints && std::io::stdout().is_terminal() {
        progress::hide();
    }
    let live = Arc::new(Live::new(&settings));
    let shutdown = run::start_admin(None, Pipelines::default())?;
    std::mem::forget(live.span().entered());
    block_on(supervisor::replay(&settings, &live, &shutdown))?.map_err(fault)
}
