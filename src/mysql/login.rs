//! Connects and authenticates.

use std::io;
use std::net::ToSocketAddrs;

use mysql_common::auth::plugins::{AuthProc, ChallengeResponsePlugin, Context};
use mysql_common::constants::CapabilityFlags as Capability;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;
use rustls::pki_types::ServerName;
use sha1::{Digest, Sha1};
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::packet::Packets;
use super::tls::describe;
use super::{Address, MysqlError, Password, Result, Secret, Tls, TlsMode};
use crate::secret_command::SecretCommand;
use crate::threads::unblock;

const CONNECT_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);
const MAX_PACKET: u32 = 1 << 30;
const UTF8MB4_GENERAL_CI: u8 = 45;
const NONCE_LENGTH: usize = 20;
/// More round trips than any plugin needs, even after a switch of plugin.
const MAX_EXCHANGES: usize = 10;

#[derive(Clone, Debug)]
pub struct Credentials {
    pub user: String,
    pub password: PasswordSource,
    pub tls: Tls,
}

#[derive(Clone, Debug)]
pub enum PasswordSource {
    Given(Password),
    /// It is run for each connection.
    Command(SecretCommand),
}

impl Default for PasswordSource {
    fn default() -> Self {
        Self::Given(Password::default())
    }
}

impl Credentials {
    /// A token for RDS is valid for only one host, port and user.
    async fn password_for(&self, address: &Address) -> Result<Secret> {
        let command = match &self.password {
            PasswordSource::Given(password) => return Ok(password.current()),
            PasswordSource::Command(command) => command,
        };
        let port = address.port.to_string();
        let placeholders = [
            ("{host}", &*address.host),
            ("{port}", &port),
            ("{user}", &self.user),
        ];
        Ok(Secret(command.run(&placeholders).await?))
    }
}

/// A wrong password in a file must not stop a pipeline, so the one that worked last is tried next.
pub async fn log_in(address: &Address, credentials: &Credentials) -> Result<Packets> {
    let password = credentials.password_for(address).await?;
    let outcome = log_in_with(address, credentials, &password).await;
    let PasswordSource::Given(given) = &credentials.password else {
        return outcome;
    };
    let earlier = given.accepted().clone().filter(|it| *it != password);
    match (outcome, earlier) {
        (Ok(packets), _) => {
            *given.accepted() = Some(password);
            Ok(packets)
        }
        (Err(MysqlError::LoginRefused { .. }), Some(earlier)) => {
            let packets = log_in_with(address, credentials, &earlier).await?;
            given.report_fallback();
            Ok(packets)
        }
        (Err(error), _) => Err(error),
    }
}

async fn log_in_with(
    address: &Address,
    credentials: &Credentials,
    password: &Secret,
) -> Result<Packets> {
    let mut outcome = attempt(address, credentials, password, credentials.tls.mode).await;
    // Old builds of 5.7 offer only TLS versions that rustls lacks.
    if let (TlsMode::Preferred, Err(MysqlError::Tls(cause))) = (credentials.tls.mode, &outcome) {
        credentials.tls.report_fallback(address, cause);
        outcome = attempt(address, credentials, password, TlsMode::Disabled).await;
    }
    outcome.map_err(|error| match error {
        MysqlError::Server { code, message } => MysqlError::at_login(code, message),
        MysqlError::Link(error) => tls_or_link(error),
        other => other,
    })
}

async fn attempt(
    address: &Address,
    credentials: &Credentials,
    password: &Secret,
    mode: TlsMode,
) -> Result<Packets> {
    let host_and_port = (address.host.clone(), address.port);
    let connect = async {
        let found = unblock(move || host_and_port.to_socket_addrs()).await?;
        TcpStream::connect(found.as_slice()).await
    };
    let socket = tokio::time::timeout(CONNECT_TIMEOUT, connect)
        .await
        .map_err(io::Error::from)??;
    socket.set_nodelay(true)?;
    let mut packets = Packets::new(Box::new(socket));
    let greeting = parse_greeting(packets.receive().await?)?;
    let mut capabilities = greeting.capabilities()
        & (Capability::CLIENT_PROTOCOL_41
            | Capability::CLIENT_LONG_PASSWORD
            | Capability::CLIENT_SECURE_CONNECTION
            | Capability::CLIENT_TRANSACTIONS
            | Capability::CLIENT_FOUND_ROWS
            | Capability::CLIENT_PLUGIN_AUTH
            | Capability::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA);
    let encrypted =
        mode > TlsMode::Disabled && greeting.capabilities().contains(Capability::CLIENT_SSL);
    if encrypted {
        capabilities |= Capability::CLIENT_SSL;
        let request = SslRequest::new(capabilities, MAX_PACKET, UTF8MB4_GENERAL_CI);
        packets.send(&serialized(&request)).await?;
        packets = encrypt(packets, address, &credentials.tls).await?;
    } else if mode >= TlsMode::Required {
        return Err(MysqlError::Tls("the server does not offer TLS".into()));
    }

    // The account decides the plugin. The server asks for a switch if this guess is wrong.
    let plugin = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let mut exchange = Exchange {
        password: &password.0,
        encrypted,
        nonce: Vec::new(),
    };
    let (mut steps, answer) = exchange.begin(&plugin, &greeting.nonce())?;
    let user = Some(credentials.user.as_bytes());
    let response = HandshakeResponse::new(
        answer,
        (5, 7, 0),
        user,
        None::<&[u8]>,
        Some(plugin),
        capabilities,
        None,
        MAX_PACKET,
    );
    packets.send(&serialized(&response)).await?;

    for _ in 0..MAX_EXCHANGES {
        let answer = match packets.receive().await? {
            [0x00, ..] => return Ok(packets),
            packet @ [0xff, ..] => return Err(MysqlError::from_packet(packet)),
            [0xfe, switch @ ..] => {
                let mut parts = switch.splitn(2, |byte| *byte == 0);
                let plugin = AuthPlugin::from_bytes(parts.next().unwrap_or_default());
                let answer;
                (steps, answer) = exchange.begin(&plugin, parts.next().unwrap_or_default())?;
                answer
            }
            [0x01, challenge @ ..] | challenge => exchange.answer(&mut steps, challenge)?,
        };
        if let Some(answer) = answer {
            packets.send(&answer).await?;
        }
    }
    Err(MysqlError::Protocol(
        "the login takes too many round trips".into(),
    ))
}

