//! Records the stream's changes to a table's rows since a read was requested.
//!
//! Text stays in its column's character set, because different keys can decode to the same text.

use bumpalo::Bump;
use foldhash::{HashMap, HashSet};

use towpath_core::binlog::Result;
use towpath_core::copied::{CopyPlan, PackedRow, Piece};
use towpath_core::model::{Change, Value, overlay};

pub const MAX_BYTES: usize = 16 << 20;
/// The memory that an entry needs in addition to its key and row.
const ENTRY_BYTES: usize = 96;

#[derive(Default)]
pub struct Window {
    /// The key columns. If there are none, any change invalidates the window.
    key: Vec<usize>,
    /// The last image for each key. `Absent` marks a column that no change has included. `None` means that the selected
    /// row must not be sent: it was deleted, or a partly logged row now has its key.
    images: HashMap<PackedRow, Option<PackedRow>>,
    bytes: usize,
    is_invalid: bool,
    has_arrivals: bool,
    deleted: u64,
}

/// All windows together have the budget of one. The read whose turn it is may use all of it, so the copy goes on.
pub fn share_budget<'a>(in_turn: Option<&Window>, ahead: impl Iterator<Item = &'a mut Window>) {
    let mut room = MAX_BYTES.saturating_sub(in_turn.map_or(0, |it| it.bytes));
    for window in ahead {
        match room.checked_sub(window.bytes) {
            Some(rest) => room = rest,
            None => window.invalidate(),
        }
    }
}

pub fn is_partial(row: &[Value<'_>]) -> bool {
    row.iter().any(Value::is_absent)
}

impl Window {
    pub fn new(key: Vec<usize>) -> Self {
        Self {
            key,
            ..Self::default()
        }
    }

    pub fn invalidate(&mut self) {
        self.is_invalid = true;
        (self.images, self.bytes) = (HashMap::default(), 0);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_invalid(&self) -> bool {
        self.is_invalid
    }

    /// Whether a row was inserted or got a new key.
    pub fn has_arrivals(&self) -> bool {
        self.has_arrivals
    }

    /// How many rows were deleted.
    pub fn deleted(&self) -> u64 {
        self.deleted
    }

    pub fn record(&mut self, change: Change<'_>) -> Result<()> {
        let first = change.images().0.unwrap_or(change.row());
        let lacks_key = self.key.iter().any(|at| first[*at] == Value::Absent);
        if self.is_invalid || self.key.is_empty() || lacks_key || self.bytes > MAX_BYTES {
            self.invalidate();
            return Ok(());
        }
        let key = PackedRow::key_of(first, &self.key);
        match change {
            Change::Insert { after } => self.arrive(key, after),
            Change::Delete { .. } => {
                self.deleted += 1;
                self.put(key, None);
            }
            Change::Update { before, after } => self.update(key, &overlay(before, after))?,
        }
        Ok(())
    }

    fn update(&mut self, old_key: PackedRow, after: &[Value<'_>]) -> Result<()> {
        let key = PackedRow::key_of(after, &self.key);
        if key != old_key {
            self.put(old_key, None);
            self.arrive(key, after);
            return Ok(());
        }
        match self.images.get(&key).filter(|_| is_partial(after)).cloned() {
            None => self.put(key, Some(after)),
            Some(None) => {}
            Some(Some(earlier)) => {
                let arena = Bump::new();
                self.put(key, Some(&overlay(earlier.values(&arena)?, after)));
            }
        }
        Ok(())
    }

    fn arrive(&mut self, key: PackedRow, row: &[Value<'_>]) {
        self.has_arrivals = true;
        self.put(key, (!is_partial(row)).then_some(row));
    }

    fn put(&mut self, key: PackedRow, image: Option<&[Value<'_>]>) {
        let image = image.map(|values| PackedRow::new(values.iter().copied()));
        let entry_bytes = ENTRY_BYTES + key.as_bytes().len();
        let weight = |image: &Option<PackedRow>| {
            entry_bytes + image.as_ref().map_or(0, |row| row.as_bytes().len())
        };
        self.bytes += weight(&image);
        self.bytes -= self.images.insert(key, image).as_ref().map_or(0, weight);
    }

    /// Updates the selected rows to their state at the stream's position.
    pub fn reconcile(&self, plan: &CopyPlan, selected: Piece) -> Result<Piece> {
        if self.images.is_empty() {
            return Ok(selected);
        }
        let (mut current, mut arena, plan) = (Piece::default(), Bump::new(), plan.as_stored());
        for entry in selected.entries() {
            arena.reset();
            match self.images.get(&plan.key(entry, &self.key, &arena)?) {
                None => current.push(entry),
                Some(None) => {}
                Some(Some(image)) => {
                    let row = overlay(plan.decode(entry, &arena)?.row(), image.values(&arena)?);
                    current.push_row(&PackedRow::new(row));
                }
            }
        }
        Ok(current)
    }

    /// Returns deletes for the `wanted` rows that were not selected and that the stream has not changed since. A row
    /// whose `topic_key` has changed is treated as a different row.
    pub fn deletes(
        &self,
        plan: &CopyPlan,
        selected: &[Piece],
        wanted: &[PackedRow],
        topic_key: &[usize],
    ) -> Result<Piece> {
        let (mut deletes, mut arena) = (Piece::default(), Bump::new());
        let (mut seen, identity) = (HashSet::default(), [&self.key, topic_key].concat());
        for entry in selected.iter().flat_map(Piece::entries) {
            arena.reset();
            seen.insert(plan.key(entry, &identity, &arena)?);
        }
        let mut changed = HashSet::default();
        for stored in self.images.keys() {
            arena.reset();
            let key = plan.decode_text(stored.values(&arena)?, self.key.iter().copied(), &arena)?;
            changed.insert(PackedRow::new(key.iter().copied()));
        }
        for row in wanted {
            arena.reset();
            let values = row.values(&arena)?;
            let is_changed = changed.contains(&PackedRow::key_of(values, &self.key));
            if !is_changed && seen.insert(PackedRow::key_of(values, &identity)) {
                deletes.push_delete(row);
            }
        }
        Ok(deletes)
    }
}

#[cfg(test)]
mod tests;
