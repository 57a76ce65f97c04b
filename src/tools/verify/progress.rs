//! The pipeline under verification: which sources it reads, and how much of each log Kafka has acknowledged.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::order::SourceNames;
use super::source::Source;
use super::{Result, VerifyError};
use crate::monitor::{State, Status};
use crate::mysql::{MysqlError, Server};
use crate::server::control::{self, Request};
use crate::settings::Settings;
use crate::state::store::CheckpointStore;
use crate::state::{Backfill, Progress, StateDirectory};
use towpath_core::model::{Cursor, Position, SourcePosition};
use towpath_core::route::Shard;

const POLL: Duration = Duration::from_millis(20);
/// How often a wait looks at whether the pipeline can end it.
const REVIEW_INTERVAL: Duration = Duration::from_secs(1);
const STATUS_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Pipeline<'a> {
    settings: &'a Settings,
    store: &'a dyn CheckpointStore,
    wait: Duration,
    /// Those that are not retired, in name order.
    pub sources: Vec<Source<'a>>,
    pub names: SourceNames,
}

/// How a wait for the ends of the logs came out.
pub struct Standing {
    /// As `Pipeline::sources`.
    pub sources: Vec<SourceStanding>,
}

pub struct SourceStanding {
    /// The source's own.
    saved: Progress,
    log_end: SourcePosition,
    /// Why the pipeline is short of that end, worded to come after "the pipeline".
    obstacle: Option<String>,
}

impl<'a> Pipeline<'a> {
    pub async fn find(
        settings: &'a Settings,
        store: &'a dyn CheckpointStore,
        wait: Duration,
    ) -> Result<Self> {
        let saved = last_saved(settings, store).await?;
        if saved.name != settings.name {
            return Err(VerifyError::OtherPipeline(saved.name));
        }
        // The rows of a source that is left out would count as only in the topic.
        let is_retired = |it: &Settings| {
            it.merged_as
                .as_ref()
                .is_some_and(|it| saved.has_retired(it))
        };
        let active = settings.sources().filter(|it| !is_retired(it));
        let names = source_names(&saved);
        let given = Vec::from_iter(active.clone().filter_map(|it| it.merged_as.clone()));
        if given != names.active || saved.merge.is_some() != settings.merge.is_some() {
            return Err(VerifyError::OtherSources {
                saved: list_sources(&names.active),
                given: list_sources(&Vec::from_iter(
                    settings.sources().filter_map(|it| it.merged_as.clone()),
                )),
            });
        }
        let mut sources = Vec::new();
        for source in active {
            sources
                .push(Source::find(source, own_progress(&saved, source.merged_as.as_ref())).await?);
        }
        Ok(Self {
            settings,
            store,
            wait,
            sources,
            names,
        })
    }

    /// Waits until the pipeline has saved the present end of each log, unless an earlier wait has failed.
    pub async fn catch_up(&self, before: Option<&Standing>) -> Result<Standing> {
        let has_failed_before = before.is_some_and(|before| before.obstacle().is_some());
        let mut log_ends = Vec::new();
        for source in &self.sources {
            log_ends.push(source.log_end().await?);
        }
        let wait = match has_failed_before {
            true => Duration::ZERO,
            false => self.wait,
        };
        let (deadline, mut sources) = (Instant::now() + wait, Vec::new());
        for (source, log_end) in self.sources.iter().zip(log_ends) {
            sources.push(self.await_position(source, log_end, deadline).await?);
        }
        Ok(Standing { sources })
    }

    async fn await_position(
        &self,
        source: &Source<'_>,
        log_end: Position,
        deadline: Instant,
    ) -> Result<SourceStanding> {
        let (mut review, mut obstacle) = (Instant::now(), None);
        loop {
            let whole = last_saved(self.settings, self.store).await?;
            let saved = own_progress(&whole, source.name());
            let position = &saved.cursor.position;
            if source_names(&whole).active != self.names.active {
                obstacle = Some("has added or retired a source meanwhile (run this again)".into());
            } else if !source.is_read_by(&saved) {
                obstacle = Some("has moved to another server".into());
            } else if *position >= log_end && *position <= source.log_end().await? {
                // A position beyond the log's end is from before a reset.
                obstacle = None;
            } else if obstacle.is_none() {
                // The position is read once more after an obstacle is found, since a stop saves one.
                if Instant::now() >= review {
                    (obstacle, review) = (self.obstacle().await, Instant::now() + REVIEW_INTERVAL);
                }
                if obstacle.is_none() && Instant::now() >= deadline {
                    obstacle =
                        Some("is too far behind (let it catch up, or raise verify_wait)".into());
                }
                sleep(POLL).await;
                continue;
            }
            let log_end = SourcePosition {
                source: source.name().cloned(),
                position: log_end,
            };
            return Ok(SourceStanding {
                saved,
                log_end,
                obstacle,
            });
        }
    }

    /// What keeps the pipeline from moving until a person acts.
    async fn obstacle(&self) -> Option<String> {
        let directory = &self.settings.state_directory;
        if !StateDirectory::is_in_use(directory) {
            return Some("is stopped (start it)".into());
        }
        let status = control::ask::<Status>(directory, &Request::Status, STATUS_TIMEOUT).await;
        match status.ok()?.state {
            State::Paused => Some("is paused (run `towpath resume`)".into()),
            State::Standby => {
                Some("is led by another instance (run this beside the leader)".into())
            }
            _ => None,
        }
    }

