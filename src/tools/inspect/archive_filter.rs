//! Chooses an archive's messages. They do not show where a transaction ends, so each is judged by itself.

use std::cmp::Ordering;

use super::bounds::{Bound, Bounds};
use super::{InspectError, Result};
use towpath_core::format::decode::Provenance;
use towpath_core::route::Filter;

pub struct ArchiveFilter<'a> {
    conditions: Vec<Condition<'a>>,
}

struct Condition<'a> {
    test: Test<'a>,
    /// How many messages had what the test needs, and how many did not.
    judged: u64,
    unjudged: u64,
}

enum Test<'a> {
    Tables(&'a Filter),
    From(&'a Bound),
    Until(&'a Bound),
    Gtids(&'a Bounds),
}

impl<'a> ArchiveFilter<'a> {
    /// `None` if every message is wanted.
    pub fn new(tables: Option<&'a Filter>, bounds: &'a Bounds) -> Result<Option<Self>> {
        let mut edges = bounds.from.iter().chain(&bounds.until);
        if edges.any(|bound| matches!(bound, Bound::Offset(_))) {
            let why = "an archive holds changes from many files, so write FILE:OFFSET";
            return Err(InspectError::Usage(why.into()));
        }
        let tests = [
            tables.map(Test::Tables),
            bounds.from.as_ref().map(Test::From),
            bounds.until.as_ref().map(Test::Until),
            (!bounds.gtids.is_empty()).then_some(Test::Gtids(bounds)),
        ];
        let conditions = Vec::from_iter(tests.into_iter().flatten().map(|test| Condition {
            test,
            judged: 0,
            unjudged: 0,
        }));
        Ok((!conditions.is_empty()).then_some(Self { conditions }))
    }

    /// A message that lacks what a filter needs is left out.
    pub fn selects(&mut self, message: &Provenance) -> bool {
        let mut is_selected = true;
        for condition in &mut self.conditions {
            let passes = condition.test.passes(message);
            condition.judged += u64::from(passes.is_some());
            condition.unjudged += u64::from(passes.is_none());
            is_selected &= passes == Some(true);
        }
        is_selected
    }

    /// Fails if no message had what a filter needs. Nothing was printed then.
    pub fn finish(self) -> Result<()> {
        for condition in self.conditions.iter().filter(|it| it.unjudged > 0) {
            let (needed, count) = (condition.test.needs(), condition.unjudged);
            if condition.judged == 0 {
                return Err(InspectError::Usage(format!(
                    "the archive's messages do not have {needed}; use another filter, or give the binlog files"
                )));
            }
            // Heartbeats and transaction markers are about no table.
            if !matches!(condition.test, Test::Tables(_)) {
                tracing::warn!("messages that do not have {needed}, and are left out: {count}");
            }
        }
        Ok(())
    }
}

impl Test<'_> {
    fn passes(&self, message: &Provenance) -> Option<bool> {
        match self {
            Self::Tables(filter) => Some(filter.follows(message.table.as_ref()?)),
            Self::From(bound) => is_before(message, bound).map(|it| !it),
            Self::Until(bound) => is_before(message, bound),
            Self::Gtids(bounds) => Some(bounds.lists(message.gtid.as_ref()?)),
        }
    }

    fn needs(&self) -> &'static str {
        match self {
            Self::Tables(_) => "a table's name",
            Self::From(bound) | Self::Until(bound) => match bound {
                Bound::Time(_) => "a time",
                Bound::Gtids(_) => "a GTID",
                Bound::Position(_) | Bound::Offset(_) => "a position in that log",
            },
            Self::Gtids(_) => "a GTID",
        }
    }
}

fn is_before(message: &Provenance, bound: &Bound) -> Option<bool> {
    match bound {
        Bound::Time(time) => Some(i128::from(message.micros?) < time.as_microsecond().into()),
        Bound::Position(position) => {
            (message.position.as_ref()?.partial_cmp(position)).map(Ordering::is_lt)
        }
        Bound::Gtids(set) => Some(set.contains(message.gtid.as_ref()?)),
        Bound::Offset(_) => None,
    }
}
