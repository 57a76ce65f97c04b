//! Checkpoints that do not follow from the stream: the first, the one after a loss, and one that a person sets.

use std::sync::Arc;

use super::policy::Reconnect;
use crate::backfill::{TableFinder, requests};
use crate::error::{PipelineError, Result};
use crate::error_code::ErrorCode;
use crate::settings::Settings;
use crate::shell::shell_word;
use crate::sink::Capabilities;
use crate::source::position::{self, Start, Until};
use crate::source::schema_recovery::{SchemaFile, starting_catalog};
use crate::source::{OnPositionLost, ReadOptions, Source, SourceError};
use crate::state::store::{CheckpointStore, Purpose};
use crate::state::{Checkpoint, Gap, Progress, Restart, Saver, Seed};
use towpath_core::model::{Cursor, Position};
use towpath_core::transaction::Spill;

pub fn read_options<'a>(settings: &'a Settings, sink: &Capabilities<'_>) -> ReadOptions<'a> {
    ReadOptions {
        settings: &settings.source,
        on_position_lost: settings.on_position_lost,
        may_rewind: sink.may_rewind || settings.source.failover_repeats,
        filter: settings.filter.clone().with_table(sink.extra_table.clone()),
        keeps_original_sql: settings.sink.output.wants_original_sql(),
        spill: Spill {
            directory: settings.state_directory.clone(),
            after_bytes: settings.transaction_memory_bytes,
        },
    }
}

/// Refuses an `--until` that is not in the same log as `position`.
pub fn check_until(settings: &Settings, position: &Position) -> Result<()> {
    match &settings.until {
        Some(Until::Position(until)) if until.partial_cmp(position).is_none() => {
            Err(PipelineError::BadEnd(until.clone()))
        }
        _ => Ok(()),
    }
}

/// The authoritative checkpoint, with what only the state directory knows. It is not saved yet.
pub async fn load(
    store: &dyn CheckpointStore,
    directory: &Saver,
    purpose: Purpose,
) -> Result<Option<Checkpoint>> {
    let mut saved = store.load(directory, purpose).await?;
    if let (Some(saved), Ok(Some(on_disk))) = (&mut saved, directory.load()) {
        saved.progress.absorb(&on_disk.progress);
    }
    Ok(saved)
}

pub fn resumed(settings: &Settings, mut saved: Checkpoint) -> Checkpoint {
    // An archive's store puts this back. With any other store, the archive is no longer the owner.
    saved.progress.archive = None;
    if settings.from.is_some() {
        tracing::info!("--from is not used, as there is a saved position");
    }
    warn_of_unused_schema_file(settings, &saved.progress);
    saved
}

/// `settings` and `saved` are those of one source.
pub fn warn_of_unused_schema_file(settings: &Settings, saved: &Progress) {
    if let Some(file) = &settings.schema_file {
        let prefix = settings.source_prefix();
        tracing::warn!(
            "--schema has no effect, as the definitions are saved with the position; remove it, or to use the file, stop the \
             pipeline and run `towpath position set {prefix}{} --schema {}`",
            saved.cursor.position,
            shell_word(&format!("{prefix}{}", file.path.display()))
        );
    }
}

pub async fn first(
    settings: &Settings,
    sink: &Capabilities<'_>,
    reconnect: &mut Reconnect<'_>,
) -> Result<Checkpoint> {
    let seed = Seed::read(&settings.state_directory)?;
    if seed.is_some() && settings.from.is_some() {
        tracing::info!("--from is not used, as there is an imported position");
    }
    let options = read_options(settings, sink);
    reconnect.begin(None);
    // An offset means nothing on another server.
    if matches!(settings.from, Some(Start::Position(_))) {
        reconnect.keep_to_first_address();
    }
    let attempt = async |reconnect: &mut Reconnect<'_>| {
        let source = reconnect.connect(&options).await?;
        let (cursor, gap) = position::first(&source, seed.as_ref(), settings.from.as_ref()).await?;
        let first = after_loss(settings, &source, None, cursor, gap).await?;
        Ok(first.with_former_names(settings.former_names.as_deref()))
    };
    reconnect.until_done(attempt).await
}

