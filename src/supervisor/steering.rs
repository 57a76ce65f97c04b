//! How a process tells a pipeline's thread to stop, or to go on with other settings.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::backend::Backend;
use crate::monitor::{Live, State};
use crate::settings::Settings;
use crate::shutdown::Shutdown;
use crate::state::election::{Election, HeldLease};

/// After this, new settings go ahead without a reservation, and a standby may take over.
const RESERVE_TIMEOUT: Duration = Duration::from_secs(10);

/// What a pipeline runs with. The `live` state is replaced only if the sources of a merge change.
#[derive(Clone)]
pub struct Assignment {
    pub settings: Arc<Settings>,
    pub live: Arc<Live>,
}

#[derive(Clone)]
pub struct Order {
    pub next: Assignment,
    /// False if the election must connect again, because its own settings have changed.
    pub keeps_lease: bool,
    /// Whether to wait for the sink only as long as a stop does. Otherwise nothing is ever sent twice.
    pub is_urgent: bool,
}

#[derive(Default)]
struct Orders {
    pending: Option<Order>,
    /// The pipeline is stopping or has stopped, and takes no more orders.
    is_closed: bool,
}

#[derive(Default)]
pub struct Steering(watch::Sender<Orders>);

impl Steering {
    pub fn stop(&self) {
        self.0.send_replace(Orders {
            pending: None,
            is_closed: true,
        });
    }

    /// For a new thread, after the earlier one has ended.
    pub fn reopen(&self) {
        self.0.send_replace(Orders::default());
    }

    /// Replaces an order that still waits. Returns false if the pipeline has ended, or is about to.
    pub fn order(&self, mut order: Order) -> bool {
        self.0.send_if_modified(|orders| {
            if let Some(earlier) = &orders.pending {
                order.keeps_lease &= earlier.keeps_lease;
                order.is_urgent |= earlier.is_urgent;
            }
            orders.pending = Some(order).filter(|_| !orders.is_closed);
            !orders.is_closed
        })
    }

    pub fn is_pending(&self) -> bool {
        self.0.borrow().pending.is_some()
    }

    /// If there is no order, the pipeline ends, and no later one is accepted.
    pub(super) fn take_or_close(&self) -> Option<Order> {
        let mut taken = None;
        self.0.send_modify(|orders| {
            taken = orders.pending.take();
            orders.is_closed |= taken.is_none();
        });
        taken
    }

    async fn wait_for(&self, condition: impl FnMut(&Orders) -> bool) {
        _ = self.0.subscribe().wait_for(condition).await;
    }

    fn next_with_lease(&self) -> Option<Arc<Settings>> {
        let orders = self.0.borrow();
        let order = orders.pending.as_ref().filter(|it| it.keeps_lease)?;
        Some(order.next.settings.clone())
    }
}

/// How the work with one assignment ends, and what it passes on to the next.
pub(super) struct Handover<'a> {
    /// Ends the stream at a transaction boundary.
    pub interruption: Shutdown,
    /// Also limits the wait for the sink.
    pub deadline: Shutdown,
    /// The first term takes it, and the last may leave one.
    pub lease: Cell<Option<HeldLease>>,
    steering: Option<&'a Steering>,
}

impl<'a> Handover<'a> {
    /// For a pipeline whose settings never change.
    pub fn none(shutdown: &Shutdown) -> Self {
        Self {
            interruption: shutdown.clone(),
            deadline: shutdown.clone(),
            lease: Cell::new(None),
            steering: None,
        }
    }

    /// Also returns the senders for `relay`.
    pub fn new(
        steering: &'a Steering,
        lease: Option<HeldLease>,
    ) -> (Self, [watch::Sender<bool>; 2]) {
        let senders = [false; 2].map(watch::Sender::new);
        let [interruption, deadline] = senders.each_ref().map(|it| Shutdown(it.subscribe()));
        let handover = Self {
            interruption,
            deadline,
            lease: Cell::new(lease),
            steering: Some(steering),
        };
        (handover, senders)
    }

    pub fn is_pending(&self) -> bool {
        self.steering.is_some_and(Steering::is_pending)
    }

    /// Takes the lease out of an election that is about to end, if the next settings can use it.
    pub fn keep_lease_of(&self, election: &dyn Election) {
        if self.steering.and_then(Steering::next_with_lease).is_some()
            && let Some(lease) = election.detach()
        {
            self.lease.set(Some(lease));
        }
    }

    /// Turns the orders into the interruption and the deadline.
    pub async fn relay(
        &self,
        live: &Live,
        [interrupt, hurry]: [watch::Sender<bool>; 2],
    ) -> Infallible {
        if let Some(steering) = self.steering {
            (steering.wait_for(|it| it.is_closed || it.pending.is_some())).await;
            // An instance that cannot read would keep every other one out with its reservation.
            let leads = matches!(
                live.state(),
                State::Streaming | State::Stalled | State::Pausing | State::Paused
            );
            if let Some(next) = steering.next_with_lease().filter(|_| leads)
                && let Some(reservation) = reserve(&next).await
            {
                self.lease.set(Some(reservation));
            }
            interrupt.send_replace(true);
            let is_urgent =
                |it: &Orders| it.is_closed || it.pending.as_ref().is_some_and(|it| it.is_urgent);
            steering.wait_for(is_urgent).await;
            hurry.send_replace(true);
        }
        std::future::pending().await
    }
}

/// It uses the new settings, because the old password may no longer work.
async fn reserve(next: &Settings) -> Option<HeldLease> {
    let election = Backend::new(next).election;
    (tokio::time::timeout(RESERVE_TIMEOUT, election.reserve()).await).unwrap_or(None)
}
