//! The bounds on what a verdict can do.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::hook::Hook;
use crate::progress::Operation;
use crate::{Text, Time};

const SHORTEST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(3600);
const DESTRUCTIVE_BURST: u32 = 10;
const NOTICE_INTERVAL: Duration = Duration::from_secs(60);

/// How long after the pod's own transition a policy may still hold back a loss of readiness.
const LONGEST_FALSE_READINESS: Duration = Duration::from_secs(60);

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

/// When a loss of readiness can be held back no longer. `lapsed` is by the pod's own account.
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

/// How much each policy has lately been allowed to do.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Allowances {
    interval: Duration,
    /// When each policy's burst is whole again.
    repaid_at: BTreeMap<(Hook, Text), Time>,
    quiet_until: BTreeMap<(Hook, Text), Time>,
}

impl Allowances {
    pub fn new(destructive_rate: f64) -> Allowances {
        let interval = Duration::try_from_secs_f64(destructive_rate.recip()).unwrap_or(LONGEST_RETRY);
        Allowances { interval, repaid_at: BTreeMap::new(), quiet_until: BTreeMap::new() }
    }

    /// Charges the policy for one destructive step, or says when it can next afford one.
    pub fn destroy(&mut self, hook: Hook, policy: &Text, now: Time) -> Result<(), Time> {
        self.repaid_at.retain(|_, repaid_at| *repaid_at > now);
        let repaid_at = self.repaid_at.entry((hook, policy.clone())).or_insert(now);
        let affordable_at = *repaid_at - self.interval.saturating_mul(DESTRUCTIVE_BURST - 1);
        if affordable_at > now {
            return Err(affordable_at);
        }
        *repaid_at = *repaid_at + self.interval;
        Ok(())
    }

    /// Whether it is time for another Event about this policy's conduct.
    pub fn may_complain(&mut self, hook: Hook, policy: &Text, now: Time) -> bool {
        self.quiet_until.retain(|_, until| *until > now);
        let key = (hook, policy.clone());
        !self.quiet_until.contains_key(&key) && self.quiet_until.insert(key, now + NOTICE_INTERVAL).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_policy_gets_a_burst_and_then_the_rate() {
        let mut allowances = Allowances::new(2.0);
        let mut destroy = |policy: &str, now| allowances.destroy(Hook::Rollback, &policy.into(), Time(now));
        assert_eq!((0..20).filter(|_| destroy("a", 60_000).is_ok()).count(), 10);
        assert_eq!(destroy("a", 60_499), Err(Time(60_500)));
        assert_eq!(destroy("a", 60_500), Ok(()));
        assert_eq!(destroy("a", 60_500), Err(Time(61_000)));
        assert_eq!(destroy("b", 60_500), Ok(()));
    }

    #[test]
    fn delays_are_bounded() {
        assert_eq!(delay(Duration::ZERO), Duration::from_secs(1));
        assert_eq!(retry_delay(Duration::MAX), Duration::from_secs(3600));
    }
}
