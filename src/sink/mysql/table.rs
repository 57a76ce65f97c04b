//! A table as the target has it, matched to the source's definition by column names.

use std::sync::Arc;

use super::link::Link;
use super::references::{self, References};
use super::{Result, TargetError, fit};
use towpath_core::model::sql::{quote_name, quote_table, utf8_literal};
use towpath_core::model::{Collation, Column, ColumnKind, Table, TableName, Versioning, same_name};
use towpath_core::schema::TableFacts;
use towpath_core::schema::charset::collation_by_name;

pub struct TargetTable {
    pub source: Arc<Table>,
    pub name: TableName,
    pub quoted: String,
    /// One entry for each source column. Every position below is an index into this list.
    pub columns: Vec<TargetColumn>,
    /// The target's other columns that need a value in an INSERT, each quoted and with that value as SQL.
    pub fillers: Vec<(String, &'static str)>,
    /// Conditions on the target's other columns. Of the rows that match an image without a key, the one that meets most
    /// is changed.
    pub preferred: Vec<String>,
    /// The columns that identify a row. Empty if there are none.
    pub key: Vec<usize>,
    /// Whether the target has `key` as a unique key too.
    pub enforces_key: bool,
    /// The columns on which another unique key may depend.
    pub other_unique_columns: Vec<usize>,
    /// Whether one of the target's unique keys could treat two different source rows as duplicates.
    pub has_stricter_key: bool,
    /// The columns that foreign keys refer to.
    pub referenced: Vec<usize>,
    /// Whether it has a foreign key to a table that is not followed. The target may lack that table's rows.
    pub has_unfollowed_parent: bool,
    /// Whether the delete of a parent row deletes rows of this table.
    pub cascades_deletes: bool,
    /// The columns that the delete of a parent row may set to NULL.
    pub nulled_columns: Vec<usize>,
    /// Whether it is written without strict mode. Its generated columns, indexes or checks may raise warnings that the
    /// source's session ignored, and its columns hold every value of the source's, so strict mode protects nothing.
    pub ignores_warnings: bool,
    /// Whether its changes can be coalesced: their order does not matter, within the table or relative to other tables.
    pub can_coalesce: bool,
}

pub struct TargetColumn {
    pub quoted: String,
    pub is_json: bool,
    pub collation: Option<Collation>,
    /// False if the target generates the value.
    pub is_written: bool,
    /// Whether an ENUM or SET has the same members as on the source, so that its numbers mean the same.
    pub has_same_members: bool,
    /// Whether it may treat two values as equal that differ on the source.
    pub is_coarser: bool,
    /// Whether it may be unable to store every value of the source column.
    pub is_retyped: bool,
}

fn cell(row: &[String], index: usize) -> &str {
    row.get(index).map_or("", String::as_str)
}

/// Returns whether the table's engine has transactions, or `None` if there is no such table.
pub fn find(link: &mut Link, name: &TableName) -> Result<Option<bool>> {
    let found = link.texts(&format!(
        "SELECT e.transactions FROM information_schema.tables t LEFT JOIN information_schema.engines e \
         ON e.engine = t.engine WHERE t.table_schema = {} AND t.table_name = {}",
        utf8_literal(&name.database),
        utf8_literal(&name.table)
    ))?;
    Ok(found.first().map(|row| cell(row, 0) == "YES"))
}

/// Returns the table's name as the server shows it, and its definition.
pub fn show_create(link: &mut Link, name: &TableName) -> Result<(String, String)> {
    let row = link
        .texts(&format!("SHOW CREATE TABLE {}", quote_table(name)))?
        .concat();
    Ok((cell(&row, 0).into(), cell(&row, 1).into()))
}

impl TargetTable {
    /// `None` if the target has no such table.
    pub fn describe(
        link: &mut Link,
        source: &Arc<Table>,
        references: &References,
    ) -> Result<Option<Self>> {
        let name = link.settings.name(&source.name);
        let Some(is_transactional) = find(link, &name)? else {
            return Ok(None);
        };
        if !is_transactional {
            tracing::warn!(
                "{name} on the target has no transactions, so a crash or a retry can apply a change to it twice"
            );
        }
        let quoted = quote_table(&name);
        let has_triggers = has_triggers(link, &name)?;
        let shown = link.texts(&format!("SHOW FULL COLUMNS FROM {quoted}"))?;
        let columns = match_columns(source, &name, &shown)?;
        let indexes = link.texts(&format!("SHOW INDEX FROM {quoted}"))?;
        let mut unique = unique_keys(source, &indexes);
        let has_stricter_key = unique.iter().flatten().any(|key| {
            let exact = key.iter().copied().filter(|at| !columns[*at].is_coarser);
            !is_unique_on_source(source, &exact.collect::<Vec<_>>())
        });
        let serves =
            |key: &Vec<usize>| has_no_nulls(source, key) && is_unique_on_source(source, key);
        let chosen = unique
            .iter()
            .position(|key| key.as_ref().is_some_and(serves));
        let enforced = chosen.and_then(|at| unique.remove(at));
        let is_written = |key: &Vec<usize>| key.iter().all(|at| columns[*at].is_written);
        let all_columns = || (0..columns.len()).collect();
        let depends_on =
            |key: Option<Vec<usize>>| key.filter(is_written).unwrap_or_else(all_columns);
        let facts = TableFacts::of(&show_create(link, &name)?.1, link.version);
        // MariaDB checks these keys by itself, outside the storage engine.
        let has_slow_keys = link.version.is_mariadb()
            && (indexes.iter().any(|index| cell(index, 10) == "HASH") || facts.has_period_key);
        let own = Vec::from_iter(references.of(&name));
        let is_named = |other| references::key(other) == references::key(&name);
        let referred = own.iter().filter(|it| is_named(&it.child));
        let referring = own.iter().filter(|it| is_named(&it.parent));
        let has_unfollowed_parent = referred.clone().any(|it| !link.settings.feeds(&it.parent));
        if has_unfollowed_parent && facts.has_cascade() {
            tracing::warn!(
                "{name} has a parent that is not followed, and a foreign key that cascades; before MySQL 9.6 the target \
                 misses what such a parent's changes do to it"
            );
        }
        warn_of_time_zone_columns(link, source, &name)?;
        let has_references = !own.is_empty();
        Ok(Some(Self {
            has_stricter_key,
            fillers: Vec::new(),
            preferred: Vec::new(),
            cascades_deletes: facts.cascades_deletes,
            nulled_columns: (referred.filter(|_| facts.sets_null_on_delete))
                .filter_map(|it| source.column_index(&it.child_column))
                .collect(),
            ignores_warnings: (facts.has_check || has_expressions(source))
                && shown.len() == columns.len()
                && source.columns.iter().zip(&columns).all(holds_every_value),
            can_coalesce: enforced.as_ref().is_some_and(is_written)
                && is_transactional
                && shown.len() == columns.len()
                && source.versioning.is_none()
                && !(has_triggers || has_slow_keys || has_references),
            enforces_key: enforced.is_some(),
            key: enforced.unwrap_or_else(|| key_on_source(source)),
            other_unique_columns: unique.into_iter().flat_map(depends_on).collect(),
            referenced: referring
                .filter_map(|it| source.column_index(&it.parent_column))
                .collect(),
            has_unfollowed_parent,
            source: source.clone(),
            name,
            quoted,
            columns,
        }))
    }
}

/// Refuses triggers unless the settings allow them, because the log already has what the source's triggers did.
fn has_triggers(link: &mut Link, name: &TableName) -> Result<bool> {
    let trigger = link.value(&format!(
        "SELECT trigger_name FROM information_schema.triggers WHERE event_object_schema = {} AND event_object_table = {}",
        utf8_literal(&name.database),
        utf8_literal(&name.table)
    ))?;
    if trigger.is_empty() || link.settings.fires_triggers {
        return Ok(!trigger.is_empty());
    }
    Err(TargetError::Table {
        table: name.clone(),
        problem: format!(
            "has the trigger {trigger:?}, which would repeat what the source's triggers have done; drop it on the target, or set \
             sink_fire_triggers if it is the target's own"
        ),
    })
}

/// Warns of stored generated columns that depend on the time zone. The log does not record a row's time zone.
fn warn_of_time_zone_columns(link: &mut Link, source: &Table, name: &TableName) -> Result<()> {
    let columns = || source.columns.iter();
    let timestamps = || columns().filter(|it| it.kind == ColumnKind::Timestamp);
    if timestamps().next().is_none() || !columns().any(|it| it.generated) {
        return Ok(());
    }
    let stored = link.texts(&format!(
        "SELECT column_name, generation_expression FROM information_schema.columns \
         WHERE table_schema = {} AND table_name = {} AND extra LIKE 'STORED%'",
        utf8_literal(&name.database),
        utf8_literal(&name.table)
    ))?;
    for row in &stored {
        if timestamps().any(|it| cell(row, 1).contains(&quote_name(&it.name))) {
            tracing::warn!(
                "{name} on the target computes {:?} from a TIMESTAMP in UTC, so it differs where the source's session \
                 had another time zone",
                cell(row, 0)
            );
        }
    }
    Ok(())
}

fn match_columns(
    source: &Table,
    name: &TableName,
    shown: &[Vec<String>],
) -> Result<Vec<TargetColumn>> {
    let unfit = |problem| TargetError::Table {
        table: name.clone(),
        problem,
    };
    let mut columns = Vec::new();
    for column in &source.columns {
        let Some(row) = shown.iter().find(|it| same_name(cell(it, 0), &column.name)) else {
            return Err(unfit(format!("lacks the column {:?}; add it", column.name)));
        };
        let (declared, extra) = (cell(row, 1), cell(row, 6));
        if fit::rounds(&column.declared, declared) {
            return Err(unfit(format!(
                "has {:?} as {declared}, which would round the source's {} without an error; widen it",
                column.name, column.declared
            )));
        }
        let collation = collation_by_name(cell(row, 2)).map(|known| Collation {
            name: cell(row, 2).into(),
            ..known
        });
        // The server shows `?` for each character beyond U+FFFF.
        let as_shown = column.declared.replace(|c| c > '\u{ffff}', "?");
        columns.push(TargetColumn {
            quoted: quote_name(cell(row, 0)),
            is_json: declared == "json",
            is_coarser: fit::is_coarser(column.collation.as_ref(), collation.as_ref()),
            is_retyped: fit::is_retyped(column, declared, collation.as_ref())
                || column.nullable && cell(row, 3) == "NO",
            collation,
            is_written: !extra.contains(" GENERATED") && !is_period(source, &column.name),
            has_same_members: declared == column.declared || declared == as_shown,
        });
    }
    Ok(columns)
}

/// Whether it has a generated column or an index on an expression.
fn has_expressions(table: &Table) -> bool {
    (table.columns.iter()).any(|it| it.generated && !is_period(table, &it.name))
        || table.indexes.iter().any(|it| it.parts.contains(&None))
}

fn holds_every_value((source, target): (&Column, &TargetColumn)) -> bool {
    // In another character set, a text may need more bytes than its column has.
    !target.is_retyped
        && source.charset() == target.collation.as_ref().map(|it| it.charset)
        && (source.labels.is_empty() || target.has_same_members)
}

fn is_period(table: &Table, column: &str) -> bool {
    matches!(&table.versioning, Some(Versioning::Explicit { row_start, row_end }) if same_name(row_start, column) || same_name(row_end, column))
}

/// Reads the rows of SHOW INDEX, which lists the primary key first. A key is `None` if the source lacks a part of it.
fn unique_keys(source: &Table, indexes: &[Vec<String>]) -> Vec<Option<Vec<usize>>> {
    let unique: Vec<_> = indexes
        .iter()
        .filter(|part| cell(part, 1) == "0" && !is_period(source, cell(part, 4)))
        .collect();
    let keys = unique.chunk_by(|a, b| cell(a, 2) == cell(b, 2));
    let position = |part: &&Vec<String>| source.column_index(cell(part, 4));
    keys.map(|parts| parts.iter().map(position).collect())
        .collect()
}

fn key_on_source(source: &Table) -> Vec<usize> {
    let unique = source.unique_indexes();
    let mut keys = unique.filter_map(|index| source.index_columns(index));
    keys.find(|key| has_no_nulls(source, key))
        .unwrap_or_default()
}

fn is_unique_on_source(source: &Table, columns: &[usize]) -> bool {
    let is_among = |name| {
        source
            .column_index(name)
            .is_some_and(|at| columns.contains(&at))
    };
    let is_covered = |part: Option<_>| part.is_some_and(|it| is_period(source, it) || is_among(it));
    let mut unique = source.unique_indexes();
    unique.any(|index| index.parts.iter().map(Option::as_deref).all(is_covered))
}

fn has_no_nulls(source: &Table, key: &[usize]) -> bool {
    key.iter().all(|at| !source.columns[*at].nullable)
}
