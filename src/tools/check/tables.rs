//! What the filters match, and whether the server logs it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::source_info::{Result, SourceInfo};
use super::{grants, keys};
use crate::error_code::Coded;
use crate::error_code::ErrorCode;
use crate::mysql::{LogFault, Server};
use crate::preflight::{Report, Verdict, login};
use crate::settings::Settings;
use crate::shell::shell_word;
use crate::wording::{counted, listed};
use towpath_core::model::Table;
use towpath_core::route::{Concern, Filter, Warning};
use towpath_core::schema::{Catalog, Lookup};

/// What one source has.
pub struct Tables {
    /// Its name in a merge.
    pub source: Option<Arc<str>>,
    pub followed: Vec<Arc<Table>>,
    catalog: Arc<Catalog>,
    /// `auto_increment_increment` and `auto_increment_offset`.
    pub numbering: (u32, u32),
}

/// `None` if the tables could not be read. `saved` is the pipeline's catalog.
pub async fn check(
    source: Option<&SourceInfo<'_>>,
    saved: Option<&Arc<Catalog>>,
    report: &mut Report,
) -> Option<Tables> {
    report.section("Tables");
    let Some(source) = source.filter(|source| source.may_select) else {
        report.untested("filters", "needs a login with SELECT");
        return None;
    };
    let outcome = check_on(source, saved, report).await;
    (outcome.inspect_err(|error| login::report_failure(error, "source", report))).ok()
}

async fn check_on(
    source: &SourceInfo<'_>,
    saved: Option<&Arc<Catalog>>,
    report: &mut Report,
) -> Result<Tables> {
    let (settings, filter) = (source.settings, &source.settings.filter);
    let (mut server, mut other) = (source.log_in().await?, source.log_in().await?);
    let mut catalog = server.catalog(&mut other).await?;
    if let Some(saved) = saved {
        catalog.inherit((saved.of_source(settings.merged_as.as_deref())).unwrap_or(saved));
    }
    other.close().await;
    let followed = catalog.tables_where(|name| filter.follows(name));
    let followed: Vec<_> = followed.cloned().collect();
    definitions(filter, &catalog, report);
    grants::coverage(&mut server, source, &catalog, &followed, report).await?;
    if source.may_list_logs && !source.facts.log_faults.contains(&LogFault::Off) {
        binlog_filters(&mut server, &followed, report).await?;
    }
    keys::primary(&settings.sink.output, &followed, report);
    if !source.sink.cascades {
        keys::cascading(&mut server, filter, report).await?;
    }
    let mut number = async |name| -> Result<u32> {
        let value = server.variable(name).await?;
        Ok(value.and_then(|it| it.parse().ok()).unwrap_or(1))
    };
    let numbering = (
        number("auto_increment_increment").await?,
        number("auto_increment_offset").await?,
    );
    server.close().await;
    Ok(Tables {
        source: settings.merged_as.clone(),
        followed,
        catalog: Arc::new(catalog),
        numbering,
    })
}

/// A table that several sources have alike is there once.
pub fn followed(sources: &[Tables]) -> Vec<Arc<Table>> {
    let mut seen = BTreeMap::<_, Vec<&Arc<Table>>>::new();
    let mut all = Vec::new();
    for table in sources.iter().flat_map(|it| &it.followed) {
        let alike = seen.entry(&table.name).or_default();
        if !alike.contains(&table) {
            alike.push(table);
            all.push(table.clone());
        }
    }
    all
}

pub fn catalog(sources: &[Tables]) -> Option<Arc<Catalog>> {
    let named = |it: &Tables| Some((it.source.clone()?, it.catalog.clone()));
    Some(match sources.first()? {
        only @ Tables { source: None, .. } => only.catalog.clone(),
        _ => Arc::new(Catalog::merged(sources.iter().filter_map(named))),
    })
}

