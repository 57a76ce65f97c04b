//! Parses `mysql://USER[:PASSWORD]@HOST[:PORT]`. Errors never quote the input, which may contain a password.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

const DEFAULT_PORT: u16 = 3306;
const NO_OPTIONS: &str = "the URL takes no database or options; choose tables with include, and TLS with source_tls or sink_tls";

/// Bytes that must appear in no output.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(pub Vec<u8>);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(strip_mysql_scheme(text).unwrap_or(text), DEFAULT_PORT)
    }
}

impl Address {
    pub fn parse(text: &str, default_port: u16) -> Result<Self, &'static str> {
        if text.contains(['/', '@']) {
            return Err("write only HOST[:PORT], without a scheme, a login or a path");
        } else if text.contains(',') {
            return Err("give one HOST[:PORT]; other servers of the source go in standby");
        }
        let (host, port) = match text.strip_prefix('[') {
            Some(rest) => rest
                .split_once(']')
                .ok_or("an IPv6 host lacks its closing bracket")?,
            None if text.matches(':').count() > 1 => {
                return Err("write an IPv6 host in brackets, as [::1]:3306");
            }
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        let port = match port {
            "" => Some(default_port),
            _ => port
                .strip_prefix(':')
                .and_then(|digits| digits.parse().ok())
                .filter(|port| *port > 0),
        };
        let host = percent_decode_str(host).decode_utf8_lossy().into_owned();
        let is_allowed = |c: char| c.is_alphanumeric() || ".-_:%".contains(c);
        if host.is_empty() || !host.chars().all(is_allowed) {
            return Err("the host is missing or malformed; write HOST[:PORT]");
        }
        Ok(Self {
            host,
            port: port.ok_or("the port is not a number from 1 to 65535")?,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceUrl {
    pub user: String,
    pub password: Option<Secret>,
    pub address: Address,
}

impl FromStr for SourceUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const SHAPE: &str = "write mysql://USER[:PASSWORD]@HOST[:PORT]";
        const NO_USER: &str = "the URL names no user; write mysql://USER[:PASSWORD]@HOST[:PORT]";
        let rest = strip_mysql_scheme(text).ok_or(SHAPE)?;
        // A password may hold anything, also what looks like a URL or like JDBC's options.
        let after_login = rest.split_once('@').map_or(rest, |(_, after)| after);
        let starts_with_host = |text: &str| {
            let host = text.split_once('/').map_or(text, |(host, _)| host);
            !text.contains('@') && (!rest.contains('@') || host.parse::<Address>().is_ok())
        };
        if after_login.contains("mysql://") {
            return Err(
                "this is several URLs; give each server by itself, with --merge or --standby",
            );
        }
        let (account, address) = match rest.split_once('?') {
            Some((address, options)) if starts_with_host(address) && has_user(options) => {
                (account_in(options)?, address)
            }
            _ => {
                let (account, address) = rest.rsplit_once('@').ok_or(NO_USER)?;
                (account.into(), address)
            }
        };
        let address = address.strip_suffix('/').unwrap_or(address);
        if address.contains(['/', '?', '#']) {
            return Err(NO_OPTIONS);
        }
        let (user, password) = parse_account(&account)?;
        if user.is_empty() || user.contains('\0') {
            return Err(NO_USER);
        }
        Ok(Self {
            user,
            password,
            address: address.parse()?,
        })
    }
}

/// Ignores the scheme's letter case.
pub fn strip_scheme<'a>(url: &'a str, scheme: &str) -> Option<&'a str> {
    let (start, rest) = url.split_at_checked(scheme.len())?;
    start.eq_ignore_ascii_case(scheme).then_some(rest)
}

/// Also takes the schemes of JDBC, of Rails, and of SQLAlchemy, which adds `+DRIVER`.
pub fn strip_mysql_scheme(url: &str) -> Option<&str> {
    let (scheme, rest) = strip_scheme(url, "jdbc:")
        .unwrap_or(url)
        .split_once("://")?;
    let name = scheme.split('+').next()?.to_ascii_lowercase();
    matches!(name.as_str(), "mysql" | "mysql2" | "mariadb").then_some(rest)
}

fn has_user(options: &str) -> bool {
    options.split('&').any(|option| option.starts_with("user="))
}

/// Turns JDBC's `user=USER&password=PASSWORD` into `USER:PASSWORD`.
fn account_in(options: &str) -> Result<String, &'static str> {
    let (mut user, mut password) = (String::new(), String::new());
    for option in options.split('&') {
        match option.split_once('=') {
            Some(("user", text)) => user = text.replace(':', "%3A"),
            Some(("password", text)) => password = format!(":{text}"),
            _ => return Err(NO_OPTIONS),
        }
    }
    Ok(user + &password)
}

/// Decodes `USER[:PASSWORD]`.
pub fn parse_account(account: &str) -> Result<(String, Option<Secret>), &'static str> {
    let (user, password) = account
        .split_once(':')
        .map_or((account, None), |(user, password)| (user, Some(password)));
    let user = percent_decode_str(user).decode_utf8();
    let user = user.map_err(|_| "the user is not UTF-8")?.into_owned();
    let password = password.map(|text| Secret(percent_decode_str(text).collect()));
    Ok((user, password))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percent_encoding_and_ipv6() {
        let url: SourceUrl = "mysql://c%40dc:p%3A%2F@ss+@[::1]:3307/".parse().unwrap();
        assert_eq!(
            (url.user.as_str(), url.address.to_string().as_str()),
            ("c@dc", "[::1]:3307")
        );
        assert_eq!(url.password, Some(Secret(b"p:/@ss+".to_vec())));
        assert!(!format!("{url:?}").contains("ss+"));
    }

    #[test]
    fn the_urls_of_other_programs_mean_the_same() {
        let plain: SourceUrl = "mysql://u:p%40w@db:3307".parse().unwrap();
        for text in [
            "MySQL://u:p@w@db:3307",
            "mariadb://u:p@w@db:3307",
            "mysql+pymysql://u:p@w@db:3307",
            "jdbc:mysql://u:p@w@db:3307/",
            "jdbc:mariadb://db:3307/?password=p@w&user=u",
        ] {
            assert_eq!(text.parse().as_ref(), Ok(&plain), "{text}");
        }
        for (text, cause) in [
            ("jdbc:mysql://db:3306", "no user"),
            ("jdbc:mysql://db/?user=u&sslMode=REQUIRED", "source_tls"),
            ("jdbc:mysql://db/shop?user=u", "include"),
            ("mysql://u@a:3306,b:3306", "standby"),
            ("mysql://u@a,b=mysql://u@b", "several URLs"),
        ] {
            let why = text.parse::<SourceUrl>().unwrap_err();
            assert!(why.contains(cause), "{text}: {why}");
        }
    }

    #[test]
    fn a_password_may_look_like_options_or_a_url() {
        for password in ["pw?user=x", "mysql://x"] {
            let url: SourceUrl = format!("mysql://u:{password}@db").parse().unwrap();
            assert_eq!(url.password, Some(Secret(password.into())));
        }
    }

    #[test]
    fn the_port_defaults() {
        assert_eq!(
            "mysql://u@db".parse::<SourceUrl>().unwrap().address.port,
            3306
        );
    }

    #[test]
    fn malformed_urls_are_refused() {
        for rest in [
            "db",
            "@db",
            "u@",
            "u@::1",
            "u@[::1",
            "u@db:0",
            "u@db:65536",
            "u@db/shop",
            "u@d b",
        ] {
            assert!(
                format!("mysql://{rest}").parse::<SourceUrl>().is_err(),
                "{rest}"
            );
        }
    }
}
