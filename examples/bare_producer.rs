//! The benchmark's limit for Kafka: librdkafka with nothing to do but send records from memory.
//!
//!     bare_producer BROKERS TOPIC [KEY=VALUE...]
//!
//! It reads the first partition of TOPIC and prints the number of records. Then each line of its input names a topic.
//! A new producer with the given properties sends the records there, and it prints the seconds from creating that
//! producer until the last acknowledgement.

use std::error::Error;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

/// As in towpath, where it also replaces `malloc` for librdkafka.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(1);

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(Default)]
struct Reports {
    count: AtomicUsize,
    failure: OnceLock<KafkaError>,
}

impl ClientContext for Reports {}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.failure.get_or_init(|| error.clone());
        }
        self.count.fetch_add(1, Ordering::Release);
    }
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, source, properties @ ..] = arguments.as_slice() else {
        return Err("usage: bare_producer BROKERS TOPIC [KEY=VALUE...]".into());
    };
    let mut config = ClientConfig::new();
    for property in properties {
        let (key, value) = property.split_once('=').ok_or("a property is KEY=VALUE")?;
        config.set(key, value);
    }
    config.set("bootstrap.servers", brokers);
    let records = read(brokers, source)?;
    println!("{}", records.len());
    for topic in io::stdin().lines() {
        println!("{}", send(&config, &topic?, &records)?.as_secs_f64());
    }
    Ok(())
}

fn read(brokers: &str, topic: &str) -> Outcome<Vec<OwnedMessage>> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "bare-producer")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("fetch.queue.backoff.ms", "10")
        .create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(topic, 0, Offset::Beginning)?;
    consumer.assign(&partitions)?;
    let mut records = Vec::new();
    loop {
        match consumer.poll(TIMEOUT).ok_or("the broker sends nothing")? {
            Err(KafkaError::PartitionEOF(_)) => return Ok(records),
            message => records.push(message?.detach()),
        }
    }
}

fn most_in_last_batch(config: &ClientConfig, records: &[OwnedMessage]) -> Outcome<usize> {
    let batch_bytes: usize = config.create_native_config()?.get("batch.size")?.parse()?;
    let mut bytes = 0;
    let fitting = records.iter().rev().take_while(|record| {
        bytes += record.payload().map_or(0, <[u8]>::len);
        bytes <= batch_bytes
    });
    Ok(fitting.count())
}

fn send(config: &ClientConfig, topic: &str, records: &[OwnedMessage]) -> Outcome<Duration> {
    let before_last_batch = records.len() - most_in_last_batch(config, records)?;
    let start = Instant::now();
    let producer: ThreadedProducer<Reports> = config.create_with_context(Reports::default())?;
    // As in towpath: without a second answer, librdkafka waits 500 ms before it asks for a producer id.
    for _ in 0..2 {
        producer.client().fetch_metadata(Some(topic), TIMEOUT)?;
    }
    for message in records {
        let mut record = BaseRecord::<[u8], [u8]>::to(topic).partition(message.partition());
        record.key = message.key();
        record.payload = message.payload();
        record.timestamp = message.timestamp().to_millis();
        record.headers = message.headers().cloned();
        while let Err((error, returned)) = producer.send(record) {
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                return Err(error.into());
            }
            record = returned;
            thread::sleep(PAUSE);
        }
    }
    let reports = producer.context();
    let reported = || reports.count.load(Ordering::Acquire);
    while reported() < before_last_batch {
        thread::sleep(PAUSE);
    }
    // The last batch is not full. The crate's `flush` overrides `linger.ms` only for an instant, so it is repeated.
    while reported() < records.len() {
        _ = producer.flush(Duration::ZERO);
    }
    match reports.failure.get() {
        Some(error) => Err(error.clone().into()),
        None => Ok(start.elapsed()),
    }
}
