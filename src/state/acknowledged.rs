//! How a sink tells the rest of the pipeline what is durable.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::watch;

use super::Checkpoint;
use crate::monitor::SinkTimer;
use towpath_core::model::Position;

/// The newest checkpoint that is safe to save.
#[derive(Clone, Default)]
pub struct Acknowledged {
    latest: Arc<watch::Sender<Option<Checkpoint>>>,
    revocations: Arc<AtomicU64>,
    pub timer: Arc<SinkTimer>,
    /// For a sink's copy: how many there had been when it was made.
    made_after: Option<u64>,
    /// For a copy that shows only this source of a merge.
    source: Option<Arc<str>>,
}

impl Acknowledged {
    pub fn timed_by(timer: SinkTimer) -> Self {
        Self {
            timer: Arc::new(timer),
            ..Self::default()
        }
    }

    /// For a sink, once every record before the checkpoint is durable.
    pub fn publish(&self, checkpoint: Checkpoint) {
        self.latest.send_if_modified(|latest| {
            let is_valid = !self.is_revoked();
            if is_valid {
                self.timer.acknowledge(&checkpoint.progress);
                *latest = Some(checkpoint);
            }
            is_valid
        });
    }

    /// A copy that publishes only until the next `revoke`.
    pub fn for_sink(&self) -> Self {
        let made_after = Some(self.revocations.load(Ordering::SeqCst));
        Self {
            made_after,
            ..self.clone()
        }
    }

    /// A sink's thread can outlive its term. Its late checkpoints must not replace those of the next, which may go on from
    /// another instance's.
    pub fn revoke(&self) {
        self.revocations.fetch_add(1, Ordering::SeqCst);
    }

    /// For a new run. Until it has loaded the checkpoint, that of the earlier run must not be saved over it.
    pub fn forget(&self) {
        self.revoke();
        self.latest.send_replace(None);
    }

    pub fn is_revoked(&self) -> bool {
        (self.made_after).is_some_and(|count| count != self.revocations.load(Ordering::SeqCst))
    }

    pub fn of_source(&self, name: Arc<str>) -> Self {
        Self {
            source: Some(name),
            ..self.clone()
        }
    }

    pub fn latest(&self) -> Option<Checkpoint> {
        let latest = self.latest.borrow();
        match &self.source {
            Some(name) => latest.as_ref()?.of_source(name),
            None => latest.clone(),
        }
    }

    pub fn position(&self) -> Option<Position> {
        let latest = self.latest.borrow();
        let progress = &latest.as_ref()?.progress;
        let cursor = match &self.source {
            Some(name) => &progress.merged_source(name)?.cursor,
            None => &progress.cursor,
        };
        Some(cursor.position.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::testing::progress_at;
    use towpath_core::model::Cursor;
    use towpath_core::schema::Catalog;

    #[test]
    fn the_sink_of_an_earlier_term_publishes_nothing() {
        let acknowledged = Acknowledged::default();
        let publish = |by: &Acknowledged, offset: u64| {
            let position = format!("binlog.000001:{offset}").parse().unwrap();
            by.publish(Checkpoint {
                progress: progress_at(Cursor::at(position)),
                catalog: Arc::new(Catalog::new(0)),
            });
            acknowledged.position().unwrap().offset
        };
        let earlier = acknowledged.for_sink();
        assert_eq!(publish(&earlier, 10), 10);
        acknowledged.revoke();
        assert_eq!(publish(&acknowledged, 20), 20);
        assert_eq!(publish(&earlier, 30), 20);
        assert_eq!(publish(&acknowledged.for_sink(), 40), 40);
    }
}
