//! Turns a pipeline's settings into those of a replay, which shares nothing with the pipeline but its output.

use std::path::Path;
use std::sync::Arc;

use super::error::{ConfigError, Result};
use super::values::{Precedence, Values};
use super::{keys, merge, pipeline};
use crate::error_code::ErrorCode;
use crate::mysql::Address;
use crate::settings::Settings;
use crate::sink::SinkUrl;
use crate::source::OnPositionLost;
use crate::source::position::Until;
use crate::state::{StateDirectory, source_directory};
use towpath_core::schema::Catalog;

/// Below the ids that pipelines derive for themselves, and above those that people give by hand.
const SERVER_IDS: std::ops::Range<u32> = 1 << 29..1 << 30;

/// The replay keeps its own state in `scratch`, and reads only `server` if that is given.
pub fn replay_settings(
    mut values: Values,
    scratch: &Path,
    server: Option<Address>,
) -> Result<Settings> {
    if is_of_the_first_run(&values) {
        let why = "a replay needs --from: earliest, FILE:OFFSET, gtid:SET, or a time such as 2030-01-31T08:00:00Z or -1h";
        return Err(ConfigError::mismatch(why));
    }
    if let Some(why) = refusal(&values.get(&keys::SINK)?) {
        return Err(values.invalid(&keys::SINK, why));
    }
    values.unset(&keys::DELIVERY);
    values.unset(&keys::BACKFILL);
    // It is not used, but a mistake in it is reported as by every other command.
    values.get(&keys::ZOOKEEPER)?;
    values.unset(&keys::ZOOKEEPER);
    let mut settings = pipeline::pipeline_settings(&values)?;
    let started = crate::clock::now().as_second();
    settings.sink.replay = Some(format!("{started}-{:08x}", fastrand::u32(..)));
    let mut saved = None;
    if settings.sink.output.routing.hides_data() {
        let catalog = StateDirectory::peek_catalog(&settings.state_directory);
        saved = catalog.map_err(ConfigError::of)?;
        let fits = |catalog: &Arc<Catalog>| {
            catalog
                .of_each_source()
                .all(|(name, _)| name.is_some() == settings.merge.is_some())
        };
        if saved.as_ref().is_some_and(|catalog| !fits(catalog)) {
            let why = "the pipeline's state, which knows the former names of hidden columns, has other sources; give them as \
                       the pipeline last ran, with --source or with --merge";
            return Err(ConfigError::new(ErrorCode::OtherSettings, why));
        } else if saved.is_none() {
            tracing::warn!(
                "there is no state in {}, so a hidden column that was renamed before --from is not recognized; give the pipeline's --state-dir",
                settings.state_directory.display()
            );
        }
    }
    let adapt = |settings: &mut Settings| {
        let name = settings.merged_as.as_deref();
        settings.former_names = saved.as_ref().and_then(|it| it.of_source(name)).cloned();
        settings.state_directory = name.map_or(scratch.into(), |it| source_directory(scratch, it));
        settings.source.server_id = Some(fastrand::u32(SERVER_IDS));
        settings.until.get_or_insert(Until::End);
        // No state would keep the gap on record.
        settings.on_position_lost = OnPositionLost::Stop;
    };
    adapt(&mut settings);
    match (&mut settings.merge, server) {
        (Some(_), Some(_)) => {
            let why =
                "--server is for a single source; name the standby with --merge NAME=mysql://...";
            return Err(ConfigError::mismatch(why));
        }
        (Some(merge), None) => {
            for (source, (_, own)) in merge.sources.iter_mut().zip(merge::sources(&values)?) {
                adapt(source);
                source.from.take_if(|_| is_of_the_first_run(&own));
            }
        }
        (None, Some(server)) => settings.source.addresses = vec![server],
        (None, None) => {}
    }
    Ok(settings)
}

/// In a file, `from` says where the pipeline once began.
fn is_of_the_first_run(values: &Values) -> bool {
    values.precedence(&keys::FROM) <= Some(Precedence::File)
}

fn refusal(sink: &SinkUrl) -> Option<&'static str> {
    let is_in_use = |directory: &Path| directory.read_dir().is_ok_and(|mut it| it.next().is_some());
    match sink {
        SinkUrl::Stdout | SinkUrl::Kafka(_) | SinkUrl::Canal(_) => None,
        SinkUrl::File(directory) => is_in_use(directory).then_some(
            "an archive holds each change once, so a replay begins a new one; give --sink file:DIR with an empty directory, or --sink stdout",
        ),
        SinkUrl::Mysql(_) => Some(
            "a replay would put old rows over newer ones on a target; to see the changes give --sink stdout, and to fill another \
             target use `towpath run --from` with its own --name and --state-dir",
        ),
    }
}
