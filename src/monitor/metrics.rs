//! Statuses in Prometheus's text format. They are computed for each scrape, so they cost the stream nothing.

use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use super::source_status::SourceStatus;
use super::tables::OTHER_TABLES;
use super::warnings::{FileState, WarningKind};
use super::{Side, State, Status};

/// The first tables of a pipeline to have rows get labels of their own. The rest share one.
const MAX_LABELLED_TABLES: usize = 200;

/// The values of a metric's labels after `pipeline`, and its value.
type Samples = Vec<(Vec<String>, f64)>;

struct Metric {
    /// The name of a counter ends in `_total`.
    name: &'static str,
    help: &'static str,
    labels: &'static [&'static str],
    samples: fn(&Status) -> Samples,
}

const METRICS: &[Metric] = &[
    Metric {
        name: "towpath_build_info",
        help: "Always 1.",
        labels: &["version"],
        samples: |_| vec![(vec![env!("CARGO_PKG_VERSION").into()], 1.0)],
    },
    Metric {
        name: "towpath_state",
        help: "1 for the state that the pipeline is in.",
        labels: &["state"],
        samples: |status| {
            let sample = |state: State| (vec![state.to_string()], f64::from(state == status.state));
            State::SELF_REPORTED.map(sample).into()
        },
    },
    Metric {
        name: "towpath_stuck",
        help: "1 while this side holds the pipeline up.",
        labels: &["side"],
        samples: |status| {
            let sample = |side: Side| {
                (
                    vec![side.to_string()],
                    f64::from(status.stuck.contains(&side)),
                )
            };
            Side::ALL.map(sample).into()
        },
    },
    Metric {
        name: "towpath_lag_seconds",
        help: "The age of the oldest transaction that the sink has not acknowledged.",
        labels: &[],
        samples: |status| one(status.lag_seconds),
    },
    Metric {
        name: "towpath_lag_bytes",
        help: "The log between the acknowledged position and its end.",
        labels: &[],
        samples: |status| integer(status.lag_bytes),
    },
    Metric {
        name: "towpath_rows_total",
        help: "Changed rows that were passed to the sink.",
        labels: &["table", "operation"],
        samples: rows,
    },
    Metric {
        name: "towpath_errors_total",
        help: "Logged failures of the source, the sink or the disk.",
        labels: &[],
        samples: |status| integer(Some(status.error_count)),
    },
    Metric {
        name: "towpath_last_reload_successful",
        help: "0 if the last reload was refused, or left a pipeline failed or waiting. 1 otherwise, also before the first.",
        labels: &[],
        samples: |status| {
            let reload = status.last_reload.as_ref();
            one(Some(reload.is_none_or(|it| it.succeeded).into()))
        },
    },
    Metric {
        name: "towpath_last_reload_timestamp_seconds",
        help: "When the last reload ended.",
        labels: &[],
        samples: |status| timestamp(status.last_reload.as_ref().map(|it| &it.time)),
    },
    Metric {
        name: "towpath_gaps",
        help: "Ranges of the log that were never read or went to another destination, as kept in the state.",
        labels: &[],
        samples: |status| saved(status, status.gap_count),
    },
    Metric {
        name: "towpath_last_gap_timestamp_seconds",
        help: "When the latest gap was recorded.",
        labels: &[],
        samples: |status| timestamp(status.gaps.last().map(|gap| &gap.time)),
    },
    Metric {
        name: "towpath_skips",
        help: "Transactions and events that were skipped because of a setting, as kept in the state.",
        labels: &[],
        samples: |status| saved(status, status.skip_count),
    },
    Metric {
        name: "towpath_dead_letters",
        help: "Messages that were dead-lettered as too large, as kept in the state.",
        labels: &[],
        samples: |status| saved(status, status.dead_letters),
    },
    Metric {
        name: "towpath_backfilling",
        help: "1 while a table is being copied or waits for it.",
        labels: &[],
        samples: |status| saved(status, status.backfilling.into()),
    },
    Metric {
        name: "towpath_backfill_rows",
        help: "Rows that backfills have copied, as kept in the state.",
        labels: &[],
        samples: |status| saved(status, status.rows_copied),
    },
    Metric {
        name: "towpath_purge_left_seconds",
        help: "The time until the server may purge a closed file that the pipeline needs.",
        labels: &[],
        samples: |status| {
            let purge = status.purge.as_ref();
            let purge = purge.filter(|purge| purge.file_state != FileState::Open);
            integer(purge.and_then(|purge| purge.seconds_left))
        },
    },
    Metric {
        name: "towpath_log_files_left",
        help: "File numbers left before the server stops logging.",
        labels: &[],
        samples: |status| integer(status.log_files_left.map(u64::from)),
    },
    Metric {
        name: "towpath_warning",
        help: "1 while the status shows this warning.",
        labels: &["kind"],
        samples: |status| {
            let shown = |kind| f64::from(status.warnings.iter().any(|it| it.kind == kind));
            vec![
                (vec!["purge".into()], shown(WarningKind::Purge)),
                (vec!["file_number".into()], shown(WarningKind::FileNumber)),
                (vec!["uncopied".into()], shown(WarningKind::Uncopied)),
                (vec!["copy_failed".into()], shown(WarningKind::CopyFailed)),
                (vec!["clock_skew".into()], shown(WarningKind::ClockSkew)),
            ]
        },
    },
    Metric {
        name: "towpath_source_up",
        help: "1 while this source of a merge answers.",
        labels: &["source"],
        samples: |status| of_sources(status, |it| it.up.map(f64::from)),
    },
    Metric {
        name: "towpath_source_lag_seconds",
        help: "The age of the oldest transaction of this source that the sink has not acknowledged.",
        labels: &["source"],
        samples: |status| of_sources(status, |it| it.lag_seconds),
    },
    Metric {
        name: "towpath_source_holding_seconds",
        help: "For how long this source has held the merge, or 0.",
        labels: &["source"],
        samples: |status| of_sources(status, |it| Some(it.holding_seconds)),
    },
    Metric {
        name: "towpath_source_bypassed",
        help: "1 while the merge goes on without this source.",
        labels: &["source"],
        samples: |status| of_sources(status, |it| Some(it.bypassed.into())),
    },
    Metric {
        name: "towpath_source_late_transactions",
        help: "Transactions of this source that were sent after a later one, as kept in the state.",
        labels: &["source"],
        samples: |status| {
            of_sources(status, |it| {
                it.position.as_ref().map(|_| it.late_transactions as f64)
            })
        },
    },
    Metric {
        name: "towpath_source_clock_offset_seconds",
        help: "How far this source's clock is ahead of towpath's.",
        labels: &["source"],
        samples: |status| of_sources(status, |it| it.clock_offset_seconds),
    },
];

