//! What a server logs, and for how long it keeps it.

use std::time::Duration;

use super::source_info::{Result, SourceInfo};
use crate::error_code::ErrorCode;
use crate::mysql::{LogFault, Retention, Role, Server};
use crate::preflight::Report;
use towpath_core::model::ServerVersion;

const SHORT_RETENTION: Duration = Duration::from_secs(86_400);
const RESTART: &str = "the server is down while it restarts";
/// In this order, as gtid_mode moves one step at a time.
const GTID_STEPS: [(&str, &str); 4] = [
    ("enforce_gtid_consistency", "ON"),
    ("gtid_mode", "OFF_PERMISSIVE"),
    ("gtid_mode", "ON_PERMISSIVE"),
    ("gtid_mode", "ON"),
];

/// Before MySQL 8 and on MariaDB, a setting survives a restart only if it is in the option file.
fn set(version: ServerVersion, name: &str, value: &str) -> String {
    if version.is_mariadb() || version.number < 80_000 {
        format!("SET GLOBAL {name} = {value}; -- and in my.cnf")
    } else {
        format!("SET PERSIST {name} = {value};")
    }
}

fn at_restart(options: &str) -> String {
    format!("restart the server with {options}, or the same in my.cnf")
}

pub async fn check(
    server: &mut Server,
    source: &SourceInfo<'_>,
    report: &mut Report,
) -> Result<()> {
    let facts = &source.facts;
    let (version, id) = (facts.version, facts.server_id.max(1));
    for fault in &facts.log_faults {
        match fault {
            LogFault::Off => report
                .fail(ErrorCode::ServerSetting, "log_bin", "OFF")
                .wanted("ON")
                .cost("the server is down while it restarts, and the log then needs disk space")
                .fix(at_restart(&format!("--log-bin=binlog --server-id={id}"))),
            LogFault::Format(found) => report
                .fail(ErrorCode::ServerSetting, "binlog_format", found)
                .wanted("ROW; sessions that are open keep their format until they reconnect")
                .cost("the log grows, most for statements that change many rows; replicas that log must use ROW first")
                .fix(set(version, "binlog_format", "'ROW'")),
            LogFault::InEngine(found) => report
                .fail(ErrorCode::ServerSetting, "binlog_storage_engine", found)
                .wanted("none; towpath cannot read a log that is kept in a storage engine")
                .cost(RESTART)
                .fix("restart the server without binlog_storage_engine, or read a replica that has an ordinary log"),
            LogFault::NoServerId => {
                let found = "0, with which the server sends its log to no one";
                report
                    .fail(ErrorCode::ServerSetting, "server_id", found)
                    .wanted("a number that no other server or replica has")
                    .cost("replication breaks if a related server already has this id; then choose another number")
                    .fix(set(version, "server_id", "1"))
            }
        }
    }
    if facts.log_faults.is_empty() {
        report.ok("binlog_format", "ROW");
    }
    match server.variable("binlog_row_image").await? {
        Some(image) if !image.starts_with("FULL") => report
            .fail(ErrorCode::PartialImage, "binlog_row_image", image)
            .wanted("FULL, or messages lack columns")
            .cost("the log grows, as it then has every column of each changed row")
            .fix(set(version, "binlog_row_image", "'FULL'")),
        _ => report.ok("binlog_row_image", "FULL"),
    }
    gtids(server, source, report).await?;
    replica_updates(server, report).await?;
    match server.retention().await? {
        Some(found) => retention(found, version, report),
        None => {
            let account = server.account().await?;
            let found =
                format!("{account} may not read it, and RDS by default purges log files at once");
            let fix = format!("GRANT SELECT ON mysql.rds_configuration TO {account};");
            let wanted = "a retention that towpath can watch";
            report
                .warn(ErrorCode::MissingGrant, "retention", found)
                .wanted(wanted)
                .fix(fix);
        }
    }
    Ok(())
}

