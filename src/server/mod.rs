//! What a running process listens on: read-only HTTP, and two sockets in each state directory.

pub mod control;
pub mod http;
pub mod process;
pub mod request;
mod socket;
