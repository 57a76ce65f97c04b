//! Commands for a running pipeline. A connection carries one line of JSON each way: a request, then its answer.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::request::Answer;
pub use super::request::{Call, Request};
use super::socket::{self, Listener};
use crate::error_code::{Coded, ErrorCode};
use crate::monitor::{Live, State, Status};
use crate::state::StateDirectory;

const SOCKET: &str = "control.sock";
pub const MAX_REQUEST_BYTES: usize = 4 << 20;
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_CONNECTIONS: usize = 16;
/// How long a client may take to send its request, and then to read the answer.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a pipeline that holds its lock may take to open its socket.
const START_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the answer to a pause request waits for the pause to take effect.
pub const PAUSE_TIMEOUT: Duration = Duration::from_secs(15);
/// A command that changes the checkpoint is answered once the sink has acknowledged it.
pub const CHANGE_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_millis(50);

/// Serves until it is dropped. Drop it before the directory's lock. If there can be no socket, the pipeline runs without.
pub async fn serve(directory: &Path, live: impl Fn() -> Arc<Live>) -> Infallible {
    let listener = match Listener::bind(directory, SOCKET) {
        Ok(listener) => listener,
        Err(error) => {
            tracing::warn!(
                "cannot make a control socket in {}: {error}; pause, backfill and reload need a file system that has sockets",
                directory.display()
            );
            return std::future::pending().await;
        }
    };
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok(stream) => _ = connections.spawn(serve_connection(stream, live())),
                Err(_) => sleep(RETRY_DELAY).await,
            }
        }
    }
}

async fn serve_connection(mut stream: UnixStream, live: Arc<Live>) {
    let Some(request) = receive_request(&mut stream).await else {
        return;
    };
    let answer = tokio::select! {
        biased;
        answer = respond(request, &live) => answer,
        // The client has given up, so a request that still waits must not take effect later.
        _ = stream.read_u8() => return,
    };
    reply(&mut stream, &answer).await;
}

/// Answers a request that cannot be read by itself.
pub(super) async fn receive_request<T: DeserializeOwned>(stream: &mut UnixStream) -> Option<T> {
    let error = match timeout(CLIENT_TIMEOUT, receive(stream, MAX_REQUEST_BYTES)).await {
        Ok(Err(error)) => error,
        received => return received.ok()?.ok(),
    };
    let refusal: Answer = Err(format!(
        "the request cannot be read: {error}; use the same version of towpath as the pipeline"
    ));
    reply(stream, &refusal).await;
    None
}

pub(super) async fn reply(stream: &mut UnixStream, answer: &impl Serialize) {
    if let Ok(line) = line_of(answer) {
        _ = timeout(CLIENT_TIMEOUT, stream.write_all(&line)).await;
    }
}

pub(crate) async fn respond(request: Request, live: &Arc<Live>) -> Answer {
    tracing::debug!(request = request.name(), state = %live.state(), "control request");
    match (request, live.state()) {
        (Request::Status, _) => {
            live.refresh_probe().await;
            Ok(json!(Status::fetch(live).await))
        }
        (Request::Pause, _) => {
            live.ask_pause(true);
            _ = timeout(PAUSE_TIMEOUT, live.wait_until_paused()).await;
            Ok(json!(live.state()))
        }
        (Request::Resume, before) => {
            let was_asked = live.is_pause_asked();
            live.ask_pause(false);
            Ok(json!(if was_asked { State::Paused } else { before }))
        }
        (Request::Compare(digests), _) => Ok(json!(live.settings_that_differ(digests))),
        (
            Request::Throttle {
                rows_per_second,
                busy_threads,
            },
            _,
        ) => {
            let mut throttle = live.throttle();
            let earlier = *throttle;
            throttle.rows_per_second = rows_per_second.or(earlier.rows_per_second);
            throttle.busy_threads = busy_threads.unwrap_or(earlier.busy_threads);
            Ok(json!(*throttle != earlier))
        }
        (_, State::Standby) => Err("this instance is a standby; ask the leader".into()),
        (_, State::Pausing | State::Paused) => {
            Err("the pipeline is paused; run `towpath resume` first".into())
        }
        (request, _) => {
            let mut answer = live.calls.make(request.clone()).await;
            // The stream begins again if a Canal client keeps it from saving the request.
            if answer.is_none() && live.client.status().is_some() {
                answer = live.calls.make(request).await;
            }
            let dropped =
                "the pipeline was interrupted before it answered; look at `towpath status`";
            answer.unwrap_or_else(|| Err(dropped.into()))
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("no pipeline is running in {}; start it, or give its --config, --name or --state-dir", .0.display())]
    NotRunning(PathBuf),
    #[error("cannot reach the pipeline in {}: {cause}; run this as its user, on its machine. If an older version of towpath \
             runs it, restart that process with this one", directory.display())]
    Unreachable {
        directory: PathBuf,
        cause: io::Error,
    },
    #[error("the pipeline has not answered in {0} s; see its log, and `towpath status`")]
    Silent(u64),
    #[error("the request is over the limit of 4 MiB; ask for less at a time")]
    TooLarge,
    #[error("{0}")]
    Refused(String),
}

/// Asks the pipeline that runs in `directory`.
pub async fn ask<T: DeserializeOwned>(
    directory: &Path,
    request: &Request,
    answer_timeout: Duration,
) -> Result<T, ControlError> {
    ask_at(directory, SOCKET, request, answer_timeout).await
}

pub(super) async fn ask_at<T: DeserializeOwned>(
    directory: &Path,
    socket: &str,
    request: &impl Serialize,
    answer_timeout: Duration,
) -> Result<T, ControlError> {
    let unreachable = |cause| ControlError::Unreachable {
        directory: directory.into(),
        cause,
    };
    let line = line_of(request).map_err(unreachable)?;
    if line.len() > MAX_REQUEST_BYTES {
        return Err(ControlError::TooLarge);
    }
    let deadline = Instant::now() + START_TIMEOUT;
    let mut stream = loop {
        match socket::connect(directory, socket).await {
            Ok(stream) => break stream,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Err(unreachable(error));
            }
            Err(_) if !StateDirectory::is_in_use(directory) => {
                return Err(ControlError::NotRunning(directory.into()));
            }
            Err(error) if Instant::now() > deadline => return Err(unreachable(error)),
            Err(_) => sleep(RETRY_DELAY).await,
        }
    };
    let exchange = async {
        stream.write_all(&line).await?;
        receive::<Result<T, String>>(&mut stream, MAX_ANSWER_BYTES).await
    };
    timeout(answer_timeout, exchange)
        .await
        .map_err(|_| ControlError::Silent(answer_timeout.as_secs()))?
        .map_err(unreachable)?
        .map_err(ControlError::Refused)
}

fn line_of(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

async fn receive<T: DeserializeOwned>(stream: &mut UnixStream, limit: usize) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(stream.take(limit as u64))
        .read_until(b'\n', &mut line)
        .await?;
    match line.last() {
        Some(b'\n') => Ok(serde_json::from_slice(&line)?),
        _ if line.len() == limit => Err(io::Error::other(format!(
            "it is over the limit of {} MiB",
            limit >> 20
        ))),
        _ => Err(io::Error::other("the connection was closed")),
    }
}

impl Coded for ControlError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::NotRunning(..) => ErrorCode::NotRunning,
            Self::Unreachable { .. } => ErrorCode::OtherUser,
            Self::Silent(..) => ErrorCode::NoAnswer,
            Self::TooLarge | Self::Refused(..) => ErrorCode::CommandRefused,
        }
    }
}
