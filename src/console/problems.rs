//! Decides whether a pipeline is all right, and what to do if it is not.

use std::cmp::Reverse;
use std::time::Duration;

use super::commands::Commands;
use super::history::SPAN;
use super::incidents;
use super::notice::Notice;
use super::notice::Severity::{Critical, Warning};
use super::recorder::Track;
use crate::monitor::{STALL_AFTER, Side, SourceStatus, State, Status, WarningKind, duration};

/// In seconds. The second is also the limit of the Prometheus alert.
const LAG_WARNING: f64 = 10.0;
const LAG_CRITICAL: f64 = 300.0;
/// An error that lasts is logged twice in this time.
const ERROR_LIFETIME: Duration = Duration::from_secs(60);
/// A batch that waits this long in the sink explains half of the least lag that is shown.
const LONG_WAIT: Duration = Duration::from_secs(5);

/// The lag, if the pipeline streams but is behind.
fn high_lag(status: &Status) -> Option<f64> {
    (status.lag_seconds).filter(|lag| *lag >= LAG_WARNING && status.state == State::Streaming)
}

/// The queue to the sink is short, so a slow sink mostly shows as a reader that waits for room. If the backlog fits in
/// the queue, it shows as batches that wait there.
pub fn slow_side(status: &Status, track: &Track, oldest_pending: Option<Duration>) -> Option<Side> {
    high_lag(status)?;
    let has_read_all =
        status.read_position.is_some() && status.read_position == status.source_position;
    let is_held = oldest_pending.is_some_and(|age| age >= LONG_WAIT || has_read_all);
    match is_held || track.waiting_share? >= 0.5 {
        true => Some(Side::Sink),
        false => Some(Side::Source),
    }
}

/// The worst come first.
pub fn find(
    status: &Status,
    slow: Option<Side>,
    track: &Track,
    commands: &Commands,
) -> Vec<Notice> {
    let mut problems = Vec::from_iter(of_state(status, commands));
    problems.extend(of_lag(status, slow));
    problems.extend(
        status
            .sources
            .iter()
            .filter_map(|it| of_source(it, commands)),
    );
    problems.extend(of_warnings(status, commands));
    if let Some(gap) = status.gaps.last().filter(|gap| is_within(&gap.time, SPAN)) {
        let mut notice = incidents::gap(gap, commands);
        notice.title = "A gap in the last hour".into();
        problems.push(notice);
    }
    if track.skipped_at.is_some_and(|time| time.elapsed() < SPAN) {
        let notice = Notice::new(Warning, "Changes were skipped in the last hour");
        problems.push(
            notice.detail("The lists of skips and dead letters below say which, and what to do."),
        );
    }
    // The cause may quote a file's text.
    if status.last_reload.as_ref().is_some_and(|it| !it.succeeded) {
        let notice = Notice::new(Warning, "The last reload did not succeed");
        let show = commands.control("Show why.", "towpath status", &[]);
        let again = commands.control("Try again, once the cause is fixed.", "towpath reload", &[]);
        problems.push(notice.actions([show, again]));
    }
    problems.sort_by_key(|it| Reverse(it.severity));
    problems
}

fn is_within(time: &str, span: Duration) -> bool {
    let age = |time| jiff::Timestamp::now().duration_since(time).as_secs_f64();
    time.parse()
        .is_ok_and(|time| age(time) < span.as_secs_f64())
}

fn of_state(status: &Status, commands: &Commands) -> Option<Notice> {
    // An error that an earlier run left is not counted, and explains nothing now.
    let error = status
        .last_error
        .as_ref()
        .filter(|_| status.error_count > 0);
    let explained = |severity, title: &str| match (Notice::new(severity, title), error) {
        (notice, Some(error)) => notice.error(error),
        (notice, None) => notice,
    };
    let diagnosis = || [commands.status(), commands.check()];
    Some(match status.state {
        State::Failed | State::Unresponsive => {
            let restart = "Start it again, once the cause is fixed.";
            let restart = commands.control(restart, "towpath restart", &[]);
            explained(Critical, "Stopped by an error").actions([commands.status(), restart])
        }
        _ if !status.stuck.is_empty() => {
            let sides = Vec::from_iter(status.stuck.iter().map(|side| match side {
                Side::Source => "The source is stuck",
                Side::Sink => "The sink is stuck",
                Side::Disk => "The disk is stuck",
                Side::ZooKeeper => "ZooKeeper is stuck",
            }));
            explained(Critical, &sides.join(" · ")).actions(diagnosis())
        }
        State::Reconnecting => explained(Critical, "Reconnecting").actions(diagnosis()),
        State::Starting if error.is_some() => {
            explained(Critical, "Cannot start yet").actions(diagnosis())
        }
        State::Starting => Notice::new(Warning, "Not streaming yet"),
        State::Pausing | State::Paused => Notice::new(Warning, "Paused")
            .detail("The server can purge its log during a pause.")
            .actions([commands.control("Continue.", "towpath resume", &[])]),
        State::Stopped => Notice::new(Warning, "Stopped")
            .detail("It has reached the end that `until` sets, or it was asked to stop."),
        State::Streaming | State::Stalled | State::Standby => {
            error.filter(|it| is_within(&it.time, ERROR_LIFETIME))?;
            explained(Warning, "An error in the last minute").actions(diagnosis())
        }
    })
}

