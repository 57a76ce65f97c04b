//! The stage that the sinks of encoded records share: format the changes, number the records, and hand them to a transport.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::encoder::{Encoded, Span};
use super::pool::Pool;
use super::{
    Batch, OpenSink, Result, Sink, SinkError, SinkSettings, SinkStart, dead_letter, logical,
};
use crate::error_code::ErrorCode;
use crate::state::{Acknowledged, Checkpoint, Counters};
use towpath_core::format::{self, Encoder, Output, Record, Records, SchemaRegistry};
use towpath_core::large::{self, LARGE_BYTES};
use towpath_core::model::{Position, SourcePosition, Transaction};
use towpath_core::route::{ExposureGuard, LogicalTables, Shards, TopicRegistry};

/// A batch is sent at once unless more of the log is waiting, so one of this size shows a backlog.
const BACKLOG_BATCH_BYTES: usize = 64 << 10;

/// What lets a consumer drop repeats and regroup transactions, in any format.
#[derive(Clone, Copy, Debug)]
pub struct RecordHeader<'a> {
    /// Each pipeline, and each replay, counts for itself.
    pub pipeline: &'a str,
    /// As in `Transaction`.
    pub source: Option<&'a Arc<str>>,
    /// Where the transaction starts.
    pub position: &'a Position,
    /// Rises with each transaction that has records. Zero for a record that belongs to none.
    pub transaction: u64,
    pub sequence: u64,
    pub last: bool,
}

impl RecordHeader<'_> {
    pub fn place(&self) -> SourcePosition {
        SourcePosition {
            source: self.source.cloned(),
            position: self.position.clone(),
        }
    }
}

pub trait Transport {
    /// The most that a record's key, value and own headers may hold together.
    fn max_record_bytes(&self) -> usize;

    /// For a transport whose topics have limits of their own.
    fn topics(&self) -> TopicRegistry {
        TopicRegistry::default()
    }

