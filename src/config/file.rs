//! Reads the TOML file.

use std::path::Path;

use toml::{Table, Value};

use super::error::{ConfigError, Result, nearest};
use super::keys;
use super::setting::{Key, Kind};
use crate::error_code::ErrorCode;
use crate::text_file::read_text;

/// These tables are not single settings. The module that needs one parses it.
const SECTIONS: [&str; 3] = ["kafka", "table", "transform"];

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
        ConfigError::new(ErrorCode::InvalidToml, format!("{file} is not valid TOML at line {line}: {}; put patterns and paths in 'single quotes'", error.message()))
    })?;
    let is_section = |(written, value): &(String, Value)| match (written.as_str(), value) {
        // It is also a setting: a list of NAME=URL.
        ("merge", Value::Array(items)) => items.iter().any(Value::is_table),
        ("merge", value) => value.is_table(),
        (written, _) => SECTIONS.contains(&written),
    };
    let (sections, others) = table.into_iter().partition(is_section);
    Ok(Contents {
        settings: settings(others, &file.to_string())?,
        sections,
    })
}

/// `place` says where the table is, for messages.
pub fn settings(table: Table, place: &str) -> Result<Vec<Entry>> {
    let mut settings = Vec::<Entry>::new();
    for (written, value) in table {
        let (name, origin) = (written.replace('-', "_"), format!("{written} in {place}"));
        let Some(key) = keys::ALL.iter().find(|key| key.name() == name) else {
            let known = keys::ALL.iter().map(|key| key.name());
            let (_, meant) = nearest(&name.to_lowercase(), known.chain(SECTIONS.map(Into::into)));
            return Err(ConfigError::new(
                ErrorCode::UnknownSetting,
                format!("{written:?} in {place} is not a setting; the nearest is {meant}"),
            ));
        };
        let items = match (key.kind, &value) {
            (Kind::List(_), Value::Array(items)) => items.iter().map(scalar).collect(),
            _ => scalar(&value).map(|item| vec![item]),
        };
        let Some(items) = items else {
            let why = format!("{origin} takes a plain value, as in {written} = \"...\"");
            return Err(ConfigError::invalid(why));
        };
        if settings.iter().any(|(other, ..)| other == key) {
            return Err(ConfigError::mismatch(format!(
                "{place} sets {name} twice; remove one"
            )));
        }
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
