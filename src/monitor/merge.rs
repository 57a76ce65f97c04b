//! The status of a merge. Each source is measured as if it were a pipeline of its own, and the results are then combined.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::clock::ClockOffset;
use super::source_status::{SourceState, SourceStatus};
use super::standing::Standing;
use super::warnings::{Purge, Warning};
use super::{Live, Probes, Side, State, Status};
use crate::backfill::BackfillStatus;
use crate::state::{Membership, Progress};

/// What is known of one source, apart from its membership.
#[derive(Default)]
struct Part {
    status: Status,
    up: Option<bool>,
    clock: Option<ClockOffset>,
    standing: Standing,
}

impl Part {
    fn saved(whole: Option<&Progress>, name: &str, state: State) -> Self {
        let own = whole.and_then(|it| it.of_source(name));
        let mut status = own.as_ref().map(Status::saved).unwrap_or_default();
        status.state = state;
        Self {
            status,
            ..Self::default()
        }
    }

    fn measure_live(&mut self, live: &Live, progress: Option<Progress>) {
        // A source knows nothing of a pause.
        if matches!(self.status.state, State::Streaming | State::Stalled) {
            self.status.state = live.state();
        }
        let probe = progress.as_ref().and_then(|it| live.probe_of(it));
        let probe = probe.as_deref();
        self.up = match self.status.state {
            _ if live.stalls.since(Side::Source).is_some() => Some(false),
            State::Streaming | State::Stalled => Some(true),
            _ => probe.map(|it| it.clock.is_some()),
        };
        (self.clock, self.standing) = (probe.and_then(|it| it.clock), *live.standing());
        if let Some(progress) = progress {
            self.status.measure_live(live, &progress);
        }
    }
}

fn saved_parts(saved: Option<&Progress>, state: State) -> BTreeMap<Arc<str>, Part> {
    let merge = saved.and_then(|it| it.merge.as_ref());
    let names = merge.into_iter().flat_map(|it| it.sources.keys());
    (names.map(|name| (name.clone(), Part::saved(saved, name, state)))).collect()
}

fn rounded(seconds: f64) -> f64 {
    // Adding 0 turns -0 into 0.
    (seconds * 1000.0).round() / 1000.0 + 0.0
}

impl Status {
    pub(super) fn add_stopped_sources(&mut self, saved: &Progress, probes: &Probes) {
        let mut parts = saved_parts(Some(saved), self.state);
        for (name, part) in parts.iter_mut().filter(|(it, _)| !saved.has_retired(it)) {
            let asked = probes.get(&Some(name.clone()));
            let probe = asked.and_then(Option::as_ref);
            (part.up, part.clock) = (asked.map(Option::is_some), probe.and_then(|it| it.clock));
            if let Some(own) = saved.of_source(name) {
                part.status.measure(&own, None, probe);
            }
        }
        self.combine(parts, Some(saved));
    }

    /// Without `is_current`, only what is saved is shown.
    pub(super) fn add_live_sources(
        &mut self,
        live: &Live,
        saved: Option<&Progress>,
        is_current: bool,
    ) {
        let acknowledged = live.progress().filter(|_| is_current);
        let (whole, state) = (acknowledged.as_ref().or(saved), self.state);
        self.acknowledged_position = acknowledged.as_ref().map(|it| it.cursor.position.clone());
        let mut parts = saved_parts(saved, state);
        for source in &live.sources {
            let name = &*source.name;
            let part = (parts.entry(name.into())).or_insert_with(|| Part::saved(None, name, state));
            if is_current && !whole.is_some_and(|it| it.has_retired(name)) {
                part.measure_live(source, whole.and_then(|it| it.of_source(name)));
            }
        }
        self.combine(parts, whole);
    }

    fn combine(&mut self, parts: BTreeMap<Arc<str>, Part>, whole: Option<&Progress>) {
        let clocks = (parts.iter()).filter_map(|(name, it)| Some((&**name, it.clock?)));
        self.warnings = Vec::from_iter(Warning::of_clocks(&Vec::from_iter(clocks)));
        for (name, part) in parts {
            let saved = whole.and_then(|it| it.merged_source(&name));
            let state = match saved.map(|it| it.membership).unwrap_or_default() {
                Membership::Active => SourceState::Active(part.status.state),
                Membership::Retiring => SourceState::Retiring,
                Membership::Retired => SourceState::Retired,
            };
            if state != SourceState::Retired {
                self.add_lists(&name, &part.status);
            }
            let (own, held) = (part.status, part.standing.holding_since);
            self.sources.push(SourceStatus {
                name: name.to_string(),
                state,
                up: part.up,
                address: own.source,
                position: own.position,
                gtids: own.gtids,
                time: own.time,
                read_position: own.read_position,
                acknowledged_position: own.acknowledged_position,
                source_position: own.source_position,
                lag_seconds: own.lag_seconds,
                lag_bytes: own.lag_bytes,
                purge: own.purge,
                backfills: own.backfills,
                late_transactions: saved.map_or(0, |it| it.late),
                clock_offset_seconds: part.clock.map(|it| rounded(it.seconds)),
                holding_seconds: held.map_or(0.0, |it| rounded(it.elapsed().as_secs_f64())),
                bypassed: part.standing.is_bypassed,
            });
        }
        self.add_totals();
    }

