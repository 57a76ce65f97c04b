//! What the catalog has under one table's name.
//!
//! A server can have far more tables than are followed, and a `Table` takes some kilobytes. So the catalog keeps each
//! definition packed, as its JSON compressed with zstd, and unpacks those that are used. Equal packed definitions are in
//! memory once, whichever catalogs have them. The packed bytes are a stored format.

use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use internment::ArcIntern;
use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};

use crate::model::{Lineage, Table, TableName};

/// The text that most definitions have. Stored definitions cannot be unpacked with any other, so it must never change.
const DICTIONARY: &str = concat!(
    r#"{"name":"","kind":"blob","declared":"longblob"},{"name":"","kind":"json","declared":"json","nullable":true},"#,
    r#"{"name":"","kind":"double","declared":"double"},{"name":"","kind":"smallint","declared":"smallint"},"#,
    r#"{"name":"","kind":"char","declared":"char(1)","length":1,"collation":{"charset":"latin1","name":"latin1_swedish_ci"}},"#,
    r#"{"name":"","kind":"enum","declared":"enum('','')","labels":["",""],"collation":{"charset":"utf8mb3","name":"utf8mb3_general_ci"}},"#,
    r#"{"name":"","kind":"text","declared":"text","collation":{"charset":"utf8mb4","name":"utf8mb4_unicode_ci"},"nullable":true},"#,
    r#"{"name":"","kind":"date","declared":"date","nullable":true},"#,
    r#"{"name":"created_at","kind":"datetime","declared":"datetime","scale":0,"nullable":true},"#,
    r#"{"name":"updated_at","kind":"timestamp","declared":"timestamp","scale":0,"default":"current_timestamp","on_update_now":true},"#,
    r#"{"name":"","kind":"decimal","declared":"decimal(10,2)","length":10,"scale":2,"nullable":true},"#,
    r#"{"name":"status","kind":"tinyint","declared":"tinyint(4)","length":4,"default":{"literal":"0"}},"#,
    r#"{"known":{"table":{"name":{"database":"","table":""},"columns":["#,
    r#"{"name":"id","kind":"bigint","declared":"bigint(20)","length":20,"auto_increment":true},"#,
    r#"{"name":"_id","kind":"bigint","declared":"bigint(20) unsigned","length":20,"unsigned":true,"nullable":true},"#,
    r#"{"name":"","kind":"int","declared":"int(11)","length":11,"nullable":true},"#,
    r#"{"name":"name","kind":"varchar","declared":"varchar(255)","length":255,"#,
    r#""collation":{"charset":"utf8mb4","name":"utf8mb4_general_ci"},"nullable":true}],"#,
    r#""indexes":[{"name":"PRIMARY","kind":"primary","parts":["id"]},{"name":"","kind":"unique","parts":["",""]},"#,
    r#"{"name":"","kind":"other","parts":[""]}],"collation":{"charset":"utf8mb4","name":"utf8mb4_0900_ai_ci"}}}}"#,
);
const LEVEL: i32 = 3;
const IN_MEMORY: &str = "it only needs memory";
const DAMAGED: &str = "its stored definition is damaged";

static COMPRESSOR: LazyLock<Mutex<Compressor<'static>>> = LazyLock::new(|| {
    Mutex::new(Compressor::with_dictionary(LEVEL, DICTIONARY.as_bytes()).expect(IN_MEMORY))
});
static DECOMPRESSOR: LazyLock<Mutex<Decompressor<'static>>> = LazyLock::new(|| {
    Mutex::new(Decompressor::with_dictionary(DICTIONARY.as_bytes()).expect(IN_MEMORY))
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Known {
        table: Arc<Table>,
        #[serde(default, skip_serializing_if = "Notes::is_empty")]
        notes: Notes,
    },
    Unknown(String),
}

impl Entry {
    pub fn table(&self) -> Option<&Arc<Table>> {
        match self {
            Self::Known { table, .. } => Some(table),
            Self::Unknown(_) => None,
        }
    }
}

