//! Expands `~`, which a shell leaves alone in a file, in a variable, and after `--flag=` or `file:`.

use std::path::{Path, PathBuf};

/// A directory that is really named `~` wins. Release 0.1.0 made one for such a `state_dir`, and it has the position.
pub fn expand_home<P: AsRef<Path>>(path: P) -> PathBuf {
    let path = path.as_ref();
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) if !path.exists() => home.join(rest),
        _ => path.into(),
    }
}
