use std::ops::{Add, Sub};
use std::time::Duration;

use jiff::Timestamp;

/// Milliseconds since the Unix epoch.
///
/// Arithmetic saturates, because plugins and other machines' clocks supply the operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// Any time beyond the year 9999 gives the last that there is.
    pub fn timestamp(self) -> Timestamp {
        self.checked_timestamp().unwrap_or(Timestamp::MAX)
    }

    pub(crate) fn checked_timestamp(self) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.0.try_into().ok()?).ok()
    }

    pub fn whole_seconds(self) -> u64 {
        self.0 / 1000
    }

    /// This time as Kubernetes would store it.
    pub fn truncated(self) -> Time {
        Time(self.whole_seconds() * 1000)
    }
}

fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, duration: Duration) -> Time {
        Time(self.0.saturating_sub(millis(duration)))
    }
}
