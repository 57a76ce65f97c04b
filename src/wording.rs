//! Lists and counts in messages.

/// A list of names or statements is cut after this many.
const MAX_NAMES: usize = 10;

/// `a, b and 7 more`.
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = (names.by_ref().take(MAX_NAMES))
        .map(|name| name.to_string())
        .collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// `1 table`, `2 tables`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_cut() {
        assert!(listed(0..12).ends_with("8, 9 and 2 more"));
    }
}
