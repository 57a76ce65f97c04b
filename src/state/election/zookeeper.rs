//! The leader is the session that owns Canal's ephemeral `running` node. So Canal and towpath can stand by for each other.
//!
//! The node's owner decides, and not the address in it. A restarted process waits until its earlier session has ended.

use std::cell::OnceCell;
use std::convert::Infallible;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Election, HeldLease};
use crate::error::{PipelineError, Result};
use crate::settings::Settings;
use crate::state::store::Nodes;
use crate::zookeeper::{Kind, ZooKeeperError, advertised_address};

#[derive(Clone)]
enum Phase {
    Outside,
    Standby,
    Leading,
    Ended(ZooKeeperError),
}

pub struct ZooKeeperElection<'a> {
    pub nodes: Nodes<'a>,
    settings: &'a Settings,
    /// Known once it has joined.
    address: OnceCell<String>,
    phase: watch::Sender<Phase>,
}

impl<'a> ZooKeeperElection<'a> {
    pub fn new(settings: &'a Settings, nodes: Nodes<'a>) -> Self {
        Self {
            nodes,
            settings,
            address: OnceCell::new(),
            phase: watch::Sender::new(Phase::Outside),
        }
    }

    /// Makes `lost` return.
    pub fn end(&self, error: ZooKeeperError) {
        self.phase.send_replace(Phase::Ended(error));
    }

    async fn join(&self) -> Result<&str> {
        if let Some(address) = self.address.get() {
            return Ok(address);
        }
        self.nodes.prepare().await?;
        let servers = &self.nodes.session.ensemble.servers;
        let sources = self.settings.sources().flat_map(|it| &it.source.addresses);
        let peers = servers.iter().chain(sources);
        let address = advertised_address(&self.settings.zookeeper.advertise, peers).await;
        self.phase.send_replace(Phase::Standby);
        Ok(self.address.get_or_init(|| address))
    }

    /// Takes `running`, or waits for it if `waits`.
    async fn contend(&self, waits: bool) -> Result<bool> {
        let (session, path) = (&self.nodes.session, self.nodes.paths.running());
        let content = json!({"active": true, "address": self.join().await?}).to_string();
        loop {
            match session.read(&path).await? {
                None => {
                    session
                        .create(&path, content.as_bytes(), Kind::Ephemeral)
                        .await?
                }
                Some(node) if node.owner == session.id()? => break,
                Some(node) if waits => session.changed(&path, Some(&node)).await?,
                Some(node) => {
                    tracing::info!("{path} belongs to {}", leader_in(&node.data));
                    return Ok(false);
                }
            }
        }
        if matches!(*self.phase.borrow(), Phase::Standby) {
            tracing::info!("elected to lead");
            self.phase.send_replace(Phase::Leading);
        }
        Ok(true)
    }

    async fn reach(&self, wanted: impl FnMut(&Phase) -> bool) -> Phase {
        let mut phases = self.phase.subscribe();
        let reached = phases.wait_for(wanted).await;
        reached.map_or(Phase::Outside, |phase| phase.clone())
    }

    /// An earlier process, or another pipeline on the same port, may own the node. It is made again when that one ends.
    async fn stay_listed(&self, list: &str) -> Result<Infallible, ZooKeeperError> {
        self.reach(|phase| !matches!(phase, Phase::Outside)).await;
        let session = &self.nodes.session;
        let path = format!("{list}/{}", self.address.get().map_or("", String::as_str));
        loop {
            match session.read(&path).await? {
                None => session.create(&path, &[], Kind::Ephemeral).await?,
                Some(node) => session.changed(&path, Some(&node)).await?,
            }
        }
    }

    /// Fails unless this session leads. If it `watches`, it returns in no other way.
    async fn check_running(&self, watches: bool) -> Result<(), ZooKeeperError> {
        let (session, path) = (&self.nodes.session, self.nodes.paths.running());
        loop {
            let id = session.id()?;
            let Some(node) = session.read(&path).await?.filter(|node| node.owner == id) else {
                return Err(ZooKeeperError::Interrupted(format!("{path} was deleted")));
            };
            if json_in(&node.data)["active"] == false {
                return Err(ZooKeeperError::Released(path));
            }
            if !watches {
                return Ok(());
            }
            session.changed(&path, Some(&node)).await?;
        }
    }
}

fn json_in(data: &[u8]) -> Value {
    serde_json::from_slice(data).unwrap_or_default()
}

/// The address in a `running` node.
pub fn leader_in(data: &[u8]) -> String {
    let json = json_in(data);
    json["address"]
        .as_str()
        .unwrap_or("an unknown address")
        .into()
}

#[async_trait(?Send)]
impl Election for ZooKeeperElection<'_> {
    fn allows_standbys(&self) -> bool {
        true
    }

    async fn try_acquire(&self) -> Result<bool> {
        self.contend(false).await
    }

    async fn acquire_if_free(&self) -> Result<bool> {
        Ok(self.nodes.is_vacant().await? && self.try_acquire().await?)
    }

    async fn acquire(&self) -> Result<()> {
        self.contend(true).await.map(drop)
    }

    async fn confirm(&self) -> Result<()> {
        Ok(self.check_running(false).await?)
    }

    /// Also keeps this instance in Canal's lists of servers.
    async fn lost(&self) -> PipelineError {
        let (paths, cluster) = (&self.nodes.paths, self.nodes.paths.cluster());
        let leading = async {
            self.reach(|phase| matches!(phase, Phase::Leading)).await;
            self.check_running(true).await
        };
        // No client reads this list, so the pipeline can do without the right to it.
        let among_all_servers = async {
            if let Err(error @ ZooKeeperError::Denied(_)) = self.stay_listed(&paths.servers).await {
                tracing::warn!("this instance is not in Canal's list of all servers: {error}");
            }
            std::future::pending::<Infallible>().await
        };
        let error = tokio::select! {
            biased;
            Phase::Ended(error) = self.reach(|phase| matches!(phase, Phase::Ended(_))) => error,
            Err(error) = leading => error,
            Err(error) = self.stay_listed(&cluster) => error,
            never = among_all_servers => match never {},
        };
        error.into()
    }

    async fn resign(&self) {
        self.nodes.session.close().await;
    }

    /// The session owns `running`, so the next election finds that it leads.
    fn detach(&self) -> Option<HeldLease> {
        Some(Box::new(self.nodes.session.detach()?))
    }

    fn attach(&self, lease: HeldLease) {
        if let Ok(client) = lease.downcast() {
            self.nodes.session.attach(*client);
        }
    }
}
