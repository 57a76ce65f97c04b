//! A key, value or header, compiled into constant bytes and the few steps between them.

use std::ops::Range;

use foldhash::HashMap;

use super::facts::Facts;
use crate::format::debezium::Options;
use crate::format::debezium::connect::{Content, Datum, Fact, Node, Place, Schema, Side};
use crate::format::debezium::notation::{Avro, Json, Notation, Plain, write_datum, write_value};
use crate::format::encode::event::same_value;
use crate::format::memos::{MemoId, Memos};
use crate::format::text::Put;
use crate::format::{Fault, Result};
use crate::model::{Column, Value};

pub type Row<'a> = &'a [Value<'a>];

/// What programs read.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub options: &'a Options,
    pub facts: &'a Facts,
    pub columns: &'a [Column],
    /// Indexed by `Side`. A row that the change lacks is empty.
    pub rows: [Row<'a>; 2],
}

impl Input<'_> {
    #[inline]
    pub fn write_column<N: Notation>(&self, out: &mut Vec<u8>, (side, at): Place) -> Result<bool> {
        let value = &self.rows[side as usize][at];
        write_value::<N>(out, value, &self.columns[at], self.options)
    }

    #[inline]
    fn is_unchanged(&self, at: usize) -> bool {
        same_value(&self.rows[0][at], &self.rows[1][at])
    }
}

/// Where the output already has something that need not be written anew.
#[derive(Default)]
pub struct Written {
    /// What the current event's records all share.
    pub memos: Memos,
    /// By column: the values of the current record's before image. Only `Operation::Remembered` sets one.
    before: Vec<Range<usize>>,
}

impl Written {
    #[inline]
    fn remember(&mut self, at: usize, value: Range<usize>) {
        if self.before.len() <= at {
            self.before.resize(at + 1, 0..0);
        }
        self.before[at] = value;
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    Avro,
    Plain,
    PlainStruct,
}

impl Syntax {
    pub fn plain(schema: &Schema) -> Self {
        match schema.is_struct() || schema.items.is_some() {
            true => Self::PlainStruct,
            false => Self::Plain,
        }
    }
}

/// A range of `Program::bytes`.
type Span = Range<u32>;

struct Step {
    /// Written before the operation.
    opening: Span,
    operation: Operation,
    /// If the value is null, this replaces the opening. `None` if it must not be null.
    if_null: Option<Span>,
}

enum Operation {
    Column(Place),
    /// A column of the before image, whose value a later step may repeat.
    Remembered(usize),
    /// That column of the after image. Most are not changed by an update.
    Repeated(usize),
    Fact(Fact),
    /// Steps that write the same for all rows of an event.
    Shared(MemoId, Box<[Step]>),
    EachTable(Box<Program>),
}

impl Step {
    fn is_same_for_an_event(&self) -> bool {
        match self.operation {
            Operation::Fact(fact) => fact.is_same_for_an_event(),
            Operation::Shared(..) => true,
            Operation::Column(_) | Operation::EachTable(_) => false,
            Operation::Remembered(_) | Operation::Repeated(_) => false,
        }
    }
}

pub struct Program {
    syntax: Syntax,
    bytes: Vec<u8>,
    steps: Vec<Step>,
    /// Where the bytes after the last step begin.
    closing: usize,
    /// Whether a null from its one step makes the whole null.
    is_bare: bool,
}

impl Program {
    pub fn compile(node: &Node, syntax: Syntax, options: &Options) -> Self {
        let (schema, content) = (&node.schema, &node.content);
        let mut program = Self {
            syntax,
            bytes: Vec::new(),
            steps: Vec::new(),
            closing: 0,
            is_bare: matches!(content, Content::Column(_) | Content::Fact(_))
                && replacement(schema, options).is_none(),
        };
        match syntax {
            Syntax::Json => program.add::<Json>(schema, content, options),
            Syntax::Avro => program.add::<Avro>(schema, content, options),
            Syntax::Plain => program.add::<Plain<false>>(schema, content, options),
            Syntax::PlainStruct => program.add::<Plain<true>>(schema, content, options),
        }
        program.pair_images();
        program.share_steps();
        program
    }

