//! Creates a topic, as far as the brokers' age and their policy allow.

use std::time::{Duration, Instant};

use rdkafka::admin::{NewTopic, TopicReplication};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::{Admin, BrokerError, Result, code_of};
use crate::error_code::ErrorCode;
use crate::retry::FailureLog;
use towpath_core::route::Topic;

const POLL: Duration = Duration::from_millis(20);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// How long a topic may stay unknown to a reachable broker after we asked for it.
const CREATION_TIMEOUT: Duration = Duration::from_secs(30);
const BROKER_DEFAULT: i32 = -1;
pub const SETTINGS_REMEDY: &str = "correct topic_config, topic_partitions or topic_replication_factor, or create the topic yourself";

type Setting<'a> = (&'a str, &'a str);
/// Partitions and replicas.
type Counts = (i32, i32);

pub struct TopicPlan<'a> {
    pub name: &'a str,
    /// `None` is the brokers' default.
    pub partitions: Option<u32>,
    pub replication_factor: Option<u32>,
    pub required: Vec<Setting<'a>>,
    /// Those that the brokers refuse are left out.
    pub wanted: &'a [Setting<'a>],
}

impl<'a> TopicPlan<'a> {
    pub fn of(topic: &'a Topic) -> Self {
        let settings = topic.options.config.iter();
        Self {
            name: &topic.name,
            partitions: topic.initial_partitions(),
            replication_factor: topic.options.replication_factor,
            required: settings.map(|(key, value)| (&**key, &**value)).collect(),
            wanted: &[],
        }
    }

    /// The partition count of the topic, whoever made it. Never zero.
    pub fn find_or_create(&self, admin: &Admin) -> Result<u32> {
        let name = self.name;
        let mut creation: Option<(Instant, Code)> = None;
        let mut failures = FailureLog::default();
        loop {
            let metadata = admin.metadata(name)?;
            let found = metadata.topics().first();
            if let Some(count @ 1..) = found.map(|found| found.partitions().len()) {
                return Ok(count as u32);
            }
            let error = found.and_then(|found| found.error()).map(Code::from);
            match (error, creation) {
                (Some(code @ (Code::TopicAuthorizationFailed | Code::InvalidTopic)), _) => {
                    let cause = format!("cannot use topic {name}: {code}");
                    return Err(BrokerError::refusal(code, cause));
                }
                (Some(Code::UnknownTopicOrPartition), None) => {
                    let why = match self.create(admin, false) {
                        None => "no answer has come",
                        Some(Code::InvalidReplicationFactor)
                            if self.replication_factor.is_some() =>
                        {
                            "fewer brokers are up than topic_replication_factor asks for"
                        }
                        Some(Code::InvalidReplicationFactor) => {
                            "fewer brokers are up than default.replication.factor asks for"
                        }
                        Some(code) => {
                            creation = Some((Instant::now(), code));
                            continue;
                        }
                    };
                    failures.report(
                        ErrorCode::TooFewBrokers,
                        format!("cannot create topic {name}: {why}; retrying"),
                    );
                    admin.pause(RETRY_PAUSE)?;
                }
                (Some(Code::UnknownTopicOrPartition), Some((asked, code)))
                    if code != Code::NoError || asked.elapsed() > CREATION_TIMEOUT =>
                {
                    let cause = format!(
                        "topic {name} does not exist and was not created: {}",
                        self.explain(admin, code)
                    );
                    return Err(match is_about_settings(code) {
                        true => BrokerError::Refused {
                            code: ErrorCode::TopicSettings,
                            cause,
                            remedy: SETTINGS_REMEDY,
                        },
                        false => BrokerError::refusal(Code::UnknownTopic, cause),
                    });
                }
                _ => admin.pause(POLL)?,
            }
        }
    }

    /// Names the settings that the brokers refuse. The client does not pass their own message on, so each is tried alone.
    pub(super) fn explain(&self, admin: &Admin, code: Code) -> String {
        let is_taken = |required| {
            let plan = TopicPlan {
                required,
                wanted: &[],
                ..*self
            };
            plan.create(admin, true) == Some(Code::NoError)
        };
        if !is_about_settings(code) || self.required.is_empty() || !is_taken(Vec::new()) {
            return code.to_string();
        }
        let refused = self.required.iter().filter(|it| !is_taken(vec![**it]));
        match Vec::from_iter(refused.map(|(key, _)| *key)) {
            keys if keys.is_empty() => "the brokers refuse its settings together".into(),
            keys => format!("the brokers refuse its {}", keys.join(", ")),
        }
    }

