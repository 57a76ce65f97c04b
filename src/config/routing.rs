//! Builds the routing: topics, partitions and `[[table]]` rules.

use std::collections::BTreeMap;

use toml::Value;

use super::error::{ConfigError, Result, nearest};
use super::file_advice::{RULE_KEYS, below, find_setting, plain_key};
use super::values::Values;
use super::{file, keys, parse};
use crate::text_file::read_text;
use towpath_core::route::{CanalRouting, Kinds, Masking, Routing, Salt, TableRule, TopicOptions};

pub fn routing(values: &Values) -> Result<Routing> {
    let operations = Kinds::from_iter(values.get(&keys::OPERATIONS)?);
    let salt = values.secret(&keys::MASK_SALT, &keys::MASK_SALT_FILE, None)?;
    Ok(Routing {
        ddl_topic: values.get(&keys::DDL_TOPIC)?,
        // An empty list publishes nothing. With no list, the format decides.
        operations: values.precedence(&keys::OPERATIONS).map(|_| operations),
        partition: values.get(&keys::PARTITION)?,
        partition_by: values.get(&keys::PARTITION_BY)?,
        partition_columns: values.get(&keys::PARTITION_COLUMNS)?,
        partition_hash: values.get(&keys::PARTITION_HASH)?,
        topic_options: TopicOptions {
            partitions: values.get(&keys::TOPIC_PARTITIONS)?,
            replication_factor: values.get(&keys::TOPIC_REPLICATION_FACTOR)?,
            config: values.get(&keys::TOPIC_CONFIG)?.into_iter().collect(),
        },
        rules: [rules(values)?, rules_of_flags(values)?].concat(),
        mask_salt: salt.filter(|text| !text.is_empty()).map(Salt),
        tolerates_collisions: false,
        keeps_physical_tables: false,
        canal: CanalRouting {
            dynamic_topic: values.get(&keys::CANAL_DYNAMIC_TOPIC)?,
            partition_hash: values.get(&keys::CANAL_PARTITION_HASH)?,
            partitions_num: values.get(&keys::CANAL_PARTITIONS_NUM)?,
            dynamic_topic_partition_num: values.get(&keys::CANAL_DYNAMIC_TOPIC_PARTITION_NUM)?,
            database_hash: values.get(&keys::CANAL_DATABASE_HASH)?,
        },
    })
}

fn rules_of_flags(values: &Values) -> Result<Vec<TableRule>> {
    let mapping = |(pattern, name)| TableRule {
        pattern,
        logical_name: Some(name),
        ..TableRule::default()
    };
    let mut rules = Vec::from_iter(values.get(&keys::LOGICAL_TABLE)?.into_iter().map(mapping));
    let for_all = TableRule {
        pattern: ".*".into(),
        shard_column: values.get(&keys::SHARD_COLUMN)?,
        shard_in_key: values.get(&keys::SHARD_IN_KEY)?,
        ..TableRule::default()
    };
    require_shard_column(&for_all).map_err(ConfigError::mismatch)?;
    rules.extend(for_all.shard_column.is_some().then_some(for_all));
    Ok(rules)
}

fn require_shard_column(rule: &TableRule) -> Result<(), String> {
    match rule.shard_in_key && rule.shard_column.is_none() {
        true => Err("shard_in_key needs a column to add; set shard_column beside it".into()),
        false => Ok(()),
    }
}

fn rules(values: &Values) -> Result<Vec<TableRule>> {
    let wrong_shape = || {
        ConfigError::invalid("write each table rule under [[table]], with two pairs of brackets")
    };
    let Some(section) = values.sections.get("table") else {
        return Ok(Vec::new());
    };
    let numbered = section.as_array().ok_or_else(wrong_shape)?.iter().zip(1..);
    let parse = |(item, number): (&Value, u32)| {
        let table = item.as_table().ok_or_else(wrong_shape)?;
        rule(table).map_err(|why| ConfigError::invalid(format!("[[table]] rule {number}: {why}")))
    };
    numbered.map(parse).collect()
}