    pub fn is_constant(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn is_same_for_an_event(&self) -> bool {
        self.steps.iter().all(Step::is_same_for_an_event)
    }

    fn add<N: Notation>(&mut self, schema: &Schema, content: &Content, options: &Options) {
        if *content == Content::NULL {
            return write_null::<N>(&mut self.bytes, schema, options);
        }
        let before_branch = self.bytes.len();
        if schema.is_optional {
            N::present(&mut self.bytes, schema.default.is_some());
        }
        let operation = match (content, &schema.items) {
            (Content::Constant(datum), _) => return write_datum::<N>(&mut self.bytes, datum),
            (Content::List(items), Some(item)) => {
                // `array` lends the buffer to which `add` appends.
                let mut bytes = std::mem::take(&mut self.bytes);
                N::array(&mut bytes, items.iter(), |bytes, content| {
                    std::mem::swap(bytes, &mut self.bytes);
                    self.add::<N>(item, content, options);
                    std::mem::swap(bytes, &mut self.bytes);
                });
                return self.bytes = bytes;
            }
            (Content::List(contents), None) => {
                N::punctuation(&mut self.bytes, "{");
                for (at, ((name, field), content)) in schema.fields.iter().zip(contents).enumerate()
                {
                    N::field(&mut self.bytes, name, at == 0);
                    self.add::<N>(field, content, options);
                }
                return N::punctuation(&mut self.bytes, "}");
            }
            (Content::EachTable(content), item) => {
                let schema = item.as_deref().cloned().unwrap_or_default();
                let content = Content::clone(content);
                let item = Self::compile(&Node { schema, content }, self.syntax, options);
                Operation::EachTable(item.into())
            }
            (Content::Column(place), _) => Operation::Column(*place),
            (Content::Fact(fact), _) => Operation::Fact(*fact),
        };
        let opening = self.closing as u32..self.bytes.len() as u32;
        let if_null = (schema.is_optional || N::ALWAYS_HAS_NULL).then(|| {
            self.bytes.extend_from_within(self.closing..before_branch);
            write_null::<N>(&mut self.bytes, schema, options);
            opening.end..self.bytes.len() as u32
        });
        self.closing = self.bytes.len();
        self.steps.push(Step {
            opening,
            operation,
            if_null,
        });
    }

    fn pair_images(&mut self) {
        let mut before = HashMap::default();
        for index in 0..self.steps.len() {
            match self.steps[index].operation {
                Operation::Column((Side::Before, at)) => _ = before.insert(at, index),
                Operation::Column((Side::After, at)) if before.contains_key(&at) => {
                    self.steps[before[&at]].operation = Operation::Remembered(at);
                    self.steps[index].operation = Operation::Repeated(at);
                }
                _ => {}
            }
        }
    }

    fn share_steps(&mut self) {
        let mut steps = std::mem::take(&mut self.steps).into_iter().peekable();
        while let Some(step) = steps.next() {
            if !step.is_same_for_an_event() || !steps.peek().is_some_and(Step::is_same_for_an_event)
            {
                self.steps.push(step);
                continue;
            }
            let others = std::iter::from_fn(|| steps.next_if(Step::is_same_for_an_event));
            let shared = [step].into_iter().chain(others).collect();
            self.steps.push(Step {
                opening: 0..0,
                operation: Operation::Shared(MemoId::unique(), shared),
                if_null: None,
            });
        }
        self.steps.shrink_to_fit();
        self.bytes.shrink_to_fit();
    }

    /// Returns false if what it wrote is a null that stands alone. `written` has ranges of `out`.
    #[inline]
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        input: &Input<'_>,
        written: &mut Written,
    ) -> Result<bool> {
        let table = input.facts.table;
        match self.syntax {
            Syntax::Json => self.run::<Json>(out, input, written, table),
            Syntax::Avro => self.run::<Avro>(out, input, written, table),
            Syntax::Plain => self.run::<Plain<false>>(out, input, written, table),
            Syntax::PlainStruct => self.run::<Plain<true>>(out, input, written, table),
        }
    }