    /// The brokers' answer, if one came.
    pub(super) fn create(&self, admin: &Admin, validate_only: bool) -> Option<Code> {
        let ask = |counts: Counts, wanted: &[Setting<'a>], validate_only| {
            let mut new = NewTopic::new(self.name, counts.0, TopicReplication::Fixed(counts.1));
            new.config = [&self.required, wanted].concat();
            match admin.create(&new, validate_only) {
                Ok(Code::TopicAlreadyExists) => Some(Code::NoError),
                Ok(Code::RequestTimedOut | Code::NotController | Code::ThrottlingQuotaExceeded) => {
                    None
                }
                Ok(code) => Some(code),
                Err(error) => {
                    Some(code_of(&error)).filter(|code| *code == Code::UnsupportedFeature)
                }
            }
        };
        self.negotiate(ask, || default_counts(admin, self.name), validate_only)
    }

    /// `ask` makes one request with some of the wanted settings, and may be told only to have it validated.
    fn negotiate(
        &self,
        ask: impl Fn(Counts, &[Setting<'a>], bool) -> Option<Code>,
        defaults: impl FnOnce() -> Option<Counts>,
        validate_only: bool,
    ) -> Option<Code> {
        let partitions = self.partitions.map(|count| count as i32);
        let replicas = self.replication_factor.map(|count| count as i32);
        let mut counts = (
            partitions.unwrap_or(BROKER_DEFAULT),
            replicas.unwrap_or(BROKER_DEFAULT),
        );
        let mut answer = ask(counts, self.wanted, validate_only)?;
        // Before Kafka 2.4, a request cannot leave the counts to the brokers.
        if answer == Code::UnsupportedFeature {
            let defaults = defaults()?;
            counts = (
                partitions.unwrap_or(defaults.0),
                replicas.unwrap_or(defaults.1),
            );
            answer = ask(counts, self.wanted, validate_only)?;
        }
        if self.wanted.is_empty() || !matches!(answer, Code::PolicyViolation | Code::InvalidConfig)
        {
            return Some(answer);
        }
        let mut allowed = Vec::new();
        for setting @ (key, value) in self.wanted {
            allowed.push(*setting);
            if ask(counts, &allowed, true)? != Code::NoError {
                tracing::info!(
                    "leaving out {key}={value} for topic {}, as the brokers refuse it",
                    self.name
                );
                allowed.pop();
            }
        }
        ask(counts, &allowed, validate_only)
    }
}

fn is_about_settings(code: Code) -> bool {
    matches!(
        code,
        Code::InvalidConfig | Code::PolicyViolation | Code::InvalidPartitions
    )
}

/// The partitions and replicas of a new topic. Without the right to see the brokers' defaults, it gets up to three replicas.
fn default_counts(admin: &Admin, topic: &str) -> Option<Counts> {
    let metadata = admin.metadata(topic).ok()?;
    let number = |name| admin.broker_setting(&metadata, name).ok()??.parse().ok();
    let replicas = metadata.brokers().len().clamp(1, 3) as i32;
    Some((
        number("num.partitions").unwrap_or(1),
        number("default.replication.factor").unwrap_or(replicas),
    ))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// Returns the answer, and the counts and wanted settings of each topic that was made.
    fn create(
        refusal: impl Fn(Counts, &[Setting<'_>]) -> Option<Code>,
    ) -> (Code, Vec<(Counts, usize)>) {
        let plan = TopicPlan {
            wanted: &[("segment.bytes", "1"), ("segment.ms", "1")],
            name: "state",
            partitions: Some(1),
            replication_factor: None,
            required: Vec::new(),
        };
        let made = RefCell::new(Vec::new());
        let ask = |counts, wanted: &[Setting<'_>], validate_only: bool| {
            let refusal = refusal(counts, wanted);
            if refusal.is_none() && !validate_only {
                made.borrow_mut().push((counts, wanted.len()));
            }
            refusal.or(Some(Code::NoError))
        };
        let answer = plan.negotiate(ask, || Some((8, 3)), false).unwrap();
        (answer, made.into_inner())
    }

    #[test]
    fn an_old_broker_is_given_its_own_default_replication_factor() {
        let old = create(|counts, _| (counts.1 < 0).then_some(Code::UnsupportedFeature));
        assert_eq!(old, (Code::NoError, vec![((1, 3), 2)]));
    }

    #[test]
    fn only_the_settings_that_a_policy_refuses_are_left_out() {
        let picky = create(|_, wanted| {
            let is_refused = wanted.iter().any(|(key, _)| *key == "segment.bytes");
            is_refused.then_some(Code::PolicyViolation)
        });
        assert_eq!(picky, (Code::NoError, vec![((1, BROKER_DEFAULT), 1)]));
        let closed = create(|_, _| Some(Code::PolicyViolation));
        assert_eq!(closed, (Code::PolicyViolation, vec![]));
    }
}
