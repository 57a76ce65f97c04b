//! What `retire` and `position set` do to the checkpoint of a merge, running or stopped.

use std::sync::Arc;
use std::time::Duration;

use super::members::{as_merge, refuse_twins};
use crate::error::{MergeError, Result};
use crate::settings::Settings;
use crate::sink::Capabilities;
use crate::source::position::Start;
use crate::state::{Checkpoint, Gap, Membership, Progress};
use crate::supervisor::relocate;

/// The other sources of a running pipeline wait for this look.
const LOOK_TIMEOUT: Duration = Duration::from_secs(5);

/// A source with nothing unread is retired at once. Any other is first read to its end, unless `now`.
pub async fn retire(
    whole: &mut Checkpoint,
    settings: &Settings,
    sink: &Capabilities<'_>,
    name: &str,
    now: bool,
) -> Result<Membership, String> {
    let Some(merge) = &whole.progress.merge else {
        return Err(
            "this pipeline has not merged sources; give its --config, --name or --state-dir".into(),
        );
    };
    let (Some((name, saved)), Some(own)) = (
        merge.sources.get_key_value(name),
        whole.progress.of_source(name),
    ) else {
        let names = Vec::from_iter(merge.sources.keys().map(|name| &**name));
        return Err(format!(
            "the pipeline has no source {name:?}; choose from {}",
            names.join(", ")
        ));
    };
    if saved.membership == Membership::Retired {
        return Ok(Membership::Retired);
    }
    let was_active = saved.membership == Membership::Active;
    let mut others = merge.sources.iter().filter(|(other, _)| *other != name);
    if !others.any(|(_, it)| it.membership == Membership::Active) {
        return Err(format!(
            "{name} is the last source; add another first, or stop the pipeline instead"
        ));
    }
    let (name, source) = (name.clone(), settings.source_named(name));
    let unread = match source {
        Some(source) => unread(source, sink, &own).await,
        None if now => Some(unknown_rest(&own, "it was no longer in the settings")),
        None => {
            return Err(format!(
                "the settings do not list {name}, so it cannot be read to its end; list it again, or give up what is unread with --now"
            ));
        }
    };
    if now || unread.is_none() && !own.backfill.has_work() && own.prepared.is_empty() {
        finish_retiring(whole, &name, unread);
        return Ok(Membership::Retired);
    }
    if was_active {
        tracing::info!("the source {name} will be retired once it is read to its end");
    }
    (whole.progress).edit_source(&name, |it| it.membership = Membership::Retiring);
    Ok(Membership::Retiring)
}

async fn unread(source: &Settings, sink: &Capabilities<'_>, own: &Progress) -> Option<Gap> {
    let look = relocate::unread(source, sink, own);
    match tokio::time::timeout(LOOK_TIMEOUT, look).await {
        Ok(Ok(gap)) => gap.map(|gap| Gap {
            cause: "the source was retired before it was read to its end".into(),
            ..gap
        }),
        _ => Some(unknown_rest(own, "it did not answer")),
    }
}

fn unknown_rest(own: &Progress, why: &str) -> Gap {
    let cause = format!("the source was retired while {why}, so all after this position is unread");
    Gap::now(
        own.cursor.position.clone(),
        own.cursor.position.clone(),
        cause,
    )
}

/// Records `unread`, and whatever else will now never be sent.
fn finish_retiring(whole: &mut Checkpoint, name: &Arc<str>, unread: Option<Gap>) {
    let Some(mut own) = whole.of_source(name) else {
        return;
    };
    let (progress, end) = (&own.progress, own.progress.cursor.position.clone());
    let undecided = progress.prepared.first().map(|xa| {
        let cause = "the source was retired with XA transactions that were prepared and undecided";
        Gap::now(xa.before.position.clone(), end.clone(), cause.into())
    });
    let uncopied = progress.backfill.has_work().then(|| {
        let cause = "the source was retired before its tables were copied";
        Gap::now(end.clone(), end.clone(), cause.into())
    });
    for gap in [undecided, uncopied, unread].into_iter().flatten() {
        tracing::warn!("there is a gap from {name}={gap}");
        own.progress.record_gap(gap);
    }
    whole.put_source(name, &own);
    whole.retire(name);
    tracing::info!("the source {name} is retired at {end}; it can be removed from the settings");
}

/// A start without a name is for each source that is not retired. `on_disk` is the state directory's checkpoint.
pub async fn set_positions(
    settings: &Settings,
    sink: &Capabilities<'_>,
    earlier: Option<Checkpoint>,
    on_disk: Option<Checkpoint>,
    moves: &[(Option<String>, Start)],
) -> Result<Checkpoint> {
    let mut whole = as_merge(settings, earlier)?;
    let mut named = moves.iter().filter_map(|(name, _)| name.as_deref());
    if named.any(|name| settings.source_named(name).is_none()) {
        return Err(which_source(settings).into());
    }
    for source in settings.sources() {
        let Some(name) = &source.merged_as else {
            continue;
        };
        let start_of = |wanted| moves.iter().rfind(|(name, _)| name.as_deref() == wanted);
        let for_all = start_of(None).filter(|_| !whole.progress.has_retired(name));
        let Some((named, start)) = start_of(Some(&**name)).or(for_all) else {
            continue;
        };
        let earlier = whole.of_source(name);
        let own = match (named, start, &on_disk) {
            // Where two copies of the state disagree, the remedy names the merged position of the directory's.
            (None, Start::Position(position), Some(on_disk))
                if on_disk.progress.merge.is_some()
                    && on_disk.progress.cursor.position == *position =>
            {
                let Some(own) = on_disk.of_source(name) else {
                    continue;
                };
                own
            }
            (None, Start::Position(_) | Start::Gtids(_), _) if settings.sources().count() > 1 => {
                return Err(which_source(settings).into());
            }
            _ => (relocate::moved(source, sink, earlier.as_ref(), start, None).await)
                .map_err(|error| error.in_source(source))?,
        };
        whole.put_source(name, &own);
        if whole.progress.has_retired(name) {
            whole
                .progress
                .edit_source(name, |it| it.membership = Membership::Active);
        }
    }
    whole.progress.counters = whole.progress.counters.raised();
    refuse_twins(&whole).map(|()| whole)
}

fn which_source(settings: &Settings) -> MergeError {
    let names = Vec::from_iter(settings.sources().filter_map(|it| it.merged_as.as_deref()));
    MergeError::WhichSource(names.join(", "))
}
