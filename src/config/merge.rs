//! The sources of a merge. Each gets the pipeline's settings, with its own on top.
//!
//! A source's own come from its `[[merge]]` table, and from values that begin with `NAME=`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{ConfigError, Result};
use super::setting::Key;
use super::values::{Given, Precedence, Values};
use super::{file, keys, parse};
use crate::error_code::ErrorCode;
use crate::source::position::{Start, Until};

/// Their positions are saved together, in one Kafka record.
const MAX_SOURCES: usize = 256;

const PASSWORDS: [&Key; 3] = [
    &keys::SOURCE_PASSWORD.key,
    &keys::SOURCE_PASSWORD_FILE.key,
    &keys::SOURCE_PASSWORD_COMMAND.key,
];
/// These take `NAME=VALUE`.
const PREFIXED: [&Key; 6] = [
    &keys::STANDBY.key,
    &keys::FROM.key,
    &keys::SCHEMA.key,
    &keys::SCHEMA_DATABASE.key,
    &keys::UNTIL.key,
    &keys::SKIP_TRANSACTIONS.key,
];

fn is_of_a_source(key: &Key) -> bool {
    let of_merge = [&keys::MERGE.key, &keys::MERGE_WAIT.key];
    key.heading == keys::SOURCE.heading && !of_merge.contains(&key)
        || PREFIXED.contains(&key)
        || *key == keys::ON_POSITION_LOST.key
}

