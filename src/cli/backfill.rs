//! `towpath backfill`

use clap::{Arg, ArgGroup, ArgMatches, Command};

use super::arguments::{self, many, option, switch};
use super::{Result, block_on, fault, print, usage};
use crate::backfill::{BackfillCommand, Matched};
use crate::config::{self, keys};
use crate::escape::escape;
use crate::server::control::{self, CHANGE_TIMEOUT, ControlError, Request};
use crate::supervisor;
use crate::wording::{counted, listed};
use towpath_core::schema::SqlCondition;

const EXAMPLES: &str = "Examples:
  towpath backfill shop.orders shop.items --config shop.toml
  towpath backfill 'shop.order_*' --config shop.toml
  towpath backfill --where \"created >= '2030-01-01'\" shop.orders --config shop.toml
  towpath backfill --cancel shop.items --config shop.toml";

pub fn command() -> Command {
    let tables = Arg::new("tables")
        .value_name("DATABASE.TABLE")
        .num_args(1..)
        .help("Followed tables to copy from their start, or patterns such as 'shop.order_*'; a logical name means all its shards, and in a merge, NAME= before one chooses a source");
    let condition = "Copy only the rows of one table that meet this SQL condition";
    let condition = option("where", "SQL", condition).allow_hyphen_values(true);
    let cancel =
        "Give up the copies of the given tables, or without any, every copy that is not finished";
    let what = ArgGroup::new("what").args(["tables", "all", "cancel"]);
    let command = Command::new("backfill")
        .about("Have a pipeline, running or stopped, copy the rows that tables already have")
        .after_help(EXAMPLES)
        .arg(tables)
        .arg(condition.conflicts_with_all(["all", "cancel"]))
        .arg(switch("all", "Copy every followed table").conflicts_with_all(["tables", "cancel"]))
        .arg(switch("cancel", cancel))
        .group(what.required(true).multiple(true));
    arguments::with_pipeline_settings(command, &[&keys::DELIVERY])
}

fn backfill_command(matches: &ArgMatches) -> Result<BackfillCommand> {
    let tables: Vec<String> = many(matches, "tables");
    let Some(condition) = matches.get_one::<String>("where") else {
        return Ok(match (matches.get_flag("cancel"), tables.is_empty()) {
            (true, true) => BackfillCommand::Cancel,
            (true, false) => BackfillCommand::CancelTables(tables),
            (false, true) => BackfillCommand::All,
            (false, false) => BackfillCommand::Tables(tables),
        });
    };
    let refuse = |why: String| usage(format!("--where: {why}"));
    let one = "it is for one table; put the condition in quotes, and run this once for each table";
    let [table] = <[_; 1]>::try_from(tables).map_err(|_| refuse(one.into()))?;
    let condition = (condition.parse::<SqlCondition>()).map_err(|why| refuse(why.to_string()))?;
    let condition = condition.to_string();
    Ok(BackfillCommand::Rows { table, condition })
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let command = backfill_command(matches)?;
    let values = arguments::values(matches)?;
    super::throttle::pass_on(matches, &values)?;
    let directory = config::state_directory(&values)?;
    let request = Request::Backfill(command.clone());
    let (matched, is_running) = block_on(async {
        match control::ask::<Matched>(&directory, &request, CHANGE_TIMEOUT).await {
            Err(ControlError::NotRunning(_)) => {
                let settings = config::pipeline_settings(&values)?;
                let requested =
                    supervisor::request_backfill(&supervisor::Machine, &settings, &command).await;
                requested.map(|matched| (matched, false)).map_err(fault)
            }
            answer => answer.map(|matched| (matched, true)).map_err(fault),
        }
    })??;
    if let Some(tables) = matched {
        let (count, names) = (counted(tables.len(), "table"), listed(&tables));
        print(&format!("matched {count}: {}", escape(&names)))?;
    }
    print(match (command, is_running) {
        (BackfillCommand::Cancel | BackfillCommand::CancelTables(_), _) => "cancelled",
        (_, true) => "ordered; `towpath status` shows the progress",
        (_, false) => "ordered; the copy begins when the pipeline starts",
    })
}
