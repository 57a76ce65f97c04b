//! The settings that all pipelines of a process share, and the checks between those pipelines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use super::error::{ConfigError, Result};
use super::pipeline::pipeline_and_archive;
use super::setting::Setting;
use super::stray_password::refuse_password;
use super::values::Values;
use crate::error_code::ErrorCode;
use crate::settings::Settings;

/// Each pipeline has a few threads and connections of its own.
const MAX_PIPELINES: usize = 1000;

/// Reads a setting of the whole process. Any of the files may give it, but they must not differ.
pub fn process_setting<T, O: PartialEq>(all: &[Values], setting: &Setting<T, O>) -> Result<O> {
    let mut giving = (all.iter()).filter(|values| values.precedence(setting).is_some());
    let first = giving.next().unwrap_or(&Values::default()).get(setting)?;
    for values in giving {
        if values.get(setting)? != first {
            let why = "another file differs, and a process has only one; give it once";
            return Err(values.invalid(setting, why));
        }
    }
    Ok(first)
}

/// Replaces each directory by the `.toml` files in it, sorted by name. Hidden files are skipped.
pub fn config_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        refuse_password("--config", &path.to_string_lossy())?;
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let refuse = |why: String| {
            ConfigError::new(
                ErrorCode::UnreadableFile,
                format!("the directory {} {why}", path.display()),
            )
        };
        let listing = std::fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let listing = listing.map_err(|error| refuse(format!("cannot be read: {error}")))?;
        let mut found: Vec<_> = (listing.iter())
            .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
            .map(|entry| entry.path())
            .filter(|file| file.extension().is_some_and(|ending| ending == "toml"))
            .collect();
        if found.is_empty() {
            return Err(refuse("has no .toml file; check --config".into()));
        }
        found.sort();
        files.extend(found);
    }
    if files.len() > MAX_PIPELINES {
        return Err(ConfigError::new(
            ErrorCode::Argument,
            format!(
                "--config names {} files, and the limit is {MAX_PIPELINES}; share them among processes",
                files.len()
            ),
        ));
    }
    Ok(files)
}

pub fn all_pipelines(all: &[Values]) -> Result<Vec<Settings>> {
    let pipelines = all.iter().map(|values| settings_of(values, all.len() > 1));
    let pipelines = pipelines.collect::<Result<Vec<_>>>()?;
    let claims = pipelines
        .iter()
        .map(|(it, archive)| (it, archive.as_deref()));
    refuse_conflicts(&Vec::from_iter(claims))?;
    let settings = pipelines.into_iter().map(|(settings, _)| settings);
    Ok(settings.collect())
}

/// Also returns the pipeline's archive. Among several pipelines, an error must name its file.
pub(super) fn settings_of(
    values: &Values,
    names_file: bool,
) -> Result<(Settings, Option<PathBuf>)> {
    pipeline_and_archive(values).map_err(|error| match &values.file {
        Some(file) if names_file => {
            ConfigError::new(error.0.code, format!("{}: {error}", file.display()))
        }
        _ => error,
    })
}

/// Two pipelines must not have the same name, the same directory, or the same server id on one server.
pub(super) fn refuse_conflicts(pipelines: &[(&Settings, Option<&Path>)]) -> Result<()> {
    let mut names = BTreeSet::new();
    for (Settings { name, .. }, _) in pipelines {
        if !names.insert(name) {
            let why = format!("two pipelines are named {name}; give each file its own name");
            return Err(ConfigError::new(ErrorCode::PipelinesClash, why));
        }
    }
    let mut owners = BTreeMap::new();
    for (settings, archive) in pipelines {
        let directory = |key, path: &Path| format!("{key} {}", resolved(path).display());
        let dead_letters = settings.sink.dead_letter_directory.as_deref();
        let servers = settings.sources().flat_map(|Settings { source, .. }| {
            (source.addresses.iter()).map(|server| (source.server_id, server))
        });
        let claims = servers
            .filter_map(|(id, server)| Some(format!("server_id {} on {server}", id?)))
            .chain([directory("state_dir", &settings.state_directory)])
            .chain(archive.iter().map(|path| directory("archive", path)))
            .chain(dead_letters.map(|path| directory("dead_letter_dir", path)));
        for claim in claims {
            let owner = *owners.entry(claim.clone()).or_insert(&settings.name);
            if *owner != settings.name {
                return Err(ConfigError::new(
                    ErrorCode::PipelinesClash,
                    format!(
                        "the pipelines {owner} and {} both have the {claim}; give each its own",
                        settings.name
                    ),
                ));
            }
        }
    }
    Ok(())
}

/// Makes a path absolute and follows its links. Unlike `canonicalize`, this also works if the path does not exist yet.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let mut resolved = std::env::current_dir().unwrap_or_default();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}
