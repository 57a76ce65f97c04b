//! The main thread of a run. It starts the pipelines, takes one reload or restart at a time, and waits for the end.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::select_all;
use tokio::net::UnixStream;
use tokio::signal::unix::Signal;

use super::environment::Environment;
use super::member::{Context, Member};
use super::plan::Plan;
use super::report::{Refusal, Report};
use super::{apply, validate};
use crate::config::Definition;
use crate::error_code::{CodedError, ErrorCode};
use crate::logging::log_error;
use crate::monitor::Pipelines;
use crate::server::process::{self, Request};

const ACCEPT_PAUSE: std::time::Duration = std::time::Duration::from_millis(50);

/// Lists them in `pipelines`, so that a health check finds them before they start.
pub fn members(all: Vec<Definition>, pipelines: &Pipelines) -> Vec<Member> {
    let members = Vec::from_iter(all.into_iter().map(Member::new));
    pipelines.replace(members.iter().map(|it| it.live.clone()));
    members
}

/// Returns once every pipeline has ended, with an error if any has failed.
pub async fn run(
    members: Vec<Member>,
    environment: &dyn Environment,
    context: &Context,
    mut hangups: Signal,
) -> Result<(), CodedError> {
    let mut process = Process {
        members,
        environment,
        context,
    };
    process.members.iter().for_each(|it| it.start(context));
    while process.members.iter().any(Member::is_running) {
        tokio::select! {
            biased;
            () = context.changed.notified() => {}
            _ = hangups.recv() => drop(process.reload().await),
            (index, stream) = accept(&process.members) => process.answer(index, stream).await,
        }
        // A reload has added to a lone pipeline that had just failed.
        for member in process.members.iter().filter(|_| process.members.len() > 1) {
            if let Some(error) = member.take_unlogged_error() {
                member.live.span().in_scope(|| log_error(&error));
            }
        }
    }
    outcome(&process.members)
}

/// Returns a connection, after the index of the member whose socket has it.
async fn accept(members: &[Member]) -> (usize, UnixStream) {
    let sockets = members.iter().enumerate().map(|(index, member)| {
        Box::pin(async move {
            let Some(socket) = member.socket() else {
                return std::future::pending().await;
            };
            loop {
                match socket.accept().await {
                    Ok(stream) => return (index, stream),
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        })
    });
    select_all(sockets).await.0
}

fn outcome(members: &[Member]) -> Result<(), CodedError> {
    if let [only] = members
        && let Some(error) = only.take_unlogged_error()
    {
        // The main thread stays in the span, so that the error which ends the process names the pipeline.
        std::mem::forget(only.live.span().entered());
        return Err(error);
    }
    let failed = members.iter().filter(|it| it.has_failed());
    match Vec::from_iter(failed.map(Member::name)) {
        failed if failed.is_empty() => Ok(()),
        failed => Err(ErrorCode::PipelinesFailed.error(format!(
            "{} of {} pipelines failed: {}; `towpath status` says why",
            failed.len(),
            members.len(),
            failed.join(", ")
        ))),
    }
}

struct Process<'a> {
    /// In the order of their files. There is at least one.
    members: Vec<Member>,
    environment: &'a dyn Environment,
    context: &'a Context,
}

impl Process<'_> {
    async fn answer(&mut self, index: usize, mut stream: UnixStream) {
        let answer = match process::receive(&mut stream).await {
            None => return,
            Some(Request::Reload) => Ok(self.reload().await),
            Some(Request::Restart { name: None }) => Ok(self.restart(index).await),
            Some(Request::Restart { name: Some(name) }) => {
                match self.members.iter().position(|it| it.name() == name) {
                    Some(index) => Ok(self.restart(index).await),
                    None => Err(format!(
                        "the process has no pipeline {name}; to add it, run `towpath reload`"
                    )),
                }
            }
        };
        process::reply(&mut stream, answer).await;
    }

    async fn reload(&mut self) -> Report {
        let report = self.change("reload", None).await;
        for member in &self.members {
            member
                .live
                .set_last_reload(report.for_status(member.name()));
        }
        report
    }

    async fn restart(&mut self, index: usize) -> Report {
        self.change("restart", Some(index)).await
    }

    /// Reads all files again, or only that of the member to restart. `command` is for messages.
    async fn change(&mut self, command: &str, restarted: Option<usize>) -> Report {
        let (members, environment) = (&self.members, self.environment);
        let prepare = async {
            let mut plan = Plan::new(members, environment, restarted)?;
            validate::validate(&mut plan, members).await.map(|()| plan)
        };
        // A defect in reading a file must not end the pipelines.
        let prepare = AssertUnwindSafe(prepare).catch_unwind();
        let refusal = |code: ErrorCode, why| Err(Refusal::Fault(code.error(why)));
        let prepared = match self.context.shutdown.unless(prepare).await {
            Some(Ok(prepared)) => prepared,
            Some(Err(_)) => refusal(ErrorCode::Defect, "towpath has a defect; see its log"),
            None => refusal(ErrorCode::NotRunning, "the process is stopping"),
        };
        let mut report = match prepared {
            Ok(plan) => apply::apply(plan, &mut self.members, environment, self.context).await,
            Err(refusal) => Report::refused(command, &refusal),
        };
        report.describe_process(self.members.iter().map(|it| &it.definition));
        report.log(command);
        report
    }
}
