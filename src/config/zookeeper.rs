//! Builds the settings for ZooKeeper.

use std::net::IpAddr;

use super::error::{ConfigError, Result};
use super::keys;
use super::values::Values;
use crate::mysql::{Address, Secret};
use crate::zookeeper::{Advertise, ZooKeeperSettings};

/// `listens_on` is the sink's address, if clients connect to it.
pub fn settings(values: &Values, listens_on: Option<&Address>) -> Result<ZooKeeperSettings> {
    let ensemble = values.get(&keys::ZOOKEEPER)?;
    if ensemble.is_some() && values.text(&keys::NAME).is_none() {
        let why = "ZooKeeper needs --name, as instances with the same name are one pipeline and share its position";
        return Err(values.invalid(&keys::ZOOKEEPER, why));
    }
    Ok(ZooKeeperSettings {
        login: login(values)?,
        session_timeout: values.get(&keys::ZOOKEEPER_SESSION_TIMEOUT)?,
        advertise: advertise(values, listens_on.filter(|_| ensemble.is_some()))?,
        ensemble,
    })
}

fn login(values: &Values) -> Result<Option<Secret>> {
    let (direct, file) = (&keys::ZOOKEEPER_PASSWORD, &keys::ZOOKEEPER_PASSWORD_FILE);
    match (
        values.get(&keys::ZOOKEEPER_USER)?,
        values.secret(direct, file, None)?,
    ) {
        (Some(user), Some(password)) => Ok(Some(Secret(format!("{user}:{password}").into()))),
        (None, None) => Ok(None),
        _ => Err(ConfigError::mismatch(
            "zookeeper_user goes together with zookeeper_password or zookeeper_password_file; set both",
        )),
    }
}

fn advertise(values: &Values, listens_on: Option<&Address>) -> Result<Advertise> {
    let mut advertise = values.get(&keys::ADVERTISE)?.unwrap_or_default();
    let Some(Address { host, port }) = listens_on else {
        return Ok(advertise);
    };
    if advertise.port == 0 {
        advertise.port = *port;
    }
    if advertise.host.is_none() && !host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
        if host.contains(':') {
            let why = "Canal's clients cannot read an IPv6 address from ZooKeeper; give this machine's name with --advertise";
            return Err(values.invalid(&keys::SINK, why));
        }
        advertise.host = Some(host.clone());
    }
    Ok(advertise)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_advertised_address_is_completed_from_the_listening_one() {
        for (given, listening, wanted) in [
            ("", "10.0.0.7:11111", Some((Some("10.0.0.7"), 11111))),
            ("", "0.0.0.0:11111", Some((None, 11111))),
            ("", "[::]:11111", Some((None, 11111))),
            ("", "[::1]:11111", None),
            ("cdc", "[::1]:11111", Some((Some("cdc"), 11111))),
            ("cdc:80", "0.0.0.0:11111", Some((Some("cdc"), 80))),
        ] {
            let variables = [("TOWPATH_ADVERTISE".into(), given.into())];
            let values = Values::gather(None, variables.into_iter(), |_| None).unwrap();
            let found = advertise(&values, Some(&listening.parse().unwrap())).ok();
            let found = found.as_ref().map(|it| (it.host.as_deref(), it.port));
            assert_eq!(found, wanted, "{given} {listening}");
        }
    }
}
