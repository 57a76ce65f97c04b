//! Finds table definitions that the saved catalog lacks: on the live server first, then in the log's own DDL.

mod ddl_history;
mod deferred;
mod definitions;
mod later_renames;
mod live_catalog;

pub use deferred::{search_if_needed, starting_catalog};
pub use definitions::{Definitions, Place};
pub use later_renames::anticipate_renames;
