//! Names the cause of a mistake in the TOML file. No message quotes a value, because it may be a password.

use toml::Value;

use super::error::nearest;
use super::keys;
use super::setting::Key;

/// These tables are not single settings. The module that needs one parses it.
pub const SECTIONS: [&str; 3] = ["kafka", "table", "transform"];

pub const RULE_KEYS: [&str; 22] = [
    "match",
    "logical_name",
    "shard_column",
    "shard_in_key",
    "where",
    "topic",
    "topic_partitions",
    "topic_replication_factor",
    "topic_config",
    "operations",
    "partition_by",
    "partition_columns",
    "key_columns",
    "keep_columns",
    "drop_columns",
    "hash_columns",
    "mask_columns",
    "debezium_mask_columns",
    "debezium_hash_columns",
    "debezium_truncate_columns",
    "mask_salt_file",
    "follow_renames",
];

/// A key may be written in any case, and with `-` for `_`.
pub fn plain_key(written: &str) -> String {
    written.to_lowercase().replace('-', "_")
}

pub fn find_setting(written: &str) -> Option<&'static Key> {
    let name = plain_key(written);
    keys::ALL.iter().copied().find(|key| key.name() == name)
}

/// For a setting of the pipeline that stands in a section.
pub fn below(heading: &str) -> String {
    format!(
        "is below {heading}, so TOML makes it a part of that section; move it above the first section"
    )
}

/// For a key that is no setting, above the first section or in a `[[merge]]`.
pub fn unknown_key(written: &str, value: &Value) -> String {
    let name = plain_key(written);
    let inner = Vec::from_iter(value.as_table().into_iter().flat_map(|it| it.keys()));
    let known = keys::ALL.iter().map(|key| key.name());
    let bare = name.trim_start_matches("towpath_");
    let (edits, meant) = nearest(bare, known.chain(SECTIONS.map(Into::into)));
    if RULE_KEYS.contains(&name.as_str()) {
        "belongs to a rule; put it below a [[table]] line, with the rule's match".into()
    } else if edits > 2 && inner.iter().any(|key| find_setting(key).is_some()) {
        "is not a section; remove that line, and keep its settings above the first section".into()
    } else if edits > 2 && (value.is_table() || name.contains('.')) {
        "is not a setting or a section; if it is a Kafka property, put it below a [kafka] line"
            .into()
    } else {
        format!("is not a setting; the nearest is {meant}")
    }
}

/// `line` is the one that the TOML parser stopped at, and `cause` is its message.
pub fn syntax_remedy(line: &str, cause: &str) -> &'static str {
    if cause.contains("duplicate") {
        "give each key and each [section] once"
    } else if line.contains('\r') {
        "save the file with LF or CRLF line ends"
    } else if line.starts_with("```") {
        "remove this line, which is Markdown"
    } else if line.contains(['“', '”', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "replace the non-breaking or wide space with a plain one"
    } else if line.trim_start().starts_with([';', '/']) {
        "begin a comment with #"
    } else if line
        .split(':')
        .next()
        .is_some_and(|key| !key.contains(['=', '[', '\'', '"']))
    {
        "write each setting as key = 'value'"
    } else {
        "put text, such as patterns, paths, sizes and durations, in 'single quotes'"
    }
}
