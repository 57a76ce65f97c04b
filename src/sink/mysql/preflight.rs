//! `towpath check` for a `mysql://` sink: the account's rights, loops, the saved position and the tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::probe::{TargetProbe, probe};
use super::{TargetSettings, guard};
use crate::error_code::{Coded, CodedError, ErrorCode};
use crate::mysql::{Account, Address, Connection, MysqlError, Server};
use crate::preflight::{Preflight, Report, Verdict, login};
use crate::settings::Settings;
use crate::source::position::Start;
use crate::threads::unblock;
use crate::wording::{counted, listed};
use towpath_core::model::sql::quote_name;
use towpath_core::model::{Table, TableName};

const FOR_ROWS: &[&str] = &["SELECT", "INSERT", "UPDATE", "DELETE"];
/// Without TRIGGER, MySQL hides a table's triggers.
const FOR_DDL: &[&str] = &["CREATE", "ALTER", "DROP", "INDEX", "REFERENCES", "TRIGGER"];

pub async fn check(target: &TargetSettings, preflight: &mut Preflight<'_>) {
    let (settings, report) = (preflight.settings, &mut preflight.report);
    report.section(format!("Target {}", target.address));
    preflight.saved.is_unknown = true;
    let mut applied = preflight.followed.clone();
    applied.retain(|table| target.applies(&table.name));
    let has_rights = match rights(target, &applied, settings.backfill.at_start, report).await {
        Ok(has_rights) => has_rights,
        Err(error) => return login::report_failure(&error, "sink", report),
    };
    match loops(target, settings, preflight.source).await {
        Ok(false) => report.untested("loops", "needs the source"),
        Ok(true) => report.ok("loops", "it is not the source, and is not seen to feed it"),
        Err(error) => {
            let wanted = "a server that does not feed the source";
            report.error("loops", error).wanted(wanted);
            return;
        }
    }
    if !has_rights {
        return report.untested("tables", "needs the grants");
    }
    preflight.read_store().await;
    let (count, name, target) = (applied.len(), settings.name.clone(), target.clone());
    let look = move || crate::logging::quietly(|| probe(&target, &name, &applied));
    match unblock(look).await {
        Ok(found) => tables(found, count, preflight),
        Err(error) => {
            _ = preflight
                .report
                .error("tables", error)
                .wanted(login::WORKING_SERVER)
        }
    }
}

/// Returns whether every source could be asked. `reached` is the server that a run without a merge would read.
async fn loops(
    target: &TargetSettings,
    settings: &Settings,
    reached: Option<&Address>,
) -> Result<bool, CodedError> {
    let mut has_asked_all = true;
    for source in settings.sources() {
        let (name, login) = (source.merged_as.as_deref(), &source.source.credentials);
        let mut answering = reached.filter(|_| name.is_none());
        for address in source.source.addresses.iter().filter(|_| name.is_some()) {
            if let Ok(connection) = Connection::open(address, login).await {
                connection.close().await;
                answering = Some(address);
                break;
            }
        }
        let Some(address) = answering else {
            has_asked_all = false;
            continue;
        };
        let label = name.map_or(String::new(), |name| format!("source {name}: "));
        let outcome = guard::validate(address, login, target).await;
        outcome.map_err(|error| error.code().error(format!("{label}{error}")))?;
    }
    Ok(has_asked_all)
}

/// Returns whether the account may apply rows.
async fn rights(
    target: &TargetSettings,
    applied: &[Arc<Table>],
    backfills: bool,
    report: &mut Report,
) -> Result<bool, MysqlError> {
    let mut server = login::log_in(&target.address, &target.credentials).await?;
    let account = login::report_login(&mut server, &target.credentials, report).await?;
    read_only(&mut server, &account, report).await?;
    let state = target.state_table();
    let mut to_create = Vec::new();
    let names = || {
        applied
            .iter()
            .map(|table| target.name(&target.logical.name(&table.name)))
    };
    let copied = names().filter(|_| backfills);
    for name in copied.chain([state.clone()]) {
        if server.definition(&name).await?.is_none() {
            to_create.push(("CREATE", TableName::new(name.database, "")));
        }
    }
    server.close().await;

    let each = |privileges: &'static [&'static str], name: TableName| {
        privileges.iter().map(move |it| (*it, name.clone()))
    };
    let for_rows = names().chain([state]).flat_map(|name| each(FOR_ROWS, name));
    let for_ddl = names().flat_map(|name| each(FOR_DDL, TableName::new(name.database, "")));
    let wanted = "the rights to apply rows, and to keep the position";
    let finding = (Verdict::Failure, "grants", wanted);
    let has_rights = require(&account, for_rows.chain(to_create), finding, report);
    let wanted = "the rights to follow schema changes, and to see triggers";
    let finding = (Verdict::Warning, "grants for DDL", wanted);
    require(&account, for_ddl, finding, report);
    Ok(has_rights)
}

