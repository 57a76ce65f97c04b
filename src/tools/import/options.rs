//! Debezium's or Maxwell's settings as text, with a record of which ones the import has read.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use super::Result;
use super::draft::Draft;
use super::properties::{self, is_secret};
use crate::config::{ConfigError, Key};
use crate::text_file::read_bytes;

pub const MAX_FILE_MIB: u64 = 16;

pub type Properties = BTreeMap<String, String>;

/// This is not `Debug`, because values hold passwords.
#[derive(Default)]
pub struct Options {
    /// For messages.
    file: String,
    values: Properties,
    read: RefCell<BTreeSet<String>>,
}

/// What it means if the import has not read a setting.
#[derive(Clone, Copy)]
pub enum Effect {
    Tuning,
    /// The user should know, but the records are the same.
    Note(&'static str),
    ChangesRecords(&'static str),
}

/// Names of settings, separated by spaces, where a final `*` stands for any ending; the values that are harmless; and the
/// effect of any other.
pub type Known = (&'static str, &'static [&'static str], Effect);

/// Comments may be in any encoding. A value with a byte that is not UTF-8 is refused when it is read.
pub fn read_file(path: &Path) -> Result<String> {
    let text = String::from_utf8_lossy(&read_bytes(path, MAX_FILE_MIB)?).into_owned();
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn parse_properties(text: &str, path: &Path) -> Result<Properties> {
    let entries = properties::parse(text).map_err(|line| {
        let file = path.display();
        ConfigError::import(format!(
            r"{file} has a malformed \u in line {line}; write a backslash as \\"
        ))
    })?;
    Ok((entries.into_iter())
        .map(|(key, entry)| (key, entry.value))
        .collect())
}

/// The name of a setting as it may be printed. Debezium puts a salt into it, and a stray line may be part of a password.
pub fn shown(key: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let name = match key.to_ascii_lowercase().find("salt") {
        Some(at) if key.starts_with("column.") => &key[..at + "salt".len()],
        _ => key,
    };
    let legible = name.split(|c| !is_plain(c)).next().unwrap_or_default();
    match legible.len() == name.len() {
        true => name.into(),
        false => format!("{}...", legible.rsplit_once('.').unwrap_or_default().0),
    }
}

/// Finds `${provider:...}`, and `${VARIABLE}` in capitals. A group in a replacement, as in `${table}`, is neither.
pub fn has_placeholder(value: &str) -> bool {
    let mut insides = value
        .split("${")
        .skip(1)
        .filter_map(|rest| rest.split_once('}'));
    insides.any(|(inside, _)| inside.contains(':') || !inside.contains(char::is_lowercase))
}

impl Options {
    pub fn new(path: &Path, values: Properties) -> Self {
        Self {
            file: path.display().to_string(),
            values,
            read: RefCell::default(),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.values
            .get(key)
            .is_some_and(|value| !value.trim().is_empty())
    }

    /// Returns the value as it is written. The caller must not show it.
    pub fn secret(&self, key: &str) -> Option<&str> {
        self.read.borrow_mut().insert(key.into());
        self.values.get(key).map(String::as_str)
    }

    /// Returns the trimmed value, which may be empty.
    pub fn exact(&self, key: &str) -> Result<Option<&str>> {
        let Some(value) = self.secret(key).map(str::trim) else {
            return Ok(None);
        };
        // Maxwell's filter compares columns, whatever their names.
        let (before, _) = value
            .rsplit_once('=')
            .filter(|_| key != "filter")
            .unwrap_or_default();
        let why = if has_placeholder(value) {
            "it has a ${...} placeholder, which the import does not look up; write its value out"
        } else if is_secret(before) {
            "it continues into a line with a secret; remove the backslash at the end of its line"
        } else if value.contains(char::REPLACEMENT_CHARACTER) {
            "it is not UTF-8; save the file as UTF-8"
        } else if ['"', '\'']
            .iter()
            .any(|quote| value.starts_with(*quote) && value.ends_with(*quote))
        {
            "its quotes are part of the value; remove them"
        } else if value.contains(" #") {
            "the comment after it is part of the value; move the comment to a line of its own"
        } else {
            return Ok(Some(value));
        };
        Err(self.invalid(key, why))
    }

    /// An empty value is `None`.
    pub fn text(&self, key: &str) -> Result<Option<&str>> {
        Ok(self.exact(key)?.filter(|value| !value.is_empty()))
    }

    /// For a setting that has had several names. Returns the first that is set, or else the first.
    pub fn name_in_use<'a>(&self, names: &[&'a str]) -> &'a str {
        names.iter().for_each(|name| _ = self.secret(name));
        let mut set = names.iter().filter(|name| self.has(name));
        set.next().or(names.first()).copied().unwrap_or_default()
    }

    pub fn list(&self, key: &str) -> Result<Vec<&str>> {
        let items = self
            .text(key)?
            .unwrap_or_default()
            .split(',')
            .map(str::trim);
        Ok(items.filter(|item| !item.is_empty()).collect())
    }

    /// Returns the one of `words` that the value equals, ignoring case.
    pub fn one_of<'a>(&self, key: &str, words: &[&'a str]) -> Result<Option<&'a str>> {
        let find = |value: &str| {
            let found = words.iter().find(|word| word.eq_ignore_ascii_case(value));
            let why = || self.invalid(key, format!("write one of {}", words.join(", ")));
            found.copied().ok_or_else(why)
        };
        self.text(key)?.map(find).transpose()
    }

