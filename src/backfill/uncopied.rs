//! Notices tables that become followed after `--backfill` has been acted on. Their earlier rows were never sent. A copy
//! can take days, so a person orders it.

use std::sync::Arc;

use crate::shell::shell_operands;
use crate::state::{Backfill, FilterPatterns, Uncopied};
use crate::wording::listed;
use towpath_core::model::shadow::{Role, Shadow};
use towpath_core::model::{Statement, StatementKind, TableName, Target};
use towpath_core::route::Filter;
use towpath_core::schema::{Catalog, Lookup};

/// Each commit rewrites the list.
const MAX_LISTED: usize = 100;

/// Call this at each start.
pub fn follow_filter(backfill: &mut Backfill, filter: &Filter, catalog: &Catalog) {
    if !backfill.was_asked_at_start {
        return;
    }
    let (include, exclude) = filter.patterns();
    let now = Arc::new(FilterPatterns { include, exclude });
    let earlier = backfill.filter.replace(now.clone()).filter(|it| *it != now);
    forget_gone(backfill, filter, catalog);
    if let Some(earlier) = earlier {
        let earlier = filter.with_patterns(&earlier.include, &earlier.exclude);
        let was_followed = |name: &TableName| earlier.as_ref().is_ok_and(|it| it.follows(name));
        let names = catalog.table_names();
        add(
            backfill,
            names
                .filter(|it| filter.follows(it) && !was_followed(it))
                .collect(),
        );
    }
}

/// `catalog` is the one after the statement.
pub fn follow_ddl(
    backfill: &mut Backfill,
    statement: &Statement,
    filter: &Filter,
    catalog: &Catalog,
) {
    if !backfill.was_asked_at_start {
        return;
    }
    let (earlier, mut arrived) = (backfill.uncopied.clone(), Vec::<TableName>::new());
    for target in &statement.targets {
        let (name, old) = (&target.name, target.renamed_from.as_ref());
        let lacks_rows = old.is_some_and(|old| {
            let is_outside = !filter.follows(old) && !is_cut_over(target, statement);
            let was_listed = earlier.tables.iter().any(|it| it == old || it == name);
            is_outside || was_listed || arrived.contains(old)
        });
        if old.is_some() || statement.kind == StatementKind::Truncate {
            let emptied = old.unwrap_or(name);
            Arc::make_mut(&mut backfill.uncopied)
                .tables
                .retain(|it| it != emptied);
            arrived.retain(|it| it != emptied);
        }
        // A table that takes a vacated name is copied anyway.
        let is_copied = backfill.vacated.contains(name) && backfill.condition(name).is_none();
        if lacks_rows && !is_copied {
            arrived.push(name.clone());
        }
    }
    forget_gone(backfill, filter, catalog);
    arrived.retain(|name| is_there(name, filter, catalog));
    add(backfill, arrived);
}

/// Whether an online schema change puts its copy in the place of the table, whose rows consumers already have.
fn is_cut_over(target: &Target, statement: &Statement) -> bool {
    let TableName { database, table } = &target.name;
    let is_its_copy = |old: &TableName| {
        let shadow = Shadow::parse(&old.table).filter(|it| it.role == Role::Rows);
        let mut originals = shadow.into_iter().flat_map(Shadow::originals);
        old.database == *database && originals.any(|it| it == table)
    };
    let mut leaving = statement
        .targets
        .iter()
        .filter_map(|it| it.renamed_from.as_ref());
    target.renamed_from.as_ref().is_some_and(is_its_copy) && leaving.any(|it| *it == target.name)
}

fn is_there(name: &TableName, filter: &Filter, catalog: &Catalog) -> bool {
    catalog.table(name) != Lookup::Missing && filter.follows(name)
}

fn forget_gone(backfill: &mut Backfill, filter: &Filter, catalog: &Catalog) {
    let tables = &mut Arc::make_mut(&mut backfill.uncopied).tables;
    tables.retain(|name| is_there(name, filter, catalog));
}

fn add(backfill: &mut Backfill, mut names: Vec<TableName>) {
    names.retain(|it| !backfill.is_incomplete(it) && !backfill.uncopied.tables.contains(it));
    for some in names.chunks(MAX_LISTED) {
        tracing::warn!("{}", describe(&listed(some), &shell_operands(some)));
    }
    let uncopied = Arc::make_mut(&mut backfill.uncopied);
    uncopied.tables.extend(names);
    uncopied.has_more |= uncopied.tables.len() > MAX_LISTED;
    uncopied.tables.truncate(MAX_LISTED);
}

/// For `status`.
pub fn warning(uncopied: &Uncopied) -> Option<String> {
    let tables = &uncopied.tables;
    match uncopied.has_more {
        true => Some(describe(&format!("over {MAX_LISTED} tables"), "--all")),
        false => (!tables.is_empty()).then(|| describe(&listed(tables), &shell_operands(tables))),
    }
}

fn describe(tables: &str, arguments: &str) -> String {
    format!(
        "{tables} became followed after the backfill began, so earlier rows have not been sent; to copy them, run \
         `towpath backfill {arguments}` with this pipeline's settings"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The state after one run with each of these includes.
    fn after_runs(tables: &[String], includes: &[&str]) -> Backfill {
        let mut catalog = Catalog::new(0);
        for table in tables {
            catalog.mark_unknown(&TableName::new("shop", table), "");
        }
        let mut backfill = Backfill {
            was_asked_at_start: true,
            ..Backfill::default()
        };
        for include in includes {
            let filter = Filter::new(&[include.to_string()], &[]).unwrap();
            follow_filter(&mut backfill, &filter, &catalog);
        }
        backfill
    }

    #[test]
    fn the_command_quotes_names_for_a_shell() {
        let backfill = after_runs(&["a".into(), "b; $(c)".into()], &[r"shop\.a", ".*"]);
        let message = warning(&backfill.uncopied).unwrap();
        assert!(
            message.contains("`towpath backfill 'shop.b; $(c)'`"),
            "{message}"
        );
    }

    #[test]
    fn a_table_is_listed_only_while_it_is_followed() {
        let tables = ["a".into(), "b".into()];
        let backfill = after_runs(&tables, &[r"shop\.a", r"shop\.b", r"shop\.a"]);
        assert_eq!(backfill.uncopied.tables, [TableName::new("shop", "a")]);
    }

    #[test]
    fn too_many_tables_stay_uncopied_until_all_are_requested() {
        let tables: Vec<_> = (0..=MAX_LISTED).map(|n| n.to_string()).collect();
        let mut backfill = after_runs(&tables, &["none", ".*"]);
        assert_eq!(backfill.uncopied.tables.len(), MAX_LISTED);
        for table in backfill.uncopied.tables.clone() {
            backfill.request(&table);
        }
        assert!(
            warning(&backfill.uncopied)
                .unwrap()
                .contains("backfill --all")
        );
        backfill.request_all();
        assert_eq!(warning(&backfill.uncopied), None);
    }
}
