//! Carries out a plan, and waits to see how each pipeline takes it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::environment::Environment;
use super::member::{Context, Member};
use super::plan::{Action, Plan, Step};
use super::report::{Outcome, Report};
use crate::monitor::Setup;
use crate::monitor::State;
use crate::settings::Settings;
use crate::supervisor::Order;
use crate::wording::listed;

const POLL: Duration = Duration::from_millis(10);
/// For the removed pipelines to stop, and again for the others to take their new settings.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A pipeline that has failed usually fails again at its first transaction, if the cause is still there.
const PROBATION: Duration = Duration::from_secs(3);

/// What was done to a member, for the report.
struct Done {
    action: Action,
    changes: Vec<String>,
    notes: Vec<String>,
    had_failed: bool,
}

pub async fn apply(
    plan: Plan,
    members: &mut Vec<Member>,
    environment: &dyn Environment,
    context: &Context,
) -> Report {
    let mut earlier = Vec::from_iter(members.drain(..).map(Some));
    let take = |step: Step| (step.member.and_then(|it| earlier[it].take()), step);
    let steps = Vec::from_iter(plan.steps.into_iter().map(take));
    // This frees their ports and server ids for the others.
    let removed = join_all(earlier.into_iter().flatten().map(remove)).await;

    environment.prepare_for(&Vec::from_iter(
        steps.iter().map(|(_, step)| step.definition.clone()),
    ));
    let (mut done, mut orders) = (Vec::new(), Vec::new());
    for (member, step) in steps {
        let mut member = member.unwrap_or_else(|| Member::new(step.definition.clone()));
        orders.push((step.action, step.keeps_lease()));
        done.push(redefine(&mut member, step));
        members.push(member);
    }
    (context.pipelines).replace(members.iter().map(|it| it.live.clone()));
    for (member, (action, keeps_lease)) in members.iter().zip(orders) {
        give_order(member, action, keeps_lease, context).await;
    }

    let is_reported = |(_, done): &(&Member, Done)| !plan.is_restart || done.action != Action::Keep;
    let reported = members.iter().zip(done).filter(is_reported);
    let mut outcomes = join_all(reported.map(|(member, done)| await_outcome(member, done))).await;
    outcomes.extend(removed);
    Report::of(outcomes)
}

async fn remove(member: Member) -> Outcome {
    let had_failed = member.has_failed();
    member.steering().stop();
    let has_stopped = wait_until(TIMEOUT, || !member.is_running()).await;
    let directory = member.definition.settings.state_directory.display();
    let summary = format!("removed; its state stays in {directory}");
    let mut outcome = Outcome::new(member.name(), summary, true);
    if !has_stopped {
        outcome.problem = Some("it has not stopped yet; see the log".into());
    } else if member.has_failed() && !had_failed {
        outcome.problem = last_error(&member);
    }
    member.close();
    outcome
}

/// The thread sees the throttle at once, and the other settings only with its next order.
fn redefine(member: &mut Member, step: Step) -> Done {
    let (old, new) = (&member.definition.settings, &step.definition.settings);
    let names = |it: &Settings| Vec::from_iter(it.sources().map(|it| it.merged_as.clone()));
    if names(old) != names(new) {
        member.live = Arc::new(member.live.with_sources_of(new));
    }
    // Otherwise it keeps a rate that `towpath backfill` has set.
    if step.changes_throttle() || step.action == Action::Restart {
        *member.live.throttle() = new.backfill.throttle();
    }
    *member.live.setup() = Setup::of(new);
    member.live.set_given(step.definition.values.digests());
    member.definition = step.definition;
    Done {
        action: step.action,
        changes: step.changes.into_iter().map(|it| it.label).collect(),
        notes: step.notes,
        had_failed: member.has_failed(),
    }
}

async fn give_order(member: &Member, action: Action, keeps_lease: bool, context: &Context) {
    let order = Order {
        next: member.assignment(),
        keeps_lease,
        is_urgent: action == Action::Restart,
    };
    let needs_thread = match action {
        Action::Keep => false,
        Action::Add => true,
        Action::Reconnect | Action::Restart => !member.steering().order(order),
    };
    // A thread that refuses the order has ended, or is ending.
    if needs_thread && wait_until(TIMEOUT, || !member.is_running()).await {
        member.start(context);
    }
}

async fn await_outcome(member: &Member, done: Done) -> Outcome {
    let summary = match (done.action, listed(&done.changes)) {
        (Action::Add, _) => "added".into(),
        (Action::Restart, changes) if changes.is_empty() => "restarted".into(),
        (Action::Restart, changes) => format!("restarted, changed {changes}"),
        (_, changes) if changes.is_empty() => "unchanged".into(),
        (_, changes) => format!("changed {changes}"),
    };
    let is_changed = done.action != Action::Keep || !done.changes.is_empty();
    let mut outcome = Outcome::new(member.name(), summary, is_changed);
    outcome.notes = done.notes;
    if done.action == Action::Keep {
        if member.has_failed() {
            let note = "it has failed; `towpath restart` starts it again";
            outcome.notes.push(note.into());
        }
        return outcome;
    }
    await_start(member, done.had_failed).await;
    if member.steering().is_pending() {
        outcome.problem = Some(
            "it waits for its sink to acknowledge what was read, and takes the new settings after that; `towpath restart` does \
             not wait, but may send those changes again"
                .into(),
        );
    } else if member.has_failed() {
        outcome.problem = last_error(member);
    } else {
        outcome.summary += &format!("; {}", member.live.state());
        let error = last_error(member).filter(|_| !member.live.stuck().is_empty());
        outcome.notes.extend(error);
    }
    outcome
}

/// Returns once the pipeline works, has ended, or waits for a server.
async fn await_start(member: &Member, had_failed: bool) {
    let live = &member.live;
    let has_started = || {
        // The state counts only once the order is taken, so it is read second.
        let is_starting = || matches!(live.state(), State::Starting | State::Pausing);
        !member.steering().is_pending() && (!is_starting() || !live.stuck().is_empty())
    };
    wait_until(TIMEOUT, has_started).await;
    if had_failed && live.state() == State::Streaming {
        let first = live.acknowledged.position();
        let is_decided = || !member.is_running() || live.acknowledged.position() != first;
        wait_until(PROBATION, is_decided).await;
    }
}

fn last_error(member: &Member) -> Option<String> {
    Some(member.live.errors.lock().last.as_ref()?.text())
}

/// Returns whether the condition holds.
async fn wait_until(timeout: Duration, condition: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !condition() {
        if Instant::now() >= deadline {
            return false;
        }
        sleep(POLL).await;
    }
    true
}