    /// Tables are named as `towpath backfill` takes them.
    fn add_lists(&mut self, name: &str, own: &Self) {
        let named = |text: &String| format!("{name}={text}");
        self.backfilling |= own.backfilling;
        (self.backfills).extend(own.backfills.iter().map(|it| BackfillStatus {
            table: named(&it.table),
            ..it.clone()
        }));
        (self.uncopied_tables).extend(own.uncopied_tables.iter().map(named));
        self.prepared_xa.extend(own.prepared_xa.iter().map(named));
        (self.warnings).extend(own.warnings.iter().map(|it| Warning {
            kind: it.kind,
            message: format!("source {name}: {}", it.message),
        }));
        let files_left = self.log_files_left.into_iter().chain(own.log_files_left);
        self.log_files_left = files_left.min();
    }

    fn add_totals(&mut self) {
        let read = || self.sources.iter().filter(|it| !it.is_retired());
        let worse = |worst: f64, it: &SourceStatus| Some(worst.max(it.lag_seconds?));
        self.lag_seconds = read().try_fold(0.0, worse);
        self.lag_bytes = read().map(|it| it.lag_bytes).sum();
        let named = |it: &SourceStatus| Some(format!("{}={}", it.name, it.address.as_ref()?));
        let addresses = Vec::from_iter(read().filter_map(named));
        self.source = (!addresses.is_empty()).then(|| addresses.join(", "));
        let purges = read().filter_map(|it| {
            let (source, purge) = (Some(it.name.clone()), it.purge.clone()?);
            Some(Purge { source, ..purge })
        });
        self.purge = purges.min_by_key(Purge::urgency);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::SourceProbe;
    use crate::monitor::lag::tests::{at, probe};
    use crate::mysql::Retention;
    use crate::source::testing::progress_at;
    use crate::state::Checkpoint;
    use towpath_core::model::Cursor;
    use towpath_core::schema::Catalog;

    /// Of 64 sources, s07 is behind, s08 is at a purged file, and s09 is retired at one.
    fn status(down: &[&str]) -> Status {
        let (mut whole, mut probes) = (Checkpoint::empty_merge("shop", 1, None), Probes::new());
        for number in 0..64 {
            let name = Arc::from(format!("s{number:02}"));
            let (position, seconds) = match number {
                7 => ("log.4:104", 100),
                8 | 9 => ("log.1:4", 900),
                _ => ("log.4:204", 1),
            };
            let mut progress = progress_at(Cursor::at(at(position)));
            progress.cursor.seconds = seconds;
            if number == 7 {
                progress.backfill.request_all();
            }
            let catalog = Arc::new(Catalog::new(0));
            whole.put_source(&name, &Checkpoint { progress, catalog });
            let (period, setting) = (None, "a setting");
            let retention = Some(Retention { period, setting });
            let probe = SourceProbe {
                retention,
                ..probe()
            };
            probes.insert(
                Some(name.clone()),
                (!down.contains(&&*name)).then_some(probe),
            );
        }
        whole.retire(&"s09".into());
        let directory = tempfile::tempdir().unwrap();
        Status::from_outside("shop", directory.path(), Some(&whole.progress), &probes)
    }

    #[test]
    fn the_pipeline_is_as_bad_as_its_worst_source_that_is_not_retired() {
        let all = status(&[]);
        assert!(all.lag_seconds >= Some(900.0) && all.lag_seconds == all.sources[7].lag_seconds);
        assert_eq!(all.lag_bytes, Some(100 + 500 + 1000 + 200));
        assert_eq!(all.purge.unwrap().source.as_deref(), Some("s08"));
        assert!(all.warnings.len() == 1 && all.warnings[0].message.starts_with("source s08: "));
        assert!(all.backfilling && all.backfills[0].table.starts_with("s07="));
        let sent = serde_json::to_value(&all.sources).unwrap();
        assert!(sent[0]["state"] == "stopped" && sent[9]["state"] == "retired");
        let received: Vec<SourceStatus> = serde_json::from_value(sent).unwrap();
        assert_eq!(received[0].state, SourceState::Active(State::Stopped));
    }

    #[test]
    fn one_source_of_many_that_is_down_is_seen_first() {
        let one_down = status(&["s63"]);
        assert_eq!((one_down.lag_seconds, one_down.lag_bytes), (None, None));
        let lines = one_down.lines();
        assert_eq!(lines[1], "DOWN          s63");
        let first = lines.iter().position(|it| it.starts_with("sources"));
        let names = lines[first.unwrap() + 1..].iter().take(3);
        let names = Vec::from_iter(names.filter_map(|it| it.split_whitespace().next()));
        assert_eq!(names, ["s63", "s07", "s08"]);
        assert!(lines.len() < 25 && !lines.concat().contains("merged.0"));
    }
}
