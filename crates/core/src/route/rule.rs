//! One `[[table]]` rule, compiled: the tables that it is for, and what is wrong with it.

use std::fmt;
use std::sync::Arc;

use super::columns::{self, ColumnName, Hiding};
use super::logical::LogicalTables;
use super::pattern::Pattern;
use super::pattern_advice::with_likely_mistake;
use super::row_filter::Bound;
use super::settings::TableRule;
use super::topic::Template;
use crate::model::shadow::{Role, Shadow};
use crate::model::{Table, TableName, same_name};

/// A rule for a pattern of tables can have a remark on each of thousands.
const MAX_REMARKS: usize = 10;

pub struct Rule {
    pub pattern: Pattern,
    pub topic: Option<Template>,
    pub hiding: Hiding,
    pub settings: TableRule,
    pub logical: LogicalTables,
}

/// Something in the settings that does not fit the tables.
#[derive(Clone, Debug)]
pub struct Warning {
    pub concern: Concern,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concern {
    Routing,
    /// What the rule was meant to hide is probably published.
    HidesNothing,
    /// The rule depends on names that only the saved state knows.
    OldName,
    /// The table's first row would stop the pipeline. The text of this and the next two has the remedy.
    BrokenFilter,
    DoubtfulFilter,
    SharedTopic,
}

impl Concern {
    pub fn warning(self, text: String) -> Warning {
        Warning {
            concern: self,
            text,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Rule {
    /// Takes a physical name, and also tries its logical one.
    pub fn matches(&self, name: &TableName) -> bool {
        let fallback = self.settings.hides_data();
        !name.table.is_empty() && self.logical.matches(&self.pattern, name, fallback)
    }

    pub fn hides_in(&self, table: &Table) -> bool {
        self.settings.hides_columns() && self.reaches(table)
    }

    /// `None` if the rule does not filter this table.
    pub fn row_filter(&self, table: &Arc<Table>) -> Option<Result<Bound, String>> {
        let condition = self.settings.row_filter.as_ref()?;
        // gh-ost's changelog and checkpoint have columns of their own.
        let has_rows = Shadow::parse(&table.name.table).is_none_or(|it| it.role == Role::Rows);
        let bind = || Bound::new(condition, table, !self.settings.ignores_renames);
        let bound = (has_rows && self.reaches(table)).then(bind)?;
        Some(bound.map_err(|problem| match self.matches(&table.name) {
            true => problem,
            false => format!(
                "{problem}, or exclude this renamed table or copy, or set follow_renames = false"
            ),
        }))
    }

    /// Hidden columns and rows stay hidden in a renamed table and in a copy. A rule's other settings go by today's name.
    fn reaches(&self, table: &Table) -> bool {
        let matches_original = |name: &TableName| {
            let mut originals = Shadow::parse(&name.table)
                .into_iter()
                .flat_map(Shadow::originals);
            originals.any(|it| self.matches(&TableName::new(&name.database, it)))
        };
        let mut names = [&table.name].into_iter().chain(&table.lineage().tables);
        match self.settings.ignores_renames {
            _ if !self.settings.hides_data() => false,
            true => self.matches(&table.name),
            false => names.any(|name| self.matches(name) || matches_original(name)),
        }
    }

    /// Says what the rule does to this table that its text does not show.
    pub fn remarks(&self, table: &Table) -> Vec<String> {
        if is_shadow(table) || !self.reaches(table) {
            return Vec::new();
        }
        let (rule, name) = (self.title(), table.name.to_string());
        let mut remarks = Vec::new();
        if !self.matches(&table.name) {
            let what = match self.settings.hides_columns() {
                true => "columns",
                false => "rows",
            };
            remarks.push(format!(
                "{rule} also hides {what} of {name:?}, which is a renamed table or a copy"
            ));
        }
        let mut remark_on = |entry: &ColumnName, some: &[usize], others: &[usize], why: &str| {
            for at in some.iter().filter(|at| !others.contains(at)) {
                let (column, text) = (&table.columns[*at].name, &entry.text);
                remarks.push(format!(
                    "{rule} hides the column {column:?} of {name:?}, {why} {text:?}"
                ));
            }
        };
        for entry in self.hiding.hidden() {
            let why = "which was or may have been called";
            remark_on(entry, &entry.possible(table), &entry.current(table), why);
        }
        let keep = &self.hiding.keep;
        let kept: Vec<_> = keep.iter().flat_map(|it| it.certain(table)).collect();
        for entry in keep {
            let why = "which was hidden before a rename gave it the name of the kept column";
            remark_on(entry, &entry.current(table), &kept, why);
        }
        remarks
    }

    /// Checks the rule against the followed tables. `names` also has those whose definition is unknown.
    pub fn review(&self, tables: &[&Arc<Table>], names: &[&TableName]) -> Vec<Warning> {
        let (rule, settings) = (self.title(), &self.settings);
        let is_matched = |table: &&Table| self.matches(&table.name) || self.reaches(table);
        let all = tables.iter().map(|table| &***table);
        let mut matched: Vec<&Table> = all.filter(is_matched).collect();
        // A leftover copy can still have a column that the table itself now has under another name.
        if !matched.iter().all(|table| is_shadow(table)) {
            matched.retain(|table| !is_shadow(table) || self.matches(&table.name));
        }
        let means_to_hide = settings.hides_data() || settings.has_empty_list;
        if matched.is_empty() {
            if names.iter().any(|name| self.matches(name)) {
                return Vec::new();
            }
            let concern = match means_to_hide {
                true => Concern::HidesNothing,
                false => Concern::Routing,
            };
            let message = format!("{rule} matches no followed table");
            return vec![concern.warning(with_likely_mistake(message, &settings.pattern))];
        }
        let mut warnings = Vec::new();
        if settings.has_empty_list && !settings.hides_columns() {
            let text = format!("{rule} has an empty list of columns to hide");
            warnings.push(Concern::HidesNothing.warning(text));
        }
        let mut require = |concern: Concern, column: &str, is_in: &dyn Fn(&Table) -> bool| {
            if !matched.iter().any(|table| is_in(table)) {
                warnings.push(concern.warning(format!(
                    "{rule} names the column {column:?}, which none of its tables has"
                )));
            }
        };
        for entry in self.hiding.hidden() {
            let is_in = |table: &Table| !entry.possible(table).is_empty();
            require(Concern::HidesNothing, &entry.text, &is_in);
        }
        for entry in &self.hiding.keep {
            let is_in = |table: &Table| !entry.possible(table).is_empty();
            require(Concern::Routing, &entry.text, &is_in);
        }
        for name in &settings.partition_columns {
            let is_in = |table: &Table| {
                let added = self.logical.shard_column(&table.name);
                columns::find(table, name).is_some()
                    || added.is_some_and(|it| same_name(&it.name, name))
            };
            require(Concern::Routing, name, &is_in);
        }
        let remarks = matched.iter().flat_map(|table| self.remarks(table));
        let remarks = remarks.take(MAX_REMARKS);
        warnings.extend(remarks.map(|text| Concern::OldName.warning(text)));
        let of_filter = tables.iter().flat_map(|table| self.review_filter(table));
        let (broken, doubtful): (Vec<_>, _) =
            of_filter.partition(|it| it.concern == Concern::BrokenFilter);
        warnings.extend(broken.into_iter().chain(doubtful).take(MAX_REMARKS));
        warnings
    }

    fn review_filter(&self, table: &Arc<Table>) -> Vec<Warning> {
        let (concern, problems) = match self.row_filter(table) {
            None => return Vec::new(),
            Some(Ok(bound)) => (Concern::DoubtfulFilter, Vec::from_iter(bound.doubts)),
            Some(Err(problem)) => (Concern::BrokenFilter, vec![problem]),
        };
        let (rule, name) = (self.title(), table.name.to_string());
        let warn =
            |problem| concern.warning(format!("in {name:?}, the row filter of {rule} {problem}"));
        problems.into_iter().map(warn).collect()
    }

    fn title(&self) -> String {
        format!("the [[table]] rule for \"{}\"", self.settings.pattern)
    }
}

fn is_shadow(table: &Table) -> bool {
    Shadow::parse(&table.name.table).is_some()
}
