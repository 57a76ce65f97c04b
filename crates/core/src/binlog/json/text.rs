//! A binary document as the text that the server prints.

use super::binary::{self, Element, counted_bytes};
use super::printed::printed_text;
use super::{MAX_DEPTH, malformed, scalar, too_deep};
use crate::binlog::{DecodeError, Reader, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonStyle {
    /// Exactly as SELECT prints it.
    Spaced,
    /// The same, without the spaces after commas and colons.
    Compact,
}

/// Appends the document as UTF-8 text. After an error, `out` may hold a part of it.
pub fn write_text(document: &[u8], style: JsonStyle, out: &mut Vec<u8>) -> Result<()> {
    Printer::<false> { style, out }.document(document)
}

/// Appends the same text, escaped as the inside of a JSON string.
pub fn write_quoted(document: &[u8], style: JsonStyle, out: &mut Vec<u8>) -> Result<()> {
    Printer::<true> { style, out }.document(document)
}

struct Printer<'o, const QUOTED: bool> {
    style: JsonStyle,
    out: &'o mut Vec<u8>,
}

impl<const QUOTED: bool> Printer<'_, QUOTED> {
    fn document(&mut self, document: &[u8]) -> Result<()> {
        match printed_text(document) {
            Some(text) => self.printed(text),
            None => self.element(Element::root(document)?, 0),
        }
    }

    fn printed(&mut self, text: &[u8]) -> Result<()> {
        if simdutf8::basic::from_utf8(text).is_err() {
            return Err(malformed());
        }
        let (mut in_string, mut is_escaped) = (false, false);
        for &byte in text {
            in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            match byte {
                b' ' if !in_string && self.style == JsonStyle::Compact => {}
                b'"' | b'\\' => self.special(byte),
                ..0x20 => self.escape(byte),
                _ => self.out.push(byte),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn element(&mut self, element: Element<'_>, depth: usize) -> Result<()> {
        match element.tag {
            binary::STRING => self.string(counted_bytes(&mut Reader::new(element.bytes))?),
            _ if element.is_container() => self.container(element, depth),
            _ => self.scalar(element),
        }
    }

    fn scalar(&mut self, element: Element<'_>) -> Result<()> {
        let mut reader = Reader::new(element.bytes);
        match element.tag {
            binary::LITERAL => self.out.extend_from_slice(match reader.u8()? {
                0 => b"null",
                1 => b"true",
                2 => b"false",
                _ => return Err(malformed()),
            }),
            binary::INT16 => self.integer(reader.u16()? as i16),
            binary::UINT16 => self.integer(reader.u16()?),
            binary::INT32 => self.integer(reader.u32()? as i32),
            binary::UINT32 => self.integer(reader.u32()?),
            binary::INT64 => self.integer(reader.u64()? as i64),
            binary::UINT64 => self.integer(reader.u64()?),
            binary::DOUBLE => scalar::write_double(f64::from_bits(reader.u64()?), self.out)?,
            binary::MINUS_ZERO => self.out.extend_from_slice(b"-0"),
            binary::OPAQUE => self.opaque(reader.u8()?, counted_bytes(&mut reader)?)?,
            _ => return Err(malformed()),
        }
        Ok(())
    }

    fn container(&mut self, container: Element<'_>, depth: usize) -> Result<()> {
        if depth == MAX_DEPTH {
            return Err(too_deep());
        }
        let [open, close] = if container.is_object() {
            *b"{}"
        } else {
            *b"[]"
        };
        self.out.push(open);
        let mut members = container.members()?;
        let mut first = true;
        while let Some((key, value)) = members.next_member()? {
            if !std::mem::take(&mut first) {
                self.separator(b',');
            }
            if container.is_object() {
                self.string(key)?;
                self.separator(b':');
            }
            self.element(value, depth + 1)?;
        }
        self.out.push(close);
        Ok(())
    }

    /// A value of an SQL type that JSON lacks, named by its type code.
    fn opaque(&mut self, sql_type: u8, data: &[u8]) -> Result<()> {
        if sql_type == scalar::DECIMAL {
            return scalar::write_decimal(data, self.out);
        }
        self.special(b'"');
        if scalar::is_temporal(sql_type) {
            scalar::write_temporal(sql_type, data, self.out)?;
        } else {
            self.out.extend_from_slice(b"base64:type");
            self.integer(sql_type);
            self.out.push(b':');
            for (index, line) in data.chunks(scalar::BASE64_LINE_BYTES).enumerate() {
                if index > 0 {
                    self.escape(b'\n');
                }
                scalar::write_base64_line(line, self.out)?;
            }
        }
        self.special(b'"');
        Ok(())
    }

    fn integer(&mut self, number: impl itoa::Integer) {
        self.out
            .extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }

    fn separator(&mut self, mark: u8) {
        self.out.push(mark);
        if self.style == JsonStyle::Spaced {
            self.out.push(b' ');
        }
    }

    #[inline(always)]
    fn string(&mut self, text: &[u8]) -> Result<()> {
        self.special(b'"');
        let is_plain = |byte: &u8| byte.is_ascii() & !needs_escape(*byte);
        // The second loop has no early exit, so that the compiler can vectorize it. For a key, that would be slower.
        let is_all_plain = match text.len() {
            ..16 => text.iter().all(|byte| PLAIN[usize::from(*byte)]),
            _ => text.iter().fold(true, |plain, byte| plain & is_plain(byte)),
        };
        if is_all_plain {
            self.out.extend_from_slice(text);
        } else {
            self.escaped(text)?;
        }
        self.special(b'"');
        Ok(())
    }

    fn escaped(&mut self, mut text: &[u8]) -> Result<()> {
        if simdutf8::basic::from_utf8(text).is_err() {
            return Err(DecodeError::new("a string in a JSON document is not UTF-8"));
        }
        while let Some(at) = text.iter().position(|byte| needs_escape(*byte)) {
            self.out.extend_from_slice(&text[..at]);
            self.escape(text[at]);
            text = &text[at + 1..];
        }
        self.out.extend_from_slice(text);
        Ok(())
    }

    fn escape(&mut self, byte: u8) {
        self.special(b'\\');
        match byte {
            b'"' | b'\\' => self.special(byte),
            0x08 => self.out.push(b'b'),
            0x0c => self.out.push(b'f'),
            b'\n' => self.out.push(b'n'),
            b'\r' => self.out.push(b'r'),
            b'\t' => self.out.push(b't'),
            _ => {
                let low = b"0123456789abcdef"[usize::from(byte & 15)];
                self.out
                    .extend_from_slice(&[b'u', b'0', b'0', b'0' + (byte >> 4), low]);
            }
        }
    }

    /// Writes a quote or a backslash of the document's own text.
    #[inline]
    fn special(&mut self, byte: u8) {
        if QUOTED {
            self.out.extend_from_slice(&[b'\\', byte]);
        } else {
            self.out.push(byte);
        }
    }
}

/// The bytes that are ASCII and need no escape.
static PLAIN: [bool; 256] = {
    let mut plain = [false; 256];
    let mut byte = 0;
    while byte < 0x80 {
        plain[byte as usize] = !needs_escape(byte);
        byte += 1;
    }
    plain
};

#[inline]
const fn needs_escape(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}
