//! The text that the user gave for each setting. A flag overrides a variable, and a variable overrides the file.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::error::{ConfigError, Result, nearest};
use super::setting::{Key, Kind, List, Optional, Setting};
use super::{file, keys, stray_password};
use crate::error_code::ErrorCode;
use crate::home::expand_home;
use crate::secret_command::SecretCommand;
use crate::text_file::read_text;

/// An unknown variable this close to one of ours is a typing error. Any other may belong to another program:
/// Kubernetes sets TOWPATH_PORT.
const MAX_TYPO_EDITS: usize = 2;

#[derive(Clone)]
pub(super) struct Given {
    pub items: Vec<String>,
    /// For error messages: `--state-dir`, `TOWPATH_STATE_DIR` or `state_dir in towpath.toml`.
    pub origin: String,
    pub precedence: Precedence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    File,
    Variable,
    Flag,
}

#[derive(Clone, Default)]
pub struct Values {
    pub file: Option<PathBuf>,
    given: BTreeMap<&'static str, Given>,
    /// What a higher precedence has replaced, lowest first. In a merge, that may have been for one source only.
    overridden: Vec<(&'static str, Given)>,
    /// The file's `[kafka]`, `[[merge]]`, `[[table]]` and `[[transform]]` sections.
    pub(super) sections: toml::Table,
}

impl Values {
    pub fn gather(
        config: Option<&Path>,
        variables: impl Iterator<Item = (OsString, OsString)>,
        flag: impl Fn(&Key) -> Option<Vec<String>>,
    ) -> Result<Self> {
        let mut values = Self::default();
        if let Some(path) = config {
            values.add_file(path, file::read(path)?);
        }
        for (name, value) in variables {
            values.add_variable(&name.to_string_lossy(), value)?;
        }
        for key in keys::ALL {
            if let Some(items) = flag(key) {
                let origin = format!("--{}", key.flag());
                stray_password::refuse_in_setting(key, &origin, &items)?;
                values.set(key, Precedence::Flag, origin, items);
            }
        }
        Ok(values)
    }

    /// Reads a file's text. The `secrets` count as variables.
    pub fn of_text(text: &str, secrets: &[(&Key, String)]) -> Result<Self> {
        let (mut values, path) = (Self::default(), Path::new("the new configuration"));
        values.add_file(path, file::parse(text, path)?);
        for (key, secret) in secrets {
            values.set(
                key,
                Precedence::Variable,
                key.variable(),
                vec![secret.clone()],
            );
        }
        Ok(values)
    }

    fn add_file(&mut self, path: &Path, contents: file::Contents) {
        for (key, origin, items) in contents.settings {
            self.set(key, Precedence::File, origin, items);
        }
        (self.file, self.sections) = (Some(path.into()), contents.sections);
    }

    fn set(&mut self, key: &Key, precedence: Precedence, origin: String, items: Vec<String>) {
        let given = Given {
            items,
            origin,
            precedence,
        };
        let earlier = self.given.insert(key.id, given);
        self.overridden
            .extend(earlier.map(|earlier| (key.id, earlier)));
    }

    pub(super) fn given(&self, key: &Key) -> Option<&Given> {
        self.given.get(key.id)
    }

    /// Lowest precedence first.
    pub(super) fn all_given(&self, key: &Key) -> impl Iterator<Item = &Given> {
        let overridden = self.overridden.iter().filter(|(id, _)| *id == key.id);
        overridden.map(|(_, given)| given).chain(self.given(key))
    }

    pub(super) fn replace(&mut self, key: &Key, given: Option<Given>) {
        self.unset(key);
        self.given.extend(given.map(|given| (key.id, given)));
    }

    /// As if the user had not given the setting.
    pub(super) fn unset(&mut self, key: &Key) {
        self.given.remove(key.id);
    }

