//! What the agent-sandbox API does when no rule says otherwise.

use std::time::Duration;

use berm_sdk::rollback::{Answer, FailedPodPolicy, Input, Verdict};
use berm_sdk::{Cause, Kind, Operation, Phase};
use humantime::format_duration;

use crate::UNTIL_THE_CAUSE_CHANGES;
use crate::backoff::Backoff;

const PUBLISH: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };
const RECREATE: Backoff = Backoff { first: Duration::from_secs(5), longest: Duration::from_mins(5) };
/// A template can cause its own eviction, such as by its use of memory.
const DISRUPTED_ATTEMPTS: u32 = 3;
/// Room on a node may come at any moment, but a cold start elsewhere does not depend on it.
const DEFERRED_SIZE_WAIT: Duration = Duration::from_secs(5);
const SIZE_WAIT: Duration = Duration::from_secs(30);

pub fn decide(input: &Input) -> Answer {
    let has_failed = input.pod_phase == Some(Phase::Failed) || input.cause == Cause::Disrupted;
    if input.operation == Operation::Publish {
        Verdict::retry(PUBLISH.after(input.attempt), "the session record is not written yet").into()
    } else if input.operation == Operation::Rollout {
        decide_for_rollout(input)
    } else if has_failed && input.failed_pod_policy == FailedPodPolicy::Recreate {
        Verdict::retry(RECREATE.after(input.attempt), "the pod failed, and failedPodPolicy is Recreate")
            .into()
    } else if input.pool_member {
        decide_for_member(input)
    } else if input.operation == Operation::Resize
        && input.subject.kind == Kind::SandboxClaim
        && !input.handed_out
    {
        decide_for_first_size(input)
    } else {
        Answer::NoOpinion
    }
}

/// A claim waits for the size that `admit` chose. After a roll-back, it starts cold at that size.
fn decide_for_first_size(input: &Input) -> Answer {
    let (wait, reason) = match input.cause {
        Cause::Infeasible | Cause::ResizeRefused | Cause::ResizeError => {
            (Duration::ZERO, "the warm pod cannot take the claim's size")
        }
        Cause::Deferred => (DEFERRED_SIZE_WAIT, "the warm pod's node has no room for the claim's size"),
        _ => (SIZE_WAIT, "the warm pod did not reach the claim's size in time"),
    };
    match wait.saturating_sub(input.elapsed) {
        Duration::ZERO => Verdict::roll_back(reason).into(),
        left => Answer::AskAgain(left),
    }
}

fn decide_for_rollout(input: &Input) -> Answer {
    let has_ended = input.pod_phase.as_ref().is_some_and(Phase::is_finished);
    let is_disrupted = input.facts.disruption().is_ok_and(|reason| reason.is_some());
    if has_ended && is_disrupted && input.attempt < DISRUPTED_ATTEMPTS {
        return Verdict::retry(Duration::from_secs(1), "Kubernetes stopped a canary").into();
    }
    if has_ended || input.cause == Cause::InvalidConfiguration {
        return Verdict::roll_back("a canary failed").into();
    }
    match input.grace_period.saturating_sub(input.elapsed) {
        Duration::ZERO => {
            let grace_period = format_duration(input.grace_period);
            Verdict::roll_back(format!("a canary was not ready within the grace period of {grace_period}"))
                .into()
        }
        left => Answer::AskAgain(left),
    }
}

fn decide_for_member(input: &Input) -> Answer {
    if input.pod_phase.as_ref().is_some_and(Phase::is_finished) {
        return Verdict::roll_back("the member's pod ended before it was claimed").into();
    }
    if matches!(input.cause, Cause::Unschedulable | Cause::SchedulingGated) {
        return Verdict::wait(UNTIL_THE_CAUSE_CHANGES, "a replacement would wait for a node too").into();
    }
    let unready_for = match input.operation {
        Operation::Resize => return Answer::NoOpinion,
        Operation::Provision => input.since_scheduled.unwrap_or(input.elapsed),
        _ => input.elapsed,
    };
    match input.grace_period.saturating_sub(unready_for) {
        Duration::ZERO => {
            let grace_period = format_duration(input.grace_period);
            Verdict::roll_back(format!("the member was not ready within its grace period of {grace_period}"))
                .into()
        }
        left => Answer::AskAgain(left),
    }
}
