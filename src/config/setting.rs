//! The types with which `keys.rs` declares a setting.

use std::ops::Deref;

use super::parse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One value. The text is the placeholder that `--help` shows.
    Text(&'static str),
    /// A repeatable flag, a TOML array, or a variable with one item a line.
    List(&'static str),
    Switch,
    /// A secret has no flag, because other users can see a command line.
    Secret,
}

/// The part of a setting that does not depend on its type.
#[derive(Debug, PartialEq, Eq)]
pub struct Key {
    /// The name of the constant, such as `STATE_DIR`. The flag, the TOML key and the variable are made from it.
    pub(super) id: &'static str,
    pub kind: Kind,
    /// The section of `--help` that lists the flag.
    pub heading: &'static str,
    /// The lines of its doc comment. `--help` shows the first.
    pub doc: &'static [&'static str],
    choices: &'static [&'static str],
    /// This text is parsed if the user gives no value.
    pub(super) default: Option<&'static str>,
    /// `--help` shows this as the default.
    pub shown_default: Option<&'static str>,
}

impl Key {
    /// The key in the TOML file.
    pub fn name(&self) -> String {
        self.id.to_ascii_lowercase()
    }

    pub fn flag(&self) -> String {
        self.name().replace('_', "-")
    }

    pub fn variable(&self) -> String {
        format!("TOWPATH_{}", self.id)
    }

    /// The values that it takes, if there are only a few.
    pub fn words(&self) -> &'static [&'static str] {
        self.choices
    }

    /// What it means, and the words that it takes.
    pub fn summary(&self) -> String {
        let summary = self.doc.first().map_or("", |line| line.trim());
        match self.choices {
            [others @ .., last] => format!("{summary}: {} or {last}", others.join(", ")),
            [] => summary.into(),
        }
    }

    pub fn help(&self) -> String {
        let mut help = self.summary();
        if let Some(default) = self.shown_default {
            help += &format!(" [default: {default}]");
        }
        help
    }
}

type Parser<T> = fn(&str) -> Result<T, String>;
type Reader<T, Out> = fn(Parser<T>, &[&str]) -> Result<Out, String>;

/// A setting whose items have the type `T`. Reading it returns `Out`.
pub struct Setting<T, Out = T> {
    pub key: Key,
    parse: Parser<T>,
    read: Reader<T, Out>,
}

pub type Optional<T> = Setting<T, Option<T>>;
pub type List<T> = Setting<T, Vec<T>>;

pub const fn value<T>(hint: &'static str, parse: Parser<T>, default: &'static str) -> Setting<T> {
    let read: Reader<T, T> = |parse, items| parse(items.last().unwrap_or(&""));
    Setting::new(Kind::Text(hint), parse, read).with_default(default)
}

pub const fn optional<T>(hint: &'static str, parse: Parser<T>) -> Optional<T> {
    Setting::new(Kind::Text(hint), parse, |parse, items| {
        items.last().copied().map(parse).transpose()
    })
}

pub const fn list<T>(hint: &'static str, parse: Parser<T>) -> List<T> {
    Setting::new(Kind::List(hint), parse, |parse, items| {
        items.iter().copied().map(parse).collect()
    })
}

/// A list whose items may also be joined by commas.
pub const fn comma_list<T>(parse: Parser<T>) -> List<T> {
    Setting::new(Kind::List("LIST"), parse, |parse, items| {
        let words = items.iter().flat_map(|item| item.split(',')).map(str::trim);
        words.filter(|word| !word.is_empty()).map(parse).collect()
    })
}

pub const fn switch(default: bool) -> Setting<bool> {
    let mut setting = value("", parse::boolean, if default { "true" } else { "false" });
    setting.key.kind = Kind::Switch;
    if !default {
        setting.key.shown_default = None;
    }
    setting
}

pub const fn secret() -> Optional<String> {
    let mut setting = optional("", parse::from_str);
    setting.key.kind = Kind::Secret;
    setting
}

impl<T, Out> Setting<T, Out> {
    const fn new(kind: Kind, parse: Parser<T>, read: Reader<T, Out>) -> Self {
        let key = Key {
            id: "",
            kind,
            heading: "",
            doc: &[],
            choices: &[],
            default: None,
            shown_default: None,
        };
        Self { key, parse, read }
    }

    pub(super) const fn named(
        mut self,
        id: &'static str,
        heading: &'static str,
        doc: &'static [&'static str],
    ) -> Self {
        (self.key.id, self.key.heading, self.key.doc) = (id, heading, doc);
        self
    }

    pub(super) const fn with_default(mut self, text: &'static str) -> Self {
        self.key.default = Some(text);
        self.if_unset(text)
    }

    /// Tells `--help` what happens without a value, for a setting that has no fixed default.
    pub(super) const fn if_unset(mut self, description: &'static str) -> Self {
        self.key.shown_default = Some(description);
        self
    }

    /// Replaces the placeholder that `--help` shows for a list.
    pub(super) const fn shown_as(mut self, hint: &'static str) -> Self {
        self.key.kind = Kind::List(hint);
        self
    }

    /// Makes `--help` list the words that the parser accepts.
    pub(super) const fn choices(mut self, words: &'static [&'static str]) -> Self {
        self.key.choices = words;
        self
    }

    pub(super) fn read(&self, items: &[&str]) -> Result<Out, String> {
        (self.read)(self.parse, items)
    }
}

/// Lets settings of different types stand in one list of keys.
impl<T, Out> Deref for Setting<T, Out> {
    type Target = Key;

    fn deref(&self) -> &Key {
        &self.key
    }
}
