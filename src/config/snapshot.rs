//! Digests of a pipeline's settings and of the files that they name. A reload compares two snapshots to see what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use toml::Value;

use super::setting::{Key, Kind};
use super::values::{Given, Precedence, Values};
use super::{keys, merge, parse, sink};
use crate::sink::SinkUrl;
use crate::text_file::read_bytes;

const MAX_FILE_MIB: u64 = 16;

/// A setting, a Kafka property or a section. It holds no value, so it is safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// Such as `include`, `kafka.linger.ms`, `merge.eu.standby` or `[[table]]`.
    pub label: String,
    /// `None` for a section.
    pub key: Option<&'static Key>,
}

#[derive(Clone, PartialEq, Eq)]
struct Entry {
    key: Option<&'static Key>,
    digest: Vec<u8>,
    /// The flag or the variable that overrides this value.
    overridden_by: Option<String>,
}

/// By label.
type Entries = BTreeMap<String, Entry>;

#[derive(Clone, Default)]
pub struct Snapshot {
    effective: Entries,
    overridden: Entries,
    /// The named files that can be read only once.
    pub pipes: Vec<PathBuf>,
}

impl Snapshot {
    /// Wrong values are left out. Building the settings reports them.
    pub fn of(values: &Values) -> Self {
        let mut snapshot = Self::default();
        snapshot.add_settings(values, "", |_| true);
        for (name, own) in merge::sources(values).unwrap_or_default() {
            let is_own = |key: &Key| {
                let items = |values: &Values| values.given(key).map(|it| it.items.clone());
                items(&own) != items(values)
            };
            snapshot.add_settings(&own, &format!("merge.{name}."), is_own);
        }
        snapshot.add_kafka_properties(values);
        for name in ["table", "transform"] {
            if let Some(section) = values.sections.get(name) {
                let digest = snapshot.digest(&[section.to_string()], &files_in(section));
                snapshot.add(format!("[[{name}]]"), None, digest, None);
            }
        }
        snapshot
    }

    /// What differs from `earlier`, and takes effect.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Item> {
        let item = |(label, entry): (&String, &Entry)| Item {
            label: label.clone(),
            key: entry.key,
        };
        (differences(&earlier.effective, &self.effective).map(item)).collect()
    }

    /// The label of each value that differs from `earlier` and takes no effect, and what overrides it.
    pub fn overridden_changes_since(&self, earlier: &Self) -> Vec<(String, String)> {
        differences(&earlier.overridden, &self.overridden)
            .filter_map(|(label, entry)| Some((label.clone(), entry.overridden_by.clone()?)))
            .collect()
    }

    fn add(
        &mut self,
        label: String,
        key: Option<&'static Key>,
        digest: Vec<u8>,
        by: Option<&Given>,
    ) {
        let overridden_by = by.map(|given| given.origin.clone());
        let entries = match overridden_by {
            Some(_) => &mut self.overridden,
            None => &mut self.effective,
        };
        let entry = Entry {
            key,
            digest,
            overridden_by,
        };
        entries.insert(label, entry);
    }

    fn add_settings(&mut self, values: &Values, prefix: &str, is_wanted: impl Fn(&Key) -> bool) {
        // Properties and merged sources have entries of their own.
        let is_single = |key: &Key| *key != keys::KAFKA_PROPERTY.key && *key != keys::MERGE.key;
        for key in keys::ALL.iter().filter(|it| is_single(it) && is_wanted(it)) {
            let strongest = strongest(values, key);
            for given in values.all_given(key) {
                let files = if names_a_file(key) {
                    &given.items[..]
                } else {
                    &[]
                };
                let digest = self.digest(&given.items, files);
                let by = strongest.filter(|it| it.precedence > given.precedence);
                let label = format!("{prefix}{}", key.name());
                // Of several overridden values, the one in the file matters, and it comes first.
                if by.is_none() || !self.overridden.contains_key(&label) {
                    self.add(label, Some(*key), digest, by);
                }
            }
        }
    }

    fn add_kafka_properties(&mut self, values: &Values) {
        let key: &'static Key = &keys::KAFKA_PROPERTY.key;
        let mut of_file = values.clone();
        of_file.keep_file_value(key);
        let properties = sink::kafka_properties(values).unwrap_or_default();
        let overridden = (sink::kafka_properties(&of_file).unwrap_or_default())
            .into_iter()
            .filter(|(name, value)| properties.get(name) != Some(value));
        let by = values
            .given(key)
            .filter(|it| it.precedence > Precedence::File);
        let all = (overridden.map(|it| (it, by))).chain(
            properties
                .clone()
                .into_iter()
                .map(|property| (property, None)),
        );
        for ((name, value), by) in all {
            let is_file = name.ends_with(".location") || name.ends_with(".keytab");
            let value = [value];
            let digest = self.digest(&value, if is_file { &value[..] } else { &[] });
            self.add(format!("kafka.{name}"), Some(key), digest, by);
        }
    }

    fn digest(&mut self, texts: &[String], files: &[String]) -> Vec<u8> {
        let mut digest = Sha256::new_with_prefix(texts.join("\0"));
        for path in files.iter().filter_map(|text| parse::path(text).ok()) {
            if path.is_file() {
                digest.update(read_bytes(&path, MAX_FILE_MIB).unwrap_or_default());
            } else if path.exists() && !path.is_dir() {
                self.pipes.push(path);
            }
        }
        digest.finalize().to_vec()
    }
}

