//! The client side of MySQL's protocol: login, queries and the binlog dump.

mod catalog;
mod connection;
mod dump;
mod error;
mod login;
mod objects;
mod packet;
mod prepared;
mod privileges;
mod readiness;
mod retention;
mod role;
mod rotation;
mod select;
mod server;
mod session;
mod tls;
mod url;
mod visibility;

pub use connection::{Connection, Row, field};
pub use dump::{Dump, DumpStart, Replica};
pub use error::{MysqlError, Result};
pub use login::{Credentials, PasswordSource};
pub use objects::{Object, Objects};
#[cfg(test)]
pub use packet::READ_TIMEOUT;
pub use prepared::{Commands, Execution, Parameter};
pub use readiness::Account;
pub use retention::Retention;
pub use role::Role;
pub use rotation::Password;
pub use select::OpenSelect;
pub use server::{LogEnd, LogFault, LogListing, Server, ServerFacts};
pub use tls::{Tls, TlsFiles, TlsMode};
pub use url::{Address, Secret, SourceUrl, parse_account, strip_mysql_scheme, strip_scheme};
