//! The status of one source of a merge.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::State;
use super::warnings::Purge;
use crate::backfill::BackfillStatus;
use towpath_core::model::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceState {
    Retiring,
    Retired,
    #[serde(untagged)]
    Active(State),
}

impl Default for SourceState {
    fn default() -> Self {
        Self::Active(State::default())
    }
}

impl fmt::Display for SourceState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// It is part of `Status`, so fields may be added but never changed. Those that it shares with `Status` mean the same.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceStatus {
    pub name: String,
    pub state: SourceState,
    /// Whether its server answers.
    pub up: Option<bool>,
    pub address: Option<String>,
    pub position: Option<Position>,
    pub gtids: Option<String>,
    pub time: Option<String>,
    pub read_position: Option<Position>,
    pub acknowledged_position: Option<Position>,
    pub source_position: Option<Position>,
    pub lag_seconds: Option<f64>,
    pub lag_bytes: Option<u64>,
    pub purge: Option<Purge>,
    pub backfills: Vec<BackfillStatus>,
    /// How many of its transactions were sent after a later one.
    pub late_transactions: u64,
    /// How far its clock is ahead of this machine's.
    pub clock_offset_seconds: Option<f64>,
    /// For how long it has held the merge, or 0.
    pub holding_seconds: f64,
    /// Whether the others go on without it.
    pub bypassed: bool,
}

impl SourceStatus {
    pub(super) fn is_retired(&self) -> bool {
        self.state == SourceState::Retired
    }

    pub fn is_down(&self) -> bool {
        self.up == Some(false)
    }

    pub(super) fn is_holding(&self) -> bool {
        self.holding_seconds > 0.0
    }
}
