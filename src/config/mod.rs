//! Reads the settings from flags, variables and the TOML file, checks them, and builds the structs that commands use.
//!
//! To add a setting, declare it in `keys.rs` and read it with `values.get(&keys::ITS_NAME)`.

mod canal;
mod definition;
mod error;
mod file;
mod file_advice;
pub mod keys;
mod login;
mod merge;
mod output;
mod parse;
mod pipeline;
mod placeholders;
mod process;
mod registry;
mod relevance;
mod replay;
mod routing;
mod setting;
mod sink;
mod snapshot;
mod stray_password;
mod tail;
mod transforms;
mod values;
mod zookeeper;

pub use definition::Definition;
pub use error::{ConfigError, Result};
pub use output::output_and_filter;
pub use parse::{LogFormat, timeout};
pub use pipeline::{default_state_directory, pipeline_settings, source, state_directory};
pub use placeholders::placeholders;
pub use process::{all_pipelines, config_files, process_setting};
pub use relevance::is_relevant;
pub use replay::replay_settings;
pub use setting::{Key, Kind};
pub use snapshot::Item;
pub use stray_password::refuse_password;
pub use tail::tail_settings;
pub use values::Values;
