//! Looks at the server's log over a connection of its own, which goes on while the reader is stuck or paused.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use futures_util::future::{join_all, select_all};
use tokio::time::timeout;
use tracing::{Instrument, Span};

use super::{ClockOffset, Live, NextTransaction, Probes, SourceProbe, State, Warning};
use crate::logging::source_span;
use crate::mysql::{DumpStart, Server};
use crate::settings::Settings;
use crate::source::{LogServer, MysqlServer, Result, SourceError};
use crate::state::{Progress, StateDirectory};
use towpath_core::binlog::{Framer, Header, kind};
use towpath_core::model::{LogFile, Position};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(5);
/// Listing makes the server open every file. It is also done at each rotation, and when someone asks for the status.
const LISTING_INTERVAL: Duration = Duration::from_secs(60);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// Until the pipeline has started, the saved position may be an old cache, or about to be reported as lost.
const USUAL_START: Duration = Duration::from_secs(60);
const WARNING_INTERVAL: Duration = Duration::from_secs(3600);
/// The server tells its time in whole seconds, so a smaller difference is ignored.
const CLOCK_TOLERANCE: f64 = 2.0;

const BETWEEN_TRANSACTIONS: [u8; 9] = [
    kind::ROTATE,
    kind::STOP,
    kind::FORMAT_DESCRIPTION,
    kind::PREVIOUS_GTIDS,
    kind::HEARTBEAT,
    kind::HEARTBEAT_V2,
    kind::MARIADB_CHECKPOINT,
    kind::MARIADB_GTID_LIST,
    kind::MARIADB_START_ENCRYPTION,
];

/// For a pipeline that is not running. Logs why a source could not be probed.
pub async fn probe_all(settings: &Settings, saved: &Progress, limit: Duration) -> Probes {
    let probes = settings.sources().filter_map(|source| {
        let name = source.merged_as.clone().filter(|_| saved.merge.is_some());
        let own = match (&name, &settings.merge) {
            (Some(name), _) => saved.of_source(name).filter(|_| !saved.has_retired(name))?,
            (None, None) if saved.merge.is_none() => saved.clone(),
            // The first run of a merge will give this position to the source with its address.
            (None, _) => (source.source.index_of(&saved.source.address)).map(|_| saved.clone())?,
        };
        let probe = async move {
            let warn = |cause| tracing::warn!("cannot ask the source for the lag: {cause}");
            let probe = probe_once(source, &own, limit).await;
            (name, probe.map_err(warn).ok())
        };
        Some(probe.instrument(span_of(source)))
    });
    Probes::from_iter(join_all(probes).await)
}

fn span_of(source: &Settings) -> Span {
    (source.merged_as.as_ref()).map_or_else(Span::current, source_span)
}

/// The error says why the server that wrote the position was not probed.
async fn probe_once(
    settings: &Settings,
    progress: &Progress,
    limit: Duration,
) -> Result<SourceProbe, String> {
    let mut prober = Prober::new(settings);
    let probe = timeout(limit, prober.probe(progress, None, true, true)).await;
    if let Some((_, server)) = prober.connection {
        server.close().await;
    }
    let probe = probe.map_err(|_| "it does not answer")?;
    probe.map_err(|error| error.to_string())
}

/// The reader reports failures of the source. Here they only make the lag unknown.
pub async fn keep_probing(settings: &Settings, live: &Live) -> Infallible {
    let sources = settings.sources().zip(live.each_source());
    let probes = sources.map(|(source, own)| {
        Box::pin(keep_probing_source(source, own, live).instrument(span_of(source)))
    });
    tokio::select! {
        (never, ..) = select_all(probes) => never,
        never = watch_clocks(live), if settings.merge.is_some() => never,
    }
}

async fn watch_clocks(live: &Live) -> Infallible {
    loop {
        tokio::time::sleep(FIRST_WAIT).await;
        let whole = live.progress().filter(|_| !live.is_superseded());
        let clocks = live.each_source().filter_map(|source| {
            let whole = whole.as_ref().filter(|it| !it.has_retired(&source.name))?;
            let probe = source.probe_of(&whole.of_source(&source.name)?)?;
            Some((&*source.name, probe.clock?))
        });
        if let Some(Warning { message, .. }) = Warning::of_clocks(&Vec::from_iter(clocks)) {
            tracing::warn!("{message}");
            tokio::time::sleep(WARNING_INTERVAL).await;
        }
    }
}

