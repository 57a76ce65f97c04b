//! What `towpath backfill` asks for.

use serde::{Deserialize, Serialize};

/// A table is given as DATABASE.TABLE. In a merge, `NAME=` before it chooses a source.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BackfillCommand {
    /// Names or patterns.
    Tables(Vec<String>),
    /// The rows of one table that meet a condition.
    Rows {
        table: String,
        condition: String,
    },
    All,
    Cancel,
    /// Names or patterns.
    CancelTables(Vec<String>),
}

/// The tables that a command's patterns have matched, if it had any.
pub type Matched = Option<Vec<String>>;
