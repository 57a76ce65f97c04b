//! The real encoding and numbering stage, with a fake producer behind it and a task in place of its thread.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::mpsc as outbox;

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};

use super::canal_client::Filler;
use super::destination::{PARTITIONS, Place, Received};
use super::events::RowId;
use super::merge_promises;
use super::promises;
use super::scheduler::{spawn, step, until};
use super::session::Session;
use super::world::{Process, change, look};
use crate::sink::kafka::Ledger;
use crate::sink::{Batch, RecordHeader, Result, Sink, SinkError, Transport};
use crate::state::{Acknowledged, Checkpoint};
use crate::stream::SinkQueue;
use towpath_core::format::{Record, Records};
use towpath_core::route::Partition;

pub const MAX_RECORD_BYTES: usize = 100_000;
const QUEUED_BATCHES: usize = 4;

pub enum Write {
    Record(Received),
    Mark(Box<Checkpoint>),
}

/// It cannot block, as all tasks share one thread. So it only queues, and the sink's task does the waiting.
pub struct Outbox {
    pub writes: outbox::Sender<Write>,
    pub place: Place,
    pub hides: bool,
    pub is_transactional: bool,
    /// The row that must come next, inside a transaction.
    pub next_row: Option<RowId>,
}

impl Transport for Outbox {
    fn max_record_bytes(&self) -> usize {
        MAX_RECORD_BYTES
    }

    fn send(&mut self, records: &Records, record: &Record, header: RecordHeader<'_>) -> Result<()> {
        let value = records.slice(&record.value).unwrap_or_default();
        let (Partition::Hashed(partition) | Partition::Fixed(partition)) = record.partition;
        let rows = look(|world| promises::check_content(world, value, self.hides));
        for row in &rows {
            self.next_row =
                look(|it| merge_promises::check_sent(it, *row, self.next_row, header.source));
        }
        _ = self.writes.send(Write::Record(Received {
            place: self.place,
            partition: match self.place {
                Place::Kafka { .. } => partition as usize % PARTITIONS,
                Place::Stdout | Place::Target | Place::Clients => 0,
            },
            numbers: Some((header.transaction, header.sequence)),
            commit_ts: commit_ts(value),
            rows,
            is_transactional: self.is_transactional,
            is_merged: header.source.is_some(),
        }));
        Ok(())
    }

