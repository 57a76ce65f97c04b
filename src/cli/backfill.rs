//! `towpath backfill`

use clap::{Arg, ArgGroup, ArgMatches, Command};

use super::arguments::{self, switch};
use super::{Result, block_on, fault, print};
use crate::backfill::BackfillCommand;
use crate::config::{self, keys};
use crate::server::control::{self, CHANGE_TIMEOUT, ControlError, Request};
use crate::supervisor;

const EXAMPLES: &str = "Examples:
  towpath backfill shop.orders shop.items --config shop.toml
  towpath backfill --cancel --config shop.toml";

pub fn command() -> Command {
    let tables = Arg::new("tables")
        .value_name("DATABASE.TABLE")
        .num_args(1..)
        .help("Followed tables to copy from their start; a logical name means all its shards, and in a merge, NAME= before one chooses a source");
    let what = ArgGroup::new("what").args(["tables", "all", "cancel"]);
    let command = Command::new("backfill")
        .about("Have a pipeline, running or stopped, copy the rows that tables already have")
        .after_help(EXAMPLES)
        .arg(tables)
        .arg(switch("all", "Copy every followed table"))
        .arg(switch("cancel", "Give up every copy that is not finished"))
        .group(what.required(true));
    arguments::with_pipeline_settings(command, &[&keys::DELIVERY])
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let command = match matches.get_many("tables") {
        Some(tables) => BackfillCommand::Tables(tables.cloned().collect()),
        None if matches.get_flag("all") => BackfillCommand::All,
        None => BackfillCommand::Cancel,
    };
    let values = arguments::values(matches)?;
    super::throttle::pass_on(matches, &values)?;
    let directory = config::state_directory(&values)?;
    let request = Request::Backfill(command.clone());
    let is_running = block_on(async {
        match control::ask::<()>(&directory, &request, CHANGE_TIMEOUT).await {
            Err(ControlError::NotRunning(_)) => {
                let settings = config::pipeline_settings(&values)?;
                let requested =
                    supervisor::request_backfill(&supervisor::Machine, &settings, &command).await;
                requested.map(|()| false).map_err(fault)
            }
            answer => answer.map(|()| true).map_err(fault),
        }
    })??;
    print(match (command, is_running) {
        (BackfillCommand::Cancel, _) => "cancelled",
        (_, true) => "ordered; `towpath status` shows the progress",
        (_, false) => "ordered; the copy begins when the pipeline starts",
    })
}
