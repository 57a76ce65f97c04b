//! One order for the records of all partitions and topics, since a key's records can be in several.
//!
//! Records are ordered by the transaction and sequence numbers in our header. That also puts each duplicate next to its
//! original, where it changes nothing. But the numbers restart when a pipeline loses its state, and another tool's
//! records have none. We call this a break. It shows as a partition whose numbers decrease without repeating earlier
//! ones. The records' timestamps then tell which records came before the break.
//!
//! A merge repeats a transaction under new and higher numbers. The repeats then come after all that was sent before, in
//! their sources' order, so each key still ends with its last change.

use std::collections::{BTreeSet, VecDeque};

use std::sync::Arc;

use crate::kafka::Header;

/// A replay of more transactions than this in one partition is treated as a break.
const REMEMBERED_TRANSACTIONS: usize = 250_000;
/// With more breaks, as when two producers alternate, only the timestamps decide the order.
const MAX_BREAKS: usize = 10_000;

/// The time of the last break, transaction, sequence, offset, and the change's place in its record.
pub type Order = [u64; 5];

/// The sources that the records' headers can name.
#[derive(Clone, Default)]
pub struct SourceNames {
    pub active: Vec<Arc<str>>,
    pub retired: Vec<Arc<str>>,
}

impl SourceNames {
    /// For a record that names no source, or another than these.
    pub const UNKNOWN: u32 = u32::MAX;

    fn index(&self, name: &str) -> Option<u32> {
        let mut all = (0..).zip(self.active.iter().chain(&self.retired));
        all.find_map(|(index, it)| (**it == *name).then_some(index))
    }

    /// Whether the source is retired, or may be.
    pub fn may_be_retired(&self, index: u32) -> bool {
        !self.retired.is_empty() && index as usize >= self.active.len()
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    /// This never decreases within a partition.
    unix_millis: u64,
    /// Zero without our header.
    pub transaction: u64,
    sequence: u64,
    offset: u64,
    /// Its index in `SourceNames`.
    pub source: u32,
    /// Of the transaction's position.
    pub checksum: u32,
}

#[derive(Clone, Default)]
pub struct Breaks(BTreeSet<u64>);

impl Breaks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn order(&self, place: Place, change: u64) -> Order {
        let since = match self.0.len() {
            MAX_BREAKS.. => Some(&place.unix_millis),
            _ => self.0.range(..=place.unix_millis).next_back(),
        };
        let since = since.copied().unwrap_or(0);
        let (transaction, sequence) = (place.transaction, place.sequence);
        [since, transaction, sequence, place.offset, change]
    }
}

/// Follows one partition from its beginning.
#[derive(Default)]
pub struct Sequencer {
    unix_millis: u64,
    /// Transactions' numbers in rising order, each with a checksum of its position.
    recent: VecDeque<(u64, u32)>,
}

impl Sequencer {
    pub fn place(
        &mut self,
        header: Option<&[u8]>,
        unix_millis: i64,
        offset: i64,
        breaks: &mut Breaks,
        sources: &SourceNames,
    ) -> Place {
        let header = header.and_then(Header::parse);
        let identity = header.as_ref().map_or((0, 0), |header| {
            let checksum = crc32fast::hash(header.position.as_bytes());
            (header.transaction, checksum)
        });
        let mut earliest = self.unix_millis;
        match self.recent.back() {
            Some(last) if *last == identity => {}
            Some(last) if last.0 >= identity.0 => {
                if self.recent.binary_search(&identity).is_err() {
                    earliest += 1;
                    if breaks.0.len() < MAX_BREAKS {
                        breaks.0.insert(earliest.max(unix_millis.max(0) as u64));
                    }
                    self.recent = [identity].into();
                }
            }
            _ => {
                if self.recent.len() == REMEMBERED_TRANSACTIONS {
                    self.recent.pop_front();
                }
                self.recent.push_back(identity);
            }
        }
        self.unix_millis = earliest.max(unix_millis.max(0) as u64);
        let source = (header.as_ref()).and_then(|it| sources.index(it.source.as_ref()?));
        Place {
            source: source.unwrap_or(SourceNames::UNKNOWN),
            checksum: identity.1,
            unix_millis: self.unix_millis,
            transaction: identity.0,
            sequence: header.map_or(self.unix_millis, |header| header.sequence),
            offset: offset as u64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_of_the_header_give_the_numbers_and_the_source() {
        for text in [
            r#"{"position":"my \"log.1:4","pipeline":"a","source":"eu","transaction":17,"sequence":3,"last":true}"#,
            r#"pipeline=a source=eu transaction=17 sequence=3 last=true position=my "log.1:4"#,
        ] {
            let header = Header::parse(text.as_bytes()).unwrap();
            let found = (&*header.position, header.transaction, header.sequence);
            assert_eq!(found, ("my \"log.1:4", 17, 3));
            assert_eq!(header.source.as_deref(), Some("eu"));
        }
    }
}
