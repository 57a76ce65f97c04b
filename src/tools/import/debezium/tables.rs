//! Converts the lists of databases and tables.

use crate::config::keys;
use crate::tools::import::Result;
use crate::tools::import::draft::Draft;
use crate::tools::import::options::Options;
use crate::tools::import::patterns::{
    ANY, any_of, literal, matches, narrowed, only_database, qualified, whole,
};

const SYSTEM_SCHEMAS: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];

/// Debezium splits at each comma that no backslash comes before.
pub fn patterns(connector: &Options, key: &str) -> Result<Vec<String>> {
    let list = connector
        .text(key)?
        .unwrap_or_default()
        .replace(r"\,", "\0");
    let items = list.split(',').map(|item| item.trim().replace('\0', ","));
    let items: Vec<_> = items.filter(|item| !item.is_empty()).collect();
    for item in &items {
        let malformed = |why| {
            connector.invalid(
                key,
                format!("towpath cannot read \"{item}\" as a pattern: {why}"),
            )
        };
        fancy_regex::Regex::new(item).map_err(malformed)?;
    }
    Ok(items)
}

/// Returns the names under which the include list and the exclude list of `what` are set.
pub fn list_keys(connector: &Options, what: &str) -> [String; 2] {
    [("include.list", "whitelist"), ("exclude.list", "blacklist")].map(|(new, old)| {
        connector
            .name_in_use(&[&format!("{what}.{new}"), &format!("{what}.{old}")])
            .to_owned()
    })
}

/// Returns the names of the followed tables, if the patterns name each of them.
pub fn convert(connector: &Options, draft: &mut Draft) -> Result<Option<Vec<String>>> {
    let [databases, no_databases] =
        list_keys(connector, "database").map(|key| patterns(connector, &key));
    let [tables, no_tables] = list_keys(connector, "table").map(|key| patterns(connector, &key));
    let (databases, tables) = (databases?, tables?);
    let in_database = |pattern: &String| qualified(&any_of(&whole(pattern)), ANY);
    let in_databases: Vec<_> = databases.iter().map(in_database).collect();
    // A table must be in both lists.
    let in_both = |table: &String| {
        let is_listed =
            only_database(table).is_some_and(|name| databases.iter().any(|it| matches(it, &name)));
        match databases.is_empty() || is_listed {
            true => table.clone(),
            false => narrowed(table, &[&in_databases.join("|")], &[]),
        }
    };
    let include = if tables.is_empty() {
        in_databases.clone()
    } else {
        tables.iter().map(in_both).collect()
    };
    let mut exclude = no_tables?;
    exclude.extend(no_databases?.iter().map(in_database));
    // Debezium ignores these even where a pattern names them.
    let is_named = |schema: &&str| {
        include
            .iter()
            .flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .any(|word| word == *schema)
    };
    exclude.extend(
        SYSTEM_SCHEMAS
            .into_iter()
            .filter(is_named)
            .map(|schema| qualified(schema, ANY)),
    );
    for (key, list) in [(&keys::INCLUDE, include), (&keys::EXCLUDE, exclude)] {
        if !list.is_empty() {
            draft.set(key, list);
        }
    }
    let names: Option<Vec<_>> = tables.iter().map(|table| literal(table)).collect();
    Ok(names.filter(|names| !names.is_empty()))
}
