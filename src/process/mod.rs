//! The pipelines of one `towpath run`: their threads, and the reloads that change, add and remove them.
//!
//! A reload has three steps. `plan` reads the files and compares them with what runs. `validate` tests the new settings
//! against the servers. Both change nothing, and either can refuse the whole reload. Then `apply` carries out the plan.

mod apply;
mod environment;
mod main_loop;
mod member;
mod notes;
mod plan;
mod report;
mod validate;

pub use environment::Environment;
pub use main_loop::{members, run};
pub use member::Context;
pub use report::{Report, Setback};
