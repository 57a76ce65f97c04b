//! The content of the `checkpoint` node. Writing it is the commit point, and its version is the fence.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::state::encoding::{self, Chunk, FormatError};

const VERSION: u64 = 1;
/// One request holds 1 MiB, and must also take Canal's cursor and filter.
const MAX_INLINE_BYTES: usize = 256 << 10;

/// Its serde form is stored data: add fields with defaults, change none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    version: u64,
    /// The only session that may write.
    pub writer: i64,
    /// Whether a Canal server had the destination before towpath came.
    pub follows_canal: bool,
    /// The hash of each client's cursor as of this checkpoint. Any other cursor is news from Canal.
    pub cursors: BTreeMap<i16, String>,
    /// The chunks that hold the checkpoint, if it is too large for this node.
    pub parts: Vec<String>,
    /// As in `checkpoint.json`.
    pub checkpoint: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<u64>,
}

impl Head {
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let Versioned { version } = serde_json::from_slice(bytes).map_err(encoding::damaged)?;
        FormatError::check_version(version, VERSION)?;
        let head: Self = serde_json::from_slice(bytes).map_err(encoding::damaged)?;
        match head.parts.iter().all(|id| encoding::is_chunk_id(id)) {
            true => Ok(head),
            false => Err(encoding::damaged("a chunk's id is malformed")),
        }
    }

    pub fn encode(&mut self) -> serde_json::Result<Vec<u8>> {
        self.version = VERSION;
        serde_json::to_vec(self)
    }

    /// Takes an encoded checkpoint. Returns the chunks that must be stored before this head.
    pub fn hold(&mut self, checkpoint: &[u8]) -> serde_json::Result<Vec<Chunk>> {
        let (inline, chunks) = match checkpoint.len() <= MAX_INLINE_BYTES {
            true => (Some(serde_json::from_slice(checkpoint)?), Vec::new()),
            false => (None, encoding::split(checkpoint)),
        };
        self.checkpoint = inline;
        self.parts = chunks.iter().map(|chunk| chunk.id.clone()).collect();
        Ok(chunks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::catalog::StoredCatalog;
    use crate::state::encoding::Stored;
    use crate::state::{Checkpoint, Stage};

    /// As a ZooKeeper held it after a takeover from Canal. Never to be regenerated.
    const VERSION_1: &str = include_str!("../../../../tests/fixtures/zookeeper-v1/checkpoint");
    const ITS_CURSOR: &[u8] = include_bytes!("../../../../tests/fixtures/zookeeper-v1/cursor");
    const ITS_CHUNK: &[u8] = include_bytes!("../../../../tests/fixtures/zookeeper-v1/chunk");

    #[test]
    fn version_1_opens_whole() {
        let head = Head::decode(VERSION_1.as_bytes()).unwrap();
        assert!(head.follows_canal);
        assert_eq!(head.cursors[&1001], encoding::chunk_id(ITS_CURSOR));
        let stored = Stored::decode(head.checkpoint.unwrap().get().as_bytes()).unwrap();
        let (Checkpoint { progress, catalog }, _) =
            StoredCatalog::read(stored, |_| Ok(ITS_CHUNK.into())).unwrap();
        assert_eq!(progress.cursor.position.to_string(), "binlog.000001:1129");
        assert_eq!(progress.subscription.unwrap().filter, r"shop\..*");
        let mark = progress.zookeeper.unwrap();
        assert_eq!(
            (&*mark.name, mark.round, mark.stage),
            ("shop", 0, Stage::Inside)
        );
        assert!(
            catalog
                .tables()
                .any(|it| it.name.to_string() == "shop.orders")
        );
    }

    #[test]
    fn a_newer_version_and_damage_are_told_apart() {
        let newer = Head::decode(br#"{"version":2,"writer":[]}"#).unwrap_err();
        assert_eq!(newer, FormatError::Newer { found: 2, known: 1 });
        let escaping = VERSION_1.replace(r#""parts":[]"#, r#""parts":["../x"]"#);
        for damaged in ["", "{}", r#"{"version":1}"#, &VERSION_1[..200], &escaping] {
            let error = Head::decode(damaged.as_bytes()).unwrap_err();
            assert!(matches!(error, FormatError::Damaged(_)), "{damaged}");
        }
    }
}
