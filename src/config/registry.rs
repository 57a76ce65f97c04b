//! Builds the client of the schema registry.

use std::path::PathBuf;
use std::sync::Arc;

use super::error::{ConfigError, Result};
use super::keys;
use super::setting::Optional;
use super::values::Values;
use crate::mysql::{Password, Secret, Tls, TlsFiles, TlsMode};
use crate::schema_registry::{Http, Login, RegistryClient, RegistryUrls};
use towpath_core::format::SchemaRegistry;

pub fn schema_registry(values: &Values) -> Result<Option<Arc<dyn SchemaRegistry>>> {
    let Some(urls) = values.get(&keys::SCHEMA_REGISTRY)? else {
        return Ok(None);
    };
    let tls = tls(values, &urls)?;
    Ok(Some(Arc::new(RegistryClient::new(
        Http::new(urls, login(values)?, tls),
        values.get(&keys::SCHEMA_REGISTRY_REGISTER)?,
        values.get(&keys::SCHEMA_REGISTRY_NORMALIZE)?,
    ))))
}

fn login(values: &Values) -> Result<Login> {
    let read = |direct: &Optional<String>, file: &Optional<PathBuf>| {
        let path = values.secret_file(direct, file, None)?;
        let text = values.secret(direct, file, None)?;
        Ok::<_, ConfigError>(text.map(|text| Password::new(Secret(text.into()), path)))
    };
    let password = read(
        &keys::SCHEMA_REGISTRY_PASSWORD,
        &keys::SCHEMA_REGISTRY_PASSWORD_FILE,
    )?;
    let token = read(
        &keys::SCHEMA_REGISTRY_TOKEN,
        &keys::SCHEMA_REGISTRY_TOKEN_FILE,
    )?;
    match (values.get(&keys::SCHEMA_REGISTRY_USER)?, password, token) {
        (None, None, None) => Ok(Login::None),
        (Some(user), Some(password), None) => Ok(Login::Basic(user, password)),
        (None, None, Some(token)) => Ok(Login::Bearer(token)),
        _ => Err(ConfigError::mismatch(
            "the schema registry's login is not clear; set both schema_registry_user and schema_registry_password, or \
             only schema_registry_token",
        )),
    }
}

fn tls(values: &Values, urls: &RegistryUrls) -> Result<Option<Tls>> {
    let refuse = |why: &str| Err(values.invalid(&keys::SCHEMA_REGISTRY, why));
    let ca = values.get(&keys::SCHEMA_REGISTRY_TLS_CA)?;
    let certificate = values.get(&keys::SCHEMA_REGISTRY_TLS_CERT)?;
    let key = values.get(&keys::SCHEMA_REGISTRY_TLS_KEY)?;
    let (encrypted, all) = urls.encrypted();
    if certificate.is_some() != key.is_some() {
        return refuse(
            "schema_registry_tls_cert and schema_registry_tls_key go together; set both",
        );
    }
    if encrypted < all && (ca.is_some() || key.is_some()) {
        return refuse("certificates are set, but http:// has no TLS; write https://");
    }
    let files = TlsFiles {
        ca,
        certificate_and_key: certificate.zip(key),
    };
    let tls = (encrypted > 0).then(|| Tls::new(TlsMode::VerifyIdentity, &files));
    (tls.transpose()).or_else(|why| refuse(&why.replace("source_", "schema_registry_")))
}
