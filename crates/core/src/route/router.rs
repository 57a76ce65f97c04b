//! Decides once for each table definition what is published of its rows, and where.
//!
//! Each method takes physical names. Topics and partitions are made from the logical ones.

use std::sync::Arc;

use super::canal::CanalRules;
use super::columns::{self, Hiding};
use super::logical::{LogicalTables, Shard};
use super::pattern::Pattern;
use super::projection::{Source, identifies_rows, project, sources};
use super::rule::{Concern, Rule, Warning};
use super::topic::{Partition, Template, Topic, TopicOptions, TopicRegistry, legal_topic_name};
use super::{
    Defaults, Kind, Kinds, PartitionBy, Partitioner, Result, Route, RouteError, Routing, RowFilter,
    TableRule,
};
use crate::model::{Collation, Operation, Table, TableName, Target};

/// What a format's transforms make of a topic's legal name, for a table's rows or another record. `None` if that
/// depends on the row, or the record is dropped.
pub type Renaming = dyn Fn(Option<&TableName>, &str) -> Option<String> + Send + Sync;

#[derive(Clone)]
pub struct Router {
    pipeline: String,
    topic: Template,
    ddl_topic: Option<Template>,
    operations: Kinds,
    partition_by: PartitionBy,
    backfill_types: Option<[&'static str; 3]>,
    separates_original_sql: bool,
    rules: Arc<[Rule]>,
    logical: LogicalTables,
    canal: Arc<CanalRules>,
    settings: Routing,
    topics: TopicRegistry,
    renaming: Option<Arc<Renaming>>,
}

impl Router {
    pub fn new(settings: &Routing, pipeline: &str, defaults: &Defaults<'_>) -> Result<Self> {
        let template = |text: &str| Template::parse(text, pipeline);
        let logical = LogicalTables::new(settings)?;
        let rule = |rule: &TableRule| {
            if rule.needs_salt() && settings.mask_salt.is_none() && rule.mask_salt.is_none() {
                return Err(RouteError::NoSalt(rule.pattern.clone()));
            }
            Ok(Rule {
                pattern: Pattern::new(&rule.pattern)?,
                topic: rule.topic.as_deref().map(template).transpose()?,
                hiding: Hiding::new(rule),
                settings: rule.clone(),
                logical: logical.clone(),
            })
        };
        let ddl_topic = settings.ddl_topic.as_deref().or(defaults.ddl_topic);
        Ok(Self {
            pipeline: pipeline.to_owned(),
            topic: template(defaults.topic)?,
            ddl_topic: ddl_topic.map(template).transpose()?,
            operations: settings.operations.unwrap_or(defaults.operations),
            partition_by: settings.partition_by.unwrap_or(defaults.partition_by),
            backfill_types: defaults.backfill_types,
            separates_original_sql: defaults.separates_original_sql,
            rules: settings.rules.iter().map(rule).collect::<Result<_, _>>()?,
            logical: match settings.keeps_physical_tables {
                true => LogicalTables::default(),
                false => logical,
            },
            canal: CanalRules::new(&settings.canal, defaults.exact_canal_columns)?.into(),
            settings: settings.clone(),
            topics: TopicRegistry::default(),
            renaming: None,
        })
    }

    pub fn sharing(mut self, topics: &TopicRegistry) -> Self {
        self.topics = topics.clone();
        self
    }

    pub fn renaming(self, renaming: Option<Arc<Renaming>>) -> Self {
        Self { renaming, ..self }
    }

    pub fn logical_tables(&self) -> &LogicalTables {
        &self.logical
    }

    /// Whether everything goes to one partition of one topic.
    pub fn has_one_destination(&self) -> bool {
        let diverts = |rule: &Rule| rule.topic.is_some() || rule.settings.partition_by.is_some();
        self.topic.is_constant()
            && self.partition_by == PartitionBy::None
            && !self.settings.partitions_by_row()
            && !(self.canal.has_topics()
                || self.canal.has_hashes()
                || self.rules.iter().any(diverts))
    }

