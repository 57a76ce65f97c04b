//! Which tables are followed, what is published of them, and where it goes. No I/O.

mod canal;
mod choice;
mod column_mask;
mod columns;
mod error;
mod exposure;
mod filter;
pub mod hash;
#[cfg(test)]
mod hiding_tests;
mod logical;
mod logical_ddl;
mod pattern;
mod pattern_advice;
mod projection;
mod router;
mod row_filter;
mod rule;
mod settings;
mod shards;
mod table_route;
mod topic;

pub(crate) use choice::choice;
pub use choice::is_same_word;
pub use column_mask::{ColumnMask, Masking};
use error::Result;
pub use error::RouteError;
pub use exposure::ExposureGuard;
pub(crate) use exposure::refuse_exposure;
pub use filter::{Filter, service_table_prefix};
pub use logical::{LogicalTables, Shard, ShardColumn};
pub use logical_ddl::{holds, holds_type, logical_statements};
pub use pattern::{Pattern, split_outside_brackets};
pub(crate) use pattern_advice::{likely_mistake, with_likely_mistake};
pub use projection::Source;
pub use router::{Renaming, Router};
pub use row_filter::{Condition, RowFilter};
pub use rule::{Concern, Warning};
pub use settings::*;
pub use shards::Shards;
pub use table_route::{Partitioner, Route};
pub use topic::{Destination, Partition, Topic, TopicOptions, TopicRegistry, legal_topic_name};
