//! A look at the target that takes no lock and writes nothing.

use std::sync::Arc;

use super::link::{Link, lock_name};
use super::references::References;
use super::table::TargetTable;
use super::{Result, TargetError, TargetSettings};
use towpath_core::model::{Table, TableName};

#[derive(Default)]
pub struct TargetProbe {
    /// Whether an instance holds the pipeline's lock.
    pub is_taken: bool,
    pub missing: Vec<TableName>,
    /// What the first change to a table would stop with.
    pub unfit: Vec<TargetError>,
}

/// Blocks.
pub fn probe(
    settings: &TargetSettings,
    pipeline: &str,
    tables: &[Arc<Table>],
) -> Result<TargetProbe> {
    let mut link = Link::open(Arc::new(settings.clone()))?;
    let lock = lock_name(settings, pipeline);
    let holder = link.value(&format!("SELECT IS_USED_LOCK('{lock}')"))?;
    let mut probe = TargetProbe {
        is_taken: !holder.is_empty(),
        ..TargetProbe::default()
    };
    for table in tables {
        // The check of the rules reports a clash of names.
        let table = &settings
            .logical
            .definition(table)
            .unwrap_or_else(|_| table.clone());
        if let Err(error) = settings.refuse_taken_name(&table.name) {
            probe.unfit.push(error);
            continue;
        }
        match TargetTable::describe(&mut link, table, &References::default()) {
            Ok(Some(_)) => {}
            Ok(None) => probe.missing.push(settings.name(&table.name)),
            Err(error @ TargetError::Table { .. }) => probe.unfit.push(error),
            Err(error) => return Err(error),
        }
        // Or each table would stay locked against DDL until the end.
        link.query("ROLLBACK")?;
    }
    probe.missing.sort();
    probe.missing.dedup();
    Ok(probe)
}
