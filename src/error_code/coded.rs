//! Ties errors to their codes.

use std::fmt::Display;

use super::table::ErrorCode;

/// An error that a user can see. Implement it with a `match` that has no `_` arm, so that a new variant needs a code.
pub trait Coded: Display {
    fn code(&self) -> ErrorCode;
}

impl<T: Coded> Coded for &T {
    fn code(&self) -> ErrorCode {
        T::code(self)
    }
}

/// An error that has no type of its own, or no longer needs it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CodedError {
    pub code: ErrorCode,
    pub message: String,
}

impl CodedError {
    pub fn of(error: impl Coded) -> Self {
        error.code().error(error)
    }
}

impl Coded for CodedError {
    fn code(&self) -> ErrorCode {
        self.code
    }
}

impl ErrorCode {
    pub fn error(self, message: impl Display) -> CodedError {
        CodedError {
            code: self,
            message: message.to_string(),
        }
    }
}
