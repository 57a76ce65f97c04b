//! The state, lag, rates and warnings of a pipeline, for `status` and the metrics.

mod client;
mod clock;
mod duration;
mod lag;
mod last_reload;
mod live;
mod merge;
pub mod metrics;
mod pipelines;
pub mod progress_bar;
pub mod source_probe;
mod source_status;
mod stalls;
mod standing;
mod state;
mod status;
mod tables;
mod text;
mod warnings;

pub use client::{ClientStatus, ClientWatch};
pub use clock::ClockOffset;
pub use lag::{NextTransaction, Probes, SourceProbe};
pub use last_reload::LastReload;
pub use live::Live;
pub use pipelines::Pipelines;
pub use stalls::{STALL_AFTER, Side, Stalls};
pub use standing::HOLD_SHOWN_AFTER;
pub use state::State;
pub use status::Status;
pub use warnings::Warning;
