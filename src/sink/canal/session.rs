//! One client's connection: its login, and then its requests in order.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::sleep;

use super::filter::ClientFilter;
use super::instance::{Connected, Instance};
use super::port::Port;
use super::refusal::Refusal;
use super::ring::Batch;
use super::wire::{Closed, Wire};
use crate::threads::unblock;
use towpath_core::format::canal_proto::protocol::{
    self, Action, Login, Received, Request, SEED_BYTES,
};

const MAX_LOGIN_ATTEMPTS: usize = 5;
/// A request that waits for a full batch looks at the ring at most this often.
const LOOK_INTERVAL: Duration = Duration::from_millis(2);
const WRITE_BYTES: usize = 128 << 10;

enum Failure {
    /// The client is told, and the connection goes on.
    Refused(Refusal),
    Closed(Closed),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Closed> for Failure {
    fn from(closed: Closed) -> Self {
        Self::Closed(closed)
    }
}

/// Only a client that is connecting again subscribes before its first rollback.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    New,
    Subscribed,
    Reconnected,
    Working,
}

impl Stage {
    fn after(self, action: &Action) -> Self {
        match (self, action) {
            (Self::New, Action::Subscribe(_)) => Self::Subscribed,
            (Self::Subscribed, Action::Rollback(0)) => Self::Reconnected,
            (Self::Reconnected, Action::Ack(_) | Action::Rollback(_)) => self,
            _ => Self::Working,
        }
    }
}

pub struct Session {
    wire: Wire,
    peer: SocketAddr,
    port: Arc<Port>,
    seed: [u8; SEED_BYTES],
    login: Login,
    /// The instances that have accepted the login.
    connected: Vec<Connected>,
    /// A request that came while a GET was waiting.
    next: Option<Received>,
    stage: Stage,
}

fn accepts(instance: &Instance, login: &Login, seed: &[u8]) -> bool {
    (instance.login()).is_none_or(|it| it.accepts(&login.user, &login.token, seed))
}

async fn refuse(
    wire: &mut Wire,
    peer: SocketAddr,
    port: &Port,
    refusal: Refusal,
) -> Result<(), Closed> {
    port.warn(peer, &refusal);
    wire.send(&protocol::error(refusal.code(), &refusal.to_string()))
        .await
}

impl Session {
    /// A login names no destination. So it succeeds if any pipeline on the port accepts it, and each checks it again.
    pub async fn log_in(mut wire: Wire, peer: SocketAddr, port: Arc<Port>) -> Result<Self, Closed> {
        let mut seed = [0; SEED_BYTES];
        getrandom::fill(&mut seed).map_err(std::io::Error::other)?;
        wire.send(&protocol::handshake(&seed)).await?;
        for _ in 0..MAX_LOGIN_ATTEMPTS {
            let Received::Login(login) = wire.receive().await? else {
                break;
            };
            if port.instances().iter().any(|it| accepts(it, &login, &seed)) {
                wire.logged_in(&login);
                let (connected, next) = (Vec::new(), None);
                return Ok(Self {
                    wire,
                    peer,
                    port,
                    seed,
                    login,
                    connected,
                    next,
                    stage: Stage::New,
                });
            }
            refuse(&mut wire, peer, &port, Refusal::Login(login.user)).await?;
        }
        Err(Closed::NoLogin)
    }

    /// Answers the login, and then each request.
    pub async fn serve(mut self) -> Result<Infallible, Closed> {
        let mut outcome = match self.login.subscription() {
            Some(request) => self.answer(request).await,
            None => self
                .wire
                .send(&protocol::success())
                .await
                .map_err(Into::into),
        };
        loop {
            match outcome {
                Ok(()) => {}
                Err(Failure::Refused(refusal)) => self.refuse(refusal).await?,
                Err(Failure::Closed(closed)) => return Err(closed),
            }
            outcome = self.answer_next().await;
        }
    }

    pub async fn refuse(&mut self, refusal: Refusal) -> Result<(), Closed> {
        refuse(&mut self.wire, self.peer, &self.port, refusal).await
    }

    async fn answer_next(&mut self) -> Result<(), Failure> {
        let received = match self.next.take() {
            Some(received) => received,
            None => self.wire.receive().await?,
        };
        match received {
            Received::Request(request) => self.answer(request).await,
            Received::Login(_) => Err(Refusal::Unsupported("CLIENTAUTHENTICATION".into()).into()),
            Received::Unsupported(kind) => Err(Refusal::Unsupported(kind).into()),
        }
    }

