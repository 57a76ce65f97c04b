//! Converts Canal's TCP server and its place in ZooKeeper.

use percent_encoding::utf8_percent_encode;

use super::{Draft, Layout, Request, Result, Settings};
use crate::config::{ConfigError, keys};
use crate::mysql::Address;
use crate::sink::canal::{CanalUrl, SCHEME};
use crate::text_file::read_text_or_gbk;
use crate::tools::import::draft::ESCAPED_IN_USER;

const MODES: [&str; 5] = ["tcp", "kafka", "rocketMQ", "rabbitMQ", "pulsarMQ"];
/// Stands for the real one while the draft is checked.
const ANY_HASH: &str = "0000000000000000000000000000000000000000";

/// How Canal runs the destination, and how much of that the pipeline takes over.
pub struct Server {
    /// One of `MODES`.
    pub mode: &'static str,
    /// The Spring file that says where the cursor is.
    pub store: String,
    /// Whether Canal reads several servers into this destination.
    pub is_group: bool,
    /// The text of a group's Spring file, if it is at hand. People change it, to add servers or to save a cursor.
    pub group_file: Option<String>,
    /// Whether the whole group is imported, and not one of its servers alone.
    pub merges: bool,
    pub serves_clients: bool,
    pub zookeeper: Option<String>,
}

impl Server {
    pub fn find(
        settings: &Settings,
        layout: &Layout,
        request: &Request,
        name: &str,
    ) -> Result<Self> {
        let mode = settings.text("canal.serverMode")?.unwrap_or("tcp".into());
        let mode =
            (MODES.into_iter().find(|it| it.eq_ignore_ascii_case(&mode))).ok_or_else(|| {
                settings.invalid(
                    "canal.serverMode",
                    format!("write one of {}", MODES.join(", ")),
                )
            })?;
        let own_store = format!("canal.instance.{}.spring.xml", settings.destination);
        let store = (settings.text(&own_store)?)
            .or(settings.text("canal.instance.global.spring.xml")?)
            .unwrap_or_default();
        let path = (layout.conf.as_ref().zip(store.strip_prefix("classpath:")))
            .map(|(conf, file)| conf.join(file.trim_start_matches('/')));
        let group_file = path.and_then(|path| read_text_or_gbk(&path).ok());
        let group_file = group_file.filter(|text| text.contains("GroupEventParser"));
        let is_group = group_file.is_some()
            || store.contains("group-instance")
            || settings.secret("canal.instance.master1.address").is_some()
                && settings
                    .secret("canal.instance.master.address")
                    .is_none_or(str::is_empty);
        let merges = is_group && request.source.is_none();
        let (serves_clients, writes_to_kafka) = match &request.sink {
            Some(sink) => (sink.starts_with(SCHEME), sink.starts_with("kafka://")),
            None => (mode == "tcp" && settings.has_global_file, mode == "kafka"),
        };
        // Whoever takes the cursor out of ZooKeeper is leaving it, except that a merge cannot read it there.
        let stays = (serves_clients || writes_to_kafka)
            && (merges || request.cursor.is_none() && !is_group);
        // Under another name, a pipeline would not find Canal's cursor and leader there.
        let zookeeper = match stays && name == settings.destination {
            true => settings.text("canal.zkServers")?,
            false => None,
        };
        Ok(Self {
            mode,
            store,
            is_group,
            group_file,
            merges,
            serves_clients,
            zookeeper,
        })
    }

    pub fn has_cursor_in_zookeeper(&self) -> bool {
        self.store.contains("default-instance") || self.group_has("ZooKeeperMetaManager")
    }

    pub fn has_cursor_in_memory(&self) -> bool {
        match self.group_file {
            Some(_) => !self.group_has("FileMixedMetaManager") && !self.has_cursor_in_zookeeper(),
            None => self.store.contains("memory-instance"),
        }
    }

    fn group_has(&self, class: &str) -> bool {
        (self.group_file.as_ref()).is_some_and(|text| text.contains(class))
    }

