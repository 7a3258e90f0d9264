//! The wall clock, and timestamps as the core's time.

use berm_core::Time;
use jiff::Timestamp;

pub fn now() -> Time {
    time(Timestamp::now())
}

pub(crate) fn time(timestamp: Timestamp) -> Time {
    Time(timestamp.as_millisecond().try_into().unwrap_or(0))
}
