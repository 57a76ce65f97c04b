//! Turns a start, as the user gives it, into a transaction boundary in one server's log.

use super::bounds::{self, Start};
use super::events::{file_created, read_events};
use super::mariadb;
use super::place::Place;
use crate::mysql::{LogEnd, LogListing};
use crate::source::{Result, Source, SourceError};
use towpath_core::binlog::is_opening;
use towpath_core::model::{Cursor, GtidSet, Position};
use towpath_core::transaction::Group;

pub enum Located {
    At(Cursor),
    /// The start is in a part of the log that the server has purged.
    Purged {
        from: Position,
        gtids: Option<GtidSet>,
    },
}

pub async fn locate(source: &Source<'_>, start: &Start) -> Result<Located> {
    let (logs, end) = (source.server.logs().await?, source.server.log_end().await?);
    let mut cursor = match start {
        Start::Latest => return Ok(Located::At(exact_end(source, end).await?)),
        Start::Earliest => search(source, Cursor::at(logs.first.start()), &end, |_| true).await?,
        Start::Position(position) if position.file < logs.first => {
            return Ok(Located::Purged {
                from: position.clone(),
                gtids: None,
            });
        }
        Start::Position(position) => at_position(source, position, &logs, &end).await?,
        Start::Gtids(gtids) => {
            if end.gtids.is_none() {
                return Err(SourceError::BadStart(
                    "the server has no GTIDs; turn gtid_mode on, or start at FILE:OFFSET".into(),
                ));
            }
            let bad_set = |why| Err(SourceError::BadStart(format!("{why}; correct the set")));
            let unknown = source.server.lacks(gtids).await?;
            if !unknown.is_empty() {
                return bad_set(format!("the server has not executed {unknown}"));
            }
            let place = match source.facts().version.is_mariadb() {
                true => mariadb::after(source, gtids, None, (&logs, &end)).await?,
                false => after_mysql_gtids(source, gtids, (&logs, &end)).await?,
            };
            match place {
                Place::At(cursor) => *cursor,
                Place::Purged(lost) => {
                    return Ok(Located::Purged {
                        from: logs.first.start(),
                        gtids: Some(lost),
                    });
                }
                Place::Unsafe(why) => return bad_set(format!("the server {why}")),
                Place::NotLogged(gtids) | Place::Reused(gtids) => {
                    return bad_set(format!("the server's log does not hold {gtids}"));
                }
            }
        }
        Start::Time(time) => at_time(source, bounds::micros(*time), &logs, &end).await?,
    };
    // Transactions restored from a backup are in no file, but a dump by GTID is refused without them.
    let is_mysql = !source.facts().version.is_mariadb();
    if let Some(gtids) = (cursor.gtids.as_mut()).filter(|_| is_mysql && end.gtids.is_some()) {
        gtids.extend(&source.server.purged_gtids(&logs.first).await?);
    }
    Ok(Located::At(cursor))
}

/// For the starts that cannot have been purged.
pub async fn locate_existing(source: &Source<'_>, start: &Start) -> Result<Cursor> {
    match locate(source, start).await? {
        Located::At(cursor) => Ok(cursor),
        Located::Purged { .. } => Err(SourceError::BadStart(
            "the server has purged that part of its log; choose a later start".into(),
        )),
    }
}

async fn latest(source: &Source<'_>, end: LogEnd) -> Result<Cursor> {
    let file_created = Some(file_created(source, &end.position.file).await?);
    Ok(Cursor {
        file_created,
        gtids: end.gtids,
        seconds: end.seconds,
        ..Cursor::at(end.position)
    })
}

/// A busy server's GTIDs lag behind its position. MySQL is read by them, but MariaDB by offset, so its must be exact.
async fn exact_end(source: &Source<'_>, end: LogEnd) -> Result<Cursor> {
    if source.facts().version.is_mariadb() && source.server.log_end().await?.gtids != end.gtids {
        match search(source, Cursor::at(end.position.file.start()), &end, |_| {
            false
        })
        .await
        {
            Err(damage) if damage.is_unreadable() => {}
            cursor => {
                let seconds = end.seconds;
                return Ok(Cursor { seconds, ..cursor? });
            }
        }
    }
    latest(source, end).await
}

/// The boundary before the first transaction that is `wanted`, or else the end.
async fn search(
    source: &Source<'_>,
    mut cursor: Cursor,
    end: &LogEnd,
    wanted: impl Fn(&Group) -> bool,
) -> Result<Cursor> {
    let mut stream = source.scan(&cursor).await?;
    loop {
        match stream.next_before(&mut cursor, end).await? {
            Some(group) if wanted(&group) => {
                stream.advance(&mut cursor, group.transaction.start.clone())
            }
            Some(group) => {
                stream.pass(&mut cursor, &group);
                continue;
            }
            None if cursor.position < end.position => {
                cursor = Cursor {
                    gtids: cursor.gtids,
                    last_read: cursor.last_read,
                    ..latest(source, end.clone()).await?
                };
            }
            None => {}
        }
        if cursor.seconds == 0 {
            cursor.seconds = cursor.file_created.unwrap_or(0);
        }
        return Ok(cursor);
    }
}

