//! How long a server keeps its log files.

use std::time::Duration;

use super::connection::{Row, field, variable};
use super::readiness::DENIED;
use super::{MysqlError, Result, Server};

const VARIABLES: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN \
    ('binlog_expire_logs_auto_purge', 'binlog_expire_logs_seconds', 'expire_logs_days')";
/// The table that `CALL mysql.rds_show_configuration` prints. Reading it needs only SELECT.
const RDS_HOURS: &str =
    "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'";

const IS_RDS: &str = "SELECT @@basedir LIKE '%/rdsdbbin/%'";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// How long after its last write a file may be purged. `None` means never.
    pub period: Option<Duration>,
    /// The name of the setting that decides the period.
    pub setting: &'static str,
}

impl Retention {
    /// Set with `mysql.rds_set_configuration`, not with SET GLOBAL.
    pub const RDS_SETTING: &str = "binlog retention hours";

    fn from_variables(rows: &[Row]) -> Self {
        let value = |name: &str| variable(rows, name);
        let by = |setting, unit: f64| {
            let seconds = value(setting)?.parse::<f64>().ok()? * unit;
            let period = Duration::try_from_secs_f64(seconds).ok();
            Some(Self {
                period: period.filter(|period| !period.is_zero()),
                setting,
            })
        };
        let never = |setting| Self {
            period: None,
            setting,
        };
        if value("binlog_expire_logs_auto_purge").is_some_and(|purges| purges == "OFF") {
            return never("binlog_expire_logs_auto_purge");
        }
        let settings = [
            by("binlog_expire_logs_seconds", 1.0),
            by("expire_logs_days", 86_400.0),
        ];
        let mut known = settings.into_iter().flatten();
        let in_force = known.clone().find(|known| known.period.is_some());
        in_force
            .or_else(|| known.next())
            .unwrap_or(never("binlog_expire_logs_seconds"))
    }
}

impl Server {
    /// `None` on RDS, for an account that may not read the setting.
    pub async fn retention(&mut self) -> Result<Option<Retention>> {
        let rds = match self.query(RDS_HOURS).await {
            Err(error) if error.is_transient() => return Err(error),
            Err(MysqlError::Server { code, .. }) if DENIED.contains(&code) => {
                if field::<u8>(&self.query_row(IS_RDS).await?, 0)? == 1 {
                    return Ok(None);
                }
                None
            }
            rows => rows.unwrap_or_default().pop(),
        };
        let Some(rds) = rds else {
            let variables = self.query(VARIABLES).await?;
            return Ok(Some(Retention::from_variables(&variables)));
        };
        // NULL, the default, lets RDS purge a file at any time.
        let hours = field::<u32>(&rds, 0).unwrap_or(0);
        Ok(Some(Retention {
            period: Some(Duration::from_secs(u64::from(hours) * 3600)),
            setting: Retention::RDS_SETTING,
        }))
    }
}
