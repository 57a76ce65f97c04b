//! `towpath position set`

use clap::{Arg, ArgMatches, Command};

use super::{Result, arguments, block_on, fault, print, unused_flags, usage};
use crate::config::{self, keys};
use crate::source::position::Start;
use crate::supervisor;

const EXAMPLES: &str = "Examples:
  towpath position set binlog.000042:4 --config shop.toml
  towpath position set time:2030-01-31T08:00:00Z --config shop.toml";

pub fn command() -> Command {
    let position = Arg::new("POSITION")
        .required(true)
        .num_args(1..)
        .help("latest, earliest, FILE:OFFSET, gtid:SET, or a time such as 2030-01-31T08:00:00Z or -1h; in a merge, also NAME=POSITION for each source to move");
    let set = Command::new("set")
        .about("Move a stopped pipeline, and read its tables' definitions again")
        .arg(position)
        .after_help(EXAMPLES);
    Command::new("position")
        .about("Change the saved position")
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .subcommand(arguments::with_pipeline_settings(
            set,
            &[&keys::DELIVERY, &keys::SCHEMA],
        ))
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let matches = matches.subcommand_matches("set").unwrap_or(matches);
    let values = arguments::values(matches)?;
    let texts = arguments::many::<String>(matches, "POSITION");
    let parse = |text: &str| text.parse::<Start>().map_err(usage);
    let settings = config::pipeline_settings(&values)?;
    unused_flags::warn(
        matches,
        std::slice::from_ref(&values),
        "position",
        unused_flags::by_position_set,
    );
    let moves = match (&settings.merge, &texts[..]) {
        (None, [text]) => vec![(None, parse(text)?)],
        (None, _) => {
            return Err(usage(
                "give one position; put a time that has a space in quotes",
            ));
        }
        (Some(_), _) => {
            let named = |text: &String| match text.split_once('=') {
                Some((name, text)) => Ok((Some(name.into()), parse(text)?)),
                None => Ok((None, parse(text)?)),
            };
            texts.iter().map(named).collect::<Result<_>>()?
        }
    };
    let moved = supervisor::set_position(&supervisor::Machine, &settings, &moves);
    let progress = block_on(moved)?.map_err(fault)?;
    let Some(merge) = &progress.merge else {
        return print(&progress.cursor.position.to_string());
    };
    let sources = merge.sources.iter();
    let lines = sources.map(|(name, it)| format!("{name}={}", it.cursor.position));
    print(&Vec::from_iter(lines).join("\n"))
}
