//! What goes wrong with Kafka, and the remedy for each of its error codes.

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::error_code::{Coded, ErrorCode};

const FIX_AND_RESTART: &str =
    "fix the cause and start again; nothing after the saved position is lost";

pub type Result<T, E = BrokerError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BrokerError {
    #[error("Kafka: {cause}; {remedy}")]
    Refused {
        code: ErrorCode,
        cause: String,
        remedy: &'static str,
    },
    /// A failure that new clients recover from: fencing, an abort, an outage, or a changed topic or certificate.
    #[error("Kafka: {0}; try again")]
    Interrupted(String),
}

impl BrokerError {
    /// With the remedy for the code.
    pub fn refusal(code: Code, cause: String) -> Self {
        let (code, remedy) = remedy(code).unwrap_or(match code {
        Code::UnknownTopic | Code::UnknownTopicOrPartition | Code::UnknownPartition => (
            ErrorCode::TopicMissing,
            "create the topic, or allow this user to create it",
        ),
        Code::SSL => (
            ErrorCode::KafkaTls,
            "check ssl.ca.location, that the broker's certificate names its host, and ssl.certificate.location if it wants one of ours",
        ),
        _ => (ErrorCode::KafkaError, FIX_AND_RESTART),
    });
        Self::Refused {
            code,
            cause,
            remedy,
        }
    }
}

pub fn code_of(error: &KafkaError) -> Code {
    match error {
        // The crate's own method leaves this one out.
        KafkaError::AdminOp(code) => *code,
        _ => error.rdkafka_error_code().unwrap_or(Code::Unknown),
    }
}

/// Whether the client's knowledge is out of date: a topic was deleted or made again, or a broker has forgotten the producer.
pub(super) fn needs_new_client(code: Code) -> bool {
    matches!(
        code,
        Code::Outdated
            | Code::UnknownTopic
            | Code::UnknownPartition
            | Code::UnknownTopicOrPartition
            | Code::UnknownTopicId
            | Code::InconsistentTopicId
            // librdkafka gives this to the records that were queued for a partition which is gone.
            | Code::BrokerDestroy
            | Code::DestroyBroker
            | Code::UnknownProducerId
            | Code::InvalidProducerEpoch
            | Code::InvalidProducerIdMapping
            | Code::OutOfOrderSequenceNumber
            | Code::Inconsistent
    )
}

/// Whether trying again would only fail again.
pub fn is_permanent(code: Code) -> bool {
    remedy(code).is_some()
}

fn remedy(code: Code) -> Option<(ErrorCode, &'static str)> {
    Some(match code {
        Code::Authentication | Code::SaslAuthenticationFailed => (
            ErrorCode::KafkaLogin,
            "check sasl.mechanism, sasl.username and sasl.password, or what kafka_token_command prints",
        ),
        Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed => (
            ErrorCode::KafkaAcl,
            "allow this user to describe and write the topic, and to read it if it is the state topic",
        ),
        Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => (
            ErrorCode::MessageTooLarge,
            "set max_message_bytes to the topic's max.message.bytes, or raise that",
        ),
        Code::InvalidRecord => (
            ErrorCode::Compacted,
            "a compacted topic needs keyed records: use another topic or a format with keys",
        ),
        Code::GroupAuthorizationFailed => {
            (ErrorCode::KafkaAcl, "allow this user to read the group")
        }
        Code::TransactionalIdAuthorizationFailed => (
            ErrorCode::KafkaAcl,
            "allow this user to write with the transactional id",
        ),
        Code::InvalidTransactionTimeout => (
            ErrorCode::KafkaProperty,
            "set the Kafka property transaction.timeout.ms to at most the broker's transaction.max.timeout.ms",
        ),
        Code::InvalidSessionTimeout => (
            ErrorCode::KafkaProperty,
            "set the Kafka property session.timeout.ms between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms",
        ),
        Code::InconsistentGroupProtocol => (
            ErrorCode::NameTaken,
            "other consumers use this group: choose another --name",
        ),
        Code::UnsupportedFeature | Code::UnsupportedVersion => {
            (ErrorCode::OldBroker, "this needs a newer broker")
        }
        Code::UnsupportedForMessageFormat | Code::UnsupportedCompressionType => (
            ErrorCode::KafkaProperty,
            "set the Kafka property compression.type to none or gzip; if that does not help, the topic needs the message format of Kafka 0.11 or later",
        ),
        Code::InvalidTopic | Code::InvalidTimestamp | Code::PolicyViolation => {
            (ErrorCode::KafkaError, FIX_AND_RESTART)
        }
        _ => return None,
    })
}

impl Coded for BrokerError {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Refused { code, .. } => *code,
            Self::Interrupted(..) => ErrorCode::KafkaUnreachable,
        }
    }
}