/// What later DDL depends on, but `information_schema` does not show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    /// Indexes that the server made for a foreign key.
    pub implicit_indexes: Vec<String>,
    /// The start and end columns of MariaDB's application-time period.
    pub period: Option<[String; 2]>,
}

impl Notes {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// An `Entry` as the catalog keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Entry")]
pub(super) enum PackedEntry {
    Known(Arc<PackedTable>),
    Unknown(Arc<str>),
}

impl PackedEntry {
    pub fn table(&self) -> Option<&PackedTable> {
        match self {
            Self::Known(table) => Some(table),
            Self::Unknown(_) => None,
        }
    }

    pub fn unpack(&self) -> Entry {
        match self {
            Self::Known(table) => table.unpack(),
            Self::Unknown(why) => Entry::Unknown(why.to_string()),
        }
    }
}

impl From<Entry> for PackedEntry {
    fn from(mut entry: Entry) -> Self {
        let table = match &mut entry {
            Entry::Known { table, .. } => Arc::make_mut(table),
            Entry::Unknown(why) => return Self::Unknown(why.as_str().into()),
        };
        let name = std::mem::replace(&mut table.name, TableName::new("", ""));
        let lineage = table.lineage.take();
        let json = serde_json::to_vec(&entry).expect(IN_MEMORY);
        let mut compressor = COMPRESSOR.lock().unwrap_or_else(PoisonError::into_inner);
        let definition = Definition(compressor.compress(&json).expect(IN_MEMORY).into());
        PackedTable::entry(name.into(), lineage, definition)
    }
}

impl Serialize for PackedEntry {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Known(table) => table.kept().serialize(serializer),
            Self::Unknown(_) => self.unpack().serialize(serializer),
        }
    }
}

#[derive(Debug)]
pub(super) struct PackedTable {
    pub name: Arc<TableName>,
    pub lineage: Option<Arc<Lineage>>,
    pub definition: Definition,
    unpacked: OnceLock<Box<Entry>>,
}

impl PackedTable {
    pub fn entry(
        name: Arc<TableName>,
        lineage: Option<Arc<Lineage>>,
        definition: Definition,
    ) -> PackedEntry {
        PackedEntry::Known(Arc::new(Self {
            name,
            lineage,
            definition,
            unpacked: OnceLock::new(),
        }))
    }

    /// Unpacks it once, and keeps the result.
    pub fn kept(&self) -> &Entry {
        self.unpacked.get_or_init(|| Box::new(self.unpack()))
    }

    pub fn unpack(&self) -> Entry {
        if let Some(kept) = self.unpacked.get() {
            return Entry::clone(kept);
        }
        let mut entry =
            (self.definition.unpack()).unwrap_or_else(|| Entry::Unknown(DAMAGED.into()));
        if let Entry::Known { table, .. } = &mut entry {
            let table = Arc::make_mut(table);
            (table.name, table.lineage) = (TableName::clone(&self.name), self.lineage.clone());
        }
        entry
    }
}

impl PartialEq for PackedTable {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.lineage, &self.definition)
            == (&other.name, &other.lineage, &other.definition)
    }
}

impl Eq for PackedTable {}

/// A known entry without its table's name and lineage. Its serde form is base64.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Definition(ArcIntern<[u8]>);

impl Definition {
    fn unpack(&self) -> Option<Entry> {
        let length = zstd::zstd_safe::get_frame_content_size(&self.0).ok()??;
        let mut json = Vec::new();
        json.try_reserve_exact(length.try_into().ok()?).ok()?;
        (DECOMPRESSOR.lock().unwrap_or_else(PoisonError::into_inner))
            .decompress_to_buffer(&self.0, &mut json)
            .ok()?;
        serde_json::from_slice(&json).ok()
    }
}

impl PartialEq for Definition {
    /// Another release of zstd may pack the same text into other bytes.
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.unpack() == other.unpack()
    }
}

impl TryFrom<String> for Definition {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(BASE64.decode(text)?.into()))
    }
}

impl From<Definition> for String {
    fn from(definition: Definition) -> Self {
        BASE64.encode(&*definition.0)
    }
}
