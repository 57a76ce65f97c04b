//! Decides how to look for the next rows that meet a condition, so that no SELECT examines many rows.
//!
//! A LIMIT bounds only the rows that are found. So either an index must lead to the few rows that can meet the condition,
//! or the range of the key must end after a number of rows, whether they meet it or not.

use super::method::sorts_exactly;
use super::query::{self, Rows, row_key};
use super::reader::{MAX_ROWS, ReadError, TableReader};
use crate::mysql::field;
use towpath_core::copied::PackedRow;
use towpath_core::model::Table;
use towpath_core::schema::SqlCondition;

/// InnoDB never estimates a range at more than half of its table.
const MAX_ESTIMATE: usize = MAX_ROWS / 2;
/// Each chunk may examine all the rows that an index leads to, so those must not be many chunks.
const MAX_CHUNKS_BY_INDEX: usize = 50;
/// The kinds of access in EXPLAIN that read only a part of one index. It shows none if no row can match.
const LOOKUPS: [&str; 5] = ["", "const", "ref", "ref_or_null", "range"];

pub enum Search {
    /// Read the rest of the key through this index. Without one, the server chooses.
    ByIndex(Option<String>),
    /// Read up to this key. `None` if the range reaches the end.
    UpTo(Option<PackedRow>),
}

/// The rest of a table's key.
pub struct Rest<'a> {
    pub table: &'a Table,
    /// It has the key's order.
    pub index: &'a str,
    pub after: Option<&'a PackedRow>,
    pub last: Option<&'a PackedRow>,
}

impl Rest<'_> {
    /// `rows` is the size of a chunk.
    pub async fn search(
        &self,
        reader: &mut TableReader,
        condition: &SqlCondition,
        rows: usize,
    ) -> Result<Search, ReadError> {
        let (table, server) = (self.table, reader.server().await?);
        let explain = query::explain(table, self.after, condition)?;
        let plan = server.query_row(&explain).await?;
        // MariaDB has no column for partitions.
        let first = if server.facts.version.is_mariadb() {
            3
        } else {
            4
        };
        let text = |at: usize| field::<String>(&plan, first + at).unwrap_or_default();
        let (access, index, estimate) = (text(0), text(2), text(5));
        let is_few = |found: usize| found <= MAX_ESTIMATE.min(rows * MAX_CHUNKS_BY_INDEX);
        // With another index, the server must sort.
        let sorts_well = || (row_key(table).iter()).all(|at| sorts_exactly(&table.columns[*at]));
        if LOOKUPS.contains(&access.as_str())
            && (access.is_empty() || estimate.parse().is_ok_and(is_few))
            && (index == self.index || sorts_well())
        {
            return Ok(Search::ByIndex(Some(index).filter(|it| !it.is_empty())));
        }
        let nth = Rows::Nth {
            index: self.index,
            after: self.after,
            up_to: self.last,
            skip: rows - 1,
        };
        // A damaged index can give the key before the range.
        let bound = reader.key(table, nth).await?;
        Ok(Search::UpTo(bound.filter(|it| Some(it) != self.after)))
    }
}
