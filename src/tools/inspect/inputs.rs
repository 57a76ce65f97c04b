//! The files that the arguments name, in the order in which they were written.

use std::cmp::Ordering;
use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::error::reading;
use super::window::Window;
use super::{InspectError, Result};
use crate::sink::file::{self, Layout};
use crate::{text_file, threads};
use towpath_core::format::FormatKind;
use towpath_core::model::LogFile;

pub const BINLOG_MAGIC: &[u8; 4] = b"\xfebin";
const ENCRYPTED_MAGIC: &[u8; 4] = b"\xfdbin";
pub const ENCRYPTED: &str = "is encrypted, and only its server has the key; fetch a plain copy with \
    `mysqlbinlog --read-from-remote-server --raw`";
const STDIN_NOTICE: Duration = Duration::from_secs(2);

pub enum Inputs {
    Logs(Vec<Input>),
    Archive(Vec<SegmentInput>),
}

pub struct Input {
    pub path: PathBuf,
    pub name: LogFile,
    window: Option<Window>,
    /// Whether it can be opened again.
    is_file: bool,
    /// Set for a file on a server.
    fetch: Option<Box<Fetch>>,
    /// Set if no more than this may be read.
    pub length: Option<u64>,
}

type Fetch = dyn Fn() -> Box<dyn io::Read>;

/// One of an archive's segments.
pub struct SegmentInput {
    pub input: Input,
    pub is_text: bool,
    /// `None` for a segment outside of its archive.
    pub format: Option<FormatKind>,
    /// How much of it is acknowledged.
    pub length: u64,
}

impl Input {
    fn of_file(path: PathBuf) -> Self {
        Self {
            name: LogFile::of_copy(&file_name(&path)),
            path,
            window: None,
            is_file: true,
            fetch: None,
            length: None,
        }
    }

    pub fn remote(
        name: LogFile,
        length: Option<u64>,
        fetch: impl Fn() -> Box<dyn io::Read> + 'static,
    ) -> Self {
        Self {
            fetch: Some(Box::new(fetch)),
            length,
            ..Self::of_file(name.as_str().into())
        }
    }

    fn of_argument(path: &Path) -> Result<Self> {
        if is_like_a_url(path) {
            // It is not shown, because it may hold a password.
            let advice = "an argument is no file, and looks like a URL; to read a server, write --source before its URL";
            return Err(InspectError::Usage(advice.into()));
        }
        if path != Path::new("-") {
            let mut input = Self::of_file(path.into());
            input.is_file = !input.window()?.0.is_pipe();
            return Ok(input);
        }
        if io::stdin().is_terminal() {
            let advice =
                "give binlog files, a directory, an index file or --source, or pipe a binlog in";
            return Err(InspectError::Usage(advice.into()));
        }
        let path = Path::new("stdin");
        let stdin = io::stdin().as_fd().try_clone_to_owned();
        let window = stdin.and_then(|stdin| Window::over(stdin.into()));
        Ok(Self {
            window: Some(window.map_err(reading(path))?),
            is_file: false,
            ..Self::of_file(path.into())
        })
    }

    /// Also returns the path, for error messages.
    #[inline]
    pub fn window(&mut self) -> Result<(&mut Window, &Path)> {
        let window = match &mut self.window {
            Some(window) => window,
            closed => {
                let opened = match &self.fetch {
                    Some(fetch) => Ok(Window::over_pipe(fetch())),
                    None => File::open(&self.path).and_then(Window::over),
                };
                closed.insert(opened.map_err(reading(&self.path))?)
            }
        };
        Ok((window, &self.path))
    }

    pub fn into_reader(self) -> Result<Box<dyn io::Read>> {
        let open = || File::open(&self.path).and_then(Window::over);
        let window = self.window.map_or_else(open, Ok);
        (window.and_then(Window::into_reader)).map_err(reading(&self.path))
    }

    /// A directory can hold more logs than a process may have open.
    pub fn close(&mut self) {
        if self.is_file {
            self.window = None;
        }
    }

    /// The first bytes, which tell what kind of file it is.
    fn head(&mut self) -> Result<Vec<u8>> {
        let (window, path) = self.window()?;
        let head = window.get(0, file::MAGIC.len()).map_err(reading(path))?;
        let head = head.to_vec();
        self.close();
        Ok(head)
    }

