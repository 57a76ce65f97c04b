//! Canal's grammar for topics and partitions.

use std::num::NonZeroU32;

use super::pattern::Pattern;
use super::{CanalRouting, Partitioner, Result, RouteError, hash};
use crate::model::{Table, TableName, same_name};

/// A name, or a regular expression if it has one of the characters that Canal looks for.
enum Matcher {
    Literal(String),
    Regex(Pattern),
}

impl Matcher {
    fn new(text: &str) -> Result<Self> {
        Ok(if text.contains(|c| r"*?+|(){}[]\$^".contains(c)) {
            Self::Regex(Pattern::new(text)?)
        } else {
            Self::Literal(text.to_owned())
        })
    }

    fn text(&self) -> &str {
        match self {
            Self::Literal(text) => text,
            Self::Regex(pattern) => pattern.as_str(),
        }
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::Literal(text) => same_name(text, name),
            Self::Regex(pattern) => pattern.matches(name),
        }
    }

    /// In a topic rule, a regular expression is about tables if it has `\.`, and otherwise about databases.
    fn matches_for_topic(&self, name: &str, is_table: bool) -> bool {
        let takes_part =
            matches!(self, Self::Literal(_)) || self.text().contains(r"\.") == is_table;
        takes_part && self.matches(name)
    }
}

enum Hashed {
    TableName,
    PrimaryKey,
    Columns(Vec<String>),
}

pub struct CanalRules {
    /// Each rule comes with its own topic, if it names one.
    topics: Vec<(Matcher, Option<String>)>,
    hashes: Vec<(Matcher, Hashed)>,
    counts: Vec<(Matcher, NonZeroU32)>,
    default_count: NonZeroU32,
    hashes_database: bool,
    exact_column_names: bool,
}

fn first_match<'a, T>(rules: &'a [(Matcher, T)], name: &str) -> Option<&'a T> {
    let (_, value) = rules.iter().find(|(matcher, _)| matcher.matches(name))?;
    Some(value)
}

fn parse_list<T>(
    list: &Option<String>,
    parse: impl Fn(&str) -> Result<(Matcher, T)>,
) -> Result<Vec<(Matcher, T)>> {
    let items = list.iter().flat_map(|list| list.split([',', ';']));
    items.filter(|item| !item.is_empty()).map(parse).collect()
}

fn parse_topic(item: &str) -> Result<(Matcher, Option<String>)> {
    Ok(match item.split_once(':') {
        Some((topic, pattern)) => (Matcher::new(pattern.trim())?, Some(topic.trim().to_owned())),
        None => (Matcher::new(item)?, None),
    })
}

fn parse_hash(item: &str) -> Result<(Matcher, Hashed)> {
    let (pattern, hashed) = match item.rsplit_once(':') {
        None => (item, Hashed::TableName),
        Some((pattern, columns)) if columns.eq_ignore_ascii_case("$pk$") => {
            (pattern, Hashed::PrimaryKey)
        }
        Some((pattern, columns)) => {
            let names = columns.split('^').map(String::from);
            (pattern, Hashed::Columns(names.collect()))
        }
    };
    Ok((Matcher::new(pattern)?, hashed))
}

fn parse_count(item: &str) -> Result<(Matcher, NonZeroU32)> {
    let invalid = || RouteError::PartitionCount(item.to_owned());
    let (pattern, count) = item.rsplit_once(':').ok_or_else(invalid)?;
    let matcher = Matcher::new(pattern)?;
    Ok((matcher, count.trim().parse().map_err(|_| invalid())?))
}

impl CanalRules {
    pub fn new(settings: &CanalRouting, exact_column_names: bool) -> Result<Self> {
        Ok(Self {
            topics: parse_list(&settings.dynamic_topic, parse_topic)?,
            hashes: parse_list(&settings.partition_hash, parse_hash)?,
            counts: parse_list(&settings.dynamic_topic_partition_num, parse_count)?,
            default_count: settings.partitions_num,
            hashes_database: settings.database_hash,
            exact_column_names,
        })
    }

    pub fn has_topics(&self) -> bool {
        !self.topics.is_empty()
    }

    pub fn has_hashes(&self) -> bool {
        !self.hashes.is_empty()
    }

    /// `default` is the topic where no rule applies.
    pub fn topic(&self, name: &TableName, default: String) -> String {
        if !self.has_topics() {
            return default;
        }
        let find = |tested: &str, is_table| {
            let mut rules = self.topics.iter();
            let (_, topic) =
                rules.find(|(matcher, _)| matcher.matches_for_topic(tested, is_table))?;
            Some(topic.clone().unwrap_or_else(|| tested.to_lowercase()))
        };
        let is_table = !name.database.is_empty() && !name.table.is_empty();
        let found =
            is_table.then(|| find(&name.to_string(), true).or_else(|| find(&name.database, false)));
        found.flatten().unwrap_or(default).replace('.', "_")
    }

