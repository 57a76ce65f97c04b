//! What must hold in every history. A broken promise is a panic.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use super::destination::{Place, Received};
use super::events::{ROW_PREFIX, RowId, SECRET, Table, Transaction, column_name};
use super::options::{Options, Output};
use super::server::{Flavor, Server};
use super::topology::{Topology, source_of};
use super::world::World;
use super::zookeeper_tree::paths;
use crate::state::encoding::Stored;
use crate::state::{Gap, Progress};
use towpath_core::model::Position;

/// Each row is under the column names that it was written with, and a hidden value is absent. Returns the rows.
pub fn check_content(world: &World, value: &[u8], hides: bool) -> Vec<RowId> {
    let has = |text: &str| memmem::find(value, text.as_bytes()).is_some();
    let row_at = |start: usize| {
        let mut parts = value[start + ROW_PREFIX.len()..].split(|byte| b".#".contains(byte));
        let mut number = || str::from_utf8(parts.next()?).ok()?.parse().ok();
        Some(RowId {
            source: number()?,
            transaction: number()?,
            index: number()?,
        })
    };
    let rows = Vec::from_iter(memmem::find_iter(value, ROW_PREFIX).filter_map(row_at));
    assert!(!hides || !has(SECRET), "{rows:?} shows a hidden value");
    for row in &rows {
        let transaction = world.transaction_of(*row);
        let named_by = match transaction.table() {
            Table::Orders => transaction.named_by,
            Table::Carts => 0,
            Table::Scratch => panic!("{row:?} is not followed"),
        };
        assert!(
            hides || world.happened.evidence_lost || has(&column_name(named_by)),
            "{row:?} has wrong column names"
        );
    }
    rows
}

/// A sink's transaction holds whole source transactions.
pub fn check_whole(world: &World, records: &[Received]) {
    let rows = BTreeSet::from_iter(records.iter().flat_map(|record| record.rows.clone()));
    for row in &rows {
        let mut all = world.transaction_of(*row).rows();
        assert!(
            all.all(|it| rows.contains(&it)),
            "{row:?} is committed without the rest"
        );
    }
}

/// A jump needs proof, or a person. It is called for each checkpoint that becomes durable.
pub fn check_saved(world: &mut World, progress: &Progress) {
    for source in &mut world.sources {
        let Some(own) = source.part_of(progress) else {
            continue;
        };
        source.began_after.get_or_insert(source.newest());
        // The checkpoint of another destination may stay behind.
        if source.has_unseen_damage && !world.happened.new_destination {
            let primary = &source.servers[source.primary];
            let is_here = |it: &Server| {
                it.is_up
                    && it.facts().identity == own.source.server
                    && it.applied == primary.applied
            };
            source.has_unseen_damage = !source.servers.iter().any(|it| {
                is_here(it) && it.has_file_of(&own.cursor) && it.end() == own.cursor.position
            });
        }
    }
    (world.saved_merges).extend(progress.merge.is_some().then(|| progress.clone()));
    for gap in progress.gaps.iter() {
        let is_given_up =
            |it: &Topology| it.is_given_up && gap.source.as_deref() == Some(it.name());
        // The gaps of a single source get its name when it becomes one of a merge.
        let gap = Gap {
            source: None,
            ..gap.clone()
        };
        if !world.gaps.contains(&gap) {
            let happened = world.happened;
            let is_allowed = happened.log_lost
                || happened.new_destination
                || world.is_setting_position
                || world.sources.iter().any(is_given_up)
                || happened.careless_start
                || happened.deleted_domain && happened.divergence;
            assert!(is_allowed, "a jump over a log that is still there: {gap:?}");
            world.gaps.push(gap);
        }
    }
}

/// Only the session that has loaded ZooKeeper's checkpoint last moves it, and its catalog is whole.
pub fn check_head(world: &mut World, writer: i64, stored: Option<Stored>) {
    let tree = &mut world.zookeeper;
    let is_new_writer = std::mem::replace(&mut tree.writer, writer) != writer;
    let Some(Stored {
        progress, catalog, ..
    }) = stored
    else {
        return;
    };
    let is_whole = catalog
        .iter()
        .all(|id| tree.nodes.contains_key(&paths().chunk(id)));
    assert!(is_whole, "a chunk of the catalog is missing");
    if tree.checkpoint.replace(progress.clone()).as_ref() != Some(&progress) {
        assert!(
            !is_new_writer,
            "a former leader moves the checkpoint to {}",
            progress.cursor.position
        );
        check_saved(world, &progress);
    }
}

pub fn check_outcome(world: &World, options: &Options, saved: Option<&Progress>) {
    // Only a directory that owns its position can tell that the new state has passed over it.
    let is_overtaken = world.happened.careless_start && world.happened.new_destination;
    if !world.happened.evidence_lost && !is_overtaken {
        let saved = saved.expect("a saved checkpoint");
        for source in &world.sources {
            let is_read =
                options.sources().contains(&source.number) && !saved.has_retired(source.name());
            check_nothing_is_lost(world, source, is_read, &options.output, saved);
        }
    }
    // A new state knows only the clock, and numbers that have just been raised are ahead of it.
    if !world.happened.careless_start {
        check_numbers(world, "header", |record| record.numbers);
        check_numbers(world, "commit_ts", |record| record.commit_ts);
    }
    check_order(world);
    check_no_repeats(world);
}

