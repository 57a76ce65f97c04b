//! The flags that all subcommands share, made from the list of settings.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::logging;
use crate::config::{self, ConfigError, Key, Kind, Result, Values, keys};
use crate::error_code::ErrorCode;
use crate::home::expand_home;

/// Every command accepts every setting, so one set of flags works for all of them. `--help` shows only those `listed`.
pub fn with_settings(command: Command, listed: &[&Key]) -> Command {
    let help = "A pipeline's TOML file, or a directory of them; repeatable. Each flag has a key there and a variable: --state-dir, state_dir, TOWPATH_STATE_DIR";
    let config = option("config", "FILE", help)
        .action(ArgAction::Append)
        .value_parser(clap::value_parser!(PathBuf));
    let settings = keys::ALL.iter().filter_map(|key| {
        let flag = Arg::new(key.name())
            .long(key.flag())
            .help(key.help())
            .help_heading(key.heading)
            .hide(!listed.contains(key));
        match key.kind {
            // A program's own arguments begin with dashes.
            Kind::List("WORD") => Some(
                flag.value_name("WORD")
                    .action(ArgAction::Append)
                    .allow_hyphen_values(true),
            ),
            // Of a repeated text the last one counts, which in a merge is the last one for each source.
            Kind::Text(placeholder) | Kind::List(placeholder) => {
                Some(flag.value_name(placeholder).action(ArgAction::Append))
            }
            Kind::Switch => Some(
                flag.value_name("BOOL")
                    .num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value("true")
                    .overrides_with(key.name()),
            ),
            Kind::Secret => None,
        }
    });
    command.arg(config).args(settings)
}

/// Lists the settings that identify a pipeline, and `others`.
pub fn with_pipeline_settings(command: Command, others: &[&Key]) -> Command {
    let common: [&Key; 6] = [
        &keys::NAME,
        &keys::STATE_DIR,
        &keys::SOURCE,
        &keys::MERGE,
        &keys::SINK,
        &keys::ZOOKEEPER,
    ];
    with_settings(command, &[&common, others].concat())
}

/// Makes a flag that belongs to one subcommand and is not a setting.
pub fn switch(name: &'static str, help: &'static str) -> Arg {
    let flag = Arg::new(name).long(name);
    flag.action(ArgAction::SetTrue).help(help)
}

/// Like `switch`, for a flag that takes a value.
pub fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

/// What the command line itself says for a setting.
pub fn flag<'a>(matches: &'a ArgMatches, key: &Key) -> Option<&'a String> {
    matches.try_get_many(&key.name()).ok()??.next_back()
}

/// All values of an argument.
pub fn many<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, id: &str) -> Vec<T> {
    let values = matches.get_many(id).unwrap_or_default();
    values.cloned().collect()
}

/// Reads the settings for a command that works on one pipeline.
pub fn values(matches: &ArgMatches) -> Result<Values> {
    match <[_; 1]>::try_from(all_values(matches)?) {
        Ok([only]) => Ok(only),
        Err(all) => Err(ConfigError::new(
            ErrorCode::Argument,
            format!(
                "--config holds {} pipelines; choose one with --name",
                all.len()
            ),
        )),
    }
}

/// As `read_all`, and also sets up the log.
pub fn all_values(matches: &ArgMatches) -> Result<Vec<Values>> {
    // Set up logging before the files are read, so that an error in a file is logged in the requested format.
    let overall = [without_files(matches)?];
    logging::use_format(config::process_setting(&overall, &keys::LOG_FORMAT)?);
    let all = read_all(matches)?;
    set_up_logging(&all).map(|()| all)
}

pub fn set_up_logging(all: &[Values]) -> Result<()> {
    logging::use_format(config::process_setting(all, &keys::LOG_FORMAT)?);
    logging::use_level(config::process_setting(all, &keys::LOG_LEVEL)?);
    Ok(())
}

