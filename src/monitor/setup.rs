//! What the console may know of a pipeline's settings. None of it is secret.

use std::path::{Path, PathBuf};

use crate::settings::Settings;
use crate::state::DestinationId;

/// The paths are absolute, so that a command with them works in any directory.
#[derive(Clone, Default)]
pub struct Setup {
    pub config_file: Option<PathBuf>,
    pub state_directory: PathBuf,
    pub dead_letter_directory: Option<PathBuf>,
    /// The first address of the first source.
    pub source: Option<String>,
    pub destination: DestinationId,
}

impl Setup {
    pub fn of(settings: &Settings) -> Self {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
        Self {
            config_file: settings.config_file.as_deref().map(absolute),
            state_directory: absolute(&settings.state_directory),
            dead_letter_directory: (settings.sink.dead_letter_directory.as_deref()).map(absolute),
            source: settings.source.addresses.first().map(ToString::to_string),
            destination: settings.sink.destination_id(),
        }
    }
}