    pub fn operations(&self, name: &TableName) -> Kinds {
        let of_rule = self.settings_for(name).find_map(|rule| rule.operations);
        of_rule.unwrap_or(self.operations)
    }

    pub fn route(&mut self, table: &Arc<Table>) -> Result<Route> {
        self.route_shard(None, table)
    }

    /// `source` is as `Transaction::source`. Only the shard column's value depends on it.
    pub fn route_shard(&mut self, source: Option<&Arc<str>>, table: &Arc<Table>) -> Result<Route> {
        let name = &table.name;
        let (published, sources) = self.publish(source, table)?;
        let primary_key = published.primary_key();
        let has_chosen_key = !self.chosen_key(table).is_empty();
        let is_key_hidden = sources.as_ref().is_some_and(|sources| {
            let is_logged = |at: &&usize| !matches!(sources[**at], Source::Shard(_));
            !identifies_rows(&primary_key, sources)
                || primary_key.iter().filter(is_logged).count() < table.primary_key().len()
        });
        let hides_key = is_key_hidden && !has_chosen_key;
        if hides_key {
            tracing::warn!(
                "a rule hides part of the primary key of {:?}, so consumers cannot tell its rows apart; \
                 use hash_columns for it, or set key_columns",
                name.to_string()
            );
        }
        let (partitioner, columns) = match self.partitioning(name) {
            Some((by, columns)) => (self.partitioner(by, name), columns),
            None => {
                let unmatched = Partitioner::Constant(Partition::Fixed(0));
                let of_canal = self.canal.partitioner(&published);
                (of_canal.unwrap_or(unmatched), &[][..])
            }
        };
        let position = |name: &String| columns::find(&published, name);
        let partition_columns = columns.iter().filter_map(position).collect();
        let types = [Kind::Insert, Kind::Update, Kind::Delete].map(Kind::name);
        let topics = self.table_topics(name, types)?;
        let row_filter = self.row_filter(table);
        Ok(Route {
            backfill_topics: match self.backfill_types {
                Some(types) => self.table_topics(name, types)?,
                None => std::array::from_fn(|_| topics[0].clone()),
            },
            topics,
            original_sql_topic: self.original_sql_topic(name)?,
            operations: self.operations(name),
            hash: self.settings.partition_hash,
            statement_partition: self
                .statement_partition(name)
                .unwrap_or(Partition::Fixed(0)),
            table: published,
            physical_name: name.clone(),
            primary_key,
            hides_key,
            sources,
            row_filter,
            partition_columns,
            partitioner,
        })
    }

    pub fn row_filter(&self, table: &Arc<Table>) -> Option<RowFilter> {
        let filters = (self.rules.iter())
            .filter_map(|rule| Some((rule.settings.pattern.clone(), rule.row_filter(table)?)));
        RowFilter::new(table, filters.collect())
    }

    /// The route of a statement's table, which has no columns if its definition is unknown.
    pub fn route_target(&mut self, target: &Target) -> Result<Route> {
        let known = target.after.clone().or_else(|| target.before.clone());
        let empty = || Arc::new(Table::empty(target.name.clone(), Collation::binary()));
        self.route(&known.unwrap_or_else(empty))
    }

    /// A statement's target with its names and definitions as consumers see them.
    pub fn publish_target(&self, target: &Target) -> Target {
        let publish = |table: &Option<Arc<Table>>| {
            // A table that lacks its key_columns stops the pipeline when it has rows, which it may never have.
            Some(self.publish(None, table.as_ref()?).ok()?.0)
        };
        let name = self.logical.name(&target.name);
        let old = target.renamed_from.as_ref().map(|it| self.logical.name(it));
        Target {
            renamed_from: old.filter(|old| *old != name),
            name,
            before: publish(&target.before),
            after: publish(&target.after),
            ..target.clone()
        }
    }

    /// The topic of a statement about this table or database.
    pub fn statement_topic(&mut self, name: &TableName) -> Result<Arc<Topic>> {
        let wanted = self.statement_topic_name(name);
        let owner = self.statement_owner(name);
        self.renamed_topic(
            owner,
            &wanted,
            &self.renamed(None, &wanted).unwrap_or(wanted.clone()),
        )
    }