async fn gtids(server: &mut Server, source: &SourceInfo<'_>, report: &mut Report) -> Result<()> {
    let settings = source.settings;
    let mode = server.variable("gtid_mode").await?.unwrap_or_default();
    let consequence = match source.sink.may_rewind || settings.source.failover_repeats {
        false => "stops the pipeline",
        true => "goes back by time, and repeats changes",
    };
    if server.facts.has_local_gtids && settings.source.use_gtids {
        let found = format!("wsrep_gtid_mode is OFF, so a failover to another node {consequence}");
        report
            .warn(ErrorCode::NoGtids, "gtids", found)
            .wanted("ON, and one wsrep_gtid_domain_id, on every node")
            .cost("each node is down while it restarts")
            .fix(at_restart("--wsrep-gtid-mode=ON"));
    } else if server.facts.has_gtids {
        report.ok("gtids", "ON");
    } else if settings.source.addresses.len() == 1 || !settings.source.use_gtids {
        report.ok("gtids", format!("{mode}, so positions are file and offset"));
    } else {
        let done = GTID_STEPS.iter().rposition(|(_, value)| *value == mode);
        let steps = GTID_STEPS.iter().enumerate();
        let steps = steps.filter(|(index, _)| *index == 0 || Some(*index) > done);
        report
            .warn(
                ErrorCode::NoGtids,
                "gtids",
                format!("{mode}, so a failover {consequence}"),
            )
            .wanted("ON; take each step on every server before the next")
            .cost("the server then refuses statements that GTIDs cannot log; replicas break if you take the last step before they have caught up")
            .fixes(steps.map(|(_, (name, value))| set(server.facts.version, name, value)));
    }
    Ok(())
}

/// A replica that does not log what it applies looks healthy, and sends nothing.
async fn replica_updates(server: &mut Server, report: &mut Report) -> Result<()> {
    const SUBJECT: &str = "log_replica_updates";
    if server.facts.logs_replicated_changes {
        return Ok(());
    }
    let finding = match server.role().await? {
        Role::Replica => report.fail(
            ErrorCode::NotLogged,
            SUBJECT,
            "log_slave_updates is OFF on a replica",
        ),
        Role::Unknown(sign) => {
            let found =
                format!("log_slave_updates is OFF on a server that {sign}, and may be a replica");
            report.warn(ErrorCode::NotLogged, SUBJECT, found)
        }
        Role::Primary => return Ok(()),
    };
    finding
        .wanted("ON, or the changes that it replicates are not seen")
        .cost(RESTART)
        .fix(at_restart("--log-slave-updates=ON"));
    Ok(())
}

fn retention(retention: Retention, version: ServerVersion, report: &mut Report) {
    let Retention { period, setting } = retention;
    let Some(period) = period else {
        let found = "log files are kept until they are purged by hand";
        return report.ok("retention", found);
    };
    let found = format!("log files are kept for {}, by {setting}", in_words(period));
    let finding = match period {
        Duration::ZERO => report.fail(
            ErrorCode::ShortRetention,
            "retention",
            format!("{setting} is not set, so log files are purged at once"),
        ),
        _ if period < SHORT_RETENTION => report.warn(ErrorCode::ShortRetention, "retention", found),
        _ => return report.ok("retention", found),
    };
    finding.wanted("at least a day, and longer than any outage: what is purged unread is lost");
    finding.cost("the server needs disk space for 7 days of its log");
    finding.fix(match setting {
        Retention::RDS_SETTING => format!("CALL mysql.rds_set_configuration('{setting}', 168);"),
        "expire_logs_days" => set(version, setting, "7"),
        _ => set(version, setting, "604800"),
    });
}

fn in_words(period: Duration) -> String {
    let seconds = period.as_secs() as usize;
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let divides = |(size, _): &(usize, _)| seconds.is_multiple_of(*size);
    let (size, unit) = units.into_iter().find(divides).unwrap_or((1, "second"));
    crate::wording::counted(seconds / size, unit)
}
