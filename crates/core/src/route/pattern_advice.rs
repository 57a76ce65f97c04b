//! Explains why a table pattern matches nothing. Such a pattern is valid, so it keeps its meaning.

use super::pattern::split_outside_brackets;

/// A habit from SQL, a shell or Canal's files that almost never does in a pattern what was meant.
pub fn likely_mistake(pattern: &str) -> Option<String> {
    let items = split_outside_brackets(pattern, ',');
    if items.len() > 1 {
        let items = items.iter().map(|item| item.trim());
        let items = Vec::from_iter(items.filter(|item| !item.is_empty()));
        let joined = items.join("|").replace(r"\\", r"\");
        Some(format!(
            "a comma does not separate patterns, so write '{joined}'"
        ))
    } else if pattern.contains(r"\\") {
        let single = pattern.replace(r"\\", r"\");
        Some(format!(
            "two backslashes match a backslash, so write '{single}'"
        ))
    } else if pattern.contains('%') {
        let regex = pattern.replace('%', ".*");
        Some(format!("% is no wildcard here, so write '{regex}'"))
    } else if pattern.contains('`') {
        let bare = pattern.replace('`', "");
        Some(format!("names take no backticks here, so write '{bare}'"))
    } else {
        None
    }
}

/// Adds the likely cause to a message that `pattern` matches no table.
pub fn with_likely_mistake(message: String, pattern: &str) -> String {
    let is_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let wildcard = (pattern.strip_suffix('*')).filter(|stem| stem.ends_with(is_name));
    let cause = likely_mistake(pattern).or_else(|| match wildcard {
        Some(stem) => Some(format!("* repeats the character before it, so write '{stem}.*'")),
        None => pattern.chars().all(is_name).then(|| {
            format!(r"it must match the whole database.table, so write '{pattern}\..*' or '.*\.{pattern}'")
        }),
    });
    match cause {
        Some(cause) => format!("{message}; {cause}"),
        None => message,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::route::Pattern;

    #[test]
    fn the_advised_pattern_matches_what_was_meant() {
        for typed in [
            "a.b, shop.orders,",
            r"a\\..*,shop\\..*",
            r"shop\\.orders",
            "shop.ord%",
            "`shop`.`orders`",
            "shop.ord*",
            "shop",
        ] {
            let matches = |text| Pattern::new(text).unwrap().matches("shop.orders");
            let message = with_likely_mistake(String::new(), typed);
            let advised = message.split('\'').nth(1).unwrap();
            assert!(!matches(typed) && matches(advised), "{typed}: {message}");
        }
        for sound in [r"shop\.t\d{1,2}", r"shop\..*", "a.b|a.c"] {
            assert_eq!(with_likely_mistake(String::new(), sound), "");
        }
    }
}
