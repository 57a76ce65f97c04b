//! Table definitions at a position in the log: the DDL parser, the catalog and character sets. No I/O.

mod apply;
mod catalog;
pub mod charset;
mod ddl;
mod entry;
mod lineages;
pub mod live;
mod live_answer;
pub mod live_defaults;
mod renames;
mod session;
mod stored;

pub use apply::{quote_label, quote_labels};
pub use catalog::{Catalog, Lookup, NOT_YET_CREATED};
pub use ddl::{
    ConditionError, Ddl, Footprint, Outline, Parsed, Rewritten, SqlCondition, TableFacts, Writes,
    drops_several, has_keyword, parse, redefined_objects, rename_tables, rewrite,
    rewrite_show_create, whole_table_delete, without_counter,
};
pub use session::Session;
pub use stored::{Record, RecordKey};