/// A pattern or a rule need only fit a table of one source.
pub fn filters(settings: &Settings, sources: &[Tables], report: &mut Report) {
    let followed = followed(sources);
    let review = (settings.sink.output).review(&settings.filter, followed.iter());
    if !followed.is_empty() {
        let names = BTreeSet::from_iter(followed.iter().map(|table| &table.name));
        let count = counted(names.len(), "table");
        report.ok("filters", format!("{count}: {}", listed(names)));
    } else if review.as_ref().is_ok_and(Vec::is_empty) {
        report
            .warn(ErrorCode::TableRule, "filters", "no table is followed")
            .wanted("at least one, unless they are still to be created")
            .fix("correct include and exclude");
    }
    match review {
        Ok(warnings) => warnings.iter().for_each(|it| report_warning(it, report)),
        Err(error) => {
            let wanted = "a topic and a key for each followed table";
            report.error("routing", error).wanted(wanted);
        }
    }
}

fn definitions(filter: &Filter, catalog: &Catalog, report: &mut Report) {
    let names = catalog.table_names();
    for name in names.filter(|name| filter.follows(name)) {
        let Lookup::Unknown(why) = catalog.table(&name) else {
            continue;
        };
        let pattern = shell_word(&fancy_regex::escape(&name.to_string()));
        report
            .warn(
                ErrorCode::UnknownTable,
                "definitions",
                format!("{name} is unknown, because {why}"),
            )
            .wanted("a definition that towpath can read, or a change to the table can stop the run")
            .cost("the table's changes are not sent")
            .fix(format!("add {pattern} to exclude"));
    }
}

fn report_warning(warning: &Warning, report: &mut Report) {
    match warning.concern {
        Concern::Routing => report
            .warn(warning.code(), "filters", warning)
            .wanted("patterns and rules that fit the tables, unless those are still to be created")
            .fix(r"correct it; a pattern must match the whole of database.table, as 'shop\..*' does"),
        Concern::HidesNothing => report
            .fail(warning.code(), "hidden columns", warning)
            .wanted("rules that hide something, or what they were meant for is published")
            .fix("correct the name, or remove it from the rule; a pattern must match the whole name"),
        Concern::OldName => report
            .warn(warning.code(), "hidden columns", warning)
            .wanted("rules with today's names, since only this pipeline's state knows the earlier ones")
            .fix("write today's names into the rule; if it hides too much, also set follow_renames = false in it"),
        Concern::BrokenFilter => {
            let finding = report.error("row filter", warning);
            finding.wanted("a filter that fits the table, or its first row stops the run");
        }
        Concern::DoubtfulFilter => {
            let finding = report.error("row filter", warning);
            finding.wanted("a filter that is right for every row").verdict = Verdict::Warning;
        }
        Concern::SharedTopic => {
            let finding = report.error("new topics", warning);
            finding.wanted("one set of settings for each topic").verdict = Verdict::Warning;
        }
    }
}

/// `binlog-do-db` and `binlog-ignore-db` keep changes out of the log, and a reader cannot notice that.
async fn binlog_filters(
    server: &mut Server,
    followed: &[Arc<Table>],
    report: &mut Report,
) -> Result<()> {
    let (only, ignored) = server.logged_databases().await?;
    let ignores_case = server.facts.lower_case_table_names != 0;
    let has = |list: &[String], database: &str| {
        (list.iter())
            .any(|name| name == database || ignores_case && name.eq_ignore_ascii_case(database))
    };
    let databases = followed.iter().map(|table| table.name.database.as_str());
    // With both lists, the server uses only the first.
    let is_left_out = |database: &&str| match only.is_empty() {
        true => has(&ignored, database),
        false => !has(&only, database),
    };
    let unlogged: BTreeSet<_> = databases.filter(is_left_out).collect();
    if !unlogged.is_empty() {
        let option = if only.is_empty() { "ignore" } else { "do" };
        let names = listed(unlogged);
        let found = format!("binlog-{option}-db keeps {names} out of the log");
        report
            .fail(ErrorCode::NotLogged, "binlog filters", found)
            .wanted("every followed database in the log, or filters that leave it out")
            .cost("the server is down while it restarts, and its replicas then also get those databases")
            .fix(format!("restart the server without binlog-{option}-db"));
    }
    Ok(())
}
