//! Finds the tables of one source that a name or a pattern on the command line means.

use std::sync::Arc;

use towpath_core::model::TableName;
use towpath_core::route::{Filter, LogicalTables, Pattern, Routing, Shards};
use towpath_core::schema::Catalog;

/// Except for the dot, which every name has.
const REGEX_SYNTAX: [char; 12] = ['*', '?', '+', '|', '\\', '^', '(', ')', '[', ']', '{', '}'];

pub fn may_be_pattern(text: &str) -> bool {
    text.contains(REGEX_SYNTAX)
}

pub struct TableFinder<'a> {
    catalog: Arc<Catalog>,
    filter: &'a Filter,
    /// `None` if no rule makes logical tables.
    shards: Option<Shards>,
}

impl<'a> TableFinder<'a> {
    pub fn new(
        catalog: &Arc<Catalog>,
        filter: &'a Filter,
        routing: &Routing,
    ) -> Result<Self, String> {
        let tables = LogicalTables::new(routing).map_err(|error| error.to_string())?;
        Ok(Self {
            shards: (!tables.is_empty())
                .then(|| Shards::new(tables, filter.clone(), catalog.clone())),
            catalog: catalog.clone(),
            filter,
        })
    }

    /// The table with exactly this name, even if it is not followed. A logical name means all of its shards.
    pub fn named(&mut self, text: &str) -> Vec<TableName> {
        if let Some(shards) = &mut self.shards
            && let Some(logical) = shards.find(text)
        {
            return Vec::from_iter(shards.of(&logical).into_iter().map(|it| it.0.name));
        }
        Vec::from_iter(self.catalog.find(text))
    }

    /// As `named`, but there must be such a table, and it must be followed.
    pub fn find(&mut self, text: &str) -> Result<Vec<TableName>, String> {
        let found = self.named(text);
        match found.first() {
            Some(name) if self.filter.follows(name) => Ok(found),
            Some(_) => Err(format!(
                "the pipeline does not follow {text:?}; change --include or --exclude first"
            )),
            None => Err(format!(
                "the pipeline knows no table {text:?}; write DATABASE.TABLE, and for a new table let the pipeline read its \
                 CREATE TABLE first"
            )),
        }
    }

    /// In name order.
    pub fn followed(&self) -> Vec<TableName> {
        let names = self.catalog.table_names();
        let mut followed = Vec::from_iter(names.filter(|name| self.filter.follows(name)));
        followed.sort_unstable();
        followed
    }

    /// Whether the pattern matches the table's own name or its logical one.
    pub fn matches(&self, pattern: &Pattern, name: &TableName) -> bool {
        let logical = self.shards.as_ref().map(|it| it.tables().name(name));
        (logical.iter().chain([name])).any(|it| pattern.matches(&it.to_string()))
    }

    fn has_database(&self, pattern: &Pattern) -> bool {
        self.catalog.databases().any(|it| pattern.matches(it))
    }
}

/// Reads a regular expression as `--include` does, or a name with `*` for any text.
///
/// `shop.*` is both, and as a regular expression it would match `shopping.carts` too. So the second reading wins if it
/// names a database.
pub fn pattern(text: &str, finders: &[&TableFinder<'_>]) -> Result<Pattern, String> {
    let compile = |regex: &str| Pattern::new(regex).map_err(|error| error.to_string());
    let expand = |part: &str| part.replace('$', r"\$").replace('*', ".*");
    let is_wildcard = |part: &str| {
        !part.is_empty() && !part.contains('.') && !may_be_pattern(&part.replace('*', ""))
    };
    if let Some((database, table)) = text.split_once('.')
        && is_wildcard(database)
        && is_wildcard(table)
    {
        let databases = compile(&expand(database))?;
        if text.starts_with('*') || finders.iter().any(|it| it.has_database(&databases)) {
            return compile(&format!(r"{}\.{}", expand(database), expand(table)));
        }
    }
    compile(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_wildcard_if_it_names_a_database_and_otherwise_a_regex() {
        let (mut catalog, filter) = (Catalog::new(0), Filter::default());
        for name in ["shop.a_1", "shop.b$", "shop_2.a_2", "mysql.user"] {
            catalog.mark_unknown(&TableName::readings(name).next().unwrap(), "");
        }
        let finder = TableFinder::new(&catalog.into(), &filter, &Routing::default()).unwrap();
        for (text, expected) in [
            ("shop.*", "shop.a_1 shop.b$"),
            ("shop.a_*", "shop.a_1"),
            ("shop.*$", "shop.b$"),
            ("*.a_*", "shop.a_1 shop_2.a_2"),
            ("shop_*.*", "shop_2.a_2"),
            ("shop_.*", "shop_2.a_2"),
            (r"SHOP(_\d)?\.a_\d", "shop.a_1 shop_2.a_2"),
            (".*", "shop.a_1 shop.b$ shop_2.a_2"),
            ("mysql.*", ""),
        ] {
            let (pattern, mut names) = (pattern(text, &[&finder]).unwrap(), finder.followed());
            names.retain(|name| finder.matches(&pattern, name));
            let names = Vec::from_iter(names.iter().map(ToString::to_string));
            assert_eq!(names.join(" "), expected, "{text}");
        }
        assert!(pattern("shop.(", &[&finder]).is_err());
    }
}
