//! `towpath check` for a `kafka://` sink.

mod cluster;
mod retention;
mod state;
mod topics;

use std::sync::Arc;

use crate::error_code::ErrorCode;
use crate::kafka::{ClusterProbe, KafkaSettings};
use crate::preflight::{Preflight, Report};
use crate::sink::{HeaderFormat, SinkSettings};
use crate::state::store::StateTopic;
use crate::threads::unblock;
use crate::wording::{counted, listed};
use cluster::Cluster;

pub async fn check(kafka: &KafkaSettings, is_transactional: bool, preflight: &mut Preflight<'_>) {
    let (settings, report) = (preflight.settings, &mut preflight.report);
    report.section(format!("Kafka {}", kafka.brokers()));
    header(&settings.sink, report);
    preflight.saved.is_unknown = is_transactional;
    let with_token = kafka.clone();
    if let Err(error) = unblock(move || with_token.await_token()).await {
        report
            .error("login", error)
            .wanted("a command that prints a token");
        return;
    }
    let probe = match ClusterProbe::new(kafka) {
        Ok(probe) => Arc::new(probe),
        Err(error) => {
            let wanted = "properties and files that librdkafka can use";
            report.error("properties", error).wanted(wanted);
            return;
        }
    };
    let mut cluster = Cluster {
        settings: kafka,
        probe,
        is_transactional,
        state: StateTopic::of(&settings.name, kafka),
        brokers: Vec::new(),
    };
    let outcome = async {
        let (topic, report) = (cluster.state.name.clone(), &mut preflight.report);
        cluster.brokers = cluster.ask(move |probe| probe.brokers(&topic)).await?;
        let count = counted(cluster.brokers.len(), "broker");
        let addresses = listed(cluster.brokers.iter().map(|(_, address)| address));
        let protocol = kafka.property("security.protocol").unwrap_or("plaintext");
        let protocol = protocol.to_uppercase();
        report.ok("login", format!("{protocol}, to {count}: {addresses}"));
        if let Some(&(broker, _)) = cluster.brokers.first() {
            let request = cluster.ask(move |probe| {
                probe.look_for_authorizer(broker);
                Ok(())
            });
            request.await?;
        }
        topics::check(&cluster, preflight).await?;
        state::check(&cluster, preflight).await?;
        retention::check(&cluster, topics::MAX_TOPICS, preflight).await
    };
    if let Err(failure) = outcome.await {
        cluster.report_failure(failure, &mut preflight.report);
    }
    cluster.probe.cancel();
}

fn header(sink: &SinkSettings, report: &mut Report) {
    if sink.output.kind.properties().is_for_connect && sink.header_format == HeaderFormat::Json {
        report
            .warn(ErrorCode::JsonHeader, "header", "the towpath header is JSON, for which Kafka Connect's default header converter has no schema")
            .wanted("text, if a connector such as Debezium's JDBC sink reads the topics with that converter")
            .cost("consumers that read the header as JSON must change")
            .fix("--header-format text");
    }
}
