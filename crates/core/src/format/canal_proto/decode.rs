//! Reads `canal-proto`.

use bumpalo::Bump;
use jiff::tz::TimeZone;
use prost::{DecodeError, Message};
use serde::Serialize;

use crate::format::decode::json::write_line;
use crate::format::decode::provenance::{self, Provenance, Select};
use crate::format::decode::value::parse_plain;
use crate::format::decode::{Cell, Decoder, Image, Listener, RowChange, Unreadable};
use crate::format::proto::canal::{self, EntryType, EventType, Packet};
use crate::model::{Column, Value};

/// An entry whose `storeValue` is decoded too.
#[derive(Serialize)]
struct Entry {
    header: canal::Header,
    #[serde(flatten)]
    content: Content,
}

#[derive(Serialize)]
#[serde(tag = "entryType", content = "storeValue", rename_all = "UPPERCASE")]
enum Content {
    TransactionBegin(canal::TransactionBegin),
    /// Also DDL.
    RowData(canal::RowChange),
    TransactionEnd(canal::TransactionEnd),
    /// An entry type that Canal sends and towpath does not.
    Other(i32),
}

impl Entry {
    fn provenance(&self) -> Provenance {
        let header = &self.header;
        let offset = u64::try_from(header.logfile_offset).ok();
        let gtid = header.props.iter().find(|pair| pair.key == "curtGtid");
        Provenance {
            table: provenance::table(&header.schema_name, &header.table_name),
            micros: provenance::micros(header.execute_time),
            position: offset.and_then(|offset| provenance::position(&header.logfile_name, offset)),
            gtid: gtid.and_then(|pair| pair.value.parse().ok()),
        }
    }
}

/// The entries in a record's value, in order.
fn entries(value: &[u8]) -> Result<Vec<Entry>, DecodeError> {
    let decode = |entry: canal::Entry| {
        let value = entry.store_value.as_slice();
        let content = match EntryType::try_from(entry.entry_type) {
            Ok(EntryType::Transactionbegin) => Content::TransactionBegin(Message::decode(value)?),
            Ok(EntryType::Rowdata) => Content::RowData(Message::decode(value)?),
            Ok(EntryType::Transactionend) => Content::TransactionEnd(Message::decode(value)?),
            _ => Content::Other(entry.entry_type),
        };
        let header = entry.header.unwrap_or_default();
        Ok(Entry { header, content })
    };
    let messages = Packet::decode(value)?.body.unwrap_or_default().messages;
    messages.into_iter().map(decode).collect()
}

pub struct CanalProtoDecoder(pub TimeZone);

impl Decoder for CanalProtoDecoder {
    fn read(&self, value: &[u8], to: &mut dyn Listener) -> Result<(), Unreadable> {
        let entries = entries(value)?;
        for entry in &entries {
            let (header, Content::RowData(change)) = (&entry.header, &entry.content) else {
                continue;
            };
            if change.is_ddl {
                to.statement(&change.ddl_schema_name, &change.sql);
            } else if to.table(&header.schema_name, &header.table_name) {
                for row in &change.row_datas {
                    let (before, after) = (&row.before_columns, &row.after_columns);
                    to.row(match EventType::try_from(change.event_type) {
                        Ok(EventType::Insert) => RowChange::Insert(image(after)),
                        Ok(EventType::Update) => RowChange::Update {
                            before: image(before),
                            after: image(after),
                        },
                        Ok(EventType::Delete) => RowChange::Delete(image(before)),
                        _ => return Err(Unreadable),
                    });
                }
            }
        }
        (!entries.is_empty()).then_some(()).ok_or(Unreadable)
    }

    fn read_tombstone<'a>(&self, _: &'a [u8]) -> Option<Image<'a>> {
        None
    }

    fn write_json_lines(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Unreadable> {
        entries(value)?
            .iter()
            .try_for_each(|entry| write_line(entry, out))
    }

    fn write_selected(
        &self,
        value: &[u8],
        select: &mut Select<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unreadable> {
        let entries = entries(value)?;
        let mut wanted = entries.iter().filter(|it| select(&it.provenance()));
        wanted.try_for_each(|entry| write_line(entry, out))?;
        (!entries.is_empty()).then_some(()).ok_or(Unreadable)
    }

    fn parse<'a>(&self, cell: &Cell<'_>, column: &Column, arena: &'a Bump) -> Option<Value<'a>> {
        parse_plain(cell.text()?, column, &self.0, arena)
    }
}

fn image(columns: &[canal::Column]) -> Image<'_> {
    let image = columns.iter().map(|column| {
        let cell = match column.is_null {
            true => Cell::Null,
            false => Cell::Text(column.value.as_bytes().into()),
        };
        (column.name.as_str().into(), cell)
    });
    image.collect()
}
