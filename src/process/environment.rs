//! What a process needs from the command line that started it.

use std::path::Path;

use crate::config::{self, Definition, Values};
use crate::error_code::CodedError;

pub trait Environment {
    /// Reads the files of all pipelines again, with the same flags and variables on top.
    fn read_all(&self) -> config::Result<Vec<Values>>;

    /// The same for one pipeline.
    fn read_one(&self, file: Option<&Path>) -> config::Result<Values>;

    /// Fails if the process cannot run so many pipelines.
    fn check_limits(&self, all: &[Definition]) -> Result<(), CodedError>;

    /// Adapts the log and the buffers to these pipelines, before they start.
    fn prepare_for(&self, all: &[Definition]);
}
