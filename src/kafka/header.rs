//! Reads the header that the Kafka sink adds to each record.

use std::borrow::Cow;

use serde::Deserialize;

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
