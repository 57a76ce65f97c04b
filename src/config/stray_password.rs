//! Refuses a URL with a password where none belongs. Messages quote paths, names and patterns, so it would be printed.

use toml::Value;

use super::error::{ConfigError, Result};
use super::file_advice::plain_key;
use super::keys;
use super::setting::{Key, Kind};

/// These may hold a login, and their errors never quote them.
const NEVER_QUOTED: [&Key; 11] = [
    &keys::SOURCE.key,
    &keys::SINK.key,
    &keys::MERGE.key,
    &keys::STANDBY.key,
    &keys::SCHEMA_REGISTRY.key,
    &keys::ZOOKEEPER.key,
    &keys::ZOOKEEPER_USER.key,
    &keys::KAFKA_PROPERTY.key,
    &keys::KAFKA_TOKEN_COMMAND.key,
    &keys::SOURCE_PASSWORD_COMMAND.key,
    &keys::SINK_PASSWORD_COMMAND.key,
];

/// `origin` says where the text was given.
pub fn refuse_password(origin: &str, text: &str) -> Result<()> {
    match has_password(text) {
        true => Err(ConfigError::invalid(format!(
            "{origin}: this is a URL with a password, which does not belong here; give a server as --source or --sink"
        ))),
        false => Ok(()),
    }
}

pub fn refuse_in_setting(key: &Key, origin: &str, items: &[String]) -> Result<()> {
    if key.kind == Kind::Secret || NEVER_QUOTED.contains(&key) {
        return Ok(());
    }
    (items.iter()).try_for_each(|item| refuse_password(origin, item))
}

/// For a `[[table]]` or a `[[transform]]`. A row filter or a mask may be about URLs.
pub fn refuse_in_section(origin: &str, value: &Value) -> Result<()> {
    match value {
        Value::String(text) => refuse_password(origin, text),
        Value::Array(items) => items
            .iter()
            .try_for_each(|it| refuse_in_section(origin, it)),
        Value::Table(table) => (table.iter())
            .filter(|(key, _)| !["where", "mask_columns"].contains(&&*plain_key(key)))
            .try_for_each(|(key, it)| refuse_in_section(&format!("{key} under {origin}"), it)),
        _ => Ok(()),
    }
}

fn has_password(text: &str) -> bool {
    let after_scheme = text.split_once("://").map(|(_, rest)| rest);
    let login = after_scheme.unwrap_or(text).rsplit_once('@');
    let user = login
        .and_then(|(login, _)| login.split_once(':'))
        .map(|(user, _)| user);
    let is_plain = |user: &str| {
        user.chars()
            .all(|c| c.is_alphanumeric() || "_-".contains(c))
    };
    match after_scheme {
        Some(rest) => user.is_some() || rest.to_ascii_lowercase().contains("password="),
        None => user.is_some_and(is_plain),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_told_from_names_and_patterns() {
        for text in [
            "a=mysql://u.x:p w@db",
            "jdbc:mysql://db?user=u&Password=p",
            "u:p@tcp(db)/",
        ] {
            assert!(has_password(text), "{text}");
        }
        for text in [
            "mysql://u@db:3306",
            "(?:a@b)",
            "/mnt/a:b@c",
            "shop.t:a@b",
            "gtid:0-1-5",
        ] {
            assert!(!has_password(text), "{text}");
        }
    }
}
