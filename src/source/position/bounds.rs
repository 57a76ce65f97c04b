//! Where a run starts and where it ends, as the user says it.

use std::str::FromStr;

use jiff::Timestamp;

use super::typed_time::{looks_like_time, parse_time};
use towpath_core::model::{GtidSet, Position};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    Latest,
    Earliest,
    Position(Position),
    /// After these transactions.
    Gtids(GtidSet),
    /// At the first transaction that committed then or later.
    Time(Timestamp),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Until {
    /// The log's end when the run starts.
    End,
    /// After the last transaction that ends here or earlier.
    Position(Position),
    /// Before the first transaction that committed then or later.
    Time(Timestamp),
}

/// Reads `FILE:OFFSET`, a time or a GTID set. `shape` is the error for anything else.
fn place(text: &str, shape: &str) -> Result<Start, String> {
    let gtids = |text: &str| GtidSet::from_str(text).map_err(|error| error.to_string());
    let (prefix, rest) = text.split_once(':').unwrap_or_default();
    match (
        prefix.to_ascii_lowercase().as_str(),
        text.parse::<Position>(),
    ) {
        ("gtid", _) => gtids(rest).map(Start::Gtids),
        ("time", _) => parse_time(rest).map(Start::Time),
        (_, Ok(position)) => Ok(Start::Position(position)),
        // A date could also be MariaDB's DOMAIN-SERVER-SEQUENCE, so it comes first.
        _ if looks_like_time(text) => parse_time(text).map(Start::Time),
        (_, Err(error)) => match gtids(text) {
            Ok(set) if !set.is_empty() => Ok(Start::Gtids(set)),
            _ if prefix.contains('.') => Err(error.to_string()),
            _ => Err(shape.into()),
        },
    }
}

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const SHAPE: &str = "write latest, earliest, FILE:OFFSET, gtid:SET, or a time such as 2030-01-31T08:00:00Z or -1h";
        match text.to_ascii_lowercase().as_str() {
            "latest" | "now" => Ok(Self::Latest),
            "earliest" => Ok(Self::Earliest),
            _ => place(text, SHAPE),
        }
    }
}

impl FromStr for Until {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const SHAPE: &str = "write end, FILE:OFFSET, or a time such as 2030-01-31T08:00:00Z or -1h";
        match text.to_ascii_lowercase().as_str() {
            "end" | "latest" | "now" => Ok(Self::End),
            _ => match place(text, SHAPE)? {
                Start::Position(position) => Ok(Self::Position(position)),
                Start::Time(time) => Ok(Self::Time(time)),
                Start::Gtids(_) | Start::Latest | Start::Earliest => Err(SHAPE.into()),
            },
        }
    }
}

pub fn micros(time: Timestamp) -> u64 {
    u64::try_from(time.as_microsecond()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GTIDS: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5";

    #[test]
    fn other_spellings_mean_the_same_start() {
        const TIME: &str = "time:2030-01-31T08:00:00Z";
        for (typed, plain) in [
            ("EARLIEST", "earliest"),
            ("now", "latest"),
            (GTIDS, &format!("GTID:{GTIDS}")),
            ("0-1-5", "gtid:0-1-5"),
            ("2030-01-31T08:00:00Z", TIME),
            ("2030-01-31 16:00+08:00", TIME),
            ("2030-01-31 16:00:00 +0800", TIME),
            ("2030-01-31 08:00:00 UTC", TIME),
            ("Time:2030-01-31 16:00:00 Asia/Shanghai", TIME),
            ("2030-01-31T16:00:00[Asia/Shanghai]", TIME),
        ] {
            assert_eq!(
                typed.parse(),
                Ok(plain.parse::<Start>().unwrap()),
                "{typed}"
            );
        }
    }

    #[test]
    fn a_duration_with_a_sign_counts_from_now() {
        for (text, seconds) in [
            ("-1h", -3600),
            ("time:-1D", -86_400),
            ("90 minutes ago", -5400),
            ("+5m", 300),
        ] {
            let offset = jiff::SignedDuration::from_secs(seconds);
            let (before, parsed, after) = (Timestamp::now(), text.parse(), Timestamp::now());
            let range = before + offset..=after + offset;
            assert!(
                matches!(parsed, Ok(Until::Time(time)) if range.contains(&time)),
                "{text}"
            );
        }
    }

    #[test]
    fn an_unclear_start_names_its_cause() {
        for (text, cause) in [
            (
                "2030-01-31T08:00:00",
                "no time zone; write 2030-01-31T08:00:00Z",
            ),
            ("time:2030-01-31 08:00", "no time zone"),
            ("2030-01-31", "no time zone; write 2030-01-31T00:00:00Z"),
            ("2030-01-31 08:00:00 CST", "not a zone"),
            ("2030-10-27 02:30:00 Europe/Berlin", "clocks change"),
            ("2030-13-31T08:00:00Z", "RFC 3339"),
            ("1h", "write -1h"),
            ("-1y", "RFC 3339"),
            ("binlog.000001:2", "at least 4"),
            ("154", "FILE:OFFSET"),
            ("", "FILE:OFFSET"),
        ] {
            let why = text.parse::<Start>().unwrap_err();
            assert!(why.contains(cause), "{text}: {why}");
        }
        assert!(GTIDS.parse::<Until>().is_err());
    }
}
