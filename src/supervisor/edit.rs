//! Changes a stopped pipeline's checkpoint. It takes the same steps as a run, but never stands by or retries.

use std::path::Path;
use std::time::Duration;

use super::host::Host;
use super::{merge, relocate, start};
use crate::backend::Backend;
use crate::backfill::{BackfillCommand, Matched, requests};
use crate::error::{PipelineError, Result};
use crate::settings::Settings;
use crate::source::position::Start;
use crate::state::ownership::OwnershipError;
use crate::state::store::Purpose;
use crate::state::{Acknowledged, Checkpoint, Membership, Progress, Saver, StateDirectory};

/// A person is waiting, so an outage is reported after this time.
const STORE_TIMEOUT: Duration = Duration::from_secs(60);

const NEVER_RAN: &str = "this pipeline has never run";

/// Each move names its source, in a merge. A single source has one move.
pub async fn set_position(
    host: &dyn Host,
    settings: &Settings,
    moves: &[(Option<String>, Start)],
) -> Result<Progress> {
    let change = async |earlier: Option<Checkpoint>, backend: &Backend<'_>, directory: &Saver| {
        let sink = backend.sink.capabilities();
        match moves {
            [(_, to)] if settings.merge.is_none() => {
                relocate::moved(settings, &sink, earlier.as_ref(), to, backend.store.seed()).await
            }
            _ => {
                merge::set_positions(
                    settings,
                    &sink,
                    earlier,
                    directory.load().ok().flatten(),
                    moves,
                )
                .await
            }
        }
    };
    Ok(edit(host, settings, Purpose::SetPosition, change)
        .await?
        .progress)
}

pub async fn request_backfill(
    host: &dyn Host,
    settings: &Settings,
    command: &BackfillCommand,
) -> Result<Matched> {
    let mut matched = None;
    let change = async |earlier: Option<Checkpoint>, backend: &Backend<'_>, _: &Saver| {
        let remedy =
            "start it with `towpath run --backfill`, or give its --config, --name or --state-dir";
        let mut state = earlier.ok_or(PipelineError::Refused(format!("{NEVER_RAN}; {remedy}")))?;
        // A run raises the counters for the copies that it finds, and would not find those that this cancels.
        if state.progress.backfill.has_work() {
            state.progress.counters = state.progress.counters.raised();
        }
        let sink = backend.sink.capabilities();
        let applied = requests::apply(command, &mut state, settings, &sink).await;
        matched = applied.map_err(PipelineError::Refused)?;
        Ok(state)
    };
    edit(host, settings, Purpose::Edit, change).await?;
    Ok(matched)
}

pub async fn retire(
    host: &dyn Host,
    settings: &Settings,
    name: &str,
    now: bool,
) -> Result<Membership> {
    let change = async |earlier: Option<Checkpoint>, backend: &Backend<'_>, _: &Saver| {
        let remedy = "give its --config, --name or --state-dir";
        let mut state = earlier.ok_or(PipelineError::Refused(format!("{NEVER_RAN}; {remedy}")))?;
        let retired = merge::retire(
            &mut state,
            settings,
            &backend.sink.capabilities(),
            name,
            now,
        )
        .await;
        retired.map(|_| state).map_err(PipelineError::Refused)
    };
    let progress = edit(host, settings, Purpose::Edit, change).await?.progress;
    Ok(progress
        .merged_source(name)
        .map(|it| it.membership)
        .unwrap_or_default())
}

async fn edit(
    host: &dyn Host,
    settings: &Settings,
    purpose: Purpose,
    change: impl AsyncFnOnce(Option<Checkpoint>, &Backend<'_>, &Saver) -> Result<Checkpoint>,
) -> Result<Checkpoint> {
    refuse_another_user(&settings.state_directory)?;
    let directory = host.lock_directory(settings, Acknowledged::default())?;
    let backend = host.backend(settings);
    let outcome = async {
        if settings.merge.is_some() {
            merge::validate_those_that_answer(settings, &backend).await?;
        } else {
            let validate = async |address| backend.sink.validate(settings, address).await;
            relocate::first_to_answer(&settings.source.addresses_from(None), validate).await?;
        }
        let load = async {
            if !backend.election.acquire_if_free().await? {
                return Err(OwnershipError::AnotherLeader(settings.name.clone()).into());
            }
            start::load(&*backend.store, &directory, purpose).await
        };
        let earlier = in_time(load).await?;
        merge::refuse_other_kind(settings, earlier.as_ref())?;
        let changed = change(earlier, &backend, &directory).await?;
        let saved = in_time(backend.store.save(&directory, changed)).await?;
        backend.store.sync(&directory).await.map(|()| saved)
    };
    let outcome = outcome.await;
    backend.close().await;
    outcome
}

/// A later run could not replace the files that we would write.
fn refuse_another_user(path: &Path) -> Result<()> {
    match StateDirectory::user(path).zip(StateDirectory::user(Path::new("/proc/self"))) {
        Some((owner, user)) if owner != user => Err(PipelineError::AnotherUser {
            path: path.into(),
            owner,
        }),
        _ => Ok(()),
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(STORE_TIMEOUT, work).await;
    outcome.unwrap_or(Err(PipelineError::StoreTimeout(STORE_TIMEOUT.as_secs())))
}
