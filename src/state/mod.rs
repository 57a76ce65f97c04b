//! What is saved, where it is saved, and who may save it.

mod acknowledged;
mod backfill;
pub mod canal_cursor;
pub mod catalog;
mod checkpoint;
mod destination;
mod directory;
pub mod election;
pub mod encoding;
pub mod fault;
mod generation;
mod merge;
mod numbers;
pub mod ownership;
pub mod records;
mod restart;
mod saver;
mod seed;
mod source;
pub mod store;
mod zookeeper_mark;

pub use acknowledged::Acknowledged;
pub use backfill::{Backfill, FailedCopy, FilterPatterns, Repair, TableCopy, Uncopied};
pub use checkpoint::*;
pub use destination::{Departure, DestinationId, Destinations, SourceDeparture};
pub use directory::{StateDirectory, StateError, source_directory};
pub use generation::{Generation, Owner};
pub use numbers::{Counters, Shape, UNSAVED_TRANSACTIONS};
pub use restart::{Restart, Tool};
pub use saver::Saver;
#[cfg(test)]
pub use saver::{ChooseCheckpoint, Disk};
pub use seed::Seed;
pub use source::{
    DeferredSearch, LogPoint, Membership, Merge, MergedSource, PreparedXa, SourceIdentity,
};
pub use zookeeper_mark::{Stage, ZooKeeperMark};
