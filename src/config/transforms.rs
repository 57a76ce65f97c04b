//! Builds the chain of transforms from `debezium_flatten` and the file's `[[transform]]` sections.

use std::fmt::Display;
use std::str::FromStr;

use toml::Value;

use super::error::{ConfigError, Result, nearest};
use super::file_advice::{below, find_setting, plain_key};
use super::values::Values;
use super::{file, keys};
use towpath_core::format::debezium::transform::{
    Action, Flatten, LogicalTable, Outbox, Part, Replace, Rewrite, TopicPattern, Transform,
};
use towpath_core::route::Pattern;

const TYPES: &str = "flatten, outbox, logical-table, route, extract-key, extract-value, value-to-key, \
                     replace-key-fields, replace-value-fields or drop";

pub fn transforms(values: &Values) -> Result<Vec<Transform>> {
    let mut transforms = Vec::from_iter(flatten_by_flags(values)?);
    let Some(sections) = values.sections.get("transform") else {
        return Ok(transforms);
    };
    let wrong_shape = || {
        ConfigError::invalid("write each transform under [[transform]], with two pairs of brackets")
    };
    for (section, number) in sections.as_array().ok_or_else(wrong_shape)?.iter().zip(1..) {
        let given = section.as_table().ok_or_else(wrong_shape)?.iter();
        let section = Section {
            given: given.map(|(key, value)| (plain_key(key), value)).collect(),
            known: Vec::new(),
        };
        let in_section = |why| ConfigError::invalid(format!("[[transform]] {number}: {why}"));
        transforms.push(section.transform().map_err(in_section)?);
    }
    Ok(transforms)
}

fn flatten_by_flags(values: &Values) -> Result<Option<Transform>> {
    let flatten = Flatten {
        deletes: values.get(&keys::DEBEZIUM_FLATTEN_DELETES)?,
        fields: values.get(&keys::DEBEZIUM_FLATTEN_ADD_FIELDS)?,
        headers: values.get(&keys::DEBEZIUM_FLATTEN_ADD_HEADERS)?,
        ..Flatten::default()
    };
    if values.get(&keys::DEBEZIUM_FLATTEN)? {
        return Ok(Some(Action::Flatten(flatten).into()));
    }
    let options = [
        &keys::DEBEZIUM_FLATTEN_DELETES.key,
        &keys::DEBEZIUM_FLATTEN_ADD_FIELDS.key,
        &keys::DEBEZIUM_FLATTEN_ADD_HEADERS.key,
    ];
    match options.iter().find(|key| values.text(key).is_some()) {
        Some(key) if values.text(&keys::DEBEZIUM_FLATTEN).is_none() => {
            Err(values.invalid(key, "this has no effect alone; also set debezium_flatten"))
        }
        _ => Ok(None),
    }
}

struct Section<'a> {
    given: Vec<(String, &'a Value)>,
    /// The keys that have been asked for.
    known: Vec<&'static str>,
}

impl<'a> Section<'a> {
    fn transform(mut self) -> Result<Transform, String> {
        let transform = self.read();
        // A misspelt key is the likelier cause of one that is missing.
        let is_unknown = |(key, _): &&(String, _)| !self.known.contains(&key.as_str());
        let Some((key, _)) = self.given.iter().find(is_unknown) else {
            return transform;
        };
        let (edits, meant) = nearest(key, self.known);
        match transform {
            Ok(_) if find_setting(key).is_some() => {
                Err(format!("{key} {}", below("[[transform]]")))
            }
            Err(why) if edits > 2 => Err(why),
            _ => Err(format!(
                "{key:?} is not a setting of this transform; the nearest is {meant}"
            )),
        }
    }

    fn read(&mut self) -> Result<Transform, String> {
        let tables = self.text("match")?.map(Pattern::new).transpose();
        let transform = Transform {
            tables: tables.map_err(|error| error.to_string())?,
            topics: self.text("topics")?.map(TopicPattern::new).transpose()?,
            except_topics: (self.text("except_topics")?.map(TopicPattern::new)).transpose()?,
            tombstones: self.switch("tombstones")?,
            action: self.action()?,
        };
        let has_condition = self.given.len() > 1;
        if matches!(transform.action, Action::Drop) && !has_condition {
            return Err("this would drop every record; add match, topics or tombstones".into());
        }
        Ok(transform)
    }