    /// As if no flag and no variable had given the setting.
    pub fn keep_file_value(&mut self, key: &Key) {
        let of_file = (self.all_given(key)).find(|it| it.precedence == Precedence::File);
        self.replace(key, of_file.cloned());
    }

    /// Whether a flag or a variable gives the setting.
    pub fn overrides_file(&self, key: &Key) -> bool {
        self.precedence(key) > Some(Precedence::File)
    }

    /// A digest of each given setting, by its name. So two processes can compare settings without showing a secret.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let digest = |given: &Given| hex::encode(Sha256::digest(given.items.join("\0")));
        let given = self.given.iter();
        (given.map(|(id, given)| (id.to_ascii_lowercase(), digest(given)))).collect()
    }

    fn add_variable(&mut self, name: &str, value: OsString) -> Result<()> {
        let Some(id) = name.strip_prefix("TOWPATH_").filter(|id| *id != "CONFIG") else {
            return Ok(());
        };
        let Some(key) = keys::ALL.iter().find(|key| key.id == id) else {
            return report_unknown_variable(id);
        };
        let text = value
            .into_string()
            .map_err(|_| ConfigError::invalid(format!("{name} is not UTF-8")))?;
        // Templates for containers and systemd units set a variable to an empty text to mean "not set".
        if !text.is_empty() {
            let lines = text.lines().filter(|line| !line.is_empty());
            let items = match key.kind {
                Kind::List(_) => lines.map(Into::into).collect(),
                _ => vec![text],
            };
            stray_password::refuse_in_setting(key, name, &items)?;
            self.set(key, Precedence::Variable, name.into(), items);
        }
        Ok(())
    }

    /// Parses the value that the user gave, or else the default.
    pub fn get<T, Out>(&self, setting: &Setting<T, Out>) -> Result<Out> {
        let items = match self.given.get(setting.id) {
            Some(given) => given.items.iter().map(String::as_str).collect(),
            None => Vec::from_iter(setting.default),
        };
        let mut value = setting.read(&items);
        if value.is_err() {
            value = setting.read(&Vec::from_iter(items.into_iter().map(unwrapped)));
        }
        value.map_err(|why| self.invalid(setting, why))
    }

    /// Returns the text that the user gave, without checking it.
    pub fn text(&self, key: &Key) -> Option<String> {
        self.given.get(key.id)?.items.last().cloned()
    }

    /// Whether a source or a merge is given, rightly or not.
    pub fn has_source(&self) -> bool {
        let is_given = |key: &Key| self.given(key).is_some();
        is_given(&keys::SOURCE) || is_given(&keys::MERGE) || self.sections.contains_key("merge")
    }

    /// Returns `None` if the user did not give the setting.
    pub(super) fn precedence(&self, key: &Key) -> Option<Precedence> {
        self.given.get(key.id).map(|given| given.precedence)
    }

    /// Reads a secret that can be given directly or in a file. The higher precedence wins, and the file wins a tie.
    /// Both are ignored if their precedence is below `minimum`.
    pub(super) fn secret(
        &self,
        direct: &Optional<String>,
        file: &Optional<PathBuf>,
        minimum: Option<Precedence>,
    ) -> Result<Option<String>> {
        match self.secret_file(direct, file, minimum)? {
            // Editors add a line end.
            Some(path) => Ok(Some(
                read_text(&path)?.trim_end_matches(['\r', '\n']).into(),
            )),
            _ if self.precedence(direct) >= minimum => self.get(direct),
            _ => Ok(None),
        }
    }

    /// The file that `secret` reads, if it reads one.
    pub(super) fn secret_file(
        &self,
        direct: &Optional<String>,
        file: &Optional<PathBuf>,
        minimum: Option<Precedence>,
    ) -> Result<Option<PathBuf>> {
        let wins = self.precedence(file) >= minimum.max(self.precedence(direct));
        Ok(self.get(file)?.filter(|_| wins))
    }

