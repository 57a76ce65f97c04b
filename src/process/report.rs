//! The outcome of a reload or a restart, for the command that asked, the log and the status.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config::{ConfigError, Definition};
use crate::error_code::{CodedError, ErrorCode};
use crate::logging::log_error;
use crate::monitor::LastReload;
use crate::wording::counted;

/// Why nothing is changed.
pub enum Refusal {
    Settings(CodedError),
    /// A server refuses the settings, or the machine does.
    Fault(CodedError),
}

impl From<ConfigError> for Refusal {
    fn from(error: ConfigError) -> Self {
        Self::Settings(error.0)
    }
}

/// What has happened to one pipeline. It names settings, and never shows their values.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub pipeline: String,
    pub summary: String,
    pub is_changed: bool,
    pub notes: Vec<String>,
    /// Why it does not run with the new settings.
    pub problem: Option<String>,
}

impl Outcome {
    pub fn new(pipeline: &str, summary: String, is_changed: bool) -> Self {
        Self {
            pipeline: pipeline.into(),
            summary,
            is_changed,
            notes: Vec::new(),
            problem: None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setback {
    /// Nothing has changed, because a file is wrong.
    WrongSettings(String),
    /// Nothing has changed, for another reason.
    Refused(String),
    /// Some pipelines do not run with their new settings.
    Incomplete(String),
}

impl Setback {
    pub fn error(&self) -> CodedError {
        match self {
            Self::WrongSettings(why) | Self::Refused(why) => ErrorCode::ReloadRefused.error(why),
            Self::Incomplete(why) => ErrorCode::ReloadIncomplete.error(why),
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub outcomes: Vec<Outcome>,
    pub setback: Option<Setback>,
    /// The TOML files of the process.
    files: Vec<String>,
    /// The state directories of the process.
    directories: Vec<String>,
}

impl Report {
    pub(super) fn of(outcomes: Vec<Outcome>) -> Self {
        let mut problems = outcomes.iter().filter_map(|it| {
            let problem = it.problem.as_ref()?;
            Some(format!(
                "the pipeline {} is not ready: {problem}",
                it.pipeline
            ))
        });
        let setback = problems.next().map(|first| match problems.count() {
            0 => Setback::Incomplete(first),
            more => Setback::Incomplete(format!("{first} (and {more} more)")),
        });
        Self {
            outcomes,
            setback,
            ..Self::default()
        }
    }

    pub(super) fn refused(command: &str, refusal: &Refusal) -> Self {
        let (Refusal::Settings(cause) | Refusal::Fault(cause)) = refusal;
        let code = cause.code;
        let why = format!("the {command} is refused, and nothing has changed: {code}: {cause}");
        Self {
            setback: Some(match refusal {
                Refusal::Settings(_) => Setback::WrongSettings(why),
                Refusal::Fault(_) => Setback::Refused(why),
            }),
            ..Self::default()
        }
    }

    pub(super) fn describe_process<'a>(&mut self, all: impl Iterator<Item = &'a Definition>) {
        for definition in all {
            (self.files).extend(definition.values.file.as_deref().map(canonical));
            (self.directories).push(canonical(&definition.settings.state_directory));
        }
    }

    /// Whether the process that has answered reads this file.
    pub fn has_file(&self, file: &Path) -> bool {
        self.files.contains(&canonical(file))
    }

    /// Whether it has the pipeline with this state directory.
    pub fn has_directory(&self, directory: &Path) -> bool {
        self.directories.contains(&canonical(directory))
    }

    /// The caller must escape the lines before it prints them.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for outcome in &self.outcomes {
            lines.push(format!("{}: {}", outcome.pipeline, outcome.summary));
            let details = outcome.problem.iter().chain(&outcome.notes);
            lines.extend(details.map(|text| format!("  {text}")));
        }
        lines
    }

    pub(super) fn log(&self, command: &str) {
        for outcome in &self.outcomes {
            let name = &outcome.pipeline;
            if outcome.is_changed {
                tracing::info!("{command} of {name}: {}", outcome.summary);
            }
            for note in &outcome.notes {
                tracing::warn!("{command} of {name}: {note}");
            }
        }
        let changed = self.outcomes.iter().filter(|it| it.is_changed).count();
        match &self.setback {
            Some(setback) => log_error(&setback.error()),
            None => tracing::info!(
                "the {command} is done, and has changed {}",
                counted(changed, "pipeline")
            ),
        }
    }

    pub(super) fn for_status(&self, pipeline: &str) -> LastReload {
        let own = self.outcomes.iter().find(|it| it.pipeline == pipeline);
        let message = match (&self.setback, own) {
            (Some(setback), _) => setback.error().message,
            (None, own) => own.map(|it| it.summary.clone()).unwrap_or_default(),
        };
        LastReload {
            time: format!("{:.0}", jiff::Timestamp::now()),
            succeeded: self.setback.is_none(),
            message,
        }
    }
}

/// The process and the command may have different working directories.
fn canonical(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    path.to_string_lossy().into_owned()
}