/// Whether the gap is in this source's log, and holds this transaction.
fn covers(world: &World, gap: &Gap, source: &Topology, id: usize) -> bool {
    // A gap that names no source is in the merged stream, or in the log of a single source.
    let is_before = |position: &Position, wanted: bool| {
        let is_in_log = |it: &Position| {
            source
                .applied_before(it)
                .any(|before| before.contains(&id) == wanted)
        };
        let mut merges = world
            .saved_merges
            .iter()
            .filter(|it| it.cursor.position == *position)
            .peekable();
        match (&gap.source, merges.peek()) {
            (Some(name), _) => **name == *source.name() && is_in_log(position),
            (None, Some(_)) => merges.any(|it| {
                source
                    .part_of(it)
                    .map_or(!wanted, |own| is_in_log(&own.cursor.position))
            }),
            (None, None) if source.number == 0 => is_in_log(position),
            (None, None) => !wanted,
        }
    };
    let has_no_end = gap.cause.contains("all after this position is unread");
    is_before(&gap.from, false) && (has_no_end || is_before(&gap.to, true))
}

/// Each row that the source still holds has arrived, or the state has a gap or a skip for it.
fn check_nothing_is_lost(
    world: &World,
    source: &Topology,
    is_read: bool,
    output: &Output,
    saved: &Progress,
) {
    let happened = world.happened;
    let rows =
        || (world.destinations.rows_in(output.place)).filter(|row| row.source == source.number);
    let arrived = BTreeSet::from_iter(rows());
    // A new destination is not owed what came before its first row.
    let first = rows().next().map_or(usize::MAX, |row| row.transaction);
    let began_after = (happened.new_destination.then_some(first))
        .max(source.began_after)
        .unwrap_or(0);
    let owed_if_retired = source
        .owed_if_retired
        .as_deref()
        .filter(|_| source.began_after.is_some());
    let is_owed =
        |id| id > began_after && (is_read || owed_if_retired.is_some_and(|it| it.contains(&id)));
    let is_followed = |transaction: &Transaction| match transaction.table() {
        Table::Orders => true,
        Table::Carts => output.follows_carts && !happened.new_filter,
        Table::Scratch => false,
    };
    for &id in &source.servers[source.primary].applied {
        let transaction = source.transaction(id);
        let mut skips = (saved.skips.latest.iter())
            .filter(|it| it.source.as_deref().map_or(0, source_of) == source.number);
        assert!(
            !is_owed(id)
                || !is_followed(transaction)
                || transaction.rows().all(|row| arrived.contains(&row))
                || skips.any(|skip| transaction.starts.contains(&skip.position))
                || saved.gaps.iter().any(|gap| covers(world, gap, source, id)),
            "transaction {}.{id} is lost, and no gap or skip says so: {:?}",
            source.number,
            saved.gaps
        );
    }
}

/// A number names one change, and a consumer that drops numbers which do not rise drops only repeats.
fn check_numbers<N: Ord + Copy>(world: &World, what: &str, number_of: fn(&Received) -> Option<N>) {
    let (mut named, mut highest, mut kept) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
    for record in &world.destinations.received {
        let (place @ Place::Kafka { .. }, Some(number)) = (record.place, number_of(record)) else {
            // A consumer keeps what Canal has sent, which has no numbers.
            let rows = record.rows.iter().filter(|_| record.numbers.is_none());
            kept.extend(rows.map(|row| (record.place, *row)));
            continue;
        };
        let earlier = *named.entry((place, number)).or_insert(record);
        assert!(
            earlier.rows == record.rows,
            "the {what} is used twice: {earlier}; {record}"
        );
        let highest = highest.entry((place, record.partition)).or_insert(None);
        if Some(number) > *highest {
            *highest = Some(number);
            kept.extend(record.rows.iter().map(|row| (place, *row)));
        }
        let is_kept = record.rows.iter().all(|row| kept.contains(&(place, *row)));
        assert!(
            is_kept,
            "a consumer drops a new row by its {what}: {record}"
        );
    }
}

pub fn may_have_gone_back(world: &World) -> bool {
    let happened = world.happened;
    happened.position_set
        || happened.log_lost
        || happened.new_destination
        || happened.careless_start
        || happened.evidence_lost
        || happened.deleted_domain && happened.divergence
}

/// Apart from repeats, each partition has the rows of one source in the order of their commits.
fn check_order(world: &World) {
    if may_have_gone_back(world) || world.happened.new_output {
        return;
    }
    let (mut seen, mut newest) = (BTreeSet::new(), BTreeMap::new());
    for record in &world.destinations.received {
        for row in record.rows.iter().filter(|row| seen.insert(**row)) {
            let earlier = newest.insert((record.partition, row.source), row);
            assert!(
                earlier < Some(row) || world.sources[row.source].may_rewind(),
                "{row:?} comes after {earlier:?}"
            );
        }
    }
}

/// Exactly-once delivery and the MySQL sink send no row twice.
fn check_no_repeats(world: &World) {
    let rewinds = |row: &RowId| {
        world.sources[row.source].flavor() == Flavor::MySqlWithoutGtids
            && world.happened.new_delivery_mode
    };
    if may_have_gone_back(world) {
        return;
    }
    let mut seen = BTreeSet::new();
    for record in world
        .destinations
        .received
        .iter()
        .filter(|it| it.is_transactional)
    {
        let is_new = record
            .rows
            .iter()
            .all(|row| seen.insert(*row) || rewinds(row));
        assert!(is_new, "a row is committed twice: {record}");
    }
}
