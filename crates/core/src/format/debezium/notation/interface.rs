//! What differs between the notations. The defaults are those of the textual ones.

use base64::engine::general_purpose::STANDARD;

use super::decimal::with_unscaled;
use crate::format::Result;
use crate::format::text::{Put, base64, number};

pub trait Notation {
    /// Whether a required field can be written as null all the same.
    const ALWAYS_HAS_NULL: bool = true;

    /// Makes a string of what `inside` writes, which needs no escapes or has them.
    fn enclose<T>(out: &mut Vec<u8>, inside: impl FnOnce(&mut Vec<u8>) -> T) -> T;

    fn escape(out: &mut Vec<u8>, text: &str);

    /// A JSON column's value, as a string.
    fn document(out: &mut Vec<u8>, document: &[u8]) -> Result<()>;

    #[inline]
    fn text(out: &mut Vec<u8>, text: &str) {
        Self::enclose(out, |out| Self::escape(out, text));
    }

    #[inline]
    fn bytes(out: &mut Vec<u8>, bytes: &[u8]) {
        Self::enclose(out, |out| base64(out, &STANDARD, bytes));
    }

    #[inline]
    fn boolean(out: &mut Vec<u8>, value: bool) {
        out.put(if value { "true" } else { "false" });
    }

    #[inline]
    fn int(out: &mut Vec<u8>, number: i64) {
        out.put_int(number);
    }

    /// As `int`, for a number whose decimal digits are known.
    #[inline]
    fn int_with_digits(out: &mut Vec<u8>, _number: i64, digits: &[u8]) {
        out.put(digits);
    }

    #[inline]
    fn float(out: &mut Vec<u8>, value: f32) {
        number::json_float(out, value);
    }

    #[inline]
    fn double(out: &mut Vec<u8>, value: f64) {
        number::json_double(out, value);
    }

    /// Connect's Decimal, from its digits.
    #[inline]
    fn decimal(out: &mut Vec<u8>, text: &str) {
        with_unscaled(text, |bytes| Self::bytes(out, bytes));
    }

    /// Connect's Date, Time or Timestamp: `count` in its own unit, which is `micros` since the epoch.
    #[inline]
    fn java_date(out: &mut Vec<u8>, count: i64, _micros: i64) {
        Self::int(out, count);
    }

    /// Brackets, commas and the word null, which only text has.
    #[inline]
    fn punctuation(out: &mut Vec<u8>, text: &str) {
        out.put(text);
    }

    /// The branch of a union or the length of an array, which only Avro has.
    #[inline]
    fn count(_out: &mut Vec<u8>, _count: usize) {}

    /// What stands before a struct's field.
    fn field(out: &mut Vec<u8>, name: &str, is_first: bool) {
        out.put(if is_first { "" } else { "," });
        Self::text(out, name);
        out.push(b':');
    }

    /// What stands before an optional value that is there. Avro takes a field's default from the first branch.
    fn present(out: &mut Vec<u8>, has_default: bool) {
        Self::count(out, usize::from(!has_default));
    }

    fn null(out: &mut Vec<u8>, has_default: bool) {
        Self::count(out, usize::from(has_default));
        Self::punctuation(out, "null");
    }

    fn array<T>(
        out: &mut Vec<u8>,
        items: impl ExactSizeIterator<Item = T>,
        mut write: impl FnMut(&mut Vec<u8>, T),
    ) {
        Self::punctuation(out, "[");
        if items.len() > 0 {
            Self::count(out, items.len());
        }
        for (at, item) in items.enumerate() {
            Self::punctuation(out, if at == 0 { "" } else { "," });
            write(out, item);
        }
        Self::count(out, 0);
        Self::punctuation(out, "]");
    }
}
