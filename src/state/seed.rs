//! Another tool's position: Canal's cursor, from ZooKeeper or from an import, or Debezium's or Maxwell's offset.
//! An import leaves it in the state directory, until there is a checkpoint.

use std::fs;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::encoding::FormatError;
use super::{Progress, Restart, SourceIdentity, StateDirectory, StateError};
use crate::durable;
use crate::error_code::{Coded, ErrorCode};
use towpath_core::model::{Cursor, GtidSet, Position};

const FILE: &str = "seed.json";
/// Version 2 adds `restart`. A release that reads version 1 would take such a seed for Canal's, and could skip a transaction.
const VERSION: u64 = 2;

/// Its serde form is stored data: add fields with defaults, change none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seed {
    pub name: String,
    /// Of the server that Canal read, as Canal wrote it.
    pub address: Option<String>,
    /// Where the last event that Canal handled starts: a commit, a BEGIN or a DDL.
    pub event: Position,
    /// From that event's header, so of the server where its transaction first ran.
    pub server_id: Option<u32>,
    /// From that event's header.
    pub seconds: Option<u32>,
    /// Includes that event's transaction.
    pub gtids: Option<GtidSet>,
    /// Set if the position is Debezium's or Maxwell's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
}

#[derive(Debug, thiserror::Error)]
pub enum PlantError {
    #[error(transparent)]
    State(#[from] StateError),
    #[error(
        "the state directory already has a position, {0}, which is left as it is; to start from the imported one instead, choose another --state-dir, or move that directory away"
    )]
    Occupied(Position),
}

impl Seed {
    pub fn read(directory: &Path) -> Result<Option<Self>, StateError> {
        let path = directory.join(FILE);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(StateError::Io { path, cause }),
            Ok(bytes) => Self::decode(&bytes)
                .map(Some)
                .map_err(|cause| StateError::Format { path, cause }),
        }
    }

    fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        let damaged = |cause: serde_json::Error| FormatError::Damaged(cause.to_string());
        let json: Value = serde_json::from_slice(bytes).map_err(damaged)?;
        FormatError::check_version(json["version"].as_u64(), VERSION)?;
        serde_json::from_value(json).map_err(damaged)
    }

    /// A pipeline that has a checkpoint would ignore a seed.
    pub fn refuse_occupied(directory: &Path) -> Result<(), PlantError> {
        match StateDirectory::peek(directory)? {
            Some(progress) => Err(PlantError::Occupied(progress.cursor.position)),
            None => Ok(()),
        }
    }

    /// Replaces nothing. Writing the same seed again is no error.
    pub fn plant(&self, directory: &Path) -> Result<(), PlantError> {
        let _lock = StateDirectory::lock(directory)?;
        Self::refuse_occupied(directory)?;
        match Self::read(directory)? {
            Some(earlier) if earlier == *self => return Ok(()),
            Some(earlier) => return Err(PlantError::Occupied(earlier.event)),
            None => {}
        }
        let path = directory.join(FILE);
        let write = || -> io::Result<()> {
            let mut json = serde_json::to_value(self)?;
            json["version"] = self.restart.as_ref().map_or(1, |_| VERSION).into();
            durable::replace(&path, &serde_json::to_vec_pretty(&json)?)?;
            durable::sync_directory(directory)
        };
        Ok(write().map_err(|cause| StateError::Io { path, cause })?)
    }

    /// For showing only: the position is not yet a transaction boundary.
    pub fn preview(self) -> Progress {
        let source = SourceIdentity {
            server: String::new(),
            address: self.address.unwrap_or_default(),
            server_id: None,
        };
        let cursor = Cursor {
            gtids: self.gtids,
            seconds: self.seconds.unwrap_or(0),
            ..Cursor::at(self.event)
        };
        Progress::new(&self.name, source, 0, cursor)
    }
}

impl Coded for PlantError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::State(error) => error.code(),
            Self::Occupied(..) => ErrorCode::TwoPositions,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_opens_and_is_written_as_it_was() {
        let json = |directory: &Path| -> Value {
            serde_json::from_slice(&fs::read(directory.join(FILE)).unwrap()).unwrap()
        };
        for (fixture, is_canals) in [("seed-v1", true), ("seed-v2", false)] {
            let fixture = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("tests/fixtures")
                .join(fixture);
            let seed = Seed::read(&fixture).unwrap().unwrap();
            assert_eq!(
                (seed.event.offset, seed.restart.is_none()),
                (6274, is_canals)
            );
            let directory = tempfile::TempDir::new().unwrap();
            seed.plant(directory.path()).unwrap();
            assert_eq!(json(directory.path()), json(&fixture));
        }
        let newer = Seed::decode(br#"{"version":3}"#);
        assert_eq!(newer, Err(FormatError::Newer { found: 3, known: 2 }));
    }
}
