//! A pipeline has one position, so what a run sends to one destination never reaches another. This keeps track of that.

use std::sync::Arc;

use jiff::Timestamp;

use crate::backend::Backend;
use crate::error_code::ErrorCode;
use crate::settings::Settings;
use crate::shell::shell_word;
use crate::state::{Departure, DestinationId, Gap, MergedSource, Progress};
use crate::wording::counted;

const MAX_DEPARTURES: usize = 16;

/// Whether the state knows of any run to this destination.
pub fn is_known(progress: &Progress, destination: &DestinationId) -> bool {
    let known = &progress.destinations;
    known.is_current(destination) || known.left.iter().any(|it| it.is_from(destination))
}

/// Makes `destination` the current one, and records what it has missed. Call this before `numbering::adopt`.
pub fn adopt(progress: &mut Progress, settings: &Settings, destination: DestinationId) {
    let position = &progress.cursor.position;
    let only_prints = || Backend::new(settings).sink.capabilities().writes_to_stdout;
    let departure = match &progress.destinations.current {
        Some(current) if current.is_same(&destination) => None,
        Some(current) => {
            let loss = match current.keeps_position {
                true => "",
                false => {
                    ", and will miss what this run sends; to look at changes without taking them, use `towpath replay`"
                }
            };
            tracing::warn!(
                code = %ErrorCode::OtherDestination,
                "the destination changes to {destination}; {current} has the changes up to {position}{loss}"
            );
            progress.departure()
        }
        // After an upgrade, a run that only prints may well be taking the changes of some topic.
        None if progress.shape.is_none() && only_prints() => progress.departure(),
        None => None,
    };
    let known = Arc::make_mut(&mut progress.destinations);
    // A departure that names it comes later than one that does not.
    let returns = known.left.extract_if(.., |it| it.is_from(&destination));
    let mut passed_over = Vec::from_iter(returns.last().map(|it| (it, Some(destination.clone()))));
    known.current = Some(destination);
    known.left.extend(departure);
    let forgotten = known.left.len().saturating_sub(MAX_DEPARTURES);
    passed_over.extend(
        known
            .left
            .drain(..forgotten)
            .map(|it| (it.clone(), it.destination)),
    );
    for (departure, destination) in passed_over {
        if let Some(gap) = gap(progress, settings, &departure, destination.as_ref()) {
            tracing::warn!("there is a gap from {gap}");
            progress.record_gap(gap);
        }
    }
}

fn gap(
    progress: &Progress,
    settings: &Settings,
    departure: &Departure,
    destination: Option<&DestinationId>,
) -> Option<Gap> {
    let (then, now) = (&departure.cursor, &progress.cursor);
    let copied = (progress.backfill.rows_copied).saturating_sub(departure.rows_copied);
    let has_missed_changes = has_moved_on(progress, departure);
    if !has_missed_changes && copied == 0 {
        return None;
    }
    let name = destination.map_or("the first topic".into(), ToString::to_string);
    let mut cause = format!("the changes went to another destination, and not to {name}");
    if copied > 0 {
        let rows = counted(usize::try_from(copied).unwrap_or(usize::MAX), "copied row");
        cause = format!("{rows}, which `towpath backfill` copies again, and {cause}");
    }
    Some(Gap {
        command: has_missed_changes.then(|| command(progress, settings, departure, destination)),
        destination: Some(name),
        ..Gap::now(then.position.clone(), now.position.clone(), cause)
    })
}

/// Whether the positions before and after the departure are known to be in one log.
fn is_one_log(progress: &Progress, departure: &Departure) -> bool {
    let is_jump = |gap: &Gap| gap.destination.is_none() && gap.time >= departure.time;
    departure.server == progress.source.server && !progress.gaps.iter().any(is_jump)
}

fn has_moved_on(progress: &Progress, departure: &Departure) -> bool {
    let (then, now) = (&departure.cursor, &progress.cursor);
    let is_same_server = departure.server == progress.source.server;
    // An earlier position in a newer file is in a log that was reset.
    let is_back =
        is_same_server && now.position <= then.position && now.file_created <= then.file_created;
    // The position also moves over the events that open and close a file.
    let has_same_gtids = now.gtids.is_some() && now.gtids == then.gtids;
    !(is_back || has_same_gtids && now.seconds == then.seconds)
}

fn time(seconds: u32) -> String {
    let time = Timestamp::from_second(seconds.into()).unwrap_or_default();
    format!("time:{time}")
}

/// The start and the end of what the destination has missed, as settings take them. A merge has a pair for each source.
fn ranges(progress: &Progress, departure: &Departure) -> Vec<(String, String)> {
    let (then, is_one_log) = (&departure.cursor, is_one_log(progress, departure));
    let Some(merge) = &progress.merge else {
        let is_same_server = departure.server == progress.source.server;
        let from = match &then.gtids {
            _ if is_one_log => then.position.to_string(),
            Some(gtids) if !is_same_server && progress.cursor.gtids.is_some() => {
                format!("gtid:{gtids}")
            }
            _ => time(then.seconds),
        };
        return vec![(from, progress.cursor.position.to_string())];
    };
    let sources = merge.sources.iter();
    let read = sources.filter(|(name, _)| !progress.has_retired(name));
    let range = |(name, now): (&Arc<str>, &Arc<MergedSource>)| {
        let from = match departure.sources.get(name) {
            Some(it) if is_one_log && it.server == now.source.server => it.position.to_string(),
            Some(it) => time(it.seconds),
            None if departure.server == now.source.server => time(then.seconds),
            // It has joined since, at a start that is not kept.
            None => "earliest".into(),
        };
        (
            format!("{name}={from}"),
            format!("{name}={}", now.cursor.position),
        )
    };
    read.map(range).collect()
}

