//! Finds the values of a document that a server would not restore by parsing its text.

use super::binary::{self, Element, counted_bytes};
use super::printed::printed_text;
use super::{MAX_DEPTH, malformed, scalar, too_deep};
use crate::binlog::{Reader, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed<'a> {
    /// A double whose digits the server's parser may round wrongly.
    Double(f64),
    /// A DECIMAL, a date or a time, which `CAST(text AS sql_type)` restores.
    Cast { text: &'a [u8], sql_type: &'a str },
    /// Bytes, with the type code of the column or the expression that they came from.
    Binary { bytes: &'a [u8], type_code: u8 },
}

/// Calls `found` with each such value and its path.
pub fn typed_values(document: &[u8], found: &mut dyn FnMut(&[u8], Typed<'_>)) -> Result<()> {
    match printed_text(document) {
        Some(_) => Ok(()),
        None => visit(Element::root(document)?, &mut Vec::new(), found),
    }
}

enum Step<'a> {
    Key(&'a [u8]),
    Index(usize),
}

fn visit<'a>(
    element: Element<'a>,
    steps: &mut Vec<Step<'a>>,
    found: &mut dyn FnMut(&[u8], Typed<'_>),
) -> Result<()> {
    let mut reader = Reader::new(element.bytes);
    let (mut text, mut sql_type) = (Vec::new(), None);
    let typed = match element.tag {
        binary::DOUBLE => {
            let number = f64::from_bits(reader.u64()?);
            (!parses_exactly(number)).then_some(Typed::Double(number))
        }
        binary::OPAQUE => {
            let (type_code, bytes) = (reader.u8()?, counted_bytes(&mut reader)?);
            Some(match write_castable(type_code, bytes, &mut text)? {
                Some(name) => Typed::Cast {
                    text: &text,
                    sql_type: sql_type.insert(name).as_str(),
                },
                None => Typed::Binary { bytes, type_code },
            })
        }
        _ if !element.is_container() => None,
        _ if steps.len() == MAX_DEPTH => return Err(too_deep()),
        _ => {
            let (mut members, mut index) = (element.members()?, 0);
            while let Some((key, value)) = members.next_member()? {
                steps.push(if element.is_object() {
                    Step::Key(key)
                } else {
                    Step::Index(index)
                });
                visit(value, steps, found)?;
                steps.pop();
                index += 1;
            }
            None
        }
    };
    if let Some(typed) = typed {
        found(&path(steps)?, typed);
    }
    Ok(())
}

/// Writes the value's text, and returns the type to cast that to. `None` for a binary value.
fn write_castable(type_code: u8, data: &[u8], text: &mut Vec<u8>) -> Result<Option<String>> {
    if type_code == scalar::DECIMAL {
        scalar::write_decimal(data, text)?;
        let scale = *data.get(1).ok_or_else(malformed)?;
        return Ok(Some(format!("DECIMAL(65, {})", scale.min(30))));
    }
    if !scalar::is_temporal(type_code) {
        return Ok(None);
    }
    scalar::write_temporal(type_code, data, text)?;
    Ok(Some(String::from(match type_code {
        scalar::DATE => "DATE",
        scalar::TIME => "TIME(6)",
        _ => "DATETIME(6)",
    })))
}

/// The server's parser scales an integer by a power of ten. That is exact only if a double can hold both exactly.
fn parses_exactly(number: f64) -> bool {
    const MOST_DIGITS: usize = 15;
    let is_moderate = number == 0.0 || (1e-4..1e14).contains(&number.abs());
    let mut buffer = ryu::Buffer::new();
    is_moderate
        && buffer
            .format_finite(number.abs())
            .trim_start_matches(['0', '.'])
            .len()
            <= MOST_DIGITS + 1
}

fn path(steps: &[Step<'_>]) -> Result<Vec<u8>> {
    let mut path = b"$".to_vec();
    for step in steps {
        match step {
            Step::Index(index) => path.extend(format!("[{index}]").bytes()),
            Step::Key(key) => {
                path.push(b'.');
                let key = str::from_utf8(key).map_err(|_| malformed())?;
                serde_json::to_writer(&mut path, key).map_err(|_| malformed())?;
            }
        }
    }
    Ok(path)
}