/// In a merge, `live` is that of one source.
async fn keep_probing_source(settings: &Settings, live: &Live, pipeline: &Live) -> Infallible {
    let mut prober = Prober::new(settings);
    let began = Instant::now();
    let (mut last_position, mut warned) = (None::<Position>, Vec::new());
    loop {
        let wait = last_position.as_ref().map_or(FIRST_WAIT, |_| INTERVAL);
        let asked = timeout(wait, live.probe_asked()).await.ok();
        let saved = || StateDirectory::peek(&pipeline.directory).ok()?;
        let progress = match (pipeline.is_superseded(), &settings.merged_as) {
            (true, _) => None,
            (false, None) => pipeline.progress().or_else(saved),
            (false, Some(name)) => (pipeline.progress().or_else(saved))
                .and_then(|whole| whole.of_source(name).filter(|_| !whole.has_retired(name))),
        };
        let Some(progress) = progress else {
            prober.connection = None;
            continue;
        };
        let position = &progress.cursor.position;
        let has_moved = last_position.replace(position.clone()).as_ref() != Some(position);
        let stands_still = live.oldest_in_flight(position).is_none()
            && !(has_moved && live.state() == State::Streaming);
        let earlier = live.probe_of(&progress);
        let probe = async {
            let (earlier, is_asked) = (earlier.as_deref(), asked.is_some());
            let was_connected = prober.connection.is_some();
            let mut attempt = async || {
                let probe = prober.probe(&progress, earlier, stands_still, is_asked);
                probe.await
            };
            match attempt().await {
                // The server may only have closed an idle connection.
                Err(_) if was_connected => attempt().await,
                outcome => outcome,
            }
        };
        let probe = match timeout(PROBE_TIMEOUT, probe).await {
            Ok(Ok(probe)) => Some(probe),
            _ => earlier.map(|earlier| SourceProbe {
                is_current: false,
                clock: None,
                ..SourceProbe::clone(&earlier)
            }),
        };
        let Some(probe) = probe else { continue };
        let is_early = live.state() == State::Starting && began.elapsed() < USUAL_START;
        warned.retain(|(_, when): &(_, Instant)| when.elapsed() < WARNING_INTERVAL);
        for Warning { kind, message } in Warning::of(&progress, &probe) {
            if !is_early && warned.iter().all(|(known, _)| *known != kind) {
                tracing::warn!("{message}");
                warned.push((kind, Instant::now()));
            }
        }
        live.set_probe(&progress, probe);
    }
}

struct Prober<'a> {
    settings: &'a Settings,
    /// Kept from one probe to the next, if it succeeded.
    connection: Option<(MysqlServer<'a>, Server)>,
    listed: Option<Instant>,
}

