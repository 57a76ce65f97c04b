//! Lets every command take the usual ways to type a flag, and keeps a misplaced password out of its messages.

use std::any::TypeId;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Arg, ArgMatches, Command};

use crate::config::{self, ConfigError, Key, Kind, Result, keys};
use crate::error_code::ErrorCode;
use crate::home::expand_home;

/// Each flag may have `_` for `-`, each choice any letter case, and each path `~`.
pub fn forgiving(command: Command) -> Command {
    let forgive = |mut arg: Arg| {
        if let Some(flag) = arg.get_long().filter(|flag| flag.contains('-')) {
            let alias = flag.replace('-', "_");
            arg = arg.alias(alias);
        }
        if arg.get_value_parser().type_id() == TypeId::of::<PathBuf>() {
            arg = arg.value_parser(PathBufValueParser::new().map(expand_home::<PathBuf>));
        }
        let takes_values = arg.get_action().takes_values();
        arg.ignore_case(takes_values)
    };
    command.mut_args(forgive).mut_subcommands(forgiving)
}

/// Rewrites what clap cannot take: `--from -1h`, `position set -1h` and `--no-gtid`.
pub fn respell(arguments: impl IntoIterator<Item = OsString>) -> Result<Vec<OsString>> {
    let (mut typed, mut respelt) = (arguments.into_iter(), Vec::<OsString>::new());
    while let Some(argument) = typed.next() {
        let text = argument.to_str().unwrap_or_default();
        let before = respelt
            .last()
            .and_then(|it| it.to_str())
            .unwrap_or_default();
        let is_negative = matches!(text.as_bytes(), [b'-', b'0'..=b'9', ..]);
        let is_switch = |flag: &&str| setting(flag).is_some_and(|key| key.kind == Kind::Switch);
        let follows_flag = before.starts_with("--") && !before.contains('=');
        let flag = text.strip_prefix("--").and_then(|it| it.split('=').next());
        if let Some(key) = flag
            .and_then(setting)
            .filter(|key| key.kind == Kind::Secret)
        {
            return Err(no_flag(key));
        }
        if is_negative && follows_flag {
            let joined = format!("{before}={text}");
            respelt.pop();
            respelt.push(joined.into());
        } else if is_negative && respelt.get(1).is_some_and(|it| it == "position") {
            respelt.push(format!("time:{text}").into());
        } else if let Some(flag) = text.strip_prefix("--no-").filter(is_switch) {
            respelt.push(format!("--{flag}=false").into());
        } else if text == "--" {
            respelt.push(argument);
            respelt.extend(typed.by_ref());
        } else {
            respelt.push(argument);
        }
    }
    Ok(respelt)
}

fn setting(flag: &str) -> Option<&'static Key> {
    let name = flag.replace('-', "_");
    keys::ALL.iter().copied().find(|key| key.name() == name)
}

fn no_flag(secret: &Key) -> ConfigError {
    let (name, variable) = (secret.name(), secret.variable());
    let why = format!(
        "{name} has no flag, because other users can see a command line; set {variable}, or {name} in the file"
    );
    ConfigError::new(ErrorCode::Argument, why)
}

/// Looks at the commands' own arguments. Settings are checked where they are read.
pub fn refuse_passwords(command: &str, matches: &ArgMatches) -> Result<()> {
    // A condition may be about URLs.
    let ids = matches.ids().map(|id| id.as_str());
    for id in ids.filter(|id| *id != "where" && setting(id).is_none()) {
        for value in matches.try_get_raw(id).ok().flatten().into_iter().flatten() {
            let origin = format!("the argument {id} of {command}");
            config::refuse_password(&origin, &value.to_string_lossy())?;
        }
    }
    match matches.subcommand() {
        Some((name, matches)) => refuse_passwords(&format!("{command} {name}"), matches),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_clap_would_refuse_is_rewritten() {
        for (typed, wanted) in [
            ("run --from -1h --until end", "run --from=-1h --until end"),
            (
                "position set --name=a -90m",
                "position set --name=a time:-90m",
            ),
            (
                "run --no-canal-gtid --no-name",
                "run --canal-gtid=false --no-name",
            ),
            ("inspect sql -- --no-gtid -1", "inspect sql -- --no-gtid -1"),
        ] {
            let words = |line: &str| {
                Vec::from_iter(format!("towpath {line}").split(' ').map(OsString::from))
            };
            assert_eq!(respell(words(typed)).unwrap(), words(wanted));
        }
    }
}
