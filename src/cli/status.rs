//! `towpath status`

use std::io::{IsTerminal, Write};
use std::time::Duration;

use clap::{ArgMatches, Command};
use tokio::time::MissedTickBehavior;

use super::arguments::{self, switch};
use super::{Failure, Result, block_on, fault, print, unused_flags};
use crate::backend::Backend;
use crate::config::{self, Values, keys};
use crate::error_code::{Coded, ErrorCode};
use crate::escape;
use crate::monitor::{Probes, Status, source_probe};
use crate::server::control::{self, ControlError, Request};

const EXAMPLES: &str = "Examples:
  towpath status
  towpath status --config shop.toml --watch
  towpath status --state-dir /var/lib/towpath --json | jq .lag_seconds";
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// For the pipeline, and again for the source.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

pub fn command() -> Command {
    let command = Command::new("status")
        .about("Show a pipeline's state, lag, rates and warnings, running or not")
        .arg(switch("json", "Print one line of JSON"))
        .arg(switch("watch", "Show it again each second"))
        .after_help(EXAMPLES);
    arguments::with_pipeline_settings(command, &[])
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let all = arguments::all_values(matches)?;
    let uses = unused_flags::by_status;
    unused_flags::warn_for_either(matches, &all, "status", uses, uses)?;
    let as_json = matches.get_flag("json");
    let report = async || {
        let mut statuses = Vec::new();
        for values in &all {
            statuses.push(look(values, all.len() > 1).await?);
        }
        Ok::<_, Failure>(match as_json {
            true => Status::json(&statuses),
            false => as_text(&statuses),
        })
    };
    if !matches.get_flag("watch") {
        return print(&block_on(report())??);
    }
    let (before, after) = match (as_json, std::io::stdout().is_terminal()) {
        (true, _) => ("", ""),
        (false, true) => (CLEAR_SCREEN, ""),
        (false, false) => ("", "\n"),
    };
    block_on(async {
        let mut ticks = tokio::time::interval(WATCH_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let text = report().await?;
            if writeln!(std::io::stdout(), "{before}{text}{after}").is_err() {
                return Ok(());
            }
        }
    })?
}

/// Among several pipelines, one that has no readable state must not hide the others.
async fn look(values: &Values, is_one_of_several: bool) -> Result<Status> {
    let (name, directory) = (values.get(&keys::NAME)?, config::state_directory(values)?);
    match control::ask(&directory, &Request::Status, ANSWER_TIMEOUT).await {
        Ok(status) => return Ok(status),
        Err(error @ ControlError::Unreachable { .. }) => {
            tracing::warn!(code = %error.code(), "{error}")
        }
        Err(_) => {}
    }
    let progress = match Status::read_saved(&directory) {
        Err(error) if is_one_of_several => {
            tracing::warn!(code = %error.code(), "{error}");
            None
        }
        saved => saved.map_err(fault)?,
    };
    let settings = config::pipeline_settings(values);
    let progress = match &settings {
        Ok(settings) => Backend::new(settings).store.last_saved(progress).await,
        Err(_) => progress,
    };
    let mut probes = Probes::new();
    match (&progress, settings) {
        (Some(progress), Ok(settings)) => {
            probes = source_probe::probe_all(&settings, progress, ANSWER_TIMEOUT).await;
        }
        (Some(_), Err(error)) if values.has_source() => {
            tracing::warn!("cannot ask the source for the lag: {error}");
        }
        _ => {}
    }
    let status = Status::from_outside(&name, &directory, progress.as_ref(), &probes);
    if progress.is_none() && !status.running && status.last_error.is_none() && !is_one_of_several {
        return Err(fault(ErrorCode::NoState.error(format!(
            "there is no saved state in {}; give the pipeline's --config, --name or --state-dir, or wait until its first run \
             has started",
            directory.display()
        ))));
    }
    Ok(status)
}

fn as_text(statuses: &[Status]) -> String {
    let text = |status: &Status| escape::lines(&status.lines());
    statuses.iter().map(text).collect::<Vec<_>>().join("\n\n")
}
