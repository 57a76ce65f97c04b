//! The OAUTHBEARER token that all of a pipeline's Kafka clients share.
//!
//! librdkafka asks for a token on the thread that polls a client, when four fifths of the last one's life have passed.
//! That thread must not wait for a program. So a thread of ours has fetched the next token by then, at half of the life.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock, PoisonError, Weak};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rdkafka::client::OAuthToken;
use serde_json::Value;

use crate::error_code::ErrorCode;
use crate::retry::{Backoff, FailureLog};
use crate::secret_command::{CommandError, SecretCommand};

/// For a token that does not say. Those of Amazon MSK last for 15 minutes.
const ASSUMED_LIFE: Duration = Duration::from_secs(300);
const MAX_LIFE: Duration = Duration::from_secs(86_400);
/// While there is only an expired token, a client asks again this soon.
const MIN_LIFE: Duration = Duration::from_secs(2);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

struct Token {
    text: String,
    expiry: SystemTime,
}

impl Token {
    /// Reads a bare token, or the JSON answer of an OAuth token endpoint.
    fn parse(output: &[u8], now: SystemTime) -> Result<Self, &'static str> {
        let output = str::from_utf8(output).unwrap_or_default().trim();
        let answer: Value = serde_json::from_str(output).unwrap_or_default();
        let text = match output.starts_with('{') {
            true => answer["access_token"].as_str().unwrap_or_default(),
            false => output,
        };
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("printed neither a token alone nor JSON with an access_token");
        }
        let payload = text.split('.').nth(1).unwrap_or_default();
        let payload = BASE64_URL_SAFE_NO_PAD.decode(payload).unwrap_or_default();
        let claims: Value = serde_json::from_slice(&payload).unwrap_or_default();
        // Microsoft's endpoints write numbers as text.
        let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let since_epoch = now
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let until_exp = number(&claims["exp"]).map(|exp| exp - since_epoch.as_secs_f64());
        let life = match until_exp.or_else(|| number(&answer["expires_in"])) {
            None => ASSUMED_LIFE,
            Some(seconds) if seconds > 0.0 => {
                Duration::from_secs_f64(seconds.min(MAX_LIFE.as_secs_f64()))
            }
            Some(_) => return Err("printed a token that has expired by this machine's clock"),
        };
        Ok(Self {
            text: text.to_owned(),
            expiry: now + life,
        })
    }

    fn life_left(&self) -> Duration {
        let left = self.expiry.duration_since(SystemTime::now());
        left.unwrap_or_default().max(MIN_LIFE)
    }
}

pub struct Tokens {
    command: SecretCommand,
    start: Once,
    /// Set when the command has first ended. An error never replaces a token.
    latest: OnceLock<Mutex<Result<Token, CommandError>>>,
    were_accepted: AtomicBool,
}

impl Tokens {
    /// Runs nothing until a token is needed.
    pub fn new(command: SecretCommand) -> Arc<Self> {
        Arc::new(Self {
            command,
            start: Once::new(),
            latest: OnceLock::new(),
            were_accepted: AtomicBool::new(false),
        })
    }

    /// Only waits for the command's first run.
    pub fn current(self: &Arc<Self>) -> Result<OAuthToken, CommandError> {
        self.start.call_once(|| {
            let tokens = Arc::downgrade(self);
            if let Err(error) = crate::threads::spawn("token", move || renew(&tokens)) {
                self.store(Err(CommandError {
                    is_transient: false,
                    ..self.not_run(error)
                }));
            }
        });
        let latest = self.latest.wait().lock();
        let latest = latest.unwrap_or_else(PoisonError::into_inner);
        let token = latest.as_ref().map_err(CommandError::clone)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(OAuthToken {
            token: token.text.clone(),
            // The broker takes the principal from the token.
            principal_name: "towpath".into(),
            lifetime_ms: (now + token.life_left()).as_millis() as i64,
        })
    }

    pub fn note_acceptance(&self) {
        self.were_accepted.store(true, Ordering::Relaxed);
    }

    /// If so, a refused token has most likely expired, and the next one will work.
    pub fn were_accepted(&self) -> bool {
        self.were_accepted.load(Ordering::Relaxed)
    }

    fn fetch(&self) -> Result<Token, CommandError> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.map_err(|error| self.not_run(error))?;
        let output = runtime.block_on(self.command.run(&[]))?;
        Token::parse(&output, SystemTime::now()).map_err(|what| self.command.failure(what.into()))
    }

    fn not_run(&self, error: std::io::Error) -> CommandError {
        self.command.failure(format!("cannot be run ({error})"))
    }

    fn store(&self, outcome: Result<Token, CommandError>) {
        let Some(latest) = self.latest.get() else {
            return drop(self.latest.set(Mutex::new(outcome)));
        };
        let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
        if outcome.is_ok() || latest.is_err() {
            *latest = outcome;
        }
    }
}

fn renew(tokens: &Weak<Tokens>) {
    let backoff = || Backoff::new(FIRST_RETRY, LONGEST_RETRY);
    let (mut retries, mut failures, mut has_token) = (backoff(), FailureLog::default(), false);
    while let Some(tokens) = tokens.upgrade() {
        let outcome = tokens.fetch();
        let pause = match &outcome {
            Ok(token) => {
                (retries, has_token) = (backoff(), true);
                failures.clear();
                token.life_left() / 2
            }
            Err(error) => {
                // Until there is a token, the client that asks for one reports the error.
                if has_token {
                    failures.report(
                        ErrorCode::SecretCommand,
                        format!("cannot renew the token for Kafka: {error}; retrying"),
                    );
                }
                retries.next_delay()
            }
        };
        tokens.store(outcome);
        drop(tokens);
        std::thread::sleep(pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_life_comes_from_the_token_then_from_the_answer_and_is_else_assumed() {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
        let jwt = |claims: &str| format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims));
        let answer = |token: &str, life: &str| {
            format!("{{\n\"access_token\": \"{token}\", \"expires_in\": {life}}}")
        };
        let signed = jwt(r#"{"exp":1060}"#);
        for (output, expected) in [
            (format!(" {signed}\t"), Some((&*signed, 60))),
            (answer(&signed, "3600"), Some((&signed, 60))),
            (answer("opaque", "90"), Some(("opaque", 90))),
            (answer("opaque", r#""90""#), Some(("opaque", 90))),
            (answer("opaque", "1e300"), Some(("opaque", 86_400))),
            (
                "aHR0cHM6Ly9rYWZrYQ".into(),
                Some(("aHR0cHM6Ly9rYWZrYQ", 300)),
            ),
            (answer("opaque", r#""NaN""#), None),
            (jwt(r#"{"exp":999}"#), None),
            (r#"{"error":"invalid_client"}"#.into(), None),
            ("Logged in.\ntoken".into(), None),
        ] {
            let token = Token::parse(output.as_bytes(), now).ok();
            let life = |it: &Token| it.expiry.duration_since(now).unwrap().as_secs();
            assert_eq!(
                token.as_ref().map(|it| (&*it.text, life(it))),
                expected,
                "{output}"
            );
        }
    }
}