    /// A file that ends inside the signature is accepted as a truncated binlog.
    pub fn check_signature(&mut self) -> Result<()> {
        if self.fetch.is_some() {
            return Ok(());
        }
        let why = match self.head()?.as_slice() {
            head if is_binlog(head) => return Ok(()),
            head if head.starts_with(ENCRYPTED_MAGIC) => ENCRYPTED,
            [0x1f, 0x8b, ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', ..]
            | [b'B', b'Z', b'h', ..] => {
                "is not a binlog but a compressed file; unpack it into a pipe, as in `zcat FILE | towpath inspect sql -`"
            }
            _ => {
                "is not a binlog; give the server's own binlog or relay files, their directory or their index file"
            }
        };
        Err(InspectError::bad_file(&self.path, why))
    }
}

/// Also the end of one, which the shell makes of a password with a space.
fn is_like_a_url(path: &Path) -> bool {
    let text = path.to_string_lossy();
    (text.contains("://") || text.contains('@')) && !path.exists()
}

fn is_binlog(head: &[u8]) -> bool {
    head.starts_with(BINLOG_MAGIC) || BINLOG_MAGIC.starts_with(head)
}

fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into_owned()
}

fn parent(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

impl Inputs {
    pub fn of_paths(paths: &[PathBuf]) -> Result<Self> {
        gather(paths.iter().map(|path| match path.is_dir() {
            true => Ok(Argument::Directory(path)),
            false => Input::of_argument(path).map(|input| Argument::File(input.into())),
        }))
    }

    /// `None` if standard input is a terminal, or ends without a byte.
    pub fn of_stdin() -> Result<Option<Self>> {
        if io::stdin().is_terminal() {
            return Ok(None);
        }
        let mut input = Input::of_argument(Path::new("-"))?;
        // A pipe that a script has left open would keep us waiting without a word.
        let (arrived, arrival) = mpsc::channel::<()>();
        _ = threads::spawn("stdin", move || {
            if arrival.recv_timeout(STDIN_NOTICE) == Err(RecvTimeoutError::Timeout) {
                tracing::info!(
                    "waiting for a binlog on stdin; to read the server, give --source or add </dev/null"
                );
            }
        });
        let has_bytes = !input.head()?.is_empty();
        drop(arrived);
        let gather = || gather([Ok(Argument::File(input.into()))].into_iter());
        has_bytes.then(gather).transpose()
    }
}

enum Argument<'a> {
    Directory(&'a Path),
    File(Box<Input>),
}

fn gather<'a>(arguments: impl Iterator<Item = Result<Argument<'a>>>) -> Result<Inputs> {
    let (mut logs, mut parts) = (Vec::new(), Vec::new());
    for argument in arguments {
        let mut input = match argument? {
            Argument::File(input) => *input,
            Argument::Directory(path) => {
                match Layout::read(path)? {
                    Some(layout) => parts.extend(acknowledged(&layout)?),
                    None => logs.extend(in_directory(path)?),
                }
                continue;
            }
        };
        let (head, path) = (input.head()?, &input.path.clone());
        let extension = path.extension().unwrap_or_default();
        // A finished segment may have been moved out of its archive.
        let is_text_segment =
            input.is_file && head.starts_with(b"{") && (extension == "jsonl" || is_segment(path)?);
        if head == file::MAGIC || is_text_segment {
            parts.push(SegmentInput {
                input,
                is_text: is_text_segment,
                format: segment_format(path).ok().flatten(),
                length: u64::MAX,
            });
        } else if input.is_file && extension.eq_ignore_ascii_case("index") {
            logs.extend(in_index(path)?);
        } else if !(head.is_empty() && input.is_file && is_segment(path)?) {
            input.check_signature()?;
            logs.push(input);
        }
    }
    match (logs.is_empty(), parts.is_empty()) {
        (true, _) => Ok(Inputs::Archive(parts)),
        (false, true) => in_order(logs).map(Inputs::Logs),
        (false, false) => Err(InspectError::Usage(
            "give either binlogs or an archive of the file sink, not both".into(),
        )),
    }
}

fn is_segment(path: &Path) -> Result<bool> {
    Ok(segment_format(path)?.is_some())
}

/// `None` unless the file is a segment in its archive.
fn segment_format(path: &Path) -> Result<Option<FormatKind>> {
    let layout = Layout::read(parent(path))?;
    Ok(layout.and_then(|layout| layout.segment(&file_name(path)).map(|_| layout.format)))
}

