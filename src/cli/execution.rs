//! What every subcommand needs in order to run: an async runtime, stdout, and a way to fail.

use std::io::Write;

use serde::Serialize;

use crate::config::ConfigError;
use crate::escape;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command did not succeed.
pub enum Failure {
    /// Exit status 1: a person must fix something.
    Fault(String),
    /// Exit status 2: the arguments or the configuration are wrong.
    Usage(String),
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Usage(error.0)
    }
}

pub fn fault(error: impl ToString) -> Failure {
    Failure::Fault(error.to_string())
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| {
            fault(format!(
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
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(fault(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&escape::to_json(value).map_err(fault)?)
}
