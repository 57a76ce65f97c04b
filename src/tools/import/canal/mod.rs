//! Converts one Canal destination to a configuration file and a start position (a `Seed`).

mod cursor;
mod filters;
mod group;
mod layout;
mod mq_file;
mod output;
mod request;
mod server;
mod settings;
mod source;
#[cfg(test)]
mod tests;
mod unused;

use std::path::PathBuf;

use super::Result;
use super::draft::{Draft, absolute, pipeline_name};
use crate::config::{self, ConfigError, keys};
use crate::state::Seed;
use cursor::Saved;
use layout::Layout;
pub use request::Request;
use server::Server;
use settings::Settings;

pub struct Import {
    pub toml: String,
    /// What the user must do or check. The TOML has the same notes as comments.
    pub notes: Vec<String>,
    /// How many of Canal's settings were ignored without a note.
    pub ignored: usize,
    pub state_directory: PathBuf,
    /// The position, and the file that it came from.
    pub seed: Option<(Seed, PathBuf)>,
    /// In a merge, the source that the position is of.
    pub seed_source: Option<String>,
}

pub fn import(request: &Request) -> Result<Import> {
    let layout = Layout::find(request)?;
    let settings = Settings::read(&layout)?;
    let mut draft = Draft::default();
    let name = (request.name.clone()).unwrap_or_else(|| pipeline_name(&layout.destination));
    let default = || config::default_state_directory(&name);
    let state_directory = absolute(&request.state_directory.clone().unwrap_or_else(default))?;
    draft.set(&keys::NAME, name.as_str());
    draft.set(&keys::STATE_DIR, state_directory.as_str());

    let server = Server::find(&settings, &layout, request, &name)?;
    let mut saved = Saved::find(request, &layout, &settings, &server, &name, &mut draft)?;
    let mut seed_source = None;
    if server.merges {
        source::convert_shared(&settings, None, &mut draft)?;
        let spring = server.group_file.as_deref();
        seed_source = group::convert(&settings, spring, saved.seed.as_ref(), &mut draft)?;
        saved.seed.take_if(|_| seed_source.is_none());
    } else {
        source::convert(&settings, request.source.as_ref(), &mut draft)?;
        if saved.seed.is_none() {
            source::convert_start(&settings, server.resumes_from_zookeeper(), &mut draft)?;
        }
    }
    output::convert(&settings, &server, request.sink.as_deref(), &mut draft)?;
    server.convert_zookeeper(&settings, &name, &mut draft)?;
    draft.set(&keys::TIME_ZONE, request.time_zone.as_str());
    if server.serves_clients && saved.subscription.is_none() {
        draft.to_do.push(
            "check that include covers the filter with which the clients subscribe: in Canal that replaces the configured one, and here it only narrows it".into(),
        );
    }
    filters::convert_tables(&settings, saved.subscription, &mut draft)?;
    filters::convert_operations(&settings, &mut draft)?;
    filters::convert_columns(&settings, &mut draft)?;
    let ignored = unused::report(&settings, !server.serves_clients, &mut draft);
    draft.check().map_err(|error| {
        let why = format!("Canal's settings give a configuration that cannot run: {error}");
        ConfigError::import(why)
    })?;
    Ok(Import {
        toml: draft.to_toml(),
        notes: draft.notes(),
        ignored,
        state_directory: state_directory.into(),
        seed: saved.seed,
        seed_source,
    })
}
