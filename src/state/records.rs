//! The records of a state topic, or of a target's state table: the key `checkpoint`, and `catalog/ID` for each chunk that it names.
//!
//! One transaction holds new chunks, the checkpoint, and tombstones for the chunks that it no longer names. Only
//! the last record of each key is used, so the topic reads the same before, during and after compaction.

use std::io;
use std::sync::Arc;

use super::Checkpoint;
use super::catalog::{Chunks, StoredCatalog};
use super::encoding::{FormatError, Stored};

pub const CHECKPOINT_KEY: &str = "checkpoint";
const CHUNK_PREFIX: &str = "catalog/";

/// A key, and a value or a tombstone.
pub type StateRecord = (String, Option<Vec<u8>>);

/// Takes the topic's committed records, oldest first.
#[derive(Default)]
pub struct Loader {
    /// Whether the topic has ever held anything.
    pub was_used: bool,
    checkpoint: Option<Vec<u8>>,
    chunks: Chunks,
}

impl Loader {
    pub fn add(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.was_used = true;
        let key = String::from_utf8_lossy(key);
        match (key.strip_prefix(CHUNK_PREFIX), value) {
            (Some(id), Some(bytes)) => self.chunks.insert(id, bytes),
            (Some(id), None) => self.chunks.remove(id),
            (None, _) if key == CHECKPOINT_KEY => self.checkpoint = value.map(Vec::from),
            (None, _) => {}
        }
    }

    pub fn finish(self) -> Result<Contents, FormatError> {
        let Some(bytes) = self.checkpoint else {
            return match self.was_used {
                true => Err(FormatError::Damaged("its checkpoint is missing".into())),
                false => Ok(Contents::default()),
            };
        };
        let stored = Stored::decode(&bytes)?;
        let (checkpoint, catalog) = StoredCatalog::read(stored, |id| self.chunks.get(id))?;
        Ok(Contents {
            checkpoint: Some(checkpoint),
            catalog,
        })
    }
}

/// What the topic holds.
#[derive(Default)]
pub struct Contents {
    pub checkpoint: Option<Checkpoint>,
    catalog: StoredCatalog,
}

impl Contents {
    pub fn holds(&self, checkpoint: &Checkpoint) -> bool {
        self.checkpoint.as_ref().is_some_and(|ours| {
            Arc::ptr_eq(&ours.catalog, &checkpoint.catalog) && ours.progress == checkpoint.progress
        })
    }

    /// The records that make the topic hold `checkpoint`. Unless they are committed, `self` is of no further use.
    pub fn replace(&mut self, checkpoint: &Checkpoint) -> io::Result<Vec<StateRecord>> {
        let (mut records, key) = (Vec::new(), |id: &str| format!("{CHUNK_PREFIX}{id}"));
        let catalog = self.catalog.updated(&checkpoint.catalog, |chunk| {
            records.push((key(&chunk.id), Some(chunk.bytes)));
            Ok(())
        })?;
        records.extend(self.catalog.unused_by(&catalog).map(|id| (key(id), None)));
        let stored = catalog.with(&checkpoint.progress);
        records.push((CHECKPOINT_KEY.into(), Some(stored.encode()?)));
        (self.checkpoint, self.catalog) = (Some(checkpoint.clone()), catalog);
        Ok(records)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::Value;

    use super::*;
    use crate::state::StateDirectory;

    /// As a broker held them after a first start, an ALTER TABLE and an INSERT. Never to be regenerated.
    const VERSION_1: &str = include_str!("../../tests/fixtures/state-topic-v1.jsonl");

    fn version_1() -> Vec<StateRecord> {
        let record = |line| {
            let record: Value = serde_json::from_str(line).unwrap();
            let key = record["key"].as_str().unwrap().to_owned();
            (key, record["value"].as_str().map(Vec::from))
        };
        VERSION_1.lines().map(record).collect()
    }

    fn read<'a>(records: impl IntoIterator<Item = &'a StateRecord>) -> Contents {
        let mut loader = Loader::default();
        for (key, value) in records {
            loader.add(key.as_bytes(), value.as_deref());
        }
        loader.finish().unwrap()
    }

    fn columns(checkpoint: &Checkpoint) -> Vec<String> {
        let tables = checkpoint.catalog.tables();
        let orders = tables.filter(|table| table.name.to_string() == "shop.orders");
        let columns = orders.flat_map(|table| &table.columns);
        columns.map(|column| column.name.to_string()).collect()
    }

    /// Every store keeps these same bytes, as files, records or rows.
    #[test]
    fn version_2_opens_whole_in_a_directory_and_as_records() {
        const CHUNK: &str = "catalog/b000beb910ed8dd8c0e23cff68d69758";
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v2");
        let file = |name| Some(std::fs::read(fixture.join(name)).unwrap());
        let records = [
            (CHUNK.into(), file(CHUNK)),
            (CHECKPOINT_KEY.into(), file("checkpoint.json")),
        ];
        let checkpoint = read(&records).checkpoint.unwrap();
        let progress = &checkpoint.progress;
        assert_eq!(
            StateDirectory::verify(&fixture).unwrap().as_ref(),
            Some(progress)
        );
        assert_eq!(progress.cursor.position.to_string(), "binlog.000003:791");
        assert_eq!(progress.cursor.retired_gtids.to_string(), "5-7-1");
        assert_eq!(progress.gaps[0].destination.as_deref(), Some("stdout"));
        assert_eq!(progress.destinations.left[0].rows_copied, 1);
        assert_eq!(progress.shape.unwrap().digest, 159_585_657_137_331);
        assert_eq!(
            progress.backfill.uncopied.tables[0].to_string(),
            "shop.carts"
        );
        assert_eq!(columns(&checkpoint), ["id", "payment"]);
        let catalog = serde_json::to_string(&*checkpoint.catalog).unwrap();
        assert!(catalog.contains(r#""former":["card"]"#), "{catalog}");
    }

    #[test]
    fn version_1_opens_however_far_it_is_compacted() {
        let records = version_1();
        for cleaned in 0..=records.len() {
            let survivors = records.iter().enumerate().filter(|(at, (key, value))| {
                let is_replaced = records[at + 1..].iter().any(|(later, _)| later == key);
                *at >= cleaned || value.is_some() && !is_replaced
            });
            let checkpoint = read(survivors.map(|(_, record)| record))
                .checkpoint
                .unwrap();
            let progress = &checkpoint.progress;
            assert_eq!(progress.cursor.position.to_string(), "binlog.000001:1073");
            assert_eq!(
                (
                    u64::from(progress.generation),
                    progress.counters.transaction
                ),
                (1, 2)
            );
            assert_eq!(columns(&checkpoint), ["id", "total", "note"]);
        }
    }

    #[test]
    fn a_catalog_that_comes_back_is_written_again() {
        let mut records = version_1();
        let first = read(&records[..2]).checkpoint.unwrap();
        let mut contents = read(&records);
        assert!(!contents.holds(&first));
        let changes = contents.replace(&first).unwrap();
        let has_value: Vec<_> = changes.iter().map(|(_, value)| value.is_some()).collect();
        assert_eq!(
            has_value,
            [true, false, true],
            "chunk, tombstone, checkpoint"
        );
        assert!(contents.holds(&first));
        assert_eq!(contents.replace(&first).unwrap().len(), 1);

        records.extend(changes);
        assert_eq!(
            columns(&read(&records).checkpoint.unwrap()),
            ["id", "total"]
        );
    }
}
