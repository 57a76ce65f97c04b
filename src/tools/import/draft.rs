//! The configuration file that an import builds, and the notes for the user.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use toml::Value;

use super::Result;
use crate::config::{self, ConfigError, Key, Values, keys};
use crate::mysql::Address;
use crate::state::Restart;

pub const ESCAPED_IN_USER: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

#[derive(Default)]
pub struct Draft {
    /// They are printed in this order.
    settings: Vec<(&'static Key, Value)>,
    /// Secrets that the user is told to supply. They are checked, and not printed.
    assumed: Vec<(&'static Key, String)>,
    pub kafka: BTreeMap<String, String>,
    /// The body of each `[[merge]]`.
    pub sources: Vec<String>,
    /// The body of each `[[table]]` rule.
    pub rules: Vec<String>,
    /// The body of each `[[transform]]`.
    pub transforms: Vec<String>,
    /// Steps to take before the first run, and things to check.
    pub to_do: Vec<String>,
    /// Each note names a setting that was not imported, and says why.
    pub not_imported: Vec<String>,
    /// Settings that change the records and cannot be carried over, each with the reason.
    pub refused: Vec<(String, String)>,
    /// The names of the settings that change no record and need no equivalent.
    pub tuning: Vec<String>,
}

impl Draft {
    pub fn set(&mut self, key: &'static Key, value: impl Into<Value>) {
        self.settings.retain(|(own, _)| *own != key);
        self.settings.push((key, value.into()));
    }

    pub fn text(&self, key: &Key) -> Option<&str> {
        let (_, value) = self.settings.iter().find(|(own, _)| *own == key)?;
        value.as_str()
    }

    pub fn set_source(&mut self, user: &str, address: &Address) {
        self.set(&keys::SOURCE, source_url(user, address));
    }

    /// For `--sink`, which may have a password in it.
    pub fn set_given_sink(&mut self, url: &str) {
        let without_password = || {
            let (scheme, rest) = url.split_once("://")?;
            let (account, place) = rest.rsplit_once('@')?;
            Some(format!("{scheme}://{}@{place}", account.split_once(':')?.0))
        };
        let Some(url) = without_password() else {
            return self.set(&keys::SINK, url);
        };
        self.set(&keys::SINK, url);
        self.assume(&keys::SINK_PASSWORD, "password");
        let note = "the password in --sink is not copied; put it in TOWPATH_SINK_PASSWORD, or in a file that sink_password_file names";
        self.to_do.push(note.into());
    }

    pub fn refuse(&mut self, setting: impl Into<String>, why: impl Into<String>) {
        self.refused.push((setting.into(), why.into()));
    }

    /// Has the first run copy a table that the tool had not finished. `kind` is the tool's word for a copy, and
    /// `condition` is its setting that limits the rows, if this copy has one.
    pub fn copy_again(
        &mut self,
        restart: &mut Restart,
        kind: &str,
        table: String,
        condition: Option<&str>,
    ) {
        if let Some(setting) = condition {
            let why = format!(
                "the unfinished {kind} of {table} has one, and towpath would copy every row; `towpath backfill --where` \
                 copies only some"
            );
            self.refuse(setting, why);
        }
        let tool = restart.tool;
        self.to_do.push(format!(
            "{tool}'s {kind} of {table} is unfinished; the first run copies that table"
        ));
        restart.copies.push(table);
    }

    pub fn assume(&mut self, key: &'static Key, stand_in: &str) {
        self.assumed.push((key, stand_in.into()));
    }

    /// Checks the settings as `towpath run` does.
    pub fn check(&self) -> Result<()> {
        config::pipeline_settings(&Values::of_text(&self.to_toml(), &self.assumed)?).map(drop)
    }

    /// The notes go to stderr and to the top of the file.
    pub fn notes(&self) -> Vec<String> {
        let to_do = self.to_do.iter().map(|note| format!("To do: {note}"));
        let lost = (self.not_imported.iter()).map(|note| format!("Not carried over: {note}"));
        let tuning = (!self.tuning.is_empty()).then(|| {
            format!(
                "These change no record, and are left out: {}",
                self.tuning.join(", ")
            )
        });
        to_do.chain(lost).chain(tuning).collect()
    }

    pub fn to_toml(&self) -> String {
        let mut lines: Vec<String> = self.notes().iter().map(|note| comment(note)).collect();
        lines.extend((!lines.is_empty()).then(String::new));
        let settings = self.settings.iter();
        lines.extend(settings.map(|(key, value)| format!("{} = {value}", key.name())));
        if !self.kafka.is_empty() {
            lines.push("\n[kafka]".into());
        }
        for (key, value) in &self.kafka {
            let (key, value) = (Value::from(key.as_str()), Value::from(value.as_str()));
            lines.push(format!("{key} = {value}"));
        }
        lines.extend((self.sources.iter()).map(|body| format!("\n[[merge]]\n{body}")));
        lines.extend(self.rules.iter().map(|rule| format!("\n[[table]]\n{rule}")));
        lines.extend((self.transforms.iter()).map(|body| format!("\n[[transform]]\n{body}")));
        lines.join("\n")
    }
}

pub fn source_url(user: &str, address: &Address) -> String {
    let user = utf8_percent_encode(user, ESCAPED_IN_USER);
    format!("mysql://{user}@{address}")
}

/// The body of a `[[merge]]`, `[[table]]` or `[[transform]]`.
pub fn section(members: impl IntoIterator<Item = (impl Display, Value)>) -> String {
    let lines = members
        .into_iter()
        .map(|(key, value)| format!("{key} = {value}"));
    lines.collect::<Vec<_>>().join("\n")
}

/// With an absolute path, a run finds the imported position from any working directory.
pub fn absolute(path: &Path) -> Result<String> {
    let whole = std::path::absolute(path).ok();
    let text = whole.and_then(|path| path.to_str().map(String::from));
    let why = format!("{path:?} cannot be written into a TOML file; choose another --state-dir");
    text.ok_or(ConfigError::import(why))
}

pub fn pipeline_name(theirs: &str) -> String {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let name = theirs.trim_start_matches(['.', '-']);
    name.replace(|c| !is_legal(c), "_")
}

/// A line break in the user's text must not end the comment.
fn comment(text: &str) -> String {
    format!("# {}", crate::escape::escape(text))
}
