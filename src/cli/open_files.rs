//! Checks the process's limit on open files against what its pipelines need.

use crate::backend::Backend;
use crate::error_code::{CodedError, ErrorCode};
use crate::settings::Settings;

/// The standard streams, signals and HTTP.
const OF_PROCESS: u64 = 32;
/// Every running pipeline holds its runtime's, its lock, its two sockets and two connections to the source.
const LEAST_A_PIPELINE: u64 = 8;
/// With room for a backfill, a spilled transaction and a checkpoint that is being saved.
const OF_SOURCE: u64 = 20;
/// For three brokers, under either kind of delivery.
const OF_KAFKA: u64 = 60;

/// Fails if the pipelines cannot all start, and warns if they may run out later.
pub fn check(pipelines: &[&Settings]) -> Result<(), CodedError> {
    let (limit, _) =
        (rlimit::Resource::NOFILE.get()).map_err(|it| ErrorCode::ResourceLimit.error(it))?;
    let need = |settings: &Settings| {
        let has_topics = Backend::new(settings).sink.capabilities().topics.is_some();
        OF_SOURCE * settings.sources().count() as u64 + OF_KAFKA * u64::from(has_topics)
    };
    let needed = OF_PROCESS + pipelines.iter().copied().map(need).sum::<u64>();
    if limit >= needed {
        return Ok(());
    }
    let problem = format!(
        "this process may open {limit} files, and needs up to {needed}; raise the hard limit to that: with LimitNOFILE \
         under systemd, --ulimit nofile={needed} for Docker, or `ulimit -n {needed}` as root"
    );
    if limit < LEAST_A_PIPELINE * pipelines.len() as u64 {
        return Err(ErrorCode::ResourceLimit.error(problem));
    }
    tracing::warn!("{problem}");
    Ok(())
}
