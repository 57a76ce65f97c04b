//! Reads live rows, and passes them through the pipeline's encoder and decoder.

use std::io;

use bumpalo::Bump;

use super::Result;
use super::entry::Entry;
use super::part::{Part, SkipReason};
use super::report::TableReport;
use super::sorter::Sorter;
use super::subject::Subject;
use crate::backfill::{Limit, Method, ReadError, Rows, TableReader, row_key};
use crate::progress::{self, Unit};
use towpath_core::copied::PackedRow;
use towpath_core::format::decode::{Listener, RowChange};
use towpath_core::format::{
    self, Decoder, Encoder, Fault, FormatError, Output, Records, RowSource,
};
use towpath_core::route::{Kinds, PartitionBy, Routing};

/// Each SELECT is short, so that it does not block a schema change or the purge of old row versions.
const STATEMENT_ROWS: usize = 10_000;
const CHUNK: Limit = Limit::of_bytes(2 << 20);

#[derive(Debug, thiserror::Error)]
pub enum LiveError {
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error("cannot read the table: {0}")]
    Read(#[from] ReadError),
    #[error("cannot read the table: {0}")]
    Decode(#[from] Fault),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(
        "it cannot be read in chunks, because {0}, and its engine would hold up every write to it for the whole read; \
         convert it to InnoDB, which blocks its writes while it is rebuilt"
    )]
    WouldLock(String),
    #[error("its rows do not read back from the format; please report this")]
    Undecodable,
}

/// Reads the shard with this index. If it cannot be read, the table is reported as undecided.
pub async fn read(
    reader: &mut TableReader,
    encoder: &mut RowEncoder<'_>,
    (subject, part): (&Subject, usize),
    report: &mut TableReport,
) -> Result<()> {
    match read_chunks(reader, encoder, (subject, part)).await {
        Ok(()) => {}
        Err(LiveError::Disk(error)) => return Err(error.into()),
        Err(error) => {
            reader.disconnect();
            let reason = SkipReason::Undecided(error.to_string());
            report.skip(match subject.is_plain() {
                true => reason,
                false => reason.in_shard(&subject.parts[part].shard),
            });
        }
    }
    Ok(())
}

async fn read_chunks(
    reader: &mut TableReader,
    encoder: &mut RowEncoder<'_>,
    (subject, part): (&Subject, usize),
) -> Result<(), LiveError> {
    let Part { shard, table, .. } = &subject.parts[part];
    let key = row_key(table);
    let description = reader.describe(&table.name).await.ok();
    let estimate = description.as_ref().map_or(0, |it| it.estimated_rows);
    let bar = progress::bar(&shard.to_string(), Unit::Rows, estimate);
    let method = match key.is_empty() {
        true => None,
        false => Some(reader.method(table).await.map_err(ReadError::from)?),
    };
    // The read stops at this key. A row that is later added beyond it has a late record.
    let (mut last, mut index) = (None, None);
    if let Some(Method::Ranges { index: ordered }) = &method {
        index = ordered.as_deref();
        let chunk = reader
            .read(table, Rows::Last { index }, Limit::NONE)
            .await?;
        last = chunk.bookmark(&key).map_err(ReadError::from)?;
        if last.is_none() {
            return Ok(());
        }
    }
    let mut after = None;
    loop {
        let rows = last.as_ref().map_or(Rows::All, |last| Rows::Range {
            index,
            after: after.as_ref(),
            up_to: Some(last),
            limit: STATEMENT_ROWS,
        });
        let (mut chunk, mut count) = (reader.read(table, rows, CHUNK).await?, 0);
        if let Some(Method::Snapshot(snapshot)) = &method
            && !chunk.ends_result
            && description.as_ref().is_some_and(|it| it.locks_for_reads)
        {
            return Err(LiveError::WouldLock(snapshot.reason.clone()));
        }
        loop {
            for source in chunk.sources() {
                let identities = match encoder.is_repairing {
                    true => source.bookmarks(&key).map_err(ReadError::from)?,
                    false => Vec::new(),
                };
                encoder.add((subject, part), &source, identities)?;
            }
            count += chunk.rows();
            bar.inc(chunk.rows() as u64);
            after = chunk.bookmark(&key).map_err(ReadError::from)?.or(after);
            if chunk.ends_result {
                break;
            }
            chunk = reader.more(CHUNK).await?;
        }
        if last.is_none() || count < STATEMENT_ROWS {
            return Ok(());
        }
    }
}

