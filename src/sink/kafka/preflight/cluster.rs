//! Sends requests to the brokers, and writes the shell commands that fix a problem.

use std::sync::Arc;
use std::time::Duration;

use crate::error_code::ErrorCode;
use crate::kafka::{BrokerError, ClusterProbe, KafkaSettings};
use crate::preflight::Report;
use crate::preflight::login::ANSWER_TIMEOUT;
use crate::shell::shell_word;
use crate::state::store::StateTopic;
use crate::threads::unblock;
use towpath_core::route::Topic;

/// Used once the cluster has answered, because it may have to start a coordinator.
const LONG_TIMEOUT: Duration = Duration::from_secs(30);

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub enum Failure {
    Refused(BrokerError),
    TimedOut,
}

pub struct Cluster<'a> {
    pub settings: &'a KafkaSettings,
    pub probe: Arc<ClusterProbe>,
    pub is_transactional: bool,
    pub state: StateTopic,
    /// Their ids and advertised addresses.
    pub brokers: Vec<(i32, String)>,
}

impl Cluster<'_> {
    pub fn timeout(&self) -> Duration {
        match self.brokers.is_empty() {
            true => ANSWER_TIMEOUT,
            false => LONG_TIMEOUT,
        }
    }

    /// After a timeout, the request stays blocked in its thread until `ClusterProbe::cancel`.
    pub async fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&ClusterProbe) -> Result<T, BrokerError> + Send + 'static,
    ) -> Result<T> {
        let probe = self.probe.clone();
        let asking = unblock(move || crate::logging::quietly(|| request(&probe)));
        match tokio::time::timeout(self.timeout(), asking).await {
            Ok(answer) => answer.map_err(Failure::Refused),
            Err(_) => Err(Failure::TimedOut),
        }
    }

    pub async fn broker_number(&self, name: &'static str) -> Result<Option<u64>> {
        let broker = self.brokers.first().map(|(id, _)| *id);
        self.ask(move |probe| Ok(broker.and_then(|id| probe.broker_number(id, name))))
            .await
    }

    /// A command line for one of the scripts that come with Kafka.
    pub fn command(&self, script: &str, arguments: &str) -> String {
        let brokers = shell_word(self.settings.brokers());
        format!("kafka-{script}.sh --bootstrap-server {brokers} {arguments}")
    }

    /// `kind` is `topic`, `group` or `transactional-id`.
    pub fn allow(&self, operations: &[&str], kind: &str, name: &str) -> String {
        let user = match self.settings.property("sasl.username") {
            Some(user) => user,
            None if self.probe.admin.client().context().uses_tokens() => "SUBJECT-OF-THE-TOKEN",
            None if self.settings.has_client_certificate() => "SUBJECT-OF-THE-CERTIFICATE",
            None => "ANONYMOUS",
        };
        let principal = shell_word(&format!("User:{user}"));
        let operations = operations.join(" --operation ");
        let rule = format!("--allow-principal {principal} --operation {operations}");
        self.command("acls", &format!("--add {rule} --{kind} {name}"))
    }

    pub fn configure(&self, topic: &str, setting: &str) -> String {
        let arguments = format!("--alter --topic {topic} --add-config {setting}");
        self.command("configs", &arguments)
    }

    pub fn create(&self, topic: &Topic, options: &str) -> String {
        let (name, partitions) = (&topic.name, topic.initial_partitions().unwrap_or(1));
        let arguments = format!("--create --topic {name} --partitions {partitions} {options}");
        self.command("topics", &arguments)
    }

    pub fn replication_option(&self) -> String {
        format!("--replication-factor {}", self.brokers.len().min(3))
    }

    pub fn report_failure(&self, failure: Failure, report: &mut Report) {
        if let Failure::Refused(error) = failure {
            let wanted = "brokers that take these Kafka properties";
            report.error("login", error).wanted(wanted);
            return;
        }
        let mut found = format!("no answer in {} s", self.timeout().as_secs());
        if let Some(why) = self.probe.admin.last_failure() {
            found += &format!(": {why}");
        }
        let fix = if self.brokers.is_empty() {
            "start the brokers, or correct sink and the Kafka property security.protocol"
        } else {
            "see that all brokers are up, and reachable at the addresses in their advertised.listeners"
        };
        let wanted = "brokers that answer";
        report
            .fail(ErrorCode::KafkaUnreachable, "connection", found)
            .wanted(wanted)
            .fix(fix);
    }
}
