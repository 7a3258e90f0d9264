//! The bounds on one verdict. The planners and [`review`](super::review) both apply these.

use std::time::Duration;

use crate::Time;
use crate::status::Operation;

const SHORTEST_DELAY: Duration = Duration::from_secs(1);
pub(super) const LONGEST_RETRY: Duration = Duration::from_secs(3600);

/// How long after the pod's own transition a policy may still hold back a loss of readiness.
const LONGEST_FALSE_READINESS: Duration = Duration::from_secs(60);

/// A sandbox that has woken stays Ready for this long, so that whoever woke it gets to see that.
pub(crate) const SHORTEST_WAKE: Duration = Duration::from_secs(10);
/// How far ahead `berm.dev/keep-awake-until` may lie, unless the template says otherwise.
pub(crate) const LONGEST_KEEP_AWAKE: Duration = Duration::from_hours(1);

pub(crate) fn delay(asked: Duration) -> Duration {
    asked.max(SHORTEST_DELAY)
}

pub(crate) fn retry_delay(asked: Duration) -> Duration {
    asked.clamp(SHORTEST_DELAY, LONGEST_RETRY)
}

/// A session record is no reason to take a sandbox from its user.
pub(crate) fn forbids_roll_back(operation: &str, handed_out: bool) -> bool {
    handed_out && operation == Operation::Publish.name()
}

/// When a loss of readiness can be held back no longer. `lapsed` is from the pod's condition.
pub(crate) fn loss_deadline(lapsed: Option<Time>, noticed: Time) -> Time {
    // A node's clock may be ahead.
    lapsed.map_or(noticed, |lapsed| lapsed.min(noticed)) + LONGEST_FALSE_READINESS
}

/// A claim could take a pool member that only seems ready.
pub(crate) fn forbids_deferral(past_deadline: bool, pool_member: bool) -> bool {
    past_deadline || pool_member
}

/// What takes the place of a target that is too high.
pub(crate) fn lowered_target(asked: u32, limit: u32) -> Option<u32> {
    (asked > limit).then_some(limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_are_bounded() {
        assert_eq!(delay(Duration::ZERO), Duration::from_secs(1));
        assert_eq!(retry_delay(Duration::MAX), Duration::from_secs(3600));
    }
}
