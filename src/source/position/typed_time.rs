//! Reads a time as people type it. A time without a zone is refused: the server, this machine and the user may each have
//! another one, and a wrong guess would skip changes.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, ZonedDateTime};

/// Whether it is a duration, or begins like a date.
pub fn looks_like_time(text: &str) -> bool {
    let is_date = matches!(
        text.as_bytes(),
        [
            b'1' | b'2',
            _,
            _,
            _,
            b'-' | b'/',
            _,
            _,
            b'-' | b'/',
            _,
            _,
            ..
        ]
    );
    is_date || span(text).is_some()
}

pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let wrong = || {
        format!(
            "{text:?} is not an RFC 3339 time with its offset, such as 2030-01-31T08:00:00Z, or a time before now, such as -1h"
        )
    };
    if let Some(span) = span(text) {
        if span.is_positive() && !text.starts_with('+') {
            return Err(format!(
                "{text:?} has no sign; write -{text} for that long ago"
            ));
        }
        let duration = span.to_duration(SpanRelativeTo::days_are_24_hours());
        return duration
            .and_then(|it| crate::clock::now().checked_add(it))
            .map_err(|_| wrong());
    }
    if let Ok(time) = text
        .parse()
        .or_else(|_| text.parse().map(|it: ZonedDateTime| it.timestamp()))
    {
        return Ok(time);
    }
    if let Ok(local) = text.parse::<DateTime>() {
        return Err(format!(
            "{text:?} has no time zone; write {local}Z for UTC, or add your offset, as in {local}+08:00"
        ));
    }
    let (local, zone) = text.rsplit_once(' ').ok_or_else(wrong)?;
    let local: DateTime = local.parse().map_err(|_| wrong())?;
    if let Ok(time) = format!("{local}{zone}").parse() {
        return Ok(time);
    }
    let remedy = format!("write the offset, as in {local}+08:00");
    let zone = TimeZone::get(zone)
        .map_err(|_| format!("{zone:?} is not a zone that this system knows; {remedy}"))?;
    let time = zone.to_ambiguous_timestamp(local).unambiguous();
    time.map_err(|_| format!("the clocks change at {text:?}; {remedy}"))
}

fn span(text: &str) -> Option<Span> {
    // jiff reads a comma as a decimal point.
    (text.to_ascii_lowercase().parse().ok()).filter(|_| !text.contains(','))
}
