//! `towpath retire`

use clap::{Arg, ArgMatches, Command};

use super::arguments::{self, switch};
use super::{Result, block_on, fault, print, unused_flags};
use crate::config::{self, keys};
use crate::server::control::{self, CHANGE_TIMEOUT, ControlError, Request};
use crate::state::Membership;
use crate::supervisor;

const EXAMPLES: &str = "Stop the writes to that server first.

Examples:
  towpath retire shard3 --config shop.toml
  towpath retire shard3 --now --config shop.toml";

pub fn command() -> Command {
    let name = Arg::new("NAME")
        .required(true)
        .help("The source, as --merge names it");
    let command = Command::new("retire")
        .about("Take a source out of a merge, running or stopped, once it is read to its end")
        .after_help(EXAMPLES)
        .arg(name)
        .arg(switch(
            "now",
            "Do not read the rest, and record it as a gap",
        ));
    arguments::with_pipeline_settings(command, &[&keys::DELIVERY])
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let (name, now) = (
        matches.get_one("NAME").map_or("", String::as_str),
        matches.get_flag("now"),
    );
    let values = arguments::values(matches)?;
    let all = std::slice::from_ref(&values);
    unused_flags::warn_for_either(matches, all, "retire", |_| false, unused_flags::by_edit)?;
    let directory = config::state_directory(&values)?;
    let source = name.into();
    let membership = block_on(async {
        match control::ask(&directory, &Request::Retire { source, now }, CHANGE_TIMEOUT).await {
            Err(ControlError::NotRunning(_)) => {
                let settings = config::pipeline_settings(&values)?;
                let retired = supervisor::retire(&supervisor::Machine, &settings, name, now);
                retired.await.map_err(fault)
            }
            answer => answer.map_err(fault),
        }
    })??;
    print(match membership {
        Membership::Retired => "retired; it can be removed from the settings",
        Membership::Retiring | Membership::Active => {
            "retiring; the pipeline first reads it to its end, and `towpath status` then shows it as retired"
        }
    })
}
