//! What steers a pipeline that merges several sources. Each source has the connections of a single one.

mod commands;
mod members;
mod readers;

pub use commands::{retire, set_positions};
pub use members::{adopt_sources, preview_sources, refuse_other_kind, validate_those_that_answer};
pub use readers::stream;
