//! Where a run would begin. It is found as a run finds it, but nothing is saved and no replica is registered.

use std::collections::BTreeSet;

use super::start;
use crate::error::Result;
use crate::mysql::Address;
use crate::settings::Settings;
use crate::sink::Capabilities;
use crate::source::Source;
use crate::source::position::{self, Resume};
use crate::source::schema_recovery::{StartingSchema, undefined_tables};
use crate::state::{Gap, Progress, Seed};
use towpath_core::model::{Cursor, Position, TableName};

pub enum StartPreview {
    At(Box<Cursor>),
    /// On another server, by time.
    Rewind(Position),
    Gap(Gap),
}

pub async fn preview_start(
    settings: &Settings,
    sink: &Capabilities<'_>,
    address: &Address,
    saved: Option<&Progress>,
    canal: Option<&Seed>,
) -> Result<StartPreview> {
    let options = start::read_options(settings, sink);
    let source = Source::connect(&options, address).await?;
    let (cursor, gap) = match saved.filter(|_| canal.is_none()) {
        Some(saved) => match position::resume(&source, saved).await? {
            Resume::Continue(cursor) | Resume::Failover(cursor) => (cursor, None),
            Resume::Jump(cursor, None) => return Ok(StartPreview::Rewind(cursor.position)),
            Resume::Jump(cursor, gap) => (cursor, gap),
        },
        None => {
            let seed = Seed::read(&settings.state_directory)?;
            position::first(&source, canal.or(seed.as_ref()), settings.from.as_ref()).await?
        }
    };
    if let Some(gap) = gap {
        return Ok(StartPreview::Gap(gap));
    }
    start::check_until(settings, &cursor.position)?;
    Ok(StartPreview::At(cursor.into()))
}

/// The tables that a run from `start` would stop at, for want of their definition.
pub async fn preview_definitions(
    settings: &Settings,
    sink: &Capabilities<'_>,
    address: &Address,
    start: &Cursor,
    schema: StartingSchema<'_>,
) -> Result<BTreeSet<TableName>> {
    let mut options = start::read_options(settings, sink);
    // There may be no state directory yet.
    options.spill.directory = std::env::temp_dir();
    let source = Source::connect(&options, address).await?;
    Ok(Box::pin(undefined_tables(&source, start, schema)).await?)
}
