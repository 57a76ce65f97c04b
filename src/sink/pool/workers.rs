//! Threads that all pipelines of a process share. They take turns among the waiting tasks.
//!
//! No task is promised a thread, since none may be free or can be started. Its owner must be able to do the work too.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A step takes about a millisecond. One that takes this long has a huge row, or waits for a broker.
const STUCK_AFTER: Duration = Duration::from_secs(1);

/// Does one step, and says whether there is another. It must not panic.
type Task = Box<dyn FnMut() -> bool + Send>;

pub struct Workers {
    /// How many threads work at once, apart from those that are stuck.
    limit: usize,
    state: Mutex<State>,
    has_task: Condvar,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Task>,
    threads: usize,
    idle: usize,
    /// When each running step began.
    steps: Vec<Instant>,
}

impl State {
    fn usable_threads(&self) -> usize {
        let stuck = self.steps.iter().filter(|it| it.elapsed() >= STUCK_AFTER);
        self.threads - stuck.count()
    }
}

impl Workers {
    /// Threads start when they are first needed.
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            limit,
            state: Mutex::default(),
            has_task: Condvar::new(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The task waits for the next `wake`.
    pub fn add(&self, task: impl FnMut() -> bool + Send + 'static) {
        self.state().tasks.push_back(Box::new(task));
    }

    /// Finds threads for the waiting tasks, and replaces a thread that is stuck.
    pub fn wake(self: &Arc<Self>) {
        let mut state = self.state();
        let woken = state.tasks.len().min(state.idle);
        if state.tasks.len() > woken && state.usable_threads() < self.limit {
            let workers = self.clone();
            // Not `threads::spawn`, because the thread belongs to no one pipeline.
            let thread = std::thread::Builder::new().name("encoder".into());
            state.threads += usize::from(thread.spawn(move || workers.work()).is_ok());
        }
        drop(state);
        (0..woken).for_each(|_| self.has_task.notify_one());
    }

    fn work(&self) {
        let mut state = self.state();
        while state.usable_threads() <= self.limit {
            let Some(mut task) = state.tasks.pop_front() else {
                state.idle += 1;
                state = (self.has_task.wait(state)).unwrap_or_else(PoisonError::into_inner);
                state.idle -= 1;
                continue;
            };
            let began = Instant::now();
            state.steps.push(began);
            drop(state);
            let unfinished = task().then_some(task);
            state = self.state();
            state.tasks.extend(unfinished);
            if let Some(index) = state.steps.iter().position(|it| *it == began) {
                state.steps.swap_remove(index);
            }
        }
        state.threads -= 1;
        self.has_task.notify_one();
    }
}