    /// Waits for as long as the pipeline makes progress with these requests. Returns why it does not.
    pub async fn await_repairs(&self, files: &[&Path]) -> Result<Option<String>> {
        let (mut state, mut changed) = (None, Instant::now());
        let mut review = Instant::now();
        while files.iter().any(|file| file.exists()) {
            if Instant::now() >= review {
                review = Instant::now() + REVIEW_INTERVAL;
                let saved = last_saved(self.settings, self.store).await?;
                let waiting = Vec::from_iter(files.iter().copied().filter(|it| it.exists()));
                let sources = self.settings.sources();
                let sources = sources.map(|it| (it.merged_as.as_ref(), &*it.state_directory));
                let now = Some((backfills_with(&waiting, sources, &saved), waiting.len()));
                if now != state {
                    (state, changed) = (now, Instant::now());
                }
                if let Some(obstacle) = self.obstacle().await {
                    return Ok(Some(format!("the pipeline {obstacle}")));
                }
                if changed.elapsed() > self.wait {
                    let seconds = self.wait.as_secs();
                    return Ok(Some(format!(
                        "the pipeline has sent none for {seconds} s (see its log)"
                    )));
                }
            }
            sleep(POLL).await;
        }
        Ok(None)
    }
}

async fn last_saved(settings: &Settings, store: &dyn CheckpointStore) -> Result<Progress> {
    let directory = &settings.state_directory;
    let saved = store.last_saved(StateDirectory::peek(directory)?).await;
    saved.ok_or_else(|| VerifyError::NoState(directory.clone()))
}

fn own_progress(whole: &Progress, source: Option<&Arc<str>>) -> Progress {
    let merged = source.and_then(|name| whole.of_source(name));
    merged.unwrap_or_else(|| whole.clone())
}

/// The backfills of the sources that have one of these requests. A repair can wait for its own source's open snapshot,
/// but never for another source. Each source comes with its state directory.
fn backfills_with<'s>(
    requests: &[&Path],
    sources: impl Iterator<Item = (Option<&'s Arc<str>>, &'s Path)>,
    whole: &Progress,
) -> Vec<Backfill> {
    sources
        .filter(|(_, directory)| requests.iter().any(|it| it.parent() == Some(directory)))
        .map(|(name, _)| own_progress(whole, name).backfill)
        .collect()
}

fn source_names(whole: &Progress) -> SourceNames {
    let names = whole.merge.iter().flat_map(|it| it.sources.keys()).cloned();
    let (retired, active) = names.partition(|name| whole.has_retired(name));
    SourceNames { active, retired }
}

fn list_sources(names: &[Arc<str>]) -> String {
    match names {
        [] => "a single source".into(),
        _ => format!("a merge of {}", names.join(", ")),
    }
}

impl Standing {
    fn obstacle(&self) -> Option<String> {
        self.sources.iter().find_map(|it| {
            Some(format!(
                "the pipeline {}: it has delivered up to {}, and the log ends at {}",
                it.obstacle.as_ref()?,
                it.saved.cursor.position,
                it.log_end
            ))
        })
    }

    /// Why rows of these shards may still be on their way to the topic. Any source may have had a shard until lately.
    pub fn doubt_about<'s>(&self, mut shards: impl Iterator<Item = &'s Shard>) -> Option<String> {
        let is_copying = shards.any(|shard| {
            let mut own = self
                .sources
                .iter()
                .filter(|it| it.log_end.source == shard.source);
            own.any(|it| it.saved.backfill.is_requested(&shard.name))
        });
        let copying =
            || is_copying.then(|| "its backfill is not finished; run this again afterwards".into());
        self.obstacle().or_else(copying)
    }
}

impl SourceStanding {
    /// Returns once a SELECT sees all that was logged before this standing's end.
    pub async fn await_visible(
        &self,
        earlier: &Self,
        server: &mut Server,
    ) -> Result<(), MysqlError> {
        // The server's own GTID set leaves out just those transactions that we must wait for.
        let cursor = match self.obstacle {
            None => self.saved.cursor.clone(),
            Some(_) => Cursor::at(self.log_end.position.clone()),
        };
        let prepared = earlier.saved.prepared.iter();
        let decided = prepared.filter(|xa| !self.saved.prepared.contains(xa));
        let decided: Vec<_> = decided.map(|xa| xa.id.clone()).collect();
        server.await_visible(&cursor, &decided).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_source_of_a_request_makes_progress_with_it() {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v2-merged");
        let mut saved = StateDirectory::peek(&fixture).unwrap().unwrap();
        let names = Vec::from_iter(saved.merge.as_ref().unwrap().sources.keys().cloned());
        let watched = |saved: &Progress| {
            let sources = names.iter().map(Some).zip(["own", "other"].map(Path::new));
            backfills_with(&[Path::new("own/repair-1-0")], sources, saved)
        };
        let before = watched(&saved);
        saved.edit_source(&names[1], |it| it.backfill.rows_copied += 1);
        assert_eq!(watched(&saved), before);
        saved.edit_source(&names[0], |it| it.backfill.rows_copied += 1);
        assert_ne!(watched(&saved), before);
    }
}
