//! Reads `canal-json`.

use bumpalo::Bump;
use jiff::tz::TimeZone;

use crate::format::decode::json::{Json, copy_line, copy_line_if};
use crate::format::decode::provenance::{self, Provenance, Select};
use crate::format::decode::value::parse_plain;
use crate::format::decode::{Cell, Decoder, Image, Listener, RowChange, Unreadable};
use crate::model::{Column, Value};

pub struct CanalJsonDecoder(pub TimeZone);

impl Decoder for CanalJsonDecoder {
    fn read(&self, value: &[u8], to: &mut dyn Listener) -> Result<(), Unreadable> {
        let [database, table, kind, data, old, sql] =
            Json::new(value)?.pick(["database", "table", "type", "data", "old", "sql"])?;
        let (database, kind) = (database.string()?, kind.string()?);
        if data.is_null() {
            to.statement(&database, &sql.string()?);
            return Ok(());
        }
        let rows = data.items()?;
        if !to.table(&database, &table.string()?) {
            return Ok(());
        }
        let mut old = old.items()?.into_iter();
        for row in rows {
            to.row(match &*kind {
                "INSERT" => RowChange::Insert(row.image()?),
                "UPDATE" => RowChange::Update {
                    before: old.next().map_or(Ok(Image::new()), Json::image)?,
                    after: row.image()?,
                },
                "DELETE" => RowChange::Delete(row.image()?),
                _ => return Err(Unreadable),
            });
        }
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
        let [database, table, millis] = Json::new(value)?.pick(["database", "table", "es"])?;
        // Its `gtid` is the set of all transactions so far, which does not say which of them this is.
        let provenance = Provenance {
            table: provenance::table(&database.string()?, &table.string_or_empty()),
            micros: provenance::micros(millis.count().ok_or(Unreadable)?),
            ..Provenance::default()
        };
        copy_line_if(select(&provenance), value, out)
    }

    fn parse<'a>(&self, cell: &Cell<'_>, column: &Column, arena: &'a Bump) -> Option<Value<'a>> {
        parse_plain(cell.text()?, column, &self.0, arena)
    }
}
