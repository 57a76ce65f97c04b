//! `inspect stats`: what fills the log. It counts all that is logged, whether or not it was committed.

mod histogram;
mod summary;

use std::collections::BTreeMap;

use bumpalo::Bump;

use super::Result;
use super::log::{Bodies, Log};
use super::scan::{Scan, Scanned};
use super::table_maps::TableMapCache;
use crate::tools::terminal::Terminal;
use histogram::Histogram;
use summary::{Amount, Summary, TableAmounts, TopTransaction, Totals};
use towpath_core::binlog::{self, DecodeError, Event, Query, RowPlan, Rows, TableMap, kind};
use towpath_core::model::{Flavor, Operation, TableName};
use towpath_core::route::Filter;

pub fn print(mut scan: Scan, filter: Option<&Filter>, top: u16, out: &mut Terminal) -> Result<()> {
    let mut counter = Counter {
        filter,
        ..Counter::default()
    };
    let (mut summary, mut histogram) = (Summary::default(), Histogram::default());
    let mut times: Option<(u64, u64)> = None;
    let mut gather = || -> Result<()> {
        while let Some(logged) = scan.next()? {
            let Some(measured) = counter.measure(&mut scan.log, &logged)? else {
                continue;
            };
            let (transaction, micros) = (&logged.group.transaction, logged.group.micros());
            let (rows, bytes) = (measured.rows, logged.bytes);
            let totals = Totals {
                transactions: 1,
                rows,
                bytes,
            };
            summary.totals += totals;
            *summary.outcomes.entry(logged.outcome()).or_default() += 1;
            histogram.add(micros / 1_000_000, totals);
            times = Some(times.map_or((micros, micros), |(a, b)| (a.min(micros), b.max(micros))));
            let seconds = measured.seconds(transaction.commit_micros);
            let entry = || TopTransaction {
                position: transaction.start.clone(),
                gtid: transaction.gtid.as_ref().map(ToString::to_string),
                time: out.time(micros),
                seconds,
                rows,
                bytes,
                table: (measured.first_table).map(|index| counter.tables[index].name()),
            };
            keep_top(&mut summary.largest, top, |it| it.bytes >= bytes, entry);
            keep_top(&mut summary.longest, top, |it| it.seconds >= seconds, entry);
        }
        Ok(())
    };
    // What came before a damaged event is still worth showing.
    let outcome = gather();
    if outcome.is_ok() || times.is_some() {
        summary.first = times.map(|(first, _)| out.time(first));
        summary.last = times.map(|(_, last)| out.time(last));
        summary.tables = counter.tables;
        (summary.tables).sort_by_key(|table| std::cmp::Reverse(table.bytes()));
        summary.histogram = histogram.finish(out);
        if out.as_json {
            out.serialize(&summary)?;
        } else {
            summary.write(out)?;
        }
    }
    outcome
}

fn keep_top(
    list: &mut Vec<TopTransaction>,
    top: u16,
    is_ahead: impl Fn(&TopTransaction) -> bool,
    new: impl FnOnce() -> TopTransaction,
) {
    let rank = list.partition_point(is_ahead);
    if rank < top.into() {
        list.insert(rank, new());
        list.truncate(top.into());
    }
}

#[derive(Default)]
struct Counter<'a> {
    filter: Option<&'a Filter>,
    /// The index in `tables`, and a plan that skips over a row; `None` for a table that is left out.
    table_maps: TableMapCache<Option<(usize, RowPlan)>>,
    arena: Bump,
    indexes: BTreeMap<TableName, usize>,
    tables: Vec<TableAmounts>,
}

struct Measured {
    rows: u64,
    first_table: Option<usize>,
    /// When its first statement began and its last one ended, in Unix seconds.
    began: u64,
    ended: u64,
}

impl Measured {
    /// The log has the beginning in whole seconds only, so the length is in whole seconds too.
    fn seconds(&self, commit_micros: Option<u64>) -> u64 {
        let ended = commit_micros.map_or(self.ended, |micros| micros / 1_000_000);
        ended.saturating_sub(self.began)
    }
}

impl Counter<'_> {
    /// `None` for a transaction that is left out.
    fn measure(&mut self, log: &mut Log, logged: &Scanned) -> Result<Option<Measured>> {
        if !logged.is_selected {
            return Ok(None);
        }
        self.table_maps.clear_if_full();
        let mut measured = Measured {
            rows: 0,
            first_table: None,
            began: u64::MAX,
            ended: 0,
        };
        log.replay(&logged.extent, Bodies::Read, |event, _| {
            let (seconds, mut duration) = (u64::from(event.header.seconds), 0);
            match event.header.kind {
                kind::QUERY | kind::MARIADB_COMPRESSED_QUERY | kind::EXECUTE_LOAD_QUERY => {
                    duration = Query::parse(event)?.duration_seconds;
                }
                kind::TABLE_MAP => self.table_maps.table_map(event.body)?,
                kind::XID | kind::XA_PREPARE => {}
                rows if binlog::is_rows_event(rows) => {
                    self.count(event, logged.version.flavor, &mut measured)?
                }
                // A relay log's own events have unrelated times.
                _ => return Ok(()),
            }
            measured.began = measured.began.min(seconds);
            // On a replica whose clock is behind, the duration is negative.
            let ended = seconds + (duration as i32).max(0) as u64;
            measured.ended = measured.ended.max(ended);
            Ok(())
        })?;
        Ok((self.filter.is_none() || measured.first_table.is_some()).then_some(measured))
    }

    fn count(&mut self, event: &Event<'_>, flavor: Flavor, measured: &mut Measured) -> Result<()> {
        let table = self.table_maps.of_rows(event.body, |map| {
            let name = binlog::table_name(map)?;
            if self.filter.is_some_and(|filter| !filter.follows(&name)) {
                return Ok(None);
            }
            let plan = RowPlan::without_columns(&TableMap::parse(map, flavor)?);
            let index = self.indexes.entry(name).or_insert_with_key(|name| {
                self.tables.push(TableAmounts::of(name));
                self.tables.len() - 1
            });
            Ok(Some((*index, plan)))
        })?;
        let Some(Some((index, plan))) = table else {
            return Ok(());
        };
        let table = &mut self.tables[*index];
        let rows = Rows::new(plan, event.header.kind, event.body)?;
        let mut count = 0;
        let counted = rows.for_each(&mut self.arena, |_| {
            count += 1;
            Ok::<_, DecodeError>(())
        });
        if let Err(cause) = counted
            && !std::mem::replace(&mut table.is_undercounted, true)
        {
            let name = table.name();
            tracing::warn!("not all rows of {name} can be counted without its definition: {cause}");
        }
        let amount: &mut Amount = match rows.operation() {
            Operation::Insert => &mut table.insert,
            Operation::Update => &mut table.update,
            Operation::Delete => &mut table.delete,
        };
        amount.rows += count;
        amount.bytes += u64::from(event.header.length);
        measured.rows += count;
        measured.first_table.get_or_insert(*index);
        Ok(())
    }
}
