//! Converts the lists of columns, the masks and the key columns to `[[table]]` rules.

use std::collections::{BTreeMap, BTreeSet};

use toml::Value;

use super::tables::{list_keys, patterns};
use crate::config::keys;
use crate::tools::import::Result;
use crate::tools::import::draft::{Draft, section};
use crate::tools::import::options::{Options, has_placeholder, shown};
use crate::tools::import::patterns::{ANY, literal, matches, split_column};
use crate::tools::import::regions::{MAX_REGIONS, regions};

const ALGORITHMS: [&str; 6] = ["MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512"];

/// For each pattern of tables, those of its columns.
type Columns = BTreeMap<String, Vec<String>>;

/// `followed` has the names of all followed tables, if they are known.
pub fn convert(connector: &Options, followed: Option<&[String]>, draft: &mut Draft) -> Result<()> {
    let rules_before = draft.rules.len();
    let [kept, dropped] = list_keys(connector, "column");
    convert_kept(&kept, columns(connector, &kept, draft)?, followed, draft);
    for (table, columns) in columns(connector, &dropped, draft)? {
        draft.rules.push(section([
            ("match", table.into()),
            ("drop_columns", columns.into()),
        ]));
    }
    convert_masks(connector, draft)?;
    if draft.rules.len() > rules_before {
        let note = "check that no [[table]] rule hides a column of a key: Debezium left it in the record's key, and towpath hides it there too";
        draft.to_do.push(note.into());
        if connector.switch("include.query", false)? {
            draft.refuse(
                "include.query",
                "towpath sends no SQL while a column is hidden, as it would show the values",
            );
        }
    }
    convert_keys(connector, draft)
}

fn columns(connector: &Options, key: &str, draft: &mut Draft) -> Result<Columns> {
    let mut all = Columns::new();
    for pattern in patterns(connector, key)? {
        let Some(pairs) = split_column(&pattern) else {
            let why = format!(
                "\"{pattern}\" cannot be split into a table and a column; write it as DATABASE\\.TABLE\\.COLUMN"
            );
            draft.refuse(shown(key), why);
            continue;
        };
        // One entry for each pattern, since `check` fails an entry that names no column.
        let mut own = Columns::new();
        pairs
            .into_iter()
            .for_each(|(table, column)| own.entry(table).or_default().push(column));
        if own.len() > 1 {
            draft.to_do.push(format!(
                "\"{pattern}\" in {} gives several rules; remove those for which `towpath check` finds no table or column",
                shown(key)
            ));
        }
        own.into_iter()
            .for_each(|(table, columns)| all.entry(table).or_default().push(columns.join("|")));
    }
    Ok(all)
}

/// Debezium keeps what any pattern keeps, and we what every rule keeps. So no two of the rules share a table.
fn convert_kept(key: &str, kept: Columns, followed: Option<&[String]>, draft: &mut Draft) {
    if kept.is_empty() {
        return;
    }
    let (mut tables, mut columns): (Vec<_>, Vec<_>) = kept
        .iter()
        .map(|(table, it)| (table.as_str(), &it[..]))
        .unzip();
    // Debezium sends no column of a table that no pattern names.
    let is_covered = |name: &String| tables.iter().any(|table| matches(table, name));
    if !followed.is_some_and(|names| names.iter().all(is_covered)) && !tables.contains(&ANY) {
        tables.push(ANY);
        columns.push(&[]);
    }
    let Some(regions) = regions(&tables, "") else {
        return draft.refuse(key, too_many_rules());
    };
    for region in regions {
        let kept: BTreeSet<_> = region
            .members
            .iter()
            .flat_map(|at| columns[*at])
            .map(String::as_str)
            .collect();
        let (member, columns) = match kept.is_empty() {
            _ if kept.contains(ANY) => continue,
            false => ("keep_columns", Vec::from_iter(kept)),
            true => {
                draft.to_do.push(format!(
                    "as with {key}, a table that it does not name is sent without columns; if `towpath check` finds no such table, remove the rule that drops '.*'"
                ));
                ("drop_columns", vec![ANY])
            }
        };
        draft.rules.push(section([
            ("match", region.pattern.into()),
            (member, columns.into()),
        ]));
    }
}

