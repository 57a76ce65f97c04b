//! `towpath tail`

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::arguments::{self, many, option};
use super::{Failure, Result, fault, runtime, unused_flags, usage};
use crate::config::{self, Key, keys};
use crate::sink::HeaderFormat;
use crate::source::position::{Start, Until, looks_like_time};
use crate::tools::tail::{self, Bound, Request, TailError};
use towpath_core::format::Output;
use towpath_core::route::Filter;

const DETAILS: &str =
    "Give it the pipeline's own settings: they say which topics to read, and in which format.

Examples:
  towpath tail --config shop.toml
  towpath tail --config shop.toml --from -1h --until end
  towpath tail --config shop.toml shop.shop.orders:0 --from 1500 --limit 10";

pub fn command() -> Command {
    let topics = Arg::new("TOPICS")
        .value_name("TOPIC[:PARTITION]")
        .action(ArgAction::Append)
        .help("Read only these; * stands for any text [default: all of the pipeline's]");
    let limit = option("limit", "COUNT", "Stop after this many records")
        .short('n')
        .value_parser(value_parser!(u64));
    let timeout = option(
        "timeout",
        "DURATION",
        "How long to wait for Kafka to answer",
    );
    let command = Command::new("tail")
        .about("Print a pipeline's topics as JSON, whatever their format")
        .after_help(DETAILS)
        .args([topics, limit, timeout.default_value("30s")]);
    let listed: [&Key; 9] = [
        &keys::NAME,
        &keys::SINK,
        &keys::FROM,
        &keys::UNTIL,
        &keys::FORMAT,
        &keys::TOPIC,
        &keys::INCLUDE,
        &keys::EXCLUDE,
        &keys::SCHEMA_REGISTRY,
    ];
    arguments::with_settings(command, &listed)
        .mut_arg(keys::FROM.name(), |from| {
            from.help("Start at latest, earliest, a time, or an offset in each partition [default: latest; with --until, earliest]")
        })
        .mut_arg(keys::UNTIL.name(), |until| {
            until.help("Stop at end, or before a time or an offset [default: follow the topics]")
        })
}

impl From<TailError> for Failure {
    fn from(error: TailError) -> Self {
        match error {
            TailError::Usage(message) => usage(message),
            other => fault(other),
        }
    }
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let values = arguments::values(matches)?;
    unused_flags::warn(
        matches,
        std::slice::from_ref(&values),
        "tail",
        unused_flags::by_replay,
    );
    let (kafka, output, filter) = config::tail_settings(&values)?;
    let (from, until) = bounds(matches)?;
    let topics = many::<String>(matches, "TOPICS")
        .into_iter()
        .map(|it| it.parse());
    let timeout = matches.get_one("timeout").map_or("", String::as_str);
    let request = Request {
        topics: (topics.collect::<Result<_, &str>>()).map_err(usage)?,
        tables: tables(matches, &output, filter),
        from: from.unwrap_or(until.map_or(Bound::End, |_| Bound::Offset(0))),
        until,
        limit: matches.get_one("limit").copied(),
        has_headers: values.get(&keys::HEADER_FORMAT)? != HeaderFormat::None,
        timeout: config::timeout(timeout).map_err(|why| usage(format!("--timeout: {why}")))?,
    };
    Ok(tail::run(&kafka, &output, request, runtime()?)?)
}

/// Patterns in a file or a variable have done their work in the pipeline. Only flags narrow what is shown.
fn tables(matches: &ArgMatches, output: &Output, filter: Filter) -> Option<Filter> {
    arguments::flag(matches, &keys::INCLUDE).or(arguments::flag(matches, &keys::EXCLUDE))?;
    if output
        .routing
        .rules
        .iter()
        .any(|rule| rule.logical_name.is_some())
    {
        tracing::warn!(
            "records name their logical table, so --include and --exclude must match that name"
        );
    }
    Some(filter)
}

/// Reads flags only, because `from` and `until` in a file or a variable are meant for `run`.
fn bounds(matches: &ArgMatches) -> Result<(Option<Bound>, Option<Bound>)> {
    let edge = |key: &Key, words: &str, parse: fn(&str) -> Result<Option<Bound>, String>| {
        let Some(text) = arguments::flag(matches, key) else {
            return Ok(None);
        };
        let lower = text.to_ascii_lowercase();
        let bound = match lower.trim_start_matches("offset:").parse() {
            Ok(offset @ 0..) => Ok(Some(Bound::Offset(offset))),
            _ => parse(text),
        };
        let why = match bound {
            Ok(Some(bound)) => return Ok(Some(bound)),
            Err(why) if looks_like_time(lower.trim_start_matches("time:")) => why,
            Ok(None) | Err(_) => format!(
                "write {words}, a time such as -1h or 2030-01-31T08:00:00Z, or a Kafka offset"
            ),
        };
        Err(usage(format!("--{}: {why}", key.flag())))
    };
    let from = edge(&keys::FROM, "latest, earliest", |text| {
        Ok(match text.parse()? {
            Start::Earliest => Some(Bound::Offset(0)),
            Start::Latest => Some(Bound::End),
            Start::Time(time) => Some(Bound::Time(time)),
            Start::Position(_) | Start::Gtids(_) => None,
        })
    })?;
    let until = edge(&keys::UNTIL, "end", |text| {
        Ok(match text.parse()? {
            Until::End => Some(Bound::End),
            Until::Time(time) => Some(Bound::Time(time)),
            Until::Position(_) => None,
        })
    })?;
    Ok((from, until))
}
