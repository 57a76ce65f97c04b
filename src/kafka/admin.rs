//! Requests about topics and brokers: their metadata, their settings, and new topics.

use std::ffi::CString;
use std::sync::{Arc, PoisonError, TryLockError};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::admin::{AdminOptions, ConfigResource, NewTopic, ResourceSpecifier};
use rdkafka::client::{Client, OAuthToken};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::metadata::Metadata;
use rdkafka::producer::Producer;

use super::admin_clients::{AdminClients, Requester};
use super::{BrokerError, Context, KafkaSettings, Lease};
use crate::error_code::ErrorCode;
use crate::retry::{Backoff, Reminder};
use crate::threads::close_in_background;

const FIRST_TIMEOUT: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const REPORT_SILENCE_AFTER: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Present,
    Absent,
    /// This user is not allowed to know.
    Hidden,
}

impl Presence {
    /// From the answer to a request for one topic.
    pub fn of(metadata: &Metadata) -> Self {
        let error = metadata.topics().first().map(|topic| topic.error());
        match error.map(|error| error.map(Code::from)) {
            None | Some(Some(Code::UnknownTopicOrPartition)) => Self::Absent,
            Some(Some(Code::TopicAuthorizationFailed)) => Self::Hidden,
            Some(_) => Self::Present,
        }
    }
}

pub struct Admin {
    clients: Arc<AdminClients>,
    lease: Option<Lease>,
}

impl Admin {
    /// With clients of its own.
    pub fn connect(settings: &KafkaSettings, lease: Option<Lease>) -> Result<Self, BrokerError> {
        let clients = AdminClients::connect(settings, Context::new(settings, lease.clone()))?;
        Ok(Self { clients, lease })
    }

    /// With the clients of another `Admin`, if this process has fitting ones.
    pub fn shared(settings: &KafkaSettings, lease: Option<Lease>) -> Result<Self, BrokerError> {
        let clients = AdminClients::shared(settings)?;
        Ok(Self { clients, lease })
    }

    /// Makes it stop waiting for the brokers once the lease ends.
    pub(super) fn until(self, lease: Lease) -> Self {
        let lease = Some(lease);
        Self { lease, ..self }
    }

    fn context(&self) -> &Context {
        self.clients.probe.context()
    }

    /// Waits for as long as no broker answers, unless that is because TLS is refused.
    pub fn metadata(&self, topic: &str) -> Result<Metadata, BrokerError> {
        self.await_metadata(Some(topic))
    }

    /// As `metadata`, for every topic that this user may see.
    pub fn all_metadata(&self) -> Result<Metadata, BrokerError> {
        self.await_metadata(None)
    }

    fn await_metadata(&self, topic: Option<&str>) -> Result<Metadata, BrokerError> {
        let mut timeouts = Backoff::new(FIRST_TIMEOUT, REQUEST_TIMEOUT);
        let mut is_first_attempt = true;
        let mut reminder = Reminder::after(REPORT_SILENCE_AFTER);
        loop {
            let timeout = timeouts.next_delay();
            if let Ok(metadata) = self.client().fetch_metadata(topic, timeout) {
                self.context().reached();
                return Ok(metadata);
            }
            self.pause(RETRY_PAUSE)?;
            // By the second attempt, a broker that accepts our TLS has had time to answer.
            if !std::mem::take(&mut is_first_attempt) {
                self.context().check_tls()?;
            }
            // librdkafka reports nothing of a broker that hangs up or says nothing. Other failures it reports to only one
            // of the pipelines that share a client.
            let (failure, is_shared) = (self.last_failure(), Arc::strong_count(&self.clients) > 1);
            if (failure.is_none() || is_shared) && reminder.is_due() {
                let silence = "no broker answers, as with a wrong port or security.protocol";
                let why = failure.as_deref().unwrap_or(silence);
                crate::logging::transient!(
                    ErrorCode::KafkaUnreachable,
                    "cannot reach Kafka: {why}; retrying"
                );
            }
        }
    }

    /// Waits between two attempts. Fails if another attempt cannot succeed.
    pub fn pause(&self, length: Duration) -> Result<(), BrokerError> {
        self.clients.probe.poll(length);
        self.context().check()?;
        self.lease.as_ref().map_or(Ok(()), Lease::check)
    }

    /// Why a broker could last not be reached.
    pub fn last_failure(&self) -> Option<String> {
        self.context().last_failure()
    }

