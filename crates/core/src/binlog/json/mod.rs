//! MySQL's binary JSON: printing it, and applying partial updates to it.

mod binary;
mod diff;
mod path;
mod printed;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod typed;
mod whole_doubles;

pub use diff::apply_diff;
pub use printed::{LONG_PRINTED, printed_document};
pub use text::{JsonStyle, write_quoted, write_text};
pub use typed::{Typed, typed_values};
pub use whole_doubles::whole_doubles_as_integers;

use super::DecodeError;

/// How deeply arrays and objects may nest. The server stops at 100.
const MAX_DEPTH: usize = 150;

#[cold]
fn malformed() -> DecodeError {
    DecodeError::new("a JSON document is malformed")
}

#[cold]
fn too_deep() -> DecodeError {
    DecodeError::new(format!(
        "a JSON document nests deeper than the limit of {MAX_DEPTH}"
    ))
}