    fn mark(&mut self, checkpoint: Checkpoint) -> Result<()> {
        assert_eq!(self.next_row, None, "a checkpoint is inside a transaction");
        _ = self.writes.send(Write::Mark(checkpoint.into()));
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A drainer-proto message begins with its type and then its `commit_ts`.
fn commit_ts(value: &[u8]) -> Option<u64> {
    let ([0x08, _, 0x10, rest @ ..] | [0x10, rest @ ..]) = value else {
        return None;
    };
    prost::encoding::decode_varint(&mut &*rest).ok()
}

pub struct Producer {
    process: Process,
    delivery: Delivery,
}

enum Delivery {
    AtLeastOnce(outbox::Receiver<Write>, Box<Unacknowledged>),
    /// With the records of the open transaction.
    Transactional(outbox::Receiver<Write>, Rc<Session>, Vec<Received>),
    Pulled(Filler),
}

/// Partitions take records, and acknowledge them, independently.
struct Unacknowledged {
    ledger: Ledger,
    epoch: usize,
    sent_in_epoch: usize,
    queues: [VecDeque<(usize, Received)>; PARTITIONS],
}

impl Producer {
    pub fn new(
        process: Process,
        writes: outbox::Receiver<Write>,
        session: Option<Rc<Session>>,
        acknowledged: Acknowledged,
    ) -> Self {
        let delivery = match session {
            Some(session) => Delivery::Transactional(writes, session, Vec::new()),
            None => Delivery::AtLeastOnce(
                writes,
                Box::new(Unacknowledged {
                    ledger: Ledger::new(acknowledged),
                    epoch: 0,
                    sent_in_epoch: 0,
                    queues: Default::default(),
                }),
            ),
        };
        Self { process, delivery }
    }

    pub fn pulled(filler: Filler) -> Self {
        Self {
            process: filler.listening.process,
            delivery: Delivery::Pulled(filler),
        }
    }

    /// Does some of what is queued, and returns whether more is left.
    async fn work(&mut self) -> Result<bool> {
        match &mut self.delivery {
            Delivery::AtLeastOnce(writes, queued) => {
                Ok(queued.work(self.process, writes.try_iter().collect()).await)
            }
            Delivery::Pulled(filler) => filler.fill().await.map(|()| false),
            Delivery::Transactional(writes, session, open) => {
                let writes = Vec::from_iter(writes.try_iter());
                let count = writes.len();
                for (index, write) in writes.into_iter().enumerate() {
                    match write {
                        Write::Record(record) => open.push(record),
                        Write::Mark(checkpoint) if index + 1 == count || fastrand::bool() => {
                            (session.commit_with(std::mem::take(open), *checkpoint)).await?
                        }
                        Write::Mark(_) => {}
                    }
                }
                Ok(false)
            }
        }
    }

    async fn failed(&self) -> SinkError {
        let Delivery::Transactional(_, session, _) = &self.delivery else {
            return std::future::pending().await;
        };
        until(|world| session.is_over(world)).await;
        session.interrupted("the session has ended")
    }
}

impl Unacknowledged {
    async fn work(&mut self, process: Process, writes: Vec<Write>) -> bool {
        for write in writes {
            match write {
                Write::Record(record) => {
                    self.sent_in_epoch += 1;
                    self.queues[record.partition].push_back((self.epoch, record));
                }
                Write::Mark(checkpoint) => {
                    let sent = std::mem::take(&mut self.sent_in_epoch);
                    self.ledger.close(self.epoch, sent, Some(*checkpoint));
                    self.epoch += 1;
                }
            }
        }
        let queue = &mut self.queues[fastrand::usize(..PARTITIONS)];
        if !queue.is_empty() {
            step(process).await;
            until(|world| world.reaches_sink(process)).await;
            let count = fastrand::usize(1..=queue.len());
            let (epochs, records): (Vec<_>, Vec<_>) = queue.drain(..count).unzip();
            change(|world| world.destinations.receive(records));
            step(process).await;
            until(|world| world.reaches_sink(process)).await;
            (epochs.into_iter()).for_each(|epoch| self.ledger.delivered(epoch));
        }
        self.queues.iter().any(|queue| !queue.is_empty())
    }
}

enum Request {
    Send(Box<Batch>),
    Flush(oneshot::Sender<()>),
}

pub struct Queue {
    requests: mpsc::Sender<Request>,
    failure: mpsc::Receiver<SinkError>,
}

impl Queue {
    pub fn start(sink: Box<dyn Sink>, mut producer: Producer) -> Self {
        let (requests, queue) = mpsc::channel(QUEUED_BATCHES);
        let (report, failure) = mpsc::channel(1);
        spawn(Some(producer.process), async move {
            let Err(mut error) = serve(sink, &mut producer, queue).await else {
                return;
            };
            if error.suspects().is_some() {
                error = flush(&mut producer).await.err().unwrap_or(error);
            }
            _ = report.try_send(error);
        });
        Self { requests, failure }
    }
}

async fn flush(producer: &mut Producer) -> Result<()> {
    while producer.work().await? {}
    match &producer.delivery {
        Delivery::Pulled(filler) => filler.await_acks().await,
        Delivery::AtLeastOnce(..) | Delivery::Transactional(..) => Ok(()),
    }
}

async fn serve(
    mut sink: Box<dyn Sink>,
    producer: &mut Producer,
    mut queue: mpsc::Receiver<Request>,
) -> Result<()> {
    loop {
        let is_busy = producer.work().await?;
        if is_busy && queue.is_empty() && !queue.is_closed() {
            continue;
        }
        let request = tokio::select! {
            biased;
            request = queue.recv() => request,
            error = producer.failed() => return Err(error),
        };
        match request {
            Some(Request::Send(batch)) => {
                sink.send(*batch)?;
                while sink.advance()? {}
            }
            Some(Request::Flush(done)) => {
                sink.flush()?;
                flush(producer).await?;
                _ = done.send(());
            }
            None => return Ok(()),
        }
    }
}

#[async_trait(?Send)]
impl SinkQueue for Queue {
    async fn send(&mut self, batch: Batch) -> Result<()> {
        match self.requests.send(Request::Send(batch.into())).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.failed().await),
        }
    }

    async fn drain(&mut self) -> Result<()> {
        let (done, flushed) = oneshot::channel();
        _ = self.requests.send(Request::Flush(done)).await;
        match flushed.await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.failed().await),
        }
    }

    async fn failed(&mut self) -> SinkError {
        let error = self.failure.recv().await;
        error.unwrap_or_else(|| SinkError::defect("its task ended"))
    }
}