/// Data after the checkpoint may be an incomplete transaction, and the sink removes it after a crash.
fn acknowledged(layout: &Layout) -> Result<Vec<SegmentInput>> {
    let end = layout.saved_end().unwrap_or_else(|error| {
        tracing::warn!("printing all segments, whose end may be unacknowledged: {error}");
        None
    });
    let mut parts = Vec::new();
    let mut previous = None;
    for segment in layout.segments()? {
        let length = match end.map(|end| (segment.number.cmp(&end.segment), end.length)) {
            Some((Ordering::Greater, _)) => break,
            Some((Ordering::Equal, length)) => length,
            _ => u64::MAX,
        };
        if (previous.replace(segment.number)).is_some_and(|previous| previous + 1 < segment.number)
        {
            tracing::warn!("segments are missing before {}", segment.path.display());
        }
        parts.push(SegmentInput {
            input: Input::of_file(segment.path),
            is_text: layout.format.is_text(),
            format: Some(layout.format),
            length,
        });
    }
    match end {
        Some(end) if end.length > 0 && previous != Some(end.segment) => {
            let why = format!(
                "lacks its newest segment, number {}; restore it, or name the other segments",
                end.segment
            );
            Err(InspectError::bad_file(&layout.directory, why))
        }
        _ => Ok(parts),
    }
}

/// A replica's directory has its changes twice, in the relay log and in its own, so only one log is taken.
fn in_directory(directory: &Path) -> Result<Vec<Input>> {
    let mut numbered = Vec::new();
    for entry in fs::read_dir(directory).map_err(reading(directory))? {
        let path = entry.map_err(reading(directory))?.path();
        if file_name(&path).parse::<LogFile>().is_ok() && path.is_file() {
            numbered.push(Input::of_file(path));
        }
    }
    numbered.sort_by(|a, b| a.path.cmp(&b.path));
    let mut logs: Vec<LogFile> = Vec::new();
    for input in &mut numbered {
        if !logs.iter().any(|log| is_same_log(log, &input.name))
            && [BINLOG_MAGIC, ENCRYPTED_MAGIC]
                .contains(&&input.head()?.first_chunk().copied().unwrap_or_default())
        {
            logs.push(input.name.clone());
        }
    }
    let why = match logs.as_slice() {
        [log] => {
            numbered.retain(|input| is_same_log(log, &input.name));
            return Ok(numbered);
        }
        [] => "holds no binlog with a name like binlog.000001, and no archive; name the files themselves".into(),
        [one, other, ..] => {
            format!("holds more than one log, such as {one} and {other}; give the index file or the files of one")
        }
    };
    Err(InspectError::bad_file(directory, why))
}

fn is_same_log(a: &LogFile, b: &LogFile) -> bool {
    a.partial_cmp(b).is_some()
}

/// An index that was copied with its files still has the server's paths, so a file in the same directory is preferred.
fn in_index(index: &Path) -> Result<Vec<Input>> {
    let text =
        text_file::read_text(index).map_err(|error| InspectError::Usage(error.to_string()))?;
    let entries = text.split(['\n', '\r']).map(str::trim);
    let mut inputs = Vec::new();
    for entry in entries.filter(|entry| !entry.is_empty()) {
        let name = entry.rsplit(['/', '\\']).next().unwrap_or(entry);
        let places = [name, entry].map(|place| parent(index).join(place));
        let Some(path) = places.into_iter().find(|path| path.is_file()) else {
            let why = format!(
                "lists {entry:.200}, which is neither there nor beside the index; give the directory or the files that you have"
            );
            return Err(InspectError::bad_file(index, why));
        };
        inputs.push(Input::of_file(path));
    }
    if inputs.is_empty() {
        let why = "lists no file; give the files themselves";
        return Err(InspectError::bad_file(index, why));
    }
    Ok(inputs)
}

/// Sorts the files of each log by number, and removes duplicates: `binlog.*` matches the index too.
fn in_order(inputs: Vec<Input>) -> Result<Vec<Input>> {
    let mut logs: Vec<Vec<Input>> = Vec::new();
    for input in inputs {
        let is_its_log = |log: &&mut Vec<Input>| is_same_log(&log[0].name, &input.name);
        match logs.iter_mut().find(is_its_log) {
            Some(log) => log.push(input),
            None => logs.push(vec![input]),
        }
    }
    let mut ordered: Vec<Input> = Vec::new();
    for mut log in logs {
        log.sort_by_key(|input| input.name.number());
        for input in log {
            let real = |input: &Input| fs::canonicalize(&input.path).ok();
            match ordered.last().filter(|last| last.name == input.name) {
                None => ordered.push(input),
                Some(last) if real(last) == real(&input) => {}
                Some(last) => {
                    return Err(InspectError::Usage(format!(
                        "{} and {} have the same name; inspect one server's files at a time",
                        last.path.display(),
                        input.path.display()
                    )));
                }
            }
        }
    }
    Ok(ordered)
}
