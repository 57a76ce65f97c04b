//! One session, over as many connections as it takes. A request whose answer is lost is sent again.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::timeout;

use super::interface::{Answer, Change, Client, Connector, Created, Failure, Kind, Node};
use super::{Ensemble, ZooKeeperError, ZooKeeperSettings};

/// Below `STALL_AFTER`, so that a wait for ZooKeeper is never taken for one for the sink.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
/// How long an orderly exit may take. Without one, a successor waits for the session to time out.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

type Result<T> = std::result::Result<T, ZooKeeperError>;

pub struct Session<'a> {
    pub ensemble: Ensemble,
    settings: &'a ZooKeeperSettings,
    connector: Rc<dyn Connector>,
    client: RefCell<Option<Rc<dyn Client>>>,
}

impl<'a> Session<'a> {
    pub fn new(
        ensemble: Ensemble,
        settings: &'a ZooKeeperSettings,
        connector: Rc<dyn Connector>,
    ) -> Self {
        Self {
            ensemble,
            settings,
            connector,
            client: RefCell::default(),
        }
    }

    /// Does nothing if it is open, even if the session has ended since.
    pub async fn open(&self) -> Result<()> {
        if self.client().is_ok() {
            return Ok(());
        }
        let connect = self.connector.connect(&self.ensemble, self.settings);
        let client = match timeout(REQUEST_TIMEOUT, connect).await {
            Ok(Err(Failure::SessionEnded)) | Err(_) => return Err(self.silence()),
            Ok(other) => other.map_err(|failure| self.explain(failure, "/"))?,
        };
        self.client.replace(Some(client));
        Ok(())
    }

    pub async fn close(&self) {
        if let Some(client) = self.client.take() {
            _ = timeout(CLOSE_TIMEOUT, client.close()).await;
        }
    }

    /// Takes out the open session, which another `Session` can go on with.
    pub fn detach(&self) -> Option<Rc<dyn Client>> {
        self.client.take()
    }

    pub fn attach(&self, client: Rc<dyn Client>) {
        self.client.replace(Some(client));
    }

    pub fn id(&self) -> Result<i64> {
        Ok(self.client()?.id())
    }

    pub fn timeout(&self) -> Result<Duration> {
        Ok(self.client()?.timeout())
    }

    fn client(&self) -> Result<Rc<dyn Client>> {
        let client = self.client.borrow().clone();
        client.ok_or_else(|| self.explain(Failure::SessionEnded, "/"))
    }

    fn silence(&self) -> ZooKeeperError {
        ZooKeeperError::Silent(self.ensemble.to_string())
    }

    fn explain(&self, failure: Failure, path: &str) -> ZooKeeperError {
        match failure {
            Failure::ConnectionLost | Failure::SessionEnded => ZooKeeperError::Interrupted(
                format!("the session with ZooKeeper at {} has ended", self.ensemble),
            ),
            Failure::Denied(path) => ZooKeeperError::Denied(path),
            Failure::Other(cause) => ZooKeeperError::Refused {
                path: path.into(),
                cause,
            },
        }
    }

    async fn persist<T>(
        &self,
        path: &str,
        request: impl AsyncFn(&dyn Client) -> Answer<T>,
    ) -> Result<T> {
        let client = self.client()?;
        loop {
            match request(&*client).await {
                Err(Failure::ConnectionLost) => {}
                other => return other.map_err(|failure| self.explain(failure, path)),
            }
        }
    }

    async fn ask<T>(
        &self,
        path: &str,
        request: impl AsyncFn(&dyn Client) -> Answer<T>,
    ) -> Result<T> {
        let answer = timeout(REQUEST_TIMEOUT, self.persist(path, request)).await;
        answer.unwrap_or_else(|_| Err(self.silence()))
    }

    pub async fn read(&self, path: &str) -> Result<Option<Node>> {
        self.ask(path, async |it| it.read(path).await).await
    }

    pub async fn children(&self, path: &str) -> Result<Vec<String>> {
        self.ask(path, async |it| it.children(path).await).await
    }

    /// Leaves a node that exists as it is. Missing parents are made `Open`, and those that exist need no rights.
    pub async fn create(&self, path: &str, data: &[u8], kind: Kind) -> Result<()> {
        while self
            .ask(path, async |it| it.create(path, data, kind).await)
            .await?
            == Created::NoParent
        {
            Box::pin(self.create(parent(path), &[], Kind::Open)).await?;
        }
        Ok(())
    }

    /// As `create`, for an empty node. If it exists, we need no right to create it.
    pub async fn ensure(&self, path: &str, kind: Kind) -> Result<()> {
        match self.read(path).await? {
            Some(_) => Ok(()),
            None => self.create(path, &[], kind).await,
        }
    }

    /// As `Client::commit`. False can also mean that the changes were made, and the answer was lost.
    pub async fn commit(&self, changes: &[Change]) -> Result<bool> {
        let path = changes.first().map_or("/", Change::path);
        self.ask(path, async |it| it.commit(changes).await).await
    }

    /// Waits for as long as the session lasts.
    pub async fn changed(&self, path: &str, seen: Option<&Node>) -> Result<()> {
        self.persist(path, async |it| it.changed(path, seen).await)
            .await
    }

    pub async fn protect(&self, path: &str) -> Result<()> {
        self.ask(path, async |it| it.protect(path).await).await
    }

    /// Fails as writing or creating the node and its parents would, but changes nothing.
    pub async fn try_rights(&self, mut path: &str) -> Result<()> {
        while !self.ask(path, async |it| it.try_rights(path).await).await? {
            path = parent(path);
        }
        Ok(())
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}
