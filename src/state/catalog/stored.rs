//! What a store holds of a catalog, and what it must write and remove to hold another.

use std::io;
use std::sync::Arc;

use imbl::ordmap::DiffItem;

use super::read::Reader;
use super::tree::{Node, Uses, Writer};
use crate::state::encoding::{Chunk, FormatError, Stored};
use crate::state::{Checkpoint, Progress};
use towpath_core::schema::{Catalog, RecordKey};

/// Up to this many databases and tables, a catalog is one document, which a person or an earlier release can read.
pub(super) const LARGEST_DOCUMENT: usize = 128;

/// The default is that of an empty store. A clone is cheap.
#[derive(Clone, Default)]
pub struct StoredCatalog {
    catalog: Option<Arc<Catalog>>,
    /// The chunks of the document, or of the tree's root.
    ids: Vec<String>,
    /// With the number of its levels.
    tree: Option<(Arc<Node>, u8)>,
    uses: Uses,
}

impl StoredCatalog {
    /// `fetch` gives the chunk with an id.
    pub fn read(
        stored: Stored,
        mut fetch: impl FnMut(&str) -> Result<Vec<u8>, FormatError>,
    ) -> Result<(Checkpoint, Self), FormatError> {
        let (mut reader, ids) = (Reader::new(&mut fetch), stored.catalog);
        let (mut catalog, mut tree) = (Catalog::new(0), None);
        match stored.catalog_levels {
            0 => catalog = reader.document(&ids)?,
            levels => tree = Some((reader.node(ids.clone(), levels, &mut catalog)?, levels)),
        }
        let (progress, catalog) = (stored.progress, Arc::new(catalog));
        let own = Self {
            catalog: Some(catalog.clone()),
            ids,
            tree,
            uses: reader.uses,
        };
        Ok((Checkpoint { progress, catalog }, own))
    }

    /// The stored form of `catalog`. `write` gets each of its chunks that `self` lacks.
    pub fn updated(
        &self,
        catalog: &Arc<Catalog>,
        mut write: impl FnMut(Chunk) -> io::Result<()>,
    ) -> io::Result<Self> {
        let (updated, encoded_bytes) = self.encode(catalog, &mut write)?;
        if encoded_bytes > 0 {
            tracing::debug!("encoded {encoded_bytes} bytes of the catalog");
        }
        Ok(updated)
    }

    /// Also returns how many bytes it has encoded.
    pub(super) fn encode(
        &self,
        catalog: &Arc<Catalog>,
        write: &mut dyn FnMut(Chunk) -> io::Result<()>,
    ) -> io::Result<(Self, usize)> {
        let is_large = catalog.size() > LARGEST_DOCUMENT;
        let earlier = (self.catalog.as_ref()).filter(|_| is_large == self.tree.is_some());
        if earlier.is_some_and(|it| Arc::ptr_eq(it, catalog)) {
            return Ok((self.clone(), 0));
        }
        let mut writer = Writer {
            catalog,
            stored: &self.uses,
            uses: Uses::new(),
            write,
            encoded_bytes: 0,
        };
        let (ids, tree) = if is_large {
            let lowest = RecordKey::default();
            let (mut nodes, mut levels) = match earlier.zip(self.tree.as_ref()) {
                Some((earlier, (root, levels))) => {
                    writer.uses = self.uses.clone();
                    let changed = catalog.records_changed_since(earlier);
                    (writer.replace(root, (&lowest, None), &changed)?, *levels)
                }
                None => (writer.leaves(&lowest, None)?, 1),
            };
            while nodes.len() > 1 {
                (nodes, levels) = (writer.parents(nodes)?, levels + 1);
            }
            let root = nodes.pop().expect("every catalog has a record");
            (root.ids.clone(), Some((root, levels)))
        } else {
            (writer.text(catalog)?, None)
        };
        let updated = Self {
            catalog: Some(catalog.clone()),
            ids,
            tree,
            uses: writer.uses,
        };
        Ok((updated, writer.encoded_bytes))
    }

    /// The checkpoint that names this catalog.
    pub fn with(&self, progress: &Progress) -> Stored {
        Stored {
            progress: progress.clone(),
            catalog: self.ids.clone(),
            catalog_levels: self.tree.as_ref().map_or(0, |(_, levels)| *levels),
        }
    }

    pub fn uses(&self, id: &str) -> bool {
        self.uses.contains_key(id)
    }

    pub fn chunk_ids(&self) -> impl Iterator<Item = &String> {
        self.uses.keys()
    }

    /// The chunks that `later` no longer uses. What the two share is not visited.
    pub fn unused_by<'a>(&'a self, later: &'a Self) -> impl Iterator<Item = &'a String> {
        self.uses.diff(&later.uses).filter_map(|item| match item {
            DiffItem::Remove(id, _) => Some(id),
            DiffItem::Add(..) | DiffItem::Update { .. } => None,
        })
    }
}
