//! Predicts what the settings would do with the existing tables, without reading their rows.

use std::sync::Arc;

use super::{FormatError, Output, OutputError, Preview, build_sharing};
use crate::model::{Operation, Table, TableName};
use crate::route::{
    Concern, Filter, Kind, RouteError, Topic, TopicRegistry, Warning, likely_mistake,
    with_likely_mistake,
};
use crate::schema::Catalog;

/// The followed tables that exist, but whose definition is not known.
fn unknown_tables(filter: &Filter, catalog: &Catalog) -> Vec<TableName> {
    let names = catalog.table_names();
    names
        .filter(|name| !catalog.is_known(name) && filter.follows(name))
        .collect()
}

impl Output {
    /// Whether a rule hides a table or column by a name that `catalog` does not have, or may not have.
    pub fn may_hide_later_names(&self, filter: &Filter, catalog: &Catalog) -> bool {
        let hides_nothing = || {
            let tables = catalog.tables_where(|name| filter.follows(name));
            let mut warnings = self.review(filter, tables).into_iter().flatten();
            warnings.any(|warning| warning.concern == Concern::HidesNothing)
        };
        self.routing.hides_data()
            && (!unknown_tables(filter, catalog).is_empty() || hides_nothing())
    }

    /// Checks the settings against the existing tables. Returns warnings, or the error that their rows would cause.
    pub fn review<'a>(
        &self,
        filter: &Filter,
        tables: impl Iterator<Item = &'a Arc<Table>>,
    ) -> Result<Vec<Warning>, OutputError> {
        self.review_with(filter, tables, &[])
    }

    /// Like `review`, at a place in the past. The catalog then has only the names of the tables that change later.
    /// In a merge, a rule has to fit only one source.
    pub fn review_catalog(
        &self,
        filter: &Filter,
        catalog: &Arc<Catalog>,
    ) -> Result<Vec<Warning>, OutputError> {
        let sources = || catalog.of_each_source().map(|(_, it)| it);
        let unknown = Vec::from_iter(sources().flat_map(|it| unknown_tables(filter, it)));
        let tables = sources().flat_map(|it| it.tables_where(|name| filter.follows(name)));
        self.review_with(filter, tables, &unknown)
    }

    fn review_with<'a>(
        &self,
        filter: &Filter,
        tables: impl Iterator<Item = &'a Arc<Table>>,
        unknown: &[TableName],
    ) -> Result<Vec<Warning>, OutputError> {
        let mut tables: Vec<_> = tables.filter(|table| filter.follows(&table.name)).collect();
        tables.sort_by_key(|table| &table.name);
        let mut strict = self.clone();
        strict.routing.tolerates_collisions = false;
        let mut router = strict.router()?;
        let mut warnings = Vec::new();
        for table in &tables {
            match router.route(table) {
                Err(
                    error @ (RouteError::Collision { .. } | RouteError::RenamedCollision { .. }),
                ) if self.routing.tolerates_collisions => {
                    warnings.push(Concern::Routing.warning(error.to_string()))
                }
                outcome => drop(outcome?),
            }
        }
        crate::route::refuse_exposure(&router, &tables)?;
        let names: Vec<_> = tables
            .iter()
            .map(|table| &table.name)
            .chain(unknown)
            .collect();
        let unmatched = filter.unmatched_includes(&names).into_iter();
        let unmatched = unmatched.map(|text| {
            let message = format!("the include pattern \"{text}\" matches no followed table");
            with_likely_mistake(message, text)
        });
        warnings.extend(unmatched.map(|text| Concern::Routing.warning(text)));
        warnings.extend(filter.patterns().1.iter().filter_map(|text| {
            let cause = likely_mistake(text)?;
            let message = format!("the exclude pattern \"{text}\" may leave out nothing; {cause}");
            Some(Concern::Routing.warning(message))
        }));
        warnings.extend(router.review(&tables, &names));
        warnings.extend(router.review_topic_options(&tables));
        if self.original_sql && self.routing.hides_data() {
            let text =
                "the original SQL is withheld, because a [[table]] rule hides columns or rows";
            warnings.push(Concern::Routing.warning(text.into()));
        }
        Ok(warnings)
    }

    /// The topics for the rows and DDL of these tables, and for the format's own records, sorted by name.
    pub fn topics(&self, tables: &[Arc<Table>]) -> Result<Vec<Arc<Topic>>, OutputError> {
        let of_format = TopicRegistry::default();
        build_sharing(self, &of_format)?;
        let (mut topics, mut router) = (of_format.all(), self.router()?);
        for table in tables {
            let route = router.route(table)?;
            for operation in [Operation::Insert, Operation::Update, Operation::Delete] {
                if route.operations.has(operation) && router.knows_topic(&table.name, operation) {
                    topics.push(route.topic(operation).clone());
                }
            }
            if self.kind.properties().routing.backfill_types.is_some() {
                topics.extend(route.backfill_topics.clone());
            }
            topics.extend(route.original_sql_topic.clone());
            if route.operations.has(Kind::TableDdl) || route.operations.has(Kind::Truncate) {
                topics.push(router.statement_topic(&table.name)?);
            }
            for name in [&table.name, &route.table.name] {
                let database = TableName::new(&name.database, "");
                if router.operations(&database).has(Kind::DatabaseDdl) {
                    topics.push(router.statement_topic(&database)?);
                }
            }
        }
        if tables.is_empty() {
            topics.push(router.statement_topic(&TableName::new("", ""))?);
        }
        topics.sort_by(|a, b| a.name.cmp(&b.name));
        topics.dedup();
        Ok(topics)
    }

    /// For each table, the schemas that its rows need in the registry, or the error that they would cause. Errors in the
    /// routing are left to `review`.
    pub fn previews(
        &self,
        tables: &[Arc<Table>],
    ) -> Vec<Result<(TableName, Preview), FormatError>> {
        let Ok(mut router) = self.router() else {
            return Vec::new();
        };
        let preview = |table: &Arc<Table>| {
            let route = router.route(table).ok()?;
            let preview = self.kind.format().preview(self, &router, &route);
            let named = preview.map(|it| (table.name.clone(), it));
            Some(named.map_err(|fault| fault.in_table(&table.name)))
        };
        tables.iter().filter_map(preview).collect()
    }

    /// The tables that would be published without a primary key.
    pub fn keyless<'a>(&self, tables: &'a [Arc<Table>]) -> Vec<&'a Arc<Table>> {
        let Ok(mut router) = self.router() else {
            return Vec::new();
        };
        let is_keyless = |table: &&Arc<Table>| {
            (router.route(table)).is_ok_and(|route| route.primary_key.is_empty())
        };
        tables.iter().filter(is_keyless).collect()
    }
}
