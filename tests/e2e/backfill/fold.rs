//! Folds the canal-json messages of one table by its column `id`, as a consumer would.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::support::Server;

type Row = Map<String, Value>;

#[derive(Default)]
pub struct Fold {
    /// `None` for a key whose row the stream has removed.
    rows: BTreeMap<i64, Option<Row>>,
    /// The first message that was at odds with those before it.
    contradiction: Option<String>,
}

fn id(row: &Row) -> i64 {
    let id = row["id"].as_str().and_then(|id| id.parse().ok());
    id.expect("a numeric id")
}

impl Fold {
    pub fn of<'a>(table: &str, messages: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut fold = Self::default();
        let messages = messages.into_iter();
        (messages.filter(|it| it["table"] == table)).for_each(|message| fold.add(message));
        fold
    }

    pub fn add(&mut self, message: &Value) {
        if message["type"] == "TRUNCATE" {
            self.rows.values_mut().for_each(|row| *row = None);
        }
        let rows = message["data"].as_array().into_iter().flatten();
        for (index, row) in rows.filter_map(Value::as_object).enumerate() {
            let mut before = row.clone();
            before.extend(
                message["old"][index]
                    .as_object()
                    .cloned()
                    .unwrap_or_default(),
            );
            let known = self.rows.insert(id(&before), None);
            // Tests insert with `v` above zero, so a row without it that follows its own delete is a stale copy.
            let is_sound = match (&known, message["type"].as_str()) {
                (None, _) => true,
                (Some(None), Some("INSERT")) => row["v"] != "0",
                (Some(None), _) => false,
                (Some(Some(known)), _) => (before.iter()).all(|(name, value)| {
                    value.is_null() || known.get(name).is_none_or(|it| it == value)
                }),
            };
            if !is_sound && self.contradiction.is_none() {
                let kind = &message["type"];
                self.contradiction = Some(format!("{kind} of {before:?} follows {known:?}"));
            }
            if message["type"] != "DELETE" {
                let mut after = known.flatten().unwrap_or_default();
                after.extend(row.clone());
                self.rows.insert(id(row), Some(after));
            }
        }
    }

    /// The end result equals these columns of a table in `b`. Nothing may write meanwhile.
    #[track_caller]
    pub fn assert_ends_as(&self, server: &Server, table: &str, columns: &[&str]) {
        let list = columns.join(", ");
        let selected = server.rows(&format!("USE b; SELECT {list} FROM {table} ORDER BY id"));
        let mut folded = self.rows.values().flatten().map(|row| {
            let text = |name: &&str| {
                row.get(*name)
                    .map_or("absent", |it| it.as_str().unwrap_or("NULL"))
            };
            columns.iter().map(text).map(str::to_owned).collect()
        });
        for row in selected {
            assert_eq!(folded.next(), Some(row), "the fold, and the table");
        }
        assert_eq!(folded.next(), None, "a row that the table lacks");
    }

    /// Also: every copied row was the row as it stood at its place in the stream.
    #[track_caller]
    pub fn assert_exact(&self, server: &Server, table: &str, columns: &[&str]) {
        assert_eq!(self.contradiction, None);
        self.assert_ends_as(server, table, columns);
    }

    /// Every row that was sent is exact, and none that meets the condition is missing.
    #[track_caller]
    pub fn assert_exact_where(&self, server: &Server, table: &str, condition: &str) {
        let sent = self.rows.keys().map(ToString::to_string);
        let sent = Vec::from_iter(sent).join(", ");
        let wanted = format!("(SELECT * FROM {table} WHERE {condition} OR id IN ({sent})) wanted");
        self.assert_exact(server, &wanted, COLUMNS);
    }
}

pub const COLUMNS: &[&str] = &["id", "v", "note"];
