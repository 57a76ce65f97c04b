//! Writes the records of each changed row, and those for DDL, transactions and heartbeats.

use std::time::{Duration, Instant};

use super::compiler::{Compiler, Draft};
use super::facts::{Facts, source_micros};
use super::plan::{Compiled, Plan};
use super::program::{Input, Row, Written};
use super::template::{Template, Writing};
use crate::format::debezium::Options;
use crate::format::debezium::shape::{self, RowChange};
use crate::format::encode::event::{Event, oversized_row, oversized_table, same_value};
use crate::format::encode::partition::Partitions;
use crate::format::encode::writer::{Ddl, RecordWriter};
use crate::format::{Output, Records, Result};
use crate::model::{Change, StatementKind, TableName, Target, Transaction};
use crate::route::{Partition, Partitioner, Route};

pub struct DebeziumWriter {
    compiler: Compiler,
    options: Options,
    max_bytes: usize,
    facts: Facts,
    written: Written,
    buffers: [Vec<u8>; 2],
    partitions: Partitions,
    /// Whether the open transaction's rows were read from the table.
    is_copy: bool,
    /// Whether the open transaction has markers.
    is_counted: bool,
    /// BEGIN and END, unless a transform drops them.
    markers: [Option<Template>; 2],
    heartbeat: Option<(Template, Duration)>,
    last_heartbeat: Option<Instant>,
}

impl DebeziumWriter {
    pub fn new(output: &Output, mut compiler: Compiler) -> Result<Self> {
        let (pipeline, options) = (&output.name, &output.debezium);
        let (mut markers, mut heartbeat) = ([None, None], None);
        if options.transaction_metadata {
            for (marker, is_end) in markers.iter_mut().zip([false, true]) {
                let topic = options.transaction_topic(pipeline);
                let shape = |topic| vec![shape::marker(compiler.origin(), topic, is_end)];
                let draft = Draft::new(topic, shape);
                *marker = compiler.compile_alone(&draft)?;
            }
        }
        if let Some(interval) = options.heartbeat_interval {
            let topic = options.heartbeat_topic(pipeline);
            let draft = Draft::new(topic, |it| vec![shape::heartbeat(compiler.origin(), it)]);
            heartbeat = compiler.compile_alone(&draft)?.zip(Some(interval));
        }
        Ok(Self {
            compiler,
            options: options.clone(),
            max_bytes: output.max_record_bytes,
            facts: Facts::default(),
            written: Written::default(),
            buffers: Default::default(),
            partitions: Partitions::new(output),
            is_copy: false,
            is_counted: false,
            markers,
            heartbeat,
            last_heartbeat: None,
        })
    }

