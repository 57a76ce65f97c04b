//! Splits a statement into tokens, as the server that wrote it did.
//!
//! It works on bytes, because a string may be in another character set than the text around it. It reads on demand,
//! because a statement may be a gigabyte of INSERT.

use crate::model::{Charset, ServerVersion};
use crate::schema::session::{Mode, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a bare name.
    Word,
    /// A bare name that touches a dot, and so is never a keyword.
    DottedName,
    /// With its closing quote.
    QuotedName(u8),
    Text(u8),
    Number,
    Hex,
    Bits,
    Symbol(u8),
    /// A quote or comment that is never closed.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Without quotes or prefix, but with its escapes.
    pub raw: &'a [u8],
}

impl Token<'_> {
    pub fn is_name(&self) -> bool {
        matches!(
            self.kind,
            Kind::Word | Kind::DottedName | Kind::QuotedName(_)
        )
    }

    pub fn is(&self, keyword: &str) -> bool {
        self.kind == Kind::Word && self.raw.eq_ignore_ascii_case(keyword.as_bytes())
    }
}

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    sql: &'a [u8],
    at: usize,
    /// Where the last name ended. This distinguishes `db.1e3` from `.1e3`.
    name_end: Option<usize>,
    in_versioned_comment: bool,
    version: ServerVersion,
    charset: Charset,
    ansi_quotes: bool,
    square_quotes: bool,
    backslash_escapes: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(sql: &'a [u8], session: &Session<'_>, charset: Charset) -> Self {
        Self {
            sql,
            at: 0,
            name_end: None,
            in_versioned_comment: false,
            version: session.version,
            charset,
            ansi_quotes: session.has(Mode::AnsiQuotes),
            square_quotes: session.has(Mode::MsSql),
            backslash_escapes: !session.has(Mode::NoBackslashEscapes),
        }
    }

    pub fn token(&mut self) -> Token<'a> {
        if self.skip_blanks().is_none() {
            return self.unclosed();
        }
        let after_name = self.name_end == Some(self.at);
        let token = match *self.rest() {
            [] => self.take(Kind::End, 0),
            [b'`', ..] => self.quoted(1, Kind::QuotedName(b'`'), b'`'),
            [b'[', ..] if self.square_quotes => self.quoted(1, Kind::QuotedName(b']'), b']'),
            [b'"', ..] if self.ansi_quotes => self.quoted(1, Kind::QuotedName(b'"'), b'"'),
            [quote @ (b'"' | b'\''), ..] => self.quoted(1, Kind::Text(quote), quote),
            [b'x' | b'X', b'\'', ..] => self.quoted(2, Kind::Hex, b'\''),
            [b'b' | b'B', b'\'', ..] => self.quoted(2, Kind::Bits, b'\''),
            [b'.', b'0'..=b'9', ..] if !after_name => {
                self.take(Kind::Number, number_length(self.rest()))
            }
            [first, ..] if is_name_byte(first) => self.word_or_number(),
            [symbol, ..] => self.take(Kind::Symbol(symbol), 1),
        };
        if token.is_name() {
            self.name_end = Some(self.at);
        }
        token
    }

    /// Where the last token ends.
    pub fn offset(&self) -> usize {
        self.at
    }

    /// The bytes that a quoted name or string stands for.
    pub fn unescape(&self, token: Token<'_>) -> Vec<u8> {
        let (quote, escapes) = match token.kind {
            Kind::Text(quote) => (quote, self.backslash_escapes),
            Kind::QuotedName(quote) => (quote, false),
            _ => return token.raw.to_vec(),
        };
        let mut out = Vec::with_capacity(token.raw.len());
        let mut rest = token.raw;
        loop {
            rest = match rest {
                [] => return out,
                [lead, trail, tail @ ..] if self.is_pair(*lead, *trail) => {
                    out.extend([lead, trail]);
                    tail
                }
                [b'\\', escaped, tail @ ..] if escapes => {
                    match escaped {
                        b'0' => out.push(0),
                        b'b' => out.push(8),
                        b'n' => out.push(b'\n'),
                        b'r' => out.push(b'\r'),
                        b't' => out.push(b'\t'),
                        b'Z' => out.push(0x1a),
                        b'%' | b'_' => out.extend([b'\\', *escaped]),
                        other => out.push(*other),
                    }
                    tail
                }
                [first, _, tail @ ..] if *first == quote => {
                    out.push(quote);
                    tail
                }
                [byte, tail @ ..] => {
                    out.push(*byte);
                    tail
                }
            };
        }
    }

    fn rest(&self) -> &'a [u8] {
        self.sql.get(self.at..).unwrap_or_default()
    }

    fn take(&mut self, kind: Kind, length: usize) -> Token<'a> {
        let raw = self.rest().get(..length).unwrap_or_default();
        self.at += length;
        Token { kind, raw }
    }

    fn unclosed(&mut self) -> Token<'a> {
        self.take(Kind::Unclosed, self.rest().len())
    }

    /// Whether two bytes are one character whose second byte could be taken for ASCII.
    fn is_pair(&self, lead: u8, trail: u8) -> bool {
        match self.charset {
            Charset::Big5 => matches!((lead, trail), (0xa1..=0xf9, 0x40..=0x7e | 0xa1..=0xfe)),
            Charset::Gbk | Charset::Gb18030 => {
                matches!((lead, trail), (0x81..=0xfe, 0x40..=0x7e | 0x80..=0xfe))
            }
            Charset::Sjis | Charset::Cp932 => {
                matches!(
                    (lead, trail),
                    (0x81..=0x9f | 0xe0..=0xfc, 0x40..=0x7e | 0x80..=0xfc)
                )
            }
            _ => false,
        }
    }

    /// `None` in a comment that never ends.
    fn skip_blanks(&mut self) -> Option<()> {
        loop {
            match *self.rest() {
                [b' ' | b'\t'..=b'\r', ..] => self.at += 1,
                [0xa0, ..] if self.charset == Charset::Latin1 => self.at += 1,
                [b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ' | 0x7f, ..] => {
                    self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
                }
                [b'/', b'*', b'!', ..] => self.versioned_comment(3, false)?,
                [b'/', b'*', b'M', b'!', ..] if self.version.is_mariadb() => {
                    self.versioned_comment(4, true)?
                }
                [b'/', b'*', ..] => {
                    self.at += 2;
                    self.skip_comment(false)?;
                }
                [b'*', b'/', ..] if self.in_versioned_comment => {
                    self.at += 2;
                    self.in_versioned_comment = false;
                }
                _ => return Some(()),
            }
        }
    }

    fn versioned_comment(&mut self, opening: usize, for_mariadb: bool) -> Option<()> {
        self.at += opening;
        let rest = self.rest();
        let six_digits = self.version.is_mariadb()
            || self.version.number >= 80_034 && rest.get(6).is_some_and(u8::is_ascii_whitespace);
        let length = match digit_count(rest) {
            0..=4 => 0,
            6.. if six_digits => 6,
            _ => 5,
        };
        let digits = self.take(Kind::Number, length).raw;
        let wanted = digits
            .iter()
            .fold(0, |number, digit| number * 10 + u32::from(digit - b'0'));
        let for_mysql_only =
            self.version.is_mariadb() && !for_mariadb && (50_700..=99_999).contains(&wanted);
        if wanted > self.version.number || for_mysql_only {
            return self.skip_comment(true);
        }
        self.in_versioned_comment = true;
        Some(())
    }

    /// A versioned comment that is skipped may hold plain ones, one level deep.
    fn skip_comment(&mut self, may_nest: bool) -> Option<()> {
        let mut nested = false;
        loop {
            match self.rest() {
                [] => return None,
                [b'/', b'*', ..] if may_nest && !nested => {
                    self.at += 2;
                    nested = true;
                }
                [b'*', b'/', ..] => {
                    self.at += 2;
                    if !std::mem::take(&mut nested) {
                        return Some(());
                    }
                }
                _ => self.at += 1,
            }
        }
    }

    fn quoted(&mut self, opening: usize, kind: Kind, quote: u8) -> Token<'a> {
        self.at += opening;
        let is_text = matches!(kind, Kind::Text(_));
        let doubles = !matches!(kind, Kind::Hex | Kind::Bits);
        let mut length = 0;
        loop {
            length += match *self.rest().get(length..).unwrap_or_default() {
                [] => return self.unclosed(),
                [lead, trail, ..] if self.is_pair(lead, trail) => 2,
                [b'\\', ..] if is_text && self.backslash_escapes => 2,
                [first, second, ..] if doubles && first == quote && second == quote => 2,
                [first, ..] if first == quote => break,
                _ => 1,
            };
        }
        let token = self.take(kind, length);
        self.at += 1;
        token
    }

    fn word_or_number(&mut self) -> Token<'a> {
        let rest = self.rest();
        let mut length = 0;
        loop {
            length += match *rest.get(length..).unwrap_or_default() {
                [lead, trail, ..] if self.is_pair(lead, trail) => 2,
                [byte, ..] if is_name_byte(byte) => 1,
                _ => break,
            };
        }
        let (word, tail) = rest.split_at(length);
        let before = self.sql.get(..self.at).unwrap_or_default();
        if before.ends_with(b".") {
            return self.take(Kind::DottedName, length);
        }
        let (kind, prefix, length) = match word {
            [b'0', b'x', digits @ ..] if is_all(digits, u8::is_ascii_hexdigit) => {
                (Kind::Hex, 2, digits.len())
            }
            [b'0', b'b', digits @ ..] if is_all(digits, |bit| b"01".contains(bit)) => {
                (Kind::Bits, 2, digits.len())
            }
            // `2nd` and `7e_log` are names; `1e5x` is a number and a name.
            [b'0'..=b'9', ..]
                if is_all(word, u8::is_ascii_digit) || number_length(rest) > digit_count(rest) =>
            {
                (Kind::Number, 0, number_length(rest))
            }
            _ if matches!(tail, [b'.', next, ..] if is_name_byte(*next)) => {
                (Kind::DottedName, 0, length)
            }
            _ => (Kind::Word, 0, length),
        };
        self.at += prefix;
        self.take(kind, length)
    }
}

