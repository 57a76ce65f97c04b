//! Reads the triggers, views, routines and foreign keys by which a statement can change tables that it does not name.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::connection::{Row, field};
use super::privileges::Privileges;
use super::{Result, Server};
use towpath_core::model::TableName;
use towpath_core::model::sql::quote_table;
use towpath_core::schema::{Footprint, Session, Writes};

/// The default is what an account without privileges sees.
#[derive(Default)]
pub struct Objects {
    by_name: HashMap<TableName, Object>,
    privileges: Privileges,
    /// MariaDB's packages have routines that are not listed.
    has_packages: bool,
}

/// All that has one name, whatever its letter case. A footprint is `None` if the text could not be read.
#[derive(Default)]
pub struct Object {
    pub is_table: bool,
    /// Its engine writes to other tables, as MERGE does.
    pub forwards_writes: bool,
    pub triggers: Vec<Trigger>,
    /// The foreign keys that refer to it.
    pub children: Vec<ForeignKey>,
    pub views: Vec<Option<Footprint>>,
    pub routines: Vec<Option<Footprint>>,
}

pub struct Trigger {
    pub name: TableName,
    pub fires_on: Writes,
    pub footprint: Option<Footprint>,
}

pub struct ForeignKey {
    pub table: TableName,
    /// Each of its columns, with the column that it refers to.
    pub columns: Vec<(String, String)>,
    /// `None` if the account may not see its rules.
    pub cascades_on: Option<Writes>,
}

impl Objects {
    pub fn key(name: &TableName) -> TableName {
        TableName::new(name.database.to_lowercase(), name.table.to_lowercase())
    }

    pub fn get(&self, name: &TableName) -> Option<&Object> {
        self.by_name.get(&Self::key(name))
    }

    /// Whether every table, view, routine and foreign key is listed. The server hides the others without an error.
    pub fn is_complete(&self) -> bool {
        self.privileges.hold("SELECT", &TableName::new("", ""))
            && self.privileges.revoked_databases().next().is_none()
    }

    pub fn has_packages(&self) -> bool {
        self.has_packages
    }

    /// The servers allow no trigger in `mysql`.
    pub fn shows_triggers(&self, table: &TableName) -> bool {
        table.database == "mysql" || self.privileges.hold("TRIGGER", table)
    }

    fn entry(&mut self, name: &TableName) -> &mut Object {
        self.by_name.entry(Self::key(name)).or_default()
    }
}

impl Server {
    /// The result reflects all DDL that was logged before this call.
    pub async fn objects(&mut self) -> Result<Objects> {
        self.await_committing_ddl().await?;
        let mut objects = Objects {
            privileges: self.account().await?.privileges,
            ..Objects::default()
        };
        for [database, name, engine] in self
            .list("tables", "table_schema, table_name, engine")
            .await?
        {
            let object = objects.entry(&TableName::new(database, name));
            // A view has no engine.
            object.is_table |= !engine.is_empty();
            object.forwards_writes |=
                ["MRG_MYISAM", "FEDERATED", "SPIDER", "CONNECT"].contains(&&*engine.to_uppercase());
        }
        for [database, name, text] in self
            .list("views", "table_schema, table_name, view_definition")
            .await?
        {
            let name = TableName::new(database, name);
            let footprint = self.footprint(&name, &text, "");
            objects.entry(&name).views.push(footprint);
        }
        let columns = "routine_schema, routine_name, routine_type, routine_body";
        for [database, name, kind, language] in self.list("routines", columns).await? {
            let name = TableName::new(database, name);
            let footprint = match (&*kind, &*language) {
                ("FUNCTION" | "PROCEDURE", "SQL") => self.program(&kind, &name).await?,
                _ => None,
            };
            objects.has_packages |= kind.starts_with("PACKAGE");
            objects.entry(&name).routines.push(footprint);
        }
        let columns = "trigger_schema, trigger_name, event_object_table, event_manipulation";
        for [database, name, table, events] in self.list("triggers", columns).await? {
            let (name, table) = (
                TableName::new(&database, name),
                TableName::new(&database, table),
            );
            let letters: String = events
                .split(',')
                .filter_map(|it| it.chars().next())
                .collect();
            objects.entry(&table).triggers.push(Trigger {
                fires_on: Writes::of(&letters),
                footprint: self.program("TRIGGER", &name).await?,
                name,
            });
        }
        self.add_foreign_keys(&mut objects).await?;
        Ok(objects)
    }

