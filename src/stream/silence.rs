//! Notices a dump on which nothing arrives, although the server owes a heartbeat each second.
//!
//! The socket's own timeout is not enough: it starts again whenever the reader turns to a backfill or a command.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::error_code::ErrorCode;
use crate::monitor::{STALL_AFTER, Side, Stalls};
use crate::mysql::Address;
use crate::source::SourceError;

const LIMIT: Duration = Duration::from_secs(20);

pub struct Silence<'a> {
    stalls: &'a Stalls,
    address: &'a Address,
    opened: Instant,
    heard: Instant,
    /// Since when the reader has waited in vain. It is later than `heard` if the sink has kept the reader busy.
    since: Option<Instant>,
    is_reported: bool,
}

impl<'a> Silence<'a> {
    pub fn new(stalls: &'a Stalls, address: &'a Address) -> Self {
        let now = Instant::now();
        Self {
            stalls,
            address,
            opened: now,
            heard: now,
            since: None,
            is_reported: false,
        }
    }

    /// Call this when something has arrived. Returns the time.
    pub fn end(&mut self) -> Instant {
        (self.heard, self.since, self.is_reported) = (Instant::now(), None, false);
        self.heard
    }

    pub fn has_begun(&self) -> bool {
        self.since.is_some()
    }

    /// Within a large transaction, this is the only sign that a new connection works.
    pub fn has_worked_for_long(&self) -> bool {
        !self.has_begun() && self.heard >= self.opened + STALL_AFTER
    }

    /// Returns once the connection must be given up. It is safe to cancel.
    pub async fn lasts(&mut self) -> SourceError {
        let since = *self.since.get_or_insert_with(Instant::now);
        if !self.is_reported {
            sleep_until(since + STALL_AFTER).await;
            self.is_reported = true;
            self.stalls.begin(Side::Source, since);
            let (address, seconds) = (self.address, STALL_AFTER.as_secs());
            crate::logging::transient!(
                ErrorCode::ServerUnreachable,
                "{address} has sent nothing for {seconds} s; still waiting"
            );
        }
        sleep_until(since + LIMIT).await;
        SourceError::interrupted("the server was silent for 20 s")
    }
}