/// The server generates some statements itself. They are in UTF-8, but labeled with the client's character set.
pub fn is_written_by_server(sql: &[u8]) -> bool {
    let is_create = || {
        let mut lines = sql.split(|byte| *byte == b'\n');
        lines.next().is_some_and(|line| {
            line.starts_with(b"CREATE ") && matches!(line, [.., b'`' | b'"', b' ', b'('])
        }) && lines
            .next()
            .is_some_and(|line| matches!(line, [b' ', b' ', b'`' | b'"', ..]))
    };
    (sql.ends_with(b"/* Generated to handle failed CREATE OR REPLACE */") || is_create())
        && str::from_utf8(sql).is_ok()
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

fn is_all(bytes: &[u8], test: impl Fn(&u8) -> bool) -> bool {
    !bytes.is_empty() && bytes.iter().all(test)
}

fn digit_count(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|it| it.is_ascii_digit()).count()
}

fn number_length(bytes: &[u8]) -> usize {
    let from = |at: usize| bytes.get(at..).unwrap_or_default();
    let mut length = digit_count(bytes);
    if bytes.get(length) == Some(&b'.') {
        length += 1 + digit_count(from(length + 1));
    }
    match from(length) {
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => length + 2 + digit_count(from(length + 2)),
        [b'e' | b'E', b'0'..=b'9', ..] => length + 1 + digit_count(from(length + 1)),
        _ => length,
    }
}
