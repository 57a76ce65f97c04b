//! Which checkpoint is authoritative, the state directory's or the sink's, when a pipeline changes its mode.
//!
//! Each change of owner makes a new `Generation`, which is committed to the sink before anything else happens. While
//! the sink's copy names the sink as owner, that copy is authoritative and every directory is a cache. While it names
//! the directory, the one directory of that generation is authoritative.
//!
//! The functions take whole checkpoints or only their `Progress`. A result of `None` means a first start.

use std::borrow::Borrow;
use std::sync::Arc;

use super::{Checkpoint, Owner, Progress, Shape, StateError, ZooKeeperMark};
use crate::error_code::{Coded, ErrorCode};
use towpath_core::model::Position;

#[derive(Debug, thiserror::Error)]
pub enum OwnershipError {
    #[error(transparent)]
    Directory(#[from] StateError),
    #[error("another instance of {0} is running; stop it, and its standbys, first")]
    AnotherLeader(String),
    #[error(
        "at-least-once delivery continued this pipeline from {position} in another state directory, so the checkpoint in {topic} \
         is out of date; start exactly-once delivery with that directory first, or choose a start with `towpath position set`"
    )]
    InAnotherDirectory { topic: String, position: Position },
    #[error(
        "{topic} was started without this state directory's position, {position}, so the changes after it may never have been \
         sent; stop the other instances and run `towpath position set {position}`, or remove the directory to accept the other position and lose those changes"
    )]
    TwoOwners { topic: String, position: Position },
    #[error(
        "{store} has no checkpoint, though this pipeline has committed {position} or more to its sink; check --sink and \
         --name, or if the state was deleted, choose a start with `towpath position set`"
    )]
    MissingInSink { store: String, position: Position },
    #[error(
        "this pipeline's position is kept in Kafka or on its target, and its state directory is only a cache; give its --sink, --name and --delivery"
    )]
    OnlyACache,
    #[error("this pipeline's position is kept in its archive; give its --sink and --format")]
    InArchive,
    #[error("this pipeline's position is kept in ZooKeeper; add --zookeeper {} --name {}", .0.ensemble, .0.name)]
    InZooKeeper(Arc<ZooKeeperMark>),
    #[error(
        "this pipeline's position is kept in ZooKeeper, where another instance leads; add --zookeeper {} --name {}, or to move the \
         position out, stop all instances first", .0.ensemble, .0.name
    )]
    LeaderInZooKeeper(Arc<ZooKeeperMark>),
    #[error(
        "ZooKeeper has no checkpoint, though this pipeline has saved {position} or more with --zookeeper {} --name {}; check those \
         settings. To move it to another ZooKeeper, run it once without --zookeeper; if the nodes were deleted, run \
         `towpath position set {position}` on the instance that led last", mark.ensemble, mark.name
    )]
    MissingInZooKeeper {
        mark: Arc<ZooKeeperMark>,
        position: Position,
    },
    #[error(
        "a run without --zookeeper continued this pipeline from {position} in another state directory, so the checkpoint in {store} \
         is out of date; start the instance with that directory first, or choose a start with `towpath position set`"
    )]
    MovedOut { store: String, position: Position },
    #[error(
        "this state directory has continued the pipeline without {0}, and the leader there does not know; stop the other \
         instances, and start this one first"
    )]
    WentOnAlone(String),
    #[error(
        "Canal's cursor under {destination} is at {cursor}, and the state directory has a position of its own, {position}; to go on \
         from Canal's, remove the directory, and to go on from the other, delete the cursor's node. Either way, the other position is lost"
    )]
    TwoPositions {
        destination: String,
        cursor: Position,
        position: Position,
    },
    #[error(
        "Canal has used {0}, but has left no cursor there, as it does with file-instance.xml; give its meta.dat to \
         `towpath import canal`, or choose a start with --from"
    )]
    NoCursor(String),
    #[error(
        "Canal has led this pipeline last; let towpath take over first, and then run this command again"
    )]
    CanalHasRun,
}

impl OwnershipError {
    /// Whether ZooKeeper and the state directory disagree, which `position set` ends.
    pub fn is_about_two_copies(&self) -> bool {
        matches!(
            self,
            Self::TwoOwners { .. } | Self::MissingInZooKeeper { .. } | Self::MovedOut { .. }
        )
    }
}

pub type Choice<T> = Result<Option<T>, OwnershipError>;

pub fn owner(checkpoint: &impl Borrow<Progress>) -> Owner {
    checkpoint.borrow().generation.owner
}

