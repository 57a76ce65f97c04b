//! Positions in a binary log.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// The server stops logging beyond this file number.
pub const LAST_FILE_NUMBER: u32 = 2_147_483_647;
/// Every file opens with a four-byte signature.
pub const FIRST_EVENT_OFFSET: u64 = 4;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum PositionError {
    #[error(
        "{0:?} is not a binary log's name, which ends in a dot and a number up to {LAST_FILE_NUMBER}"
    )]
    File(String),
    #[error("{0:?} is not FILE:OFFSET with an offset of at least 4, such as binlog.000042:4")]
    Position(String),
}

/// A log file's name. Files of one log are ordered by number. Files of different logs have no order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LogFile {
    /// Each event has a copy. With an `Arc`, the threads would contend for its count.
    name: SmolStr,
    number: u32,
}

impl LogFile {
    pub fn as_str(&self) -> &str {
        &self.name
    }

    pub fn number(&self) -> u32 {
        self.number
    }

    fn base(&self) -> &str {
        self.name.rsplit_once('.').map_or("", |(base, _)| base)
    }

    pub fn at(&self, offset: u64) -> Position {
        Position {
            file: self.clone(),
            offset,
        }
    }

    /// Accepts any name, because a copy on disk may have been renamed.
    pub fn of_copy(name: &str) -> Self {
        name.parse().unwrap_or_else(|_| Self {
            name: name.into(),
            number: 0,
        })
    }

    pub fn start(&self) -> Position {
        self.at(FIRST_EVENT_OFFSET)
    }
}

impl PartialOrd for LogFile {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        if self == other {
            return Some(Ordering::Equal);
        }
        (self.base() == other.base() && self.number != other.number)
            .then(|| self.number.cmp(&other.number))
    }
}

impl FromStr for LogFile {
    type Err = PositionError;

    fn from_str(name: &str) -> Result<Self, PositionError> {
        name.rsplit_once('.')
            .filter(|(base, digits)| !base.is_empty() && digits.bytes().all(|b| b.is_ascii_digit()))
            .and_then(|(_, digits)| digits.parse().ok())
            .filter(|number| *number <= LAST_FILE_NUMBER)
            .map(|number| Self {
                name: name.into(),
                number,
            })
            .ok_or_else(|| PositionError::File(name.to_owned()))
    }
}

impl fmt::Display for LogFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Position {
    pub file: LogFile,
    pub offset: u64,
}

impl FromStr for Position {
    type Err = PositionError;

    fn from_str(text: &str) -> Result<Self, PositionError> {
        let invalid = || PositionError::Position(text.to_owned());
        let (file, offset) = text.rsplit_once(':').ok_or_else(invalid)?;
        match offset.parse() {
            Ok(offset @ FIRST_EVENT_OFFSET..) => Ok(file.parse::<LogFile>()?.at(offset)),
            _ => Err(invalid()),
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.offset)
    }
}

/// Lets serde store a type as the text that people read and type.
macro_rules! stored_as_text {
    ($type:ty) => {
        impl TryFrom<String> for $type {
            type Error = <$type as FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> String {
                value.to_string()
            }
        }
    };
}
pub(super) use stored_as_text;

stored_as_text!(LogFile);
stored_as_text!(Position);

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Position {
        text.parse().unwrap()
    }

    #[test]
    fn file_numbers_compare_as_numbers() {
        assert!(at("log.999999:900") < at("log.1000000:4"));
        assert!(at("log.1000000:4") < at("log.2147483647:4"));
        assert!(at("log.000001:4") < at("log.000001:5000000000"));
    }

    #[test]
    fn unrelated_logs_have_no_order() {
        assert_eq!(at("a.000001:4").partial_cmp(&at("b.000002:4")), None);
    }

    #[test]
    fn malformed_positions_are_refused() {
        for text in [
            "log.000001",
            "log:4",
            "log.000001:3",
            "log.+1:4",
            ".1:4",
            "log.2147483648:4",
            "log.1:x",
        ] {
            assert!(text.parse::<Position>().is_err(), "{text}");
        }
    }
}
