//! The error for a wrong setting, and the suggestion for a misspelt name.

use std::fmt::Display;

use crate::error_code::{Coded, CodedError, ErrorCode};
use crate::text_file::TextFileError;

pub type Result<T, E = ConfigError> = std::result::Result<T, E>;

/// Bad usage or configuration. The text never holds a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub CodedError);

impl ConfigError {
    pub fn new(code: ErrorCode, message: impl Display) -> Self {
        Self(code.error(message))
    }

    pub fn of(error: impl Coded) -> Self {
        Self(CodedError::of(error))
    }

    /// For a value that is wrong by itself.
    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorCode::InvalidValue, message)
    }

    /// For a setting that is missing, or does not fit another.
    pub fn mismatch(message: impl Display) -> Self {
        Self::new(ErrorCode::SettingsMismatch, message)
    }

    /// For another tool's files.
    pub fn import(message: impl Display) -> Self {
        Self::new(ErrorCode::Import, message)
    }
}

impl From<TextFileError> for ConfigError {
    fn from(error: TextFileError) -> Self {
        Self::of(error)
    }
}

/// Returns the known name that is most like `unknown`, after the number of edits between the two.
pub fn nearest(unknown: &str, known: impl IntoIterator<Item: Into<String>>) -> (usize, String) {
    let unknown: String = unknown.chars().take(100).collect();
    let names = known.into_iter().map(Into::into);
    names
        .map(|name: String| (strsim::damerau_levenshtein(&unknown, &name), name))
        .min()
        .unwrap_or_default()
}
