//! A pipeline in one row of the overview.

use serde::Serialize;

use super::commands::Commands;
use super::notice::{Notice, Severity};
use super::problems;
use super::recorder::Track;
use crate::monitor::{Live, Purge, Side, State, Status};
use crate::wording::counted;

/// A merge can have a problem for each of its sources.
const MAX_TITLES: usize = 3;

#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub state: State,
    /// Only for a pipeline that can have standbys.
    role: Option<&'static str>,
    pub severity: Severity,
    /// The titles of the worst ones.
    problems: Vec<String>,
    /// What is worth knowing, but is no problem.
    notes: Vec<String>,
    slow: Option<Side>,
    lag_seconds: Option<f64>,
    rows_per_second: f32,
    pub purge: Option<Purge>,
    trend: Vec<f32>,
}

impl Summary {
    /// Also returns the problems in full.
    pub fn new(
        live: &Live,
        status: &Status,
        track: &Track,
        commands: &Commands,
    ) -> (Self, Vec<Notice>) {
        let slow = problems::slow_side(status, track, live.sink_timer().oldest_pending());
        let problems = problems::find(status, slow, track, commands);
        let counts = [
            (status.sources.len() as u64, "merged source"),
            (status.gap_count, "gap"),
            (status.skip_count, "skip"),
            (status.dead_letters, "dead letter"),
        ];
        let counts = counts.into_iter().filter(|(count, _)| *count > 0);
        let notes = counts.map(|(count, noun)| counted(count as usize, noun));
        let newest = track.history.newest();
        let summary = Self {
            name: status.name.clone(),
            state: status.state,
            role: match status.state {
                State::Standby => Some("standby"),
                _ => live.is_leader().then_some("leader"),
            },
            severity: problems.first().map(|it| it.severity).unwrap_or_default(),
            problems: Vec::from_iter(problems.iter().take(MAX_TITLES).map(|it| it.title.clone())),
            notes: notes
                .chain(status.backfilling.then(|| "backfilling".into()))
                .collect(),
            slow,
            lag_seconds: status.lag_seconds,
            rows_per_second: newest.changed + newest.copied.max(0.0),
            purge: status.purge.clone(),
            trend: track.history.trend(),
        };
        (summary, problems)
    }

    /// What the filter searches.
    pub fn words(&self) -> String {
        let (name, state, role) = (&self.name, self.state, self.role.unwrap_or_default());
        format!(
            "{name} {state} {role} {} {}",
            self.problems.join(" "),
            self.notes.join(" ")
        )
    }
}