/// A start inside a transaction backs up to its beginning.
async fn at_position(
    source: &Source<'_>,
    position: &Position,
    logs: &LogListing,
    end: &LogEnd,
) -> Result<Cursor> {
    let file = &position.file;
    let Some(size) = (if *file == end.position.file {
        Some(end.position.offset)
    } else {
        logs.size_of(file)
    }) else {
        let range = format!("its log runs from {} to {}", logs.first, end.position.file);
        return Err(SourceError::BadStart(format!(
            "the server has no file {file}, as {range}; correct the position"
        )));
    };
    if position.offset > size {
        return Err(SourceError::BadStart(format!(
            "{position} is past the end of its file, at {size}; correct the position"
        )));
    }
    let ends_later = |group: &Group| {
        group
            .transaction
            .start
            .file
            .at(group.transaction.end_offset)
            > *position
    };
    let cursor = match search(source, Cursor::at(file.start()), end, ends_later).await {
        Err(damage) if damage.is_unreadable() => {
            return past_damage(source, position).await.ok_or(damage);
        }
        other => other?,
    };
    if cursor.position < *position {
        let passed = read_events(source, &cursor.position, |event| {
            (event.end_offset >= position.offset).then_some(event.end_offset)
        });
        if passed.await? != Some(position.offset) {
            return Err(SourceError::BadStart(format!(
                "{position} is inside an event; its transaction starts at {}",
                cursor.position
            )));
        }
        tracing::info!(
            "{position} is inside a transaction; starting at its beginning, {}",
            cursor.position
        );
    }
    Ok(cursor)
}

/// The file cannot be read up to `position`, so it is accepted only if a transaction starts exactly there.
async fn past_damage(source: &Source<'_>, position: &Position) -> Option<Cursor> {
    let first = read_events(source, position, |event| {
        (event.end_offset > position.offset).then_some((event.offset, event.header))
    });
    let (offset, header) = first.await.ok()??;
    (offset == position.offset && is_opening(header.kind)).then(|| Cursor {
        seconds: header.seconds,
        ..Cursor::at(position.clone())
    })
}

/// The server must have executed them.
pub async fn after_mysql_gtids(
    source: &Source<'_>,
    gtids: &GtidSet,
    (logs, end): (&LogListing, &LogEnd),
) -> Result<Place> {
    let missed = (source.server.purged_gtids(&logs.first).await?).without(gtids);
    if !missed.is_empty() {
        return Ok(Place::Purged(missed));
    }
    let mut from = Cursor::at(logs.first.start());
    from.gtids = source.options.settings.use_gtids.then(|| gtids.clone());
    let is_by_gtid = from.gtids.is_some();
    let is_new = |group: &Group| {
        let gtid = group.transaction.gtid.as_ref();
        is_by_gtid || gtid.is_some_and(|gtid| !gtids.contains(gtid))
    };
    Ok(Place::At(search(source, from, end, is_new).await?.into()))
}

/// The index of the last file that is early enough, or else of the first. It reads few of them.
pub async fn last_file_where<F>(
    files: &[F],
    is_early_enough: impl AsyncFn(&F) -> Result<bool>,
) -> Result<usize> {
    let (mut low, mut high) = (0, files.len());
    while high - low > 1 {
        let middle = low.midpoint(high);
        match is_early_enough(&files[middle]).await? {
            true => low = middle,
            false => high = middle,
        }
    }
    Ok(low)
}

async fn at_time(
    source: &Source<'_>,
    micros: u64,
    logs: &LogListing,
    end: &LogEnd,
) -> Result<Cursor> {
    // Find the last file that was begun in an earlier second.
    let is_earlier = async |end: &Position| {
        Ok(u64::from(file_created(source, &end.file).await?) < micros / 1_000_000)
    };
    let low = last_file_where(&logs.ends, is_earlier).await?;
    if low == 0 && u64::from(file_created(source, &logs.first).await?) > micros / 1_000_000 {
        tracing::warn!(
            "the server's log begins after that time, with {}; any changes before it are not sent",
            logs.first
        );
    }
    // Where the log has whole seconds only, the second that holds the time is taken whole.
    let is_late_enough = |group: &Group| {
        group.micros()
            + if group.transaction.commit_micros.is_some() {
                0
            } else {
                999_999
            }
            >= micros
    };
    search(
        source,
        Cursor::at(logs.ends[low].file.start()),
        end,
        is_late_enough,
    )
    .await
}
