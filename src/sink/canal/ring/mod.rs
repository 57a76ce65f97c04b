//! The entries that a client has not acknowledged, with the checkpoints between them. No I/O and no clock.
//!
//! Items leave only at the front, and a checkpoint is published when it leaves. An entry leaves when the batch that
//! held it is acknowledged, or that passed over it because of the client's filter. Batches are acknowledged oldest first,
//! and a rollback goes back to the front. So a published checkpoint has no entry before it that the client still needs.

mod batch;
mod item;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

pub use self::item::{Entry, Item};
use super::filter::ClientFilter;
use super::refusal::Refusal;
use super::settings::Batching;
use crate::monitor::ClientStatus;
use crate::state::{Acknowledged, Checkpoint, Subscription};
use towpath_core::schema::Catalog;

/// What each change adds to a catalog that shares the rest with its predecessor.
const CATALOG_BYTES_A_CHANGE: usize = 4 << 10;

/// Its entries stay in the ring, so a client that is slow to read them holds no memory.
pub struct Batch {
    pub id: i64,
    /// For `Ring::bytes_of`.
    pub entries: Vec<u64>,
    pub bytes: usize,
}

struct OpenBatch {
    id: i64,
    /// The number of the first item after it.
    end: u64,
}

/// It outlasts the terms of a pipeline, so that no batch id is used twice in one process.
pub struct Ring {
    pub batching: Batching,
    /// `None` while the pipeline does not lead.
    acknowledged: Option<Acknowledged>,
    /// The last checkpoint that has left since `open`.
    published: Option<Checkpoint>,
    /// Each with its weight.
    items: VecDeque<(Item, usize)>,
    weight: usize,
    newest_catalog: Option<Arc<Catalog>>,
    /// The number of the first item. Items are numbered in the order of their coming.
    front: u64,
    /// The number of the first item that no open batch has reached.
    unread: u64,
    open: VecDeque<OpenBatch>,
    next_id: i64,
    /// Batches that were taken back without the client's knowledge. Its ack for one is no error, and moves nothing.
    void: Range<i64>,
    subscription: Option<Arc<Subscription>>,
    filter: ClientFilter,
    /// Set while the pipeline waits for acks, and so adds nothing. A client must then not wait for a fuller batch.
    pub is_waited_for: bool,
    /// Counts how often the reading has gone back to the front.
    pub rewinds: u64,
}

impl Ring {
    pub fn new(batching: Batching) -> Self {
        Self {
            batching,
            acknowledged: None,
            published: None,
            items: VecDeque::new(),
            weight: 0,
            newest_catalog: None,
            front: 0,
            unread: 0,
            open: VecDeque::new(),
            next_id: 1,
            void: 0..0,
            subscription: None,
            filter: ClientFilter::default(),
            is_waited_for: false,
            rewinds: 0,
        }
    }

    /// Begins anew, for a stream that starts at a checkpoint with this subscription.
    pub fn open(&mut self, acknowledged: Acknowledged, saved: Option<Arc<Subscription>>) {
        // While the ring is open, its own subscription is the newer one.
        if !self.is_open() {
            let filter = saved.as_ref().map_or("", |it| &it.filter);
            self.filter = ClientFilter::new(filter).unwrap_or_else(|refusal| {
                tracing::warn!(
                    "the client gets every followed table until it subscribes again, as {refusal}"
                );
                ClientFilter::default()
            });
            self.subscription = saved;
        }
        self.close();
        self.acknowledged = Some(acknowledged);
    }

    /// Drops all that is not acknowledged.
    pub fn close(&mut self) {
        self.front += self.items.len() as u64;
        (self.items, self.weight, self.is_waited_for) = Default::default();
        (self.acknowledged, self.published) = (None, None);
        self.rewind_unasked();
    }

    pub fn is_open(&self) -> bool {
        self.acknowledged.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.weight >= self.batching.buffer_bytes
    }

    pub fn push(&mut self, item: Item) {
        let mut weight = item.weight();
        if let Item::Checkpoint(checkpoint) = &item {
            let catalog = &checkpoint.catalog;
            if let Some(earlier) = self.newest_catalog.replace(catalog.clone())
                && !Arc::ptr_eq(&earlier, catalog)
            {
                weight += CATALOG_BYTES_A_CHANGE * catalog.records_changed_since(&earlier).len();
            }
            // Checkpoints must not pile up while only other tables change.
            if let Some((last @ Item::Checkpoint(_), _)) = self.items.back_mut() {
                *last = item;
                return;
            }
        }
        self.items.push_back((item, weight));
        self.weight += weight;
        self.release();
    }

    /// An empty filter keeps the earlier one.
    pub fn subscribe(
        &mut self,
        client_id: i16,
        text: String,
        filter: ClientFilter,
    ) -> Result<(), Refusal> {
        match self.admit(client_id) {
            Ok(()) if text.is_empty() => return Ok(()),
            Ok(()) | Err(Refusal::NotSubscribed(_)) => {}
            Err(refusal) => return Err(refusal),
        }
        self.filter = filter;
        self.set_subscription(Some(Subscription {
            client_id,
            filter: text,
        }));
        Ok(())
    }

