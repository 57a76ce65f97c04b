//! Warns about flags that a command accepts and does not use.
//!
//! Scripts give one set of flags to every command, so these are no errors. A file and the variables describe the
//! pipeline and not the command, so they are not looked at.

use std::time::Duration;

use clap::ArgMatches;

use super::{Result, arguments, block_on};
use crate::config::{self, Key, Values, keys};
use crate::error_code::ErrorCode;
use crate::server::control::{self, ControlError, Request};

/// The command itself reports a pipeline that does not answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

/// Says whether a command uses a setting.
pub type Uses = fn(&Key) -> bool;

fn is_one_of(key: &Key, keys: &[&Key]) -> bool {
    keys.contains(&key)
}

fn is_in_section_of(key: &Key, keys: &[&Key]) -> bool {
    keys.iter().any(|it| it.heading == key.heading)
}

fn by_every_command(key: &Key) -> bool {
    let keys: [&Key; 4] = [
        &keys::NAME,
        &keys::STATE_DIR,
        &keys::LOG_FORMAT,
        &keys::LOG_LEVEL,
    ];
    is_one_of(key, &keys)
}

pub fn by_run(key: &Key) -> bool {
    !is_in_section_of(key, &[&keys::VERIFY_WAIT])
}

pub fn by_replay(key: &Key) -> bool {
    let of_state: [&Key; 4] = [
        &keys::LISTEN,
        &keys::DELIVERY,
        &keys::ON_POSITION_LOST,
        &keys::SERVER_ID,
    ];
    by_run(key)
        && !is_one_of(key, &of_state)
        && !is_in_section_of(key, &[&keys::ZOOKEEPER, &keys::BACKFILL])
}

pub fn by_inspect(key: &Key) -> bool {
    let of_runs: [&Key; 4] = [
        &keys::SINK,
        &keys::KAFKA_PROPERTY,
        &keys::STANDBY,
        &keys::SKIP_TRANSACTIONS,
    ];
    let sinks: [&Key; 4] = [
        &keys::SINK_TLS,
        &keys::CANAL_BUFFER,
        &keys::FILE_RETENTION,
        &keys::TOPIC_CONFIG,
    ];
    by_replay(key) && !is_one_of(key, &of_runs) && !is_in_section_of(key, &sinks)
}

pub fn by_verify(key: &Key) -> bool {
    let of_records: [&Key; 2] = [&keys::MAX_MESSAGE_BYTES, &keys::DEAD_LETTER_DIR];
    // The rest of that section says how a run reads the log.
    by_status(key)
        || is_one_of(key, &of_records)
        || !is_in_section_of(
            key,
            &[
                &keys::NAME,
                &keys::LISTEN,
                &keys::BACKFILL,
                &keys::TOPIC_CONFIG,
            ],
        )
}

/// What finds the source and the saved position.
pub fn by_status(key: &Key) -> bool {
    let of_sink: [&Key; 4] = [
        &keys::SINK,
        &keys::DELIVERY,
        &keys::KAFKA_PROPERTY,
        &keys::KAFKA_TOKEN_COMMAND,
    ];
    is_one_of(key, &of_sink)
        || is_in_section_of(key, &[&keys::SOURCE, &keys::ZOOKEEPER, &keys::SINK_TLS])
}

/// For a command that changes the checkpoint of a stopped pipeline. It also needs to know the tables and their names.
pub fn by_edit(key: &Key) -> bool {
    let of_tables: [&Key; 6] = [
        &keys::INCLUDE,
        &keys::EXCLUDE,
        &keys::LOGICAL_TABLE,
        &keys::FORMAT,
        &keys::TOPIC,
        &keys::TOPIC_REPLICATION_FACTOR,
    ];
    by_status(key) || is_one_of(key, &of_tables)
}

pub fn by_position_set(key: &Key) -> bool {
    let of_schema: [&Key; 3] = [&keys::SCHEMA, &keys::SCHEMA_DATABASE, &keys::SCHEMA_TRUSTED];
    by_edit(key) || is_one_of(key, &of_schema)
}

fn given(matches: &ArgMatches) -> impl Iterator<Item = &'static Key> {
    let all = keys::ALL.iter().copied();
    all.filter(|key| !by_every_command(key) && arguments::flag(matches, key).is_some())
}

fn report<'a>(flags: impl Iterator<Item = &'a Key>, why: &str) {
    let flags = Vec::from_iter(flags.map(|key| format!("--{}", key.flag())));
    if !flags.is_empty() {
        let verb = if flags.len() == 1 { "has" } else { "have" };
        let flags = flags.join(", ");
        tracing::warn!(code = %ErrorCode::UnusedFlag, "{flags} {verb} no effect {why}");
    }
}

/// For a command that works with these settings itself.
pub fn warn(matches: &ArgMatches, all: &[Values], command: &str, uses: Uses) {
    warn_whatever_the_format(matches, command, uses);
    let is_idle = |key: &&Key| uses(key) && !all.iter().any(|it| config::is_relevant(key, it));
    let why = "with this sink and format; correct those, or remove what is not needed";
    report(given(matches).filter(is_idle), why);
}

/// For a command whose input may decide the format, as an archive does.
pub fn warn_whatever_the_format(matches: &ArgMatches, command: &str, uses: Uses) {
    let why = format!("on `towpath {command}`; `towpath help {command}` lists what it takes");
    report(given(matches).filter(|key| !uses(key)), &why);
}

/// For a command that only finds a running pipeline, and gives it an order.
pub fn warn_for_steering(matches: &ArgMatches, all: &[Values], command: &str) -> Result<()> {
    warn_for_either(matches, all, command, |_| false, |_| false)
}

/// For a command that asks a pipeline if it runs. A flag that it runs with is no mistake, so that gets no warning.
pub fn warn_for_either(
    matches: &ArgMatches,
    all: &[Values],
    command: &str,
    uses_if_running: Uses,
    uses_if_stopped: Uses,
) -> Result<()> {
    // The flags are the same for all pipelines.
    let Some(values) = all.first() else {
        return Ok(());
    };
    let doubtful = Vec::from_iter(given(matches).filter(|key| !uses_if_running(key)));
    if doubtful.is_empty() && given(matches).all(uses_if_stopped) {
        return Ok(());
    }
    let mut digests = values.digests();
    digests.retain(|name, _| doubtful.iter().any(|key| key.name() == *name));
    let (directory, request) = (config::state_directory(values)?, Request::Compare(digests));
    match block_on(control::ask::<Vec<String>>(
        &directory,
        &request,
        ANSWER_TIMEOUT,
    ))? {
        Ok(different) => report(
            (doubtful.into_iter()).filter(|key| different.contains(&key.name())),
            "on a running pipeline, which keeps its own settings; change its file, and run `towpath reload`",
        ),
        Err(ControlError::NotRunning(_)) => report(
            given(matches).filter(|key| !uses_if_stopped(key)),
            &format!(
                "on `towpath {command}`; put settings into the pipeline's file, or give them to `towpath run`"
            ),
        ),
        Err(_) => {}
    }
    Ok(())
}
