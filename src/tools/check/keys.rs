//! Tables whose rows consumers cannot tell apart, and tables whose changes are not logged.

use std::sync::Arc;

use super::source_info::Result;
use crate::backfill::row_key;
use crate::error_code::ErrorCode;
use crate::mysql::Server;
use crate::preflight::Report;
use crate::wording::{counted, listed};
use towpath_core::format::Output;
use towpath_core::model::Table;
use towpath_core::model::sql::{quote_name, quote_table};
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
        .cost("each ALTER rebuilds its table and can block writes until it ends; a new column also breaks an INSERT without a column list. key_columns changes nothing on the server")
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
    let (mut tables, mut on_delete) = (Vec::new(), Vec::new());
    // information_schema has the rules too, but MariaDB shows them only to those who may write.
    for child in server.tables_with_foreign_keys().await? {
        if !filter.follows(&child) {
            continue;
        }
        let definition = server.definition(&child).await?.unwrap_or_default();
        let cascades = |event| definition.lines().any(|line| cascades_on(event, line));
        if cascades("DELETE") {
            on_delete.push(child.clone());
        }
        if cascades("DELETE") || cascades("UPDATE") {
            tables.push(child);
        }
    }
    if tables.is_empty() {
        report.ok(SUBJECT, "none cascades into a followed table");
        return Ok(());
    }
    let names = listed(tables);
    let found = format!("cascades change {names}, and the server does not log that");
    // Replacing the constraints would copy each table and block its writes, and it would break the application.
    let finding = report.warn(ErrorCode::Cascade, SUBJECT, found);
    finding.wanted(
        "an application that does not rely on a cascade; the foreign keys can stay as they are",
    );
    finding.fix(match listed(on_delete) {
        none if none.is_empty() => "nothing, if the application never changes a key that these tables refer to".into(),
        names => format!("have the application change the rows of {names} itself before it deletes their parent, and never change a parent's key"),
    });
    finding.fix("after a cascade, `towpath verify --repair` corrects the Kafka topics");
    Ok(())
}

/// Whether this line of SHOW CREATE TABLE is a foreign key that changes rows on a DELETE or an UPDATE of the parent.
fn cascades_on(event: &str, line: &str) -> bool {
    let is_key = line.trim_start().starts_with("CONSTRAINT ") && line.contains("` FOREIGN KEY (");
    let rules = line.rsplit_once(')').map_or("", |(_, rules)| rules);
    let has_action = |action| rules.contains(&format!("ON {event} {action}"));
    is_key && (has_action("CASCADE") || has_action("SET "))
}
