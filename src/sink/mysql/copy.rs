//! Makes a table on the target ready for a copy.

use std::sync::Arc;

use super::rows::Writer;
use super::script::Mode;
use super::shards::{ShardDdl, Sources};
use super::tables::{Destination, Tables};
use super::{Result, TargetError, objects};
use crate::sink::CopyStart;
use towpath_core::schema::{Outline, TableFacts};

const UNSUPPORTED_BY_ENGINE: u16 = 1031;

/// Nothing may be uncommitted.
pub fn start(
    start: &CopyStart,
    is_conditional: bool,
    source: &Option<Arc<str>>,
    sources: &mut Sources,
    tables: &mut Tables,
    writer: &mut Writer,
) -> Result<()> {
    let mut logical = sources.table(source.as_ref(), &start.table.name);
    if logical.shadow_of.is_some() {
        return Ok(());
    }
    logical.is_waiting = false;
    let (name, script) = (&logical.target, writer.flushed()?);
    script.set_mode(Mode::default());
    script.forget_statements();
    let link = script.drained()?;
    link.settings.refuse_taken_name(&logical.name)?;
    let facts = TableFacts::of(&start.create_table, link.version);
    if facts.is_merge {
        return Err(TargetError::Table {
            table: name.clone(),
            problem: "would be a MERGE table, whose copy would repeat the rows of its parts; leave it out with --exclude".into(),
        });
    }
    if facts.has_cascade() {
        tracing::warn!(
            "{name} has a foreign key that cascades; before MySQL 9.6 the log leaves cascades out, so the target can miss \
             one that happens before this table and its parents are copied"
        );
    }
    let catalog = &sources.catalog(source.as_deref());
    let mut create = || {
        // A table that no rule changes is created as its first shard is, with its foreign keys and partitions.
        if logical.name == logical.shard.name && logical.column.is_none() {
            objects::create_for_copy(link, catalog, start)?;
        }
        if logical.is_plain() {
            return Ok(());
        }
        let outline = &Outline::of_show_create(&start.create_table, link.version);
        let ddl = ShardDdl {
            logical: &logical,
            outline,
            catalog,
        };
        link.for_ddl(|link| {
            ShardDdl::set_session(link, true).and_then(|()| ddl.copy(link, &start.table))
        })
    };
    create().map_err(|error| match error {
        TargetError::ShardDefinitions { .. } | TargetError::ShardChange { .. } => error,
        _ => error.within(|cause| TargetError::Table {
            table: name.clone(),
            problem: format!("cannot be created: {cause}; create it by hand"),
        }),
    })?;
    tables.forget(&[&logical], facts.has_foreign_key);
    let (table, shard) = match tables.get(source, &start.table, sources, writer)? {
        Destination::Plain(table) if table.key.is_empty() => (table, None),
        Destination::Shard(it) if it.table.key.is_empty() => (it.table.clone(), Some(it)),
        Destination::Missing(name) => return Err(objects::missing_table(name)),
        _ => return Ok(()),
    };
    // Without a key, we cannot tell which existing rows the copy repeats. So only a whole copy can replace them.
    if is_conditional {
        tracing::warn!(
            "the rows of a copy with --where are not applied to {name}, which has no key; copy the whole table instead"
        );
        return Ok(());
    }
    let rows = match shard {
        Some(shard) => shard.rows_to_replace(writer.flushed()?.drained()?)?,
        None => None,
    };
    let rows = rows.map_or(String::new(), |it| format!(" WHERE {it}"));
    match (writer.flushed()?.drained()?).query(&format!("DELETE FROM {}{rows}", table.quoted)) {
        // The table is a sequence. An insert replaces its only row.
        Err(error) if error.has_code(&[UNSUPPORTED_BY_ENGINE]) => Ok(()),
        outcome => outcome.map(drop),
    }
}
