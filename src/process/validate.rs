//! Tests new settings against the real servers, before any pipeline is disturbed. It runs the code of `towpath check`.
//!
//! A failure that would stop a start always refuses the reload. Other failures, such as an outage or a fault in one table,
//! refuse it only if the new settings cause them. Otherwise nothing could be changed while anything is wrong.

use futures_util::{StreamExt, stream};
use tracing::Instrument;

use super::member::Member;
use super::plan::{Action, Plan, Step};
use super::report::Refusal;
use crate::error_code::{CodedError, ErrorCode};
use crate::logging::{quiet_span, quietly};
use crate::preflight::{Finding, Verdict};
use crate::settings::Settings;
use crate::state::{StateDirectory, StateError};
use crate::tools::check;

/// Each has a few connections to its source.
const PIPELINES_AT_ONCE: usize = 4;

/// With these failures a pipeline starts, and waits for the server.
const OUTAGES: [ErrorCode; 6] = [
    ErrorCode::ServerUnreachable,
    ErrorCode::KafkaUnreachable,
    ErrorCode::TooFewBrokers,
    ErrorCode::TargetInterrupted,
    ErrorCode::ZooKeeperUnreachable,
    ErrorCode::RegistryUnreachable,
];

/// With these it starts too, and stops only if a certain row comes.
const LATER_FAULTS: [ErrorCode; 11] = [
    ErrorCode::NotLogged,
    ErrorCode::PartialImage,
    ErrorCode::ShortRetention,
    ErrorCode::ClockSkew,
    ErrorCode::RowFilter,
    ErrorCode::RecordShape,
    ErrorCode::MessageTooLarge,
    ErrorCode::TooFewPartitions,
    ErrorCode::Compacted,
    ErrorCode::SchemaRejected,
    ErrorCode::TargetTable,
];

/// These are passed on as notes, because an edit of the file can cause them. A rule that hides nothing yet is no reason
/// to refuse: the safe order is to add the rule first, and then the column.
const NOTED: [ErrorCode; 4] = [
    ErrorCode::TableRule,
    ErrorCode::HiddenColumn,
    ErrorCode::RowFilter,
    ErrorCode::OtherDestination,
];

/// Adds its warnings to the notes of the steps.
pub async fn validate(plan: &mut Plan, members: &[Member]) -> Result<(), Refusal> {
    // A pipeline that has ended has no stream to protect, and its start shows what is wrong.
    let needs_test = |step: &&mut Step| {
        step.action != Action::Keep && step.member.is_none_or(|it| members[it].is_running())
    };
    let tests = (plan.steps.iter_mut().filter(needs_test)).map(|step| test(step, members));
    let mut outcomes = stream::iter(tests).buffered(PIPELINES_AT_ONCE);
    while let Some(outcome) = outcomes.next().await {
        outcome.map_err(Refusal::Fault)?;
    }
    Ok(())
}

async fn test(step: &mut Step, members: &[Member]) -> Result<(), CodedError> {
    let notes = match attempt(step, members).await {
        // One slow answer must not be blamed on the new settings.
        Err(error) if OUTAGES.contains(&error.code) => attempt(step, members).await?,
        outcome => outcome?,
    };
    step.notes.extend(notes);
    Ok(())
}

/// Returns the warnings.
async fn attempt(step: &Step, members: &[Member]) -> Result<Vec<String>, CodedError> {
    let (settings, member) = (
        &*step.definition.settings,
        step.member.map(|it| &members[it]),
    );
    let refuse = |error: CodedError| {
        let message = format!("the pipeline {} would fail: {error}", settings.name);
        error.code.error(message)
    };
    test_without_servers(settings, member).map_err(refuse)?;
    let (mut earlier, mut notes) = (None, Vec::new());
    for finding in findings(settings).await {
        let Some(code) = finding.code else {
            continue;
        };
        let is_failure = match code {
            // `check` cannot know that the port is one of ours.
            ErrorCode::Listen => !members.iter().any(|it| shares_port(it, settings)),
            ErrorCode::HiddenColumn if finding.subject == "hidden columns" => false,
            _ => finding.verdict == Verdict::Failure,
        };
        let stops_start = !(OUTAGES.contains(&code)
            || LATER_FAULTS.contains(&code)
            || finding.subject == "select");
        let is_refused = match member {
            _ if !is_failure => false,
            _ if stops_start => true,
            None => false,
            Some(member) => {
                if earlier.is_none() {
                    earlier = Some(findings(&member.definition.settings).await);
                }
                !(earlier.iter().flatten()).any(|it| is_same_failure(it, &finding))
            }
        };
        if is_refused {
            return Err(refuse(code.error(describe(&finding))));
        } else if is_failure || NOTED.contains(&code) {
            notes.push(format!("{code}: {}", describe(&finding)));
        }
    }
    Ok(notes)
}

/// What a start would refuse although `check` passes it, or cannot test it while the source is down.
fn test_without_servers(settings: &Settings, member: Option<&Member>) -> Result<(), CodedError> {
    let (output, path) = (&settings.sink.output, &settings.state_directory);
    match member.map(|it| it.live.acknowledged.latest()) {
        None if StateDirectory::is_in_use(path) => {
            Err(CodedError::of(StateError::InUse(path.clone())))
        }
        Some(Some(saved)) => quietly(|| output.review_catalog(&settings.filter, &saved.catalog))
            .map(drop)
            .map_err(CodedError::of),
        _ => Ok(()),
    }
}

async fn findings(settings: &Settings) -> Vec<Finding> {
    let report = Box::pin(check::check(settings.clone(), None));
    report.instrument(quiet_span()).await.findings
}

fn shares_port(member: &Member, settings: &Settings) -> bool {
    let port = |settings: &Settings| Some(settings.sink.destination.listens_on()?.port);
    port(&member.definition.settings) == port(settings)
}

/// The text of a failed connection varies from one attempt to the next. Its section names the server.
fn is_same_failure(one: &Finding, other: &Finding) -> bool {
    (&one.section, one.code, one.verdict) == (&other.section, other.code, other.verdict)
        && (one.found == other.found || ["connection", "session"].contains(&one.subject))
}

fn describe(finding: &Finding) -> String {
    let Finding { section, found, .. } = finding;
    match &finding.fix[..] {
        [] => format!("{section}: {found}"),
        [fix] => format!("{section}: {found}; {fix}"),
        _ => format!("{section}: {found}; `towpath check` prints the fix"),
    }
}
