//! Remembers where a buffer already has something that several records share.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// Few things are shared at one time, unless each row has its own.
const MAX_MEMOS: usize = 32;

#[derive(Debug, Default)]
pub struct Memos(Vec<(MemoId, Range<usize>)>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemoId(u64);

impl MemoId {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Memos {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline]
    pub fn get(&self, id: MemoId) -> Option<Range<usize>> {
        self.0.iter().find(|it| it.0 == id).map(|it| it.1.clone())
    }

    pub fn set(&mut self, id: MemoId, range: Range<usize>) {
        if self.0.len() == MAX_MEMOS {
            self.clear();
        }
        self.0.push((id, range));
    }
}
