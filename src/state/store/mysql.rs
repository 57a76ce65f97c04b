//! The state table on a real target.

use std::cell::Cell;
use std::rc::Rc;

use async_trait::async_trait;

use super::SinkState;
use crate::error::Result;
use crate::sink::SinkError;
use crate::sink::mysql::{self, IdleSession, Takeover};
use crate::state::election::TargetLock;
use crate::state::{Acknowledged, Checkpoint, Progress};
use crate::threads::unblock;

pub struct TargetSession<'a> {
    lock: Rc<TargetLock<'a>>,
    session: Cell<Option<IdleSession>>,
}

impl<'a> TargetSession<'a> {
    pub fn new(lock: Rc<TargetLock<'a>>) -> Self {
        let session = Cell::new(None);
        Self { lock, session }
    }

    /// The session in which `open` has read the checkpoint.
    pub fn take_session(&self) -> Result<IdleSession, SinkError> {
        self.session.take().ok_or(SinkError::NoSession)
    }

    fn keep_session(&self, session: Takeover) -> Result<()> {
        let idle = IdleSession::new(session).map_err(SinkError::no_resources)?;
        self.session.set(Some(idle));
        Ok(())
    }
}

#[async_trait(?Send)]
impl SinkState for TargetSession<'_> {
    fn name(&self) -> String {
        format!("{} on the target", self.lock.target.state_table())
    }

    async fn open(&self, _: Acknowledged) -> Result<Option<Checkpoint>> {
        let (link, pipeline) = (self.lock.take_session()?, self.lock.pipeline.to_owned());
        let session = unblock(move || Takeover::open(link, &pipeline)).await?;
        let committed = session.committed().cloned();
        self.keep_session(session).map(|()| committed)
    }

    async fn commit(&self, checkpoint: Checkpoint) -> Result<()> {
        let idle = self.take_session()?;
        let save = move || {
            let mut session = idle.resume()?;
            session.save(&checkpoint).map(|()| session)
        };
        self.keep_session(unblock(save).await?)
    }

    async fn read(&self) -> Result<Option<Progress>> {
        let saved = mysql::peek(self.lock.target, self.lock.pipeline).await?;
        Ok(saved.map(|saved| saved.progress))
    }
}
