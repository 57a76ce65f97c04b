//! Looks at single events of one file.

use crate::mysql::DumpStart;
use crate::source::{Result, Source, SourceError};
use towpath_core::binlog::{Event, Framer, earlier_gtids, kind};
use towpath_core::model::{FIRST_EVENT_OFFSET, GtidSet, LogFile, Position};

/// The GTIDs before a file. For MariaDB, the last of each domain.
pub async fn gtids_before(source: &Source<'_>, file: &LogFile) -> Result<GtidSet> {
    let position = file.start();
    let list = read_events(source, &position, |event| {
        let is_list = matches!(
            event.header.kind,
            kind::PREVIOUS_GTIDS | kind::MARIADB_GTID_LIST
        );
        is_list.then(|| earlier_gtids(event))
    });
    let list =
        (list.await?).ok_or_else(|| SourceError::interrupted("the server sent no GTID list"))?;
    list.map_err(|cause| SourceError::Damaged { position, cause })
}

pub async fn file_created(source: &Source<'_>, file: &LogFile) -> Result<u32> {
    let start = file.start();
    let created = read_events(source, &start, |event| {
        (event.header.kind == kind::FORMAT_DESCRIPTION).then_some(event.header.seconds)
    });
    created
        .await?
        .ok_or_else(|| SourceError::interrupted("the server sent no format description"))
}

/// Calls `look` for the events of one file, from `start` on, until it returns an answer.
pub async fn read_events<T>(
    source: &Source<'_>,
    start: &Position,
    mut look: impl FnMut(&Event<'_>) -> Option<T>,
) -> Result<Option<T>> {
    let offset = u32::try_from(start.offset).unwrap_or(FIRST_EVENT_OFFSET as u32);
    let mut dump = source
        .server
        .dump(DumpStart::Offset(&start.file, offset), None)
        .await?;
    let mut framer = Framer::new(start.clone(), source.facts().version);
    while *framer.file() == start.file {
        match dump.buffered()? {
            None => dump.fill().await?,
            Some([]) => break,
            Some(bytes) => {
                let event = framer.accept(bytes).map_err(|cause| SourceError::Damaged {
                    position: framer.position(),
                    cause,
                })?;
                if let Some(answer) = look(&event) {
                    return Ok(Some(answer));
                }
            }
        }
    }
    Ok(None)
}
