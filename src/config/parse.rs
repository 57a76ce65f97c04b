//! Parsers for the text of one setting. An error says what to write instead, and the caller adds where it was given.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::ops::RangeBounds;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo};
use tracing::Level;

use crate::home::expand_home;
use crate::mysql::strip_scheme;
use crate::settings::OnHazard;
use crate::sink::canal::BatchMode;
use crate::sink::{Delivery, HeaderFormat};
use crate::source::OnPositionLost;
use towpath_core::route::is_same_word;

type Result<T> = std::result::Result<T, String>;

/// This is far more than a real topic has, and Kafka's protocol can still number them.
const MAX_PARTITIONS: u32 = 1_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn from_str<T: FromStr<Err: Display>>(text: &str) -> Result<T> {
    text.parse().map_err(|why: T::Err| why.to_string())
}

pub fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    let found = (names.iter()).position(|name| is_same_word(text, name));
    found
        .map(|index| choices[index].1)
        .ok_or_else(|| format!("{text:?} is not one of {}", names.join(", ")))
}

fn within<T: PartialOrd>(value: T, range: impl RangeBounds<T>, remedy: &str) -> Result<T> {
    range.contains(&value).then_some(value).ok_or(remedy.into())
}

pub fn boolean(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("{text:?} is not one of true, false")),
    }
}

pub fn log_format(text: &str) -> Result<LogFormat> {
    let choices = [("text", LogFormat::Text), ("json", LogFormat::Json)];
    one_of(text, &choices)
}

pub fn log_level(text: &str) -> Result<Level> {
    let choices = [
        ("error", Level::ERROR),
        ("warn", Level::WARN),
        ("info", Level::INFO),
        ("debug", Level::DEBUG),
        ("trace", Level::TRACE),
    ];
    one_of(text, &[("warning", Level::WARN)]).or_else(|_| one_of(text, &choices))
}

pub fn delivery(text: &str) -> Result<Delivery> {
    let choices = [
        ("at-least-once", Delivery::AtLeastOnce),
        ("exactly-once", Delivery::ExactlyOnce),
    ];
    one_of(text, &choices)
}

pub fn header_format(text: &str) -> Result<HeaderFormat> {
    let choices = [
        ("json", HeaderFormat::Json),
        ("text", HeaderFormat::Text),
        ("none", HeaderFormat::None),
    ];
    one_of(text, &choices)
}

pub fn batch_mode(text: &str) -> Result<BatchMode> {
    let choices = [
        ("memsize", BatchMode::MemSize),
        ("itemsize", BatchMode::ItemSize),
    ];
    one_of(text, &choices)
}

pub fn on_position_lost(text: &str) -> Result<OnPositionLost> {
    let choices = [
        ("latest", OnPositionLost::Latest),
        ("earliest", OnPositionLost::Earliest),
        ("backfill", OnPositionLost::Backfill),
        ("stop", OnPositionLost::Stop),
    ];
    one_of(text, &choices)
}

pub fn stop_or_continue(text: &str) -> Result<OnHazard> {
    let choices = [("stop", OnHazard::Stop), ("continue", OnHazard::Continue)];
    one_of(text, &choices)
}

pub fn duration(text: &str) -> Result<Duration> {
    duration_up_to(text, 366)
}

pub fn retention(text: &str) -> Result<Duration> {
    duration_up_to(text, 100 * 366)
}

pub fn timeout(text: &str) -> Result<Duration> {
    let second = Duration::from_secs(1);
    within(duration(text)?, second.., "choose at least 1s")
}

/// A leader that is cut off goes on for 0.4 of this after its session has ended. `Counters::raised` allows it a minute.
pub fn session_timeout(text: &str) -> Result<Duration> {
    let range = Duration::from_secs(1)..=Duration::from_secs(120);
    within(duration(text)?, range, "choose from 1s to 2m")
}

