//! Reads binlog and relay files, and the file sink's archives, without a server.
//!
//! Each transaction is read twice: once to learn that it is whole and how it ended, and again for its content. So
//! no transaction is held in memory, whatever its size. A small one is still in the read buffer the second time.

mod archive;
mod bounds;
mod error;
mod inputs;
mod log;
mod names;
mod rows;
mod scan;
mod selection;
mod sql;
mod stats;
mod table_maps;
mod terminal;
mod window;

use std::io::{self, Write};
use std::path::PathBuf;

pub use bounds::{Bound, Bounds};
pub use error::InspectError;
pub use names::Names;
pub use selection::TableSelection;

use error::Result;
use inputs::Inputs;
use log::{Bodies, Log};
use scan::Scan;
use terminal::Terminal;
use towpath_core::format::Output;

pub enum Task {
    Sql,
    Rows(Box<Names>),
    Stats { top: u16 },
}

pub struct Request {
    pub task: Task,
    pub as_json: bool,
    pub paths: Vec<PathBuf>,
    pub bounds: Bounds,
    pub tables: TableSelection,
    pub output: Output,
}

pub fn run(request: Request) -> Result<()> {
    let mut out = Terminal::open(request.output.time_zone.clone(), request.as_json)?;
    let outcome = print(request, &mut out);
    let flushed = out.flush().map_err(InspectError::from);
    match outcome.and(flushed) {
        // A closed pipe is not an error: a reader such as `head` closes it when it has read enough.
        Err(InspectError::Stdout(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

fn print(request: Request, out: &mut Terminal) -> Result<()> {
    let (tables, bounds) = (&request.tables, &request.bounds);
    let logs = match (inputs::gather(&request.paths)?, &request.task) {
        (Inputs::Logs(logs), _) => logs,
        (Inputs::Archive(parts), Task::Rows(_))
            if bounds.is_open() && tables.explicit_filter().is_none() =>
        {
            return archive::print(parts, &request.output, out);
        }
        (Inputs::Archive(_), _) => {
            return Err(InspectError::Usage(
                "this is an archive of the file sink, not a binlog; `towpath inspect rows` prints it, without filters".into(),
            ));
        }
    };
    let scan = |bodies| Scan::new(Log::new(logs), bounds, tables.filter.clone(), bodies);
    match request.task {
        Task::Sql => sql::print(scan(Bodies::Skipped)?, tables, out),
        Task::Stats { top } => {
            stats::print(scan(Bodies::Skipped)?, tables.explicit_filter(), top, out)
        }
        Task::Rows(names) => {
            // Reading the rows both times finds damage before any part of their transaction is printed.
            let scan = scan(Bodies::Read)?;
            rows::print(scan, *names, &tables.filter, &request.output, out)
        }
    }
}
