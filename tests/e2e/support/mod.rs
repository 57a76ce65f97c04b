//! Real servers, the binary under test, and the server's own answer to compare it with.
//!
//! Helpers panic with the cause when something around the test fails; those named `try_*` return it.
//! Every process is killed, and its directory removed, when its handle is dropped.

mod browser;
mod canal_client;
mod certificates;
mod connection;
mod consumer;
mod counting;
mod daemon;
mod kafka;
pub mod oracle;
mod pipeline;
mod process;
mod program;
mod proxy;
pub mod replica;
mod replication;
mod secure_kafka;
mod server;
pub mod shop;
mod tls_front;
mod towpath;
mod wait;
mod zookeeper;

pub use browser::Browser;
pub use canal_client::{CanalAuth, CanalBatch, CanalClient, CanalError};
pub use certificates::{Authority, Issued};
pub use connection::{Connection, quote};
pub use consumer::{Feed, without_repeats};
pub use daemon::{Daemon, free_port, listen};
pub use kafka::{Isolation, Kafka, Record, Stamp, unique_topic};
pub use pipeline::{FullDisk, Pipeline};
pub use process::Signal;
pub use program::Program;
pub use proxy::{Outage, Proxy};
pub use secure_kafka::SecureKafka;
pub use server::{Flavor, Server};
pub use shop::ids;
pub use tls_front::TlsFront;
pub use towpath::{Finished, Running, Towpath, has_warning};
pub use wait::{DEADLINE, wait_for, wait_until};
pub use zookeeper::{Nodes, ZooKeeper};

/// A number from the environment, for the long form of a test.
pub fn setting(name: &str, default: usize) -> usize {
    match std::env::var(name).map(|text| text.parse()) {
        Ok(Ok(number)) => number,
        Ok(Err(_)) => panic!("{name} must be a whole number"),
        Err(_) => default,
    }
}
