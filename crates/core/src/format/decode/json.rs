//! Reads JSON one level at a time.
//!
//! Each value stays a `RawValue`. So a number keeps its digits, and nothing is built for the parts that are skipped, such
//! as the schema in a Debezium record. `serde_json` skips a raw value without recursion, so nesting has no limit.

use std::borrow::Cow;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{Cell, Image, Unreadable};

/// The text of one value. Its syntax is checked when it is read.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Json<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Unreadable> {
        Ok(Self(simdutf8::basic::from_utf8(bytes)?))
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    /// An object's members, in their order.
    pub fn members(self) -> Result<Vec<(Cow<'a, str>, Self)>, Unreadable> {
        Ok(serde_json::from_str::<Members<'a>>(self.0)?.0)
    }

    /// Without the schema that Kafka Connect may have put around it.
    pub fn payload(self) -> Self {
        match self.pick(["schema", "payload"]) {
            // Columns may have these two names as well, but a column is never an object with a type.
            Ok([schema, payload]) if schema.pick(["type"]).is_ok_and(|[it]| !it.is_null()) => {
                payload
            }
            _ => self,
        }
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn string(self) -> Result<Cow<'a, str>, Unreadable> {
        Ok(serde_json::from_str::<Text<'a>>(self.0)?.0)
    }

    /// `None` for anything but a whole number that is not negative.
    pub fn count(self) -> Option<u64> {
        self.0.parse().ok()
    }

    /// Empty for anything but a string.
    pub fn string_or_empty(self) -> Cow<'a, str> {
        self.string().unwrap_or_default()
    }

    /// The members with these names. A missing member is null.
    pub fn pick<const N: usize>(self, names: [&str; N]) -> Result<[Self; N], Unreadable> {
        let mut found = [Self("null"); N];
        for (name, value) in self.members()? {
            if let Some(index) = names.iter().position(|wanted| *wanted == name) {
                found[index] = value;
            }
        }
        Ok(found)
    }

    /// Reads an object as a row. Null has no columns.
    pub fn image(self) -> Result<Image<'a>, Unreadable> {
        let members: Option<Members<'a>> = serde_json::from_str(self.0)?;
        let members = members.unwrap_or_default().0.into_iter();
        members
            .map(|(name, value)| Ok((name, value.cell()?)))
            .collect()
    }

    /// An array's items. Null has none.
    pub fn items(self) -> Result<Vec<Self>, Unreadable> {
        let items: Option<Vec<&RawValue>> = serde_json::from_str(self.0)?;
        let items = items.into_iter().flatten();
        Ok(items.map(|item| Self(item.get())).collect())
    }

    pub fn cell(self) -> Result<Cell<'a>, Unreadable> {
        Ok(match self.0.as_bytes() {
            b"null" => Cell::Null,
            [b'"', text @ .., b'"'] if !text.contains(&b'\\') => Cell::Text(text.into()),
            [b'"', ..] => Cell::Text(self.string()?.into_owned().into_bytes().into()),
            literal => Cell::Literal(literal.into()),
        })
    }
}

/// An object's members, in their order.
#[derive(Default)]
struct Members<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(16)))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((Text(name), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((name, Json(value.get())));
        }
        Ok(self)
    }
}

pub fn write_line(message: &impl Serialize, out: &mut Vec<u8>) -> Result<(), Unreadable> {
    serde_json::to_writer(&mut *out, message)?;
    out.push(b'\n');
    Ok(())
}

/// For a value that should already be JSON.
pub fn copy_line(value: &[u8], out: &mut Vec<u8>) -> Result<(), Unreadable> {
    let json = serde_json::from_slice::<&RawValue>(value)?.get();
    // Another producer may have indented it. In JSON, a control character can only be white space.
    out.extend(json.bytes().map(|byte| byte.max(b' ')));
    out.push(b'\n');
    Ok(())
}

/// For a value that is one message.
pub fn copy_line_if(is_wanted: bool, value: &[u8], out: &mut Vec<u8>) -> Result<(), Unreadable> {
    match is_wanted {
        true => copy_line(value, out),
        false => Ok(()),
    }
}
