//! Why ZooKeeper cannot be used.

use crate::error_code::{Coded, ErrorCode};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ZooKeeperError {
    /// The session, if there is one, may still go on.
    #[error("ZooKeeper at {0} does not answer")]
    Silent(String),
    /// A new session may work.
    #[error("{0}")]
    Interrupted(String),
    /// It ends a term, and never the pipeline.
    #[error("someone has set \"active\":false in {0}")]
    Released(String),
    #[error(
        "ZooKeeper denies access to {0}; check zookeeper_user and zookeeper_password, and the ACL of that node and of its parent"
    )]
    Denied(String),
    #[error("ZooKeeper refuses a request for {path} ({cause}); check its quotas and its log")]
    Refused { path: String, cause: String },
    #[error("the node {path} {cause}")]
    Unreadable { path: String, cause: String },
}

impl Coded for ZooKeeperError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Silent(..) | Self::Interrupted(..) => ErrorCode::ZooKeeperUnreachable,
            Self::Released(..) => ErrorCode::Released,
            Self::Denied(..) => ErrorCode::ZooKeeperDenied,
            Self::Refused { .. } => ErrorCode::ZooKeeperRefused,
            Self::Unreadable { .. } => ErrorCode::NodeUnreadable,
        }
    }
}
