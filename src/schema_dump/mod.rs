//! Reads table definitions from the file that `--schema` names.

mod client_output;
mod dump;
mod script;

pub use dump::{Defaults, Dump, DumpError, assume_collation};
