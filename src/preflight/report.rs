//! Findings: what was found, what is wanted, and the fix.

use std::sync::Arc;

use serde::Serialize;

use crate::error_code::{Coded, ErrorCode};

const MAX_FIX_LINES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// Testing it needs more rights, or could disturb a running pipeline.
    Untested,
    Warning,
    /// Would stop a run, or lose or damage changes.
    Failure,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub section: String,
    /// The source of a merge that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Arc<str>>,
    pub subject: &'static str,
    pub verdict: Verdict,
    /// Of a warning or a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
    pub found: String,
    /// Empty unless there is something to fix.
    pub wanted: String,
    /// What the fix locks, restarts, loses or changes for others. A fix without it is safe to paste.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<&'static str>,
    /// SQL, shell commands, flags or advice, one a line.
    pub fix: Vec<String>,
}

impl Finding {
    pub fn wanted(&mut self, wanted: impl ToString) -> &mut Self {
        self.wanted = wanted.to_string();
        self
    }

    pub fn cost(&mut self, cost: &'static str) -> &mut Self {
        self.cost = Some(cost);
        self
    }

    pub fn fix(&mut self, line: impl ToString) {
        self.fix.push(line.to_string());
    }

    pub fn fixes(&mut self, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter();
        self.fix.extend(lines.by_ref().take(MAX_FIX_LINES));
        match lines.count() {
            0 => {}
            more => self.fix.push(format!("then check again, for {more} more")),
        }
    }
}

#[derive(Default)]
pub struct Report {
    source: Option<Arc<str>>,
    section: String,
    pub findings: Vec<Finding>,
}

impl Report {
    /// With the name of a merged source, each finding and each heading has that name.
    pub fn of_source(source: Option<&Arc<str>>) -> Self {
        Self {
            source: source.cloned(),
            ..Self::default()
        }
    }

    pub fn append(&mut self, other: Self) {
        self.findings.extend(other.findings);
    }

    pub fn section(&mut self, heading: impl ToString) {
        let prefix = self.source.as_ref().map(|name| format!("{name}: "));
        self.section = prefix.unwrap_or_default() + &heading.to_string();
    }

    /// For a warning or a failure.
    pub fn add(
        &mut self,
        verdict: Verdict,
        code: ErrorCode,
        subject: &'static str,
        found: impl ToString,
    ) -> &mut Finding {
        self.push(verdict, Some(code), subject, found)
    }

    fn push(
        &mut self,
        verdict: Verdict,
        code: Option<ErrorCode>,
        subject: &'static str,
        found: impl ToString,
    ) -> &mut Finding {
        self.findings.push_mut(Finding {
            section: self.section.clone(),
            source: self.source.clone(),
            subject,
            verdict,
            code,
            found: found.to_string(),
            wanted: String::new(),
            cost: None,
            fix: Vec::new(),
        })
    }

    pub fn ok(&mut self, subject: &'static str, found: impl ToString) {
        self.push(Verdict::Ok, None, subject, found);
    }

    pub fn untested(&mut self, subject: &'static str, why: impl ToString) {
        self.push(Verdict::Untested, None, subject, why);
    }

    pub fn warn(
        &mut self,
        code: ErrorCode,
        subject: &'static str,
        found: impl ToString,
    ) -> &mut Finding {
        self.add(Verdict::Warning, code, subject, found)
    }

    pub fn fail(
        &mut self,
        code: ErrorCode,
        subject: &'static str,
        found: impl ToString,
    ) -> &mut Finding {
        self.add(Verdict::Failure, code, subject, found)
    }

    /// Reports an error that would stop a run. The remedy in its text becomes the fix.
    pub fn error(&mut self, subject: &'static str, error: impl Coded) -> &mut Finding {
        let text = error.to_string();
        let (cause, remedy) = split_remedy(&text);
        let finding = self.fail(error.code(), subject, cause);
        finding.fix(remedy.unwrap_or("fix the cause, and check again"));
        finding
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        let verdicts = self.findings.iter().map(|finding| finding.verdict);
        verdicts.filter(|found| *found == verdict).count()
    }
}

/// Our errors read "cause; remedy". Text from a server is in brackets, and may have semicolons of its own.
fn split_remedy(text: &str) -> (&str, Option<&str>) {
    let mut depth = 0_usize;
    let is_separator = |c| {
        match c {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ';' && depth == 0
    };
    match text.split_once(is_separator) {
        Some((cause, remedy)) => (cause, Some(remedy.trim_start())),
        None => (text, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_semicolon_in_a_servers_text_does_not_start_the_remedy() {
        assert_eq!(
            split_remedy("refused (error 1: a; b); do this; then that"),
            ("refused (error 1: a; b)", Some("do this; then that"))
        );
        assert_eq!(split_remedy("timed out"), ("timed out", None));
    }
}
