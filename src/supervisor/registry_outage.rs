//! Waits for a schema registry that is down. The sink is closed meanwhile, and the lease is kept.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::error_code::ErrorCode;
use crate::monitor::Side;
use crate::retry::{Backoff, FailureLog};
use crate::stream::Context;
use crate::threads::unblock;
use towpath_core::format::{RegistryError, SubjectSchema};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);

/// Returns once the registry has answered about `schema`, or `is_needed` says that there is something else to do.
pub async fn wait(context: Context<'_>, schema: Arc<SubjectSchema>, is_needed: impl Fn() -> bool) {
    let (stalls, output) = (&context.live.stalls, &context.settings.sink.output);
    let retry = async {
        let mut backoff = Backoff::new(SAMPLE_INTERVAL, Duration::from_secs(5));
        let mut log = FailureLog::default();
        loop {
            sleep(backoff.next_delay()).await;
            let (schema, registry) = (schema.clone(), output.schema_registry.clone());
            // The stream reports any other error, with its transaction.
            let Err(RegistryError::Unavailable(cause)) =
                unblock(move || schema.find_id(registry.as_deref())).await
            else {
                return stalls.end(Side::Sink);
            };
            stalls.begin(Side::Sink, Instant::now());
            log.report(
                ErrorCode::RegistryUnreachable,
                format!("waiting, as {cause}"),
            );
        }
    };
    let interruption = async {
        while !is_needed() {
            sleep(SAMPLE_INTERVAL).await;
        }
    };
    tokio::select! {
        () = retry => {}
        () = interruption => {}
    }
}
