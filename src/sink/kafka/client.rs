//! librdkafka's producer, polled by the thread that sends.
//!
//! A record takes up to eight allocations there. A polling thread would free them on another core, and contend with
//! the sender for the queue's lock. So librdkafka only signals that it has events, and the sender serves them.

#![expect(
    unsafe_code,
    reason = "the crate's `poll` cannot end at the first event, and its `send` searches all topics for each record"
)]

use std::ffi::{CString, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use rdkafka::ClientConfig;
use rdkafka::bindings::{self as native, rd_kafka_vtype_t as Field};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, Producer, PurgeConfig};

use super::context::DeliveryContext;
use super::linger::Flusher;
use crate::kafka::rejected;
use crate::sink::{Result, SinkError};

const ABORT_POLL: Duration = Duration::from_millis(5);

pub struct Message<'a, H> {
    pub topic: &'a str,
    pub partition: u32,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// An iterator over names and values.
    pub headers: H,
}

pub trait Headers<'a>: Iterator<Item = (&'a str, Option<&'a [u8]>)> + Clone {}
impl<'a, H: Iterator<Item = (&'a str, Option<&'a [u8]>)> + Clone> Headers<'a> for H {}

#[derive(Default)]
struct Signal {
    is_set: AtomicBool,
    lock: Mutex<()>,
    changed: Condvar,
}

pub struct Client {
    flusher: Flusher,
    producer: Arc<BaseProducer<DeliveryContext>>,
    events: NonNull<native::rd_kafka_queue_t>,
    signal: Arc<Signal>,
    topics: HashMap<String, NonNull<native::rd_kafka_topic_t>>,
}

// SAFETY: librdkafka's queues and topics may be used from any thread.
unsafe impl Send for Client {}

/// librdkafka calls this from its own threads, when an event enters the empty queue.
unsafe extern "C" fn on_event(_: *mut native::rd_kafka_t, signal: *mut c_void) {
    // SAFETY: `Client` removes this callback before it drops the signal.
    let signal = unsafe { &*signal.cast::<Signal>() };
    signal.is_set.store(true, Ordering::SeqCst);
    // A waiter has then either seen the flag, or is asleep.
    drop(signal.lock.lock());
    signal.changed.notify_all();
}

impl Client {
    pub fn connect(config: &ClientConfig, context: DeliveryContext) -> Result<Self> {
        let producer: Arc<BaseProducer<_>> =
            Arc::new(config.create_with_context(context).map_err(rejected)?);
        let flusher = Flusher::start(producer.clone()).map_err(SinkError::no_resources)?;
        // SAFETY: the handle lives as long as `producer`.
        let events = unsafe { native::rd_kafka_queue_get_main(producer.client().native_ptr()) };
        let events = NonNull::new(events).ok_or_else(|| SinkError::defect("no event queue"))?;
        let signal = Arc::new(Signal::default());
        // The request for a token is queued already.
        signal.is_set.store(true, Ordering::SeqCst);
        let opaque = Arc::as_ptr(&signal).cast_mut().cast();
        // SAFETY: see `on_event`.
        unsafe { native::rd_kafka_queue_cb_event_enable(events.as_ptr(), Some(on_event), opaque) };
        Ok(Self {
            flusher,
            producer,
            events,
            signal,
            topics: HashMap::default(),
        })
    }

    pub fn producer(&self) -> &BaseProducer<DeliveryContext> {
        &self.producer
    }

    pub fn context(&self) -> &DeliveryContext {
        self.producer.context()
    }

    /// Ignores the linger for a moment. It does not wait.
    pub fn flush_soon(&self) {
        self.flusher.request();
    }

    /// Hands all delivery reports, errors and requests for a token to the context. Says whether any was signalled.
    #[inline]
    pub fn serve_events(&self) -> bool {
        let is_set = self.signal.is_set.load(Ordering::Relaxed);
        if is_set {
            // An event that comes after this either finds the queue empty and signals, or is seen below.
            self.signal.is_set.store(false, Ordering::SeqCst);
            // SAFETY: the queue lives as long as `self`.
            while unsafe { native::rd_kafka_queue_length(self.events.as_ptr()) } > 0 {
                self.producer.poll(Duration::ZERO);
            }
        }
        is_set
    }

