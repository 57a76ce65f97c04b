use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::*;
use towpath_core::model::{Column, ColumnKind, Table, TableName};

/// Two values for each key.
type Model = BTreeMap<u8, [u8; 2]>;

fn plan() -> CopyPlan {
    let column = |name| Column::new(name, ColumnKind::TinyInt, "tinyint");
    let table = Table {
        name: TableName::new("d", "t"),
        columns: ["id", "a", "b"].map(column).into(),
        indexes: Vec::new(),
        collation: towpath_core::schema::charset::collation_by_name("binary").unwrap(),
        versioning: None,
        lineage: None,
    };
    CopyPlan::compile(&Arc::new(table), &[1; 3]).unwrap()
}

fn select(model: &Model) -> Piece {
    let mut piece = Piece::default();
    for (id, [a, b]) in model {
        piece.push(&[0, 0, *id, *a, *b]);
    }
    piece
}

fn row(id: u8, [a, b]: [u8; 2]) -> [Value<'static>; 3] {
    [id, a, b].map(|number| Value::Int(number.into()))
}

/// Makes one change, and returns the key whose row the log shows only in part, if any.
fn change(model: &mut Model, window: &mut Window, is_minimal: bool, rng: &mut Rng) -> Option<u8> {
    let (id, other) = (rng.u8(..8), rng.u8(..8));
    let Some(old) = model.remove(&id) else {
        let new = [rng.u8(..100), rng.u8(..100)];
        model.insert(id, new);
        let after = &row(id, new);
        window.record(Change::Insert { after }).unwrap();
        return None;
    };
    let (mut new, column) = (old, rng.usize(..2));
    new[column] = rng.u8(..100);
    let moves = rng.bool() && !model.contains_key(&other);
    let new_id = if moves { other } else { id };
    let (mut before, mut after) = (row(id, old), row(new_id, new));
    if is_minimal {
        before[1..].fill(Value::Absent);
        after[2 - column] = Value::Absent;
        after[0] = if moves { after[0] } else { Value::Absent };
    }
    let (before, after) = (&before, &after);
    if rng.u8(..4) == 0 {
        window.record(Change::Delete { before }).unwrap();
        return None;
    }
    model.insert(new_id, new);
    window.record(Change::Update { before, after }).unwrap();
    (is_minimal && new_id != id).then_some(new_id)
}

#[test]
fn a_chunk_read_anywhere_in_the_window_gives_the_rows_at_its_end() {
    let (plan, arena, mut rng) = (plan(), Bump::new(), Rng::with_seed(1));
    for round in 0..5000 {
        let (mut model, mut window) = (Model::new(), Window::new(vec![0]));
        for _ in 0..20 {
            change(&mut model, &mut Window::default(), false, &mut rng);
        }
        let (mut states, mut read_apart) = (vec![model.clone()], Vec::new());
        for _ in 0..rng.usize(..8) {
            read_apart.extend(change(&mut model, &mut window, round % 2 == 1, &mut rng));
            states.push(model.clone());
        }
        let seen = &states[rng.usize(..states.len())];
        let sent = window.reconcile(&plan, select(seen)).unwrap();
        let decode = |entry| plan.decode(entry, &arena).unwrap().row();
        let sent: Vec<_> = sent.entries().map(decode).collect();
        let current: Vec<_> = model.iter().map(|(id, rest)| row(*id, *rest)).collect();
        for row in &sent {
            assert!(current.iter().any(|it| it == row), "{row:?} is stale");
        }
        for (id, row) in model.keys().zip(&current) {
            let is_due = seen.contains_key(id) && !read_apart.contains(id);
            assert!(!is_due || sent.contains(&&row[..]), "{row:?} is missing");
        }
        // A table's first chunk and the count of its rows rely on these.
        if !window.has_arrivals() {
            assert_eq!(sent, current);
            assert_eq!(states[0].len(), sent.len() + window.deleted() as usize);
        }
    }
}

#[test]
fn a_repair_deletes_only_what_neither_the_table_nor_the_stream_has() {
    let (plan, arena, mut window) = (plan(), Bump::new(), Window::new(vec![0]));
    let after = &row(2, [0, 0]);
    window.record(Change::Insert { after }).unwrap();
    let wanted = [1, 2, 3, 3].map(|id| PackedRow::new(row(id, [7, 7])));
    let selected = [select(&Model::from([(1, [5, 5])]))];
    let rekeyed = window.deletes(&plan, &selected, &wanted, &[1]).unwrap();
    assert_eq!(rekeyed.rows, 2, "row 1 has another key in the topic");
    let deletes = window.deletes(&plan, &selected, &wanted, &[]).unwrap();
    let decode = |entry| plan.decode(entry, &arena).unwrap();
    let before = &row(3, [7, 7]);
    let deletes: Vec<_> = deletes.entries().map(decode).collect();
    assert_eq!(deletes, [Change::Delete { before }]);
}

#[test]
fn keys_that_decode_to_the_same_text_stay_apart() {
    const KEYS: [&[u8]; 2] = [b"\x87\x90", b"\x81\xe0"];
    let mut table = Table::clone(plan().table());
    table.columns[0] = Column::new("id", ColumnKind::VarChar, "varchar(9)");
    table.columns[0].collation = towpath_core::schema::charset::collation_by_name("cp932_bin");
    let plan = CopyPlan::compile(&Arc::new(table), &[253, 1, 1]).unwrap();
    let (mut selected, mut window) = (Piece::default(), Window::new(vec![0]));
    for key in KEYS {
        selected.push(&[&[0, 0, 2], key, &[0, 0]].concat());
    }
    let row = |key, a| [key, Value::Int(a), Value::Int(0)];
    let [changed, other] = KEYS.map(Value::Bytes);
    let (before, after) = (&row(changed, 0), &row(changed, 1));
    window.record(Change::Update { before, after }).unwrap();

    let (sent, arena) = (window.reconcile(&plan, selected).unwrap(), Bump::new());
    let decode = |plan: &CopyPlan| {
        let rows = sent
            .entries()
            .map(|it| plan.decode(it, &arena).unwrap().row());
        Vec::from_iter(rows)
    };
    assert_eq!(decode(&plan.as_stored()), [row(changed, 1), row(other, 0)]);
    let text = Value::Text("≒");
    assert_eq!(decode(&plan), [row(text, 1), row(text, 0)]);
    let wanted = [PackedRow::new(row(text, 0))];
    assert_eq!(window.deletes(&plan, &[], &wanted, &[]).unwrap().rows, 0);
}

#[test]
fn a_window_that_outgrows_its_budget_is_invalid() {
    let (mut window, text) = (Window::new(vec![0]), "x".repeat(1 << 20));
    let mut insert = |id| {
        let after = &[Value::Int(id), Value::Text(&text)];
        window.record(Change::Insert { after }).unwrap();
        window.is_invalid()
    };
    assert!(!(0..40).any(|_| insert(1)), "one key is held once");
    assert!((0..20).any(insert));
}

#[test]
fn windows_that_wait_give_way_to_the_one_in_turn() {
    let text = "x".repeat(1 << 20);
    let of_mib = |mib| {
        let mut window = Window::new(vec![0]);
        for id in 0..mib {
            let after = &[Value::Int(id), Value::Text(&text)];
            window.record(Change::Insert { after }).unwrap();
        }
        window
    };
    let mut ahead = [5, 5, 1, 0].map(of_mib);
    share_budget(Some(&of_mib(8)), ahead.iter_mut());
    assert_eq!(ahead.map(|it| it.is_invalid()), [false, true, false, false]);
}