fn of_sources(status: &Status, value: fn(&SourceStatus) -> Option<f64>) -> Samples {
    let read = status.sources.iter().filter(|it| !it.is_retired());
    (read.filter_map(|it| Some((vec![it.name.clone()], value(it)?)))).collect()
}

/// An unknown value has no sample, so that nobody mistakes it for zero.
fn one(value: Option<f64>) -> Samples {
    value.map(|value| (Vec::new(), value)).into_iter().collect()
}

fn integer(value: Option<u64>) -> Samples {
    one(value.map(|value| value as f64))
}

fn timestamp(text: Option<&String>) -> Samples {
    let time = text.and_then(|text| text.parse().ok());
    one(time.map(|time: jiff::Timestamp| time.as_second() as f64))
}

/// A count from the saved state. It is unknown until there is one.
fn saved(status: &Status, count: u64) -> Samples {
    integer(status.position.as_ref().map(|_| count))
}

fn rows(status: &Status) -> Samples {
    let tables = status.tables.iter().enumerate();
    let samples = tables.flat_map(|(index, stats)| {
        let table = match index {
            ..MAX_LABELLED_TABLES => &stats.table,
            _ => OTHER_TABLES,
        };
        let counts = [
            ("insert", stats.inserts),
            ("update", stats.updates),
            ("delete", stats.deletes),
        ];
        counts.map(|(operation, count)| (vec![table.into(), operation.into()], count as f64))
    });
    samples.collect()
}

pub fn render(statuses: &[Status]) -> prometheus::Result<String> {
    let registry = Registry::new();
    for metric in METRICS {
        let options = Opts::new(metric.name, metric.help);
        let labels = [&["pipeline"], metric.labels].concat();
        let samples = statuses.iter().flat_map(|status| {
            let samples = (metric.samples)(status).into_iter();
            samples.map(|(labels, value)| ([vec![status.name.clone()], labels].concat(), value))
        });
        if metric.name.ends_with("_total") {
            let counters = CounterVec::new(options, &labels)?;
            for (labels, value) in samples {
                let counter = counters.get_metric_with_label_values(&labels)?;
                counter.inc_by(value);
            }
            registry.register(Box::new(counters))?;
        } else {
            let gauges = GaugeVec::new(options, &labels)?;
            for (labels, value) in samples {
                gauges.get_metric_with_label_values(&labels)?.set(value);
            }
            registry.register(Box::new(gauges))?;
        }
    }
    for latency in statuses.iter().filter_map(|it| it.sink_latency.clone()) {
        registry.register(Box::new(latency))?;
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::sink_timer::LATENCY_METRIC;
    use crate::monitor::tables::TableStats;

    #[test]
    fn table_labels_are_bounded_and_no_row_is_lost() {
        let table = |number| TableStats {
            table: format!("d.t{number}"),
            inserts: 2,
            updates: 0,
            deletes: 0,
            rows_per_second: 0.0,
        };
        let status = Status {
            name: "shop".into(),
            tables: (0..5000).map(table).collect(),
            ..Status::default()
        };
        let text = render(&[status]).unwrap();
        let series = text.matches("\ntowpath_rows_total{").count();
        assert_eq!(series, 3 * (MAX_LABELLED_TABLES + 1));
        assert!(text.contains(r#"{operation="insert",pipeline="shop",table="(other)"} 9600"#));
    }

    #[test]
    fn the_manual_lists_every_metric() {
        let manual = include_str!("../../docs/monitoring.md");
        for name in METRICS.iter().map(|it| it.name).chain([LATENCY_METRIC]) {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
