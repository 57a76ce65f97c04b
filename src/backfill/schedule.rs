//! Decides which table is copied next, and updates the queue for DDL.

use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};

use super::query::describe_key;
use super::repairs;
use crate::state::{Backfill, Repair, TableCopy};
use towpath_core::model::{StatementKind, TableName, Target};
use towpath_core::route::Filter;
use towpath_core::schema::Catalog;

const MAX_VACATED_NAMES: usize = 100;
/// One pass over the catalog finds this many of the next tables.
const NAMES_PER_PASS: usize = 1000;

pub fn oldest_repair(state_directory: &Path) -> io::Result<Option<Repair>> {
    Ok(repairs::oldest(state_directory)?.map(|file| Repair { file, offset: 0 }))
}

/// Remembers the next followed tables in name order, for as long as the catalog stays the same.
#[derive(Default)]
pub struct Sweep {
    catalog: Weak<Catalog>,
    /// The name that `names` follow.
    start: Option<TableName>,
    names: Vec<TableName>,
}

impl Sweep {
    /// Takes the next table from the queue, or else the next in name order if all tables were requested.
    pub fn next_table(
        &mut self,
        backfill: &mut Backfill,
        catalog: &Arc<Catalog>,
        filter: &Filter,
    ) -> Option<TableCopy> {
        if !backfill.queue.is_empty() {
            let next = Arc::make_mut(&mut backfill.queue).remove(0);
            return Some(TableCopy::new(next));
        }
        let mut found = None;
        while found.is_none()
            && let Some(done) = backfill.sweep_after.take()
            && let Some((next, rest)) = self.after(&done, catalog, filter, 2).split_first()
        {
            backfill.sweep_after = rest.first().map(|_| next.clone());
            found = (!backfill.sweep_except.contains(next)).then(|| TableCopy::new(next.clone()));
        }
        let done = backfill.sweep_after.as_ref();
        Arc::make_mut(&mut backfill.sweep_except).retain(|it| done.is_some_and(|done| it > done));
        found
    }

    /// The tables that the next calls of `next_table` would take, up to `count`.
    pub fn upcoming<'a>(
        &'a mut self,
        backfill: &'a Backfill,
        catalog: &Arc<Catalog>,
        filter: &Filter,
        count: usize,
    ) -> impl Iterator<Item = &'a TableName> + use<'a> {
        let swept = match &backfill.sweep_after {
            Some(done) => self.after(done, catalog, filter, count),
            None => &[],
        };
        let swept = swept.iter().filter(|it| backfill.is_in_sweep(it));
        backfill.queue.iter().chain(swept).take(count)
    }

    /// At least `count` names, if there are so many.
    fn after(
        &mut self,
        done: &TableName,
        catalog: &Arc<Catalog>,
        filter: &Filter,
        count: usize,
    ) -> &[TableName] {
        let passed = self.names.partition_point(|it| it <= done);
        if self.catalog.as_ptr() == Arc::as_ptr(catalog)
            && self.start.as_ref().is_some_and(|it| it <= done)
            && (self.names.len() < NAMES_PER_PASS || passed + count <= NAMES_PER_PASS)
        {
            return &self.names[passed..];
        }
        let is_later = |name: &(&str, &str)| *name > (&done.database, &done.table);
        let mut later = Vec::from_iter(catalog.names().filter(is_later));
        later.sort_unstable();
        let names = later.iter().map(|name| TableName::new(name.0, name.1));
        let followed = names.filter(|name| filter.follows(name));
        *self = Self {
            catalog: Arc::downgrade(catalog),
            start: Some(done.clone()),
            names: followed.take(NAMES_PER_PASS).collect(),
        };
        &self.names
    }
}

/// Takes from `live` the definitions that waiting tables lack, so that the server's catalog is not read for each.
pub fn define_waiting(
    catalog: &mut Arc<Catalog>,
    live: &Catalog,
    backfill: &Backfill,
    filter: &Filter,
) {
    let lacks_definition = |name: &TableName| {
        let is_unknown = catalog.has(name) && !catalog.is_known(name);
        is_unknown && backfill.is_requested(name) && filter.follows(name)
    };
    for table in Vec::from_iter(live.tables_where(lacks_definition).cloned()) {
        Arc::make_mut(catalog).insert(table);
    }
}

/// Whether a statement cannot affect a copy. Applications repeat such statements at each start. If a database is
/// replaced, its tables leave the catalog, and the copy notices that.
pub fn is_harmless(kind: StatementKind, target: &Target) -> bool {
    match (kind, &target.before, &target.after) {
        (StatementKind::CreateDatabase | StatementKind::AlterDatabase, ..) => true,
        (StatementKind::CreateTable, Some(before), Some(after)) => Arc::ptr_eq(before, after),
        _ => false,
    }
}

/// Whether a statement about `target` may have changed this table.
pub fn concerns(target: &Target, table: &TableName) -> bool {
    let is_its_database = target.name.table.is_empty() && target.name.database == table.database;
    target.name == *table || target.renamed_from.as_ref() == Some(table) || is_its_database
}

