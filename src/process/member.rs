//! One pipeline of the process, and its thread.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::runtime::Handle;
use tokio::sync::Notify;

use crate::backend::Backend;
use crate::config::Definition;
use crate::error_code::{CodedError, ErrorCode};
use crate::logging::log_error;
use crate::monitor::{Live, Pipelines, State};
use crate::server::process::{self, Listener};
use crate::shutdown::Shutdown;
use crate::supervisor::{self, Assignment, Steering};
use crate::threads;

/// As much as a main thread has.
const STACK_BYTES: usize = 8 << 20;
const DEFECT: &str = "towpath has a defect, described above; the saved position is sound";

/// What the threads of all pipelines share with the main thread.
#[derive(Clone)]
pub struct Context {
    pub pipelines: Pipelines,
    pub shutdown: Shutdown,
    /// The main thread's, which serves the sockets.
    runtime: Handle,
    /// Tells the main thread that a pipeline has opened its socket, or has ended.
    pub(super) changed: Arc<Notify>,
}

impl Context {
    pub fn new(pipelines: Pipelines, shutdown: Shutdown, runtime: Handle) -> Self {
        Self {
            pipelines,
            shutdown,
            runtime,
            changed: Arc::default(),
        }
    }
}

/// It outlasts the thread, which a restart replaces.
#[derive(Default)]
struct Shared {
    steering: Steering,
    is_running: AtomicBool,
    socket: Mutex<Option<Arc<Listener>>>,
    unlogged: Mutex<Option<CodedError>>,
}

pub struct Member {
    pub definition: Definition,
    pub live: Arc<Live>,
    shared: Arc<Shared>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Member {
    /// Not started yet.
    pub fn new(definition: Definition) -> Self {
        let live = Arc::new(Live::new(&definition.settings));
        live.set_given(definition.values.digests());
        Self {
            definition,
            live,
            shared: Arc::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.live.name
    }

    pub fn steering(&self) -> &Steering {
        &self.shared.steering
    }

    /// False once the thread has given up the state directory.
    pub fn is_running(&self) -> bool {
        self.shared.is_running.load(SeqCst)
    }

    pub fn has_failed(&self) -> bool {
        self.live.state() == State::Failed
    }

    pub fn socket(&self) -> Option<Arc<Listener>> {
        lock(&self.shared.socket).clone()
    }

    /// The error of a lone pipeline ends the process, so its thread leaves it for the last line of the log.
    pub fn take_unlogged_error(&self) -> Option<CodedError> {
        lock(&self.shared.unlogged).take()
    }

    pub fn assignment(&self) -> Assignment {
        Assignment {
            settings: self.definition.settings.clone(),
            live: self.live.clone(),
        }
    }

    /// An earlier thread must have ended.
    pub fn start(&self, context: &Context) {
        self.steering().reopen();
        self.take_unlogged_error();
        self.live.enter(State::Starting);
        self.shared.is_running.store(true, SeqCst);
        let (first, shared, own) = (self.assignment(), self.shared.clone(), context.clone());
        let work = move || {
            let live = first.live.clone();
            let _entered = live.span().entered();
            let run = || threads::block_on(run(first, &shared, &own))?;
            let outcome = catch_unwind(AssertUnwindSafe(run))
                .unwrap_or_else(|_| Err(ErrorCode::Defect.error(DEFECT)));
            finish(outcome, &live, &shared, &own);
        };
        let thread = std::thread::Builder::new().name("reader".into());
        if let Err(error) = thread.stack_size(STACK_BYTES).spawn(work) {
            let error = ErrorCode::ResourceLimit.error(threads::explain(error));
            let _entered = self.live.span().entered();
            finish(Err(error), &self.live, &self.shared, context);
        }
    }

    /// For a pipeline that is removed.
    pub fn close(self) {
        Backend::new(&self.definition.settings)
            .sink
            .stop_listening();
    }
}

impl Drop for Member {
    /// Removes the socket's file now. The process may exit before the thread has let go of its share.
    fn drop(&mut self) {
        lock(&self.shared.socket).take();
    }
}

async fn run(first: Assignment, shared: &Shared, context: &Context) -> Result<(), CodedError> {
    let directory = first.settings.state_directory.clone();
    let open_socket = || {
        let _main_thread = context.runtime.enter();
        // If the directory can have no socket, the control socket warns about it.
        *lock(&shared.socket) = process::listen(&directory).ok().map(Arc::new);
        context.changed.notify_one();
    };
    let relay_shutdown = async {
        context.shutdown.requested().await;
        shared.steering.stop();
        std::future::pending::<Infallible>().await
    };
    tokio::select! {
        biased;
        never = relay_shutdown => match never {},
        outcome = supervisor::run(first, &shared.steering, open_socket) => outcome.map_err(CodedError::of),
    }
}

fn finish(outcome: Result<(), CodedError>, first: &Live, shared: &Shared, context: &Context) {
    shared.steering.stop();
    // A change to the sources of a merge replaces the live state.
    let all = context.pipelines.all();
    let live = all.iter().find(|it| it.name == first.name);
    let live = live.map_or(first, |it| &**it);
    match outcome {
        Ok(()) => live.enter(State::Stopped),
        Err(error) => {
            let code = Some(error.code.to_string());
            live.errors.record(code, error.to_string());
            live.enter(State::Failed);
            match all.len() {
                1 => *lock(&shared.unlogged) = Some(error),
                _ => log_error(&error),
            }
        }
    }
    shared.is_running.store(false, SeqCst);
    context.changed.notify_one();
}