/// Reads the settings of each file, with flags and variables on top. With several files, `--name` selects one of them.
pub fn read_all(matches: &ArgMatches) -> Result<Vec<Values>> {
    let (paths, chosen) = (
        config_paths(matches),
        without_files(matches)?.text(&keys::NAME),
    );
    let mut files = config::config_files(&paths)?;
    if let Some(name) = chosen.filter(|_| files.len() > 1 || files != paths) {
        files = named(files, &name)?;
    }
    match &files[..] {
        [] => Ok(vec![read_one(matches, None)?]),
        files => (files.iter().map(|file| read_one(matches, Some(file)))).collect(),
    }
}

pub fn read_one(matches: &ArgMatches, file: Option<&Path>) -> Result<Values> {
    gather(matches, file, std::env::vars_os())
}

/// The files and directories of `--config`.
pub fn config_paths(matches: &ArgMatches) -> Vec<PathBuf> {
    match matches.get_many("config") {
        Some(paths) => paths.cloned().collect(),
        None => Vec::from_iter(variable("TOWPATH_CONFIG").map(expand_home)),
    }
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// The flags, and the variables that are needed before any file is read.
fn without_files(matches: &ArgMatches) -> Result<Values> {
    let early = [keys::LOG_FORMAT.variable(), keys::NAME.variable()];
    let early = early.map(|name| variable(&name).map(|value| (name.into(), value)));
    gather(matches, None, early.into_iter().flatten())
}

fn named(files: Vec<PathBuf>, name: &str) -> Result<Vec<PathBuf>> {
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for file in files {
        match Values::gather(Some(&file), std::iter::empty(), |_| None)?.get(&keys::NAME)? {
            own if own == name => found.push(file),
            other => others.push(other),
        }
    }
    if found.is_empty() {
        return Err(ConfigError::new(
            ErrorCode::Argument,
            format!(
                "no pipeline in --config is named {name:?}; choose from {}",
                others.join(", ")
            ),
        ));
    }
    Ok(found)
}

fn gather(
    matches: &ArgMatches,
    file: Option<&Path>,
    variables: impl Iterator<Item = (OsString, OsString)>,
) -> Result<Values> {
    Values::gather(file, variables, |key| {
        let items = matches.try_get_many::<String>(&key.name()).ok()??;
        Some(items.cloned().collect())
    })
}

/// Prints help, the version, or what is wrong with the arguments. Returns the exit status.
pub fn report(error: &clap::Error) -> i32 {
    if !error.use_stderr() {
        _ = error.print();
        return 0;
    }
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    let mut text = without_secrets(error.render().to_string(), arguments);
    if let Some(cause) = text.strip_prefix("error: ") {
        text = format!("error: {}: {cause}", ErrorCode::Argument);
    }
    let is_stray = |word| text.contains(&format!("unexpected argument '{word}'"));
    if ["true", "false", "yes", "no", "on", "off"]
        .into_iter()
        .any(is_stray)
    {
        text = text.replacen(
            "\n",
            "; a switch takes its value after =, as in --gtid=false\n",
            1,
        );
    }
    for line in text.lines() {
        _ = writeln!(std::io::stderr(), "{}", crate::escape::escape(line));
    }
    2
}

/// clap quotes an unexpected argument. That may be a URL or a property with a password in it, or the part of a password
/// after a space.
fn without_secrets(mut text: String, arguments: impl Iterator<Item = String>) -> String {
    let mut follows_a_secret = false;
    for argument in arguments {
        if follows_a_secret && !argument.starts_with("--") {
            text = text.replace(&format!("'{argument}'"), "'***'");
        }
        let signs = ["password", "salt", "://"];
        follows_a_secret = signs.iter().any(|sign| argument.contains(sign));
        let value = argument
            .split_once('=')
            .filter(|_| argument.starts_with("--"))
            .map_or(argument.as_str(), |(_, value)| value);
        if value.contains(['@', '=']) {
            text = text.replace(value, "***");
        }
    }
    text
}
