//! Applies DDL to the target: decides which part of a statement to run, and makes sure that it does not run twice.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::fingerprint::fingerprint;
use super::link::Link;
use super::objects::{drop_tables, ensure_database, has_database, missing_table, with_collation};
use super::script::{Mode, Script};
use super::settings::SystemZone;
use super::state::{PendingDdl, State};
use super::{Result, TargetError, TargetSettings, table};
use towpath_core::model::sql::{quote_name, quote_table, utf8_literal};
use towpath_core::model::{Statement, StatementKind, TableName, Verbatim, same_name};
use towpath_core::schema::{Catalog, Rewritten};

const DATABASE_EXISTS: u16 = 1007;
const NO_SUCH_TABLE: u16 = 1146;

#[derive(Clone, Copy)]
pub struct Ddl<'a> {
    /// Its name in a merge.
    pub source: Option<&'a Arc<str>>,
    pub settings: &'a TargetSettings,
    pub statement: &'a Statement,
    pub verbatim: &'a Verbatim,
    pub rewritten: &'a Rewritten,
    /// The source's catalog before the statement.
    pub catalog: &'a Catalog,
    /// Whether a table is still to be copied. If the target lacks it, the copy will create it with its latest
    /// definition.
    pub is_incomplete: &'a dyn Fn(&TableName) -> bool,
    pub system_zone: Option<SystemZone>,
    /// The logical tables of a dropped database that still have a shard, on this source or another.
    pub kept: &'a [TableName],
}

