//! The stored form of a checkpoint: versioned JSON that names its catalog's chunks by their hashes.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Backfill, Progress};
use crate::error_code::{Coded, ErrorCode};
use towpath_core::model::sql::hex_digits;

/// Version 2 only adds members. A release that reads version 1 would drop them, and then reuse numbers or show hidden columns.
const DOCUMENT_VERSION: u64 = 2;
/// Version 3 may have its catalog in a tree, and a search that is put off. It is written only with one of them.
const TREE_VERSION: u64 = 3;
/// Version 4 may have a copy with a condition, or a table that a copy of all leaves out. It is written only with one of them.
const VERSION: u64 = 4;
/// Far more than any number of tables needs.
const MAX_CATALOG_LEVELS: u8 = 16;
/// The upper bound keeps a chunk within one Kafka record, and one ZooKeeper node.
const CHUNK_BYTES: std::ops::Range<usize> = 128 << 10..768 << 10;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum FormatError {
    #[error(
        "has format version {found}, and this towpath reads up to {known}; run the newer towpath that wrote it"
    )]
    Newer { found: u64, known: u64 },
    #[error(
        "is damaged ({0}); restore it from a backup, or move the pipeline's whole state away and choose a start with --from, which can skip or repeat changes"
    )]
    Damaged(String),
}

impl FormatError {
    /// Accepts each version up to the newest that is `known`.
    pub fn check_version(found: Option<u64>, known: u64) -> Result<(), Self> {
        match found {
            None | Some(0) => Err(damaged("it has no version")),
            Some(found) if found > known => Err(Self::Newer { found, known }),
            Some(_) => Ok(()),
        }
    }
}

pub fn damaged(cause: impl ToString) -> FormatError {
    FormatError::Damaged(cause.to_string())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stored {
    #[serde(flatten)]
    pub progress: Progress,
    /// Chunk ids, in order.
    pub catalog: Vec<String>,
    /// Of the tree whose root those chunks hold, or 0 if they hold the whole catalog.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub catalog_levels: u8,
}

fn is_zero(number: &u8) -> bool {
    *number == 0
}

impl Stored {
    pub fn encode(&self) -> serde_json::Result<Vec<u8>> {
        let mut json = serde_json::to_value(self)?;
        json["version"] = match (self.catalog_levels, &self.progress.deferred_search) {
            _ if self.progress.backfills().any(Backfill::is_restricted) => VERSION.into(),
            (0, None) => DOCUMENT_VERSION.into(),
            _ => TREE_VERSION.into(),
        };
        json["checksum"] = checksum(&mut json).into();
        serde_json::to_vec_pretty(&json)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let mut json: Value = serde_json::from_slice(bytes).map_err(damaged)?;
        FormatError::check_version(json["version"].as_u64(), VERSION)?;
        let stated = json
            .as_object_mut()
            .and_then(|members| members.remove("checksum"));
        if stated != Some(checksum(&mut json).into()) {
            return Err(damaged("its checksum does not match"));
        }
        let stored: Self = serde_json::from_value(json).map_err(damaged)?;
        if !stored.catalog.iter().all(|id| is_chunk_id(id)) {
            return Err(damaged("a catalog chunk's id is malformed"));
        }
        if stored.catalog_levels > MAX_CATALOG_LEVELS {
            return Err(damaged("its catalog has too many levels"));
        }
        Ok(stored)
    }
}

/// It covers the content and not the white space, so that reformatting the file does no harm.
fn checksum(json: &mut Value) -> u32 {
    json.sort_all_objects();
    crc32fast::hash(json.to_string().as_bytes())
}

pub struct Chunk {
    pub id: String,
    pub bytes: Vec<u8>,
}

pub fn chunk_id(bytes: &[u8]) -> String {
    hex_digits(&Sha256::digest(bytes)[..16])
}

pub fn is_chunk_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The cuts depend on the content and not on fixed offsets, so that one changed table leaves the other chunks as they were.
pub fn split(mut rest: &[u8]) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    while !rest.is_empty() {
        let longest = rest.len().min(CHUNK_BYTES.end);
        let mut hash = 0u64;
        let cut = (CHUNK_BYTES.start..longest).find(|at| {
            hash =
                (hash << 1).wrapping_add(u64::from(rest[*at]).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            hash >> 48 == 0
        });
        let bytes;
        (bytes, rest) = rest.split_at(cut.unwrap_or(longest));
        chunks.push(Chunk {
            id: chunk_id(bytes),
            bytes: bytes.to_vec(),
        });
    }
    chunks
}

pub fn join(chunks: &[Chunk]) -> Result<Vec<u8>, FormatError> {
    let mut json = Vec::new();
    for chunk in chunks {
        if chunk_id(&chunk.bytes) != chunk.id {
            return Err(damaged(format!(
                "catalog chunk {} does not match its hash",
                chunk.id
            )));
        }
        json.extend(&chunk.bytes);
    }
    Ok(json)
}

impl Coded for FormatError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Newer { .. } => ErrorCode::NewerFormat,
            Self::Damaged(..) => ErrorCode::StateDamaged,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_insertion_leaves_most_chunks_unchanged() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut bytes: Vec<u8> = (0..3 << 20).map(|_| random.alphanumeric() as u8).collect();
        let before = split(&bytes);
        bytes.splice(1000..1000, *b"a new column");
        let after = split(&bytes);
        assert!(after.iter().flat_map(|chunk| &chunk.bytes).eq(&bytes));
        assert!(
            after.len() > 8
                && after
                    .iter()
                    .all(|chunk| chunk.bytes.len() <= CHUNK_BYTES.end)
        );
        assert_eq!(
            after
                .iter()
                .filter(|chunk| before.iter().all(|old| old.id != chunk.id))
                .count(),
            1
        );
    }
}
