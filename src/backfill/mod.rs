//! Copies a table's existing rows while its changes keep streaming. It takes no lock and writes nothing to the source.
//!
//! **The goal.** Each copied row is sent at a point in the stream where it equals the table's row. So a stale row never
//! follows a newer change, and an older change never follows the copied row.
//!
//! **The problem.** A SELECT sees one consistent state, but without a lock MySQL does not say which log position that
//! state belongs to. So each chunk is read between two watermarks.
//!
//! 1. The *low* watermark is the stream's position when the read is requested. From then on, a `Window` keeps the last
//!    image of each row of the table that the stream changes.
//! 2. A transaction reaches the log, and us, before the engine commits it. During that time we may have sent it, but a
//!    SELECT does not see it. A semi-synchronous replica can extend that time without limit. So the reader first waits
//!    until the server shows everything before the low watermark as committed (`Server::await_visible`). It checks the
//!    GTID set or MariaDB's snapshot position, or else waits until every commit in progress has ended.
//! 3. The reader selects the chunk, and then asks for the end of the log. That is the *high* watermark. No change is
//!    visible before it is logged, so the chunk contains every change up to the low watermark, some changes up to the
//!    high watermark, and none after it.
//! 4. When the stream has passed the high watermark, each selected row that is in the window is replaced by its last
//!    image, or dropped if it was deleted. The result is the same whether or not the SELECT saw those changes: the rows
//!    as they are at the stream's current position.
//!
//! Some rows are in no chunk: a row that enters the chunk's range during the window, and a row that moves to a key that
//! the copy has passed or will not reach. The stream carries the full row in these cases, after the start of the copy
//! was announced. The exception is an update with a partial image, so the new key of such an update is read separately.
//!
//! If the stream is far behind, the window only stays open longer. A window that exceeds its memory budget, or contains
//! DDL on the table, is invalid, and the chunk is read again with the table's definition at that time. A failed SELECT
//! also waits for its high watermark, because DDL that the stream has not reached may explain the failure. Prepared XA
//! rows are invisible, and pass through the window when they commit. The watermarks are positions on one server, so a
//! reconnection or failover discards the chunk.
//!
//! **Several connections.** Reads overlap, but their rows are sent in turn: one table at a time, in key order. Each read
//! has its own watermarks and window, and step 4 holds at any position after the high watermark. So a read that began
//! before its turn only keeps its window open longer. `split` makes the ranges, which meet without a gap.
//!
//! A table's first read begins before its start marker is sent. A row that arrives between the two is in no chunk, and
//! does not follow the marker either. So that chunk is used only if its window has no insert and no change of a key.
//! Otherwise the marker is sent alone, and the rows are read again. All other ranges begin after the marker.
//!
//! **A condition** only makes the SELECT of step 3 return fewer rows. Step 4 is the same, so each row that is sent is
//! exact, though it may no longer meet the condition. A row that meets it throughout the copy is selected. A row that
//! begins to meet it does so by a change, which the stream carries.
//!
//! Progress is saved in the checkpoint that follows the rows, so a restart can repeat rows but cannot skip any. A table
//! without a key, or with one that `Method` does not trust for ranges, is read from one snapshot; see `Job::Whole`.

mod batch;
mod command;
mod copier;
mod finder;
mod job;
mod meter;
mod method;
mod pace;
mod placeholder;
mod query;
mod reader;
mod repairs;
pub mod requests;
mod schedule;
mod search;
mod split;
pub mod uncopied;
mod window;

use std::num::NonZeroU32;

pub use batch::Content;
pub use command::{BackfillCommand, Matched};
pub use copier::{Copier, CopyError};
pub use finder::TableFinder;
pub use meter::{BackfillStatus, Meter, describe_failure, figures};
pub use method::Method;
pub use query::{Rows, row_key};
pub use reader::{Limit, ReadError, TableReader};
pub use repairs::{RepairOptions, RepairRequest};
pub use schedule::oldest_repair;

pub const MAX_CONNECTIONS: usize = 16;
/// For the dump, the probe of the log's end, and a read of the catalog, which takes two.
const OTHER_CONNECTIONS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Whether to copy every followed table when the pipeline first starts (`--backfill`).
    pub at_start: bool,
    /// From 1 to `MAX_CONNECTIONS`.
    pub connections: usize,
    pub chunk_bytes: usize,
    pub rows_per_second: Option<NonZeroU32>,
    /// The source is busy when it has more running threads than this.
    pub busy_threads: u32,
}

/// The settings that can change while a table is being copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Throttle {
    pub rows_per_second: Option<NonZeroU32>,
    pub busy_threads: u32,
}

impl Settings {
    pub fn throttle(&self) -> Throttle {
        Throttle {
            rows_per_second: self.rows_per_second,
            busy_threads: self.busy_threads,
        }
    }

    /// Leaves room for the pipeline's other connections, if the account may have only so many.
    pub fn within(mut self, max_user_connections: Option<usize>) -> Self {
        if let Some(most) = max_user_connections {
            self.connections = (most.saturating_sub(OTHER_CONNECTIONS)).clamp(1, self.connections);
        }
        self
    }
}