    /// Whether the first run reads the cursor from there by itself.
    pub fn resumes_from_zookeeper(&self) -> bool {
        self.zookeeper.is_some() && self.has_cursor_in_zookeeper() && !self.merges
    }

    pub fn convert_zookeeper(
        &self,
        settings: &Settings,
        name: &str,
        draft: &mut Draft,
    ) -> Result<()> {
        let destination = &settings.destination;
        if name != destination && self.serves_clients {
            draft.to_do.push(format!(
                "the clients must now ask for the destination {name}, and not {destination}"
            ));
        }
        let Some(servers) = &self.zookeeper else {
            return Ok(());
        };
        // Canal takes semicolons between the servers of different data centres.
        draft.set(&keys::ZOOKEEPER, servers.replace(';', ","));
        if let Some(host) = settings.text("canal.register.ip")? {
            draft.set(&keys::ADVERTISE, host);
            draft.to_do.push(
                "advertise is the address of Canal's machine; change it to run on another".into(),
            );
        }
        if self.serves_clients {
            draft
                .to_do
                .push("to run beside Canal on its machine, change the port in sink".into());
        }
        draft.to_do.push(match self.has_cursor_in_zookeeper() {
            _ if self.merges => "towpath stands by until Canal stops; do not run Canal again after that, as it cannot go on from where a merge is".into(),
            true => "start towpath while Canal runs; it stands by, and takes over from the cursor in ZooKeeper when Canal stops".into(),
            false => "Canal does not keep this cursor in ZooKeeper, so stop Canal before the import, and do not run it again beside towpath".into(),
        });
        Ok(())
    }
}

/// `given` replaces Canal's address and user.
pub fn convert_tcp(settings: &Settings, given: Option<&str>, draft: &mut Draft) -> Result<()> {
    let own = Address {
        host: settings.text("canal.ip")?.unwrap_or("0.0.0.0".into()),
        port: settings.parsed("canal.port")?.unwrap_or(11111),
    };
    let given = given.map(str::parse::<CanalUrl>).transpose();
    let given = given.map_err(|why| ConfigError::import(format!("--sink: {why}")))?;
    let has_password = settings
        .secret("canal.passwd")
        .is_some_and(|hash| !hash.trim().is_empty())
        || given.as_ref().is_some_and(|url| url.password.is_some());
    let (user, address) = given.map_or((None, own), |url| (url.user, url.address));
    let user = user.or(settings.text("canal.user")?).unwrap_or_default();
    // The `@` keeps the pipeline from starting without the password. Without a password, a name keeps no one out.
    let login = match has_password {
        true => format!("{}@", utf8_percent_encode(&user, ESCAPED_IN_USER)),
        false => String::new(),
    };
    draft.set(&keys::SINK, format!("{SCHEME}{login}{address}"));
    if has_password {
        draft.assume(&keys::CANAL_PASSWORD_HASH, ANY_HASH);
        draft.to_do.push(
            "the clients' password is not copied; put canal.passwd in TOWPATH_CANAL_PASSWORD_HASH, or the password itself in a file that sink_password_file names".into(),
        );
    }
    if settings.is_on("canal.instance.filter.transaction.entry")? {
        draft.set(&keys::CANAL_TRANSACTION_ENTRIES, false);
    }
    let mode = settings.text("canal.instance.memory.batch.mode")?;
    if let Some(mode) = mode.filter(|mode| !mode.eq_ignore_ascii_case("memsize")) {
        draft.set(&keys::CANAL_BATCH_MODE, mode.to_ascii_lowercase());
    }
    let unit = settings.parsed::<u32>("canal.instance.memory.buffer.memunit")?;
    if let Some(bytes) = unit.filter(|bytes| *bytes != 1024) {
        draft.set(&keys::CANAL_BATCH_UNIT, bytes);
    }
    if settings.is_on("canal.instance.get.ddl.isolation")? {
        draft.set(&keys::CANAL_DDL_ISOLATION, true);
    }
    Ok(())
}
