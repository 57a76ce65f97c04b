//! A user's WHERE condition, checked so that it can only test the values of one row.
//!
//! The text goes between parentheses in a SELECT. It cannot leave them, because its own parentheses and quotes are
//! balanced and it has no comment. So the server reads it as an expression, or refuses it. An expression reaches beyond
//! its row only through a subquery, a variable, a sequence or a function. The first three are refused, and a function
//! must be in a list.
//!
//! This holds if the server finds the same tokens as we do. So the session must have the character set utf8mb4, and none
//! of the modes ANSI_QUOTES, NO_BACKSLASH_ESCAPES, ORACLE and MSSQL.

use std::fmt;
use std::str::FromStr;

use super::lexer::{Kind, Lexer, Token, is_name_byte};
use crate::model::{Charset, Flavor, ServerVersion};
use crate::schema::session::Session;

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 64;

/// Each begins a subquery or another part of a statement.
const CLAUSES: &str = "SELECT TABLE VALUES WITH UNION EXCEPT INTERSECT INTO FOR LOCK PROCEDURE WHERE GROUP HAVING ORDER \
    LIMIT";
/// The operators and types that may come before a parenthesis.
const SYNTAX: &str = "AND OR XOR NOT IN BETWEEN LIKE ESCAPE REGEXP RLIKE DIV MOD CASE WHEN THEN ELSE INTERVAL ROW OF FROM \
    FOR BOTH LEADING TRAILING BINARY CHAR NCHAR VARCHAR DECIMAL FLOAT DOUBLE DATETIME";
/// Built-in functions that read nothing but their arguments and the clock.
const FUNCTIONS: &str = "IF IFNULL NULLIF ISNULL COALESCE GREATEST LEAST CAST CONVERT \
    ABS CEIL CEILING FLOOR ROUND TRUNCATE SIGN POW POWER SQRT EXP LN LOG LOG2 LOG10 PI SIN COS TAN ASIN ACOS ATAN ATAN2 \
    DEGREES RADIANS RAND CONV BIN OCT BIT_COUNT CRC32 MD5 SHA SHA1 SHA2 \
    ASCII ORD LENGTH OCTET_LENGTH BIT_LENGTH CHAR_LENGTH CHARACTER_LENGTH CONCAT CONCAT_WS LOWER LCASE UPPER UCASE LEFT \
    RIGHT MID SUBSTR SUBSTRING SUBSTRING_INDEX TRIM LTRIM RTRIM LPAD RPAD REPLACE REVERSE INSTR LOCATE POSITION STRCMP \
    ELT FIELD FIND_IN_SET SOUNDEX HEX UNHEX TO_BASE64 FROM_BASE64 REGEXP_LIKE REGEXP_INSTR REGEXP_SUBSTR REGEXP_REPLACE \
    NOW CURDATE CURTIME CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP LOCALTIME LOCALTIMESTAMP SYSDATE UTC_DATE UTC_TIME \
    UTC_TIMESTAMP DATE TIME TIMESTAMP YEAR QUARTER MONTH MONTHNAME WEEK WEEKDAY WEEKOFYEAR YEARWEEK DAY DAYNAME \
    DAYOFMONTH DAYOFWEEK DAYOFYEAR HOUR MINUTE SECOND MICROSECOND EXTRACT LAST_DAY ADDDATE SUBDATE DATE_ADD DATE_SUB \
    ADDTIME SUBTIME DATEDIFF TIMEDIFF TIMESTAMPADD TIMESTAMPDIFF DATE_FORMAT TIME_FORMAT STR_TO_DATE MAKEDATE MAKETIME \
    TO_DAYS FROM_DAYS TO_SECONDS TIME_TO_SEC SEC_TO_TIME UNIX_TIMESTAMP FROM_UNIXTIME CONVERT_TZ \
    JSON_EXTRACT JSON_UNQUOTE JSON_QUOTE JSON_VALUE JSON_QUERY JSON_EXISTS JSON_CONTAINS JSON_CONTAINS_PATH JSON_OVERLAPS \
    JSON_SEARCH JSON_KEYS JSON_LENGTH JSON_DEPTH JSON_TYPE JSON_VALID JSON_ARRAY JSON_OBJECT \
    UUID_TO_BIN BIN_TO_UUID IS_UUID INET_ATON INET_NTOA INET6_ATON INET6_NTOA IS_IPV4 IS_IPV6 \
    POINT ST_X ST_Y ST_SRID ST_ASTEXT ST_GEOMFROMTEXT ST_CONTAINS ST_WITHIN ST_INTERSECTS ST_DISTANCE ST_DISTANCE_SPHERE \
    MBRCONTAINS MBRWITHIN MBRINTERSECTS";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SqlCondition(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConditionError {
    #[error("the condition is empty; write one, such as \"id > 1000\"")]
    Empty,
    #[error("the condition is over the limit of {} KiB; copy the rows in several parts", MAX_BYTES >> 10)]
    TooLong,
    #[error("the condition has parentheses more than {MAX_DEPTH} deep; simplify it")]
    TooDeep,
    #[error("the parentheses of the condition do not match; correct them")]
    Unbalanced,
    #[error(
        "the condition has a quote that is not closed; inside a string, write '' for a quote and \\\\ for a backslash"
    )]
    Unclosed,
    #[error("the condition has a comment; remove it")]
    Comment,
    #[error(
        "the condition has {0:?} outside of a string; write one condition, without variables or parameters"
    )]
    Symbol(char),
    #[error(
        "the condition has a number that touches a name; put a space between them, or the name in backticks"
    )]
    NumberAndName,
    #[error(
        "the condition has {0}, and it may only test the columns of one row; remove that part, or put a column of that \
         name in backticks"
    )]
    Clause(String),
    #[error(
        "the condition calls {0}(), which is not allowed; use only the common built-in functions for text, numbers, dates \
         and JSON"
    )]
    Function(String),
}

