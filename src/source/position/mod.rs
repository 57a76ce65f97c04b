//! Decisions about positions. They reach the server only through `LogServer`, so they are tested without one.

mod bounds;
mod by_gtid;
mod changed_log;
mod events;
mod failover;
mod imported;
mod locate;
mod mariadb;
mod outcome;
mod place;
mod reordered;
mod restart;
mod resume;
mod start;
#[cfg(test)]
mod tests;
mod typed_time;
mod validate;

pub use bounds::{Start, Until, micros};
pub use events::{file_created, gtids_before};
pub use imported::has_address;
pub use locate::last_file_where;
pub use outcome::Resume;
pub use resume::resume;
pub use start::{first, moved};
pub use typed_time::looks_like_time;
pub use validate::is_in_this_log;
