//! The source's side of a pipeline: its binlog stream, positions in it, and the table definitions that hold there.

mod binlog_stream;
mod connection;
mod error;
mod log_server;
mod mysql_server;
pub mod position;
pub mod reach;
pub mod schema_recovery;
mod settings;
#[cfg(test)]
pub mod testing;
pub mod watchdog;
pub mod xa;

pub use binlog_stream::{BinlogStream, Step};
pub use connection::Source;
pub use error::{Result, SourceError};
#[cfg(test)]
pub use log_server::{Connector, LogWatch};
pub use log_server::{EventReader, LogServer};
pub use mysql_server::{MysqlServer, Network};
pub use settings::{OnPositionLost, ReadOptions, SourceSettings};