impl FromStr for SqlCondition {
    type Err = ConditionError;

    /// The text may begin with WHERE.
    fn from_str(text: &str) -> Result<Self, ConditionError> {
        if text.len() > MAX_BYTES {
            return Err(ConditionError::TooLong);
        }
        let mut tokens = tokens(text)?;
        let keyword = tokens.first().filter(|(token, _)| token.is("WHERE"));
        let start = keyword.map_or(0, |(_, end)| *end);
        tokens.retain(|(_, end)| *end > start);
        check(&Vec::from_iter(tokens.into_iter().map(|(token, _)| token)))?;
        Ok(Self(text[start..].trim_ascii().into()))
    }
}

impl fmt::Display for SqlCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Each with the offset of its end.
fn tokens(text: &str) -> Result<Vec<(Token<'_>, usize)>, ConditionError> {
    // The version only decides how comments are read.
    let session = Session::new(ServerVersion {
        flavor: Flavor::MySql,
        number: 0,
    });
    let (sql, mut tokens) = (text.as_bytes(), Vec::new());
    let mut lexer = Lexer::new(sql, &session, Charset::Utf8mb4);
    loop {
        let rest = &sql[lexer.offset()..];
        let blanks = rest
            .iter()
            .take_while(|it| matches!(it, b' ' | b'\t'..=b'\r'));
        if let [b'#', ..] | [b'/', b'*', ..] | [b'-', b'-', ..] = rest[blanks.count()..] {
            return Err(ConditionError::Comment);
        }
        let token = lexer.token();
        let touches_name = |next: &u8| is_name_byte(*next) || *next == b'.';
        match token.kind {
            Kind::End => return Ok(tokens),
            Kind::Unclosed => return Err(ConditionError::Unclosed),
            // After a dot, the server reads `b'..'` as a name and a string, in which a backslash moves the closing quote.
            Kind::Hex | Kind::Bits if !token.raw.iter().all(u8::is_ascii_hexdigit) => {
                return Err(ConditionError::Unclosed);
            }
            Kind::Symbol(symbol) if !b"()<>=!+-*/%&|^~,.".contains(&symbol) => {
                return Err(ConditionError::Symbol(symbol.into()));
            }
            // Servers differ in where such a number ends, and some drop `1.e` altogether.
            Kind::Number if sql.get(lexer.offset()).is_some_and(touches_name) => {
                return Err(ConditionError::NumberAndName);
            }
            _ => tokens.push((token, lexer.offset())),
        }
    }
}

fn check(tokens: &[Token<'_>]) -> Result<(), ConditionError> {
    if tokens.is_empty() {
        return Err(ConditionError::Empty);
    }
    // For each open parenthesis, the token before it.
    let mut open: Vec<Option<&Token<'_>>> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let previous = tokens[..at].last();
        match token.kind {
            Kind::Symbol(b'(') if open.len() == MAX_DEPTH => return Err(ConditionError::TooDeep),
            Kind::Symbol(b'(') => {
                check_call(&tokens[..at])?;
                open.push(previous);
            }
            Kind::Symbol(b')') => _ = open.pop().ok_or(ConditionError::Unbalanced)?,
            Kind::Word | Kind::DottedName if is_among(token, CLAUSES) => {
                let function = open.last().copied().flatten();
                // MariaDB's NEXT VALUE FOR writes to a sequence.
                let gives_length = token.is("FOR")
                    && function.is_some_and(|it| is_among(it, "SUBSTRING SUBSTR MID"))
                    && !previous.is_some_and(|it| is_among(it, "VALUE"));
                if !gives_length {
                    return Err(ConditionError::Clause(spelling(token).to_uppercase()));
                }
            }
            _ => {}
        }
    }
    match open.is_empty() {
        true => Ok(()),
        false => Err(ConditionError::Unbalanced),
    }
}

