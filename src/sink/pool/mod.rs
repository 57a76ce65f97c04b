//! Encodes one pipeline's batches side by side, on its sink's thread and on threads that the process shares.
//!
//! A pipeline has several lanes, each with an encoder that works through its batches in order. The lanes are read in
//! the order of the batches, so the records come out exactly as from one encoder.
//!
//! A thread takes a lane for one piece, and only if the lane has room for that piece. So a shared thread never waits for
//! a sink. And a sink encodes whatever no other thread has begun, so it never waits for another pipeline.

#[cfg(test)]
mod tests;
mod workers;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

use tracing::Span;

use super::encoder::{Encoded, Job, PIECE_BYTES};
use super::{Batch, Result, SinkError};
use towpath_core::format::{Encoder, Records, Sharing};
use workers::Workers;

/// Beyond this many, the one thread that reads the log cannot keep them busy.
const MAX_THREADS: usize = 8;
const BATCHES_A_LANE: usize = 2;
const PIECES_A_LANE: usize = 2;
/// A batch with a huge row is encoded before the next is taken.
const MAX_PENDING_BYTES: usize = 4 << 20;
/// Less than this is encoded sooner than another thread wakes on a busy machine.
const LIGHT_BYTES: usize = 32 << 10;

/// The sinks' threads encode too, so one core is left to them.
static WORKERS: LazyLock<Arc<Workers>> = LazyLock::new(|| Workers::new(encoder_threads() - 1));
/// Used buffers, so that their pages are not mapped anew for each piece. An idle pipeline holds none.
static SPARES: Mutex<Vec<Records>> = Mutex::new(Vec::new());

/// How many threads may encode for one pipeline at once.
pub fn encoder_threads() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| MAX_THREADS.min(cores.into()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Lane {
    /// Absent while a thread encodes with it, and after a failure.
    format: Option<Box<dyn Encoder>>,
    jobs: VecDeque<Job>,
    pieces: VecDeque<Encoded>,
    /// It follows the pieces.
    failure: Option<SinkError>,
    /// Whether the shared threads have a task for this lane.
    is_offered: bool,
}

impl Lane {
    fn is_ready(&self) -> bool {
        self.format.is_some() && !self.jobs.is_empty() && self.pieces.len() < PIECES_A_LANE
    }
}

type Lanes<'a> = MutexGuard<'a, Vec<Lane>>;

/// What the threads share of one pipeline.
struct Work {
    lanes: Mutex<Vec<Lane>>,
    has_piece: Condvar,
    /// The pipeline's, for the formats' log lines.
    span: Span,
}

impl Work {
    /// Encodes the lane's next piece if the lane is ready. The lock is released meanwhile.
    fn encode<'a>(&'a self, mut lanes: Lanes<'a>, index: usize) -> Lanes<'a> {
        let lane = &mut lanes[index];
        if !lane.is_ready() {
            return lanes;
        }
        let (Some(mut format), Some(job)) = (lane.format.take(), lane.jobs.pop_front()) else {
            return lanes;
        };
        drop(lanes);
        let mut piece = Encoded {
            records: lock(&SPARES).pop().unwrap_or_default(),
            ..Encoded::default()
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| job.encode(&mut *format, &mut piece)));
        let mut lanes = lock(&self.lanes);
        let lane = &mut lanes[index];
        match outcome {
            Ok(Ok(rest)) => {
                rest.into_iter().for_each(|job| lane.jobs.push_front(job));
                lane.pieces.push_back(piece);
                lane.format = Some(format);
            }
            Ok(Err(error)) => lane.failure = Some(error),
            Err(_) => lane.failure = Some(SinkError::EncoderPanic),
        }
        lanes
    }

    /// One step of a shared thread. Returns whether there is another.
    fn help(&self, index: usize) -> bool {
        let _entered = self.span.enter();
        let mut lanes = self.encode(lock(&self.lanes), index);
        let is_ready = lanes[index].is_ready();
        lanes[index].is_offered = is_ready;
        drop(lanes);
        self.has_piece.notify_one();
        is_ready
    }
}

pub struct Pool {
    work: Arc<Work>,
    /// Absent if the sink's thread is the only one to encode.
    workers: Option<Arc<Workers>>,
    lane_count: usize,
    sharing: Sharing,
    /// The lane and the weight of each batch that is not yet fully taken, oldest first.
    pending: VecDeque<(usize, usize)>,
    last_lane: usize,
    batches: u64,
}

