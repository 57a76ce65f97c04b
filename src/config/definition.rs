//! A pipeline's settings together with what they were made from, so that they can be read again and compared.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{ConfigError, Result};
use super::keys;
use super::process::{self, resolved};
use super::setting::{Key, Setting};
use super::snapshot::Snapshot;
use super::values::Values;
use crate::error_code::ErrorCode;
use crate::settings::Settings;

#[derive(Clone)]
pub struct Definition {
    pub values: Values,
    pub snapshot: Snapshot,
    pub settings: Arc<Settings>,
    archive: Option<PathBuf>,
}

impl Definition {
    /// For a start.
    pub fn all(all: Vec<Values>) -> Result<Vec<Self>> {
        let names_file = all.len() > 1;
        let define = |values| Self::new(Snapshot::of(&values), values, names_file);
        let all = all.into_iter().map(define).collect::<Result<Vec<_>>>()?;
        Self::refuse_conflicts(&all).map(|()| all)
    }

    /// The snapshot comes first. So a file that changes meanwhile counts as changed at the next reload.
    fn new(snapshot: Snapshot, values: Values, names_file: bool) -> Result<Self> {
        let (settings, archive) = process::settings_of(&values, names_file)?;
        Ok(Self {
            values,
            snapshot,
            settings: settings.into(),
            archive,
        })
    }

    /// For a reload. If nothing has changed, this keeps the `earlier` settings, whose secrets may have come from pipes.
    pub fn reread(values: Values, earlier: Option<&Self>) -> Result<Self> {
        // A snapshot leaves these out if they are wrong, which could look like no change.
        super::merge::sources(&values)?;
        super::sink::kafka_properties(&values)?;
        let snapshot = Snapshot::of(&values);
        if let Some(same) = earlier.filter(|it| snapshot.changes_since(&it.snapshot).is_empty()) {
            return Ok(Self {
                values,
                snapshot,
                ..same.clone()
            });
        }
        match snapshot.pipes.first() {
            Some(pipe) => Err(read_only_once(pipe)),
            None => Self::new(snapshot, values, true),
        }
    }

    /// Fails if reading the TOML file again would wait for ever, or find nothing.
    pub fn refuse_pipe(&self) -> Result<()> {
        match &self.values.file {
            Some(file) if file.exists() && !file.is_file() => Err(read_only_once(file)),
            _ => Ok(()),
        }
    }

    pub fn refuse_conflicts(all: &[Self]) -> Result<()> {
        let pipelines = all.iter().map(|it| (&*it.settings, it.archive.as_deref()));
        process::refuse_conflicts(&Vec::from_iter(pipelines))
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    pub fn has_state_directory_of(&self, other: &Self) -> bool {
        resolved(&self.settings.state_directory) == resolved(&other.settings.state_directory)
    }

    /// The changed settings that say where the position is kept or where the changes go. Moving a pipeline needs steps
    /// on all of its instances, so a reload does not do it.
    pub fn changes_that_need_a_restart(&self, earlier: &Self) -> Vec<&'static Key> {
        fn differs<T, O: PartialEq>(both: [&Definition; 2], setting: &Setting<T, O>) -> bool {
            let [old, new] = both.map(|it| it.values.get(setting).ok());
            old != new
        }
        let both = [earlier, self];
        // This leaves out the login in the URL.
        let [old_sink, new_sink] = both.map(|it| it.settings.sink.destination_id().sink);
        let fixed: [(&'static Key, bool); 6] = [
            (&keys::NAME.key, self.name() != earlier.name()),
            (&keys::STATE_DIR.key, {
                self.name() == earlier.name() && !self.has_state_directory_of(earlier)
            }),
            (&keys::SINK.key, old_sink != new_sink),
            (&keys::DELIVERY.key, differs(both, &keys::DELIVERY)),
            (&keys::ZOOKEEPER.key, differs(both, &keys::ZOOKEEPER)),
            (&keys::SINK_STATE_DATABASE.key, {
                differs(both, &keys::SINK_STATE_DATABASE)
            }),
        ];
        let changed = fixed.into_iter().filter(|(_, is_changed)| *is_changed);
        changed.map(|(key, _)| key).collect()
    }
}

fn read_only_once(path: &Path) -> ConfigError {
    let why = format!(
        "{} is not a regular file, so it cannot be read again; restart the process",
        path.display()
    );
    ConfigError::new(ErrorCode::NeedsRestart, why)
}
