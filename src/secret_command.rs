//! Runs the user's program that prints a password or a token.
//!
//! No shell is involved. Its output, its error output and its command line can all hold secrets, so no message has any
//! of them.

use std::io::ErrorKind;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::error_code::{Coded, ErrorCode};

pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const RUN_BY_HAND: &str = "run it by hand, as the user that runs towpath, to see why";
const CORRECT_THE_LIST: &str = "give an executable file as the first item of the list, and each argument as an item of its own";

#[derive(Clone)]
pub struct SecretCommand {
    /// For messages.
    setting: String,
    /// The program, then its arguments.
    words: Vec<String>,
}

impl std::fmt::Debug for SecretCommand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.setting)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}; {remedy}")]
pub struct CommandError {
    pub cause: String,
    pub remedy: &'static str,
    /// A program that starts and then fails has most likely not reached its service.
    pub is_transient: bool,
}

impl SecretCommand {
    /// `None` for an empty list.
    pub fn new(setting: String, words: Vec<String>) -> Option<Self> {
        (!words.is_empty()).then_some(Self { setting, words })
    }

    /// Returns what it prints, without line ends at the end. Each argument has its `placeholders` replaced. Dropping the
    /// future kills the program.
    pub async fn run(&self, placeholders: &[(&str, &str)]) -> Result<Vec<u8>, CommandError> {
        let fill = |word: &String| {
            let pairs = placeholders.iter();
            pairs.fold(word.clone(), |word, (name, value)| {
                word.replace(name, value)
            })
        };
        let mut command = Command::new(&self.words[0]);
        command.args(self.words[1..].iter().map(fill));
        (command.stdin(Stdio::null()).stdout(Stdio::piped())).stderr(Stdio::null());
        let mut child = command
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| CommandError {
                is_transient: matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::OutOfMemory | ErrorKind::ExecutableFileBusy
                ),
                remedy: CORRECT_THE_LIST,
                ..self.failure(format!("cannot be started ({error})"))
            })?;
        let finish = async {
            let mut output = Vec::new();
            let unreadable = |error| format!("cannot be read ({error})");
            if let Some(stdout) = child.stdout.take() {
                let mut limited = stdout.take(MAX_OUTPUT_BYTES as u64 + 1);
                limited.read_to_end(&mut output).await.map_err(unreadable)?;
            }
            if output.len() > MAX_OUTPUT_BYTES {
                return Err(format!("printed more than {MAX_OUTPUT_BYTES} bytes"));
            }
            let status = child.wait().await.map_err(unreadable)?;
            while output.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
            match (status.success(), output.is_empty()) {
                (false, _) => Err(format!("failed ({status})")),
                (true, true) => Err("printed nothing".into()),
                (true, false) => Ok(output),
            }
        };
        let outcome = tokio::time::timeout(TIME_LIMIT, finish).await;
        let too_slow = |_| Err(format!("did not end in {} s", TIME_LIMIT.as_secs()));
        (outcome.unwrap_or_else(too_slow)).map_err(|what| self.failure(what))
    }

    /// `what` continues a sentence that begins with the setting's name.
    pub fn failure(&self, what: String) -> CommandError {
        CommandError {
            cause: format!("{} {what}", self.setting),
            remedy: RUN_BY_HAND,
            is_transient: true,
        }
    }
}

impl Coded for CommandError {
    fn code(&self) -> ErrorCode {
        ErrorCode::SecretCommand
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(words: &[&str]) -> Result<String, CommandError> {
        let words = words.iter().map(ToString::to_string).collect();
        let command = SecretCommand::new("the_command".into(), words).unwrap();
        let output = command.run(&[("{host}", "a b")]).await?;
        Ok(String::from_utf8(output).unwrap())
    }

    #[tokio::test]
    async fn arguments_stay_text_and_only_line_ends_are_dropped() {
        let output = run(&["printf", " %s|%s \r\n\n", "$HOME; *", "{host}:{other}"]).await;
        assert_eq!(output.unwrap(), " $HOME; *|a b:{other} ");
    }

    #[tokio::test]
    async fn each_failure_is_named_without_what_the_program_was_given_or_printed() {
        for (words, cause, is_transient) in [
            (&["echo hush"][..], "cannot be started", false),
            (&["echo", "hush\0"], "cannot be started", false),
            (
                &["sh", "-c", "echo hush; echo hush >&2; exit 3"],
                "status: 3",
                true,
            ),
            (&["cat"], "printed nothing", true),
            (&["yes", "hush"], "more than 65536 bytes", true),
        ] {
            let error = run(words).await.unwrap_err();
            let text = error.to_string();
            assert!(text.contains(cause) && !text.contains("hush"), "{text}");
            assert_eq!(error.is_transient, is_transient, "{text}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_program_that_hangs_is_given_up() {
        let error = run(&["sleep", "600"]).await.unwrap_err();
        assert_eq!(error.cause, "the_command did not end in 30 s");
    }
}