/// Turns rows into entries.
pub struct RowEncoder<'a> {
    encoder: Box<dyn Encoder>,
    decoder: Box<dyn Decoder>,
    records: Records,
    is_repairing: bool,
    sorter: &'a mut Sorter,
}

impl<'a> RowEncoder<'a> {
    pub fn new(output: &Output, is_repairing: bool, sorter: &'a mut Sorter) -> Result<Self> {
        let output = in_one_stream(output);
        Ok(Self {
            encoder: format::build(&output)?,
            decoder: output.decoder(),
            records: Records::default(),
            is_repairing,
            sorter,
        })
    }

    /// `identities` are the keys by which a repair finds the rows again, also of those that a filter leaves out.
    pub fn add(
        &mut self,
        (subject, part): (&Subject, usize),
        rows: &dyn RowSource,
        mut identities: Vec<PackedRow>,
    ) -> Result<(), LiveError> {
        let out = &mut self.records;
        out.clear();
        let Part { shard, route, .. } = &subject.parts[part];
        format::encode_rows(&mut *self.encoder, shard.source.as_ref(), rows, out)?;
        if let Some(filter) = route.row_filter.as_ref().filter(|_| self.is_repairing) {
            let mut all = std::mem::take(&mut identities).into_iter();
            rows.visit(&mut Bump::new(), &mut |change| {
                let passes = filter.accepts(change.row())?;
                identities.extend(all.next().filter(|_| passes));
                Ok(())
            })?;
        }
        let mut collector = Collector {
            subject,
            part,
            identities: identities.into_iter(),
            sorter: self.sorter,
            buffer: Vec::new(),
            outcome: Ok(()),
        };
        for value in out.list.iter().filter_map(|it| out.slice(&it.value)) {
            let read = self.decoder.read(value, &mut collector);
            read.map_err(|_| LiveError::Undecodable)?;
        }
        collector.outcome
    }
}

/// Settings that encode the same values, but send every row, in order and without metadata.
fn in_one_stream(output: &Output) -> Output {
    let mut plain = Output {
        topic: Some("live".into()),
        max_record_bytes: 1 << 20,
        split_transactions: true,
        routing: Routing {
            operations: Some(Kinds::ALL),
            partition_by: Some(PartitionBy::None),
            rules: output.routing.rules.clone(),
            mask_salt: output.routing.mask_salt.clone(),
            ..Routing::default()
        },
        ..output.clone()
    };
    for rule in &mut plain.routing.rules {
        (rule.topic, rule.operations, rule.partition_by) = (None, None, None);
        rule.partition_columns.clear();
    }
    (output.kind.properties().drop_metadata)(&mut plain);
    plain
}

struct Collector<'a> {
    subject: &'a Subject,
    part: usize,
    /// The keys of the next rows, in order. It is empty unless a repair was requested.
    identities: std::vec::IntoIter<PackedRow>,
    sorter: &'a mut Sorter,
    buffer: Vec<u8>,
    outcome: Result<(), LiveError>,
}

impl Collector<'_> {
    fn collect(&mut self, change: RowChange<'_>) -> Result<(), LiveError> {
        let RowChange::Insert(image) = change else {
            return Err(LiveError::Undecodable);
        };
        let mut row = self.subject.arrange(image);
        // A column that this shard lacks is not NULL, even in a format that leaves out NULLs.
        for (cell, own) in row.iter_mut().zip(&self.subject.parts[self.part].positions) {
            cell.take_if(|_| own.is_none());
        }
        let key = self.subject.key_of(&row).ok_or(LiveError::Undecodable)?;
        let identity = self.identities.next().map(String::from).unwrap_or_default();
        Entry::live(
            self.subject.number,
            self.part as u32,
            &key,
            identity.as_bytes(),
        )
        .write(self.subject.digests(&row), &mut self.buffer);
        Ok(self.sorter.push(&self.buffer)?)
    }
}

impl Listener for Collector<'_> {
    fn table(&mut self, _: &str, _: &str) -> bool {
        true
    }

    fn row(&mut self, change: RowChange<'_>) {
        if self.outcome.is_ok() {
            self.outcome = self.collect(change);
        }
    }

    fn statement(&mut self, _: &str, _: &str) {}

    fn truncate(&mut self, _: &str, _: &str) {}
}