    pub(super) fn command(&self, setting: &List<String>) -> Result<Option<SecretCommand>> {
        let mut words = self.get(setting)?;
        if let Some(program) = words.first_mut() {
            *program = expand_home(&program).to_string_lossy().into_owned();
        }
        Ok(SecretCommand::new(setting.name(), words))
    }

    /// Makes an error that says where the setting was given.
    pub(super) fn invalid(&self, key: &Key, why: impl Display) -> ConfigError {
        let origin = self.given.get(key.id).map(|given| given.origin.clone());
        ConfigError::invalid(format!("{}: {why}", origin.unwrap_or_else(|| key.name())))
    }
}

/// Docker's env files and Windows' `set` leave quotes and spaces in a value.
fn unwrapped(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text)
}

fn report_unknown_variable(id: &str) -> Result<()> {
    let known = keys::ALL.iter().map(|key| key.name());
    let (edits, meant) = nearest(&id.to_ascii_lowercase(), known.chain(["config".into()]));
    let meant = meant.to_ascii_uppercase();
    let message = format!("TOWPATH_{id} is not a setting; the nearest is TOWPATH_{meant}");
    if edits <= MAX_TYPO_EDITS && edits * 2 < meant.len() {
        return Err(ConfigError::new(ErrorCode::UnknownSetting, message));
    }
    let of_other_programs = ["PORT", "SERVICE_", "STACK_"];
    if !of_other_programs.iter().any(|part| id.contains(part)) {
        tracing::warn!(code = %ErrorCode::UnknownSetting, "{message}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gather(file: &[u8], variables: &[(&str, &str)], name_flag: Option<&str>) -> Result<Values> {
        let config = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&config, file).unwrap();
        let variables = variables
            .iter()
            .map(|(name, value)| (name.into(), value.into()));
        Values::gather(Some(config.path()), variables, |key| {
            name_flag
                .filter(|_| *key == keys::NAME.key)
                .map(|name| vec![name.into()])
        })
    }

    fn name(values: Result<Values, ConfigError>) -> String {
        values.unwrap().get(&keys::NAME).unwrap()
    }

    fn complaint(values: Result<Values, ConfigError>) -> String {
        values.err().unwrap().to_string()
    }

    #[test]
    fn flag_over_variable_over_file() {
        assert_eq!(
            name(gather(
                b"name = 'file'",
                &[("TOWPATH_NAME", "variable")],
                Some("flag")
            )),
            "flag"
        );
        assert_eq!(
            name(gather(
                b"name = 'file'",
                &[("TOWPATH_NAME", "variable")],
                None
            )),
            "variable"
        );
        assert_eq!(
            name(gather(
                b"name = 'file'",
                &[("TOWPATH_NAME", ""), ("TOWPATH_PORT", "tcp://x")],
                None
            )),
            "file"
        );
    }

    #[test]
    fn files_as_windows_saves_them_load() {
        assert_eq!(
            name(gather(b"\xef\xbb\xbf# note\r\nname = 'a'\r\n", &[], None)),
            "a"
        );
        let utf16: Vec<u8> = "\u{feff}name = 'a'\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        assert_eq!(name(gather(&utf16, &[], None)), "a");
    }

    #[test]
    fn a_misspelling_names_the_nearest() {
        assert!(
            complaint(gather(b"stat_dir = 'x'", &[], None)).ends_with("the nearest is state_dir")
        );
        assert!(
            complaint(gather(b"", &[("TOWPATH_SUORCE", "x")], None))
                .ends_with("the nearest is TOWPATH_SOURCE")
        );
    }

    #[test]
    fn a_syntax_error_gives_the_line_but_not_its_text() {
        let complaint = complaint(gather(
            b"name = 'a'\nsource_password = hunter2\n",
            &[],
            None,
        ));
        assert!(
            complaint.contains("line 2") && !complaint.contains("hunter2"),
            "{complaint}"
        );
    }
}