/// What one source is given for itself.
type Own = Vec<(&'static Key, Given)>;

/// In name order. Empty for a pipeline that does not merge.
pub fn sources(values: &Values) -> Result<Vec<(Arc<str>, Values)>> {
    let mut all = from_tables(values)?;
    let mut named = Vec::new();
    for (name, url) in values.get(&keys::MERGE)? {
        if named.contains(&name) {
            let why = format!("two sources are named {name}; give each its own name");
            return Err(values.invalid(&keys::MERGE, why));
        }
        let given = values.given(&keys::MERGE).map(|it| Given {
            items: vec![url],
            origin: format!("the source {name} in {}", it.origin),
            precedence: it.precedence,
        });
        let own = all.entry(name.clone()).or_default();
        own.retain(|(key, _)| **key != keys::SOURCE.key);
        own.extend(given.map(|given| (&keys::SOURCE.key, given)));
        named.push(name);
    }
    if all.is_empty() {
        return match values.precedence(&keys::MERGE_WAIT) {
            Some(_) => Err(values.invalid(&keys::MERGE_WAIT, "it needs --merge; remove it")),
            None => Ok(Vec::new()),
        };
    }
    if all.len() > MAX_SOURCES {
        return Err(ConfigError::invalid(format!(
            "there are {} sources to merge, and the limit is {MAX_SOURCES}; share them among pipelines",
            all.len()
        )));
    }
    if values.precedence(&keys::SOURCE).is_some() {
        let why =
            "merge takes its place; remove it, and list that server as --merge NAME=mysql://...";
        return Err(values.invalid(&keys::SOURCE, why));
    }
    let names = Vec::from_iter(all.keys().cloned());
    let build = |(name, own): (String, Own)| {
        let values = of_source(values, &name, own, &names)?;
        Ok((name.into(), values))
    };
    all.into_iter().map(build).collect()
}

fn from_tables(values: &Values) -> Result<BTreeMap<String, Own>> {
    let mut all = BTreeMap::new();
    let Some(section) = values.sections.get("merge") else {
        return Ok(all);
    };
    let file = values.file.clone().unwrap_or_default();
    let wrong_shape = || {
        let file = file.display();
        ConfigError::invalid(format!(
            "merge in {file} must be a list; begin each source with [[merge]], and give it a name and a source"
        ))
    };
    for (table, number) in section.as_array().ok_or_else(wrong_shape)?.iter().zip(1..) {
        let place = format!("[[merge]] number {number} in {}", file.display());
        let refuse = |why: &str| ConfigError::invalid(format!("{place}: {why}"));
        let mut table = table.as_table().ok_or_else(wrong_shape)?.clone();
        let name = table.remove("name").as_ref().and_then(file::scalar);
        let name = parse::source_name(&name.ok_or_else(|| refuse("it has no name; add one"))?);
        let name = name.map_err(|why| refuse(&why))?;
        let mut own = Own::new();
        for (key, origin, items) in file::settings(table, &place)? {
            if !is_of_a_source(key) {
                return Err(ConfigError::new(
                    ErrorCode::UnknownSetting,
                    format!(
                        "{origin} is a setting of the whole pipeline; move it above the first [[merge]]"
                    ),
                ));
            }
            let precedence = Precedence::File;
            let given = Given {
                items,
                origin,
                precedence,
            };
            own.push((key, given));
        }
        if all.insert(name, own).is_some() {
            return Err(refuse("another source has this name; give each its own"));
        }
    }
    Ok(all)
}

fn of_source(pipeline: &Values, name: &str, own: Own, names: &[String]) -> Result<Values> {
    let mut values = pipeline.clone();
    for (key, given) in own.iter().filter(|(key, _)| !PASSWORDS.contains(key)) {
        values.replace(key, Some(given.clone()));
    }
    for key in PREFIXED {
        let mut choices = Vec::new();
        for given in pipeline.all_given(key) {
            let is_for_all = |text: &str| names.len() == 1 || suits_all(key, text);
            let [for_all, for_this] = split(given, name, names, is_for_all)?;
            choices.extend([(0, for_all), (2, for_this)]);
        }
        for (_, given) in own.iter().filter(|(it, _)| *it == key) {
            let [mut unnamed, named] = split(given, name, &[name.into()], |_| true)?;
            unnamed.items.extend(named.items);
            choices.push((1, unnamed));
        }
        // `--from earliest` on the command line is for this run, and beats a table's `from`, which was for the first.
        choices.retain(|(_, given)| !given.items.is_empty());
        let chosen = choices
            .into_iter()
            .max_by_key(|(rank, given)| (given.precedence, *rank));
        values.replace(key, chosen.map(|(_, given)| given));
    }
    let mut has_password = own.iter().any(|(key, _)| PASSWORDS.contains(key));
    let missing =
        || ConfigError::mismatch(format!("the [[merge]] named {name} has no source; add one"));
    has_password |= (values.get(&keys::SOURCE)?.ok_or_else(missing)?.password).is_some();
    for key in PASSWORDS.into_iter().filter(|_| has_password) {
        let given = own.iter().find(|(it, _)| *it == key);
        values.replace(key, given.map(|(_, given)| given.clone()));
    }
    Ok(values)
}

/// Returns the items without a name, and those for the source `name`.
fn split(
    given: &Given,
    name: &str,
    names: &[String],
    needs_no_name: impl Fn(&str) -> bool,
) -> Result<[Given; 2]> {
    let (mut unnamed, mut named) = (Vec::new(), Vec::new());
    for item in &given.items {
        match item
            .split_once('=')
            .map(|(to, text)| (to.trim(), text.trim()))
        {
            Some((to, text)) if to == name => named.push(text.to_owned()),
            Some((to, _)) if names.iter().any(|it| it == to) => {}
            None if needs_no_name(item) => unnamed.push(item.clone()),
            _ => {
                let (origin, names) = (&given.origin, names.join(", "));
                return Err(ConfigError::mismatch(format!(
                    "{origin}: say which source it is for, as NAME=VALUE; here the sources are {names}"
                )));
            }
        }
    }
    Ok([unnamed, named].map(|items| Given {
        items,
        ..given.clone()
    }))
}

/// An offset, a GTID or an address is of one server. A mistake is left to the setting's own parser.
fn suits_all(key: &Key, text: &str) -> bool {
    *key == keys::FROM.key && !matches!(text.parse(), Ok(Start::Position(_) | Start::Gtids(_)))
        || *key == keys::UNTIL.key && !matches!(text.parse(), Ok(Until::Position(_)))
        || [&keys::SCHEMA.key, &keys::SCHEMA_DATABASE.key].contains(&key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::pipeline_settings;
    use crate::mysql::PasswordSource;
    use crate::settings::{Settings, TransactionName};

    fn settings(file: &str, flags: &[(&Key, &[&str])]) -> Result<Settings> {
        let config = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&config, file).unwrap();
        pipeline_settings(&Values::gather(
            Some(config.path()),
            std::iter::empty(),
            |key| {
                let (_, items) = flags.iter().find(|(it, _)| *it == key)?;
                Some(items.iter().map(|it| it.to_string()).collect())
            },
        )?)
    }

    const TWO: &str = "source_password = 'common'\nfrom = 'earliest'\n\
        [[merge]]\nname = 'a'\nsource = 'mysql://u@a1'\nstandby = ['a2']\nfrom = 'log.1:4'\n\
        [[merge]]\nname = 'b'\nsource = 'mysql://v:own@b1'\n";

    #[test]
    fn each_source_has_its_own_login_standbys_and_start() {
        let flags: [(&Key, &[&str]); 2] = [
            (&keys::MERGE, &["c=mysql://w@c1"]),
            (&keys::STANDBY, &["c=c2", "c=c3"]),
        ];
        let all = settings(TWO, &flags).unwrap();
        let describe = |it: &Settings| {
            let PasswordSource::Given(password) = &it.source.credentials.password else {
                panic!("no password");
            };
            let password = String::from_utf8(password.current().0).unwrap();
            let (name, count) = (it.merged_as.clone().unwrap(), it.source.addresses.len());
            format!(
                "{name} {password} {count} {}",
                it.from == Some(Start::Earliest)
            )
        };
        assert_eq!(
            Vec::from_iter(all.sources().map(describe)),
            ["a common 2 false", "b own 1 true", "c common 3 true"]
        );
        let again = settings(TWO, &[(&keys::FROM, &["latest", "b=log.2:4"])]).unwrap();
        let starts = Vec::from_iter(again.sources().map(|it| it.from.clone().unwrap()));
        assert_eq!(starts, [Start::Latest, "log.2:4".parse().unwrap()]);
    }

    #[test]
    fn a_value_for_one_source_leaves_the_others_their_default() {
        let file = format!("{TWO}skip_transactions = ['b=log.1:9']");
        let all = settings(&file, &[(&keys::FROM, &["a=latest"])]).unwrap();
        let b = all.source_named("b").unwrap();
        assert_eq!(b.from, Some(Start::Earliest));
        let wanted = "log.1:9".parse().unwrap();
        assert!(
            matches!(&b.skip_transactions[..], [TransactionName::Position(it)] if *it == wanted)
        );
    }

    #[test]
    fn mistakes_are_named_and_no_password_is_shown() {
        let cases: [(&str, &Key, &[&str], &str); 9] = [
            ("", &keys::MERGE, &["mysql://u:hush=@a"], "NAME=mysql://"),
            ("", &keys::MERGE, &["a=u:hush@a"], "the source a in --merge"),
            (
                "",
                &keys::MERGE,
                &["a=mysql://u@x", "a=mysql://u@y"],
                "two sources",
            ),
            (TWO, &keys::MERGE, &["c=mysql://u:hush@a2"], "a and c both"),
            (
                TWO,
                &keys::SOURCE,
                &["mysql://u:hush@x"],
                "merge takes its place",
            ),
            (TWO, &keys::STANDBY, &["x2"], "which source"),
            (TWO, &keys::FROM, &["log.1:4"], "which source"),
            (
                TWO,
                &keys::SKIP_TRANSACTIONS,
                &["z=log.1:4"],
                "the sources are a, b",
            ),
            (
                "[[merge]]\nname = 'a'\nformat = 'x'",
                &keys::NAME,
                &["n"],
                "move it above",
            ),
        ];
        for (file, key, items, wanted) in cases {
            let complaint = settings(file, &[(key, items)]).err().unwrap().to_string();
            let is_right = complaint.contains(wanted) && !complaint.contains("hush");
            assert!(is_right, "{items:?}: {complaint}");
        }
    }
}
