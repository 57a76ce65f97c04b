//! What an operator should know about a change: where it has no effect, and what it leaves to be done.

use std::collections::BTreeSet;

use super::member::Member;
use crate::config::{self, Definition, Item, Key, keys};
use crate::state::{Checkpoint, Progress};
use crate::wording::listed;
use towpath_core::route::Filter;

/// `new` is going to replace the member's definition.
pub fn about(new: &Definition, member: &Member, changes: &[Item]) -> Vec<String> {
    let old = &member.definition;
    let overridden = new.snapshot.overridden_changes_since(&old.snapshot);
    let mut notes = Vec::from_iter(overridden.iter().map(|(label, by)| {
        format!(
            "the change to {label} has no effect, because {by} overrides it; restart the process without that"
        )
    }));
    if changes.is_empty() {
        return notes;
    }
    let saved = member.live.acknowledged.latest();
    for Item { label, key } in changes {
        let progress = saved.as_ref().map(|it| &it.progress);
        if let Some(why) = key.and_then(|key| why_without_effect(key, new, progress)) {
            notes.push(format!(
                "the change to {label} has no effect, because {why}"
            ));
        }
    }
    notes.extend(config::placeholders(&new.values));
    if let Some(saved) = saved {
        let (before, after) = (&old.settings.filter, &new.settings.filter);
        if let Some(tables) = only_followed_by(after, before, &saved) {
            notes.push(format!(
                "it now follows {tables}; `towpath backfill` copies the rows that are already there"
            ));
        }
        let dropped = only_followed_by(before, after, &saved);
        notes.extend(dropped.map(|tables| format!("it no longer follows {tables}")));
    }
    notes
}

fn why_without_effect(
    key: &Key,
    new: &Definition,
    saved: Option<&Progress>,
) -> Option<&'static str> {
    if !config::is_relevant(key, &new.values) {
        return Some("this pipeline's sink, format and store do not use it");
    }
    // A source that joins a merge has no position yet.
    let saved = saved.filter(|it| it.merge.is_none())?;
    if *key == keys::FROM.key && new.settings.from.is_some() {
        return Some("there is a saved position; `towpath position set` moves a stopped pipeline");
    }
    if *key == keys::SCHEMA.key && new.settings.schema_file.is_some() {
        return Some(
            "the definitions are saved; `towpath position set` takes the file for a stopped pipeline",
        );
    }
    (*key == keys::BACKFILL.key && saved.backfill.was_asked_at_start)
        .then_some("it acts only once; `towpath backfill` starts and cancels copies")
}

fn only_followed_by(one: &Filter, other: &Filter, saved: &Checkpoint) -> Option<String> {
    let names = saved
        .catalog
        .of_each_source()
        .flat_map(|(_, it)| it.table_names());
    let found = BTreeSet::from_iter(names.filter(|it| one.follows(it) && !other.follows(it)));
    (!found.is_empty()).then(|| listed(found))
}
