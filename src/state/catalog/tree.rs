//! Writes the nodes of a catalog's tree.

use std::io;
use std::sync::Arc;

use imbl::OrdMap;
use serde::Serialize;

use crate::state::encoding::{Chunk, split};
use towpath_core::schema::{Catalog, RecordKey};

/// A node is split when it has twice as much. Nodes are not joined, and one that becomes empty is removed.
const LEAF_BYTES: usize = 32 << 10;
const CHILDREN: usize = 32;

/// It has the records from its first key up to that of the next node on its level.
pub(super) struct Node {
    pub first: RecordKey,
    /// The chunks of its text. Only a very large record needs more than one.
    pub ids: Vec<String>,
    /// A leaf has none.
    pub children: Vec<Arc<Node>>,
}

/// How many times the nodes name each chunk.
pub(super) type Uses = OrdMap<String, u32>;

pub(super) struct Writer<'a> {
    pub catalog: &'a Catalog,
    /// What the store has already.
    pub stored: &'a Uses,
    pub uses: Uses,
    pub write: &'a mut dyn FnMut(Chunk) -> io::Result<()>,
    pub encoded_bytes: usize,
}

type Nodes = io::Result<Vec<Arc<Node>>>;

impl Writer<'_> {
    /// Returns the ids of the text's chunks.
    pub fn text(&mut self, value: &impl Serialize) -> io::Result<Vec<String>> {
        let (json, mut ids) = (serde_json::to_vec(value)?, Vec::new());
        self.encoded_bytes += json.len();
        for chunk in split(&json) {
            let uses = self.uses.entry(chunk.id.clone()).or_default();
            *uses += 1;
            ids.push(chunk.id.clone());
            if *uses == 1 && !self.stored.contains_key(&chunk.id) {
                (self.write)(chunk)?;
            }
        }
        Ok(ids)
    }

    /// The nodes that take the place of `node`. Its range is `from..to`, which has all the keys in `changed`.
    pub fn replace(
        &mut self,
        node: &Arc<Node>,
        (from, to): (&RecordKey, Option<&RecordKey>),
        mut changed: &[RecordKey],
    ) -> Nodes {
        if changed.is_empty() {
            return Ok(vec![node.clone()]);
        }
        for id in &node.ids {
            if let Some(uses @ 2..) = self.uses.remove(id) {
                self.uses.insert(id.clone(), uses - 1);
            }
        }
        if node.children.is_empty() {
            return self.leaves(from, to);
        }
        let mut children = Vec::new();
        for (at, child) in node.children.iter().enumerate() {
            let from = if at == 0 { from } else { &child.first };
            let to = node.children.get(at + 1).map(|next| &next.first).or(to);
            let inside;
            (inside, changed) = changed.split_at(changed.partition_point(|key| is_before(key, to)));
            children.extend(self.replace(child, (from, to), inside)?);
        }
        self.parents(children)
    }

    pub fn leaves(&mut self, from: &RecordKey, to: Option<&RecordKey>) -> Nodes {
        let catalog = self.catalog;
        let records = (catalog.records_from(from)).take_while(|it| is_before(&it.key(), to));
        let encoded = records.map(|record| {
            let json = serde_json::value::to_raw_value(&record)?;
            Ok((json.get().len(), (record.key(), json)))
        });
        in_groups(encoded, LEAF_BYTES, |records| {
            Ok(Node {
                first: records[0].0.clone(),
                ids: self.text(&Vec::from_iter(records.iter().map(|(_, json)| json)))?,
                children: Vec::new(),
            })
        })
    }

    pub fn parents(&mut self, children: Vec<Arc<Node>>) -> Nodes {
        let children = children.into_iter().map(|child| Ok((1, child)));
        in_groups(children, CHILDREN, |children| {
            Ok(Node {
                first: children[0].first.clone(),
                ids: self.text(&Vec::from_iter(children.iter().map(|it| &it.ids)))?,
                children,
            })
        })
    }
}

fn is_before(key: &RecordKey, end: Option<&RecordKey>) -> bool {
    end.is_none_or(|end| key < end)
}

/// Makes a node of each group of items, whose weights add up to `full`. The last group takes the rest too, so that a
/// node that has grown a little stays one.
fn in_groups<T>(
    items: impl Iterator<Item = io::Result<(usize, T)>>,
    full: usize,
    mut node: impl FnMut(Vec<T>) -> io::Result<Node>,
) -> Nodes {
    let (mut nodes, mut group, mut rest, mut weight) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for item in items {
        let (added, item) = item?;
        rest.push(item);
        weight += added;
        if weight >= full {
            if !group.is_empty() {
                nodes.push(node(group)?.into());
            }
            (group, weight) = (std::mem::take(&mut rest), 0);
        }
    }
    group.extend(rest);
    if !group.is_empty() {
        nodes.push(node(group)?.into());
    }
    Ok(nodes)
}