/// Ignores case, so `5M` is five minutes. Months and years are refused, because their length varies.
fn duration_up_to(text: &str, max_days: u64) -> Result<Duration> {
    let words: Vec<_> = text.split_whitespace().collect();
    let span = match words.join(" ").to_ascii_lowercase().as_str() {
        "0" => Some(Span::new()),
        // jiff reads a comma as a decimal point, so 1,000s would be one second.
        text if text.contains(',') => None,
        text => text.parse().ok(),
    };
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .and_then(|signed| Duration::try_from(signed).ok())
        .filter(|duration| duration.subsec_nanos() % 1_000_000 == 0)
        .filter(|duration| *duration <= Duration::from_secs(max_days * 86_400))
        .ok_or_else(|| {
            format!("write a number with a unit, such as 500ms, 30s, 5m, 1h30m or 7d; it must be whole milliseconds, up to {max_days}d")
        })
}

pub fn size(text: &str) -> Result<usize> {
    let text = text.trim();
    // bytesize reports an overflow as u64::MAX. A plain number of bytes cannot have overflowed.
    let is_plain = u64::from_str(text.trim_end_matches(['b', 'B']).trim_end()).is_ok();
    (text.parse().ok())
        .filter(|ByteSize(bytes)| is_plain || *bytes < u64::MAX)
        .and_then(|ByteSize(bytes)| usize::try_from(bytes).ok())
        .ok_or("write a size such as 1000000, 512KiB, 16MiB or 1.5GiB, below 16EiB".into())
}

pub fn message_size(text: &str) -> Result<usize> {
    let remedy = "choose a size from 2kB to 1GB";
    within(size(text)?, 2000..=1_000_000_000, remedy)
}

pub fn backfill_connections(text: &str) -> Result<usize> {
    const MOST: usize = crate::backfill::MAX_CONNECTIONS;
    let number = text.parse().ok().filter(|it| (1..=MOST).contains(it));
    number.ok_or(format!("write a whole number from 1 to {MOST}"))
}

pub fn chunk_size(text: &str) -> Result<usize> {
    let remedy = "choose a size from 1kB to 256MiB";
    within(size(text)?, 1000..=256 << 20, remedy)
}

pub fn canal_buffer(text: &str) -> Result<usize> {
    within(
        size(text)?,
        64 << 10..=2 << 30,
        "choose a size from 64KiB to 2GiB",
    )
}

pub fn batch_unit(text: &str) -> Result<usize> {
    within(size(text)?, 1.., "choose 1 byte or more")
}

pub fn segment_size(text: &str) -> Result<usize> {
    let remedy = "choose 1kB or more, and give the unit, as in 64MiB";
    within(size(text)?, 1000.., remedy)
}

pub fn sort_memory(text: &str) -> Result<usize> {
    within(size(text)?, 64 << 10.., "choose at least 64KiB")
}

pub fn positive(text: &str) -> Result<NonZeroU32> {
    (text.parse().ok()).ok_or("write a whole number above zero, in digits only".into())
}

pub fn server_id(text: &str) -> Result<u32> {
    let id = positive(text).map_err(|_| "write a number from 1 to 4294967295")?;
    Ok(id.get())
}

pub fn partition(text: &str) -> Result<u32> {
    let number = text.parse().ok().filter(|number| *number <= MAX_PARTITIONS);
    number.ok_or(format!("write a whole number up to {MAX_PARTITIONS}"))
}

pub fn partition_count(text: &str) -> Result<NonZeroU32> {
    NonZeroU32::new(partition(text)?).ok_or("write at least 1".into())
}

/// librdkafka refuses to ask for more.
pub fn topic_partitions(text: &str) -> Result<u32> {
    let remedy = "write a number from 1 to 100000, or leave it out for the broker's default";
    within(text.parse().unwrap_or(0), 1..=100_000, remedy)
}

pub fn replication_factor(text: &str) -> Result<u32> {
    let remedy = "write a number from 1 to 1000, or leave it out for the broker's default";
    within(text.parse().unwrap_or(0), 1..=1000, remedy)
}

pub fn topic_setting(text: &str) -> Result<(String, String)> {
    let (key, value) = property(text)?;
    let is_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let is_valid = !key.is_empty()
        && key.chars().all(is_name)
        && !value.trim().contains(|c: char| c == '=' || c.is_control());
    let remedy = "give each setting by itself, as in retention.ms=-1";
    (is_valid.then(|| (key, value.trim().into()))).ok_or(remedy.into())
}

