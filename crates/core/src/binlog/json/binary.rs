//! The structure of a binary JSON document.
//!
//! An array or object has a count, a size, a table of entries, and the keys and values that the entries point to. In a
//! damaged document offsets could overlap, so that a small document expands without limit. `Members` refuses a
//! container whose parts together are larger than the container. So any traversal is linear in the document's size.

use super::malformed;
use crate::binlog::{Reader, Result};

pub(super) const SMALL_OBJECT: u8 = 0;
pub(super) const LARGE_OBJECT: u8 = 1;
pub(super) const SMALL_ARRAY: u8 = 2;
pub(super) const LARGE_ARRAY: u8 = 3;
pub(super) const LITERAL: u8 = 4;
pub(super) const INT16: u8 = 5;
pub(super) const UINT16: u8 = 6;
pub(super) const INT32: u8 = 7;
pub(super) const UINT32: u8 = 8;
pub(super) const INT64: u8 = 9;
pub(super) const UINT64: u8 = 10;
pub(super) const DOUBLE: u8 = 11;
pub(super) const STRING: u8 = 12;
pub(super) const OPAQUE: u8 = 15;
/// Our own tag for -0.0, the only whole double that does not print like an integer.
pub(super) const MINUS_ZERO: u8 = 0xfe;

/// One value: its type, and exactly its bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Element<'a> {
    pub tag: u8,
    pub bytes: &'a [u8],
}

impl<'a> Element<'a> {
    /// An empty document, which ALTER TABLE can leave behind, is `null`, as on the server.
    pub fn root(document: &'a [u8]) -> Result<Self> {
        match document {
            [] => Ok(Self {
                tag: LITERAL,
                bytes: &[0],
            }),
            [tag, rest @ ..] => Self::at_start_of(rest, *tag),
        }
    }

    #[inline(always)]
    fn at_start_of(bytes: &'a [u8], tag: u8) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let length = match tag {
            LITERAL => 1,
            INT16 | UINT16 => 2,
            INT32 | UINT32 => 4,
            INT64 | UINT64 | DOUBLE | MINUS_ZERO => 8,
            SMALL_OBJECT | SMALL_ARRAY => (reader.u32()? >> 16) as usize,
            LARGE_OBJECT | LARGE_ARRAY => (reader.u64()? >> 32) as usize,
            STRING | OPAQUE => {
                reader.take(usize::from(tag == OPAQUE))?;
                counted_bytes(&mut reader)?;
                bytes.len() - reader.rest().len()
            }
            _ => return Err(malformed()),
        };
        Ok(Self {
            tag,
            bytes: bytes.get(..length).ok_or_else(malformed)?,
        })
    }

    pub fn is_container(self) -> bool {
        self.tag <= LARGE_ARRAY
    }

    pub fn is_object(self) -> bool {
        self.tag <= LARGE_OBJECT
    }

    /// Returns the members of an array or an object.
    #[inline(always)]
    pub fn members(self) -> Result<Members<'a>> {
        let large = matches!(self.tag, LARGE_OBJECT | LARGE_ARRAY);
        let word_bytes = if large { 4 } else { 2 };
        let mut reader = Reader::new(self.bytes);
        let count = word(&mut reader, large)?;
        let _size = word(&mut reader, large)?;
        let key_entries = if self.is_object() { count } else { 0 };
        let keys = Reader::new(reader.take(key_entries.saturating_mul(word_bytes + 2))?);
        let values = Reader::new(reader.take(count.saturating_mul(word_bytes + 1))?);
        Ok(Members {
            container: self.bytes,
            large,
            keys,
            values,
            unclaimed: reader.rest().len(),
        })
    }
}

pub(super) struct Members<'a> {
    container: &'a [u8],
    large: bool,
    keys: Reader<'a>,
    values: Reader<'a>,
    /// The number of bytes that no key or value has used yet.
    unclaimed: usize,
}

impl<'a> Members<'a> {
    /// The next key and value. The keys of an array are empty.
    #[inline(always)]
    pub fn next_member(&mut self) -> Result<Option<(&'a [u8], Element<'a>)>> {
        if self.values.is_empty() {
            return Ok(None);
        }
        let mut key: &[u8] = &[];
        if !self.keys.is_empty() {
            let offset = word(&mut self.keys, self.large)?;
            key = Reader::new(self.bytes_from(offset)?).take(self.keys.u16()?.into())?;
            self.claim(key)?;
        }
        let tag = self.values.u8()?;
        let entry = self.values.rest();
        let offset = word(&mut self.values, self.large)?;
        if is_inlined(tag, self.large) {
            return Ok(Some((key, Element::at_start_of(entry, tag)?)));
        }
        let value = Element::at_start_of(self.bytes_from(offset)?, tag)?;
        self.claim(value.bytes)?;
        Ok(Some((key, value)))
    }

    /// The entries of the remaining values. Each starts with its tag.
    pub fn entries_left(&self) -> &'a [u8] {
        self.values.rest()
    }

    fn bytes_from(&self, offset: usize) -> Result<&'a [u8]> {
        self.container.get(offset..).ok_or_else(malformed)
    }

    fn claim(&mut self, bytes: &[u8]) -> Result<()> {
        self.unclaimed = self
            .unclaimed
            .checked_sub(bytes.len())
            .ok_or_else(malformed)?;
        Ok(())
    }
}

/// Whether the entry contains the value itself instead of an offset.
pub(super) fn is_inlined(tag: u8, large: bool) -> bool {
    matches!(tag, LITERAL | INT16 | UINT16) || large && matches!(tag, INT32 | UINT32)
}

#[inline(always)]
fn word(reader: &mut Reader<'_>, large: bool) -> Result<usize> {
    Ok(if large {
        reader.u32()? as usize
    } else {
        reader.u16()?.into()
    })
}

/// Reads bytes that are prefixed by a variable-length integer, with seven bits in each byte.
#[inline(always)]
pub(super) fn counted_bytes<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8]> {
    let mut length = 0_u64;
    for shift in [0, 7, 14, 21, 28] {
        let byte = reader.u8()?;
        length |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return reader.take(usize::try_from(length).unwrap_or(usize::MAX));
        }
    }
    Err(malformed())
}
