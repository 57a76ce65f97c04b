//! `towpath verify`

use clap::{Arg, ArgAction, ArgMatches, Command};

use super::arguments::{self, many, switch};
use super::{Failure, Result, block_on, fault, print, print_json, unused_flags};
use crate::config;
use crate::config::keys::{FORMAT, TOPIC, VERIFY_MEMORY, VERIFY_WAIT};
use crate::error_code::{CodedError, ErrorCode};
use crate::escape;
use crate::tools::verify;

const EXAMPLES: &str = "Give it the pipeline's own settings: the format, routing and masks decide what the topics should hold.

Examples:
  towpath verify --config shop.toml
  towpath verify shop.orders --repair --config shop.toml";

pub fn command() -> Command {
    let tables = Arg::new("TABLE")
        .value_name("DATABASE.TABLE")
        .action(ArgAction::Append)
        .help("The tables to compare; a shard means its whole logical table [default: all that are followed]");
    let repair = "Make the pipeline send corrections, wait for them, and compare again";
    let retired = "Count the rows of retired sources as differences, which --repair deletes";
    let command = Command::new("verify")
        .about("Compare the topics with the live tables, and fix what differs")
        .after_help(EXAMPLES)
        .args([
            tables,
            switch("repair", repair),
            switch("include-retired", retired),
        ])
        .arg(switch("json", "Print one JSON object"));
    arguments::with_pipeline_settings(command, &[&FORMAT, &TOPIC, &VERIFY_MEMORY, &VERIFY_WAIT])
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let values = arguments::values(matches)?;
    let settings = config::pipeline_settings(&values)?;
    unused_flags::warn(
        matches,
        std::slice::from_ref(&values),
        "verify",
        unused_flags::by_verify,
    );
    let limits = verify::Limits {
        memory_bytes: values.get(&VERIFY_MEMORY)?,
        wait: values.get(&VERIFY_WAIT)?,
    };
    let request = verify::Request {
        names: many(matches, "TABLE"),
        repairs: matches.get_flag("repair"),
        includes_retired: matches.get_flag("include-retired"),
    };
    let outcome = block_on(verify::verify(&settings, &limits, &request))?;
    let report = outcome.map_err(|error| match error.is_bad_usage() {
        true => Failure::Usage(CodedError::of(error)),
        false => fault(error),
    })?;
    match matches.get_flag("json") {
        true => print_json(&report)?,
        false => print(&escape::lines(&report.lines()))?,
    }
    (report.ok.then_some(())).ok_or_else(|| {
        fault(ErrorCode::NotVerified.error("not every table was shown to match its topic"))
    })
}