/// The pattern may have `=` in it, and the name may not.
pub fn logical_table(text: &str) -> Result<(String, String)> {
    let parts = text.rsplit_once('=').map(|it| (it.0.trim(), it.1.trim()));
    let parts = parts.filter(|(pattern, _)| !pattern.is_empty());
    let (pattern, name) =
        parts.ok_or(r"write REGEX=DATABASE.TABLE, as in 'ord_\d+\.orders_\d+=shop.orders'")?;
    Ok((pattern.into(), name.into()))
}

pub fn column_name(text: &str) -> Result<String> {
    let is_valid = (1..=64).contains(&text.chars().count())
        && text.trim() == text
        && !text.contains(char::is_control);
    (is_valid.then(|| text.into()))
        .ok_or("write a column's name of 1 to 64 characters, such as _shard".into())
}

pub fn path(text: &str) -> Result<PathBuf> {
    if text.is_empty() {
        Err("the path is empty".into())
    } else if text.contains("-----BEGIN") {
        // An error about this "path" would print the private key.
        Err("give the path of a file, not its content".into())
    } else {
        Ok(expand_home(text))
    }
}

/// The name becomes part of paths and topic names.
pub fn pipeline_name(text: &str) -> Result<String> {
    let is_valid = text.len() <= 200
        && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let remedy = "use up to 200 letters, digits, dots, dashes and underscores, not starting with a dot or dash";
    is_valid.then(|| text.into()).ok_or(remedy.into())
}

pub fn source_name(text: &str) -> Result<String> {
    let remedy = "a source's name has up to 64 letters, digits, dots, dashes and underscores, and does not start with a dot or dash";
    (pipeline_name(text).ok().filter(|name| name.len() <= 64)).ok_or(remedy.into())
}

/// The URL is left as text, and read as that source's `source`.
pub fn merged_source(text: &str) -> Result<(String, String)> {
    let named = text
        .split_once('=')
        .filter(|(name, _)| !name.contains("://"));
    let (name, url) = named.ok_or("write NAME=mysql://USER[:PASSWORD]@HOST[:PORT]")?;
    Ok((source_name(name.trim())?, url.trim().into()))
}

pub fn database(name: &str) -> Result<String> {
    let is_valid =
        (1..=64).contains(&name.chars().count()) && !name.contains('\0') && !name.ends_with(' ');
    let remedy = "a database's name has 1 to 64 characters, and does not end in a space";
    is_valid.then(|| name.into()).ok_or(remedy.into())
}

pub fn digest_user(name: &str) -> Result<String> {
    let is_valid = !name.is_empty() && !name.contains(':');
    let remedy = "write the user's name alone, and give the password as zookeeper_password";
    is_valid.then(|| name.into()).ok_or(remedy.into())
}

pub fn rename(text: &str) -> Result<(String, String)> {
    let (old, new) = text.split_once('=').ok_or("write OLD=NEW")?;
    if new.contains(',') && new.contains('=') {
        return Err("a comma does not separate names; give each OLD=NEW by itself".into());
    }
    Ok((database(old)?, database(new)?))
}

pub fn property(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}

pub fn listen_address(text: &str) -> Result<String> {
    let text = strip_scheme(text, "http://").map_or(text, |rest| rest.trim_end_matches('/'));
    match text.rsplit_once(':') {
        Some((host, port))
            if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() =>
        {
            Ok(text.into())
        }
        _ => Err(
            "write HOST:PORT, such as 127.0.0.1:9464, or 0.0.0.0:9464 for every interface".into(),
        ),
    }
}

pub fn time_zone(text: &str) -> Result<TimeZone> {
    let parser = jiff::fmt::temporal::DateTimeParser::new();
    let zone = parser.parse_time_zone(java_offset(text).as_deref().unwrap_or(text));
    // Also +8 and +8:00.
    let short = || parser.parse_time_zone(java_offset(&format!("UTC{text}")).unwrap_or_default());
    zone.or_else(|_| short()).map_err(|_| {
        format!("{text:?} is neither a zone that this system knows, such as Asia/Shanghai, nor an offset such as +08:00")
    })
}