fn parse_greeting(packet: &[u8]) -> Result<HandshakePacket<'static>> {
    const PROTOCOL_VERSION: u8 = 10;
    let greeting = match packet.first() {
        Some(0xff) => return Err(MysqlError::from_packet(packet)),
        Some(&PROTOCOL_VERSION) => ParseBuf(packet).parse::<HandshakePacket<'_>>(()).ok(),
        _ => None,
    };
    greeting
        .map(HandshakePacket::into_owned)
        .ok_or_else(|| MysqlError::Protocol("its greeting is not MySQL's".into()))
}

async fn encrypt(packets: Packets, address: &Address, tls: &Tls) -> Result<Packets> {
    let name = ServerName::try_from(address.host.clone())
        .map_err(|error| MysqlError::Tls(error.to_string()))?;
    let connector = TlsConnector::from(tls.current());
    // rustls asks its socket for only a few kilobytes at a time.
    let bytes = crate::memory::share(128 << 10);
    let layer = |socket| connector.connect(name, BufReader::with_capacity(bytes, socket));
    packets.wrap(layer).await.map_err(tls_or_link)
}

/// Separates a refused certificate, which a person must fix, from a broken connection, which is retried.
fn tls_or_link(error: io::Error) -> MysqlError {
    let inner = error.get_ref();
    match inner.and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        Some(refusal) => MysqlError::Tls(describe(refusal)),
        None => MysqlError::Link(error),
    }
}

pub(super) fn serialized(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

struct Exchange<'a> {
    password: &'a [u8],
    encrypted: bool,
    nonce: Vec<u8>,
}

impl Exchange<'_> {
    fn begin(
        &mut self,
        plugin: &AuthPlugin<'_>,
        nonce: &[u8],
    ) -> Result<(AuthProc, Option<Vec<u8>>)> {
        let supported = match plugin {
            AuthPlugin::MysqlNativePassword
            | AuthPlugin::CachingSha2Password
            | AuthPlugin::Sha256Password
            | AuthPlugin::Ed25519 => true,
            AuthPlugin::MysqlClearPassword => self.encrypted,
            _ => false,
        };
        let mut steps = AuthProc::init(plugin).ok().filter(|_| supported).ok_or_else(|| MysqlError::Setting {
            name: "the account's authentication plugin",
            found: String::from_utf8_lossy(plugin.as_bytes()).into_owned(),
            remedy: "use caching_sha2_password, mysql_native_password or ed25519, or TLS for a clear-text plugin",
        })?;
        self.nonce = match plugin {
            AuthPlugin::Ed25519 | AuthPlugin::MysqlClearPassword => nonce,
            _ => nonce
                .get(..NONCE_LENGTH)
                .ok_or_else(|| MysqlError::Protocol("its nonce is too short".into()))?,
        }
        .to_vec();
        let answer = match plugin {
            AuthPlugin::MysqlNativePassword => Some(native_scramble(self.password, &self.nonce)),
            _ => self.answer(&mut steps, &self.nonce)?,
        };
        Ok((steps, answer))
    }

    fn answer(&self, steps: &mut AuthProc, challenge: &[u8]) -> Result<Option<Vec<u8>>> {
        let response = steps
            .run(self, challenge)
            .map_err(|error| MysqlError::Protocol(format!("login failed: {error}")))?;
        Ok(response.data().map(<[u8]>::to_vec))
    }
}

impl Context for &Exchange<'_> {
    fn pass(&self) -> &[u8] {
        self.password
    }

    fn is_ipc_transport(&self) -> bool {
        false
    }

    fn is_tls_transport(&self) -> bool {
        self.encrypted
    }

    fn scramble(&self) -> &[u8] {
        &self.nonce
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        None
    }
}

fn native_scramble(password: &[u8], nonce: &[u8]) -> Vec<u8> {
    if password.is_empty() {
        return Vec::new();
    }
    let hashed = Sha1::digest(password);
    let mask = Sha1::digest([nonce, &Sha1::digest(hashed)].concat());
    let pairs = hashed.iter().zip(mask);
    pairs.map(|(byte, mask)| byte ^ mask).collect()
}