    /// Canal also forgets the position. We keep it, so the next client misses nothing.
    pub fn unsubscribe(&mut self, client_id: i16) {
        if self.admit(client_id).is_ok() {
            self.rewind();
            self.filter = ClientFilter::default();
            self.set_subscription(None);
        }
    }

    /// `None` if there is no entry for the client, or if `wants_full` is set and more entries may join the batch.
    pub fn get(
        &mut self,
        client_id: i16,
        size: u64,
        wants_full: bool,
    ) -> Result<Option<Batch>, Refusal> {
        self.admit(client_id)?;
        let unread = self.items.range((self.unread - self.front) as usize..);
        let items = unread.map(|(item, _)| item);
        let found = batch::select(items, self.unread, size, &self.batching, &mut self.filter);
        if found.entries.is_empty() {
            self.unread = found.end;
            (self.open.back_mut().into_iter()).for_each(|newest| newest.end = found.end);
            self.release();
            return Ok(None);
        }
        if wants_full && !found.is_full && !self.is_waited_for {
            return Ok(None);
        }
        let id = self.next_id;
        (self.next_id, self.unread) = (id + 1, found.end);
        self.open.push_back(OpenBatch { id, end: found.end });
        Ok(Some(Batch {
            id,
            entries: found.entries,
            bytes: found.bytes,
        }))
    }

    /// `None` if the entry has left the ring.
    pub fn bytes_of(&self, number: u64) -> Option<&Bytes> {
        match self
            .items
            .get(usize::try_from(number.checked_sub(self.front)?).ok()?)?
        {
            (Item::Entry(entry), _) => Some(&entry.bytes),
            (Item::Checkpoint(_), _) => None,
        }
    }

    pub fn ack(&mut self, client_id: i16, id: i64) -> Result<(), Refusal> {
        self.admit(client_id)?;
        if let Some(batch) = self.take_oldest(id)? {
            self.release_before(batch.end);
        }
        Ok(())
    }

    /// Id 0 stands for every open batch.
    pub fn roll_back(&mut self, client_id: i16, id: i64) -> Result<(), Refusal> {
        // Clients do this before they subscribe, and read no answer.
        if self.admit(client_id).is_err() {
            return Ok(());
        }
        if id == 0 {
            self.rewind();
        } else if self.take_oldest(id)?.is_some() {
            self.rewind_unasked();
        }
        Ok(())
    }

    pub fn status(&self) -> ClientStatus {
        ClientStatus {
            connections: 0,
            client_id: self.subscription.as_ref().map(|it| it.client_id),
            open_batches: self.open.len(),
            buffered_bytes: self.weight,
            buffer_full: self.is_full(),
            released: self.front,
        }
    }

    fn admit(&self, client_id: i16) -> Result<(), Refusal> {
        match &self.subscription {
            Some(it) if it.client_id == client_id => Ok(()),
            Some(other) => Err(Refusal::SecondClient(other.client_id)),
            None => Err(Refusal::NotSubscribed(client_id)),
        }
    }

    fn set_subscription(&mut self, subscription: Option<Subscription>) {
        self.subscription = subscription.map(Arc::new);
        if let Some(checkpoint) = self.published.take() {
            self.publish(checkpoint);
        }
    }

    /// `None` for a void batch.
    fn take_oldest(&mut self, id: i64) -> Result<Option<OpenBatch>, Refusal> {
        match self.open.front() {
            Some(oldest) if oldest.id == id => Ok(self.open.pop_front()),
            Some(oldest) if (oldest.id..self.next_id).contains(&id) => Err(Refusal::NotOldest {
                id,
                oldest: oldest.id,
            }),
            _ if self.void.contains(&id) => Ok(None),
            _ => Err(Refusal::UnknownBatch(id)),
        }
    }

    fn rewind(&mut self) {
        self.open.clear();
        (self.unread, self.rewinds) = (self.front, self.rewinds + 1);
    }

    fn rewind_unasked(&mut self) {
        if let Some(oldest) = self.open.front() {
            self.void = oldest.id..self.next_id;
        }
        self.rewind();
    }

    /// Lets go of what no ack is needed for.
    fn release(&mut self) {
        if self.open.is_empty() {
            self.release_before(self.unread);
        }
    }

    /// Also releases a checkpoint that follows directly.
    fn release_before(&mut self, end: u64) {
        let mut newest = None;
        while let Some((item, weight)) = (self.items)
            .pop_front_if(|(item, _)| self.front < end || matches!(item, Item::Checkpoint(_)))
        {
            (self.front, self.weight) = (self.front + 1, self.weight - weight);
            if let Item::Checkpoint(checkpoint) = item {
                newest = Some(checkpoint);
            }
        }
        self.unread = self.unread.max(self.front);
        if let Some(checkpoint) = newest {
            self.publish(*checkpoint);
        }
    }

    fn publish(&mut self, mut checkpoint: Checkpoint) {
        checkpoint
            .progress
            .subscription
            .clone_from(&self.subscription);
        if let Some(acknowledged) = &self.acknowledged {
            acknowledged.publish(checkpoint.clone());
        }
        self.published = Some(checkpoint);
    }
}
