//! `towpath reload` and `towpath restart`

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Command};

use super::{Failure, Result, arguments, block_on, fault, print, unused_flags};
use crate::config::{self, ConfigError, Values, keys};
use crate::error_code::ErrorCode;
use crate::escape;
use crate::process::{Report, Setback};
use crate::server::control::ControlError;
use crate::server::process::{self, Request};

const RELOAD_DETAILS: &str = "The process reads all of its files again, as it does on SIGHUP. If any is wrong, nothing changes.

Examples:
  towpath reload --config shop.toml
  towpath reload --config /etc/towpath/pipelines
  towpath reload --state-dir /var/lib/towpath";
const RESTART_DETAILS: &str =
    "The pipeline reads its file again first. The others of its process are not disturbed.

Examples:
  towpath restart --config /etc/towpath/pipelines --name shop";

pub fn commands() -> [Command; 2] {
    let reload = Command::new("reload")
        .about("Make a running process use its changed files")
        .after_help(RELOAD_DETAILS);
    let restart = Command::new("restart")
        .about("Start one pipeline of a running process again, as after a failure")
        .after_help(RESTART_DETAILS);
    [reload, restart].map(|it| arguments::with_settings(it, &[&keys::NAME, &keys::STATE_DIR]))
}

pub fn reload(matches: &ArgMatches) -> Result<()> {
    // The process is asked even if a file is wrong, so that its log and its status show the refusal.
    let (chosen, unreadable) = match arguments::all_values(matches) {
        Err(error) if error.0.code != ErrorCode::Argument => (Vec::new(), Some(error)),
        chosen => (chosen?, None),
    };
    unused_flags::warn_for_steering(matches, &chosen, "reload")?;
    let directories = chosen.iter().map(config::state_directory);
    let directories = directories.collect::<Result<Vec<_>, _>>()?;
    let reports = block_on(async {
        // The pipelines of one directory of files may run in several processes.
        let mut reports = Vec::<Report>::new();
        for directory in &directories {
            if !reports.iter().any(|it| it.has_directory(directory)) {
                reports.extend(ask(directory, &Request::Reload).await?);
            }
        }
        if reports.is_empty() {
            reports.extend(ask_any(&other_directories(matches), &Request::Reload).await?);
        }
        Ok::<_, Failure>(reports)
    })??;
    if reports.is_empty() {
        let Some(ConfigError(cause)) = unreadable else {
            return Err(not_running(&directories));
        };
        let why = format!("nothing is reloaded: {cause}");
        return Err(Failure::Usage(cause.code.error(why)));
    }
    let outcomes = Vec::from_iter(reports.iter().map(show));
    outcomes.into_iter().collect::<Result<()>>()?;
    for file in chosen.iter().filter_map(|it| it.file.as_deref()) {
        if !reports.iter().any(|it| it.has_file(file)) {
            tracing::warn!(
                "{} has no effect, because the process was not started with it; restart the process with this --config",
                file.display()
            );
        }
    }
    unreadable.map_or(Ok(()), |error| Err(error.into()))
}

pub fn restart(matches: &ArgMatches) -> Result<()> {
    let values = arguments::values(matches)?;
    unused_flags::warn_for_steering(matches, std::slice::from_ref(&values), "restart")?;
    let (name, directory) = (values.get(&keys::NAME)?, config::state_directory(&values)?);
    let report = block_on(async {
        match ask(&directory, &Request::Restart { name: None }).await? {
            // A pipeline that could not use its state directory has no socket there.
            None => {
                ask_any(
                    &other_directories(matches),
                    &Request::Restart { name: Some(name) },
                )
                .await
            }
            report => Ok(report),
        }
    })??;
    show(&report.ok_or_else(|| not_running(&[directory]))?)
}

/// `None` if no process has this state directory.
async fn ask(directory: &Path, request: &Request) -> Result<Option<Report>> {
    match process::ask(directory, request).await {
        Err(ControlError::NotRunning(_)) => Ok(None),
        answer => answer.map(Some).map_err(fault),
    }
}

async fn ask_any(directories: &[PathBuf], request: &Request) -> Result<Option<Report>> {
    for directory in directories {
        if let Some(report) = ask(directory, request).await? {
            return Ok(Some(report));
        }
    }
    Ok(None)
}

/// The state directories of all files that can be read, whichever `--name` chooses, and any that the flags name.
fn other_directories(matches: &ArgMatches) -> Vec<PathBuf> {
    let files = config::config_files(&arguments::config_paths(matches)).unwrap_or_default();
    let of_file = |file: &PathBuf| {
        let mut values = arguments::read_one(matches, Some(file)).ok()?;
        values.keep_file_value(&keys::NAME);
        Some(values)
    };
    let names_one = |it: &Values| it.text(&keys::STATE_DIR).or(it.text(&keys::NAME)).is_some();
    let of_flags = arguments::read_one(matches, None).ok().filter(names_one);
    let all = of_flags.into_iter().chain(files.iter().filter_map(of_file));
    (all.filter_map(|it| config::state_directory(&it).ok())).collect()
}

fn not_running(directories: &[PathBuf]) -> Failure {
    let error = ControlError::NotRunning(directories.first().cloned().unwrap_or_default());
    let why = format!(
        "{error}. If no file names a running pipeline any more, leave out --config and give the --state-dir of one. A change to \
         name or state_dir needs a restart of the process"
    );
    fault(ErrorCode::NotRunning.error(why))
}

fn show(report: &Report) -> Result<()> {
    if !report.outcomes.is_empty() {
        print(&escape::lines(&report.lines()))?;
    }
    match &report.setback {
        None => Ok(()),
        Some(setback @ Setback::WrongSettings(_)) => Err(Failure::Usage(setback.error())),
        Some(setback) => Err(fault(setback.error())),
    }
}
