//! What librdkafka reports from its own threads (refusals and lost brokers), and the tokens that it asks for.

use std::error::Error;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::client::OAuthToken;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};

use super::certificates::CertificateFiles;
use super::error::needs_new_client;
use super::tokens::Tokens;
use super::{BrokerError, KafkaSettings, Lease, Result, is_permanent};
use crate::error_code::ErrorCode;

const REPORT_INTERVAL: Duration = Duration::from_secs(10);

pub struct Context {
    /// Present under exactly-once delivery.
    lease: Option<Lease>,
    certificates: CertificateFiles,
    /// A client gets a token only while it is polled.
    tokens: Option<Arc<Tokens>>,
    /// The first failure from which the client cannot recover.
    failure: OnceLock<BrokerError>,
    /// The pipeline's span, for callbacks on the client's own threads.
    span: tracing::Span,
    outage: Mutex<Outage>,
}

/// What is known of brokers that cannot be reached.
#[derive(Default)]
struct Outage {
    last_report: Option<Instant>,
    reason: Option<String>,
    tls_refusal: Option<String>,
}

impl Context {
    /// Call this just before the client is made, which reads the certificates.
    pub fn new(kafka: &KafkaSettings, lease: Option<Lease>) -> Self {
        Self {
            lease,
            certificates: CertificateFiles::of(kafka),
            tokens: kafka.tokens.clone(),
            failure: OnceLock::new(),
            outage: Mutex::default(),
            span: tracing::Span::current(),
        }
    }

    /// For a client without threads that call back. Its log lines then name the pipeline that polls it.
    pub fn for_any_pipeline(self) -> Self {
        let span = tracing::Span::none();
        Self { span, ..self }
    }

    /// Whether a new client would begin no better.
    pub fn is_as_new(&self) -> bool {
        self.failure.get().is_none()
            && self.last_failure().is_none()
            && !self.certificates.have_changed()
    }

    pub fn check(&self) -> Result<()> {
        match self.failure.get() {
            Some(error) => Err(error.clone()),
            None => self.lease.as_ref().map_or(Ok(()), Lease::check),
        }
    }

    /// With transactions, a new producer can go on without a gap or a repeat. Without them it repeats records, so it is
    /// tried only where it is known to help.
    pub fn failure(&self, code: Code, cause: String) -> BrokerError {
        if self.lease.is_some() && !self.is_permanent(code) || needs_new_client(code) {
            return BrokerError::Interrupted(cause);
        }
        BrokerError::refusal(code, cause)
    }

    /// Whether trying again would only fail again. Once a token has been accepted, a refused one is only an outage.
    pub fn is_permanent(&self, code: Code) -> bool {
        let is_of_login = matches!(code, Code::Authentication | Code::SaslAuthenticationFailed);
        is_permanent(code)
            && !(is_of_login && self.tokens.as_ref().is_some_and(|it| it.were_accepted()))
    }

    pub fn uses_tokens(&self) -> bool {
        self.tokens.is_some()
    }

    fn outage(&self) -> MutexGuard<'_, Outage> {
        self.outage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn last_failure(&self) -> Option<String> {
        self.outage().reason.clone()
    }

    pub fn reached(&self) {
        self.tokens.iter().for_each(|it| it.note_acceptance());
        let mut outage = self.outage();
        (outage.reason, outage.tls_refusal) = (None, None);
    }

    /// For when no broker answers. One bad certificate among several brokers is only an outage of that one.
    pub fn check_tls(&self) -> Result<()> {
        let reason = self.outage().tls_refusal.clone();
        reason.map_or(Ok(()), |reason| {
            Err(BrokerError::refusal(
                Code::SSL,
                format!("TLS failed ({reason})"),
            ))
        })
    }

    pub fn has_lease(&self) -> bool {
        self.lease.is_some()
    }

    /// Only the first failure is kept.
    pub fn fail(&self, code: Code, cause: impl FnOnce() -> String) {
        self.failure.get_or_init(|| self.failure(code, cause()));
    }
}

/// librdkafka reports a connection that drops or times out during the SASL handshake as a refused login. Only its text
/// tells them apart: the errors that it finds by itself begin with "Local:". The same goes for a token that we do not have.
fn is_lost_link(reason: &str) -> bool {
    reason.contains("handshake failed: Local:") || reason.starts_with("Failed to acquire SASL")
}

impl ConsumerContext for Context {}

/// A context that wraps this one must pass all three items on.
impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        let tokens = self
            .tokens
            .as_ref()
            .ok_or("kafka_token_command is not set")?;
        let _entered = self.span.enter();
        tokens.current().map_err(|error| {
            if !error.is_transient {
                let (cause, remedy) = (error.cause.clone(), error.remedy);
                _ = self.failure.set(BrokerError::Refused {
                    code: ErrorCode::SecretCommand,
                    cause,
                    remedy,
                });
            }
            error.into()
        })
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            // The second is how a user who may write no topic is refused. It comes ahead of the purge that it causes.
            Some(code @ (Code::Authentication | Code::ClusterAuthorizationFailed))
                if self.is_permanent(code) && !is_lost_link(reason) =>
            {
                self.fail(code, || reason.into())
            }
            // Each lost broker was reported already, and the producer checks for fatal errors itself.
            Some(Code::AllBrokersDown | Code::Fatal | Code::GaplessGuarantee) => {}
            // A consumer's poll returns these as well.
            Some(Code::PartitionEOF) => {}
            Some(code)
                if self.lease.is_some() && self.is_permanent(code) && !is_lost_link(reason) => {}
            _ if self.certificates.have_changed() => {
                let cause = || {
                    format!("the certificate files have changed, and a connection failed: {reason}")
                };
                self.fail(Code::Outdated, cause);
            }
            code => {
                let mut outage = self.outage();
                outage.reason = Some(reason.into());
                // TLS 1.3 refuses a client's certificate after the handshake, for which librdkafka has no code.
                if code == Some(Code::SSL) || reason.contains("SSL alert number") {
                    outage.tls_refusal = Some(reason.into());
                }
                if (outage.last_report).is_none_or(|last| last.elapsed() >= REPORT_INTERVAL) {
                    outage.last_report = Some(Instant::now());
                    let _entered = self.span.enter();
                    crate::logging::transient!(
                        ErrorCode::KafkaUnreachable,
                        "cannot reach Kafka: {reason}; retrying"
                    );
                }
            }
        }
    }
}

impl ProducerContext for Context {
    type DeliveryOpaque = ();

    /// A producer that sends records has a context of its own around this one.
    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_that_go_down_with_their_partition_are_sent_again() {
        let kafka = KafkaSettings::new("127.0.0.1:9092".into(), Default::default()).unwrap();
        let context = Context::new(&kafka, None);
        let is_retried = |code| {
            matches!(
                context.failure(code, String::new()),
                BrokerError::Interrupted(_)
            )
        };
        assert!(is_retried(Code::BrokerDestroy));
        assert!(is_retried(Code::UnknownTopicId));
        assert!(!is_retried(Code::TopicAuthorizationFailed));
    }
}
