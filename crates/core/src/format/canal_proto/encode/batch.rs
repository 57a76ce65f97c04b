//! Gathers entries into `Packet`s, one for each topic and partition.

use crate::format::canal_proto::label::{EntryKind, Label};
use crate::format::encode::protobuf::Protobuf;
use crate::format::proto::canal::PacketType;
use crate::format::text::Put;
use crate::format::{Output, Oversized, Records};
use crate::large;
use crate::model::TableName;
use crate::route::{Destination, Partition};

/// The maximum size of a packet without its entries.
const MAX_ENVELOPE: usize = 24;
/// Neither librdkafka nor `max_message_bytes` allows more. A higher limit means that the sink has none.
const HIGHEST_LIMIT: usize = 1_000_000_000;
/// For such a sink, so that a large transaction is not held in memory.
const USUAL_PACKET_BYTES: usize = 1 << 20;

struct Batch {
    destination: Destination,
    entries: Vec<u8>,
    oversized: Option<Box<Oversized>>,
}

#[derive(Default)]
pub struct Batches {
    max_bytes: usize,
    /// Canal frames a routed batch differently from one that it passes on whole.
    is_routed: bool,
    /// See `Output::canal_entry_records`.
    sends_entries: bool,
    /// The `Label` of the entry that is added next.
    label: Vec<u8>,
    pub id: u64,
    open: Vec<Batch>,
    /// The total size of all open batches.
    bytes: usize,
    spare: Vec<u8>,
}

impl Batches {
    pub fn new(output: &Output, is_routed: bool) -> Self {
        Self {
            max_bytes: output.max_record_bytes,
            is_routed,
            sends_entries: output.canal_entry_records,
            id: 1,
            ..Self::default()
        }
    }

    pub fn discard(&mut self) {
        self.open.clear();
        self.bytes = 0;
    }

    /// Call this before each `add`.
    pub fn label<'n>(
        &mut self,
        kind: EntryKind,
        event_length: u32,
        names: impl IntoIterator<Item = &'n TableName>,
    ) {
        if self.sends_entries {
            self.label.clear();
            Label::write(&mut self.label, kind, event_length, names);
        }
    }

    /// Leaves `entry` empty. `describe_oversized` is called for an entry that may be too large for a record even on its own.
    pub fn add(
        &mut self,
        destination: &Destination,
        entry: &mut Vec<u8>,
        describe_oversized: impl FnOnce() -> Box<Oversized>,
        out: &mut Records,
    ) {
        if self.sends_entries {
            let key = out.bytes.len()..out.bytes.len() + self.label.len();
            out.bytes.put(&self.label);
            let oversized = (entry.len() > self.max_bytes).then(describe_oversized);
            large::append_all(&mut out.bytes, entry);
            return out.add(destination.clone(), Some(key.clone()), key.end, oversized);
        }
        // Two hashes may map to the same partition. Two open batches could then reorder its records.
        let is_ambiguous = |batch: &Batch| {
            let (ours, theirs) = (destination.partition, batch.destination.partition);
            let are_fixed = matches!((ours, theirs), (Partition::Fixed(_), Partition::Fixed(_)));
            !are_fixed && ours != theirs && batch.destination.topic == destination.topic
        };
        let limit = destination.topic.limit(self.max_bytes);
        let room = if limit > HIGHEST_LIMIT {
            USUAL_PACKET_BYTES
        } else {
            limit
        };
        if self.bytes + entry.len() + MAX_ENVELOPE > room || self.open.iter().any(is_ambiguous) {
            self.flush(out);
        }
        let place = (self.open.iter()).position(|batch| batch.destination == *destination);
        let index = place.unwrap_or_else(|| {
            self.open.push(Batch {
                destination: destination.clone(),
                entries: std::mem::take(&mut self.spare),
                oversized: (entry.len() + MAX_ENVELOPE > limit).then(describe_oversized),
            });
            self.open.len() - 1
        });
        self.bytes += entry.len();
        large::append_all(&mut self.open[index].entries, entry);
    }

    /// Leaves at most this destination's batch open.
    pub fn flush_unless_only(&mut self, destination: &Destination, out: &mut Records) {
        if self.open.iter().any(|it| it.destination != *destination) {
            self.flush(out);
        }
    }

    pub fn flush(&mut self, out: &mut Records) {
        for mut batch in self.open.drain(..) {
            let (start, bytes) = (out.bytes.len(), &mut out.bytes);

            bytes.nonzero(2, self.is_routed.into());
            bytes.varint(3, PacketType::Messages as u64);
            let body = bytes.open(5, batch.entries.len());
            bytes.nonzero(1, if self.is_routed { 0 } else { self.id });
            large::append_all(bytes, &mut batch.entries);
            bytes.close(body);
            let is_too_long = bytes.len() - start > batch.destination.topic.limit(self.max_bytes);
            let oversized = batch.oversized.filter(|_| is_too_long);
            out.add(batch.destination, None, start, oversized);
            self.spare = batch.entries;
        }
        self.bytes = 0;
    }
}