    /// The table or database whose rules give options to the topic of its statements.
    pub fn statement_owner<'a>(&self, name: &'a TableName) -> Option<&'a TableName> {
        self.ddl_topic.is_none().then_some(name)
    }

    /// Before any renaming, like `table_topic_name`.
    pub fn statement_topic_name(&self, name: &TableName) -> String {
        match &self.ddl_topic {
            Some(template) => self.fill(template, name, "ddl"),
            None => self.table_topic_name(name, "ddl"),
        }
    }

    pub fn table_topic_name(&self, name: &TableName, kind: &str) -> String {
        match self.rules_for(name).find_map(|rule| rule.topic.as_ref()) {
            Some(template) => self.fill(template, name, kind),
            None => self
                .canal
                .topic(&self.logical.name(name), self.fill(&self.topic, name, kind)),
        }
    }

    /// Matches every topic that a change can go to, before any renaming. `*` stands for any text.
    pub fn topic_globs(&self) -> Vec<String> {
        let of_rules = self.rules.iter().filter_map(|rule| rule.topic.as_ref());
        let others = of_rules.chain(&self.ddl_topic);
        let mut globs = self.canal.topic_globs(self.topic.glob());
        globs.extend(others.clone().map(Template::glob));
        if !others.chain([&self.topic]).all(Template::is_constant) {
            globs.push(self.pipeline.clone());
        }
        globs
    }

    /// Whether the route's topic is the one that these rows go to.
    pub fn knows_topic(&self, name: &TableName, operation: Operation) -> bool {
        let wanted = self.table_topic_name(name, Kind::from(operation).name());
        self.renamed(Some(name), &wanted).is_some()
    }

    fn renamed(&self, table: Option<&TableName>, wanted: &str) -> Option<String> {
        let legal = legal_topic_name(wanted);
        let table = table.map(|name| self.logical.name(name));
        (self.renaming.as_ref())
            .map_or(Some(legal.clone()), |rename| rename(table.as_ref(), &legal))
    }

    /// `owner` is the table whose rules give the topic its options.
    pub fn renamed_topic(
        &self,
        owner: Option<&TableName>,
        wanted: &str,
        renamed: &str,
    ) -> Result<Arc<Topic>> {
        let topic = |name| match owner {
            Some(owner) => self.topic_with(name, &self.topic_options(owner, name)),
            None => self.topic_with(name, &self.settings.topic_options),
        };
        // Only the name that was wanted shows a collision.
        if renamed == wanted || renamed == legal_topic_name(wanted) {
            return topic(wanted);
        }
        if !self.settings.tolerates_collisions {
            self.topics.note_renaming(wanted, renamed)?;
        }
        topic(renamed).map_err(|error| match error {
            RouteError::Collision {
                first,
                second,
                topic,
            } => RouteError::RenamedCollision {
                first,
                second,
                topic,
            },
            other => other,
        })
    }

    /// The partition of a table's or database's rows, where they all share one.
    pub fn statement_partition(&self, name: &TableName) -> Option<Partition> {
        let (by, columns) = self.partitioning(name)?;
        let by = match by {
            PartitionBy::Table if name.table.is_empty() => PartitionBy::Database,
            by => by,
        };
        match self.partitioner(by, name) {
            Partitioner::Constant(partition) if columns.is_empty() => Some(partition),
            _ => None,
        }
    }

    pub fn named_topic(&mut self, wanted: &str) -> Result<Arc<Topic>> {
        self.topic_with(wanted, &self.settings.topic_options)
    }

    fn topic_with(&self, wanted: &str, options: &TopicOptions) -> Result<Arc<Topic>> {
        let fixed = self.settings.partition;
        let topic = self.topics.get(wanted, options, |name| {
            let needed = (fixed > 0).then_some(fixed.saturating_add(1));
            self.canal.partition_count(name).or(needed)
        });
        match topic {
            Err(RouteError::Collision { topic: name, .. })
                if self.settings.tolerates_collisions =>
            {
                Ok(Arc::new(Topic {
                    name,
                    partitions: None,
                    max_record_bytes: None,
                    options: options.clone(),
                }))
            }
            topic => topic,
        }
    }

    /// Warnings about rules that do not fit these tables. `names` also has the tables whose definition is unknown.
    pub fn review(&self, tables: &[&Arc<Table>], names: &[&TableName]) -> Vec<Warning> {
        let review = |rule: &Rule| rule.review(tables, names);
        let mut warnings: Vec<_> = self.rules.iter().flat_map(review).collect();
        let logical = Vec::from_iter(names.iter().map(|name| self.logical.name(name)));
        for text in self.canal.unmatched(&Vec::from_iter(&logical)) {
            let text = format!("the Canal routing rule \"{text}\" matches no followed table");
            warnings.push(Concern::Routing.warning(text));
        }
        warnings
    }

    /// A topic gets its options from whichever table or database first has a record for it. So they should all agree.
    pub fn review_topic_options(&mut self, tables: &[&Arc<Table>]) -> Option<Warning> {
        let has_options = |rule: &Rule| rule.settings.topic_options != TopicOptions::default();
        self.rules.iter().find(|rule| has_options(rule))?;
        let mut uses: Vec<_> = tables
            .iter()
            .map(|it| (it.name.clone(), "insert"))
            .collect();
        for table in tables.iter().filter(|_| self.ddl_topic.is_none()) {
            let database = TableName::new(&table.name.database, "");
            if self.operations(&database).has(Kind::DatabaseDdl) {
                uses.push((database, "ddl"));
            }
        }
        uses.iter().find_map(|(name, kind)| {
            let topic = self.table_topic(name, kind).ok()?;
            (topic.options != self.topic_options(name, &topic.name)).then(|| {
                Concern::SharedTopic.warning(format!(
                    "the topic {} is shared, but not all of its records have the same topic_* settings; give the \
                     [[table]] rule a topic of its own, or put the settings above the first rule",
                    topic.name
                ))
            })
        })
    }

    /// What the rules hide of this table because of names that it or its columns had.
    pub fn remarks(&self, table: &Table) -> impl Iterator<Item = String> {
        self.rules.iter().flat_map(|rule| rule.remarks(table))
    }

    fn rules_for(&self, name: &TableName) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.matches(name))
    }

    fn settings_for(&self, name: &TableName) -> impl Iterator<Item = &TableRule> {
        self.rules_for(name).map(|rule| &rule.settings)
    }

    /// A rule may hide the primary key and name another. So its key follows too, if the table has those columns.
    fn chosen_key(&self, table: &Table) -> &[String] {
        let follows = |rule: &&Rule| {
            let mut key = rule.settings.key_columns.iter();
            key.all(|name| columns::find(table, name).is_some()) && rule.hides_in(table)
        };
        let rules = (self.rules_for(&table.name)).chain(self.rules.iter().filter(follows));
        let mut keys = rules.map(|rule| &*rule.settings.key_columns);
        keys.find(|key| !key.is_empty()).unwrap_or_default()
    }

    fn publish(
        &self,
        source: Option<&Arc<str>>,
        table: &Arc<Table>,
    ) -> Result<(Arc<Table>, Option<Vec<Source>>)> {
        let (published, mut sources) = self.hide(table)?;
        if let Some(column) = self.logical.shard_column(&table.name) {
            // A hidden column clashes too, because the published DDL has it.
            column.refuse_clash(table)?;
            let plain = || (0..table.columns.len()).map(Source::Plain).collect();
            let shard = Source::Shard(Shard::new(source, &table.name).to_string());
            sources.get_or_insert_with(plain).push(shard);
        }
        Ok((self.logical.definition(&published)?, sources))
    }

    fn hidings(&self, table: &Table) -> Vec<&Hiding> {
        let rules = self.rules.iter().filter(|rule| rule.hides_in(table));
        rules.map(|rule| &rule.hiding).collect()
    }

    /// The positions of the columns that are neither dropped nor masked.
    pub(super) fn plain_columns(&self, table: &Table) -> Vec<usize> {
        let all = sources(table, &self.hidings(table), None);
        let is_plain = |at: &usize| matches!(all[*at], Some(Source::Plain(_)));
        (0..all.len()).filter(is_plain).collect()
    }

    fn hide(&self, table: &Arc<Table>) -> Result<(Arc<Table>, Option<Vec<Source>>)> {
        let rules = self.hidings(table);
        let key = self.chosen_key(table);
        if rules.is_empty() && key.is_empty() {
            return Ok((table.clone(), None));
        }
        let (published, sources) = project(table, &rules, key, self.settings.mask_salt.as_ref())?;
        Ok((Arc::new(published), Some(sources)))
    }

    /// `None` where Canal's `partitionHash` decides.
    fn partitioning(&self, name: &TableName) -> Option<(PartitionBy, &[String])> {
        let mut rules = self.settings_for(name);
        match rules.find(|rule| rule.partition_by.is_some() || !rule.partition_columns.is_empty()) {
            Some(rule) => Some((
                rule.partition_by.unwrap_or(self.partition_by),
                &rule.partition_columns,
            )),
            None if self.canal.has_hashes() => None,
            None => Some((self.partition_by, &self.settings.partition_columns)),
        }
    }

    fn partitioner(&self, by: PartitionBy, name: &TableName) -> Partitioner {
        let (hash, name) = (self.settings.partition_hash, self.logical.name(name));
        let hashed =
            |text: &str| Partitioner::Constant(Partition::Hashed(hash.of(text.as_bytes())));
        match by {
            PartitionBy::None => Partitioner::Constant(Partition::Fixed(self.settings.partition)),
            PartitionBy::Database => hashed(&name.database),
            PartitionBy::Table => hashed(&name.table),
            PartitionBy::PrimaryKey => Partitioner::PrimaryKey,
            PartitionBy::Transaction => Partitioner::Transaction,
            PartitionBy::Thread => Partitioner::Thread,
            PartitionBy::Random => Partitioner::Random,
        }
    }

    fn fill(&self, template: &Template, name: &TableName, kind: &str) -> String {
        let filled = template.fill(&self.logical.name(name), kind);
        filled.unwrap_or_else(|| self.pipeline.clone())
    }

    /// Canal's message with the original SQL has no database, so no `dynamicTopic` rule matches it.
    fn original_sql_topic(&mut self, name: &TableName) -> Result<Option<Arc<Topic>>> {
        let has_own_topic = || self.rules_for(name).any(|rule| rule.topic.is_some());
        if !self.separates_original_sql || !self.canal.has_topics() || has_own_topic() {
            return Ok(None);
        }
        self.table_topic(&TableName::new("", ""), "ddl").map(Some)
    }

    fn table_topics(&mut self, name: &TableName, types: [&str; 3]) -> Result<[Arc<Topic>; 3]> {
        let [first, second, third] = types.map(|kind| self.table_topic(name, kind));
        Ok([first?, second?, third?])
    }

    fn table_topic(&mut self, name: &TableName, kind: &str) -> Result<Arc<Topic>> {
        let wanted = self.table_topic_name(name, kind);
        let renamed = self.renamed(Some(name), &wanted);
        self.renamed_topic(Some(name), &wanted, renamed.as_ref().unwrap_or(&wanted))
    }

    /// CREATE DATABASE can be the first record in the topic of its tables. So a rule for all of them counts for it too.
    fn topic_options(&self, name: &TableName, topic: &str) -> TopicOptions {
        let is_of_tables = !name.table.is_empty() || topic != self.pipeline;
        let rules = self.rules.iter().filter(|rule| {
            is_of_tables
                && rule.settings.topic_options != TopicOptions::default()
                && self.logical.matches(&rule.pattern, name, false)
        });
        let all = rules.map(|rule| &rule.settings.topic_options);
        (all.chain([&self.settings.topic_options])).fold(TopicOptions::default(), TopicOptions::or)
    }
}
