//! Table definitions for a place in the log that no saved catalog covers, from the live server.
//!
//! The server shows only today's definitions. One is valid at an earlier place if no DDL has touched the table since. So
//! we read the live catalog, then search the log from that place to an end taken *after* the read: DDL that raced the
//! read is found like any other. A touched table stays unknown until DDL in the log defines it.

use foldhash::{HashMap, HashSet};

use crate::mysql::LogEnd;
use crate::source::{Result, Source};
use towpath_core::model::{Cursor, Gtid, Position, StatementKind, TableName, Transaction};
use towpath_core::schema::{Catalog, Ddl, Lookup, NOT_YET_CREATED};
use towpath_core::transaction::Group;

pub struct LiveCatalog {
    pub catalog: Catalog,
    /// The log's end after the live catalog was read.
    pub end: LogEnd,
    /// The log's end before it was read.
    pub(super) read_at: LogEnd,
    /// The last DDL on each table or database, by its folded name.
    touches: HashMap<TableName, Touch>,
    /// Those of them whose first DDL makes them.
    created: HashSet<TableName>,
}

#[derive(Clone)]
struct Touch {
    position: Position,
    /// The live catalog may show the table from before or after this DDL.
    raced: bool,
}

pub enum LiveTable<'a> {
    Unchanged(Lookup<'a>),
    ChangedLater(&'a Position),
    /// The live catalog is older than the transaction, so it must be read again.
    Outdated,
}

impl LiveCatalog {
    pub async fn read(source: &Source<'_>, from: &Cursor) -> Result<Self> {
        let mut live = Self::unsearched(source).await?;
        live.search(source, from, |_| false).await?;
        Ok(live)
    }

    pub(super) async fn unsearched(source: &Source<'_>) -> Result<Self> {
        let read_at = source.server.log_end().await?;
        let catalog = source.server.catalog().await?;
        Ok(Self::new(catalog, read_at, source.server.log_end().await?))
    }

    pub(super) fn new(catalog: Catalog, read_at: LogEnd, end: LogEnd) -> Self {
        Self {
            catalog,
            end,
            read_at,
            touches: HashMap::default(),
            created: HashSet::default(),
        }
    }

    /// Returns true if it has stopped after a transaction with DDL, because `is_enough` said so.
    pub(super) async fn search(
        &mut self,
        source: &Source<'_>,
        from: &Cursor,
        mut is_enough: impl FnMut(&Group) -> bool,
    ) -> Result<bool> {
        let mut cursor = from.clone();
        let mut stream = source.scan(&cursor).await?;
        while let Some(group) = stream.next_before(&mut cursor, &self.end).await? {
            for logged in &group.ddl {
                self.note(&logged.ddl, &group.transaction);
            }
            if !group.ddl.is_empty() && is_enough(&group) {
                return Ok(true);
            }
            stream.pass(&mut cursor, &group);
        }
        Ok(false)
    }

    pub(super) fn keep_touches(&mut self, is_kept: impl Fn(&TableName) -> bool) {
        // DDL that cannot be read touches everything. `note` has listed the tables.
        if let Some(touch) = self.touches.remove(&TableName::new("", "")) {
            let databases = self.catalog.databases().map(|it| TableName::new(it, ""));
            (self.touches).extend(databases.map(|name| (name, touch.clone())));
        }
        self.touches.retain(|name, _| is_kept(name));
    }

    fn note(&mut self, ddl: &Ddl, transaction: &Transaction) {
        let touch = Touch {
            position: transaction.start.clone(),
            raced: !self.saw(transaction),
        };
        // CREATE IF NOT EXISTS changes nothing that was there, and what it makes has no earlier rows.
        if ddl.keeps_existing() && !touch.raced {
            return;
        }
        for (at, name) in ddl.touched().iter().enumerate() {
            let name = self.catalog.fold(name);
            // A rename lists each old name and then its new one.
            let is_made = ddl.kind() == StatementKind::CreateTable && !ddl.keeps_existing()
                || ddl.kind() == StatementKind::RenameTable && at % 2 == 1;
            if is_made && !self.touches.contains_key(&name) {
                self.created.insert(name.clone());
            }
            // These statements affect tables that they do not name.
            if ddl.kind() == StatementKind::DropDatabase || name.database.is_empty() {
                let catalog = &self.catalog;
                let databases = match name.database.as_str() {
                    "" => catalog.databases().collect(),
                    database => vec![database],
                };
                let inside = databases.iter().flat_map(|it| catalog.names_in(it, ""));
                let known = inside.filter(|table| catalog.is_known(table));
                (self.touches).extend(known.map(|table| (catalog.fold(table), touch.clone())));
            }
            self.touches.insert(name, touch.clone());
        }
    }

    /// Whether the transaction had committed when the live catalog was read.
    fn saw(&self, transaction: &Transaction) -> bool {
        // MariaDB's numbers can go back, and its GTIDs say no more than the position does.
        let gtid = (transaction.gtid.as_ref()).filter(|it| matches!(it, Gtid::MySql { .. }));
        let executed = self.read_at.gtids.as_ref().zip(gtid);
        transaction.start < self.read_at.position
            && executed.is_none_or(|(executed, gtid)| executed.contains(gtid))
    }

    /// The catalog at the cursor that was given to `read`.
    pub fn starting_catalog(&self) -> Catalog {
        let mut catalog = self.catalog.clone();
        for name in self.touches.keys() {
            let why = match self.created.contains(name) {
                true => NOT_YET_CREATED,
                false => "the pipeline started before a change to it",
            };
            catalog.mark_unknown(name, why);
        }
        catalog
    }

    /// Whether DDL has touched the table. One that is gone may have been dropped with its database.
    pub(super) fn is_touched(&self, name: &TableName) -> bool {
        let is_touched = |name: &TableName| self.touches.contains_key(&self.catalog.fold(name));
        is_touched(name)
            || !self.catalog.has(name) && is_touched(&TableName::new(&name.database, ""))
    }

    /// Whether the live catalog may show the table from before its last DDL.
    pub(super) fn has_raced(&self, name: &TableName) -> bool {
        (self.touches.get(&self.catalog.fold(name))).is_some_and(|touch| touch.raced)
    }

    /// The position of the last DDL.
    pub(super) fn last_touch(&self) -> Option<&Position> {
        let positions = self.touches.values().map(|touch| &touch.position);
        positions.reduce(|last, other| if other > last { other } else { last })
    }

    /// What the live catalog says about a table as of `transaction`, after that transaction's own DDL.
    pub fn table_at(&self, name: &TableName, transaction: &Transaction) -> LiveTable<'_> {
        match self.touches.get(&self.catalog.fold(name)) {
            _ if !self.saw(transaction) => LiveTable::Outdated,
            Some(touch) if touch.position > transaction.start => {
                LiveTable::ChangedLater(&touch.position)
            }
            Some(touch) if touch.raced => LiveTable::Outdated,
            _ => LiveTable::Unchanged(self.catalog.table(name)),
        }
    }
}
