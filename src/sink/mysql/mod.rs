//! Applies the stream to another server.
//!
//! Rows and the checkpoint after them commit in one transaction there, which holds whole source transactions only. So
//! the target's checkpoint says exactly what the target has, and after any failure (a lost connection, a commit without an
//! answer, a deadlock) the pipeline reads it again and goes on from there. DDL commits by itself; see `fingerprint`.

mod applier;
mod clause;
mod coalesce;
mod context;
mod copy;
mod ddl;
mod error;
mod factory;
mod fingerprint;
mod fit;
mod guard;
mod image;
mod link;
mod objects;
mod preflight;
mod probe;
mod references;
mod rows;
mod script;
mod session;
mod settings;
mod shards;
mod sink;
mod state;
mod table;
mod tables;
mod takeover;

use error::Result;
pub use error::TargetError;
pub use factory::TargetFactory;
pub use link::Link;
pub use settings::{SystemZone, TargetSettings};
pub use state::peek;
pub use takeover::{IdleSession, Takeover};
