//! Carrying an operation's record from one plan to the next.

use super::Planner;
use crate::Time;
use crate::status::{Cause, Progress, Reason};
use crate::view::{Conditions, Pod};

impl Progress {
    pub(super) fn because(self, cause: &Cause) -> Progress {
        Progress { cause: cause.clone(), ..self }
    }

    /// An attempt cannot begin while the pod that it replaces holds the name.
    pub(super) fn timed_from(self, pod: Option<&Pod>, now: Time) -> Progress {
        let successor = pod.filter(|pod| self.discarded_pod.is_some() && !self.discards(pod));
        let began = successor.map(|pod| pod.meta.created).filter(|created| *created <= now);
        Progress { since: began.map_or(self.since, |began| began.max(self.since)), ..self }
    }

    /// Notes that a wait for no known fault has outlasted the grace period.
    pub(super) fn timed(self, planner: &mut Planner) -> Progress {
        let slow = !self.cause.is_trouble() && planner.is_due(self.since + planner.config.grace_period);
        Progress { slow, ..self }
    }

    /// The record to store with `reason`. Its clock starts again once it no longer waits for a user.
    pub(super) fn continued(self, stored: &Conditions, reason: &Reason, now: Time) -> Progress {
        let is_unblocked = stored.ready_reason().waits_for_user() && !reason.waits_for_user();
        Progress { since: if is_unblocked { now } else { self.since }, inputs: None, slow: false, ..self }
    }
}
