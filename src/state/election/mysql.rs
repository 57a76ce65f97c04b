//! The leader is the instance whose session holds a named lock (`GET_LOCK`) on the target.
//!
//! The same session applies the rows and the checkpoint. The lock is lost only with the session, which fences a former
//! leader, and which the sink reports as a lost connection.
//!
//! So a reload frees the lock for a moment. Another session then holds a second lock, the reservation, and a standby that
//! wins the first gives it back.

use std::cell::Cell;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Election, HeldLease};
use crate::error::{PipelineError, Result};
use crate::sink::SinkError;
use crate::sink::mysql::{Link, TargetError, TargetSettings};
use crate::threads::unblock;

pub struct TargetLock<'a> {
    pub target: &'a TargetSettings,
    pub pipeline: &'a str,
    session: Cell<Option<Link>>,
    /// The session that holds the reservation, until the first attempt to lead.
    reservation: Cell<Option<Link>>,
}

impl<'a> TargetLock<'a> {
    pub fn new(target: &'a TargetSettings, pipeline: &'a str) -> Self {
        Self {
            target,
            pipeline,
            session: Cell::new(None),
            reservation: Cell::new(None),
        }
    }

    /// The session that has won the lock.
    pub fn take_session(&self) -> Result<Link, SinkError> {
        self.session.take().ok_or(SinkError::NoSession)
    }
}

#[async_trait(?Send)]
impl Election for TargetLock<'_> {
    fn allows_standbys(&self) -> bool {
        true
    }

    async fn try_acquire(&self) -> Result<bool> {
        let (waiting, pipeline) = (self.session.take(), self.pipeline.to_owned());
        let target = Arc::new(self.target.clone());
        let reservation = self.reservation.take();
        let (link, has_lock) = unblock(move || {
            let mut link = waiting.map_or_else(|| Link::open(target), Ok)?;
            let has_lock = link.try_lock(&pipeline, reservation.is_some())?;
            drop(reservation);
            Ok::<_, TargetError>((link, has_lock))
        })
        .await?;
        self.session.set(Some(link));
        Ok(has_lock)
    }

    async fn acquire(&self) -> Result<()> {
        // Each attempt waits for a moment on the server.
        while !self.try_acquire().await? {}
        Ok(())
    }

    async fn confirm(&self) -> Result<()> {
        Ok(())
    }

    async fn lost(&self) -> PipelineError {
        std::future::pending().await
    }

    async fn resign(&self) {
        self.session.set(None);
    }

    async fn reserve(&self) -> Option<HeldLease> {
        let (target, pipeline) = (Arc::new(self.target.clone()), self.pipeline.to_owned());
        let reserve = move || {
            let mut link = Link::open(target).ok()?;
            link.try_reserve(&pipeline).ok()?.then_some(link)
        };
        Some(Box::new(unblock(reserve).await?))
    }

    fn attach(&self, lease: HeldLease) {
        self.reservation
            .set(lease.downcast().ok().map(|link| *link));
    }
}
