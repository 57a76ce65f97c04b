//! The codes of the core crate's errors. The other errors name their codes where they are defined.

use super::coded::Coded;
use super::table::ErrorCode;
use towpath_core::format::{Fault, FormatError, OutputError, RegistryError};
use towpath_core::route::{Concern, RouteError, Warning};

impl Coded for OutputError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Route(error) => error.code(),
            Self::Unsupported(_) => ErrorCode::SettingsMismatch,
            Self::Record(fault) => fault.code(),
        }
    }
}

impl Coded for FormatError {
    fn code(&self) -> ErrorCode {
        self.fault.code()
    }
}

impl Coded for Fault {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Decode(_) => ErrorCode::Undecodable,
            Self::Route(error) => error.code(),
            Self::PartialImage(_) => ErrorCode::PartialImage,
            Self::DoesNotFit { .. } => ErrorCode::ValueDoesNotFit,
            Self::Shape(_) => ErrorCode::RecordShape,
        }
    }
}

impl Coded for RegistryError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::NotSet => ErrorCode::SettingsMismatch,
            Self::Unavailable(_) => ErrorCode::RegistryUnreachable,
            Self::Unusable(_) => ErrorCode::RegistryUnusable,
            Self::Rejected(_) => ErrorCode::SchemaRejected,
        }
    }
}

impl Coded for RouteError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Pattern { .. } | Self::Template { .. } | Self::PartitionCount(_) => {
                ErrorCode::InvalidValue
            }
            Self::Collision { .. } | Self::RenamedCollision { .. } => ErrorCode::TopicCollision,
            Self::NoSalt(_) => ErrorCode::SettingsMismatch,
            Self::RowFilter { .. } => ErrorCode::RowFilter,
            Self::NoKeyColumn { .. } | Self::LogicalName { .. } | Self::ShardColumnClash { .. } => {
                ErrorCode::TableRule
            }
            Self::Exposure { .. } => ErrorCode::HiddenColumn,
        }
    }
}

impl Coded for Warning {
    fn code(&self) -> ErrorCode {
        match self.concern {
            Concern::Routing | Concern::SharedTopic => ErrorCode::TableRule,
            Concern::HidesNothing | Concern::OldName => ErrorCode::HiddenColumn,
            Concern::BrokenFilter | Concern::DoubtfulFilter => ErrorCode::RowFilter,
        }
    }
}
