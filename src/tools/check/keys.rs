//! Tables whose rows consumers cannot tell apart, and tables whose changes are not logged.

use std::sync::Arc;

use super::source_info::Result;
use crate::backfill::row_key;
use crate::error_code::ErrorCode;
use crate::mysql::Server;
use crate::preflight::{Report, counted, listed};
use towpath_core::format::Output;
use towpath_core::model::sql::{quote_name, quote_table};
use towpath_core::model::{Table, TableName};
use towpath_core::route::Filter;

pub fn primary(output: &Output, followed: &[Arc<Table>], report: &mut Report) {
    let keyless = crate::logging::quietly(|| output.keyless(followed));
    if keyless.is_empty() {
        return report.ok("primary keys", "every followed table has one");
    }
    let names = listed(keyless.iter().map(|table| &table.name));
    let count = counted(keyless.len(), "table");
    report
        .warn(ErrorCode::NoPrimaryKey, "primary keys", format!("{count} without one: {names}"))
        .wanted("a primary key (with the partitioning columns, if any), or key_columns in a [[table]] rule, so that consumers can tell rows apart")
        .fixes(keyless.iter().map(|table| add_key(table)));
}

/// Suggests a primary key. It uses columns that are already unique, if there are any.
fn add_key(table: &Table) -> String {
    let alter = format!("ALTER TABLE {}", quote_table(&table.name));
    if !table.primary_key().is_empty() {
        let name = &table.name;
        return format!("stop hiding the key of {name} in its [[table]] rule");
    }
    let auto_increment = table.columns.iter().position(|c| c.auto_increment);
    let is_plain =
        |key: &Vec<usize>| !key.is_empty() && !key.iter().any(|at| table.columns[*at].generated);
    let unique = Some(row_key(table)).filter(is_plain);
    if let Some(key) = unique.or(auto_increment.map(|at| vec![at])) {
        let quoted = |at: &usize| quote_name(&table.columns[*at].name);
        let names: Vec<_> = key.iter().map(quoted).collect();
        return format!("{alter} ADD PRIMARY KEY ({});", names.join(", "));
    }
    let mut name = "row_id".to_owned();
    while table.column_index(&name).is_some() {
        name.push('_');
    }
    format!("{alter} ADD COLUMN {name} BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY;")
}

pub async fn cascading(server: &mut Server, filter: &Filter, report: &mut Report) -> Result<()> {
    const SUBJECT: &str = "foreign keys";
    // MySQL 9.6 has this switch, and logs what a cascade changes while it is off.
    let in_engine = server.variable("innodb_native_foreign_keys").await?;
    if in_engine.is_some_and(|value| value == "OFF") {
        report.ok(SUBJECT, "this server logs the rows that a cascade changes");
        return Ok(());
    }
    let (mut tables, mut fixes) = (Vec::new(), Vec::new());
    // information_schema has the rules too, but MariaDB shows them only to those who may write.
    for child in server.tables_with_foreign_keys().await? {
        if !filter.follows(&child) {
            continue;
        }
        let definition = server.definition(&child).await?.unwrap_or_default();
        let before = fixes.len();
        fixes.extend((definition.lines()).filter_map(|line| without_cascade(&child, line)));
        if fixes.len() > before {
            tables.push(child);
        }
    }
    if tables.is_empty() {
        report.ok(SUBJECT, "none cascades into a followed table");
        return Ok(());
    }
    let names = listed(tables);
    let found = format!("cascades change {names}, and the server does not log that");
    report
        .warn(ErrorCode::Cascade, SUBJECT, found)
        .wanted("no cascade; before the fix, have the application change these rows itself")
        .fixes(fixes);
    Ok(())
}

/// If this line of SHOW CREATE TABLE is a cascading foreign key, returns the statement that removes the cascade.
fn without_cascade(table: &TableName, line: &str) -> Option<String> {
    let constraint = line.trim_start().strip_prefix("CONSTRAINT ")?;
    let (name, rest) = constraint.split_once("` FOREIGN KEY (")?;
    let (columns, rules) = rest.rsplit_once(')')?;
    (rules.contains("CASCADE") || rules.contains(" SET ")).then(|| {
        let table = quote_table(table);
        format!("ALTER TABLE {table} DROP FOREIGN KEY {name}`, ADD FOREIGN KEY ({columns});")
    })
}
