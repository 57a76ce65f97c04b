//! Notices that `tail` should end: at a signal, or when the reader of its output has gone.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tokio::io::Interest;
use tokio::net::unix::pipe;
use tokio::runtime::Runtime;

use crate::threads;

pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn watch(runtime: Runtime) -> io::Result<Self> {
        let requested = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            // A second signal ends a process that is blocked on its output.
            flag::register_conditional_default(signal, requested.clone())?;
            flag::register(signal, requested.clone())?;
        }
        // A write would notice a closed pipe too, but the next record may be hours away.
        let (stdout, closed) = (
            io::stdout().as_fd().try_clone_to_owned()?,
            requested.clone(),
        );
        let await_closing = async move {
            // A regular file cannot be watched, and has no reader.
            if let Ok(pipe) = pipe::Sender::from_owned_fd_unchecked(stdout)
                && pipe.ready(Interest::ERROR).await.is_ok()
            {
                closed.store(true, Ordering::Relaxed);
            }
        };
        threads::spawn("stdout", move || runtime.block_on(await_closing))?;
        Ok(Self(requested))
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
