//! The commands that do not run a pipeline.

pub mod check;
pub mod import;
pub mod inspect;
pub mod tail;
mod terminal;
pub mod verify;
