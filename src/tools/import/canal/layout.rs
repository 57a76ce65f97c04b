//! Finds one destination's files in Canal's home, its `conf`, a destination's directory, or a directory of copies.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Request, Result};
use crate::config::ConfigError;
use crate::text_file::read_text_or_gbk;
use crate::tools::import::{json, properties};

pub const GLOBAL: &str = "canal.properties";
pub const INSTANCE: &str = "instance.properties";

pub struct Layout {
    pub destination: String,
    /// Holds instance.properties.
    pub directory: PathBuf,
    /// Holds canal.properties.
    pub conf: Option<PathBuf>,
}

impl Layout {
    pub fn find(request: &Request) -> Result<Self> {
        let given = &request.directory;
        let refuse = |why: String| ConfigError::import(format!("{} {why}", given.display()));
        let directory = given
            .canonicalize()
            .map_err(|error| refuse(format!("cannot be read: {error}; check the path")))?;
        if !directory.is_dir() {
            return Err(refuse("is a file; give the directory that holds it".into()));
        }
        let mut found = if directory.join(INSTANCE).exists() {
            BTreeMap::from([(destination_name(&directory), directory)])
        } else {
            let in_conf = destinations(&directory.join("conf")).unwrap_or_default();
            match in_conf.is_empty() {
                true => destinations(&directory)
                    .map_err(|error| refuse(format!("cannot be read: {error}")))?,
                false => in_conf,
            }
        };
        if found.is_empty() {
            return Err(refuse(format!(
                "has no {INSTANCE}; give Canal's home, its conf directory or one destination's directory. \
                 From Canal Admin, first save {GLOBAL} and {INSTANCE} into a directory"
            )));
        }
        let names = found.keys().cloned().collect::<Vec<_>>().join(", ");
        let chosen = match (&request.destination, &request.name) {
            (Some(wanted), _) => found.remove_entry(wanted),
            _ if found.len() == 1 => found.pop_first(),
            (None, name) => name.as_ref().and_then(|name| found.remove_entry(name)),
        };
        let (destination, directory) = chosen.ok_or_else(|| {
            refuse(format!(
                "has these destinations: {names}. Choose one with --destination; each becomes a pipeline of its own"
            ))
        })?;
        let mut nearby = directory.ancestors().take(2);
        Ok(Self {
            conf: nearby.find(|at| at.join(GLOBAL).exists()).map(Into::into),
            destination,
            directory,
        })
    }
}

fn destinations(conf: &Path) -> std::io::Result<BTreeMap<String, PathBuf>> {
    let paths = conf.read_dir()?.flatten().map(|entry| entry.path());
    Ok(paths
        .filter(|path| path.join(INSTANCE).exists())
        .map(|path| (last_part(&path), path))
        .collect())
}

fn last_part(path: &Path) -> String {
    path.file_name()
        .map_or("canal".into(), |name| name.to_string_lossy().into())
}

/// A directory of copies can have any name, so a name in the files is preferred. Errors in them are reported later.
fn destination_name(directory: &Path) -> String {
    let read = |file| read_text_or_gbk(&directory.join(file)).ok();
    let in_cursor = || {
        let meta = json::parse(&read("meta.dat")?).ok()?;
        Some(meta.get("destination")?.as_str()?.to_owned())
    };
    let in_settings = || {
        let mut entries = properties::parse(&read(GLOBAL)?).ok()?;
        Some(entries.remove("canal.destinations")?.value.trim().into())
    };
    let is_one_name = |name: &String| !name.is_empty() && !name.contains([',', '$', '=']);
    let stated = in_cursor().or_else(in_settings).filter(is_one_name);
    stated.unwrap_or_else(|| last_part(directory))
}
