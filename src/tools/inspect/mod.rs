//! Reads binlog and relay files, a live server's log, and the file sink's archives.
//!
//! Each transaction is read twice: once to learn that it is whole and how it ended, and again for its content. So
//! no transaction is held in memory, whatever its size. A small one is still in the read buffer the second time.

mod archive;
mod archive_filter;
mod bounds;
mod committed;
mod error;
mod gaps;
mod inputs;
mod live;
mod log;
mod names;
mod rows;
mod scan;
mod selection;
mod sql;
mod stats;
mod table_maps;
mod undo;
mod window;

use std::io::{self, Write};
use std::rc::Rc;

pub use bounds::{Bound, Bounds};
pub use error::InspectError;
pub use inputs::Inputs;
pub use live::Server;
pub use names::Names;
pub use selection::TableSelection;

use super::terminal::Terminal;
use archive_filter::ArchiveFilter;
use error::Result;
use log::{Bodies, Log};
use scan::Scan;
use towpath_core::format::Output;

pub enum Task {
    Sql,
    Rows(Box<Names>),
    Stats { top: u16 },
    Undo(Box<Names>),
}

pub enum Origin {
    Files(Inputs),
    Server(Rc<Server>),
}

pub struct Request {
    pub task: Task,
    pub as_json: bool,
    pub origin: Origin,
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
    let (logs, server) = match (request.origin, &request.task) {
        (Origin::Server(server), _) => (live::inputs(&server, bounds)?, Some(server)),
        (Origin::Files(Inputs::Logs(logs)), _) => (logs, None),
        (Origin::Files(Inputs::Archive(parts)), Task::Rows(_)) => {
            let filter = ArchiveFilter::new(tables.explicit_filter(), bounds)?;
            return archive::print(parts, filter, &request.output, out);
        }
        (Origin::Files(Inputs::Archive(_)), _) => {
            return Err(InspectError::Usage(
                "this is an archive of the file sink, not a binlog; `towpath inspect rows` prints it".into(),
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
            let names = names.asking(server);
            rows::print(scan, names, &tables.filter, &request.output, out)
        }
        Task::Undo(names) => {
            let (scan, names) = (scan(Bodies::Skipped)?, names.asking(server.clone()));
            let selection = (&tables.filter, bounds);
            undo::print(scan, names, selection, server.as_deref(), out)
        }
    }
}