    fn action(&mut self) -> Result<Action, String> {
        let kind = self.text("type")?.unwrap_or_default();
        Ok(match kind.to_ascii_lowercase().replace('_', "-").as_str() {
            "flatten" => Action::Flatten(self.flatten()?),
            "outbox" => Action::Outbox(self.outbox()?),
            "logical-table" => Action::LogicalTable(self.logical_table()?),
            "route" => Action::Route(self.rewrite("regex", "replacement")?),
            "extract-key" => Action::Extract(Part::Key, self.required("field")?.into()),
            "extract-value" => Action::Extract(Part::Value, self.required("field")?.into()),
            "value-to-key" => match self.list("fields")? {
                fields if fields.is_empty() => return Err("fields is missing; name some".into()),
                fields => Action::ValueToKey(fields),
            },
            "replace-key-fields" => Action::Replace(Part::Key, self.replace()?),
            "replace-value-fields" => Action::Replace(Part::Value, self.replace()?),
            "drop" => Action::Drop,
            _ => return Err(format!("set type to one of {TYPES}")),
        })
    }

    fn flatten(&mut self) -> Result<Flatten, String> {
        Ok(Flatten {
            deletes: self.choice("deletes")?,
            fields: self.list("add_fields")?,
            headers: self.list("add_headers")?,
            field_prefix: self.text_or("field_prefix", "__")?,
            header_prefix: self.text_or("header_prefix", "__")?,
            topic_field: self.text("topic_field")?.map(Into::into),
        })
    }

    fn outbox(&mut self) -> Result<Outbox, String> {
        let regex = self.text_or("regex", "(?<routedByValue>.*)")?;
        let replacement = self.text_or("replacement", "outbox.event.${routedByValue}")?;
        Ok(Outbox {
            id_field: self.text_or("id_field", "id")?,
            key_field: self.text_or("key_field", "aggregateid")?,
            payload_field: self.text_or("payload_field", "payload")?,
            topic_field: self.text_or("topic_field", "aggregatetype")?,
            fields: self.list("add_fields")?,
            expands_json: self.switch("expand_json")?.unwrap_or(false),
            tombstone_on_empty_payload: self.switch("tombstone_on_empty_payload")? == Some(true),
            stops_on_update: match self
                .text("on_update")?
                .map(str::to_ascii_lowercase)
                .as_deref()
            {
                None | Some("continue") => false,
                Some("stop") => true,
                Some(_) => return Err("on_update takes stop or continue".into()),
            },
            topic: Rewrite::new(&regex, &replacement)?,
        })
    }

    fn logical_table(&mut self) -> Result<LogicalTable, String> {
        let key_field = self.text_or("key_field", "__dbz__physicalTableIdentifier")?;
        let has_unique_keys = self.switch("unique_keys")?.unwrap_or(true);
        let has_key_regex = self.text("key_regex")?.or(self.text("key_replacement")?);
        Ok(LogicalTable {
            key_field: has_unique_keys.then_some(key_field),
            schema_names: self.choice("schema_names")?,
            topic: self.rewrite("regex", "replacement")?,
            key: (has_key_regex.map(|_| self.rewrite("key_regex", "key_replacement")))
                .transpose()?,
        })
    }

    fn replace(&mut self) -> Result<Replace, String> {
        let pair = |text: &String| match *Vec::from_iter(text.split(':')) {
            [old, new] if !new.is_empty() => Ok((old.into(), new.into())),
            _ => Err(format!("renames has {text:?} where OLD:NEW belongs")),
        };
        Ok(Replace {
            include: self.list("include")?,
            exclude: self.list("exclude")?,
            renames: (self.list("renames")?.iter().map(pair)).collect::<Result<_, _>>()?,
        })
    }

    fn rewrite(
        &mut self,
        regex: &'static str,
        replacement: &'static str,
    ) -> Result<Rewrite, String> {
        let (regex, replacement) = (self.required(regex), self.required(replacement));
        Rewrite::new(regex?, replacement?)
    }

