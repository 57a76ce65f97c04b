//! Passwords and certificates are read from their files at each connection, so that they can be replaced meanwhile.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Secret;
use crate::error_code::ErrorCode;
use crate::retry::FailureLog;
use crate::text_file::read_text;

/// The last value that could be read. It stands in while the files are missing or half replaced.
pub(super) struct LastRead<T>(Arc<Mutex<(T, FailureLog)>>);

impl<T: Clone> LastRead<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new((value, FailureLog::default()))))
    }

    pub fn refresh(&self, files: &[&Path], read: impl FnOnce() -> Result<T, String>) -> T {
        let (value, failures) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // A pipe can be read only once, and a file may have been removed to keep its secret.
        if !files.is_empty() && files.iter().all(|path| path.is_file()) {
            match read() {
                Ok(new) => *value = new,
                Err(why) => failures.report(
                    ErrorCode::UnreadableFile,
                    format!("{why}; using what was read before"),
                ),
            }
        }
        value.clone()
    }

    fn report(&self, code: ErrorCode, why: &str) {
        let (_, failures) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        failures.report(code, format!("{why}; using what was read before"));
    }
}

impl<T> Clone for LastRead<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> std::fmt::Debug for LastRead<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("***")
    }
}

#[derive(Clone, Debug)]
pub struct Password {
    file: Option<PathBuf>,
    last: LastRead<Secret>,
    /// The last one that a server has accepted.
    accepted: Arc<Mutex<Option<Secret>>>,
}

impl Default for Password {
    fn default() -> Self {
        Self::new(Secret::default(), None)
    }
}

impl Password {
    /// `file` is where `secret` was read from.
    pub fn new(secret: Secret, file: Option<PathBuf>) -> Self {
        Self {
            file,
            last: LastRead::new(secret),
            accepted: Arc::default(),
        }
    }

    pub(super) fn accepted(&self) -> MutexGuard<'_, Option<Secret>> {
        self.accepted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For when the file's password is refused, and the accepted one still works.
    pub(super) fn report_fallback(&self) {
        let file = self.file.clone().unwrap_or_default();
        let why = format!("the server refuses the password in {}", file.display());
        self.last.report(ErrorCode::LoginRefused, &why);
    }

    pub fn current(&self) -> Secret {
        // An empty file is being rewritten.
        let has_content = |path: &&Path| path.metadata().is_ok_and(|file| file.len() > 0);
        let file = self.file.as_deref().filter(has_content);
        self.last.refresh(file.as_slice(), || {
            let text = file.map(read_text).transpose();
            let text = text.map_err(|error| error.to_string())?;
            let line = text.as_deref().unwrap_or_default();
            Ok(Secret(line.trim_end_matches(['\r', '\n']).into()))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_that_is_being_replaced_keeps_the_last_password() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("password");
        let password = Password::new(Secret("one".into()), Some(path.clone()));
        assert_eq!(password.current().0, b"one");
        for content in [&b"two\r\n"[..], b"", b"\xff"] {
            fs::write(&path, content).unwrap();
            assert_eq!(password.current().0, b"two");
        }
        fs::remove_file(&path).unwrap();
        assert_eq!(password.clone().current().0, b"two");
    }
}
