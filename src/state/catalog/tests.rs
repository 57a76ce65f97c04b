use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::StoredCatalog;
use super::stored::LARGEST_DOCUMENT;
use crate::source::testing::progress_at;
use crate::state::encoding::{Chunk, FormatError, Stored, chunk_id, damaged, split};
use crate::state::records::{Contents, Loader};
use crate::state::{Checkpoint, Progress, StateDirectory};
use towpath_core::model::{Cursor, ServerVersion, TableName};
use towpath_core::schema::{Catalog, Parsed, Session, parse};

fn progress() -> Progress {
    progress_at(Cursor::at("log.1:4".parse().unwrap()))
}

fn run(catalog: &mut Arc<Catalog>, sql: &str) {
    let session = Session {
        server_collation: Some(8),
        ..Session::new(ServerVersion::parse("8.4.2"))
    };
    let Parsed::Ddl(ddl) = parse(sql.as_bytes(), &session) else {
        panic!("{sql} is no DDL");
    };
    Arc::make_mut(catalog).apply(&ddl);
}

/// The databases `d0` and on, each with the tables `t0` to `t99`.
fn catalog_of(databases: usize, lower_case_table_names: u8) -> Arc<Catalog> {
    let mut catalog = Arc::new(Catalog::new(lower_case_table_names));
    let columns = (0..30).map(|n| format!(", c{:x} CHAR({n})", crc32fast::hash(&[n])));
    let model = format!("(id INT PRIMARY KEY {})", String::from_iter(columns));
    for database in 0..databases {
        run(&mut catalog, &format!("CREATE DATABASE d{database}"));
        run(
            &mut catalog,
            &format!("CREATE TABLE d{database}.t0 {model}"),
        );
        for table in 1..100 {
            let sql = format!("CREATE TABLE d{database}.t{table} LIKE d{database}.t0");
            run(&mut catalog, &sql);
        }
    }
    catalog
}

#[derive(Default)]
struct Store {
    chunks: BTreeMap<String, Vec<u8>>,
    stored: StoredCatalog,
}

/// What one save has cost.
#[derive(Debug)]
struct Work {
    encoded_bytes: usize,
    written_chunks: usize,
    checkpoint_bytes: usize,
}

impl Store {
    fn save(&mut self, catalog: &Arc<Catalog>) -> Work {
        let before = self.chunks.len();
        let mut write = |chunk: Chunk| {
            assert!(chunk.bytes.len() <= 768 << 10);
            assert!(self.chunks.insert(chunk.id, chunk.bytes).is_none());
            Ok(())
        };
        let (later, encoded_bytes) = self.stored.encode(catalog, &mut write).unwrap();
        let written_chunks = self.chunks.len() - before;
        for id in self.stored.unused_by(&later) {
            self.chunks.remove(id).unwrap();
        }
        self.stored = later;
        Work {
            encoded_bytes,
            written_chunks,
            checkpoint_bytes: self.checkpoint().len(),
        }
    }

    fn checkpoint(&self) -> Vec<u8> {
        self.stored.with(&progress()).encode().unwrap()
    }

    fn read(&self, stored: Stored) -> Result<(Checkpoint, StoredCatalog), FormatError> {
        let fetch = |id: &str| self.chunks.get(id).cloned().ok_or(damaged("missing"));
        StoredCatalog::read(stored, fetch)
    }

    fn restart(&mut self) -> Arc<Catalog> {
        let checkpoint;
        (checkpoint, self.stored) =
            (self.read(Stored::decode(&self.checkpoint()).unwrap())).unwrap();
        assert!(self.stored.chunk_ids().eq(self.chunks.keys()), "a leftover");
        checkpoint.catalog
    }
}

fn random_ddl(random: &mut fastrand::Rng) -> String {
    let mut name = || {
        let letter = random.choice(["t", "t", "T", "a"]).unwrap();
        (random.u8(..4), format!("{letter}{}", random.u8(..100)))
    };
    let [(database, table), (other_database, other)] = [name(), name()];
    let (one, other) = (
        format!("d{database}.{table}"),
        format!("d{other_database}.{other}"),
    );
    match random.u8(..60) {
        0 => format!("DROP DATABASE d{database}"),
        1..5 => format!("CREATE DATABASE IF NOT EXISTS d{database} CHARSET utf8mb4"),
        5..7 => format!("ALTER DATABASE d{database} CHARSET ascii"),
        7..15 => format!("CREATE TABLE {one} (id INT, b TEXT, FOREIGN KEY (id) REFERENCES p (id))"),
        15..25 => format!("CREATE TABLE {one} LIKE {other}"),
        25..33 => format!("ALTER TABLE {one} ADD n{} INT", random.u32(..)),
        33..38 => format!("ALTER TABLE {one} RENAME COLUMN id TO renamed"),
        38..48 => format!("RENAME TABLE {one} TO {other}"),
        48..52 => format!("CREATE TABLE d{database}._{table}_gho LIKE {one}"),
        _ => format!("DROP TABLE {one}"),
    }
}

