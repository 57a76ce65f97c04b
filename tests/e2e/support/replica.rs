//! A second server that towpath applies to, compared with the first byte for byte.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Connection, Server, quote};

/// A table's columns, and its rows in sorted order.
type Contents = (Vec<Vec<String>>, Vec<Vec<Option<Vec<u8>>>>);

pub struct Comparison {
    source: Connection,
    target: Connection,
    is_alike: bool,
}

impl Comparison {
    pub fn new(source: &Server, target: &Server) -> Self {
        let open = |server: &Server| {
            let mut conn = server.conn();
            conn.sql("SET time_zone = '+00:00'");
            conn
        };
        Self {
            source: open(source),
            target: open(target),
            is_alike: source.flavor() == target.flavor(),
        }
    }

    /// Names the first table of the chosen databases that differs. `renamed` gives a database's name on the target.
    pub fn check(
        &mut self,
        wanted: fn(&str) -> bool,
        renamed: impl Fn(&str) -> String,
    ) -> Result<(), String> {
        let (ours, theirs, is_alike) = (&mut self.source, &mut self.target, self.is_alike);
        let mut expected = Vec::new();
        for database in ours
            .rows("SHOW DATABASES")
            .concat()
            .into_iter()
            .filter(|name| wanted(name))
        {
            let (named, found) = (tables(ours, &database), tables(theirs, &renamed(&database)));
            if found != named {
                return Err(format!(
                    "{database} has the tables {found:?}, not {named:?}"
                ));
            }
            expected.extend(
                named
                    .into_iter()
                    .flatten()
                    .map(|table| (database.clone(), table)),
            );
        }
        for (database, table) in expected {
            let expected = contents(ours, &database, &table, is_alike);
            let found = contents(theirs, &renamed(&database), &table, is_alike);
            if found.0 != expected.0 {
                return Err(format!(
                    "{database}.{table} is {:?}, not {:?}",
                    found.0, expected.0
                ));
            }
            if let Some(at) = (0..found.1.len().max(expected.1.len()))
                .find(|at| found.1.get(*at) != expected.1.get(*at))
            {
                let show = |rows: &[Vec<Option<Vec<u8>>>]| {
                    let values = rows.get(at).into_iter().flatten().map(|value| {
                        value
                            .as_ref()
                            .map(|it| format!("{:.200}", it.escape_ascii().to_string()))
                    });
                    format!("{:?} of {} rows", values.collect::<Vec<_>>(), rows.len())
                };
                return Err(format!(
                    "{database}.{table} has {}, not {}",
                    show(&found.1),
                    show(&expected.1)
                ));
            }
        }
        Ok(())
    }
}

#[track_caller]
pub fn assert_equal(source: &Server, target: &Server, wanted: fn(&str) -> bool) {
    if let Err(difference) = Comparison::new(source, target).check(wanted, str::to_owned) {
        panic!("{difference}");
    }
}

/// The sorted rows of each `DATABASE.TABLE`, with every value as escaped bytes.
pub type Tables = BTreeMap<String, Vec<Vec<String>>>;

pub fn read_tables(conn: &mut Connection, wanted: fn(&str) -> bool) -> Tables {
    let show = |value: Option<Vec<u8>>| match value {
        // Escaping is slow in a debug build.
        Some(bytes) if bytes.len() > 1 << 20 => format!("CRC {}", crc32fast::hash(&bytes)),
        Some(bytes) => format!("'{}'", bytes.escape_ascii()),
        None => "NULL".into(),
    };
    let mut all = Tables::new();
    for database in conn.rows("SHOW DATABASES").concat() {
        let names = wanted(&database).then(|| tables(conn, &database));
        for table in names.flatten().unwrap_or_default() {
            let rows = contents(conn, &database, &table, true).1.into_iter();
            let rows = rows.map(|row| row.into_iter().map(show).collect());
            all.insert(format!("{database}.{table}"), rows.collect());
        }
    }
    all
}

/// `None` if there is no such database.
fn tables(conn: &mut Connection, database: &str) -> Option<Vec<String>> {
    let sql = format!(
        "SHOW FULL TABLES FROM {} WHERE table_type <> 'VIEW'",
        quote(database)
    );
    let names = conn
        .try_bytes(&sql)
        .ok()?
        .into_iter()
        .filter_map(|row| row.into_iter().next()?);
    let mut names: Vec<_> = names
        .map(|name| String::from_utf8_lossy(&name).into_owned())
        .collect();
    names.sort();
    Some(names)
}

/// Servers of different kinds spell definitions and JSON differently, so there only names and values are compared.
fn contents(conn: &mut Connection, database: &str, table: &str, is_alike: bool) -> Contents {
    let table = format!("{}.{}", quote(database), quote(table));
    let mut columns = conn.rows(&format!("SHOW FULL COLUMNS FROM {table}"));
    let select = |column: &Vec<String>| match column[1].split(['(', ' ']).next().unwrap_or_default()
    {
        // Plain FLOAT prints six digits.
        "float" => format!("{} * 1e0", quote(&column[0])),
        "enum" | "set" => format!("{0}, CAST({0} AS UNSIGNED)", quote(&column[0])),
        _ => format!("CAST({} AS BINARY)", quote(&column[0])),
    };
    let list: Vec<_> = columns.iter().map(select).collect();
    let mut rows = conn.bytes(&format!("SELECT {} FROM {table}", list.join(", ")));
    if is_alike {
        // How a time is stored is the server's own setting.
        for column in &mut columns {
            column[1] = column[1].replace(" /* mariadb-5.3 */", "");
        }
        let mut indexes = BTreeMap::<_, Vec<_>>::new();
        for part in conn.rows(&format!("SHOW INDEX FROM {table}")) {
            indexes.entry(part[2].clone()).or_default().extend([
                part[2].clone(),
                part[1].clone(),
                part[4].clone(),
            ]);
        }
        columns.extend(indexes.into_values());
    } else {
        // An ENUM or SET is selected twice.
        let kinds = columns.iter().flat_map(|column| {
            let is_listed = ["enum(", "set("].iter().any(|it| column[1].starts_with(it));
            std::iter::repeat_n(column[1].as_str(), 1 + usize::from(is_listed))
        });
        for (at, _) in kinds
            .enumerate()
            .filter(|(_, kind)| ["json", "longtext"].contains(kind))
        {
            (rows.iter_mut().flat_map(|row| &mut row[at])).for_each(respell_json);
        }
        columns.iter_mut().for_each(|column| column.truncate(1));
    }
    rows.sort();
    (columns, rows)
}

/// MySQL 5.7 leaves U+001F unescaped, and prints a whole double as an integer.
fn respell_json(text: &mut Vec<u8>) {
    fn without_points(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(without_points),
            Value::Object(members) => members.values_mut().for_each(without_points),
            Value::Number(number) => {
                let whole =
                    (number.to_string().strip_suffix(".0")).and_then(|it| it.parse::<i64>().ok());
                *number = whole.map_or_else(|| number.clone(), Into::into);
            }
            _ => {}
        }
    }
    let escaped = String::from_utf8_lossy(text).replace('\x1f', r"\u001f");
    if let Ok(mut document) = serde_json::from_str(&escaped) {
        without_points(&mut document);
        *text = document.to_string().into();
    }
}
