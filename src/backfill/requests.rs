//! What `towpath backfill` does to the checkpoint of a pipeline, running or stopped, with one source or several.

use std::time::Duration;

use super::command::{BackfillCommand, Matched};
use super::finder::{self, TableFinder, may_be_pattern};
use super::query::{condition_trials, row_key};
use super::reader::TableReader;
use crate::mysql::{Address, MysqlError};
use crate::settings::Settings;
use crate::shell::shell_operands;
use crate::sink::Capabilities;
use crate::state::{Backfill, Checkpoint};
use towpath_core::model::TableName;
use towpath_core::route::Pattern;
use towpath_core::schema::SqlCondition;

/// These three keep the checkpoint within one Kafka record.
const MAX_LISTED_TABLES: usize = 2000;
const MAX_LISTED_IN_A_MERGE: usize = 4000;
const MAX_CONDITION_BYTES: usize = 256 << 10;
/// A running pipeline does not read its log while the server checks a condition.
const CHECK_TIMEOUT: Duration = Duration::from_secs(15);
const NO_DATABASE: u16 = 1046;

/// One source that is not retired, with a copy of its state.
struct Member<'a> {
    settings: &'a Settings,
    state: Checkpoint,
    finder: TableFinder<'a>,
}

/// Changes nothing if it returns an error.
pub async fn apply(
    command: &BackfillCommand,
    whole: &mut Checkpoint,
    settings: &Settings,
    sink: &Capabilities<'_>,
) -> Result<Matched, String> {
    let (mut members, mut matched) = (members(whole, settings)?, Vec::new());
    match command {
        BackfillCommand::All => members
            .iter_mut()
            .for_each(|it| it.backfill().request_all()),
        BackfillCommand::Cancel => members.iter_mut().for_each(|it| it.backfill().cancel()),
        BackfillCommand::Tables(texts) => {
            for text in texts {
                matched.extend(request(text, &mut members, settings)?);
            }
        }
        BackfillCommand::CancelTables(texts) => matched = cancel(texts, &mut members, settings)?,
        BackfillCommand::Rows { table, condition } => {
            request_rows(table, condition, &mut members, settings, sink).await?;
        }
    }
    refuse_excess(&members)?;
    for member in members {
        match &member.settings.merged_as {
            Some(name) => whole.put_source(name, &member.state),
            None => *whole = member.state,
        }
    }
    Ok(Some(matched).filter(|it| !it.is_empty()))
}

fn members<'a>(whole: &Checkpoint, settings: &'a Settings) -> Result<Vec<Member<'a>>, String> {
    let of_source = |settings: &'a Settings| {
        let name = settings.merged_as.as_deref();
        let name = name.filter(|it| !whole.progress.has_retired(it))?;
        Some((settings, whole.of_source(name)?))
    };
    let states = match whole.progress.merge {
        Some(_) => Vec::from_iter(settings.sources().filter_map(of_source)),
        None => vec![(settings, whole.clone())],
    };
    let member = |(own, state): (&'a Settings, Checkpoint)| {
        let routing = &settings.sink.output.routing;
        Ok(Member {
            finder: TableFinder::new(&state.catalog, &settings.filter, routing)?,
            settings: own,
            state,
        })
    };
    states.into_iter().map(member).collect()
}

/// The sources that an argument is for, and its text without a source's name.
fn chosen<'m, 'a, 't>(
    text: &'t str,
    members: &'m mut [Member<'a>],
    settings: &Settings,
) -> Result<(Vec<&'m mut Member<'a>>, &'t str), String> {
    let (only, text) = settings.split_source(text);
    let is_chosen =
        |it: &&mut Member<'a>| only.is_none() || only == it.settings.merged_as.as_deref();
    match Vec::from_iter(members.iter_mut().filter(is_chosen)) {
        none if none.is_empty() => Err("that source is retired, or has never been read".into()),
        chosen => Ok((chosen, text)),
    }
}