impl<'a> Prober<'a> {
    fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            connection: None,
            listed: None,
        }
    }

    async fn connect(&mut self, progress: &Progress) -> Result<(MysqlServer<'a>, Server)> {
        let is_ours = |source: &MysqlServer| source.facts.has_identity(&progress.source.server);
        if let Some(connection) = self.connection.take().filter(|(source, _)| is_ours(source)) {
            return Ok(connection);
        }
        self.listed = None;
        let (settings, last_read) = (&self.settings.source, &progress.source.address);
        let address = settings.addresses_from(Some(last_read))[0];
        let server = Server::open(address, &settings.credentials).await?;
        let source = MysqlServer::known(address, &settings.credentials, server.facts.clone());
        if !is_ours(&source) {
            server.close().await;
            return Err(SourceError::interrupted("another server answers"));
        }
        Ok((source, server))
    }

    async fn probe(
        &mut self,
        progress: &Progress,
        earlier: Option<&SourceProbe>,
        stands_still: bool,
        is_asked: bool,
    ) -> Result<SourceProbe> {
        let (source, mut server) = self.connect(progress).await?;
        let position = &progress.cursor.position;
        let (taken, here) = (Instant::now(), jiff::Timestamp::now().as_duration());
        let end = server.log_end().await?;
        let is_lost = !position.le(&end.position);
        let earlier = earlier.filter(|earlier| !is_lost && earlier.lost.is_none());
        let (here, there) = (here.as_secs_f64(), f64::from(end.seconds) + 0.5);
        let is_skewed = (here - there).abs() > CLOCK_TOLERANCE;
        let (seconds, end) = (if is_skewed { there } else { here }, end.position);

        let is_listed = (self.listed).is_some_and(|when| when.elapsed() < LISTING_INTERVAL);
        let (closed, retention) = match earlier {
            Some(earlier) if is_listed && !is_asked && earlier.end.file == end.file => {
                (earlier.closed.clone(), earlier.retention)
            }
            _ => {
                self.listed = Some(taken);
                let mut files = server.logs().await?.ends;
                files.retain(|closed| closed.file < end.file);
                (files, server.retention().await.ok().flatten())
            }
        };
        let caught_up = match earlier {
            _ if *position == end => Some(seconds),
            Some(earlier) if *position >= earlier.end => Some(earlier.seconds),
            earlier => earlier.and_then(|earlier| earlier.caught_up),
        };
        let mut probe = SourceProbe {
            taken,
            seconds,
            is_current: !is_lost,
            lost: is_lost.then(|| position.clone()),
            closed,
            end,
            retention,
            closing: None,
            next: None,
            caught_up,
            clock: None,
        };
        if self.settings.merged_as.is_some() {
            probe.clock = Some(ClockOffset::measure(&mut server).await?);
        }
        probe.closing = closed_at(&source, progress.oldest_needed_file(), &probe, earlier).await;
        if stands_still && *position < probe.end {
            probe.next = next_transaction(&source, position, &probe, earlier).await;
        }
        self.connection = Some((source, server));
        Ok(probe)
    }
}

/// A file was closed when the next was begun.
async fn closed_at(
    source: &MysqlServer<'_>,
    file: &LogFile,
    probe: &SourceProbe,
    earlier: Option<&SourceProbe>,
) -> Option<(LogFile, u32)> {
    let known = earlier.and_then(|earlier| earlier.closing.clone());
    if known.as_ref().is_some_and(|(known, _)| known == file) {
        return known;
    }
    let index = probe.closed.iter().position(|end| end.file == *file)?;
    let next = probe.closed.get(index + 1).unwrap_or(&probe.end);
    let is_first = |header: &Header| header.kind == kind::FORMAT_DESCRIPTION;
    let begun = first_time(source, &next.file.start(), is_first).await??;
    Some((file.clone(), begun))
}

async fn next_transaction(
    source: &MysqlServer<'_>,
    position: &Position,
    probe: &SourceProbe,
    earlier: Option<&SourceProbe>,
) -> Option<NextTransaction> {
    if let Some(earlier) = earlier
        && let Some(known) = earlier.next.as_ref().filter(|it| it.after == *position)
        && (known.seconds.is_some() || earlier.end == probe.end)
    {
        return Some(known.clone());
    }
    let is_change = |header: &Header| !BETWEEN_TRANSACTIONS.contains(&header.kind);
    Some(NextTransaction {
        after: position.clone(),
        seconds: first_time(source, position, is_change).await?,
    })
}

/// The time of the first wanted event from `start` on, if there is one. The outer `None` is a failure to look.
async fn first_time(
    source: &MysqlServer<'_>,
    start: &Position,
    is_wanted: impl Fn(&Header) -> bool,
) -> Option<Option<u32>> {
    let offset = u32::try_from(start.offset).ok()?;
    let dump = source.dump(DumpStart::Offset(&start.file, offset), None);
    let mut dump = dump.await.ok()?;
    let mut framer = Framer::new(start.clone(), source.facts.version);
    loop {
        match dump.buffered().ok()? {
            None => dump.fill().await.ok()?,
            Some([]) => return Some(None),
            Some(bytes) => {
                let header = framer.accept(bytes).ok()?.header;
                if is_wanted(&header) {
                    return Some(Some(header.seconds));
                }
            }
        }
    }
}
