//! Commands for the whole process. Each state directory has a socket for them beside the control socket.
//!
//! It stays open after its pipeline has failed and given up the directory, so `towpath restart` can still find the process.

use std::io;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;

use super::control::{self, ControlError};
pub use super::socket::Listener;

const SOCKET: &str = "process.sock";
/// A reload tests each changed pipeline against its servers, and then waits for all of them.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Reload,
    /// Without a name, it is for the pipeline whose directory has the socket.
    Restart {
        name: Option<String>,
    },
}

/// The caller holds the directory's lock.
pub fn listen(directory: &Path) -> io::Result<Listener> {
    Listener::bind(directory, SOCKET)
}

/// Returns `None` if the request cannot be read. The client has then been told.
pub async fn receive(stream: &mut UnixStream) -> Option<Request> {
    control::receive_request(stream).await
}

pub async fn reply(stream: &mut UnixStream, answer: Result<impl Serialize, String>) {
    control::reply(stream, &answer).await;
}

/// Asks the process that runs the pipeline in `directory`, or ran it until it failed.
pub async fn ask<T: DeserializeOwned>(
    directory: &Path,
    request: &Request,
) -> Result<T, ControlError> {
    control::ask_at(directory, SOCKET, request, ANSWER_TIMEOUT).await
}