/// Each with its new entry, or with the old one if it is gone.
fn differences<'a>(
    old: &'a Entries,
    new: &'a Entries,
) -> impl Iterator<Item = (&'a String, &'a Entry)> {
    let labels = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let changed = labels.into_iter().filter(|it| old.get(*it) != new.get(*it));
    changed.filter_map(|label| new.get_key_value(label).or(old.get_key_value(label)))
}

fn names_a_file(key: &Key) -> bool {
    matches!(key.kind, Kind::Text("FILE") | Kind::List("FILE"))
}

/// The paths in the tables of a section, such as a rule's `mask_salt_file`.
fn files_in(section: &Value) -> Vec<String> {
    let tables = section.as_array().into_iter().flatten();
    let entries = tables.filter_map(Value::as_table).flatten();
    let files = entries.filter(|(name, _)| name.replace('-', "_").ends_with("_file"));
    (files.filter_map(|(_, path)| path.as_str().map(Into::into))).collect()
}

/// The value with the highest precedence. A secret can also be given by a file, a command or a URL.
fn strongest<'a>(values: &'a Values, key: &Key) -> Option<&'a Given> {
    let secret_of = |key: &Key| {
        key.id
            .trim_end_matches("_FILE")
            .trim_end_matches("_COMMAND")
    };
    // Most settings are not given, and need no search for the other ways.
    values.given(key)?;
    let ways = keys::ALL.iter().copied();
    let ways = ways.filter(|other| secret_of(other) == secret_of(key));
    let url = match secret_of(key) {
        "SOURCE_PASSWORD" => (values.get(&keys::SOURCE).ok().flatten())
            .and_then(|url| url.password)
            .map(|_| &keys::SOURCE.key),
        "SINK_PASSWORD" => match values.get(&keys::SINK) {
            Ok(SinkUrl::Mysql(url)) => url.password,
            Ok(SinkUrl::Canal(url)) => url.password,
            _ => None,
        }
        .map(|_| &keys::SINK.key),
        _ => None,
    };
    let given = ways.chain(url).filter_map(|way| values.given(way));
    given.max_by_key(|it| it.precedence)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Returns the changes from one file to the other, and those that are overridden.
    fn compare(old: &str, new: &str, variables: &[(&str, &str)]) -> (String, String) {
        let [old, new] = [old, new].map(|text| snapshot(text, variables));
        let changes = new.changes_since(&old).into_iter().map(|it| it.label);
        let overridden = new.overridden_changes_since(&old).into_iter();
        let overridden = overridden.map(|(label, by)| format!("{label} by {by}"));
        (
            Vec::from_iter(changes).join(" "),
            Vec::from_iter(overridden).join(" "),
        )
    }

    fn snapshot(text: &str, variables: &[(&str, &str)]) -> Snapshot {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let variables = variables.iter();
        let variables = variables.map(|(id, text)| (format!("TOWPATH_{id}").into(), text.into()));
        Snapshot::of(&Values::gather(Some(file.path()), variables, |_| None).unwrap())
    }

    #[test]
    fn each_change_is_named_and_a_new_layout_is_none() {
        let merge = "[[merge]]\nname = 'a'\nsource = 'mysql://u@a'\n";
        for (old, new, wanted) in [
            ("include = 'a'", "# why\r\ninclude = [\"a\"]", ""),
            ("include = 'a'", "exclude = 'b'", "exclude include"),
            ("[kafka]\na.b = 1", "kafka_property = ['a.b=1']", ""),
            ("[kafka]\na.b = 1", "[kafka]\na.b = 2", "kafka.a.b"),
            ("", "[[table]]\nmatch = 'a'", "[[table]]"),
            (merge, &format!("{merge}standby = 'b'"), "merge.a.standby"),
        ] {
            assert_eq!(compare(old, new, &[]), (wanted.into(), String::new()));
        }
    }

    #[test]
    fn a_change_under_a_variable_is_named_with_it() {
        for (new, variable, wanted) in [
            ("include = 'a'", ("INCLUDE", "b"), "include"),
            (
                "source_password = 'a'",
                ("SOURCE_PASSWORD_FILE", "/b"),
                "source_password",
            ),
            (
                "source_password_file = '/a'",
                ("SOURCE", "mysql://u:b@db"),
                "source_password_file",
            ),
            ("[kafka]\na = 1", ("KAFKA_PROPERTY", "a=2"), "kafka.a"),
        ] {
            let wanted = format!("{wanted} by TOWPATH_{}", variable.0);
            assert_eq!(compare("", new, &[variable]), (String::new(), wanted));
        }
        let without_password = [("SOURCE", "mysql://u@db")];
        let found = compare("", "source_password = 'a'", &without_password);
        assert_eq!(found, ("source_password".into(), String::new()));
    }

    #[test]
    fn the_content_of_each_named_file_counts() {
        let named = tempfile::NamedTempFile::new().unwrap();
        let path = named.path().display();
        let text = format!(
            "source_tls_ca = '{path}'\n[kafka]\nssl.ca.location = '{path}'\n[[table]]\nmask_salt_file = '{path}'"
        );
        let old = snapshot(&text, &[]);
        fs::write(&named, "new").unwrap();
        let changes = snapshot(&text, &[]).changes_since(&old);
        assert_eq!(
            Vec::from_iter(changes.iter().map(|it| &it.label)),
            ["[[table]]", "kafka.ssl.ca.location", "source_tls_ca"]
        );
    }
}
