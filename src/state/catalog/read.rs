//! Reads a catalog from its chunks, one chunk at a time.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Cursor, Read};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::tree::{Node, Uses};
use crate::state::encoding::{Chunk, FormatError, damaged, is_chunk_id, join};
use towpath_core::schema::{Catalog, Record, RecordKey};

/// Chunks that come in any order, before it is known which are needed. They are held compressed.
#[derive(Default)]
pub struct Chunks(BTreeMap<String, io::Result<Box<[u8]>>>);

impl Chunks {
    pub fn insert(&mut self, id: &str, bytes: &[u8]) {
        let compressed = zstd::bulk::compress(bytes, 1).map(|it| it[..].into());
        self.0.insert(id.into(), compressed);
    }

    pub fn remove(&mut self, id: &str) {
        self.0.remove(id);
    }

    pub fn get(&self, id: &str) -> Result<Vec<u8>, FormatError> {
        let missing = || damaged(format!("catalog chunk {id} is missing"));
        let compressed = self.0.get(id).ok_or_else(missing)?;
        zstd::decode_all(&**compressed.as_ref().map_err(damaged)?).map_err(damaged)
    }
}

pub(super) struct Reader<'a> {
    fetch: &'a mut dyn FnMut(&str) -> Result<Vec<u8>, FormatError>,
    pub uses: Uses,
    last_key: Option<RecordKey>,
}

impl<'a> Reader<'a> {
    pub fn new(fetch: &'a mut dyn FnMut(&str) -> Result<Vec<u8>, FormatError>) -> Self {
        Self {
            fetch,
            uses: Uses::new(),
            last_key: None,
        }
    }

    /// Earlier releases stored catalogs of any size in this way, so the text is never held whole.
    pub fn document(&mut self, ids: &[String]) -> Result<Catalog, FormatError> {
        let text = Joined {
            chunks: ids.iter().map(|id| self.chunk(id)),
            current: Cursor::default(),
        };
        serde_json::from_reader(BufReader::new(text))
            .map_err(|error| (io::Error::from(error).downcast()).unwrap_or_else(damaged))
    }

    /// Adds the records below this node to `catalog`. A leaf has level 1.
    pub fn node(
        &mut self,
        ids: Vec<String>,
        level: u8,
        catalog: &mut Catalog,
    ) -> Result<Arc<Node>, FormatError> {
        let (mut first, mut children) = (None, Vec::new());
        if level > 1 {
            for ids in self.parse::<Vec<Vec<String>>>(&ids)? {
                children.push(self.node(ids, level - 1, catalog)?);
            }
            first = children.first().map(|child| child.first.clone());
        } else {
            for record in self.parse::<Vec<Record>>(&ids)? {
                let key = record.key();
                if self
                    .last_key
                    .replace(key.clone())
                    .is_some_and(|it| it >= key)
                {
                    return Err(damaged("the catalog's records are out of order"));
                }
                first.get_or_insert(key);
                catalog.restore(record);
            }
        }
        Ok(Arc::new(Node {
            first: first.ok_or_else(|| damaged("a catalog chunk is empty"))?,
            ids,
            children,
        }))
    }

    fn parse<T: DeserializeOwned>(&mut self, ids: &[String]) -> Result<T, FormatError> {
        let chunks: Result<Vec<_>, _> = ids.iter().map(|id| self.chunk(id)).collect();
        serde_json::from_slice(&chunks?.concat()).map_err(damaged)
    }

    fn chunk(&mut self, id: &str) -> Result<Vec<u8>, FormatError> {
        if !is_chunk_id(id) {
            return Err(damaged("a catalog chunk's id is malformed"));
        }
        *self.uses.entry(id.into()).or_default() += 1;
        let (id, bytes) = (id.into(), (self.fetch)(id)?);
        join(&[Chunk { id, bytes }])
    }
}

struct Joined<I> {
    chunks: I,
    current: Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = Result<Vec<u8>, FormatError>>> Read for Joined<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64
            && let Some(chunk) = self.chunks.next()
        {
            self.current = Cursor::new(chunk.map_err(io::Error::other)?);
        }
        self.current.read(buffer)
    }
}
