//! What the parts of `towpath check` share. Each sink has its own part, in its folder.

mod context;
mod directory;
pub mod login;
mod report;

pub use context::{Preflight, Saved};
pub use directory::check_writable;
pub use report::{Finding, Report, Verdict};