    /// An admin client keeps asking the controller that it first heard of, even if that broker is gone. So a client
    /// that got no answer is replaced, and the next attempt reaches a broker that is up.
    fn request<T>(&self, send: impl AsyncFnOnce(&Requester) -> KafkaResult<T>) -> KafkaResult<T> {
        // An admin client does not renew its token, so it lives for one request.
        if self.context().uses_tokens() {
            let token = self.context().generate_oauth_token(None);
            let token = token.map_err(|error| KafkaError::AdminOpCreation(error.to_string()))?;
            let requester = self.clients.config.create()?;
            set_token(&requester, token)?;
            let answer = block_on(send(&requester));
            close_in_background(requester);
            return answer;
        }
        let current = || {
            self.clients
                .requester
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let requester = current().clone();
        let answer = block_on(send(&requester));
        // Another pipeline may have replaced it already.
        if answer.is_err()
            && let mut current = current()
            && Arc::ptr_eq(&current, &requester)
            && let Ok(new) = self.clients.config.create()
        {
            *current = Arc::new(new);
        }
        answer
    }

    /// An error means that no answer came.
    pub fn setting(
        &self,
        resource: ResourceSpecifier<'_>,
        name: &str,
    ) -> KafkaResult<Option<String>> {
        let mut answers =
            self.request(async |client| client.describe_configs([&resource], &options()).await)?;
        Ok(answers
            .pop()
            .and_then(|answer| answer.ok()?.get(name)?.value.clone()))
    }

    /// Leaves out whatever the brokers do not describe.
    pub fn describe(&self, resources: &[ResourceSpecifier<'_>]) -> Vec<ConfigResource> {
        if resources.is_empty() {
            return Vec::new();
        }
        let ask =
            || self.request(async |client| client.describe_configs(resources, &options()).await);
        // The first may time out behind another pipeline's request. The second has a new client.
        let answers = ask().or_else(|_| ask());
        answers.into_iter().flatten().flatten().collect()
    }

    /// Call this often, or an idle client logs in again with an expired token.
    pub fn renew_token(&self) {
        if self.context().uses_tokens() {
            self.clients.probe.poll(Duration::ZERO);
        }
    }

    pub fn client(&self) -> &Client<Context> {
        self.renew_token();
        self.clients.probe.client()
    }

    /// The broker's answer. An error means that none came, or that the request could not be made.
    pub(super) fn create(&self, topic: &NewTopic<'_>, validate_only: bool) -> KafkaResult<Code> {
        let options = options().validate_only(validate_only);
        // The caller must look at its lease now and then, however many pipelines are waiting.
        let deadline = Instant::now() + REQUEST_TIMEOUT;
        let _turn = loop {
            match self.clients.creating.try_lock() {
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                    std::thread::sleep(RETRY_PAUSE)
                }
                Err(TryLockError::WouldBlock) => return Err(KafkaError::Canceled),
                turn => break turn,
            }
        };
        let mut answers =
            self.request(async |client| client.create_topics([topic], &options).await)?;
        Ok(match answers.pop().ok_or(KafkaError::Canceled)? {
            Ok(_) => Code::NoError,
            Err((_, code)) => code,
        })
    }

    /// Asks once. It is zero for a topic that does not exist, and `None` without a clear answer.
    pub fn partitions_now(&self, topic: &str, timeout: Duration) -> Option<u32> {
        let metadata = self.client().fetch_metadata(Some(topic), timeout);
        let metadata = metadata.ok()?;
        let count = metadata.topics().first()?.partitions().len() as u32;
        (count > 0 || Presence::of(&metadata) == Presence::Absent).then_some(count)
    }

    /// A setting of one of the brokers. An error means that no answer came.
    pub(super) fn broker_setting(
        &self,
        metadata: &Metadata,
        name: &str,
    ) -> KafkaResult<Option<String>> {
        match metadata.brokers().first() {
            Some(broker) => self.setting(ResourceSpecifier::Broker(broker.id()), name),
            None => Ok(None),
        }
    }
}

#[expect(
    unsafe_code,
    reason = "the crate's admin client never asks for a token"
)]
fn set_token(requester: &Requester, token: OAuthToken) -> KafkaResult<()> {
    let (text, principal) = (
        CString::new(token.token)?,
        CString::new(token.principal_name)?,
    );
    let mut message = [0; 256];
    // SAFETY: the handle lives as long as `requester`. librdkafka copies both texts, and writes within `message`.
    let code = unsafe {
        rdkafka::bindings::rd_kafka_oauthbearer_set_token(
            requester.inner().native_ptr(),
            text.as_ptr(),
            token.lifetime_ms,
            principal.as_ptr(),
            std::ptr::null_mut(),
            0,
            message.as_mut_ptr(),
            message.len(),
        )
    };
    match Code::from(code) {
        Code::NoError => Ok(()),
        code => Err(KafkaError::AdminOp(code)),
    }
}

/// With a runtime of its own, since one kept in `Admin` could not be dropped by asynchronous code.
fn block_on<T>(request: impl Future<Output = KafkaResult<T>>) -> KafkaResult<T> {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .map_err(|error| KafkaError::AdminOpCreation(error.to_string()))?
        .block_on(request)
}

fn options() -> AdminOptions {
    AdminOptions::new()
        .request_timeout(Some(REQUEST_TIMEOUT))
        .operation_timeout(Some(REQUEST_TIMEOUT))
}