/// Goes on from Canal's cursor, and keeps the history of the `earlier` checkpoint.
pub async fn after_canal(
    settings: &Settings,
    sink: &Capabilities<'_>,
    reconnect: &mut Reconnect<'_>,
    earlier: Option<Checkpoint>,
    seed: &Seed,
) -> Result<Checkpoint> {
    tracing::info!("taking over from Canal, whose cursor is at {}", seed.event);
    if settings.from.is_some() {
        tracing::info!("--from is not used, as Canal has a cursor");
    }
    let options = read_options(settings, sink);
    reconnect.begin(seed.address.as_deref());
    let attempt = async |reconnect: &mut Reconnect<'_>| {
        let source = reconnect.connect(&options).await?;
        let found = position::first(&source, Some(seed), None).await;
        let is_unusable = match &found {
            Err(SourceError::Server(_)) | Ok((_, None)) => false,
            Err(_) | Ok((_, Some(_))) => true,
        };
        // A Canal that was frozen can write a cursor that is long out of date. Our own position never skips anything.
        if let Some(earlier) = earlier.clone().filter(|_| is_unusable) {
            tracing::warn!(
                "Canal's cursor is not in this log; going on from the saved position instead"
            );
            return Ok(earlier);
        }
        let ((cursor, gap), progress) = (found?, earlier.as_ref().map(|it| &it.progress));
        let moved = after_loss(settings, &source, progress, cursor, gap).await?;
        Ok(moved.with_former_names(earlier.as_ref().map(|it| &*it.catalog)))
    };
    reconnect.until_done(attempt).await
}

/// As `at`, for a gap that nobody chose. `on_position_lost` may want the tables copied again.
pub async fn after_loss(
    settings: &Settings,
    source: &Source<'_>,
    earlier: Option<&Progress>,
    cursor: Cursor,
    gap: Option<Gap>,
) -> Result<Checkpoint> {
    let copies = gap.is_some() && settings.on_position_lost == OnPositionLost::Backfill;
    // The file is for the start that a person chose, and not for a later jump.
    let file = settings.schema_file.as_ref().filter(|_| earlier.is_none());
    let mut checkpoint = at(settings, source, earlier, cursor, gap, file).await?;
    if copies {
        checkpoint.progress.backfill.request_all();
    }
    Ok(checkpoint)
}

/// Keeps the history of `earlier`, but not its catalog: that is recovered for `cursor`.
pub async fn at(
    settings: &Settings,
    source: &Source<'_>,
    earlier: Option<&Progress>,
    cursor: Cursor,
    gap: Option<Gap>,
    schema_file: Option<&SchemaFile>,
) -> Result<Checkpoint> {
    // In a merge, tables are shards of one another without any rule.
    let is_alone = settings.merged_as.is_none() && !settings.sink.output.routing.relates_tables();
    let may_defer = earlier.is_none() && is_alone;
    let (catalog, deferred_search) = match schema_file {
        Some(file) => (
            Box::pin(file.starting_catalog(source, &cursor)).await?,
            None,
        ),
        None => starting_catalog(source, &cursor, may_defer).await?,
    };
    let replica_id = settings.default_replica_id(source.facts());
    let mut progress = Progress::new(&settings.name, source.identity(), replica_id, cursor);
    progress.deferred_search = deferred_search;
    if let Some(earlier) = earlier {
        progress.take_over_output(earlier);
        (progress.gaps, progress.unlisted_gaps) = (earlier.gaps.clone(), earlier.unlisted_gaps);
        (progress.skips, progress.backfill) = (earlier.skips.clone(), earlier.backfill.clone());
    }
    if let Some(gap) = gap {
        let Gap {
            from, to, cause, ..
        } = &gap;
        tracing::warn!(code = %ErrorCode::PositionLost, "changes from {from} to {to} are lost: {cause}; going on at {to}");
        progress.record_gap(gap);
    }
    let catalog = Arc::new(catalog);
    let mut checkpoint = Checkpoint { progress, catalog };
    if earlier.is_none()
        && let Some(restart) = Seed::read(&settings.state_directory)?.and_then(|it| it.restart)
    {
        request_unfinished_copies(settings, restart, &mut checkpoint);
    }
    Ok(checkpoint)
}

fn request_unfinished_copies(settings: &Settings, restart: Restart, checkpoint: &mut Checkpoint) {
    let (backfill, catalog) = (&mut checkpoint.progress.backfill, &checkpoint.catalog);
    if restart.copies_all {
        backfill.request_all();
    }
    for table in &restart.copies {
        let finder = TableFinder::new(catalog, &settings.filter, &settings.sink.output.routing);
        let found = finder.and_then(|mut it| it.find(table));
        if let Err(why) = found.and_then(|tables| requests::enqueue(backfill, &tables)) {
            tracing::warn!(
                "a copy that {} left unfinished is not made: {why}",
                restart.tool
            );
        }
    }
}
