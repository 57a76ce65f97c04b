//! Patterns and replacements for topic names, as Java reads them.

use fancy_regex::Regex;

/// Matches a whole name, and minds its case.
#[derive(Clone, Debug)]
pub struct TopicPattern {
    anywhere: Regex,
    whole: Regex,
}

impl TopicPattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let compile = |source: &str| {
            let reason = |error: fancy_regex::Error| error.to_string().replace('\n', " ");
            Regex::new(source).map_err(|error| {
                format!("\"{text}\" is not a regular expression: {}", reason(error))
            })
        };
        Ok(Self {
            anywhere: compile(text)?,
            whole: compile(&format!(r"\A(?:{text})\z"))?,
        })
    }

    pub fn matches(&self, topic: &str) -> Result<bool, String> {
        self.whole.is_match(topic).map_err(|_| self.too_complex())
    }

    fn too_complex(&self) -> String {
        let text = self.anywhere.as_str();
        format!("the pattern \"{text}\" is too complex to match; simplify it")
    }
}

#[derive(Clone, Debug)]
enum Piece {
    Char(char),
    Group(usize),
}

#[derive(Clone, Debug)]
pub struct Rewrite {
    pattern: TopicPattern,
    replacement: Vec<Piece>,
}

impl Rewrite {
    /// In `replacement`, `$1` and `${name}` are groups, and a backslash quotes the next character.
    pub fn new(pattern: &str, replacement: &str) -> Result<Self, String> {
        let pattern = TopicPattern::new(pattern)?;
        let groups = pattern.anywhere.captures_len();
        let wrong = || {
            format!(
                "the replacement {replacement:?} names a group that its pattern lacks; write $1 or ${{name}}"
            )
        };
        let (mut pieces, mut chars) = (Vec::new(), replacement.chars().peekable());
        while let Some(c) = chars.next() {
            pieces.push(match c {
                '\\' => Piece::Char(chars.next().unwrap_or(c)),
                '$' if chars.next_if_eq(&'{').is_some() => {
                    let name: String = chars.by_ref().take_while(|c| *c != '}').collect();
                    let mut names = pattern.anywhere.capture_names();
                    Piece::Group(names.position(|it| it == Some(&name)).ok_or_else(wrong)?)
                }
                '$' => {
                    // A digit belongs to the number only while that names a group.
                    let mut group = None;
                    while let Some(longer) = (chars.peek().and_then(|c| c.to_digit(10)))
                        .map(|digit| group.unwrap_or(0) * 10 + digit as usize)
                        .filter(|longer| *longer < groups)
                    {
                        group = chars.next().and(Some(longer));
                    }
                    Piece::Group(group.ok_or_else(wrong)?)
                }
                _ => Piece::Char(c),
            });
        }
        Ok(Self {
            pattern,
            replacement: pieces,
        })
    }

    /// The replacement, with `*` for each group.
    pub fn glob(&self) -> String {
        let chars = self.replacement.iter().map(|piece| match piece {
            Piece::Char(c) => *c,
            Piece::Group(_) => '*',
        });
        chars.collect()
    }

    /// `None` unless the whole name matches. As in Connect, the first match is then replaced, which can be shorter.
    pub fn apply(&self, name: &str) -> Result<Option<String>, String> {
        if !self.pattern.matches(name)? {
            return Ok(None);
        }
        let found = self.pattern.anywhere.captures(name);
        let found = found.map_err(|_| self.pattern.too_complex())?;
        Ok(found.and_then(|found| {
            let matched = found.get(0)?;
            let mut renamed = name[..matched.start()].to_owned();
            for piece in &self.replacement {
                match *piece {
                    Piece::Char(c) => renamed.push(c),
                    Piece::Group(group) => renamed.extend(found.get(group).map(|it| it.as_str())),
                }
            }
            Some(renamed + &name[matched.end()..])
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacements_are_read_as_java_reads_them() {
        for (pattern, replacement, expected) in [
            (r"(\w+)\.(.*)", "$2_x$10", Some("b.c_xa0")),
            (r"(?<first>a)(z)?.*", r"${first}$2\$1", Some("a$1")),
            (r"a|a\.b\.c", "x", Some("x.b.c")),
            (r"a\.b", "x", None),
            (r"A.*", "x", None),
        ] {
            let renamed = Rewrite::new(pattern, replacement).unwrap().apply("a.b.c");
            assert_eq!(renamed.unwrap().as_deref(), expected, "{pattern}");
        }
        for replacement in ["$2", "${other}", "$", "$x"] {
            assert!(Rewrite::new("(a)", replacement).is_err(), "{replacement}");
        }
    }
}