#[test]
fn after_random_ddl_the_chunks_give_the_same_catalog_as_the_whole_document() {
    let mut levels = Vec::new();
    for seed in 0..6 {
        let (mut random, mut store) = (fastrand::Rng::with_seed(seed), Store::default());
        let mut sources = BTreeMap::<Arc<str>, _>::new();
        for round in 0..12 {
            let is_merged = seed >= 3;
            let name = if is_merged { random.u8(..3) } else { 0 }.to_string();
            let new = || catalog_of(1 + seed as usize % 3, seed as u8 % 3);
            let own = sources.entry(name.as_str().into()).or_insert_with(new);
            for _ in 0..random.usize(..16) {
                run(own, &random_ddl(&mut random));
            }
            if random.u8(..15) == 0 {
                Arc::make_mut(own).mark_unknown(&TableName::new("", ""), "a test says so");
            }
            let mut whole = own.clone();
            if is_merged {
                sources.retain(|_, _| random.u8(..15) > 0);
                whole = Catalog::merged(sources.clone()).into();
            }
            store.save(&whole);
            levels.push(store.stored.with(&progress()).catalog_levels);
            // Most saves go on from what was written, and the others from what was read.
            let written = store.stored.clone();
            let read = store.restart();
            assert!(read == whole, "seed {seed}, round {round}");
            if round == 11 {
                let document = serde_json::to_vec(&whole).unwrap();
                assert!(
                    serde_json::to_vec(&read).unwrap() == document,
                    "seed {seed}"
                );
                assert!(serde_json::from_slice::<Arc<Catalog>>(&document).unwrap() == read);
            }
            if random.u8(..4) > 0 {
                store.stored = written;
            }
        }
    }
    assert!(levels.contains(&0) && levels.contains(&2), "{levels:?}");
}

#[test]
fn the_work_for_one_statement_does_not_grow_with_the_tables() {
    for (databases, is_merged) in [(5, false), (50, true)] {
        let (mut own, mut store) = (catalog_of(databases, 0), Store::default());
        let whole = |own: &Arc<Catalog>| match is_merged {
            true => Catalog::merged([("a".into(), own.clone())]).into(),
            false => own.clone(),
        };
        let first = store.save(&whole(&own));
        assert!(first.encoded_bytes > databases * 50_000, "{first:?}");
        store.restart();
        for (sql, most_leaves) in [
            ("ALTER TABLE d3.t7 ADD n INT", 1),
            ("CREATE TABLE d3.new (id INT)", 1),
            ("TRUNCATE d3.new", 0),
            // Two tables, their lineages, and the retired one.
            ("RENAME TABLE d3.t7 TO d1.moved", 5),
            ("DROP TABLE d1.moved", 3),
        ] {
            run(&mut own, sql);
            let work = store.save(&whole(&own));
            assert!(
                work.encoded_bytes <= most_leaves * 70_000
                    && work.written_chunks <= most_leaves * 4
                    && work.checkpoint_bytes < 1000,
                "{sql} with {databases} databases: {work:?}"
            );
        }
        assert!(store.restart() == whole(&own));
        // Whole branches go, and then the tree gives way to a document.
        for database in (0..databases).rev() {
            run(&mut own, &format!("DROP DATABASE d{database}"));
            if database % 40 == 0 {
                store.save(&whole(&own));
                assert!(store.restart() == whole(&own));
            }
        }
        assert_eq!(store.stored.with(&progress()).catalog_levels, 0);
    }
}

#[test]
fn records_that_are_larger_than_a_chunk_can_share_chunks() {
    let (mut catalog, mut store) = (catalog_of(2, 0), Store::default());
    let mut random = fastrand::Rng::with_seed(1);
    let mut label = || String::from_iter((0..200).map(|_| random.alphanumeric()));
    let labels = Vec::from_iter((0..6000).map(|_| label())).join("','");
    run(
        &mut catalog,
        &format!("CREATE TABLE d0.huge (e ENUM('{labels}'))"),
    );
    assert!(store.save(&catalog).encoded_bytes > 1 << 20);
    run(&mut catalog, "CREATE TABLE d1.huge LIKE d0.huge");
    let bytes = |store: &Store| store.chunks.values().map(Vec::len).sum::<usize>();
    let one = bytes(&store);
    store.save(&catalog);
    assert!(bytes(&store) < one + (1 << 20), "they share no chunk");
    run(&mut catalog, "DROP TABLE d0.huge");
    store.save(&catalog);
    assert!(store.restart() == catalog);
}

