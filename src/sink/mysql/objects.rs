//! Creates and drops databases and tables on the target, with SQL that we generate.

use super::link::Link;
use super::settings::portable_name;
use super::{Result, TargetError, table};
use crate::sink::CopyStart;
use towpath_core::model::sql::{quote_name, quote_table, utf8_literal};
use towpath_core::model::{Charset, Collation, Column, ColumnDefault, Table, TableName};
use towpath_core::schema::{Catalog, rewrite_show_create};

pub fn missing_table(table: TableName) -> TargetError {
    TargetError::Table {
        table,
        problem: "does not exist, or this account may not see it; create it, copy it with --backfill or `towpath backfill`, \
                  or leave it out with --exclude"
            .into(),
    }
}

pub fn drop_tables(link: &mut Link, tables: impl Iterator<Item = TableName>) -> Result<()> {
    let names: Vec<_> = tables.map(|name| quote_table(&name)).collect();
    if !names.is_empty() {
        link.query(&format!("DROP TABLE IF EXISTS {}", names.join(", ")))?;
    }
    Ok(())
}

pub fn has_database(link: &mut Link, database: &str) -> Result<bool> {
    let sql = format!(
        "SELECT 1 FROM information_schema.schemata WHERE schema_name = {}",
        utf8_literal(database)
    );
    Ok(!link.query(&sql)?.is_empty())
}

/// Creates the database if it is missing. That happens when the source had it before the pipeline started.
pub fn ensure_database(link: &mut Link, catalog: &Catalog, source: &str) -> Result<()> {
    let database = link.settings.database(source).to_owned();
    if has_database(link, &database)? {
        return Ok(());
    }
    let create = format!("CREATE DATABASE IF NOT EXISTS {}", quote_name(&database));
    match catalog.database_collation(source) {
        Some(collation) => with_collation(link, &create, collation),
        None => link.query(&create).map(drop),
    }
}

/// Runs a CREATE DATABASE or an ALTER DATABASE. If the target lacks the collation, it gets the character set.
pub fn with_collation(link: &mut Link, sql: &str, collation: &Collation) -> Result<()> {
    let (charset, collation) = (collation.charset.name(), portable_name(collation));
    if !link.attempt(&format!("{sql} COLLATE {}", quote_name(&collation)))? {
        link.query(&format!("{sql} CHARACTER SET {charset}"))?;
    }
    Ok(())
}

/// Creates the table unless the target has it. Nothing may be uncommitted.
pub fn create_for_copy(link: &mut Link, catalog: &Catalog, start: &CopyStart) -> Result<()> {
    let (source, name) = (&start.table.name, link.settings.name(&start.table.name));
    if table::find(link, &name)?.is_some() {
        return Ok(());
    }
    refuse_garbled_members(&start.table)?;
    ensure_database(link, catalog, &source.database)?;
    link.query(&format!("USE {}", quote_name(&name.database)))?;
    let renames = &link.settings.renames;
    let sql = rewrite_show_create(&start.create_table, source, link.version, renames);
    link.for_ddl(|link| {
        link.query("SET NAMES utf8mb4, sql_mode = 'NO_ENGINE_SUBSTITUTION,ALLOW_INVALID_DATES'")?;
        link.attempt("SET explicit_defaults_for_timestamp = 1")?;
        // This is the only utf8mb4 collation that SHOW CREATE TABLE omits.
        link.attempt("SET default_collation_for_utf8mb4 = utf8mb4_general_ci")?;
        link.query_bytes(&sql).map(drop)
    })
}

/// SHOW CREATE TABLE has a `?` for each character beyond U+FFFF.
pub fn refuse_garbled_members(table: &Table) -> Result<()> {
    use Charset::{Gb18030, Utf8mb4, Utf16, Utf16le, Utf32};
    let is_wide = |it: &&Column| {
        matches!(
            it.charset(),
            Some(Utf8mb4 | Utf16 | Utf16le | Utf32 | Gb18030)
        )
    };
    let may_be_garbled = |text: &String| text.contains(|c| c == '?' || c > '\u{ffff}');
    for column in table.columns.iter().filter(is_wide) {
        let name = &column.name;
        if column.labels.iter().any(may_be_garbled) {
            return Err(TargetError::GarbledMembers(name.clone()));
        }
        if matches!(&column.default, Some(ColumnDefault::Literal(text)) if may_be_garbled(text)) {
            tracing::warn!(
                "check the default of {name:?} in the copy of {}: the source may show a ? for a character beyond U+FFFF",
                table.name
            );
        }
    }
    Ok(())
}
