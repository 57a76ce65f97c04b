//! Values as SQL, for a session in utf8mb4 and UTC.
//!
//! No literal has a backslash or a control character: such a string is written in hex. So a literal ends at the same
//! place for every client and in every `sql_mode`, and cannot control a terminal.

use jiff::tz::TimeZone;

use towpath_core::binlog::{Result, text_charset};
use towpath_core::format::text::value::{enum_label, set_labels, write_plain};
use towpath_core::model::sql::{hex_literal, quote_text, utf8_literal};
use towpath_core::model::{Charset, Column, Value};

/// Whether a client and a terminal take the text as it is.
pub fn is_plain(text: &str) -> bool {
    !text.contains(|c: char| c.is_control() || c == '\\')
}

/// A string in utf8mb4.
pub fn text(text: &str) -> String {
    match is_plain(text) {
        true => quote_text(text),
        false => utf8_literal(text),
    }
}

/// The value to store in the column. JSON is only its text here; see `document`. Strings must be bytes, as from `RowPlan::as_stored`.
pub fn stored(value: Value<'_>, column: &Column) -> Result<String> {
    Ok(match value {
        Value::Absent | Value::Null => "NULL".into(),
        // Widening is exact, so the server stores and compares the same number.
        Value::Float(number) => format!("{:e}", f64::from(number)),
        Value::Double(number) => format!("{number:e}"),
        Value::Int(_) | Value::UInt(_) | Value::Bit(_) | Value::Decimal(_) | Value::Year(_) => {
            plain(value, column)?
        }
        Value::Enum(index) => labelled(index.into(), enum_label(column, index).unwrap_or_default()),
        Value::Set(mask) => labelled(mask, &Vec::from_iter(set_labels(column, mask)).join(",")),
        Value::Date(_)
        | Value::Time(_)
        | Value::DateTime(..)
        | Value::Timestamp(_)
        | Value::Text(_)
        | Value::Json(_) => text(&plain(value, column)?),
        Value::Bytes(bytes) => string(bytes, text_charset(column)),
        // No literal means this. Without strict mode, it is the default of a column that cannot be NULL.
        Value::Geometry([]) => "DEFAULT".into(),
        Value::Geometry(bytes) | Value::Vector(bytes) => hex_literal(bytes),
    })
}

fn plain(value: Value<'_>, column: &Column) -> Result<String> {
    let mut text = Vec::new();
    write_plain(&mut text, &value, column, &TimeZone::UTC)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Only the number is exact: labels can repeat, and the catalog does not show every character of one.
fn labelled(number: u64, label: &str) -> String {
    let is_harmless = |c: char| c.is_alphanumeric() || " _-,.".contains(c);
    match !label.is_empty() && label.chars().all(is_harmless) {
        true => format!("{number} /* {label} */"),
        false => number.to_string(),
    }
}

/// The server takes these bytes without a conversion, which could lose some.
pub fn string(bytes: &[u8], charset: Option<Charset>) -> String {
    use Charset::{Swe7, Ucs2, Utf16, Utf16le, Utf32};
    let extends_ascii = !matches!(charset, Some(Swe7 | Ucs2 | Utf16 | Utf16le | Utf32));
    match str::from_utf8(bytes) {
        Ok(text) if extends_ascii && is_plain(text) => match text.is_ascii() {
            true => quote_text(text),
            false => format!("_binary{}", quote_text(text)),
        },
        _ => hex_literal(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_are_readable_only_where_that_is_exact_and_safe() {
        for (bytes, charset, sql) in [
            (&b"it's"[..], Charset::Latin1, "'it''s'"),
            ("é".as_bytes(), Charset::Utf8mb4, "_binary'é'"),
            (b"\xe9", Charset::Latin1, "X'e9'"),
            (b"N-", Charset::Ucs2, "X'4e2d'"),
            (b"\\'", Charset::Utf8mb4, "X'5c27'"),
            (b"\x1b[2J", Charset::Utf8mb4, "X'1b5b324a'"),
        ] {
            assert_eq!(string(bytes, Some(charset)), sql);
        }
    }

    #[test]
    fn a_label_cannot_end_its_comment() {
        assert_eq!(labelled(2, "paid"), "2 /* paid */");
        assert_eq!(labelled(2, "*/ OR 1"), "2");
    }
}
