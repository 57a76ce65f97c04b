//! Runs work on another thread, in the caller's span, so that its log lines name the same pipeline.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use tokio::sync::oneshot;
use tracing::Span;

use crate::error_code::{CodedError, ErrorCode};
use crate::retry::FailureLog;

const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let span = Span::current();
    let thread = Builder::new().name(name.into());
    thread.spawn(move || span.in_scope(work)).map_err(explain)
}

/// Adds the remedy to the error of a thread that did not start.
pub fn explain(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot start a thread: {error}; raise the limit on tasks (TasksMax under systemd, a container's limit on \
         PIDs, or `ulimit -u`)"
    ))
}

/// An async runtime for one thread.
pub fn runtime() -> Result<tokio::runtime::Runtime, CodedError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.map_err(|error| {
        let why = format!("cannot start: {error}; check the limit on open files");
        ErrorCode::ResourceLimit.error(why)
    })
}

pub fn block_on<T>(work: impl Future<Output = T>) -> Result<T, CodedError> {
    let runtime = runtime()?;
    // Unboxed, a large future is copied several times on the stack, and those pages stay in use.
    let outcome = runtime.block_on(Box::pin(work));
    // A name lookup that hangs must not delay the exit.
    runtime.shutdown_background();
    Ok(outcome)
}

/// For clients that are slow to close. If no thread can be started, they close here.
pub fn close_in_background(clients: impl Send + 'static) {
    _ = spawn("close", move || drop(clients));
}

/// Keeps a call that waits for a disk or a server off the thread that reads the source. If `work` panics, so does the
/// caller.
///
/// Each call has a thread of its own. Tokio would keep idle ones for each pipeline, and panics if it cannot start one.
pub async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (answer, answered) = oneshot::channel();
    let job = move || _ = answer.send(catch_unwind(AssertUnwindSafe(work)));
    let mut failures = FailureLog::default();
    // A thread that does not start would drop the job, so it gets the job afterwards.
    let give = loop {
        let (give, take) = mpsc::sync_channel::<Box<dyn FnOnce() + Send>>(1);
        match spawn("call", move || take.recv().map(|job| job())) {
            Ok(_) => break give,
            Err(error) => failures.report(ErrorCode::ResourceLimit, format!("{error}; retrying")),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    };
    _ = give.send(Box::new(job));
    let outcome = answered.await.expect("the thread answers, even on a panic");
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}