/// Marks a checkpoint that is about to be saved in the sink.
pub fn hand_to_sink(checkpoint: &mut Checkpoint) {
    let generation = &mut checkpoint.progress.generation;
    if generation.owner == Owner::Directory {
        *generation = generation.next(Owner::Sink);
    }
}

fn position(checkpoint: &impl Borrow<Progress>) -> Position {
    checkpoint.borrow().cursor.position.clone()
}

/// For a sink that keeps the checkpoint in `store`. If it has none, it takes over the directory's own.
pub fn sink_or_directory<T: Borrow<Progress>>(
    store: String,
    in_sink: Option<T>,
    on_disk: Result<Option<T>, StateError>,
) -> Choice<T> {
    if in_sink.is_some() {
        return Ok(in_sink);
    }
    match on_disk? {
        Some(cache) if owner(&cache) == Owner::Sink => Err(OwnershipError::MissingInSink {
            store,
            position: position(&cache),
        }),
        own => Ok(own),
    }
}

/// For exactly-once delivery. Unlike a target, a state topic can hand its checkpoint back to a directory.
pub fn topic_or_directory<T: Borrow<Progress>>(
    topic: &str,
    in_topic: Option<T>,
    on_disk: Result<Option<T>, StateError>,
) -> Choice<T> {
    let Some(in_topic) = in_topic else {
        return sink_or_directory(format!("the state topic {topic}"), None, on_disk);
    };
    let topic = topic.into();
    match owner(&in_topic) {
        Owner::Sink => {
            match (on_disk.ok().flatten()).filter(|own| was_started_without(&in_topic, own)) {
                Some(own) => Err(OwnershipError::TwoOwners {
                    topic,
                    position: position(&own),
                }),
                None => Ok(Some(in_topic)),
            }
        }
        Owner::Directory => match on_disk? {
            Some(own) if was_handed_to(&in_topic, &own) => Ok(Some(own)),
            _ => Err(OwnershipError::InAnotherDirectory {
                topic,
                position: position(&in_topic),
            }),
        },
    }
}

/// For at-least-once delivery: the topic's checkpoint, if the directory must take it over.
pub fn to_reclaim<T: Borrow<Progress>>(in_topic: Option<T>, on_disk: Option<&T>) -> Option<T> {
    in_topic.filter(|in_topic| !on_disk.is_some_and(|own| was_handed_to(in_topic, own)))
}

/// For a command that changes the checkpoint in the directory. The change would be lost if another store owned it.
pub fn directory_only<T: Borrow<Progress>>(on_disk: Option<T>) -> Choice<T> {
    match on_disk {
        Some(cache) if owner(&cache) == Owner::Sink => Err(OwnershipError::OnlyACache),
        Some(cache) if cache.borrow().archive.is_some() => Err(OwnershipError::InArchive),
        own => Ok(own),
    }
}

/// Whether an instance with an empty disk came first, and started without knowing of this directory's position.
fn was_started_without<T: Borrow<Progress>>(in_topic: &T, on_disk: &T) -> bool {
    (owner(in_topic), owner(on_disk)) == (Owner::Sink, Owner::Directory)
        && on_disk.borrow().replica_id != in_topic.borrow().replica_id
}

/// The directory's checkpoint in place of the topic's, if the topic's may have begun after it. No one has then sent what
/// lies between.
pub fn passed_over(in_topic: &Checkpoint, on_disk: &Checkpoint) -> Option<Checkpoint> {
    let (theirs, ours) = (&in_topic.progress, &on_disk.progress);
    (is_behind(ours, theirs) && was_started_without(in_topic, on_disk)).then(|| {
        let mut own = on_disk.clone();
        own.progress.generation = theirs.generation;
        (own.progress.counters).lift(theirs.counters.raised(), Shape::ALL_NUMBERS);
        own
    })
}

/// Between two servers, a doubt counts as a yes.
pub fn is_behind(ours: &Progress, theirs: &Progress) -> bool {
    if let Some(merge) = &ours.merge {
        let of_both = |name: &Arc<str>| ours.of_source(name).zip(theirs.of_source(name));
        let mut sources = merge.sources.keys().map(of_both);
        return sources.any(|both| both.is_none_or(|(ours, theirs)| is_behind(&ours, &theirs)));
    }
    match ours.source.server == theirs.source.server {
        true => ours.cursor.position < theirs.cursor.position,
        false => ours.cursor.seconds <= theirs.cursor.seconds,
    }
}

fn was_handed_to<T: Borrow<Progress>>(in_topic: &T, on_disk: &T) -> bool {
    owner(in_topic) == Owner::Directory
        && in_topic.borrow().generation == on_disk.borrow().generation
}

