use std::time::Duration;

use berm_core::hook::{Action, Opinion, rollback};

use super::hooks::rollback as wit;
use super::{millis, no_opinion, optional, types, verdict};

pub(super) fn input(now: u64, subject: types::Subject, input: &rollback::Input) -> wit::Input {
    wit::Input {
        now,
        subject,
        operation: input.operation.to_string(),
        cause: input.cause.to_string(),
        message: input.message.to_string(),
        attempt: input.attempt,
        elapsed: millis(input.elapsed),
        pod_healthy: input.pod_healthy,
        pod_phase: optional(&input.pod_phase),
        since_scheduled: input.since_scheduled.map(millis),
        handed_out: input.handed_out,
        pool_member: input.pool_member,
        grace_period: millis(input.grace_period),
        failed_pod_policy: input.failed_pod_policy.to_string(),
        facts: Vec::new(),
    }
}

pub(super) fn opinion(answer: wit::Answer) -> Opinion {
    match answer {
        wit::Answer::NoOpinion(ask_again) => no_opinion(ask_again),
        wit::Answer::Verdict(wit::Verdict { action, reason, .. }) => {
            let action = match action {
                wit::Action::Wait(delay) => rollback::Action::Wait(Duration::from_millis(delay)),
                wit::Action::Retry(delay) => rollback::Action::Retry(Duration::from_millis(delay)),
                wit::Action::RollBack => rollback::Action::RollBack,
            };
            verdict(Action::Rollback(action), &reason)
        }
    }
}
