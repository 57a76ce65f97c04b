//! The user's routing settings.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;

use super::{Condition, Masking, TopicOptions, choice};
use crate::model::{Operation, StatementKind};

choice! {
    /// A kind of change that can be published or left out.
    Kind {
        Insert = "insert",
        Update = "update",
        Delete = "delete",
        Truncate = "truncate",
        TableDdl = "table-ddl",
        DatabaseDdl = "database-ddl",
    }
}

impl From<Operation> for Kind {
    fn from(operation: Operation) -> Self {
        match operation {
            Operation::Insert => Self::Insert,
            Operation::Update => Self::Update,
            Operation::Delete => Self::Delete,
        }
    }
}

impl Kind {
    /// `None` for the original SQL of rows, which goes wherever they do.
    pub fn of_statement(kind: StatementKind) -> Option<Self> {
        use StatementKind::*;
        Some(match kind {
            CreateDatabase | AlterDatabase | DropDatabase => Self::DatabaseDdl,
            CreateTable | AlterTable(_) | DropTable | RenameTable | CreateIndex | DropIndex => {
                Self::TableDdl
            }
            Truncate => Self::Truncate,
            OriginalSql => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kinds(u8);

impl Kinds {
    pub const ALL: Self = Self((1 << Kind::ALL.len()) - 1);
    pub const ROWS: Self =
        Self(1 << Kind::Insert as u8 | 1 << Kind::Update as u8 | 1 << Kind::Delete as u8);

    pub const fn without(self, kind: Kind) -> Self {
        Self(self.0 & !(1 << kind as u8))
    }

    #[inline]
    pub fn has(self, kind: impl Into<Kind>) -> bool {
        self.0 & 1 << kind.into() as u8 != 0
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |set, kind| set | 1 << kind as u8))
    }
}

choice! {
    PartitionBy {
        /// Everything goes to `Routing::partition`.
        None = "none",
        Database = "database",
        Table = "table",
        PrimaryKey = "primary-key",
        Transaction = "transaction",
        Thread = "thread",
        Random = "random",
    }
}

choice! {
    TextHash {
        Java = "java",
        Murmur3 = "murmur3",
    }
}

/// A format's routing for the settings that the user leaves out.
pub struct Defaults<'a> {
    pub topic: &'a str,
    /// `None` sends DDL with its table's rows.
    pub ddl_topic: Option<&'a str>,
    pub operations: Kinds,
    pub partition_by: PartitionBy,
    /// Whether column names in `partitionHash` are case-sensitive. In Canal, they are for flat messages only.
    pub exact_canal_columns: bool,
    /// What `{type}` becomes for a backfill's start marker, rows and end marker. `None` sends them as inserts.
    pub backfill_types: Option<[&'static str; 3]>,
    /// Whether the original SQL is a message of its own.
    pub separates_original_sql: bool,
}

impl Defaults<'_> {
    /// Sends everything to one partition of the topic that is named after the pipeline.
    pub const ONE_PARTITION: Self = Self {
        topic: "{name}",
        ddl_topic: None,
        operations: Kinds::ALL,
        partition_by: PartitionBy::None,
        exact_canal_columns: false,
        backfill_types: None,
        separates_original_sql: false,
    };
}

/// A setting that is `None` takes the format's default.
#[derive(Clone, Debug, Default)]
pub struct Routing {
    pub ddl_topic: Option<String>,
    pub operations: Option<Kinds>,
    pub partition: u32,
    pub partition_by: Option<PartitionBy>,
    /// These override `partition_by` for each row that has a value in one of them.
    pub partition_columns: Vec<String>,
    pub partition_hash: TextHash,
    pub topic_options: TopicOptions,
    pub rules: Vec<TableRule>,
    pub mask_salt: Option<Salt>,
    pub canal: CanalRouting,
    /// For a sink without topics, where two names that Kafka would confuse do no harm.
    pub tolerates_collisions: bool,
    /// For a reader that cannot know all shards. Rules still match logical names, so that hidden data stays hidden.
    pub keeps_physical_tables: bool,
}

impl Routing {
    pub fn hides_data(&self) -> bool {
        self.rules.iter().any(TableRule::hides_data)
    }

