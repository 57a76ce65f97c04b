//! What the imports of Debezium and Maxwell share: their arguments, their first and last steps, and their result.

use std::path::PathBuf;

use super::Result;
use super::draft::{Draft, absolute};
use super::options::{Options, has_placeholder};
use crate::config::{self, ConfigError, keys};
use crate::mysql::{Address, SourceUrl};
use crate::state::{Seed, Tool};

#[derive(Default)]
pub struct Request {
    pub file: PathBuf,
    pub state_directory: Option<PathBuf>,
    /// Replaces the tool's server.
    pub source: Option<SourceUrl>,
    /// Replaces the tool's broker.
    pub sink: Option<String>,
    /// The settings that the user accepts to lose.
    pub accepted: Vec<String>,
    /// A dry run connects to nothing, and needs no position.
    pub is_dry_run: bool,
}

pub struct Takeover {
    pub toml: String,
    /// What the user must do or check. The TOML has the same notes as comments.
    pub notes: Vec<String>,
    pub state_directory: PathBuf,
    /// The position, and where it came from.
    pub seed: Option<(Seed, String)>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{0}")]
    Config(ConfigError),
    /// The server that has the position could not be read.
    #[error("{0}")]
    Server(String),
}

impl From<ConfigError> for ImportError {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}

/// The names of a tool's settings for one server.
pub struct ServerKeys {
    pub host: &'static str,
    pub port: &'static str,
    pub user: &'static str,
    pub password: &'static str,
}

impl ServerKeys {
    /// `None` if the host is not set, or is a placeholder.
    pub fn address(&self, options: &Options) -> Result<Option<Address>> {
        let is_hidden = |key| options.secret(key).is_some_and(has_placeholder);
        if is_hidden(self.host) | is_hidden(self.port) {
            return Ok(None);
        }
        let port = options.parsed::<u16>(self.port)?.unwrap_or(3306);
        let parse = |host: &str| {
            let is_bare_ipv6 = host.matches(':').count() > 1 && !host.starts_with('[');
            let host = if is_bare_ipv6 {
                &format!("[{host}]")
            } else {
                host
            };
            Address::parse(host, port).map_err(|why| options.invalid(self.host, why))
        };
        options.text(self.host)?.map(parse).transpose()
    }

    /// Sets the source to `--source`, or else to `address` with the tool's user.
    pub fn convert(
        &self,
        options: &Options,
        address: Option<&Address>,
        request: &Request,
        draft: &mut Draft,
    ) -> Result<()> {
        let missing = |key| {
            options.invalid(
                key,
                "it is not set, or is a ${...} placeholder; give --source",
            )
        };
        let user = options
            .secret(self.user)
            .filter(|user| !has_placeholder(user));
        match &request.source {
            Some(url) => draft.set_source(&url.user, &url.address),
            None => {
                let address = address.ok_or_else(|| missing(self.host))?;
                let user = user.map(|_| options.text(self.user)).transpose()?.flatten();
                draft.set_source(user.ok_or_else(|| missing(self.user))?, address);
            }
        }
        let is_in_url = (request.source.as_ref()).is_some_and(|url| url.password.is_some());
        if options
            .secret(self.password)
            .is_some_and(|it| !it.is_empty())
            || is_in_url
        {
            draft.to_do.push(format!(
                "{} is not copied; put it in TOWPATH_SOURCE_PASSWORD, or in a file that source_password_file names",
                self.password
            ));
        }
        Ok(())
    }
}

impl Request {
    /// Returns the draft and its state directory.
    pub(super) fn begin(&self, name: &str) -> Result<(Draft, PathBuf)> {
        let default = || config::default_state_directory(name);
        let directory = absolute(&self.state_directory.clone().unwrap_or_else(default))?;
        let mut draft = Draft::default();
        draft.set(&keys::NAME, name);
        draft.set(&keys::STATE_DIR, directory.as_str());
        Ok((draft, directory.into()))
    }

    /// Fails if a refused setting is not accepted, or if `towpath run` would not load the result.
    pub(super) fn check(&self, tool: Tool, draft: &mut Draft) -> Result<()> {
        let (mut names, mut reasons) = (Vec::new(), Vec::new());
        for (setting, why) in std::mem::take(&mut draft.refused) {
            if self.accepted.contains(&setting) {
                draft.not_imported.push(format!("{setting}: {why}"));
            } else {
                reasons.push(format!("{setting}: {why}"));
                names.extend((!names.contains(&setting)).then_some(setting));
            }
        }
        if !names.is_empty() {
            return Err(ConfigError::import(format!(
                "towpath would not send the same records as {tool}. {}. To import all the same, add --accept {}",
                reasons.join(". "),
                names.join(",")
            )));
        }
        let why =
            |error| format!("{tool}'s settings give a configuration that cannot run: {error}");
        draft
            .check()
            .map_err(|error| ConfigError::import(why(error)))
    }
}

impl Takeover {
    pub(super) fn new(
        draft: &Draft,
        state_directory: PathBuf,
        seed: Option<(Seed, String)>,
    ) -> Self {
        Self {
            toml: draft.to_toml(),
            notes: draft.notes(),
            state_directory,
            seed,
        }
    }
}
