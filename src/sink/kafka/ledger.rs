//! The checkpoint rule: publish a checkpoint only when every record before it is acknowledged.
//!
//! Records are counted in numbered epochs, each closed by a checkpoint. Partitions acknowledge in any order, so the
//! ledger moves only across an unbroken run of acknowledged epochs. A record that failed is never counted.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::state::{Acknowledged, Checkpoint};

const MAX_CHECKPOINTS: usize = 32;

struct Epoch<C> {
    number: usize,
    delivered: usize,
    /// Known once the epoch is closed.
    sent: Option<usize>,
    checkpoint: Option<C>,
}

/// The epochs that are not fully delivered, in order. So there are no more of them than records in the producer's queue.
struct Epochs<C> {
    checkpoints: usize,
    list: VecDeque<Epoch<C>>,
}

impl<C> Epochs<C> {
    fn new() -> Self {
        Self {
            checkpoints: 0,
            list: VecDeque::new(),
        }
    }

    /// Only the open epoch can be missing, and it is the last.
    fn index(&mut self, number: usize) -> usize {
        let index = self.list.partition_point(|epoch| epoch.number < number);
        if index == self.list.len() {
            self.list.push_back(Epoch {
                number,
                delivered: 0,
                sent: None,
                checkpoint: None,
            });
        }
        index
    }

    /// Returns the checkpoint that is now acknowledged, if there is one.
    fn deliver(&mut self, number: usize) -> Option<C> {
        let index = self.index(number);
        self.list[index].delivered += 1;
        self.remove_if_delivered(index)
    }

    /// Returns the checkpoint that is now acknowledged, if there is one.
    fn close(&mut self, number: usize, sent: usize, checkpoint: Option<C>) -> Option<C> {
        let index = self.index(number);
        // While the broker is down, checkpoints must not pile up: each can hold a catalog of its own.
        if checkpoint.is_some() && self.checkpoints >= MAX_CHECKPOINTS {
            self.replace_checkpoint(index.saturating_sub(1), None);
        }
        self.replace_checkpoint(index, checkpoint);
        self.list[index].sent = Some(sent);
        self.remove_if_delivered(index)
    }

    fn replace_checkpoint(&mut self, index: usize, new: Option<C>) -> Option<C> {
        self.checkpoints += usize::from(new.is_some());
        let old = std::mem::replace(&mut self.list[index].checkpoint, new);
        self.checkpoints -= usize::from(old.is_some());
        old
    }

    /// The checkpoint of a delivered epoch is safe as soon as the one before it is, so it takes that one's place.
    fn remove_if_delivered(&mut self, index: usize) -> Option<C> {
        if self.list[index].sent != Some(self.list[index].delivered) {
            return None;
        }
        let checkpoint = self.replace_checkpoint(index, None);
        self.list.remove(index);
        if index == 0 || checkpoint.is_none() {
            return checkpoint;
        }
        self.replace_checkpoint(index - 1, checkpoint);
        None
    }
}

pub struct Ledger {
    epochs: Mutex<Epochs<Box<Checkpoint>>>,
    pub acknowledged: Acknowledged,
}

impl Ledger {
    pub fn new(acknowledged: Acknowledged) -> Self {
        Self {
            epochs: Mutex::new(Epochs::new()),
            acknowledged,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Epochs<Box<Checkpoint>>> {
        self.epochs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn delivered(&self, epoch: usize) {
        let mut epochs = self.lock();
        self.publish(epochs.deliver(epoch));
    }

    pub fn close(&self, epoch: usize, sent: usize, checkpoint: Option<Checkpoint>) {
        let mut epochs = self.lock();
        self.publish(epochs.close(epoch, sent, checkpoint.map(Box::new)));
    }

    /// Call this under the lock, so that checkpoints are published in order.
    fn publish(&self, checkpoint: Option<Box<Checkpoint>>) {
        if let Some(checkpoint) = checkpoint {
            self.acknowledged.publish(*checkpoint);
        }
    }

    /// Whether every closed epoch is acknowledged.
    pub fn is_acknowledged(&self) -> bool {
        self.lock().list.is_empty()
    }

    /// The oldest epoch that is closed and waits for a record.
    pub fn oldest_waiting(&self) -> Option<usize> {
        let epochs = self.lock();
        let oldest = epochs.list.front()?;
        oldest.sent.map(|_| oldest.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checkpoint_stops_at_the_first_unacknowledged_record() {
        let mut epochs = Epochs::new();
        for (number, checkpoint) in [41, 42, 43].into_iter().enumerate() {
            assert_eq!(epochs.close(number, 1, Some(checkpoint)), None);
        }
        assert_eq!(epochs.close(3, 0, Some(44)), None);
        assert_eq!(epochs.deliver(2), None);
        assert_eq!(epochs.deliver(0), Some(41));
        assert_eq!(epochs.deliver(1), Some(44));
    }

    #[test]
    fn an_epoch_that_is_still_open_is_never_acknowledged() {
        let mut epochs = Epochs::new();
        assert_eq!(epochs.deliver(0), None);
        assert_eq!(epochs.close(0, 2, Some(1)), None);
        assert_eq!(epochs.deliver(0), Some(1));
    }

    #[test]
    fn a_long_outage_keeps_few_checkpoints_and_the_newest() {
        let mut epochs = Epochs::new();
        for number in 0..1000 {
            assert_eq!(epochs.close(number, 1, Some(number)), None);
        }
        let kept = epochs.list.iter().filter(|it| it.checkpoint.is_some());
        assert_eq!(kept.count(), MAX_CHECKPOINTS);
        let newest = (0..1000).filter_map(|number| epochs.deliver(number)).max();
        assert_eq!((newest, epochs.checkpoints), (Some(999), 0));
    }

    #[test]
    fn behind_one_stuck_record_nothing_piles_up() {
        let mut epochs = Epochs::new();
        epochs.close(0, 1, Some(0));
        for number in 1..10_000 {
            // Every other epoch is idle, and the rest go to a partition that works.
            assert_eq!(epochs.close(number, number % 2, Some(number)), None);
            if number % 2 == 1 {
                assert_eq!(epochs.deliver(number), None);
            }
            assert_eq!(epochs.list.len(), 1);
        }
        assert_eq!(epochs.deliver(0), Some(9999));
    }

    #[test]
    fn in_any_order_of_deliveries_no_checkpoint_passes_a_record() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut epochs, mut waiting) = (Epochs::new(), Vec::new());
            let (mut open, mut sent, mut published) = (0, 0, None);
            while open < 100 || !waiting.is_empty() {
                let acknowledged = match rng.u8(..3) {
                    0 if open < 100 => {
                        waiting.push(open);
                        sent += 1;
                        None
                    }
                    1 if open < 100 => {
                        open += 1;
                        epochs.close(open - 1, std::mem::take(&mut sent), Some(open - 1))
                    }
                    _ if waiting.is_empty() || rng.u64(..4) < seed % 4 => None,
                    _ => epochs.deliver(waiting.swap_remove(rng.usize(..waiting.len()))),
                };
                if let Some(checkpoint) = acknowledged {
                    assert!(waiting.iter().all(|epoch| *epoch > checkpoint), "{seed}");
                    assert!(published.replace(checkpoint) < acknowledged, "{seed}");
                }
            }
            assert_eq!((published, epochs.list.len()), (Some(99), 0), "{seed}");
        }
    }
}
