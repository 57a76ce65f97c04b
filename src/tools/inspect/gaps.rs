//! Finds out whether the files lack a part of the selected range.

use super::bounds::Side;
use towpath_core::model::Position;

/// Each position is the one up to which the log is whole.
#[derive(Default)]
pub struct Gaps {
    /// The first place where a part is missing.
    pub certain: Option<Position>,
    /// The first file that was not closed before its server started again. It is truncated, or the server crashed.
    pub possible: Option<Position>,
    has_begun: bool,
    has_ended: bool,
}

impl Gaps {
    /// Call this for each transaction. Only transactions show where a range of times lies.
    pub(super) fn pass(&mut self, side: Side) {
        if side == Side::Before && !self.has_begun {
            (self.certain, self.possible) = (None, None);
        }
        self.has_begun |= side == Side::Inside;
        self.has_ended = side == Side::After;
    }

    pub(super) fn add(&mut self, whole_up_to: Position, is_certain: bool) {
        let first = match is_certain {
            true => &mut self.certain,
            false => &mut self.possible,
        };
        if !self.has_ended {
            first.get_or_insert(whole_up_to);
        }
    }
}