    pub fn switch(&self, key: &str, default: bool) -> Result<bool> {
        Ok((self.one_of(key, &["true", "false"])?).map_or(default, |word| word == "true"))
    }

    /// Each is given as its name there, our setting, and the default of both. Only another value is written.
    pub fn copy_switches(
        &self,
        switches: &[(&str, &'static Key, bool)],
        draft: &mut Draft,
    ) -> Result<()> {
        for (theirs, ours, default) in switches {
            if self.switch(theirs, *default)? != *default {
                draft.set(ours, !default);
            }
        }
        Ok(())
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let value = self.text(key)?.map(str::parse::<T>).transpose();
        value.map_err(|why| self.invalid(key, why))
    }

    pub fn invalid(&self, key: &str, why: impl Display) -> ConfigError {
        ConfigError::import(format!("{} in {}: {why}", shown(key), self.file))
    }

    /// The keys that begin with `prefix` and have not been read.
    pub fn unread(&self, prefix: &str) -> Vec<&str> {
        let (read, keys) = (self.read.borrow(), self.values.keys().map(String::as_str));
        keys.filter(|key| key.starts_with(prefix) && !read.contains(*key))
            .collect()
    }

    /// Lists the unread settings under `prefix` as having no effect.
    pub fn ignore(&self, prefix: &str, draft: &mut Draft) {
        self.report(prefix, &[("*", &[], Effect::Tuning)], draft);
    }

    /// Accounts for each unread setting under `prefix`, by the rest of its name. An unknown one is refused.
    pub fn report(&self, prefix: &str, known: &[Known], draft: &mut Draft) {
        const UNKNOWN: Effect = Effect::ChangesRecords(
            "the import does not know this setting, so it may change the records",
        );
        for key in self.unread(prefix) {
            let value = self.secret(key).unwrap_or_default().trim();
            let is_named = |name: &str| match name.strip_suffix('*') {
                Some(start) => key[prefix.len()..].starts_with(start),
                None => key[prefix.len()..] == *name,
            };
            let effect = match known
                .iter()
                .find(|row| row.0.split_whitespace().any(is_named))
            {
                _ if value.is_empty() => continue,
                Some((_, harmless, _))
                    if harmless.iter().any(|it| it.eq_ignore_ascii_case(value)) =>
                {
                    Effect::Tuning
                }
                Some((.., effect)) => *effect,
                None => UNKNOWN,
            };
            match effect {
                Effect::Tuning => draft.tuning.push(shown(key)),
                Effect::Note(why) => draft.not_imported.push(format!("{}: {why}", shown(key))),
                Effect::ChangesRecords(why) => draft.refuse(shown(key), why),
            }
        }
    }
}
