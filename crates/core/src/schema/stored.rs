//! The catalog's two stored forms: one JSON document, and a list of records in the order of their keys. A store that
//! keeps records needs to write only those that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::catalog::{Catalog, changed_keys};
use super::entry::{Definition, PackedEntry, PackedTable};
use super::lineages::{Lineages, Retired};
use crate::model::{Collation, Lineage, TableName};

#[derive(Serialize, Deserialize)]
struct Document {
    lower_case_table_names: u8,
    databases: BTreeMap<String, Database>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lineages: Option<LineagesDocument>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    sources: BTreeMap<Arc<str>, Arc<Catalog>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Database {
    collation: Option<Collation>,
    tables: BTreeMap<String, PackedEntry>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct LineagesDocument {
    current: BTreeMap<String, BTreeMap<String, Arc<Lineage>>>,
    /// Oldest first.
    retired: Vec<Retired>,
}

impl Serialize for Catalog {
    /// Like `Catalog::tables`, this leaves every table unpacked.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut databases = BTreeMap::<_, Database>::new();
        for (name, collation) in &self.databases {
            databases.entry(name.clone()).or_default().collation = collation.clone();
        }
        for (key, entry) in &self.tables {
            let database = databases.entry(key.database.clone()).or_default();
            database.tables.insert(key.table.clone(), entry.clone());
        }
        let mut lineages = LineagesDocument::default();
        for (key, lineage) in &self.lineages.current {
            let tables = lineages.current.entry(key.database.clone()).or_default();
            tables.insert(key.table.clone(), lineage.clone());
        }
        (lineages.retired).extend(self.lineages.retired.values().cloned());
        let document = Document {
            lower_case_table_names: self.lower_case_table_names,
            databases,
            lineages: (self.lineages != Lineages::default()).then_some(lineages),
            sources: self.sources.clone(),
        };
        document.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Catalog {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let document = Document::deserialize(deserializer)?;
        let mut catalog = Self::new(document.lower_case_table_names);
        catalog.sources = document.sources;
        for (name, database) in document.databases {
            for (table, entry) in database.tables {
                let key = TableName::new(&name, table);
                let shared = entry.table().map(|it| &it.name).filter(|it| ***it == key);
                let key = shared.cloned().unwrap_or_else(|| key.into());
                catalog.tables.insert(key, entry);
            }
            catalog.databases.insert(name, database.collation);
        }
        let lineages = document.lineages.unwrap_or_default();
        for (database, tables) in lineages.current {
            for (table, lineage) in tables {
                let key = TableName::new(&database, table);
                catalog.restore_lineage(key.into(), lineage);
            }
        }
        catalog.lineages.retired = (0u64..).zip(lineages.retired).collect();
        Ok(catalog)
    }
}

/// The order of the keys is part of the stored form.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordKey {
    source: Option<Arc<str>>,
    subject: Subject,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    #[default]
    LowerCaseTableNames,
    Database(String),
    Table(Arc<TableName>),
    Lineage(Arc<TableName>),
    Retired(u64),
}

#[derive(Serialize, Deserialize)]
pub struct Record(Option<Arc<str>>, Content);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    LowerCaseTableNames(u8),
    Database(String, Option<Collation>),
    /// With the table's own name, if that differs from the folded one.
    Table(Arc<TableName>, Option<Arc<TableName>>, Definition),
    Unknown(Arc<TableName>, Arc<str>),
    Lineage(Arc<TableName>, Arc<Lineage>),
    Retired(u64, Retired),
}

impl Record {
    pub fn key(&self) -> RecordKey {
        RecordKey {
            source: self.0.clone(),
            subject: self.1.subject(),
        }
    }
}

impl Content {
    fn subject(&self) -> Subject {
        match self {
            Self::LowerCaseTableNames(_) => Subject::LowerCaseTableNames,
            Self::Database(name, _) => Subject::Database(name.clone()),
            Self::Table(key, ..) | Self::Unknown(key, _) => Subject::Table(key.clone()),
            Self::Lineage(key, _) => Subject::Lineage(key.clone()),
            Self::Retired(number, _) => Subject::Retired(*number),
        }
    }

    fn of_table(key: &Arc<TableName>, entry: &PackedEntry) -> Self {
        match entry {
            PackedEntry::Known(table) => {
                let name = (table.name != *key).then(|| table.name.clone());
                Self::Table(key.clone(), name, table.definition.clone())
            }
            PackedEntry::Unknown(why) => Self::Unknown(key.clone(), why.clone()),
        }
    }
}

impl Catalog {
    /// How many databases and tables it has, with those of its sources. A retired source has only its tables' lineages.
    pub fn size(&self) -> usize {
        let size = |it: &Self| it.databases.len() + it.tables.len().max(it.lineages.current.len());
        self.parts().map(|(_, it)| size(it)).sum()
    }

