//! Passes the rate limits that `towpath backfill` is given on to a running pipeline.

use std::num::NonZeroU32;

use clap::ArgMatches;

use super::{Result, block_on, fault, print, unused_flags};
use crate::config::{self, Key, Values, keys};
use crate::server::control::{self, CHANGE_TIMEOUT, ControlError, Request};

fn is_throttle(key: &Key) -> bool {
    [&keys::BACKFILL_RATE.key, &keys::BACKFILL_BUSY_THREADS.key].contains(&key)
}

/// Call this before the copy is requested, so that it does not begin at the old rate. It also warns about the flags that
/// have no effect. A value in the file is left to `towpath reload`.
pub fn pass_on(matches: &ArgMatches, values: &Values) -> Result<()> {
    let all = std::slice::from_ref(values);
    unused_flags::warn_for_either(matches, all, "backfill", is_throttle, unused_flags::by_edit)?;
    let rows_per_second =
        (values.get(&keys::BACKFILL_RATE)?).filter(|_| values.overrides_file(&keys::BACKFILL_RATE));
    let busy_threads = Some(values.get(&keys::BACKFILL_BUSY_THREADS)?)
        .filter(|_| values.overrides_file(&keys::BACKFILL_BUSY_THREADS));
    if rows_per_second.is_none() && busy_threads.is_none() {
        return Ok(());
    }
    let request = Request::Throttle {
        rows_per_second,
        busy_threads: busy_threads.map(NonZeroU32::get),
    };
    let directory = config::state_directory(values)?;
    match block_on(control::ask::<bool>(&directory, &request, CHANGE_TIMEOUT))? {
        Ok(true) => print("the pipeline copies within the new limit until it is restarted"),
        Ok(false) | Err(ControlError::NotRunning(_)) => Ok(()),
        Err(error) => Err(fault(error)),
    }
}
