//! The spans and events that have a meaning for the log printer (`cli/logging.rs`).
//!
//! Each pipeline runs in a span of its own. The printer takes the pipeline's name from that span, and records the
//! pipeline's `transient!` warnings there. Start threads with `crate::threads`, so that they stay in the span.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracing::Span;
use tracing_subscriber::Registry;
use tracing_subscriber::registry::LookupSpan;

use crate::error_code::CodedError;
use crate::state::fault::LastError;

pub const TRANSIENT_TARGET: &str = "towpath::transient";
pub const QUIET_SPAN: &str = "quiet";

/// Logs a warning about a failure that is being retried, with its `ErrorCode`. At every log level, `status` shows it as
/// the pipeline's last error.
macro_rules! transient {
    ($code:expr, $($event:tt)+) => {
        tracing::warn!(target: $crate::logging::TRANSIENT_TARGET, code = %$code, $($event)+)
    };
}
pub(crate) use transient;

/// Logs an error that ends a command or a pipeline.
pub fn log_error(error: &CodedError) {
    tracing::error!(code = %error.code, "{error}");
}

const MAX_EARLIER_ERRORS: usize = 9;

#[derive(Clone, Default)]
pub struct Errors {
    pub count: u64,
    pub last: Option<LastError>,
    /// Oldest first. An error that repeats is listed only at its latest time.
    earlier: Vec<LastError>,
}

impl Errors {
    /// Newest first.
    pub fn latest(&self) -> Vec<LastError> {
        Vec::from_iter(self.last.iter().chain(self.earlier.iter().rev()).cloned())
    }
}

/// The errors of one pipeline, for `status` and the console.
#[derive(Default)]
pub struct ErrorLog(Mutex<Errors>);

impl ErrorLog {
    pub fn lock(&self) -> MutexGuard<'_, Errors> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, code: Option<String>, message: String) {
        let mut errors = self.lock();
        errors.count += 1;
        let previous = errors.last.take();
        errors.earlier.extend(previous);
        errors.earlier.retain(|it| it.message != message);
        if errors.earlier.len() > MAX_EARLIER_ERRORS {
            errors.earlier.remove(0);
        }
        errors.last = Some(LastError::now(code, message));
    }
}

/// The data that a pipeline's span carries.
#[derive(Clone)]
pub struct PipelineContext {
    pub name: String,
    pub errors: Arc<ErrorLog>,
}

/// The data that a merged source's span carries.
#[derive(Clone)]
pub struct SourceName(pub Arc<str>);

pub fn pipeline_span(name: &str, errors: Arc<ErrorLog>) -> Span {
    let (span, name) = (tracing::info_span!("pipeline", name), name.into());
    carrying(span, PipelineContext { name, errors })
}

/// Log lines in it begin with the source's name.
pub fn source_span(name: &Arc<str>) -> Span {
    carrying(
        tracing::info_span!("source", %name),
        SourceName(name.clone()),
    )
}

fn carrying(span: Span, data: impl Send + Sync + 'static) -> Span {
    span.with_subscriber(|(id, subscriber)| {
        if let Some(span) = (subscriber.downcast_ref::<Registry>()).and_then(|all| all.span(id)) {
            span.extensions_mut().insert(data);
        }
    });
    span
}

/// Events in this span are neither printed nor recorded. `check` calls code that logs what a run would do next.
pub fn quiet_span() -> Span {
    tracing::info_span!(QUIET_SPAN)
}

pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    quiet_span().in_scope(work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_ten_different_errors_are_kept() {
        let log = ErrorLog::default();
        for number in (0..20).chain([15, 15]) {
            log.record(None, number.to_string());
        }
        let messages = Vec::from_iter(log.lock().latest().into_iter().map(|it| it.message));
        assert_eq!(messages.join(" "), "15 19 18 17 16 14 13 12 11 10");
    }
}