impl Pool {
    /// With one thread or none, as in the simulator, only the caller encodes.
    pub fn start(
        build: impl Fn() -> Result<Box<dyn Encoder>>,
        threads: usize,
        sharing: Sharing,
    ) -> Result<Self> {
        let lane_count = match sharing {
            Sharing::None => 1,
            _ => threads.max(1),
        };
        let lane = |_| {
            Ok(Lane {
                format: Some(build()?),
                ..Lane::default()
            })
        };
        let work = Work {
            lanes: Mutex::new((0..lane_count).map(lane).collect::<Result<_>>()?),
            has_piece: Condvar::new(),
            span: Span::current(),
        };
        Ok(Self {
            work: Arc::new(work),
            workers: (threads > 1).then(|| WORKERS.clone()),
            lane_count,
            sharing,
            pending: VecDeque::new(),
            last_lane: 0,
            batches: 0,
        })
    }

    /// The batch may not be encoded until `take` is called.
    pub fn submit(&mut self, batch: Batch) {
        // Under light load one encoder does it all, and its caches stay warm.
        let follows_on = self.pending_bytes() < LIGHT_BYTES
            || batch.continues.is_some() && self.sharing != Sharing::ByEvent;
        if !follows_on {
            self.last_lane = (self.last_lane + 1) % self.lane_count;
        }
        self.batches += u64::from(!batch.items.is_empty());
        self.pending.push_back((self.last_lane, batch.weight()));
        let mut lanes = lock(&self.work.lanes);
        let job = Job::new(batch, self.batches, follows_on);
        lanes[self.last_lane].jobs.push_back(job);
        // The caller has nothing better to do than to encode a lone batch.
        if self.pending.len() > 1 {
            self.offer(lanes);
        }
    }

    fn pending_bytes(&self) -> usize {
        self.pending.iter().map(|(_, weight)| weight).sum()
    }

    pub fn is_full(&self) -> bool {
        self.pending.len() >= BATCHES_A_LANE * self.lane_count
            || self.pending_bytes() > crate::memory::share(MAX_PENDING_BYTES)
    }

    /// Asks the shared threads for help with the lanes that are ready, unless the load is light.
    fn offer(&self, mut lanes: Lanes<'_>) {
        let is_worth_it = self.pending_bytes() >= LIGHT_BYTES && lanes.iter().any(Lane::is_ready);
        let Some(workers) = self.workers.as_ref().filter(|_| is_worth_it) else {
            return;
        };
        for &(index, _) in &self.pending {
            if lanes[index].is_ready() && !std::mem::replace(&mut lanes[index].is_offered, true) {
                let work = Arc::downgrade(&self.work);
                workers.add(move || work.upgrade().is_some_and(|work| work.help(index)));
            }
        }
        drop(lanes);
        workers.wake();
    }

    /// Lends the next piece in order to `deliver`. Until that piece is there, it encodes what it can. Returns false if
    /// nothing is pending.
    pub fn take(&mut self, deliver: impl FnOnce(&mut Encoded) -> Result<()>) -> Result<bool> {
        let Some(&(oldest, _)) = self.pending.front() else {
            return Ok(false);
        };
        let mut lanes = lock(&self.work.lanes);
        let mut piece = loop {
            if let Some(piece) = lanes[oldest].pieces.pop_front() {
                break piece;
            }
            if let Some(error) = &mut lanes[oldest].failure {
                // The lane stays failed, so that a later call cannot wait for it.
                return Err(std::mem::replace(error, SinkError::EncoderPanic));
            }
            lanes = match self.pending.iter().find(|(it, _)| lanes[*it].is_ready()) {
                Some((index, _)) => self.work.encode(lanes, *index),
                None => (self.work.has_piece.wait(lanes)).unwrap_or_else(PoisonError::into_inner),
            };
        };
        if piece.ends_batch {
            self.pending.pop_front();
        }
        self.offer(lanes);
        deliver(&mut piece)?;
        keep_spare(piece.records);
        Ok(true)
    }
}

fn keep_spare(mut records: Records) {
    static MOST: LazyLock<usize> = LazyLock::new(|| (PIECES_A_LANE + 1) * encoder_threads());
    records.clear();
    let mut spares = lock(&SPARES);
    if records.bytes.capacity() <= 4 * PIECE_BYTES && spares.len() < *MOST {
        spares.push(records);
    }
}
