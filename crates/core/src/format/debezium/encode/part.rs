//! A key or a value as its converter writes it: the payload, and its schema or that schema's id.

use std::ops::Range;
use std::sync::Arc;

use super::program::{Input, Program, Syntax, Written};
use crate::format::debezium::avro::{Reader, avro_schema, record_name};
use crate::format::debezium::connect::{Node, Schema};
use crate::format::debezium::notation::json_schema;
use crate::format::debezium::transform::Part as Role;
use crate::format::debezium::{Options, SubjectStrategy};
use crate::format::schemas::SubjectSchema;
use crate::format::text::Put;
use crate::format::{Fault, Result};

#[derive(Clone, PartialEq)]
enum Frame {
    /// JSON, in which null is a word.
    Payload,
    /// All that stands before the JSON payload.
    Wrapper(Arc<[u8]>),
    Plain,
    Avro(Arc<SubjectSchema>),
    /// Confluent's serializer leaves out the length of bytes that stand alone.
    AvroBytes(Arc<SubjectSchema>),
}

/// Lets a table's records share the text of their schemas.
#[derive(Default)]
pub struct Frames(Vec<Frame>);

#[derive(Clone, Copy)]
pub struct Converter<'a> {
    pub options: &'a Options,
    /// `Json` or `Avro`.
    pub syntax: Syntax,
}

impl Converter<'_> {
    /// `None` is Kafka's null.
    pub fn part(
        self,
        (node, role): (&Node, Role),
        topic: &str,
        frames: &mut Frames,
    ) -> Result<Option<Part>> {
        let (options, schema) = (self.options, &node.schema);
        let (is_plain, has_schema) = match role {
            Role::Key => (options.plain_keys, options.key_schemas),
            Role::Value => (options.plain_values, options.value_schemas),
        };
        let syntax = match Syntax::plain(schema) {
            Syntax::Plain if is_plain => Syntax::Plain,
            // With a string converter, the null that replaces a deleted row is Kafka's.
            _ if is_plain && node.is_null() => return Ok(None),
            _ => self.syntax,
        };
        if node.is_null() && syntax != Syntax::Json {
            return Ok(None);
        }
        refuse_repeated_names(schema)?;
        let frame = match syntax {
            Syntax::Json if has_schema => {
                let mut opening = br#"{"schema":"#.to_vec();
                json_schema(&mut opening, schema, None);
                opening.put(r#","payload":"#);
                Frame::Wrapper(opening.into())
            }
            Syntax::Json => Frame::Payload,
            Syntax::Plain | Syntax::PlainStruct => Frame::Plain,
            Syntax::Avro => {
                let subject = self.subject(schema, role, topic)?;
                let text = avro_schema(schema).map_err(Fault::Shape)?;
                let registered = Arc::new(SubjectSchema::new(subject, text));
                match schema.kind == "bytes" && !schema.is_optional {
                    true => Frame::AvroBytes(registered),
                    false => Frame::Avro(registered),
                }
            }
        };
        let known = frames.0.iter().find(|known| **known == frame).cloned();
        Ok(Some(Part {
            frame: known.unwrap_or_else(|| frames.0.push_mut(frame).clone()),
            program: Program::compile(node, syntax, options),
        }))
    }

    fn subject(self, schema: &Schema, role: Role, topic: &str) -> Result<String> {
        let (strategy, word) = match role {
            Role::Key => (self.options.key_subject, "key"),
            Role::Value => (self.options.value_subject, "value"),
        };
        match (strategy, record_name(schema)) {
            (SubjectStrategy::Topic, _) => Ok(format!("{topic}-{word}")),
            (SubjectStrategy::Record, Some(name)) => Ok(name.into()),
            (SubjectStrategy::TopicRecord, Some(name)) => Ok(format!("{topic}-{name}")),
            (_, None) => Err(Fault::Shape(format!(
                "the {word} is no record, so it has no name for its subject; set schema_registry_{word}_subject to topic"
            ))),
        }
    }
}

fn refuse_repeated_names(schema: &Schema) -> Result<()> {
    let mut names = foldhash::HashSet::default();
    for (name, field) in &schema.fields {
        if !names.insert(name) {
            return Err(Fault::Shape(format!(
                "two fields would be named {name:?}; set debezium_field_names to avro_unicode, or correct the transform \
                 that adds or renames one"
            )));
        }
        refuse_repeated_names(field)?;
    }
    schema
        .items
        .as_deref()
        .map_or(Ok(()), refuse_repeated_names)
}

pub struct Part {
    frame: Frame,
    program: Program,
}

impl Part {
    pub fn schema(&self) -> Option<&Arc<SubjectSchema>> {
        match &self.frame {
            Frame::Avro(schema) | Frame::AvroBytes(schema) => Some(schema),
            Frame::Payload | Frame::Wrapper(_) | Frame::Plain => None,
        }
    }

    /// `None` is Kafka's null. `id` is that of an Avro schema.
    #[inline]
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        id: u32,
        input: &Input<'_>,
        written: &mut Written,
    ) -> Result<Option<Range<usize>>> {
        let start = out.len();
        match &self.frame {
            Frame::Wrapper(opening) => out.put(opening),
            Frame::Avro(_) | Frame::AvroBytes(_) => {
                let [a, b, c, d] = id.to_be_bytes();
                out.put([0, a, b, c, d]);
            }
            Frame::Payload | Frame::Plain => {}
        }
        let payload = out.len();
        let is_there = self.program.write(out, input, written)?;
        match self.frame {
            Frame::Wrapper(_) => out.push(b'}'),
            Frame::Plain | Frame::Avro(_) if !is_there => return Ok(None),
            Frame::AvroBytes(_) => {
                let length = Reader(&out[payload..]).bytes().map_or(0, <[u8]>::len);
                out.drain(payload..out.len() - length);
            }
            Frame::Payload | Frame::Plain | Frame::Avro(_) => {}
        }
        Ok(Some(start..out.len()))
    }
}
