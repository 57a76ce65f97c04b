//! What has happened to a pipeline: its errors, gaps, skips and dead letters.

use std::path::Path;
use std::sync::Arc;

use super::commands::{Commands, list_dead_letters};
use super::notice::{Notice, Severity};
use crate::state::fault::LastError;
use crate::state::{Gap, Skip};
use crate::wording::counted;
use towpath_core::model::{Position, SourcePosition};

pub fn error(error: &LastError, commands: &Commands) -> Notice {
    (Notice::new(Severity::Warning, "Error").error(error)).actions([commands.check()])
}

pub fn gap(gap: &Gap, commands: &Commands) -> Notice {
    let action = match &gap.command {
        Some(command) if command.starts_with("towpath position") => commands.with_settings(
            "Stop the pipeline first. This moves it back, so it sends everything from there again.",
            command,
        ),
        Some(command) => commands.with_settings(
            "Send this range to the destination that missed it.",
            command,
        ),
        None => commands.repair(),
    };
    let title = format!("{} to {}", place(&gap.source, &gap.from), gap.to);
    let notice = Notice::new(Severity::Critical, title).at(&gap.time);
    notice.detail(&gap.cause).actions([action])
}

pub fn skip(skip: &Skip, commands: &Commands) -> Notice {
    let title = place(&skip.source, &skip.position).to_string();
    let detail = format!("Skipped because of {}: {}", skip.setting, skip.what);
    (Notice::new(Severity::Warning, title).detail(&detail)).actions([commands.repair()])
}

pub fn dead_letters(count: u64, directory: Option<&Path>) -> Notice {
    let messages = counted(usize::try_from(count).unwrap_or(usize::MAX), "message");
    let notice = Notice::new(Severity::Warning, format!("{messages} too large to send"));
    notice.actions(directory.map(list_dead_letters))
}

fn place(source: &Option<Arc<str>>, position: &Position) -> SourcePosition {
    let (source, position) = (source.clone(), position.clone());
    SourcePosition { source, position }
}
