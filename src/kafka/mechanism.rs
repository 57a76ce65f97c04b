//! Checks the SASL mechanism against what this build and these settings can do.

use std::collections::BTreeMap;

const KEYS: [&str; 2] = ["sasl.mechanism", "sasl.mechanisms"];
const PROTOCOL: &str = "security.protocol";

/// With a token, also fills in the properties that it needs.
pub fn complete(properties: &mut BTreeMap<String, String>, has_token: bool) -> Result<(), String> {
    for key in KEYS {
        // librdkafka knows the mechanisms only in capitals.
        if let Some(name) = properties.get_mut(key) {
            *name = name.to_ascii_uppercase().replace('_', "-");
        }
    }
    let chosen = KEYS
        .iter()
        .find_map(|key| Some((*key, properties.get(*key)?.as_str())));
    let is_unsecured = properties.contains_key("enable.sasl.oauthbearer.unsecure.jwt");
    match (chosen, has_token) {
        (Some((_, "OAUTHBEARER")), true) => {}
        (Some((key, _)), true) => {
            return Err(format!(
                "kafka_token_command logs in with OAUTHBEARER; remove {key}"
            ));
        }
        (None, true) => _ = properties.insert(KEYS[0].into(), "OAUTHBEARER".into()),
        (Some((_, "OAUTHBEARER")), false) if !is_unsecured => {
            return Err(
                "OAUTHBEARER needs a token; set kafka_token_command to a program that prints one"
                    .into(),
            );
        }
        (Some((_, "GSSAPI")), false) if !cfg!(feature = "kerberos") => {
            return Err(
                "this build has no Kerberos (GSSAPI); build towpath with --features kerberos"
                    .into(),
            );
        }
        (_, false) => return Ok(()),
    }
    let protocol = properties
        .entry(PROTOCOL.into())
        .or_insert("SASL_SSL".into());
    match protocol.to_ascii_uppercase().starts_with("SASL_") {
        true => Ok(()),
        false => Err(format!(
            "kafka_token_command needs SASL; remove {PROTOCOL}, which is then SASL_SSL"
        )),
    }
}