fn rule(table: &toml::Table) -> Result<TableRule, String> {
    let mut rule = TableRule::default();
    for (name, value) in table {
        set(&mut rule, &plain_key(name), value).map_err(|why| format!("{name:?} {why}"))?;
    }
    if rule.pattern.is_empty() {
        return Err(r"say which tables it is for, as in match = 'shop\.orders'".into());
    }
    require_shard_column(&rule)?;
    Ok(rule)
}

fn set(rule: &mut TableRule, key: &str, value: &Value) -> Result<(), String> {
    let invalid = |why: String| format!("is wrong: {why}");
    let number = |parse: fn(&str) -> Result<u32, String>| {
        parse(&file::scalar(value).unwrap_or_default()).map_err(invalid)
    };
    match key {
        "match" => rule.pattern = text(value)?,
        "logical_name" => rule.logical_name = Some(text(value)?),
        "shard_column" => {
            rule.shard_column = Some(parse::column_name(&text(value)?).map_err(invalid)?)
        }
        "shard_in_key" => rule.shard_in_key = file::switch(value).ok_or("takes true or false")?,
        "where" => rule.row_filter = Some(text(value)?.parse().map_err(invalid)?),
        "topic_partitions" => {
            rule.topic_options.partitions = Some(number(parse::topic_partitions)?)
        }
        "topic_replication_factor" => {
            rule.topic_options.replication_factor = Some(number(parse::replication_factor)?)
        }
        "topic_config" => {
            let settings: Result<_, _> = texts(value)?
                .iter()
                .map(|it| parse::topic_setting(it))
                .collect();
            rule.topic_options.config = settings.map_err(invalid)?;
        }
        "topic" => rule.topic = Some(text(value)?),
        "operations" => {
            let kinds: Result<Kinds, _> = texts(value)?.iter().map(|word| word.parse()).collect();
            rule.operations = Some(kinds.map_err(invalid)?);
        }
        "partition_by" => rule.partition_by = Some(text(value)?.parse().map_err(invalid)?),
        "partition_columns" => rule.partition_columns = texts(value)?,
        "key_columns" => rule.key_columns = texts(value)?,
        "keep_columns" => {
            rule.keep_columns = texts(value)?;
            if rule.keep_columns.is_empty() {
                return Err("is empty; to publish nothing of a table, exclude it".into());
            }
        }
        "drop_columns" => rule.drop_columns = texts(value)?,
        "hash_columns" => rule.hash_columns = texts(value)?,
        "mask_columns" => {
            rule.mask_columns = masks(value)
                .ok_or(r#"takes columns and their replacements, as in { phone = "***" }"#)?
        }
        "debezium_mask_columns" => {
            debezium_masks(rule, value, |it| length(it).map(Masking::Asterisks))?
        }
        "debezium_truncate_columns" => {
            debezium_masks(rule, value, |it| length(it).map(Masking::Truncate))?
        }
        "debezium_hash_columns" => debezium_masks(rule, value, |it| text(it)?.parse())?,
        "mask_salt_file" => {
            let salt =
                read_text(&parse::path(&text(value)?)?).map_err(|it| invalid(it.to_string()))?;
            match salt.trim_end_matches(['\r', '\n']) {
                "" => return Err("names an empty file; put the salt into it".into()),
                salt => rule.mask_salt = Some(Salt(salt.into())),
            }
        }
        "follow_renames" => {
            rule.ignores_renames = !file::switch(value).ok_or("takes true or false")?
        }
        _ if find_setting(key).is_some() => return Err(below("[[table]]")),
        _ => {
            let (_, meant) = nearest(key, RULE_KEYS);
            return Err(format!(
                "is not a setting of a rule; the nearest is {meant}"
            ));
        }
    }
    rule.has_empty_list |= match key {
        "drop_columns" => rule.drop_columns.is_empty(),
        "hash_columns" => rule.hash_columns.is_empty(),
        "mask_columns" => rule.mask_columns.is_empty(),
        _ => false,
    };
    Ok(())
}

fn debezium_masks(
    rule: &mut TableRule,
    value: &Value,
    masking: impl Fn(&Value) -> Result<Masking, String>,
) -> Result<(), String> {
    let columns = value
        .as_table()
        .ok_or("takes columns and values, as in { phone = ... }")?;
    rule.has_empty_list |= columns.is_empty();
    for (column, value) in columns {
        let masking = masking(value).map_err(|why| format!("is wrong for {column:?}: {why}"))?;
        rule.debezium_masks.push((column.clone(), masking));
    }
    Ok(())
}

fn length(value: &Value) -> Result<u32, String> {
    let length = value.as_integer().filter(|it| (0..=1 << 24).contains(it));
    Ok(length.ok_or("write a number from 0 to 16777216")? as u32)
}

fn text(value: &Value) -> Result<String, String> {
    Ok(value.as_str().ok_or("takes text in quotes")?.into())
}

fn texts(value: &Value) -> Result<Vec<String>, String> {
    let items = file::texts(value).map(|items| items.into_iter().map(Into::into).collect());
    items.ok_or_else(|| r#"takes a list, as in ["a", "b"]"#.into())
}

fn masks(value: &Value) -> Option<BTreeMap<String, String>> {
    let pairs = value.as_table()?.iter();
    pairs
        .map(|(column, mask)| Some((column.clone(), text(mask).ok()?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use towpath_core::route::Kind;

    fn parse(toml: &str) -> Result<Routing> {
        let config = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&config, toml).unwrap();
        routing(&Values::gather(
            Some(config.path()),
            std::iter::empty(),
            |_| None,
        )?)
    }

    #[test]
    fn lists_take_commas_and_the_salt_is_never_shown() {
        let routing =
            parse("operations = ['insert, delete', 'truncate']\nmask_salt = 'pepper'").unwrap();
        assert_eq!(
            routing.operations,
            Some(Kinds::from_iter([
                Kind::Insert,
                Kind::Delete,
                Kind::Truncate
            ]))
        );
        assert!(routing.mask_salt.is_some() && !format!("{routing:?}").contains("pepper"));
        assert_eq!(
            parse("operations = []").unwrap().operations,
            Some(Kinds::from_iter([]))
        );
    }

    #[test]
    fn a_faulty_rule_is_refused_with_the_remedy() {
        for (toml, remedy) in [
            ("[table]\nmatch = 'a'", "two pairs of brackets"),
            ("[[table]]\ntopic = 'a'", "rule 1: say which tables"),
            (
                "[[table]]\nmatch = 'a'\n[[table]]\ndrop_colums = []",
                "nearest is drop_columns",
            ),
            (
                "[[table]]\nmatch = 'a'\ndrop_columns = 'b,c'",
                "takes a list",
            ),
            (
                "[[table]]\nmatch = 'a'\nmask_columns = ['b']",
                "replacements",
            ),
            ("[[table]]\nmatch = 'a'\nkeep_columns = []", "exclude it"),
            (
                "[[table]]\nmatch = 'a'\noperations = ['upsert']",
                "not one of insert",
            ),
            ("[[table]]\nmatch = 'a'\nwhere = 'b = 1'", "write CEL"),
            (
                "[[table]]\nmatch = 'a'\ntopic_partitions = -1",
                "leave it out",
            ),
            ("[[table]]\nmatch = 'a'\ntopic_config = ['a']", "KEY=VALUE"),
            ("topic_replication_factor = 0", "from 1 to 1000"),
            ("topic_config = ['a=1,b=2']", "each setting by itself"),
            (
                "[[table]]\nmatch = 'a'\ndebezium_mask_columns = { b = -1 }",
                "from 0 to",
            ),
            (
                "[[table]]\nmatch = 'a'\ndebezium_hash_columns = { b = 'v2.CRC' }",
                "not one of MD5",
            ),
            (
                "[[table]]\nmatch = 'a'\nshard_in_key = true",
                "set shard_column",
            ),
            ("[[table]]\nmatch = 'a'\nshard_column = ''", "1 to 64"),
            ("shard_in_key = true", "set shard_column"),
            ("logical_table = ['shop.orders']", "REGEX=DATABASE.TABLE"),
            ("canal_partitions_num = 0", "at least 1"),
        ] {
            let message = parse(toml).unwrap_err().to_string();
            assert!(message.contains(remedy), "{message}");
        }
    }
}
