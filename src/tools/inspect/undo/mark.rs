//! Remembers, while the script runs, which rows it has left alone.
//!
//! Once a statement misses its row, the row is not as the older statements expect, even if its values match. So a miss
//! adds the row's hash to a user variable, and each statement first looks for its own hash there. The hash also chooses
//! one of 4,096 variables, so a million misses make each only about 4 kB long.

use sha2::{Digest, Sha256};

use towpath_core::model::sql::hex_digits;

#[derive(PartialEq, Eq)]
pub struct Mark {
    variable: String,
    hash: String,
}

impl Mark {
    /// `identity` is the table and the values that tell a row from its other rows.
    pub fn of(identity: &str) -> Self {
        let digits = hex_digits(&Sha256::digest(identity)[..9]);
        Self {
            variable: format!("@left_{}", &digits[..3]),
            hash: digits[3..].into(),
        }
    }

    /// A condition. A variable that was never set is NULL.
    pub fn is_unset(&self) -> String {
        format!("INSTR({}, '{}') IS NOT TRUE", self.variable, self.hash)
    }
}

/// An expression that sets the marks, and whose value is 1. One statement must do both, because it resets `ROW_COUNT()`.
pub fn set_and_count(marks: &[Mark]) -> String {
    let set = |Mark { variable, hash }: &Mark| {
        format!("LENGTH({variable} := CONCAT_WS(' ', {variable}, '{hash}'))")
    };
    format!(
        "SIGN({})",
        Vec::from_iter(marks.iter().map(set)).join(" + ")
    )
}
