//! Converts the filters on tables, columns and operations.

use std::collections::BTreeMap;

use toml::Value;

use super::{Draft, Result, Settings};
use crate::config::keys;
use towpath_core::model::TableName;
use towpath_core::route::{Filter, split_outside_brackets};

const ALLOW: &str = "canal.instance.filter.regex";
const DENY: &str = "canal.instance.filter.black.regex";
const EVERY_TABLE: &str = r".*\..*";
/// Amazon, Alibaba and Google write to these every few seconds, partly as statements, which would stop a pipeline.
const HEARTBEAT_TABLES: &str = r"mysql\.(rds_heartbeat2|ha_health_check|heartbeat)";
/// A pattern that matches one of these includes system schemas.
const SYSTEM_TABLES: [(&str, &str); 4] = [
    ("mysql", "user"),
    ("mysql", "time_zone"),
    ("mysql", "ha_health_check"),
    ("sys", "sys_config"),
];

pub fn convert_tables(
    settings: &Settings,
    subscription: Option<String>,
    draft: &mut Draft,
) -> Result<()> {
    if subscription.is_some() {
        draft.to_do.push(format!(
            "check include: it comes from a client's subscription in meta.dat, which Canal uses instead of {ALLOW}"
        ));
    }
    let mut patterns = |key, list: Option<String>| -> Result<Vec<String>> {
        let list = list.unwrap_or_default();
        let items = items_of(&list, ',');
        warn_of_spaces(key, items.iter().copied(), draft);
        let has_bare_bar = |item: &&&str| items_of(item, '|').len() > 1;
        for item in items.iter().filter(has_bare_bar) {
            draft.to_do.push(format!(
                "check \"{item}\" from {key}: Canal can miss a branch of a | outside brackets, and towpath matches each"
            ));
        }
        let items: Vec<String> = items.into_iter().map(Into::into).collect();
        Filter::new(&items, &[]).map_err(|why| settings.invalid(key, why))?;
        Ok(items)
    };
    let mut include = patterns(ALLOW, subscription.or(settings.exact(ALLOW)?))?;
    let mut exclude = patterns(DENY, settings.exact(DENY)?)?;
    if include.is_empty() {
        include.push(EVERY_TABLE.into());
    }
    // Canal treats the system schemas like any other schema. We follow them only if a pattern names them.
    let reach = |pattern: &str| {
        let filter = Filter::new(&[pattern.into()], &exclude).unwrap_or_default();
        SYSTEM_TABLES.map(|(database, table)| filter.follows(&TableName::new(database, table)))
    };
    let naming_them = |pattern: &String| {
        let named = match pattern.as_str() {
            EVERY_TABLE | ".*" | ".*..*" => r"(mysql|sys)\..*".into(),
            _ => format!(r"(?=(?:mysql|sys)\.)(?:{pattern})"),
        };
        let mut gains = reach(&named).into_iter().zip(reach(pattern));
        gains.any(|(new, old)| new && !old).then_some(named)
    };
    let system: Vec<_> = include.iter().filter_map(naming_them).collect();
    for pattern in &system {
        draft.to_do.push(format!(
            "Canal also sent rows of the system schemas; remove '{pattern}' from include unless a consumer needs them"
        ));
    }
    let include = [include, system].concat();
    let filter = Filter::new(&include, &exclude).unwrap_or_default();
    let names_one = |pattern: &String| {
        ["heartbeat", "health"]
            .iter()
            .any(|word| pattern.to_lowercase().contains(word))
    };
    if filter.follows(&TableName::new("mysql", "heartbeat")) && !include.iter().any(names_one) {
        exclude.push(HEARTBEAT_TABLES.into());
    }
    draft.set(&keys::INCLUDE, include);
    if !exclude.is_empty() {
        draft.set(&keys::EXCLUDE, exclude);
    }
    Ok(())
}

/// Leaves out empty items.
fn items_of(text: &str, separator: char) -> Vec<&str> {
    let items = split_outside_brackets(text, separator).into_iter();
    items.filter(|item| !item.is_empty()).collect()
}

/// The spaces are kept: trimming them would publish rows that Canal did not, or move rows to other topics and partitions.
pub fn warn_of_spaces<'a>(key: &str, items: impl Iterator<Item = &'a str>, draft: &mut Draft) {
    for item in items.filter(|item| item.trim() != *item || item.contains(" #")) {
        draft.to_do.push(format!(
            "check \"{item}\" from {key}: to Canal its spaces are part of it, so it probably never matched. It is kept as it is"
        ));
    }
}

pub fn convert_operations(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let drops = |what: &str| settings.is_on(&format!("canal.instance.filter.{what}"));
    // Only the parallel parser looks at the filters for single operations.
    let is_parallel = settings.switch("canal.instance.parser.parallel")? != Some(false);
    let (rows, ddl) = (drops("rows")?, drops("query.ddl")?);
    let dropped = [
        ("insert", drops("dml.insert")? && is_parallel || rows),
        ("update", drops("dml.update")? && is_parallel || rows),
        ("delete", drops("dml.delete")? && is_parallel || rows),
        ("truncate", ddl),
        ("table-ddl", ddl),
        ("database-ddl", drops("query.dcl")? || ddl),
    ];
    let kept = dropped.iter().filter(|(_, is_dropped)| !is_dropped);
    let kept: Vec<_> = kept.map(|(operation, _)| *operation).collect();
    if kept.len() < dropped.len() {
        draft.set(&keys::OPERATIONS, kept);
    }
    if !drops("query.dml")? {
        draft.set(&keys::ORIGINAL_SQL, true);
    }
    Ok(())
}

pub fn convert_columns(settings: &Settings, draft: &mut Draft) -> Result<()> {
    let mut rules = BTreeMap::new();
    // In this order, a table's list of columns to keep replaces its list of those to drop.
    for (theirs, key) in [
        ("canal.instance.filter.black.field", "drop_columns"),
        ("canal.instance.filter.field", "keep_columns"),
    ] {
        let list = settings.exact(theirs)?.unwrap_or_default();
        warn_of_spaces(theirs, list.split([',', ':', '/']), draft);
        for item in list.split(',').filter(|item| !item.is_empty()) {
            let (table, columns) = item.split_once(':').unwrap_or_default();
            let columns = columns.split('/').filter(|column| !column.is_empty());
            let columns: Vec<String> = columns.map(Into::into).collect();
            if table.is_empty() || columns.is_empty() || item.matches(':').count() > 1 {
                draft.not_imported.push(format!(
                    "\"{item}\" in {theirs}: it is not database.table:column/column, and Canal skips it too"
                ));
                continue;
            }
            let pattern = Value::from(&*fancy_regex::escape(table));
            let rule = format!("match = {pattern}\n{key} = {}", Value::from(columns));
            rules.insert(table.to_lowercase(), rule);
        }
    }
    draft.rules.extend(rules.into_values());
    Ok(())
}
