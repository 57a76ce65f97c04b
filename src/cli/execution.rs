//! What every subcommand needs in order to run: an async runtime, stdout, and a way to fail.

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

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| {
            no_resources(format!(
                "cannot start: {error}; check the limit on open files"
            ))
        })
}

pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = runtime()?;
    // Unboxed, a large future is copied several times on the stack, and those pages stay in use.
    let outcome = runtime.block_on(Box::pin(work));
    // A name lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    Ok(outcome)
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
