//! A pipeline from the lock on its state directory to its end, through any number of changes to its settings.
//!
//! A change is a stop and a start that keep the lock, the control socket, the live state and the lease. The stream ends
//! between two transactions, the sink acknowledges all of it, and the checkpoint is saved. Only then do the new settings
//! load that checkpoint. So nothing is lost or repeated, and every rule for a start with other settings applies.

use std::cell::RefCell;
use std::convert::Infallible;

use super::host::{self, Host, Machine};
use super::run::supervise_until;
use super::steering::{Assignment, Handover, Steering};
use crate::error::Result;
use crate::error_code::Coded;
use crate::logging::transient;
use crate::monitor::{Live, State, progress_bar, source_probe};
use crate::server::control;
use crate::settings::Settings;
use crate::state::Saver;
use crate::state::fault::{self, LastError};

/// Runs until `until` is reached, a stop is asked for, or something needs a person. The position is saved in each case.
/// `on_lock` is called once the state directory is ours.
pub async fn run(first: Assignment, steering: &Steering, on_lock: impl FnOnce()) -> Result<()> {
    let Assignment { settings, live } = first.clone();
    // Since an earlier run in this process has failed, a command or another process may have moved the position.
    live.acknowledged.forget();
    live.forget_positions();
    let directory = Machine.lock_directory(&settings, live.acknowledged.clone())?;
    on_lock();
    let (path, current) = (&settings.state_directory, RefCell::new(first));
    live.errors.lock().last = fault::read(path);
    fault::write(path, None);
    let outcome = tokio::select! {
        outcome = follow_orders(&current, steering, &directory) => outcome,
        never = control::serve(path, || current.borrow().live.clone()) => match never {},
    };
    if let Err(error) = &outcome {
        let code = Some(error.code().to_string());
        fault::write(path, Some(LastError::now(code, error.to_string())));
    }
    outcome
}

async fn follow_orders(
    current: &RefCell<Assignment>,
    steering: &Steering,
    directory: &Saver,
) -> Result<()> {
    let mut lease = None;
    loop {
        let Assignment { settings, live } = current.borrow().clone();
        let (handover, senders) = Handover::new(steering, lease.take());
        let outcome = tokio::select! {
            biased;
            outcome = supervise_until(&Machine, &settings, &live, &handover, directory) => outcome,
            never = handover.relay(&live, senders) => match never {},
            never = monitor(&settings, &live) => match never {},
        };
        // Whoever waits for the order must not take the old state for the new one.
        if steering.is_pending() {
            live.enter(State::Starting);
            live.forget_stalls();
        }
        let Some(order) = steering.take_or_close() else {
            return outcome;
        };
        // The new settings may be the remedy. If they are not, the error comes again.
        if let Err(error) = outcome {
            transient!(error.code(), "{error}; going on with the new settings");
        }
        lease = handover.lease.take().filter(|_| order.keeps_lease);
        host::create_source_directories(&order.next.settings)?;
        current.replace(order.next);
    }
}

/// All that reports on the pipeline.
async fn monitor(settings: &Settings, live: &Live) -> Infallible {
    let (never, ..) = tokio::join!(
        source_probe::keep_probing(settings, live),
        live.sample_rates(),
        progress_bar::show(settings, live),
    );
    never
}
