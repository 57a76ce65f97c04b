//! Reads other tools' JSON.

use serde_json::Value;

/// Skips the lines that ZooKeeper's shell prints around a node's content.
pub fn parse(text: &str) -> Result<Value, String> {
    let is_noise = |line: &&str| !line.trim_start().starts_with('{');
    let noise = text.split_inclusive('\n').take_while(is_noise);
    let start: usize = noise.map(str::len).sum();
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
    let first = values.next().ok_or("it holds no JSON object")?;
    first.map_err(|error| format!("its JSON is broken ({error})"))
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}
