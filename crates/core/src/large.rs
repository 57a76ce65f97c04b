//! Buffers that a huge row has made large. They are handed over instead of copied, and freed instead of reused, so that
//! the row is in memory at most twice: in the form that is being read, and in the form that is being written.

use std::ops::Range;

use bumpalo::Bump;

/// Far above the buffers that ordinary rows need.
pub const LARGE_BYTES: usize = 4 << 20;
/// The allocator returns a block of this size to the system as soon as it is freed.
const PART_BYTES: usize = 32 << 20;

/// Appends `from[range]` to `out`. A large range that ends `from` is moved, and `from` keeps only what came before it.
#[inline]
pub fn append(out: &mut Vec<u8>, from: &mut Vec<u8>, range: Range<usize>) {
    match range.len() {
        // It may lie behind an end that was moved.
        0 => {}
        LARGE_BYTES.. if range.end == from.len() => move_end(out, from, range.start, PART_BYTES),
        _ => out.extend_from_slice(&from[range]),
    }
}

/// Appends all of `from` to `out`, and leaves `from` empty.
#[inline]
pub fn append_all(out: &mut Vec<u8>, from: &mut Vec<u8>) {
    append(out, from, 0..from.len());
    clear(from);
}

#[cold]
fn move_end(out: &mut Vec<u8>, from: &mut Vec<u8>, start: usize, part_bytes: usize) {
    let mut moved = std::mem::replace(from, from[..start].to_vec());
    if out.len() < part_bytes {
        let (end, length) = (moved.len(), out.len() + moved.len() - start);
        moved.resize(end.max(length), 0);
        moved.copy_within(start..end, out.len());
        moved.truncate(length);
        moved[..out.len()].copy_from_slice(out);
        *out = moved;
        return;
    }
    // Both are large. A buffer can only shrink at its end, so it is first cut into parts that can be freed in order.
    let mut parts = Vec::new();
    while moved.len() > start {
        parts.push(moved.split_off(start.max(moved.len().saturating_sub(part_bytes))));
        moved.shrink_to_fit();
    }
    for part in parts.into_iter().rev() {
        out.extend_from_slice(&part);
    }
}

/// Empties the buffer, and frees it if it is large.
#[inline]
pub fn clear(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > LARGE_BYTES {
        *buffer = Vec::new();
    }
}

/// Frees the arena if it is large. A reset would keep its largest chunk.
#[inline]
pub fn release(arena: &mut Bump) {
    if arena.allocated_bytes() > LARGE_BYTES {
        *arena = Bump::new();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moved_end_equals_a_copied_one() {
        let bytes: Vec<u8> = (0..40).collect();
        for before in [0, 1, 7, 8, 30] {
            for start in [0, 1, 7, 8, 24, 39] {
                let (mut out, mut from) = (vec![0xff; before], bytes.clone());
                move_end(&mut out, &mut from, start, 8);
                assert_eq!(out, [&vec![0xff; before], &bytes[start..]].concat());
                assert_eq!(from, bytes[..start]);
            }
        }
    }

    #[test]
    fn a_large_range_with_more_behind_it_stays() {
        let (mut out, mut from) = (Vec::new(), vec![7; LARGE_BYTES + 1]);
        append(&mut out, &mut from, 0..LARGE_BYTES);
        assert_eq!((out.len(), from.len()), (LARGE_BYTES, LARGE_BYTES + 1));
        append(&mut out, &mut from, 1..LARGE_BYTES + 1);
        assert_eq!((out.len(), from.len()), (2 * LARGE_BYTES, 1));
        append(&mut out, &mut from, LARGE_BYTES + 1..LARGE_BYTES + 1);
        assert_eq!(out.len(), 2 * LARGE_BYTES);
    }
}
