//! Tests everything that a run needs, and changes nothing.
//!
//! Where a run has a check of its own, this calls the same code. It tests a privilege by using it where that is harmless, so
//! the server itself evaluates roles and wildcards. Nothing here takes the state directory's lock, registers as a
//! replica, joins a group or opens a transactional producer, so a pipeline that is running is not disturbed.

mod definitions;
mod grants;
mod keys;
mod log_settings;
mod merge;
mod position;
mod schemas;
mod shards;
mod source;
mod source_info;
mod tables;
mod zookeeper;

use std::time::Duration;

use futures_util::future::join_all;

use crate::backend::Backend;
use crate::error_code::ErrorCode;
use crate::preflight::{Preflight, Report, Saved, check_writable};
use crate::settings::Settings;
use crate::sink::Capabilities;
use crate::state::StateDirectory;
use source_info::SourceInfo;

/// `listen` is an address that the run would serve HTTP on.
pub async fn check(mut settings: Settings, listen: Option<&str>) -> Report {
    // A server that is behind is reported, not waited for.
    settings.source.catch_up_timeout = Duration::ZERO;
    for merged in settings.merge.iter_mut().flat_map(|it| &mut it.sources) {
        merged.source.catch_up_timeout = Duration::ZERO;
    }
    let settings = &settings;
    let backend = Backend::new(settings);
    let capabilities = backend.sink.capabilities();
    let mut report = Report::default();
    let saved = directories(settings, &mut report);
    let mut preflight = Preflight {
        settings,
        store: &*backend.store,
        report,
        source: None,
        followed: Vec::new(),
        catalog: None,
        saved,
    };
    backend.sink.check_files(&mut preflight).await;
    if let Some(address) = listen {
        port(address, &mut preflight.report);
    }
    let servers = sources_and_tables(&capabilities, &mut preflight).await;
    schemas::check(
        &settings.sink.output,
        &preflight.followed,
        &mut preflight.report,
    )
    .await;
    preflight.source = servers[0].first().map(|server| server.address);
    backend.sink.check(&mut preflight).await;
    zookeeper::check(&mut preflight).await;
    position::check(&servers, &mut preflight).await;
    // The store may know of a retirement that the state directory does not.
    let (mut report, saved) = (preflight.report, preflight.saved);
    (report.findings).retain(|it| !saved.has_retired(it.source.as_deref()));
    report
}

/// Returns the servers that answered, for each source of the settings. A retired one is not asked.
async fn sources_and_tables<'a>(
    sink: &'a Capabilities<'a>,
    preflight: &mut Preflight<'a>,
) -> Vec<Vec<SourceInfo<'a>>> {
    let (settings, saved) = (preflight.settings, &preflight.saved);
    // Damaged state has a finding of its own.
    let earlier = StateDirectory::peek_catalog(&settings.state_directory);
    let earlier = earlier.ok().flatten();
    let is_read = |source: &Settings| !saved.has_retired(source.merged_as.as_deref());
    let check = async |source: &'a Settings| {
        let mut reports = [(); 2].map(|()| Report::of_source(source.merged_as.as_ref()));
        if !is_read(source) {
            return (Vec::new(), None, reports);
        }
        let servers = source::check_all(source, sink, saved.progress(), &mut reports[0]).await;
        let tables = tables::check(servers.first(), earlier.as_ref(), &mut reports[1]).await;
        (servers, tables, reports)
    };
    let checked = join_all(settings.sources().map(|it| check(it))).await;
    let (mut servers, mut found, mut table_reports) = (Vec::new(), Vec::new(), Vec::new());
    let report = &mut preflight.report;
    for (reached, tables, [of_servers, of_tables]) in checked {
        servers.push(reached);
        found.extend(tables);
        report.append(of_servers);
        table_reports.push(of_tables);
    }
    let read = settings
        .sources()
        .zip(&servers)
        .filter(|(it, _)| is_read(it));
    let read = Vec::from_iter(read.map(|(_, servers)| &servers[..]));
    if settings.merge.is_some() {
        merge::check(&read, report).await;
    }
    report.section("Tables");
    // With a source missing, a rule that is meant for it would seem to match nothing.
    if found.len() == read.len() {
        tables::filters(settings, &found, report);
    }
    shards::check(&settings.sink.output, &found, report);
    table_reports.into_iter().for_each(|it| report.append(it));
    (preflight.followed, preflight.catalog) = (tables::followed(&found), tables::catalog(&found));
    servers
}

fn directories(settings: &Settings, report: &mut Report) -> Saved {
    report.section("This machine");
    let path = &settings.state_directory;
    check_writable("state_dir", path, report);
    if let Some(directory) = &settings.sink.dead_letter_directory {
        check_writable("dead_letter_dir", directory, report);
    }
    let is_running = StateDirectory::is_in_use(path);
    if is_running {
        report.ok("state", "in use by a running towpath");
    }
    Saved {
        progress: StateDirectory::verify(path).map_err(Into::into),
        is_running,
        is_unknown: false,
    }
}

fn port(address: &str, report: &mut Report) {
    match std::net::TcpListener::bind(address) {
        Ok(_) => report.ok("listen", format!("{address} is free")),
        Err(error) => report
            .fail(
                ErrorCode::Listen,
                "listen",
                format!("cannot listen on {address}: {error}"),
            )
            .wanted("a free port on an address of this machine")
            .fix("choose another --listen"),
    }
}