/// Takes the tokens before an opening parenthesis.
fn check_call(before: &[Token<'_>]) -> Result<(), ConditionError> {
    let Some((name, earlier)) = before.split_last() else {
        return Ok(());
    };
    // A name in quotes, or after its database, can be that of a stored function.
    let is_bare =
        name.kind == Kind::Word && (earlier.last()).is_none_or(|it| it.kind != Kind::Symbol(b'.'));
    let is_allowed = is_bare && (is_among(name, SYNTAX) || is_among(name, FUNCTIONS));
    match is_allowed || matches!(name.kind, Kind::Symbol(_)) {
        true => Ok(()),
        false => Err(ConditionError::Function(spelling(name))),
    }
}

fn is_among(token: &Token<'_>, words: &str) -> bool {
    (words.split(' ')).any(|word| token.raw.eq_ignore_ascii_case(word.as_bytes()))
}

fn spelling(token: &Token<'_>) -> String {
    String::from_utf8_lossy(token.raw).into_owned()
}

#[cfg(test)]
mod tests {
    use super::ConditionError::*;
    use super::*;

    #[test]
    fn ordinary_conditions_stay_as_they_are() {
        for text in [
            "id > 1000",
            "(a = 1 OR NOT (b <=> NULL)) AND t.c IN (1, -2, .5, 1e-3, 0x1f, x'1f')",
            r#"note IN ('a;b', 'it''s', 'it\'s', "-- /* # */", 'x\\', ') UNION SELECT @a := SLEEP(1)')"#,
            "`select` = 1 AND `a``)` = 2 AND 名 = _utf8mb4'值' COLLATE utf8mb4_bin",
            "created >= now() - INTERVAL (1 + 2) DAY AND EXTRACT(YEAR FROM created) = 2030",
            "doc->>'$.a' = SUBSTRING(note FROM 1 FOR 2) AND CAST(a AS DECIMAL(5, 2)) - -1 > 0",
            "a = 1\r\n\tAND 2nd = 2",
        ] {
            assert_eq!(text.parse(), Ok(SqlCondition(text.into())));
        }
        assert_eq!(" where(a) \n".parse(), Ok(SqlCondition("(a)".into())));
    }

    #[test]
    fn anything_more_than_a_condition_is_refused() {
        let (clause, function) = (|it: &str| Clause(it.into()), |it: &str| Function(it.into()));
        for (text, error) in [
            (" ", Empty),
            ("WHERE", Empty),
            ("a; DROP TABLE t", Symbol(';')),
            ("a) OR (1", Unbalanced),
            ("(a", Unbalanced),
            (r"a = '\'", Unclosed),
            (r"a = '\\') OR ('' = ''", Unbalanced),
            (r"`a\`) OR (`b`", Unbalanced),
            (r"x'\') OR ('' = ''", Unclosed),
            ("POINT(t.b'\\'', SLEEP(9) #'\n) IS NULL", Unclosed),
            ("a -- b", Comment),
            ("a\x0b# b", Comment),
            ("a /*!50000 OR SLEEP(1) */", Comment),
            ("a/*M! b */", Comment),
            ("a\0", Symbol('\0')),
            ("@a := 1", Symbol('@')),
            ("a = ?", Symbol('?')),
            ("{fn a}", Symbol('{')),
            (r"a = \N", Symbol('\\')),
            ("a IN (SELECT 1)", clause("SELECT")),
            ("a IN (select.1)", clause("SELECT")),
            ("a IN (TABLE b.t)", clause("TABLE")),
            ("a union all b", clause("UNION")),
            ("a INTO OUTFILE 'f'", clause("INTO")),
            ("a FOR UPDATE", clause("FOR")),
            ("a LOCK IN SHARE MODE", clause("LOCK")),
            ("NEXT VALUE FOR b.s", clause("FOR")),
            ("SUBSTRING(a FROM NEXT VALUE FOR b.s)", clause("FOR")),
            ("sleep (1)", function("sleep")),
            ("GET_LOCK('a', 1)", function("GET_LOCK")),
            ("LOAD_FILE('f')", function("LOAD_FILE")),
            ("NEXTVAL(b.s)", function("NEXTVAL")),
            ("`abs`(1)", function("abs")),
            ("b.abs(1)", function("abs")),
            ("b . abs (1)", function("abs")),
            ("sleep 1.e(1)", NumberAndName),
            ("a = 1e1union", NumberAndName),
            (&"(".repeat(MAX_DEPTH + 1), TooDeep),
            (&"a".repeat(MAX_BYTES + 1), TooLong),
        ] {
            assert_eq!(text.parse::<SqlCondition>(), Err(error), "{text}");
        }
    }
}
