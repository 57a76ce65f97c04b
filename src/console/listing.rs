//! The part of a long list that a page shows. It keeps an answer small, however many pipelines or tables there are.

use percent_encoding::percent_decode_str;
use serde::Serialize;

const DEFAULT_ROWS: usize = 25;
const MAX_ROWS: usize = 1000;

#[derive(Serialize)]
pub struct Listing<T> {
    total: u64,
    /// How many of them the filter lets through.
    matching: u64,
    items: Vec<T>,
}

impl<T> Listing<T> {
    /// For a list without a filter.
    pub fn first(limit: usize, items: impl Iterator<Item = T>, total: u64) -> Self {
        Self {
            total,
            matching: total,
            items: items.take(limit).collect(),
        }
    }
}

/// What the reader has asked to see.
pub struct Selection {
    /// In lower case. An item must have each of them.
    words: Vec<String>,
    limit: usize,
}

impl Selection {
    /// Reads `filter=TEXT&limit=ROWS`. Both are optional.
    pub fn parse(query: &str) -> Result<Self, String> {
        let value = |name: &str| (query.split('&')).find_map(|pair| pair.strip_prefix(name));
        let filter = percent_decode_str(value("filter=").unwrap_or_default()).decode_utf8_lossy();
        let limit = value("limit=").map_or(Ok(DEFAULT_ROWS), str::parse);
        let limit = limit.map_err(|_| "limit must be a number of rows\n")?;
        Ok(Self {
            words: filter.split_whitespace().map(str::to_lowercase).collect(),
            limit: limit.min(MAX_ROWS),
        })
    }

    /// The filter searches an item's `text`.
    pub fn apply<T>(&self, mut items: Vec<T>, text: impl Fn(&T) -> String) -> Listing<T> {
        let total = items.len() as u64;
        if !self.words.is_empty() {
            items.retain(|item| {
                let text = text(item).to_lowercase();
                self.words.iter().all(|word| text.contains(word))
            });
        }
        let matching = items.len() as u64;
        items.truncate(self.limit);
        Listing {
            total,
            matching,
            items,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_needs_each_word_and_the_rows_are_limited() {
        let select = |query| {
            let names = Vec::from_iter((0..5000).map(|number| format!("É&{number}")));
            let listing = Selection::parse(query)?.apply(names, String::clone);
            Ok::<_, String>((listing.matching, listing.items.len()))
        };
        assert_eq!(select(""), Ok((5000, DEFAULT_ROWS)));
        assert_eq!(select("limit=99999&filter="), Ok((5000, MAX_ROWS)));
        assert_eq!(select("filter=%C3%A9%26499%20%2099&limit=3"), Ok((11, 3)));
        assert_eq!(select("filter=%FF"), Ok((0, 0)));
        assert!(select("limit=-1").is_err());
    }
}
