//! Reads a record's headers, and the one that the Kafka sink adds.

use std::borrow::Cow;
use std::ffi::CStr;
use std::{ptr, slice};

use rdkafka::bindings::{rd_kafka_header_get_all, rd_kafka_message_headers};
use rdkafka::message::BorrowedMessage;
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as FOUND;
use serde::Deserialize;

/// The names and values, in order.
#[expect(
    unsafe_code,
    reason = "the crate panics on a name that is not UTF-8, which any other producer can write"
)]
pub fn headers_of<'a>(
    record: &'a BorrowedMessage<'_>,
) -> impl Iterator<Item = (Cow<'a, str>, Option<&'a [u8]>)> {
    (0..).map_while(move |index| {
        let (mut all, mut name, mut value, mut length) =
            (ptr::null_mut(), ptr::null(), ptr::null(), 0);
        // SAFETY: the record owns its headers and outlives `'a`. A name ends with a zero, and a value has `length` bytes.
        unsafe {
            let is_found = rd_kafka_message_headers(record.ptr(), &mut all) == FOUND
                && rd_kafka_header_get_all(all, index, &mut name, &mut value, &mut length) == FOUND;
            is_found.then(|| {
                let value = (!value.is_null()).then(|| slice::from_raw_parts(value.cast(), length));
                (CStr::from_ptr(name).to_string_lossy(), value)
            })
        }
    })
}

#[derive(Deserialize)]
pub struct Header<'a> {
    /// A replay adds `/` and its id to its pipeline's name.
    #[serde(borrow)]
    pub pipeline: Option<Cow<'a, str>>,
    #[serde(borrow)]
    pub position: Cow<'a, str>,
    #[serde(borrow)]
    pub source: Option<Cow<'a, str>>,
    pub transaction: u64,
    pub sequence: u64,
}

impl<'a> Header<'a> {
    /// In either of its formats.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        if bytes.starts_with(b"{") {
            return serde_json::from_slice(bytes).ok();
        }
        let (numbers, position) = str::from_utf8(bytes).ok()?.split_once(" position=")?;
        let field = |name: &str| numbers.split(' ').find_map(|it| it.strip_prefix(name));
        Some(Self {
            pipeline: field("pipeline=").map(Cow::from),
            position: position.into(),
            source: field("source=").map(Cow::from),
            transaction: field("transaction=")?.parse().ok()?,
            sequence: field("sequence=")?.parse().ok()?,
        })
    }
}
