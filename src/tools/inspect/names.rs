//! Finds the column names of rows without a server. It logs a warning when it must guess, or cannot find them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{InspectError, Result};
use crate::schema_dump::{Defaults, Dump, assume_collation};
use towpath_core::binlog::{RowPlan, TableMap};
use towpath_core::model::{Collation, Position, ServerVersion, StatementKind, TableName, Target};
use towpath_core::schema::{Catalog, Ddl, Lookup};
use towpath_core::transaction::LoggedDdl;

pub struct Names {
    catalog: Catalog,
    dump: Option<Dump>,
    /// Tables that are still as the dump defined them, each with whether that definition has been used.
    from_dump: HashMap<TableName, bool>,
    /// What may be wrong with a definition, to be logged when it is first used.
    doubts: HashMap<TableName, String>,
    /// Databases whose CREATE DATABASE is in the files.
    created: HashSet<String>,
    /// Databases whose default collation is a guess.
    assumed: HashMap<String, Collation>,
    numbered: HashSet<TableName>,
}

impl Names {
    pub fn new(dump: Option<Dump>, lower_case_table_names: bool) -> Self {
        Self {
            catalog: Catalog::new(lower_case_table_names.into()),
            dump,
            from_dump: HashMap::default(),
            doubts: HashMap::default(),
            created: HashSet::default(),
            assumed: HashMap::default(),
            numbered: HashSet::default(),
        }
    }

    /// The dump describes the tables at the first transaction that is shown. A definition from the files overrides it,
    /// unless that definition is in doubt. Returns true the first time, if there is a dump.
    pub fn apply_dump(&mut self, version: ServerVersion) -> Result<bool> {
        let Some(dump) = self.dump.take() else {
            return Ok(false);
        };
        let dumped = dump.catalog(Defaults::without_server(version))?;
        for database in dumped.databases() {
            let is_guess = self.assumed.contains_key(database)
                || self.catalog.database_collation(database).is_none();
            if let Some(collation) = dumped.database_collation(database).filter(|_| is_guess) {
                self.assumed.remove(database);
                (self.catalog).set_database_collation(database, collation.clone());
            }
        }
        for table in dumped.tables() {
            let name = self.catalog.fold(&table.name);
            if self.doubts.remove(&name).is_some()
                || !matches!(self.catalog.table(&name), Lookup::Known(_))
            {
                self.catalog.insert(table.clone());
                self.from_dump.insert(name, false);
            }
        }
        Ok(true)
    }

    pub fn apply(&mut self, logged: &LoggedDdl) -> Vec<Target> {
        let ddl = &logged.ddl;
        if let Some(server) = ddl.server_collation() {
            for database in assume_collation(&mut self.catalog, ddl, server) {
                self.assumed.insert(database, server.clone());
            }
        }
        let targets = self.catalog.apply(ddl);
        for target in &targets {
            let name = self.catalog.fold(&target.name);
            let earlier =
                (target.renamed_from.as_ref()).map_or(name.clone(), |from| self.catalog.fold(from));
            self.numbered.remove(&name);
            let doubt = (self.doubts.remove(&earlier)).filter(|_| target.after.is_some());
            if let Some(doubt) = doubt.or_else(|| self.doubt(ddl, target)) {
                self.doubts.insert(name.clone(), doubt);
            }
            if ddl.kind() == StatementKind::CreateDatabase && !ddl.keeps_existing() {
                self.assumed.remove(&target.name.database);
                self.created.insert(name.database);
            } else if !target.keeps_definition() && self.from_dump.remove(&earlier) == Some(true) {
                tracing::warn!(
                    "{earlier} changes at {}; if the schema dump is from after that, the names of its earlier rows may be wrong",
                    logged.origin.start
                );
            }
        }
        targets
    }

    fn doubt(&self, ddl: &Ddl, target: &Target) -> Option<String> {
        let is_new = ddl.kind() == StatementKind::CreateTable && target.before.is_none();
        let table = target.after.as_ref().filter(|_| is_new)?;
        let database = &table.name.database;
        if ddl.may_have_done_nothing() && !self.created.contains(database) {
            let why = "its CREATE TABLE IF NOT EXISTS may have found another table there";
            return Some(why.into());
        }
        let assumed = self.assumed.get(database)?;
        let mut collations = table.columns.iter().flat_map(|column| &column.collation);
        collations.any(|collation| collation == assumed).then(|| {
            format!(
                "the files do not give its database's character set, so the server's is assumed, {}",
                assumed.charset.name()
            )
        })
    }

    pub fn plan(
        &mut self,
        map: &[u8],
        version: ServerVersion,
        position: &Position,
    ) -> Result<Arc<RowPlan>> {
        let map = TableMap::parse(map, version.flavor)?;
        let (name, lookup) = (self.catalog.fold(&map.name), self.catalog.table(&map.name));
        let known = match lookup {
            Lookup::Known(known) => Some(known),
            Lookup::Unknown(_) | Lookup::Missing => None,
        };
        let plan = match RowPlan::compile(&map, known) {
            Ok(mut plan) if map.has_names() => {
                plan.set_lineage(
                    self.catalog
                        .with_lineage(plan.table().clone())
                        .lineage
                        .clone(),
                );
                plan
            }
            Ok(plan) => {
                self.from_dump
                    .entry(name.clone())
                    .and_modify(|is_used| *is_used = true);
                if let Some(doubt) = self.doubts.remove(&name) {
                    tracing::warn!(
                        "the definition of {name} may be wrong: {doubt}; --schema gives it from a dump"
                    );
                }
                plan
            }
            Err(mismatch) => {
                let why = match lookup {
                    Lookup::Unknown(why) => why.to_owned(),
                    Lookup::Known(_) | Lookup::Missing => mismatch.to_string(),
                };
                let plan = RowPlan::numbered(&map).map_err(|mismatch| {
                    InspectError::Usage(format!(
                        "cannot read the rows of {name} at {position}: {mismatch}; give --schema, or leave it out with --exclude"
                    ))
                })?;
                if self.numbered.insert(name.clone()) {
                    tracing::warn!(
                        "the columns of {name} are numbered from {position} on, because {why}; give --schema a \
                         `mysqldump --no-data` of that time, or set binlog_row_metadata=FULL for new rows"
                    );
                }
                plan
            }
        };
        Ok(Arc::new(plan.for_server(version)))
    }
}
