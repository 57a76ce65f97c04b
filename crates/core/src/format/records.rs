//! What a format writes and a byte sink sends: many records in one buffer.

use std::ops::Range;
use std::sync::Arc;

use super::memos::Memos;
use super::{RegistryError, SchemaRegistry, SubjectSchema};
use crate::model::TableName;
use crate::route::{Destination, Partition, Topic, hash};

/// The ranges are into `Records::bytes`.
#[derive(Clone, Debug)]
pub struct Record {
    pub topic: Arc<Topic>,
    pub partition: Partition,
    pub key: Option<Range<usize>>,
    /// `None` is a tombstone.
    pub value: Option<Range<usize>>,
    /// The format's own headers, as a range into `Records::headers`.
    pub headers: Range<usize>,
    /// Set if the record exceeds the size limit and cannot be split. The sink then stops, or dead-letters it.
    pub oversized: Option<Box<Oversized>>,
}

impl Record {
    /// Of its key, its value and the values of `headers`, which are its own.
    #[inline]
    pub fn size(&self, headers: &[Header]) -> usize {
        let length = |part: &Option<Range<usize>>| part.as_ref().map_or(0, Range::len);
        let of_headers: usize = headers.iter().map(|it| length(&it.value)).sum();
        length(&self.key) + length(&self.value) + of_headers
    }
}

#[derive(Clone, Debug)]
pub struct Oversized {
    pub table: TableName,
    /// The row's key for a person to read, such as `id=7`; empty where there is none.
    pub key: String,
    /// The record fits, but its transaction may not be split. The row named is the first that had no room.
    pub is_part: bool,
}

impl std::fmt::Display for Oversized {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.key.as_str() {
            "" => write!(f, "{}", self.table),
            key => write!(f, "{} (key {key})", self.table),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Header {
    pub name: &'static str,
    /// `None` is null.
    pub value: Option<Range<usize>>,
}

/// A key or value that still lacks its schema's id, which follows its first byte.
#[derive(Debug)]
pub struct MissingId {
    pub schema: Arc<SubjectSchema>,
    /// The record's place in `Records::list`.
    pub record: usize,
    pub part: Range<usize>,
    /// Whether the record's partition is the hash of this part.
    pub decides_partition: bool,
}

#[derive(Debug, Default)]
pub struct Records {
    pub bytes: Vec<u8>,
    pub headers: Vec<Header>,
    pub list: Vec<Record>,
    /// The records must not be sent before `fill_ids` has emptied this.
    pub missing_ids: Vec<MissingId>,
    /// The ranges of `headers` that later records can use again.
    pub constant_headers: Memos,
}

impl Records {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.headers.clear();
        self.list.clear();
        self.missing_ids.clear();
        self.constant_headers.clear();
    }

    /// Asks the registry in the order of the records, and stops at the first that it has no id for.
    pub fn fill_ids(
        &mut self,
        registry: Option<&dyn SchemaRegistry>,
    ) -> Result<(), (MissingId, RegistryError)> {
        for missing in self.missing_ids.drain(..) {
            let part = &mut self.bytes[missing.part.clone()];
            match missing.schema.find_id(registry) {
                Ok(id) => part[1..5].copy_from_slice(&id.to_be_bytes()),
                Err(error) => return Err((missing, error)),
            }
            if missing.decides_partition {
                self.list[missing.record].partition = Partition::Hashed(hash::kafka(part));
            }
        }
        Ok(())
    }

    /// Adds a record without headers. Its value is the end of `bytes`, from `value_start` on.
    #[inline]
    pub fn add(
        &mut self,
        to: Destination,
        key: Option<Range<usize>>,
        value_start: usize,
        oversized: Option<Box<Oversized>>,
    ) {
        self.list.push(Record {
            topic: to.topic,
            partition: to.partition,
            key,
            value: Some(value_start..self.bytes.len()),
            headers: 0..0,
            oversized,
        });
    }

    pub fn slice(&self, range: &Option<Range<usize>>) -> Option<&[u8]> {
        range.clone().map(|range| &self.bytes[range])
    }
}
