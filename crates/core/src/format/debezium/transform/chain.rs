//! Applies the transforms in order.

use super::outcome::{Outcome, Result, Seen};
use super::settings::{Action, Transform};
use super::{fields, flatten, logical_table, outbox};
use crate::format::debezium::connect::Shape;
use crate::format::debezium::{NameMode, Options};
use crate::model::TableName;

impl Transform {
    /// The topics that it can choose, with `*` for any text. `None` if it leaves the topic as it is.
    pub fn topic_glob(&self) -> Option<String> {
        match &self.action {
            Action::Route(rewrite) => Some(rewrite.glob()),
            Action::LogicalTable(it) => Some(it.topic.glob()),
            Action::Outbox(it) => Some(it.topic.glob()),
            Action::Flatten(it) => it.topic_field.as_ref().map(|_| "*".into()),
            Action::Extract(..) | Action::ValueToKey(_) | Action::Replace(..) | Action::Drop => {
                None
            }
        }
    }

    fn applies(&self, table: Option<&TableName>, topic: &str, is_tombstone: bool) -> Result<bool> {
        let topics = self.topics.as_ref().map(|it| it.matches(topic));
        let except = self.except_topics.as_ref().map(|it| it.matches(topic));
        let tables = (self.tables.as_ref())
            .is_none_or(|pattern| table.is_some_and(|name| pattern.matches(&name.to_string())));
        Ok(tables
            && self.tombstones.is_none_or(|wanted| wanted == is_tombstone)
            && topics.unwrap_or(Ok(true))?
            && !except.unwrap_or(Ok(false))?)
    }

    fn apply(&self, mut shape: Shape, seen: Option<Seen<'_>>, field_names: NameMode) -> Result {
        if !self.applies(shape.table.as_ref(), &shape.topic, shape.is_tombstone())? {
            return Ok(shape.into());
        }
        let is_unmatched = match &self.action {
            Action::Route(rewrite) => rewrite.apply(&shape.topic)?.is_none(),
            Action::LogicalTable(it) => logical_table::topic(it, &shape.topic)?.is_none(),
            _ => false,
        };
        let sees_both = matches!(self.action, Action::Flatten(_)) && self.tombstones.is_none();
        if !is_unmatched && !sees_both {
            shape.shares_headers_with = None;
        }
        match &self.action {
            Action::Flatten(settings) => return flatten::apply(settings, shape, seen),
            Action::Outbox(settings) => return outbox::apply(settings, shape, seen, field_names),
            Action::Drop => return Ok(Outcome::Dropped),
            Action::LogicalTable(settings) => logical_table::apply(settings, &mut shape)?,
            Action::Route(rewrite) => {
                shape.topic = rewrite.apply(&shape.topic)?.unwrap_or(shape.topic)
            }
            Action::Extract(part, field) => fields::extract(*part, field, &mut shape)?,
            Action::ValueToKey(names) => fields::value_to_key(names, &mut shape)?,
            Action::Replace(part, settings) => fields::replace(*part, settings, &mut shape)?,
        }
        Ok(shape.into())
    }
}

pub fn apply(options: &Options, mut shape: Shape, seen: Option<Seen<'_>>) -> Result {
    for (transform, number) in options.transforms.iter().zip(1..) {
        let outcome = transform.apply(shape, seen, options.field_names);
        shape = match outcome.map_err(|why| format!("in transform {number}, {why}"))? {
            Outcome::Record(shape) => *shape,
            other => return Ok(other),
        };
    }
    Ok(shape.into())
}

/// Where a record with a value goes, or `None` if that depends on its row.
pub fn topic_after(
    transforms: &[Transform],
    table: Option<&TableName>,
    topic: &str,
) -> Option<String> {
    let mut topic = topic.to_owned();
    for transform in transforms {
        // The encoder reports a pattern that fails.
        if !transform.applies(table, &topic, false).ok()? {
            continue;
        }
        let renamed = match &transform.action {
            Action::Route(rewrite) => rewrite.apply(&topic).ok()?,
            Action::LogicalTable(settings) => logical_table::topic(settings, &topic).ok()?,
            Action::Outbox(_) if table.is_some() => return None,
            Action::Flatten(it) if table.is_some() && it.topic_field.is_some() => return None,
            Action::Drop => return None,
            _ => None,
        };
        topic = renamed.unwrap_or(topic);
    }
    Some(topic)
}
