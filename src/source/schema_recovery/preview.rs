//! For `check`: finds the rows at which a run would stop for want of a definition.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::definitions::{Definitions, Place, parse_map};
use super::live_catalog::LiveCatalog;
use super::schema_file::SchemaFile;
use crate::source::{Result, Source, SourceError};
use towpath_core::model::{Cursor, TableName};
use towpath_core::schema::Catalog;

/// Where a run gets its first definitions.
pub enum StartingSchema<'a> {
    Saved(Arc<Catalog>),
    Recovered(Option<&'a SchemaFile>),
}

/// The tables of those rows. It reads the log as a run does, up to its end.
pub async fn undefined_tables(
    source: &Source<'_>,
    from: &Cursor,
    schema: StartingSchema<'_>,
) -> Result<BTreeSet<TableName>> {
    let (live, from_file) = match schema {
        StartingSchema::Recovered(Some(file)) => file.definitions(source, from).await?,
        _ => (LiveCatalog::read(source, from).await?, Vec::new()),
    };
    let mut catalog = match schema {
        StartingSchema::Saved(catalog) => catalog,
        StartingSchema::Recovered(_) => Arc::new(live.starting_catalog()),
    };
    for table in from_file {
        Arc::make_mut(&mut catalog).insert(table);
    }
    let (mut undefined, mut cursor) = (BTreeSet::new(), from.clone());
    let end = live.end.clone();
    let mut definitions = Definitions::with_live(live);
    let mut stream = source.stream(&cursor, None).await?;
    while let Some(group) = stream.next_before(&mut cursor, &end).await? {
        for logged in &group.ddl {
            definitions.catalog_changed(&Arc::make_mut(&mut catalog).apply(&logged.ddl));
        }
        let place = Place {
            source,
            cursor: &cursor,
            transaction: &group.transaction,
        };
        for map in &group.table_maps {
            if definitions.cached(map).is_some()
                || undefined.contains(&parse_map(map, source, &group.transaction.start)?.name)
            {
                continue;
            }
            match definitions.compile(map, &mut catalog, place).await {
                Err(SourceError::UnknownTable { table, .. }) => _ = undefined.insert(table),
                other => _ = other?,
            }
        }
        stream.pass(&mut cursor, &group);
    }
    Ok(undefined)
}
