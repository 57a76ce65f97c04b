//! The stable code of each error, such as TP2002. `docs/errors.md` is generated from the table.

mod coded;
mod core_errors;
mod table;

pub use coded::{Coded, CodedError};
pub use table::{ErrorCode, TABLE};
