//! Headless Chromium with one tab, driven through its DevTools protocol.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::daemon::{fetch, stack};
use super::process::{Process, read_text, tail};
use super::wait::{DEADLINE, poll};

/// Most of these keep it from contacting any host of its own accord.
const FLAGS: [&str; 12] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "about:blank",
];

pub struct Browser {
    pipe: BufReader<UnixStream>,
    session: Option<Value>,
    calls: u64,
    /// Every address that a page has asked for.
    pub requests: Vec<String>,
    /// Uncaught exceptions, and violations of the content security policy.
    pub faults: Vec<String>,
    process: Process,
    dir: TempDir,
}

impl Browser {
    #[track_caller]
    pub fn start() -> Self {
        fetch("chromium");
        let dir = TempDir::with_prefix("towpath-").expect("make a profile's directory");
        let (ours, theirs) = UnixStream::pair().expect("make a socket pair");
        ours.set_read_timeout(Some(DEADLINE)).unwrap();
        // Chromium reads the protocol from descriptor 3, and writes it to 4.
        let process = Process::spawn(
            std::process::Command::new("sh")
                .args(["-c", r#"exec "$@" 3<&0 4<&0 </dev/null >&2"#, "sh"])
                .arg(stack().get_program())
                .args(["tool", "chromium", "chromium"])
                .arg(format!("--user-data-dir={}", dir.path().display()))
                .args(FLAGS)
                .env("XDG_CONFIG_HOME", dir.path())
                .stdin(OwnedFd::from(theirs))
                .stderr(File::create(dir.path().join("log")).unwrap()),
        );
        let mut browser = Self {
            pipe: BufReader::new(ours),
            session: None,
            calls: 0,
            requests: Vec::new(),
            faults: Vec::new(),
            process,
            dir,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let tab = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", tab)["sessionId"].take());
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call(
            "Emulation.setFocusEmulationEnabled",
            json!({"enabled": true}),
        );
        browser
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut answer = self.exchange(method, params);
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    #[track_caller]
    fn exchange(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let sent = self
            .pipe
            .get_mut()
            .write_all(format!("{request}\0").as_bytes());
        loop {
            let mut bytes = Vec::new();
            let received = self.pipe.read_until(0, &mut bytes);
            if bytes.pop() != Some(0) {
                let log = read_text(&self.dir.path().join("log"));
                panic!(
                    "no answer to {method} ({sent:?}, {received:?}):\n{}",
                    tail(&log)
                );
            }
            let message: Value = serde_json::from_slice(&bytes).unwrap();
            let event = &message["params"];
            match message["method"].as_str() {
                None => return message,
                Some("Network.requestWillBeSent") => {
                    self.requests
                        .extend(event["request"]["url"].as_str().map(Into::into));
                }
                Some("Runtime.exceptionThrown") => self.faults.push(event.to_string()),
                Some("Log.entryAdded") if event["entry"]["source"] == "security" => {
                    self.faults.push(event.to_string());
                }
                Some(_) => {}
            }
        }
    }

    #[track_caller]
    pub fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
    }

    /// The value of a JavaScript expression. It is null if that throws, or if the page is being replaced.
    pub fn value(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true});
        self.exchange("Runtime.evaluate", params)["result"]["result"]["value"].take()
    }

    /// What a reader sees in each visible element that the selector finds.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self.value(&format!(
            "{all}.filter(it => it.checkVisibility()).map(it => it.innerText)"
        ));
        serde_json::from_value(texts).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        if poll(DEADLINE, || holds(self).then_some(())).is_none() {
            let page = self.texts("body").concat();
            panic!(
                "gave up waiting for {what}; faults: {:?}; the page:\n{page}",
                self.faults
            );
        }
    }

    /// Waits until an element that the selector finds shows `phrase`, and returns that element's text.
    #[track_caller]
    pub fn wait_for(&mut self, selector: &str, phrase: &str) -> String {
        let mut found = None;
        self.wait_until(&format!("{phrase:?} in {selector}"), |it| {
            found = it
                .texts(selector)
                .into_iter()
                .find(|text| text.contains(phrase));
            found.is_some()
        });
        found.unwrap()
    }

    /// `key` is a character, `Tab` or `Enter`.
    #[track_caller]
    pub fn press(&mut self, key: &str) {
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, "\r"),
            _ => (0, key),
        };
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
    }
}

impl Drop for Browser {
    /// Chromium ends when its pipe closes. A kill would leave its helper processes writing to the profile.
    fn drop(&mut self) {
        _ = self.pipe.get_ref().shutdown(std::net::Shutdown::Both);
        poll(DEADLINE, || self.process.exit_status());
    }
}