fn command(
    progress: &Progress,
    settings: &Settings,
    departure: &Departure,
    destination: Option<&DestinationId>,
) -> String {
    let (ranges, address) = (ranges(progress, departure), &progress.source.address);
    let topic = destination.and_then(|it| it.topic.as_deref());
    // Consumers would drop a replay's `commit_ts` as too old. After a move, it is above all that they have seen.
    let mut words = if topic.is_some() && settings.sink.output.kind.properties().has_commit_ts {
        let starts = ranges.iter().map(|(from, _)| &**from);
        Vec::from_iter(["position", "set"].into_iter().chain(starts))
    } else {
        let mut words = vec!["replay"];
        words.extend(
            ranges
                .iter()
                .flat_map(|(from, until)| ["--from", from, "--until", until]),
        );
        if settings.source.index_of(address).is_some_and(|it| it > 0) {
            words.extend(["--server", address]);
        }
        words
    };
    words.extend(destination.iter().flat_map(|it| ["--sink", &it.sink]));
    words.extend(topic.iter().flat_map(|topic| ["--topic", topic]));
    let words: Vec<_> = words.into_iter().map(shell_word).collect();
    format!("towpath {}", words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Values, pipeline_settings};
    use crate::source::testing::progress_at;
    use towpath_core::model::Cursor;

    const LIVE: (&str, &str) = ("kafka://a:1,b:1", "{database}.{table}");
    const STDOUT: (&str, &str) = ("stdout", "any");

    /// Starts a run to this sink and topic, which reads as far as the offset.
    fn run(progress: &mut Progress, (sink, topic): (&str, &str), offset: u64) {
        let given = [("SOURCE", "mysql://u@db"), ("SINK", sink), ("TOPIC", topic)];
        let variables = given.map(|(id, text)| (format!("TOWPATH_{id}").into(), text.into()));
        let values = Values::gather(None, variables.into_iter(), |_| None).unwrap();
        let settings = pipeline_settings(&values).unwrap();
        adopt(progress, &settings, settings.sink.destination_id());
        progress.cursor.position.offset = offset;
    }

    fn start() -> Progress {
        progress_at(Cursor::at("log.1:10".parse().unwrap()))
    }

    fn commands(progress: &Progress) -> Vec<&str> {
        Vec::from_iter(progress.gaps.iter().filter_map(|it| it.command.as_deref()))
    }

    #[test]
    fn only_a_detour_that_moves_forward_is_a_gap() {
        let mut progress = start();
        run(&mut progress, LIVE, 20);
        run(&mut progress, ("kafka://B:1, a:1", LIVE.1), 30);
        for end in [30, 25] {
            run(&mut progress, STDOUT, end);
            run(&mut progress, LIVE, 30);
        }
        assert!(progress.gaps.iter().all(|it| it.cause.ends_with("stdout")));
        run(&mut progress, ("kafka://c:1", LIVE.1), 40);
        run(&mut progress, LIVE, 50);
        assert_eq!(
            commands(&progress).last().unwrap(),
            &"towpath replay --from log.1:30 --until log.1:40 --sink kafka://a:1,b:1 --topic '{database}.{table}'"
        );
    }

    #[test]
    fn rows_that_were_copied_elsewhere_are_a_gap() {
        let mut progress = start();
        run(&mut progress, LIVE, 10);
        run(&mut progress, STDOUT, 10);
        progress.backfill.rows_copied = 7;
        run(&mut progress, LIVE, 10);
        assert!(progress.gaps[0].cause.starts_with("7 copied rows"));
        assert!(commands(&progress).is_empty());
    }

    #[test]
    fn a_state_without_a_destination_suspects_only_stdout() {
        for (first, gaps) in [(STDOUT, 1), (("kafka://c:1", "other"), 0)] {
            let mut progress = Progress {
                shape: None,
                ..start()
            };
            run(&mut progress, first, 20);
            run(&mut progress, LIVE, 30);
            assert_eq!(progress.gaps.len(), gaps);
        }
    }

    #[test]
    fn a_destination_that_is_forgotten_gets_its_gap_first() {
        let mut progress = start();
        for number in 0..40 {
            let topic = format!("t{number}");
            run(&mut progress, (LIVE.0, &topic), 20 + number);
        }
        let remembered = progress.destinations.left.len();
        assert_eq!(remembered, MAX_DEPARTURES);
        assert_eq!(remembered + progress.gaps.len(), 39);
        assert!(commands(&progress)[0].ends_with("--topic t0"));
    }
}