/// Returns our key, its value for each column, and the salt.
fn parse_mask(key: &str) -> Option<(&'static str, Value, Option<&str>)> {
    let length = |prefix| {
        Some(Value::from(
            key.strip_prefix(prefix)?
                .strip_suffix(".chars")?
                .parse::<u32>()
                .ok()?,
        ))
    };
    if let Some(length) = length("column.truncate.to.") {
        return Some(("debezium_truncate_columns", length, None));
    }
    if let Some(length) = length("column.mask.with.") {
        return Some(("debezium_mask_columns", length, None));
    }
    let (method, salt) = key
        .strip_prefix("column.mask.hash.")?
        .split_once(".with.salt.")?;
    let (version, algorithm) = method
        .strip_prefix("v2.")
        .map_or(("", method), |rest| ("v2.", rest));
    let bare = |name: &str| name.replace('-', "").to_uppercase();
    let algorithm = ALGORITHMS
        .iter()
        .find(|known| bare(known) == bare(algorithm))?;
    Some((
        "debezium_hash_columns",
        format!("{version}{algorithm}").into(),
        Some(salt),
    ))
}

/// A key that is not understood stays unread, and so is refused.
fn convert_masks(connector: &Options, draft: &mut Draft) -> Result<()> {
    let keys = connector.unread("column.");
    let masks: Vec<_> = keys
        .into_iter()
        .filter_map(|key| Some((key, parse_mask(key)?)))
        .collect();
    let salts: BTreeSet<_> = masks.iter().filter_map(|(_, (.., salt))| *salt).collect();
    for (key, (member, value, salt)) in masks {
        let columns = columns(connector, key, draft)?;
        let place = format!(
            "{} for {}",
            shown(key),
            Vec::from_iter(columns.keys().cloned()).join(", ")
        );
        if salt.is_some_and(has_placeholder) {
            draft.to_do.push(format!("Connect does not fill in a placeholder in the name of {place}, so the salt is that text itself"));
        }
        if salt.is_some() && salts.len() > 1 {
            draft.to_do.push(format!("the salt of {place} is not copied; put it in a file, and add mask_salt_file to that [[table]] rule"));
        }
        for (table, columns) in columns {
            let members: toml::Table = columns
                .into_iter()
                .map(|column| (column, value.clone()))
                .collect();
            draft
                .rules
                .push(section([("match", table.into()), (member, members.into())]));
        }
    }
    if salts.len() == 1 {
        let note = "the salt of column.mask.hash is not copied; put it in TOWPATH_MASK_SALT, or in a file that mask_salt_file names";
        draft.to_do.push(note.into());
    }
    if !salts.is_empty() {
        draft.assume(&keys::MASK_SALT, "salt");
    }
    Ok(())
}

/// Debezium joins the columns of all entries that match a table, and we take one rule's. So no two rules share a table.
fn convert_keys(connector: &Options, draft: &mut Draft) -> Result<()> {
    const KEY: &str = "message.key.columns";
    let entries = connector
        .text(KEY)?
        .unwrap_or_default()
        .split(';')
        .map(str::trim);
    let (mut tables, mut keys) = (Vec::new(), Vec::new());
    for entry in entries.filter(|entry| !entry.is_empty()) {
        let malformed = || {
            connector.invalid(
                KEY,
                "write DATABASE.TABLE:COLUMN,COLUMN and a semicolon before the next table",
            )
        };
        let (table, columns) = entry.rsplit_once(':').ok_or_else(malformed)?;
        match columns
            .split(',')
            .map(|column| literal(column.trim()))
            .collect::<Option<Vec<_>>>()
        {
            Some(names) => {
                tables.push(table.trim());
                keys.push(names);
            }
            None => draft.refuse(
                KEY,
                format!(
                    "key_columns takes names, and \"{columns}\" has a pattern; write the names out"
                ),
            ),
        }
    }
    for table in BTreeSet::from_iter(&tables)
        .into_iter()
        .filter(|it| literal(it).is_none())
    {
        draft.to_do.push(format!(
            "a table that matches \"{table}\" in {KEY} and lacks one of its columns stops towpath, while Debezium used the other columns \
             or the primary key; `towpath check` finds those, so that you can narrow `match`"
        ));
    }
    let Some(regions) = regions(&tables, "") else {
        draft.refuse(KEY, too_many_rules());
        return Ok(());
    };
    for region in regions {
        let mut seen = BTreeSet::new();
        let names = region.members.iter().flat_map(|at| &keys[*at]);
        let names = names.filter(|name| seen.insert(name.to_lowercase()));
        draft.rules.push(section([
            ("match", region.pattern.into()),
            ("key_columns", Vec::from_iter(names.cloned()).into()),
        ]));
    }
    Ok(())
}

fn too_many_rules() -> String {
    format!("its patterns overlap so that they would need over {MAX_REGIONS} rules")
}
