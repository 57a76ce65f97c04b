//! A column's type as the log states it: a type code and up to a few bytes of metadata.

use std::fmt;

use crate::binlog::decimal::DecimalLayout;
use crate::binlog::{DecodeError, Reader, Result};
use crate::model::Flavor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::binlog) enum LoggedType {
    Integer {
        bytes: u8,
    },
    Decimal(DecimalLayout),
    Float,
    Double,
    Bit {
        bits: u8,
    },
    Year,
    Date,
    Time {
        scale: u8,
    },
    DateTime {
        scale: u8,
    },
    Timestamp {
        scale: u8,
    },
    /// The formats before MySQL 5.6.4. MariaDB logs its 5.3 fractional formats under the same
    /// codes, without saying how many digits, and so how many bytes, a value has.
    OldTime,
    OldDateTime,
    OldTimestamp,
    /// CHAR and BINARY, and MariaDB's UUID, INET4 and INET6.
    Fixed {
        bytes: u16,
    },
    /// `bytes` includes the header byte of a compressed column.
    Variable {
        bytes: u16,
        compressed: bool,
    },
    /// `prefix` is the size of a value's length.
    Blob {
        prefix: u8,
        compressed: bool,
    },
    Enum {
        bytes: u8,
    },
    Set {
        bytes: u8,
    },
    Json {
        prefix: u8,
    },
    Geometry {
        prefix: u8,
    },
    Vector {
        prefix: u8,
    },
    /// The hidden column of a multi-valued index.
    TypedArray,
}

impl LoggedType {
    pub(super) fn parse(code: u8, metadata: &mut Reader<'_>) -> Result<Self> {
        Ok(match code {
            1 => Self::Integer { bytes: 1 },
            2 => Self::Integer { bytes: 2 },
            9 => Self::Integer { bytes: 3 },
            3 => Self::Integer { bytes: 4 },
            8 => Self::Integer { bytes: 8 },
            4 => metadata.u8().map(|_| Self::Float)?,
            5 => metadata.u8().map(|_| Self::Double)?,
            246 => Self::Decimal(DecimalLayout::new(metadata.u8()?, metadata.u8()?)?),
            16 => match metadata.array()? {
                [bits @ 0..8, bytes @ 0..8] | [bits @ 0, bytes @ 8] => Self::Bit {
                    bits: bytes * 8 + bits,
                },
                _ => return Err(impossible()),
            },
            13 => Self::Year,
            10 | 14 => Self::Date,
            11 => Self::OldTime,
            12 => Self::OldDateTime,
            7 => Self::OldTimestamp,
            19 => Self::Time {
                scale: scale(metadata)?,
            },
            18 => Self::DateTime {
                scale: scale(metadata)?,
            },
            17 => Self::Timestamp {
                scale: scale(metadata)?,
            },
            15 | 141 => Self::Variable {
                bytes: metadata.u16()?,
                compressed: code == 141,
            },
            252 | 140 => Self::Blob {
                prefix: prefix(metadata)?,
                compressed: code == 140,
            },
            254 => Self::parse_string(metadata)?,
            245 => Self::Json {
                prefix: prefix(metadata)?,
            },
            255 => Self::Geometry {
                prefix: prefix(metadata)?,
            },
            242 => Self::Vector {
                prefix: prefix(metadata)?,
            },
            // Only MySQL 8.0.17 used the code 244.
            20 | 244 => {
                let element_metadata = match metadata.u8()? {
                    15 => 3,
                    246 => 2,
                    17..=19 => 1,
                    _ => 0,
                };
                metadata.take(element_metadata)?;
                Self::TypedArray
            }
            0 | 253 => {
                return Err(DecodeError::new(
                    "its type is stored as before MySQL 5.0.3; rebuild the table with ALTER TABLE ... FORCE, which blocks its writes meanwhile",
                ));
            }
            _ => return Err(DecodeError::new(format!("type code {code} is unknown"))),
        })
    }

    /// The first byte is the real type, combined with the inverted bits 8 and 9 of a CHAR's length.
    fn parse_string(metadata: &mut Reader<'_>) -> Result<Self> {
        match metadata.array()? {
            [247, bytes @ 1..=2] => Ok(Self::Enum { bytes }),
            [248, bytes @ 1..=8] => Ok(Self::Set { bytes }),
            [real, low] if real | 0x30 == 254 => Ok(Self::Fixed {
                bytes: u16::from(!real & 0x30) << 4 | u16::from(low),
            }),
            _ => Err(impossible()),
        }
    }

    pub fn is_number(self) -> bool {
        matches!(
            self,
            Self::Integer { .. } | Self::Decimal(_) | Self::Float | Self::Double
        )
    }

    pub fn is_string(self) -> bool {
        matches!(
            self,
            Self::Fixed { .. } | Self::Variable { .. } | Self::Blob { .. }
        )
    }

    pub fn has_labels(self) -> bool {
        matches!(self, Self::Enum { .. } | Self::Set { .. })
    }

    /// Whether the list of character columns' collations has an entry for this type.
    pub(super) fn is_in_collation_list(self, flavor: Flavor) -> bool {
        match self {
            Self::Geometry { .. } => flavor == Flavor::MariaDb,
            Self::Vector { .. } => true,
            _ => self.is_string(),
        }
    }
}

fn scale(metadata: &mut Reader<'_>) -> Result<u8> {
    Some(metadata.u8()?)
        .filter(|scale| *scale <= 6)
        .ok_or_else(impossible)
}

fn prefix(metadata: &mut Reader<'_>) -> Result<u8> {
    Some(metadata.u8()?)
        .filter(|size| (1..=4).contains(size))
        .ok_or_else(impossible)
}

fn impossible() -> DecodeError {
    DecodeError::new("its type has an impossible size")
}

impl fmt::Display for LoggedType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer { bytes } => write!(f, "a {bytes}-byte integer"),
            Self::Decimal(layout) => {
                write!(f, "decimal({},{})", layout.precision(), layout.scale())
            }
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Bit { bits } => write!(f, "bit({bits})"),
            Self::Year => f.write_str("year"),
            Self::Date => f.write_str("date"),
            Self::Time { scale } => write!(f, "time({scale})"),
            Self::DateTime { scale } => write!(f, "datetime({scale})"),
            Self::Timestamp { scale } => write!(f, "timestamp({scale})"),
            Self::OldTime => f.write_str("time in the old format"),
            Self::OldDateTime => f.write_str("datetime in the old format"),
            Self::OldTimestamp => f.write_str("timestamp in the old format"),
            Self::Fixed { bytes } => write!(f, "char or binary of {bytes} bytes"),
            Self::Variable { bytes, .. } => write!(f, "varchar or varbinary of {bytes} bytes"),
            Self::Blob { prefix, .. } => write!(f, "text or blob with a {prefix}-byte length"),
            Self::Enum { bytes } => write!(f, "a {bytes}-byte enum"),
            Self::Set { bytes } => write!(f, "a {bytes}-byte set"),
            Self::Json { .. } => f.write_str("json"),
            Self::Geometry { .. } => f.write_str("a spatial type"),
            Self::Vector { .. } => f.write_str("vector"),
            Self::TypedArray => f.write_str("the array of a multi-valued index"),
        }
    }
}
