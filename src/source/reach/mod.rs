//! Decides whether changes that are logged as statements, and name no followed table, can still reach one.
//!
//! The log has no rows for what their triggers, views, functions and cascades did. There are two proofs that they did
//! nothing to a followed table. MySQL logs the databases that a statement opened, and those may have no followed table.
//! Or no path leads to one through the server's objects. The server shows only today's objects, so a path counts as known
//! only where no DDL has changed it since the statement.

mod search;
mod snapshot;

use foldhash::HashMap;

use self::snapshot::Snapshot;
use super::Result;
use super::schema_recovery::Place;
use towpath_core::model::TableName;
use towpath_core::route::{Filter, service_table_prefix};
use towpath_core::schema::Catalog;
use towpath_core::transaction::{Group, Hazard, OtherStatements};

/// Valid for one connection to one server.
#[derive(Default)]
pub struct Reach {
    snapshot: Option<Snapshot>,
    /// Whether a database has a followed table, by its folded name.
    followed_databases: HashMap<String, bool>,
}

impl Reach {
    /// Call this for each group, before `judge`.
    pub fn observe(&mut self, group: &Group) {
        if !(group.ddl.is_empty() && group.redefined.is_empty()) {
            self.followed_databases.clear();
            self.snapshot.take_if(|it| !it.includes(&group.transaction));
        }
    }

    /// Corrects the hazards that the assembler found from the statements' text alone.
    pub async fn judge(
        &mut self,
        statements: &OtherStatements,
        hazards: &mut Vec<Hazard>,
        catalog: &Catalog,
        place: Place<'_>,
    ) -> Result<()> {
        let filter = &place.source.options.filter;
        let mut finding = None;
        if !self.is_harmless_by_log(statements, catalog, filter) {
            let snapshot = match &mut self.snapshot {
                Some(snapshot) => snapshot,
                none => none.insert(Snapshot::read(place).await?),
            };
            finding = search::run(
                statements,
                snapshot,
                catalog,
                filter,
                &place.transaction.start,
            );
        }
        // A statement that names no table at all, such as SELECT f(), was logged because it changed one.
        let unnamed = Hazard::StatementDml(None);
        if !(matches!(finding, Some(Hazard::UnprovenStatement(_))) && hazards.contains(&unnamed)) {
            hazards.retain(|hazard| *hazard != unnamed);
            hazards.extend(finding);
        }
        Ok(())
    }

    fn is_harmless_by_log(
        &mut self,
        statements: &OtherStatements,
        catalog: &Catalog,
        filter: &Filter,
    ) -> bool {
        let footprint = &statements.footprint;
        let is_heartbeat = !(footprint.is_partial || footprint.writes.is_empty())
            && (footprint.writes.keys()).all(|table| service_table_prefix(table).is_some());
        let is_followed = |database: &String| {
            let key = catalog.fold(&TableName::new(database, "")).database;
            *self.followed_databases.entry(key).or_insert_with(|| {
                let lower = database.to_lowercase();
                let alike = catalog.databases().filter(|it| it.to_lowercase() == lower);
                let mut tables = alike.flat_map(|database| catalog.names_in(database, ""));
                filter.follows_database(database) || tables.any(|table| filter.follows(table))
            })
        };
        is_heartbeat || !statements.lacks_databases && !statements.databases.iter().any(is_followed)
    }
}
