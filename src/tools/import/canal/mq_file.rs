//! Reads mq.yml of Canal 1.1.1, or kafka.yml of 1.1.0, as the properties that later releases have for the same things.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::tools::import::json::scalar;

pub const NAMES: [&str; 2] = ["mq.yml", "kafka.yml"];

/// Members without a value are left out, as they are to Java.
pub fn properties(
    file: &str,
    root: &Value,
    destination: &str,
) -> Result<BTreeMap<String, String>, String> {
    let is_ours = |it: &&Value| scalar(&it["canalDestination"]).as_deref() == Some(destination);
    let listed = root["canalDestinations"].as_array().into_iter().flatten();
    let own = (listed.clone().find(is_ours)).ok_or(format!(
        "canalDestinations has no entry for {destination}; add it"
    ))?;
    let mut found = BTreeMap::from([
        // Flat messages came with mq.yml.
        (
            "canal.mq.flatMessage".to_owned(),
            (file == NAMES[0]).to_string(),
        ),
        ("canal.mq.database.hash".into(), "false".into()),
    ]);
    let members = [root, own]
        .into_iter()
        .filter_map(Value::as_object)
        .flatten();
    for (name, value) in members.filter(|(_, value)| !value.is_null()) {
        let key = match name.as_str() {
            "canalDestinations" | "canalDestination" | "partitionHash" => continue,
            "filterTransactionEntry" => "canal.instance.filter.transaction.entry".into(),
            "topics" => {
                return Err("topics sends each change to several topics; keep one as topic, and import again for each other".into());
            }
            name => format!("canal.mq.{name}"),
        };
        found.insert(
            key,
            scalar(value).ok_or(format!("{name} must be a single value"))?,
        );
    }
    // Unlike in later releases, a fixed partition wins, and only flat messages are hashed.
    let is_flat = found["canal.mq.flatMessage"] != "false";
    if is_flat && own["partition"].is_null() && !own["partitionHash"].is_null() {
        let rules = hash_rules(&own["partitionHash"]);
        let rules = rules.ok_or("partitionHash takes lines such as shop.orders: id")?;
        found.insert("canal.mq.partitionHash".into(), rules);
    }
    Ok(found)
}

fn hash_rules(map: &Value) -> Option<String> {
    let rule = |(table, column): (&String, &Value)| Some(format!("{table}:{}", scalar(column)?));
    let rules: Option<Vec<_>> = map.as_object()?.iter().map(rule).collect();
    Some(rules?.join(","))
}
