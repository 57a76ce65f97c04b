//! The part of towpath that needs no socket and no Kafka: from the bytes of a binary log to the bytes of a record.
//!
//! This crate is internal. It promises no API.

pub mod binlog;
pub mod copied;
pub mod format;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
pub mod large;
pub mod model;
pub mod route;
pub mod schema;
pub mod transaction;
