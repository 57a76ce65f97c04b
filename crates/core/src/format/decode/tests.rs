use bumpalo::Bump;
use jiff::tz::TimeZone;

use super::json::Json;
use super::*;
use crate::format::debezium::{BigintUnsignedMode, BinaryMode, DecimalMode, TemporalMode};
use crate::format::testing::{
    Step, column, inserts, order, orders, output_of, send, statement, table,
};
use crate::format::{FormatKind, Output};
use crate::large::LARGE_BYTES;
use crate::model::{Change, ColumnKind, Date, StatementKind, Time, Timestamp, Value};
use crate::route::PartitionBy;

fn each_format() -> impl Iterator<Item = Output> {
    FormatKind::ALL.iter().copied().map(output_of)
}

/// Hands each inserted cell to a function.
struct Cells<F>(F);

impl<F: FnMut(&Cell<'_>)> Listener for Cells<F> {
    fn table(&mut self, _: &str, _: &str) -> bool {
        true
    }

    fn row(&mut self, change: RowChange<'_>) {
        if let RowChange::Insert(image) = change {
            image.iter().for_each(|(_, cell)| self.0(cell));
        }
    }

    fn statement(&mut self, _: &str, _: &str) {}

    fn truncate(&mut self, _: &str, _: &str) {}
}

fn outputs() -> Vec<Output> {
    let mut outputs: Vec<_> = each_format().collect();
    for output in &mut outputs {
        output.time_zone = TimeZone::fixed(jiff::tz::offset(8));
        output.debezium.bigint_unsigned = BigintUnsignedMode::Precise;
    }
    for (decimal, binary) in [
        (DecimalMode::Double, BinaryMode::Hex),
        (DecimalMode::String, BinaryMode::Base64UrlSafe),
    ] {
        let mut output = outputs[0].clone();
        output.kind = FormatKind::DebeziumJson;
        (output.debezium.decimal, output.debezium.binary) = (decimal, binary);
        output.debezium.temporal = TemporalMode::Connect;
        outputs.push(output);
    }
    for &mode in &TemporalMode::ALL[2..] {
        let mut output = outputs[0].clone();
        (output.kind, output.debezium.temporal) = (FormatKind::DebeziumAvro, mode);
        outputs.push(output);
    }
    outputs
}

#[test]
fn every_type_of_key_reads_back_from_every_format() {
    use ColumnKind as Kind;
    let day = Date {
        year: 1969,
        month: 2,
        day: 28,
    };
    let clock = Time {
        negative: false,
        hours: 23,
        minutes: 5,
        seconds: 9,
        micros: 120_000,
    };
    let instant = Timestamp {
        seconds: 1_767_225_600,
        micros: 500_000,
    };
    let samples = [
        (Kind::BigInt, "bigint", Value::Int(i64::MIN)),
        (Kind::BigInt, "bigint unsigned", Value::UInt(u64::MAX)),
        (Kind::Decimal, "decimal(10,3)", Value::Decimal("-0.050")),
        (Kind::Decimal, "decimal(10,0)", Value::Decimal("12800000")),
        (Kind::Float, "float", Value::Float(0.1)),
        (Kind::Double, "double", Value::Double(-1e22)),
        (Kind::Bit, "bit(1)", Value::Bit(1)),
        (Kind::Bit, "bit(12)", Value::Bit(0x9fe)),
        (Kind::VarChar, "varchar(9)", Value::Text("\"\\\0é😀 ")),
        (
            Kind::VarBinary,
            "varbinary(9)",
            Value::Bytes(b"\0\xff\xfb\xfe\""),
        ),
        (Kind::Enum, "enum('a','b')", Value::Enum(2)),
        (Kind::Enum, "enum('a','b')", Value::Enum(0)),
        (Kind::Set, "set('a','b','c')", Value::Set(5)),
        (Kind::Set, "set('a','b','c')", Value::Set(0)),
        (Kind::Year, "year", Value::Year(2026)),
        (Kind::Date, "date", Value::Date(day)),
        (Kind::Time, "time(3)", Value::Time(clock)),
        (Kind::DateTime, "datetime(2)", Value::DateTime(day, clock)),
        (Kind::DateTime, "datetime(6)", Value::DateTime(day, clock)),
        (Kind::Timestamp, "timestamp(1)", Value::Timestamp(instant)),
    ];
    for output in outputs() {
        for (kind, declared, value) in samples {
            let table = table("shop.t", vec![column("k", kind, declared)], &["k"]);
            let (arena, mut values) = (Bump::new(), Vec::new());
            let mut cells = Cells(|cell: &Cell<'_>| {
                values.push(output.decoder().value(cell, &table.columns[0], &arena));
            });
            for sent in send(&output, &[Step::Rows(&table, &inserts(&[[value]]))]) {
                output.decoder().read(sent.bytes(), &mut cells).unwrap();
            }
            assert_eq!(values, [Some(value)], "{declared} in {:?}", output.kind);
        }
    }
}

