use std::io;

use tokio::time::advance;

use super::*;
use crate::error_code::ErrorCode;
use crate::source::testing::{PRIMARY, STANDBY, source_settings};
use towpath_core::model::Position;

fn position(offset: u64) -> Position {
    format!("binlog.000001:{offset}").parse().unwrap()
}

fn refused() -> PipelineError {
    MysqlError::DumpRefused {
        code: 1236,
        message: String::new(),
    }
    .into()
}

fn down() -> PipelineError {
    MysqlError::Link(io::ErrorKind::ConnectionRefused.into()).into()
}

#[test]
fn only_listed_failures_of_the_sink_lead_to_another_term() {
    let state = |error: PipelineError| match Policy::default().classify(&error, false) {
        Next::StepDown(step_down) => Some(step_down.state),
        next => {
            assert_eq!(next, Next::Stop);
            None
        }
    };
    assert_eq!(
        state(BrokerError::Interrupted("fenced".into()).into()),
        Some(State::Starting)
    );
    assert_eq!(
        state(TargetError::Interrupted("deadlock".into()).into()),
        Some(State::Reconnecting)
    );
    assert_eq!(
        state(
            BrokerError::Refused {
                code: ErrorCode::KafkaError,
                cause: String::new(),
                remedy: ""
            }
            .into()
        ),
        None
    );
    assert_eq!(state(TargetError::Loop(String::new()).into()), None);
    assert_eq!(state(refused()), None);
}

#[test]
fn a_failing_transaction_is_isolated_once() {
    let cause = Box::new(TargetError::Unexpected);
    let error = TargetError::InGroup {
        transactions: 5,
        has_copied_rows: false,
        cause,
    }
    .into();
    let mut policy = Policy::default();
    assert_eq!(
        policy.classify(&error, false),
        Next::Isolate(Suspects::Next(5))
    );
    assert_eq!(policy.classify(&error, true), Next::Stop);
}

#[test]
fn a_transaction_that_times_out_gets_a_second_attempt_only_after_stalls() {
    let mut policy = Policy::default();
    let mut stops = |offset, stalled| {
        let error = SinkError::TransactionTimeout {
            position: SourcePosition {
                source: None,
                position: position(offset),
            },
            timeout: Duration::ZERO,
            stalled,
        };
        policy.classify(&error.into(), false) == Next::Stop
    };
    assert!(stops(100, false));
    assert!(!stops(100, true) && stops(100, true));
    assert!(!stops(200, true));
}

#[tokio::test(start_paused = true)]
async fn a_refused_dump_is_tried_again_only_after_a_minute_with_progress() {
    let (settings, stalls) = (source_settings(&[PRIMARY]), Stalls::default());
    for (seconds, has_worked) in [(1, true), (61, false), (61, true)] {
        let mut reconnect = Reconnect::new(&settings, &stalls);
        assert!(reconnect.delay_after(refused()).is_ok());
        advance(Duration::from_secs(seconds)).await;
        if has_worked {
            reconnect.reset();
        }
        assert_eq!(
            reconnect.delay_after(refused()).is_ok(),
            seconds > 60 && has_worked
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_a_new_log_explains_does_not_count() {
    let (settings, stalls) = (source_settings(&[PRIMARY]), Stalls::default());
    let mut reconnect = Reconnect::new(&settings, &stalls);
    assert!(reconnect.delay_after(refused()).is_ok());
    reconnect.forget_refusal();
    assert!(reconnect.delay_after(refused()).is_ok());
    assert!(reconnect.delay_after(refused()).is_err());
}

#[tokio::test(start_paused = true)]
async fn only_a_lasting_failure_of_the_server_leads_to_the_next_address() {
    let (settings, stalls) = (source_settings(&[PRIMARY, STANDBY]), Stalls::default());
    let mut reconnect = Reconnect::new(&settings, &stalls);
    reconnect.begin(Some(STANDBY));
    let mut after = async |seconds, error| {
        advance(Duration::from_secs(seconds)).await;
        reconnect
            .delay_after(error)
            .map(|_| reconnect.address().to_string())
            .ok()
    };
    let full_disk = SourceError::SpillWrite(io::ErrorKind::StorageFull.into());
    assert_eq!(after(0, down()).await.unwrap(), STANDBY);
    assert_eq!(after(9, down()).await.unwrap(), STANDBY);
    assert_eq!(after(1, full_disk.into()).await.unwrap(), STANDBY);
    assert_eq!(after(0, down()).await.unwrap(), PRIMARY);
    assert_eq!(
        after(0, MysqlError::MissingGrant("SELECT").into()).await,
        None
    );
}

/// Fails for as long as the address is not `good`.
async fn try_addresses(reconnect: &mut Reconnect<'_>, good: &str) -> Result<()> {
    let attempt = async |it: &mut Reconnect<'_>| match it.address().to_string() == good {
        true => Ok(()),
        false => Err(down()),
    };
    reconnect.until_done(attempt).await
}

#[tokio::test(start_paused = true)]
async fn a_leader_gives_way_in_time_and_still_comes_to_the_next_address() {
    let (mut settings, stalls) = (source_settings(&[PRIMARY, STANDBY]), Stalls::default());
    settings.failover_after = Duration::from_secs(100);
    let (mut reconnect, began) = (Reconnect::new(&settings, &stalls), Instant::now());
    reconnect.may_give_way = true;
    let error = try_addresses(&mut reconnect, STANDBY).await.unwrap_err();
    assert!((15..=20).contains(&began.elapsed().as_secs()));
    let next = Policy::default().classify(&error, false);
    assert!(matches!(next, Next::StepDown(it) if it.gives_way));
    assert_eq!(
        Side::ALL.map(|side| stalls.since(side).is_some()),
        [true, false, false, false]
    );

    reconnect.may_give_way = false;
    try_addresses(&mut reconnect, STANDBY).await.unwrap();
    assert!((100..=106).contains(&began.elapsed().as_secs()));
    reconnect.begin(Some(PRIMARY));
    assert_eq!(reconnect.address().to_string(), STANDBY);
    advance(ANSWER_LIFETIME).await;
    reconnect.begin(Some(PRIMARY));
    assert_eq!(reconnect.address().to_string(), PRIMARY);
}

#[tokio::test(start_paused = true)]
async fn silence_counts_towards_giving_way_and_a_full_disk_needs_no_wait() {
    let (settings, stalls) = (source_settings(&[PRIMARY]), Stalls::default());
    let full_disk = || SourceError::SpillWrite(io::ErrorKind::StorageFull.into()).into();
    for may_give_way in [false, true] {
        let mut reconnect = Reconnect::new(&settings, &stalls);
        reconnect.may_give_way = may_give_way;
        assert!(reconnect.delay_after(down()).is_ok());
        assert_eq!(reconnect.delay_after(full_disk()).is_err(), may_give_way);
        reconnect.reset();
        advance(GIVE_WAY_AFTER).await;
        assert_eq!(reconnect.delay_after(down()).is_err(), may_give_way);
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_gives_way_once_for_each_failure_of_its_cache() {
    let mut watch = DiskWatch::default();
    for _ in 0..2 {
        let since = Some(Instant::now());
        assert!(watch.check(since).is_none());
        advance(GIVE_WAY_AFTER).await;
        assert!(watch.check(since).is_some() && watch.check(since).is_none());
        assert!(watch.check(None).is_none());
    }
}
