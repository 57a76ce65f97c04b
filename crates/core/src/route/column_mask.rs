//! Debezium's ways to hide a column.

use std::str::FromStr;

use sha2::Digest;

use super::choice::choice;
use crate::model::{Column, ColumnKind};

/// A hash that is cut shorter than this may be the same for two keys.
const MIN_UNIQUE_HASH_CHARS: usize = 16;

choice! {
    Algorithm {
        Md5 = "MD5",
        Sha1 = "SHA-1",
        Sha224 = "SHA-224",
        Sha256 = "SHA-256",
        Sha384 = "SHA-384",
        Sha512 = "SHA-512",
    }
}

impl Algorithm {
    pub fn with_digest<T>(self, bytes: &[u8], take: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Md5 => take(&md5::Md5::digest(bytes)),
            Self::Sha1 => take(&sha1::Sha1::digest(bytes)),
            Self::Sha224 => take(&sha2::Sha224::digest(bytes)),
            Self::Sha256 => take(&sha2::Sha256::digest(bytes)),
            Self::Sha384 => take(&sha2::Sha384::digest(bytes)),
            Self::Sha512 => take(&sha2::Sha512::digest(bytes)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Masking {
    /// To so many UTF-16 units or bytes.
    Truncate(u32),
    Hash {
        algorithm: Algorithm,
        /// Version 2 hashes the text, and version 1 its Java serialization.
        is_v2: bool,
    },
    /// So many of them, also for NULL.
    Asterisks(u32),
}

impl Masking {
    pub(super) fn longest_text(self) -> u32 {
        match self {
            Self::Truncate(length) | Self::Asterisks(length) => length,
            Self::Hash { algorithm, .. } => algorithm.with_digest(&[], |it| 2 * it.len() as u32),
        }
    }

    /// Of several for one column, the greatest wins.
    pub(super) fn strength(self) -> (u8, u32) {
        match self {
            Self::Truncate(length) => (0, u32::MAX - length),
            Self::Hash { .. } => (1, 0),
            Self::Asterisks(_) => (2, 0),
        }
    }
}

/// A hash, as Debezium's property names it.
impl FromStr for Masking {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_prefix("v2.");
        Ok(Self::Hash {
            algorithm: name.unwrap_or(text).parse()?,
            is_v2: name.is_some(),
        })
    }
}

/// A `Masking` of one column.
pub struct ColumnMask {
    pub masking: Masking,
    pub salt: String,
    /// A hash is cut to this length, and a truncation happens only below it.
    pub declared_length: Option<usize>,
    /// Whether the values stay as they are: Debezium truncates only text and bytes.
    pub is_idle: bool,
    /// The column that Debezium's schema describes, where that is not the published one.
    pub declared: Option<Column>,
}

impl ColumnMask {
    /// `None` for a truncation that no value of the column can exceed.
    pub(super) fn new(masking: Masking, salt: &str, column: &Column) -> Option<Self> {
        use ColumnKind::*;
        let declared_length = match column.kind {
            Enum => Some(1),
            Set => Some((column.labels.len() * 2).saturating_sub(1)),
            Time | DateTime | Timestamp => column.scale.filter(|it| *it > 0).map(usize::from),
            _ => column.length.map(|length| length as usize),
        };
        let truncation = match masking {
            Masking::Truncate(length) => Some(length as usize),
            _ => None,
        };
        if truncation
            .zip(declared_length)
            .is_some_and(|(cut, whole)| whole <= cut)
        {
            return None;
        }
        let is_label = matches!(column.kind, Enum | Set);
        let is_cut = matches!(
            column.kind,
            Char | VarChar | Text | Binary | VarBinary | Blob | Json
        );
        let is_string = is_label || matches!(column.kind, Char | VarChar | Text);
        Some(Self {
            masking,
            salt: salt.into(),
            declared_length: declared_length.filter(|_| is_string),
            is_idle: truncation.is_some() && !is_cut && !is_label,
            declared: (is_label || column.kind == Json && truncation.is_some())
                .then(|| column.clone()),
        })
    }

    /// Whether the published values are of the column's own type. All others are text.
    pub fn keeps_type(&self, column: &Column) -> bool {
        use ColumnKind::*;
        let is_truncated = matches!(self.masking, Masking::Truncate(_));
        self.is_idle
            || matches!(column.kind, Char | VarChar | Text)
            || is_truncated && matches!(column.kind, Binary | VarBinary | Blob)
    }

    pub(super) fn identifies_rows(&self) -> bool {
        let is_long = self
            .declared_length
            .is_none_or(|it| it >= MIN_UNIQUE_HASH_CHARS);
        self.is_idle || matches!(self.masking, Masking::Hash { .. }) && is_long
    }
}
