//! `towpath reload`, SIGHUP and `towpath restart`.

mod changes;
mod flags;
mod leaders;
mod refusals;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use serde_json::Value;
use tempfile::TempDir;

use crate::admin::LISTEN;
use crate::support::{Finished, Running, Server, Towpath, wait_for};

/// The working directory of one process, with its files in `pipelines`.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        let home = Self(TempDir::with_prefix("towpath-").unwrap());
        fs::create_dir(home.path("pipelines")).unwrap();
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn define(&self, name: &str, settings: &str) {
        let file = self.path(&format!("pipelines/{name}.toml"));
        fs::write(file, format!("name = '{name}'\n{settings}")).unwrap();
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.path(&format!("pipelines/{name}.toml"))).unwrap();
    }

    fn command(&self, args: &[&str]) -> Towpath {
        let command = Towpath::new(args).args(&["--config", "pipelines"]);
        command.current_dir(&self.0)
    }

    #[track_caller]
    fn run(&self, args: &[&str]) -> Finished {
        self.command(args).run()
    }

    /// Waits until the log has the phrase as often as that.
    #[track_caller]
    fn start(&self, flags: &[&str], phrase: &str, times: usize) -> Running {
        let mut running = self.command(&["run"]).args(&LISTEN).args(flags).spawn();
        running.wait_until(phrase, |it| count(it, phrase) == times);
        running
    }

    /// Asserts that the reload succeeds, and prints each phrase. With a slow broker, the state in `NAME: CHANGES; STATE`
    /// is reached only after the command has ended.
    #[track_caller]
    fn reload(&self, phrases: &[&str]) {
        let finished = self.run(&["reload"]).success();
        for phrase in phrases {
            let printed = finished.stdout();
            if let Some((summary, state)) = phrase.split_once("; ")
                && printed.contains(&format!("{summary}; starting"))
            {
                let (name, _) = summary.split_once(':').unwrap();
                self.status_when(name, state, |it| it["state"] == state);
            } else {
                assert!(printed.contains(phrase), "{printed}");
            }
        }
    }

    /// It works even while a file is wrong.
    #[track_caller]
    fn status_when(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            let status = Towpath::new(&["status", "--json", "--name", name]).current_dir(&self.0);
            Some(status.run().success().json()).filter(&holds)
        })
    }
}

fn count(running: &Running, phrase: &str) -> usize {
    running.stderr().matches(phrase).count()
}

/// Inserts the ids from 1 on into `shop.t`, one transaction each.
struct Load {
    is_over: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Load {
    fn start(server: &Server) -> Self {
        let (mut connection, is_over) = (server.conn(), Arc::new(AtomicBool::new(false)));
        let stops = is_over.clone();
        let write = move || {
            for id in (1..).take_while(|_| !stops.load(Ordering::Relaxed)) {
                connection.sql(&format!(
                    "INSERT INTO shop.t SET id = {id}; DO SLEEP(0.002)"
                ));
            }
        };
        let thread = Some(thread::spawn(write));
        Self { is_over, thread }
    }

    /// Returns the ids that the server has.
    fn finish(mut self, server: &Server) -> Vec<u32> {
        self.is_over.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap();
        let rows = server.rows("SELECT id FROM shop.t ORDER BY id");
        rows.iter().map(|row| row[0].parse().unwrap()).collect()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}
