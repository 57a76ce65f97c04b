//! Avro's binary encoding.

use super::interface::Notation;
use crate::binlog::json::{JsonStyle, write_text};
use crate::format::Result;
use crate::format::text::Put;

pub struct Avro;

impl Notation for Avro {
    const ALWAYS_HAS_NULL: bool = false;

    /// The length comes first, and most lengths take one byte.
    #[inline]
    fn enclose<T>(out: &mut Vec<u8>, inside: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let start = out.len();
        out.push(0);
        let result = inside(out);
        let end = out.len();
        Self::count(out, end - start - 1);
        // The length's last byte goes into the room that was left, and the others before it.
        out[start] = out.pop().unwrap_or_default();
        let others = out.len() - end;
        out[start..].rotate_right(others);
        result
    }

    #[inline]
    fn escape(out: &mut Vec<u8>, text: &str) {
        out.put(text);
    }

    fn document(out: &mut Vec<u8>, document: &[u8]) -> Result<()> {
        Ok(Self::enclose(out, |out| {
            write_text(document, JsonStyle::Compact, out)
        })?)
    }

    #[inline]
    fn text(out: &mut Vec<u8>, text: &str) {
        Self::bytes(out, text.as_bytes());
    }

    #[inline]
    fn bytes(out: &mut Vec<u8>, bytes: &[u8]) {
        Self::count(out, bytes.len());
        out.put(bytes);
    }

    #[inline]
    fn boolean(out: &mut Vec<u8>, value: bool) {
        out.push(value.into());
    }

    #[inline]
    fn int_with_digits(out: &mut Vec<u8>, number: i64, _: &[u8]) {
        Self::int(out, number);
    }

    #[inline]
    fn int(out: &mut Vec<u8>, number: i64) {
        let mut zigzag = (number << 1 ^ number >> 63) as u64;
        while zigzag >= 0x80 {
            out.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        out.push(zigzag as u8);
    }

    #[inline]
    fn float(out: &mut Vec<u8>, value: f32) {
        out.put(value.to_le_bytes());
    }

    #[inline]
    fn double(out: &mut Vec<u8>, value: f64) {
        out.put(value.to_le_bytes());
    }

    #[inline]
    fn punctuation(_: &mut Vec<u8>, _: &str) {}

    #[inline]
    fn count(out: &mut Vec<u8>, count: usize) {
        Self::int(out, count as i64);
    }

    fn field(_: &mut Vec<u8>, _: &str, _: bool) {}
}