    /// Whether a table's output can depend on other tables: on its fellow shards, or on the table that it is a copy of.
    pub fn relates_tables(&self) -> bool {
        self.hides_data() || self.rules.iter().any(|rule| rule.logical_name.is_some())
    }

    /// Whether rows of one table and transaction can reach different partitions.
    pub fn partitions_by_row(&self) -> bool {
        let by_row = |by, columns: &[String]| {
            matches!(by, Some(PartitionBy::PrimaryKey | PartitionBy::Random)) || !columns.is_empty()
        };
        let canal_hash = self.canal.partition_hash.as_deref();
        by_row(self.partition_by, &self.partition_columns)
            || (self.rules.iter()).any(|rule| by_row(rule.partition_by, &rule.partition_columns))
            || canal_hash.is_some_and(|rules| rules.contains(':'))
    }
}

/// A rule matches a table by its physical name or its logical one.
/// For each setting the first matching rule that has it decides, but every matching rule hides its columns and rows.
#[derive(Clone, Debug, Default)]
pub struct TableRule {
    pub pattern: String,
    /// `DATABASE.TABLE`, which may refer to the pattern's groups.
    pub logical_name: Option<String>,
    /// A column that is added, with the name of the physical table.
    pub shard_column: Option<String>,
    pub shard_in_key: bool,
    pub topic: Option<String>,
    pub topic_options: TopicOptions,
    pub row_filter: Option<Condition>,
    pub operations: Option<Kinds>,
    pub partition_by: Option<PartitionBy>,
    pub partition_columns: Vec<String>,
    /// Published as the primary key.
    pub key_columns: Vec<String>,
    /// Where not empty, all other columns are dropped.
    pub keep_columns: Vec<String>,
    pub drop_columns: Vec<String>,
    pub hash_columns: Vec<String>,
    /// Column to the text that replaces its values.
    pub mask_columns: BTreeMap<String, String>,
    /// Columns with Debezium's masks, hashes and truncation.
    pub debezium_masks: Vec<(String, Masking)>,
    /// Replaces the pipeline's salt.
    pub mask_salt: Option<Salt>,
    /// Whether a list of columns to hide is given, and empty.
    pub has_empty_list: bool,
    /// Whether only today's names of tables and columns are matched.
    pub ignores_renames: bool,
}

impl TableRule {
    /// Whether it hides columns or rows.
    pub fn hides_data(&self) -> bool {
        self.hides_columns() || self.row_filter.is_some()
    }

    pub fn hides_columns(&self) -> bool {
        let lists = [&self.keep_columns, &self.drop_columns, &self.hash_columns];
        lists.iter().any(|list| !list.is_empty())
            || !self.mask_columns.is_empty()
            || !self.debezium_masks.is_empty()
    }

    pub(super) fn needs_salt(&self) -> bool {
        let is_hash = |(_, masking): &(String, Masking)| matches!(masking, Masking::Hash { .. });
        !self.hash_columns.is_empty() || self.debezium_masks.iter().any(is_hash)
    }
}

#[derive(Clone)]
pub struct Salt(pub String);

impl fmt::Debug for Salt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Salt(..)")
    }
}

/// Canal's `canal.mq.*` settings, in its own grammar.
#[derive(Clone, Debug)]
pub struct CanalRouting {
    pub dynamic_topic: Option<String>,
    pub partition_hash: Option<String>,
    pub partitions_num: NonZeroU32,
    pub dynamic_topic_partition_num: Option<String>,
    pub database_hash: bool,
}

impl Default for CanalRouting {
    fn default() -> Self {
        Self {
            dynamic_topic: None,
            partition_hash: None,
            partitions_num: NonZeroU32::MIN,
            dynamic_topic_partition_num: None,
            database_hash: true,
        }
    }
}
