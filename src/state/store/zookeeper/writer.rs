//! One session's writes of the checkpoint.
//!
//! A new leader first puts its session's id into the head. Each write replaces the head at the version that was last
//! seen, in one request with Canal's nodes and with the removal of unused chunks. If that fails or its outcome is unknown,
//! the head is read again, and the writer goes on only if it is still named there. So no earlier leader changes anything.
//!
//! New nodes are made before that request, without the fence. They do no harm: a chunk is named by its hash, and Canal's
//! nodes begin empty.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::nodes::{Nodes, Snapshot};
use crate::state::Checkpoint;
use crate::state::catalog::StoredCatalog;
use crate::state::encoding;
use crate::zookeeper::{Change, Kind, ZooKeeperError};

/// Two are needed if an answer is lost, or if someone has deleted one of Canal's nodes.
const MAX_ATTEMPTS: usize = 5;
/// Keeps a request small. The rest go with later ones.
const MAX_REMOVALS: usize = 200;

type Result<T> = std::result::Result<T, ZooKeeperError>;

struct View {
    snapshot: Snapshot,
    chunks: BTreeSet<String>,
    /// All of its chunks are among `chunks`.
    catalog: StoredCatalog,
    /// Those of `chunks` that may no longer be used.
    doubtful: BTreeSet<String>,
}

pub struct Writer {
    /// `None` from the start of a write until it is known to be done.
    view: Option<View>,
    /// What was last read or written.
    stored: Option<(Checkpoint, StoredCatalog)>,
}

fn fenced(nodes: &Nodes<'_>) -> ZooKeeperError {
    let path = nodes.paths.head();
    ZooKeeperError::Interrupted(format!(
        "another instance has taken {path} over, or it was deleted"
    ))
}

impl Writer {
    /// Shuts out every earlier writer, and then reads.
    pub async fn fence(nodes: &Nodes<'_>) -> Result<(Self, Snapshot)> {
        let Nodes { session, paths } = nodes;
        for _ in 0..MAX_ATTEMPTS {
            let mut snapshot = nodes.snapshot().await?;
            if snapshot.head.writer == session.id()? {
                let stored = nodes.checkpoint(&snapshot).await?;
                return Ok((Self { view: None, stored }, snapshot));
            }
            snapshot.head.writer = session.id()?;
            let head = nodes.encode(&mut snapshot.head)?;
            let version = snapshot.version.ok_or_else(|| fenced(nodes))?;
            (session.commit(&[Change::Set(paths.head(), head, Some(version))])).await?;
            // The nodes may be older than the login.
            for path in [paths.own(), paths.head(), paths.chunks()] {
                session.protect(&path).await?;
            }
            for id in session.children(&paths.chunks()).await? {
                session.protect(&paths.chunk(&id)).await?;
            }
        }
        Err(fenced(nodes))
    }

    pub fn stored(&self) -> Option<&Checkpoint> {
        self.stored.as_ref().map(|(checkpoint, _)| checkpoint)
    }

    /// With `mirrors`, Canal's nodes move too. After a failure, ZooKeeper holds the old checkpoint or the new one.
    pub async fn commit(
        &mut self,
        nodes: &Nodes<'_>,
        checkpoint: &Checkpoint,
        mirrors: bool,
    ) -> Result<()> {
        let is_same = |it: &Checkpoint| {
            it.progress == checkpoint.progress && Arc::ptr_eq(&it.catalog, &checkpoint.catalog)
        };
        if self.view.is_some() && self.stored().is_some_and(is_same) {
            return Ok(());
        }
        for _ in 0..MAX_ATTEMPTS {
            let mut view = match self.view.take() {
                Some(view) => view,
                None => View::read(nodes, self.stored.as_ref().map(|(_, it)| it)).await?,
            };
            view.store_chunks(nodes, checkpoint).await?;
            let mut changes = Vec::new();
            if mirrors {
                changes = self.mirror(nodes, &mut view.snapshot, checkpoint).await?;
            }
            if view.commit(nodes, changes).await? {
                let catalog = view.catalog.clone();
                (self.view, self.stored) = (Some(view), Some((checkpoint.clone(), catalog)));
                return Ok(());
            }
        }
        let path = &nodes.paths.destination;
        Err(ZooKeeperError::Interrupted(format!(
            "someone else keeps changing the nodes under {path}"
        )))
    }

