//! The data of the page of all pipelines.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::commands::Commands;
use super::history::Samples;
use super::listing::{Listing, Selection};
use super::notice::Severity;
use super::recorder::Recording;
use super::summary::Summary;
use crate::monitor::{Live, Purge, State, Status};

#[derive(Serialize)]
pub struct Overview {
    version: &'static str,
    /// The name of the pipeline, if the process has just one.
    only: Option<String>,
    critical: usize,
    warning: usize,
    states: BTreeMap<String, usize>,
    /// With the name of its pipeline.
    next_purge: Option<(String, Purge)>,
    history: Samples,
    pipelines: Listing<Summary>,
}

impl Overview {
    pub fn new(pipelines: &[Arc<Live>], recording: &Recording, selection: &Selection) -> Self {
        let mut all = Vec::from_iter(pipelines.iter().map(|live| {
            let commands = Commands::new(&live.name, &live.setup());
            let track = recording.track(&live.name);
            Summary::new(live, &Status::in_memory(live), track, &commands).0
        }));
        // A failed one does not recover by itself. Equals go by name, so that rows do not jump while someone reads them.
        all.sort_by_cached_key(|it| {
            (
                Reverse(it.severity),
                it.state != State::Failed,
                it.name.clone(),
            )
        });
        let mut states = BTreeMap::new();
        for summary in &all {
            *states.entry(summary.state.to_string()).or_default() += 1;
        }
        let count = |severity| all.iter().filter(|it| it.severity == severity).count();
        let purges = all
            .iter()
            .filter_map(|it| Some((it.name.clone(), it.purge.clone()?)));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            only: (all.len() == 1).then(|| all[0].name.clone()),
            critical: count(Severity::Critical),
            warning: count(Severity::Warning),
            states,
            next_purge: (purges.filter(|(_, it)| it.seconds_left.is_some()))
                .min_by_key(|(_, it)| it.urgency()),
            history: recording.of_all.samples(recording.end),
            pipelines: selection.apply(all, Summary::words),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn of_many_pipelines_a_few_are_listed_and_problems_come_first() {
        let pipelines = Vec::from_iter((0..500).map(|number| {
            let mut live = Live::default();
            live.name = format!("p{number:03}");
            live.enter(match number {
                300 => State::Paused,
                400 => State::Failed,
                450 => State::Standby,
                _ => State::Streaming,
            });
            Arc::new(live)
        }));
        let overview = |query| {
            let selection = Selection::parse(query).unwrap();
            json!(Overview::new(&pipelines, &Recording::default(), &selection))
        };
        let all = overview("");
        let listed = all["pipelines"]["items"].as_array().unwrap();
        let names = Vec::from_iter(listed.iter().map(|it| &it["name"]));
        assert_eq!(
            json!([names[..3], names.len()]),
            json!([["p400", "p300", "p000"], 25])
        );
        assert_eq!(
            json!([all["critical"], all["warning"], all["states"]["streaming"]]),
            json!([1, 1, 497])
        );
        let standby = overview("filter=Standby");
        assert_eq!(standby["pipelines"]["items"][0]["name"], "p450");
        assert_eq!(standby["critical"], 1);
    }
}