/// Users mean `GMT+8` as Java does: east of Greenwich. jiff would read it as POSIX does: west.
fn java_offset(text: &str) -> Option<String> {
    let upper = text.to_ascii_uppercase();
    let signed = upper.strip_prefix("GMT").or(upper.strip_prefix("UTC"))?;
    let (sign, digits) = signed.split_at_checked(1)?;
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
        None => (digits, "00"),
    };
    (sign == "+" || sign == "-").then(|| format!("{sign}{hours:0>2}:{minutes}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first release accepted digits and then a unit, in any case and with any white space around the unit.
    fn released_spellings(number: u64, unit: &str) -> Vec<String> {
        let mut spellings = vec![format!("00{number}{unit}")];
        for unit in [unit.to_owned(), unit.to_lowercase(), unit.to_uppercase()] {
            for space in ["", " ", "  ", "\t", "\n", "\u{a0}", "\u{3000}"] {
                spellings.push(format!("{number}{space}{unit}"));
                spellings.push(format!("{number}{unit}{space}"));
            }
        }
        spellings
    }

    #[test]
    fn released_durations_keep_their_meaning() {
        const DAY: u64 = 86_400_000;
        let units = [
            ("ms", 1),
            ("s", 1000),
            ("m", 60_000),
            ("h", 3_600_000),
            ("d", DAY),
        ];
        for (unit, millis) in units {
            for number in [0, 1, 90, 366 * DAY / millis, 36_600 * DAY / millis] {
                let expected = Duration::from_millis(number * millis);
                for text in released_spellings(number, unit) {
                    assert_eq!(retention(&text), Ok(expected), "{text:?}");
                    let is_allowed = number * millis <= 366 * DAY;
                    assert_eq!(duration(&text).ok(), is_allowed.then_some(expected));
                }
            }
        }
        assert_eq!(duration("0"), Ok(Duration::ZERO));
    }

    #[test]
    fn released_sizes_keep_their_meaning() {
        for (unit, bytes) in [
            ("", 1),
            ("B", 1),
            ("kB", 1000),
            ("MB", 1_000_000),
            ("GB", 1_000_000_000),
            ("KiB", 1 << 10),
            ("MiB", 1 << 20),
            ("GiB", 1 << 30),
        ] {
            for number in [0, 1, 512, u64::MAX / bytes] {
                for text in released_spellings(number, unit) {
                    assert_eq!(size(&text), Ok((number * bytes) as usize), "{text:?}");
                }
            }
        }
    }

    #[test]
    fn units_combine_and_numbers_take_fractions() {
        for text in ["1h30m", "1H 30M", "1.5h", "90 minutes"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(5400)), "{text}");
        }
        assert_eq!(duration("1w1d"), Ok(Duration::from_secs(8 * 86_400)));
        assert_eq!(size("1.5GiB"), Ok(3 << 29));
        assert_eq!(size("1.5 kB"), Ok(1500));
    }

    #[test]
    fn overflow_negatives_and_nonsense_are_refused() {
        let huge = "18446744073709551615s 1000ms";
        for text in [
            "", "5", "s", "-5s", "5s ago", "1 30m", "1,000s", "1mo", "1y", "1us", "366d1ms", huge,
        ] {
            assert!(duration(text).unwrap_err().contains("1h30m"), "{text}");
        }
        let huge = ["18446744073709551616", "17179869184GiB", "16.5EiB"];
        let wrong = ["", "MiB", "-1", "-1MiB", "1.5", "1,5GiB", "1e3", "1 0kB"];
        for text in wrong.into_iter().chain(huge) {
            assert!(size(text).unwrap_err().contains("1.5GiB"), "{text}");
        }
    }

    #[test]
    fn an_offset_after_gmt_or_utc_keeps_its_sign() {
        for (text, minutes) in [
            ("GMT+8", 480),
            ("utc-03:30", -210),
            ("GMT+0530", 330),
            ("UTC", 0),
            ("+8", 480),
            ("-3:30", -210),
        ] {
            let offset = time_zone(text)
                .unwrap()
                .to_offset(jiff::Timestamp::UNIX_EPOCH);
            assert_eq!(offset.seconds(), minutes * 60, "{text}");
        }
    }
}
