//! Commands that are aimed at one pipeline, and are safe to paste into a shell.

use std::path::Path;

use serde::Serialize;

use crate::monitor::Setup;
use crate::shell::{shell_operands, shell_word};

#[derive(Serialize)]
pub struct Action {
    purpose: String,
    pub command: String,
}

pub struct Commands {
    /// The flags that choose the pipeline.
    flags: String,
    has_file: bool,
    has_topics: bool,
}

impl Commands {
    pub fn new(name: &str, setup: &Setup) -> Self {
        let settings = match &setup.config_file {
            Some(file) => format!("--config {}", path_word(file)),
            None => format!("--name {}", shell_word(name)),
        };
        Self {
            // The file may name another state directory than a flag did, or a relative one.
            flags: format!(
                "{settings} --state-dir {}",
                path_word(&setup.state_directory)
            ),
            has_file: setup.config_file.is_some(),
            has_topics: setup.destination.topic.is_some(),
        }
    }

    /// For a command that only talks to the running process. `start` is already quoted, and `operands` are not.
    pub fn control(&self, purpose: &str, start: &str, operands: &[&str]) -> Action {
        let mut words = vec![start.into(), self.flags.clone()];
        words.extend((!operands.is_empty()).then(|| shell_operands(operands)));
        Action {
            purpose: purpose.into(),
            command: words.join(" "),
        }
    }

    /// For a command that needs all of the pipeline's settings.
    pub fn with_settings(&self, purpose: &str, start: &str) -> Action {
        let mut action = self.control(purpose, start, &[]);
        if !self.has_file {
            action.purpose += " Add the pipeline's other flags or variables.";
        }
        action
    }

    pub fn status(&self) -> Action {
        let purpose = "Show the whole status, with the full text of the last error.";
        self.control(purpose, "towpath status", &[])
    }

    pub fn check(&self) -> Action {
        let purpose = "Test the source, the sink and the settings. This changes nothing.";
        self.with_settings(purpose, "towpath check")
    }

    /// For changes that were never sent, and cannot be read from the log.
    pub fn repair(&self) -> Action {
        if self.has_topics {
            let purpose = "Compare the topics with the tables, and send the rows that differ. This reads both in full.";
            return self.with_settings(purpose, "towpath verify --repair");
        }
        let purpose = "Send the present rows again. This reads every followed table in full.";
        self.control(purpose, "towpath backfill --all", &[])
    }
}

pub fn list_dead_letters(directory: &Path) -> Action {
    Action {
        purpose: "List them. Each is a .value file, with a .json file that says where it belongs."
            .into(),
        command: format!("ls -l {}", path_word(directory)),
    }
}

fn path_word(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_gets_each_name_as_it_is() {
        let setup = Setup {
            config_file: Some("/etc/it's here/a.toml".into()),
            state_directory: "/var/$HOME".into(),
            ..Setup::default()
        };
        let tables = ["-d.a b", "d.$(echo x)`y`;*", "d.\n\x03'\\é\u{202e}f!"];
        let action = Commands::new("a", &setup).control("", r"printf '%s\0'", &tables);
        assert!(action.command.is_ascii() && !action.command.contains(char::is_control));
        let output = Command::new("bash").args(["-c", &action.command]).output();
        let words = String::from_utf8(output.unwrap().stdout).unwrap();
        let flags = [
            "--config",
            "/etc/it's here/a.toml",
            "--state-dir",
            "/var/$HOME",
            "--",
        ];
        assert_eq!(
            Vec::from_iter(words.split_terminator('\0')),
            [&flags[..], &tables].concat()
        );
    }
}
