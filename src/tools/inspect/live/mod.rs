//! A live server as the input. Each file of its log is read as a copy from a pipe would be.
//!
//! No dump registers as a replica or has a server id, so the server disconnects no pipeline and no replica for it.

mod file;
mod range;
mod schema;
mod server;

pub use range::inputs;
pub use schema::ServerSchema;
pub use server::Server;
