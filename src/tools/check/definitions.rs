//! Whether a run could name the columns of all rows between its start and the end of the log.

use std::time::Duration;

use tracing::Instrument;

use super::source_info::SourceInfo;
use crate::error_code::ErrorCode;
use crate::logging::quiet_span;
use crate::preflight::Report;
use crate::settings::Settings;
use crate::source::position::Start;
use crate::source::schema_recovery::StartingSchema;
use crate::state::{Progress, Seed, StateDirectory};
use crate::supervisor;
use crate::wording::listed;
use towpath_core::model::Cursor;

const SUBJECT: &str = "definitions";
/// The search reads the log from the start, which may take hours.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(20);

/// `whole` is the settings of the pipeline, and `settings` those of the source.
pub async fn check(
    (whole, settings): (&Settings, &Settings),
    server: &SourceInfo<'_>,
    saved: Option<&Progress>,
    start: &Cursor,
    report: &mut Report,
) {
    let is_imported = [whole, settings]
        .iter()
        .any(|it| matches!(Seed::read(&it.state_directory), Ok(Some(_))));
    let prefix = settings.source_prefix();
    let is_at_latest = matches!(settings.from, None | Some(Start::Latest)) && !is_imported;
    let schema = match saved {
        None if is_at_latest && settings.schema_file.is_none() => return,
        None => StartingSchema::Recovered(settings.schema_file.as_ref()),
        Some(saved) => {
            if settings.schema_file.is_some() {
                let found =
                    "--schema has no effect, as the definitions are saved with the position";
                report.ok("schema", found);
            }
            match saved_schema(whole, settings, saved) {
                Some(schema) => schema,
                None => return,
            }
        }
    };
    let search =
        supervisor::preview_definitions(settings, server.sink, server.address, start, schema);
    let position = &start.position;
    match tokio::time::timeout(SEARCH_TIMEOUT, search.instrument(quiet_span())).await {
        Ok(Ok(tables)) if tables.is_empty() => {
            report.ok(SUBJECT, format!("the rows from {position} on can be named"));
        }
        Ok(Ok(tables)) => {
            let names = listed(tables);
            let found = format!(
                "a run would stop at rows of {names}, as the definition changes later, and the log does not have the earlier one"
            );
            let command = match saved {
                Some(_) => format!("towpath position set {prefix}{position} "),
                None => String::new(),
            };
            report
                .fail(ErrorCode::UnknownTable, SUBJECT, found)
                .wanted(format!("a file with each CREATE TABLE as it was at {position}, or a start after the change"))
                .fix(format!("{command}--schema {prefix}FILE"));
        }
        Ok(Err(error)) => {
            let wanted = format!("the definitions as they were at {position}");
            report.error(SUBJECT, error).wanted(wanted);
        }
        Err(_) => {
            let seconds = SEARCH_TIMEOUT.as_secs();
            report.untested(
                SUBJECT,
                format!("the log after {position} is too long to search in {seconds} s"),
            );
        }
    }
}

/// The catalog in the state directory, if it is that of `saved` and lacks the definition of a followed table.
fn saved_schema(
    whole: &Settings,
    settings: &Settings,
    saved: &Progress,
) -> Option<StartingSchema<'static>> {
    let (directory, name) = (&whole.state_directory, settings.merged_as.as_deref());
    if StateDirectory::is_in_use(directory) || saved.deferred_search.is_some() {
        return None;
    }
    let on_disk = StateDirectory::peek(directory).ok()??;
    let on_disk = name.map_or(Some(on_disk.clone()), |name| on_disk.of_source(name))?;
    let catalog = StateDirectory::peek_catalog(directory).ok()??;
    let catalog = catalog.of_source(name)?;
    let mut names = catalog.table_names();
    let lacks_one = names.any(|it| !catalog.is_known(&it) && settings.filter.follows(&it));
    (lacks_one && on_disk.cursor == saved.cursor).then(|| StartingSchema::Saved(catalog.clone()))
}
