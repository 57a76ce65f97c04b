//! The error that ended the last run, kept for `status`. Nothing relies on it, so failing to keep it is no fault.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error_code::ErrorCode;

const FILE: &str = "fault.json";
const VERSION: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastError {
    /// In RFC 3339.
    pub time: String,
    pub message: String,
    /// Such as `TP2002`. It is text, because another release may have written it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

impl LastError {
    pub fn now(code: Option<String>, message: String) -> Self {
        Self {
            time: format!("{:.0}", jiff::Timestamp::now()),
            message,
            code,
        }
    }

    /// The code and the message, as the log shows them.
    pub fn text(&self) -> String {
        match &self.code {
            Some(code) => format!("{code}: {}", self.message),
            None => self.message.clone(),
        }
    }

    /// The file has no field for the code, so its message begins with it.
    fn into_stored(self) -> Self {
        Self {
            message: self.text(),
            code: None,
            ..self
        }
    }

    fn with_stored_code(self) -> Self {
        let is_code = |word: &str| {
            word.strip_prefix("TP")
                .is_some_and(|it| it.parse::<u16>().is_ok())
        };
        match self.message.split_once(": ") {
            Some((code, message)) if is_code(code) => Self {
                code: Some(code.into()),
                message: message.into(),
                time: self.time,
            },
            _ => self,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    #[serde(flatten)]
    error: Option<LastError>,
}

pub fn read(directory: &Path) -> Option<LastError> {
    let stored: Stored = serde_json::from_slice(&fs::read(directory.join(FILE)).ok()?).ok()?;
    if stored.version > VERSION {
        let refusal = format!("{FILE} was written by a newer towpath; upgrade to read it");
        return Some(LastError::now(
            Some(ErrorCode::NewerFormat.to_string()),
            refusal,
        ));
    }
    stored.error.map(LastError::with_stored_code)
}

/// The caller holds the directory's lock.
pub fn write(directory: &Path, error: Option<LastError>) {
    let path = directory.join(FILE);
    _ = fs::remove_file(&path);
    let stored = error.map(|error| Stored {
        version: VERSION,
        error: Some(error.into_stored()),
    });
    if let Some(Ok(bytes)) = stored.as_ref().map(serde_json::to_vec) {
        _ = fs::write(path, bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_is_kept_without_a_new_field() {
        let directory = tempfile::tempdir().unwrap();
        let error = LastError::now(Some("TP2002".into()), "login refused: a".into());
        write(directory.path(), Some(error.clone()));
        assert_eq!(read(directory.path()), Some(error));
        let file = fs::read_to_string(directory.path().join(FILE)).unwrap();
        assert!(
            file.ends_with(r#""message":"TP2002: login refused: a"}"#),
            "{file}"
        );
    }

    #[test]
    fn version_1_opens_and_a_newer_one_is_refused() {
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/fault-v1");
        let error = read(&fixture).unwrap();
        assert_eq!(error.time, "2030-01-31T08:00:00Z");
        assert!(error.message.starts_with("the account lacks"));

        let newer = tempfile::tempdir().unwrap();
        fs::write(newer.path().join(FILE), r#"{"version":2,"errors":[]}"#).unwrap();
        assert!(
            read(newer.path())
                .unwrap()
                .message
                .contains("newer towpath")
        );
    }
}