/// The notes of each change, with the one before an update first.
struct Notes(Vec<Vec<u8>>);

impl Listener for Notes {
    fn table(&mut self, _: &str, _: &str) -> bool {
        true
    }

    fn row(&mut self, change: RowChange<'_>) {
        let images = match change {
            RowChange::Insert(image) | RowChange::Delete(image) => vec![image],
            RowChange::Update { before, after } => vec![before, after],
        };
        let notes = images.iter().flatten().filter(|(name, _)| name == "note");
        (self.0).extend(notes.map(|(_, cell)| cell.bytes().unwrap().to_vec()));
    }

    fn statement(&mut self, _: &str, _: &str) {}

    fn truncate(&mut self, _: &str, _: &str) {}
}

#[test]
fn huge_rows_among_small_ones_read_back_from_every_format() {
    let [old, new] = ["0123456", "abcdefg"].map(|it| it.repeat(LARGE_BYTES / 7 + 1));
    let (table, notes) = (orders(), ["small", &old, &old, &new, "last"]);
    let rows = notes.map(|note| order(1, "1.50", note));
    let update = [Change::Update {
        before: &rows[2],
        after: &rows[3],
    }];
    let (first, last) = (inserts(&rows[..2]), inserts(&rows[4..]));
    let steps = [&first[..], &update, &last].map(|changes| Step::Rows(&table, changes));
    // A huge row stays in the message of a small one, moves on to the next, or waits for its partition.
    let variants = [
        (usize::MAX / 2, None),
        (old.len(), None),
        (usize::MAX / 2, Some(PartitionBy::PrimaryKey)),
    ];
    for mut output in each_format() {
        let has_whole_transactions = output.kind == FormatKind::DrainerProto;
        for variant in variants {
            if has_whole_transactions && variant.1.is_some() {
                continue;
            }
            (output.max_record_bytes, output.routing.partition_by) = variant;
            let mut read = Notes(Vec::new());
            for sent in send(&output, &steps) {
                output.decoder().read(sent.bytes(), &mut read).unwrap();
            }
            let is_equal = read.0 == notes.map(str::as_bytes);
            assert!(is_equal, "{:?} with {variant:?}", output.kind);
        }
    }
}

