//! Prints log events on stderr, one line each.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, Registry};

use crate::config::LogFormat;
use crate::escape::{self, escape};
use crate::logging::{PipelineContext, QUIET_SPAN, SourceName, TRANSIENT_TARGET};
use crate::progress;

static LEVEL: RwLock<Level> = RwLock::new(Level::INFO);
static IS_JSON: AtomicBool = AtomicBool::new(false);
static NAMES_PIPELINES: AtomicBool = AtomicBool::new(false);

pub fn start() {
    let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
    let has_colour = io::stderr().is_terminal() && !is_plain;
    Registry::default().with(Printer { has_colour }).init();
}

pub fn use_level(level: Level) {
    *LEVEL.write().unwrap_or_else(PoisonError::into_inner) = level;
    // `tracing` asks `Printer::enabled` once for each log statement, and caches the answer.
    tracing::callsite::rebuild_interest_cache();
}

fn is_printed(event: &Metadata<'_>) -> bool {
    *event.level() <= *LEVEL.read().unwrap_or_else(PoisonError::into_inner)
}

pub fn use_format(format: LogFormat) {
    IS_JSON.store(format == LogFormat::Json, Relaxed);
    if format == LogFormat::Json {
        progress::hide();
    }
}

/// Makes text lines name their pipeline, for a process that runs several. JSON lines always do.
pub fn name_pipelines() {
    NAMES_PIPELINES.store(true, Relaxed);
}

struct Printer {
    has_colour: bool,
}

impl Layer<Registry> for Printer {
    /// The events of libraries are never enabled, because they could contain secrets or row values.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, Registry>) -> bool {
        let target = metadata.target();
        target.starts_with("towpath")
            && (metadata.is_span() || target == TRANSIENT_TARGET || is_printed(metadata))
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, Registry>) {
        let spans = || context.event_scope(event).into_iter().flatten();
        if spans().any(|span| span.name() == QUIET_SPAN) {
            return;
        }
        let pipeline = spans().find_map(|span| span.extensions().get::<PipelineContext>().cloned());
        let (metadata, mut fields) = (event.metadata(), Fields::default());
        event.record(&mut fields);
        if let Some(SourceName(name)) = spans().find_map(|span| span.extensions().get().cloned()) {
            fields.message = format!("source {name}: {}", fields.message);
        }
        if let Some(pipeline) = &pipeline
            && metadata.target() == TRANSIENT_TARGET
        {
            pipeline
                .errors
                .record(fields.code.clone(), fields.message.clone());
        }
        if is_printed(metadata) {
            let time = format!("{:.3}", jiff::Timestamp::now());
            let name = pipeline.map(|pipeline| pipeline.name);
            let line = match IS_JSON.load(Relaxed) {
                true => json_line(time, *metadata.level(), name, fields),
                false => self.text_line(time, *metadata.level(), name, fields),
            } + "\n";
            _ = progress::suspended(|| io::stderr().write_all(line.as_bytes()));
        }
    }
}

impl Printer {
    fn text_line(
        &self,
        time: String,
        level: Level,
        pipeline: Option<String>,
        fields: Fields,
    ) -> String {
        let colour = match level {
            Level::ERROR => "1;31",
            Level::WARN => "33",
            Level::INFO => "32",
            _ => "34",
        };
        let mut line = match self.has_colour {
            true => format!("\x1b[2m{time}\x1b[0m \x1b[{colour}m{level:5}\x1b[0m "),
            false => format!("{time} {level:5} "),
        };
        if let Some(pipeline) = pipeline.filter(|_| NAMES_PIPELINES.load(Relaxed)) {
            line += &format!("[{pipeline}] ");
        }
        if let Some(code) = fields.code {
            line += &format!("{code}: ");
        }
        line += &escape(&fields.message).to_string();
        for (key, value) in fields.others {
            line += &format!(" {key}={}", escape(&value.to_string()));
        }
        line
    }
}

fn json_line(time: String, level: Level, pipeline: Option<String>, fields: Fields) -> String {
    // The fixed keys come last, so that a field with the same name cannot replace one.
    let code = fields.code.map(|code| ("code", code.into()));
    let keys = fields.others.into_iter().chain(code).chain([
        ("time", time.into()),
        ("level", level.as_str().to_ascii_lowercase().into()),
        ("pipeline", pipeline.into()),
        ("message", fields.message.into()),
    ]);
    let object: Map<_, _> = keys.map(|(key, value)| (key.into(), value)).collect();
    escape::to_json(&object).unwrap_or_default()
}

#[derive(Default)]
struct Fields {
    message: String,
    code: Option<String>,
    others: Vec<(&'static str, Value)>,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.message = value.into(),
            "code" => self.code = Some(value.into()),
            name => self.others.push((name, value.into())),
        }
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.others.push((field.name(), value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.others.push((field.name(), value.into()));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.others.push((field.name(), value.into()));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::logging::{ErrorLog, pipeline_span, quietly, transient};

    #[test]
    fn only_transient_warnings_in_the_span_are_recorded_and_not_quiet_ones() {
        let errors = Arc::new(ErrorLog::default());
        let subscriber = Registry::default().with(Printer { has_colour: false });
        tracing::subscriber::with_default(subscriber, || {
            pipeline_span("shop", errors.clone()).in_scope(|| {
                transient!("TP2001", attempt = 2, "cannot reach {}", "db");
                tracing::warn!("an ordinary warning");
                quietly(|| transient!("TP2001", "a quiet one"));
            });
            transient!("TP2001", "outside the span");
        });
        let errors = errors.lock().clone();
        assert_eq!(errors.count, 1);
        assert_eq!(errors.last.unwrap().text(), "TP2001: cannot reach db");
    }

    #[test]
    fn fields_are_escaped_and_cannot_replace_a_fixed_key() {
        let fields = || Fields {
            message: "a\nb".into(),
            code: Some("TP2001".into()),
            others: vec![("level", 7.into()), ("table", "\u{9b}".into())],
        };
        assert_eq!(
            Printer { has_colour: false }.text_line("T".into(), Level::WARN, None, fields()),
            r#"T WARN  TP2001: a\x0ab level=7 table="\xc2\x9b""#
        );
        assert_eq!(
            json_line("T".into(), Level::WARN, None, fields()),
            r#"{"code":"TP2001","level":"warn","message":"a\nb","pipeline":null,"table":"\u009b","time":"T"}"#
        );
    }
}
