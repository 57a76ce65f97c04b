//! Finds the column names of rows: on the server if one is read, and else in the files. It logs a warning when it must guess, or cannot find them.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::live::{Server, ServerSchema};
use super::scan::Scanned;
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
    /// It is first asked at the first transaction that is shown, and then becomes `server_schema`.
    server: Option<Rc<Server>>,
    server_schema: Option<ServerSchema>,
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
            server: None,
            server_schema: None,
        }
    }

    pub(super) fn asking(self, server: Option<Rc<Server>>) -> Self {
        Self { server, ..self }
    }

    /// Call this before each transaction. Returns whether earlier plans are out of date.
    pub(super) fn enter(&mut self, logged: &Scanned) -> Result<bool> {
        if !logged.is_selected {
            return Ok(false);
        }
        let transaction = &logged.group.transaction;
        if let Some(schema) = &mut self.server_schema {
            schema.transaction.clone_from(transaction);
        } else if let Some(server) = self.server.take() {
            self.server_schema = Some(ServerSchema::starting_at(server, transaction)?);
        }
        self.apply_dump(logged.version)
    }

    /// The dump describes the tables at the first transaction that is shown. A definition from the files overrides it,
    /// unless that definition is in doubt. Returns true the first time, if there is a dump.
    fn apply_dump(&mut self, version: ServerVersion) -> Result<bool> {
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
        (self.server_schema.as_mut()).map_or(targets, |schema| schema.apply(ddl))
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

    /// Whether more is known of the table than the rows' own metadata says.
    pub fn defines(&self, name: &TableName) -> bool {
        self.catalog.is_known(name)
            || self
                .server_schema
                .as_ref()
                .is_some_and(|it| it.defines(name))
    }

    /// The inner error says why the columns have no names.
    pub fn named_plan(
        &mut self,
        map: &[u8],
        version: ServerVersion,
    ) -> Result<Result<Arc<RowPlan>, String>> {
        let of_server = self.server_schema.as_mut().map(|schema| schema.plan(map));
        let server_failure = match of_server.transpose()? {
            Some(Ok(plan)) => return Ok(Ok(plan)),
            failed => failed.and_then(Result::err),
        };
        let map = TableMap::parse(map, version.flavor)?;
        let (name, lookup) = (self.catalog.fold(&map.name), self.catalog.table(&map.name));
        let known = match lookup {
            Lookup::Known(known) => Some(known),
            Lookup::Unknown(_) | Lookup::Missing => None,
        };
        let mut plan = match (RowPlan::compile(&map, known), lookup) {
            (Ok(plan), _) => plan,
            (Err(mismatch), Lookup::Known(_)) => return Ok(Err(mismatch.to_string())),
            (Err(mismatch), Lookup::Missing) => {
                return Ok(Err(server_failure.unwrap_or_else(|| mismatch.to_string())));
            }
            (Err(_), Lookup::Unknown(why)) => return Ok(Err(server_failure.unwrap_or(why.into()))),
        };
        if map.has_names() {
            let table = self.catalog.with_lineage(plan.table().clone());
            plan.set_lineage(table.lineage.clone());
        } else {
            (self.from_dump.entry(name.clone())).and_modify(|is_used| *is_used = true);
            if let Some(doubt) = self.doubts.remove(&name) {
                tracing::warn!(
                    "the definition of {name} may be wrong: {doubt}; --schema gives it from a dump"
                );
            }
        }
        Ok(Ok(Arc::new(plan.for_server(version))))
    }

    /// Numbers the columns that have no names.
    pub fn plan(
        &mut self,
        map: &[u8],
        version: ServerVersion,
        position: &Position,
    ) -> Result<Arc<RowPlan>> {
        let why = match self.named_plan(map, version)? {
            Ok(plan) => return Ok(plan),
            Err(why) => why,
        };
        let map = TableMap::parse(map, version.flavor)?;
        let name = self.catalog.fold(&map.name);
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
        Ok(Arc::new(plan.for_server(version)))
    }
}
