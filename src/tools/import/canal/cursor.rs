//! Reads Canal's position from meta.dat, or from the content of a ZooKeeper cursor node.

use std::path::{Path, PathBuf};

use super::{Draft, Layout, Request, Result, Seed, Server, Settings};
use crate::config::ConfigError;
use crate::state::canal_cursor;
use crate::text_file::read_text_or_gbk;
use crate::tools::import::json;

#[derive(Default)]
pub struct Saved {
    /// The position, and the file that it came from.
    pub seed: Option<(Seed, PathBuf)>,
    /// A TCP client's filter, which replaces the configured one.
    pub subscription: Option<String>,
}

impl Saved {
    pub fn find(
        request: &Request,
        layout: &Layout,
        settings: &Settings,
        server: &Server,
        name: &str,
        draft: &mut Draft,
    ) -> Result<Self> {
        // If Canal keeps its cursor in ZooKeeper or in memory, any meta.dat is out of date.
        let path = if request.cursor.is_some() {
            request.cursor.clone()
        } else if server.is_group && !server.merges || server.resumes_from_zookeeper() {
            None
        } else if server.has_cursor_in_zookeeper() {
            let remedy = format!(
                "Canal keeps this cursor in ZooKeeper; save the node /otter/canal/destinations/{}/1001/cursor as a file and give it with --cursor",
                layout.destination
            );
            if !request.is_dry_run {
                return Err(ConfigError::import(format!(
                    "{remedy}, or use --dry-run for the configuration alone"
                )));
            }
            draft.to_do.push(remedy);
            None
        } else if server.has_cursor_in_memory() {
            None
        } else {
            meta_file(layout, settings, draft)?
        };
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let mut saved = Self::read(&path, name, draft).map_err(|why| {
            ConfigError::import(format!(
                "{} is not a Canal cursor: {why}. Copy it again with Canal stopped, or import without it and set `from`",
                path.display()
            ))
        })?;
        if let Some((seed, _)) = &mut saved.seed
            && !settings.is_on("canal.instance.gtidon")?
        {
            // With gtidon off, Canal neither reads nor updates the GTID set.
            seed.gtids = None;
        }
        Ok(saved)
    }

    fn read(path: &Path, name: &str, draft: &mut Draft) -> Result<Self, String> {
        let json = json::parse(&read_text_or_gbk(path).map_err(|error| error.to_string())?)?;
        let Some(clients) = json["clientDatas"].as_array() else {
            // Canal leaves out what is null, so this is a meta.dat that no client has used.
            let is_unused = json.get("destination").is_some() && json["clientDatas"].is_null();
            let seed = (!is_unused)
                .then(|| canal_cursor::decode(&json, name))
                .transpose()?;
            return Ok(Self {
                seed: seed.map(|seed| (seed, path.into())),
                subscription: None,
            });
        };
        let mut seeds = Vec::new();
        for client in clients.iter().filter(|client| !client["cursor"].is_null()) {
            seeds.push(canal_cursor::decode(&client["cursor"], name)?);
        }
        if seeds.len() > 1 {
            let note = "several clients have a cursor; the oldest is taken, as Canal takes it";
            draft.to_do.push(note.into());
        }
        let oldest = canal_cursor::oldest(seeds);
        let mut filters = clients
            .iter()
            .filter_map(|client| client["clientIdentity"]["filter"].as_str());
        Ok(Self {
            seed: oldest.map(|seed| (seed, path.into())),
            subscription: filters.rfind(|filter| !filter.is_empty()).map(Into::into),
        })
    }
}

fn meta_file(layout: &Layout, settings: &Settings, draft: &mut Draft) -> Result<Option<PathBuf>> {
    let beside = Some(layout.directory.join("meta.dat")).filter(|path| path.exists());
    let is_default = |text: &str| ["${canal.conf.dir}", "../conf", ""].contains(&text.trim());
    const DATA_DIR: &str = "canal.file.data.dir";
    if settings.secret(DATA_DIR).is_none_or(is_default) {
        return Ok(beside);
    }
    let data = settings.text(DATA_DIR)?.unwrap_or_default();
    // Canal runs in bin, which is beside conf.
    let conf = layout.conf.as_ref().unwrap_or(&layout.directory);
    let path = conf.join(&data).join(&layout.destination).join("meta.dat");
    if path.exists() {
        return Ok(Some(path));
    }
    draft.to_do.push(format!(
        "canal.file.data.dir puts the cursor in {}, which is not here; give the current meta.dat with --cursor, unless it is the one beside instance.properties",
        path.display()
    ));
    Ok(beside)
}
