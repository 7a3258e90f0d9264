//! How durations and times are spelt in journals and test cases, for `#[serde(with)]`.

use std::time::Duration;

use jiff::fmt::friendly::{Spacing, SpanPrinter};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Time;

/// Such as `1m30s`.
pub fn duration_text(duration: Duration) -> String {
    SpanPrinter::new().spacing(Spacing::None).unsigned_duration_to_string(&duration)
}

/// The same grammar as the SDK's for settings.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    match humantime::parse_duration(text) {
        // To humantime `5M` is five months, which nobody means here.
        Ok(duration) if !text.contains('M') => Ok(duration),
        _ if text.parse::<f64>().is_ok_and(|number| number.is_finite() && number > 0.0) => {
            Err(format!("`{text}` is ambiguous without a unit: write `{text}s` for seconds"))
        }
        _ => Err(format!("expected a duration such as `30s` or `1m30s`, not `{text}`")),
    }
}

/// RFC 3339.
pub fn parse_time(text: &str) -> Option<Time> {
    text.trim().parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok().map(Time)
}

/// A duration that serde reads and writes as text.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DurationText(#[serde(with = "duration")] pub Duration);

pub mod duration {
    use super::*;

    pub fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&duration_text(*duration))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        parse_duration(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}

pub mod optional_duration {
    use super::*;

    pub fn serialize<S: Serializer>(duration: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        duration.map(DurationText).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        Ok(Option::deserialize(from)?.map(|DurationText(duration)| duration))
    }
}

/// A verdict's only parameter, as the key `after`.
pub mod after {
    use super::*;

    #[derive(Serialize, Deserialize)]
    struct After {
        after: DurationText,
    }

    pub fn serialize<S: Serializer>(delay: &Duration, to: S) -> Result<S::Ok, S::Error> {
        After { after: DurationText(*delay) }.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        Ok(After::deserialize(from)?.after.0)
    }
}

/// RFC 3339, or milliseconds since 1970 for a time beyond that format's range.
pub mod time {
    use super::*;

    /// The name under which serde asks for a time. A deserializer that knows the present can
    /// resolve `30s ago` when it sees this.
    pub const NEWTYPE: &str = "TimeText";

    #[derive(Deserialize)]
    struct TimeText(String);

    pub fn serialize<S: Serializer>(time: &Time, to: S) -> Result<S::Ok, S::Error> {
        match time.checked_timestamp() {
            Some(timestamp) => to.collect_str(&timestamp),
            None => to.serialize_u64(time.0),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Time, D::Error> {
        let TimeText(text) = TimeText::deserialize(from)?;
        let text = text.trim();
        text.parse().ok().map(Time).or_else(|| parse_time(text)).ok_or_else(|| {
            D::Error::custom(format!(
                "expected a time such as `2027-01-04T09:00:00Z` or `30s ago`, not `{text}`"
            ))
        })
    }
}
