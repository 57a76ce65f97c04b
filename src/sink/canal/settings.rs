//! The settings of a `canal://` sink.

use std::str::FromStr;

use super::CanalLogin;
use crate::mysql::{Address, Secret, parse_account, strip_scheme};
use towpath_core::route::Filter;

pub const SCHEME: &str = "canal://";
const DEFAULT_PORT: u16 = 11111;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CanalUrl {
    /// `None` if the URL asks for no login, and empty if any name may log in.
    pub user: Option<String>,
    pub password: Option<Secret>,
    pub address: Address,
}

impl FromStr for CanalUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rest = strip_scheme(text, SCHEME).unwrap_or(text);
        let (account, address) = rest.rsplit_once('@').unzip();
        let address = address.unwrap_or(rest);
        let address = address.strip_suffix('/').unwrap_or(address);
        if address.contains(['/', '?', '#']) {
            return Err("write canal://[USER[:PASSWORD]@]HOST[:PORT]; the destination is --name");
        }
        let (user, password) = account.map(parse_account).transpose()?.unzip();
        Ok(Self {
            user,
            password: password.flatten(),
            address: Address::parse(address, DEFAULT_PORT)?,
        })
    }
}

/// What the size in a client's request counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchMode {
    /// Units of the binary log's bytes.
    MemSize,
    /// Entries.
    ItemSize,
}

#[derive(Clone, Copy, Debug)]
pub struct Batching {
    /// The most that entries may take up until they are acknowledged.
    pub buffer_bytes: usize,
    pub mode: BatchMode,
    pub unit_bytes: u64,
    pub isolates_ddl: bool,
}

#[derive(Clone)]
pub struct CanalSettings {
    /// Where to listen.
    pub address: Address,
    /// `None` lets everyone in.
    pub login: Option<CanalLogin>,
    pub batching: Batching,
    /// The pipeline's.
    pub filter: Filter,
}
