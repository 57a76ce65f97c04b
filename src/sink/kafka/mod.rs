//! Records into Kafka, at least once or exactly once.

mod client;
mod commit_timer;
mod context;
mod factory;
mod header;
mod ledger;
mod linger;
mod preflight;
mod producer;
mod survey;
mod topics;
mod transactions;

pub use factory::KafkaFactory;
#[cfg(test)]
pub use ledger::Ledger;
pub use transactions::Transactions;
