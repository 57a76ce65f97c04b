//! What every subcommand needs in order to run: stdout, and a way to fail.

use std::fmt::Display;
use std::io::Write;

use serde::Serialize;

use crate::config::ConfigError;
use crate::error_code::{Coded, CodedError, ErrorCode};
use crate::escape;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command did not succeed.
pub enum Failure {
    /// Exit status 1: a person must fix something.
    Fault(CodedError),
    /// Exit status 2: the arguments or the configuration are wrong.
    Usage(CodedError),
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Usage(error.0)
    }
}

impl From<CodedError> for Failure {
    fn from(error: CodedError) -> Self {
        Self::Fault(error)
    }
}

pub fn fault(error: impl Coded) -> Failure {
    Failure::Fault(CodedError::of(error))
}

/// For a wrong argument of a command.
pub fn usage(message: impl Display) -> Failure {
    Failure::Usage(ErrorCode::Argument.error(message))
}

/// For a thread, a signal or a socket that the system does not give.
pub fn no_resources(error: impl Display) -> Failure {
    fault(ErrorCode::ResourceLimit.error(error))
}

/// A closed pipe is not an error: a reader such as `head` closes it when it has read enough.
pub fn print(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(fault(
            ErrorCode::Stdout.error(format!("cannot write to stdout: {error}")),
        )),
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&escape::to_json(value).map_err(|error| fault(ErrorCode::Defect.error(error)))?)
}
