//! Reads Canal's files as one destination sees them, and records which settings the import used.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use super::layout::{GLOBAL, INSTANCE, Layout};
use super::{Result, mq_file};
use crate::config::ConfigError;
use crate::text_file::read_text_or_gbk;
use crate::tools::import::properties::{self, Entry, is_secret};
use crate::tools::import::yaml;

const MAX_PLACEHOLDERS: usize = 100;
const MAX_VALUE_BYTES: usize = 16 << 20;
/// Prefixes of the keys that apply to the whole Canal server. Canal does not read them from instance.properties.
const SERVER_KEYS: [&str; 7] = [
    "kafka.",
    "canal.serverMode",
    "canal.mq.servers",
    "canal.mq.flatMessage",
    "canal.mq.database.hash",
    "canal.mq.compressionType",
    "canal.mq.properties.",
];

pub struct Settings {
    pub destination: String,
    pub has_global_file: bool,
    /// Each entry has the name of its file.
    entries: BTreeMap<String, (Entry, &'static str)>,
    /// Server-wide keys in instance.properties.
    pub misplaced: Vec<String>,
    /// An mq.yml that was left from an earlier release.
    pub outdated_file: Option<&'static str>,
    handled: RefCell<BTreeSet<String>>,
    /// Notes about placeholders that may have had another value in Canal's environment.
    pub assumptions: RefCell<BTreeSet<String>>,
}

fn read_file(path: &Path) -> Result<BTreeMap<String, Entry>> {
    properties::parse(&read_text_or_gbk(path)?).map_err(|line| {
        ConfigError::import(format!(
            r"line {line} of {} has a \u without four hex digits; write a backslash as \\",
            path.display()
        ))
    })
}

impl Settings {
    pub fn read(layout: &Layout) -> Result<Self> {
        let (mut entries, mut misplaced) = (BTreeMap::new(), Vec::new());
        if let Some(conf) = &layout.conf {
            let global = read_file(&conf.join(GLOBAL))?.into_iter();
            entries.extend(global.map(|(key, entry)| (key, (entry, GLOBAL))));
        }
        for (key, entry) in read_file(&layout.directory.join(INSTANCE))? {
            if layout.conf.is_some() && SERVER_KEYS.iter().any(|start| key.starts_with(start)) {
                misplaced.push(key);
            } else {
                entries.insert(key, (entry, INSTANCE));
            }
        }
        let mut settings = Self {
            destination: layout.destination.clone(),
            has_global_file: layout.conf.is_some(),
            entries,
            misplaced,
            outdated_file: None,
            handled: RefCell::default(),
            assumptions: RefCell::default(),
        };
        if let Some(conf) = &layout.conf {
            settings.add_mq_file(conf)?;
        }
        Ok(settings)
    }

    fn add_mq_file(&mut self, conf: &Path) -> Result<()> {
        let value = |key: &str| self.entries.get(key).map_or("", |(it, _)| it.value.trim());
        let file = mq_file::NAMES.into_iter().find(|it| conf.join(it).exists());
        let Some(file) = file.filter(|_| value("canal.serverMode").eq_ignore_ascii_case("kafka"))
        else {
            return Ok(());
        };
        if !value("canal.mq.servers").is_empty() || !value("kafka.bootstrap.servers").is_empty() {
            self.outdated_file = Some(file);
            return Ok(());
        }
        let path = conf.join(file);
        let found = yaml::parse(&read_text_or_gbk(&path)?)
            .and_then(|root| mq_file::properties(file, &root, &self.destination))
            .map_err(|why| ConfigError::import(format!("{}: {why}", path.display())))?;
        let entry = |(key, value)| (key, (Entry { value, line: 0 }, file));
        self.entries.extend(found.into_iter().map(entry));
        Ok(())
    }

    /// Returns the value as it is written. The caller must not show it.
    pub fn secret(&self, key: &str) -> Option<&str> {
        self.handled.borrow_mut().insert(key.into());
        Some(&self.entries.get(key)?.0.value)
    }

