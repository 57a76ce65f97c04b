//! The SELECT statements that read a table, and the key by which they find its rows.

use bumpalo::Bump;

use towpath_core::binlog::{DecodeError, Result, text_charset};
use towpath_core::copied::PackedRow;
use towpath_core::model::sql::{hex_literal, quote_name, quote_table, utf8_literal};
use towpath_core::model::{
    Column, ColumnKind, Date, Index, IndexKind, ServerVersion, Table, TableName, Time, Value,
};
use towpath_core::schema::SqlCondition;

/// Which rows to select. A key has the values of the `row_key` columns, in that order.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    /// In key order. The bounds come from `Chunk::bookmark`, and the index from `Method::Ranges`.
    Range {
        index: Option<&'a str>,
        after: Option<&'a PackedRow>,
        up_to: Option<&'a PackedRow>,
        limit: usize,
    },
    /// The row of such a range that follows its first `skip` rows.
    Nth {
        index: &'a str,
        after: Option<&'a PackedRow>,
        up_to: Option<&'a PackedRow>,
        skip: usize,
    },
    /// The row with the highest key.
    Last { index: Option<&'a str> },
    /// The rows with these keys. The server compares them, and most collations ignore case.
    Keys(&'a [PackedRow]),
    /// All rows, in any order. This is the only choice for a table without `Method::Ranges`.
    All,
}

/// The columns that identify a row: the primary key, or else a unique key without NULLs. Empty if there is neither.
pub fn row_key(table: &Table) -> Vec<usize> {
    let orders_rows = |position: &usize| {
        let column = &table.columns[*position];
        let is_large = matches!(
            column.kind,
            ColumnKind::Text | ColumnKind::Blob | ColumnKind::Json | ColumnKind::Geometry
        );
        !column.nullable && !is_large
    };
    let usable = |index: &Index| {
        let key = table.index_columns(index)?;
        (index.kind == IndexKind::Unique && key.iter().all(orders_rows)).then_some(key)
    };
    match table.primary_key() {
        none if none.is_empty() => table.indexes.iter().find_map(usable).unwrap_or(none),
        primary => primary,
    }
}

/// Describes everything that the sort order of the keys depends on.
pub fn describe_key(table: &Table) -> String {
    let describe = |position: usize| {
        let column = &table.columns[position];
        let collation = column.collation.as_ref().map_or("", |it| &it.name);
        let text = format!("{} {} {collation}", column.name, column.declared);
        text.trim_end().to_owned()
    };
    join(row_key(table).into_iter().map(describe), ", ")
}

/// Whether the server compares the column with a literal in the way that its index does.
pub(super) fn compares_exactly(column: &Column) -> bool {
    use ColumnKind::*;
    /// These differ in how they treat trailing spaces, or characters that they skip or reorder.
    const ODD_COLLATIONS: [&str; 3] = ["tis620_thai", "latin2_czech_cs", "cp1250_czech_cs"];
    let collation = column.collation.as_ref().map_or("", |it| &it.name);
    // For a search, the server rounds a literal to the column's scale. Beyond its precision, that changes the value.
    let has_digits = |most| column.scale.is_none() || column.length.is_some_and(|it| it <= most);
    match column.kind {
        // The server compares a SET as a double, or as a signed number.
        Set => column.labels.len() <= f64::MANTISSA_DIGITS as usize,
        Float => has_digits(7),
        Double => has_digits(15),
        // MariaDB's index pads a CHAR with spaces, even if its collation does not.
        Char if collation.contains("nopad") => false,
        Char | VarChar => !ODD_COLLATIONS.iter().any(|it| collation.starts_with(it)),
        Text | Blob | Json | Geometry | Vector => false,
        TinyInt | SmallInt | MediumInt | Int | BigInt | Decimal | Bit | Binary | VarBinary => true,
        Enum | Date | Time | DateTime | Timestamp | Year | Uuid | Inet4 | Inet6 => true,
    }
}

/// The query for a table's estimated number of rows, whether its engine has transactions, and the size of a row.
pub(super) fn estimate(name: &TableName) -> String {
    let transactions =
        "SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine";
    about(
        name,
        &format!("table_rows, ({transactions}), avg_row_length"),
    )
}

pub(super) fn engine(name: &TableName) -> String {
    about(name, "engine")
}

fn about(name: &TableName, columns: &str) -> String {
    let [database, table] = [&name.database, &name.table].map(|it| hex_literal(it.as_bytes()));
    format!(
        "SELECT {columns} FROM information_schema.tables t \
         WHERE table_schema = _utf8 {database} AND table_name = _utf8 {table}"
    )
}

/// The first finds a mistake in the text. The second also evaluates it, for one row.
pub(super) fn condition_trials(name: &TableName, condition: &SqlCondition) -> [String; 2] {
    let table = quote_table(name);
    [
        format!("SELECT 1 FROM {table} WHERE ({condition}) LIMIT 0"),
        format!("SELECT ({condition}) IS TRUE FROM {table} LIMIT 1"),
    ]
}

/// Asks how the server would find the rows that meet the condition and come after a key.
pub(super) fn explain(
    table: &Table,
    after: Option<&PackedRow>,
    condition: &SqlCondition,
) -> Result<String> {
    let (name, range) = (quote_table(&table.name), Key::of(table).range(after, None)?);
    Ok(format!(
        "EXPLAIN FORMAT=TRADITIONAL SELECT * FROM {name} WHERE {range} AND ({condition})"
    ))
}

pub(super) fn select(
    table: &Table,
    columns: &[Column],
    rows: Rows<'_>,
    condition: Option<&SqlCondition>,
    version: ServerVersion,
) -> Result<String> {
    let columns = columns.iter().map(|column| match column.kind {
        ColumnKind::Enum | ColumnKind::Set => {
            format!("CAST({} AS UNSIGNED)", quote_name(&column.name))
        }
        _ => quote_name(&column.name),
    });
    let has_cache = !version.is_mysql_since(80_000);
    let mut sql = format!(
        "SELECT {}{} FROM {}",
        if has_cache { "SQL_NO_CACHE " } else { "" },
        join(columns, ", "),
        quote_table(&table.name)
    );
    let index = match rows {
        Rows::Range { index, .. } | Rows::Last { index } => index,
        Rows::Nth { index, .. } => Some(index),
        Rows::Keys(_) => (!table.primary_key().is_empty()).then_some("PRIMARY"),
        Rows::All => None,
    };
    if let Some(index) = index {
        sql += &format!(" FORCE INDEX ({})", quote_name(index));
    }
    let key = Key::of(table);
    let only = condition.map_or(String::new(), |it| format!(" AND ({it})"));
    let in_order = |range: String| format!(" WHERE {range}{only} ORDER BY {}", key.order(""));
    let clauses = match rows {
        Rows::All => condition.map_or(String::new(), |it| format!(" WHERE ({it})")),
        _ if key.0.is_empty() => return Err(DecodeError::new("the table has no key")),
        Rows::Last { .. } => format!(" ORDER BY {} LIMIT 1", key.order(" DESC")),
        Rows::Keys(keys) => format!(" WHERE ({}){only}", key.among(keys)?),
        Rows::Range {
            after,
            up_to,
            limit,
            ..
        } => format!("{} LIMIT {limit}", in_order(key.range(after, up_to)?)),
        Rows::Nth {
            after, up_to, skip, ..
        } => format!("{} LIMIT {skip}, 1", in_order(key.range(after, up_to)?)),
    };
    Ok(sql + &clauses)
}

fn join(parts: impl Iterator<Item = String>, separator: &str) -> String {
    parts.collect::<Vec<_>>().join(separator)
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Above,
    AtOrBelow,
}

struct Key<'a>(Vec<&'a Column>);

