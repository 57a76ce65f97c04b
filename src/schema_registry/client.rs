//! The registry's calls, and what their answers mean.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::http::{Answer, Http};
use crate::shell::shell_word;
use crate::wording::listed;
use towpath_core::format::RegistryError::{self, Rejected, Unusable};
use towpath_core::format::debezium::breaking_changes;
use towpath_core::format::{SchemaRegistry, SubjectSchema};

const MAX_CACHED_IDS: usize = 100_000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'_').remove(b'-');

type Result<T> = std::result::Result<T, RegistryError>;

pub struct RegistryClient {
    http: Http,
    registers: bool,
    normalizes: bool,
    /// By a digest of subject and schema.
    ids: Mutex<HashMap<[u8; 32], u32>>,
}

impl fmt::Debug for RegistryClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.http.urls(), self.normalizes).fmt(f)
    }
}

impl RegistryClient {
    pub fn new(http: Http, registers: bool, normalizes: bool) -> Self {
        Self {
            http,
            registers,
            normalizes,
            ids: Mutex::default(),
        }
    }

    fn ids(&self) -> MutexGuard<'_, HashMap<[u8; 32], u32>> {
        self.ids.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The subject stands between the two parts of the path.
    fn post(&self, (start, end): (&str, &str), schema: &SubjectSchema) -> Result<Answer> {
        let query = if self.normalizes {
            "?normalize=true"
        } else {
            ""
        };
        let path = format!("{start}/subjects/{}{end}{query}", encoded(schema));
        self.http
            .call(&path, Some(&json!({ "schema": schema.text })))
    }

    fn look_up(&self, schema: &SubjectSchema) -> Result<Option<u32>> {
        match self.post(("", ""), schema)? {
            answer if is_missing(&answer) && self.registers => Ok(None),
            answer if is_missing(&answer) => Err(Rejected(format!(
                "the schema registry does not have the schema under the subject {:?}; set \
                 schema_registry_register to true for one run, with an account that may write",
                schema.subject
            ))),
            answer => self.id_in(&answer, schema).map(Some),
        }
    }

    fn id_in(&self, answer: &Answer, schema: &SubjectSchema) -> Result<u32> {
        let id = answer.body["id"].as_u64().and_then(|id| id.try_into().ok());
        match answer.status {
            200..300 if let Some(id) = id => Ok(id),
            409 => Err(self.incompatible(schema)),
            413 | 422 => Err(Rejected(format!(
                "the schema registry refuses the schema for the subject {:?} ({}); if it names a namespace, set \
                 debezium_schema_names to avro; if the registry is read-only, set schema_registry_register to false",
                schema.subject,
                answer.describe()
            ))),
            _ => Err(self.unexpected(answer)),
        }
    }

    fn incompatible(&self, schema: &SubjectSchema) -> RegistryError {
        let path = format!("/subjects/{}/versions/latest", encoded(schema));
        let latest = self
            .http
            .call(&path, None)
            .map_or(Value::Null, |it| it.body);
        let changes = breaking_changes(latest["schema"].as_str().unwrap_or_default(), &schema.text);
        let why = match changes.is_empty() {
            true => "it differs from an earlier version".into(),
            false => listed(changes),
        };
        let config = shell_word(&format!("{}/config/{}", self.http.url(), encoded(schema)));
        Rejected(format!(
            "the schema registry finds the new schema incompatible with the subject {:?}, as {why}; once its consumers \
             can read the new schema, allow it and start again: \
             curl -X PUT -H Content-Type:application/json -d '{{\"compatibility\":\"NONE\"}}' {config}",
            schema.subject
        ))
    }

    fn unexpected(&self, answer: &Answer) -> RegistryError {
        Unusable(format!(
            "{} does not answer as a schema registry ({}); correct schema_registry, which for Apicurio ends in \
             /apis/ccompat/v7 or v6",
            self.http.url(),
            answer.describe()
        ))
    }
}

fn encoded(schema: &SubjectSchema) -> impl fmt::Display {
    utf8_percent_encode(&schema.subject, RESERVED)
}

/// A wrong path gets a 404 too, but without one of the codes for a subject, a version or a schema.
fn is_missing(answer: &Answer) -> bool {
    answer.status == 404 && matches!(answer.body["error_code"].as_u64(), Some(40401..=40403))
}

impl SchemaRegistry for RegistryClient {
    fn id(&self, schema: &SubjectSchema) -> Result<u32> {
        let digest = Sha256::new_with_prefix(&schema.subject).chain_update([0]);
        let digest = digest.chain_update(&schema.text).finalize().into();
        if let Some(id) = self.ids().get(&digest) {
            return Ok(*id);
        }
        // Some registries test even a known schema against the latest one, so a replay could not register it again.
        let id = match self.look_up(schema)? {
            Some(id) => id,
            None => self.id_in(&self.post(("", "/versions"), schema)?, schema)?,
        };
        let mut ids = self.ids();
        if ids.len() == MAX_CACHED_IDS {
            ids.clear();
        }
        ids.insert(digest, id);
        Ok(id)
    }

    fn trial(&self, schema: &SubjectSchema) -> Result<bool> {
        if self.look_up(schema)?.is_some() {
            return Ok(true);
        }
        let answer = self.post(("/compatibility", "/versions/latest"), schema)?;
        match answer.body["is_compatible"].as_bool() {
            Some(false) => Err(self.incompatible(schema)),
            Some(true) => Ok(false),
            None if is_missing(&answer) => Ok(false),
            None => self.id_in(&answer, schema).map(|_| false),
        }
    }

    fn schema(&self, id: u32) -> Result<Option<String>> {
        let answer = self.http.call(&format!("/schemas/ids/{id}"), None)?;
        match answer.body["schema"].as_str() {
            Some(text) => Ok(Some(text.into())),
            None if is_missing(&answer) => Ok(None),
            None => Err(self.unexpected(&answer)),
        }
    }
}
