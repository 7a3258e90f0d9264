//! The rollback hook, as claims, Sandboxes and rollouts use it.

use std::time::Duration;

use smol_str::format_smolstr;

use super::{Plan, Planner, Waiting, budget, facts};
use crate::guard::Guard;
use crate::hook::rollback::{Action, Input};
use crate::hook::{self, Hook, Ruling, Subject};
use crate::report::Report;
use crate::status::{Cause, CauseKind, Progress, ROLLED_BACK_BY, Reason};
use crate::view::{FailedPodPolicy, Pod, Sandbox, View, type_};
use crate::{Text, Time, guard};

/// An operation that waits.
pub(super) struct Situation<'a> {
    pub subject: Subject,
    pub sandbox: Option<&'a Sandbox>,
    pub handed_out: bool,
    pub pool_member: bool,
    pub grace_period: Duration,
    pub failed_pod_policy: FailedPodPolicy,
    pub cause: &'a Cause,
}

pub(super) enum Decision {
    Wait,
    /// A destructive verdict waits for its policy's budget or rate limit.
    Postponed,
    Retry {
        at: Time,
        by: DecidedBy,
    },
    RollBack {
        by: DecidedBy,
    },
}

pub(super) struct DecidedBy {
    pub policy: Text,
    pub reason: Text,
}

/// `reason` is what Ready will say if the operation goes on waiting. None leaves Ready as it is.
pub(super) fn decide(
    planner: &mut Planner,
    case: &Situation,
    record: &Progress,
    pod: Option<&Pod>,
    reason: Option<&Reason>,
) -> Plan<Decision> {
    let scheduled_at = pod.and_then(|pod| {
        Some(planner.state.pod_times.since(pod, pod.conditions.holding(type_::POD_SCHEDULED)?))
    });
    let facts = facts::of_pod(planner, Hook::Rollback, case.sandbox, pod);
    let input = Input {
        operation: record.operation.name(),
        cause: case.cause.kind.clone().into(),
        message: case.cause.message.clone(),
        attempt: record.attempt,
        elapsed: planner.now.since(record.since),
        pod_healthy: pod.is_some_and(Pod::is_healthy),
        pod_phase: pod.map(|pod| pod.phase.name().into()),
        since_scheduled: scheduled_at.map(|at| planner.now.since(at)),
        handed_out: case.handed_out,
        pool_member: case.pool_member,
        grace_period: case.grace_period,
        failed_pod_policy: case.failed_pod_policy.name().into(),
        facts: facts.as_ref().ok().cloned().unwrap_or_default(),
    };
    let pod_identity = pod.map(|pod| (&pod.meta.uid, scheduled_at));
    let ruling =
        facts.and_then(|_| planner.ask(&case.subject, &pod_identity, hook::Input::Rollback(input.clone())));
    // Clients give up on a finished pod, so it is reported only once no policy replaces it. Any
    // other status is written without waiting for the answer.
    if ruling.is_err() && reason.is_some_and(Reason::is_pod_end) {
        return Err(Waiting);
    }

    let Ok(Ruling::Verdict { policy, action: hook::Action::Rollback(action), reason }) = ruling else {
        return Ok(Decision::Wait);
    };
    let by = DecidedBy { policy: policy.clone(), reason };
    let decision = match action {
        Action::Wait(_) => return Ok(Decision::Wait),
        Action::RollBack if guard::forbids_roll_back(&record.operation.name(), case.handed_out) => {
            planner.veto(Hook::Rollback, &policy, Guard::HandedOut);
            return Ok(Decision::Wait);
        }
        Action::Retry(after) if !input.destroys(action) => {
            return Ok(Decision::Retry { at: planner.now + guard::retry_delay(after), by });
        }
        Action::Retry(after) => Decision::Retry { at: planner.now + guard::retry_delay(after), by },
        Action::RollBack => Decision::RollBack { by },
    };
    let target = budget::Target {
        subject: &case.subject,
        pod,
        attempt: record.attempt,
        is_disruption: case.handed_out,
    };
    Ok(match budget::allows_at_rate(planner, Hook::Rollback, &policy, &target) {
        Ok(true) => decision,
        Ok(false) => Decision::Wait,
        Err(Waiting) => Decision::Postponed,
    })
}

impl DecidedBy {
    /// The record of the attempt after `failed`.
    pub fn next_attempt(&self, failed: &Progress, at: Time) -> Progress {
        let cause = Cause::new(CauseKind::Starting, self.message("Retrying by the policy", "", failed));
        Progress { attempt: failed.attempt.saturating_add(1), since: at, cause, ..failed.clone() }
    }

    /// The message of the condition `RolledBack`.
    pub fn explain_roll_back(&self, failed: &Progress) -> Text {
        self.message(ROLLED_BACK_BY, "", failed)
    }

    pub fn retrying(&self, regarding: &impl View, reason: &str, failed: &Progress) -> Report {
        Report::warning(regarding, reason, self.message("The policy", " tries again", failed))
    }

    pub fn rolled_back(&self, regarding: &impl View, failed: &Progress) -> Report {
        Report::warning(regarding, "RolledBack", self.message("The policy", " gave up", failed))
    }

    fn message(&self, before: &str, after: &str, failed: &Progress) -> Text {
        format_smolstr!("{before} {}{after}: {}. {}", self.policy, self.reason, failed.cause.message)
    }
}
