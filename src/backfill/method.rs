//! Decides whether a table can be read in ranges of its key.
//!
//! Ranges find every row only if the key is unique, and if three things agree: the order in which the server returns
//! rows, its comparison of a column with a literal, and the range that it searches in the index for that literal. A
//! table for which that is in doubt is read with one SELECT that has no condition.

use super::query::{self, compares_exactly, row_key};
use crate::mysql::{MysqlError, Row, Server, field};
use towpath_core::model::sql::quote_table;
use towpath_core::model::{Column, ColumnKind, Table, Versioning};

/// Other engines show keys that they do not enforce. MERGE, FEDERATED and Spider only pass on other tables' rows.
const ENGINES_WITH_UNIQUE_KEYS: [&str; 7] = [
    "InnoDB",
    "MyISAM",
    "Aria",
    "MEMORY",
    "RocksDB",
    "TokuDB",
    "ndbcluster",
];

#[derive(Debug)]
pub enum Method {
    /// `index` has the key's order. Without one, the server sorts for each range.
    Ranges {
        index: Option<String>,
    },
    Snapshot(Snapshot),
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Worded to follow "because".
    pub reason: String,
    pub has_unique_key: bool,
}

/// One row of SHOW INDEX.
struct IndexPart {
    index: String,
    is_unique: bool,
    column: Option<usize>,
    /// `A`, `D`, or empty for an index without an order.
    direction: String,
    is_prefix: bool,
    /// Whether the index is a B-tree that a query may name.
    can_be_scanned: bool,
}

impl IndexPart {
    fn read(row: &Row, table: &Table, is_mariadb: bool) -> Self {
        let text = |at| field::<String>(row, at).unwrap_or_default();
        // The column is `Ignored` on MariaDB, and `Visible` on MySQL. Older servers lack it.
        let is_hidden = text(13) == if is_mariadb { "YES" } else { "NO" };
        Self {
            index: text(2),
            is_unique: text(1) == "0" && text(9) != "YES",
            column: table.column_index(&text(4)),
            direction: text(5),
            is_prefix: !text(7).is_empty(),
            can_be_scanned: text(10) != "HASH" && !is_hidden,
        }
    }
}

impl Method {
    /// Asks the server, because the catalog has no engines, prefixes or directions.
    pub(super) async fn choose(server: &mut Server, table: &Table) -> Result<Self, MysqlError> {
        let show_index = format!("SHOW INDEX FROM {}", quote_table(&table.name));
        let shown = server.query(&show_index).await?;
        let engines = server.query(&query::engine(&table.name)).await?;
        let engine: String = engines
            .first()
            .map_or(Ok(String::new()), |it| field(it, 0))?;
        let is_mariadb = server.facts.version.is_mariadb();
        let read = |row| IndexPart::read(row, table, is_mariadb);
        let mut parts: Vec<_> = shown.iter().map(read).collect();
        // The hidden `row_end` ends each unique key, and is the same in all current rows.
        if table.versioning == Some(Versioning::Implicit) {
            parts.retain(|part| part.column.is_some());
        }
        Ok(Self::of(table, &engine, &parts))
    }

    fn of(table: &Table, engine: &str, parts: &[IndexPart]) -> Self {
        let snapshot = |reason, has_unique_key| {
            Self::Snapshot(Snapshot {
                reason,
                has_unique_key,
            })
        };
        if !(ENGINES_WITH_UNIQUE_KEYS.iter()).any(|it| it.eq_ignore_ascii_case(engine)) {
            let reason = format!("the engine {engine} may hold several rows with one key");
            return snapshot(reason, false);
        }
        let key = row_key(table);
        let is_in_key =
            |it: &IndexPart| it.is_unique && it.column.is_some_and(|at| key.contains(&at));
        let indexes = parts.chunk_by(|a, b| a.index == b.index);
        let unique: Vec<_> = indexes.filter(|it| it.iter().all(is_in_key)).collect();
        if unique.is_empty() {
            return snapshot("the server shows no unique key for it".into(), false);
        }
        let mut columns = key.iter().map(|at| &table.columns[*at]);
        // A virtual column can depend on the session, so its value may not be the one in the index.
        let may_be_virtual = |it: &Column| it.generated && table.primary_index().is_none();
        if let Some(column) =
            (columns.clone()).find(|it| !compares_exactly(it) || may_be_virtual(it))
        {
            let reason = format!(
                "the server may not compare {:?} in the order of its index",
                column.name
            );
            return snapshot(reason, true);
        }
        let index = unique.iter().find(|index| has_order_of(index, &key));
        if index.is_none() && !columns.all(sorts_exactly) {
            return snapshot("no index has the order of its key".into(), true);
        }
        let index = index.map(|parts| parts[0].index.clone());
        Self::Ranges { index }
    }
}

fn has_order_of(index: &[IndexPart], key: &[usize]) -> bool {
    let is_ordered = |part: &IndexPart| {
        let has_direction = !part.direction.is_empty() && part.direction == index[0].direction;
        has_direction && part.can_be_scanned && !part.is_prefix
    };
    let columns = index.iter().map(|part| part.column);
    index.iter().all(is_ordered) && columns.eq(key.iter().copied().map(Some))
}

/// Without an index, the server sorts strings by a weight of limited length, and puts -0 before 0.
pub(super) fn sorts_exactly(column: &Column) -> bool {
    use ColumnKind::*;
    let is_integer = matches!(column.kind, TinyInt | SmallInt | MediumInt | Int | BigInt);
    is_integer
        || matches!(
            column.kind,
            Decimal | Enum | Year | Date | Time | DateTime | Timestamp
        )
}
