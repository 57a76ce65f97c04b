//! Routing settings that cannot work.

pub type Result<T, E = RouteError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    #[error("\"{pattern}\" is not a regular expression: {reason}")]
    Pattern { pattern: String, reason: String },
    #[error("the topic \"{template}\" {problem}")]
    Template { template: String, problem: String },
    #[error(
        "the topic names {first:?} and {second:?} are the same to Kafka ({topic}); \
         give one of the tables a topic of its own in a [[table]] rule, or exclude it"
    )]
    Collision {
        first: String,
        second: String,
        topic: String,
    },
    /// A row or a transform chose `second`, so a `[[table]]` rule cannot change it.
    #[error(
        "the topic names {first:?} and {second:?} are the same to Kafka ({topic}); rename one of them in a last \
         [[transform]] with type = \"route\", such as regex = {regex:?} with another name as its replacement",
        regex = fancy_regex::escape(.second)
    )]
    RenamedCollision {
        first: String,
        second: String,
        topic: String,
    },
    #[error(
        "canal_dynamic_topic_partition_num has \"{0}\" where PATTERN:COUNT belongs, with a count of at least 1"
    )]
    PartitionCount(String),
    #[error(
        "the [[table]] rule for \"{0}\" hashes columns, which needs a salt; set mask_salt or mask_salt_file"
    )]
    NoSalt(String),
    /// `problem` has the remedy.
    #[error("the row filter of the [[table]] rule for \"{rule}\" {problem}")]
    RowFilter { rule: String, problem: String },
    #[error(
        "{table} does not publish the column {column:?} that key_columns names; correct its [[table]] rule"
    )]
    NoKeyColumn { table: String, column: String },
    /// `problem` has the remedy.
    #[error("the logical name {name:?} {problem}")]
    LogicalName { name: String, problem: String },
    #[error(
        "{table:?} has a column {column:?} of its own, so that cannot hold the shard's name; give shard_column another name"
    )]
    ShardColumnClash { table: String, column: String },
    #[error(
        "the shard {table:?} would publish the column {column:?}, which a rule hides in another shard because of a rename or \
         a copy; name {column:?} in drop_columns, hash_columns or mask_columns of a [[table]] rule that matches this shard, \
         or set follow_renames = false in the rule that hides it"
    )]
    Exposure { table: String, column: String },
}
