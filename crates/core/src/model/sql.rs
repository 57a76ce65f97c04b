//! Quotes names and bytes safely for SQL.

use super::{TableName, Value};

pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn quote_table(name: &TableName) -> String {
    format!("{}.{}", quote_name(&name.database), quote_name(&name.table))
}

/// A string for a session with backslash escapes, in a character set in which no character contains a backslash.
pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

/// Strict mode refuses the empty value that an ENUM holds in place of an invalid one, and a geometry in place of none.
pub fn needs_non_strict_mode(row: &[Value<'_>]) -> bool {
    row.iter()
        .any(|it| matches!(it, Value::Enum(0) | Value::Geometry([])))
}

/// A string that means the same in every `sql_mode` and character set.
pub fn utf8_literal(text: &str) -> String {
    format!("_utf8mb4 {}", hex_literal(text.as_bytes()))
}

pub fn hex_literal(bytes: &[u8]) -> String {
    format!("X'{}'", hex_digits(bytes))
}

pub fn hex_digits(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut digits = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        digits.push(DIGITS[usize::from(byte >> 4)].into());
        digits.push(DIGITS[usize::from(byte & 15)].into());
    }
    digits
}