/// `None` if the text is a name. A table's exact name is never a pattern, whichever source has that table.
fn as_pattern(text: &str, members: &mut [&mut Member<'_>]) -> Result<Option<Pattern>, String> {
    if !may_be_pattern(text) || members.iter_mut().any(|it| !it.named(text).is_empty()) {
        return Ok(None);
    }
    finder::pattern(text, &Vec::from_iter(members.iter().map(|it| &it.finder))).map(Some)
}

/// The followed tables with this name in each source. At least one source must have some.
fn find(text: &str, members: &mut [&mut Member<'_>]) -> Result<Vec<Vec<TableName>>, String> {
    let found = Vec::from_iter(members.iter_mut().map(|it| it.finder.find(text)));
    match found.last() {
        Some(Err(why)) if found.iter().all(Result::is_err) => Err(why.clone()),
        _ => Ok(found.into_iter().map(Result::unwrap_or_default).collect()),
    }
}

/// Returns what a pattern has matched.
fn request(
    text: &str,
    members: &mut [Member<'_>],
    settings: &Settings,
) -> Result<Vec<String>, String> {
    let (mut members, text) = chosen(text, members, settings)?;
    let Some(pattern) = as_pattern(text, &mut members)? else {
        for (tables, member) in find(text, &mut members)?.iter().zip(members) {
            enqueue(member.backfill(), tables)?;
        }
        return Ok(Vec::new());
    };
    let mut matched = Vec::new();
    for member in members {
        let mut tables = member.finder.followed();
        tables.retain(|name| member.finder.matches(&pattern, name));
        enqueue(member.backfill(), &tables)?;
        matched.extend(tables.iter().map(|name| member.label(name)));
    }
    match matched.is_empty() {
        true => Err(format!(
            "the pattern `{text}` matches no table that the pipeline follows; it must match the whole of DATABASE.TABLE, \
             as `shop.order_*` or `shop\\.order_\\d+` does"
        )),
        false => Ok(matched),
    }
}

/// Changes nothing if it returns an error.
pub fn enqueue(backfill: &mut Backfill, tables: &[TableName]) -> Result<(), String> {
    refuse_long_list(backfill.listed_tables() + tables.len())?;
    tables.iter().for_each(|table| backfill.request(table));
    Ok(())
}

/// Returns what the patterns have matched.
fn cancel(
    texts: &[String],
    members: &mut [Member<'_>],
    settings: &Settings,
) -> Result<Vec<String>, String> {
    // Nothing is cancelled before all arguments are read, so that two of them may mean the same table.
    let (mut cancelled, mut matched) = (Vec::new(), Vec::new());
    for text in texts {
        let (mut members, text) = chosen(text, members, settings)?;
        let (pattern, earlier) = (as_pattern(text, &mut members)?, cancelled.len());
        for member in members {
            let tables = member.cancellable(text, pattern.as_ref());
            if pattern.is_some() {
                matched.extend(tables.iter().map(|name| member.label(name)));
            }
            let source = &member.settings.merged_as;
            cancelled.extend(tables.into_iter().map(|name| (source, name)));
        }
        if cancelled.len() == earlier {
            return Err(format!(
                "no copy of `{text}` is running or waiting; `towpath status` lists the copies"
            ));
        }
    }
    for member in members {
        let source = &member.settings.merged_as;
        for (_, table) in cancelled.iter().filter(|(of, _)| *of == source) {
            member.backfill().cancel_table(table);
            refuse_long_list(member.backfill().listed_tables())?;
        }
    }
    Ok(matched)
}

async fn request_rows(
    text: &str,
    condition: &str,
    members: &mut [Member<'_>],
    settings: &Settings,
    sink: &Capabilities<'_>,
) -> Result<(), String> {
    let condition = (condition.parse::<SqlCondition>()).map_err(|error| error.to_string())?;
    let (mut members, text) = chosen(text, members, settings)?;
    if as_pattern(text, &mut members)?.is_some() {
        return Err(format!(
            "--where is for one table, and `{text}` is a pattern; write DATABASE.TABLE"
        ));
    }
    let (sql, deadline) = (
        condition.to_string(),
        tokio::time::Instant::now() + CHECK_TIMEOUT,
    );
    for (tables, member) in find(text, &mut members)?.iter().zip(members) {
        refuse_long_list(member.backfill().listed_tables() + tables.len())?;
        for table in tables {
            member.refuse_condition(table, &sql, sink)?;
            member.backfill().request_rows(table, sql.as_str().into());
        }
        let tried = tokio::time::timeout_at(deadline, member.try_condition(tables, &condition));
        let late = "the source has not checked the condition in time; try again";
        tried.await.map_err(|_| late)??;
    }
    Ok(())
}

fn refuse_long_list(tables: usize) -> Result<(), String> {
    match tables > MAX_LISTED_TABLES {
        true => Err(format!(
            "at most {MAX_LISTED_TABLES} named tables or shards can wait to be copied, or be left out of a copy of all; ask \
             for fewer, or use --all or --cancel alone"
        )),
        false => Ok(()),
    }
}

fn refuse_excess(members: &[Member<'_>]) -> Result<(), String> {
    let backfills = members.iter().map(|it| &it.state.progress.backfill);
    if backfills
        .clone()
        .map(Backfill::listed_tables)
        .sum::<usize>()
        > MAX_LISTED_IN_A_MERGE
    {
        return Err(format!(
            "at most {MAX_LISTED_IN_A_MERGE} named tables of all sources can wait to be copied; ask for fewer, or use --all"
        ));
    }
    let conditions = backfills.flat_map(|it| it.conditions.iter());
    // Each entry also has its table's name.
    let bytes = conditions.map(|it| it.sql.len() + it.table.to_string().len());
    if bytes.sum::<usize>() > MAX_CONDITION_BYTES {
        return Err(format!(
            "the conditions of all waiting tables and shards would be over the limit of {} KiB; wait until some are copied, \
             or ask for fewer",
            MAX_CONDITION_BYTES >> 10
        ));
    }
    Ok(())
}

impl Member<'_> {
    fn backfill(&mut self) -> &mut Backfill {
        &mut self.state.progress.backfill
    }

    /// As the command line takes it.
    fn label(&self, table: &TableName) -> String {
        match &self.settings.merged_as {
            Some(source) => format!("{source}={table}"),
            None => table.to_string(),
        }
    }

    /// A table that waits may have been dropped.
    fn named(&mut self, text: &str) -> Vec<TableName> {
        let listed = self.state.progress.backfill.names();
        let mut tables = self.finder.named(text);
        tables.extend(listed.filter(|it| it.to_string() == text).cloned());
        tables
    }

    fn cancellable(&mut self, text: &str, pattern: Option<&Pattern>) -> Vec<TableName> {
        let mut tables = match pattern {
            None => self.named(text),
            Some(pattern) => {
                let listed = self.state.progress.backfill.names().cloned();
                let all = listed.chain(self.finder.followed());
                Vec::from_iter(all.filter(|name| self.finder.matches(pattern, name)))
            }
        };
        let (backfill, filter) = (&self.state.progress.backfill, &self.settings.filter);
        tables.retain(|name| {
            backfill.is_requested(name) && filter.follows(name)
                || backfill.names().any(|it| it == name)
        });
        tables.sort_unstable();
        tables.dedup();
        tables
    }

    fn refuse_condition(
        &self,
        table: &TableName,
        sql: &str,
        sink: &Capabilities<'_>,
    ) -> Result<(), String> {
        let (backfill, label) = (&self.state.progress.backfill, self.label(table));
        let is_same = backfill.condition(table).is_some_and(|it| **it == *sql);
        if backfill.is_requested(table) && !is_same {
            return Err(format!(
                "another copy of {label} is not finished; wait for it, or run `towpath backfill --cancel {}` first",
                shell_operands(&[&label])
            ));
        }
        let known = self.state.catalog.known(table);
        if sink.runs_ddl && known.is_some_and(|it| row_key(&it).is_empty()) {
            return Err(format!(
                "{label} has no key, so the target cannot tell which of its rows the copied ones replace; copy the whole \
                 table, without --where"
            ));
        }
        Ok(())
    }

    /// Has the server check the condition. A standby is asked if the source is down.
    async fn try_condition(
        &self,
        tables: &[TableName],
        condition: &SqlCondition,
    ) -> Result<(), String> {
        let last = &self.state.progress.source.address;
        let (mut outcome, mut checked) = (Ok(()), Vec::new());
        for table in tables {
            // Shards mostly have the same columns.
            let columns = self.state.catalog.known(table).map(|it| it.column_names());
            if columns.is_some() && checked.contains(&columns) {
                continue;
            }
            checked.push(columns);
            for address in self.settings.source.addresses_from(Some(last)) {
                outcome = self.try_at(address, table, condition).await;
                if !outcome.as_ref().is_err_and(MysqlError::is_transient) {
                    break;
                }
            }
            match &outcome {
                Ok(()) => {}
                // MySQL looks for a stored function with that name.
                Err(MysqlError::Server {
                    code: NO_DATABASE, ..
                }) => {
                    return Err("the condition calls a function that the source's version lacks; write it in another way".into());
                }
                Err(error @ MysqlError::Server { .. }) if !error.is_transient() => {
                    return Err(format!(
                        "the condition does not work for {} ({error}); correct it",
                        self.label(table)
                    ));
                }
                Err(error) => {
                    return Err(format!(
                        "cannot have the source check the condition ({error}); try again when it answers"
                    ));
                }
            }
        }
        Ok(())
    }

    async fn try_at(
        &self,
        address: &Address,
        table: &TableName,
        condition: &SqlCondition,
    ) -> Result<(), MysqlError> {
        let mut reader = TableReader::new(address, &self.settings.source.credentials, None);
        let outcome = async {
            for sql in condition_trials(table, condition) {
                reader.server().await?.query(&sql).await?;
            }
            Ok(())
        };
        let outcome = outcome.await;
        reader.close().await;
        outcome
    }
}