impl<'t> Key<'t> {
    fn of(table: &'t Table) -> Self {
        Self(Vec::from_iter(
            row_key(table).into_iter().map(|at| &table.columns[at]),
        ))
    }

    fn order(&self, direction: &str) -> String {
        let parts = self.0.iter().map(|it| quote_name(&it.name) + direction);
        join(parts, ", ")
    }

    fn range(&self, after: Option<&PackedRow>, up_to: Option<&PackedRow>) -> Result<String> {
        Ok(format!(
            "({}) AND ({})",
            after.map_or(Ok("TRUE".into()), |after| self.beyond(after, Side::Above))?,
            up_to.map_or(Ok("TRUE".into()), |last| self.beyond(last, Side::AtOrBelow))?,
        ))
    }

    fn values<'a>(&self, key: &'a PackedRow, arena: &'a Bump) -> Result<&'a [Value<'a>]> {
        Some(key.values(arena)?)
            .filter(|values| values.len() == self.0.len())
            .ok_or_else(|| DecodeError::new("a key has the wrong number of columns"))
    }

    fn equalities(&self, values: &[Value<'_>]) -> Result<Vec<String>> {
        let pairs = self.0.iter().zip(values);
        let equal = |(column, value): (&&Column, _)| compare(column, "=", value);
        pairs.map(equal).collect()
    }

    fn among(&self, keys: &[PackedRow]) -> Result<String> {
        let arena = Bump::new();
        let mut choices = vec!["FALSE".to_owned()];
        for key in keys {
            choices.push(self.equalities(self.values(key, &arena)?)?.join(" AND "));
        }
        Ok(choices.join(" OR "))
    }

    /// Compares column by column, because no server uses an index range for `(a, b) > (1, 2)`.
    fn beyond(&self, bound: &PackedRow, side: Side) -> Result<String> {
        let arena = Bump::new();
        let values = self.values(bound, &arena)?;
        let equalities = self.equalities(values)?;
        let mut choices = Vec::new();
        for (part, (column, value)) in self.0.iter().zip(values).enumerate() {
            let operator = if side == Side::Above { ">" } else { "<" };
            let differs = compare(column, operator, value)?;
            choices.push([&equalities[..part], &[differs]].concat().join(" AND "));
        }
        if side == Side::AtOrBelow {
            choices.push(equalities.join(" AND "));
        }
        Ok(choices.join(" OR "))
    }
}

fn compare(column: &Column, operator: &str, value: &Value<'_>) -> Result<String> {
    /// An index can serve a list of ENUM members, but not an inequality. Longer lists cost more than they save.
    const MAX_LISTED_MEMBERS: usize = 256;
    let name = quote_name(&column.name);
    if let (Value::Enum(index), "<" | ">") = (value, operator)
        && column.labels.len() <= MAX_LISTED_MEMBERS
    {
        let members = match operator {
            "<" => 0..usize::from(*index),
            _ => usize::from(*index) + 1..column.labels.len() + 1,
        };
        return Ok(match join(members.map(|it| it.to_string()), ", ") {
            none if none.is_empty() => "FALSE".into(),
            members => format!("{name} IN ({members})"),
        });
    }
    // An expression keeps the server from using an index that would miss the row.
    let operand = match column.kind {
        _ if compares_exactly(column) => name,
        ColumnKind::Set => format!("CAST({name} AS UNSIGNED)"),
        ColumnKind::Float | ColumnKind::Double => format!("{name} * 1e0"),
        ColumnKind::Char => format!("CONCAT({name})"),
        _ => name,
    };
    Ok(format!("{operand} {operator} {}", literal(column, value)?))
}

/// Text is written as hexadecimal in the column's collation, so that the server can use the index.
fn literal(column: &Column, value: &Value<'_>) -> Result<String> {
    let text = text_charset(column).zip(column.collation.as_ref());
    let text = text.map(|(charset, collation)| (charset.name(), quote_name(&collation.name)));
    let is_number = |digits: &str| digits.bytes().all(|it| b"-.0123456789".contains(&it));
    Ok(match (*value, text) {
        (Value::Int(number), _) => number.to_string(),
        (Value::UInt(number) | Value::Bit(number) | Value::Set(number), _) => number.to_string(),
        (Value::Enum(number) | Value::Year(number), _) => number.to_string(),
        (Value::Float(number), _) if number.is_finite() => format!("{:e}", f64::from(number)),
        (Value::Double(number), _) if number.is_finite() => format!("{number:e}"),
        (Value::Decimal(digits), _) if is_number(digits) => digits.to_owned(),
        (Value::Date(day), _) => format!("'{}'", date(day)),
        (Value::Time(clock), _) => format!("'{}'", time(clock)),
        (Value::DateTime(day, clock), _) => format!("'{} {}'", date(day), time(clock)),
        (Value::Timestamp(at), _) if at.seconds == 0 && at.micros == 0 => {
            "'0000-00-00 00:00:00'".into()
        }
        (Value::Timestamp(at), _) => {
            let whole = jiff::Timestamp::from_second(at.seconds.into()).unwrap_or_default();
            format!("'{}.{:06}'", whole.strftime("%F %T"), at.micros)
        }
        (Value::Text(text), Some((charset, collation))) => {
            let text = utf8_literal(text);
            format!("CONVERT({text} USING {charset}) COLLATE {collation}")
        }
        (Value::Text(address), None) => utf8_literal(address),
        (Value::Bytes(stored), Some((charset, collation))) => {
            format!("_{charset} {} COLLATE {collation}", hex_literal(stored))
        }
        (Value::Bytes(bytes) | Value::Geometry(bytes), _) => {
            format!("_binary {}", hex_literal(bytes))
        }
        _ => {
            let cause = format!("a key has no usable value for column {:?}", column.name);
            return Err(DecodeError::new(cause));
        }
    })
}

fn date(Date { year, month, day }: Date) -> String {
    format!("{year:04}-{month:02}-{day:02}")
}

fn time(time: Time) -> String {
    let sign = if time.negative { "-" } else { "" };
    format!(
        "{sign}{:02}:{:02}:{:02}.{:06}",
        time.hours, time.minutes, time.seconds, time.micros
    )
}
