//! Regular expressions that match a whole name, ignoring case.

use fancy_regex::{Expander, Regex};

use super::RouteError;

#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    whole: Regex,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, RouteError> {
        let compile = |source: &str| {
            Regex::new(source).map_err(|error| RouteError::Pattern {
                pattern: text.to_owned(),
                reason: match text.strip_prefix('*') {
                    Some(rest) => format!("* is no wildcard by itself; write '.*{rest}'"),
                    None => error.to_string().replace('\n', " "),
                },
            })
        };
        // The pattern is compiled alone first. Otherwise `a)|(b` would pair up with the brackets that we add.
        compile(text)?;
        Ok(Self {
            text: text.to_owned(),
            whole: compile(&format!(r"(?is)\A(?:{text})\z"))?,
        })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns `fallback` if the pattern exceeds its backtracking limit. The caller chooses the safe answer.
    pub fn matches_or(&self, name: &str, fallback: bool) -> bool {
        self.whole.is_match(name).unwrap_or_else(|_| {
            tracing::warn!(
                "the pattern \"{}\" is too complex to match against {name:?}; simplify it",
                self.text
            );
            fallback
        })
    }

    pub fn matches(&self, name: &str) -> bool {
        self.matches_or(name, false)
    }

    /// Whether it has each group that the template refers to, as `$1`, `${1}` or `${name}`.
    pub fn has_groups_of(&self, template: &str) -> bool {
        Expander::default().check(template, &self.whole).is_ok()
    }

    /// The templates with the groups filled in, if the name matches.
    pub fn expand<const N: usize>(&self, name: &str, templates: [&str; N]) -> Option<[String; N]> {
        let groups = self.matches(name).then(|| self.whole.captures(name))?;
        let groups = groups.ok()??;
        Some(templates.map(|template| Expander::default().expansion(template, &groups)))
    }

    /// The part of a `database\.table` pattern that is about the database, where there is one.
    pub fn database_part(&self) -> Option<Self> {
        // `shop.orders` and `shop.*` are common, with a dot that is meant literally.
        let literal = self.text.split_once('.').map(|(database, _)| database);
        let literal = literal.filter(|database| {
            !database.is_empty() && database.chars().all(|c| c.is_alphanumeric() || c == '_')
        });
        let escaped = [r"\.", "[.]"]
            .iter()
            .find_map(|dot| self.text.split_once(dot));
        Self::new(escaped.map(|(database, _)| database).or(literal)?).ok()
    }

    /// The branches of a top-level `a|b`, or the pattern itself.
    pub fn alternatives(&self) -> Vec<Self> {
        let branches = split_outside_brackets(&self.text, '|');
        let compiled: Result<Vec<_>, _> = branches.into_iter().map(Self::new).collect();
        compiled.unwrap_or_else(|_| vec![self.clone()])
    }
}

/// Splits a list of patterns, or the branches of one.
pub fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut escaped) = (0_usize, false);
    text.split(|c| {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => return c == separator && depth == 0,
        }
        false
    })
    .collect()
}
