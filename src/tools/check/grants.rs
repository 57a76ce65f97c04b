//! Whether the account may read the log, and see every table that is followed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::source_info::{Result, SourceInfo};
use crate::error_code::ErrorCode;
use crate::mysql::Server;
use crate::preflight::Report;
use crate::wording::listed;
use towpath_core::model::sql::{quote_name, quote_table};
use towpath_core::model::{Table, TableName};
use towpath_core::schema::Catalog;

/// No database or table has this name, so only a grant on all of them covers it.
const ANY: &str = "towpath check";

pub fn global(server: &SourceInfo<'_>, report: &mut Report) {
    let privileges = [
        ("REPLICATION SLAVE", server.may_dump),
        ("REPLICATION CLIENT", server.may_list_logs),
        ("SELECT", server.may_select),
    ];
    let wanted = listed(privileges.map(|(name, _)| name));
    let missing = privileges.into_iter().filter(|(_, is_held)| !is_held);
    let missing = listed(missing.map(|(name, _)| name));
    if missing.is_empty() {
        return report.ok("grants", wanted);
    }
    let account = &server.account;
    let hint = match account.has_idle_roles {
        true => ", and its roles are not active at login (see SET DEFAULT ROLE)",
        false => "",
    };
    report
        .fail(
            ErrorCode::MissingGrant,
            "grants",
            format!("{account} lacks {missing}{hint}"),
        )
        .wanted(wanted)
        .fix(format!("GRANT {missing} ON *.* TO {account};"));
}

/// The log holds the rows of every table, but the server hides the definitions of those without SELECT.
pub async fn coverage(
    server: &mut Server,
    source: &SourceInfo<'_>,
    catalog: &Catalog,
    followed: &[Arc<Table>],
    report: &mut Report,
) -> Result<()> {
    let (account, filter) = (&source.account, &source.settings.filter);
    let is_global = server.may_read(&TableName::new(ANY, ANY)).await?;
    let mut to_test: BTreeSet<&str> = account.privileges.revoked_databases().collect();
    if !is_global {
        let is_visible = |name: &&str| catalog.databases().any(|d| d.eq_ignore_ascii_case(name));
        to_test.extend(catalog.databases());
        to_test.extend(filter.named_databases().filter(|name| !is_visible(name)));
    }
    let (mut denied, mut partial) = (Vec::new(), Vec::new());
    for database in to_test {
        let any_table = TableName::new(database, ANY);
        if !filter.follows_database(database) || server.may_read(&any_table).await? {
            continue;
        }
        let all_tables = format!("{}.*", quote_name(database));
        let names = followed.iter().map(|table| &table.name);
        let mut sees_a_table = false;
        for name in names.filter(|name| name.database == database) {
            sees_a_table = true;
            if !server.may_read(name).await? {
                denied.push(quote_table(name));
            }
        }
        if !sees_a_table {
            denied.push(all_tables);
        } else if filter.follows(&any_table) {
            partial.push(all_tables);
        }
    }
    if !is_global && filter.follows_database(ANY) {
        partial = vec!["*.*".into()];
    }
    let grant = |object: &String| format!("GRANT SELECT ON {object} TO {account};");
    if !denied.is_empty() {
        let found = format!("{account} lacks SELECT on {}", listed(&denied));
        report
            .fail(ErrorCode::MissingGrant, "select", found)
            .wanted("SELECT on all that the filters match, or filters that leave it out")
            .fixes(denied.iter().map(grant));
    } else if !partial.is_empty() {
        let names = listed(&partial);
        let found = format!(
            "{account} has SELECT on only a part of {names}, and the filters match all of it"
        );
        report
            .warn(ErrorCode::MissingGrant, "select", found)
            .wanted("SELECT on all of it, or a narrower include: a change to a hidden table can stop the run")
            .fixes(partial.iter().map(grant));
    } else {
        report.ok("select", "granted on every followed table");
    }
    Ok(())
}
