//! Tests the definitions of a schema file against the log, before any row is read under them.
//!
//! A row event has no names, and shows only a part of each type. So the file's tables are also taken through the log's DDL.
//! Each statement must fit, and must lead to the tables that the server has today. That proves all of a definition that
//! no statement has overwritten. Of the rest, the usual mistake is a file from after the statement. Such a file is the same
//! as the statement's result, and so it is doubted.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use towpath_core::binlog::{RowPlan, TableMap};
use towpath_core::model::{Column, ColumnKind, Position, StatementKind, Table, TableName, Target};
use towpath_core::schema::{Catalog, Ddl, Lookup};

/// What the log has shown about one definition from the file.
pub struct Trial {
    pub table: Arc<Table>,
    /// Whether rows were logged under it, or under a definition that was made from it.
    pub has_rows: bool,
    /// Why it is wrong.
    pub mismatch: Option<String>,
    /// Why it may be wrong.
    pub doubt: Option<String>,
    /// Whether a statement has overwritten a part of it after rows were logged.
    is_overwritten: bool,
}

/// The keys of its maps are folded names.
pub struct Rehearsal {
    catalog: Catalog,
    pub trials: BTreeMap<TableName, Trial>,
    /// For each table whose definition comes from the file: its name there.
    origins: HashMap<TableName, TableName>,
    /// The table maps that were tested since the last DDL.
    seen: HashSet<Arc<[u8]>>,
}

impl Rehearsal {
    /// `catalog` is the one at the start, and lacks the definitions of `tables`.
    pub fn new(mut catalog: Catalog, tables: Vec<Arc<Table>>) -> Self {
        let (mut trials, mut origins) = (BTreeMap::new(), HashMap::default());
        for table in tables {
            let name = catalog.fold(&table.name);
            catalog.insert(table.clone());
            origins.insert(name.clone(), name.clone());
            trials.insert(name, Trial::new(table));
        }
        Self {
            catalog,
            trials,
            origins,
            seen: HashSet::default(),
        }
    }

    /// Returns false if this table map needs no test.
    pub fn is_new(&mut self, map: &Arc<[u8]>) -> bool {
        self.seen.insert(map.clone())
    }

    pub fn rows(&mut self, map: &TableMap, position: &Position) {
        let origin = self.origins.get(&self.catalog.fold(&map.name));
        let Some(trial) = origin.and_then(|it| self.trials.get_mut(it)) else {
            return;
        };
        trial.has_rows = true;
        if let Some(table) = self.catalog.known(&map.name)
            && RowPlan::with_hidden_key(map, &table).is_none()
            && let Some(why) = misfit(map, &table, position)
        {
            trial.mismatch.get_or_insert(why);
        }
    }

    pub fn statement(&mut self, ddl: &Ddl, position: &Position) {
        self.seen.clear();
        let targets = self.catalog.apply(ddl);
        if targets.is_empty() && !ddl.is_understood() {
            let trials = self.trials.values_mut();
            trials.for_each(|trial| trial.lose(ddl, "", position));
        }
        for target in targets.iter().filter(|it| !it.is_skipped) {
            self.follow(ddl, target, position);
        }
        if matches!(
            ddl.kind(),
            StatementKind::DropDatabase | StatementKind::CreateDatabase
        ) {
            self.origins.retain(|name, _| self.catalog.has(name));
        }
    }

    fn follow(&mut self, ddl: &Ddl, target: &Target, position: &Position) {
        let name = self.catalog.fold(&target.name);
        let earlier = self.origins.remove(&name);
        let origin = match (&target.renamed_from, ddl.model()) {
            (Some(old), _) => self.origins.remove(&self.catalog.fold(old)),
            (_, Some(model)) => self.origins.get(&self.catalog.fold(model)).cloned(),
            _ if ddl.kind() == StatementKind::CreateTable => None,
            _ => earlier,
        };
        let origin = origin.filter(|_| self.catalog.has(&name));
        if let Some(trial) = origin.as_ref().and_then(|it| self.trials.get_mut(it)) {
            trial.is_overwritten |= trial.has_rows && ddl.overwrites_columns();
            if target.before.is_some()
                && target.after.is_none()
                && let Lookup::Unknown(why) = self.catalog.table(&name)
            {
                trial.lose(ddl, why, position);
            }
        }
        if let Some(trial) = self.trials.get_mut(&name) {
            trial.is_overwritten |= trial.has_rows && origin.as_ref() != Some(&name);
            if target.after.as_ref().is_some_and(|it| trial.may_copy(it)) {
                trial.doubt.get_or_insert(format!(
                    "the statement at {position} gives the table just these columns, so the file may be from after it"
                ));
            }
        }
        self.origins.extend(origin.map(|origin| (name, origin)));
    }

