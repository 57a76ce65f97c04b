//! Asks one source where a person's choice leads. Each address is tried once, because that person is waiting.

use super::{policy, start};
use crate::error::Result;
use crate::mysql::Address;
use crate::settings::Settings;
use crate::sink::Capabilities;
use crate::source::position::{self, Start};
use crate::source::{ReadOptions, Source};
use crate::state::{Checkpoint, Gap, Progress, Seed};

/// The checkpoint at `to`. `canal` is a cursor of Canal's that it replaces.
pub async fn moved(
    settings: &Settings,
    sink: &Capabilities<'_>,
    earlier: Option<&Checkpoint>,
    to: &Start,
    canal: Option<Seed>,
) -> Result<Checkpoint> {
    let (options, progress) = (
        start::read_options(settings, sink),
        earlier.map(|it| &it.progress),
    );
    let source = connect(&options, progress, to).await?;
    let (cursor, mut gap) = position::moved(&source, progress, to).await?;
    if let Some(seed) = canal {
        tracing::warn!("this replaces Canal's cursor, {}", seed.event);
        let (next, lost) = (position::first(&source, Some(&seed), None).await.ok()).unzip();
        let is_skipped =
            lost.flatten().is_some() || !next.is_some_and(|it| cursor.position <= it.position);
        let cause = "the position was set by hand".into();
        gap = gap.or(is_skipped.then(|| Gap::now(seed.event, cursor.position.clone(), cause)));
    }
    let file = settings.schema_file.as_ref();
    let moved = start::at(settings, &source, progress, cursor, gap, file).await?;
    Ok(moved.with_former_names(earlier.map(|it| &*it.catalog)))
}

/// The range up to the log's end, if it may hold changes.
pub async fn unread(
    settings: &Settings,
    sink: &Capabilities<'_>,
    progress: &Progress,
) -> Result<Option<Gap>> {
    let options = start::read_options(settings, sink);
    let source = connect(&options, Some(progress), &Start::Latest).await?;
    Ok(position::moved(&source, Some(progress), &Start::Latest)
        .await?
        .1)
}

async fn connect<'a>(
    options: &'a ReadOptions<'a>,
    earlier: Option<&Progress>,
    to: &Start,
) -> Result<Source<'a>> {
    let mut addresses = (options.settings).addresses_from(earlier.map(|it| &*it.source.address));
    // Any start but an offset means the same on a standby.
    if matches!(to, Start::Position(_)) {
        addresses.truncate(1);
    }
    let connect = async |address| Ok(Source::connect(options, address).await?);
    first_to_answer(&addresses, connect).await
}

/// There is always at least one address.
pub async fn first_to_answer<'a, T>(
    addresses: &[&'a Address],
    attempt: impl AsyncFn(&'a Address) -> Result<T>,
) -> Result<T> {
    let mut outcome = attempt(addresses[0]).await;
    for address in &addresses[1..] {
        if outcome.as_ref().is_err_and(policy::is_transient) {
            outcome = attempt(address).await;
        }
    }
    outcome
}
