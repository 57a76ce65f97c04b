//! Reads `debezium-json`, and `debezium-avro` by way of that JSON.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use bumpalo::Bump;
use jiff::tz::TimeZone;
use num_bigint::BigInt;

use super::avro::Transcoder;
use super::notation::temporal::MICROS_PER_DAY;
use super::{BinaryMode, DecimalMode, Options, TemporalMode};
use crate::format::RegistryError;
use crate::format::decode::json::{Json, copy_line, copy_line_if};
use crate::format::decode::provenance::{self, Provenance, Select};
use crate::format::decode::value::{big_endian, enum_from_label, parse_plain, set_from_labels};
use crate::format::decode::{Cell, Decoder, Image, Listener, RowChange, Unreadable};
use crate::model::{Column, ColumnKind as Kind, Date, Time, Value};

/// More than the 65 digits of a DECIMAL take.
const MAX_UNSCALED_BYTES: usize = 32;

pub struct DebeziumDecoder {
    pub options: Options,
    pub zone: TimeZone,
    pub avro: Option<Transcoder>,
}

impl DebeziumDecoder {
    fn json<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, Unreadable> {
        let Some(avro) = &self.avro else {
            return Ok(bytes.into());
        };
        let mut json = Vec::with_capacity(4 * bytes.len());
        avro.write_json(bytes, &mut json).map(|()| json.into())
    }
}

impl Decoder for DebeziumDecoder {
    fn read(&self, value: &[u8], to: &mut dyn Listener) -> Result<(), Unreadable> {
        const NAMES: [&str; 8] = [
            "payload", "op", "before", "after", "source", "ddl", "ts_ms", "status",
        ];
        let value = self.json(value)?;
        let mut members = Json::new(&value)?.pick(NAMES)?;
        if !members[0].is_null() {
            members = members[0].pick(NAMES)?;
        }
        let [_, operation, before, after, source, ddl, time, status] = members;
        if source.is_null() {
            // A heartbeat or a transaction marker has no source, but it has a time or a status.
            return (!time.is_null() || !status.is_null())
                .then_some(())
                .ok_or(Unreadable);
        }
        let [database, table] = source.pick(["db", "table"])?;
        let database = database.string()?;
        if operation.is_null() {
            to.statement(&database, &ddl.string()?);
            return Ok(());
        }
        let table = table.string()?;
        match &*operation.string()? {
            "t" => to.truncate(&database, &table),
            _ if !to.table(&database, &table) => {}
            "c" | "r" => to.row(RowChange::Insert(after.image()?)),
            "u" => to.row(RowChange::Update {
                before: before.image()?,
                after: after.image()?,
            }),
            "d" => to.row(RowChange::Delete(before.image()?)),
            _ => return Err(Unreadable),
        }
        Ok(())
    }