impl Ddl<'_> {
    /// The target's checkpoint must be just before the transaction, and nothing may be uncommitted.
    pub fn apply(
        &self,
        script: &mut Script,
        state: &mut State,
        transaction: String,
        index: usize,
    ) -> Result<()> {
        use StatementKind::*;
        script.set_mode(Mode::default());
        script.forget_statements();
        let source = self.source.map(AsRef::as_ref);
        let sent = state.pending(source).cloned();
        let sent = sent.filter(|sent| sent.transaction == transaction);
        if sent.as_ref().is_some_and(|sent| sent.index > index) {
            return Ok(());
        }
        let link = script.drained()?;
        // These are safe to repeat, because no later row has been committed.
        if matches!(
            self.statement.kind,
            CreateDatabase | AlterDatabase | DropDatabase | DropTable | Truncate
        ) {
            return link.for_ddl(|link| self.run(link));
        }
        let fingerprint = fingerprint(link, self.statement, self.rewritten)?;
        if sent.is_some_and(|sent| sent.index == index && sent.fingerprint != fingerprint) {
            tracing::info!(
                "the DDL at {} took effect before the interruption",
                self.statement.origin.start
            );
            return Ok(());
        }
        let pending = PendingDdl {
            transaction,
            index,
            fingerprint,
        };
        state.set_pending(script, source, Some(pending))?;
        script.drained()?.query("COMMIT")?;
        let outcome = script.drained()?.for_ddl(|link| self.run(link));
        // The statement did not run. Forget it, so that a manual fix of the table is not mistaken for its effect.
        if !matches!(outcome, Ok(()) | Err(TargetError::Interrupted(_))) {
            state.set_pending(script, source, None)?;
            script.drained()?.query("COMMIT")?;
        }
        outcome
    }

    fn run(&self, link: &mut Link) -> Result<()> {
        let Some(first) = self.statement.targets.first() else {
            return Ok(());
        };
        let name = first.renamed_from.as_ref().unwrap_or(&first.name);
        let database = self.settings.database(&name.database);
        let is_ours = self.tables().any(|name| self.settings.applies(name));
        for table in self.tables().filter(|name| !name.table.is_empty()) {
            self.settings.refuse_taken_name(table)?;
        }
        // On the target this name belongs to a renamed database, and no table of this database is there.
        if name.table.is_empty() && self.settings.conflicting_rename(&name.database).is_some() {
            return Ok(());
        }
        // A database may hold only shards, so it is created with its first table.
        if name.table.is_empty()
            && !self.settings.logical.is_empty()
            && !has_database(link, database)?
        {
            return Ok(());
        }
        match self.statement.kind {
            StatementKind::DropDatabase => self.drop_database(link, database),
            StatementKind::CreateDatabase => self.create_database(link, database),
            StatementKind::AlterDatabase => ensure_database(link, self.catalog, &name.database)
                .and_then(|()| self.as_logged(link)),
            _ if !is_ours => Ok(()),
            StatementKind::DropTable => {
                let ours = self
                    .statement
                    .names()
                    .filter(|name| self.settings.applies(name));
                drop_tables(link, ours.map(|name| self.settings.name(name)))
            }
            StatementKind::RenameTable => self.rename(link),
            StatementKind::CreateTable => self.create_table(link, name),
            _ => self.alter(link, name),
        }
    }

    fn has(&self, link: &mut Link, name: &TableName) -> Result<bool> {
        Ok(table::find(link, &self.settings.name(name))?.is_some())
    }

    fn create_database(&self, link: &mut Link, database: &str) -> Result<()> {
        if self.rewritten.replaces_database {
            self.drop_database(link, database)?;
        }
        match self.as_logged(link) {
            Err(error) if error.has_code(&[DATABASE_EXISTS]) => {
                tracing::info!("the target has the database {database} already");
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn create_table(&self, link: &mut Link, name: &TableName) -> Result<()> {
        // If IF NOT EXISTS found a table on the source, the statement may not describe that table.
        if self.statement.targets.iter().any(|it| it.before.is_some())
            && (self.is_incomplete)(name)
            && !self.has(link, name)?
        {
            return Ok(());
        }
        ensure_database(link, self.catalog, &name.database)?;
        // The table may inherit the default of its database, which another source may have set.
        if let Some(collation) = self
            .source
            .and(self.catalog.database_collation(&name.database))
        {
            let database = quote_name(self.settings.database(&name.database));
            with_collation(link, &format!("ALTER DATABASE {database}"), collation)?;
        }
        match self.as_logged(link) {
            // The statement is CREATE TABLE LIKE a table that has not been copied yet.
            Err(error) if error.has_code(&[NO_SUCH_TABLE]) && (self.is_incomplete)(name) => Ok(()),
            outcome => outcome,
        }
    }

    fn tables(&self) -> impl Iterator<Item = &TableName> {
        self.statement.names().chain(&self.rewritten.exchanged)
    }

    fn alter(&self, link: &mut Link, name: &TableName) -> Result<()> {
        let is_whole =
            |name: &&TableName| self.settings.applies(name) && !(self.is_incomplete)(name);
        // The statement may move rows between the tables that it names.
        let row_sources = || [name].into_iter().chain(&self.rewritten.exchanged);
        let targets = self.statement.targets.iter().map(|it| &it.name);
        let mut row_targets = targets.chain(&self.rewritten.exchanged);
        if !row_sources().all(|source| is_whole(&source))
            && let Some(target) = row_targets.find(|target| {
                is_whole(target) && (*target != name || self.rewritten.exchanged.is_some())
            })
        {
            return Err(TargetError::UnfollowedRows(target.clone()));
        }
        for source in row_sources() {
            if !self.settings.applies(source)
                || (self.is_incomplete)(source) && !self.has(link, source)?
            {
                return Ok(());
            }
        }
        for target in &self.statement.targets {
            ensure_database(link, self.catalog, &target.name.database)?;
        }
        self.as_logged(link)
    }

    /// Renames the tables that the target has, in one statement as on the source.
    fn rename(&self, link: &mut Link) -> Result<()> {
        // For each name seen so far: whether the target has a followed table with that name.
        let mut present = BTreeMap::new();
        let mut pairs = Vec::new();
        for target in &self.statement.targets {
            let (Some(from), to) = (&target.renamed_from, &target.name) else {
                continue;
            };
            let (was_seen, is_present) = match present.insert(from, false) {
                Some(is_present) => (true, is_present),
                None => (false, self.settings.applies(from) && self.has(link, from)?),
            };
            if is_present {
                ensure_database(link, self.catalog, &to.database)?;
                let [from, to] = [from, to].map(|name| quote_table(&self.settings.name(name)));
                pairs.push(format!("{from} TO {to}"));
            } else if target.before.is_some()
                && self.settings.applies(to)
                && !(self.is_incomplete)(to)
            {
                return Err(match self.settings.applies(from) && !was_seen {
                    true => missing_table(self.settings.name(from)),
                    false => TargetError::UnfollowedRows(to.clone()),
                });
            }
            // Otherwise it is a view, a missing table under IF EXISTS, or a table that a copy will create.
            present.insert(to, is_present);
        }
        if !pairs.is_empty() {
            link.query(&format!("RENAME TABLE {}", pairs.join(", ")))?;
        }
        Ok(())
    }

    /// Keeps the tables that do not come from the source.
    fn drop_database(&self, link: &mut Link, database: &str) -> Result<()> {
        let sql = format!(
            "SELECT table_name FROM information_schema.tables WHERE table_schema = {}",
            utf8_literal(database)
        );
        let names = link.texts(&sql)?.concat();
        let tables = names.iter().map(|table| TableName::new(database, table));
        let is_kept = |table: &TableName| {
            self.kept
                .iter()
                .any(|it| same_name(&it.table, &table.table))
        };
        let (ours, others): (Vec<_>, Vec<_>) =
            tables.partition(|it| self.settings.feeds(it) && !is_kept(it));
        if others.is_empty() {
            let sql = format!("DROP DATABASE IF EXISTS {}", quote_name(database));
            return link.query(&sql).map(drop);
        }
        tracing::info!(
            "the database {database} stays on the target, as it has tables that do not come from it"
        );
        drop_tables(link, ours.into_iter())
    }
}
