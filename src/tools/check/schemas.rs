//! Whether the format can describe each table, and the schema registry would take those schemas.

use std::sync::Arc;

use crate::preflight::Report;
use crate::threads::unblock;
use crate::wording::{counted, listed};
use towpath_core::format::{Output, RegistryError, SubjectSchema};
use towpath_core::model::Table;

/// Each takes a request or two.
const MAX_SCHEMAS: usize = 1000;
const MAX_FAULTS: usize = 10;
const SUBJECT: &str = "schema registry";

pub async fn check(output: &Output, followed: &[Arc<Table>], report: &mut Report) {
    let (mut schemas, mut faults, mut by_row) = (Vec::new(), Vec::new(), Vec::new());
    for outcome in crate::logging::quietly(|| output.previews(followed)) {
        match outcome {
            Ok((table, preview)) => {
                schemas.extend(preview.schemas);
                by_row.extend(
                    preview
                        .depends_on_rows
                        .then(|| format!("{:?}", table.to_string())),
                );
            }
            Err(error) => faults.push(error),
        }
    }
    for fault in faults.iter().take(MAX_FAULTS) {
        (report.error("records", fault)).wanted("settings that fit each followed table");
    }
    let Some(registry) = output.schema_registry.clone() else {
        return;
    };
    report.section("Schema registry");
    if !by_row.is_empty() {
        let tables = listed(by_row);
        report.untested(
            SUBJECT,
            format!("the subjects of {tables}, whose rows choose their topics"),
        );
    }
    if schemas.len() > MAX_SCHEMAS {
        let count = schemas.len();
        report.untested(
            SUBJECT,
            format!("all but the first {MAX_SCHEMAS} of {count} schemas"),
        );
        schemas.truncate(MAX_SCHEMAS);
    }
    // Without a table, any subject shows whether the registry answers.
    let has_tables = !schemas.is_empty();
    let any = || SubjectSchema::new(format!("{}-check", output.name), r#""string""#.into());
    schemas.extend((!has_tables).then(|| any().into()));
    let (mut known, mut new, mut rejected) = (0, 0, 0);
    for schema in schemas {
        let registry = registry.clone();
        match unblock(move || registry.trial(&schema)).await {
            Ok(_) | Err(RegistryError::Rejected(_)) if !has_tables => {}
            Ok(true) => known += 1,
            Ok(false) => new += 1,
            Err(error) => {
                (report.error(SUBJECT, &error))
                    .wanted("a registry that takes each table's schemas");
                rejected += 1;
                if rejected == MAX_FAULTS || !matches!(error, RegistryError::Rejected(_)) {
                    return;
                }
            }
        }
    }
    if !has_tables {
        report.ok(SUBJECT, "answers");
    } else if rejected == 0 {
        let known = counted(known, "schema");
        report.ok(
            SUBJECT,
            format!("has {known} of the tables, and finds {new} more compatible"),
        );
    }
    if new > 0 {
        report.untested(
            SUBJECT,
            "the right to register, as trying it would change the registry",
        );
    }
}
