//! Fits a saved checkpoint to the sources that the settings list. A source joins by being listed, but leaves only by a command.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::timeout;
use tracing::Instrument;

use crate::backend::Backend;
use crate::error::{MergeError, PipelineError, Result};
use crate::logging::source_span;
use crate::settings::Settings;
use crate::sink::Capabilities;
use crate::state::{Checkpoint, Membership, Progress, Seed};
use crate::supervisor::policy::Reconnect;
use crate::supervisor::{relocate, start};
use towpath_core::schema::Catalog;

const VALIDATION_TIMEOUT: Duration = Duration::from_secs(5);

/// A source that is down must not keep the others from starting. It is validated before it is read.
pub async fn validate_those_that_answer(settings: &Settings, backend: &Backend<'_>) -> Result<()> {
    let validate = async |source: &Settings| {
        let attempt = async |address| backend.sink.validate(source, address).await;
        let addresses = source.source.addresses_from(None);
        match timeout(
            VALIDATION_TIMEOUT,
            relocate::first_to_answer(&addresses, attempt),
        )
        .await
        {
            // A fault of the source itself may be that of a retired one.
            Ok(Err(error)) if !matches!(error, PipelineError::Source(_)) => {
                Err(error.in_source(source))
            }
            _ => Ok(()),
        }
    };
    try_join_all(settings.sources().map(validate))
        .await
        .map(drop)
}

/// A single source cannot go on from the state of a merge.
pub fn refuse_other_kind(settings: &Settings, saved: Option<&Checkpoint>) -> Result<()> {
    let merge = saved.and_then(|it| it.progress.merge.as_ref());
    let Some(merge) = merge.filter(|_| settings.merge.is_none()) else {
        return Ok(());
    };
    let names = Vec::from_iter(merge.sources.keys().map(|name| &**name));
    Err(MergeError::NotMerging(names.join(", ")).into())
}

fn source_at<'a>(settings: &'a Settings, address: &str) -> Option<&'a Settings> {
    (settings.sources()).find(|it| it.source.index_of(address).is_some())
}

/// The position of a pipeline that had a single source passes to the merged source with that address.
pub fn as_merge(settings: &Settings, saved: Option<Checkpoint>) -> Result<Checkpoint> {
    let (name, id) = (&settings.name, settings.derived_id());
    let Some(mut saved) = saved else {
        return Ok(Checkpoint::empty_merge(name, id, None));
    };
    saved.progress.archive = None;
    if saved.progress.merge.is_some() {
        return Ok(saved);
    }
    let address = &saved.progress.source.address;
    let heir = source_at(settings, address).and_then(|it| it.merged_as.as_ref());
    let heir = heir.ok_or_else(|| MergeError::NoHeir(address.clone()))?;
    tracing::info!("the source {heir} goes on from the saved position of {address}");
    let mut whole = Checkpoint::empty_merge(name, id, Some(&saved.progress));
    whole.put_source(heir, &saved);
    Ok(whole)
}

/// The same for a position that was imported for a single source. Returns that source, with the seed's directory.
fn heir_of_import(settings: &Settings, saved: Option<&Checkpoint>) -> Result<Option<Settings>> {
    if saved.is_some() {
        return Ok(None);
    }
    let Some(seed) = Seed::read(&settings.state_directory)? else {
        return Ok(None);
    };
    let only = settings
        .sources()
        .next()
        .filter(|_| settings.sources().len() == 1);
    let heir = (seed.address.as_deref()).and_then(|address| source_at(settings, address));
    Ok(Some(Settings {
        state_directory: settings.state_directory.clone(),
        ..heir.or(only).ok_or(MergeError::ImportedForOne)?.clone()
    }))
}

/// For `check`: what a run would make of the saved sources, before it adds the new ones. Also returns the heir of
/// an imported position.
pub fn preview_sources(
    settings: &Settings,
    saved: Option<&Progress>,
) -> Result<(Option<Progress>, Option<Settings>)> {
    let saved = saved.cloned().map(|progress| Checkpoint {
        progress,
        catalog: Catalog::new(0).into(),
    });
    refuse_other_kind(settings, saved.as_ref())?;
    if settings.merge.is_none() {
        return Ok((saved.map(|it| it.progress), None));
    }
    let heir = heir_of_import(settings, saved.as_ref())?;
    let whole = as_merge(settings, saved)?;
    refuse_missing_sources(settings, &whole).map(|()| (Some(whole.progress), heir))
}

/// Finds the first position of each new source. `canal` is a cursor that Canal has left in ZooKeeper.
pub async fn adopt_sources(
    settings: &Settings,
    sink: &Capabilities<'_>,
    reconnects: &mut [Reconnect<'_>],
    saved: Option<Checkpoint>,
    canal: Option<Seed>,
) -> Result<Checkpoint> {
    let imported = heir_of_import(settings, saved.as_ref())?;
    let mut whole = as_merge(settings, saved)?;
    refuse_missing_sources(settings, &whole)?;
    let mut new = Vec::new();
    for (source, reconnect) in settings.sources().zip(reconnects) {
        let Some(name) = &source.merged_as else {
            continue;
        };
        let source = imported
            .as_ref()
            .filter(|it| it.merged_as == source.merged_as)
            .unwrap_or(source);
        if whole.progress.has_retired(name) {
            tracing::warn!(
                "the source {name} is retired, and is not read; remove it from the settings, or bring it back with \
                 `towpath position set {name}=POSITION`"
            );
        } else if let Some(saved) = whole.progress.of_source(name) {
            start::warn_of_unused_schema_file(source, &saved);
        } else {
            if canal.is_some()
                && source.from.is_none()
                && Seed::read(&source.state_directory)?.is_none()
            {
                return Err(MergeError::CanalCursor(name.clone()).into());
            }
            let first = async move {
                let first = start::first(source, sink, reconnect).await;
                first
                    .map(|it| (name, it))
                    .map_err(|it| it.in_source(source))
            };
            new.push(first.instrument(source_span(name)));
        }
    }
    for (name, first) in try_join_all(new).await? {
        tracing::info!(
            "the source {name} joins the merge at {}",
            first.progress.cursor.position
        );
        whole.put_source(name, &first);
    }
    refuse_twins(&whole).map(|()| whole)
}

fn refuse_missing_sources(settings: &Settings, whole: &Checkpoint) -> Result<()> {
    for (name, saved) in whole.progress.merge.iter().flat_map(|it| &it.sources) {
        let (name, address) = (name.clone(), saved.source.address.clone());
        let other = source_at(settings, &address).and_then(|it| it.merged_as.clone());
        match other.filter(|other| *other != name) {
            _ if saved.membership == Membership::Retired => {}
            Some(other) => {
                return Err(MergeError::Renamed {
                    name,
                    address,
                    other,
                }
                .into());
            }
            None if settings.source_named(&name).is_none() => {
                return Err(MergeError::Missing { name, address }.into());
            }
            None => {}
        }
    }
    Ok(())
}

/// Two addresses can lead to one server, whose changes would then be sent twice.
pub fn refuse_twins(whole: &Checkpoint) -> Result<()> {
    let sources = whole.progress.merge.iter().flat_map(|it| &it.sources);
    let mut servers = std::collections::BTreeMap::new();
    for (name, saved) in sources.filter(|(_, it)| it.membership != Membership::Retired) {
        if let Some(other) = servers.insert(&saved.source.server, name) {
            return Err(MergeError::SameServer(other.clone(), name.clone()).into());
        }
    }
    Ok(())
}
