//! `towpath pause` and `towpath resume`

use std::time::Duration;

use clap::{ArgMatches, Command};

use super::{Result, arguments, block_on, fault, print, unused_flags};
use crate::config::{self, keys};
use crate::error_code::ErrorCode;
use crate::monitor::State;
use crate::server::control::{self, PAUSE_TIMEOUT, Request};

const ANSWER_TIMEOUT: Duration = PAUSE_TIMEOUT.saturating_mul(2);

pub fn commands() -> [Command; 2] {
    let pause = "Stop reading, once all that was read is delivered and saved";
    [("pause", pause), ("resume", "Go on after a pause")].map(|(name, about)| {
        let examples = format!(
            "Examples:\n  towpath {name} --config shop.toml\n  towpath {name} --config /etc/towpath/pipelines --name shop"
        );
        let command = Command::new(name).about(about).after_help(examples);
        arguments::with_settings(command, &[&keys::NAME, &keys::STATE_DIR])
    })
}

pub fn pause(matches: &ArgMatches) -> Result<()> {
    match ask(matches, &Request::Pause)? {
        State::Paused => print("paused"),
        State::Standby => print("this instance is a standby; it will pause if it is elected"),
        State::Pausing => Err(fault(ErrorCode::NoAnswer.error(
            "the pipeline is waiting for its source or its sink, and will pause when they answer; see `towpath status`",
        ))),
        _ => Err(fault(ErrorCode::CommandRefused.error("the pipeline was resumed before it had paused"))),
    }
}

pub fn resume(matches: &ArgMatches) -> Result<()> {
    match ask(matches, &Request::Resume)? {
        State::Pausing | State::Paused => print("resumed"),
        _ => print("the pipeline was not paused"),
    }
}

fn ask(matches: &ArgMatches, request: &Request) -> Result<State> {
    let values = arguments::values(matches)?;
    unused_flags::warn_for_steering(matches, std::slice::from_ref(&values), request.name())?;
    let directory = config::state_directory(&values)?;
    block_on(control::ask(&directory, request, ANSWER_TIMEOUT))?.map_err(fault)
}