    /// MariaDB shows the rules only to those who may write, but the keys to those who may read.
    async fn add_foreign_keys(&mut self, objects: &mut Objects) -> Result<()> {
        let columns = "constraint_schema, table_name, constraint_name, update_rule, delete_rule";
        let mut rules = HashMap::default();
        for [database, table, name, update, delete] in
            self.list("referential_constraints", columns).await?
        {
            let cascades = |rule: &str| !matches!(rule, "RESTRICT" | "NO ACTION");
            let writes = Writes {
                inserts: false,
                updates: cascades(&update),
                deletes: cascades(&delete),
            };
            rules.insert((TableName::new(database, table), name), writes);
        }
        let columns = "table_schema, table_name, constraint_name, column_name, \
                       referenced_table_schema, referenced_table_name, referenced_column_name";
        let mut keys: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for [
            database,
            table,
            name,
            column,
            parent_database,
            parent,
            referred,
        ] in self.list("key_column_usage", columns).await?
        {
            if !parent.is_empty() {
                let key = (TableName::new(database, table), name);
                let parent = TableName::new(parent_database, parent);
                keys.entry((key, parent))
                    .or_default()
                    .push((column, referred));
            }
        }
        for ((key, parent), columns) in keys {
            objects.entry(&parent).children.push(ForeignKey {
                cascades_on: rules.get(&key).copied(),
                table: key.0,
                columns,
            });
        }
        Ok(())
    }

    /// The first column is the database. NULL reads as empty text.
    async fn list<const N: usize>(
        &mut self,
        view: &str,
        columns: &str,
    ) -> Result<Vec<[String; N]>> {
        let database = columns.split(',').next().unwrap_or_default();
        let sql = format!(
            "SELECT {columns} FROM information_schema.{view} WHERE {database} NOT IN ('information_schema', 'performance_schema', 'sys')"
        );
        let texts = |row: &Row| std::array::from_fn(|at| field(row, at).unwrap_or_default());
        Ok(self.read_catalog(&sql).await?.iter().map(texts).collect())
    }

    /// `information_schema` has the text too, but MySQL drops the escapes of its strings there.
    async fn program(&mut self, kind: &str, name: &TableName) -> Result<Option<Footprint>> {
        let sql = format!("SHOW CREATE {kind} {}", quote_table(name));
        let row = self
            .connection
            .query_if_allowed(&sql)
            .await?
            .pop()
            .unwrap_or_default();
        let (sql_mode, text): (String, String) = (field(&row, 1)?, field(&row, 2)?);
        Ok(self.footprint(name, &text, &sql_mode))
    }

    fn footprint(&self, name: &TableName, text: &str, sql_mode: &str) -> Option<Footprint> {
        let has = |mode: &str| sql_mode.split(',').any(|it| it == mode);
        let session = Session {
            default_database: &name.database,
            sql_mode: u64::from(has("ANSI_QUOTES")) * Session::ANSI_QUOTES
                + u64::from(has("NO_BACKSLASH_ESCAPES")) * Session::NO_BACKSLASH_ESCAPES,
            ..Session::new(self.facts.version)
        };
        let mut footprint = Footprint::default();
        footprint.add(text.as_bytes(), &session);
        // In these modes of MariaDB, calls and names are written differently.
        let is_foreign = self.facts.version.is_mariadb() && (has("ORACLE") || has("MSSQL"));
        (!text.is_empty() && !footprint.is_partial && !is_foreign).then_some(footprint)
    }
}
