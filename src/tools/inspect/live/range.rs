//! Chooses the files of the server's log that can hold the selected transactions.

use std::rc::Rc;

use super::file::RemoteFile;
use super::server::Server;
use crate::source::position::{file_created, gtids_before, last_file_where};
use crate::source::{self, Source};
use crate::tools::inspect::bounds::{Bound, Bounds};
use crate::tools::inspect::error::{InspectError, Result};
use crate::tools::inspect::inputs::Input;
use towpath_core::model::{GtidSet, LogFile, Position};

/// They end where the log ends now.
pub fn inputs(server: &Rc<Server>, bounds: &Bounds) -> Result<Vec<Input>> {
    let (end, logs) = server.ask(async |source| {
        Ok((
            source.server.log_end().await?.position,
            source.server.logs().await?,
        ))
    })?;
    let mut files = Vec::from_iter(logs.ends.into_iter().map(|it| it.file));
    files.retain(|file| *file <= end.file);
    refuse_misfits(bounds, &logs.first, &end)?;
    let first = server.ask(async |source| first_file(source, &files, bounds).await)?;
    if let Some(file) = files.get(first) {
        tracing::info!("reading {} from {file} on", server.address());
    }
    let input = |name: &LogFile| {
        let length = (*name == end.file).then_some(end.offset);
        let (server, file) = (server.clone(), name.clone());
        Input::remote(name.clone(), length, move || {
            Box::new(RemoteFile::new(server.clone(), file.clone()))
        })
    };
    Ok(files[first..].iter().map(input).collect())
}

fn refuse_misfits(bounds: &Bounds, oldest: &LogFile, end: &Position) -> Result<()> {
    for (flag, bound) in [("--from", &bounds.from), ("--until", &bounds.until)] {
        let why = match bound {
            Some(Bound::Offset(_)) => "a server has many files, so write FILE:OFFSET".into(),
            Some(Bound::Position(position)) if position.file < *oldest => {
                format!(
                    "the server has purged {}; choose a later position",
                    position.file
                )
            }
            Some(Bound::Position(position))
                if position.partial_cmp(end).is_none() || flag == "--from" && position > end =>
            {
                format!("{position} is not in the server's log; correct the position")
            }
            _ => continue,
        };
        let range = format!("The log runs from {} to {end}", oldest.start());
        return Err(InspectError::Usage(format!("{flag}: {why}. {range}")));
    }
    Ok(())
}

async fn first_file(
    source: &Source<'_>,
    files: &[LogFile],
    bounds: &Bounds,
) -> source::Result<usize> {
    // MariaDB's sequence numbers can go back, so they do not show which file has a transaction.
    let has_ordered_gtids = !source.facts().version.is_mariadb();
    let is_early_enough = async |file: &LogFile| -> source::Result<bool> {
        Ok(match &bounds.from {
            Some(Bound::Position(position)) => *file <= position.file,
            Some(Bound::Time(time)) => {
                i64::from(file_created(source, file).await?) < time.as_second()
            }
            Some(Bound::Gtids(skipped)) if has_ordered_gtids => {
                gtids_before(source, file).await?.is_subset(skipped)
            }
            None if has_ordered_gtids && !bounds.gtids.is_empty() => {
                let earlier = gtids_before(source, file).await?;
                let comes_later = |set: &GtidSet| set.without(&earlier) == *set;
                bounds.gtids.iter().all(comes_later)
            }
            _ => false,
        })
    };
    let low = last_file_where(files, is_early_enough).await?;
    if let (Some(Bound::Time(time)), Some(oldest), 0) = (&bounds.from, files.first(), low)
        && i64::from(file_created(source, oldest).await?) > time.as_second()
    {
        tracing::warn!("the server's log begins after that time, with {oldest}");
    }
    Ok(low)
}
