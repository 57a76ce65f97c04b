//! Which instance of a pipeline leads.

mod directory;
mod interface;
mod kafka;
mod mysql;
mod zookeeper;

pub use directory::DirectoryLock;
pub use interface::{Election, HeldLease};
pub use kafka::GroupElection;
pub use mysql::TargetLock;
pub use zookeeper::{ZooKeeperElection, leader_in};