    /// As `serve_events`, but waits for one first.
    pub fn await_events(&self, timeout: Duration) -> bool {
        let Signal {
            is_set,
            lock,
            changed,
        } = &*self.signal;
        let lock = lock.lock().unwrap_or_else(PoisonError::into_inner);
        drop(changed.wait_timeout_while(lock, timeout, |()| !is_set.load(Ordering::SeqCst)));
        self.serve_events()
    }

    /// librdkafka waits in this call until the reports of the purged records are served.
    pub fn abort_transaction(&self, timeout: Duration) {
        let producer = self.producer.clone();
        let Ok(thread) =
            crate::threads::spawn("abort", move || producer.abort_transaction(timeout))
        else {
            return;
        };
        while !thread.is_finished() {
            self.await_events(ABORT_POLL);
        }
    }

    /// Copies the message into librdkafka's queue. Its delivery report will carry `epoch`.
    #[inline]
    pub fn send<'a>(
        &mut self,
        message: &Message<'a, impl Headers<'a>>,
        epoch: usize,
    ) -> Result<(), Code> {
        let topic = match self.topics.get(message.topic) {
            Some(topic) => *topic,
            None => self.add_topic(message.topic)?,
        };
        let raw = |bytes: Option<&[u8]>| {
            bytes.map_or((ptr::null(), 0), |it| {
                (it.as_ptr().cast::<c_void>(), it.len())
            })
        };
        let (key, value) = (raw(message.key), raw(message.value));
        // SAFETY: each field is followed by arguments of the types that rdkafka.h gives for it. librdkafka copies the
        // key, the value and each header, and owns the list of headers only if it takes the message.
        unsafe {
            let headers = native::rd_kafka_headers_new(message.headers.size_hint().0);
            for (name, value) in message.headers.clone() {
                let (value, length) = raw(value);
                let name_length = name.len() as isize;
                let name = name.as_ptr().cast();
                native::rd_kafka_header_add(headers, name, name_length, value, length as isize);
            }
            let outcome = native::rd_kafka_producev(
                self.producer.client().native_ptr(),
                Field::RD_KAFKA_VTYPE_RKT,
                topic.as_ptr(),
                Field::RD_KAFKA_VTYPE_PARTITION,
                message.partition as i32,
                Field::RD_KAFKA_VTYPE_MSGFLAGS,
                native::RD_KAFKA_MSG_F_COPY,
                Field::RD_KAFKA_VTYPE_KEY,
                key.0,
                key.1,
                Field::RD_KAFKA_VTYPE_VALUE,
                value.0,
                value.1,
                Field::RD_KAFKA_VTYPE_OPAQUE,
                ptr::without_provenance::<c_void>(epoch),
                Field::RD_KAFKA_VTYPE_HEADERS,
                headers,
                Field::RD_KAFKA_VTYPE_END,
            );
            match Code::from(outcome) {
                Code::NoError => Ok(()),
                code => {
                    native::rd_kafka_headers_destroy(headers);
                    Err(code)
                }
            }
        }
    }

    #[cold]
    fn add_topic(&mut self, name: &str) -> Result<NonNull<native::rd_kafka_topic_t>, Code> {
        let text = CString::new(name).map_err(|_| Code::InvalidTopic)?;
        let handle = self.producer.client().native_ptr();
        // SAFETY: librdkafka copies the name. Without a configuration, the topic gets the producer's.
        let topic = unsafe { native::rd_kafka_topic_new(handle, text.as_ptr(), ptr::null_mut()) };
        let topic = NonNull::new(topic).ok_or(Code::InvalidTopic)?;
        self.topics.insert(name.into(), topic);
        Ok(topic)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // At once, and not when the flusher lets go of the producer: nothing more may be sent.
        self.producer
            .purge(PurgeConfig::default().queue().inflight());
        self.serve_events();
        // SAFETY: these handles are ours, and the producer outlives them. The callback runs under the queue's lock,
        // so it is not running once it is removed.
        unsafe {
            native::rd_kafka_queue_cb_event_enable(self.events.as_ptr(), None, ptr::null_mut());
            native::rd_kafka_queue_destroy(self.events.as_ptr());
            for topic in self.topics.values() {
                native::rd_kafka_topic_destroy(topic.as_ptr());
            }
        }
    }
}