/// Moves a copy to its table's new name. Restarts the copy if another table takes the name or the key changes.
pub fn follow_ddl(backfill: &mut Backfill, kind: StatementKind, target: &Target) {
    follow_names(backfill, kind, target);
    let Some(current) = &mut backfill.current else {
        return;
    };
    let keeps_key = (target.after.as_ref()).is_some_and(|table| describe_key(table) == current.key);
    let is_replaced = kind == StatementKind::CreateTable && !target.keeps_definition();
    if concerns(target, &current.table)
        && (!keeps_key || is_replaced || target.renamed_from.is_some())
    {
        *current = TableCopy::new(current.table.clone());
    }
}

/// Remembers names that lost their table, because a cut-over can take two statements.
fn follow_names(backfill: &mut Backfill, kind: StatementKind, target: &Target) {
    let (name, old) = (&target.name, target.renamed_from.as_ref());
    let dropped = (kind == StatementKind::DropTable).then_some(name);
    let leaving = old.or(dropped).filter(|it| backfill.is_requested(it));
    let arrives = old.is_some() || kind == StatementKind::CreateTable;
    let refills = arrives && backfill.vacated.contains(name);
    if refills {
        Arc::make_mut(&mut backfill.vacated).retain(|it| it != name);
    }
    if old.is_some() {
        // The copy keeps its condition, unless one of the two names was to be copied whole.
        let requests = leaving.into_iter().chain(refills.then_some(name));
        let conditions = Vec::from_iter(requests.map(|it| backfill.condition(it).cloned()));
        match conditions.first() {
            Some(Some(sql)) if !conditions.contains(&None) => {
                backfill.request_rows(name, sql.clone());
            }
            Some(_) => backfill.request(name),
            None => {}
        }
    }
    if let Some(leaving) = leaving {
        let vacated = Arc::make_mut(&mut backfill.vacated);
        vacated.drain(..vacated.len().saturating_sub(MAX_VACATED_NAMES - 1));
        vacated.push(leaving.clone());
    }
    if refills || leaving.is_some() {
        backfill.forget_unused_conditions();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use towpath_core::format::testing::orders;
    use towpath_core::model::Table;

    fn name(number: usize) -> TableName {
        TableName::new("d", format!("t{number:04}"))
    }

    /// Tables without a definition, of which those with odd numbers are followed. All are requested.
    fn start(tables: usize) -> (Arc<Catalog>, Filter, Backfill) {
        let (mut catalog, mut backfill) = (Catalog::new(0), Backfill::default());
        (0..tables).for_each(|number| catalog.mark_unknown(&name(number), ""));
        backfill.request_all();
        let filter = Filter::new(&[".*[13579]".into()], &[]).unwrap();
        (catalog.into(), filter, backfill)
    }

    #[test]
    fn a_sweep_takes_each_table_once_and_foresees_the_next() {
        let tables = 5 * NAMES_PER_PASS;
        let ((mut catalog, filter, mut backfill), mut sweep) = (start(tables), Sweep::default());
        for end in [tables + 2, tables + 4] {
            let expected = Vec::from_iter((1..end).step_by(2).map(name));
            for (done, next) in expected.iter().enumerate() {
                if done == expected.len() - 9 {
                    Arc::make_mut(&mut catalog).mark_unknown(&name(end - 1), "");
                }
                let upcoming = sweep.upcoming(&backfill, &catalog, &filter, 5);
                assert!(upcoming.eq(expected[done..].iter().take(5)));
                let copy = sweep.next_table(&mut backfill, &catalog, &filter);
                assert_eq!(copy.unwrap().table, *next);
            }
            assert!(!backfill.is_copying());
            backfill.request_all();
        }
    }

    #[test]
    fn a_sweep_leaves_out_cancelled_tables_and_then_forgets_them() {
        let ((catalog, filter, mut backfill), mut sweep) = (start(10), Sweep::default());
        for number in [1, 5, 9] {
            backfill.cancel_table(&name(number));
        }
        assert!(!backfill.is_requested(&name(5)) && backfill.is_restricted());
        backfill.request(&name(9));
        let copies = std::iter::from_fn(|| sweep.next_table(&mut backfill, &catalog, &filter));
        assert_eq!(
            Vec::from_iter(copies.map(|it| it.table)),
            [9, 3, 7].map(name)
        );
        assert!(!backfill.is_copying() && !backfill.is_restricted());
    }

    #[test]
    fn one_read_of_the_catalog_defines_all_waiting_tables() {
        let ((mut catalog, filter, mut backfill), mut live) = (start(6), Catalog::new(0));
        for name in (0..8).map(name) {
            live.insert(Arc::new(Table {
                name,
                ..Table::clone(&orders())
            }));
        }
        backfill.sweep_after = Some(name(1));
        define_waiting(&mut catalog, &live, &backfill, &filter);
        let defined = Vec::from_iter(catalog.tables().map(|it| it.name.clone()));
        assert_eq!(defined, [3, 5].map(name));
    }
}
