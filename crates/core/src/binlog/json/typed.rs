//! Finds the values of a document that a server would not restore by parsing its text.

use super::binary::{self, Element, counted_bytes};
use super::printed::printed_text;
use super::{MAX_DEPTH, malformed, scalar, too_deep};
use crate::binlog::{Reader, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed<'a> {
    /// A double whose digits the server's parser may round wrongly.
    Double(f64),
    Decimal {
        digits: &'a [u8],
        scale: u8,
    },
    Date(&'a [u8]),
    Time(&'a [u8]),
    DateTime(&'a [u8]),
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
    let mut text = Vec::new();
    let typed = match element.tag {
        binary::DOUBLE => {
            let number = f64::from_bits(reader.u64()?);
            (!parses_exactly(number)).then_some(Typed::Double(number))
        }
        binary::OPAQUE => opaque(reader.u8()?, counted_bytes(&mut reader)?, &mut text)?,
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

fn opaque<'t>(sql_type: u8, data: &[u8], text: &'t mut Vec<u8>) -> Result<Option<Typed<'t>>> {
    if sql_type == scalar::DECIMAL {
        scalar::write_decimal(data, text)?;
        let scale = *data.get(1).ok_or_else(malformed)?;
        return Ok(Some(Typed::Decimal {
            digits: text,
            scale,
        }));
    }
    if !scalar::is_temporal(sql_type) {
        return Ok(None);
    }
    scalar::write_temporal(sql_type, data, text)?;
    Ok(Some(match sql_type {
        scalar::DATE => Typed::Date(text),
        scalar::TIME => Typed::Time(text),
        _ => Typed::DateTime(text),
    }))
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
