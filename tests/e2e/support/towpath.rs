//! The binary under test, run as a user runs it.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

use super::process::{Process, Signal, read_text, tail};
use super::wait::{DEADLINE, poll, wait_for};

/// A command line. It inherits no `TOWPATH_*` variable, and runs in a temporary directory.
pub struct Towpath {
    command: Command,
    dir: TempDir,
}

impl Towpath {
    pub fn new(args: &[&str]) -> Self {
        Self::of_program(env!("CARGO_BIN_EXE_towpath"), args)
    }

    /// A shell runs `setup`, such as `ulimit`, and then becomes towpath.
    pub fn after_shell(setup: &str) -> Self {
        let script = format!(r#"{setup} && exec "$@""#);
        Self::of_program("sh", &["-c", &script, "sh", env!("CARGO_BIN_EXE_towpath")])
    }

    fn of_program(program: &str, args: &[&str]) -> Self {
        let dir = TempDir::with_prefix("towpath-").expect("make a working directory");
        let mut command = Command::new(program);
        command.args(args).current_dir(&dir).stdin(Stdio::null());
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"TOWPATH_") {
                command.env_remove(name);
            }
        }
        Self { command, dir }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.command.stdin(stdin);
        self
    }

    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.command.current_dir(dir);
        self
    }

    fn file(&self, name: &str) -> File {
        File::create(self.dir.path().join(name)).expect("create an output file")
    }

    pub fn spawn(self) -> Running {
        let stdout = self.file("stdout");
        self.spawn_into(stdout)
    }

    /// The run then shows no output.
    pub fn spawn_into(mut self, stdout: impl Into<Stdio>) -> Running {
        let (_, stderr) = (self.file("stdout"), self.file("stderr"));
        self.command.stdout(stdout).stderr(stderr);
        Running {
            process: Process::spawn(&mut self.command),
            dir: self.dir,
        }
    }

    /// Runs to the exit, whatever its status.
    #[track_caller]
    pub fn run(self) -> Finished {
        self.spawn().wait()
    }
}

/// A live process. A test that fails meanwhile shows the end of its log.
pub struct Running {
    process: Process,
    dir: TempDir,
}

impl Running {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.exit_status().is_none()
    }

    /// The whole lines written so far.
    pub fn stdout(&self) -> String {
        let mut text = read_text(&self.dir.path().join("stdout"));
        text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
        text
    }

    pub fn stderr(&self) -> String {
        read_text(&self.dir.path().join("stderr"))
    }

    /// The JSON lines written so far.
    pub fn messages(&self) -> Vec<Value> {
        json_lines(&self.stdout())
    }

    /// Waits for `condition`, failing at once if the process ends without it.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let outcome = wait_for(what, || {
            let ended = self.process.exit_status();
            if condition(self) {
                Some(Ok(()))
            } else {
                ended.map(Err)
            }
        });
        if let Err(status) = outcome {
            panic!("towpath ended ({status}) while the test waited for {what}");
        }
    }

    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) {
        self.wait_until(&format!("{text:?} on stdout"), |p| {
            p.stdout().contains(text)
        });
    }

    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) {
        self.wait_until(&format!("{text:?} on stderr"), |p| {
            p.stderr().contains(text)
        });
    }

    /// Waits until this process reads the log, and then until the answer of `measure` changes. `None` is no answer.
    ///
    /// The first measurement comes after the process has taken over, so the work of an earlier process cannot end
    /// the wait.
    #[track_caller]
    pub fn wait_for_progress<T: PartialEq>(&mut self, mut measure: impl FnMut() -> Option<T>) {
        self.wait_for_stderr("reading 127.0.0.1");
        let mut first = None;
        self.wait_until("progress by this process", |_| match (&first, measure()) {
            (Some(first), Some(now)) => now != *first,
            (Some(_), None) => false,
            (None, now) => {
                first = now;
                false
            }
        });
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn stop(mut self) -> Finished {
        self.signal(Signal::Terminate);
        self.wait()
    }

    /// Sends SIGKILL. The test fails if the process had already ended.
    #[track_caller]
    pub fn kill(mut self) -> Finished {
        self.signal(Signal::Kill);
        let finished = self.wait();
        let (signal, log) = (finished.status.signal(), tail(&finished.stderr));
        assert_eq!(signal, Some(9), "towpath ended before the kill:\n{log}");
        finished
    }

    #[track_caller]
    pub fn wait(self) -> Finished {
        match self.try_wait(DEADLINE) {
            Ok(finished) => finished,
            Err(hung) => panic!("{hung}"),
        }
    }

    /// Waits for the exit; a process still running after `limit` is killed.
    pub fn try_wait(mut self, limit: Duration) -> Result<Finished, String> {
        let Some(status) = poll(limit, || self.process.exit_status()) else {
            let log = tail(&self.stderr());
            return Err(format!("towpath still ran after {limit:?}:\n{log}"));
        };
        Ok(Finished {
            status,
            stdout_bytes: fs::read(self.dir.path().join("stdout")).expect("read the output"),
            stderr: self.stderr(),
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("towpath's log ends:\n{}", tail(&self.stderr()));
        }
    }
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn stdout(&self) -> &str {
        str::from_utf8(&self.stdout_bytes).expect("UTF-8 on stdout")
    }

    /// Stdout as one JSON document a line.
    #[track_caller]
    pub fn messages(&self) -> Vec<Value> {
        json_lines(self.stdout())
    }

    /// Stdout as one JSON document.
    #[track_caller]
    pub fn json(&self) -> Value {
        parse(self.stdout())
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits_with(0, &[])
    }

    /// Asserts the exit status, and that stderr holds each of `phrases`.
    #[track_caller]
    pub fn exits_with(self, code: i32, phrases: &[&str]) -> Self {
        let log = tail(&self.stderr);
        assert_eq!(self.status.code(), Some(code), "{}:\n{log}", self.status);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no {phrase:?} in:\n{log}");
        }
        self
    }
}

/// On a busy machine a broker can be slow enough for a warning, which says nothing about the pipeline.
pub fn has_warning(log: &str) -> bool {
    let slow = [
        "still reading",
        "still joining",
        "still trying",
        "no broker answers",
    ];
    let mut warnings = log.lines().filter(|line| line.contains("WARN"));
    warnings.any(|line| !slow.iter().any(|words| line.contains(words)))
}

#[track_caller]
fn parse(text: &str) -> Value {
    match serde_json::from_str(text) {
        Ok(value) => value,
        Err(error) => panic!("not JSON ({error}): {text:.500}"),
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(parse).collect()
}
