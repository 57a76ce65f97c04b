//! The bytes of one of the server's files, put together from a dump.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::rc::Rc;

use super::server::Server;
use crate::mysql::{DumpStart, MysqlError};
use crate::source::{EventReader, Result, SourceError};
use crate::tools::inspect::inputs::BINLOG_MAGIC;
use towpath_core::binlog::{Header, Reader, kind};
use towpath_core::model::{FIRST_EVENT_OFFSET, LogFile};

pub struct RemoteFile {
    dump: Option<OpenDump>,
    server: Rc<Server>,
    name: LogFile,
    /// The offset after `unread`.
    offset: u64,
    unread: VecDeque<u8>,
    has_ended: bool,
}

struct OpenDump {
    events: Box<dyn EventReader>,
    /// The offset at which it was opened.
    start: u64,
    /// Whether the server has announced the file.
    is_announced: bool,
}

impl RemoteFile {
    pub fn new(server: Rc<Server>, name: LogFile) -> Self {
        Self {
            dump: None,
            server,
            name,
            offset: FIRST_EVENT_OFFSET,
            unread: VecDeque::from(*BINLOG_MAGIC),
            has_ended: false,
        }
    }

    /// Takes the events that have arrived, up to about `wanted` bytes. Waits only if there are none.
    fn fetch(&mut self, wanted: usize) -> Result<()> {
        let dump = match &mut self.dump {
            Some(dump) => dump,
            closed => closed.insert(OpenDump::at(&self.server, &self.name, self.offset)?),
        };
        while self.unread.len() < wanted && !self.has_ended {
            let event = match dump.events.buffered()? {
                None if !self.unread.is_empty() => break,
                None => {
                    self.server.runtime.block_on(dump.events.fill())?;
                    continue;
                }
                // The reader never asks for more than the log had at the start.
                Some([]) => return Err(SourceError::interrupted("the server ended its log early")),
                Some(event) => event,
            };
            let header = Header::read(&mut Reader::new(event)).map_err(MysqlError::from)?;
            match header.kind {
                // The server announces each file in this way, also the first.
                kind::ROTATE if header.is_artificial() => {
                    self.has_ended = std::mem::replace(&mut dump.is_announced, true);
                }
                kind::HEARTBEAT | kind::HEARTBEAT_V2 => {}
                // A dump from the middle of a file repeats these.
                kind::FORMAT_DESCRIPTION | kind::MARIADB_START_ENCRYPTION
                    if dump.start > FIRST_EVENT_OFFSET => {}
                _ if header.is_artificial() => {}
                _ => {
                    self.unread.extend(event);
                    self.offset += event.len() as u64;
                }
            }
        }
        Ok(())
    }
}

impl OpenDump {
    fn at(server: &Server, name: &LogFile, start: u64) -> Result<Self> {
        // The request has room for 32 bits only.
        let offset = u32::try_from(start)
            .map_err(|_| SourceError::interrupted("the server ended the dump"))?;
        let from = DumpStart::Offset(name, offset);
        let events = server.ask(async |source| Ok(source.server.dump(from, None).await?))?;
        Ok(Self {
            events,
            start,
            is_announced: false,
        })
    }
}

impl Read for RemoteFile {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() && !self.has_ended && !room.is_empty() {
            let Err(error) = self.fetch(room.len()) else {
                continue;
            };
            // A server drops a reader that pauses, as one does behind a pager. So a dump that has worked is opened again.
            let has_worked = self.dump.take().is_some_and(|it| self.offset > it.start);
            if !has_worked {
                return Err(io::Error::other(error));
            }
        }
        self.unread.read(room)
    }
}