    fn read_tombstone<'a>(&self, key: &'a [u8]) -> Option<Image<'a>> {
        let key = self.json(key).ok()?;
        let image = Json::new(&key).ok()?.payload().image().ok()?;
        let own = |(name, cell): (Cow<'_, str>, Cell<'_>)| {
            let cell = match cell {
                Cell::Null => Cell::Null,
                Cell::Text(text) => Cell::Text(text.into_owned().into()),
                Cell::Literal(text) => Cell::Literal(text.into_owned().into()),
            };
            (name.into_owned().into(), cell)
        };
        Some(image.into_iter().map(own).collect())
    }

    fn write_json_lines(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), Unreadable> {
        copy_line(&self.json(value)?, out)
    }

    fn write_selected(
        &self,
        value: &[u8],
        select: &mut Select<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unreadable> {
        let json = self.json(value)?;
        let source = Json::new(&json)?.payload().pick(["source"]);
        let names = ["db", "table", "ts_ms", "ts_us", "file", "pos", "gtid"];
        let provenance = match source.and_then(|[source]| source.pick(names)) {
            Ok([database, table, millis, micros, file, offset, gtid]) => Provenance {
                table: provenance::table(&database.string_or_empty(), &table.string_or_empty()),
                micros: (micros.count()).or_else(|| provenance::micros(millis.count()?)),
                position: (offset.count())
                    .and_then(|offset| provenance::position(&file.string_or_empty(), offset)),
                gtid: gtid.string_or_empty().parse().ok(),
            },
            // Heartbeats, transaction markers and flattened rows have no source.
            Err(Unreadable) => Provenance::default(),
        };
        copy_line_if(select(&provenance), &json, out)
    }

    fn failure(&self) -> Option<RegistryError> {
        self.avro.as_ref()?.failure().cloned()
    }

    fn parse<'a>(&self, cell: &Cell<'_>, column: &Column, arena: &'a Bump) -> Option<Value<'a>> {
        let Self { options, zone, .. } = self;
        let (text, is_string) = (cell.text()?, matches!(cell, Cell::Text(_)));
        let scale = usize::from(column.scale.unwrap_or(0));
        let count = || text.parse::<i64>().ok();
        let micros = |has_micros: bool| match options.temporal {
            TemporalMode::Nanoseconds => Some(count()? / 1000),
            TemporalMode::Microseconds => count(),
            TemporalMode::Adaptive if has_micros => count(),
            _ => count()?.checked_mul(1000),
        };
        Some(match column.kind {
            Kind::Binary | Kind::VarBinary | Kind::Blob => {
                Value::Bytes(arena.alloc_slice_copy(&binary(text, options.binary)?))
            }
            Kind::BigInt if is_string => Value::UInt(unscaled(text)?.parse().ok()?),
            Kind::Decimal if options.decimal == DecimalMode::Precise => {
                Value::Decimal(arena.alloc_str(&with_point(&unscaled(text)?, scale)))
            }
            Kind::Decimal if options.decimal == DecimalMode::Double => {
                Value::Decimal(arena.alloc_str(&format!("{:.scale$}", text.parse::<f64>().ok()?)))
            }
            Kind::Bit if is_string => {
                Value::Bit(big_endian(STANDARD.decode(text).ok()?.iter().rev()))
            }
            Kind::Bit => Value::Bit(text.parse::<bool>().ok()?.into()),
            Kind::Enum => enum_from_label(column, text)?,
            Kind::Set => set_from_labels(column, text.split_terminator(','))?,
            Kind::Date | Kind::Time | Kind::DateTime if is_string => parse_plain(
                &text.strip_suffix('Z')?.replace('T', " "),
                column,
                zone,
                arena,
            )?,
            Kind::Date => Value::Date(since_epoch(count()?.checked_mul(MICROS_PER_DAY)?)?.0),
            Kind::Time => Value::Time(duration(micros(true)?)?),
            Kind::DateTime => {
                let (day, clock) = since_epoch(micros(scale > 3)?)?;
                Value::DateTime(day, clock)
            }
            _ => parse_plain(text, column, zone, arena)?,
        })
    }
}

fn binary(text: &str, mode: BinaryMode) -> Option<Vec<u8>> {
    let hex_byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    match mode {
        BinaryMode::Hex => text.as_bytes().chunks(2).map(hex_byte).collect(),
        BinaryMode::Base64UrlSafe => URL_SAFE.decode(text).ok(),
        BinaryMode::Bytes | BinaryMode::Base64 => STANDARD.decode(text).ok(),
    }
}

/// The digits of a two's complement number in base64.
fn unscaled(text: &str) -> Option<String> {
    let bytes = STANDARD.decode(text).ok()?;
    (bytes.len() <= MAX_UNSCALED_BYTES).then(|| BigInt::from_signed_bytes_be(&bytes).to_string())
}

fn with_point(integer: &str, scale: usize) -> String {
    let (sign, digits) = integer.split_at(usize::from(integer.starts_with('-')));
    let mut digits = format!("{digits:0>width$}", width = scale + 1);
    if scale > 0 {
        digits.insert(digits.len() - scale, '.');
    }
    format!("{sign}{digits}")
}

fn duration(micros: i64) -> Option<Time> {
    let seconds = micros.unsigned_abs() / 1_000_000;
    Some(Time {
        negative: micros < 0,
        hours: (seconds / 3600).try_into().ok()?,
        minutes: (seconds / 60 % 60) as u8,
        seconds: (seconds % 60) as u8,
        micros: (micros.unsigned_abs() % 1_000_000) as u32,
    })
}

fn since_epoch(micros: i64) -> Option<(Date, Time)> {
    let days = jiff::Span::new().try_days(micros.div_euclid(MICROS_PER_DAY));
    let day = jiff::civil::date(1970, 1, 1).checked_add(days.ok()?).ok()?;
    let day = Date {
        year: day.year().try_into().ok()?,
        month: day.month() as u8,
        day: day.day() as u8,
    };
    Some((day, duration(micros.rem_euclid(MICROS_PER_DAY))?))
}
