//! What the subcommands of `towpath import` share.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::arguments::{self, option, switch};
use super::{Result, fault, print, usage};
use crate::config::{Key, Values, keys};
use crate::error_code::ErrorCode;
use crate::mysql::SourceUrl;
use crate::sink::SinkUrl;
use crate::state::Seed;
use crate::tools::import::{ImportError, Request, Takeover};

/// Adds the arguments that the imports of Debezium and Maxwell share.
pub fn with_arguments(command: Command, file_help: &'static str, settings: &[&Key]) -> Command {
    let file = Arg::new("FILE")
        .required(true)
        .value_parser(value_parser!(PathBuf));
    let help =
        "Import although this setting changes the records and is not carried over; repeatable";
    let accept = option("accept", "SETTING", help)
        .action(ArgAction::Append)
        .value_delimiter(',');
    let help = "Print the configuration, connect to nothing and save nothing; use it while the tool still runs";
    let command = command.args([file.help(file_help), accept, switch("dry-run", help)]);
    arguments::with_settings(command, settings)
        .mut_arg(keys::SOURCE.name(), |it| {
            it.help("Replaces the tool's server")
        })
        .mut_arg(keys::SINK.name(), |it| {
            it.help("Replaces the tool's broker")
        })
}

pub fn request(matches: &ArgMatches, settings: &[&Key]) -> Result<(Request, Values)> {
    refuse_other_settings(matches, settings)?;
    let values = arguments::values(matches)?;
    let request = Request {
        file: matches.get_one("FILE").cloned().unwrap_or_default(),
        state_directory: values.get(&keys::STATE_DIR)?,
        source: source(matches)?,
        sink: sink(matches),
        accepted: arguments::many(matches, "accept"),
        is_dry_run: matches.get_flag("dry-run"),
    };
    Ok((request, values))
}

pub fn refuse_other_settings(matches: &ArgMatches, used: &[&Key]) -> Result<()> {
    let mut unused = keys::ALL.iter().filter(|key| !used.contains(key));
    match unused.find(|key| arguments::flag(matches, key).is_some()) {
        None => Ok(()),
        Some(key) => Err(usage(format!(
            "--{} has no effect on an import; add {} to the configuration that it prints",
            key.flag(),
            key.name()
        ))),
    }
}

pub fn source(matches: &ArgMatches) -> Result<Option<SourceUrl>> {
    let source = arguments::flag(matches, &keys::SOURCE)
        .map(|url| url.parse())
        .transpose();
    source.map_err(|why| usage(format!("--source: {why}")))
}

/// The imports read the brokers from this text, so it has Kafka's scheme once.
pub fn sink(matches: &ArgMatches) -> Option<String> {
    let text = arguments::flag(matches, &keys::SINK)?;
    Some(match text.parse() {
        Ok(SinkUrl::Kafka(brokers)) => format!("kafka://{brokers}"),
        _ => text.clone(),
    })
}

pub fn tell(line: &str) {
    _ = writeln!(std::io::stderr(), "{}", crate::escape::escape(line));
}

/// Call this before saving the state. If saving fails, as in a second import, a redirected file is then not left empty.
pub fn show(toml: &str, notes: &[String]) -> Result<()> {
    print(toml)?;
    notes.iter().for_each(|note| tell(note));
    Ok(())
}

/// `what` begins the sentence that reports the position.
pub fn save_seed(seed: &Seed, what: &str, directory: &Path, is_dry_run: bool) -> Result<()> {
    let outcome = if is_dry_run {
        "It is not saved, as this is a dry run.".into()
    } else {
        seed.plant(directory).map_err(fault)?;
        let directory = directory.display();
        format!("It is saved in {directory}, and `towpath run` continues from there.")
    };
    tell(&format!("{what} is at {}. {outcome}", seed.event));
    Ok(())
}

pub fn finish(outcome: Result<Takeover, ImportError>, request: &Request) -> Result<()> {
    let takeover = outcome.map_err(|error| match error {
        ImportError::Config(error) => error.into(),
        ImportError::Server(why) => fault(ErrorCode::ImportServer.error(why)),
    })?;
    show(&takeover.toml, &takeover.notes)?;
    let Some((seed, origin)) = &takeover.seed else {
        if request.is_dry_run {
            tell(
                "No position is saved, as this is a dry run. Stop the tool, and import again without --dry-run.",
            );
        }
        return Ok(());
    };
    let what = format!("The position in {origin}");
    save_seed(seed, &what, &takeover.state_directory, request.is_dry_run)
}
