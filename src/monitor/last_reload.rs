//! How the last reload of the process ended.

use std::fmt;

use serde::{Deserialize, Serialize};

/// It is part of `Status`, so fields may be added but never changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastReload {
    /// In RFC 3339.
    pub time: String,
    pub succeeded: bool,
    /// What it changed for this pipeline, or why it did not succeed.
    pub message: String,
}

impl fmt::Display for LastReload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.time, self.message)
    }
}
