//! Decodes one column of a row in the binary protocol. Unlike the text protocol, it sends floats exactly.

use bumpalo::Bump;

use crate::binlog::{DecodeError, Reader, Result, json, text_charset};
use crate::model::{Charset, Column, ColumnKind, Date, Time, Timestamp, Value};
use crate::schema::charset;

#[derive(Clone, Copy, Debug)]
pub(super) enum Field {
    Signed(u8),
    Unsigned(u8),
    Float,
    Double,
    Decimal,
    Bit,
    /// Selected as a number, like `Set`, because labels can be ambiguous.
    Enum(u8),
    Set(u8),
    Year,
    Date,
    Time,
    DateTime,
    /// Selected in UTC.
    Timestamp,
    /// Selected without conversion.
    Text(Charset),
    /// MariaDB's UUID, INET4 and INET6.
    Address,
    Bytes,
    Json,
    Geometry,
    Vector,
}

impl Field {
    /// Returns `None` if a result column with the type `code` cannot be this column.
    pub fn choose(column: &Column, code: u8) -> Option<Self> {
        use ColumnKind as Kind;
        let integer_bytes = match code {
            1 => Some(1),
            2 => Some(2),
            3 | 9 => Some(4),
            8 => Some(8),
            _ => None,
        };
        let is_string = matches!(code, 15 | 242 | 245 | 249..=255);
        Some(match column.kind {
            Kind::TinyInt | Kind::SmallInt | Kind::MediumInt | Kind::Int | Kind::BigInt => {
                match column.unsigned {
                    true => Self::Unsigned(integer_bytes?),
                    false => Self::Signed(integer_bytes?),
                }
            }
            Kind::Enum => Self::Enum(integer_bytes?),
            Kind::Set => Self::Set(integer_bytes?),
            Kind::Float if code == 4 => Self::Float,
            Kind::Double if code == 5 => Self::Double,
            Kind::Decimal if code == 246 => Self::Decimal,
            Kind::Bit if code == 16 => Self::Bit,
            Kind::Year if code == 13 => Self::Year,
            Kind::Date if code == 10 => Self::Date,
            Kind::Time if code == 11 => Self::Time,
            Kind::DateTime if code == 12 => Self::DateTime,
            Kind::Timestamp if code == 7 => Self::Timestamp,
            _ if !is_string => return None,
            Kind::Char | Kind::VarChar | Kind::Text => {
                text_charset(column).map_or(Self::Bytes, Self::Text)
            }
            Kind::Binary | Kind::VarBinary | Kind::Blob => Self::Bytes,
            Kind::Uuid | Kind::Inet4 | Kind::Inet6 => Self::Address,
            Kind::Json => Self::Json,
            Kind::Geometry => Self::Geometry,
            Kind::Vector => Self::Vector,
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn take<'a>(self, reader: &mut Reader<'a>) -> Result<&'a [u8]> {
        match self {
            Self::Signed(bytes) | Self::Unsigned(bytes) | Self::Enum(bytes) | Self::Set(bytes) => {
                reader.take(bytes.into())
            }
            Self::Year => reader.take(2),
            Self::Float => reader.take(4),
            Self::Double => reader.take(8),
            Self::Json if reader.rest().first() == Some(&json::LONG_PRINTED) => {
                let with_length = reader.rest();
                reader.packed_bytes()?;
                Ok(&with_length[..with_length.len() - reader.rest().len()])
            }
            _ => reader.packed_bytes(),
        }
    }

    #[inline(always)]
    pub fn decode<'a>(self, bytes: &'a [u8], arena: &'a Bump) -> Result<Value<'a>> {
        let number = || Reader::new(bytes).uint_le(bytes.len());
        Ok(match self {
            Self::Signed(width) => {
                let unused = 64 - 8 * u32::from(width);
                Value::Int((number()? as i64) << unused >> unused)
            }
            Self::Unsigned(_) => Value::UInt(number()?),
            Self::Float => Value::Float(f32::from_bits(number()? as u32)),
            Self::Double => Value::Double(f64::from_bits(number()?)),
            Self::Decimal => Value::Decimal(without_zerofill(ascii(bytes)?)),
            Self::Bit => Value::Bit(Reader::new(bytes).uint_be(bytes.len())?),
            Self::Enum(_) => Value::Enum(number()? as u16),
            Self::Set(_) => Value::Set(number()?),
            Self::Year => Value::Year(number()? as u16),
            Self::Date => Value::Date(datetime(bytes)?.0),
            Self::Time => Value::Time(time(bytes)?),
            Self::DateTime => datetime(bytes).map(|(date, time)| Value::DateTime(date, time))?,
            Self::Timestamp => Value::Timestamp(timestamp(datetime(bytes)?)?),
            Self::Text(charset) => Value::Text(
                charset::decode(charset, bytes, arena)
                    .map_err(|error| DecodeError::new(error.to_string()))?,
            ),
            Self::Address => Value::Text(ascii(bytes)?),
            Self::Bytes => Value::Bytes(bytes),
            Self::Json => Value::Json(json::printed_document(bytes, arena)),
            Self::Geometry => Value::Geometry(bytes),
            Self::Vector if bytes.len().is_multiple_of(4) => Value::Vector(bytes),
            Self::Vector => return Err(malformed()),
        })
    }
}

#[cold]
fn malformed() -> DecodeError {
    DecodeError::new("the server sent a malformed value")
}

fn ascii(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| malformed())
}

fn without_zerofill(mut digits: &str) -> &str {
    while let [b'0', b'0'..=b'9', ..] = digits.as_bytes() {
        digits = &digits[1..];
    }
    digits
}

/// The server leaves out trailing parts that are zero.
fn padded<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    let mut whole = [0; N];
    let start = whole.get_mut(..bytes.len()).ok_or_else(malformed)?;
    start.copy_from_slice(bytes);
    Ok(whole)
}

fn datetime(bytes: &[u8]) -> Result<(Date, Time)> {
    let [low, high, month, day, clock @ ..] = padded::<11>(bytes)?;
    let year = u16::from_le_bytes([low, high]);
    if year > 9999 || month > 12 || day > 31 {
        return Err(malformed());
    }
    Ok((Date { year, month, day }, time_of(false, 0, clock)?))
}

fn time(bytes: &[u8]) -> Result<Time> {
    let [negative, days, 0, 0, 0, clock @ ..] = padded::<12>(bytes)? else {
        return Err(malformed());
    };
    time_of(negative != 0, days, clock)
}

fn time_of(negative: bool, days: u8, clock: [u8; 7]) -> Result<Time> {
    let [hours, minutes, seconds, micros @ ..] = clock;
    let hours = u16::from(days) * 24 + u16::from(hours);
    let micros = u32::from_le_bytes(micros);
    if hours > 838 || minutes > 59 || seconds > 59 || micros > 999_999 {
        return Err(malformed());
    }
    Ok(Time {
        negative,
        hours,
        minutes,
        seconds,
        micros,
    })
}

fn timestamp((date, time): (Date, Time)) -> Result<Timestamp> {
    const EPOCH: jiff::civil::Date = jiff::civil::date(1970, 1, 1);
    let midnight = match date.year {
        0 => 0,
        year => jiff::civil::Date::new(year as i16, date.month as i8, date.day as i8)
            .map_err(|_| malformed())?
            .duration_since(EPOCH)
            .as_secs(),
    };
    let of_day =
        i64::from(time.hours) * 3600 + i64::from(time.minutes) * 60 + i64::from(time.seconds);
    Ok(Timestamp {
        seconds: u32::try_from(midnight + of_day).map_err(|_| malformed())?,
        micros: time.micros,
    })
}