    /// The tables that are made from the file's definitions, by the names that they have now.
    pub fn descendants(&self) -> impl Iterator<Item = &TableName> {
        self.origins.keys()
    }

    /// Call this after the last DDL.
    pub fn compare_with_today(&mut self, live: &Catalog) {
        for (name, origin) in &self.origins {
            let both = self.catalog.known(name).zip(live.known(name));
            if let Some(why) = both.and_then(|(ours, today)| difference(&ours, &today))
                && let Some(trial) = self.trials.get_mut(origin)
            {
                trial.mismatch.get_or_insert(format!(
                    "the log's DDL does not lead from it to {name} as the server has it today ({why})"
                ));
            }
        }
        // The definition that replaced it may come from before the start, as a shadow table's does.
        for (name, trial) in &mut self.trials {
            if live.known(name).is_some_and(|today| trial.may_copy(&today)) {
                let why = "the table was replaced later, and the file has today's columns";
                trial.doubt.get_or_insert(why.into());
            }
        }
    }
}

impl Trial {
    pub fn new(table: Arc<Table>) -> Self {
        Self {
            table,
            has_rows: false,
            mismatch: None,
            doubt: None,
            is_overwritten: false,
        }
    }

    /// Whether the file may show this later definition, in place of the one that the rows were logged under.
    fn may_copy(&self, later: &Table) -> bool {
        self.is_overwritten && difference(&self.table, later).is_none()
    }

    /// For a statement after which the definition is unknown.
    fn lose(&mut self, ddl: &Ddl, why: &str, position: &Position) {
        if ddl.is_understood() {
            (self.mismatch).get_or_insert(format!("the DDL at {position} does not fit it ({why})"));
        } else if self.has_rows {
            self.doubt.get_or_insert(format!(
                "towpath cannot read the DDL at {position}, and so cannot compare the file with today's table"
            ));
        }
    }
}

/// Why the rows of this table map were not written under this definition.
pub fn misfit(map: &TableMap, table: &Arc<Table>, position: &Position) -> Option<String> {
    let why = match RowPlan::compile(map, Some(table)) {
        // With FULL metadata, the plan has the log's own definition.
        Ok(plan) => different_names(table, plan.table())?,
        Err(mismatch) => mismatch.to_string(),
    };
    Some(format!("the rows at {position} do not fit it ({why})"))
}

fn different_names(ours: &Table, theirs: &Table) -> Option<String> {
    let [ours, theirs] = [ours, theirs].map(|it| it.column_names().join(", "));
    (ours != theirs).then(|| format!("the file gives the columns {ours}, and there are {theirs}"))
}

/// The first difference that would change a row's names, values or key.
pub fn difference(ours: &Table, theirs: &Table) -> Option<String> {
    let describe = |column: &Column| match column.charset() {
        Some(charset) => format!("{} in {}", column.declared, charset.name()),
        None => column.declared.clone(),
    };
    let different_type = || {
        let mut pairs = ours.columns.iter().zip(&theirs.columns);
        let (a, b) = pairs.find(|(a, b)| !has_same_type(a, b))?;
        let (name, a, b) = (&a.name, describe(a), describe(b));
        Some(format!(
            "the file gives {name} the type {a}, and it has {b}"
        ))
    };
    let different_key = || {
        let differs = ours.primary_key() != theirs.primary_key();
        differs.then(|| "the file gives another primary key".into())
    };
    (different_names(ours, theirs).or_else(different_type)).or_else(different_key)
}

fn has_same_type(a: &Column, b: &Column) -> bool {
    use ColumnKind::*;
    // The server shows `?` for a character of four bytes.
    let labels = |it: &Column| it.labels.join(",").replace(|c: char| c > '\u{ffff}', "?");
    // A display width is no part of the values.
    let has_width = matches!(a.kind, TinyInt | SmallInt | MediumInt | Int | BigInt | Year);
    (a.kind, a.unsigned, a.scale, a.charset()) == (b.kind, b.unsigned, b.scale, b.charset())
        && (has_width || a.length == b.length)
        && labels(a) == labels(b)
}