#[test]
fn a_large_document_of_an_earlier_release_opens_and_becomes_a_tree() {
    let (catalog, mut store) = (catalog_of(3, 0), Store::default());
    assert!(catalog.size() > LARGEST_DOCUMENT);
    let chunks = split(&serde_json::to_vec(&catalog).unwrap());
    let stored = Stored {
        progress: progress(),
        catalog: chunks.iter().map(|it| it.id.clone()).collect(),
        catalog_levels: 0,
    };
    assert!(chunks.len() > 1);
    (store.chunks).extend(chunks.into_iter().map(|it| (it.id, it.bytes)));
    let checkpoint;
    (checkpoint, store.stored) = store.read(stored).unwrap();
    store.save(&checkpoint.catalog);
    assert_eq!(store.stored.with(&progress()).catalog_levels, 2);
    assert!(store.restart() == catalog);
}

#[test]
fn a_damaged_tree_is_refused() {
    let mut store = Store::default();
    store.save(&catalog_of(3, 0));
    let whole = store.stored.with(&progress());
    let refusal = |store: &Store, stored| store.read(stored).err().unwrap().to_string();
    for (id, bytes) in store.chunks.clone() {
        store.chunks.get_mut(&id).unwrap().push(b' ');
        assert!(refusal(&store, whole.clone()).contains("does not match its hash"));
        store.chunks.remove(&id);
        assert!(refusal(&store, whole.clone()).contains("missing"));
        store.chunks.insert(id, bytes);
    }
    let root = &whole.catalog[0];
    for (text, phrase) in [
        (format!(r#"[["{root}"],["{root}"]]"#), "out of order"),
        (r#"[["../checkpoint.json"]]"#.into(), "malformed"),
        ("[]".into(), "empty"),
    ] {
        let id = chunk_id(text.as_bytes());
        store.chunks.insert(id.clone(), text.into());
        let stored = Stored {
            catalog: vec![id],
            catalog_levels: 3,
            ..whole.clone()
        };
        assert!(refusal(&store, stored).contains(phrase), "{phrase}");
    }
}

fn files(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = directory.join("catalog").read_dir().unwrap().flatten();
    let read = |it: std::fs::DirEntry| {
        let name = it.file_name().into_string().unwrap();
        (name, std::fs::read(it.path()).unwrap())
    };
    entries.map(read).collect()
}

#[test]
fn a_save_that_fails_before_its_checkpoint_leaves_the_earlier_state_and_later_no_leftovers() {
    let (path, mut catalog) = (tempfile::tempdir().unwrap(), catalog_of(3, 0));
    let (path, first) = (path.path(), catalog.clone());
    let mut directory = StateDirectory::lock(path).unwrap();
    let mut save = |catalog: &Arc<Catalog>| {
        let (progress, catalog) = (progress(), catalog.clone());
        directory.save(&Checkpoint { progress, catalog })
    };
    let saved = || StateDirectory::peek_catalog(path).unwrap().unwrap();
    save(&catalog).unwrap();
    let count = files(path).len();

    std::fs::create_dir(path.join("checkpoint.new")).unwrap();
    run(&mut catalog, "ALTER TABLE d1.t1 ADD n INT");
    assert!(save(&catalog).is_err() && files(path).len() > count);
    assert!(saved() == first);

    std::fs::remove_dir(path.join("checkpoint.new")).unwrap();
    for sql in ["ALTER TABLE d1.t1 ADD m INT", "ALTER TABLE d2.t1 ADD m INT"] {
        run(&mut catalog, sql);
        save(&catalog).unwrap();
        assert!(saved() == catalog);
        assert_eq!(files(path).len(), count);
    }
}

#[test]
fn the_records_of_a_topic_or_a_target_open_after_each_commit() {
    let (mut catalog, mut contents) = (catalog_of(3, 0), Contents::default());
    let (mut random, mut records) = (fastrand::Rng::with_seed(7), Vec::new());
    for _ in 0..10 {
        run(&mut catalog, &random_ddl(&mut random));
        let (progress, catalog) = (progress(), catalog.clone());
        let checkpoint = Checkpoint { progress, catalog };
        records.extend(contents.replace(&checkpoint).unwrap());
        let mut loader = Loader::default();
        for (key, value) in &records {
            loader.add(key.as_bytes(), value.as_deref());
        }
        contents = loader.finish().unwrap();
        assert!(contents.checkpoint.as_ref().unwrap().catalog == checkpoint.catalog);
    }
}
