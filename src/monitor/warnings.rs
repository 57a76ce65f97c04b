//! Early warnings: a needed log file will soon be purged, or the file numbers will soon run out. Also tables that
//! wait for someone to order their copy, and clocks that disagree.

use serde::{Deserialize, Serialize};

use super::SourceProbe;
use super::clock::{self, ClockOffset};
use super::duration::duration;
use crate::backfill::{describe_failure, uncopied};
use crate::state::Progress;
use towpath_core::model::{LAST_FILE_NUMBER, LogFile};

const AN_HOUR: u64 = 3600;
const A_DAY: u64 = 24 * AN_HOUR;
/// These last two years at one file a minute.
const FEW_FILES: u32 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WarningKind {
    Purge,
    FileNumber,
    Uncopied,
    CopyFailed,
    ClockSkew,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Warning {
    pub kind: WarningKind,
    pub message: String,
}

impl Warning {
    pub fn of(progress: &Progress, probe: &SourceProbe) -> Vec<Self> {
        Self::all(Purge::of(progress, probe).as_ref(), &probe.end.file)
    }

    /// Takes the sources of a merge, by name.
    pub fn of_clocks(clocks: &[(&str, ClockOffset)]) -> Option<Self> {
        clock::skew(clocks).map(|message| Self {
            kind: WarningKind::ClockSkew,
            message,
        })
    }

    pub(super) fn of_uncopied_tables(progress: &Progress) -> Option<Self> {
        uncopied::warning(&progress.backfill.uncopied).map(|message| Self {
            kind: WarningKind::Uncopied,
            message,
        })
    }

    pub(super) fn of_failed_copies(progress: &Progress) -> impl Iterator<Item = Self> {
        progress.backfill.failed.iter().map(|failed| Self {
            kind: WarningKind::CopyFailed,
            message: describe_failure(failed),
        })
    }

    pub(super) fn all(purge: Option<&Purge>, newest: &LogFile) -> Vec<Self> {
        let warnings = [purge.and_then(Purge::warning), file_number_warning(newest)];
        warnings.into_iter().flatten().collect()
    }
}

/// How long the server will keep the oldest file that the pipeline needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Purge {
    /// For a merge as a whole: the source that is most in danger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    pub file: LogFile,
    pub file_state: FileState,
    /// `None` if nothing is purged by age. For an open file, this is a lower bound.
    pub seconds_left: Option<u64>,
    pub retention_seconds: Option<u64>,
    pub setting: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    Open,
    Closed,
    Purged,
}

impl Purge {
    pub fn of(progress: &Progress, probe: &SourceProbe) -> Option<Self> {
        let mut purge = Self::of_file(progress.oldest_needed_file(), probe)?;
        if probe.lost.as_ref() == Some(&progress.cursor.position) {
            (purge.file_state, purge.seconds_left) = (FileState::Purged, Some(0));
        }
        Some(purge)
    }

    /// The least is the most urgent. A file that is still open, or is kept for ever, is in no danger.
    pub fn urgency(&self) -> (bool, u64) {
        let is_safe = self.file_state == FileState::Open || self.seconds_left.is_none();
        (is_safe, self.seconds_left.unwrap_or(u64::MAX))
    }

    fn of_file(file: &LogFile, probe: &SourceProbe) -> Option<Self> {
        let retention = probe.retention?;
        let period = retention.period.map(|period| period.as_secs());
        let (file_state, seconds_left) = if *file >= probe.end.file {
            (FileState::Open, period)
        } else if probe.closed.iter().all(|end| end.file != *file) {
            (FileState::Purged, Some(0))
        } else {
            // Since the probe the pipeline may have moved on to a later file, which is kept at least as long.
            let (_, closed) = (probe.closing.as_ref()).filter(|(known, _)| known <= file)?;
            let age = (probe.now() - f64::from(*closed)) as u64;
            let left = period.map(|period| period.saturating_sub(age));
            (FileState::Closed, left)
        };
        Some(Self {
            source: None,
            file: file.clone(),
            file_state,
            seconds_left,
            retention_seconds: period,
            setting: retention.setting.into(),
        })
    }

    fn warning(&self) -> Option<Warning> {
        let Self { file, setting, .. } = self;
        let margin = (self.retention_seconds.unwrap_or(0) / 2).clamp(AN_HOUR, A_DAY);
        let message = match (self.file_state, self.seconds_left?) {
            (FileState::Purged, _) => format!(
                "the server no longer has {file}, which this pipeline has not finished with; on_position_lost decides what follows"
            ),
            (FileState::Closed, left) if left <= margin => {
                let when = match left {
                    0 => "at any moment".into(),
                    left => format!("in {}", duration(left as f64)),
                };
                format!(
                    "the server may purge {file} {when}, and this pipeline still needs it; let the pipeline catch up, or raise {setting}"
                )
            }
            (FileState::Open | FileState::Closed, _) => return None,
        };
        Some(Warning {
            kind: WarningKind::Purge,
            message,
        })
    }
}

pub fn files_left(newest: &LogFile) -> u32 {
    LAST_FILE_NUMBER - newest.number()
}

fn file_number_warning(newest: &LogFile) -> Option<Warning> {
    let left = files_left(newest);
    (left < FEW_FILES).then(|| Warning {
        kind: WarningKind::FileNumber,
        message: format!(
            "{newest} is {left} files from number {LAST_FILE_NUMBER}, where the server stops logging; \
             fail over, or stop writes, let every replica catch up and reset the log"
        ),
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::monitor::lag::tests::probe;
    use crate::mysql::Retention;

    fn purge(file: &str, hours: Option<u64>, closed_hours_ago: u32) -> (Option<u64>, bool) {
        let now = 100_000_000;
        let probe = SourceProbe {
            seconds: now.into(),
            retention: Some(Retention {
                period: hours.map(|hours| Duration::from_secs(hours * AN_HOUR)),
                setting: "a setting",
            }),
            closing: Some(("log.2".parse().unwrap(), now - closed_hours_ago * 3600)),
            ..probe()
        };
        let purge = Purge::of_file(&file.parse().unwrap(), &probe).unwrap();
        let hours_left = purge.seconds_left.map(|left| left.div_ceil(AN_HOUR));
        (hours_left, purge.warning().is_some())
    }

    #[test]
    fn the_warning_comes_at_half_the_retention_or_a_day_ahead() {
        assert_eq!(purge("log.2", Some(720), 690), (Some(30), false));
        assert_eq!(purge("log.2", Some(720), 700), (Some(20), true));
        assert_eq!(purge("log.2", Some(24), 11), (Some(13), false));
        assert_eq!(purge("log.2", Some(24), 13), (Some(11), true));
        assert_eq!(purge("log.2", Some(24), 99), (Some(0), true));
    }

    #[test]
    fn only_a_closed_or_missing_file_is_in_danger() {
        assert_eq!(purge("log.4", Some(0), 0), (Some(0), false));
        assert_eq!(purge("log.2", None, 9999), (None, false));
        assert_eq!(purge("log.1", None, 0), (Some(0), true));
    }
}
