//! Finds table definitions that the saved catalog lacks: on the live server, in the log's own DDL, or in a schema file.

mod ddl_history;
mod deferred;
mod definitions;
mod later_renames;
mod live_catalog;
mod preview;
mod rehearsal;
mod schema_file;

pub use deferred::{search_if_needed, starting_catalog};
pub use definitions::{Definitions, Place};
pub use later_renames::anticipate_renames;
pub use preview::{StartingSchema, undefined_tables};
pub use schema_file::SchemaFile;
