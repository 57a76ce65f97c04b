//! `towpath inspect`

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::arguments::{self, many, option, switch};
use super::{Failure, Result, fault, runtime, unused_flags, usage};
use crate::config::{self, Key, Values, keys};
use crate::schema_dump::Dump;
use crate::source::position::{Start, Until};
use crate::tools::inspect::{
    self, Bound, Bounds, Inputs, InspectError, Names, Origin, Request, Server, TableSelection, Task,
};

const COMMON: &[&Key] = &[
    &keys::SOURCE.key,
    &keys::INCLUDE.key,
    &keys::EXCLUDE.key,
    &keys::FROM.key,
    &keys::UNTIL.key,
    &keys::TIME_ZONE.key,
];
const EXAMPLES: &str = "Examples:
  towpath inspect sql /var/lib/mysql/binlog.index --from time:2030-01-31T08:00:00Z --include 'shop\\.orders'
  towpath inspect rows binlog.000042 --schema shop.sql --format maxwell-json
  towpath inspect rows --source mysql://cdc@db.internal --from -10m
  towpath inspect undo --source mysql://cdc@db.internal --from binlog.000042:1873 --until binlog.000042:2528 > undo.sql
  zcat binlog.000042.gz | towpath inspect stats -";

pub fn command() -> Command {
    let task = |name, about, settings: &[&Key]| {
        let files = Arg::new("FILE")
            .num_args(1..)
            .value_parser(value_parser!(PathBuf))
            .help("Binlog or relay files, their directory or their index file; - is stdin [default: --source, or stdin]");
        let gtids = option("gtids", "SET", "Only these transactions").action(ArgAction::Append);
        let command = Command::new(name).about(about).args([files, gtids]);
        arguments::with_settings(command, &[COMMON, settings].concat())
            .mut_arg(keys::SOURCE.name(), |source| {
                source.help("Read this server's log, in place of files: mysql://USER[:PASSWORD]@HOST[:PORT]")
            })
            .mut_arg(keys::FROM.name(), |from| {
                from.help("Start at FILE:OFFSET, OFFSET or a time such as -1h, or after gtid:SET")
            })
            .mut_arg(keys::UNTIL.name(), |until| {
                until.help("End before FILE:OFFSET, OFFSET or a time")
            })
            .after_help(EXAMPLES)
    };
    let about = "Print the statements that were run, by transaction";
    let sql =
        task("sql", about, &[]).arg(switch("json", "Print one JSON object for each statement"));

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
    });

    let about = "Print the SQL that takes the chosen transactions back; it is never run";
    let undo = task("undo", about, &[&keys::SCHEMA, &keys::SCHEMA_DATABASE]);

    let help = "How many of the largest and the longest transactions to list";
    let top = option("top", "COUNT", help).value_parser(value_parser!(u16));
    let json = switch("json", "Print one JSON object");
    let about = "Count rows and bytes by table, by transaction and over time";
    let stats = task("stats", about, &[]).args([json, top.default_value("10")]);

    Command::new("inspect")
        .about("Read binlog files or a server's log, and print SQL that undoes changes")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([sql, with_schema(rows), stats, with_schema(undo)])
        .after_help(EXAMPLES)
}

/// Adds the flags of a command that needs the names of columns.
fn with_schema(command: Command) -> Command {
    let help = "The server ignores the case of table names";
    command
        .mut_arg(keys::SCHEMA.name(), |schema| {
            schema.help("Name the columns from this output of mysqldump --no-data")
        })
        .mut_arg(keys::SCHEMA_DATABASE.name(), |database| {
            database.requires(keys::SCHEMA.name())
        })
        .arg(switch("lower-case-table-names", help))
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
    unused_flags::warn_whatever_the_format(
        matches,
        &format!("inspect {name}"),
        unused_flags::by_inspect,
    );
    let (output, filter) = config::output_and_filter(&values)?;
    let (bounds, task) = (bounds(matches)?, task(name, matches)?);
    let origin = origin(matches, &values)?;
    if let Task::Undo(_) = task {
        let has_start = arguments::flag(matches, &keys::FROM).is_some() || !bounds.gtids.is_empty();
        if !has_start && matches!(origin, Origin::Server(_)) {
            return Err(usage(
                "say what to undo, with --from or --gtids; `towpath inspect sql` lists the transactions",
            ));
        }
        if output.routing.hides_data() {
            tracing::warn!(
                "the script needs whole rows, so the rules that hide columns and rows do not apply to it"
            );
        }
    }
    Ok(inspect::run(Request {
        bounds,
        as_json: matches!(task, Task::Sql | Task::Stats { .. }) && matches.get_flag("json"),
        task,
        origin,
        tables: TableSelection {
            filter,
            has_includes: values.text(&keys::INCLUDE).is_some(),
            has_excludes: values.text(&keys::EXCLUDE).is_some(),
        },
        output,
    })?)
}

/// Files and a piped binlog win over a source in a file or a variable, which may be meant for `run`.
fn origin(matches: &ArgMatches, values: &Values) -> Result<Origin> {
    let paths: Vec<PathBuf> = many(matches, "FILE");
    let has_flag = arguments::flag(matches, &keys::SOURCE).is_some();
    if !paths.is_empty() {
        // With a space in place of `=`, a secret would be taken for a file, and shown in the error.
        if arguments::flag(matches, &keys::KAFKA_PROPERTY).is_some() {
            values.get(&keys::KAFKA_PROPERTY)?;
        }
        let inputs = Inputs::of_paths(&paths)?;
        if has_flag {
            tracing::warn!(
                "files are given, so --source is not read; to read the server, leave the files out"
            );
        }
        return Ok(Origin::Files(inputs));
    }
    if !values.has_source() {
        return Ok(Origin::Files(Inputs::of_paths(&["-".into()])?));
    }
    if !has_flag && let Some(piped) = Inputs::of_stdin()? {
        return Ok(Origin::Files(piped));
    }
    if values.text(&keys::SOURCE).is_none() {
        return Err(usage(
            "inspect reads one server, not a merge; give it with --source",
        ));
    }
    let server = Server::connect(config::source(values)?, runtime()?);
    Ok(Origin::Server(server.map_err(InspectError::from)?.into()))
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
            let names = Names::new(dump, matches.get_flag("lower-case-table-names")).into();
            match name {
                "undo" => Task::Undo(names),
                _ => Task::Rows(names),
            }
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
    let gtids = gtids.map(|text| {
        text.to_ascii_lowercase()
            .trim_start_matches("gtid:")
            .parse()
    });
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
