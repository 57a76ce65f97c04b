//! MySQL's JSON documents as SQL: their text, with the values put back whose type or digits the text loses.

use super::literal;
use towpath_core::binlog::json::{self, JsonStyle, Typed};
use towpath_core::binlog::{DecodeError, Result};
use towpath_core::model::ServerVersion;
use towpath_core::model::sql::hex_literal;

/// The document to store.
pub fn exact(document: &[u8], version: ServerVersion) -> Result<String> {
    let mut lost = None;
    let sql = with_types(document, |bytes, type_code| {
        let value = binary_value(bytes, type_code, version);
        lost = lost.or(value.is_none().then_some(type_code));
        value
    })?;
    lost.map_or(Ok(sql), |type_code| {
        Err(DecodeError::new(format!(
            "its JSON has a binary value of type {type_code}, which no SQL expression gives on this server"
        )))
    })
}

/// A document that the server prints like the original.
pub fn printing_alike(document: &[u8]) -> Result<String> {
    with_types(document, |_, _| None)
}

/// A value for which `binary` gives nothing stays the string that it is printed as.
fn with_types(
    document: &[u8],
    mut binary: impl FnMut(&[u8], u8) -> Option<String>,
) -> Result<String> {
    let mut printed = Vec::new();
    json::write_text(document, JsonStyle::Spaced, &mut printed)?;
    let (printed, mut patches) = (
        literal::text(&String::from_utf8_lossy(&printed)),
        String::new(),
    );
    json::typed_values(document, &mut |path, typed| {
        let value = match typed {
            Typed::Double(number) => Some(format!("{number:e}")),
            Typed::Cast { text, sql_type } => Some(format!(
                "CAST({} AS {sql_type})",
                literal::string(text, None)
            )),
            Typed::Binary { bytes, type_code } => binary(bytes, type_code),
        };
        if let Some(value) = value {
            patches += &format!(
                ", {}, {value}",
                literal::text(&String::from_utf8_lossy(path))
            );
        }
    })?;
    Ok(match patches.is_empty() {
        true => format!("CAST({printed} AS JSON)"),
        false => format!("JSON_SET({printed}{patches})"),
    })
}

/// A document records the SQL type of each binary value, and prints it. So the expression must have that very type.
fn binary_value(bytes: &[u8], type_code: u8, version: ServerVersion) -> Option<String> {
    let hex = hex_literal(bytes);
    let varbinary = format!("_binary {hex}");
    let of_column = |sql_type: &str, value: &str| {
        format!(
            "(SELECT CAST(v AS JSON) FROM JSON_TABLE(JSON_ARRAY({value}), '$[0]' COLUMNS (v {sql_type} PATH '$')) j)"
        )
    };
    // MySQL 5.7 lacks JSON_TABLE. There, the greatest length that an expression could have decides its type.
    let as_long_as = |length: u32| format!("IF(TRUE, {varbinary}, CAST('' AS BINARY({length})))");
    Some(match (type_code, version.is_mysql_since(80_000)) {
        (15, _) => varbinary,
        (16, true) if bytes.len() <= 8 => {
            let number = bytes
                .iter()
                .fold(0, |high, low| high << 8 | u64::from(*low));
            of_column(&format!("BIT({})", 8 * bytes.len()), &number.to_string())
        }
        (249, true) => of_column("TINYBLOB", &varbinary),
        (250, true) => of_column("MEDIUMBLOB", &varbinary),
        (251, true) => of_column("LONGBLOB", &varbinary),
        (252, true) => of_column("BLOB", &varbinary),
        (254, true) => of_column(&format!("BINARY({})", bytes.len()), &varbinary),
        (16, false) => hex,
        (250, false) => as_long_as(1 << 17),
        (251, false) => as_long_as(1 << 25),
        (252, false) => {
            let blob = as_long_as(1 << 15);
            format!(
                "(SELECT CAST(v AS JSON) FROM (SELECT {blob} AS v UNION SELECT '' FROM DUAL WHERE FALSE) b)"
            )
        }
        (253, false) => format!("CAST({hex} AS BINARY)"),
        _ => return None,
    })
}
