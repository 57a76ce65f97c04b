//! What a ring holds.

use bytes::{Bytes, BytesMut};

use crate::sink::{Result, SinkError};
use crate::state::Checkpoint;
use towpath_core::format::canal_proto::label::{EntryKind, Label};
use towpath_core::format::{Record, Records};

/// Small entries are cut from allocations of this size, each of which is freed with its last entry.
const BLOCK_BYTES: usize = 256 << 10;

pub enum Item {
    Entry(Entry),
    /// The state after all entries before it.
    Checkpoint(Box<Checkpoint>),
}

pub struct Entry {
    pub kind: EntryKind,
    /// What it counts for in a batch's size.
    pub log_bytes: u64,
    /// As `Label::tables`.
    pub tables: Bytes,
    /// As it is sent.
    pub bytes: Bytes,
}

impl Entry {
    /// Copies a record into `block`.
    pub fn of(records: &Records, record: &Record, block: &mut BytesMut) -> Result<Self> {
        let label = records.slice(&record.key).and_then(Label::read);
        let Some((label, value)) = label.zip(records.slice(&record.value)) else {
            return Err(SinkError::defect("a record is not a Canal entry"));
        };
        let [tables, bytes] = copy([label.tables, value], block);
        Ok(Self {
            kind: label.kind,
            // Copied rows were never in the log.
            log_bytes: match label.event_length {
                0 => value.len() as u64,
                length => length.into(),
            },
            tables,
            bytes,
        })
    }
}

fn copy(parts: [&[u8]; 2], block: &mut BytesMut) -> [Bytes; 2] {
    let length = parts[0].len() + parts[1].len();
    // A large entry would leave much of a block unused, which the buffer's limit does not count.
    if length > BLOCK_BYTES / 4 {
        return parts.map(Bytes::copy_from_slice);
    }
    if block.capacity() < length {
        *block = BytesMut::with_capacity(BLOCK_BYTES);
    }
    parts.map(|part| {
        block.extend_from_slice(part);
        block.split().freeze()
    })
}

impl Item {
    /// Roughly the memory that it holds, apart from a catalog.
    pub fn weight(&self) -> usize {
        let own = match self {
            Self::Entry(entry) => entry.tables.len() + entry.bytes.len(),
            Self::Checkpoint(checkpoint) => {
                let progress = &checkpoint.progress;
                let merged = progress.merge.iter().flat_map(|it| it.sources.values());
                let cursors = merged.map(|it| &it.cursor).chain([&progress.cursor]);
                let ranges =
                    cursors.map(|it| it.gtids.as_ref().map_or(0, |set| set.ranges().len()));
                size_of::<Checkpoint>() + ranges.map(|count| 512 + 128 * count).sum::<usize>()
            }
        };
        2 * size_of::<Self>() + own
    }
}

#[test]
fn a_large_entry_takes_no_block() {
    let (mut block, large) = (BytesMut::new(), vec![7; BLOCK_BYTES / 2 + 1]);
    assert_eq!(copy([b"d.t\0", &large], &mut block)[1], large);
    assert_eq!(block.capacity(), 0);
    assert_eq!(copy([b"d.t\0", b"small"], &mut block)[1], "small");
    assert_eq!(block.capacity(), BLOCK_BYTES - 9);
}