    #[inline]
    fn run<N: Notation>(
        &self,
        out: &mut Vec<u8>,
        input: &Input<'_>,
        written: &mut Written,
        table: usize,
    ) -> Result<bool> {
        let has_null = self.run_steps::<N>(&self.steps, out, input, written, table)?;
        out.put(&self.bytes[self.closing..]);
        Ok(!(self.is_bare && has_null))
    }

    fn run_steps<N: Notation>(
        &self,
        steps: &[Step],
        out: &mut Vec<u8>,
        input: &Input<'_>,
        written: &mut Written,
        table: usize,
    ) -> Result<bool> {
        let constant = |span: &Span| &self.bytes[span.start as usize..span.end as usize];
        let mut has_null = false;
        for step in steps {
            let start = out.len();
            match constant(&step.opening) {
                // Most of Avro's are a branch or nothing, for which a call to copy is slow.
                [] => {}
                [byte] => out.push(*byte),
                bytes => out.put(bytes),
            }
            let is_there = match &step.operation {
                // A null is empty, and so is an empty text in plain notation.
                Operation::Repeated(at)
                    if !written.before[*at].is_empty() && input.is_unchanged(*at) =>
                {
                    out.extend_from_within(written.before[*at].clone());
                    true
                }
                Operation::Column(place) => input.write_column::<N>(out, *place)?,
                Operation::Repeated(at) => input.write_column::<N>(out, (Side::After, *at))?,
                Operation::Remembered(at) => {
                    let start = out.len();
                    let is_there = input.write_column::<N>(out, (Side::Before, *at))?;
                    written.remember(*at, start..out.len());
                    is_there
                }
                Operation::Fact(fact) => input.facts.write::<N>(out, *fact, table),
                Operation::Shared(id, steps) => {
                    if let Some(earlier) = written.memos.get(*id) {
                        out.extend_from_within(earlier);
                    } else {
                        self.run_steps::<N>(steps, out, input, written, table)?;
                        written.memos.set(*id, start..out.len());
                    }
                    true
                }
                Operation::EachTable(item) => {
                    // The item has only facts, which cannot fail.
                    N::array(out, 0..input.facts.table_count(), |out, table| {
                        _ = item.run::<N>(out, input, written, table)
                    });
                    true
                }
            };
            if !is_there {
                out.truncate(start);
                out.put(constant(
                    step.if_null
                        .as_ref()
                        .ok_or_else(|| unexpected_null(step, input))?,
                ));
                has_null = true;
            }
        }
        Ok(has_null)
    }
}

fn replacement<'a>(schema: &'a Schema, options: &Options) -> Option<&'a Datum> {
    (schema.default.as_ref()).filter(|_| options.replaces_null_with_default)
}

fn write_null<N: Notation>(out: &mut Vec<u8>, schema: &Schema, options: &Options) {
    let Some(default) = replacement(schema, options) else {
        return N::null(out, schema.default.is_some());
    };
    if schema.is_optional {
        N::present(out, true);
    }
    write_datum::<N>(out, default);
}

#[cold]
fn unexpected_null(step: &Step, input: &Input<'_>) -> Fault {
    let problem = "is NULL, which its definition and so its Avro schema forbid; \
                   read this transaction with debezium-json";
    match step.operation {
        Operation::Column((_, at)) | Operation::Remembered(at) | Operation::Repeated(at) => {
            Fault::does_not_fit(&input.columns[at], problem)
        }
        _ => Fault::Shape("a required field has no value; report this as a bug".into()),
    }
}