    /// Returns the changes to Canal's nodes, and creates those nodes that they need.
    async fn mirror(
        &self,
        nodes: &Nodes<'_>,
        snapshot: &mut Snapshot,
        checkpoint: &Checkpoint,
    ) -> Result<Vec<Change>> {
        let Nodes { session, paths } = nodes;
        let (before, last) = (
            snapshot.clients.clone(),
            self.stored().map(|it| &it.progress),
        );
        let changes = snapshot.clients.mirror(&checkpoint.progress, last, paths);
        snapshot.head.cursors = snapshot.clients.hashes();
        for (id, now) in &snapshot.clients.0 {
            let before = before.0.get(id).cloned().unwrap_or_default();
            if before.cursor.is_none() && now.cursor.is_some() {
                session.create(&paths.cursor(*id), &[], Kind::Open).await?;
            }
            if before.filter.is_none() && now.filter.is_some() {
                session.create(&paths.filter(*id), &[], Kind::Open).await?;
            }
        }
        Ok(changes)
    }
}

impl View {
    async fn read(nodes: &Nodes<'_>, last: Option<&StoredCatalog>) -> Result<Self> {
        let snapshot = nodes.snapshot().await?;
        if snapshot.head.writer != nodes.session.id()? {
            return Err(fenced(nodes));
        }
        let chunks = nodes.chunk_ids().await?;
        // A write whose answer was lost may have removed some.
        let whole = last.filter(|it| it.chunk_ids().all(|id| chunks.contains(id)));
        Ok(Self {
            snapshot,
            catalog: whole.cloned().unwrap_or_default(),
            doubtful: chunks.clone(),
            chunks,
        })
    }

    /// Puts the checkpoint into the head, and creates the chunks that it needs.
    async fn store_chunks(&mut self, nodes: &Nodes<'_>, checkpoint: &Checkpoint) -> Result<()> {
        let (head, mut chunks) = (&mut self.snapshot.head, Vec::new());
        self.doubtful.extend(head.parts.iter().cloned());
        let mut encode = || -> std::io::Result<_> {
            let catalog = self.catalog.updated(&checkpoint.catalog, |chunk| {
                chunks.push(chunk);
                Ok(())
            })?;
            chunks.extend(head.hold(&catalog.with(&checkpoint.progress).encode()?)?);
            Ok(catalog)
        };
        let catalog = encode().map_err(|error| nodes.unreadable(encoding::damaged(error)))?;
        (self.doubtful).extend(self.catalog.unused_by(&catalog).cloned());
        self.catalog = catalog;
        for chunk in chunks {
            if self.chunks.insert(chunk.id.clone()) {
                let path = nodes.paths.chunk(&chunk.id);
                (nodes.session.create(&path, &chunk.bytes, Kind::Private)).await?;
            }
        }
        Ok(())
    }

    /// Writes the head together with `changes`. Unless this returns true, the view is of no further use.
    async fn commit(&mut self, nodes: &Nodes<'_>, mut changes: Vec<Change>) -> Result<bool> {
        let Snapshot { head, version, .. } = &mut self.snapshot;
        changes.insert(
            0,
            Change::Set(nodes.paths.head(), nodes.encode(head)?, *version),
        );
        *version = version.map(|version| version.wrapping_add(1));
        (self.doubtful).retain(|id| !self.catalog.uses(id) && !head.parts.contains(id));
        let unused = self.doubtful.extract_if(.., |_| true).take(MAX_REMOVALS);
        let unused = unused.filter(|id| self.chunks.remove(id));
        changes.extend(unused.map(|id| Change::Delete(nodes.paths.chunk(&id))));
        nodes.session.commit(&changes).await
    }
}
