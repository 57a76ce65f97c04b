//! Change data capture from MySQL and MariaDB to Kafka. The command line is the product's interface.

mod backend;
mod backfill;
mod cli;
mod clock;
mod config;
mod console;
mod durable;
mod error;
mod error_code;
mod escape;
mod home;
mod kafka;
mod logging;
#[cfg(test)]
mod manual;
mod memory;
mod monitor;
mod mysql;
mod preflight;
mod process;
mod progress;
mod retry;
mod schema_dump;
mod schema_registry;
mod secret_command;
mod server;
mod settings;
mod shell;
mod shutdown;
#[cfg(test)]
mod simulation;
mod sink;
mod source;
mod state;
mod stream;
mod supervisor;
mod text_file;
mod text_table;
mod threads;
mod tools;
mod wording;
mod zookeeper;

pub use cli::main;