    /// Returns the value with its placeholders filled in and its spaces kept. An empty value is `None`.
    pub fn exact(&self, key: &str) -> Result<Option<String>> {
        let Some(written) = self.secret(key) else {
            return Ok(None);
        };
        let value = self.expand(key, written)?;
        if (value.rsplit_once('=')).is_some_and(|(before, _)| is_secret(before)) {
            let why = "it continues into a line with a secret; remove the backslash at the end of its line";
            return Err(self.invalid(key, why));
        }
        if value.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.invalid(key, "it is neither UTF-8 nor GBK; save the file as UTF-8"));
        }
        Ok(Some(value).filter(|value| !value.trim().is_empty()))
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        let value = self.exact(key)?.map(|value| value.trim().to_owned());
        if value.as_ref().is_some_and(|value| value.contains(" #")) {
            let why = "to Java, the comment after it is part of the value; move the comment to a line of its own";
            return Err(self.invalid(key, why));
        }
        Ok(value)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |text: String| text.parse().map_err(|why| self.invalid(key, why));
        self.text(key)?.map(parse).transpose()
    }

    pub fn switch(&self, key: &str) -> Result<Option<bool>> {
        let parse = |text: String| match text.to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Ok(true),
            "false" | "off" | "no" | "0" => Ok(false),
            _ => Err(self.invalid(key, "write true or false")),
        };
        self.text(key)?.map(parse).transpose()
    }

    pub fn is_on(&self, key: &str) -> Result<bool> {
        Ok(self.switch(key)? == Some(true))
    }

    pub fn origin(&self, key: &str) -> String {
        match self.entries.get(key) {
            Some((Entry { line: 0, .. }, file)) => (*file).into(),
            Some((entry, file)) => format!("line {} of {file}", entry.line),
            None => INSTANCE.into(),
        }
    }

    pub fn invalid(&self, key: &str, why: impl Display) -> ConfigError {
        ConfigError::import(format!("{key} in {}: {why}", self.origin(key)))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Returns the keys that the import did not read. The caller must not show their values.
    pub fn unhandled(&self) -> Vec<(&str, &str)> {
        let handled = self.handled.borrow();
        let rest = (self.entries.iter()).filter(|(key, _)| !handled.contains(*key));
        rest.map(|(key, (entry, _))| (key.as_str(), entry.value.trim()))
            .collect()
    }

    /// Fills in `${name}` and `${name:default}`, innermost first.
    fn expand(&self, key: &str, written: &str) -> Result<String> {
        let mut value = written.to_owned();
        for _ in 0..=MAX_PLACEHOLDERS {
            let Some((before, rest)) = value.rsplit_once("${") else {
                return Ok(value);
            };
            let Some((inner, after)) = split_at_closing_brace(rest) else {
                return Ok(value);
            };
            let (name, default) = match inner.split_once(':') {
                Some((name, default)) => (name, Some(default)),
                None => (inner, None),
            };
            let filling = match (self.entries.get(name), default) {
                _ if is_secret(name) => {
                    return Err(self.invalid(key, "it refers to a secret; write its value out"));
                }
                _ if name == "canal.instance.destination" => &self.destination,
                (Some((entry, _)), _) if name != key => {
                    self.handled.borrow_mut().insert(name.into());
                    entry.value.as_str()
                }
                (_, Some(default)) => {
                    self.assumptions.borrow_mut().insert(format!(
                        "{key} takes the default of ${{{name}}}; correct the result if Canal's environment set that"
                    ));
                    default
                }
                (_, None) => {
                    let why = format!(
                        "${{{name}}} came from Canal's environment; add a line {name}=VALUE to the file"
                    );
                    return Err(self.invalid(key, why));
                }
            };
            value = format!("{before}{filling}{after}");
            if value.len() > MAX_VALUE_BYTES {
                break;
            }
        }
        let why = format!(
            "its placeholders form a loop, or go past {MAX_PLACEHOLDERS} or 16 MiB; write its value out"
        );
        Err(self.invalid(key, why))
    }
}

/// A default may hold braces, as in `\d{2}`.
fn split_at_closing_brace(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1_usize;
    text.split_once(|c| {
        depth = depth + usize::from(c == '{') - usize::from(c == '}');
        depth == 0
    })
}
