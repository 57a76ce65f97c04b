//! The listening sockets. Each has a thread for as long as it has a pipeline, so a standby also answers.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener as StdListener, ToSocketAddrs};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};

use super::instance::Instance;
use super::port::Port;
use super::refusal::Refusal;
use super::session::Session;
use super::wire::{Closed, Wire};
use crate::mysql::Address;

/// Connections that have logged in. A process has at most 1,000 pipelines, and each needs one.
const MAX_CLIENTS: usize = 1024;
/// Connections that have not. One more closes the oldest, so that idle ones cannot keep a client out.
const MAX_STRANGERS: usize = 128;
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

/// With each address, the ways in which pipelines have written it.
struct Bound {
    local: SocketAddr,
    names: Vec<Address>,
    port: Arc<Port>,
    /// The thread ends when the sender is dropped.
    thread: (oneshot::Sender<()>, JoinHandle<()>),
}

static BOUND: Mutex<Vec<Bound>> = Mutex::new(Vec::new());

pub fn resolve(address: &Address) -> io::Result<Vec<SocketAddr>> {
    Ok((&*address.host, address.port).to_socket_addrs()?.collect())
}

/// Listens on the address, unless another pipeline of this process already does.
pub fn add(address: &Address, instance: Instance) -> io::Result<()> {
    let candidates = resolve(address)?;
    let mut all = BOUND.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(bound) = all.iter_mut().find(|it| candidates.contains(&it.local)) {
        bound.names.push(address.clone());
        bound.port.instances().push(instance.into());
        return Ok(());
    }
    let listener = StdListener::bind(&*candidates)?;
    let (local, port) = (listener.local_addr()?, Arc::new(Port::default()));
    port.instances().push(instance.into());
    let thread = start(listener, port.clone())?;
    all.push(Bound {
        local,
        names: vec![address.clone()],
        port,
        thread,
    });
    Ok(())
}

/// With its last pipeline, the port and its connections are closed.
pub fn remove(address: &Address, name: &str) {
    let mut all = BOUND.lock().unwrap_or_else(PoisonError::into_inner);
    for bound in all.iter().filter(|it| it.names.contains(address)) {
        bound.port.instances().retain(|it| it.name != name);
    }
    for unused in all.extract_if(.., |it| it.port.instances().is_empty()) {
        let (stop, thread) = unused.thread;
        drop(stop);
        _ = thread.join();
    }
}

pub fn find(address: &Address, name: &str) -> Option<Arc<Instance>> {
    let all = BOUND.lock().unwrap_or_else(PoisonError::into_inner);
    all.iter()
        .find(|it| it.names.contains(address))?
        .port
        .find(name)
}

fn start(
    listener: StdListener,
    port: Arc<Port>,
) -> io::Result<(oneshot::Sender<()>, JoinHandle<()>)> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    listener.set_nonblocking(true)?;
    let listener = {
        let _context = runtime.enter();
        TcpListener::from_std(listener)?
    };
    // Not `threads::spawn`, because the thread belongs to no one pipeline.
    let thread = std::thread::Builder::new().name("canal".into());
    let (stop, stopped) = oneshot::channel();
    let serve = async move {
        tokio::select! {
            never = accept(listener, port) => match never {},
            _ = stopped => {}
        }
    };
    Ok((stop, thread.spawn(move || runtime.block_on(serve))?))
}

async fn accept(mut listener: TcpListener, port: Arc<Port>) -> Infallible {
    let places = Arc::new(Semaphore::new(MAX_CLIENTS));
    // Dropping one of these closes its connection, unless that has logged in.
    let mut strangers = VecDeque::<oneshot::Sender<()>>::new();
    loop {
        let (stream, peer) = Listener::accept(&mut listener).await;
        strangers.retain(|stranger| !stranger.is_closed());
        if strangers.len() >= MAX_STRANGERS {
            strangers.pop_front();
        }
        let (stranger, evicted) = oneshot::channel();
        strangers.push_back(stranger);
        let (port, places) = (port.clone(), places.clone());
        tokio::spawn(async move {
            let Err(closed) = serve(stream, peer, &port, evicted, places).await;
            match closed {
                Closed::Left | Closed::Socket(_) => {
                    tracing::debug!(%peer, %closed, "a Canal client's connection has ended");
                }
                _ => port.warn(peer, format!("{closed}, so the connection is closed")),
            }
        });
        // Serves this connection before a burst of others can close it.
        tokio::task::yield_now().await;
    }
}

async fn serve(
    stream: TcpStream,
    peer: SocketAddr,
    port: &Arc<Port>,
    evicted: oneshot::Receiver<()>,
    places: Arc<Semaphore>,
) -> Result<Infallible, Closed> {
    let mut session = tokio::select! {
        biased;
        session = Session::log_in(Wire::new(stream)?, peer, port.clone()) => session?,
        _ = tokio::time::timeout(LOGIN_TIMEOUT, evicted) => return Err(Closed::NoLogin),
    };
    let Ok(_place) = places.try_acquire() else {
        session.refuse(Refusal::Busy(MAX_CLIENTS)).await?;
        return Err(Closed::Left);
    };
    session.serve().await
}