/// Returns whether the account has all the privileges.
fn require(
    account: &Account,
    needs: impl Iterator<Item = (&'static str, TableName)>,
    (verdict, subject, wanted): (Verdict, &'static str, &str),
    report: &mut Report,
) -> bool {
    let mut lacking = BTreeMap::<_, Vec<_>>::new();
    let missing = needs.filter(|(privilege, name)| !account.privileges.hold(privilege, name));
    for (privilege, name) in missing {
        let of_database = lacking.entry(name.database).or_default();
        if !of_database.contains(&privilege) {
            of_database.push(privilege);
        }
    }
    let on = |database: &str, privileges: &[&str]| {
        format!("{} ON {}.*", privileges.join(", "), quote_name(database))
    };
    let grants = (lacking.iter()).map(|(database, privileges)| on(database, privileges));
    let fixes = lacking.iter().map(|(database, privileges)| {
        let kept = account.privileges.held_by_pattern(database);
        let kept = kept.filter(|it| *it != "ALL PRIVILEGES" && !privileges.contains(it));
        let all: Vec<_> = privileges.iter().copied().chain(kept).collect();
        format!("GRANT {} TO {account};", on(database, &all))
    });
    if lacking.is_empty() {
        report.ok(subject, wanted);
    } else {
        let found = format!("{account} lacks {}", listed(grants));
        report
            .add(verdict, ErrorCode::MissingGrant, subject, found)
            .wanted(wanted)
            .fixes(fixes);
    }
    lacking.is_empty()
}

async fn read_only(
    server: &mut Server,
    account: &Account,
    report: &mut Report,
) -> Result<(), MysqlError> {
    let version = server.facts.version;
    let overrides: &[_] = match version.is_mariadb() && version.number >= 101_100 {
        true => &["READ_ONLY ADMIN"],
        false => &["SUPER", "CONNECTION_ADMIN", "READ_ONLY ADMIN"],
    };
    let is_exempt =
        (overrides.iter()).any(|one| account.privileges.hold(one, &TableName::new("", "")));
    let super_read_only = server.variable("super_read_only").await?;
    let applies_to_all = super_read_only.is_some_and(|value| value == "ON");
    if server.facts.is_read_only && (applies_to_all || !is_exempt) {
        report
            .fail(ErrorCode::TargetInterrupted, "read_only", "ON")
            .wanted("a target that this account may write to")
            .cost("every account can then write there; if it is a replica, give the address of its primary instead")
            .fix("SET GLOBAL read_only = OFF;");
    }
    Ok(())
}

/// `count` is the number of tables that changes are applied to.
fn tables(found: TargetProbe, count: usize, preflight: &mut Preflight<'_>) {
    let (settings, saved, report) = (
        preflight.settings,
        &mut preflight.saved,
        &mut preflight.report,
    );
    saved.is_running |= found.is_taken;
    // These are the source's current tables. A run that starts in the past may still apply the DDL that creates them.
    let begins_now =
        saved.progress().is_none() && matches!(settings.from, None | Some(Start::Latest));
    let (verdict, wanted) = match begins_now {
        true => (
            Verdict::Failure,
            "each followed table, fit for the source's rows",
        ),
        false => (
            Verdict::Warning,
            "each followed table, unless its DDL is still to be applied",
        ),
    };
    let (count, missing) = (counted(count, "table"), listed(&found.missing));
    if found.missing.is_empty() && found.unfit.is_empty() {
        report.ok("tables", format!("{count} fit for the source's rows"));
    } else if settings.backfill.at_start && !found.missing.is_empty() {
        report.ok("tables", format!("the backfill will create {missing}"));
    } else if !found.missing.is_empty() {
        report
            .add(
                verdict,
                ErrorCode::TargetTable,
                "tables",
                format!("the target lacks {missing}"),
            )
            .wanted(wanted)
            .cost("it reads every followed table from the source, and overwrites those rows on the target")
            .fix("--backfill");
    }
    for error in found.unfit {
        report.error("tables", error).wanted(wanted).verdict = verdict;
    }
}