    /// The records from this key on, in order.
    pub fn records_from<'a>(&'a self, first: &'a RecordKey) -> impl Iterator<Item = Record> {
        let parts = self.parts().filter(|(source, _)| *source >= first.source);
        parts.flat_map(|(source, part)| {
            let first = match source == first.source {
                true => first.subject.clone(),
                false => Subject::default(),
            };
            (part.contents_from(first)).map(move |content| Record(source.clone(), content))
        })
    }

    /// The keys of the records that were added, changed or removed, in order. What the two share is not visited.
    pub fn records_changed_since(&self, earlier: &Self) -> Vec<RecordKey> {
        let (mut keys, empty) = (Vec::new(), Self::new(0));
        let sources = self.parts().chain(earlier.parts()).map(|(it, _)| it);
        for source in BTreeSet::from_iter(sources) {
            let parts = [self, earlier].map(|whole| match &source {
                Some(name) => whole.sources.get(name).map(Arc::as_ref),
                None => Some(whole),
            });
            let settings = parts.map(|it| it.map(|it| it.lower_case_table_names));
            let [new, old] = parts.map(|it| it.unwrap_or(&empty));
            let (lineages, old_lineages) = (&new.lineages, &old.lineages);
            let subjects = (settings[0] != settings[1])
                .then_some(Subject::LowerCaseTableNames)
                .into_iter()
                .chain(changed_keys(&old.databases, &new.databases).map(Subject::Database))
                .chain(changed_keys(&old.tables, &new.tables).map(Subject::Table))
                .chain(changed_keys(&old_lineages.current, &lineages.current).map(Subject::Lineage))
                .chain(
                    changed_keys(&old_lineages.retired, &lineages.retired).map(Subject::Retired),
                );
            keys.extend(subjects.map(|subject| RecordKey {
                source: source.clone(),
                subject,
            }));
        }
        keys
    }

    /// Takes the records in the order of their keys.
    pub fn restore(&mut self, Record(source, content): Record) {
        let part = match source {
            Some(name) => {
                Arc::make_mut((self.sources.entry(name)).or_insert_with(|| Self::new(0).into()))
            }
            None => self,
        };
        match content {
            Content::LowerCaseTableNames(setting) => part.lower_case_table_names = setting,
            Content::Database(name, collation) => _ = part.databases.insert(name, collation),
            Content::Table(key, name, definition) => {
                let name = name.unwrap_or_else(|| key.clone());
                (part.tables).insert(key, PackedTable::entry(name, None, definition));
            }
            Content::Unknown(key, why) => _ = part.tables.insert(key, PackedEntry::Unknown(why)),
            Content::Lineage(key, lineage) => part.restore_lineage(key, lineage),
            Content::Retired(number, retired) => _ = part.lineages.retired.insert(number, retired),
        }
    }

    fn restore_lineage(&mut self, key: Arc<TableName>, lineage: Arc<Lineage>) {
        self.lineages.current.insert(key.clone(), lineage);
        self.attach_lineage(&key);
    }

    /// The catalog itself, and then that of each merged source.
    fn parts(&self) -> impl Iterator<Item = (Option<Arc<str>>, &Self)> {
        let sources = self.sources.iter();
        let sources = sources.map(|(name, it)| (Some(name.clone()), &**it));
        [(None, self)].into_iter().chain(sources)
    }

    fn contents_from(&self, first: Subject) -> impl Iterator<Item = Content> {
        let lowest = Arc::new(TableName::new("", ""));
        let (mut database, mut table, mut lineage, mut retired) =
            (String::new(), lowest.clone(), lowest, 0);
        match first.clone() {
            Subject::LowerCaseTableNames => {}
            Subject::Database(name) => database = name,
            Subject::Table(key) => table = key,
            Subject::Lineage(key) => lineage = key,
            Subject::Retired(number) => retired = number,
        }
        let setting = Content::LowerCaseTableNames(self.lower_case_table_names);
        let databases = (self.databases.range(database..))
            .map(|(name, collation)| Content::Database(name.clone(), collation.clone()));
        let tables = (self.tables.range(table..)).map(|(key, it)| Content::of_table(key, it));
        let lineages = (self.lineages.current.range(lineage..))
            .map(|(key, it)| Content::Lineage(key.clone(), it.clone()));
        let retired = (self.lineages.retired.range(retired..))
            .map(|(number, it)| Content::Retired(*number, it.clone()));
        // A kind of record that comes before `first` ends at its first record.
        let is_reached = move |content: &Content| content.subject() >= first;
        (std::iter::once(setting).take_while(is_reached.clone()))
            .chain(databases.take_while(is_reached.clone()))
            .chain(tables.take_while(is_reached.clone()))
            .chain(lineages.take_while(is_reached))
            .chain(retired)
    }
}
