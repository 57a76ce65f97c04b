//! `towpath inspect`

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::arguments::{self, many, option, switch};
use super::{Failure, Result, fault, usage};
use crate::config::{self, Key, keys};
use crate::schema_dump::Dump;
use crate::source::position::{Start, Until};
use crate::tools::inspect::{
    self, Bound, Bounds, InspectError, Names, Request, TableSelection, Task,
};

const COMMON: &[&Key] = &[
    &keys::INCLUDE.key,
    &keys::EXCLUDE.key,
    &keys::FROM.key,
    &keys::UNTIL.key,
    &keys::TIME_ZONE.key,
];
const EXAMPLES: &str = "Examples:
  towpath inspect sql /var/lib/mysql/binlog.index --from time:2030-01-31T08:00:00Z --include 'shop\\.orders'
  towpath inspect rows binlog.000042 --schema shop.sql --format maxwell-json
  zcat binlog.000042.gz | towpath inspect stats -";

pub fn command() -> Command {
    let task = |name, about, settings: &[&Key]| {
        let files = Arg::new("FILE")
            .num_args(1..)
            .default_value("-")
            .value_parser(value_parser!(PathBuf))
            .help("Binlog or relay files, their directory or their index file; - is stdin");
        let gtids = option("gtids", "SET", "Only these transactions").action(ArgAction::Append);
        let command = Command::new(name).about(about).args([files, gtids]);
        arguments::with_settings(command, &[COMMON, settings].concat())
            .mut_arg(keys::FROM.name(), |from| {
                from.help("Start at FILE:OFFSET, OFFSET or time:RFC3339, or after gtid:SET")
            })
            .mut_arg(keys::UNTIL.name(), |until| {
                until.help("End before FILE:OFFSET, OFFSET or time:RFC3339")
            })
            .after_help(EXAMPLES)
    };
    let about = "Print the statements that were run, by transaction";
    let sql =
        task("sql", about, &[]).arg(switch("json", "Print one JSON object for each statement"));

    let help = "The server ignores the case of table names";
    let lower_case = switch("lower-case-table-names", help);
    let about = "Print the committed changes as JSON, or the records of a file sink's archive";
    let rows = task(
        "rows",
        about,
        &[
            &keys::FORMAT,
            &keys::ORIGINAL_SQL,
            &keys::SCHEMA_REGISTRY,
            &keys::SCHEMA,
            &keys::SCHEMA_DATABASE,
        ],
    )
    .mut_arg(keys::FORMAT.name(), |format| {
        format.help("canal-json, debezium-json or maxwell-json [default: canal-json]")
    })
    .mut_arg(keys::SCHEMA.name(), |schema| {
        schema.help("Name the columns from this output of mysqldump --no-data")
    })
    .mut_arg(keys::SCHEMA_DATABASE.name(), |database| {
        database.requires(keys::SCHEMA.name())
    })
    .arg(lower_case);

    let help = "How many of the largest and the longest transactions to list";
    let top = option("top", "COUNT", help).value_parser(value_parser!(u16));
    let json = switch("json", "Print one JSON object");
    let about = "Count rows and bytes by table, by transaction and over time";
    let stats = task("stats", about, &[]).args([json, top.default_value("10")]);

    Command::new("inspect")
        .about("Read binlog files, with no server")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([sql, rows, stats])
        .after_help(EXAMPLES)
}

impl From<InspectError> for Failure {
    fn from(error: InspectError) -> Self {
        match error {
            InspectError::Usage(message) => usage(message),
            other => fault(other),
        }
    }
}

pub fn execute(matches: &ArgMatches) -> Result<()> {
    let (name, matches) = matches.subcommand().unwrap_or(("", matches));
    let values = arguments::values(matches)?;
    let (output, filter) = config::output_and_filter(&values)?;
    Ok(inspect::run(Request {
        bounds: bounds(matches)?,
        task: task(name, matches)?,
        paths: many(matches, "FILE"),
        as_json: name != "rows" && matches.get_flag("json"),
        tables: TableSelection {
            filter,
            has_includes: values.text(&keys::INCLUDE).is_some(),
            has_excludes: values.text(&keys::EXCLUDE).is_some(),
        },
        output,
    })?)
}

fn task(name: &str, matches: &ArgMatches) -> Result<Task> {
    Ok(match name {
        "sql" => Task::Sql,
        "stats" => Task::Stats {
            top: matches.get_one("top").copied().unwrap_or(0),
        },
        _ => {
            let database = arguments::flag(matches, &keys::SCHEMA_DATABASE).map(String::as_str);
            let path = arguments::flag(matches, &keys::SCHEMA).map(Path::new);
            let dump = path.map(|path| Dump::read(path, database)).transpose();
            let dump = dump.map_err(InspectError::from)?;
            Task::Rows(Names::new(dump, matches.get_flag("lower-case-table-names")).into())
        }
    })
}

/// Reads flags only, because `from` and `until` in a file or a variable are meant for `run`.
fn bounds(matches: &ArgMatches) -> Result<Bounds> {
    let edge = |key: &Key, parse: fn(&str) -> Result<Option<Bound>, String>| {
        let Some(text) = arguments::flag(matches, key) else {
            return Ok(None);
        };
        if let Ok(offset) = text.parse() {
            return Ok(Some(Bound::Offset(offset)));
        }
        parse(text).map_err(|why| usage(format!("--{}: {why}", key.flag())))
    };
    let gtids = matches.get_many::<String>("gtids").into_iter().flatten();
    let gtids = gtids.map(|text| text.trim_start_matches("gtid:").parse());
    Ok(Bounds {
        from: edge(&keys::FROM, |text| match text.parse()? {
            Start::Earliest => Ok(None),
            Start::Latest => {
                Err("nothing comes after the latest position; give a position or a time".into())
            }
            Start::Position(position) => Ok(Some(Bound::Position(position))),
            Start::Gtids(set) => Ok(Some(Bound::Gtids(set))),
            Start::Time(time) => Ok(Some(Bound::Time(time))),
        })?,
        until: edge(&keys::UNTIL, |text| match text.parse()? {
            Until::End => Ok(None),
            Until::Position(position) => Ok(Some(Bound::Position(position))),
            Until::Time(time) => Ok(Some(Bound::Time(time))),
        })?,
        gtids: (gtids.collect::<Result<_, _>>()).map_err(|why| usage(format!("--gtids: {why}")))?,
    })
}
