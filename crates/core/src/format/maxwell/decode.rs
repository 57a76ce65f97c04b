//! Reads `maxwell-json`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bumpalo::Bump;
use jiff::tz::TimeZone;

use crate::format::decode::json::{Json, copy_line, copy_line_if};
use crate::format::decode::provenance::{self, Provenance, Select};
use crate::format::decode::value::{enum_from_label, parse_plain, set_from_labels};
use crate::format::decode::{Cell, Decoder, Image, Listener, RowChange, Unreadable};
use crate::model::{Column, ColumnKind, Value};

pub struct MaxwellDecoder(pub TimeZone);

impl Decoder for MaxwellDecoder {
    fn read(&self, value: &[u8], to: &mut dyn Listener) -> Result<(), Unreadable> {
        let [database, table, kind, data, old, sql] =
            Json::new(value)?.pick(["database", "table", "type", "data", "old", "sql"])?;
        let (database, kind) = (database.string()?, kind.string()?);
        let mut is_wanted = || Ok::<_, Unreadable>(to.table(&database, &table.string()?));
        let change = match &*kind {
            "insert" | "bootstrap-insert" | "update" | "delete" if !is_wanted()? => return Ok(()),
            "insert" | "bootstrap-insert" => RowChange::Insert(data.image()?),
            "update" => RowChange::Update {
                before: old.image()?,
                after: data.image()?,
            },
            "delete" => RowChange::Delete(data.image()?),
            "bootstrap-start" | "bootstrap-complete" => return Ok(()),
            _ if kind.starts_with("table-") || kind.starts_with("database-") => {
                to.statement(&database, &sql.string()?);
                return Ok(());
            }
            _ => return Err(Unreadable),
        };
        to.row(change);
        Ok(())
    }

    fn read_tombstone<'a>(&self, _: &'a [u8]) -> Option<Image<'a>> {
        None
    }

    fn write_json_lines(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Unreadable> {
        copy_line(value, out)
    }

    fn write_selected(
        &self,
        value: &[u8],
        select: &mut Select<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unreadable> {
        let [database, table, time, sql, position, gtid] =
            Json::new(value)?.pick(["database", "table", "ts", "sql", "position", "gtid"])?;
        let time = time.count().ok_or(Unreadable)?;
        // Rows have their time in seconds, and DDL in milliseconds.
        let millis = time.saturating_mul(if sql.is_null() { 1000 } else { 1 });
        let provenance = Provenance {
            table: provenance::table(&database.string()?, &table.string_or_empty()),
            micros: provenance::micros(millis),
            position: position.string_or_empty().parse().ok(),
            gtid: gtid.string_or_empty().parse().ok(),
        };
        copy_line_if(select(&provenance), value, out)
    }

    fn parse<'a>(&self, cell: &Cell<'_>, column: &Column, arena: &'a Bump) -> Option<Value<'a>> {
        let text = cell.text()?;
        match column.kind {
            ColumnKind::Binary | ColumnKind::VarBinary | ColumnKind::Blob => Some(Value::Bytes(
                arena.alloc_slice_copy(&STANDARD.decode(text).ok()?),
            )),
            ColumnKind::Enum => enum_from_label(column, text),
            ColumnKind::Set => {
                let labels: Vec<String> = serde_json::from_str(text).ok()?;
                set_from_labels(column, labels.iter().map(String::as_str))
            }
            _ => parse_plain(text, column, &self.0, arena),
        }
    }
}