    /// Queues a record behind earlier ones, waiting while the transport is full.
    fn send(&mut self, records: &Records, record: &Record, header: RecordHeader<'_>) -> Result<()>;

    /// Marks a transaction boundary. The checkpoint is to be published once all records before it are durable.
    fn mark(&mut self, checkpoint: Checkpoint) -> Result<()>;

    /// Sends the records that are waiting for a fuller batch, as no more are about to come. May block for a moment, and
    /// says whether to call it again.
    fn flush_lingering(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn tick(&mut self) -> Result<()>;

    /// Returns once the last marked checkpoint is published, unless records after it keep it from being committed.
    fn flush(&mut self) -> Result<()>;
}

pub struct RecordSink<T> {
    shards: Shards,
    guard: Option<ExposureGuard>,
    pool: Pool,
    dispatcher: Dispatcher<T>,
    /// Whether the last batch was so large that another is likely to follow.
    has_backlog: bool,
}

impl<T: Transport + 'static> RecordSink<T> {
    /// `connect` runs on the sink's thread.
    pub fn opener(
        settings: &SinkSettings,
        start: SinkStart,
        connect: impl FnOnce(&SinkSettings, Acknowledged) -> Result<T> + Send + 'static,
    ) -> OpenSink {
        let settings = settings.clone();
        Box::new(move || {
            let transport = connect(&settings, start.acknowledged)?;
            let tables = LogicalTables::new(&settings.output.routing);
            let tables = tables.map_err(SinkError::setup)?;
            let shards = Shards::new(tables, start.filter, start.catalog);
            let sink = Self::new(&settings, start.writer, start.counters, shards, transport)?;
            Ok(Box::new(sink))
        })
    }

    /// Hands the next encoded piece to the transport. Returns false if there is none.
    fn deliver_next(&mut self) -> Result<bool> {
        match self.pool.take(|encoded| self.dispatcher.deliver(encoded)) {
            // The earlier batches are fine, and would otherwise be sent twice.
            Err(error)
                if error.suspects().is_some() || matches!(error, SinkError::Schema { .. }) =>
            {
                self.dispatcher.transport.flush().and(Err(error))
            }
            outcome => outcome,
        }
    }

    fn new(
        settings: &SinkSettings,
        pipeline: String,
        counters: Counters,
        shards: Shards,
        transport: T,
    ) -> Result<Self> {
        let output = Output {
            max_record_bytes: transport.max_record_bytes(),
            ..settings.output.clone()
        };
        let registry = transport.topics();
        let build = || {
            let mut format = format::build_sharing(&output, &registry).map_err(SinkError::setup)?;
            format.raise_commit_ts(counters.commit_ts);
            Ok(format)
        };
        let dispatcher = Dispatcher {
            clock: build()?,
            pipeline,
            transport,
            schema_registry: output.schema_registry.clone(),
            dead_letter_directory: settings.dead_letter_directory.clone(),
            counters,
            sequence: 0,
            held: None,
        };
        let router = output.router().map_err(SinkError::setup)?;
        Ok(Self {
            shards,
            guard: (output.routing.hides_data()).then(|| ExposureGuard::new(router)),
            pool: Pool::start(build, settings.encoder_threads, output.sharing())?,
            dispatcher,
            has_backlog: false,
        })
    }
}

impl<T: Transport + 'static> Sink for RecordSink<T> {
    fn send(&mut self, mut batch: Batch) -> Result<()> {
        self.has_backlog = batch.weight() >= BACKLOG_BATCH_BYTES
            || self.has_backlog && batch.only_advances_a_copy();
        if let Err(error) = logical::replace_ddl(&mut self.shards, self.guard.as_mut(), &mut batch)
        {
            return self.flush().and(Err(SinkError::Route(error)));
        }
        self.pool.submit(batch);
        while self.pool.is_full() {
            self.advance()?;
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<bool> {
        Ok(self.deliver_next()?
            || !self.has_backlog && self.dispatcher.transport.flush_lingering()?)
    }

    fn tick(&mut self) -> Result<()> {
        self.has_backlog = false;
        self.dispatcher.transport.tick()
    }

    fn flush(&mut self) -> Result<()> {
        while self.deliver_next()? {}
        self.dispatcher.transport.flush()
    }
}

/// The part that must run in order.
struct Dispatcher<T> {
    /// Writes only the records that depend on the time, such as heartbeats.
    clock: Box<dyn Encoder>,
    pipeline: String,
    transport: T,
    schema_registry: Option<Arc<dyn SchemaRegistry>>,
    dead_letter_directory: Option<PathBuf>,
    counters: Counters,
    /// How many records the open transaction has sent.
    sequence: u64,
    /// The open transaction's newest record, kept back until it is known whether it is the last.
    held: Option<Records>,
}

impl<T: Transport> Dispatcher<T> {
    fn deliver(&mut self, encoded: &mut Encoded) -> Result<()> {
        self.fill_ids(encoded)?;
        self.remove_oversized(encoded)?;
        let mut start = 0;
        for span in &mut encoded.spans {
            self.deliver_span(&mut encoded.records, start..span.end, span)?;
            if let Some(checkpoint) = span.checkpoint.take() {
                self.mark(*checkpoint)?;
            }
            start = span.end;
        }
        let Some(checkpoint) = encoded.checkpoint.take() else {
            return Ok(());
        };
        self.clock.idle(&mut encoded.records);
        self.fill_ids(encoded)?;
        for record in &encoded.records.list[start..] {
            let header = RecordHeader {
                pipeline: &self.pipeline,
                source: None,
                position: &checkpoint.progress.cursor.position,
                transaction: 0,
                sequence: 0,
                last: true,
            };
            self.transport.send(&encoded.records, record, header)?;
        }
        // A mark may wait until the transport has compressed and sent its own copy.
        large::clear(&mut encoded.records.bytes);
        self.mark(checkpoint)
    }

    /// Like `remove_oversized`, it runs before any record of the piece is sent.
    fn fill_ids(&self, encoded: &mut Encoded) -> Result<()> {
        let filled = encoded.records.fill_ids(self.schema_registry.as_deref());
        filled.map_err(|(missing, cause)| {
            let span = encoded.spans.iter().find(|span| missing.record < span.end);
            let logged = span.filter(|span| span.transaction.copy.is_none());
            SinkError::Schema {
                position: logged.map(|span| span.transaction.place()),
                schema: missing.schema,
                cause,
            }
        })
    }

    fn mark(&mut self, mut checkpoint: Checkpoint) -> Result<()> {
        let floor = checkpoint.progress.counters;
        self.counters.transaction = self.counters.transaction.max(floor.transaction);
        self.counters.commit_ts = self.counters.commit_ts.max(floor.commit_ts);
        checkpoint.progress.counters = self.counters;
        self.transport.mark(checkpoint)
    }

    /// Runs before any record of the batch is sent, so that a refusal leaves nothing to be repeated.
    fn remove_oversized(&mut self, encoded: &mut Encoded) -> Result<()> {
        let records = &mut encoded.records;
        let (mut start, mut removed) = (0, 0);
        for span in &mut encoded.spans {
            for record in &records.list[start..span.end] {
                let Some(oversized) = &record.oversized else {
                    continue;
                };
                let position = span.transaction.place();
                let size = [&record.key, &record.value]
                    .into_iter()
                    .flatten()
                    .map(Range::len)
                    .sum();
                let Some(directory) = &self.dead_letter_directory else {
                    let limit = record.topic.limit(self.transport.max_record_bytes());
                    let record = oversized.clone();
                    return Err(if record.is_part {
                        let log_bytes = span
                            .transaction
                            .end_offset
                            .saturating_sub(span.transaction.start.offset);
                        SinkError::Unsplit {
                            position,
                            record,
                            log_bytes,
                            limit,
                        }
                    } else {
                        SinkError::Oversized {
                            position,
                            record,
                            size,
                            limit,
                        }
                    });
                };
                self.counters.dead_letters += 1;
                let path = dead_letter::write(
                    directory,
                    self.counters.dead_letters,
                    &position,
                    records,
                    record,
                )?;
                tracing::warn!(
                    code = %ErrorCode::MessageTooLarge,
                    "dead-lettered a message of {size} bytes for {} at {position} in {}",
                    oversized.table,
                    path.display()
                );
                removed += 1;
            }
            start = span.end;
            span.end -= removed;
        }
        if removed > 0 {
            records.list.retain(|record| record.oversized.is_none());
        }
        Ok(())
    }

    fn deliver_span(
        &mut self,
        records: &mut Records,
        range: Range<usize>,
        span: &Span,
    ) -> Result<()> {
        let transaction = &span.transaction;
        let list = &records.list[range];
        if let Some(held) = self.held.take_if(|_| span.commits || !list.is_empty()) {
            self.send_record(&held, &held.list[0], transaction, list.is_empty())?;
        }
        let Some((newest, earlier)) = list.split_last() else {
            return Ok(());
        };
        for record in earlier {
            self.send_record(records, record, transaction, false)?;
        }
        if span.commits {
            return self.send_record(records, newest, transaction, true);
        }
        self.held = Some(match newest.value.as_ref().map_or(0, Range::len) {
            ..LARGE_BYTES => copy_of(records, newest),
            // Nothing in the piece comes after the span of an open transaction.
            _ => Records {
                list: vec![newest.clone()],
                ..std::mem::take(records)
            },
        });
        Ok(())
    }

    fn send_record(
        &mut self,
        records: &Records,
        record: &Record,
        transaction: &Transaction,
        last: bool,
    ) -> Result<()> {
        if self.sequence == 0 {
            self.counters.transaction += 1;
        }
        let header = RecordHeader {
            pipeline: &self.pipeline,
            source: transaction.source.as_ref(),
            position: &transaction.start,
            transaction: self.counters.transaction,
            sequence: self.sequence,
            last,
        };
        self.sequence = if last { 0 } else { self.sequence + 1 };
        self.transport.send(records, record, header)
    }
}

fn copy_of(records: &Records, record: &Record) -> Records {
    let mut bytes = Vec::new();
    let mut copy = |range: &Range<usize>| {
        bytes.extend_from_slice(&records.bytes[range.clone()]);
        bytes.len() - range.len()..bytes.len()
    };
    let mut headers = records.headers[record.headers.clone()].to_vec();
    headers
        .iter_mut()
        .for_each(|header| header.value = header.value.as_ref().map(&mut copy));
    let (key, value) = (
        record.key.as_ref().map(&mut copy),
        record.value.as_ref().map(&mut copy),
    );
    let list = vec![Record {
        key,
        value,
        headers: 0..headers.len(),
        ..record.clone()
    }];
    Records {
        bytes,
        headers,
        list,
        ..Records::default()
    }
}
