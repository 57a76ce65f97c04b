//! The pipelines of a process, for whatever reports on all of them. A reload adds and removes some.

use std::sync::Arc;

use tokio::sync::watch;

use super::Live;

#[derive(Clone, Default)]
pub struct Pipelines(watch::Sender<Arc<[Arc<Live>]>>);

impl Pipelines {
    /// In the order of their files.
    pub fn all(&self) -> Arc<[Arc<Live>]> {
        self.0.borrow().clone()
    }

    pub fn replace(&self, all: impl IntoIterator<Item = Arc<Live>>) {
        self.0.send_replace(all.into_iter().collect());
    }
}
