//! Reads a pipeline's nodes, and creates those that an election needs.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::canal::{ClientNodes, Clients, USUAL_CLIENT};
use super::head::Head;
use crate::state::catalog::{Chunks, StoredCatalog};
use crate::state::encoding::{self, Chunk, FormatError, Stored};
use crate::state::{Checkpoint, Progress};
use crate::zookeeper::{
    Connector, Ensemble, Kind, Paths, Session, ZooKeeperError, ZooKeeperSettings,
};

type Result<T> = std::result::Result<T, ZooKeeperError>;

pub struct Nodes<'a> {
    pub session: Session<'a>,
    pub paths: Paths,
}

pub struct Snapshot {
    pub head: Head,
    /// Of the head's node, if it exists.
    pub version: Option<i32>,
    pub clients: Clients,
}

impl<'a> Nodes<'a> {
    pub fn new(
        ensemble: Ensemble,
        name: &str,
        settings: &'a ZooKeeperSettings,
        connector: Rc<dyn Connector>,
    ) -> Self {
        Self {
            paths: Paths::new(&ensemble.chroot, name),
            session: Session::new(ensemble, settings, connector),
        }
    }

    /// For messages.
    pub fn name(&self) -> String {
        format!("ZooKeeper at {}", self.session.ensemble)
    }

    pub(super) fn unreadable(&self, cause: FormatError) -> ZooKeeperError {
        ZooKeeperError::Unreadable {
            path: self.paths.head(),
            cause: cause.to_string(),
        }
    }

    pub(super) fn encode(&self, head: &mut Head) -> Result<Vec<u8>> {
        head.encode()
            .map_err(|error| self.unreadable(encoding::damaged(error)))
    }

    /// The head comes before Canal's nodes. So if those exist without it, a Canal has made them.
    pub async fn prepare(&self) -> Result<()> {
        let Self { session, paths } = self;
        session.open().await?;
        if let (mut head, None) = self.head().await? {
            session.ensure(&paths.own(), Kind::Private).await?;
            session.ensure(&paths.chunks(), Kind::Private).await?;
            (session.create(&paths.head(), &self.encode(&mut head)?, Kind::Private)).await?;
        }
        session.ensure(&paths.cluster(), Kind::Open).await
    }

    /// Whether no one leads, or only a session that is about to expire. It needs no login.
    pub async fn is_vacant(&self) -> Result<bool> {
        let (session, path) = (&self.session, self.paths.running());
        session.open().await?;
        let Some(node) = session.read(&path).await? else {
            return Ok(true);
        };
        // ZooKeeper ends a session at its next tick, and grants no timeout below two ticks.
        let expiry = session.timeout()? * 3 / 2;
        let change = tokio::time::timeout(expiry, session.changed(&path, Some(&node))).await;
        change.unwrap_or(Ok(()))?;
        Ok(session.read(&path).await?.is_none())
    }

    /// One node of each kind that an instance with this address writes.
    pub fn written_by(&self, address: &str) -> [String; 5] {
        let paths = &self.paths;
        let listing = format!("{}/{address}", paths.cluster());
        [
            paths.head(),
            paths.chunk("new"),
            paths.running(),
            listing,
            paths.cursor(USUAL_CLIENT),
        ]
    }

    /// If its node is missing, this is the head to begin with.
    async fn head(&self) -> Result<(Head, Option<i32>)> {
        if let Some(node) = self.session.read(&self.paths.head()).await? {
            let head = Head::decode(&node.data).map_err(|cause| self.unreadable(cause))?;
            return Ok((head, Some(node.version)));
        }
        let children = self.session.children(&self.paths.destination).await?;
        let mut head = Head::default();
        head.follows_canal = children
            .iter()
            .any(|name| name == "cluster" || name == "running");
        Ok((head, None))
    }

    pub(super) async fn snapshot(&self) -> Result<Snapshot> {
        let Self { session, paths } = self;
        let ((head, version), mut clients) = (self.head().await?, Clients::default());
        let children = session.children(&paths.destination).await?;
        for id in children.iter().filter_map(|name| name.parse().ok()) {
            let cursor = session.read(&paths.cursor(id)).await?.map(|node| node.data);
            let filter = session.read(&paths.filter(id)).await?.map(|node| node.data);
            clients.0.insert(id, ClientNodes { cursor, filter });
        }
        Ok(Snapshot {
            head,
            version,
            clients,
        })
    }

    /// Fences no one. If a leader writes between the reads, they are repeated before its next write.
    pub(super) async fn peek(&self) -> Result<(Snapshot, Option<Progress>)> {
        self.session.open().await?;
        let mut snapshot = self.snapshot().await?;
        if self.head().await?.1 != snapshot.version {
            snapshot = self.snapshot().await?;
        }
        let stored = self.stored(&snapshot).await?;
        Ok((snapshot, stored.map(|stored| stored.progress)))
    }

    async fn stored(&self, snapshot: &Snapshot) -> Result<Option<Stored>> {
        let Head {
            checkpoint, parts, ..
        } = &snapshot.head;
        let stored = match checkpoint {
            Some(inline) => Stored::decode(inline.get().as_bytes()),
            None if parts.is_empty() => return Ok(None),
            None => encoding::join(&self.chunks(parts, snapshot).await?)
                .and_then(|it| Stored::decode(&it)),
        };
        stored.map(Some).map_err(|cause| self.unreadable(cause))
    }

    pub(super) async fn checkpoint(
        &self,
        snapshot: &Snapshot,
    ) -> Result<Option<(Checkpoint, StoredCatalog)>> {
        let Some(stored) = self.stored(snapshot).await? else {
            return Ok(None);
        };
        let mut chunks = Chunks::default();
        for id in self.chunk_ids().await? {
            if let Some(node) = self.session.read(&self.paths.chunk(&id)).await? {
                chunks.insert(&id, &node.data);
            }
        }
        match StoredCatalog::read(stored, |id| chunks.get(id)) {
            Ok(read) => Ok(Some(read)),
            Err(cause) => Err(self.unless_replaced(cause, snapshot).await?),
        }
    }

    pub(super) async fn chunk_ids(&self) -> Result<BTreeSet<String>> {
        let names = self.session.children(&self.paths.chunks()).await?;
        Ok((names.into_iter().filter(|id| encoding::is_chunk_id(id))).collect())
    }

    async fn chunks(&self, ids: &[String], snapshot: &Snapshot) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        for id in ids {
            match self.session.read(&self.paths.chunk(id)).await? {
                Some(node) => chunks.push(Chunk {
                    id: id.clone(),
                    bytes: node.data,
                }),
                None => {
                    let cause = encoding::damaged(format!("chunk {id} is missing"));
                    return Err(self.unless_replaced(cause, snapshot).await?);
                }
            }
        }
        Ok(chunks)
    }

    /// A chunk can be missing because the snapshot is out of date, and that is no damage.
    async fn unless_replaced(
        &self,
        cause: FormatError,
        snapshot: &Snapshot,
    ) -> Result<ZooKeeperError> {
        if self.head().await?.1 == snapshot.version {
            return Ok(self.unreadable(cause));
        }
        let cause = "another instance replaced the checkpoint while it was being read";
        Ok(ZooKeeperError::Interrupted(cause.into()))
    }
}
