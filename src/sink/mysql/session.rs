//! Runs a DDL statement under the settings that it had on the source.

use jiff::tz::TimeZone;

use super::ddl::Ddl;
use super::link::Link;
use super::script::clock_literal;
use super::settings::portable_name;
use super::{Result, TargetError};
use crate::error_code::ErrorCode;
use towpath_core::model::sql::{quote_name, utf8_literal};
use towpath_core::model::{Charset, Column, ColumnKind, ServerVersion, Table, Target};
use towpath_core::schema::charset::{collation_by_id, default_collation};

/// The bits of `sql_mode` that have the same meaning on every server.
const COMMON_MODES: u64 = 0b1110_0111_1111_1000_0000_0000_1100_1111;

impl Ddl<'_> {
    /// Call this inside `Link::for_ddl`, because it changes the session's settings.
    pub fn as_logged(&self, link: &mut Link) -> Result<()> {
        let (statement, verbatim, rewritten) = (self.statement, self.verbatim, self.rewritten);
        let (size, limit) = (rewritten.sql.len(), link.max_packet);
        if size >= limit {
            return Err(TargetError::TooLarge { size, limit });
        }
        let session = &verbatim.session;
        // A database that is not followed may be missing on the target. Then none of our tables depends on it.
        let database = match (&statement.default_database, statement.targets.first()) {
            (none, Some(first)) if none.is_empty() => {
                &first.renamed_from.as_ref().unwrap_or(&first.name).database
            }
            (default, _) => default,
        };
        let database = quote_name(link.settings.database(database));
        if !link.attempt(&format!("USE {database}"))? {
            link.attempt("USE information_schema")?;
        }
        self.set_time_zone(link)?;
        let collation = |id: Option<u16>| collation_by_id(id?, verbatim.version.flavor);
        let connection = collation(session.connection_collation).filter(|it| {
            it.charset == rewritten.charset
                || session.client_collation != session.connection_collation
        });
        let connection =
            connection.unwrap_or_else(|| default_collation(rewritten.charset, verbatim.version));
        let server = collation(session.server_collation);
        for (name, collation) in [("connection", Some(connection)), ("server", server)] {
            let Some(collation) = collation else { continue };
            let (charset, collation) = (collation.charset.name(), portable_name(&collation));
            // A target of another flavor or version may lack the collation.
            if !link.attempt(&format!(
                "SET collation_{name} = {}",
                utf8_literal(&collation)
            ))? {
                link.attempt(&format!("SET character_set_{name} = '{charset}'"))?;
            }
        }
        let utf8mb4 = collation(session.default_utf8mb4_collation)
            .unwrap_or_else(|| default_collation(Charset::Utf8mb4, verbatim.version));
        let utf8mb4 = utf8_literal(&utf8mb4.name);
        link.attempt(&format!("SET default_collation_for_utf8mb4 = {utf8mb4}"))?;
        if let Some(explicit) = rewritten.explicit_defaults_for_timestamp.map(u8::from) {
            link.attempt(&format!("SET explicit_defaults_for_timestamp = {explicit}"))?;
        }
        let (increment, offset) = session.auto_increment.unwrap_or((1, 1));
        let is_alike = generation(verbatim.version) == generation(link.version);
        link.query(&format!(
            "SET timestamp = {}, auto_increment_increment = {increment}, auto_increment_offset = {offset}, sql_mode = {}, \
             character_set_client = '{}'",
            clock_literal(statement.origin.seconds, session.micros),
            if is_alike { rewritten.sql_mode } else { rewritten.sql_mode & COMMON_MODES },
            rewritten.charset.name(),
        ))?;
        link.query_bytes(&rewritten.sql).map(drop)
    }

    /// Gives the session the statement's time and time zone, for SQL that runs in its place.
    pub fn set_clock(&self, link: &mut Link) -> Result<()> {
        self.set_time_zone(link)?;
        let clock = clock_literal(self.statement.origin.seconds, self.verbatim.session.micros);
        link.query(&format!("SET timestamp = {clock}")).map(drop)
    }

    fn set_time_zone(&self, link: &mut Link) -> Result<()> {
        let (statement, zone) = (self.statement, self.verbatim.session.time_zone.as_deref());
        let (offset, is_fixed_offset) = match (zone, self.system_zone) {
            (None, _) => return Ok(()),
            (Some("SYSTEM"), Some(system)) => (system.offset, system.is_utc),
            (Some(name), _)
                if link.attempt(&format!("SET time_zone = {}", utf8_literal(name)))? =>
            {
                return Ok(());
            }
            // The target has no time zone tables.
            (Some(name), _) => {
                let zone = TimeZone::get(name).map_err(|_| {
                    TargetError::Unusable(ErrorCode::TargetTimeZone.error(format!(
                        "it does not know the time zone {name:?}; load its time zone tables"
                    )))
                })?;
                let then = jiff::Timestamp::from_second(statement.origin.seconds.into());
                let is_fixed = zone.following(jiff::Timestamp::UNIX_EPOCH).next().is_none();
                (zone.to_offset(then.unwrap_or_default()).seconds(), is_fixed)
            }
        };
        if !is_fixed_offset && statement.targets.iter().any(converts_timestamps) {
            return Err(TargetError::OtherZone(zone.unwrap_or_default().into()));
        }
        let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
        let offset = format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60);
        link.query(&format!("SET time_zone = '{offset}'")).map(drop)
    }
}

fn generation(version: ServerVersion) -> (bool, bool) {
    (version.is_mariadb(), version.number >= 80_000)
}

/// Whether a column may have been converted to or from TIMESTAMP, with or without a rename.
fn converts_timestamps(target: &Target) -> bool {
    let (Some(before), Some(after)) = (&target.before, &target.after) else {
        return false;
    };
    let is_timestamp = |column: &Column| column.kind == ColumnKind::Timestamp;
    let lacks = |table: &Table, column: &Column| table.column_index(&column.name).is_none();
    before
        .columns
        .iter()
        .any(|old| match after.column_index(&old.name) {
            Some(at) => is_timestamp(old) != is_timestamp(&after.columns[at]),
            None => (after.columns.iter())
                .any(|new| lacks(before, new) && is_timestamp(old) != is_timestamp(new)),
        })
}
