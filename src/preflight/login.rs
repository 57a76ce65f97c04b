//! Logs in to a source or a target, and reports how that went.

use std::time::Duration;

use super::Report;
use crate::error_code::Coded;
use crate::mysql::{Account, Address, Credentials, MysqlError, PasswordSource, Server, TlsMode};
use crate::secret_command;

/// How long a server may take to answer a simple request.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
pub const WORKING_SERVER: &str = "a server that answers towpath's queries";

pub async fn log_in(address: &Address, credentials: &Credentials) -> Result<Server, MysqlError> {
    let login = Server::open_any(address, credentials);
    let limit = match credentials.password {
        PasswordSource::Given(_) => ANSWER_TIMEOUT,
        PasswordSource::Command(_) => ANSWER_TIMEOUT + secret_command::TIME_LIMIT,
    };
    let timed_out = || std::io::Error::other(format!("no answer in {} s", limit.as_secs()));
    (tokio::time::timeout(limit, login).await).map_err(|_| timed_out())?
}

/// `side` is the prefix of this server's settings: `source` or `sink`.
pub fn report_failure(error: &MysqlError, side: &str, report: &mut Report) {
    match error {
        MysqlError::Link(_) => report
            .fail(error.code(), "connection", error)
            .wanted("a server that answers")
            .fix("start the server, correct its host and port, or open the firewall"),
        MysqlError::Tls(cause) => report
            .fail(error.code(), "tls", cause)
            .wanted(format!("a server and certificates that satisfy {side}_tls"))
            .fix(format!(
                "correct {side}_tls, {side}_tls_ca or {side}_tls_cert, or the server's certificate"
            )),
        MysqlError::LoginRefused { .. } => {
            let wanted = "an account that takes this password from this host";
            report.error("login", error).wanted(wanted);
        }
        MysqlError::PasswordCommand(_) => {
            let wanted = "a command that prints the password";
            report.error("login", error).wanted(wanted);
        }
        _ => _ = report.error("connection", error).wanted(WORKING_SERVER),
    }
}

/// Reports the account that the server matched, and how the connection is encrypted.
pub async fn report_login(
    server: &mut Server,
    credentials: &Credentials,
    report: &mut Report,
) -> Result<Account, MysqlError> {
    let account = server.account().await?;
    report.ok("login", format!("{account}, on {}", server.facts.version));
    let tls = match (server.tls_version().await?, credentials.tls.mode) {
        (None, _) => "not encrypted".into(),
        (Some(version), TlsMode::VerifyIdentity) => format!("{version}, issuer and name verified"),
        (Some(version), TlsMode::VerifyCa) => format!("{version}, issuer verified"),
        (Some(version), _) => format!("{version}, certificate not verified"),
    };
    report.ok("tls", tls);
    Ok(account)
}
