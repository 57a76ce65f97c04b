//! Event framing and the assembly of transactions.

use std::sync::LazyLock;

use super::support::parts;
use crate::binlog::Framer;
use crate::model::ServerVersion;
use crate::route::Filter;
use crate::transaction::{Assembler, Group, Selection, Spill};

/// Small enough that inputs reach the spill file.
const SPILL_AFTER_BYTES: usize = 1024;
const LENGTH_FIELD: std::ops::Range<usize> = 9..13;

static FILTER: LazyLock<Filter> =
    LazyLock::new(|| Filter::new(&[], &[]).expect("no pattern, so no bad one"));

/// The parts are whole events, whose length fields are corrected here. Returns the number of transactions before the
/// first error.
pub fn events(input: &[u8]) -> usize {
    let start = "binlog.000001:4".parse().expect("a position");
    let mut framer = Framer::new(start, ServerVersion::parse("8.4.2"));
    let spill = Spill {
        directory: std::env::temp_dir(),
        after_bytes: SPILL_AFTER_BYTES,
    };
    let mut assembler = Assembler::new(Selection::new(FILTER.clone(), true), spill);
    let mut groups = 0;
    for part in parts(input) {
        let mut bytes = part.to_vec();
        if let Some(field) = bytes.get_mut(LENGTH_FIELD) {
            field.copy_from_slice(&(part.len() as u32).to_le_bytes());
        }
        let Ok(event) = framer.accept(&bytes) else {
            break;
        };
        let Ok(ended) = assembler.accept(&event, &framer) else {
            break;
        };
        if let Some(group) = ended {
            read_back(*group);
            groups += 1;
        }
    }
    groups
}

fn read_back(group: Group) {
    let mut replay = group.events.replay().expect("held events can be read");
    let mut body = Vec::new();
    while replay
        .next_into(&mut body)
        .expect("held events are intact")
        .is_some()
    {
        body.clear();
    }
}
