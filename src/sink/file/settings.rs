//! The settings of a `file:` sink.

use std::path::PathBuf;
use std::time::Duration;

use crate::home::expand_home;
use crate::mysql::strip_scheme;

#[derive(Clone, Debug)]
pub struct FileSettings {
    pub directory: PathBuf,
    pub segment_bytes: u64,
    pub segment_age: Option<Duration>,
    pub retention: Option<Duration>,
}

/// Reads `file:DIR`, and also `file:///DIR`.
pub fn directory_of(url: &str) -> Result<PathBuf, &'static str> {
    let path = strip_scheme(url, "file:").unwrap_or(url);
    match path.strip_prefix("//") {
        Some(absolute) if absolute.starts_with('/') => Ok(absolute.into()),
        Some(at_home) if at_home.starts_with("~/") => Ok(expand_home(at_home)),
        None if !path.is_empty() && !path.contains("://") => Ok(expand_home(path)),
        _ => Err("write file:DIR, as in file:/var/lib/changes or file:changes"),
    }
}
