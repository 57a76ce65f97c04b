//! A document that arrived as text. SELECT returns only text, which cannot be converted back because it loses types.

use bumpalo::Bump;

/// A type code that no server uses.
const PRINTED: u8 = 0xff;
/// In a result, this and eight bytes of length come before a value of 16 MiB or more. It is no type code either, and no
/// text begins with it. So such a value needs no copy if it keeps its length.
pub const LONG_PRINTED: u8 = 0xfe;

/// Wraps the server's text of a document, so that it can be printed in the same way as a binary document.
pub fn printed_document<'a>(text: &'a [u8], arena: &'a Bump) -> &'a [u8] {
    if text.first() == Some(&LONG_PRINTED) {
        return text;
    }
    let document = arena.alloc_slice_fill_copy(text.len() + 1, PRINTED);
    document[1..].copy_from_slice(text);
    document
}

/// `None` for a binary document.
#[inline]
pub(super) fn printed_text(document: &[u8]) -> Option<&[u8]> {
    match document {
        [PRINTED, text @ ..] => Some(text),
        [LONG_PRINTED, rest @ ..] => rest.get(size_of::<u64>()..),
        _ => None,
    }
}
