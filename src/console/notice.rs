//! Something to tell the reader, with the commands that deal with it.

use std::sync::LazyLock;

use fancy_regex::Regex;
use serde::Serialize;

use super::commands::Action;
use super::redact::redact;
use crate::error_code::TABLE;
use crate::state::fault::LastError;

static MARKDOWN_LINK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[([^\[\]]+)\]\([^)]*\)").expect("the pattern is valid"));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    #[default]
    Ok,
    Warning,
    Critical,
}

#[derive(Serialize)]
pub struct Notice {
    pub severity: Severity,
    pub title: String,
    /// In RFC 3339.
    time: Option<String>,
    detail: Option<String>,
    /// What the manual says about an error's code.
    advice: Option<String>,
    actions: Vec<Action>,
}

impl Notice {
    pub fn new(severity: Severity, title: impl Into<String>) -> Self {
        Self {
            severity,
            title: title.into(),
            time: None,
            detail: None,
            advice: None,
            actions: Vec::new(),
        }
    }

    pub fn at(mut self, time: &str) -> Self {
        self.time = Some(time.into());
        self
    }

    /// The only way to add a longer text, so that none escapes `redact`.
    pub fn detail(mut self, text: &str) -> Self {
        self.detail = Some(redact(text));
        self
    }

    /// A message ends with its remedy. So one that is cut gets the manual's remedy.
    pub fn error(self, error: &LastError) -> Self {
        let text = error.text();
        let mut notice = self.at(&error.time).detail(&text);
        if notice.detail != Some(text) {
            notice.advice = error.code.as_deref().and_then(advice);
        }
        notice
    }

    pub fn actions(mut self, actions: impl IntoIterator<Item = Action>) -> Self {
        self.actions.extend(actions);
        self
    }
}

fn advice(code: &str) -> Option<String> {
    let mut entries = TABLE.iter().flat_map(|(_, entries)| *entries);
    let (_, meaning, remedy) = entries.find(|(known, ..)| known.to_string() == code)?;
    let text = format!("{meaning}. {remedy}.");
    Some(MARKDOWN_LINK.replace_all(&text, "$1").into())
}