    /// As `Router::topic_globs`. `default` is for the changes to which no rule applies.
    pub fn topic_globs(&self, default: String) -> Vec<String> {
        if !self.has_topics() {
            return vec![default];
        }
        let of_rules = self.topics.iter().map(|rule| match rule {
            (_, Some(topic)) => topic.clone(),
            (Matcher::Literal(name), None) => name.to_lowercase(),
            (Matcher::Regex(_), None) => "*".into(),
        });
        let all = of_rules.chain([default]);
        all.map(|glob| glob.replace('.', "_")).collect()
    }

    pub fn partition_count(&self, topic: &str) -> Option<u32> {
        let count = first_match(&self.counts, topic).unwrap_or(&self.default_count);
        self.has_hashes().then_some(count.get())
    }

    /// `None` for a table that matches no rule.
    pub fn partitioner(&self, table: &Table) -> Option<Partitioner> {
        let hashed = first_match(&self.hashes, &table.name.to_string())?;
        let find = |name: &String| match self.exact_column_names {
            true => table.columns.iter().position(|column| column.name == *name),
            false => table.column_index(name),
        };
        let database = match self.hashes_database {
            true => table.name.database.as_str(),
            false => "",
        };
        let (seed, columns) = match hashed {
            Hashed::TableName => (table.name.table.as_str(), Vec::new()),
            Hashed::PrimaryKey => (database, table.primary_key()),
            Hashed::Columns(names) => (database, names.iter().filter_map(find).collect()),
        };
        Some(Partitioner::Canal {
            seed: hash::java(seed.as_bytes()),
            columns,
            is_by_row: !matches!(hashed, Hashed::TableName),
        })
    }

    /// The patterns that match none of these tables.
    pub fn unmatched(&self, tables: &[&TableName]) -> Vec<&str> {
        let is_unused_topic = |matcher: &&Matcher| {
            !tables.iter().any(|name| {
                matcher.matches_for_topic(&name.to_string(), true)
                    || matcher.matches_for_topic(&name.database, false)
            })
        };
        let is_unused_hash =
            |matcher: &&Matcher| !tables.iter().any(|name| matcher.matches(&name.to_string()));
        let topics = self.topics.iter().map(|rule| &rule.0);
        let hashes = self.hashes.iter().map(|rule| &rule.0);
        let unused = (topics.filter(is_unused_topic)).chain(hashes.filter(is_unused_hash));
        unused.map(Matcher::text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dynamic_topics_are_chosen_as_canal_does() {
        for (rules, table, topic) in [
            (r"shop\..*", "Orders", "shop_orders"),
            ("shop.orders", "Orders", "shop_orders"),
            ("shop", "Orders", "shop"),
            ("sh.*", "Orders", "shop"),
            (".*", "Orders", "shop"),
            (r"shop,t2:.*\..*", "Orders", "t2"),
            ("x; My.Topic : shop ", "Orders", "My_Topic"),
            ("t1:a.x,shop.orders", "Orders", "shop_orders"),
            ("x, shop", "Orders", "main_topic"),
            ("shop", "", "main_topic"),
        ] {
            let settings = CanalRouting {
                dynamic_topic: Some(rules.into()),
                ..CanalRouting::default()
            };
            let parsed = CanalRules::new(&settings, true).unwrap();
            assert_eq!(
                parsed.topic(&TableName::new("Shop", table), "main.topic".into()),
                topic,
                "{rules}"
            );
        }
    }

    #[test]
    fn the_first_matching_count_wins_and_must_be_positive() {
        let with = |counts: &str| {
            let settings = CanalRouting {
                partition_hash: Some(".*".into()),
                partitions_num: NonZeroU32::new(3).unwrap(),
                dynamic_topic_partition_num: Some(counts.into()),
                ..CanalRouting::default()
            };
            CanalRules::new(&settings, true)
        };
        let rules = with("shop_a:8,shop.*:5").unwrap();
        assert_eq!(
            ["shop_a", "shop_b", "crm"].map(|topic| rules.partition_count(topic)),
            [8, 5, 3].map(Some)
        );
        assert!(
            ["shop", "shop:0", "shop:x"]
                .iter()
                .all(|counts| with(counts).is_err())
        );
    }
}
