//! Whether a directory that a run needs can be written.

use std::io;
use std::path::Path;

use super::Report;
use crate::error_code::ErrorCode;
use crate::shell::shell_word;

pub fn check_writable(setting: &'static str, path: &Path, report: &mut Report) {
    let shown = path.display();
    match try_writing(path) {
        Ok(()) if path.exists() => report.ok(setting, format!("{shown} is writable")),
        Ok(()) => report.ok(setting, format!("{shown} can be created")),
        Err(error) => {
            let finding = report.fail(
                ErrorCode::Disk,
                setting,
                format!("cannot write in {shown}: {error}"),
            );
            finding.wanted("a directory that this user can create and write");
            let word = shell_word(&shown.to_string());
            finding.fix(match error.kind() {
                // A new owner would lock out a pipeline that runs there.
                io::ErrorKind::PermissionDenied if path.exists() => {
                    format!(
                        "run towpath as the directory's owner, or set {setting} to another path"
                    )
                }
                io::ErrorKind::PermissionDenied => {
                    format!("sudo install -d -o \"$(id -un)\" -- {word}")
                }
                _ => format!("set {setting} to another path"),
            });
        }
    }
}

/// Makes a file without a name, in the nearest directory that exists.
fn try_writing(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let nearest = (path.ancestors()).find(|ancestor| ancestor.symlink_metadata().is_ok());
    tempfile::tempfile_in(nearest.unwrap_or(&path)).map(drop)
}
