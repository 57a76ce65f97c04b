//! What the supervisor needs from an election.

use std::any::Any;

use async_trait::async_trait;

use crate::error::PipelineError;

/// What an election passes on to the next one of its kind, so that a reload does not hand over to a standby. Dropping it
/// gives up the lease.
pub type HeldLease = Box<dyn Any>;

/// One instance's part in the choice of a leader. It is made anew for each term, and does no I/O until it is asked.
///
/// An election only keeps instances from disturbing each other. Safety needs fencing: once a new leader has loaded the
/// checkpoint, the store must refuse the writes of every earlier one, even of one that does not know that it has lost.
#[async_trait(?Send)]
pub trait Election {
    /// Whether an instance on another machine can take over. If so, a leader that cannot work gives way.
    fn allows_standbys(&self) -> bool;

    /// Takes the lease, unless another instance has it. It is called before each `CheckpointStore::load`, also by a leader.
    async fn try_acquire(&self) -> Result<bool, PipelineError>;

    /// As `try_acquire`, for a command that does not stand by. A leader that was killed a moment ago is no obstacle.
    async fn acquire_if_free(&self) -> Result<bool, PipelineError> {
        self.try_acquire().await
    }

    /// Waits for the lease, after `try_acquire` has failed to get it.
    async fn acquire(&self) -> Result<(), PipelineError>;

    /// Fails if the lease is lost. It is called before each step that would evict another leader from the source.
    async fn confirm(&self) -> Result<(), PipelineError>;

    /// Returns once the lease is lost. It may never return if the sink reports the loss by itself.
    async fn lost(&self) -> PipelineError;

    /// Gives up the lease, so that a standby need not wait for it to expire.
    async fn resign(&self);

    /// Takes out this instance's place in the election, after the stream has ended. `resign` then leaves it alone.
    fn detach(&self) -> Option<HeldLease> {
        None
    }

    /// In place of `detach`, for a lease that ends with the sink: keeps other instances from taking it for a moment. It
    /// is called while an earlier election of this instance still has the lease.
    async fn reserve(&self) -> Option<HeldLease> {
        None
    }

    /// Goes on with the result of `detach` or `reserve`. It is called before any other method.
    fn attach(&self, _lease: HeldLease) {}
}
