//! What steers a pipeline. The loop is the same for every sink and delivery mode:
//!
//! ```text
//! win the election ─▶ load the checkpoint ─▶ find the position ─▶ stream ─▶ classify the error
//!        ▲                    ▲                      ▲                            │
//!        └──── step down ─────┴────── isolate ───────┴──────── reconnect ─────────┴─▶ stop
//! ```
//!
//! `run` has the outer part, `term` the middle and `connection` the inner one. `policy` makes the decisions.
//! `merge` runs the inner part once for each of several sources. `lifetime` runs it all again with new settings.

mod connection;
mod destination;
mod edit;
mod host;
mod lifetime;
mod merge;
mod numbering;
mod policy;
mod registry_outage;
mod relocate;
mod replay;
mod run;
mod start;
mod start_preview;
mod steering;
mod term;

pub use edit::{request_backfill, retire, set_position};
pub use host::Machine;
pub use lifetime::run;
pub use merge::preview_sources;
pub use replay::replay;
pub use start_preview::{StartPreview, preview_definitions, preview_start};
pub use steering::{Assignment, Order, Steering};
#[cfg(test)]
pub use {host::Host, run::supervise};