impl Coded for OwnershipError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Directory(error) => error.code(),
            Self::AnotherLeader(..) => ErrorCode::InUse,
            Self::InAnotherDirectory { .. } | Self::MovedOut { .. } | Self::WentOnAlone(..) => {
                ErrorCode::ContinuedElsewhere
            }
            Self::TwoOwners { .. } | Self::TwoPositions { .. } => ErrorCode::TwoPositions,
            Self::MissingInSink { .. } | Self::MissingInZooKeeper { .. } => {
                ErrorCode::CheckpointMissing
            }
            Self::OnlyACache
            | Self::InArchive
            | Self::InZooKeeper(..)
            | Self::LeaderInZooKeeper(..) => ErrorCode::StateElsewhere,
            Self::NoCursor(..) => ErrorCode::CanalCursor,
            Self::CanalHasRun => ErrorCode::CanalHasRun,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::testing::progress_at;
    use crate::state::ArchiveEnd;
    use towpath_core::model::Cursor;

    /// The offset tells the copies apart.
    fn saved(generation: u64, offset: u64) -> Option<Progress> {
        let position = format!("binlog.000001:{offset}").parse().unwrap();
        let mut progress = progress_at(Cursor::at(position));
        progress.generation = generation.into();
        Some(progress)
    }

    fn damaged() -> Result<Option<Progress>, StateError> {
        Err(StateError::InUse("state".into()))
    }

    fn outcome(choice: Choice<Progress>) -> String {
        match choice {
            Ok(Some(chosen)) => chosen.cursor.position.offset.to_string(),
            Ok(None) => "first start".into(),
            Err(error) => format!("{error:?}")
                .split([' ', '('])
                .next()
                .unwrap()
                .into(),
        }
    }

    #[test]
    fn exactly_once_goes_on_from_the_owner() {
        let stranger = |generation| {
            saved(generation, 20).map(|it| Progress {
                replica_id: 9,
                ..it
            })
        };
        let cases = [
            (None, Ok(None), "first start"),
            (None, Ok(saved(0, 20)), "20"),
            (None, Ok(saved(1, 20)), "MissingInSink"),
            (None, damaged(), "Directory"),
            (saved(1, 10), Ok(None), "10"),
            (saved(1, 10), damaged(), "10"),
            (saved(1, 10), Ok(saved(1, 20)), "10"),
            (saved(1, 10), Ok(saved(0, 20)), "10"),
            (saved(1, 10), Ok(stranger(1)), "10"),
            (saved(1, 10), Ok(stranger(0)), "TwoOwners"),
            (saved(2, 10), Ok(saved(2, 20)), "20"),
            (saved(2, 10), Ok(None), "InAnotherDirectory"),
            (saved(2, 10), Ok(saved(1, 20)), "InAnotherDirectory"),
            (saved(4, 10), Ok(saved(2, 20)), "InAnotherDirectory"),
            (saved(2, 10), damaged(), "Directory"),
        ];
        for (index, (in_topic, on_disk, wanted)) in cases.into_iter().enumerate() {
            let found = outcome(topic_or_directory("topic", in_topic, on_disk));
            assert_eq!(found, wanted, "case {index}");
        }
    }

    #[test]
    fn a_target_wins_over_any_directory() {
        let choose =
            |in_sink, on_disk| outcome(sink_or_directory("table".into(), in_sink, on_disk));
        assert_eq!(choose(saved(1, 10), Ok(saved(2, 20))), "10");
        assert_eq!(choose(saved(1, 10), damaged()), "10");
        assert_eq!(choose(None, Ok(saved(2, 20))), "20");
        assert_eq!(choose(None, Ok(saved(1, 20))), "MissingInSink");
    }

    #[test]
    fn at_least_once_reclaims_a_topic_unless_it_was_handed_to_this_directory() {
        let reclaims =
            |in_topic, on_disk: Option<Progress>| to_reclaim(in_topic, on_disk.as_ref()).is_some();
        assert!(reclaims(saved(1, 10), saved(1, 20)));
        assert!(reclaims(saved(2, 10), None));
        assert!(reclaims(saved(4, 10), saved(2, 20)));
        assert!(!reclaims(saved(2, 10), saved(2, 20)));
        assert!(!reclaims(None, saved(0, 20)));
    }

    #[test]
    fn a_cache_is_not_edited() {
        let archive = Some(ArchiveEnd::start_of(1));
        let archived = saved(0, 20).map(|it| Progress { archive, ..it });
        assert_eq!(outcome(directory_only(saved(2, 20))), "20");
        assert_eq!(outcome(directory_only(saved(1, 20))), "OnlyACache");
        assert_eq!(outcome(directory_only(archived)), "InArchive");
    }
}
