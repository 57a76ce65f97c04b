//! Reads `drainer-proto`.

use bumpalo::Bump;
use jiff::tz::TimeZone;
use prost::Message;

use super::encode::COUNTER_BITS;
use crate::format::decode::json::write_line;
use crate::format::decode::provenance::{self, Provenance, Select};
use crate::format::decode::value::{big_endian, parse_plain};
use crate::format::decode::{Cell, Decoder, Image, Listener, RowChange, Unreadable};
use crate::format::proto::drainer::column::Datum;
use crate::format::proto::drainer::{Binlog, MutationType, Row, Table};
use crate::model::{Column, ColumnKind, Value};

pub struct DrainerDecoder(pub TimeZone);

impl Decoder for DrainerDecoder {
    fn read(&self, value: &[u8], to: &mut dyn Listener) -> Result<(), Unreadable> {
        let binlog = Binlog::decode(value)?;
        if let Some(ddl) = &binlog.ddl_data {
            to.statement(&ddl.schema_name, &ddl.ddl_query);
            return Ok(());
        }
        for table in &binlog.dml_data.ok_or(Unreadable)?.tables {
            if !to.table(&table.schema_name, &table.table_name) {
                continue;
            }
            for mutation in &table.mutations {
                let row = image(table, &mutation.row);
                to.row(match MutationType::try_from(mutation.r#type) {
                    Ok(MutationType::Insert) => RowChange::Insert(row),
                    Ok(MutationType::Update) => RowChange::Update {
                        before: image(table, mutation.change_row.as_ref().ok_or(Unreadable)?),
                        after: row,
                    },
                    Ok(MutationType::Delete) => RowChange::Delete(row),
                    Err(_) => return Err(Unreadable),
                });
            }
        }
        Ok(())
    }

    fn read_tombstone<'a>(&self, _: &'a [u8]) -> Option<Image<'a>> {
        None
    }

    fn write_json_lines(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Unreadable> {
        write_line(&Binlog::decode(value)?, out)
    }

    fn write_selected(
        &self,
        value: &[u8],
        select: &mut Select<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unreadable> {
        let mut binlog = Binlog::decode(value)?;
        let micros = provenance::micros(binlog.commit_ts >> COUNTER_BITS);
        let mut wants = |database: &str, table: &str| {
            select(&Provenance {
                table: provenance::table(database, table),
                micros,
                ..Provenance::default()
            })
        };
        let is_wanted = match (&binlog.ddl_data, &mut binlog.dml_data) {
            (Some(ddl), _) => wants(&ddl.schema_name, &ddl.table_name),
            (None, Some(dml)) => {
                (dml.tables).retain(|table| wants(&table.schema_name, &table.table_name));
                !dml.tables.is_empty()
            }
            (None, None) => return Err(Unreadable),
        };
        match is_wanted {
            true => write_line(&binlog, out),
            false => Ok(()),
        }
    }

    fn parse<'a>(&self, cell: &Cell<'_>, column: &Column, arena: &'a Bump) -> Option<Value<'a>> {
        match column.kind {
            ColumnKind::Binary | ColumnKind::VarBinary | ColumnKind::Blob => {
                Some(Value::Bytes(arena.alloc_slice_copy(cell.bytes()?)))
            }
            ColumnKind::Bit => Some(Value::Bit(big_endian(cell.bytes()?.iter()))),
            _ => parse_plain(cell.text()?, column, &self.0, arena),
        }
    }
}

fn image<'a>(table: &'a Table, row: &'a Row) -> Image<'a> {
    let number = |text: String| Cell::Literal(text.into_bytes().into());
    let columns = table.column_info.iter().zip(&row.columns);
    let image = columns.filter_map(|(info, column)| {
        let cell = match column.datum.as_ref()? {
            Datum::IsNull(_) => Cell::Null,
            Datum::Int64Value(value) => number(value.to_string()),
            Datum::Uint64Value(value) => number(value.to_string()),
            Datum::DoubleValue(value) => number(ryu::Buffer::new().format(*value).into()),
            Datum::BytesValue(bytes) => Cell::Text(bytes.into()),
            Datum::StringValue(text) => Cell::Text(text.as_bytes().into()),
        };
        Some((info.name.as_str().into(), cell))
    });
    image.collect()
}
