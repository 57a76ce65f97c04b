//! Keeps a process with many pipelines small. Their queues and buffers are sized for one that has the machine to itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Up to this many pipelines keep the full sizes.
const FULL_SIZE_PIPELINES: usize = 8;
/// Smaller buffers would cost much speed, and save little beside a pipeline's threads and connections.
const MAX_DIVISOR: usize = 16;
/// mimalloc keeps freed memory for a second, and meanwhile gives it to threads that use little of it and never return it.
/// Above this many pipelines, that wastes more than the saved page faults are worth.
const KEEPS_FREED_PIPELINES: usize = 32;

static DIVISOR: AtomicUsize = AtomicUsize::new(1);

/// Call this before pipelines start. The sizes never grow again, because a queue that exists could not take more.
pub fn divide_among(pipelines: usize) {
    let divisor = pipelines.div_ceil(FULL_SIZE_PIPELINES);
    DIVISOR.fetch_max(divisor.clamp(1, MAX_DIVISOR), Relaxed);
    if pipelines > KEEPS_FREED_PIPELINES {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    }
}

/// For a pipeline's thread that has gone idle. mimalloc would keep that thread's free pages until it allocates again.
pub fn release_unused() {
    if DIVISOR.load(Relaxed) > 1 {
        mimalloc::collect(true);
    }
}

/// The size of a queue or buffer that has `full` bytes in a process with few pipelines.
#[inline]
pub fn share(full: usize) -> usize {
    full / DIVISOR.load(Relaxed)
}
