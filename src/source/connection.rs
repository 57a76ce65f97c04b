//! One server, with the options under which a pipeline reads it.

use super::{BinlogStream, LogServer, ReadOptions, Result};
use crate::error_code::ErrorCode;
use crate::mysql::{Address, DumpStart, Replica, ServerFacts};
use crate::state::SourceIdentity;
use towpath_core::model::{Cursor, FIRST_EVENT_OFFSET};
use towpath_core::transaction::{Assembler, Selection};

pub struct Source<'a> {
    pub server: Box<dyn LogServer + 'a>,
    pub options: &'a ReadOptions<'a>,
}

impl<'a> Source<'a> {
    pub async fn connect(options: &'a ReadOptions<'a>, address: &'a Address) -> Result<Self> {
        let settings = options.settings;
        let server = (settings.connector.connect(address, &settings.credentials)).await?;
        let facts = server.facts();
        tracing::debug!(%address, server = facts.identity, version = %facts.version, gtids = facts.has_gtids, "connected to the source");
        Ok(Self { server, options })
    }

    pub fn address(&self) -> &Address {
        self.server.address()
    }

    pub fn facts(&self) -> &ServerFacts {
        self.server.facts()
    }

    pub fn identity(&self) -> SourceIdentity {
        SourceIdentity {
            server: self.facts().identity.clone(),
            address: self.address().to_string(),
            server_id: Some(self.facts().server_id),
        }
    }

    /// Returns whether it has warned.
    pub async fn warn_if_changes_are_hidden(&self) -> bool {
        let hides = (self.server.hides_replicated_changes().await).unwrap_or(false);
        if hides {
            tracing::warn!(
                code = %ErrorCode::NotLogged,
                "{} is a replica that does not log what it replicates, so those changes are not sent; restart it with \
                 log_slave_updates (log_replica_updates) on, or read its primary",
                self.address()
            );
        }
        hides
    }

    /// Whether the cursor's place can be found by its GTIDs.
    pub fn uses_gtids(&self, cursor: &Cursor) -> bool {
        self.options.settings.use_gtids && self.facts().has_gtids && cursor.gtids.is_some()
    }

    /// Asked for a GTID, MariaDB compares sequence numbers, and so skips or repeats where they go back. We find the
    /// place ourselves, and ask for its offset.
    pub fn dumps_by_gtid(&self, cursor: &Cursor) -> bool {
        self.uses_gtids(cursor) && !self.facts().version.is_mariadb()
    }

    /// Reads the log after `cursor` with the followed tables' rows. As a `replica`, it waits for new events.
    pub async fn stream(&self, cursor: &Cursor, replica: Option<&Replica>) -> Result<BinlogStream> {
        let options = self.options;
        let rows = Selection::new(options.filter.clone(), options.keeps_original_sql);
        self.open(cursor, rows, replica).await
    }

    /// Reads the log from `cursor` to its end without any rows, to find boundaries and DDL.
    pub async fn scan(&self, cursor: &Cursor) -> Result<BinlogStream> {
        self.open(cursor, Selection::no_rows(), None).await
    }

    async fn open(
        &self,
        cursor: &Cursor,
        selection: Selection,
        replica: Option<&Replica>,
    ) -> Result<BinlogStream> {
        let position = &cursor.position;
        let (start, skip_to) = match (&cursor.gtids, u32::try_from(position.offset)) {
            (Some(gtids), _) if self.dumps_by_gtid(cursor) => (DumpStart::After(gtids), None),
            (_, Ok(offset)) => (DumpStart::Offset(&position.file, offset), None),
            // The request has room for 32 bits only.
            (_, Err(_)) => (
                DumpStart::Offset(&position.file, FIRST_EVENT_OFFSET as u32),
                Some(position.clone()),
            ),
        };
        tracing::debug!(%position, by_gtid = self.dumps_by_gtid(cursor), as_replica = replica.is_some(), "opening a dump");
        let dump = self.server.dump(start, replica).await?;
        let assembler = Assembler::new(selection, self.options.spill.clone());
        Ok(BinlogStream::new(
            dump,
            self.facts(),
            position,
            assembler,
            skip_to,
        ))
    }
}
