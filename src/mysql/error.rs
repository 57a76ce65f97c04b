//! What can go wrong between us and the server.

use std::io;

use crate::error_code::{Coded, ErrorCode};
use crate::secret_command::CommandError;

pub const FILE_NOT_FOUND: u16 = 29;
pub const ACCESS_DENIED: u16 = 1045;
pub const SYNTAX_ERROR: u16 = 1064;
pub const PRIVILEGE_NEEDED: u16 = 1227;

pub type Result<T, E = MysqlError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum MysqlError {
    /// The network, or a server that is down, silent or shutting down.
    #[error("{0}")]
    Link(#[from] io::Error),
    #[error("the server answered with error {code}: {message}")]
    Server { code: u16, message: String },
    /// The server ended or refused a dump, usually with error 1236.
    #[error("the server will not send its log (error {code}: {message})")]
    DumpRefused { code: u16, message: String },
    #[error(
        "login refused (error {code}: {message}); check the user, the password, and the hosts and TLS that the account allows"
    )]
    LoginRefused { code: u16, message: String },
    #[error(transparent)]
    PasswordCommand(#[from] CommandError),
    /// A refusal of the login that is not about the account, as from a proxy without a backend or a node that has left
    /// its cluster.
    #[error("the server takes no logins now (error {code}: {message})")]
    Unavailable { code: u16, message: String },
    #[error("the account lacks the {0} privilege; run GRANT {0} ON *.* TO the account")]
    MissingGrant(&'static str),
    #[error("{name} is {found} on the server; {remedy}")]
    Setting {
        name: &'static str,
        found: String,
        remedy: &'static str,
    },
    #[error("TLS with the server failed: {0}; check source_tls and the certificates")]
    Tls(String),
    #[error(
        "unexpected answer from the server: {0}; check that the source is MySQL or MariaDB, with no proxy between"
    )]
    Protocol(String),
}

impl MysqlError {
    /// Whether the same request may work later with no one's help.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Link(_) | Self::Unavailable { .. } => true,
            Self::PasswordCommand(error) => error.is_transient,
            Self::Server { code, .. } => is_transient_code(*code),
            _ => false,
        }
    }

    /// For an error packet in place of the greeting, or in answer to the login. Only known faults of the account are final.
    pub(super) fn at_login(code: u16, message: String) -> Self {
        const DENIED: [u16; 4] = [1044, ACCESS_DENIED, 1130, 1698];
        const PLUGIN_OR_TLS: [u16; 4] = [1251, 1275, 1524, 3159];
        const EXPIRED: [u16; 2] = [1820, 1862];
        const LOCKED: [u16; 4] = [3118, 3955, 4150, 4151];
        let faults: [&[u16]; 4] = [&DENIED, &PLUGIN_OR_TLS, &EXPIRED, &LOCKED];
        match faults.iter().any(|codes| codes.contains(&code)) {
            true => Self::LoginRefused { code, message },
            false => Self::Unavailable { code, message },
        }
    }

    /// The number of an error that the server answered with.
    pub(super) fn server_code(&self) -> Option<u16> {
        match self {
            Self::Server { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Reads an error packet.
    pub(super) fn from_packet(packet: &[u8]) -> Self {
        let [_, low, high, text @ ..] = packet else {
            return Self::Protocol("an error packet is cut short".into());
        };
        let text = text
            .strip_prefix(b"#")
            .and_then(|rest| rest.get(5..))
            .unwrap_or(text);
        Self::Server {
            code: u16::from_le_bytes([*low, *high]),
            message: String::from_utf8_lossy(text).into_owned(),
        }
    }
}

fn is_transient_code(code: u16) -> bool {
    const OVERLOADED: [u16; 5] = [1040, 1041, 1135, 1203, 1226];
    const GOING_DOWN: [u16; 3] = [1053, 3032, 4031];
    const KILLED: [u16; 4] = [1152, 1317, 1927, 3169];
    const NETWORK: [u16; 6] = [1043, 1158, 1159, 1160, 1161, 1184];
    const RACED_WITH_DDL: [u16; 4] = [1205, 1213, 1412, 1684];
    /// A Galera node that is joining, and a member that has left its group.
    const OUT_OF_CLUSTER: [u16; 2] = [1047, 6400];
    /// What MySQL Router and ProxySQL say when they have lost the server.
    const NO_BACKEND: [u16; 6] = [2002, 2003, 2006, 2013, 9001, 9002];
    OVERLOADED.contains(&code)
        || OUT_OF_CLUSTER.contains(&code)
        || NO_BACKEND.contains(&code)
        || GOING_DOWN.contains(&code)
        || KILLED.contains(&code)
        || NETWORK.contains(&code)
        || RACED_WITH_DDL.contains(&code)
}

impl From<towpath_core::binlog::DecodeError> for MysqlError {
    fn from(error: towpath_core::binlog::DecodeError) -> Self {
        Self::Protocol(error.to_string())
    }
}

impl Coded for MysqlError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Link(..) | Self::Unavailable { .. } => ErrorCode::ServerUnreachable,
            Self::Server { .. } => ErrorCode::ServerError,
            Self::DumpRefused { .. } => ErrorCode::DumpRefused,
            Self::LoginRefused { .. } => ErrorCode::LoginRefused,
            Self::PasswordCommand(error) => error.code(),
            Self::MissingGrant(..) => ErrorCode::MissingGrant,
            Self::Setting { .. } => ErrorCode::ServerSetting,
            Self::Tls(..) => ErrorCode::ServerTls,
            Self::Protocol(..) => ErrorCode::ServerProtocol,
        }
    }
}