#[test]
fn a_record_in_another_format_is_unreadable() {
    let rows = [order(1, "1.50", "a")];
    for output in each_format() {
        let sent = send(&output, &[Step::Rows(&orders(), &inserts(&rows))]);
        for other in each_format() {
            let kind = other.kind;
            let read = other
                .decoder()
                .read(sent[0].bytes(), &mut Cells(|_: &Cell<'_>| {}));
            assert_eq!(
                read.is_ok(),
                kind == output.kind,
                "{:?} as {kind:?}",
                output.kind
            );
        }
    }
}

#[test]
fn damaged_records_cause_no_panic() {
    let (mut dice, table) = (fastrand::Rng::with_seed(7), orders());
    let rows = [order(1, "1.50", "é\\")];
    for mut output in outputs() {
        output.debezium.value_schemas = false;
        let sent = send(&output, &[Step::Rows(&table, &inserts(&rows))]);
        let (arena, mut cells) = (Bump::new(), 0);
        let mut listener = Cells(|cell: &Cell<'_>| {
            cells += 1;
            for column in &table.columns {
                output.decoder().value(cell, column, &arena);
            }
        });
        for _ in 0..2000 {
            let mut bytes = sent[0].bytes().to_vec();
            let at = dice.usize(..bytes.len());
            match dice.u8(..3) {
                0 => bytes.truncate(at),
                1 => bytes[at] = dice.u8(..),
                _ => bytes.insert(at, *dice.choice(br#"\"{}[],:"#).unwrap()),
            }
            _ = output.decoder().read(&bytes, &mut listener);
        }
        assert!(cells > 0, "some damage leaves the row readable");
    }
}

#[test]
fn every_format_prints_as_lines_of_json() {
    let rows = [order(1, "1.50", "needle")];
    for output in each_format() {
        let sent = send(&output, &[Step::Rows(&orders(), &inserts(&rows))]);
        let (decoder, mut lines) = (output.decoder(), Vec::new());
        decoder
            .write_json_lines(sent[0].bytes(), &mut lines)
            .unwrap();
        let text = String::from_utf8(lines).unwrap();
        assert!(
            text.contains(r#""needle""#) && text.ends_with('\n'),
            "{text}"
        );
        for line in text.lines() {
            serde_json::from_str::<serde_json::Value>(line).unwrap();
        }
        assert!(decoder.write_json_lines(b"\xff", &mut Vec::new()).is_err());
    }
}

fn json_lines(kind: FormatKind, steps: &[Step<'_>]) -> String {
    let output = Output {
        kind,
        ..Output::default()
    };
    let mut lines = Vec::new();
    for sent in send(&output, steps) {
        let decoder = output.decoder();
        decoder.write_json_lines(sent.bytes(), &mut lines).unwrap();
    }
    String::from_utf8(lines).unwrap()
}

/// `inspect` prints this JSON, so its names and omissions are part of the interface.
#[test]
fn protobuf_records_print_as_the_released_json() {
    let columns = vec![
        column("id", ColumnKind::Int, "int"),
        column("u", ColumnKind::Int, "int unsigned"),
        column("d", ColumnKind::Double, "double"),
        column("b", ColumnKind::Blob, "blob"),
        column("t", ColumnKind::VarChar, "varchar(9)"),
    ];
    let table = table("shop.t", columns, &["id"]);
    let row = |text| {
        let bytes = Value::Bytes(b"\xff");
        [
            Value::Int(0),
            Value::UInt(2),
            Value::Double(0.5),
            bytes,
            text,
        ]
    };
    let (before, after) = (&row(Value::Null), &row(Value::Text("é")));
    let changes = [Change::Insert { after }, Change::Update { before, after }];
    let ddl = statement(StatementKind::CreateIndex, "CREATE INDEX i ON orders (id)");
    let printed = |kind| {
        json_lines(kind, &[Step::Rows(&table, &changes)])
            + &json_lines(kind, &[Step::Statement(&ddl)])
    };
    assert_eq!(
        printed(FormatKind::CanalProto),
        include_str!("canal_proto.jsonl")
    );
    assert_eq!(
        printed(FormatKind::DrainerProto),
        include_str!("drainer_proto.jsonl")
    );
}

#[test]
fn json_cells_keep_their_digits_and_may_nest_deeply() {
    let deep = "[".repeat(1_000_000) + &"]".repeat(1_000_000);
    let digits = "123456789012345678901234567890.10";
    let row =
        format!(r#"{{"data": {{"a\"b": {digits} , "deep":{deep},"huge":1e999,"text":"x\ny"}}}}"#);
    let [data] = Json::new(row.as_bytes()).unwrap().pick(["data"]).unwrap();
    let expected: Image<'_> = vec![
        ("a\"b".into(), Cell::Literal(digits.as_bytes().into())),
        ("deep".into(), Cell::Literal(deep.as_bytes().into())),
        ("huge".into(), Cell::Literal(b"1e999".into())),
        ("text".into(), Cell::Text(b"x\ny".into())),
    ];
    assert!(data.image().unwrap() == expected);
}