    async fn answer(&mut self, request: Request) -> Result<(), Failure> {
        let (instance, client_id) = self.addressee(&request)?;
        self.stage = self.stage.after(&request.action);
        // Before the wait, after which the requests of different connections go on in any order.
        let rewinds = instance.with_ring(|ring| ring.rewinds);
        instance.await_start().await;
        match request.action {
            Action::Subscribe(text) => {
                let own = instance.clone();
                let compile = move || {
                    own.warn_of_unfollowed(&text);
                    ClientFilter::new(&text).map(|filter| (text, filter))
                };
                let (text, filter) = unblock(compile).await?;
                instance.serve(|ring| ring.subscribe(client_id, text, filter))?;
                tracing::info!(parent: &instance.span, "the client at {} has subscribed", self.peer);
            }
            Action::Unsubscribe => instance.serve(|ring| {
                ring.unsubscribe(client_id);
                Ok(())
            })?,
            Action::Get { size, timeout } => {
                return match self
                    .await_batch(&instance, client_id, size, timeout, rewinds)
                    .await?
                {
                    Some(batch) => Ok(self.send_batch(&instance, batch).await?),
                    None => Ok(self.wire.send(&protocol::empty_batch()).await?),
                };
            }
            // These two have no answer.
            Action::Ack(id) => return Ok(self.ack(&instance, client_id, id)?),
            Action::Rollback(id) => {
                let outcome = instance.serve(|ring| ring.roll_back(client_id, id));
                return Ok(self.ignore_foreign_batch(outcome)?);
            }
        }
        Ok(self.wire.send(&protocol::success()).await?)
    }

    fn addressee(&mut self, request: &Request) -> Result<(Arc<Instance>, i16), Refusal> {
        let name = &request.destination;
        if name.is_empty() || request.client_id.is_empty() {
            return Err(Refusal::Unnamed);
        }
        let client_id = request.client_id.parse().map_err(|_| Refusal::ClientId)?;
        if let Some(known) = self.connected.iter().find(|it| it.0.name == *name) {
            return Ok((known.0.clone(), client_id));
        }
        let instance = self
            .port
            .find(name)
            .ok_or_else(|| Refusal::Unknown(name.clone()))?;
        if !accepts(&instance, &self.login, &self.seed) {
            return Err(Refusal::Login(self.login.user.clone()));
        }
        self.connected.push(Connected::new(instance.clone()));
        Ok((instance, client_id))
    }

    /// It goes on reading meanwhile. A batch must not go to a client that has left, and an ack from another of the client's
    /// threads may be what makes room for the batch.
    async fn await_batch(
        &mut self,
        instance: &Instance,
        client_id: i16,
        size: u64,
        timeout: Option<Duration>,
        rewinds: u64,
    ) -> Result<Option<Batch>, Failure> {
        let mut changed = instance.changed.subscribe();
        let mut deadline = std::pin::pin!(sleep(timeout.unwrap_or(Duration::MAX)));
        let mut waits = timeout != Some(Duration::ZERO);
        loop {
            instance.await_reload().await;
            changed.mark_unchanged();
            // After a rollback, the next batch is for the connection that asked for it.
            let (batch, is_overtaken) = instance.serve(|ring| match ring.rewinds == rewinds {
                true => Ok((ring.get(client_id, size, waits)?, false)),
                false => Ok((None, true)),
            })?;
            if batch.is_some() || is_overtaken || !waits {
                return Ok(batch);
            }
            let more = async {
                sleep(LOOK_INTERVAL).await;
                changed.changed().await
            };
            tokio::select! {
                biased;
                received = self.wire.receive() => match received? {
                    Received::Request(request @ Request { action: Action::Ack(id), .. }) => {
                        let (acked, by) = self.addressee(&request)?;
                        self.ack(&acked, by, id)?;
                    }
                    other => (self.next, waits) = (Some(other), false),
                },
                () = &mut deadline => waits = false,
                _ = more => {}
            }
        }
    }

    async fn send_batch(&mut self, instance: &Instance, batch: Batch) -> Result<(), Closed> {
        let mut output = protocol::batch_start(batch.id, batch.bytes);
        let mut numbers = batch.entries.into_iter();
        while numbers.len() > 0 {
            // An entry too large to copy ends the piece.
            let large = instance.with_ring(|ring| {
                while let Some(number) = (output.len() < WRITE_BYTES)
                    .then(|| numbers.next())
                    .flatten()
                {
                    match ring.bytes_of(number).ok_or(Closed::Overtaken)? {
                        large if large.len() > WRITE_BYTES => return Ok(large.clone()),
                        small => output.extend_from_slice(small),
                    }
                }
                Ok::<_, Closed>(Bytes::new())
            })?;
            self.wire.send(&output).await?;
            self.wire.send(&large).await?;
            output.clear();
        }
        Ok(())
    }

    fn ack(&self, instance: &Instance, client_id: i16, id: i64) -> Result<(), Refusal> {
        match id {
            0 => Err(Refusal::BatchZero),
            // The id of an empty batch.
            -1 => Ok(()),
            _ => self.ignore_foreign_batch(instance.serve(|ring| ring.ack(client_id, id))),
        }
    }

    /// When a server dies, the cluster connector repeats its ack or rollback at the next one. That batch comes again
    /// anyway, and an error would make the connector sleep and connect once more.
    fn ignore_foreign_batch(&self, outcome: Result<(), Refusal>) -> Result<(), Refusal> {
        match outcome {
            Err(Refusal::UnknownBatch(_)) if self.stage == Stage::Reconnected => Ok(()),
            other => other,
        }
    }
}