    /// `takes` describes the values that `convert` accepts.
    fn get<T>(
        &mut self,
        key: &'static str,
        takes: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        self.known.push(key);
        let found = self.given.iter().find(|(given, _)| given == key);
        let converted =
            found.map(|(_, value)| convert(value).ok_or(format!("{key} takes {takes}")));
        converted.transpose()
    }

    fn text(&mut self, key: &'static str) -> Result<Option<&'a str>, String> {
        self.get(key, "text in quotes", Value::as_str)
    }

    fn text_or(&mut self, key: &'static str, default: &str) -> Result<String, String> {
        Ok(self.text(key)?.unwrap_or(default).into())
    }

    fn required(&mut self, key: &'static str) -> Result<&'a str, String> {
        self.text(key)?.ok_or(format!("{key} is missing; set it"))
    }

    fn switch(&mut self, key: &'static str) -> Result<Option<bool>, String> {
        self.get(key, "true or false", file::switch)
    }

    fn choice<T: FromStr<Err = String> + Default>(
        &mut self,
        key: &'static str,
    ) -> Result<T, String> {
        let chosen = self.text(key)?.map_or(Ok(T::default()), str::parse);
        chosen.map_err(|why| format!("in {key}, {why}"))
    }

    fn list<T: FromStr<Err: Display>>(&mut self, key: &'static str) -> Result<Vec<T>, String> {
        let items: Option<Vec<_>> = self.get(key, r#"a list, as in ["a", "b"]"#, file::texts)?;
        let parse = |item: &str| item.parse().map_err(|why| format!("in {key}, {why}"));
        items.into_iter().flatten().map(parse).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(toml: &str) -> Result<Vec<Transform>> {
        let config = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&config, toml).unwrap();
        transforms(&Values::gather(
            Some(config.path()),
            std::iter::empty(),
            |_| None,
        )?)
    }

    /// The digest that decides whether records keep their numbers is made of this text.
    #[test]
    fn the_debug_text_follows_the_patterns_and_nothing_else() {
        let shown = |regex: &str| {
            let toml =
                format!("[[transform]]\ntype = 'route'\nregex = '{regex}'\nreplacement = '${{a}}'");
            format!("{:?}", parse(&toml).unwrap())
        };
        assert_eq!(shown("(?<a>.)(?<b>x)"), shown("(?<a>.)(?<b>x)"));
        assert_ne!(shown("(?<a>.)(?<b>x)"), shown("(?<a>.)(?<b>y)"));
    }

    #[test]
    fn a_faulty_transform_is_refused_with_the_remedy() {
        for (toml, remedy) in [
            ("[transform]\ntype = 'flatten'", "two pairs of brackets"),
            (
                "[[transform]]\ntype = 'unwrap'",
                "1: set type to one of flatten",
            ),
            (
                "[[transform]]\ntype = 'flatten'\ndelets = 'drop'",
                "nearest is deletes",
            ),
            (
                "[[transform]]\ntype = 'flatten'\ndeletes = 'none'",
                "not one of tombstone",
            ),
            (
                "[[transform]]\ntype = 'flatten'\nadd_fields = 'op,table'",
                "takes a list",
            ),
            (
                "[[transform]]\ntype = 'flatten'\nadd_fields = ['a.b']",
                "source.ts_ms",
            ),
            (
                "[[transform]]\ntype = 'route'\nregexp = 'a'\nreplacement = 'b'",
                "nearest is regex",
            ),
            (
                "[[transform]]\ntype = 'route'\nregex = 'a'",
                "replacement is missing",
            ),
            (
                "[[transform]]\ntype = 'route'\nregex = '('\nreplacement = ''",
                "regular expression",
            ),
            (
                "[[transform]]\ntype = 'outbox'\nregex = '.*'",
                "names a group",
            ),
            (
                "[[transform]]\ntype = 'outbox'\nadd_fields = ['a:key']",
                "not one of header",
            ),
            (
                "[[transform]]\ntype = 'replace-key-fields'\nrenames = ['a']",
                "OLD:NEW",
            ),
            ("[[transform]]\ntype = 'drop'", "drop every record"),
            (
                "debezium_flatten_deletes = 'drop'",
                "also set debezium_flatten",
            ),
        ] {
            let message = parse(toml).unwrap_err().to_string();
            assert!(message.contains(remedy), "{toml}: {message}");
        }
    }
}
