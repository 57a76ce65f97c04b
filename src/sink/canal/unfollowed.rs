//! In Canal a client's filter replaces the server's, and here it only narrows it. So a client that has moved from Canal
//! can ask for tables that it will never get.

use std::collections::BTreeSet;
use std::sync::Arc;

use towpath_core::route::Filter;
use towpath_core::schema::Catalog;

use super::filter::ClientFilter;
use crate::wording::counted;

/// The tables that only `include` leaves out. `exclude` is like Canal's deny list, which no client overrides.
#[derive(Default)]
pub struct Unfollowed {
    names: BTreeSet<String>,
    /// The filter that was looked at last.
    checked: String,
}

impl Unfollowed {
    pub fn update(&mut self, filter: &Filter, catalog: &Arc<Catalog>) {
        let unlimited = filter
            .with_patterns(&[], &filter.patterns().1)
            .unwrap_or_default();
        let names = catalog.of_each_source().flat_map(|(_, catalog)| {
            let names = catalog.table_names();
            names.filter(|name| catalog.is_known(name))
        });
        let left_out = names.filter(|name| unlimited.follows(name) && !filter.follows(name));
        self.names = left_out.map(|name| name.to_string()).collect();
    }

    /// A client that subscribes again with the same filter gets no second warning.
    pub fn warning(&mut self, text: &str) -> Option<String> {
        if text.is_empty()
            || self.names.is_empty()
            || std::mem::replace(&mut self.checked, text.into()) == text
        {
            return None;
        }
        let filter = ClientFilter::new(text).ok()?;
        let mut wanted = self.names.iter().filter(|name| filter.matches(name));
        let first = wanted.next()?;
        Some(format!(
            "the client's filter also matches {} that the pipeline does not follow, such as {first}; if the client needs them, widen include",
            counted(1 + wanted.count(), "table")
        ))
    }
}
