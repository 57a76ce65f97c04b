//! Version 3 as each store held it. `scripts/record-state-fixture` made all but ZooKeeper's. Never to be regenerated.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::StoredCatalog;
use crate::state::StateDirectory;
use crate::state::encoding::{FormatError, Stored, damaged};
use crate::state::records::Loader;
use towpath_core::model::TableName;
use towpath_core::schema::{Catalog, Lookup};

fn fixture(path: &str) -> PathBuf {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state-v3");
    fixtures.join(path)
}

#[track_caller]
fn assert_whole(catalog: &Catalog, further_tables: usize) {
    let table = |name: &str| catalog.known(&TableName::new("shop", name)).unwrap();
    assert_eq!(catalog.tables().count(), further_tables + 1);
    assert_eq!(table("t").column_names(), ["id", "saved_name"]);
    assert_eq!(table("t").lineage().columns[0].former.len(), 1);
    for number in 0..further_tables {
        let table = table(&format!("more{number}"));
        assert_eq!(table.primary_key(), [0]);
        assert_eq!(table.columns[1].name, format!("column{number}"));
        assert_eq!(table.columns[1].labels, ["a", "b"]);
    }
}

#[test]
fn version_3_opens_whole_in_a_directory_and_in_an_archive() {
    for path in ["directory/state", "archive/archive/towpath-checkpoint"] {
        let catalog = StateDirectory::peek_catalog(&fixture(path)).unwrap();
        assert_whole(&catalog.unwrap(), 200);
    }
}

#[test]
fn version_3_opens_whole_in_a_topic_and_on_a_target() {
    let (mut topic, mut target) = (Loader::default(), Loader::default());
    for key in ["catalog/137d0c19bf8da6fa451ff5bedeba0218", "checkpoint"] {
        let value = fs::read(fixture("topic-alone/topic").join(key)).unwrap();
        topic.add(key.as_bytes(), Some(&value));
    }
    let dump = fs::read_to_string(fixture("target/target.sql")).unwrap();
    let prefix = "INSERT INTO `pipeline_state` VALUES ('target','";
    for row in dump.lines().filter_map(|line| line.strip_prefix(prefix)) {
        let (item, value) = row.strip_suffix("');").unwrap().split_once("','").unwrap();
        // The dump has only escapes that JSON has too.
        let value: String = serde_json::from_str(&format!("\"{value}\"")).unwrap();
        target.add(item.as_bytes(), Some(value.as_bytes()));
    }
    for loader in [topic, target] {
        assert_whole(&loader.finish().unwrap().checkpoint.unwrap().catalog, 200);
    }
}

/// This one has two levels, an unknown table and a dropped one.
#[test]
fn version_3_opens_whole_in_zookeeper_and_a_newer_one_is_refused() {
    let head = fs::read(fixture("zookeeper/checkpoint")).unwrap();
    let mut checkpoint = serde_json::from_slice::<Value>(&head).unwrap()["checkpoint"].take();
    let stored = Stored::decode(checkpoint.to_string().as_bytes()).unwrap();
    let fetch = |id: &str| fs::read(fixture("zookeeper/chunks").join(id)).map_err(damaged);
    let catalog = StoredCatalog::read(stored, fetch).unwrap().0.catalog;
    assert_whole(&catalog, 400);
    let unseen = catalog.table(&TableName::new("shop", "unseen"));
    assert!(matches!(unseen, Lookup::Unknown(why) if why.contains("mysql.db")));
    let document = serde_json::to_value(&catalog).unwrap();
    assert_eq!(document["lineages"]["retired"][0][0]["table"], "gone");

    checkpoint["version"] = 5.into();
    let newer = Stored::decode(checkpoint.to_string().as_bytes());
    assert_eq!(newer, Err(FormatError::Newer { found: 5, known: 4 }));
}
