//! Reads the TOML file.

use std::path::Path;

use toml::{Table, Value};

use super::error::{ConfigError, Result};
use super::file_advice::{SECTIONS, below, find_setting, plain_key, syntax_remedy, unknown_key};
use super::setting::{Key, Kind};
use super::{parse, stray_password};
use crate::error_code::ErrorCode;
use crate::text_file::read_text;

/// A key, its origin for error messages, and its items.
pub type Entry = (&'static Key, String, Vec<String>);

pub struct Contents {
    pub settings: Vec<Entry>,
    pub sections: Table,
}

pub fn read(path: &Path) -> Result<Contents> {
    parse(&read_text(path)?, path)
}

/// `path` is only for messages.
pub fn parse(text: &str, path: &Path) -> Result<Contents> {
    let file = path.display();
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        // The error's own text quotes the line, which may hold a password.
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
        let remedy = syntax_remedy(
            text.lines().nth(line - 1).unwrap_or_default(),
            error.message(),
        );
        let why = format!(
            "{file} is not valid TOML at line {line}: {}; {remedy}",
            error.message()
        );
        ConfigError::new(ErrorCode::InvalidToml, why)
    })?;
    let is_section = |(written, value): &(String, Value)| match (written.as_str(), value) {
        // It is also a setting: a list of NAME=URL.
        ("merge", Value::Array(items)) => items.iter().any(Value::is_table),
        ("merge", value) => value.is_table(),
        (written, _) => SECTIONS.contains(&written),
    };
    let (sections, others): (Table, Table) = table.into_iter().partition(is_section);
    refuse_settings_under_kafka(&sections, path)?;
    for name in ["table", "transform"] {
        if let Some(section) = sections.get(name) {
            stray_password::refuse_in_section(&format!("[[{name}]] in {file}"), section)?;
        }
    }
    Ok(Contents {
        settings: settings(others, &file.to_string())?,
        sections,
    })
}

/// A line that is added at the end of the file lands there. Without a Kafka sink, nothing else would notice it.
fn refuse_settings_under_kafka(sections: &Table, path: &Path) -> Result<()> {
    // librdkafka has a log_level too, which is a number.
    let is_ours = |(name, value): &(&String, &Value)| {
        let is_number = scalar(value).is_some_and(|text| text.parse::<u8>().is_ok());
        find_setting(name).is_some() && !value.is_table() && !(*name == "log_level" && is_number)
    };
    let properties = sections.get("kafka").and_then(Value::as_table);
    match properties.into_iter().flatten().find(is_ours) {
        Some((name, _)) => {
            let why = format!("{name} in {} {}", path.display(), below("[kafka]"));
            Err(ConfigError::new(ErrorCode::UnknownSetting, why))
        }
        None => Ok(()),
    }
}

/// One text stands for a list of one. With a comma in it, it could mean one item or several.
pub fn texts(value: &Value) -> Option<Vec<&str>> {
    match value {
        Value::String(text) if !text.is_empty() && !text.contains(',') => Some(vec![text]),
        _ => value.as_array()?.iter().map(Value::as_str).collect(),
    }
}

pub fn switch(value: &Value) -> Option<bool> {
    parse::boolean(&scalar(value)?).ok()
}

/// `place` says where the table is, for messages.
pub fn settings(table: Table, place: &str) -> Result<Vec<Entry>> {
    let mut settings = Vec::<Entry>::new();
    for (written, value) in table {
        let (name, origin) = (plain_key(&written), format!("{written} in {place}"));
        let Some(key) = find_setting(&written) else {
            let why = format!("{written:?} in {place} {}", unknown_key(&written, &value));
            return Err(ConfigError::new(ErrorCode::UnknownSetting, why));
        };
        let items = match (key.kind, &value) {
            (Kind::List(_), Value::Array(items)) => items.iter().map(scalar).collect(),
            _ => scalar(&value).map(|item| vec![item]),
        };
        let Some(items) = items else {
            let why = format!("{origin} takes a plain value, as in {written} = \"...\"");
            return Err(ConfigError::invalid(why));
        };
        if settings.iter().any(|(other, ..)| *other == key) {
            return Err(ConfigError::mismatch(format!(
                "{place} sets {name} twice; remove one"
            )));
        }
        stray_password::refuse_in_setting(key, &origin, &items)?;
        settings.push((key, origin, items));
    }
    Ok(settings)
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(_) | Value::Table(_) => None,
        other => Some(other.to_string()),
    }
}
