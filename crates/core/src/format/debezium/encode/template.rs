//! A whole record, compiled.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::HashSet;

use super::part::{Converter, Frames, Part};
use super::program::{Input, Program, Syntax, Written};
use crate::format::debezium::connect::{Node, Place, Shape};
use crate::format::debezium::transform::Part as Role;
use crate::format::memos::MemoId;
use crate::format::records::MissingId;
use crate::format::schemas::SubjectSchema;
use crate::format::{Fault, Header, Oversized, Record, Records, Result};
use crate::model::Value;
use crate::route::{Partition, Topic, hash};

/// Header names come from the settings, so there are few of them, and they can stay for ever.
fn intern(name: &str) -> &'static str {
    static NAMES: LazyLock<Mutex<HashSet<&str>>> = LazyLock::new(Mutex::default);
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let name = (names.get(name).copied()).unwrap_or_else(|| name.to_owned().leak());
    names.insert(name);
    name
}

pub struct Template {
    topic: Arc<Topic>,
    partition: Option<Place>,
    key: Option<Part>,
    /// Whether the record before it has the same key in the same topic, as a tombstone's delete has.
    pub repeats_key: bool,
    value: Option<Part>,
    /// `None` is a header that is always null.
    headers: Vec<(&'static str, Option<Program>)>,
    /// Set if all rows of an event have the same headers.
    headers_memo: Option<MemoId>,
    /// Whether all events have the same, too.
    has_constant_headers: bool,
    /// The sizes of the headers' names.
    name_bytes: usize,
}

/// The state that lasts while one event is written.
pub struct Writing<'a> {
    pub written: &'a mut Written,
    pub max_bytes: usize,
    pub out: &'a mut Records,
}

impl Template {
    pub fn compile(
        shape: &Shape,
        topic: Arc<Topic>,
        converter: Converter<'_>,
        frames: &mut Frames,
    ) -> Result<Self> {
        let mut part = |node: &Option<Node>, role| match node {
            Some(node) => converter.part((node, role), &topic.name, frames),
            None => Ok(None),
        };
        let (key, value) = (
            part(&shape.key, Role::Key)?,
            part(&shape.value, Role::Value)?,
        );
        let header = |(name, node): &(String, Node)| {
            let compile = || Program::compile(node, Syntax::plain(&node.schema), converter.options);
            (intern(name), (!node.is_null()).then(compile))
        };
        let headers: Vec<_> = shape.headers.iter().map(header).collect();
        let mut programs = headers.iter().flat_map(|(_, program)| program);
        Ok(Self {
            topic,
            partition: shape.partition,
            key,
            repeats_key: false,
            value,
            has_constant_headers: programs.clone().all(Program::is_constant),
            headers_memo: (programs.all(Program::is_same_for_an_event)).then(MemoId::unique),
            name_bytes: headers.iter().map(|(name, _)| name.len()).sum(),
            headers,
        })
    }

    pub fn schemas(&self) -> impl Iterator<Item = &Arc<SubjectSchema>> {
        self.key.iter().chain(&self.value).filter_map(Part::schema)
    }

    /// Without a `partition`, the key's hash chooses one, as in Kafka's Java producer.
    #[inline]
    pub fn write(
        &self,
        input: &Input<'_>,
        partition: Option<Partition>,
        writing: &mut Writing<'_>,
        oversized: impl FnOnce() -> Option<Box<Oversized>>,
    ) -> Result<()> {
        let mut partition = self.partition_in_row(input)?.or(partition);
        let Records {
            list, missing_ids, ..
        } = &*writing.out;
        let key = match list
            .last()
            .filter(|_| self.repeats_key && missing_ids.is_empty())
        {
            Some(earlier) => {
                partition = Some(earlier.partition);
                earlier.key.clone()
            }
            None => write_part(&self.key, partition.is_none(), input, writing)?,
        };
        let value = write_part(&self.value, false, input, writing)?;
        let headers = self.write_headers(input, writing)?;

        let out = &mut *writing.out;
        let by_key = |key| Partition::Hashed(hash::kafka(key));
        let partition = partition.or_else(|| out.slice(&key).map(by_key));
        let mut record = Record {
            topic: self.topic.clone(),
            partition: partition.unwrap_or(Partition::Fixed(0)),
            key,
            value,
            headers,
            oversized: None,
        };
        let size = self.name_bytes + record.size(&out.headers[record.headers.clone()]);
        if record.value.is_some() && size > self.topic.limit(writing.max_bytes) {
            record.oversized = oversized();
        }
        out.list.push(record);
        Ok(())
    }

    #[inline]
    fn partition_in_row(&self, input: &Input<'_>) -> Result<Option<Partition>> {
        let Some((side, at)) = self.partition else {
            return Ok(None);
        };
        let number = match input.rows[side as usize][at] {
            Value::Null => return Ok(None),
            Value::Int(number) => i32::try_from(number).ok(),
            Value::UInt(number) => i32::try_from(number).ok(),
            _ => None,
        };
        let problem = "is no partition number; take the column out of the outbox's add_fields";
        match number.and_then(|number| u32::try_from(number).ok()) {
            Some(number) => Ok(Some(Partition::Fixed(number))),
            None => Err(Fault::does_not_fit(&input.columns[at], problem)),
        }
    }

    #[inline]
    fn write_headers(&self, input: &Input<'_>, writing: &mut Writing<'_>) -> Result<Range<usize>> {
        let Writing { written, out, .. } = writing;
        let memos = match self.has_constant_headers {
            true => &out.constant_headers,
            false => &written.memos,
        };
        if let Some(earlier) = self.headers_memo.and_then(|id| memos.get(id)) {
            return Ok(earlier);
        }
        let first = out.headers.len();
        for (name, program) in &self.headers {
            let start = out.bytes.len();
            let is_there = match program {
                Some(program) => program.write(&mut out.bytes, input, written)?,
                None => false,
            };
            let value = is_there.then_some(start..out.bytes.len());
            out.headers.push(Header { name, value });
        }
        let memos = match self.has_constant_headers {
            true => &mut out.constant_headers,
            false => &mut written.memos,
        };
        if let Some(id) = self.headers_memo {
            memos.set(id, first..out.headers.len());
        }
        Ok(first..out.headers.len())
    }
}

#[inline]
fn write_part(
    part: &Option<Part>,
    decides_partition: bool,
    input: &Input<'_>,
    Writing { written, out, .. }: &mut Writing<'_>,
) -> Result<Option<Range<usize>>> {
    let Some(part) = part else {
        return Ok(None);
    };
    let id = part.schema().and_then(|schema| schema.id());
    let range = part.write(&mut out.bytes, id.unwrap_or(0), input, written)?;
    if let (Some(schema), None, Some(range)) = (part.schema(), id, &range) {
        out.missing_ids.push(MissingId {
            schema: schema.clone(),
            record: out.list.len(),
            part: range.clone(),
            decides_partition,
        });
    }
    Ok(range)
}
