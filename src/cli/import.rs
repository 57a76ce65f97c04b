//! `towpath import`, and its subcommand for Canal.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::arguments::{self, option, switch};
use super::import_steps::{self, refuse_other_settings, save_seed, show, tell};
use super::{Result, fault, import_debezium, import_maxwell, usage};
use crate::config::{Key, keys};
use crate::state::{Seed, source_directory};
use crate::tools::import::canal::{self, Request};

const SETTINGS: &[&Key] = &[
    &keys::TIME_ZONE.key,
    &keys::NAME.key,
    &keys::STATE_DIR.key,
    &keys::SOURCE.key,
    &keys::SINK.key,
];
const NO_TIME_ZONE: &str = "--time-zone is required: Canal writes TIMESTAMP values in the zone of its JVM, which its files do not \
    record. Give -Duser.timezone from its start script, or else the zone of its host or container, as in --time-zone Asia/Shanghai";
const EXAMPLES: &str = "--time-zone is required: the zone that Canal's JVM ran in.

Examples:
  towpath import canal /opt/canal --time-zone Asia/Shanghai > towpath.toml
  towpath import canal /opt/canal/conf/shop --time-zone UTC --cursor cursor.json > shop.toml";
const ALL_EXAMPLES: &str = "Examples:
  towpath import canal /opt/canal --time-zone Asia/Shanghai > towpath.toml
  towpath import debezium connector.json --worker worker.properties > towpath.toml
  towpath import maxwell config.properties > towpath.toml";

pub fn command() -> Command {
    let directory = Arg::new("DIR")
        .required(true)
        .value_parser(value_parser!(PathBuf))
        .help("Canal's home, its conf directory, or a directory with instance.properties");
    let help = "Which of several destinations [default: that of --name]";
    let destination = option("destination", "NAME", help);
    let help = "A ZooKeeper cursor saved as a file, or a meta.dat from elsewhere";
    let cursor = option("cursor", "FILE", help).value_parser(value_parser!(PathBuf));
    let help = "Print the configuration and save nothing; use it while Canal still runs";
    let canal = Command::new("canal")
        .about("Print the configuration for a Canal destination, and take over its cursor")
        .args([directory, destination, cursor, switch("dry-run", help)])
        .after_help(EXAMPLES);
    let canal = arguments::with_settings(canal, SETTINGS)
        .mut_arg(keys::TIME_ZONE.name(), |zone| {
            zone.help("The zone that Canal's JVM ran in, such as Asia/Shanghai or +08:00")
        })
        .mut_arg(keys::NAME.name(), |name| {
            name.help("The pipeline's name [default: the destination's]")
        })
        .mut_arg(keys::SINK.name(), |sink| {
            sink.help("Replaces Canal's broker or its TCP server")
        });
    Command::new("import")
        .about("Take over from another tool")
        .after_help(ALL_EXAMPLES)
        .subcommand_required(true)
        .subcommands([canal, import_debezium::command(), import_maxwell::command()])
}

fn request(matches: &ArgMatches) -> Result<Request> {
    refuse_other_settings(matches, SETTINGS)?;
    let values = arguments::values(matches)?;
    Ok(Request {
        directory: matches.get_one("DIR").cloned().unwrap_or_default(),
        destination: matches.get_one("destination").cloned(),
        cursor: matches.get_one("cursor").cloned(),
        is_dry_run: matches.get_flag("dry-run"),
        time_zone: (values.text(&keys::TIME_ZONE)).ok_or(usage(NO_TIME_ZONE))?,
        name: values.text(&keys::NAME),
        state_directory: values.get(&keys::STATE_DIR)?,
        source: import_steps::source(matches)?,
        sink: import_steps::sink(matches),
    })
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    match matches.subcommand() {
        Some(("debezium", matches)) => import_debezium::execute(matches),
        Some(("maxwell", matches)) => import_maxwell::execute(matches),
        other => import_canal(other.map_or(matches, |(_, matches)| matches)),
    }
}

fn import_canal(matches: &ArgMatches) -> Result<()> {
    let request = request(matches)?;
    let import = canal::import(&request)?;
    show(&import.toml, &import.notes)?;
    if import.ignored > 0 {
        tell(&format!(
            "Other settings ({}) are empty, at Canal's defaults or about running Canal itself, and need no equivalent.",
            import.ignored
        ));
    }
    let Some((seed, file)) = import.seed else {
        return Ok(());
    };
    let (mut what, mut directory) = (
        format!("The cursor in {}", file.display()),
        import.state_directory,
    );
    if let Some(source) = import.seed_source {
        if !request.is_dry_run {
            Seed::refuse_occupied(&directory).map_err(fault)?;
        }
        what += &format!(", which is that of {source},");
        directory = source_directory(&directory, &source);
    }
    save_seed(&seed, &what, &directory, request.is_dry_run)
}
