//! Builds a login. The source and the sink each have their own set of keys for it.

use std::path::PathBuf;

use super::error::{ConfigError, Result};
use super::keys;
use super::setting::{Key, List, Optional};
use super::values::Values;
use crate::mysql::{
    Credentials, Password, PasswordSource, Secret, SourceUrl, Tls, TlsFiles, TlsMode,
};

pub struct Login {
    url: Key,
    password: Optional<String>,
    password_file: Optional<PathBuf>,
    password_command: List<String>,
    tls: Optional<TlsMode>,
    tls_ca: Optional<PathBuf>,
    tls_cert: Optional<PathBuf>,
    tls_key: Optional<PathBuf>,
}

pub const SOURCE: Login = Login {
    url: keys::SOURCE.key,
    password: keys::SOURCE_PASSWORD,
    password_file: keys::SOURCE_PASSWORD_FILE,
    password_command: keys::SOURCE_PASSWORD_COMMAND,
    tls: keys::SOURCE_TLS,
    tls_ca: keys::SOURCE_TLS_CA,
    tls_cert: keys::SOURCE_TLS_CERT,
    tls_key: keys::SOURCE_TLS_KEY,
};

pub const SINK: Login = Login {
    url: keys::SINK.key,
    password: keys::SINK_PASSWORD,
    password_file: keys::SINK_PASSWORD_FILE,
    password_command: keys::SINK_PASSWORD_COMMAND,
    tls: keys::SINK_TLS,
    tls_ca: keys::SINK_TLS_CA,
    tls_cert: keys::SINK_TLS_CERT,
    tls_key: keys::SINK_TLS_KEY,
};

impl Login {
    pub fn credentials(&self, values: &Values, url: &SourceUrl) -> Result<Credentials> {
        // The command wins, unless a password has a higher precedence.
        let in_url = url.password.as_ref().map(|_| &self.url);
        let others = [&self.password.key, &self.password_file.key]
            .into_iter()
            .chain(in_url);
        let highest = others.filter_map(|key| values.precedence(key)).max();
        let password = match values.command(&self.password_command)? {
            Some(command) if values.precedence(&self.password_command) >= highest => {
                PasswordSource::Command(command)
            }
            _ => PasswordSource::Given(
                self.password(values, url.password.as_ref())?
                    .unwrap_or_default(),
            ),
        };
        Ok(Credentials {
            user: url.user.clone(),
            password,
            tls: self.tls(values)?,
        })
    }

    pub fn password(&self, values: &Values, in_url: Option<&Secret>) -> Result<Option<Password>> {
        // A password in the URL is used only if its precedence is higher than that of the other two ways.
        let of_url = in_url.and(values.precedence(&self.url));
        let password = values.secret(&self.password, &self.password_file, of_url)?;
        let password = password.map(|text| Secret(text.into())).or(in_url.cloned());
        let file = values.secret_file(&self.password, &self.password_file, of_url)?;
        Ok(password.map(|secret| Password::new(secret, file)))
    }

    /// The first setting that would make a user expect an encrypted connection.
    pub fn asks_for_tls(&self, values: &Values) -> Result<Option<&Key>> {
        let mode = values
            .get(&self.tls)?
            .filter(|mode| *mode != TlsMode::Disabled);
        let files = [&self.tls_ca, &self.tls_cert, &self.tls_key];
        let file = files.into_iter().find(|it| values.text(it).is_some());
        Ok(mode.map(|_| &self.tls.key).or(file.map(|it| &it.key)))
    }

    fn tls(&self, values: &Values) -> Result<Tls> {
        let side = self.url.name();
        let (certificate, key) = (values.get(&self.tls_cert)?, values.get(&self.tls_key)?);
        if certificate.is_some() != key.is_some() {
            let why = format!("{side}_tls_cert and {side}_tls_key go together; set both");
            return Err(ConfigError::mismatch(why));
        }
        let files = TlsFiles {
            ca: values.get(&self.tls_ca)?,
            certificate_and_key: certificate.zip(key),
        };
        let default = match (&files.ca, &files.certificate_and_key) {
            (Some(_), _) => TlsMode::VerifyCa,
            (None, Some(_)) => TlsMode::Required,
            (None, None) => TlsMode::Preferred,
        };
        Tls::new(values.get(&self.tls)?.unwrap_or(default), &files).map_err(|why| {
            let why = why.replace("source_", &format!("{side}_"));
            ConfigError::invalid(format!("TLS for the {side}: {why}"))
        })
    }
}