    /// `change` is as it is published, and `rows` are as they were logged.
    #[inline]
    fn send(
        &mut self,
        event: &Event<'_, Plan>,
        (kind, change): (RowChange, Change<'_>),
        rows: [Row<'_>; 2],
        out: &mut Records,
    ) -> Result<()> {
        let (plan, route) = (&event.table.plan, &event.table.route);
        if self.is_counted {
            self.facts.count(&route.table);
        }
        let partition = match route.partitioner {
            Partitioner::PrimaryKey => self.partitions.by_columns(route, change.row())?,
            _ => Some(self.partitions.choose(event, change)?),
        };
        let input = Input {
            options: &self.options,
            facts: &self.facts,
            columns: &route.table.columns,
            rows,
        };
        let of_row;
        let templates = match plan.records(route, (kind, self.is_copy), &mut self.compiler)? {
            Compiled::Fixed(templates) => &templates[..],
            Compiled::ByRow(by_row) => {
                of_row = by_row.templates(&input, &mut self.compiler, &mut self.buffers)?;
                &of_row
            }
        };
        let mut writing = Writing {
            written: &mut self.written,
            max_bytes: self.max_bytes,
            out,
        };
        for template in templates {
            let oversized = || Some(oversized_row(route, change.row()));
            template.write(&input, partition, &mut writing, oversized)?;
        }
        Ok(())
    }

    fn send_change(
        &mut self,
        event: &Event<'_, Plan>,
        change: Change<'_>,
        out: &mut Records,
    ) -> Result<()> {
        let (before, after) = change.images();
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        let is_same = |(old, new)| same_value(old, new) && !new.is_absent();
        let (kind, published) = match change {
            Change::Insert { .. } => (RowChange::Insert, change),
            Change::Delete { .. } => (RowChange::Delete, change),
            _ if self.options.skips_unchanged && before.iter().zip(after).all(is_same) => {
                return Ok(());
            }
            _ if event.table.plan.changes_key(before, after) => {
                let delete = (RowChange::DeleteOldKey, Change::Delete { before });
                self.send(event, delete, [before, after], out)?;
                (RowChange::InsertNewKey, Change::Insert { after })
            }
            _ => (RowChange::Update, change),
        };
        self.send(event, (kind, published), [before, after], out)
    }

    /// Writes a TRUNCATE among its table's rows, and any other statement as a schema change.
    fn send_ddl(
        &mut self,
        ddl: &mut Ddl<'_>,
        (target, physical): (&Target, &Target),
        out: &mut Records,
    ) -> Result<()> {
        let (statement, compiler) = (ddl.statement, &self.compiler);
        let (draft, partition) = if statement.kind == StatementKind::Truncate {
            let route = ddl.router.route_target(physical)?;
            let draft = compiler.draft(&route, RowChange::Truncate, false);
            (draft, route.statement_partition)
        } else {
            let topic = ddl.router.statement_topic_name(&physical.name);
            let shape = |it| {
                vec![shape::schema_change(
                    compiler.origin(),
                    it,
                    statement,
                    target,
                )]
            };
            let owner = ddl.router.statement_owner(&physical.name).cloned();
            (
                Draft {
                    owner,
                    ..Draft::new(topic, shape)
                },
                Partition::Fixed(0),
            )
        };
        // Debezium keeps a statement's time in whole milliseconds.
        let micros = source_micros(ddl.transaction, statement.origin.seconds) / 1000 * 1000;
        self.facts.start_event(&statement.origin, micros, None);
        let template = self.compiler.compile_alone(&draft)?;
        self.send_alone(template.as_ref(), Some(partition), Some(&target.name), out)
    }

    /// Writes a record that has no row.
    fn send_alone(
        &self,
        template: Option<&Template>,
        partition: Option<Partition>,
        table: Option<&TableName>,
        out: &mut Records,
    ) -> Result<()> {
        let input = Input {
            options: &self.options,
            facts: &self.facts,
            columns: &[],
            rows: [&[]; 2],
        };
        let mut writing = Writing {
            written: &mut Written::default(),
            max_bytes: self.max_bytes,
            out,
        };
        template.map_or(Ok(()), |template| {
            template.write(&input, partition, &mut writing, || {
                table.map(oversized_table)
            })
        })
    }

    fn send_marker(&mut self, transaction: &Transaction, is_end: bool, out: &mut Records) {
        (self.facts).set_source_time(source_micros(transaction, transaction.seconds));
        // Only a column's value can fail.
        _ = self.send_alone(self.markers[usize::from(is_end)].as_ref(), None, None, out);
    }
}

impl RecordWriter for DebeziumWriter {
    type Plan = Plan;

    fn plan(&self, route: &Route) -> Plan {
        Plan::new(route)
    }

    fn begin(&mut self, transaction: &Transaction, out: &mut Records) {
        self.is_copy = transaction.copy.is_some();
        self.is_counted =
            self.options.transaction_metadata && transaction.has_rows && !self.is_copy;
        self.facts.start_transaction(transaction);
        if self.is_counted {
            self.facts.start_counting(transaction);
            self.send_marker(transaction, false, out);
        }
    }

    fn rows(&mut self, event: &Event<'_, Plan>, out: &mut Records) -> Result<()> {
        let micros = source_micros(event.transaction, event.origin.seconds);
        (self.facts).start_event(event.origin, micros, event.repeated_sql());
        self.written.memos.clear();
        event.for_each_change(|change| {
            self.send_change(event, change, out)?;
            self.facts.row += u32::from(!self.is_copy);
            Ok(())
        })
    }

    fn statement(&mut self, mut ddl: Ddl<'_>, out: &mut Records) -> Result<()> {
        for targets in ddl.statement.targets.iter().zip(&ddl.physical.targets) {
            self.send_ddl(&mut ddl, targets, out)?;
        }
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction, out: &mut Records) {
        if std::mem::take(&mut self.is_counted) {
            self.send_marker(transaction, true, out);
        }
    }

    fn idle(&mut self, out: &mut Records) {
        if let Some((template, interval)) = &self.heartbeat
            && (self.last_heartbeat).is_none_or(|last| last.elapsed() >= *interval)
        {
            self.last_heartbeat = Some(Instant::now());
            self.facts.read_clock();
            _ = self.send_alone(Some(template), Some(Partition::Fixed(0)), None, out);
        }
    }
}