fn of_lag(status: &Status, slow: Option<Side>) -> Option<Notice> {
    let lag = high_lag(status)?;
    let severity = if lag < LAG_CRITICAL {
        Warning
    } else {
        Critical
    };
    let (title, cause) = match slow {
        Some(Side::Sink) => (
            "Behind: the sink is slow",
            "The changes wait for the sink. Look at the destination's load, the network to it, and this machine's CPU.",
        ),
        Some(_) => (
            "Behind: reading the source is slow",
            "The sink keeps up with what is read. Look at the source's load, the network to it, and this machine's CPU.",
        ),
        None => ("Behind", "It is not yet known which side is slow."),
    };
    Some(Notice::new(severity, title).detail(&format!("The lag is {}. {cause}", duration(lag))))
}

fn of_source(source: &SourceStatus, commands: &Commands) -> Option<Notice> {
    let name = &source.name;
    let is_holding = source.holding_seconds >= STALL_AFTER.as_secs_f64();
    let (severity, what) = match () {
        () if source.is_down() => (Critical, "is down"),
        () if is_holding => (Critical, "holds up the merge"),
        () if source.bypassed => (Warning, "is bypassed"),
        () => return None,
    };
    let detail = match source.bypassed {
        true => "The other sources continue without it. Its changes will come late.",
        false => "The other sources wait for it, unless merge_wait is set.",
    };
    let purpose =
        "Only if it is gone for good: take it out of the merge. Its unread changes are lost.";
    let retire = || commands.control(purpose, "towpath retire --now", &[name]);
    let notice = Notice::new(severity, format!("The source {name} {what}"));
    Some(notice.detail(detail).actions(source.is_down().then(retire)))
}

fn of_warnings(status: &Status, commands: &Commands) -> Vec<Notice> {
    let mut notices = Vec::from_iter(status.warnings.iter().filter_map(|warning| {
        let (severity, title) = match warning.kind {
            WarningKind::Purge => (Critical, "The purge is near"),
            WarningKind::FileNumber => (Warning, "The log is running out of file numbers"),
            WarningKind::ClockSkew => (Warning, "The sources' clocks disagree"),
            WarningKind::Uncopied => return None,
            // The cause may quote the condition.
            WarningKind::CopyFailed => {
                let purpose =
                    "Show the table, the cause, and the command that removes this warning.";
                let notice = Notice::new(Warning, "A copy with --where was given up");
                return Some(notice.actions([commands.control(purpose, "towpath status", &[])]));
            }
        };
        Some(Notice::new(severity, title).detail(&warning.message))
    }));
    if status
        .warnings
        .iter()
        .any(|it| it.kind == WarningKind::Uncopied)
    {
        let tables = Vec::from_iter(status.uncopied_tables.iter().map(String::as_str));
        // The list is empty if there were more tables than it holds, and the listed ones are copied.
        let copy = match tables.is_empty() {
            true => commands.control("Copy every followed table.", "towpath backfill --all", &[]),
            false => commands.control("Copy them.", "towpath backfill", &tables),
        };
        let detail =
            "They became followed after the backfill began, so their earlier rows were never sent.";
        notices.push(
            Notice::new(Warning, "Some tables are not copied")
                .detail(detail)
                .actions([copy]),
        );
    }
    notices
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::Setup;
    use crate::state::Gap;
    use crate::state::fault::LastError;

    fn streaming(lag: f64) -> Status {
        Status {
            state: State::Streaming,
            lag_seconds: Some(lag),
            ..Status::default()
        }
    }

    fn titles(status: &Status) -> Vec<String> {
        let commands = Commands::new("a", &Setup::default());
        let problems = find(status, None, &Track::default(), &commands);
        problems.into_iter().map(|it| it.title).collect()
    }

    #[test]
    fn the_slow_side_is_the_one_that_is_waited_for() {
        let side = |lag, share, pending: u64| {
            let mut track = Track::default();
            track.waiting_share = share;
            slow_side(&streaming(lag), &track, Some(Duration::from_secs(pending)))
        };
        assert_eq!(side(600.0, Some(0.9), 1), Some(Side::Sink));
        assert_eq!(side(1200.0, Some(0.0), 14), Some(Side::Sink));
        let end = || "log.1:900".parse().ok();
        let all_read = Status {
            read_position: end(),
            source_position: end(),
            ..streaming(1200.0)
        };
        assert_eq!(
            slow_side(&all_read, &Track::default(), Some(Duration::ZERO)),
            Some(Side::Sink)
        );
        assert_eq!(side(600.0, Some(0.1), 1), Some(Side::Source));
        assert_eq!(
            (side(2.0, Some(0.9), 1), side(600.0, None, 1)),
            (None, None)
        );
    }

    #[test]
    fn only_recent_errors_and_gaps_are_problems() {
        let at = |time: &str| {
            let position = || "log.1:4".parse().unwrap();
            let (mut gap, mut error) = (
                Gap::now(position(), position(), "purged".into()),
                LastError::now(None, "refused".into()),
            );
            (gap.time, error.time) = (time.into(), time.into());
            Status {
                gaps: vec![gap],
                last_error: Some(error),
                error_count: 1,
                ..streaming(0.0)
            }
        };
        assert!(titles(&at("2001-01-01T00:00:00Z")).is_empty());
        let recent = titles(&at("2999-01-01T00:00:00Z"));
        assert_eq!(
            recent,
            ["A gap in the last hour", "An error in the last minute"]
        );
    }
}
